#include "fleet/summed_gaps.h"

#include "fleet/labels.h"
#include "profile/gaps.h"

/* A file's cut lies in the runs that have no end. If all have one, it may lie in any. */
static void mark_cut_runs(struct sums *sums)
{
	const struct profile *profile = sums->profile;
	bool has_unfinished = false;
	table_for_each(id, &profile->tables[PROFILE_RUNS])
		has_unfinished |= !(profile_run(profile, id)->flags & RUN_FINISHED);
	table_for_each(id, &profile->tables[PROFILE_RUNS]) {
		if (!has_unfinished || !(profile_run(profile, id)->flags & RUN_FINISHED))
			sums->runs[id].gap_kinds |= 1U << GAP_FILE_CUT;
	}
}

/* A run's own row holds these, and whoever reads it derives them again. */
static bool is_in_run(const struct gap *gap, bool is_implied)
{
	return gap->kind == GAP_FILE_CUT || (is_implied && gap->kind == GAP_LOST_SAMPLES);
}

static void add_gap(struct sums *sums, struct gap gap, bool is_implied, const uint32_t *firsts)
{
	struct summed_run *run = &sums->runs[gap.run];
	/* A store knows better between which of a host's files there is none. */
	if (gap.kind == GAP_DOWNTIME && run->is_from_daemon)
		return;
	run->gap_kinds |= 1U << gap.kind;
	if (is_in_run(&gap, is_implied))
		return;
	struct summed_gap row = { .gap = gap, .first = sums_time_after(run->start, gap.start) };
	row.last = MAX(row.first, gap.end ? sums_time_after(run->start, gap.end) - 1 : run->last);
	row.labels = labels_of_process(sums->profile, run->labels, gap.process, firsts[gap.run]);
	table_append(&sums->gaps, &row);
	run->has_gap_rows = true;
}

void summed_gaps_add(struct sums *sums)
{
	const struct profile *profile = sums->profile;
	uint32_t run_count = profile_count(profile, PROFILE_RUNS);
	g_autofree uint32_t *firsts = g_new0(uint32_t, run_count);
	for (uint32_t id = profile_count(profile, PROFILE_PROCESSES); --id;)
		firsts[profile_process(profile, id)->run] = id;
	g_autoptr(GArray) gaps = gaps_list(profile);
	for (size_t i = 0; i < gaps->len; i++) {
		struct gap gap = *gaps_at(gaps, i);
		/* The list starts with the table's rows. */
		bool is_implied = i + 1 >= profile_count(profile, PROFILE_GAPS);
		if (gap.run) {
			add_gap(sums, gap, is_implied, firsts);
		} else if (gap.kind == GAP_FILE_CUT || gap.kind == GAP_LIVE) {
			mark_cut_runs(sums);
		} else {
			for (gap.run = 1; gap.run < run_count; gap.run++)
				add_gap(sums, gap, is_implied, firsts);
		}
	}
}
