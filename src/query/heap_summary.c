#include "query/heap_summary.h"

#include "profile/gaps.h"
#include "query/scan.h"

#define TOP_ORIGINS 3
/* Mappings lead if their peak is this many times the heap's. */
#define HIDDEN_ALLOCATOR_FACTOR 10

static const char *const traced_metrics[] = {
	"alloc-bytes",	   "peak-bytes", "live-bytes",	    "leaked-bytes", "reachable-bytes",
	"mmap-peak-bytes", "fd-open",	 "pool-peak-bytes", "pinned-bytes", NULL,
};

/* Each process's cost, by id. The caller frees it. */
static int64_t *process_costs(const struct query *query, uint32_t metric)
{
	const struct profile *profile = query->profile;
	int64_t *costs = g_new0(int64_t, profile_count(profile, PROFILE_PROCESSES));
	if (!metric)
		return costs;
	g_autofree int64_t *threads = query_costs(query, metric, SAMPLE_THREAD);
	for (uint32_t id = 0; id < profile_count(profile, PROFILE_THREADS); id++) {
		int64_t *cost = &costs[profile_thread(profile, id)->process];
		*cost = metric_combine(profile_metric(profile, metric)->rule, *cost, threads[id]);
	}
	return costs;
}

static int compare_peaks(const void *left, const void *right)
{
	const struct process_peak *a = left;
	const struct process_peak *b = right;
	return (a->bytes < b->bytes) - (a->bytes > b->bytes);
}

static GArray *list_peaks(const struct profile *profile, const int64_t *costs)
{
	GArray *peaks = g_array_new(false, false, sizeof(struct process_peak));
	for (uint32_t id = 0; id < profile_count(profile, PROFILE_PROCESSES); id++) {
		struct process_peak peak = { id, costs[id], .time = -1 };
		if (peak.bytes)
			g_array_append_val(peaks, peak);
	}
	g_array_sort(peaks, compare_peaks);
	return peaks;
}

static int64_t *stack_costs_in_process(const struct query *query, uint32_t metric, uint32_t process)
{
	g_autofree bool *kept = g_new(bool, profile_count(query->profile, PROFILE_THREADS));
	for (uint32_t id = 0; id < profile_count(query->profile, PROFILE_THREADS); id++)
		kept[id] = query_keeps_thread(query, id) &&
			   profile_thread(query->profile, id)->process == process;
	struct query narrower = *query;
	narrower.kept_threads = kept;
	return query_costs(&narrower, metric, SAMPLE_STACK);
}

static struct heap_figure make_figure(const struct query *query, uint32_t id,
				      const struct origins *origins)
{
	const struct metric *metric = profile_metric(query->profile, id);
	g_autofree int64_t *costs = process_costs(query, id);
	struct heap_figure figure = { 0 };
	for (uint32_t process = 0; process < profile_count(query->profile, PROFILE_PROCESSES);
	     process++)
		figure.total =
			metric_combine(metric->rule == METRIC_PEAK ? METRIC_MAXIMUM : metric->rule,
				       figure.total, costs[process]);
	if (metric->rule == METRIC_PEAK)
		figure.peaks = list_peaks(query->profile, costs);
	if (!g_strv_contains(traced_metrics, metric->name))
		return figure;
	g_autofree int64_t *stack_costs =
		figure.peaks && figure.peaks->len > 1
			? stack_costs_in_process(
				  query, id,
				  g_array_index(figure.peaks, struct process_peak, 0).process)
			: query_costs(query, id, SAMPLE_STACK);
	g_autoptr(GArray) listed =
		stack_costs_list(stack_costs, profile_count(query->profile, PROFILE_STACKS));
	figure.origins = origins_top(origins, listed, TOP_ORIGINS);
	return figure;
}

static void describe_heap_peaks(const struct query *query, GArray *peaks)
{
	const struct profile *profile = query->profile;
	g_autofree uint32_t *highest = g_new0(uint32_t, profile_count(profile, PROFILE_PROCESSES));
	table_for_each(id, &profile->tables[PROFILE_POINTS]) {
		const struct point *point = profile_point(profile, id);
		const struct point *best = profile_point(profile, highest[point->process]);
		if (g_str_equal(point->series, "heap") &&
		    (point->value > best->value ||
		     (point->value == best->value && point->time < best->time)))
			highest[point->process] = id;
	}
	g_autofree int64_t *untouched =
		process_costs(query, profile_find_metric(profile, "peak-untouched-bytes"));
	for (size_t i = 0; i < peaks->len; i++) {
		struct process_peak *peak = &g_array_index(peaks, struct process_peak, i);
		peak->untouched = untouched[peak->process];
		peak->time = highest[peak->process]
				     ? profile_point(profile, highest[peak->process])->time
				     : -1;
	}
}

/* Reads a label such as "size" "17-32". */
static bool find_size_class(const struct profile *profile, uint32_t labels,
			    struct size_class *class)
{
	while (labels && !g_str_equal(profile_label(profile, labels)->name, "size"))
		labels = profile_label(profile, labels)->next;
	char *end;
	class->least = g_ascii_strtoll(profile_label(profile, labels)->value, &end, 10);
	class->most = *end == '-' ? g_ascii_strtoll(end + 1, &end, 10) : -1;
	return !*end && class->least >= 0 && class->most >= class->least;
}

static int compare_size_classes(const void *left, const void *right)
{
	const struct size_class *a = left;
	const struct size_class *b = right;
	return (a->most > b->most) - (a->most < b->most);
}

static GArray *list_sizes(const struct query *query)
{
	g_autofree int64_t *bytes = query_costs(query, query->metric, SAMPLE_LABELS);
	g_autofree int64_t *counts = query_costs(
		query, profile_find_metric(query->profile, "alloc-count"), SAMPLE_LABELS);
	GArray *sizes = g_array_new(false, false, sizeof(struct size_class));
	table_for_each(id, &query->profile->tables[PROFILE_LABELS]) {
		struct size_class class = { .count = counts[id], .bytes = bytes[id] };
		if ((class.count || class.bytes) && find_size_class(query->profile, id, &class))
			g_array_append_val(sizes, class);
	}
	g_array_sort(sizes, compare_size_classes);
	return sizes;
}

static int compare_points(const void *left, const void *right)
{
	const struct point *a = left;
	const struct point *b = right;
	return (a->time > b->time) - (a->time < b->time);
}

static GArray *list_points(const struct query *query, uint32_t process, const char *series)
{
	GArray *points = g_array_new(false, false, sizeof(struct point));
	struct point before = { .time = -1 };
	table_for_each(id, &query->profile->tables[PROFILE_POINTS]) {
		const struct point *point = profile_point(query->profile, id);
		if (point->process != process || !g_str_equal(point->series, series) ||
		    point->time >= query->until || point->time < 0)
			continue;
		if (point->time >= query->since)
			g_array_append_vals(points, point, 1);
		else if (point->time >= before.time)
			before = *point;
	}
	/* A reading holds until the next, so the last one before the range opens it. */
	if (before.series) {
		before.time = query->since;
		g_array_prepend_val(points, before);
	}
	g_array_sort(points, compare_points);
	return points;
}

static uint32_t count_processes(const struct query *query)
{
	g_autofree int64_t *costs = process_costs(query, query->metric);
	uint32_t count = 0;
	table_for_each(id, &query->profile->tables[PROFILE_PROCESSES])
		count += costs[id] != 0;
	return count;
}

static bool is_allocator_hidden(const struct heap_summary *summary)
{
	if (heap_summary_figure(summary, "mmap-peak-bytes")->total / HIDDEN_ALLOCATOR_FACTOR <=
	    heap_summary_figure(summary, "peak-bytes")->total)
		return false;
	g_autoptr(GArray) gaps = query_gaps(summary->query);
	for (size_t i = 0; i < gaps->len; i++) {
		if (gaps_at(gaps, i)->kind == GAP_UNSEEN_MEMORY)
			return true;
	}
	return false;
}

struct heap_summary *heap_summary_new(const struct query *query)
{
	const struct profile *profile = query->profile;
	if (query->metric != profile_find_metric(profile, "alloc-bytes") ||
	    !profile_find_metric(profile, "alloc-count") ||
	    query_call_data(query) != CALLS_AS_STACKS)
		return NULL;
	struct heap_summary *summary = g_new0(struct heap_summary, 1);
	summary->query = query;
	summary->figures = g_new0(struct heap_figure, profile_count(profile, PROFILE_METRICS));
	AUTO(origins) origins = origins_new(profile, ORIGINS_OF_MEMORY);
	table_for_each(id, &profile->tables[PROFILE_METRICS])
		summary->figures[id] = make_figure(query, id, origins);
	summary->processes = count_processes(query);
	summary->sizes = list_sizes(query);

	GArray *peaks = heap_summary_figure(summary, "peak-bytes")->peaks;
	if (peaks && peaks->len) {
		describe_heap_peaks(query, peaks);
		summary->process = g_array_index(peaks, struct process_peak, 0).process;
	}
	summary->heap_points = list_points(query, summary->process, "heap");
	summary->rss_points = list_points(query, summary->process, "rss");
	summary->resident = resident_list(query);
	summary->is_allocator_hidden = is_allocator_hidden(summary);
	return summary;
}

void heap_summary_free(struct heap_summary *summary)
{
	table_for_each(id, &summary->query->profile->tables[PROFILE_METRICS]) {
		g_clear_pointer(&summary->figures[id].peaks, g_array_unref);
		g_clear_pointer(&summary->figures[id].origins, g_array_unref);
	}
	g_free(summary->figures);
	g_array_unref(summary->sizes);
	g_array_unref(summary->heap_points);
	g_array_unref(summary->rss_points);
	g_array_unref(summary->resident);
	g_free(summary);
}
