/* The gaps that bear on a query: those of its processes and its time, and those that it makes. */
#include "profile/gaps.h"
#include "query/pattern.h"
#include "query/query.h"

static bool *keep_processes(const struct query *query)
{
	const struct profile *profile = query->profile;
	bool *kept = g_new0(bool, profile_count(profile, PROFILE_PROCESSES));
	table_for_each(id, &profile->tables[PROFILE_THREADS])
		kept[profile_thread(profile, id)->process] |= query_keeps_thread(query, id);
	return kept;
}

static bool keeps_process_of(const struct query *query, const bool *kept, const struct gap *gap)
{
	if (!kept || !gap->process || kept[gap->process])
		return true;
	/* A process that has no row is known only by its name. */
	g_autofree char *name = g_path_get_basename(gap->subject);
	return query->process_globs && pattern_globs_match(query->process_globs, name);
}

static bool keeps_time_of(const struct query *query, const struct gap *gap)
{
	/* The next search replaces all that the last has found. */
	if (gap->kind == GAP_NO_LEAK_SEARCH && gap->end && gap->end < query->until &&
	    (gap->start >= query->since || gap->end <= query->since))
		return false;
	/* A level is the sum of all changes so far, and a peak knows no range. */
	enum metric_rule rule = query_rule(query);
	bool is_over = gap->end && gap->end <= query->since && rule != METRIC_LEVEL;
	return rule == METRIC_PEAK || (!is_over && gap->start < query->until);
}

/* The summary of a heap, which is the first metric's view, has the leaks too. */
static bool asks_for_leaks(const struct query *query)
{
	const char *name = profile_metric(query->profile, query->metric)->name;
	return profile_find_metric(query->profile, "leaked-bytes") &&
	       (query->metric == 1 || g_str_has_prefix(name, "leaked-") ||
		g_str_equal(name, "reachable-bytes"));
}

/* Searches come at a process's end, and in most runs also at marks. */
static void add_searches_to_come(GArray *gaps, const struct query *query, const bool *kept)
{
	const struct profile *profile = query->profile;
	table_for_each(id, &profile->tables[PROFILE_PROCESSES]) {
		const struct process *process = profile_process(profile, id);
		const struct run *run = profile_run(profile, process->run);
		bool searches_at_marks = run->traits & RUN_SEARCHES_AT_MARKS;
		if (searches_at_marks && query->until_mark)
			continue;
		bool ends_later =
			process->end ? process->end >= query->until
				     : !(run->flags & RUN_FINISHED) ||
					       (searches_at_marks && run->duration >= query->until);
		struct gap gap = {
			.kind = GAP_NO_LEAK_SEARCH,
			.run = process->run,
			.process = id,
			.subject = process->name,
			.reason =
				searches_at_marks
					? "it had not ended by then, so these are the leaks at its last mark, if any; use --at MARK"
					: "it had not ended by then, and the search comes at exit; live-bytes has all that it held",
		};
		if (ends_later && process->start < query->until && (!kept || kept[id]))
			g_array_append_val(gaps, gap);
	}
}

GArray *query_gaps(const struct query *query)
{
	GArray *gaps = gaps_list(query->profile);
	g_autofree bool *kept = query->kept_threads ? keep_processes(query) : NULL;
	size_t count = 0;
	for (size_t i = 0; i < gaps->len; i++) {
		const struct gap *gap = gaps_at(gaps, i);
		if (keeps_process_of(query, kept, gap) && keeps_time_of(query, gap))
			*gaps_at(gaps, count++) = *gap;
	}
	g_array_set_size(gaps, count);
	if (asks_for_leaks(query))
		add_searches_to_come(gaps, query, kept);
	return gaps;
}

GArray *query_describe_gaps(const struct query *query)
{
	g_autoptr(GArray) gaps = query_gaps(query);
	return gaps_describe(query->profile, gaps);
}
