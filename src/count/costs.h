/*
 * Works out, from how often each exit was taken, what every instruction, call and jump cost.
 *
 * The translator does not count instructions one by one. A counter says how many runs of a trace
 * ended at a certain instruction, so an instruction ran once in each run that ended there or later.
 * An instruction may be in several traces, and its location gets their sum. The iterations of a
 * string instruction, and the PLT's instructions behind a call, are added to the instruction that
 * caused them. The counters of calls and jumps become arcs and jumps between locations. A
 * counter on a hot path has parents, the exits that the path has passed without counting them, and
 * each of its runs is one of theirs too.
 *
 * Each call of costs_add() takes what one thread has gained since the last, and appends rows with
 * the time of the call. No row is changed later, so the file can be written as the program runs,
 * and the rows of any steps add up. The counters come from the program's memory and may hold
 * anything: one that the log has not defined is ignored, and sums may be wrong but never overflow
 * into undefined behaviour.
 */
#pragma once

#include "count/log.h"

struct costs;
struct costs *costs_new(struct recording *recording, const struct count_settings *settings,
			bool by_context);
void costs_free(struct costs *costs);

/*
 * A jump's row tells how often its branch was executed, but a branch is known only once it has been
 * taken. So a thread whose counts are stored in steps keeps what no row has told yet, by location.
 */
struct branch_backlog;
struct branch_backlog *branch_backlog_new(void);
void branch_backlog_free(struct branch_backlog *backlog);

/* Enters a thread's readings into the profile. `thread` is its row. `backlog` may be NULL. */
void costs_add(struct costs *costs, struct known_log *log, const GArray *readings, uint32_t thread,
	       struct branch_backlog *backlog);

/* How many samples, arcs, jumps and context costs it has added so far. */
int64_t costs_row_count(const struct costs *costs);
