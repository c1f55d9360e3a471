/* Where text for people goes. Colour is for terminals only. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

#define TERMINAL_USUAL_WIDTH 160

struct terminal {
	FILE *out;
	size_t width;	    /* in columns; 0 if nothing is to be shortened */
	size_t chart_width; /* of a report's charts, which need one even then */
	bool colour;
};

enum ink {
	INK_PLAIN,
	INK_BOLD,
	INK_DIM,
	INK_RED,
	INK_GREEN,
	INK_YELLOW,
};

struct terminal terminal_for(FILE *out);

/* Here and below, text must be printable; see text/text.h. */
void terminal_write(const struct terminal *terminal, enum ink ink, const char *text);

/* Writes a line of text that may hold any bytes. It wraps, though never inside a suggestion. */
void terminal_line(const struct terminal *terminal, enum ink ink, const char *text);

/* The same for the rest of a line that has `column` columns already. */
void terminal_line_from(const struct terminal *terminal, size_t column, enum ink ink,
			const char *text);

/* The columns that are left of a line; SIZE_MAX if nothing is to be shortened. */
size_t terminal_room(const struct terminal *terminal, size_t taken);

/* One column of a chart, filled up to the next eighth above `share`. */
const char *terminal_bar(double share);

size_t terminal_width_of(const char *text);

/* Copies that fit in `width`. For the names of functions, see text/short_names.h. */
char *terminal_cut_end(const char *text, size_t width);
char *terminal_cut_middle(const char *text, size_t width);

/* `text` as one word of a shell command, quoted only if need be. */
char *terminal_quote(const char *text);
