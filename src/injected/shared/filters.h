/*
 * The program's seccomp filters. A call that a filter forbids may kill the process, so we keep a
 * copy of each that the program installs, and run them ourselves before each call of our own. A
 * filter of one thread counts for all, which errs on the safe side.
 */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The kernel's own limit for all of a thread's filters. */
#define FILTERS_MAX_INSTRUCTIONS 32768

struct filters {
	bool are_in_force;
	bool has_unknown; /* then only what the C library's allocator and threads need is allowed */
	uint32_t count;
	uint32_t length;
	/* Each filter follows an instruction whose `k` is its length. */
	struct sock_filter instructions[FILTERS_MAX_INSTRUCTIONS];
};

extern struct filters filters;

/* One at a time, and before the kernel gets it. `program` is NULL for the strict mode. */
void filters_add(const struct sock_filter *program, uint32_t length);

/* For the last, if the kernel refused it. `length` is what filters.length was before. */
void filters_remove_last(uint32_t length);

/* `count` is what the kernel says, less those that the recorder runs under too. */
void filters_check_count(int64_t count);

/* What one filter returns for a call that ends at `address`. */
uint32_t filters_judge(const struct sock_filter *program, uint32_t length, long number,
		       const long arguments[6], uint64_t address);
bool filters_is_consent(uint32_t verdict);

bool filters_allow(long number, const long arguments[6]);

/* For the recorder, which keeps the filters of other processes. The first fails if they are full.
 */
bool filters_append(struct filters *all, const struct sock_filter *program, uint32_t length);
bool filters_allow_at(const struct filters *all, long number, const long arguments[6],
		      uint64_t address);
