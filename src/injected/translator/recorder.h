/* The translator's dealings with its recorder. Without one, the program still runs, uncounted. */
#pragma once

#include "injected/shared/member.h"
#include "injected/translator/layout.h"

struct recorder {
	struct count_log *log;
	uint64_t log_id; /* 0 if the log is not shared */
	bool keeps_contexts;
	struct count_settings settings;
	unsigned event_slots;
	const char *program; /* as it was given to exec */
};

extern struct recorder recorder;

/* From an arc's first part to its second. */
static inline uint32_t arc_recursive_part(void)
{
	return arc_part_size(recorder.event_slots);
}

/* Gets a new log. `ticket` is that of a fork, or 0. */
void recorder_join(uint64_t ticket);

/* Returns the reply's number, or 0. `place` may be NULL if none is expected. */
uint64_t recorder_ask(enum count_request_type type, uint64_t word, const char *text,
		      struct link_place *place);

/* Lets a recorder that wants to finish with the process do so before its parent can know. */
void recorder_report_exit(bool of_all_threads);

/* "PROGRAM: TROUBLE", for the user, where no count is affected. */
void recorder_warn(const char *trouble);

/* These become gaps of the profile: of this process, and of one that it runs. `address` may be 0.
 */
void recorder_report_loss(const char *trouble, uint64_t address);
void recorder_report_uncounted(const char *program, const char *reason);

/* Says why, and ends the process rather than let it go wrong. */
__attribute__((noreturn)) void recorder_give_up(const char *trouble, uint64_t address);

/* These need the lock. The first returns the number of a trace. */
uint32_t recorder_log(enum count_record_type type, const void *record, size_t size,
		      const void *rest, size_t rest_size);

/* Returns the place of a new counter. `counter` says what it means; NULL if only we read it. */
uint32_t recorder_add_counter(struct count_counter_record *counter);
uint32_t recorder_counters_end(void);

/* One word for bare code, which another may have too: it only tells what is hot. */
uint32_t recorder_add_bare_counter(void);

/* Tells of a thread or a process that cannot reach the recorder, which a warning could not. */
void recorder_note_uncounted(void);
void recorder_take_back_uncounted(void);
