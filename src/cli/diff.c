/* tally diff: shows what changed between two profiles. */
#include "cli/cli.h"
#include "cli/diff_options.h"
#include "cli/selection.h"
#include "query/align.h"

static GOptionContext *describe_options(char **jitter)
{
	const GOptionEntry entries[] = {
		{ "jitter", 0, 0, G_OPTION_ARG_FILENAME, jitter,
		  "How much the machine's speed varies between runs (10% for times)", "PERCENT" },
		{ 0 },
	};
	return cli_options_new(
		"OLD NEW",
		"Shows how the cost changed from one profile to another, in all and by function.\n"
		"It compares amounts, not shares, and marks with ~ what noise can explain.",
		"Exit status: 0 for a pass or with no --fail-over, 1 for a fail, 2 for an error,\n"
		"3 if the verdict is inconclusive.\n\n"
		"Examples:\n"
		"  tally diff profile.tally.old profile.tally\n"
		"  tally diff --fail-over 2% --format markdown main.tally branch.tally\n"
		"  tally diff --focus parse --sort total before.tally after.tally\n",
		entries);
}

static struct query *open_side(struct selection *selection, struct profile *profile,
			       const char *path, GError **error)
{
	struct query *query = query_new(profile, selection->metric, &selection->filter, error);
	g_prefix_error(error, "cannot compare %s: ", path);
	return query;
}

/* A run that did not start, or a mistyped filter, must not pass as an improvement. */
static bool check_measured(const struct diff *diff, const char *new_path, GError **error)
{
	const struct summary *old = &diff->old.summary;
	const struct summary *new = &diff->new.summary;
	const struct query *query = diff->new.query;
	if (!verdict_check_filters(diff, error))
		return false;
	/* A level of zero is a result: nothing is left. */
	if (old->unfiltered_total && !new->unfiltered_total && query->metric == 1 &&
	    query_rule(query) != METRIC_LEVEL)
		return error_set(
			error, 0,
			"cannot give a verdict: %s has no %s at all; check that its program ran",
			new_path, profile_metric(query->profile, query->metric)->name);
	return true;
}

int cli_diff(int argc, char **argv)
{
	SCOPED(diff_options) options = { 0 };
	SCOPED(selection) selection = { 0 };
	g_autofree char *jitter_text = NULL;
	double jitter = DIFF_CHOOSE_JITTER;
	g_autoptr(GOptionContext) parser = describe_options(&jitter_text);
	diff_options_add(&options, parser);
	selection_add_options(&selection, parser);
	g_autoptr(GError) error = NULL;
	if (!cli_options_parse(parser, &argc, &argv, &error) ||
	    !diff_options_understand(&options, &error) ||
	    !cli_parse_share("--jitter", jitter_text, &jitter, &error))
		return cli_fail(error);
	if (argc != 2) {
		cli_say("diff needs two profiles, OLD and NEW; see tally diff --help");
		return CLI_ERROR;
	}
	struct profile *before = selection_load(&selection, (char *[]){ argv[0], NULL }, &error);
	struct profile *after =
		before ? selection_load(&selection, (char *[]){ argv[1], NULL }, &error) : NULL;
	if (!after)
		return cli_fail(error);
	g_autoptr(GPtrArray) caveats = g_ptr_array_new_with_free_func(g_free);
	align_images(before, after, caveats);
	AUTO(query) old = open_side(&selection, before, argv[0], &error);
	AUTO(query) new = old ? open_side(&selection, after, argv[1], &error) : NULL;
	AUTO(diff) diff = new ? diff_new(old, new, options.by, jitter, &error) : NULL;
	selection_warn(&selection);
	if (!diff)
		return cli_fail(error);
	if (options.fail_over && !check_measured(diff, argv[1], &error))
		return cli_fail(error);
	enum verdict verdict =
		options.fail_over ? verdict_against(diff, options.limit) : VERDICT_NONE;
	return diff_options_print(&options, diff, caveats, verdict);
}
