/* tally diff: shows what changed between two profiles. */
#include "cli/options/diff.h"
#include "cli/cli.h"
#include "cli/options/selection.h"
#include "fleet/address.h"
#include "fleet/extent.h"
#include "query/diff/align.h"
#include "query/diff/shortfall.h"

struct side {
	char **labels;
	char *path;
	struct profile *profile;
	struct filter filter; /* a view of the selection's */
};

static void side_deinit(struct side *side)
{
	g_strfreev(side->labels);
}

static GOptionContext *describe_options(char **jitter, gboolean *scales, struct side *old,
					struct side *new)
{
	const GOptionEntry entries[] = {
		{ "jitter", 0, 0, G_OPTION_ARG_FILENAME, jitter,
		  "How much the machine's speed varies between runs (10% for times)", "PERCENT" },
		{ "old-label", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &old->labels,
		  "As --label, for OLD alone; one URL may then stand for both", "KEY=GLOB" },
		{ "new-label", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &new->labels, "The same for NEW",
		  "KEY=GLOB" },
		{ "scale", 0, 0, G_OPTION_ARG_NONE, scales,
		  "For stores: scale NEW to the time that OLD's hosts recorded", NULL },
		{ 0 },
	};
	return cli_options_new(
		"OLD NEW",
		"Shows how the cost changed from one profile to another, in all and by function.\n"
		"It compares amounts, not shares, and marks with ~ what noise can explain.",
		"Exit status: 0 for a pass or with no --fail-over, 1 for a fail, 2 for an error,\n"
		"3 if the verdict is inconclusive: noise or a gap in a profile could change it.\n\n"
		"Examples:\n"
		"  tally diff profile.tally.old profile.tally\n"
		"  tally diff --fail-over 2% --format markdown main.tally branch.tally\n"
		"  tally diff --focus parse --sort total before.tally after.tally\n"
		"  tally diff --old-label version=1.4 --new-label version=1.5 clickhouse+http://db\n",
		entries);
}

static bool load_side(struct selection *selection, struct side *side, char *path, GError **error)
{
	side->path = path;
	side->profile = selection_load(selection, (char *[]){ path, NULL }, side->labels, error);
	side->filter = selection->filter;
	return side->profile;
}

static struct query *open_side(const struct selection *selection, const struct side *side,
			       GError **error)
{
	struct query *query = query_new(side->profile, selection->metric, &side->filter, error);
	g_prefix_error(error, "cannot compare %s: ", side->path);
	return query;
}

/* A run that did not start must not pass as an improvement. */
static bool check_measured(const struct diff *diff, const char *new_path, GError **error)
{
	const struct query *query = diff->new.query;
	const char *metric = profile_metric(query->profile, query->metric)->name;
	if (!diff->old.summary.unfiltered_total || diff->new.summary.unfiltered_total)
		return true;
	AUTO(query) whole = query_new(query->profile, metric, NULL, error);
	return whole &&
	       (!shortfall_is_total(whole) ||
		error_set(
			error, 0,
			"cannot give a verdict: %s has no %s at all; check that its program ran, or add --ignore-warnings",
			new_path, metric));
}

int cli_diff(int argc, char **argv)
{
	SCOPED(diff_options) options = { .takes_labels = true };
	SCOPED(selection) selection = { 0 };
	SCOPED(side) before = { 0 };
	SCOPED(side) after = { 0 };
	g_autofree char *jitter_text = NULL;
	gboolean scales = false;
	double jitter = DIFF_CHOOSE_JITTER;
	g_autoptr(GOptionContext) parser = describe_options(&jitter_text, &scales, &before, &after);
	diff_options_add(&options, parser);
	selection_add_options(&selection, parser);
	g_autoptr(GError) error = NULL;
	if (!cli_options_parse(parser, &argc, &argv, &error) ||
	    !diff_options_understand(&options, &error) ||
	    !cli_parse_share("--jitter", jitter_text, &jitter, &error))
		return cli_fail(error);
	bool is_one_store = argc == 1 && (before.labels || after.labels) && address_is_url(argv[0]);
	if (argc != 2 && !is_one_store) {
		cli_say("diff needs two profiles, OLD and NEW; see tally diff --help");
		return CLI_ERROR;
	}
	selection_set_suggestions(&selection, argv);
	if (!selection_group(&selection, argv, options.by_text, diff_groupings, &error) ||
	    !load_side(&selection, &before, argv[0], &error) ||
	    !load_side(&selection, &after, argv[argc - 1], &error))
		return cli_fail(error);
	g_autoptr(GPtrArray) caveats = g_ptr_array_new_with_free_func(g_free);
	if (!scales)
		extent_compare(before.profile, after.profile, caveats);
	align_images(before.profile, after.profile, caveats);
	AUTO(query) old = open_side(&selection, &before, &error);
	AUTO(query) new = old ? open_side(&selection, &after, &error) : NULL;
	AUTO(diff) diff = new ? diff_new(old, new, options.by, jitter, &error) : NULL;
	selection_warn(&selection);
	if (!diff || (scales && !extent_scale(diff, caveats, &error)))
		return cli_fail(error);
	diff->is_scaled = scales;
	struct judgement judgement = { .verdict = VERDICT_NONE };
	if (options.fail_over) {
		judgement = verdict_judge(diff, &options.rules);
		/* A gap says better why a profile is empty. */
		bool is_explained =
			options.ignores_warnings || judgement.verdict == VERDICT_INCOMPLETE;
		if (!verdict_check_filters(diff, &error) ||
		    (!is_explained && !check_measured(diff, after.path, &error)))
			return cli_fail(error);
	}
	return diff_options_print(&options, diff, caveats, judgement);
}
