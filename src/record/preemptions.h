/*
 * The time for which threads wait for a CPU, where only its amount is known. A thread is preempted
 * where it runs, so each such wait gets the stack of the thread's nearest sample of CPU time. Those
 * samples can come late, and so the waits are held back for a while.
 */
#pragma once

#include "recording/recording.h"

struct preemptions;

/* It listens to the recording's samples of CPU time. */
struct preemptions *preemptions_new(struct recording *recording);
void preemptions_free(struct preemptions *preemptions);

/* `thread` is a row, and `end` a monotonic time. */
void preemptions_add(struct preemptions *preemptions, uint32_t thread, int64_t end, int64_t length);

/* Enters those into the profile that are old enough. Cheap when repeated. */
void preemptions_tick(struct preemptions *preemptions);
void preemptions_store_all(struct preemptions *preemptions);
