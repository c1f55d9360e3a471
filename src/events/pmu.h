/* The kernel's performance monitoring units, as sysfs describes them. */
#pragma once

#include "events/catalog.h"

extern const char *pmu_folder;

/* For "UNIT/TERM=VALUE,FLAG,EVENT/". */
bool pmu_encode(const char *text, struct event_encoding *encoding, GError **error);

/* For the bare name of an event of any unit. */
bool pmu_find_alias(const char *name, struct event_encoding *encoding);

void pmu_list(struct catalog *catalog);

bool pmu_has_core(void);

/* Other units, such as Arm's, accept any precision and ignore it. */
bool pmu_knows_precision(void);

/* Whether the processor has several kinds of core, each with a unit of its own. */
bool pmu_is_hybrid(void);

/* On such a processor, directs a generic event to the unit of this CPU. Arm's find it alone. */
void pmu_adapt(struct perf_event_attr *attributes, int cpu);
