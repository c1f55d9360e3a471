/* The events of this processor model, from libpfm4. LIBPFM_FORCE_PMU tells that another model. */
#pragma once

#include "events/catalog.h"

/* Sets an error only if there is such an event, and the rest of `name` is wrong. */
bool model_events_find(const char *name, struct event_encoding *encoding, GError **error);

void model_events_list(struct catalog *catalog);

/* Such as "AMD64 Fam19h Zen3", or NULL if libpfm4 is missing or does not know the processor. */
const char *model_events_model(void);
