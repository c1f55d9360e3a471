/* The Python interpreter of a living process. */
#pragma once

#include "recording/address_space.h"
#include "recording/python_names.h"
#include "runtimes/python/thread_states.h"

/* Of the stacks in which Python code was running. */
struct python_counts {
	int64_t found;
	int64_t missed; /* these have only native frames */
};

struct live_python {
	struct python_runtime runtime;
	struct module *module;
	const char *obstacle; /* why its frames cannot be read, or NULL */
	GHashTable *codes;    /* their numbers, by fingerprint */
	bool is_inherited;    /* through a fork */
	struct python_counts counts;
	struct python_names names;
	struct python_thread_states states;
};

/* NULL if the mapping holds no interpreter. */
struct live_python *live_python_new(const struct mapping *mapping);
struct live_python *live_python_fork(const struct live_python *parent);
void live_python_free(struct live_python *python);
