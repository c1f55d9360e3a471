/*
 * Writes a flame graph as one SVG file, roots at the top. It is a complete picture without its
 * script. Each frame is an <svg> of its own, which clips the label at any zoom.
 */
#include <formats/assets.h>
#include <inttypes.h>

#include "formats/exporters.h"
#include "formats/gap_comments.h"
#include "query/tree.h"
#include "text/text.h"

#define WIDTH 1200
#define HEADER_HEIGHT 84
#define SUMMARY_BASELINE 49
#define DETAILS_BASELINE 73
#define ROW_HEIGHT 19
#define THIN_PIXELS 22

/* What a browser still draws quickly. */
#define MAX_FRAMES 30000
#define MAX_ROWS 2000
#define SMALLEST_SHARE 1e-5
#define MAX_NAME_CHARACTERS 1000
#define MAX_HEADING_CHARACTERS 90
#define MAX_GAP_CHARACTERS 170

struct graph {
	FILE *out;
	const struct query *query;
	const struct call_tree *tree;
	int64_t total;
	double smallest; /* the cost below which a frame is left out */
	uint32_t rows;
	bool pruned;
	GPtrArray *gaps;       /* their sentences */
	GHashTable *libraries; /* from a name to how many were drawn before it */
};

/* `text` as XML character data, shortened to `limit` characters. */
static char *escape(const char *text, long limit)
{
	g_autofree char *printable = text_printable(text);
	g_autoptr(GString) kept = g_string_new(printable);
	if (g_utf8_strlen(printable, -1) > limit) {
		g_string_truncate(kept, g_utf8_offset_to_pointer(printable, limit) - printable);
		g_string_append(kept, "…");
	}
	/* These are UTF-8, but not XML. */
	g_string_replace(kept, "\xef\xbf\xbe", "\\ufffe", 0);
	g_string_replace(kept, "\xef\xbf\xbf", "\\uffff", 0);
	return g_markup_escape_text(kept->str, -1);
}

static char *amount_text(const struct query *query, int64_t value)
{
	const struct metric *metric = profile_metric(query->profile, query->metric);
	double number = (double)value;
	if (g_str_equal(metric->unit, "bytes"))
		return g_format_size_full(value, G_FORMAT_SIZE_IEC_UNITS);
	if (g_str_equal(metric->unit, "ns"))
		return value >= 1000000000 ? g_strdup_printf("%.2f s", number / 1e9)
					   : g_strdup_printf("%.4g ms", number / 1e6);
	g_autofree char *name = escape(metric->name, MAX_HEADING_CHARACTERS);
	return g_strdup_printf("%" PRId64 " %s", value, g_strdelimit(name, "(", '['));
}

static double share(const struct graph *graph, int64_t value)
{
	return graph->total ? 100 * (double)value / (double)graph->total : 0;
}

static size_t library_number(const struct graph *graph, const char *image)
{
	if (!g_hash_table_contains(graph->libraries, image))
		g_hash_table_insert(graph->libraries, (char *)image,
				    GUINT_TO_POINTER(g_hash_table_size(graph->libraries)));
	return GPOINTER_TO_UINT(g_hash_table_lookup(graph->libraries, image));
}

/* Code of one image has one hue, the kernel's is blue, and shades tell neighbours apart. */
static uint32_t color(const struct graph *graph, const struct group *group)
{
	static const uint32_t palettes[][4] = {
		{ 0xf9a66c, 0xfbb784, 0xf79b62, 0xfcc496 },
		{ 0xf7cf6b, 0xf9da88, 0xf3c55a, 0xfbe29f },
		{ 0xf5968c, 0xf8aaa0, 0xf38b82, 0xfabbb2 },
		{ 0xb9d983, 0xc8e29b, 0xadd276, 0xd3e9ae },
		{ 0x8fd3bd, 0xa6ddca, 0x80ccb3, 0xb8e5d6 },
	};
	static const uint32_t kernel[] = { 0x8fbcec, 0xa5c9f0, 0x82b3e8, 0xb6d4f4 };
	if (!group || group->cut)
		return 0xcfccc6;
	const uint32_t *palette = palettes[0];
	if (strstr(group->image, ".so"))
		palette = palettes[1 + library_number(graph, group->image) %
					       (G_N_ELEMENTS(palettes) - 1)];
	return (group->kernel ? kernel : palette)[g_str_hash(group->name) % G_N_ELEMENTS(kernel)];
}

static void write_frame(const struct graph *graph, const struct group *group, int64_t left,
			int64_t cost, uint32_t row)
{
	double width = group ? share(graph, cost) : 100;
	g_autofree char *name = escape(group ? group->name : "all", MAX_NAME_CHARACTERS);
	g_autofree char *label = escape(group ? group->name : "all", WIDTH / 4);
	g_autofree char *amount = amount_text(graph->query, cost);
	fprintf(graph->out,
		"<svg x=\"%.7f%%\" y=\"%u\" width=\"%.7f%%\" height=\"%d\"%s>"
		"<title>%s (%s, %.2f%%)</title>"
		"<rect width=\"100%%\" height=\"100%%\" rx=\"2\" fill=\"#%06x\"/>"
		"<text x=\"4\" y=\"13.5\">%s</text></svg>\n",
		share(graph, left), row * ROW_HEIGHT, width, ROW_HEIGHT,
		width * WIDTH / 100 < THIN_PIXELS ? " class=\"thin\"" : "", name, amount, width,
		color(graph, group), label);
}

static bool is_drawn(const struct graph *graph, const struct tree_walk *walk)
{
	return (double)call_tree_node(graph->tree, walk->node)->total >= graph->smallest &&
	       walk->depth < MAX_ROWS;
}

static void write_frames(const struct graph *graph)
{
	write_frame(graph, NULL, 0, graph->total, 0);
	int64_t lefts[MAX_ROWS + 1] = { 0 }; /* where the next frame of each row starts */
	for (struct tree_walk walk = { 0 }; tree_walk_next(graph->tree, &walk);) {
		const struct call_node *node = call_tree_node(graph->tree, walk.node);
		if (walk.leaving)
			continue;
		int64_t left = lefts[walk.depth];
		lefts[walk.depth] = metric_combine(METRIC_SUM, left, node->total);
		walk.leaving = !is_drawn(graph, &walk);
		if (walk.leaving)
			continue;
		lefts[walk.depth + 1] = left;
		write_frame(graph, groups_get(graph->tree->groups, node->group), left, node->total,
			    walk.depth);
	}
}

/* Raises the smallest cost that is drawn until the frames are few enough. */
static void measure(struct graph *graph)
{
	graph->smallest = (double)graph->total * SMALLEST_SHARE;
	for (size_t count = SIZE_MAX; count > MAX_FRAMES;) {
		graph->smallest *= count == SIZE_MAX ? 1 : 1.5;
		count = graph->rows = 0;
		for (struct tree_walk walk = { 0 };
		     count <= MAX_FRAMES && tree_walk_next(graph->tree, &walk);) {
			if (walk.leaving)
				continue;
			walk.leaving = !is_drawn(graph, &walk);
			graph->pruned |= walk.leaving;
			count += !walk.leaving;
			graph->rows = MAX(graph->rows, walk.depth - walk.leaving);
		}
	}
}

static char *summary_text(const struct graph *graph)
{
	const struct profile *profile = graph->query->profile;
	int64_t cut = 0;
	for (uint32_t id = call_tree_node(graph->tree, 0)->first_child; id;) {
		const struct call_node *root = call_tree_node(graph->tree, id);
		cut = root->group == GROUP_CUT ? root->total : cut;
		id = root->next_sibling;
	}

	g_autofree char *metric =
		escape(profile_metric(profile, graph->query->metric)->name, MAX_HEADING_CHARACTERS);
	g_autofree char *amount = amount_text(graph->query, graph->total);
	GString *text = g_string_new(amount);
	if (!g_str_has_suffix(amount, metric))
		g_string_append_printf(text, " %s", metric);
	if (cut)
		g_string_append_printf(text, " · %.1f%% in cut stacks", share(graph, cut));
	if (graph->pruned)
		g_string_append_printf(text, " · frames under %.2g%% not drawn",
				       100 * graph->smallest / (double)graph->total);
	if (graph->rows == MAX_ROWS - 1)
		g_string_append_printf(text, " · only %d rows drawn", MAX_ROWS);
	return g_string_free(text, false);
}

/* One line each, below the summary. A long one is whole in its tooltip. */
static void write_gaps(const struct graph *graph)
{
	for (size_t i = 0; i < graph->gaps->len; i++) {
		g_autofree char *whole = escape(graph->gaps->pdata[i], MAX_NAME_CHARACTERS);
		g_autofree char *shown = escape(graph->gaps->pdata[i], MAX_GAP_CHARACTERS);
		fprintf(graph->out,
			"<text class=\"gap\" x=\"1%%\" y=\"%zu\">%s<title>%s</title></text>\n",
			SUMMARY_BASELINE + (i + 1) * ROW_HEIGHT, shown, whole);
	}
}

static void write_header(const struct graph *graph)
{
	g_autofree char *plain_title = export_title(graph->query);
	g_autofree char *title = escape(plain_title, MAX_HEADING_CHARACTERS);
	g_autofree char *summary = summary_text(graph);
	uint32_t gaps_height = graph->gaps->len * ROW_HEIGHT;
	fprintf(graph->out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
		"font-family=\"sans-serif\" font-size=\"12\">\n"
		"<style>\n%s</style>\n"
		"<rect id=\"paper\" width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n"
		"<text id=\"heading\" x=\"1%%\" y=\"28\">%s</text>\n"
		"<text id=\"summary\" x=\"1%%\" y=\"%d\">%s</text>\n",
		WIDTH, HEADER_HEIGHT + gaps_height + (graph->rows + 2) * ROW_HEIGHT,
		FLAME_GRAPH_CSS, title, SUMMARY_BASELINE, summary);
	write_gaps(graph);
	fprintf(graph->out,
		"<text id=\"details\" x=\"1%%\" y=\"%u\"/>\n"
		"<g id=\"controls\" display=\"none\">"
		"<text id=\"matched\" x=\"99%%\" y=\"54\" text-anchor=\"end\"/>"
		"<foreignObject x=\"81%%\" y=\"10\" width=\"18%%\" height=\"28\">"
		"<input xmlns=\"http://www.w3.org/1999/xhtml\" id=\"search\" type=\"search\" "
		"placeholder=\"Search\" aria-label=\"Search\"/></foreignObject></g>\n"
		"<svg id=\"frames\" x=\"1%%\" y=\"%u\" width=\"98%%\">\n",
		DETAILS_BASELINE + gaps_height, HEADER_HEIGHT + gaps_height);
}

bool svg_export(struct query *query, FILE *out, GError **error)
{
	if (!export_check_additive(query, "svg", error))
		return false;
	AUTO(groups) groups = groups_new(query->profile, BY_FUNCTION);
	AUTO(call_tree) tree = call_tree_new(query, groups, TREE_MERGED, error);
	if (!tree)
		return false;
	for (uint32_t id = 0; id < tree->nodes.count; id++) {
		if (call_tree_node(tree, id)->self < 0 || call_tree_node(tree, id)->total < 0)
			return export_refuse_negative(query, "svg", error);
	}
	call_tree_sort(tree, call_tree_compare_names);

	g_autoptr(GHashTable) libraries = g_hash_table_new(NULL, NULL);
	g_autoptr(GPtrArray) gaps = gap_comments_sentences(query->profile);
	struct graph graph = { out,	     query,
			       tree,	     .total = call_tree_node(tree, 0)->total,
			       .gaps = gaps, .libraries = libraries };
	measure(&graph);
	write_header(&graph);
	write_frames(&graph);
	fputs("</svg>\n<script><![CDATA[\n" FLAME_GRAPH_JS "]]></script>\n</svg>\n", out);
	return true;
}
