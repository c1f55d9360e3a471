/* What a blocked thread waits for, as far as its system call tells. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "profile/waits.h"

struct blocked_call {
	long number; /* -1 outside a system call, and in a 32-bit program */
	uint64_t arguments[6];
	bool is_uninterruptible; /* the state D */
	bool is_on_kernel_lock;	 /* only kernel frames can tell */
};

enum wait_kind blocked_call_kind(const struct blocked_call *call);

/* The word that it waits on, or 0. */
uint64_t blocked_call_futex(const struct blocked_call *call);
