#include "profile/gaps.h"

static const char *const kind_names[GAP_KIND_COUNT] = {
	[GAP_OTHER] = "other",
	[GAP_UNRECORDED_PROCESS] = "unrecorded_process",
	[GAP_PARTLY_RECORDED] = "partly_recorded",
	[GAP_OUTLIVED_RECORDING] = "outlived_recording",
	[GAP_COMMAND_FAILED] = "command_failed",
	[GAP_COMMAND_KILLED] = "command_killed",
	[GAP_FILE_CUT] = "file_cut",
	[GAP_DURATION] = "duration",
	[GAP_LOST_SAMPLES] = "lost_samples",
	[GAP_UNSAMPLED] = "unsampled",
	[GAP_DOWNTIME] = "downtime",
	[GAP_NO_LEAK_SEARCH] = "no_leak_search",
	[GAP_UNSEEN_MEMORY] = "unseen_memory",
	[GAP_FILTERED] = "filtered",
	[GAP_LIVE] = "live",
};

const char *gap_kind_name(enum gap_kind kind)
{
	return kind_names[kind];
}

enum gap_kind gap_kind_find(const char *name)
{
	for (size_t kind = 0; kind < GAP_KIND_COUNT; kind++) {
		if (g_str_equal(kind_names[kind], name))
			return kind;
	}
	return GAP_OTHER;
}

static void imply(GArray *gaps, struct gap gap)
{
	gap.subject = gap.subject ?: "";
	gap.reason = gap.reason ?: "";
	g_array_append_val(gaps, gap);
}

/* `stored` has a bit for each kind that the run has a row of. */
static void add_implied(GArray *gaps, const struct run *run, uint32_t id, uint32_t stored)
{
	bool has_failed = (run->flags & RUN_HAS_EXIT_STATUS) && run->exit_status;
	if (has_failed && !(stored & (1U << GAP_COMMAND_FAILED | 1U << GAP_COMMAND_KILLED)))
		imply(gaps, (struct gap){ .kind = GAP_COMMAND_FAILED,
					  .run = id,
					  .size = run->exit_status });
	if (run->lost_samples > 0)
		imply(gaps, (struct gap){ .kind = GAP_LOST_SAMPLES,
					  .run = id,
					  .size = run->lost_samples });
}

GArray *gaps_list(const struct profile *profile)
{
	GArray *gaps = g_array_new(false, false, sizeof(struct gap));
	g_autofree uint32_t *stored = g_new0(uint32_t, profile_count(profile, PROFILE_RUNS));
	table_for_each(id, &profile->tables[PROFILE_GAPS]) {
		const struct gap *gap = profile_gap(profile, id);
		stored[gap->run] |= 1U << gap->kind;
		g_array_append_vals(gaps, gap, 1);
	}
	table_for_each(id, &profile->tables[PROFILE_RUNS])
		add_implied(gaps, profile_run(profile, id), id, stored[id]);
	if (profile->incomplete)
		imply(gaps, (struct gap){ .kind = GAP_FILE_CUT });
	if (profile->is_live)
		imply(gaps, (struct gap){ .kind = GAP_LIVE });
	return gaps;
}
