#include "count/contexts.h"

#include "os/clock.h"

struct contexts {
	struct recording *recording;
	GHashTable *whole_functions; /* from a location to one that stands for all its function */
};

struct contexts *contexts_new(struct recording *recording)
{
	struct contexts *contexts = g_new(struct contexts, 1);
	*contexts = (struct contexts){ recording, g_hash_table_new(NULL, NULL) };
	return contexts;
}

void contexts_free(struct contexts *contexts)
{
	g_hash_table_unref(contexts->whole_functions);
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

static uint32_t callers_of(struct profile *profile, struct known_log *log,
			   struct known_counter *context)
{
	g_autoptr(GPtrArray) path = g_ptr_array_new();
	for (; context->parent && !context->stack;
	     context = &g_array_index(log->counters, struct known_counter, context->parent - 1))
		g_ptr_array_add(path, context);
	uint32_t stack = context->flags & COUNTER_IS_TRUNCATED
				 ? profile_cut_root(profile, CUT_TABLE_FULL)
				 : context->stack;
	for (size_t i = path->len; i--;) {
		context = path->pdata[i];
		stack = context->stack = profile_push(
			profile, stack,
			count_log_location(log, context->trace, context->executed - 1));
	}
	return stack;
}

uint32_t contexts_stack(struct contexts *contexts, struct known_log *log,
			struct known_counter *context)
{
	struct profile *profile = contexts->recording->profile;
	uint32_t callers = callers_of(profile, log, context);
	return profile_push(
		profile, callers,
		whole_function_at(contexts, count_log_location(log, context->target, 0)));
}
