/* The report of spans for programs: JSON and CSV. */
#include "render/spans.h"

#include <inttypes.h>
#include <math.h>

#include "profile/series.h"
#include "query/span_choice.h"
#include "query/span_contrast.h"
#include "query/span_costs.h"
#include "query/summary.h"
#include "render/caveats.h"
#include "render/json_gaps.h"
#include "render/report.h"
#include "text/csv.h"
#include "text/units.h"
#include "text/wall_clock.h"

/* Each takes four passes over the samples. */
#define MAX_CONTRASTS 20

static void set_known(json_t *object, const char *key, int64_t ns)
{
	json_object_set_new(object, key, ns < 0 ? json_null() : json_integer(ns));
}

static int64_t rounded(double ns)
{
	return llround(CLAMP(ns, -9e18, 9e18));
}

/* Buckets begin at 0, 1, 2, 5, 10, 20, 50 and so on. */
static int64_t next_bucket(int64_t start)
{
	int64_t digit = start;
	while (digit >= 10)
		digit /= 10;
	return digit == 2 ? start / 2 * 5 : MAX(2 * start, 1);
}

static json_t *describe_histogram(const struct span_list *list, const struct span_group *group)
{
	json_t *buckets = json_array();
	size_t rank = group->count;
	for (int64_t from = 0, left = group->calls - group->unfinished_calls; left;
	     from = next_bucket(from)) {
		int64_t to = next_bucket(from), count = 0;
		for (; rank && group->spans[rank - 1].duration_ns < to; rank--) {
			if (!group->unfinished_calls ||
			    !(span_list_row(list, group, rank - 1)->flags & SPAN_UNFINISHED))
				count += group->spans[rank - 1].weight;
		}
		left -= count;
		if (count || json_array_size(buckets))
			json_array_append_new(
				buckets, json_pack("{sIsIsI}", "from_ns", (json_int_t)from, "to_ns",
						   (json_int_t)to, "count", (json_int_t)count));
	}
	return buckets;
}

/* As --since and --until take it. For a daemon's data, "10s" would mean ten seconds ago. */
static json_t *describe_moment(const struct profile *profile, int64_t time)
{
	bool is_on_calendar = series_of(profile);
	time = MAX(time + (is_on_calendar ? profile_first_run(profile)->start_ns / 1000 : 0), 0);
	return json_sprintf("%s%" PRId64 ".%06d%s", is_on_calendar ? "@" : "",
			    time / G_TIME_SPAN_SECOND, (int)(time % G_TIME_SPAN_SECOND),
			    is_on_calendar ? "" : "s");
}

static json_t *describe_call(const struct profile *profile, const struct timed_span *span,
			     struct span_cost cost)
{
	const struct thread *thread = profile_thread(profile, span->thread);
	const struct process *process = profile_process(profile, thread->process);
	json_t *call = json_object();
	json_set_integer(call, "duration_ns", span->duration_ns);
	json_set_integer(call, "start_ns", span->start_ns);
	json_object_set_new(call, "since", describe_moment(profile, span_since(span)));
	json_object_set_new(call, "until", describe_moment(profile, span_until(span)));
	int64_t origin = profile_run(profile, process->run)->start_ns / 1000;
	if (origin > 0) {
		int64_t time = MAX(origin + span_since(span), 0);
		g_autofree char *date = wall_clock_format(time, false);
		json_object_set_new(
			call, "clock",
			json_sprintf("%s.%06d", date, (int)(time % G_TIME_SPAN_SECOND)));
	}
	json_set_integer(call, "pid", process->pid);
	json_set_integer(call, "tid", thread->tid);
	json_set_text(call, "thread", *thread->name ? thread->name : process->name);
	set_known(call, "cpu_ns", cost.cpu_ns);
	set_known(call, "wait_ns", cost.wait_ns);
	json_set_integer(call, "weight", span->weight);
	json_object_set_new(call, "unfinished", json_boolean(span->flags & SPAN_UNFINISHED));
	json_object_set_new(call, "migrated", json_boolean(span->flags & SPAN_MIGRATED));
	return call;
}

static void add_means(json_t *object, const struct profile *profile, const struct call_means *means)
{
	bool has_cpu = profile_find_metric(profile, "cpu");
	bool has_waits = profile_find_metric(profile, "wait");
	json_set_integer(object, "extra_ns", rounded(call_means_extra(means)));
	set_known(object, "slow_cpu_ns", has_cpu ? rounded(means->cpu[CONTRAST_SLOW]) : -1);
	set_known(object, "slow_wait_ns", has_waits ? rounded(means->wait[CONTRAST_SLOW]) : -1);
	set_known(object, "other_cpu_ns", has_cpu ? rounded(means->cpu[CONTRAST_OTHER]) : -1);
	set_known(object, "other_wait_ns", has_waits ? rounded(means->wait[CONTRAST_OTHER]) : -1);
}

static json_t *describe_contrast(const struct spans_report *report, const struct span_group *group)
{
	const struct profile *profile = report->query->profile;
	AUTO(span_contrast)
	contrast = span_contrast_new(report->query, report->list, group, report->min_share);
	json_t *object = json_object(), *rows = json_array();
	json_set_integer(object, "slow_calls", contrast->calls[CONTRAST_SLOW]);
	json_set_integer(object, "other_calls", contrast->calls[CONTRAST_OTHER]);
	json_set_integer(object, "slow_mean_ns", rounded(contrast->duration[CONTRAST_SLOW]));
	json_set_integer(object, "other_mean_ns", rounded(contrast->duration[CONTRAST_OTHER]));
	json_set_integer(object, "slow_samples", contrast->slow_samples);
	add_means(object, profile, &contrast->whole);
	for (size_t i = 0; i < contrast->rows->len; i++) {
		const struct contrast_row *row =
			&g_array_index(contrast->rows, struct contrast_row, i);
		json_t *entry = json_object();
		json_set_text(entry, "function", groups_get(contrast->groups, row->group)->name);
		json_set_text(entry, "image", groups_get(contrast->groups, row->group)->image);
		json_set_integer(entry, "depth", row->depth);
		add_means(entry, profile, &row->means);
		json_array_append_new(rows, entry);
	}
	json_object_set_new(object, "rows", rows);
	return object;
}

static json_t *describe_group(const struct span_list *list, const struct span_group *group)
{
	json_t *row = json_object();
	json_set_text(row, "name", group->name);
	json_set_integer(row, "count", group->calls);
	json_set_integer(row, "recorded", (int64_t)group->count);
	json_set_integer(row, "unfinished", group->unfinished_calls);
	json_set_integer(row, "total_ns", rounded(group->total_ns));
	set_known(row, "median_ns", span_list_percentile(list, group, 50));
	set_known(row, "p99_ns", span_list_percentile(list, group, 99));
	set_known(row, "max_ns", span_list_percentile(list, group, 100));
	json_object_set_new(row, "histogram", describe_histogram(list, group));
	return row;
}

static size_t listed_count(const struct spans_report *report, const struct span_group *group)
{
	return MIN(group->chosen, report->max_calls);
}

static json_t *describe_groups(const struct spans_report *report)
{
	const struct span_list *list = report->list;
	size_t count = MIN(list->groups->len, report->max_names);
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(uint32_t));
	for (size_t i = 0; i < count; i++) {
		const struct span_group *group = span_list_group(list, i);
		for (size_t rank = 0; rank < listed_count(report, group); rank++)
			g_array_append_val(ids, group->spans[rank].id);
	}
	g_autofree struct span_cost *costs = span_costs_of(report->query, ids);

	json_t *rows = json_array();
	for (size_t i = 0, next_cost = 0; i < count; i++) {
		const struct span_group *group = span_list_group(list, i);
		json_t *row = describe_group(list, group), *calls = json_array();
		for (size_t rank = 0; rank < listed_count(report, group); rank++)
			json_array_append_new(calls, describe_call(list->profile,
								   span_list_row(list, group, rank),
								   costs[next_cost++]));
		json_object_set_new(row, "slowest", calls);
		if (report->has_contrast && i < MAX_CONTRASTS)
			json_object_set_new(row, "contrast", describe_contrast(report, group));
		json_array_append_new(rows, row);
	}
	return rows;
}

static GPtrArray *list_caveats(const struct spans_report *report)
{
	struct summary summary = { 0 };
	struct query unchosen = *report->query;
	unchosen.spans = NULL;
	if (report->has_contrast)
		summary_compute(report->query, &summary);
	/* A slow call may well have no sample of the query's metric. */
	summary.unfiltered_total = 0;
	GPtrArray *caveats = caveats_new(&unchosen, &summary);
	caveats_add_spans(caveats, report->list);
	if (report->has_contrast &&
	    MIN(report->list->groups->len, report->max_names) > MAX_CONTRASTS)
		g_ptr_array_add(
			caveats,
			g_strdup_printf("Only the first %d names are compared; choose with --span.",
					MAX_CONTRASTS));
	return caveats;
}

json_t *spans_describe(const struct spans_report *report)
{
	const struct span_list *list = report->list;
	int64_t calls = 0;
	for (size_t i = 0; i < list->groups->len; i++)
		calls += span_list_group(list, i)->calls;
	json_t *spans = json_object();
	json_set_text(spans, "command", report_command(list->profile));
	json_set_integer(spans, "count", calls);
	json_set_integer(spans, "names", list->groups->len);
	json_object_set_new(spans, "sampled", json_boolean(calls > list->spans->len));
	g_autoptr(GPtrArray) caveats = list_caveats(report);
	json_object_set_new(spans, "gaps", json_gaps(report->query));
	json_object_set_new(spans, "caveats", json_text_list(caveats));
	json_object_set_new(spans, "rows", describe_groups(report));
	json_object_set_new(spans, "warnings", json_text_list(list->profile->warnings));
	return spans;
}

static json_t *share_row(const void *rows, size_t index)
{
	return json_incref(json_array_get(rows, index));
}

void spans_print_json(const json_t *spans, FILE *out)
{
	const json_t *rows = json_object_get(spans, "rows");
	g_autoptr(json_t) head = json_copy((json_t *)spans);
	json_object_del(head, "rows");
	json_print_rows(out, head, json_array_size(rows), share_row, rows);
}

/* With the members of `group` that `part` lacks. */
static void print_csv_part(FILE *out, char *const *columns, json_t *group, json_t *part)
{
	g_autoptr(json_t) row = json_copy(group);
	json_object_update(row, part);
	csv_print_row(out, columns, row);
}

void spans_print_csv(const json_t *spans, bool has_contrast, FILE *out)
{
	g_auto(GStrv) columns = g_strsplit(
		has_contrast
			? "name,function,image,depth,extra_ns,slow_cpu_ns,slow_wait_ns,other_cpu_ns,other_wait_ns"
			: "name,count,recorded,unfinished,total_ns,median_ns,p99_ns,max_ns,since,until,pid,tid",
		",", -1);
	csv_print_heading(out, columns);
	const json_t *groups = json_object_get(spans, "rows");
	for (size_t i = 0; i < json_array_size(groups); i++) {
		json_t *group = json_array_get(groups, i);
		json_t *contrast = json_object_get(group, "contrast");
		const json_t *rows = json_object_get(contrast, "rows");
		if (!has_contrast)
			print_csv_part(out, columns,
				       json_array_get(json_object_get(group, "slowest"), 0), group);
		if (contrast)
			print_csv_part(out, columns, group, contrast);
		for (size_t row = 0; row < json_array_size(rows); row++)
			print_csv_part(out, columns, group, json_array_get(rows, row));
	}
}
