/* The default report: two flat tables, then each function between its callers and its callees. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "compat/igprof/report.h"
#include "text/text.h"

#define RULE "----------------------------------------------------------------------"
#define MIN_WIDTH 8
#define BLOCKS_PER_HEADING 10

struct page {
	const struct igprof_graph *graph;
	const struct igprof_columns *columns;
	int value_width;
	int count_width;
};

static struct igprof_figure with_separators(const char *number)
{
	struct igprof_figure figure = { 0 };
	char *out = figure.text;
	for (const char *next = number, *point = strchrnul(number, '.'); *next; next++) {
		*out++ = *next;
		if (g_ascii_isdigit(*next) && point - next > 1 && (point - next) % 3 == 1)
			*out++ = '\'';
	}
	return figure;
}

static struct igprof_figure format_count(int64_t count)
{
	char number[24];
	g_snprintf(number, sizeof(number), "%" PRId64, count);
	return with_separators(number);
}

struct igprof_figure igprof_format_value(const struct igprof_tree *tree, int64_t value)
{
	if (!tree->tick_ns)
		return format_count(value);
	char number[32];
	g_snprintf(number, sizeof(number), "%.2f", (double)value * (double)tree->tick_ns / 1e9);
	return with_separators(number);
}

static struct igprof_figure value_of(const struct page *page, const struct igprof_cost *cost)
{
	return igprof_format_value(page->graph->tree, igprof_net(cost->values));
}

static struct igprof_figure calls_of(const struct igprof_cost *cost)
{
	return format_count(igprof_net(cost->calls));
}

static void print_cell(int width, const char *text)
{
	printf("%*s  ", width, text);
}

static void print_pair(int width, const char *part, const char *whole)
{
	printf("%*s / %-*s  ", width, part, width, whole);
}

static void print_percent(const struct page *page, const struct igprof_cost *cost, int decimals)
{
	double percent = igprof_graph_percent(page->graph, cost);
	if (isinf(percent))
		fputs("    new  ", stdout);
	else
		printf("%7.*f  ", decimals, percent);
}

static const char *percent_heading(const struct page *page)
{
	return page->graph->relative ? "delta %  " : "% total  ";
}

static void end_line(const struct page *page, const struct igprof_function *function)
{
	if (page->columns->libraries)
		printf("  %s", function->file);
	putchar('\n');
}

static void print_flat_heading(const struct page *page, const char *title, const char *value)
{
	printf("\n" RULE "\nFlat profile (%s)\n\n%s", title, percent_heading(page));
	print_cell(page->value_width, value);
	if (page->columns->calls)
		print_cell(page->count_width, "Calls");
	if (page->columns->paths)
		print_cell(page->count_width, "Paths");
	puts("Function");
}

/* Like IgProf's, a table ends with the first row that is under its threshold. */
static void print_flat_rows(const struct page *page, const GPtrArray *functions, bool self)
{
	for (size_t i = 0; i < functions->len; i++) {
		const struct igprof_function *function = functions->pdata[i];
		const struct igprof_cost *cost = self ? &function->self : &function->total;
		if (page->graph->relative && !igprof_net(cost->values))
			break;
		print_percent(page, cost, self ? 2 : 1);
		print_cell(page->value_width, value_of(page, cost).text);
		if (page->columns->calls)
			print_cell(page->count_width, calls_of(cost).text);
		if (page->columns->paths)
			print_cell(page->count_width, format_count(function->paths).text);
		printf("%s [%u]", function->label, function->rank);
		end_line(page, function);
		bool measured = igprof_graph_whole(page->graph)->values[IGPROF_CURRENT];
		if (!page->graph->relative && measured &&
		    fabs(igprof_graph_percent(page->graph, cost)) < (self ? 0.01 : 1))
			break;
	}
	putchar('\n');
}

static int compare_self_costs(const void *left, const void *right)
{
	const struct igprof_function *a = *(void *const *)left, *b = *(void *const *)right;
	uint64_t first = igprof_magnitude(&a->self), second = igprof_magnitude(&b->self);
	return (first < second) - (first > second);
}

static void print_flat_tables(const struct page *page)
{
	bool relative = page->graph->relative;
	print_flat_heading(page,
			   relative ? "cumulatively different entries only" : "cumulative >= 1%",
			   "Total");
	print_flat_rows(page, page->graph->ranking, false);

	g_autoptr(GPtrArray) by_self = g_ptr_array_copy(page->graph->ranking, NULL, NULL);
	g_ptr_array_sort(by_self, compare_self_costs);
	print_flat_heading(page, relative ? "self different entries only" : "self >= 0.01%",
			   "Self");
	print_flat_rows(page, by_self, true);
}

static void print_divider(const struct page *page)
{
	int pairs = page->columns->calls + page->columns->paths;
	int width = 34 + 3 * page->value_width + pairs * (2 * page->count_width + 5);
	putchar('\n');
	for (int column = 0; column < width; column += 2)
		fputs("- ", stdout);
	putchar('\n');
}

static void print_block_heading(const struct page *page)
{
	printf("Rank    %s", percent_heading(page));
	print_cell(page->value_width, "Self");
	print_pair(page->value_width, "Self", "Children");
	if (page->columns->calls)
		print_pair(page->count_width, "Calls", "Total");
	if (page->columns->paths)
		print_pair(page->count_width, "Paths", "Total");
	puts("Function");
}

static void print_edges(const struct page *page, const GPtrArray *edges, bool callers)
{
	g_autofree char *dots = g_strnfill(page->value_width, '.');
	for (size_t i = 0; i < edges->len; i++) {
		const struct igprof_edge *edge = edges->pdata[i];
		const struct igprof_function *other =
			igprof_function(page->graph, callers ? edge->caller : edge->callee);
		fputs("        ", stdout);
		print_percent(page, &edge->cost, 1);
		print_cell(page->value_width, dots);
		print_pair(page->value_width, value_of(page, &edge->cost).text,
			   value_of(page, &other->total).text);
		if (page->columns->calls)
			print_pair(page->count_width, calls_of(&edge->cost).text,
				   calls_of(&other->total).text);
		if (page->columns->paths)
			print_pair(page->count_width, format_count(edge->paths).text,
				   format_count(other->paths).text);
		printf("  %s [%u]", other->label, other->rank);
		end_line(page, other);
	}
}

static void print_subject(const struct page *page, const struct igprof_function *function)
{
	const struct igprof_graph *graph = page->graph;
	g_autofree char *rank = g_strdup_printf("[%u]", function->rank);
	printf("%-8s", rank);
	print_percent(page, &function->total, 1);
	print_cell(page->value_width, value_of(page, &function->total).text);
	print_pair(page->value_width, value_of(page, &function->self).text,
		   igprof_format_value(graph->tree, igprof_graph_children(graph, function)).text);
	int width = page->count_width;
	if (page->columns->calls)
		printf("%*s%*s", width, calls_of(&function->total).text, width + 5, "");
	if (page->columns->paths)
		printf("%*s%*s", width, format_count(function->paths).text, width + 5, "");
	fputs(function->label, stdout);
	end_line(page, function);
}

void igprof_print_text(const struct igprof_graph *graph, const struct igprof_columns *columns)
{
	const struct igprof_tree *tree = graph->tree;
	const struct igprof_cost *whole = igprof_graph_whole(graph);
	size_t value = strlen(igprof_format_value(tree, whole->values[IGPROF_CURRENT]).text);
	size_t calls = strlen(igprof_format_value(tree, whole->calls[IGPROF_CURRENT]).text);
	int width = (int)MAX(MIN_WIDTH, MAX(value, calls));
	struct page page = { graph, columns, width + (tree->tick_ns != 0), width };

	g_autofree char *counter = text_printable(tree->counter);
	printf("Counter: %s\n", counter);
	print_flat_tables(&page);
	puts("\n" RULE "\nCall tree profile (cumulative)");
	for (size_t i = 0; i < graph->ranking->len && !ferror(stdout); i++) {
		const struct igprof_function *function = graph->ranking->pdata[i];
		print_divider(&page);
		if (i % BLOCKS_PER_HEADING == 0)
			print_block_heading(&page);
		print_edges(&page, function->callers, true);
		print_subject(&page, function);
		print_edges(&page, function->callees, false);
	}
}
