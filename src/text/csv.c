#include "text/csv.h"

#include <stdbool.h>
#include <string.h>

#include "text/text.h"

/* A spreadsheet would run a cell that starts like a formula; an apostrophe keeps it text. */
static void print_text_cell(const char *text, FILE *out)
{
	g_autoptr(GString) cell = g_string_new(NULL);
	g_autofree char *printable = text_printable(text);
	char first = printable[strspn(printable, " ")];
	g_string_printf(cell, "%s%s", first && strchr("=+-@", first) ? "'" : "", printable);
	bool quoted = strpbrk(cell->str, "\",;") != NULL;
	g_string_replace(cell, "\"", "\"\"", 0);
	fprintf(out, "%s%s%s", quoted ? "\"" : "", cell->str, quoted ? "\"" : "");
}

void csv_print_heading(FILE *out, char *const *columns)
{
	for (; *columns; columns++) {
		print_text_cell(*columns, out);
		fputc(columns[1] ? ',' : '\n', out);
	}
}

void csv_print_row(FILE *out, char *const *columns, const json_t *row)
{
	for (; *columns; columns++) {
		const json_t *value = json_object_get(row, *columns);
		if (json_is_string(value))
			print_text_cell(json_string_value(value), out);
		else if (json_is_integer(value))
			fprintf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
		else if (json_is_real(value))
			fprintf(out, "%.6g", json_real_value(value));
		fputc(columns[1] ? ',' : '\n', out);
	}
}
