#include "text/function_name.h"

#include <glib.h>
#include <string.h>

#define ANONYMOUS "(anonymous namespace)"
#define DECLTYPE "decltype ("
#define RUST_HASH_DIGITS 16

/* The length of a part at `at` whose brackets are no brackets, or 0. */
static size_t literal_length(const char *at)
{
	if (*at == '(' && g_str_has_prefix(at, ANONYMOUS))
		return strlen(ANONYMOUS);
	if (at[0] == '-' && at[1] == '>')
		return 2;
	if (*at != 'o' || strncmp(at, "operator", strlen("operator")) != 0)
		return 0;
	const char *symbol = at + strlen("operator");
	return strlen("operator") + (strncmp(symbol, "()", 2) ? strspn(symbol, "<>=-") : 2);
}

char *name_elide(const char *name, const char *brackets, const char *filling)
{
	GString *out = g_string_new(NULL);
	size_t depth = 0;
	for (const char *at = name; *at;) {
		size_t literal = literal_length(at);
		/* Rust's "<T as Trait>::f" and Go's "main.(*T).f" have their names in brackets. */
		bool opens = *at == brackets[0] && (depth || (at > name && at[-1] != '.'));
		if (literal) {
			g_string_append_len(out, at, depth ? 0 : (gssize)literal);
		} else if (opens) {
			depth++;
		} else if (depth && *at == brackets[1]) {
			if (!--depth)
				g_string_append(out, filling);
		} else if (!depth) {
			g_string_append_c(out, *at);
		}
		at += MAX(literal, 1);
	}
	if (depth)
		g_string_assign(out, name);
	return g_string_free(out, false);
}

char *name_without_parameters(const char *name)
{
	const char *close = strrchr(name, ')');
	if (!close || strpbrk(close, ":>") || close[1] == '.' ||
	    (g_str_has_suffix(name, "operator()")))
		return g_strdup(name);
	size_t depth = 0;
	for (const char *at = close; at > name; at--) {
		depth += (*at == ')') - (*at == '(');
		if (!depth)
			return g_strndup(name, at - name);
	}
	return g_strdup(name);
}

char *name_bare(const char *name)
{
	g_autofree char *without_parameters = name_without_parameters(name);
	return g_strchomp(name_elide(without_parameters, "<>", ""));
}

/* Or the last character, if the bracket at `open` is never closed. */
static const char *closing_bracket(const char *open)
{
	const char *at = open;
	for (size_t depth = 1; depth && at[1]; depth += (*at == '(') - (*at == ')'))
		at++;
	return at;
}

char *name_shortest(const char *name)
{
	g_autofree char *bare = name_bare(name);
	const char *start = bare;
	g_autofree char *head = name_without_parameters(name);
	bool is_template = g_str_has_suffix(head, ">") && !g_str_equal(head, name);
	for (const char *at = bare; is_template && *at && !g_str_has_prefix(at, "operator");) {
		if (g_str_has_prefix(at, DECLTYPE))
			at = closing_bracket(at + strlen(DECLTYPE) - 1);
		else if (*at == ' ')
			start = at + 1;
		else if (strchr("({[<", *at) && !literal_length(at))
			break;
		at += MAX(literal_length(at), 1);
	}
	return g_strdup(start);
}

bool name_is_clone_suffix(const char *text)
{
	static const char *const numbered[] = {
		(NAME_COLD_SUFFIX "."), ".constprop.", ".isra.",   ".part.",
		".lto_priv.",		".llvm.",      ".__uniq.",
	};
	for (size_t i = 0; i < G_N_ELEMENTS(numbered); i++) {
		if (g_str_has_prefix(text, numbered[i]) &&
		    g_ascii_isdigit(text[strlen(numbered[i])]))
			return true;
	}
	return g_str_equal(text, NAME_COLD_SUFFIX) || g_str_equal(text, ".localalias");
}

size_t name_stable_length(const char *name)
{
	const char *end = strstr(name, " [clone ") ?: name + strlen(name);
	for (const char *at = name; (at = strchr(at, '.')) && at < end; at++) {
		/* LLVM's demangler puts the suffix in parentheses. */
		if (name_is_clone_suffix(at))
			end = at - name >= 2 && g_str_has_prefix(at - 2, " (") ? at - 2 : at;
	}
	const char *hash = g_strrstr(name, "::h");
	const char *digits = hash ? hash + strlen("::h") : "";
	if (strlen(digits) == RUST_HASH_DIGITS && !digits[strspn(digits, "0123456789abcdef")])
		end = MIN(end, hash);
	return end - name;
}
