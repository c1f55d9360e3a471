/*
 * Each edge of a box is the exact edge of its frame, rounded to a column. So a box is never off by
 * more than a column, errors do not add up, and no box is wider than the one that it stands on.
 */
#include "render/flame.h"

#include <math.h>
#include <string.h>

#include "query/flame.h"
#include "text/function_name.h"
#include "text/short_names.h"
#include "text/suggestion.h"
#include "text/text.h"
#include "text/units.h"

/* In a graph of more levels than this, runs of levels that differ only in names are folded. */
#define MAX_PLAIN_LEVELS 40
#define LEVELS_AROUND_FOLD 2
#define MIN_FOLDED_LEVELS 3
#define MIN_BOX_WIDTH 2
#define MIN_LABEL_WIDTH 4
#define NUMBER_WIDTH 3 /* of " #2" */
#define BORDERS 2
#define MAX_ZOOMED_SHARE 0.75

struct box {
	uint32_t frame; /* 0 for all of a parent's callees that are too narrow */
	double offset;	/* the weight to its left */
	size_t start;
	size_t end;
};

struct picture {
	const struct report *report;
	const struct terminal *terminal;
	const struct flame *flame;
	struct flame_request request;
	double whole;	    /* the weight that a share is of */
	GPtrArray *levels;  /* from the roots up, each an array of struct box from the left */
	const char **files; /* see groups_find_telling_files() */
	struct short_names *names;
};

static struct box *box_at(const GArray *level, size_t index)
{
	return &g_array_index(level, struct box, index);
}

static const struct group *group_of(const struct picture *picture, const struct box *box)
{
	return groups_get(picture->report->rows->groups,
			  flame_frame(picture->flame, box->frame)->group);
}

static size_t column_of(const struct picture *picture, double offset)
{
	return (size_t)round(MIN(offset / flame_frame(picture->flame, 0)->weight, 1) *
			     (double)picture->terminal->chart_width);
}

static void add_callees(const struct picture *picture, const struct box *parent, GArray *level)
{
	const struct flame *flame = picture->flame;
	double least = flame_frame(flame, 0)->weight *
		       MAX(picture->request.min_share,
			   MIN_BOX_WIDTH / (double)picture->terminal->chart_width);
	double offset = parent->offset;
	struct box rest = { .start = parent->start };
	for (uint32_t id = flame_frame(flame, parent->frame)->first_child; id;
	     id = flame_frame(flame, id)->next_sibling) {
		struct box box = { .frame = id, .offset = offset, .start = rest.start };
		offset += flame_frame(flame, id)->weight;
		box.end = rest.end = MIN(column_of(picture, offset), parent->end);
		if (flame_frame(flame, id)->weight < least || box.end <= box.start)
			continue;
		g_array_append_val(level, box);
		rest.start = box.end;
	}
	if (rest.end > rest.start)
		g_array_append_val(level, rest);
}

static void lay_out(struct picture *picture)
{
	GArray *level = g_array_new(false, false, sizeof(struct box));
	add_callees(picture, &(struct box){ .end = picture->terminal->chart_width }, level);
	while (level->len) {
		const GArray *below = level;
		g_ptr_array_add(picture->levels, level);
		level = g_array_new(false, false, sizeof(struct box));
		for (size_t i = 0; i < below->len; i++) {
			if (box_at(below, i)->frame)
				add_callees(picture, box_at(below, i), level);
		}
	}
	g_array_unref(level);
}

static struct number_text figure_of(const struct picture *picture, const struct box *box)
{
	const struct query *query = picture->report->query;
	const struct flame_frame *frame = flame_frame(picture->flame, box->frame);
	if (query_rule(query) != METRIC_MAXIMUM)
		return units_share(MIN(frame->weight / picture->whole, 1));
	return units_value(frame->largest, profile_metric(query->profile, query->metric)->unit);
}

/* With what tells it from others of its name. */
static char *name_of(const struct picture *picture, const struct box *box)
{
	const struct groups *groups = picture->report->rows->groups;
	uint32_t group = flame_frame(picture->flame, box->frame)->group;
	struct owner_numbers numbers = report_owner_numbers(groups, group);
	int64_t id = numbers.tid >= 0 ? numbers.tid : numbers.pid;
	const char *name = group_of(picture, box)->name, *file = picture->files[group];
	if (id >= 0)
		return g_strdup_printf("%s %" G_GINT64_FORMAT, name, id);
	return file && *file ? g_strdup_printf("%s [%s]", name, file) : g_strdup(name);
}

/* The figure is shown if it leaves the function's own name whole. */
static size_t name_room(const struct picture *picture, const struct box *box, const char *name)
{
	size_t room = box->end - box->start - BORDERS;
	size_t figure = strlen(" ") + strlen(figure_of(picture, box).text);
	return short_name_least_width(name) + NUMBER_WIDTH + figure <= room ? room - figure : room;
}

/* In a box that must cut the name, a number to tell namesakes apart would leave nothing to read. */
static bool is_cramped(const char *name, size_t room)
{
	return short_name_least_width(name) + NUMBER_WIDTH > room;
}

static bool has_label(const struct box *box)
{
	return box->frame && box->end - box->start >= MIN_LABEL_WIDTH + BORDERS;
}

static void add_names(struct picture *picture, const GArray *level)
{
	for (size_t i = 0; i < level->len; i++) {
		const struct box *box = box_at(level, i);
		g_autofree char *name = has_label(box) ? name_of(picture, box) : NULL;
		if (name && !is_cramped(name, name_room(picture, box, name)))
			short_names_add(picture->names, name, name_room(picture, box, name));
	}
}

static char *label_of(const struct picture *picture, const struct box *box)
{
	if (!has_label(box))
		return g_strdup("");
	g_autofree char *name = name_of(picture, box);
	size_t room = name_room(picture, box, name);
	if (is_cramped(name, room)) {
		g_autofree char *printable = text_printable(name);
		g_autofree char *brief = name_brief(printable);
		return short_name(brief, room);
	}
	const char *text = short_names_get(picture->names, name, room);
	bool has_figure = room < box->end - box->start - BORDERS;
	return g_strconcat(text, has_figure ? " " : NULL, figure_of(picture, box).text, NULL);
}

static void print_run(const struct terminal *terminal, const char *character, size_t count)
{
	while (count--)
		fputs(character, terminal->out);
}

/* From the palette of 256: warm colours for programs, and cool ones for the kernel. */
static int colour_of(const struct group *group)
{
	static const int warm[] = { 209, 214, 215, 216, 220, 221, 222, 223 };
	static const int cool[] = { 110, 116, 117, 152 };
	guint hash = g_str_hash(group->name);
	return group->kernel ? cool[hash % G_N_ELEMENTS(cool)] : warm[hash % G_N_ELEMENTS(warm)];
}

static void print_box(const struct picture *picture, const struct box *box)
{
	const struct terminal *terminal = picture->terminal;
	size_t width = box->end - box->start;
	if (!box->frame || width < BORDERS) {
		print_run(terminal, "░", width);
		return;
	}
	g_autofree char *label = label_of(picture, box);
	if (terminal->colour)
		fprintf(terminal->out, "\033[38;5;16;48;5;%dm", colour_of(group_of(picture, box)));
	fprintf(terminal->out, "%s%s", terminal->colour ? "▏" : "[", label);
	size_t filling = width - BORDERS - terminal_width_of(label);
	bool has_space = *label && filling;
	print_run(terminal, " ", has_space);
	print_run(terminal, terminal->colour ? " " : "─", filling - has_space);
	fputs(terminal->colour ? " \033[0m" : "]", terminal->out);
}

static void print_level(const struct picture *picture, const GArray *level)
{
	for (size_t i = 0, column = 0; i < level->len; column = box_at(level, i++)->end) {
		print_run(picture->terminal, " ", box_at(level, i)->start - column);
		print_box(picture, box_at(level, i));
	}
	fputc('\n', picture->terminal->out);
}

static bool have_one_shape(const GArray *a, const GArray *b)
{
	for (size_t i = 0; i < a->len && a->len == b->len; i++) {
		if (box_at(a, i)->start != box_at(b, i)->start ||
		    box_at(a, i)->end != box_at(b, i)->end)
			return false;
	}
	return a->len == b->len;
}

/* By level. */
static bool *find_folded(const struct picture *picture)
{
	const GPtrArray *levels = picture->levels;
	bool *folded = g_new0(bool, levels->len);
	if (picture->request.has_all_levels || levels->len <= MAX_PLAIN_LEVELS)
		return folded;
	for (size_t first = 0, end = 0; first < levels->len; first = end) {
		while (end < levels->len &&
		       have_one_shape(levels->pdata[first], levels->pdata[end]))
			end++;
		size_t kept = 2 * (size_t)LEVELS_AROUND_FOLD;
		if (end - first >= kept + MIN_FOLDED_LEVELS)
			memset(folded + first + LEVELS_AROUND_FOLD, true, end - first - kept);
	}
	return folded;
}

static void print_levels(struct picture *picture)
{
	g_autofree bool *folded = find_folded(picture);
	for (size_t i = 0; i < picture->levels->len; i++) {
		if (!folded[i])
			add_names(picture, picture->levels->pdata[i]);
	}
	for (size_t i = picture->levels->len, hidden = 0; i--;) {
		hidden = folded[i] ? hidden + 1 : 0;
		if (!hidden) {
			print_level(picture, picture->levels->pdata[i]);
		} else if (!folded[i - 1]) {
			g_autofree char *line =
				g_strdup_printf("⋮ %s more levels of this shape, which --all shows",
						units_count((int64_t)hidden).text);
			terminal_line(picture->terminal, INK_DIM, line);
		}
	}
}

/* The widest function that has callees and would gain from the whole width, or NULL. */
static char *choose_zoom(const struct picture *picture)
{
	const struct groups *groups = picture->report->rows->groups;
	double limit = flame_frame(picture->flame, 0)->weight * MAX_ZOOMED_SHARE, widest = 0;
	char *chosen = NULL;
	for (size_t depth = 0; depth < picture->levels->len; depth++) {
		const GArray *level = picture->levels->pdata[depth];
		for (size_t i = 0; i < level->len; i++) {
			const struct flame_frame *frame =
				flame_frame(picture->flame, box_at(level, i)->frame);
			if (!frame->first_child || frame->weight > limit ||
			    frame->weight <= widest ||
			    (picture->request.roots && picture->request.roots[frame->group]))
				continue;
			char *word = report_typed_name(groups, frame->group);
			if (!word)
				continue;
			g_free(chosen);
			chosen = word;
			widest = frame->weight;
		}
	}
	return chosen;
}

/* Returns the function to zoom in on next, or NULL. */
static char *print_graph(struct picture picture, int sign, const char *title)
{
	const struct rows *rows = picture.report->rows;
	for (size_t i = 0; i < rows->list->len; i++)
		picture.whole += MAX((double)rows_get(rows, i)->self * sign, 0);
	g_autoptr(GPtrArray) levels = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
	g_autofree const char **files = groups_find_telling_files(rows->groups);
	AUTO(short_names)
	names = short_names_new(picture.terminal->width ? NAMES_BRIEF : NAMES_AS_FIT);
	picture.levels = levels;
	picture.files = files;
	picture.names = names;
	lay_out(&picture);
	if (title) {
		const struct query *query = picture.report->query;
		int64_t amount = (int64_t)MIN(flame_frame(picture.flame, 0)->weight, 9e18);
		g_autofree char *line = g_strdup_printf(
			"%s %s:", title,
			units_value(amount, profile_metric(query->profile, query->metric)->unit)
				.text);
		terminal_line(picture.terminal, INK_BOLD, line);
	}
	print_levels(&picture);
	fputc('\n', picture.terminal->out);
	return choose_zoom(&picture);
}

static void print_closing(const struct report *report, const char *zoom,
			  const struct terminal *terminal)
{
	terminal_line(
		terminal, INK_DIM,
		query_rule(report->query) == METRIC_MAXIMUM
			? "Callees stand on their callers. A figure is a function's largest, and a width the sum of its stacks' largest. ░ is calls too narrow to draw."
			: "Callees stand on their callers, the costliest on the left, each as wide as its cost. ░ is calls too narrow to draw.");
	enum grouping by = report->rows->groups->by;
	g_autofree char *word = terminal_quote(groups_heading(report->rows->groups));
	g_autofree char *grouping =
		by == BY_FUNCTION ? g_strdup("") : g_strconcat(" --by ", word, NULL);
	report_print_suggestion(terminal,
				zoom ? suggestion("report --flame%s --zoom %s", grouping, zoom)
				     : suggestion("report --tree%s", grouping));
}

void flame_print(const struct report *report, struct flame_request request,
		 const struct terminal *terminal)
{
	AUTO(flame) grown = flame_new(report->rows, 1, request.roots);
	AUTO(flame) shrunk = flame_new(report->rows, -1, request.roots);
	bool has_grown = flame_frame(grown, 0)->weight > 0;
	bool has_shrunk = flame_frame(shrunk, 0)->weight > 0;
	if (!has_grown && !has_shrunk) {
		terminal_line(terminal, INK_PLAIN, "  Nothing to show: no samples have any cost.");
		fputc('\n', terminal->out);
		report_print_suggestion(terminal, suggestion("info"));
		return;
	}
	struct picture picture = { .report = report, .terminal = terminal, .request = request };
	picture.flame = grown;
	g_autofree char *zoom =
		has_grown ? print_graph(picture, 1, has_shrunk ? "Grew by" : NULL) : NULL;
	picture.flame = shrunk;
	g_autofree char *other_zoom = has_shrunk ? print_graph(picture, -1, "Shrank by") : NULL;
	print_closing(report, zoom ?: other_zoom, terminal);
}
