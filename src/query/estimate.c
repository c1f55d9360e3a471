#include "query/estimate.h"

#include <math.h>

#include "profile/bisect.h"
#include "query/context_lines.h"
#include "query/contexts.h"
#include "query/graph.h"
#include "query/scan.h"

/* A cost is split no finer than the whole divided by this. */
#define UNITS_IN_WHOLE 10000
/* Stacks are cut so that one metric's have about this many frames at most. */
#define FRAME_BUDGET (1 << 24)
#define MIN_DEPTH_LIMIT 32

/* Self cost that is waiting for its stacks. */
struct leaf {
	uint32_t location;
	uint32_t thread;
	int64_t time; /* 0 unless times are kept */
	/* not in the key */
	struct sample first;
	int64_t cost;
};

/* A part of a leaf's cost that has climbed `depth` calls, to `vertex`. */
struct parcel {
	uint32_t vertex;
	uint32_t depth;
	int64_t cost;
};

struct estimator {
	struct query query; /* keeps just the threads with arcs, and looks at no stacks */
	enum estimate_options options;
	struct groups *groups;
	struct call_graph *graph;
	GArray *locations; /* by group: one that stands for the whole function */
	double *shares;	   /* by place in graph->incoming: the weights up to and with that edge */
	double *phases;	   /* by vertex: which caller gets the next cost too small to split */
	GArray *parcels;
	uint32_t *path;
	uint32_t depth_limit;
	double unit;
};

static void add_function_locations(struct estimator *estimator)
{
	struct profile *profile = estimator->query.profile;
	for (uint32_t id = 1, count = profile_count(profile, PROFILE_FRAMES); id < count; id++) {
		uint32_t group = groups_of_frame(estimator->groups, id);
		g_array_set_size(estimator->locations, estimator->groups->table.count);
		uint32_t *location = &g_array_index(estimator->locations, uint32_t, group);
		if (*location)
			continue;
		uint32_t function = profile_frame(profile, id)->function;
		const struct function *row = profile_function(profile, function);
		/* Where lines are wanted, the first must not pass for that of each call. */
		uint32_t line = estimator->options & ESTIMATE_KEEP_LEAVES ? 0 : row->line;
		struct frame frame = { function, row->source, line, 0 };
		*location = profile_add_location(
			profile,
			(struct location){ 0, row->image, profile_add_frame(profile, frame) });
	}
	g_array_set_size(estimator->locations, estimator->groups->table.count);
}

static uint32_t function_location(struct estimator *estimator, uint32_t group)
{
	uint32_t *location = &g_array_index(estimator->locations, uint32_t, group);
	if (*location)
		return *location;
	struct profile *profile = estimator->query.profile;
	struct location unknown = { .frame = profile_add_nameless_frame(profile, 0, 0) };
	return *location = profile_add_location(profile, unknown);
}

/* Edges that close a cycle get no weight, so that every climb ends. */
static void weigh_callers(struct estimator *estimator)
{
	const struct call_graph *graph = estimator->graph;
	for (uint32_t vertex = 0; vertex < graph->vertex_count; vertex++) {
		double sum = 0;
		for (uint32_t i = graph->incoming.starts[vertex];
		     i < graph->incoming.starts[vertex + 1]; i++) {
			const struct call_edge *edge =
				call_graph_edge(graph, graph->incoming.ids[i]);
			if (graph->vertices[edge->caller].finished >
			    graph->vertices[vertex].finished)
				sum += MAX(edge->cost, 0);
			estimator->shares[i] = sum;
		}
	}
}

static uint32_t first_above(const double *values, uint32_t first, uint32_t last, double limit)
{
	return first + BISECT(i, last - first, values[first + i] <= limit);
}

/* Systematic sampling: the parcel's units lie evenly spaced over the callers' weights. */
static void split_among_callers(struct estimator *estimator, struct parcel parcel)
{
	const struct edge_index *incoming = &estimator->graph->incoming;
	uint32_t first = incoming->starts[parcel.vertex];
	uint32_t end = incoming->starts[parcel.vertex + 1];
	double weight = end > first ? estimator->shares[end - 1] : 0;
	if (weight <= 0) {
		struct parcel root = { 0, parcel.depth + 1, parcel.cost };
		g_array_append_val(estimator->parcels, root);
		return;
	}
	const double golden_ratio = 0.6180339887498949;
	double phase = fmod(estimator->phases[parcel.vertex] + golden_ratio, 1);
	estimator->phases[parcel.vertex] = phase;
	int64_t units = (int64_t)CLAMP((double)parcel.cost / estimator->unit, 1, UNITS_IN_WHOLE);
	double spacing = weight / (double)units;

	int64_t given = 0;
	for (int64_t unit = 0; unit < units;) {
		double position = ((double)unit + phase) * spacing;
		uint32_t i = first_above(estimator->shares, first, end - 1, position);
		int64_t beyond = (int64_t)ceil(estimator->shares[i] / spacing - phase);
		unit = CLAMP(beyond, unit + 1, units);
		int64_t due = (int64_t)((__int128)parcel.cost * unit / units);
		uint32_t caller = call_graph_edge(estimator->graph, incoming->ids[i])->caller;
		struct parcel part = { caller, parcel.depth + 1, due - given };
		g_array_append_val(estimator->parcels, part);
		given = due;
	}
}

static void add_sample(struct estimator *estimator, const struct leaf *leaf, struct parcel parcel)
{
	struct profile *profile = estimator->query.profile;
	struct sample sample = leaf->first;
	sample.stack = parcel.vertex ? profile_cut_root(profile, CUT_UNKNOWN) : 0;
	for (uint32_t depth = parcel.depth - 1; depth; depth--)
		sample.stack = profile_push(profile, sample.stack,
					    function_location(estimator, estimator->path[depth]));
	sample.stack = profile_push(profile, sample.stack, leaf->location);

	int64_t values[PROFILE_MAX_METRICS];
	memset(values, 0, (profile_count(profile, PROFILE_METRICS) - 1) * sizeof(*values));
	values[estimator->query.metric - 1] = parcel.cost;
	samples_add(profile, &sample, values);
}

static void climb(struct estimator *estimator, const struct leaf *leaf, uint32_t vertex)
{
	GArray *parcels = estimator->parcels;
	struct parcel parcel = { vertex, 0, leaf->cost };
	g_array_append_val(parcels, parcel);
	while (parcels->len) {
		parcel = g_array_index(parcels, struct parcel, parcels->len - 1);
		g_array_set_size(parcels, parcels->len - 1);
		if (!parcel.vertex || parcel.depth == estimator->depth_limit) {
			add_sample(estimator, leaf, parcel);
		} else {
			estimator->path[parcel.depth] = parcel.vertex;
			split_among_callers(estimator, parcel);
		}
	}
}

static void find_leaves(struct estimator *estimator, const struct query *original,
			struct table *leaves)
{
	AUTO(query_scan) scan = query_scan_new(original);
	for (size_t count; (count = query_scan_next(scan));) {
		const int64_t *values = query_scan_values(scan, original->metric);
		const int64_t *stacks = query_scan_column(scan, SAMPLE_STACK);
		const int64_t *threads = query_scan_column(scan, SAMPLE_THREAD);
		const int64_t *times = query_scan_column(scan, SAMPLE_TIME);
		const int64_t *cpus = query_scan_column(scan, SAMPLE_CPU);
		for (size_t i = 0; i < count; i++) {
			if (!values[i])
				continue;
			struct leaf leaf = {
				.location = profile_stack(original->profile, stacks[i])->location,
				.thread = threads[i],
				.time = estimator->options & ESTIMATE_KEEP_TIMES ? times[i] : 0,
				.first = { .time = times[i], .thread = threads[i], .cpu = cpus[i] },
			};
			uint32_t frame = profile_location(original->profile, leaf.location)->frame;
			if (!frame || !(estimator->options & ESTIMATE_KEEP_LEAVES))
				leaf.location = function_location(
					estimator, groups_of_frame(estimator->groups, frame));
			struct leaf *row = table_row(leaves, table_intern(leaves, &leaf));
			cost_add(&row->cost, values[i]);
		}
	}
}

/* The original samples of other metrics are still there, and those added so far cost 0 in it. */
static void estimate_metric(struct estimator *estimator)
{
	SCOPED(table) leaves;
	table_init(&leaves, sizeof(struct leaf), offsetof(struct leaf, first));
	find_leaves(estimator, &estimator->query, &leaves);
	double whole = 0;
	table_for_each(id, &leaves)
		whole += fabs((double)((struct leaf *)table_row(&leaves, id))->cost);

	AUTO(call_graph) graph = call_graph_new(&estimator->query, estimator->groups);
	g_autofree double *shares = g_new0(double, graph->edges.count);
	g_autofree double *phases = g_new0(double, graph->vertex_count);
	g_autofree uint32_t *path = g_new0(uint32_t, graph->vertex_count + 1);
	estimator->graph = graph;
	estimator->shares = shares;
	estimator->phases = phases;
	estimator->path = path;
	estimator->unit = MAX(whole / UNITS_IN_WHOLE, 1);
	estimator->depth_limit =
		MAX(FRAME_BUDGET / (leaves.count + UNITS_IN_WHOLE), MIN_DEPTH_LIMIT);
	weigh_callers(estimator);
	table_for_each(id, &leaves) {
		const struct leaf *leaf = table_row(&leaves, id);
		climb(estimator, leaf, groups_outermost(estimator->groups, leaf->location));
	}
}

/* A view of `query` for the threads with arcs, or for those without, that ignores stacks. */
static struct query threads_view(const struct query *query, bool with_arcs)
{
	struct query view = *query;
	view.kept_images = NULL;
	view.function_matches = NULL;
	uint32_t count = profile_count(query->profile, PROFILE_THREADS);
	view.kept_threads = g_new(bool, count);
	for (uint32_t id = 0; id < count; id++)
		view.kept_threads[id] = query_keeps_thread(query, id) &&
					query_thread_has_arcs(query, id) == with_arcs;
	return view;
}

static void estimate_metrics(const struct query *query, enum estimate_options options)
{
	AUTO(groups) groups = groups_new(query->profile, BY_FUNCTION);
	g_autoptr(GArray) locations = g_array_new(false, true, sizeof(uint32_t));
	g_autoptr(GArray) parcels = g_array_new(false, false, sizeof(struct parcel));
	struct estimator estimator = {
		.query = threads_view(query, true),
		.options = options,
		.groups = groups,
		.locations = locations,
		.parcels = parcels,
	};
	add_function_locations(&estimator);
	table_for_each(metric, &query->profile->tables[PROFILE_METRICS]) {
		estimator.query.metric = metric;
		if (metric == query->metric || (options & ESTIMATE_ALL_METRICS))
			estimate_metric(&estimator);
	}
	g_free(estimator.query.kept_threads);
}

static void replace_arcs(struct query *query, enum estimate_options options)
{
	context_lines_split_inlined(query, options);
	if (options & ESTIMATE_KEEP_LEAVES)
		query->lacks_call_sites |= context_lines_split(query, options);
	contexts_replace_samples(query->profile);
	if (query_call_data(query) == CALLS_AS_STACKS)
		return;
	struct profile *profile = query->profile;
	struct query with_stacks = threads_view(query, false);
	AUTO(query_scan) real = query_scan_new(&with_stacks);
	size_t old_blocks = profile->sample_blocks->len;

	estimate_metrics(query, options);
	struct sample sample;
	for (const int64_t *values; (values = query_scan_sample(real, &sample));)
		samples_add(profile, &sample, values);
	g_ptr_array_remove_range(profile->sample_blocks, 0, old_blocks);
	g_free(with_stacks.kept_threads);

	query_drop_arcs(query);
	table_for_each(id, &profile->tables[PROFILE_RUNS]) {
		struct run *run = profile_change(profile, PROFILE_RUNS, id);
		if (run->flags & RUN_ARCS_ONLY)
			profile_add_note(profile, (struct note){ ESTIMATE_NOTE, id });
		run->flags &= ~RUN_ARCS_ONLY;
	}
	query->estimated = true;
	query->lacks_call_sites = true;
}

void estimate_stacks(struct query *query, enum estimate_options options)
{
	bool shows_own = query->shows_own;
	query->shows_own = false;
	replace_arcs(query, options);
	if (shows_own)
		query_show_own(query);
}
