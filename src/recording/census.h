/*
 * Checks a recording against the kernel's own list of the command's descendants, and makes a gap of
 * each that ran unrecorded or outlived the recording. Code inside a target cannot be trusted to
 * report its own absence, so this needs nothing from it, and finds causes that nobody foresaw.
 *
 * The tree of children in /proc is walked as often as a hundredth of the time allows. A program is
 * known by its file and the start of its stack, which fork keeps and exec changes. An engine names
 * each process that joins it. Any other that runs a new program is unrecorded, and so is any that
 * goes on as a fork, unless the engine lets those wait. Since a process is often seen just before
 * it joins, it is judged only when it ends, runs another program, or has long had its chance.
 */
#pragma once

#include "recording/engine.h"
#include "recording/recording.h"

struct census;

/*
 * Comes just before `command` starts. If the engine may miss processes, orphans become our children
 * from now on, as the only way to keep them in sight.
 */
struct census *census_new(struct recording *recording, struct engine *engine, pid_t command);
void census_free(struct census *census);

/* The program that `pid` runs now is recorded as `row`, or with 0 is left out by request. */
void census_enroll(struct census *census, pid_t pid, uint32_t row);

/* Whether an enrolled process began with the memory of another. */
bool census_is_fork(const struct census *census, pid_t pid);

/* To be called after each drain. */
void census_tick(struct census *census);

/* The kernel's account of the descendants that have ended and were waited for, in nanoseconds. */
int64_t census_cpu_time(const struct census *census);

/* Whether any descendant still runs. */
bool census_has_descendants(struct census *census);

/*
 * Once the command has ended: whether to wait another moment for descendants that may be on their
 * way out too, as a sandbox's first process is. They get a short grace of sleep and of work.
 */
bool census_awaits_stragglers(struct census *census);

/* Once the engine has stopped. Those that run on are a gap only if `should_have_ended`. */
void census_conclude(struct census *census, bool should_have_ended);
