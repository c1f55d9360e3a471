/*
 * Reads the names of a running interpreter's threads from threading._active. Its objects change and
 * are freed meanwhile, so each is checked for its type, and a new name counts only once it has
 * stood still for several readings.
 */
#pragma once

#include "runtimes/python/reader.h"

/* What one search may cost. It takes about 30 for a thread. */
#define PYTHON_THREADS_MAX_READS (1 << 16)
#define PYTHON_MAX_THREAD_NAME 256 /* in characters */

enum python_key {
	PYTHON_KEY_THREADING,
	PYTHON_KEY_ACTIVE,
	PYTHON_KEY_NAME,
	PYTHON_KEY_NATIVE_ID,
	PYTHON_KEY_COUNT
};

/* What earlier searches of a process have found. Starts as zeros. */
struct python_threads {
	uint32_t places[PYTHON_KEY_COUNT]; /* the entry of its dict that each key had */
	GHashTable *names;
	uint32_t read_count; /* of the last search */
};

void python_threads_deinit(struct python_threads *threads);

/*
 * Returns names by thread id, as the process's own namespace counts, in which `first_tid` is that
 * of its first thread. With `only_new` the search ends soon after the threads that are new.
 */
GHashTable *python_threads_search(struct python_threads *threads, struct python_memory *memory,
				  const struct python_runtime *runtime, uint32_t first_tid,
				  bool only_new);
