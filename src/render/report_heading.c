/* The lines above a report's rows. */
#include <string.h>

#include "profile/series.h"
#include "query/span_choice.h"
#include "render/report.h"
#include "text/text.h"
#include "text/units.h"
#include "text/wall_clock.h"

#define SEPARATOR " · "
#define MIN_COMMAND_WIDTH 24

static void append_moment(GString *line, const char *preposition, const struct query *query,
			  uint32_t mark, int64_t time)
{
	const char *name = profile_mark(query->profile, mark)->name;
	g_string_append_printf(line, " %s ", preposition);
	g_autofree char *date =
		series_of(query->profile)
			? wall_clock_format(
				  profile_first_run(query->profile)->start_ns / 1000 + time, false)
			: NULL;
	if (date)
		g_string_append(line, date);
	else if (*name)
		g_string_append_printf(line, "mark %s", name);
	else if (mark)
		g_string_append_printf(line, "mark %u", mark);
	else
		g_string_append(line, units_value(time * 1000, "ns").text);
}

static void append_range(GString *line, const struct query *query)
{
	bool level = query_rule(query) == METRIC_LEVEL;
	bool has_start = query->since != INT64_MIN;
	if (has_start)
		append_moment(line, "from", query, query->since_mark, query->since);
	if (query->until != INT64_MAX)
		append_moment(line,
			      has_start ? "to"
			      : level	? "at"
					: "up to",
			      query, query->until_mark, query->until);
	else if (has_start)
		g_string_append(line, " to the end");
}

static void append_total(GString *line, const struct query *query, const struct summary *summary)
{
	const struct metric *metric = profile_metric(query->profile, query->metric);
	g_string_append_printf(
		line, "%s %s",
		units_signed(summary->total, metric->unit, query_is_growth(query)).text,
		g_str_equal(metric->name, "cpu") ? "CPU" : metric->name);
	if (summary->processes > 1)
		g_string_append_printf(line, " as the sum of %u separate peaks",
				       summary->processes);
	g_autofree char *spans = query->spans ? span_choice_describe(query->spans) : NULL;
	if (spans && metric->rule != METRIC_PEAK)
		g_string_append_printf(line, " in %s", spans);
	if (metric->rule != METRIC_PEAK)
		append_range(line, query);
	/* The level at the end is no whole of which an earlier one is a part. */
	bool other_moment = metric->rule == METRIC_LEVEL && query_filters_time(query);
	/* Nor are the files of a daemon that happen to reach into the range. */
	other_moment |= series_of(query->profile) && query_filters_time(query);
	if (summary->total != summary->unfiltered_total && !other_moment)
		g_string_append_printf(line, " (filtered from %s)",
				       units_value(summary->unfiltered_total, metric->unit).text);
}

/* The setting's value if all runs agree on it, else NULL. */
static const char *common_setting(const struct profile *profile, const char *name)
{
	const char *value = NULL;
	g_autofree bool *is_settled = g_new0(bool, profile_count(profile, PROFILE_RUNS));
	/* A run's latest value holds: the timer capture learns its real rate at the end. */
	for (uint32_t id = profile_count(profile, PROFILE_SETTINGS); --id;) {
		const struct setting *setting = profile_setting(profile, id);
		if (!g_str_equal(setting->name, name) || is_settled[setting->run])
			continue;
		if (value && value != setting->value)
			return NULL;
		value = setting->value;
		is_settled[setting->run] = true;
	}
	return value;
}

static void append_samples(GString *line, const struct query *query, const struct summary *summary)
{
	const struct metric *metric = profile_metric(query->profile, query->metric);
	if (!metric->sampled)
		return;
	if (summary->sample_bytes) {
		g_string_append_printf(line, SEPARATOR "estimated from a sample every %s",
				       units_value(summary->sample_bytes, "bytes").text);
		return;
	}
	if (!g_str_equal(metric->name, "samples"))
		g_string_append_printf(line, SEPARATOR "%s sample%s",
				       units_count(summary->samples).text,
				       summary->samples == 1 ? "" : "s");
	const char *frequency = common_setting(query->profile, "frequency");
	if (frequency && (g_str_equal(metric->name, "cpu") || g_str_equal(metric->name, "samples")))
		g_string_append_printf(line, " at %s Hz", frequency);
	if (summary->lost)
		g_string_append_printf(line, ", %s lost", units_count(summary->lost).text);
}

static void append_stacks(GString *line, const struct query *query, const struct summary *summary)
{
	if (query->estimated)
		g_string_append(line, SEPARATOR "stacks estimated");
	else if (query->has_estimated_lines)
		g_string_append(line, SEPARATOR "lines estimated");
	else if (query->has_estimated_inlining)
		g_string_append(line, SEPARATOR "inlined calls estimated");
	else if (query_call_data(query) != CALLS_AS_STACKS)
		g_string_append(line, SEPARATOR "from call arcs");
	else if (summary->truncated && !summary_has_shares(query, summary))
		g_string_append(line, SEPARATOR "some stacks truncated");
	else if (summary->truncated)
		g_string_append_printf(
			line, SEPARATOR "%s of stacks truncated",
			units_share(share_of(summary->truncated, summary->total)).text);
	else if (summary->magnitude)
		g_string_append(line, SEPARATOR "all stacks complete");
}

char *report_facts(const struct query *query, const struct summary *summary)
{
	g_autoptr(GString) line = g_string_new(NULL);
	uint32_t runs = profile_count(query->profile, PROFILE_RUNS) - 1;
	if (runs > 1)
		g_string_append_printf(line, "%u runs merged" SEPARATOR, runs);
	append_total(line, query, summary);
	if (query->shows_own)
		g_string_append(line, " charged to own code");
	append_samples(line, query, summary);
	append_stacks(line, query, summary);
	return text_printable(line->str);
}

const char *report_command(const struct profile *profile)
{
	const char *command = profile_last_run(profile)->command;
	table_for_each(id, &profile->tables[PROFILE_RUNS])
		command = profile_run(profile, id)->command == command ? command : "";
	return command;
}

char *report_headline(const struct query *query, const struct summary *summary, size_t width)
{
	g_autofree char *facts = report_facts(query, summary);
	const char *command = report_command(query->profile);
	if (!*command)
		return g_steal_pointer(&facts);
	g_autofree char *printable = text_printable(command);
	size_t taken = terminal_width_of(facts) + terminal_width_of(SEPARATOR);
	size_t room = width ? MAX(width - MIN(taken, width), MIN_COMMAND_WIDTH) : SIZE_MAX;
	g_autofree char *start = terminal_cut_end(printable, room);
	return g_strconcat(start, SEPARATOR, facts, NULL);
}

static void print_other_totals(const struct event_columns *columns, const struct terminal *terminal)
{
	g_autoptr(GString) line = g_string_new("Beside it, as self costs: ");
	for (size_t i = 1; i < columns->count; i++)
		g_string_append_printf(line, "%s%s %s", i > 1 ? SEPARATOR : "",
				       units_value(columns->totals[i], columns->units[i]).text,
				       columns->names[i]);
	terminal_line(terminal, INK_PLAIN, line->str);
}

void report_print_heading(const struct report *report, const struct terminal *terminal)
{
	g_autofree char *headline =
		report_headline(report->query, report->summary, terminal->width);
	terminal_line(terminal, INK_BOLD, headline);
	if (report->columns)
		print_other_totals(report->columns, terminal);
	for (size_t i = 0; i < report->caveats->len; i++)
		terminal_line(terminal, INK_YELLOW, report->caveats->pdata[i]);
	fputc('\n', terminal->out);
}
