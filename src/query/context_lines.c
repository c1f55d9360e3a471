#include "query/context_lines.h"

#include "query/groups.h"
#include "query/scan.h"

/* A context with less than this part of its function's cost is not split over all the lines. */
#define MAX_SPLIT_CONTEXTS 64
/* Inlined calls are fewer, so a context is also split if it has this part of all that is kept. */
#define MAX_SPLIT_FOR_INLINED 10000

/* Of a context, an instruction or an inlined call; 0 is the stack of what is not inlined. */
struct share {
	uint32_t stack;
	int64_t time;
	int64_t cost;
};

/* One function in one thread. For lines, each inlined call is apart. */
struct body {
	uint32_t function;
	uint32_t thread;
	uint64_t inlined_call;
	/* not in the key */
	GArray *contexts; /* of struct share, as is the next */
	GArray *instructions;
};

/* The costs in the result that one body was shared out into, where other shares were possible. */
struct guess {
	size_t first, end;
	bool has_exact_sums; /* over all of them, for each line or inlined call */
};

struct splitter {
	struct query query;
	struct groups *functions;
	const bool *kept_stacks;
	uint32_t *lineless; /* by stack: the same functions, at no line. NULL for inlined calls. */
	int64_t kept_cost;
	GArray *costs; /* of struct context_cost: the result */
	GArray *guesses;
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

/* One location for all the code of an inlined call, or 0 for other code. */
static uint32_t inlined_call_at(struct profile *profile, uint32_t id)
{
	struct location location = *profile_location(profile, id);
	struct frame frame = *profile_frame(profile, location.frame);
	if (!frame.caller)
		return 0;
	const struct function *function = profile_function(profile, frame.function);
	frame = (struct frame){ frame.function, function->source, function->line, frame.caller };
	return profile_add_location(
		profile, (struct location){ 0, location.image, profile_add_frame(profile, frame) });
}

static bool is_kept(const struct splitter *splitter, uint32_t stack)
{
	return !splitter->kept_stacks || splitter->kept_stacks[stack];
}

static struct body key_of(struct splitter *splitter, uint32_t stack, uint32_t thread)
{
	uint32_t location = profile_stack(splitter->query.profile, stack)->location;
	const struct profile *profile = splitter->query.profile;
	const struct frame *frame =
		profile_frame(profile, profile_location(profile, location)->frame);
	return (struct body){ .function = groups_outermost(splitter->functions, location),
			      .thread = thread,
			      .inlined_call =
				      splitter->lineless && frame->caller
					      ? (uint64_t)frame->caller << 32 | frame->function
					      : 0 };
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
		    (splitter->lineless && !is_kept(splitter, cost->stack))) {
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
		if (is_kept(splitter, cost->stack))
			cost_add(&splitter->kept_cost, cost->value);
	}
}

static void add_to_inlined_call(struct profile *profile, GArray *calls, struct share share)
{
	uint32_t call = inlined_call_at(profile, profile_stack(profile, share.stack)->location);
	share.stack = call ? profile_push(profile, 0, call) : 0;
	for (size_t i = calls->len; i--;) {
		struct share *known = &g_array_index(calls, struct share, i);
		if (known->stack == share.stack) {
			cost_add(&known->cost, share.cost);
			return;
		}
	}
	g_array_append_val(calls, share);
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
		if (!body->contexts || share.cost <= 0)
			continue;
		if (splitter->lineless)
			g_array_append_val(body->instructions, share);
		else
			add_to_inlined_call(splitter->query.profile, body->instructions, share);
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
	int64_t part = *weights > MAX(weight, 0) ? (int64_t)((__int128)*amount * weight / *weights)
						 : *amount;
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
	uint32_t callers = profile_stack(profile, context->stack)->parent;
	if (splitter->lineless)
		callers = splitter->lineless[callers];
	struct context_cost cost = {
		.stack = leaf ? profile_push(profile, callers,
					     profile_stack(profile, leaf)->location)
			      : context->stack,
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

static bool is_large(const struct splitter *splitter, const struct share *context, size_t rank,
		     int64_t whole)
{
	if (context->cost >= whole / MAX_SPLIT_CONTEXTS && rank < MAX_SPLIT_CONTEXTS)
		return true;
	return !splitter->lineless && is_kept(splitter, context->stack) &&
	       context->cost >= splitter->kept_cost / MAX_SPLIT_FOR_INLINED;
}

static bool has_one_stack(const GArray *shares)
{
	for (size_t i = 1; i < shares->len; i++) {
		if (g_array_index(shares, struct share, i).stack !=
		    g_array_index(shares, struct share, 0).stack)
			return false;
	}
	return true;
}

/* The small contexts come last, and use up what is left of one instruction after the other. */
static void split_body(struct splitter *splitter, const struct body *body)
{
	struct share *instructions = (struct share *)body->instructions->data;
	size_t count = body->instructions->len, first = 0;
	const int64_t whole = sum_of(body->contexts);
	int64_t amount = whole, weights = sum_of(body->instructions), left = whole;
	struct guess guess = { .first = splitter->costs->len, .has_exact_sums = whole == weights };
	for (size_t i = 0; i < count; i++)
		instructions[i].cost = take_part(&amount, &weights, instructions[i].cost);
	g_array_sort(body->contexts, compare_costs);
	for (size_t c = 0; c < body->contexts->len; c++) {
		const struct share *context = &g_array_index(body->contexts, struct share, c);
		bool takes_from_all = is_large(splitter, context, c, whole);
		amount = context->cost;
		weights = left;
		for (size_t i = first; i < count && amount; i++) {
			int64_t part = MIN(amount, instructions[i].cost);
			if (takes_from_all)
				part = take_part(&amount, &weights, instructions[i].cost);
			else
				amount -= part;
			instructions[i].cost -= part;
			first += i == first && instructions[i].cost <= 0;
			add_cost(splitter, body, context, instructions[i].stack, part);
		}
		add_cost(splitter, body, context, splitter->lineless ? context->stack : 0, amount);
		left -= MIN(context->cost, left);
	}
	guess.end = splitter->costs->len;
	if (count > 1 && !(guess.has_exact_sums && has_one_stack(body->contexts)))
		g_array_append_val(splitter->guesses, guess);
}

static void split_metric(struct splitter *splitter)
{
	SCOPED(table) bodies;
	table_init(&bodies, sizeof(struct body), offsetof(struct body, contexts));
	splitter->kept_cost = 0;
	find_contexts(splitter, &bodies);
	find_instructions(splitter, &bodies);
	table_for_each(id, &bodies) {
		const struct body *body = table_row(&bodies, id);
		split_body(splitter, body);
		g_array_unref(body->contexts);
		g_array_unref(body->instructions);
	}
}

/* A filter may name an inlined function, so it is applied anew to the stacks of the result. */
static bool shows_guess(const struct query *query, const struct splitter *splitter, bool only_sums)
{
	g_autofree bool *kept_stacks = query_kept_stacks(query);
	for (size_t i = 0; i < splitter->guesses->len; i++) {
		const struct guess *guess = &g_array_index(splitter->guesses, struct guess, i);
		size_t kept = 0;
		for (size_t at = guess->first; at < guess->end; at++)
			kept += !kept_stacks ||
				kept_stacks[g_array_index(splitter->costs, struct context_cost, at)
						    .stack];
		if (kept &&
		    !(only_sums && guess->has_exact_sums && kept == guess->end - guess->first))
			return true;
	}
	return false;
}

/* Returns whether the result is an estimate. */
static bool split(const struct query *query, enum estimate_options options, bool by_line)
{
	struct profile *profile = query->profile;
	struct table *table = &profile->tables[PROFILE_CONTEXT_COSTS];
	AUTO(groups) functions = groups_new(profile, BY_FUNCTION);
	g_autofree bool *kept_stacks = query_kept_stacks(query);
	g_autofree uint32_t *lineless = by_line ? find_lineless_callers(profile) : NULL;
	g_autoptr(GArray) costs = g_array_new(false, false, sizeof(struct context_cost));
	g_autoptr(GArray) guesses = g_array_new(false, false, sizeof(struct guess));
	struct splitter splitter = { .query = *query,
				     .functions = functions,
				     .kept_stacks = kept_stacks,
				     .lineless = lineless,
				     .costs = costs,
				     .guesses = guesses };
	splitter.query.kept_images = NULL;
	splitter.query.function_matches = NULL;
	table_for_each(metric, &profile->tables[PROFILE_METRICS]) {
		splitter.query.metric = metric;
		if (options & ESTIMATE_ALL_METRICS || metric == query->metric)
			split_metric(&splitter);
	}
	table->count = 1;
	for (size_t i = 0; i < costs->len; i++)
		table_append(table, &g_array_index(costs, struct context_cost, i));
	return shows_guess(query, &splitter, options & ESTIMATE_FOR_SUMS);
}

static bool has_inlined_calls(const struct profile *profile)
{
	table_for_each(id, &profile->tables[PROFILE_FRAMES]) {
		if (profile_frame(profile, id)->caller)
			return true;
	}
	return false;
}

void context_lines_split_inlined(struct query *query, enum estimate_options options)
{
	if (profile_count(query->profile, PROFILE_CONTEXT_COSTS) > 1 &&
	    has_inlined_calls(query->profile))
		query->has_estimated_inlining |= split(query, options, false);
}

bool context_lines_split(struct query *query, enum estimate_options options)
{
	if (profile_count(query->profile, PROFILE_CONTEXT_COSTS) == 1)
		return false;
	query->has_estimated_lines |= split(query, options, true);
	return true;
}
