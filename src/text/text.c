#include "text/text.h"

#include <glib.h>
#include <stdbool.h>

/* Line separators and changes of writing direction garble a line as much as an escape does. */
static bool is_control(gunichar c)
{
	return g_unichar_iscntrl(c) || (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

static char *escape(const char *text, bool controls)
{
	GString *out = g_string_new(NULL);
	for (const char *at = text; *at;) {
		gunichar c = (guchar)*at < 0x80 ? (guchar)*at : g_utf8_get_char_validated(at, -1);
		if (!g_unichar_validate(c) || (controls && is_control(c))) {
			g_string_append_printf(out, "\\x%02x", (guchar)*at++);
			continue;
		}
		for (const char *end = g_utf8_next_char(at); at < end; at++)
			g_string_append_c(out, *at);
	}
	return g_string_free(out, false);
}

char *text_valid(const char *text)
{
	return escape(text, false);
}

char *text_printable(const char *text)
{
	return escape(text, true);
}
