/*
 * Gives the threads of a Python process the names that Python has for them: decides when to read
 * those, and whether they or the kernel's are shown. A process that never had a second thread is
 * left alone, so that its only thread is called after the program, like any other's.
 */
#pragma once

#include "profile/profile.h"
#include "runtimes/python/threads.h"

struct live_python;

/* Starts as zeros. Times are monotonic nanoseconds. */
struct python_names {
	struct python_threads threads;
	GHashTable *named_rows; /* the threads that have Python's name */
	uint32_t first_tid;	/* in the process's own namespace */
	bool has_many_threads;
	int64_t changed_at; /* when a thread was last born, or renamed in the kernel */
	int64_t next_search_for_new;
	int64_t next_full_search;
	int64_t stacks_at_full_search;
};

enum python_names_occasion {
	PYTHON_NAMES_IF_DUE,
	PYTHON_NAMES_IF_SAMPLED, /* and due: on a whole machine, idle processes cost nothing */
	PYTHON_NAMES_NOW,
};

void python_names_deinit(struct python_names *names);

/* A thread has got its row, and is not the only one. */
void python_names_expect_thread(struct live_python *python);

/* Whether threads have come lately, so that short ones may follow and need a search soon. */
bool python_names_are_changing(const struct live_python *python);

/* Returns names by thread id in the process's own namespace, or NULL if it is not the time. */
GHashTable *python_names_search(struct live_python *python, uint32_t pid,
				enum python_names_occasion occasion);

/* These offer a name to the thread in `row`. In the second, `python` may be NULL. */
void python_names_offer(struct live_python *python, struct profile *profile, uint32_t row,
			const char *name);
void python_names_offer_kernels(struct live_python *python, struct profile *profile, uint32_t row,
				const char *name);
