#include "text/grid.h"

#include "text/short_names.h"
#include "text/text.h"

#define GAP 2
/* Where nothing is shortened, a longer name just pushes the rest of its own line along. */
#define MAX_PADDED_WIDTH 80
#define MIN_NAME_WIDTH 16

struct grid_column {
	const char *heading;
	enum grid_align align;
	size_t width;
	size_t deepest_indent;
	struct short_names *names; /* while printing, if its cells are shortened */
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
	struct grid_column column = { .heading = keep(grid, heading), .align = align };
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
	column->deepest_indent = MAX(column->deepest_indent, terminal_width_of(cell.indent));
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

static size_t spare_width(const struct grid_column *column)
{
	size_t least = column->deepest_indent + MIN_NAME_WIDTH;
	return column->align == GRID_RIGHT ? 0 : column->width - MIN(column->width, least);
}

/* Narrows the widest text until a line fits. */
static void fit(struct grid_column *columns, size_t count, size_t line_width)
{
	size_t used = 0;
	for (size_t i = 0; i < count; i++) {
		columns[i].width = MIN(columns[i].width,
				       line_width > GAP ? line_width - GAP : MAX_PADDED_WIDTH);
		used += columns[i].width ? GAP + columns[i].width : 0;
	}
	for (; line_width && used > line_width; used--) {
		struct grid_column *widest = columns;
		for (size_t i = 1; i < count; i++)
			widest = spare_width(&columns[i]) > spare_width(widest) ? &columns[i]
										: widest;
		if (!spare_width(widest))
			return;
		widest->width--;
	}
}

static size_t room_for(const struct grid_column *column, const struct grid_cell *cell)
{
	return column->width - MIN(terminal_width_of(cell->indent), column->width);
}

static void shorten_cells(const struct grid *grid, struct grid_column *columns)
{
	size_t count = grid->columns->len;
	for (size_t i = 0; i < count; i++) {
		const struct grid_column *whole =
			&g_array_index(grid->columns, struct grid_column, i);
		bool wraps = columns[i].align == GRID_LEFT && i == count - 1;
		if (columns[i].width < whole->width && columns[i].align != GRID_RIGHT && !wraps)
			columns[i].names = short_names_new(NAMES_AS_FIT);
	}
	for (size_t next = 0, i = 0; next < grid->cells->len; next++) {
		const struct grid_cell *cell = &g_array_index(grid->cells, struct grid_cell, next);
		if (cell->indent && columns[i].names)
			short_names_add(columns[i].names, cell->text, room_for(&columns[i], cell));
		i = (i + (cell->indent != NULL)) % count;
	}
}

struct printer {
	const struct terminal *terminal;
	size_t used;
	size_t owed; /* spaces that are due before the next text, so that no line ends in any */
};

/* Returns whether it has ended the line, as the last column does if it wraps. */
static bool print_cell(struct printer *printer, const struct grid_column *column,
		       struct grid_cell cell)
{
	const struct terminal *terminal = printer->terminal;
	if (!column->width)
		return false;
	size_t width = terminal_width_of(cell.indent) + terminal_width_of(cell.text);
	size_t padding = column->width - MIN(width, column->width);
	printer->owed += GAP + (column->align == GRID_RIGHT ? padding : 0);
	/* Where even the narrowest columns are too many, a row goes on below. */
	if (width && printer->used &&
	    MIN(width, column->width) > terminal_room(terminal, printer->used + printer->owed)) {
		fputc('\n', terminal->out);
		*printer = (struct printer){ .terminal = terminal, .owed = GAP };
	}
	if (width) {
		fprintf(terminal->out, "%*s", (int)printer->owed, "");
		terminal_write(terminal, INK_DIM, cell.indent);
		if (terminal->width && width > column->width && column->align == GRID_LEFT) {
			terminal_line_from(terminal, printer->used + printer->owed, cell.ink,
					   cell.text);
			return true;
		}
		terminal_write(terminal, cell.ink, cell.text);
		printer->used += printer->owed + width;
		printer->owed = 0;
	}
	printer->owed += column->align == GRID_RIGHT ? 0 : padding;
	return false;
}

static void print_headings(const struct terminal *terminal, const struct grid_column *columns,
			   size_t count)
{
	struct printer printer = { .terminal = terminal };
	for (size_t i = 0; i < count; i++) {
		g_autofree char *heading = terminal_cut_end(columns[i].heading, columns[i].width);
		print_cell(&printer, &columns[i], (struct grid_cell){ "", heading, INK_DIM });
	}
	if (printer.used)
		fputc('\n', terminal->out);
}

static void print_row(const struct terminal *terminal, const struct grid_column *columns,
		      size_t count, const struct grid_cell *cells)
{
	struct printer printer = { .terminal = terminal };
	bool has_ended = false;
	for (size_t i = 0; i < count; i++) {
		struct grid_cell cell = cells[i];
		if (columns[i].names)
			cell.text = short_names_get(columns[i].names, cell.text,
						    room_for(&columns[i], &cell));
		has_ended = print_cell(&printer, &columns[i], cell);
	}
	if (!has_ended)
		fputc('\n', terminal->out);
}

void grid_print(const struct grid *grid, const struct terminal *terminal)
{
	size_t count = grid->columns->len;
	g_autofree struct grid_column *columns =
		g_memdup2(grid->columns->data, count * sizeof(*columns));
	fit(columns, count, terminal->width);
	if (terminal->width)
		shorten_cells(grid, columns);
	print_headings(terminal, columns, count);
	for (size_t next = 0; next < grid->cells->len;) {
		const struct grid_cell *cell = &g_array_index(grid->cells, struct grid_cell, next);
		if (cell->indent)
			print_row(terminal, columns, count, cell);
		else
			terminal_line(terminal, cell->ink, cell->text);
		next += cell->indent ? count : 1;
	}
	for (size_t i = 0; i < count; i++)
		g_clear_pointer(&columns[i].names, short_names_free);
}
