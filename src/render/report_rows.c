/* A report's rows as a table for people. */
#include <inttypes.h>
#include <string.h>

#include "query/vias.h"
#include "render/report.h"
#include "text/function_name.h"
#include "text/grid.h"
#include "text/text.h"
#include "text/units.h"

/* Deeper rows stay at this indentation and show their depth as a number. */
#define MAX_INDENT_DEPTH 48
#define MIN_INDENT_DEPTH 8
/* What a tree's other columns and a short name take of a terminal. */
#define TREE_OTHER_WIDTH 76
#define MIN_VIA_SHARE 0.05
/* What figures take beside a command. */
#define COMMAND_MARGIN 22
#define TREE_COMMAND_MARGIN 36
#define HOT_SHARE 0.2
#define WARM_SHARE 0.05
#define NOTABLE_GROWTH (4 << 20)
#define NOTABLE_GROWTH_DIVISOR 10

struct layout {
	const struct report *report;
	const struct rows *rows;
	struct grid *grid;
	bool has_self;	    /* owners have one cost */
	const char **files; /* by group: what tells it from others of its name and image, or NULL */
	char **commands;    /* by group, shortened; or NULL */
};

static void add_event_columns(struct grid *grid, const struct event_columns *columns)
{
	struct ratio ratio;
	for (size_t i = 0; columns && i < columns->count; i++) {
		if (i) {
			g_autofree char *heading = text_printable(columns->names[i]);
			grid_add_column(grid, heading, GRID_RIGHT);
			grid_add_column(grid, "", GRID_RIGHT);
		}
		if (ratio_find(columns->names, columns->count, i, &ratio))
			grid_add_column(grid, ratio.heading, GRID_RIGHT);
	}
}

static void add_event_costs(struct grid *grid, const struct event_columns *columns, uint32_t group)
{
	struct ratio ratio;
	for (size_t i = 0; columns && i < columns->count; i++) {
		int64_t cost = event_columns_get(columns, i, group).self;
		if (i) {
			grid_add(grid, cost ? INK_PLAIN : INK_DIM,
				 units_value(cost, columns->units[i]).text);
			grid_add(grid, cost ? INK_PLAIN : INK_DIM,
				 units_share(share_of(cost, columns->totals[i])).text);
		}
		if (ratio_find(columns->names, columns->count, i, &ratio))
			grid_add(grid, INK_PLAIN,
				 units_ratio((double)cost,
					     (double)event_columns_get(columns, ratio.denominator,
								       group)
						     .self,
					     ratio.is_share)
					 .text);
	}
}

static void add_columns(struct layout *layout)
{
	const struct rows *rows = layout->rows;
	enum grouping by = rows->groups->by;
	struct grid *grid = layout->grid;
	bool total_first = rows->view != VIEW_FLAT || !layout->has_self;
	grid_add_column(grid, total_first ? "total" : "self", GRID_RIGHT);
	grid_add_column(grid, "", GRID_RIGHT);
	grid_add_column(grid, total_first ? "self" : "total", GRID_RIGHT);
	grid_add_column(grid, "", GRID_RIGHT);
	add_event_columns(grid, layout->report->columns);
	grid_add_column(grid, "calls", GRID_RIGHT);
	grid_add_column(grid, "RSS first", GRID_RIGHT);
	grid_add_column(grid, "last", GRID_RIGHT);
	grid_add_column(grid, "highest", GRID_RIGHT);
	grid_add_column(grid, "growth", GRID_RIGHT);
	grid_add_column(grid, "pid", GRID_RIGHT);
	grid_add_column(grid, "tid", GRID_RIGHT);
	grid_add_column(grid, groups_heading(rows->groups), GRID_NAME);
	grid_add_column(grid, "function", GRID_NAME);
	grid_add_column(grid, by == BY_ADDRESS ? "line" : "image", GRID_NAME);
	grid_add_column(grid, "", GRID_NAME);
}

static void add_cost(struct layout *layout, int64_t cost, bool shown, bool heated)
{
	const struct query *query = layout->report->query;
	const char *unit = profile_metric(query->profile, query->metric)->unit;
	double share = share_of(cost, layout->report->summary->magnitude);
	enum ink ink = cost ? INK_PLAIN : INK_DIM;
	if (heated && share >= WARM_SHARE)
		ink = share >= HOT_SHARE ? INK_RED : INK_YELLOW;
	grid_add(layout->grid, ink,
		 shown ? units_signed(cost, unit, query_is_growth(query)).text : "");
	shown &= summary_has_shares(query, layout->report->summary);
	grid_add(layout->grid, ink, shown ? units_share(share).text : "");
}

static void add_id(struct grid *grid, int64_t id)
{
	char text[24] = "";
	if (id >= 0)
		snprintf(text, sizeof(text), "%" PRId64, id);
	grid_add(grid, INK_PLAIN, text);
}

static void add_rss(struct grid *grid, const struct rss_span *span)
{
	grid_add(grid, INK_PLAIN, span ? units_value(span->first, "bytes").text : "");
	grid_add(grid, INK_PLAIN, span ? units_value(span->last, "bytes").text : "");
	grid_add(grid, INK_PLAIN, span ? units_value(span->highest, "bytes").text : "");
	int64_t growth = span ? rss_growth(span) : 0;
	bool is_notable = growth > NOTABLE_GROWTH && growth > span->first / NOTABLE_GROWTH_DIVISOR;
	grid_add(grid, is_notable ? INK_YELLOW : INK_DIM,
		 span ? units_signed(growth, "bytes", true).text : "");
}

static void add_names(struct layout *layout, const struct cost_row *row, const char *indent)
{
	const struct groups *groups = layout->rows->groups;
	const struct group *group = groups_get(groups, row->group);
	g_autoptr(GString) name =
		g_string_new(layout->commands ? layout->commands[row->group] : group->name);
	if (layout->files[row->group] && *group->file)
		g_string_append_printf(name, " [%s]", layout->files[row->group]);
	if (row->recursive)
		g_string_append(name, " [recursive]");
	grid_add_indented(layout->grid, row->role == ROW_SUBJECT ? INK_BOLD : INK_PLAIN, indent,
			  name->str);
	bool named_after_function = groups->by == BY_LINE && !group->line;
	grid_add(layout->grid, INK_PLAIN, named_after_function ? "" : group->within);

	g_autofree char *line =
		group->line ? g_strdup_printf("%s:%u", group->file, group->line) : NULL;
	if (groups->by == BY_ADDRESS)
		grid_add(layout->grid, INK_DIM, line ? line : "");
	else
		grid_add(layout->grid, INK_DIM, groups->by == BY_IMAGE ? "" : group->image);
}

char *report_describe_via(const struct cost_row *row)
{
	double share = share_of(row->via_cost, row->self);
	if (!row->via || share < MIN_VIA_SHARE)
		return g_strdup("");
	g_autofree char *name = name_brief(row->via);
	if (share >= 1 - MIN_VIA_SHARE)
		return g_strconcat("via ", name, NULL);
	return g_strdup_printf("%.0f%% via %s", share * 100, name);
}

char *report_describe_aliases(const struct group *group)
{
	if (!group->aliases)
		return g_strdup("");
	g_auto(GStrv) aliases = g_strsplit(group->aliases, "\n", -1);
	g_autofree char *first = name_brief(aliases[0]);
	return aliases[1] ? g_strdup_printf("shared with %s and %u more", first,
					    g_strv_length(aliases) - 1)
			  : g_strconcat("shared with ", first, NULL);
}

static void add_row(struct layout *layout, const struct cost_row *row, const char *indent)
{
	const struct rows *rows = layout->rows;
	bool has_self = layout->has_self && !row->self_unknown;
	if (rows->view == VIEW_FLAT && layout->has_self) {
		add_cost(layout, row->self, true, true);
		add_cost(layout, row->total, true, false);
	} else {
		add_cost(layout, row->total, true, !layout->has_self);
		add_cost(layout, row->self, has_self && (row->self || rows->view != VIEW_TREE),
			 true);
	}
	add_event_costs(layout->grid, layout->report->columns, row->group);
	grid_add(layout->grid, INK_PLAIN, row->calls ? units_count(row->calls).text : "");
	add_rss(layout->grid, rows_find_rss(rows, row));
	struct owner_numbers numbers = report_owner_numbers(rows->groups, row->group);
	add_id(layout->grid, numbers.pid);
	add_id(layout->grid, numbers.tid);
	add_names(layout, row, indent);
	g_autofree char *via = report_describe_via(row);
	g_autofree char *shared = report_describe_aliases(groups_get(rows->groups, row->group));
	g_autofree char *remark = g_strconcat(shared, *shared && *via ? "; " : "", via, NULL);
	grid_add(layout->grid, INK_DIM, remark);
}

static bool *find_last_children(const struct rows *rows)
{
	bool *last = g_new(bool, rows->list->len);
	g_autofree bool *sibling_below = g_new0(bool, rows->list->len + 2);
	for (size_t i = rows->list->len; i--;) {
		uint32_t depth = rows_get(rows, i)->depth;
		last[i] = !sibling_below[depth];
		sibling_below[depth] = true;
		sibling_below[depth + 1] = false;
	}
	return last;
}

static void add_tree(struct layout *layout, size_t width)
{
	size_t limit = MAX_INDENT_DEPTH;
	if (width)
		limit = CLAMP((width - MIN(width, TREE_OTHER_WIDTH)) / 2, MIN_INDENT_DEPTH, limit);
	g_autofree bool *last = find_last_children(layout->rows);
	bool continues[MAX_INDENT_DEPTH + 1] = { 0 };
	g_autoptr(GString) indent = g_string_new(NULL);
	for (size_t i = 0; i < layout->rows->list->len; i++) {
		const struct cost_row *row = rows_get(layout->rows, i);
		g_string_truncate(indent, 0);
		for (uint32_t depth = 2; depth < row->depth && depth <= limit; depth++)
			g_string_append(indent, continues[depth] ? "│ " : "  ");
		if (row->depth > limit) {
			g_string_append_printf(indent, "%u ", row->depth);
		} else if (row->depth > 1) {
			g_string_append(indent, last[i] ? "└ " : "├ ");
			continues[row->depth] = !last[i];
		}
		add_row(layout, row, indent->str);
	}
}

static void add_callers(struct layout *layout)
{
	static const char *const labels[] = {
		[ROW_CALLER] = "  caller ",
		[ROW_SUBJECT] = "",
		[ROW_CALLEE] = "  callee ",
	};
	for (size_t i = 0; i < layout->rows->list->len; i++) {
		const struct cost_row *row = rows_get(layout->rows, i);
		if (i && row->subject != row[-1].subject)
			grid_add_line(layout->grid, INK_PLAIN, "");
		add_row(layout, row, labels[row->role]);
	}
}

static size_t command_width(const struct rows *rows, const struct terminal *terminal)
{
	size_t depth = 0;
	for (size_t i = 0; i < rows->list->len; i++)
		depth = MAX(depth, MIN(rows_get(rows, i)->depth, MAX_INDENT_DEPTH));
	return terminal_room(terminal, depth ? TREE_COMMAND_MARGIN + 2 * depth : COMMAND_MARGIN);
}

void report_print_rows(const struct report *report, const struct terminal *terminal)
{
	const struct rows *rows = report->rows;
	AUTO(grid) grid = grid_new();
	g_autofree const char **files = groups_find_telling_files(rows->groups);
	bool has_self = rows->view != VIEW_FLAT || !grouping_is_by_owner(rows->groups->by);
	g_auto(GStrv) commands =
		groups_shorten_commands(rows->groups, command_width(rows, terminal));
	struct layout layout = { report, rows, grid, has_self, files, commands };
	add_columns(&layout);
	if (rows->view == VIEW_TREE)
		add_tree(&layout, terminal->width);
	else if (rows->view == VIEW_CALLERS)
		add_callers(&layout);
	for (size_t i = 0; rows->view == VIEW_FLAT && i < rows->list->len; i++)
		add_row(&layout, rows_get(rows, i), "");

	if (rows->list->len)
		grid_print(grid, terminal);
	else if (!rows->hidden && rows->view == VIEW_CALLERS)
		terminal_line(terminal, INK_PLAIN,
			      "  Nothing to show: no stack with any cost has that function.");
	else if (!rows->hidden)
		terminal_line(
			terminal, INK_PLAIN,
			report->waits && report->waits->kinds->len
				? "  No sample of CPU time: the program ran too briefly for one."
				: "  Nothing to show: no samples have any cost.");
	if (rows->hidden) {
		g_autofree char *line = g_strdup_printf("  … and %s more, which --all shows",
							units_count((int64_t)rows->hidden).text);
		terminal_line(terminal, INK_DIM, line);
	}
}

void report_print_own(const struct report *report, const struct terminal *terminal)
{
	struct query own = *report->query;
	AUTO(rows) rows = vias_are_worth_adding(&own) ? vias_find_top_own(&own) : NULL;
	if (!rows)
		return;
	fputc('\n', terminal->out);
	terminal_line(
		terminal, INK_BOLD,
		own.estimated
			? "Your own code, with the libraries that it calls (--own; estimated from call arcs):"
			: "Your own code, with the libraries that it calls (--own):");
	report_print_rows(
		&(struct report){ .query = &own, .summary = &rows->summary, .rows = rows },
		terminal);
}
