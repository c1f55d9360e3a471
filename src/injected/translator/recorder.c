#include "injected/translator/recorder.h"

#include <sys/mman.h>

#include "injected/translator/memory.h"
#include "injected/translator/text.h"

#define STATUS_OF_OUR_FAILURE 125
#define LOG_STRETCH (128 << 10)

struct recorder recorder;

static uint32_t record_counts[COUNT_RECORD_TYPES];
static uint32_t next_counter = AREA_FIRST_COUNTER;

uint64_t recorder_ask(enum count_request_type type, uint64_t word, const char *text,
		      struct link_place *place)
{
	/* Answering can take as long as reading a large program's debug information. */
	struct question question = { .type = type,
				     .words = { recorder.log_id, word, system_call(gettid, 0) },
				     .text = text,
				     .may_take_long = true };
	struct link_reply reply;
	if (!recorder.log_id || !member_ask(&question, &reply))
		reply = (struct link_reply){ 0 };
	if (place)
		*place = reply.place;
	return reply.words[0];
}

void recorder_report_exit(bool of_all_threads)
{
	if (recorder.settings.reports_ends)
		recorder_ask(COUNT_EXIT, of_all_threads, NULL, NULL);
}

void recorder_join(uint64_t ticket)
{
	bool is_first = !recorder.log;
	struct link_reply reply;
	/* A child that has no ticket could not be understood. */
	recorder.log = ticket || is_first ? member_join(ticket, &reply) : NULL;
	recorder.log_id = recorder.log ? reply.words[0] : 0;
	if (!recorder.log) {
		recorder.log = memory_map(COUNT_LOG_SIZE);
		system_call(madvise, recorder.log, COUNT_LOG_SIZE, MADV_DONTFORK);
	}
	if (!is_first)
		return;
	recorder.keeps_contexts = recorder.log->keeps_contexts;
	recorder.settings = recorder.log->settings;
	recorder.event_slots = event_slot_count(&recorder.settings);
}

void recorder_note_uncounted(void)
{
	if (recorder.log)
		__atomic_fetch_add(&recorder.log->uncounted_threads, 1, __ATOMIC_RELAXED);
}

void recorder_take_back_uncounted(void)
{
	if (recorder.log)
		__atomic_fetch_sub(&recorder.log->uncounted_threads, 1, __ATOMIC_RELAXED);
}

static const char *name_of(const char *path)
{
	const char *name = path;
	for (; *path; path++)
		name = *path == '/' ? path + 1 : name;
	return name;
}

static void say(enum trouble kind, const char *program, const char *trouble, uint64_t address,
		const char *outcome)
{
	struct text line;
	size_t name_length = text_start(&line, name_of(program ?: "translator"))->length;
	text_add(text_add(&line, "/"), trouble);
	if (address)
		text_add_number(text_add(&line, " at 0x"), address, 16);
	text_add(&line, outcome);
	struct question question = { .type = COUNT_TROUBLE,
				     .words = { recorder.log_id, kind },
				     .text = line.bytes };
	if (member_ask(&question, NULL) || !*outcome)
		return;
	text_add(&line, "\n");
	system_call(write, 2, "tally: ", strlen("tally: "));
	system_call(write, 2, line.bytes, name_length);
	system_call(write, 2, ": ", strlen(": "));
	system_call(write, 2, line.bytes + name_length + 1, line.length - name_length - 1);
}

void recorder_warn(const char *trouble)
{
	say(TROUBLE_REMARK, recorder.program, trouble, 0, "");
}

void recorder_report_loss(const char *trouble, uint64_t address)
{
	say(TROUBLE_LOSS, recorder.program, trouble, address, "");
}

void recorder_report_uncounted(const char *program, const char *reason)
{
	say(TROUBLE_UNCOUNTED, program, reason, 0, "");
}

void recorder_give_up(const char *trouble, uint64_t address)
{
	say(TROUBLE_LOSS, recorder.program, trouble, address, "; the process was ended");
	system_call_for_program(exit_group, STATUS_OF_OUR_FAILURE);
	__builtin_trap();
}

/* Once a log has grown, its pages are fetched a stretch at a time, which is cheaper than faults. */
static void fetch_log_pages(uint32_t size_before)
{
	size_t start = sizeof(*recorder.log) + size_before,
	       end = sizeof(*recorder.log) + recorder.log->size;
	if (start / LOG_STRETCH != end / LOG_STRETCH)
		system_call(madvise, (char *)recorder.log + (end & -LOG_STRETCH), LOG_STRETCH,
			    MADV_POPULATE_WRITE);
}

uint32_t recorder_log(enum count_record_type type, const void *record, size_t size,
		      const void *rest, size_t rest_size)
{
	uint32_t size_before = recorder.log->size;
	if (!log_append(count_log_place(recorder.log), type, record, size, rest, rest_size))
		recorder_give_up("the translator's tables are full", 0);
	fetch_log_pages(size_before);
	return ++record_counts[type];
}

uint32_t recorder_counters_end(void)
{
	return next_counter;
}

uint32_t recorder_add_bare_counter(void)
{
	static uint32_t used;
	used += sizeof(int64_t);
	return AREA_BARE_COUNTERS + used % (AREA_FRAMES - AREA_BARE_COUNTERS);
}

uint32_t recorder_add_counter(struct count_counter_record *counter)
{
	uint32_t place = next_counter;
	next_counter += counter_size(counter ? counter->kind : COUNTER_RUN, recorder.event_slots);
	if (next_counter > AREA_BARE_COUNTERS)
		recorder_give_up("the translator has run out of counters", 0);
	if (counter) {
		counter->place = place;
		recorder_log(COUNT_RECORD_COUNTER, counter, sizeof(*counter), NULL, 0);
	}
	return place;
}
