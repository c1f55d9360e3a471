#include "cli/report_locks.h"

#include "cli/cli.h"
#include "cli/options/selection.h"
#include "cli/options/width.h"
#include "render/caveats.h"
#include "render/report.h"
#include "render/waits.h"
#include "text/suggestion.h"
#include "text/units.h"

#define ORIGINS_IN_TEXT 3
#define ORIGINS_IN_DATA 20

static size_t count_shown(const GArray *locks, int64_t total, const struct row_limits *limits)
{
	size_t count = 0;
	while (count < MIN(locks->len, limits->max_count ?: SIZE_MAX) &&
	       share_reaches(wait_groups_at(locks, count)->total, total, limits->min_share))
		count++;
	return count;
}

static void print_text(const struct report *report, const GArray *locks, size_t count,
		       int64_t total)
{
	struct terminal terminal = width_terminal();
	report_print_heading(report, &terminal);
	locks_print(locks, count, &terminal);
	g_autofree char *rest = g_strdup_printf(
		"Locks have %s of the blocked time. Idle workers, and threads that spin, are not listed.",
		units_share(share_of(total, report->summary->total)).text);
	/* There, a filter of threads or stacks would choose among the wakers. */
	bool has_causes = profile_find_metric(report->query->profile, WAIT_CAUSED_METRIC) &&
			  !report->query->kept_threads && !query_filters_stacks(report->query);
	fputc('\n', terminal.out);
	terminal_line(&terminal, INK_DIM, rest);
	report_print_suggestion(&terminal,
				suggestion("report --tree -m %s",
					   has_causes && count ? WAIT_CAUSED_METRIC : "blocked"));
}

int report_locks(struct selection *selection, char *const *paths, enum report_format format,
		 const struct row_limits *limits)
{
	g_autoptr(GError) error = NULL;
	AUTO(query) query = selection_open(selection, paths, &error);
	if (query)
		query->shows_own = false; /* as origins do anyway */
	AUTO(wait_table) table = query ? wait_table_new(query) : NULL;
	if (query && !table)
		error_set(&error, 0,
			  "cannot list locks: the profile has no waits; record with --wall");
	if (!table)
		return cli_fail(error);
	query->metric = profile_find_metric(query->profile, "blocked");
	g_autoptr(GArray) locks = wait_groups_by_lock(
		query->profile, table, format == FORMAT_TEXT ? ORIGINS_IN_TEXT : ORIGINS_IN_DATA);
	int64_t total = 0;
	for (size_t i = 0; i < locks->len; i++)
		cost_add(&total, wait_groups_at(locks, i)->total);
	size_t count = count_shown(locks, total, limits);

	struct summary summary;
	summary_compute(query, &summary);
	selection_warn(selection);
	g_autoptr(GPtrArray) caveats = caveats_new(query, &summary);
	if (!table->has_causes)
		g_ptr_array_add(
			caveats,
			g_strdup(
				profile_find_metric(query->profile, WAIT_CAUSED_METRIC)
					? "Holders are not matched with locks in an import or a store; -m caused-wait shows them."
					: "Holders are not known: record as root to see who ends each wait."));
	const struct report report = { .query = query, .summary = &summary, .caveats = caveats };
	if (format == FORMAT_JSON) {
		g_autoptr(json_t) head = report_json_head(&report);
		locks_print_json(locks, count, head, stdout);
	} else if (format == FORMAT_CSV) {
		cli_say_all("", caveats);
		locks_print_csv(locks, count, stdout);
	} else {
		print_text(&report, locks, count, total);
	}
	return cli_finish_output(CLI_SUCCESS);
}
