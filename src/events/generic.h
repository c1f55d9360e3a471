/* The events that the kernel names the same on every processor, as perf spells them. */
#pragma once

#include "events/catalog.h"

bool generic_find(const char *name, struct event_encoding *encoding);
void generic_list(struct catalog *catalog);

/* Our name for one of OProfile's, or else `name`. */
const char *generic_translate(const char *name);

/* OProfile's name for one of ours, or else `name`. */
const char *generic_translate_back(const char *name);
