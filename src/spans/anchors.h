/*
 * Serves the programs that use tally.h without the shared log: those that ran already, that nobody
 * foresaw, or that cannot reach it. Their own logs are turned on and read through /proc/PID/mem.
 * Only an anchor whose memory lasts as long as the process is written to, so never a library's.
 */
#pragma once

#include "spans/span_log.h"

struct anchors;

/* With `takes_only_volunteers`, a log that has not turned itself on is left alone. */
struct anchors *anchors_new(struct span_log_host *host, bool takes_only_volunteers);
void anchors_free(struct anchors *anchors);

/* The address of a file's anchor, from its note; 0 if it does not use spans or marks. */
uint64_t anchors_find_in(const struct image_file *file);

/* May be repeated. It `is_older` if it was loaded before the recording. */
void anchors_add(struct anchors *anchors, const struct live_process *process, uint64_t address,
		 bool is_older);

/* After the shared log has been drained. */
void anchors_drain(struct anchors *anchors);

/* Whether some program has only just been loaded. */
bool anchors_are_in_hurry(const struct anchors *anchors);

/* Reads the rest, and turns the logs off. */
void anchors_conclude(struct anchors *anchors);
