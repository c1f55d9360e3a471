#include "name_properties.h"

#include <string.h>

#include "text/function_name.h"
#include "text/name_syntax.h"
#include "text/short_names.h"
#include "text/terminal.h"
#include "text/text.h"

static void check_nesting(const struct name_syntax *syntax)
{
	size_t length = strlen(syntax->text);
	g_assert_true(syntax->start <= syntax->end && syntax->end <= length);
	g_autofree size_t *closes = g_new(size_t, length + 1);
	size_t depth = 0;
	closes[0] = length;
	for (size_t at = 0; at < length; at++) {
		depth -= at == closes[depth];
		if (!syntax->brackets[at].kind)
			continue;
		size_t close = syntax->brackets[at].close;
		g_assert_true(at < close && close < closes[depth]);
		g_assert_nonnull(
			strstr("<>()[]{}", (char[]){ syntax->text[at], syntax->text[close], 0 }));
		closes[++depth] = close;
	}
}

void name_check(const char *name)
{
	SCOPED(name_syntax) syntax = name_syntax_parse(name);
	check_nesting(&syntax);
	g_autofree char *merged = name_of_template(name);
	g_assert_true(!merged || strlen(merged) < strlen(name));

	g_autofree char *printable = text_printable(name);
	g_autofree char *brief = name_brief(printable);
	g_assert_true(g_utf8_validate(brief, -1, NULL) && !*brief == !*name);
	for (size_t width = 0; width < 200; width += 1 + width) {
		g_autofree char *shorter = short_name(printable, width);
		g_assert_true(g_utf8_validate(shorter, -1, NULL));
		g_assert_cmpuint(terminal_width_of(shorter), <=, width);
		if (terminal_width_of(printable) <= width)
			g_assert_cmpstr(shorter, ==, printable);
	}
}

void names_check_apart(char *const *names, size_t width)
{
	for (enum name_length length = NAMES_AS_FIT; length <= NAMES_BRIEF; length++) {
		AUTO(short_names) table = short_names_new(length);
		for (size_t i = 0; names[i]; i++)
			short_names_add(table, names[i], width + i % 2);
		g_autoptr(GHashTable) bearers =
			g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
		for (size_t i = 0; names[i]; i++) {
			const char *text = short_names_get(table, names[i], width + i % 2);
			g_assert_cmpuint(terminal_width_of(text), <=, width + i % 2);
			char *printable = text_printable(names[i]);
			g_assert_cmpstr(g_hash_table_lookup(bearers, text) ?: printable, ==,
					printable);
			g_hash_table_insert(bearers, (char *)text, printable);
		}
	}
}
