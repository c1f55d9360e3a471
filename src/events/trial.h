/* Finds out, by opening it, what this user can do with an event here. */
#pragma once

#include "events/catalog.h"

/* In a few words, such as "yes", "in tally stat" or "needs root". */
const char *trial_of_entry(const struct catalog_entry *entry);

bool trial_can_sample(const struct catalog_entry *entry);
