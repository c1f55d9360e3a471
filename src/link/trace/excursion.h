/*
 * What remote_calls.c needs of the processor: a stopped thread's way to our instructions and back.
 * Meanwhile the registers in its struct tracee are those to go back to.
 */
#pragma once

#include <glib.h>

#include "injected/shared/filters.h"
#include "link/trace/machine_code.h"
#include "link/trace/tracee.h"

/* All but the thread is for AArch64, where a call loses more than the general registers. */
struct excursion {
	struct tracee *thread;
	bool holds_signals; /* it has a call to go back to, which a handler must end as usual */
	uint64_t signal_mask;
	uint64_t last_first_argument;
	GByteArray *vectors; /* the scalable ones, if they are in use */
	uint64_t frame;	     /* below its stack pointer, for the way back; or 0 */
	GByteArray *covered; /* what was there */
};

/* NULL, or why this thread can make no calls for us. */
const char *excursion_obstacle(const struct tracee *thread);

/* Whether the kernel must first start the thread's own call again, to show how it does that. */
bool excursion_needs_restart(const struct tracee *thread);

/* Whether the other threads must stand still meanwhile. */
bool excursion_needs_all_stopped(void);

void excursion_begin(struct excursion *excursion, const struct filters *seccomp);

/*
 * Adds a system call, followed by the way back, which the thread takes only if we are gone. Fails
 * if there is no safe one.
 */
bool excursion_make_code(struct excursion *excursion, struct machine_code *code);
size_t excursion_code_size(const struct excursion *excursion);

/* An address that the code had better be within CODE_REACH of, or 0. */
uint64_t excursion_home(const struct excursion *excursion);

void excursion_set_call(struct excursion *excursion, uint64_t place, long number,
			const long arguments[6]);

/*
 * Gives the thread its state back; an interrupt must follow. If it `holds_signals`, its last call
 * should have had the first argument of its own, and it should stand at the end of that.
 */
bool excursion_end(struct excursion *excursion, bool is_at_end_of_call);
