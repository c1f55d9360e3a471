#include "count/log.h"

#include <string.h>
#include <sys/mman.h>

#include "count/generated_code.h"
#include "os/clock.h"

#define AREA_BLOCK_SIZE 64

struct known_log *count_log_new(struct recording *recording, const struct count_settings *settings,
				const struct known_log *parent)
{
	struct known_log *log = g_rc_box_new0(struct known_log);
	log->recording = recording;
	log->settings = settings;
	log->event_slots = event_slot_count(settings);
	log->mappings = parent ? g_array_copy(parent->mappings)
			       : g_array_new(false, false, sizeof(struct mapping));
	if (parent) {
		log->modules = g_ptr_array_copy(parent->modules, NULL, NULL);
		log->traces = g_array_copy(parent->traces);
		log->counters = g_array_copy(parent->counters);
		log->instructions = g_array_copy(parent->instructions);
		log->counters_before = g_array_copy(parent->counters_before);
		log->locations = g_array_copy(parent->locations);
	} else {
		log->modules = g_ptr_array_new();
		log->traces =
			g_array_set_size(g_array_new(false, true, sizeof(struct known_trace)), 2);
		log->counters = g_array_new(false, false, sizeof(struct known_counter));
		log->instructions = g_array_new(false, false, sizeof(struct count_instruction));
		log->counters_before = g_array_new(false, false, sizeof(uint32_t));
		log->locations = g_array_new(false, false, sizeof(uint32_t));
		g_ptr_array_add(log->modules, modules_anonymous(recording->modules));
	}
	for (size_t i = 0; i < log->modules->len; i++)
		((struct module *)log->modules->pdata[i])->mapping_count++;
	return log;
}

struct known_log *count_log_ref(struct known_log *log)
{
	return g_rc_box_acquire(log);
}

void thread_change_free(struct thread_change *change)
{
	g_clear_pointer(&change->readings, g_array_unref);
	g_free(change);
}

static void clear_log(void *pointer)
{
	struct known_log *log = pointer;
	for (size_t i = 0; i < log->modules->len; i++)
		((struct module *)log->modules->pdata[i])->mapping_count--;
	g_ptr_array_unref(log->modules);
	g_array_unref(log->mappings);
	g_array_unref(log->traces);
	g_array_unref(log->instructions);
	g_array_unref(log->locations);
	g_array_unref(log->counters_before);
	g_array_unref(log->counters);
	g_queue_clear_full(&log->thread_changes, (GDestroyNotify)thread_change_free);
	if (log->shared)
		munmap(log->shared, COUNT_LOG_SIZE);
	pool_part_release(&log->part, log->may_be_written);
}

void count_log_free(struct known_log *log)
{
	g_rc_box_release_full(log, clear_log);
}

bool count_log_share(struct known_log *log, uint64_t id, struct pool_part part)
{
	log->id = id;
	log->part = part;
	if (!(log->shared = pool_part_map(&part)))
		return false;
	log->shared->settings = *log->settings;
	log->reader.place = count_log_place(log->shared);
	return true;
}

static uint32_t *locations_of(const struct known_log *log, const struct known_trace *trace)
{
	return &g_array_index(log->locations, uint32_t, trace->instructions);
}

uint32_t count_log_location(const struct known_log *log, uint32_t trace, unsigned index)
{
	const struct known_trace *known = count_log_trace(log, trace);
	uint32_t *location = &locations_of(log, known)[index];
	if (*location || known->is_generated)
		return *location;
	const struct count_instruction *instructions = count_log_instructions(log, trace);
	uint64_t offset = known->offset;
	for (unsigned i = 0; i < index; i++)
		offset += instructions[i].length;
	return *location = sites_locate(log->recording->sites, log->modules->pdata[known->file],
					offset);
}

struct known_counter *count_log_counter_at(struct known_log *log, uint32_t place)
{
	struct known_counter *counters = (struct known_counter *)log->counters->data;
	size_t count = log->counters->len, block = place / AREA_BLOCK_SIZE;
	size_t low = block < log->counters_before->len
			     ? g_array_index(log->counters_before, uint32_t, block)
			     : count;
	while (low < count && counters[low].place <= place)
		low++;
	if (!low)
		return NULL;
	struct known_counter *counter = &counters[low - 1];
	return place - counter->place < counter_size(counter->kind, log->event_slots) ? counter
										      : NULL;
}

uint32_t count_log_add_file(struct known_log *log, struct module *module)
{
	guint number = log->modules->len;
	if (g_ptr_array_find(log->modules, module, &number))
		module->mapping_count--;
	else
		g_ptr_array_add(log->modules, module);
	return number;
}

/* Other code may be there by the time that its counts are stored. */
static void locate_generated(struct known_log *log, struct known_trace *trace,
			     const struct count_trace_record *record)
{
	const struct count_instruction *instructions =
		(const struct count_instruction *)(record + 1);
	int64_t time = CLAMP(record->time, log->recording->start, clock_now());
	trace->is_generated = true;
	for (uint64_t i = 0, address = record->offset; i < record->count;
	     address += instructions[i++].length)
		locations_of(log, trace)[i] = generated_code_locate(log, address, time);
}

static bool add_trace(struct known_log *log, const struct count_trace_record *record)
{
	if (record->file >= log->modules->len || !record->count ||
	    record->count > TRACE_MAX_INSTRUCTIONS ||
	    sizeof(*record) + record->count > record->record.size)
		return false;
	static const uint32_t unknown[TRACE_MAX_INSTRUCTIONS];
	uint32_t number = log->traces->len - 1;
	struct known_trace *trace = count_log_trace(log, number);
	trace->offset = record->offset;
	trace->file = record->file;
	g_array_append_vals(log->instructions, record + 1, record->count);
	g_array_append_vals(log->locations, unknown, record->count);
	if (record->time)
		locate_generated(log, trace, record);
	else if (record->is_bare)
		trace->is_unlocated = true;
	else /* so that the file's debug information is read while the program runs */
		count_log_location(log, number, 0);
	g_array_append_vals(log->traces,
			    &(struct known_trace){ .instructions = log->instructions->len }, 1);
	return true;
}

/* A context's parent is a context, and that of any other counter is an exit of one word. */
static bool may_be_parent(const struct known_counter *parent, enum counter_kind kind)
{
	if (kind == COUNTER_CONTEXT)
		return parent->kind == COUNTER_CONTEXT;
	return parent->kind <= COUNTER_BRANCH || parent->kind == COUNTER_INLINED;
}

static void locate_once_needed(const struct known_log *log, uint32_t trace)
{
	if (count_log_trace(log, trace)->is_unlocated)
		count_log_location(log, trace, 0);
	count_log_trace(log, trace)->is_unlocated = false;
}

static bool add_counter(struct known_log *log, const struct count_counter_record *record)
{
	const struct known_counter *first = (const struct known_counter *)log->counters->data;
	const struct known_counter *parent =
		record->parent ? count_log_counter_at(log, record->parent) : NULL;
	bool is_root = record->kind == COUNTER_CONTEXT && !parent &&
		       !(record->flags & COUNTER_IS_TRUNCATED);
	bool has_source = count_log_has_trace(log, record->trace) &&
			  (record->executed || record->kind == COUNTER_RUN) &&
			  record->executed <= count_log_trace_length(log, record->trace);
	bool has_events = record->kind == COUNTER_EVENTS;
	bool needs_target =
		record->kind != COUNTER_RUN && record->kind != COUNTER_REPEATS && !has_events;
	if (record->kind > COUNTER_EVENTS ||
	    (has_events && record->extra + 2U > log->event_slots) || (!has_source && !is_root) ||
	    (needs_target && !count_log_has_trace(log, record->target)) ||
	    (parent && !may_be_parent(parent, record->kind)) || record->place >= AREA_FRAMES ||
	    record->place < (log->counters->len ? first[log->counters->len - 1].place + 1
						: AREA_FIRST_COUNTER))
		return false;
	struct known_counter counter = { .place = record->place,
					 .trace = record->trace,
					 .target = record->target,
					 .parent = parent ? parent - first + 1 : 0,
					 .kind = record->kind,
					 .flags = record->flags,
					 .callee_length = record->kind == COUNTER_INLINED
								  ? record->callee_length
								  : 0,
					 .executed = record->executed,
					 .extra = record->extra };
	while (log->counters_before->len <= counter.place / AREA_BLOCK_SIZE)
		g_array_append_val(log->counters_before, log->counters->len);
	g_array_append_val(log->counters, counter);
	if (record->kind == COUNTER_CONTEXT)
		locate_once_needed(log, record->target);
	return true;
}

static bool are_in_order(const struct reading *readings, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		uint32_t place = readings[i].place;
		if (i ? place <= readings[i - 1].place || place < AREA_FIRST_COUNTER ||
				    place >= AREA_FRAMES || place % sizeof(int64_t)
		      : place != AREA_TOTAL_PLACE)
			return false;
	}
	return true;
}

static bool add_thread_change(struct known_log *log, const struct count_thread_record *record)
{
	const struct reading *readings = (const struct reading *)(record + 1);
	if (record->record.size < sizeof(*record) ||
	    record->reading_count > (record->record.size - sizeof(*record)) / sizeof(*readings) ||
	    !are_in_order(readings, record->reading_count))
		return false;
	struct thread_change *change = g_new0(struct thread_change, 1);
	change->record = *record;
	change->record.name[THREAD_NAME_SIZE - 1] = '\0';
	if (record->record.type == COUNT_RECORD_THREAD_END)
		change->readings = g_array_append_vals(g_array_new(false, false, sizeof(*readings)),
						       readings, record->reading_count);
	g_queue_push_tail(&log->thread_changes, change);
	return true;
}

static bool take_record(void *log, const struct log_record *record)
{
	switch (record->type) {
	case COUNT_RECORD_TRACE:
		return add_trace(log, (const struct count_trace_record *)record);
	case COUNT_RECORD_COUNTER:
		return add_counter(log, (const struct count_counter_record *)record);
	case COUNT_RECORD_THREAD_END:
	case COUNT_RECORD_THREAD_START:
		return add_thread_change(log, (const struct count_thread_record *)record);
	default:
		return false;
	}
}

void count_log_read(struct known_log *log)
{
	log_reader_read(&log->reader, take_record, log);
}
