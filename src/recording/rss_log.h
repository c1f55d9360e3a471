/*
 * Writes the series "rss" of each process, from readings of /proc.
 *
 * A process is read the less often the longer it has been watched, and all readings together take a
 * small, fixed share of our time. A reading becomes a point only if it differs notably from the
 * last point, and points lie a fiftieth of that age apart, so their number grows with the logarithm
 * of the time. The first, the highest and the last reading are always kept.
 */
#pragma once

#include "recording/recording.h"

struct rss_log;

/* Calls rss_log_is_due() for each living process, and rss_log_read() for those that are. */
typedef void rss_log_sweep(void *context);

/* A whole machine is read more seldom. */
struct rss_log *rss_log_new(struct recording *recording, bool is_machine, rss_log_sweep *sweep,
			    void *context);
void rss_log_free(struct rss_log *log);

/* To be called after each drain. */
void rss_log_tick(struct rss_log *log);

/* Reads all for the last time. */
void rss_log_finish(struct rss_log *log);

/* Says that the process still lives, and whether it should be read now. `row` is in the profile. */
bool rss_log_is_due(struct rss_log *log, uint32_t row);

/* `own_bytes` of its memory are ours, and are left out. */
void rss_log_read(struct rss_log *log, pid_t pid, uint32_t row, int64_t own_bytes);
