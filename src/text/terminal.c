#include "text/terminal.h"

#include <math.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "text/function_name.h"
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

void terminal_line(const struct terminal *terminal, enum ink ink, const char *text)
{
	g_autofree char *printable = text_printable(text);
	terminal_write(terminal, ink, printable);
	fputc('\n', terminal->out);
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

/* The end of a name or path says the most, so it gets the most room. */
static char *cut_middle(const char *text, size_t width)
{
	size_t used = 1;
	const char *head_end = text;
	for (; used + character_width(head_end) <= width / 3; head_end = g_utf8_next_char(head_end))
		used += character_width(head_end);
	const char *tail = text + strlen(text);
	while (used + character_width(g_utf8_prev_char(tail)) <= width) {
		tail = g_utf8_prev_char(tail);
		used += character_width(tail);
	}
	return g_strdup_printf("%.*s…%s", (int)(head_end - text), text, tail);
}

char *terminal_shorten(const char *text, size_t width)
{
	static const char *const elisions[][2] = { { "()", "(…)" }, { "<>", "<…>" } };
	g_autofree char *shorter = g_strdup(text);
	for (size_t i = 0; i < G_N_ELEMENTS(elisions) && terminal_width_of(shorter) > width; i++) {
		g_autofree char *longer = shorter;
		shorter = name_elide(longer, elisions[i][0], elisions[i][1]);
	}
	return terminal_width_of(shorter) > width ? cut_middle(shorter, width)
						  : g_steal_pointer(&shorter);
}

char *terminal_quote(const char *text)
{
	bool plain =
		*text && !text[strspn(text, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_.,:+@/-")];
	return plain ? g_strdup(text) : g_shell_quote(text);
}
