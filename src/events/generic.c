#include "events/generic.h"

#include <string.h>

static const struct named_event {
	const char *name;
	const char *alias;
	uint32_t type;
	uint32_t config;
	const char *description;
} named_events[] = {
	{ "cpu-clock", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK,
	  "Time on a CPU; what tally record samples by default" },
	{ "task-clock", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK,
	  "Time on a CPU, by each thread's own clock" },
	{ "page-faults", "faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS,
	  "Accesses to a page that was not mapped yet" },
	{ "minor-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN,
	  "Page faults that needed no disk" },
	{ "major-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ,
	  "Page faults that waited for a disk" },
	{ "context-switches", "cs", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES,
	  "Times that a thread left its CPU" },
	{ "cpu-migrations", "migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS,
	  "Times that a thread moved to another CPU" },
	{ "alignment-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_ALIGNMENT_FAULTS,
	  "Unaligned accesses that the kernel completed; none on x86" },
	{ "emulation-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_EMULATION_FAULTS,
	  "Instructions that the kernel emulated" },
	{ "cycles", "cpu-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES,
	  "Cycles of the core; OProfile's CPU_CLK_UNHALTED or CPU_CYCLES" },
	{ "instructions", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS,
	  "Completed instructions; OProfile's INST_RETIRED" },
	{ "cache-references", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES,
	  "Accesses to a cache, mostly the last level" },
	{ "cache-misses", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES,
	  "Those of them that missed" },
	{ "branches", "branch-instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS,
	  "Completed branches" },
	{ "branch-misses", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES,
	  "Mispredicted branches" },
	{ "bus-cycles", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES, "Cycles of the bus" },
	{ "stalled-cycles-frontend", "idle-cycles-frontend", PERF_TYPE_HARDWARE,
	  PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, "Cycles in which no instruction was issued" },
	{ "stalled-cycles-backend", "idle-cycles-backend", PERF_TYPE_HARDWARE,
	  PERF_COUNT_HW_STALLED_CYCLES_BACKEND, "Cycles in which no instruction completed" },
	{ "ref-cycles", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES,
	  "Cycles at the nominal frequency" },
};

/* Both in the order of the kernel's numbers. The operations are bits. */
static const struct {
	const char *name;
	unsigned operations;
	const char *description;
} caches[] = {
	{ "L1-dcache", 0x7, "The first-level cache of data" },
	{ "L1-icache", 0x5, "The first-level cache of instructions" },
	{ "LLC", 0x7, "The last-level cache" },
	{ "dTLB", 0x7, "The cache of data's page translations" },
	{ "iTLB", 0x1, "The cache of instructions' page translations" },
	{ "branch", 0x1, "The branch predictor" },
	{ "node", 0x7, "Memory; a miss goes to another NUMA node" },
};
static const char *const operations[][2] = { { "loads", "load-misses" },
					     { "stores", "store-misses" },
					     { "prefetches", "prefetch-misses" } };

#define CACHE_EVENT_COUNT (G_N_ELEMENTS(caches) * 2 * G_N_ELEMENTS(operations))

/* NULL for a combination that makes no sense. */
static char *name_cache_event(size_t index, uint64_t *config)
{
	size_t result = index % 2, operation = index / 2 % G_N_ELEMENTS(operations);
	size_t cache = index / 2 / G_N_ELEMENTS(operations);
	*config = cache | operation << 8 | result << 16;
	return caches[cache].operations >> operation & 1
		       ? g_strconcat(caches[cache].name, "-", operations[operation][result], NULL)
		       : NULL;
}

static enum event_kind kind_of(const struct named_event *event)
{
	return event->type == PERF_TYPE_SOFTWARE ? EVENT_KIND_SOFTWARE : EVENT_KIND_HARDWARE;
}

bool generic_find(const char *name, struct event_encoding *encoding)
{
	for (size_t i = 0; i < G_N_ELEMENTS(named_events); i++) {
		const struct named_event *event = &named_events[i];
		*encoding =
			(struct event_encoding){ kind_of(event), event->type, { event->config } };
		if (g_str_equal(name, event->name) || !g_strcmp0(name, event->alias))
			return true;
	}
	*encoding = (struct event_encoding){ EVENT_KIND_CACHE, .type = PERF_TYPE_HW_CACHE };
	for (size_t i = 0; i < CACHE_EVENT_COUNT; i++) {
		g_autofree char *known = name_cache_event(i, encoding->config);
		if (known && !g_ascii_strcasecmp(name, known))
			return true;
	}
	return false;
}

void generic_list(struct catalog *catalog)
{
	for (size_t i = 0; i < G_N_ELEMENTS(named_events); i++) {
		const struct named_event *event = &named_events[i];
		catalog_add(catalog,
			    (struct catalog_entry){ event->name, event->alias, event->description,
						    .kind = kind_of(event) });
	}
	for (size_t i = 0; i < CACHE_EVENT_COUNT; i++) {
		uint64_t config;
		g_autofree char *name = name_cache_event(i, &config);
		if (name)
			catalog_add(catalog,
				    (struct catalog_entry){
					    name, .description = caches[config & 0xff].description,
					    EVENT_KIND_CACHE });
	}
}

const char *generic_translate(const char *name)
{
	if (!g_ascii_strcasecmp(name, "CPU_CLK_UNHALTED") ||
	    !g_ascii_strcasecmp(name, "CPU_CYCLES"))
		return "cycles";
	return g_ascii_strcasecmp(name, "INST_RETIRED") ? name : "instructions";
}

const char *generic_translate_back(const char *name)
{
	if (g_str_equal(name, "cycles"))
		return "CPU_CLK_UNHALTED";
	return g_str_equal(name, "instructions") ? "INST_RETIRED" : name;
}
