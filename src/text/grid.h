/* Aligned columns of text. Cells are added row by row, and may hold any bytes. */
#pragma once

#include "os/cleanup.h"
#include "text/terminal.h"

enum grid_align {
	GRID_RIGHT,
	GRID_LEFT, /* wraps if it is the last column, and is shortened elsewhere */
	GRID_NAME, /* on the left, and shortened as in text/short_names.h */
};

struct grid;
struct grid *grid_new(void);
void grid_free(struct grid *grid);
AUTO_DEFINE(grid)

/* Columns come before any cell. One with no cell that has text is left out. */
void grid_add_column(struct grid *grid, const char *heading, enum grid_align align);

void grid_add(struct grid *grid, enum ink ink, const char *text);

/* `indent` is dim and never shortened. */
void grid_add_indented(struct grid *grid, enum ink ink, const char *indent, const char *text);

/* Between rows: a line of its own, which may be empty. */
void grid_add_line(struct grid *grid, enum ink ink, const char *text);

void grid_print(const struct grid *grid, const struct terminal *terminal);
