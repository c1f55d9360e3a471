#include "count/contexts.h"

#include "os/clock.h"

/* From this many rows on, a lookup among the profile's stacks costs more than a row twice does. */
#define MANY_STACKS (1 << 16)
/* For all processes together. Each takes 8 bytes, and twice that in the index. */
#define MAX_STACKS (1 << 24)

struct contexts {
	struct recording *recording;
	GHashTable *whole_functions; /* from a location to one that stands for all its function */
	bool has_warned;
	GPtrArray *path; /* empty between uses */
};

struct contexts *contexts_new(struct recording *recording)
{
	struct contexts *contexts = g_new(struct contexts, 1);
	*contexts = (struct contexts){ .recording = recording,
				       .whole_functions = g_hash_table_new(NULL, NULL),
				       .path = g_ptr_array_new() };
	return contexts;
}

void contexts_free(struct contexts *contexts)
{
	g_hash_table_unref(contexts->whole_functions);
	g_ptr_array_unref(contexts->path);
	g_free(contexts);
}

void contexts_prepare(struct contexts *contexts)
{
	while (!recording_wait_for_names(contexts->recording, NS_PER_SECOND))
		continue;
}

/* The first instruction may belong to an inlined call, which must not get the function's cost. */
static uint32_t whole_function_at(struct contexts *contexts, uint32_t entry)
{
	struct profile *profile = contexts->recording->profile;
	uint32_t whole = GPOINTER_TO_UINT(
		g_hash_table_lookup(contexts->whole_functions, GUINT_TO_POINTER(entry)));
	if (whole)
		return whole;
	struct location location = *profile_location(profile, entry);
	uint32_t id = profile_outermost_function(profile, &location);
	const struct function *function = profile_function(profile, id);
	bool has_name = id;
	location.frame = profile_add_frame(
		profile, (struct frame){ id, function->source, .line = function->line });
	whole = has_name ? table_append(&profile->tables[PROFILE_LOCATIONS], &location) : entry;
	g_hash_table_insert(contexts->whole_functions, GUINT_TO_POINTER(entry),
			    GUINT_TO_POINTER(whole));
	return whole;
}

static uint32_t location_of_callee(struct contexts *contexts, struct known_log *log,
				   const struct known_counter *context)
{
	struct known_trace *trace = count_log_trace(log, context->target);
	/* Generated code has no inlined calls, and may get its name only later. */
	if (trace->is_generated)
		return count_log_location(log, context->target, 0);
	if (!trace->whole_function)
		trace->whole_function =
			whole_function_at(contexts, count_log_location(log, context->target, 0));
	return trace->whole_function;
}

/*
 * Below a stack that was new for this log, others can have added little. `*is_new` says that of
 * the parent, and then of the result.
 */
static uint32_t push(struct profile *profile, uint32_t parent, uint32_t location, bool *is_new)
{
	struct table *stacks = &profile->tables[PROFILE_STACKS];
	uint32_t count = stacks->count;
	uint32_t stack = *is_new && count >= MANY_STACKS
				 ? table_append(stacks, &(struct stack){ parent, location })
				 : profile_push(profile, parent, location);
	*is_new |= stack == count;
	return stack;
}

static uint32_t truncated_root(struct contexts *contexts)
{
	if (!contexts->has_warned)
		recording_warn(
			contexts->recording,
			"there are millions of calling contexts, so further calls keep only their arcs. Totals and callers stay exact; in trees that cost is below " PROFILE_CUT_NAME
			".");
	contexts->has_warned = true;
	return profile_cut_root(contexts->recording->profile, CUT_TABLE_FULL);
}

/* Those of its parent are known. Past a budget, here or in the translator, only its arc is kept. */
static void find_callers(struct contexts *contexts, struct known_log *log,
			 struct known_counter *context)
{
	struct profile *profile = contexts->recording->profile;
	const struct known_counter *parent = count_log_parent(log, context);
	bool is_truncated = !parent || profile_count(profile, PROFILE_STACKS) >= MAX_STACKS;
	context->has_new_stack = !is_truncated && parent->has_new_stack;
	context->callers = push(profile, is_truncated ? truncated_root(contexts) : parent->callers,
				count_log_location(log, context->trace, context->executed - 1),
				&context->has_new_stack);
}

static bool lacks_callers(const struct known_counter *context)
{
	return context && !context->callers &&
	       (context->parent || context->flags & COUNTER_IS_TRUNCATED);
}

uint32_t contexts_stack(struct contexts *contexts, struct known_log *log,
			struct known_counter *context)
{
	if (context->stack)
		return context->stack;
	struct profile *profile = contexts->recording->profile;
	GPtrArray *path = contexts->path;
	for (struct known_counter *each = context; lacks_callers(each);
	     each = count_log_parent(log, each))
		g_ptr_array_add(path, each);
	while (path->len)
		find_callers(contexts, log, g_ptr_array_steal_index_fast(path, path->len - 1));
	bool is_new = context->has_new_stack;
	return context->stack = push(profile, context->callers,
				     location_of_callee(contexts, log, context), &is_new);
}
