#include "query/query.h"

#include "events/generic.h"
#include "profile/samples.h"
#include "profile/waits.h"
#include "query/own_stacks.h"
#include "query/pattern.h"
#include "query/span_choice.h"

enum stack_match {
	MATCH_EXCLUDE = 1 << 0,
	MATCH_FOCUS = 1 << 1, /* and a higher bit for each further one */
};

/* By the name that it was recorded under, or without its modifiers. */
static uint32_t find_event(const struct profile *profile, const char *name)
{
	if (g_str_equal(name, "cpu-clock"))
		return profile_find_metric(profile, "cpu");
	g_autofree char *prefix = g_strconcat(generic_translate(name), ":", NULL);
	uint32_t found = 0, count = 0;
	table_for_each(id, &profile->tables[PROFILE_METRICS]) {
		if (g_str_has_prefix(profile_metric(profile, id)->name, prefix) && !count++)
			found = id;
	}
	return count == 1 ? found : profile_find_metric(profile, generic_translate(name));
}

static uint32_t choose_metric(const struct profile *profile, const char *name, GError **error)
{
	const struct table *metrics = &profile->tables[PROFILE_METRICS];
	uint32_t metric = name ? profile_find_metric(profile, name) : 1;
	/* Callgrind's other events keep their names. */
	if (!metric && g_str_equal(name, "Ir"))
		metric = profile_find_metric(profile, "instructions");
	if (!metric)
		metric = find_event(profile, name);
	if (metric && metric < metrics->count)
		return metric;
	if (metrics->count == 1)
		return error_set(error, 0, "the profile holds no measurements; record it again");

	g_autoptr(GString) known = g_string_new(NULL);
	table_for_each(id, metrics)
		g_string_append_printf(known, "%s%s", id > 1 ? ", " : "",
				       profile_metric(profile, id)->name);
	if (g_str_equal(name, WAIT_CAUSED_METRIC))
		g_string_append(known, "; record with --wall as root");
	return error_set(error, 0, "the profile has no metric %s; it has %s", name, known->str);
}

static bool in_ranges(const GArray *ranges, uint32_t number)
{
	for (size_t i = 0; ranges && i < ranges->len; i++) {
		const struct number_range *range = &g_array_index(ranges, struct number_range, i);
		if (number >= range->first && number <= range->last)
			return true;
	}
	return !ranges;
}

static bool in_globs(char **globs, const char *name)
{
	return !globs || pattern_globs_match(globs, name);
}

/* A first thread goes by the name of its program too. */
static bool has_name(char **globs, const struct thread *thread, const struct process *process)
{
	return in_globs(globs, *thread->name ? thread->name : process->name) ||
	       (g_str_equal(thread->name, PROFILE_MAIN_THREAD_NAME) &&
		in_globs(globs, process->name));
}

bool *query_find_threads(const struct profile *profile, const struct filter *filter)
{
	if (!filter->pids && !filter->tids && !filter->processes && !filter->threads)
		return NULL;
	bool *kept = g_new0(bool, profile_count(profile, PROFILE_THREADS));
	table_for_each(id, &profile->tables[PROFILE_THREADS]) {
		const struct thread *thread = profile_thread(profile, id);
		const struct process *process = profile_process(profile, thread->process);
		kept[id] = in_ranges(filter->pids, process->pid) &&
			   in_ranges(filter->tids, thread->tid) &&
			   in_globs(filter->processes, process->name) &&
			   has_name(filter->threads, thread, process);
	}
	return kept;
}

static bool *keep_cpus(const struct filter *filter)
{
	if (!filter->cpus)
		return NULL;
	bool *kept = g_new0(bool, SAMPLE_MAX_CPUS + 1);
	for (uint32_t cpu = 0; cpu < SAMPLE_MAX_CPUS; cpu++)
		kept[cpu + 1] = in_ranges(filter->cpus, cpu);
	return kept;
}

static bool *keep_images(const struct profile *profile, const struct filter *filter)
{
	if (!filter->images)
		return NULL;
	bool *kept = g_new0(bool, profile_count(profile, PROFILE_IMAGES));
	table_for_each(id, &profile->tables[PROFILE_IMAGES])
		kept[id] = pattern_globs_match_image(filter->images, profile_image(profile, id));
	return kept;
}

static void add_matches(struct query *query, const bool *functions, uint8_t match)
{
	uint32_t count = profile_count(query->profile, PROFILE_FUNCTIONS);
	if (!query->function_matches) {
		query->function_count = count;
		query->function_matches = g_new0(uint8_t, count);
	}
	for (uint32_t id = 0; id < query->function_count; id++)
		query->function_matches[id] |= functions[id] ? match : 0;
}

static bool match_functions(struct query *query, char **patterns, uint8_t match, GError **error)
{
	for (; patterns && *patterns; patterns++) {
		g_autofree bool *matches =
			pattern_match_functions(query->profile, *patterns, error);
		if (!matches)
			return false;
		add_matches(query, matches, match);
	}
	return true;
}

static bool choose_spans(struct query *query, const struct filter *filter, GError **error)
{
	if (!filter->spans && !filter->slowest.text)
		return true;
	query->spans = span_choice_new(query, filter, error);
	if (query->spans)
		query->cover = span_cover_new(query->profile, query->spans->ids,
					      query->spans->is_scaled ? SPANS_COUNT_SCALED
								      : SPANS_COUNT_ONCE);
	return query->spans;
}

static bool set_filter(struct query *query, const struct filter *filter, GError **error)
{
	query->kept_threads = query_find_threads(query->profile, filter);
	if (!moment_resolve(&filter->since, query->profile, query->kept_threads, &query->since,
			    &query->since_mark, error) ||
	    !moment_resolve(&filter->until, query->profile, query->kept_threads, &query->until,
			    &query->until_mark, error))
		return false;
	if (query->since > query->until)
		return error_set(error, 0, "the time range is empty: %s comes after %s",
				 filter->since.text, filter->until.text);
	query->process_globs = g_strdupv(filter->processes);
	query->kept_cpus = keep_cpus(filter);
	query->kept_images = keep_images(query->profile, filter);
	query->wanted_matches = filter->focus ? MATCH_FOCUS : 0;
	return choose_spans(query, filter, error) &&
	       match_functions(query, filter->focus, MATCH_FOCUS, error) &&
	       match_functions(query, filter->exclude, MATCH_EXCLUDE, error);
}

void query_show_own(struct query *query)
{
	own_stacks_update(query->profile);
	query->shows_own = true;
}

struct query *query_new(struct profile *profile, const char *metric, const struct filter *filter,
			GError **error)
{
	AUTO(query) query = g_new0(struct query, 1);
	query_drop_filter(query);
	query->profile = profile;
	query->metric = choose_metric(profile, metric, error);
	if (filter && filter->shows_own)
		query_show_own(query);
	if (!query->metric || (filter && !set_filter(query, filter, error)))
		return NULL;
	return g_steal_pointer(&query);
}

void query_drop_filter(struct query *query)
{
	query->since = INT64_MIN;
	query->until = INT64_MAX;
	query->since_mark = 0;
	query->until_mark = 0;
	query->wanted_matches = 0;
	query->shows_own = false;
	g_clear_pointer(&query->kept_threads, g_free);
	g_clear_pointer(&query->process_globs, g_strfreev);
	g_clear_pointer(&query->kept_cpus, g_free);
	g_clear_pointer(&query->kept_images, g_free);
	g_clear_pointer(&query->function_matches, g_free);
	g_clear_pointer(&query->spans, span_choice_free);
	g_clear_pointer(&query->cover, span_cover_free);
}

void query_free(struct query *query)
{
	query_drop_filter(query);
	g_free(query);
}

void query_narrow_threads(struct query *query, const bool *threads)
{
	bool *kept = g_new0(bool, profile_count(query->profile, PROFILE_THREADS));
	table_for_each(id, &query->profile->tables[PROFILE_THREADS])
		kept[id] = threads[id] && query_keeps_thread(query, id);
	g_free(query->kept_threads);
	query->kept_threads = kept;
}

bool query_narrow_focus(struct query *query, const bool *functions, GError **error)
{
	uint8_t match = query->wanted_matches + MATCH_FOCUS;
	if (!match)
		return error_set(error, 0, "cannot focus on more than %d functions at once",
				 QUERY_MAX_FOCUSES);
	query->wanted_matches |= match;
	add_matches(query, functions, match);
	return true;
}

void query_narrow_exclude(struct query *query, const bool *functions)
{
	add_matches(query, functions, MATCH_EXCLUDE);
}

void query_narrow_spans(struct query *query, const GArray *ids)
{
	g_clear_pointer(&query->spans, span_choice_free);
	g_clear_pointer(&query->cover, span_cover_free);
	query->cover = span_cover_new(query->profile, ids, SPANS_COUNT_ONCE);
}

void query_narrow_time(struct query *query, int64_t since, int64_t until)
{
	if (since > query->since) {
		query->since = since;
		query->since_mark = 0;
	}
	if (until < query->until) {
		query->until = until;
		query->until_mark = 0;
	}
}

bool query_filters_time(const struct query *query)
{
	return query->since != INT64_MIN || query->until != INT64_MAX;
}

bool query_filters_stacks(const struct query *query)
{
	return query->kept_images || query->function_matches || query->shows_own;
}

bool query_filters_anything(const struct query *query)
{
	return query->kept_threads || query->kept_cpus || query->cover ||
	       query_filters_time(query) || query_filters_stacks(query);
}

bool query_keeps_thread(const struct query *query, uint32_t thread)
{
	return !query->kept_threads || query->kept_threads[thread];
}

int64_t query_count_at(const struct query *query, uint32_t thread, int64_t time)
{
	return !query->cover
		       ? 1
		       : span_cover_count_at(query->cover, span_cover_track(query->cover, thread),
					     span_cover_sample_ns(time));
}

bool query_keeps_event(const struct query *query, uint32_t thread, int64_t time)
{
	return query_keeps_thread(query, thread) && !query->kept_cpus && time >= query->since &&
	       time < query->until && query_count_at(query, thread, time);
}

bool query_keeps_arc(const struct query *query, uint32_t arc)
{
	const struct arc *row = profile_arc(query->profile, arc);
	return arc && query_keeps_event(query, row->thread, row->time);
}

static uint8_t *match_frames(const struct query *query)
{
	const struct profile *profile = query->profile;
	uint8_t *matches = g_new0(uint8_t, profile_count(profile, PROFILE_FRAMES));
	table_for_each(id, &profile->tables[PROFILE_FRAMES]) {
		const struct frame *frame = profile_frame(profile, id);
		matches[id] = matches[frame->caller];
		if (query->function_matches && frame->function < query->function_count)
			matches[id] |= query->function_matches[frame->function];
	}
	return matches;
}

bool *query_kept_stacks(const struct query *query)
{
	if (!query->kept_images && !query->function_matches)
		return NULL;
	const struct profile *profile = query->profile;
	uint32_t count = profile_count(profile, PROFILE_STACKS);
	g_autofree uint8_t *frame_matches = match_frames(query);
	g_autofree uint8_t *matches = g_new0(uint8_t, count);
	bool *kept = g_new(bool, count);
	for (uint32_t id = 0; id < count; id++) {
		const struct stack *stack = profile_stack(profile, id);
		const struct location *location = profile_location(profile, stack->location);
		matches[id] = matches[stack->parent] | frame_matches[location->frame];
		kept[id] = matches[id] == query->wanted_matches &&
			   (!query->kept_images ||
			    query->kept_images[profile_owner_of(profile, location)]);
	}
	return kept;
}

bool query_thread_has_arcs(const struct query *query, uint32_t thread)
{
	const struct profile *profile = query->profile;
	uint32_t run = profile_process(profile, profile_thread(profile, thread)->process)->run;
	if (!run)
		return query_call_data(query) == CALLS_AS_ARCS;
	return profile_run(profile, run)->flags & RUN_ARCS_ONLY;
}

enum call_data query_call_data(const struct query *query)
{
	const struct table *runs = &query->profile->tables[PROFILE_RUNS];
	uint32_t with_arcs = 0;
	table_for_each(id, runs)
		with_arcs += (profile_run(query->profile, id)->flags & RUN_ARCS_ONLY) != 0;
	if (!with_arcs)
		return CALLS_AS_STACKS;
	return with_arcs == runs->count - 1 ? CALLS_AS_ARCS : CALLS_MIXED;
}
