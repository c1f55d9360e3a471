#include "count/book.h"

#include <string.h>
#include <sys/mman.h>

#include "link/link.h"

struct known_book *book_new(struct recording *recording, const struct count_settings *settings,
			    const struct known_book *parent)
{
	struct known_book *book = g_rc_box_new0(struct known_book);
	book->recording = recording;
	book->settings = settings;
	book->event_slots = event_slot_count(settings);
	if (parent) {
		book->modules = g_ptr_array_copy(parent->modules, NULL, NULL);
		book->traces = g_array_copy(parent->traces);
		book->counters = g_array_copy(parent->counters);
		book->instructions = g_array_copy(parent->instructions);
	} else {
		book->modules = g_ptr_array_new();
		book->traces =
			g_array_set_size(g_array_new(false, true, sizeof(struct known_trace)), 2);
		book->counters = g_array_new(false, false, sizeof(struct known_counter));
		book->instructions = g_array_new(false, false, sizeof(struct book_instruction));
		g_ptr_array_add(book->modules, modules_anonymous(recording->modules));
	}
	for (size_t i = 0; i < book->modules->len; i++)
		((struct module *)book->modules->pdata[i])->mapping_count++;
	return book;
}

struct known_book *book_ref(struct known_book *book)
{
	return g_rc_box_acquire(book);
}

static void clear_book(void *pointer)
{
	struct known_book *book = pointer;
	for (size_t i = 0; i < book->modules->len; i++)
		((struct module *)book->modules->pdata[i])->mapping_count--;
	g_ptr_array_unref(book->modules);
	g_array_unref(book->traces);
	g_array_unref(book->instructions);
	g_array_unref(book->counters);
	if (book->shared)
		munmap(book->shared, BOOK_SIZE);
}

void book_free(struct known_book *book)
{
	g_rc_box_release_full(book, clear_book);
}

int book_share(struct known_book *book, uint64_t id, pid_t pid)
{
	int fd;
	book->id = id;
	book->pid = pid;
	book->shared = link_create_memory(BOOK_SIZE, &fd);
	if (fd < 0)
		return -1;
	book->shared->settings = *book->settings;
	book->reader.place = book_log(book->shared);
	return fd;
}

static uint32_t locate(const struct known_book *book, const struct known_trace *trace,
		       uint64_t distance)
{
	return sites_locate(book->recording->sites, book->modules->pdata[trace->file],
			    trace->offset + distance);
}

uint32_t book_location(const struct known_book *book, uint32_t trace, unsigned index)
{
	const struct book_instruction *instructions = book_instructions(book, trace);
	uint64_t distance = 0;
	for (unsigned i = 0; i < index; i++)
		distance += instructions[i].length;
	return locate(book, book_trace(book, trace), distance);
}

struct known_counter *book_counter_at(const struct known_book *book, uint32_t place)
{
	struct known_counter *counters = (struct known_counter *)book->counters->data;
	size_t low = 0;
	for (size_t high = book->counters->len; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (counters[middle].place <= place)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return NULL;
	struct known_counter *counter = &counters[low - 1];
	return place - counter->place < counter_size(counter->kind, book->event_slots) ? counter
										       : NULL;
}

static bool add_file(struct known_book *book, const struct book_file *record)
{
	const char *path = (const char *)(record + 1);
	g_ptr_array_add(book->modules, link_hold_module(book->recording, book->pid,
							&record->mapping, path, false));
	return true;
}

static bool add_trace(struct known_book *book, const struct book_trace *record)
{
	if (record->file >= book->modules->len || !record->count ||
	    record->count > TRACE_MAX_INSTRUCTIONS ||
	    sizeof(*record) + record->count > record->record.size)
		return false;
	struct known_trace *trace =
		&g_array_index(book->traces, struct known_trace, book->traces->len - 1);
	trace->offset = record->offset;
	trace->file = record->file;
	/* So that the file's debug information is read while the program runs. */
	locate(book, trace, 0);
	g_array_append_vals(book->instructions, record + 1, record->count);
	g_array_append_vals(book->traces,
			    &(struct known_trace){ .instructions = book->instructions->len }, 1);
	return true;
}

static bool add_counter(struct known_book *book, const struct book_counter *record)
{
	const struct known_counter *first = (const struct known_counter *)book->counters->data;
	const struct known_counter *parent =
		record->parent ? book_counter_at(book, record->parent) : NULL;
	bool is_root = record->kind == COUNTER_CONTEXT && !parent;
	bool has_source = book_has_trace(book, record->trace) && record->executed &&
			  record->executed <= book_trace_length(book, record->trace);
	bool has_events = record->kind == COUNTER_EVENTS;
	bool needs_target =
		record->kind != COUNTER_RUN && record->kind != COUNTER_REPEATS && !has_events;
	if (record->kind > COUNTER_EVENTS ||
	    (has_events && record->extra + 2U > book->event_slots) || (!has_source && !is_root) ||
	    (needs_target && !book_has_trace(book, record->target)) ||
	    (parent && parent->kind != COUNTER_CONTEXT) || record->place >= AREA_FRAMES ||
	    record->place < (book->counters->len ? first[book->counters->len - 1].place + 1
						 : AREA_FIRST_COUNTER))
		return false;
	struct known_counter counter = { record->place,
					 record->trace,
					 record->target,
					 parent ? parent - first + 1 : 0,
					 0,
					 record->kind,
					 record->flags,
					 record->executed,
					 record->extra };
	g_array_append_val(book->counters, counter);
	return true;
}

static bool take_record(void *book, const struct log_record *record)
{
	switch (record->type) {
	case BOOK_FILE:
		return add_file(book, (const struct book_file *)record);
	case BOOK_TRACE:
		return add_trace(book, (const struct book_trace *)record);
	case BOOK_COUNTER:
		return add_counter(book, (const struct book_counter *)record);
	default:
		return false;
	}
}

void book_read(struct known_book *book)
{
	log_reader_read(&book->reader, take_record, book);
}
