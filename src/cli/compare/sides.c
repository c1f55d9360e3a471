#include "cli/compare/sides.h"

#include "formats/load.h"
#include "profile/gaps.h"
#include "profile/samples.h"
#include "query/diff/align.h"

static char **list_paths(const struct compare_runner *runner, enum side side,
			 struct pair_range pairs)
{
	char **paths = g_new0(char *, pairs.count + 1);
	for (size_t i = 0; i < pairs.count; i++)
		paths[i] = compare_runner_path(runner, side, pairs.first + i);
	return paths;
}

/* The runner took each run for a success, even one whose pipe broke. */
static void clear_statuses(struct profile *profile)
{
	table_for_each(id, &profile->tables[PROFILE_RUNS])
		((struct run *)profile_change(profile, PROFILE_RUNS, id))->exit_status = 0;
}

struct profile *compare_sides_read(const struct compare_runner *runner, enum side side,
				   struct pair_range pairs, GError **error)
{
	g_auto(GStrv) paths = list_paths(runner, side, pairs);
	struct profile *profile = load_files(paths, error);
	if (profile)
		clear_statuses(profile);
	return profile;
}

/* A region that was never entered must not pass as an improvement. */
static bool check_counted(struct profile *profile, const struct compare_command *command,
			  GError **error)
{
	uint32_t instructions = profile_find_metric(profile, "instructions");
	if (!instructions || samples_total(profile, instructions))
		return true;
	g_autoptr(GArray) gaps = gaps_list(profile);
	g_autoptr(GArray) sentences = gaps_describe(profile, gaps);
	const char *why = "check that it starts or toggles counting";
	if (sentences->len)
		why = gap_sentences_at(sentences, 0)->text;
	else if (profile_count(profile, PROFILE_NOTES) > 1)
		why = profile_note(profile, 1)->text;
	return error_set(error, 0, "nothing was counted in the %s command, %s: %s", command->role,
			 command->shown, why);
}

static struct profile *load_side(const struct compare_runner *runner, enum side side,
				 struct selection *selection, struct pair_range pairs,
				 GError **error)
{
	const struct compare_command *command = &runner->commands[side];
	g_auto(GStrv) paths = list_paths(runner, side, pairs);
	struct profile *profile = selection_load(selection, paths, NULL, error);
	if (!profile)
		return NULL;
	clear_statuses(profile);
	/* The user knows the command as typed, with its variables and without our shell. */
	table_for_each(id, &profile->tables[PROFILE_RUNS]) {
		struct run *run = profile_change(profile, PROFILE_RUNS, id);
		run->command = profile_string(profile, command->shown);
	}
	return check_counted(profile, command, error) ? profile : NULL;
}

bool compare_sides_init(struct compare_sides *sides, const struct compare_runner *runner,
			struct selection *selection, struct pair_range pairs, GError **error)
{
	*sides = (struct compare_sides){ .selection = selection,
					 .caveats = g_ptr_array_new_with_free_func(g_free) };
	struct profile *profiles[SIDE_COUNT];
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		profiles[side] = load_side(runner, side, selection, pairs, error);
		if (!profiles[side])
			return false;
	}
	align_images(profiles[SIDE_OLD], profiles[SIDE_NEW], sides->caveats);
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		sides->queries[side] =
			query_new(profiles[side], selection->metric, &selection->filter, error);
		g_prefix_error(error,
			       "cannot compare the %s command: ", runner->commands[side].role);
		if (!sides->queries[side])
			return false;
	}
	return true;
}

void compare_sides_deinit(struct compare_sides *sides)
{
	for (enum side side = 0; side < SIDE_COUNT; side++)
		g_clear_pointer(&sides->queries[side], query_free);
	if (sides->selection && sides->selection->profiles)
		g_ptr_array_set_size(sides->selection->profiles, 0);
	g_clear_pointer(&sides->caveats, g_ptr_array_unref);
}
