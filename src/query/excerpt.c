#include "query/excerpt.h"

#include <string.h>

#include "profile/prune.h"
#include "profile/secrets.h"
#include "query/rss.h"
#include "query/scan.h"
#include "query/span_choice.h"

struct excerpt {
	const struct query *query;
	bool chooses_threads;
	bool *is_chosen;    /* by process: whether the filter keeps something of it */
	GHashTable *chosen; /* their names */
	GHashTable *others; /* the names that only other processes have */
};

static void excerpt_deinit(struct excerpt *excerpt)
{
	g_free(excerpt->is_chosen);
	g_hash_table_unref(excerpt->chosen);
	g_hash_table_unref(excerpt->others);
}

static struct excerpt choose_processes(const struct query *query)
{
	const struct profile *profile = query->profile;
	struct excerpt excerpt = {
		.query = query,
		.chooses_threads = query->kept_threads,
		.is_chosen = g_new0(bool, profile_count(profile, PROFILE_PROCESSES)),
		.chosen = g_hash_table_new(g_str_hash, g_str_equal),
		.others = g_hash_table_new(g_str_hash, g_str_equal),
	};
	table_for_each(id, &profile->tables[PROFILE_THREADS])
		excerpt.is_chosen[profile_thread(profile, id)->process] |=
			query_keeps_thread(query, id);
	excerpt.is_chosen[0] = true;
	table_for_each(id, &profile->tables[PROFILE_PROCESSES])
		excerpt.is_chosen[id] |= !excerpt.chooses_threads;
	return excerpt;
}

/* By process. */
static bool *find_sampled(struct profile *profile)
{
	bool *is_sampled = g_new0(bool, profile_count(profile, PROFILE_PROCESSES));
	AUTO(sample_scan) scan = sample_scan_new(profile);
	for (size_t count; (count = sample_scan_next(scan));) {
		const int64_t *threads = sample_scan_column(scan, SAMPLE_THREAD);
		for (size_t i = 0; i < count; i++)
			is_sampled[profile_thread(profile, threads[i])->process] = true;
	}
	return is_sampled;
}

/* A filter of functions or of time leaves out the processes that lose all their samples to it. */
static void apply_filter(struct excerpt *excerpt, struct query *query)
{
	struct profile *profile = query->profile;
	g_autofree bool *was_sampled = find_sampled(profile);
	query_apply(query);
	g_autofree bool *is_sampled = find_sampled(profile);
	table_for_each(id, &profile->tables[PROFILE_PROCESSES]) {
		char *name = (char *)profile_process(profile, id)->name;
		excerpt->is_chosen[id] &= is_sampled[id] || !was_sampled[id];
		if (excerpt->is_chosen[id]) {
			g_hash_table_add(excerpt->chosen, name);
			g_hash_table_remove(excerpt->others, name);
		} else if (!g_hash_table_contains(excerpt->chosen, name)) {
			g_hash_table_add(excerpt->others, name);
		}
	}
}

void excerpt_add_gaps(struct profile *profile, const char *options)
{
	table_for_each(id, &profile->tables[PROFILE_RUNS])
		profile_add_gap(
			profile,
			(struct gap){ .kind = GAP_FILTERED, .run = id, .subject = options });
}

static bool keeps_mark(const void *context, const void *row)
{
	const struct excerpt *excerpt = context;
	const struct mark *mark = row;
	/* A range that starts at a mark starts just after it. */
	const struct query *query = excerpt->query;
	return excerpt->is_chosen[mark->process] && mark->time < query->until &&
	       (mark->time >= query->since ||
		(query->since_mark && mark->time + 1 == query->since));
}

static bool keeps_point(const void *context, const void *row)
{
	const struct query *query = context;
	const struct point *point = row;
	return !g_str_equal(point->series, "rss") ||
	       (point->time >= query->since && point->time < query->until);
}

/* A reading holds until the next, so the range gets one at its start. */
static void cut_rss(const struct query *query)
{
	struct profile *profile = query->profile;
	struct query opening = *query;
	opening.until = query->since;
	g_autofree struct rss_span *spans = rss_find_spans(&opening);
	profile_keep_rows(profile, PROFILE_POINTS, keeps_point, query);
	table_for_each(id, &profile->tables[PROFILE_PROCESSES]) {
		if (spans && spans[id].last)
			profile_add_point(profile, (struct point){ .series = "rss",
								   .time = query->since,
								   .value = spans[id].last,
								   .process = id });
	}
}

/* A span that reaches into the range stays whole, or it would pass for a faster call. */
static void cut_spans(const struct excerpt *excerpt, const GArray *kept)
{
	struct profile *profile = excerpt->query->profile;
	struct table *spans = &profile->tables[PROFILE_SPANS];
	uint32_t count = 1;
	for (size_t i = 0; i < kept->len; i++) {
		const struct timed_span *span = table_row(spans, g_array_index(kept, uint32_t, i));
		if (excerpt->is_chosen[profile_thread(profile, span->thread)->process])
			memmove(table_row(spans, count++), span, sizeof(*span));
	}
	spans->count = count;
}

/* A note about a program starts with its name or its path. */
static bool keeps_note(const void *context, const void *row)
{
	const char *text = ((const struct note *)row)->text;
	g_autofree char *first = g_strndup(text, strcspn(text, " :,"));
	g_autofree char *name = g_path_get_basename(first);
	return !g_hash_table_contains(((const struct excerpt *)context)->others, name);
}

static bool is_about_program(const struct gap *gap)
{
	return gap->kind == GAP_UNRECORDED_PROCESS || gap->kind == GAP_OUTLIVED_RECORDING ||
	       gap->kind == GAP_NO_LEAK_SEARCH || gap->kind == GAP_UNSEEN_MEMORY ||
	       (gap->kind == GAP_PARTLY_RECORDED && gap->process);
}

/* The gaps of other processes stay, since the run still has them, but name nobody. */
static void anonymize_gaps(const struct excerpt *excerpt)
{
	struct profile *profile = excerpt->query->profile;
	const char *nothing = profile_string(profile, "");
	table_for_each(id, &profile->tables[PROFILE_GAPS]) {
		struct gap *gap = table_row(&profile->tables[PROFILE_GAPS], id);
		g_autofree char *name = g_path_get_basename(gap->subject);
		if (g_hash_table_contains(excerpt->others, name) ||
		    (excerpt->chooses_threads && is_about_program(gap) &&
		     !g_hash_table_contains(excerpt->chosen, name))) {
			if (*gap->subject && strstr(gap->reason, name))
				gap->reason = nothing;
			gap->subject = nothing;
		}
		if (!excerpt->is_chosen[gap->process])
			gap->process = 0;
	}
}

/* A run's command is its first process's. If that is left out, the first chosen one stands in. */
static void rename_runs(const struct excerpt *excerpt)
{
	struct profile *profile = excerpt->query->profile;
	g_autofree bool *is_settled = g_new0(bool, profile_count(profile, PROFILE_RUNS));
	g_autofree bool *has_started = g_new0(bool, profile_count(profile, PROFILE_RUNS));
	table_for_each(id, &profile->tables[PROFILE_RUNS])
		is_settled[id] = profile_run_is_described(profile, id);
	table_for_each(id, &profile->tables[PROFILE_PROCESSES]) {
		const struct process *process = profile_process(profile, id);
		if (!process->run || is_settled[process->run])
			continue;
		struct run *run = table_row(&profile->tables[PROFILE_RUNS], process->run);
		if (!excerpt->is_chosen[id])
			run->command = profile_string(profile, "");
		else if (has_started[process->run])
			run->command = *process->command ? process->command : process->name;
		has_started[process->run] = true;
		is_settled[process->run] = excerpt->is_chosen[id];
	}
}

void excerpt_cut(struct query *query)
{
	bool is_filtered = query_filters_anything(query);
	SCOPED(excerpt) excerpt = choose_processes(query);
	profile_keep_rows(query->profile, PROFILE_MARKS, keeps_mark, &excerpt);
	cut_rss(query);
	if (excerpt.chooses_threads)
		rename_runs(&excerpt);
	g_autoptr(GArray) spans = span_choice_kept_ids(query);
	apply_filter(&excerpt, query);
	cut_spans(&excerpt, spans);
	profile_keep_rows(query->profile, PROFILE_NOTES, keeps_note, &excerpt);
	anonymize_gaps(&excerpt);
	profile_prune(query->profile, !is_filtered);
}
