/* OProfile's way to write an event: NAME:COUNT:MASK:KERNEL:USER, and without COUNT for counting. */
#pragma once

#include "events/access.h"
#include "events/catalog.h"

/* cpu-clock at this rate has a round count. */
#define OP_FREQUENCY 1000
#define OP_CLOCK_COUNT (1000000000 / OP_FREQUENCY)

/* Turns a list with commas into our syntax. What is in ours already stays as it is. */
char *op_events_translate(const char *list, enum event_use use, GError **error);

/* The same for several lists, parsed into `specs`; none, or "default", gives the default event. */
char *op_events_parse(const GPtrArray *lists, enum event_use use, GArray *specs, GError **error);

/* OProfile's name for one of ours, without the letters for the levels. */
char *op_event_name(const char *name);

/* "NAME:COUNT:0:KERNEL:USER". */
char *op_event_format(const char *name, uint64_t count, bool in_kernel, bool in_user);

/* Takes either name, with or without a unit mask. */
const struct catalog_entry *op_event_find(const struct catalog *catalog, const char *name);

struct op_description {
	const char *text; /* these last for ever */
	const char *mask_text;
	uint64_t mask;
};

/* For one of our names. */
struct op_description op_event_describe(const char *name);
