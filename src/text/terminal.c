#include "text/terminal.h"

#include <math.h>
#include <stdint.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "text/suggestion.h"
#include "text/text.h"

struct terminal terminal_for(FILE *out)
{
	struct terminal terminal = { .out = out };
	if (!isatty(fileno(out)))
		return terminal;
	struct winsize size = { 0 };
	ioctl(fileno(out), TIOCGWINSZ, &size);
	terminal.width = size.ws_col;
	const char *refused = g_getenv("NO_COLOR");
	terminal.colour = !(refused && *refused) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
	return terminal;
}

void terminal_write(const struct terminal *terminal, enum ink ink, const char *text)
{
	static const int codes[] = {
		[INK_BOLD] = 1, [INK_DIM] = 2, [INK_RED] = 31, [INK_GREEN] = 32, [INK_YELLOW] = 33,
	};
	if (terminal->colour && ink != INK_PLAIN && *text)
		fprintf(terminal->out, "\033[%dm%s\033[0m", codes[ink], text);
	else
		fputs(text, terminal->out);
}

static size_t character_width(const char *at)
{
	if (!(*at & 0x80))
		return 1;
	gunichar c = g_utf8_get_char(at);
	return g_unichar_iszerowidth(c) ? 0 : 1 + g_unichar_iswide(c);
}

const char *terminal_bar(double share)
{
	static const char *const bars[] = { " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	return bars[(int)ceil(CLAMP(share, 0, 1) * 8)];
}

size_t terminal_width_of(const char *text)
{
	size_t width = 0;
	for (const char *at = text; *at; at = g_utf8_next_char(at))
		width += character_width(at);
	return width;
}

/* The length of the longest start of `text` that takes at most `width` columns. */
static size_t length_within(const char *text, size_t width)
{
	const char *end = text;
	for (size_t used = 0; *end && (used += character_width(end)) <= width;)
		end = g_utf8_next_char(end);
	return end - text;
}

/* Up to the end of a clause or else of a word, or to the margin in a word that is too long. */
static size_t first_line_length(const char *text, size_t width)
{
	size_t fitting = length_within(text, MAX(width, 2)), length = 0, clause = 0;
	if (!text[fitting])
		return fitting;
	for (size_t at = strspn(text, " "); text[at]; at = length + strspn(text + length, " ")) {
		size_t command = suggestion_length_at(text + at);
		size_t end = at + command + strcspn(text + at + command, " ");
		/* A command stays behind a single word such as "Next:", even if it is too long. */
		if (end > fitting && command && !memchr(text, ' ', length))
			return end;
		if (end > fitting)
			break;
		length = end;
		clause = strchr(".;", text[end - 1]) && end > fitting / 2 ? end : clause;
	}
	return clause ?: length ?: fitting;
}

void terminal_line_from(const struct terminal *terminal, size_t column, enum ink ink,
			const char *text)
{
	g_autofree char *printable = text_printable(text);
	size_t room = terminal_room(terminal, column);
	size_t indent = MIN(column + strspn(printable, " "), terminal->width / 2);
	for (const char *rest = printable;; room = terminal->width - indent) {
		g_autofree char *line = g_strndup(rest, first_line_length(rest, room));
		terminal_write(terminal, ink, line);
		fputc('\n', terminal->out);
		rest += strlen(line);
		rest += strspn(rest, " ");
		if (!*rest)
			return;
		fprintf(terminal->out, "%*s", (int)indent, "");
	}
}

void terminal_line(const struct terminal *terminal, enum ink ink, const char *text)
{
	terminal_line_from(terminal, 0, ink, text);
}

size_t terminal_room(const struct terminal *terminal, size_t taken)
{
	return terminal->width ? terminal->width - MIN(terminal->width, taken) : SIZE_MAX;
}

char *terminal_cut_end(const char *text, size_t width)
{
	if (terminal_width_of(text) <= width)
		return g_strdup(text);
	return width ? g_strdup_printf("%.*s…", (int)length_within(text, width - 1), text)
		     : g_strdup("");
}

/* The end of a name or path says the most, so it gets the most room. */
char *terminal_cut_middle(const char *text, size_t width)
{
	if (terminal_width_of(text) <= width || !width)
		return terminal_cut_end(text, width);
	g_autofree char *head = g_strndup(text, length_within(text, (width - 1) / 3));
	size_t used = terminal_width_of(head) + 1;
	const char *tail = text + strlen(text);
	while (used + character_width(g_utf8_prev_char(tail)) <= width) {
		tail = g_utf8_prev_char(tail);
		used += character_width(tail);
	}
	return g_strconcat(head, "…", tail, NULL);
}

char *terminal_quote(const char *text)
{
	bool plain =
		*text && !text[strspn(text, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_.,:+@/-")];
	g_autofree char *printable = text_printable(text);
	if (g_str_equal(printable, text))
		return plain ? g_strdup(text) : g_shell_quote(text);
	/* Only in these quotes does a shell turn escapes back into bytes. */
	GString *quoted = g_string_new("$'");
	for (const char *at = text; *at; at++)
		g_string_append_printf(
			quoted, g_ascii_isprint(*at) && !strchr("'\\", *at) ? "%c" : "\\x%02x",
			(guchar)*at);
	return g_string_free(g_string_append_c(quoted, '\''), false);
}
