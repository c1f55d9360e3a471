/* Libraries that few commands need, loaded on demand so that the others start without them. */
#pragma once

#include "os/error.h"

struct library_function {
	const char *symbol;
	void *pointer; /* to the function pointer that is to be set */
};

/* For a member of `table` that is named as the function is, less `prefix`. */
#define LIBRARY_FUNCTION(table, prefix, name) \
	{                                     \
#prefix #name, &(table).name  \
	}

/* `functions` ends with a row of zeros. The library stays loaded. */
bool library_load(const char *soname, const struct library_function *functions, GError **error);
