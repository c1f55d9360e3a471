#include "cli/top_screen.h"

#include <curses.h>
#include <unistd.h>

#include "profile/gaps.h"
#include "render/report.h"
#include "text/short_names.h"
#include "text/text.h"
#include "text/units.h"

#define MAX_LINES 1000
#define NUMBERS_WIDTH 18
#define IMAGE_WIDTH 24
#define ESCAPE 27
#define ESCAPE_DELAY_MS 50

static const enum grouping groupings[] = { BY_FUNCTION, BY_IMAGE, BY_PROCESS };

struct line {
	char *name;
	char *image;
	enum row_role role;
	double self;
	double total;
};

struct top_screen {
	SCREEN *terminal;
	char *headline;
	GArray *gaps; /* of struct gap_sentence; NULL at first */
	GArray *lines;
	size_t chosen;
	size_t first_shown;
	char *followed;	     /* the name of the chosen line, once the user has moved */
	GPtrArray *subjects; /* the functions whose callers were asked for; the last is shown */
	size_t grouping;
	bool is_by_total;
	bool is_paused;
};

static void clear_line(void *pointer)
{
	struct line *line = pointer;
	g_free(line->name);
	g_free(line->image);
}

struct top_screen *top_screen_new(GError **error)
{
	SCREEN *terminal = newterm(NULL, stdout, stdin);
	if (!terminal) {
		error_set(error, 0, "cannot use a terminal of the type '%s'; set TERM, as to xterm",
			  g_getenv("TERM") ?: "");
		return NULL;
	}
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	struct top_screen *screen = g_new(struct top_screen, 1);
	*screen = (struct top_screen){ .terminal = terminal,
				       .headline = g_strdup(""),
				       .lines = g_array_new(false, false, sizeof(struct line)),
				       .subjects = g_ptr_array_new_with_free_func(g_free) };
	g_array_set_clear_func(screen->lines, clear_line);
	return screen;
}

void top_screen_free(struct top_screen *screen)
{
	endwin();
	delscreen(screen->terminal);
	g_array_unref(screen->lines);
	g_ptr_array_unref(screen->subjects);
	g_free(screen->headline);
	g_clear_pointer(&screen->gaps, g_array_unref);
	g_free(screen->followed);
	g_free(screen);
}

static struct line *line_at(const struct top_screen *screen, size_t index)
{
	return &g_array_index(screen->lines, struct line, index);
}

static void put(int row, int column, int width, const char *text)
{
	g_autofree char *printable = text_printable(text);
	g_autofree char *fitting = terminal_cut_middle(printable, MAX(width, 1));
	mvaddstr(row, column, fitting);
}

static const char *const roles[] = {
	"", [ROW_CALLER] = "caller  ", [ROW_SUBJECT] = "", [ROW_CALLEE] = "callee  "
};

static int image_width(void)
{
	return COLS >= 80 ? IMAGE_WIDTH : 0;
}

static size_t name_width(const struct line *line)
{
	return MAX(COLS - NUMBERS_WIDTH - image_width() - 1 - (int)strlen(roles[line->role]), 1);
}

static void draw_row(int row, attr_t look, const char *numbers, const char *name, const char *image)
{
	attrset(look);
	mvhline(row, 0, ' ' | look, COLS);
	put(row, 0, MIN(COLS, NUMBERS_WIDTH), numbers);
	put(row, NUMBERS_WIDTH, COLS - NUMBERS_WIDTH - image_width() - 1, name);
	if (image_width())
		put(row, COLS - image_width(), image_width() - 1, image);
	attrset(A_NORMAL);
}

static void draw_line(const struct top_screen *screen, struct short_names *names, size_t index,
		      int row)
{
	const struct line *line = line_at(screen, index);
	g_autofree char *numbers = g_strdup_printf("%7s %7s", units_share(line->self).text,
						   units_share(line->total).text);
	g_autofree char *name = g_strconcat(
		roles[line->role], short_names_get(names, line->name, name_width(line)), NULL);
	draw_row(row,
		 (index == screen->chosen ? A_REVERSE : 0) |
			 (line->role == ROW_SUBJECT ? A_BOLD : 0),
		 numbers, name, line->image);
}

static int count_gap_lines(const struct top_screen *screen)
{
	return screen->gaps ? (int)MIN(screen->gaps->len, (size_t)MAX(LINES / 4, 1)) : 0;
}

/* The headline, the gaps or else a blank line, and the titles of the columns. */
static int count_heading_lines(const struct top_screen *screen)
{
	return 2 + MAX(count_gap_lines(screen), 1);
}

static void draw(struct top_screen *screen)
{
	int heading_lines = count_heading_lines(screen);
	size_t room = MAX(LINES - heading_lines - 1, 1);
	screen->chosen = MIN(screen->chosen, MAX(screen->lines->len, 1) - 1);
	screen->first_shown = CLAMP(screen->first_shown,
				    screen->chosen - MIN(screen->chosen, room - 1), screen->chosen);
	erase();
	attrset(A_BOLD);
	put(0, 0, COLS, screen->headline);
	for (int i = 0; i < count_gap_lines(screen); i++)
		put(1 + i, 0, COLS, gap_sentences_at(screen->gaps, i)->text);
	enum grouping by = groupings[screen->grouping];
	draw_row(heading_lines - 1, A_UNDERLINE, "   self   total",
		 screen->subjects->len ? "callers and callees" : grouping_names[by],
		 by == BY_FUNCTION ? "image" : "");
	size_t end = MIN(screen->first_shown + room, screen->lines->len);
	AUTO(short_names) names = short_names_new(NAMES_AS_FIT);
	for (size_t i = screen->first_shown; i < end; i++)
		short_names_add(names, line_at(screen, i)->name, name_width(line_at(screen, i)));
	for (size_t i = screen->first_shown; i < end; i++)
		draw_line(screen, names, i, heading_lines + (int)(i - screen->first_shown));
	if (!screen->lines->len)
		put(heading_lines, NUMBERS_WIDTH, COLS - NUMBERS_WIDTH, "no samples just now");
	g_autofree char *keys = g_strdup_printf(
		"%s · t sort by %s · b group · space %s · q quit",
		screen->subjects->len ? "Enter callers · Esc back" : "Enter callers",
		screen->is_by_total ? "self" : "total", screen->is_paused ? "go on" : "pause");
	attrset(A_DIM);
	put(LINES - 1, 0, COLS - 1, keys);
	refresh();
}

static struct rows *make_rows(const struct top_screen *screen, struct query *query)
{
	struct row_limits limits = { .order = screen->is_by_total || screen->subjects->len
						      ? ORDER_TOTAL
						      : ORDER_SELF,
				     .max_count = MAX_LINES };
	if (screen->subjects->len)
		return rows_callers(query, BY_FUNCTION,
				    screen->subjects->pdata[screen->subjects->len - 1], &limits,
				    NULL);
	struct rows *rows = rows_flat(query, groupings[screen->grouping], NULL);
	if (rows)
		rows_limit(rows, &limits);
	return rows;
}

void top_screen_show(struct top_screen *screen, struct query *query, int64_t window)
{
	struct summary summary;
	summary_compute(query, &summary);
	g_autofree char *facts = report_headline(query, &summary, MAX(COLS - 16, 1));
	g_free(screen->headline);
	screen->headline = g_strdup_printf("last %.1f s · %s", (double)window / 1e9, facts);
	g_clear_pointer(&screen->gaps, g_array_unref);
	screen->gaps = query_describe_gaps(query);
	g_array_set_size(screen->lines, 0);
	AUTO(rows) rows = make_rows(screen, query);
	for (size_t i = 0; rows && i < rows->list->len; i++) {
		const struct cost_row *row = rows_get(rows, i);
		const struct group *group = groups_get(rows->groups, row->group);
		int64_t pid = report_owner_numbers(rows->groups, row->group).pid;
		struct line line = { g_strdup(group->name),
				     pid > 0 ? g_strdup_printf("pid %d", (int)pid)
					     : g_strdup(group->image),
				     row->role, share_of(row->self, summary.total),
				     share_of(row->total, summary.total) };
		g_array_append_val(screen->lines, line);
	}
	/* Rows change places, and the cursor must not jump to another function under the user's
	 * hand. */
	for (size_t i = screen->lines->len; screen->followed && i--;) {
		if (g_str_equal(line_at(screen, i)->name, screen->followed))
			screen->chosen = i;
	}
	draw(screen);
}

static void follow(struct top_screen *screen, const char *name)
{
	char *copy = g_strdup(name);
	g_free(screen->followed);
	screen->followed = copy;
}

static enum top_wish move_by(struct top_screen *screen, int distance)
{
	screen->chosen =
		CLAMP((int)screen->chosen + distance, 0, MAX((int)screen->lines->len - 1, 0));
	follow(screen, screen->chosen ? line_at(screen, screen->chosen)->name : NULL);
	return TOP_NOTHING;
}

static enum top_wish change_view(struct top_screen *screen, const char *followed)
{
	screen->chosen = 0;
	follow(screen, followed);
	return TOP_OTHER_VIEW;
}

static enum top_wish enter(struct top_screen *screen)
{
	if (!screen->lines->len || groupings[screen->grouping] != BY_FUNCTION)
		return TOP_NOTHING;
	g_ptr_array_add(screen->subjects, g_strdup(line_at(screen, screen->chosen)->name));
	return change_view(screen, NULL);
}

static enum top_wish go_back(struct top_screen *screen)
{
	if (!screen->subjects->len)
		return TOP_NOTHING;
	g_autofree char *subject =
		g_ptr_array_steal_index(screen->subjects, screen->subjects->len - 1);
	return change_view(screen, subject);
}

static enum top_wish take_key(struct top_screen *screen, int key)
{
	switch (key) {
	case 'q':
		return TOP_QUIT;
	case KEY_UP:
	case 'k':
		return move_by(screen, -1);
	case KEY_DOWN:
	case 'j':
		return move_by(screen, 1);
	case KEY_PPAGE:
	case KEY_NPAGE:
		return move_by(screen, (key == KEY_PPAGE ? -1 : 1) *
					       (LINES - count_heading_lines(screen) - 1));
	case KEY_HOME:
		return move_by(screen, -MAX_LINES);
	case '\n':
	case '\r':
	case KEY_ENTER:
	case KEY_RIGHT:
		return enter(screen);
	case ESCAPE:
	case KEY_LEFT:
	case KEY_BACKSPACE:
		return go_back(screen);
	case 't':
		screen->is_by_total ^= true;
		return change_view(screen, NULL);
	case 'b':
		screen->grouping = (screen->grouping + 1) % G_N_ELEMENTS(groupings);
		g_ptr_array_set_size(screen->subjects, 0);
		return change_view(screen, NULL);
	case ' ':
		screen->is_paused ^= true;
		return TOP_NOTHING;
	default:
		return key == KEY_RESIZE ? TOP_OTHER_VIEW : TOP_NOTHING;
	}
}

enum top_wish top_screen_take_keys(struct top_screen *screen)
{
	enum top_wish wish = TOP_NOTHING;
	for (int key; !wish && (key = getch()) != ERR;) {
		wish = take_key(screen, key);
		if (!wish)
			draw(screen);
	}
	return wish;
}

bool top_screen_is_paused(const struct top_screen *screen)
{
	return screen->is_paused;
}
