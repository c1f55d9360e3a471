#include "cli/compare_result.h"

#include <string.h>

#include "formats/load.h"
#include "profile/samples.h"
#include "profile/writer.h"
#include "query/align.h"
#include "query/repeats.h"
#include "query/verdict.h"
#include "target/output_file.h"

#define LEFT_DESCENDANTS "descendants of the command still run"

static char **paths_of(const struct side_runs *runs)
{
	return (char **)runs->paths->pdata;
}

/* A region that was never entered must not pass as an improvement. */
static bool check_counted(struct profile *profile, const struct compare_command *command,
			  const struct side_runs *runs, GError **error)
{
	uint32_t instructions = profile_find_metric(profile, "instructions");
	if (!instructions || samples_total(profile, instructions))
		return true;
	return error_set(error, 0, "nothing was counted in the %s command, %s: %s", command->role,
			 command->text,
			 runs->messages->len ? (const char *)runs->messages->pdata[0]
					     : "check that it starts or toggles counting");
}

static struct profile *load_side(const struct compare_runner *runner, enum side side,
				 struct selection *selection, GError **error)
{
	const struct compare_command *command = &runner->commands[side];
	struct profile *profile = selection_load(selection, paths_of(&runner->sides[side]), error);
	if (!profile || !check_counted(profile, command, &runner->sides[side], error))
		return NULL;
	/* The user knows the command as typed, with its variables and without our shell. */
	table_for_each(id, &profile->tables[PROFILE_RUNS]) {
		struct run *run = profile_change(profile, PROFILE_RUNS, id);
		run->command = profile_string(profile, command->text);
	}
	return profile;
}

static bool open_queries(struct compare_result *result, const struct compare_runner *runner,
			 struct selection *selection, GError **error)
{
	struct profile *profiles[SIDE_COUNT];
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		profiles[side] = load_side(runner, side, selection, error);
		if (!profiles[side])
			return false;
	}
	align_images(profiles[SIDE_OLD], profiles[SIDE_NEW], result->caveats);
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		result->queries[side] =
			query_new(profiles[side], selection->metric, &selection->filter, error);
		g_prefix_error(error,
			       "cannot compare the %s command: ", runner->commands[side].role);
		if (!result->queries[side])
			return false;
	}
	return true;
}

/* The kernel's account is to the microsecond and misses nothing, but no filter can divide it. */
static bool kernel_can_tell(const struct query *query)
{
	return g_str_equal(profile_metric(query->profile, query->metric)->name, "cpu") &&
	       !query_filters_anything(query);
}

static void apply_repeats(struct compare_result *result, const struct compare_runner *runner)
{
	bool from_kernel = kernel_can_tell(result->queries[SIDE_NEW]);
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		const GArray *times = runner->sides[side].cpu_times;
		result->totals[side] =
			from_kernel ? g_memdup2(times->data, times->len * sizeof(int64_t))
				    : repeats_totals(result->queries[side]);
	}
	repeats_apply(result->diff, &(struct repeats){ runner->pairs, result->totals[SIDE_OLD],
						       result->totals[SIDE_NEW], from_kernel });
}

static bool is_note(const struct profile *profile, const char *text)
{
	table_for_each(id, &profile->tables[PROFILE_NOTES]) {
		if (g_str_equal(profile_note(profile, id)->text, text))
			return true;
	}
	return false;
}

static void add_caveat(GPtrArray *caveats, const char *message)
{
	g_autofree char *sentence =
		g_strconcat(message, g_str_has_suffix(message, ".") ? "" : ".", NULL);
	*sentence = g_ascii_toupper(*sentence);
	if (!g_ptr_array_find_with_equal_func(caveats, sentence, g_str_equal, NULL))
		g_ptr_array_add(caveats, g_steal_pointer(&sentence));
}

/*
 * A recorder's warnings are both said and kept as notes, which the report shows. What it only says
 * is about the machine, such as which capture it may use.
 */
static void weigh_messages(struct compare_result *result, struct diff_side *side,
			   const struct side_runs *runs, const char *role)
{
	bool has_left_descendants = runs->has_left_descendants;
	for (size_t i = 0; i < runs->messages->len; i++) {
		const char *message = runs->messages->pdata[i];
		if (g_str_has_prefix(message, LEFT_DESCENDANTS))
			has_left_descendants = true;
		else if (is_note(side->query->profile, message))
			side->is_doubted |= !result->diff->repeats.from_kernel;
		else
			add_caveat(result->caveats, message);
	}
	side->is_doubted |= has_left_descendants;
	if (has_left_descendants)
		g_ptr_array_add(
			result->caveats,
			g_strdup_printf(
				"The %s command left processes running; --wait would measure them to their end.",
				role));
}

struct compare_result *compare_result_new(const struct compare_runner *runner,
					  struct selection *selection, enum grouping by,
					  GError **error)
{
	AUTO(compare_result) result = g_new0(struct compare_result, 1);
	result->selection = selection;
	result->caveats = g_ptr_array_new_with_free_func(g_free);
	if (!open_queries(result, runner, selection, error))
		return NULL;
	struct diff *diff = result->diff =
		diff_new(result->queries[SIDE_OLD], result->queries[SIDE_NEW], by, 0, error);
	if (!diff || !verdict_check_filters(diff, error))
		return NULL;
	if (runner->pairs > 1)
		apply_repeats(result, runner);
	for (enum side side = 0; side < SIDE_COUNT; side++)
		weigh_messages(result, side == SIDE_OLD ? &diff->old : &diff->new,
			       &runner->sides[side], runner->commands[side].role);
	return g_steal_pointer(&result);
}

void compare_result_free(struct compare_result *result)
{
	g_clear_pointer(&result->diff, diff_free);
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		g_clear_pointer(&result->queries[side], query_free);
		g_free(result->totals[side]);
	}
	if (result->selection->profiles)
		g_ptr_array_set_size(result->selection->profiles, 0);
	g_ptr_array_unref(result->caveats);
	g_free(result);
}

static bool merge_into(const char *path, char *const *sources, GError **error)
{
	AUTO(profile) profile = load_files(sources, error);
	SCOPED(output_file) file = { .fd = -1 };
	if (!profile || !output_file_init(&file, path, error))
		return false;
	AUTO(profile_writer) writer = profile_writer_new(profile, file.fd, path);
	return profile_writer_finish(writer, error) && output_file_publish(&file, error);
}

bool compare_result_keep(const struct compare_runner *runner, const char *folder, GError **error)
{
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		g_autofree char *path =
			g_strdup_printf("%s/%s.tally", folder, runner->commands[side].role);
		if (!merge_into(path, paths_of(&runner->sides[side]), error))
			return false;
	}
	return true;
}
