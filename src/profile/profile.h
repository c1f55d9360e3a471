/*
 * A profile in memory: the tables of model.h and the samples of samples.h. Recorders and importers
 * build one, and everything else reads one. It knows nothing of symbols, reports or commands.
 */
#pragma once

#include "os/cleanup.h"
#include "os/error.h"
#include "profile/model.h"
#include "profile/table.h"

#define PROFILE_CUT_NAME "[truncated]"
#define PROFILE_UNKNOWN_NAME "[unknown]"
#define PROFILE_PYTHON_NAME "[python]" /* of an image */
#define PROFILE_GIL_NAME "[GIL]"
#define PROFILE_INTERPRETER_NAME "[interpreter]"
#define PROFILE_NAMELESS_JOINT "+0x"	      /* between an image's name and an address */
#define PROFILE_PROGRAM_LABEL "program"	      /* of a process: its path */
#define PROFILE_MAIN_THREAD_NAME "MainThread" /* Python's for the first thread */
#define PROFILE_MAX_METRICS 256

/* See query/own_stacks.h. */
struct own_stack {
	uint32_t stack;
	uint32_t via; /* the function that its last frame calls, or 0 */
};

struct profile {
	struct table tables[PROFILE_TABLE_COUNT];
	GArray *changed[PROFILE_TABLE_COUNT]; /* ids given to profile_change(), for the writer */
	GPtrArray *sample_blocks;	      /* of GBytes, compressed */
	struct sample_buffer *open_block;
	GPtrArray *warnings; /* of text: trouble met while loading, for the command to print */
	bool incomplete;     /* part of its file was missing or unreadable, so costs are too low */
	bool is_live;	     /* its file is still being recorded, so they are too low as yet */
	bool is_folded;	     /* an interpreter's frames were taken out of its stacks */
	GArray *own_stacks;  /* by stack; NULL until a query needs them */
	/* The key of the label that its processes were told apart by, or NULL. */
	const char *row_label;
	GStringChunk *strings;
	GHashTable *string_set;
	size_t string_bytes;
	GPtrArray *kept_bytes;
};

struct profile *profile_new(void);
void profile_free(struct profile *profile);
AUTO_DEFINE(profile)

/* The profile's one copy of `text`. NULL gives the empty string. */
const char *profile_string(struct profile *profile, const char *text);

/* Takes over `bytes` and keeps them as long as the profile. */
GBytes *profile_keep_bytes(struct profile *profile, GBytes *bytes);

/*
 * Adds a row, or finds the equal one if rows of that table have a key, and returns its id. Text in
 * `row` may be any string or NULL; it is copied.
 */
uint32_t profile_add(struct profile *profile, enum profile_table table, const void *row);

/* A row of a changeable table, to be changed in place. Text must be a profile_string(). */
void *profile_change(struct profile *profile, enum profile_table table, uint32_t id);

/* One more than the highest id. */
static inline uint32_t profile_count(const struct profile *profile, enum profile_table table)
{
	return profile->tables[table].count;
}

/* Defines profile_NAME(profile, id) and profile_add_NAME(profile, row). */
#define PROFILE_DEFINE_ACCESS(name, table)                                                  \
	static inline const struct name *profile_##name(const struct profile *profile,      \
							uint32_t id)                        \
	{                                                                                   \
		return (const struct name *)profile->tables[table].rows + id;               \
	}                                                                                   \
	static inline uint32_t profile_add_##name(struct profile *profile, struct name row) \
	{                                                                                   \
		return profile_add(profile, table, &row);                                   \
	}

PROFILE_DEFINE_ACCESS(run, PROFILE_RUNS)
PROFILE_DEFINE_ACCESS(setting, PROFILE_SETTINGS)
PROFILE_DEFINE_ACCESS(note, PROFILE_NOTES)
PROFILE_DEFINE_ACCESS(metric, PROFILE_METRICS)
PROFILE_DEFINE_ACCESS(label, PROFILE_LABELS)
PROFILE_DEFINE_ACCESS(process, PROFILE_PROCESSES)
PROFILE_DEFINE_ACCESS(thread, PROFILE_THREADS)
PROFILE_DEFINE_ACCESS(image, PROFILE_IMAGES)
PROFILE_DEFINE_ACCESS(source, PROFILE_SOURCES)
PROFILE_DEFINE_ACCESS(function, PROFILE_FUNCTIONS)
PROFILE_DEFINE_ACCESS(frame, PROFILE_FRAMES)
PROFILE_DEFINE_ACCESS(location, PROFILE_LOCATIONS)
PROFILE_DEFINE_ACCESS(stack, PROFILE_STACKS)
PROFILE_DEFINE_ACCESS(arc, PROFILE_ARCS)
PROFILE_DEFINE_ACCESS(arc_cost, PROFILE_ARC_COSTS)
PROFILE_DEFINE_ACCESS(jump, PROFILE_JUMPS)
PROFILE_DEFINE_ACCESS(mark, PROFILE_MARKS)
PROFILE_DEFINE_ACCESS(point, PROFILE_POINTS)
PROFILE_DEFINE_ACCESS(code, PROFILE_CODE)
PROFILE_DEFINE_ACCESS(context_cost, PROFILE_CONTEXT_COSTS)
PROFILE_DEFINE_ACCESS(gap, PROFILE_GAPS)
PROFILE_DEFINE_ACCESS(zeroing, PROFILE_ZEROINGS)
PROFILE_DEFINE_ACCESS(interpreter, PROFILE_INTERPRETERS)
PROFILE_DEFINE_ACCESS(timed_span, PROFILE_SPANS)
PROFILE_DEFINE_ACCESS(shared_object, PROFILE_SHARED_OBJECTS)
PROFILE_DEFINE_ACCESS(contention, PROFILE_CONTENTIONS)

static inline uint32_t profile_add_span(struct profile *profile, struct timed_span row)
{
	return profile_add_timed_span(profile, row);
}

/* About 36 years. Sums of two such times cannot overflow. */
#define SPAN_MAX_NS ((int64_t)1 << 60)

/* For a row from a file, so that readers can rely on its ranges. */
static inline void timed_span_limit(struct timed_span *span)
{
	span->start_ns = CLAMP(span->start_ns, -SPAN_MAX_NS, SPAN_MAX_NS);
	span->duration_ns = CLAMP(span->duration_ns, 0, SPAN_MAX_NS);
	span->weight = MAX(span->weight, 1);
}

/* A file may have no run at all; both then give the empty row. */
static inline const struct run *profile_first_run(const struct profile *profile)
{
	return profile_run(profile, profile_count(profile, PROFILE_RUNS) > 1);
}

static inline const struct run *profile_last_run(const struct profile *profile)
{
	return profile_run(profile, profile_count(profile, PROFILE_RUNS) - 1);
}

/* The stack that is `parent` with a call of `location` added. */
static inline uint32_t profile_push(struct profile *profile, uint32_t parent, uint32_t location)
{
	/* Callees come after their callers, often directly, which saves most misses in the cache.
	 */
	struct table *stacks = &profile->tables[PROFILE_STACKS];
	struct stack node = { .parent = parent, .location = location };
	if (parent + 1 == stacks->count)
		return table_append(stacks, &node);
	const struct stack *next = profile_stack(profile, parent + 1);
	return next->parent == parent && next->location == location ? parent + 1
								    : table_intern(stacks, &node);
}

/* The root for stacks that were cut for `reason`. Its function is PROFILE_CUT_NAME. */
uint32_t profile_cut_root(struct profile *profile, enum cut_reason reason);
uint32_t profile_cut_location(struct profile *profile, enum cut_reason reason);

/* CUT_NONE unless `location` is the root of cut stacks. */
enum cut_reason profile_cut_reason(const struct profile *profile, uint32_t location);

/* The id of the metric called `name`, or 0. */
uint32_t profile_find_metric(const struct profile *profile, const char *name);

/* The latest value of a run's setting, or NULL. */
const char *profile_find_setting(const struct profile *profile, uint32_t run, const char *name);

/* The value of a label in a set, or NULL. */
const char *profile_find_label(const struct profile *profile, uint32_t labels, const char *name);

/* A frame in a function that has no name: "image+0xaddress". */
uint32_t profile_add_nameless_frame(struct profile *profile, uint32_t image, uint64_t address);

/* One stretch of code without a symbol, and not a whole image. */
static inline bool function_is_nameless_stretch(const struct function *function)
{
	return function->is_nameless && function->nameless_start;
}

/* Whether any run has this trait. */
bool profile_has_trait(const struct profile *profile, enum run_traits trait);

/* Gives a nameless frame to each location that has none, so that readers can rely on one. */
void profile_name_remaining(struct profile *profile);

/* The function that holds the machine code, whatever was inlined there; 0 while it has no name. */
uint32_t profile_outermost_function(const struct profile *profile, const struct location *location);

static inline const struct function *profile_function_at(const struct profile *profile,
							 uint32_t location)
{
	return profile_function(
		profile, profile_outermost_function(profile, profile_location(profile, location)));
}

/* A kernel module's addresses are the kernel's, and only the function tells whose code it is. */
uint32_t profile_owner_of(const struct profile *profile, const struct location *location);

/* Removes each arc whose entry in `kept` is false, with its costs. The others get new ids. */
void profile_keep_arcs(struct profile *profile, const bool *kept);

void profile_warn(struct profile *profile, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Sums wrap around rather than overflow, since a file may hold any values. */
static inline int64_t metric_combine(enum metric_rule rule, int64_t left, int64_t right)
{
	if (rule == METRIC_MAXIMUM)
		return MAX(left, right);
	return (int64_t)((uint64_t)left + (uint64_t)right);
}

static inline void cost_add(int64_t *sum, int64_t cost)
{
	*sum = metric_combine(METRIC_SUM, *sum, cost);
}

static inline void cost_subtract(int64_t *sum, int64_t cost)
{
	*sum = (int64_t)((uint64_t)*sum - (uint64_t)cost);
}

static inline int64_t cost_multiply(int64_t cost, int64_t factor)
{
	return (int64_t)((uint64_t)cost * (uint64_t)factor);
}

static inline int64_t cost_size(int64_t cost)
{
	return cost < 0 ? -MAX(cost, -INT64_MAX) : cost;
}
