#include "query/context_lines.h"

#include "query/groups.h"
#include "query/scan.h"

/* A context with less than this part of its function's cost is not split over all the lines. */
#define MAX_SPLIT_CONTEXTS 64

/* Of a context or of an instruction. */
struct share {
	uint32_t stack;
	int64_t time;
	int64_t cost;
};

/* One function in one thread. */
struct body {
	uint32_t function;
	uint32_t thread;
	/* not in the key */
	GArray *contexts; /* of struct share, as is the next */
	GArray *instructions;
};

struct splitter {
	struct query query;
	struct groups *functions;
	const bool *kept_stacks;
	uint32_t *lineless; /* by stack: the same functions, at no line */
	GArray *costs;	    /* of struct context_cost: the result */
	bool is_estimate;
};

static uint32_t lineless_location(struct profile *profile, uint32_t id)
{
	struct location location = *profile_location(profile, id);
	if (profile_cut_reason(profile, id))
		return id;
	struct frame frame = *profile_frame(profile, location.frame);
	frame.line = 0;
	location.frame = profile_add_frame(profile, frame);
	return profile_add_location(profile, location);
}

static uint32_t *find_lineless_callers(struct profile *profile)
{
	uint32_t count = profile_count(profile, PROFILE_STACKS);
	g_autofree bool *is_caller = g_new0(bool, count);
	table_for_each(id, &profile->tables[PROFILE_STACKS])
		is_caller[profile_stack(profile, id)->parent] = true;
	uint32_t *lineless = g_new0(uint32_t, count);
	for (uint32_t id = 1; id < count; id++) {
		struct stack stack = *profile_stack(profile, id);
		if (is_caller[id])
			lineless[id] = profile_push(profile, lineless[stack.parent],
						    lineless_location(profile, stack.location));
	}
	return lineless;
}

static struct body key_of(struct splitter *splitter, uint32_t stack, uint32_t thread)
{
	uint32_t location = profile_stack(splitter->query.profile, stack)->location;
	return (struct body){ .function = groups_outermost(splitter->functions, location),
			      .thread = thread };
}

/* What is not to be split goes to the result as it is. */
static void find_contexts(struct splitter *splitter, struct table *bodies)
{
	const struct query *query = &splitter->query;
	table_for_each(id, &query->profile->tables[PROFILE_CONTEXT_COSTS]) {
		const struct context_cost *cost = profile_context_cost(query->profile, id);
		if (cost->metric != query->metric)
			continue;
		if (cost->value <= 0 || !query_keeps_event(query, cost->thread, cost->time) ||
		    (splitter->kept_stacks && !splitter->kept_stacks[cost->stack])) {
			g_array_append_vals(splitter->costs, cost, 1);
			continue;
		}
		struct body key = key_of(splitter, cost->stack, cost->thread);
		struct body *body = table_row(bodies, table_intern(bodies, &key));
		if (!body->contexts) {
			body->contexts = g_array_new(false, false, sizeof(struct share));
			body->instructions = g_array_new(false, false, sizeof(struct share));
		}
		struct share share = { cost->stack, cost->time, cost->value };
		g_array_append_val(body->contexts, share);
	}
}

static void find_instructions(struct splitter *splitter, struct table *bodies)
{
	SCOPED(table) totals;
	query_stack_totals(&splitter->query, &totals);
	table_for_each(id, &totals) {
		const struct stack_total *total = table_row(&totals, id);
		struct body key = key_of(splitter, total->stack, total->thread);
		struct body *body = table_row(bodies, table_find(bodies, &key));
		struct share share = { total->stack,
				       .cost = total->values[splitter->query.metric - 1] };
		if (body->contexts && share.cost > 0)
			g_array_append_val(body->instructions, share);
	}
}

static int64_t sum_of(const GArray *shares)
{
	int64_t sum = 0;
	for (size_t i = 0; i < shares->len; i++)
		cost_add(&sum, g_array_index(shares, struct share, i).cost);
	return sum;
}

/* The part of `*amount` that `weight` has among `*weights`. Both lose theirs, so all add up. */
static int64_t take_part(int64_t *amount, int64_t *weights, int64_t weight)
{
	int64_t part =
		*weights > weight ? (int64_t)((__int128)*amount * weight / *weights) : *amount;
	*amount -= part;
	*weights -= MIN(weight, *weights);
	return part;
}

static void add_cost(struct splitter *splitter, const struct body *body,
		     const struct share *context, uint32_t leaf, int64_t value)
{
	struct profile *profile = splitter->query.profile;
	if (!value)
		return;
	uint32_t callers = splitter->lineless[profile_stack(profile, context->stack)->parent];
	struct context_cost cost = {
		.stack = profile_push(profile, callers, profile_stack(profile, leaf)->location),
		.thread = body->thread,
		.metric = splitter->query.metric,
		.time = context->time,
		.value = value,
	};
	g_array_append_val(splitter->costs, cost);
}

static int compare_costs(const void *left, const void *right)
{
	const struct share *a = left, *b = right;
	return (a->cost < b->cost) - (a->cost > b->cost);
}

/* The small contexts come last, and use up what is left of one instruction after the other. */
static void split_body(struct splitter *splitter, const struct body *body)
{
	struct share *instructions = (struct share *)body->instructions->data;
	size_t count = body->instructions->len, first = 0;
	const int64_t whole = sum_of(body->contexts);
	int64_t amount = whole, weights = sum_of(body->instructions), left = whole;
	/* With no filter, it is how the contexts differ that is asked for. */
	splitter->is_estimate |= count > 1 && (whole != weights || !splitter->kept_stacks);
	for (size_t i = 0; i < count; i++)
		instructions[i].cost = take_part(&amount, &weights, instructions[i].cost);
	g_array_sort(body->contexts, compare_costs);
	for (size_t c = 0; c < body->contexts->len; c++) {
		const struct share *context = &g_array_index(body->contexts, struct share, c);
		bool is_large =
			context->cost >= whole / MAX_SPLIT_CONTEXTS && c < MAX_SPLIT_CONTEXTS;
		amount = context->cost;
		weights = left;
		for (size_t i = first; i < count && amount; i++) {
			int64_t part = MIN(amount, instructions[i].cost);
			if (is_large)
				part = take_part(&amount, &weights, instructions[i].cost);
			else
				amount -= part;
			instructions[i].cost -= part;
			first += i == first && instructions[i].cost <= 0;
			add_cost(splitter, body, context, instructions[i].stack, part);
		}
		add_cost(splitter, body, context, context->stack, amount);
		left -= MIN(context->cost, left);
	}
}

static void split_metric(struct splitter *splitter)
{
	SCOPED(table) bodies;
	table_init(&bodies, sizeof(struct body), offsetof(struct body, contexts));
	find_contexts(splitter, &bodies);
	find_instructions(splitter, &bodies);
	table_for_each(id, &bodies) {
		const struct body *body = table_row(&bodies, id);
		split_body(splitter, body);
		g_array_unref(body->contexts);
		g_array_unref(body->instructions);
	}
}

bool context_lines_split(struct query *query, bool all_metrics)
{
	struct profile *profile = query->profile;
	struct table *table = &profile->tables[PROFILE_CONTEXT_COSTS];
	if (table->count == 1)
		return false;
	AUTO(groups) functions = groups_new(profile, BY_FUNCTION);
	g_autofree bool *kept_stacks = query_kept_stacks(query);
	g_autofree uint32_t *lineless = find_lineless_callers(profile);
	g_autoptr(GArray) costs = g_array_new(false, false, sizeof(struct context_cost));
	struct splitter splitter = { .query = *query,
				     .functions = functions,
				     .kept_stacks = kept_stacks,
				     .lineless = lineless,
				     .costs = costs };
	splitter.query.kept_images = NULL;
	splitter.query.function_matches = NULL;
	table_for_each(metric, &profile->tables[PROFILE_METRICS]) {
		splitter.query.metric = metric;
		if (all_metrics || metric == query->metric)
			split_metric(&splitter);
	}
	query->has_estimated_lines |= splitter.is_estimate;
	table->count = 1;
	for (size_t i = 0; i < costs->len; i++)
		table_append(table, &g_array_index(costs, struct context_cost, i));
	return true;
}
