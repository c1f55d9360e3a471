#include "cli/compare/result.h"

#include <errno.h>
#include <math.h>
#include <unistd.h>

#include "cli/cli.h"
#include "os/private_file.h"
#include "profile/writer.h"
#include "query/diff/repeats.h"
#include "query/diff/verdict.h"
#include "recording/output_file.h"
#include "text/units.h"

struct compare_result *compare_result_new(const struct compare_history *history, enum grouping by,
					  bool all_alike, GError **error)
{
	struct repeats repeats = compare_history_repeats(history);
	AUTO(compare_result) result = g_new0(struct compare_result, 1);
	result->history = history;
	result->shown = (struct pair_range){
		.first = history->first,
		.count = all_alike || repeats.rows_are_of_one ? 1 : repeats.count,
	};
	if (!compare_sides_init(&result->sides, history->runner, history->selection, result->shown,
				error))
		return NULL;
	struct query **queries = result->sides.queries;
	for (enum side side = 0; side < SIDE_COUNT; side++)
		compare_history_add_gaps(history, side, result->shown, queries[side]->profile);
	result->diff = diff_new(queries[SIDE_OLD], queries[SIDE_NEW], by, 0, error);
	if (!result->diff || !verdict_check_filters(result->diff, error))
		return NULL;
	if (!all_alike && repeats.count > 1)
		repeats_apply(result->diff, &repeats);
	return g_steal_pointer(&result);
}

void compare_result_free(struct compare_result *result)
{
	g_clear_pointer(&result->diff, diff_free);
	compare_sides_deinit(&result->sides);
	g_free(result);
}

void compare_result_note_first_runs(struct compare_result *result)
{
	const struct query *query = result->sides.queries[SIDE_NEW];
	const char *unit = profile_metric(query->profile, query->metric)->unit;
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		const GArray *list = result->history->sides[side].totals;
		const int64_t *totals = &g_array_index(list, int64_t, 0);
		double later = (double)totals[1];
		double usual = 2 * repeats_range(totals + 1, list->len - 1) +
			       VERDICT_NEGLIGIBLE_COUNT * fabs(later);
		if (fabs((double)totals[0] - later) > usual)
			g_ptr_array_add(
				result->sides.caveats,
				g_strdup_printf(
					"The first run of the %s command gave %s, unlike the rest, and is left out as a warm-up; --runs 1 compares first runs.",
					side_name(side), units_value(totals[0], unit).text));
	}
}

static char *kept_path(const char *folder, enum side side)
{
	return g_strdup_printf("%s/%s.tally", folder, side_name(side));
}

bool compare_result_prepare_folder(const char *folder, GError **error)
{
	if (!private_file_make_folders(folder, 0777) || access(folder, W_OK))
		return error_set(error, errno, "cannot keep the profiles in %s: %s", folder,
				 g_strerror(errno));
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		g_autofree char *path = kept_path(folder, side);
		SCOPED(output_file) trial = { .fd = -1 };
		if (!output_file_init(&trial, path, error))
			return false;
	}
	return true;
}

static bool keep_side(const struct compare_result *result, enum side side, const char *path,
		      GError **error)
{
	const struct compare_history *history = result->history;
	AUTO(profile) profile = compare_sides_read(history->runner, side, result->shown, error);
	SCOPED(output_file) file = { .fd = -1 };
	if (!profile || !output_file_init(&file, path, error))
		return false;
	compare_history_add_gaps(history, side, result->shown, profile);
	AUTO(profile_writer) writer = profile_writer_new(profile, file.fd, path);
	if (!profile_writer_finish(writer, error) || !output_file_publish(&file, error))
		return false;
	if (file.remark)
		cli_say("%s", file.remark);
	return true;
}

bool compare_result_keep(const struct compare_result *result, const char *folder, GError **error)
{
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		g_autofree char *path = kept_path(folder, side);
		if (!keep_side(result, side, path, error))
			return false;
	}
	return true;
}
