/* The quotients of two events that say more than either, such as instructions per cycle. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct ratio {
	const char *name;    /* "instructions-per-cycle" */
	const char *heading; /* "IPC" */
	bool is_share;
	size_t denominator;
};

/* The ratio whose numerator is the event at `index`, if its denominator is among `names` too. */
bool ratio_find(const char *const *names, size_t count, size_t index, struct ratio *ratio);
