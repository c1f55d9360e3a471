#include "text/function_name.h"

#include <string.h>

#include "text/name_syntax.h"
#include "text/span.h"

#define RUST_HASH_DIGITS 16
#define CALL_OPERATOR "::operator()"
#define STRING_ARGUMENTS "<char, std::char_traits<char>, std::allocator<char>"

static bool is_left_out(const struct name_syntax *syntax, size_t at, size_t depth,
			struct name_style style)
{
	enum bracket_kind kind = syntax->brackets[at].kind;
	return (kind == BRACKET_ARGUMENTS && depth >= style.argument_depth) ||
	       (kind == BRACKET_PARAMETERS && !style.has_parameters);
}

/* Passes the pair at `at`, and drops what leads up to it or belongs to it. */
static size_t leave_out(const struct name_syntax *syntax, size_t at, bool is_marked, GString *out)
{
	const struct name_bracket *bracket = &syntax->brackets[at];
	if (is_marked) {
		g_string_append_printf(out, "%c%s%c", syntax->text[at],
				       bracket->close > at + 1 ? "…" : "",
				       syntax->text[bracket->close]);
		return bracket->close + 1;
	}
	if (bracket->kind == BRACKET_PARAMETERS)
		return name_syntax_pass_qualifiers(syntax, bracket->close + 1);
	/* As in "operator< <int>", and in Rust's "f::<u8>". */
	struct span written = { out->str, out->str + out->len };
	if (span_take_last(&written, " ") || span_take_last(&written, "::"))
		g_string_truncate(out, span_length(written));
	return bracket->close + 1;
}

char *name_write(const struct name_syntax *syntax, struct name_style style)
{
	GString *out = g_string_new(NULL);
	g_autoptr(GArray) closes = g_array_new(false, false, sizeof(uint32_t));
	for (size_t at = syntax->start; at < syntax->end;) {
		if (is_left_out(syntax, at, closes->len, style)) {
			at = leave_out(syntax, at, style.marks_omissions, out);
			continue;
		}
		if (syntax->brackets[at].kind == BRACKET_ARGUMENTS)
			g_array_append_val(closes, syntax->brackets[at].close);
		else if (closes->len && g_array_index(closes, uint32_t, closes->len - 1) == at)
			g_array_set_size(closes, closes->len - 1);
		g_string_append_c(out, syntax->text[at++]);
	}
	return g_string_free(out, false);
}

/* Writes a lambda's type that starts at `at` as "{lambda#1}". Returns its end, or 0 for none. */
static size_t write_lambda(const struct name_syntax *syntax, size_t at, GString *out)
{
	const char *text = syntax->text;
	struct span rest = { text + at, text + syntax->end };
	size_t end = name_syntax_skip(syntax, at);
	uint64_t number = 0;
	if (end > at + 1 && span_starts(rest, "{lambda(")) {
		rest.start = text + name_syntax_skip(syntax, at + strlen("{lambda"));
		if (span_take(&rest, "#"))
			span_number(&rest, 10, &number);
	} else if (span_take(&rest, "'lambda")) {
		/* LLVM numbers the second lambda 0. */
		number = span_number(&rest, 10, &number) ? number + 2 : 1;
		if (!span_take(&rest, "'("))
			return 0;
		end = name_syntax_skip(syntax, rest.start - 1 - text);
	} else if (at && text[at - 1] == ':' && span_take(&rest, "$_")) {
		/* Clang numbers the lambdas of a function that is not inline from 0. */
		if (!span_number(&rest, 10, &number))
			return 0;
		number++;
		end = rest.start - text;
	} else if (end == at + 1 || !span_starts(rest, "<lambda(")) {
		return 0;
	}
	g_string_append(out, "{lambda");
	if (number)
		g_string_append_printf(out, "#%" G_GUINT64_FORMAT, number);
	g_string_append_c(out, '}');
	return end;
}

/* A lambda has one function to call, which needs no name. Its instances keep their arguments. */
static size_t pass_call_operator(const struct name_syntax *syntax, size_t at, GString *out)
{
	if (strncmp(syntax->text + at, CALL_OPERATOR, strlen(CALL_OPERATOR)) != 0)
		return at;
	at += strlen(CALL_OPERATOR);
	if (syntax->brackets[at].kind == BRACKET_ARGUMENTS) {
		g_string_append(out, CALL_OPERATOR);
		return at;
	}
	if (syntax->brackets[at].kind == BRACKET_PARAMETERS)
		at = name_syntax_pass_qualifiers(syntax, name_syntax_skip(syntax, at));
	return at;
}

char *name_tidy(const char *name)
{
	static const char *const spellings[][2] = {
		{ "std::__cxx11::", "std::" },
		{ "std::__1::", "std::" },
		{ "[abi:cxx11]", "" },
		{ "(anonymous namespace)::", "" },
		{ "std::basic_string" STRING_ARGUMENTS " >", "std::string" },
		{ "std::basic_string" STRING_ARGUMENTS ">", "std::string" },
	};
	SCOPED(name_syntax) syntax = name_syntax_parse(name);
	GString *out = g_string_new(NULL);
	for (size_t at = syntax.start; at < syntax.end;) {
		size_t end = strchr("{<'$", name[at]) ? write_lambda(&syntax, at, out) : 0;
		if (end)
			at = pass_call_operator(&syntax, end, out);
		else
			g_string_append_c(out, name[at++]);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++)
		g_string_replace(out, spellings[i][0], spellings[i][1], 0);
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

char *name_without_tags(const char *name)
{
	SCOPED(name_syntax) syntax = name_syntax_parse(name);
	GString *out = g_string_new(NULL);
	for (size_t at = 0; name[at];) {
		if (name[at] == '[' && syntax.brackets[at].kind)
			at = name_syntax_skip(&syntax, at);
		else
			g_string_append_c(out, name[at++]);
	}
	return g_string_free(out, false);
}

char *name_shortest(const char *name)
{
	if (!strpbrk(name, "<(["))
		return g_strdup(name);
	SCOPED(name_syntax) syntax = name_syntax_parse(name);
	char *bare = name_write(&syntax, (struct name_style){ 0 });
	*(strstr(bare, " [clone ") ?: strchr(bare, 0)) = 0;
	return bare;
}

char *name_brief(const char *name)
{
	g_autofree char *tidy = name_tidy(name);
	g_autofree char *bare = name_shortest(tidy);
	GString *brief = g_string_new(*bare ? bare : name);
	if (strstr(bare, "{lambda") && g_str_has_suffix(bare, "}" CALL_OPERATOR))
		g_string_truncate(brief, brief->len - strlen(CALL_OPERATOR));
	return g_string_free(brief, false);
}

/* Parameters are no part of what is named: "f(std::vector<int>)" is no instance. */
static size_t find_first_arguments(const struct name_syntax *syntax)
{
	size_t at = syntax->start;
	while (at < syntax->end && syntax->brackets[at].kind != BRACKET_ARGUMENTS)
		at = syntax->brackets[at].kind == BRACKET_PARAMETERS ? name_syntax_skip(syntax, at)
								     : at + 1;
	return at;
}

char *name_of_template(const char *name)
{
	g_autofree char *stable = g_strndup(name, name_stable_length(name));
	SCOPED(name_syntax) syntax = name_syntax_parse(stable);
	size_t first = find_first_arguments(&syntax);
	if (first >= syntax.end)
		return NULL;
	/* The parameters of an enclosing function that is no template are the same for all. */
	for (size_t at = syntax.start; at < first; at++) {
		if (syntax.brackets[at].kind != BRACKET_PARAMETERS)
			continue;
		for (size_t end = name_syntax_skip(&syntax, at); at < end; at++)
			syntax.brackets[at].kind = BRACKET_NONE;
	}
	return name_write(&syntax, (struct name_style){ 0 });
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
