#include "formats/callgrind/lines.h"

#include <stdlib.h>

#include "query/scan.h"

struct collector {
	const struct query *query;
	const struct profile *profile;
	struct callgrind_detail detail;
	size_t metric_count;
	struct table *lines;
	struct callgrind_line *blank;
	uint32_t *activations; /* of each function, on the stack being visited */
};

static void add_values(const struct collector *collector, int64_t *sums, const int64_t *values)
{
	for (size_t i = 0; i < collector->metric_count; i++)
		sums[i] = metric_combine(METRIC_SUM, sums[i], values[i]);
}

static bool any_value(const struct collector *collector, const int64_t *values)
{
	return memcmp(values, collector->blank->values,
		      collector->metric_count * sizeof(*values)) != 0;
}

static struct callgrind_line *line_at(struct collector *collector, enum callgrind_line_kind kind,
				      struct callgrind_site from, struct callgrind_site to)
{
	if (!collector->detail.addresses)
		from.address = to.address = 0;
	if (!collector->detail.lines)
		from.line = to.line = 0;
	*collector->blank = (struct callgrind_line){ .from = from, .to = to, .kind = kind };
	return table_row(collector->lines, table_intern(collector->lines, collector->blank));
}

static struct callgrind_site frame_site(const struct profile *profile, uint32_t id,
					uint64_t address)
{
	const struct frame *frame = profile_frame(profile, id);
	uint32_t source = frame->source ?: profile_function(profile, frame->function)->source;
	return (struct callgrind_site){ frame->function, source, frame->line, address };
}

static struct callgrind_site entry_site(const struct profile *profile, uint32_t id,
					uint64_t address)
{
	const struct function *function = profile_function(profile, id);
	return (struct callgrind_site){ id, function->source, function->line, address };
}

/* Arcs know nothing of inlined calls, so their lines count for the function that holds them. */
static struct callgrind_site location_site(const struct profile *profile, uint32_t id)
{
	const struct location *location = profile_location(profile, id);
	struct callgrind_site site = frame_site(profile, location->frame, location->address);
	for (uint32_t frame = location->frame; frame; frame = profile_frame(profile, frame)->caller)
		site.function = profile_frame(profile, frame)->function;
	return site;
}

static struct callgrind_line *arc_line(struct collector *collector, const struct arc *arc)
{
	const struct profile *profile = collector->profile;
	struct callgrind_site callee = location_site(profile, arc->callee);
	return line_at(collector,
		       arc->flags & ARC_RECURSIVE ? CALLGRIND_RECURSIVE_CALL : CALLGRIND_CALL,
		       location_site(profile, arc->caller),
		       entry_site(profile, callee.function, callee.address));
}

/* A run with stacks may have arcs too, but its stacks already tell the same costs. */
static bool keeps_arc(const struct collector *collector, uint32_t id)
{
	return query_keeps_arc(collector->query, id) &&
	       query_thread_has_arcs(collector->query, profile_arc(collector->profile, id)->thread);
}

static void add_arcs(struct collector *collector)
{
	const struct profile *profile = collector->profile;
	table_for_each(id, &profile->tables[PROFILE_ARCS]) {
		const struct arc *arc = profile_arc(profile, id);
		if (!keeps_arc(collector, id))
			continue;
		struct callgrind_line *line = arc_line(collector, arc);
		line->count = metric_combine(METRIC_SUM, line->count, arc->calls);
	}
	table_for_each(id, &profile->tables[PROFILE_ARC_COSTS]) {
		const struct arc_cost *cost = profile_arc_cost(profile, id);
		const struct arc *arc = profile_arc(profile, cost->arc);
		if (!cost->metric || !keeps_arc(collector, cost->arc))
			continue;
		int64_t *value = &arc_line(collector, arc)->values[cost->metric - 1];
		*value = metric_combine(METRIC_SUM, *value, cost->value);
	}
}

static void add_jumps(struct collector *collector)
{
	const struct profile *profile = collector->profile;
	table_for_each(id, &profile->tables[PROFILE_JUMPS]) {
		const struct jump *jump = profile_jump(profile, id);
		if (!query_keeps_event(collector->query, jump->thread, jump->time))
			continue;
		struct callgrind_line *line = line_at(
			collector, jump->conditional ? CALLGRIND_CONDITIONAL_JUMP : CALLGRIND_JUMP,
			location_site(profile, jump->from), location_site(profile, jump->to));
		line->count = metric_combine(METRIC_SUM, line->count, jump->executed);
		line->taken = metric_combine(METRIC_SUM, line->taken, jump->taken);
	}
}

static struct callgrind_site leaf_site(const struct profile *profile, uint32_t stack)
{
	uint32_t id = profile_stack(profile, stack)->location;
	const struct location *location = profile_location(profile, id);
	return frame_site(profile, location->frame,
			  profile_cut_reason(profile, id) ? 0 : location->address);
}

/* Adds the calls that lead from the stack's parent into each of its frames. */
static void enter_stack(struct collector *collector, uint32_t id, const int64_t *inclusive)
{
	const struct profile *profile = collector->profile;
	const struct stack *stack = profile_stack(profile, id);
	const struct location *location = profile_location(profile, stack->location);
	uint32_t chain[PROFILE_MAX_INLINE_DEPTH];
	size_t count = 0;
	for (uint32_t frame = location->frame; frame && count < PROFILE_MAX_INLINE_DEPTH;
	     frame = profile_frame(profile, frame)->caller)
		chain[count++] = frame;

	struct callgrind_site caller = leaf_site(profile, stack->parent);
	while (count--) {
		struct callgrind_site site = frame_site(profile, chain[count], location->address);
		bool recursive = collector->activations[site.function]++;
		if (caller.function)
			add_values(collector,
				   line_at(collector,
					   recursive ? CALLGRIND_RECURSIVE_CALL : CALLGRIND_CALL,
					   caller, entry_site(profile, site.function, 0))
					   ->values,
				   inclusive);
		caller = site;
	}
}

static void leave_stack(struct collector *collector, uint32_t id)
{
	const struct profile *profile = collector->profile;
	uint32_t frame = profile_location(profile, profile_stack(profile, id)->location)->frame;
	for (size_t count = 0; frame && count < PROFILE_MAX_INLINE_DEPTH; count++) {
		collector->activations[profile_frame(profile, frame)->function]--;
		frame = profile_frame(profile, frame)->caller;
	}
}

/* `costs` holds each stack's own values, and is left holding its inclusive ones. */
static void add_calls_of_stacks(struct collector *collector, int64_t *costs)
{
	const struct profile *profile = collector->profile;
	uint32_t count = profile_count(profile, PROFILE_STACKS);
	size_t width = collector->metric_count;
	g_autofree uint32_t *first_child = g_new0(uint32_t, count);
	g_autofree uint32_t *next_sibling = g_new0(uint32_t, count);
	for (uint32_t id = count - 1; id; id--) {
		uint32_t parent = profile_stack(profile, id)->parent;
		if (!first_child[id] && !any_value(collector, &costs[id * width]))
			continue;
		add_values(collector, &costs[parent * width], &costs[id * width]);
		next_sibling[id] = first_child[parent];
		first_child[parent] = id;
	}
	/* Depth first: each step down uses up a child, and a stack with none left is done. */
	for (uint32_t id = 0; id || first_child[0];) {
		uint32_t child = first_child[id];
		if (child) {
			first_child[id] = next_sibling[child];
			enter_stack(collector, child, &costs[child * width]);
		} else {
			leave_stack(collector, id);
		}
		id = child ?: profile_stack(profile, id)->parent;
	}
}

/* Adds each sample's values at its stack: in `costs[1]` if its thread has arcs, else in `costs[0]`.
 */
static void sum_by_stack(const struct collector *collector, int64_t *costs[2])
{
	const struct query *query = collector->query;
	uint32_t thread_count = profile_count(query->profile, PROFILE_THREADS);
	g_autofree int64_t **sums = g_new(int64_t *, thread_count);
	for (uint32_t id = 0; id < thread_count; id++)
		sums[id] = costs[query_thread_has_arcs(query, id)];
	size_t width = collector->metric_count;
	AUTO(query_scan) scan = query_scan_new(query);
	for (size_t count; (count = query_scan_next(scan));) {
		const int64_t *stacks = query_scan_column(scan, SAMPLE_STACK);
		const int64_t *threads = query_scan_column(scan, SAMPLE_THREAD);
		for (size_t metric = 0; metric < width; metric++) {
			const int64_t *values = query_scan_values(scan, metric + 1);
			for (size_t i = 0; i < count; i++)
				cost_add(&sums[threads[i]][stacks[i] * width + metric], values[i]);
		}
	}
}

static void add_self(struct collector *collector, struct callgrind_site site, const int64_t *values)
{
	add_values(collector,
		   line_at(collector, CALLGRIND_SELF, site, (struct callgrind_site){ 0 })->values,
		   values);
}

static void add_samples(struct collector *collector, uint32_t lost_stack)
{
	const struct profile *profile = collector->profile;
	size_t width = collector->metric_count;
	uint32_t count = profile_count(profile, PROFILE_STACKS);
	g_autofree int64_t *costs = g_new0(int64_t, count * width + 1);
	g_autofree int64_t *beside_arcs = g_new0(int64_t, count * width + 1);
	sum_by_stack(collector, (int64_t *[]){ costs, beside_arcs });
	add_values(collector, &costs[lost_stack * width], costs);
	add_values(collector, &beside_arcs[lost_stack * width], beside_arcs);
	for (uint32_t id = 1; id < count; id++) {
		if (any_value(collector, &costs[id * width]))
			add_self(collector, leaf_site(profile, id), &costs[id * width]);
		if (any_value(collector, &beside_arcs[id * width]))
			add_self(collector,
				 location_site(profile, profile_stack(profile, id)->location),
				 &beside_arcs[id * width]);
	}
	if (query_call_data(collector->query) != CALLS_AS_ARCS)
		add_calls_of_stacks(collector, costs);
}

/* What a function spends and passes on beyond what its callers gave it, it spent as a root. */
static void add_root_calls(struct collector *collector)
{
	const struct profile *profile = collector->profile;
	size_t width = collector->metric_count;
	uint32_t count = profile_count(profile, PROFILE_FUNCTIONS);
	g_autofree int64_t *balances = g_new0(int64_t, count * width);
	g_autofree bool *called = g_new0(bool, count);
	table_for_each(id, collector->lines) {
		const struct callgrind_line *line = table_row(collector->lines, id);
		add_values(collector, &balances[line->from.function * width], line->values);
		if (line->kind != CALLGRIND_CALL && line->kind != CALLGRIND_RECURSIVE_CALL)
			continue;
		called[line->to.function] = true;
		int64_t *balance = &balances[line->to.function * width];
		for (size_t i = 0; i < width; i++)
			balance[i] = (int64_t)((uint64_t)balance[i] - line->values[i]);
	}
	for (uint32_t id = 1; id < count; id++) {
		int64_t *balance = &balances[id * width];
		for (size_t i = 0; i < width; i++)
			balance[i] = MAX(balance[i], 0);
		if (called[id] && any_value(collector, balance))
			add_values(collector,
				   line_at(collector, CALLGRIND_CALL, (struct callgrind_site){ 0 },
					   entry_site(profile, id, 0))
					   ->values,
				   balance);
	}
}

static int compare_lines(const void *left, const void *right)
{
	const struct callgrind_line *a = left, *b = right;
	uint64_t first[] = { a->from.function, a->from.address, a->from.source,
			     a->from.line,     a->kind,		a->to.function };
	uint64_t second[] = { b->from.function, b->from.address, b->from.source,
			      b->from.line,	b->kind,	 b->to.function };
	for (size_t i = 0; i < G_N_ELEMENTS(first); i++) {
		if (first[i] != second[i])
			return first[i] < second[i] ? -1 : 1;
	}
	return 0;
}

void callgrind_lines_collect(const struct query *query, struct callgrind_detail detail,
			     struct table *lines)
{
	struct profile *profile = query->profile;
	uint32_t lost_stack = profile_cut_root(profile, CUT_FILE_DAMAGED);
	size_t metric_count = profile_count(profile, PROFILE_METRICS) - 1;
	size_t row_size = sizeof(struct callgrind_line) + metric_count * sizeof(int64_t);
	table_init(lines, row_size, offsetof(struct callgrind_line, count));
	g_autofree struct callgrind_line *blank = g_malloc0(row_size);
	g_autofree uint32_t *activations =
		g_new0(uint32_t, profile_count(profile, PROFILE_FUNCTIONS));
	struct collector collector = { query, profile, detail,	   metric_count,
				       lines, blank,   activations };

	add_samples(&collector, lost_stack);
	add_arcs(&collector);
	add_root_calls(&collector);
	if (detail.jumps)
		add_jumps(&collector);
	table_drop_index(lines);
	qsort(table_row(lines, 1), lines->count - 1, row_size, compare_lines);
}
