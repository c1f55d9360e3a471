#include "cli/compare/history.h"

#include "profile/gaps.h"

/* Samples may exceed the kernel's account by this share through interrupts and stolen time. */
#define CLOCK_DISAGREEMENT 0.05

struct run_gap {
	size_t pair;
	struct gap gap; /* with no place in any profile */
};

void compare_history_init(struct compare_history *history, const struct compare_runner *runner,
			  struct selection *selection)
{
	*history = (struct compare_history){ .runner = runner,
					     .selection = selection,
					     .texts = g_string_chunk_new(256) };
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		history->sides[side].totals = g_array_new(false, false, sizeof(int64_t));
		history->sides[side].gaps = g_array_new(false, false, sizeof(struct run_gap));
	}
}

void compare_history_deinit(struct compare_history *history)
{
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		g_clear_pointer(&history->sides[side].totals, g_array_unref);
		g_clear_pointer(&history->sides[side].gaps, g_array_unref);
	}
	g_clear_pointer(&history->texts, g_string_chunk_free);
}

static bool has_children(const struct profile *profile)
{
	table_for_each(id, &profile->tables[PROFILE_PROCESSES]) {
		if (profile_process(profile, id)->pid != profile_process(profile, 1)->pid)
			return true;
	}
	return false;
}

static bool add_run(struct compare_history *history, struct side_history *side, struct query *query,
		    GError **error)
{
	/* Under a filter on stacks, only the making of rows turns call arcs into such. */
	AUTO(rows) rows = rows_flat(query, BY_FUNCTION, error);
	if (!rows)
		return false;
	g_autoptr(GArray) gaps = query_gaps(query);
	for (size_t i = 0; i < gaps->len; i++) {
		const struct gap *gap = gaps_at(gaps, i);
		struct run_gap kept = {
			.pair = side->totals->len,
			.gap = { .kind = gap->kind,
				 .subject =
					 g_string_chunk_insert_const(history->texts, gap->subject),
				 .reason = g_string_chunk_insert_const(history->texts, gap->reason),
				 .size = gap->size },
		};
		g_array_append_val(side->gaps, kept);
	}
	g_array_append_val(side->totals, rows->summary.total);
	history->uses_marks = query->since_mark || query->until_mark;
	history->is_whole_cpu = query->metric == profile_find_metric(query->profile, "cpu") &&
				!query_filters_anything(query);
	history->has_children |= has_children(query->profile);
	return true;
}

bool compare_history_update(struct compare_history *history, GError **error)
{
	for (size_t pair = history->sides[SIDE_NEW].totals->len; pair < history->runner->pairs;
	     pair++) {
		SCOPED(compare_sides) sides = { 0 };
		if (!compare_sides_init(&sides, history->runner, history->selection,
					(struct pair_range){ .first = pair, .count = 1 }, error))
			return false;
		for (enum side side = 0; side < SIDE_COUNT; side++) {
			if (!add_run(history, &history->sides[side], sides.queries[side], error))
				return false;
		}
	}
	return true;
}

static const int64_t *counted(const struct compare_history *history, const GArray *values)
{
	return &g_array_index(values, int64_t, history->first);
}

/* It leaves out the children of a process that ignores SIGCHLD, and then samples show more. */
static bool kernel_misses_children(const struct compare_history *history, enum side side)
{
	const int64_t *sampled = counted(history, history->sides[side].totals);
	const int64_t *accounted = counted(history, history->runner->cpu_times[side]);
	for (size_t i = 0; i < history->runner->pairs - history->first; i++) {
		if ((double)sampled[i] <= (double)accounted[i] * (1 + CLOCK_DISAGREEMENT))
			return false;
	}
	return history->has_children;
}

struct repeats compare_history_repeats(const struct compare_history *history)
{
	const struct compare_runner *runner = history->runner;
	/* The kernel's account is to the microsecond, but no filter can divide it. */
	bool from_kernel = history->is_whole_cpu && !kernel_misses_children(history, SIDE_OLD) &&
			   !kernel_misses_children(history, SIDE_NEW);
	const int64_t *totals[SIDE_COUNT];
	for (enum side side = 0; side < SIDE_COUNT; side++)
		totals[side] = counted(history, from_kernel ? runner->cpu_times[side]
							    : history->sides[side].totals);
	return (struct repeats){
		.count = runner->pairs - history->first,
		.old = totals[SIDE_OLD],
		.new = totals[SIDE_NEW],
		.from_kernel = from_kernel,
		.is_count = !runner->setup.engine->is_noisy,
		.rows_are_of_one = history->uses_marks,
	};
}

static bool has_like(const GArray *gaps, const struct gap *gap)
{
	for (size_t i = 0; i < gaps->len; i++) {
		const struct gap *other = gaps_at(gaps, i);
		if (other->kind == gap->kind && g_str_equal(other->subject, gap->subject))
			return true;
	}
	return false;
}

void compare_history_add_gaps(const struct compare_history *history, enum side side,
			      struct pair_range shown, struct profile *profile)
{
	g_autoptr(GArray) present = gaps_list(profile);
	const GArray *all = history->sides[side].gaps;
	for (size_t i = 0; i < all->len; i++) {
		struct run_gap entry = g_array_index(all, struct run_gap, i);
		bool is_shown = entry.pair >= shown.first && entry.pair < shown.first + shown.count;
		/* What a warm-up left running, such as a build server, may do the later runs' work.
		 */
		bool matters =
			entry.pair >= history->first || entry.gap.kind == GAP_OUTLIVED_RECORDING;
		if (is_shown || !matters || has_like(present, &entry.gap))
			continue;
		entry.gap.run = 1;
		profile_add_gap(profile, entry.gap);
		g_array_append_val(present, entry.gap);
	}
}
