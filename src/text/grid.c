#include "text/grid.h"

#include "text/text.h"

#define GAP 2
/* In a file nothing is shortened: a longer name just pushes the rest of its own line along. */
#define MAX_PADDED_WIDTH 80
#define MIN_NAME_WIDTH 16

struct grid_column {
	const char *heading;
	enum grid_align align;
	size_t width;
};

struct grid_cell {
	const char *indent; /* NULL for a line of its own */
	const char *text;
	enum ink ink;
};

struct grid {
	GArray *columns;
	GArray *cells;
	GStringChunk *texts;
	size_t next_column;
};

struct grid *grid_new(void)
{
	struct grid *grid = g_new0(struct grid, 1);
	grid->columns = g_array_new(false, false, sizeof(struct grid_column));
	grid->cells = g_array_new(false, false, sizeof(struct grid_cell));
	grid->texts = g_string_chunk_new(1 << 16);
	return grid;
}

void grid_free(struct grid *grid)
{
	g_array_unref(grid->columns);
	g_array_unref(grid->cells);
	g_string_chunk_free(grid->texts);
	g_free(grid);
}

static const char *keep(struct grid *grid, const char *text)
{
	g_autofree char *printable = text_printable(text);
	return g_string_chunk_insert_const(grid->texts, printable);
}

void grid_add_column(struct grid *grid, const char *heading, enum grid_align align)
{
	struct grid_column column = { keep(grid, heading), align, 0 };
	g_array_append_val(grid->columns, column);
}

void grid_add_indented(struct grid *grid, enum ink ink, const char *indent, const char *text)
{
	struct grid_cell cell = { keep(grid, indent), keep(grid, text), ink };
	g_array_append_val(grid->cells, cell);

	struct grid_column *column =
		&g_array_index(grid->columns, struct grid_column, grid->next_column);
	grid->next_column = (grid->next_column + 1) % grid->columns->len;
	size_t width = terminal_width_of(cell.indent) + terminal_width_of(cell.text);
	if (width)
		column->width = MAX(column->width, MAX(width, terminal_width_of(column->heading)));
}

void grid_add(struct grid *grid, enum ink ink, const char *text)
{
	grid_add_indented(grid, ink, "", text);
}

void grid_add_line(struct grid *grid, enum ink ink, const char *text)
{
	struct grid_cell cell = { NULL, keep(grid, text), ink };
	g_array_append_val(grid->cells, cell);
}

/* Narrows the widest name until a line fits. */
static void fit(struct grid_column *columns, size_t count, size_t line_width)
{
	size_t used = 0;
	for (size_t i = 0; i < count; i++) {
		columns[i].width =
			MIN(columns[i].width, line_width ? line_width : MAX_PADDED_WIDTH);
		used += columns[i].width ? GAP + columns[i].width : 0;
	}
	for (; line_width && used > line_width; used--) {
		struct grid_column *widest = NULL;
		for (size_t i = 0; i < count; i++) {
			if (columns[i].align == GRID_NAME &&
			    columns[i].width > (widest ? widest->width : MIN_NAME_WIDTH))
				widest = &columns[i];
		}
		if (!widest)
			return;
		widest->width--;
	}
}

/* `owed` is the space that is due before the next text, so that no line ends in spaces. */
static void print_cell(const struct terminal *terminal, const struct grid_column *column,
		       const struct grid_cell *cell, size_t *owed)
{
	if (!column->width)
		return;
	size_t indent = terminal_width_of(cell->indent);
	size_t room = MAX(column->width - MIN(indent, column->width), MIN_NAME_WIDTH);
	bool shortens = column->align == GRID_NAME && terminal->width;
	g_autofree char *text =
		shortens ? terminal_shorten(cell->text, room) : g_strdup(cell->text);
	size_t width = indent + terminal_width_of(text);
	size_t padding = column->width - MIN(width, column->width);

	*owed += GAP + (column->align == GRID_RIGHT ? padding : 0);
	if (width) {
		fprintf(terminal->out, "%*s", (int)*owed, "");
		terminal_write(terminal, INK_DIM, cell->indent);
		terminal_write(terminal, cell->ink, text);
		*owed = 0;
	}
	*owed += column->align == GRID_RIGHT ? 0 : padding;
}

void grid_print(const struct grid *grid, const struct terminal *terminal)
{
	size_t count = grid->columns->len;
	g_autofree struct grid_column *columns =
		g_memdup2(grid->columns->data, count * sizeof(*columns));
	fit(columns, count, terminal->width);

	size_t owed = 0;
	bool has_headings = false;
	for (size_t i = 0; i < count; i++) {
		struct grid_cell heading = { "", columns[i].heading, INK_DIM };
		print_cell(terminal, &columns[i], &heading, &owed);
		has_headings |= *columns[i].heading;
	}
	if (has_headings)
		fputc('\n', terminal->out);

	for (size_t next = 0; next < grid->cells->len;) {
		const struct grid_cell *cell = &g_array_index(grid->cells, struct grid_cell, next);
		owed = 0;
		if (!cell->indent)
			terminal_write(terminal, cell->ink, cell->text);
		for (size_t i = 0; cell->indent && i < count; i++)
			print_cell(terminal, &columns[i], &cell[i], &owed);
		next += cell->indent ? count : 1;
		fputc('\n', terminal->out);
	}
}
