/* What the recorder asks of the translator beyond counting, and the events that this brings. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "injected/translator/chacha20.h"

enum cache_level {
	CACHE_I1,
	CACHE_D1,
	CACHE_LL,
	CACHE_LEVEL_COUNT
};

#define CACHE_MIN_LINE_SIZE 16
#define CACHE_MAX_LINE_SIZE 4096
#define CACHE_MAX_WAYS 4096
#define CACHE_MAX_LINES (1 << 24)
#define CACHE_MAX_FIRST_LEVEL_LINES (1 << 16)

/* The size of a line and the number of sets are powers of two. */
struct cache_geometry {
	uint32_t size;
	uint32_t ways;
	uint32_t line_size;
};

struct count_settings {
	bool simulates_caches;
	bool simulates_branches;
	bool times_system_calls;
	bool finds_sharing;
	bool orders_threads;
	bool reports_ends; /* a process waits for the recorder before exec, exit or a fatal signal
			    */
	bool fixes_randomness; /* random numbers and the time-stamp counter; needs a level */
	bool has_seed;
	uint32_t seed_key[CHACHA20_KEY_WORDS]; /* a secret, which must not reach the profile */
	uint32_t cpu_level; /* 2 or 3 of x86-64 for a fixed processor and fixed addresses, or else 0
			     */
	struct cache_geometry caches[CACHE_LEVEL_COUNT];
};

/* They come in pairs, since a counter of events has two words. */
enum event {
	EVENT_READS,
	EVENT_WRITES,
	EVENT_FETCH_MISSES,
	EVENT_FETCH_LAST_MISSES,
	EVENT_READ_MISSES,
	EVENT_READ_LAST_MISSES,
	EVENT_WRITE_MISSES,
	EVENT_WRITE_LAST_MISSES,

	EVENT_BRANCHES,
	EVENT_BRANCH_MISSES,
	EVENT_INDIRECT_BRANCHES,
	EVENT_INDIRECT_MISSES,

	EVENT_SYSTEM_CALLS,
	EVENT_UNUSED,
	EVENT_SYSTEM_TIME,
	EVENT_SYSTEM_CPU_TIME,
	EVENT_COUNT
};

/* Lists of events hold only those that are switched on. This is how many come before one. */
static inline unsigned event_slot(const struct count_settings *settings, enum event event)
{
	unsigned slot = event;
	if (event >= EVENT_BRANCHES && !settings->simulates_caches)
		slot -= EVENT_BRANCHES;
	if (event >= EVENT_SYSTEM_CALLS && !settings->simulates_branches)
		slot -= EVENT_SYSTEM_CALLS - EVENT_BRANCHES;
	if (event >= EVENT_COUNT && !settings->times_system_calls)
		slot -= EVENT_COUNT - EVENT_SYSTEM_CALLS;
	return slot;
}

static inline unsigned event_slot_count(const struct count_settings *settings)
{
	/* Probes run only while there are slots, and those for sharing leave theirs empty. */
	return event_slot(settings, EVENT_COUNT) ?: 2 * settings->finds_sharing;
}

static inline bool event_is_on(const struct count_settings *settings, enum event event)
{
	if (event < EVENT_BRANCHES)
		return settings->simulates_caches;
	return event < EVENT_SYSTEM_CALLS ? settings->simulates_branches
					  : settings->times_system_calls;
}
