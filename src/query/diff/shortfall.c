#include "query/diff/shortfall.h"

#include <math.h>

#include "profile/gaps.h"
#include "query/scan.h"

#define RECORDER_WITHOUT_GAPS "tally 0.1.0"

static const char *metric_name(const struct query *query)
{
	return profile_metric(query->profile, query->metric)->name;
}

static bool is_about_leaks(const char *metric)
{
	return g_str_has_prefix(metric, "leaked-") || g_str_equal(metric, "reachable-bytes");
}

/* The metric that counts the events from which the query's is made. */
static uint32_t find_source_metric(const struct query *query)
{
	static const char *const families[][2] = {
		{ "mmap-", "mmap-count" },
		{ "fd-", "fd-opened" },
		{ "pool-", "pool-count" },
	};
	const struct profile *profile = query->profile;
	const struct metric *metric = profile_metric(profile, query->metric);
	for (size_t i = 0; i < G_N_ELEMENTS(families); i++) {
		if (g_str_has_prefix(metric->name, families[i][0]))
			return profile_find_metric(profile, families[i][1]) ?: query->metric;
	}
	if (g_str_has_suffix(metric->name, "-bytes") || g_str_has_suffix(metric->name, "-count"))
		return profile_find_metric(profile, "alloc-bytes") ?: query->metric;
	return metric->sampled ? query->metric : 1;
}

static bool is_about_blocks(const struct query *query)
{
	return find_source_metric(query) == profile_find_metric(query->profile, "alloc-bytes");
}

static bool has_any_cost(const struct query *query, uint32_t metric)
{
	AUTO(query_scan) scan = query_scan_new(query);
	for (size_t count; metric && (count = query_scan_next(scan));) {
		const int64_t *values = query_scan_values(scan, metric);
		for (size_t i = 0; i < count; i++) {
			if (values[i])
				return true;
		}
	}
	return false;
}

bool shortfall_is_total(const struct query *query)
{
	if (has_any_cost(query, query->metric))
		return false;
	/* A level that stood still through a range is a result, if it ever moved. */
	struct query source = *query;
	if (query_rule(query) == METRIC_LEVEL) {
		source.since = INT64_MIN;
		source.until = INT64_MAX;
	}
	if (has_any_cost(&source, find_source_metric(query)))
		return false;
	/* A program that was seen to allocate would have been seen to map or open, too. */
	return profile_metric(query->profile, query->metric)->sampled ||
	       !has_any_cost(&source, profile_find_metric(query->profile, "alloc-bytes"));
}

bool shortfall_has_untyped_gap(const struct profile *profile)
{
	table_for_each(id, &profile->tables[PROFILE_NOTES]) {
		uint32_t run = profile_note(profile, id)->run;
		if (!(profile_run(profile, run)->traits & RUN_STATES_GAPS) &&
		    !g_strcmp0(profile_find_setting(profile, run, "recorder"),
			       RECORDER_WITHOUT_GAPS))
			return true;
	}
	return false;
}

/* How much of the query's metric a unit of `source` stands for; 0 if it is not made of that. */
static double rate_of(const struct query *query, const char *source)
{
	struct profile *profile = query->profile;
	const char *name = metric_name(query);
	if (g_str_equal(name, source) || (g_str_equal(name, "wall") && g_str_equal(source, "cpu")))
		return 1;
	if (!g_str_equal(name, "samples") || profile_find_metric(profile, source) != 1)
		return 0;
	return share_of(samples_total(profile, query->metric), samples_total(profile, 1))
		       ?: INFINITY;
}

/* The kernel's account has all the time of every process that has ended, recorded or not. */
static bool is_in_kernel_account(enum gap_kind kind)
{
	return kind == GAP_UNRECORDED_PROCESS || kind == GAP_PARTLY_RECORDED ||
	       kind == GAP_LOST_SAMPLES || kind == GAP_UNSAMPLED;
}

/* weigh_kernel_time() has that, whether or not it is large enough for a gap. */
static bool is_kernel_time(const struct profile *profile, const struct gap *gap)
{
	return gap->size && gap->size == profile_run(profile, gap->run)->unsampled_ns;
}

static bool bears_on(const struct diff *diff, const struct query *query, const struct gap *gap)
{
	if (diff->repeats.from_kernel && is_in_kernel_account(gap->kind))
		return false;
	switch (gap->kind) {
	case GAP_NO_LEAK_SEARCH:
		return is_about_leaks(metric_name(query));
	case GAP_UNSEEN_MEMORY:
		return is_about_blocks(query);
	case GAP_UNSAMPLED:
		return !*gap->subject ||
		       (rate_of(query, gap->subject) > 0 && !is_kernel_time(query->profile, gap));
	case GAP_PARTLY_RECORDED:
		return gap->process || !profile_find_metric(query->profile, gap->subject) ||
		       rate_of(query, gap->subject) > 0;
	case GAP_DOWNTIME:
		return !diff->is_scaled;
	default:
		return true;
	}
}

/* Turns a sum over the side's runs into what the comparison shows: a mean run, or a scaled one. */
static double as_compared(const struct diff *diff, const struct diff_side *side, double cost)
{
	if (diff->is_scaled && side == &diff->new && side->summary.total)
		return cost * share_of(diff->whole.new, side->summary.total);
	return cost / (double)diff_runs_summed(diff);
}

/* In the metric's terms; infinite if it is not known in those. */
static double size_of(const struct diff *diff, const struct diff_side *side, const struct gap *gap)
{
	const struct summary *summary = &side->summary;
	double size = 0;
	if (gap->kind == GAP_UNSAMPLED)
		size = as_compared(diff, side,
				   (double)gap->size * rate_of(side->query, gap->subject));
	/* What the heap's recorder drops may be a block of any size. */
	else if (gap->kind == GAP_LOST_SAMPLES && !summary->sample_bytes)
		size = (double)gap->size * summary->period / (double)diff_runs_summed(diff);
	return size > 0 ? size : INFINITY;
}

static bool has_failed(enum gap_kind kind)
{
	return kind == GAP_COMMAND_FAILED || kind == GAP_COMMAND_KILLED;
}

static struct shortfall weigh(const struct diff *diff, const struct diff_side *side,
			      const struct gap *gap)
{
	struct shortfall part = { .most = size_of(diff, side, gap), .cause = gap->kind };
	/* A level stays too high if what would have lowered it is missing. */
	bool may_miss_frees = query_rule(side->query) == METRIC_LEVEL &&
			      gap->kind != GAP_UNRECORDED_PROCESS && gap->kind != GAP_UNSEEN_MEMORY;
	/* A failed run is no baseline: it may have spun, or written a report of its crash. */
	if (may_miss_frees || (has_failed(gap->kind) && side == &diff->old))
		part.least = -INFINITY;
	/* Under a filter, the missing part may lie wholly inside or wholly outside. */
	else if (isfinite(part.most) && !query_filters_anything(side->query))
		part.least = part.most;
	return part;
}

static const struct diff_side *other_side(const struct diff *diff, const struct diff_side *side)
{
	return side == &diff->old ? &diff->new : &diff->old;
}

static double kernel_time(const struct diff *diff, const struct diff_side *side)
{
	if (side->summary.unsampled_ns <= 0 || diff->repeats.from_kernel)
		return 0;
	return as_compared(diff, side,
			   (double)side->summary.unsampled_ns * rate_of(side->query, "cpu"));
}

/*
 * An ordinary user's samples leave out the kernel on both sides alike. So a filter, which cannot
 * divide that time, is charged only with what one side has more of it.
 */
static struct shortfall weigh_kernel_time(const struct diff *diff, const struct diff_side *side)
{
	double time = kernel_time(diff, side);
	if (isfinite(time) && !query_filters_anything(side->query))
		return (struct shortfall){ .least = time, .most = time, .cause = GAP_UNSAMPLED };
	double surplus = isfinite(time) ? time - kernel_time(diff, other_side(diff, side)) : time;
	return (struct shortfall){ .most = MAX(surplus, 0), .cause = GAP_UNSAMPLED };
}

/* A bit for each kind of gap that the side has because the user asked for only a part. */
static uint32_t chosen_kinds(const struct diff_side *side)
{
	g_autoptr(GArray) gaps = gaps_list(side->query->profile);
	uint32_t kinds = 0;
	for (size_t i = 0; i < gaps->len; i++)
		kinds |= 1U << gaps_at(gaps, i)->kind;
	return kinds & (1U << GAP_DURATION | 1U << GAP_FILTERED);
}

static bool matters_more(const struct shortfall *a, const struct shortfall *b)
{
	if (has_failed(a->cause) != has_failed(b->cause))
		return has_failed(a->cause);
	if (isinf(a->least) != isinf(b->least))
		return isinf(a->least);
	return a->most > b->most;
}

struct shortfall shortfall_of(const struct diff *diff, const struct diff_side *side)
{
	struct shortfall sum = weigh_kernel_time(diff, side);
	struct shortfall gravest = sum;
	g_autoptr(GArray) gaps = query_gaps(side->query);
	if (side->has_untyped_gap)
		g_array_append_val(gaps, ((struct gap){ .kind = GAP_OTHER }));
	uint32_t shared = chosen_kinds(&diff->old) & chosen_kinds(&diff->new);
	for (size_t i = 0; i < gaps->len; i++) {
		const struct gap *gap = gaps_at(gaps, i);
		if (shared & 1U << gap->kind || !bears_on(diff, side->query, gap))
			continue;
		struct shortfall part = weigh(diff, side, gap);
		sum.least += part.least;
		sum.most += part.most;
		if (matters_more(&part, &gravest))
			gravest = part;
	}
	sum.cause = gravest.cause;
	return sum;
}
