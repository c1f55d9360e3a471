/*
 * Attaches a follower's events to running processes, so that each thread has them exactly once.
 *
 * A child copies its parent's events at the start of a fork, but the kernel tells of it only at the
 * end. One that is born while we open the events may thus have all, some or none, and nothing says
 * which. So we watch each thread until it is known to be outside any such fork. If it has started
 * something by then, its events are disabled, which reaches all their copies, and it is attached
 * again with its offspring. This repeats until no thread is left without events.
 */
#pragma once

#include "record/follower.h"

/* The message of an error is a reason. A descendant that we may not watch becomes a gap. */
bool attacher_run(struct follower *follower, const struct targets *targets, GError **error);

/* Must see each record that is read while attacher_run() is under way. */
void attacher_note_record(struct attacher *attacher, const struct perf_event_header *record);
