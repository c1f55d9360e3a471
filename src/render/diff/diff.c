#include "render/diff/diff.h"

#include <string.h>

#include "profile/machines.h"
#include "query/diff/repeats.h"
#include "query/titles.h"
#include "render/caveats.h"
#include "render/diff/verdict.h"
#include "render/report.h"
#include "text/grid.h"
#include "text/short_names.h"
#include "text/text.h"
#include "text/units.h"

/* Beyond this, "2.00x" says more than "+100.0%". */
#define LARGE_RATIO 1.5
#define NOISE_LEGEND "~ marks a change that is within the noise."
#define COMMAND_MARGIN 64 /* what the figures take beside a command */
#define NUMBER_COLUMNS 6

static const char *const headings[NUMBER_COLUMNS] = {
	"old self", "new self", "change", "", "change in total", "",
};

static GPtrArray *side_caveats(const struct diff *diff, const struct diff_side *side)
{
	struct summary summary = side->summary;
	/* The kernel's total does include that time, as describe_repeats() says. */
	if (diff->repeats.from_kernel)
		summary.unsampled_ns = 0;
	GPtrArray *caveats = caveats_new(side->query, &summary);
	if (side->rows->upper_bounds)
		caveats_add_upper_bounds(caveats);
	return caveats;
}

static char *describe_repeats(const struct diff *diff)
{
	GString *text = g_string_new(NULL);
	if (diff->repeats.rows_are_of_one)
		g_string_printf(
			text, "The total is the mean of %zu runs of each, and the rows are of one",
			diff->repeats.count);
	else
		g_string_printf(text, "The total and the rows are means of %zu runs of each",
				diff->repeats.count);
	if (diff->repeats.from_kernel)
		g_string_append(text,
				"; the total is timed by the kernel, and the rows are sampled");
	if (diff->repeats.from_kernel &&
	    (diff->old.summary.unsampled_ns || diff->new.summary.unsampled_ns))
		g_string_append(text, ", in user space only");
	return g_string_free(g_string_append_c(text, '.'), false);
}

/* Empty unless all runs were on one kind. */
static const char *side_machine(const struct diff_side *side)
{
	const struct profile *profile = side->query->profile;
	const char *machine = "";
	table_for_each(run, &profile->tables[PROFILE_RUNS]) {
		if (run > 1 && !g_str_equal(machine, machine_of_run(profile, run)))
			return "";
		machine = machine_of_run(profile, run);
	}
	return machine;
}

static void note_machines(const struct diff *diff, GPtrArray *caveats)
{
	const char *old = side_machine(&diff->old), *new = side_machine(&diff->new);
	if (*old && *new && !g_str_equal(old, new))
		g_ptr_array_add(
			caveats,
			g_strdup_printf(
				"The old profile is from %s and the new one from %s, so the processor is part of each change.",
				old, new));
}

void diff_add_caveats(const struct diff *diff, GPtrArray *caveats)
{
	g_autoptr(GPtrArray) old = side_caveats(diff, &diff->old);
	g_autoptr(GPtrArray) new = side_caveats(diff, &diff->new);
	note_machines(diff, caveats);
	if (diff->same_work && change_amount(&diff->whole))
		g_ptr_array_add(
			caveats,
			g_strdup_printf(
				"The builds, arguments and shares are the same, so up to %g%% is put down to the machine; see --jitter.",
				diff->jitter * 100));
	if (diff->repeats.count)
		g_ptr_array_add(caveats, describe_repeats(diff));
	for (size_t i = 0; i < old->len; i++) {
		bool shared =
			g_ptr_array_find_with_equal_func(new, old->pdata[i], g_str_equal, NULL);
		g_ptr_array_add(caveats, g_strconcat(shared ? "" : "Old: ", old->pdata[i], NULL));
	}
	for (size_t i = 0; i < new->len; i++) {
		if (!g_ptr_array_find_with_equal_func(old, new->pdata[i], g_str_equal, NULL))
			g_ptr_array_add(caveats, g_strconcat("New: ", new->pdata[i], NULL));
	}
}

static const char *unit_of(const struct diff *diff)
{
	return profile_metric(diff->new.query->profile, diff->new.query->metric)->unit;
}

static bool is_marked(const struct change *change)
{
	return change_amount(change) && change_is_noise(change);
}

static struct number_text amount_text(const struct change *change, const char *unit)
{
	int64_t amount = change_amount(change);
	struct number_text out;
	g_snprintf(out.text, sizeof(out.text), "%s%s%s", is_marked(change) ? "~" : "",
		   amount > 0 ? "+" : "", units_value(amount, unit).text);
	return out;
}

static struct number_text percent_text(const struct change *change)
{
	double percent = 100 * (double)change_amount(change) / __builtin_fabs((double)change->old);
	struct number_text out;
	g_snprintf(out.text, sizeof(out.text), "%+.*f%%", __builtin_fabs(percent) < 0.995 ? 2 : 1,
		   percent);
	return out;
}

static struct number_text relative_text(const struct change *change, const struct diff_row *row)
{
	if (!change_amount(change))
		return (struct number_text){ "" };
	if (!change->old)
		return row->old ? (struct number_text){ "from 0" } : (struct number_text){ "new" };
	if (!row->new)
		return (struct number_text){ "gone" };
	double ratio = share_of(change->new, change->old);
	if (ratio < LARGE_RATIO)
		return percent_text(change);
	struct number_text out;
	g_snprintf(out.text, sizeof(out.text), "%.*fx", ratio < 9.995 ? 2 : 0, ratio);
	return out;
}

static void row_numbers(const struct diff_row *row, const char *unit,
			struct number_text numbers[NUMBER_COLUMNS])
{
	numbers[0] = units_value(row->self.old, unit);
	numbers[1] = units_value(row->self.new, unit);
	numbers[2] = amount_text(&row->self, unit);
	numbers[3] = relative_text(&row->self, row);
	numbers[4] = amount_text(&row->total, unit);
	numbers[5] = relative_text(&row->total, row);
}

static int64_t as_cost(double amount)
{
	return (int64_t)CLAMP(amount, -9e18, 9e18);
}

static struct number_text interval_end_text(const struct diff *diff, double change)
{
	struct change end = { .old = diff->whole.old, .new = diff->whole.old };
	cost_add(&end.new, as_cost(change));
	return end.old > 0 && !diff_may_be_negative(diff) ? percent_text(&end)
							  : amount_text(&end, unit_of(diff));
}

static void append_noise(GString *text, const struct diff *diff)
{
	const struct change *whole = &diff->whole;
	struct number_text margin = units_value(as_cost(whole->noise), unit_of(diff));
	g_string_append_printf(text, ", %s the noise of ",
			       change_is_noise(whole) ? "within" : "beyond");
	if (whole->noise <= (double)whole->old || diff_may_be_negative(diff))
		g_string_append_printf(text, "±%s", margin.text);
	else
		g_string_append_printf(text, "%s to +%s",
				       units_value(-whole->old, unit_of(diff)).text, margin.text);
}

static char *describe_whole(const struct diff *diff)
{
	struct change whole = { diff->whole.old, diff->whole.new, 0 };
	const char *unit = unit_of(diff);
	GString *text = g_string_new(NULL);
	g_string_printf(text, "Total: %s → %s, ", units_value(whole.old, unit).text,
			units_value(whole.new, unit).text);
	bool has_changed = change_amount(&whole);
	g_string_append(text, has_changed ? amount_text(&whole, unit).text : "no change");
	if (has_changed && whole.old > 0 && whole.new >= 0)
		g_string_append_printf(text, " (%s, %.2fx)", percent_text(&whole).text,
				       share_of(whole.new, whole.old));
	if (diff->repeats.count && diff->whole.noise > 0)
		g_string_append_printf(text, ", %g%% interval %s to %s", REPEATS_CONFIDENCE * 100,
				       interval_end_text(diff, repeats_low(diff)).text,
				       interval_end_text(diff, repeats_high(diff)).text);
	else if (has_changed && diff->whole.noise > 0)
		append_noise(text, diff);
	return g_string_free(text, false);
}

static const struct diff_row *row_at(const struct diff *diff, size_t index)
{
	return &g_array_index(diff->rows, struct diff_row, index);
}

/* What the table leaves unsaid; may be empty. */
static char *describe_table(const struct diff *diff)
{
	bool noisy = false;
	for (size_t i = 0; i < diff->rows->len; i++)
		noisy |= is_marked(&row_at(diff, i)->self) || is_marked(&row_at(diff, i)->total);
	GString *text = g_string_new(diff->rows->len || diff->hidden ? "" : "Nothing changed.");
	if (diff->hidden)
		g_string_append_printf(text, "… and %s more, which --all shows. ",
				       units_count((int64_t)diff->hidden).text);
	return g_strchomp(g_string_free(g_string_append(text, noisy ? NOISE_LEGEND : ""), false));
}

static enum ink ink_of(const struct change *change)
{
	if (!change_amount(change) || change_is_noise(change))
		return INK_DIM;
	return change_amount(change) > 0 ? INK_RED : INK_GREEN;
}

/* As in a report, with the file where several functions have the name. */
static char **name_rows(const struct diff *diff, size_t command_width)
{
	const struct groups *groups[] = { diff->old.rows->groups, diff->new.rows->groups };
	g_autofree const char **old_files = groups_find_telling_files(groups[0]);
	g_autofree const char **new_files = groups_find_telling_files(groups[1]);
	char **names = g_new0(char *, diff->rows->len + 1);
	for (size_t i = 0; i < diff->rows->len; i++) {
		const struct diff_row *row = row_at(diff, i);
		const struct group *group = diff_row_group(row);
		const char *file = row->new ? new_files[group - groups_get(groups[1], 0)]
					    : old_files[group - groups_get(groups[0], 0)];
		names[i] = file && *file ? g_strdup_printf("%s [%s]", group->name, file)
					 : g_strdup(group->name);
	}
	if (groups[1]->by != BY_COMMAND)
		return names;
	g_auto(GStrv) whole = names;
	return titles_shorten((const char *const *)whole, diff->rows->len, command_width);
}

static void print_table(const struct diff *diff, const struct terminal *terminal)
{
	enum grouping by = diff->new.rows->groups->by;
	AUTO(grid) grid = grid_new();
	for (size_t column = 0; column < NUMBER_COLUMNS; column++)
		grid_add_column(grid, headings[column], GRID_RIGHT);
	grid_add_column(grid, groups_heading(diff->new.rows->groups), GRID_NAME);
	grid_add_column(grid, "image", GRID_NAME);
	grid_add_column(grid, "", GRID_NAME);
	g_auto(GStrv) names = name_rows(diff, terminal_room(terminal, COMMAND_MARGIN));
	for (size_t i = 0; i < diff->rows->len; i++) {
		const struct diff_row *row = row_at(diff, i);
		struct number_text numbers[NUMBER_COLUMNS];
		row_numbers(row, unit_of(diff), numbers);
		const enum ink inks[] = { INK_PLAIN, ink_of(&row->self), ink_of(&row->total) };
		for (size_t column = 0; column < NUMBER_COLUMNS; column++)
			grid_add(grid, inks[column / 2], numbers[column].text);
		grid_add(grid, INK_PLAIN, names[i]);
		grid_add(grid, INK_DIM, by == BY_IMAGE ? "" : diff_row_group(row)->image);
		g_autofree char *via = report_describe_via(row->costs);
		grid_add(grid, INK_DIM, via);
	}
	grid_print(grid, terminal);
}

static char *describe_side(const struct diff_side *side, const struct terminal *terminal)
{
	size_t width = terminal->width - MIN(terminal->width, strlen("- Old: ``"));
	return report_headline(side->query, &side->summary, width);
}

static void print_side(const char *label, const struct diff_side *side,
		       const struct terminal *terminal)
{
	g_autofree char *headline = describe_side(side, terminal);
	fputs(label, terminal->out);
	terminal_line_from(terminal, strlen(label), INK_PLAIN, headline);
}

void diff_print_text(const struct diff_report *report, const struct terminal *terminal)
{
	const struct diff *diff = report->diff;
	print_side("Old: ", &diff->old, terminal);
	print_side("New: ", &diff->new, terminal);
	for (size_t i = 0; i < report->caveats->len; i++)
		terminal_line(terminal, INK_YELLOW, report->caveats->pdata[i]);
	g_autofree char *whole = describe_whole(diff);
	fputc('\n', terminal->out);
	terminal_line(terminal, INK_BOLD, whole);
	fputc('\n', terminal->out);

	if (diff->rows->len)
		print_table(diff, terminal);
	g_autofree char *remark = describe_table(diff);
	if (*remark) {
		fputs("  ", terminal->out);
		terminal_line_from(terminal, 2, INK_DIM, remark);
	}
	if (report->judgement.verdict == VERDICT_NONE)
		return;
	g_autofree char *verdict = diff_verdict_sentence(report);
	fputc('\n', terminal->out);
	terminal_line(terminal, diff_verdict_ink(report->judgement.verdict), verdict);
}

/* Inside a code span nothing is markup but a table's bar and a run of backticks as long as ours. */
static void print_code(const char *text, bool in_table, FILE *out)
{
	g_autofree char *printable = text_printable(text);
	g_autoptr(GString) code = g_string_new(printable);
	g_string_replace(code, "`", "\\x60", 0);
	if (in_table) {
		g_string_replace(code, "\\|", "\\x5c|", 0);
		g_string_replace(code, "|", "\\|", 0);
	}
	if (code->len)
		fprintf(out, "`%s`", code->str);
}

static void print_prose(const char *text, FILE *out)
{
	g_autofree char *printable = text_printable(text);
	for (const char *at = printable; *at; at++)
		fprintf(out, "%s%c", strchr("\\`*_[]<>&|~#!$@", *at) ? "\\" : "", *at);
}

static void print_markdown_table(const struct diff *diff, const struct terminal *terminal)
{
	FILE *out = terminal->out;
	fprintf(out, "\n| %s | image |", groups_heading(diff->new.rows->groups));
	for (size_t column = 0; column < NUMBER_COLUMNS; column++)
		fprintf(out, " %s |", headings[column]);
	fputs("\n|---|---|--:|--:|--:|--:|--:|--:|\n", out);
	size_t width = terminal->width ? terminal->width / 2 : SIZE_MAX;
	g_auto(GStrv) names = name_rows(diff, width);
	AUTO(short_names) shortened = short_names_new(NAMES_AS_FIT);
	for (size_t i = 0; i < diff->rows->len; i++) {
		g_autofree char *via = report_describe_via(row_at(diff, i)->costs);
		short_names_add(shortened, names[i], width);
		short_names_add(shortened, via, width / 2);
		short_names_add(shortened, diff_row_group(row_at(diff, i))->image, width / 2);
	}
	for (size_t i = 0; i < diff->rows->len; i++) {
		const struct diff_row *row = row_at(diff, i);
		fputs("| ", out);
		print_code(short_names_get(shortened, names[i], width), true, out);
		g_autofree char *via = report_describe_via(row->costs);
		fputs(*via ? " " : "", out);
		print_code(short_names_get(shortened, via, width / 2), true, out);
		fputs(" | ", out);
		print_code(short_names_get(shortened, diff_row_group(row)->image, width / 2), true,
			   out);
		struct number_text numbers[NUMBER_COLUMNS];
		row_numbers(row, unit_of(diff), numbers);
		for (size_t column = 0; column < NUMBER_COLUMNS; column++)
			fprintf(out, " | %s", numbers[column].text);
		fputs(" |\n", out);
	}
}

void diff_print_markdown(const struct diff_report *report, const struct terminal *terminal)
{
	FILE *out = terminal->out;
	const struct diff *diff = report->diff;
	g_autofree char *whole = describe_whole(diff);
	fprintf(out, "**%s**\n\n", whole);
	if (report->judgement.verdict != VERDICT_NONE) {
		g_autofree char *verdict = diff_verdict_sentence(report);
		fprintf(out, "%s\n\n", verdict);
	}
	const struct diff_side *sides[] = { &diff->old, &diff->new };
	for (size_t i = 0; i < G_N_ELEMENTS(sides); i++) {
		g_autofree char *headline = describe_side(sides[i], terminal);
		fputs(i ? "- New: " : "- Old: ", out);
		print_code(headline, false, out);
		fputc('\n', out);
	}
	for (size_t i = 0; i < report->caveats->len; i++) {
		fputs("- ", out);
		print_prose(report->caveats->pdata[i], out);
		fputc('\n', out);
	}
	if (diff->rows->len)
		print_markdown_table(diff, terminal);
	g_autofree char *remark = describe_table(diff);
	if (*remark)
		fprintf(out, "\n%s\n", remark);
	struct query queries[2];
	AUTO(diff) own = diff_of_own_code(diff, queries);
	if (!own)
		return;
	fprintf(out, "\nYour own code, with the libraries that it calls%s:\n",
		own->new.query->estimated ? " (estimated from call arcs)" : "");
	print_markdown_table(own, terminal);
}
