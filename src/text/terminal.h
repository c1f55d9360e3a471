/* Where text for people goes. Colour and shortening are for terminals only. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

struct terminal {
	FILE *out;
	size_t width; /* in columns; 0 if nothing is to be shortened */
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

/* Writes a line of text that may hold any bytes. */
void terminal_line(const struct terminal *terminal, enum ink ink, const char *text);

/* One column of a chart, filled up to the next eighth above `share`. */
const char *terminal_bar(double share);

size_t terminal_width_of(const char *text);

/* A copy that fits in `width`. Parameters go first, then template arguments, then the middle. */
char *terminal_shorten(const char *text, size_t width);

/* `text` as one word of a shell command, quoted only if need be. */
char *terminal_quote(const char *text);
