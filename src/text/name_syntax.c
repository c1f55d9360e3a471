#include "text/name_syntax.h"

#include <string.h>

#include "text/span.h"

#define OPERATOR "operator"

static bool follows(const char *text, size_t at, const char *before)
{
	return span_take_last(&(struct span){ text, text + at }, before);
}

static bool starts_with_any(const char *text, const char *const *prefixes)
{
	while (*prefixes && strncmp(text, *prefixes, strlen(*prefixes)) != 0)
		prefixes++;
	return *prefixes;
}

static bool starts_operator(const char *text, size_t at)
{
	return text[at] == 'o' && strncmp(text + at, OPERATOR, strlen(OPERATOR)) == 0 &&
	       !(at && name_is_word_character(text[at - 1])) &&
	       !name_is_word_character(text[at + strlen(OPERATOR)]);
}

/* The length of the symbol after "operator", if it could be taken for brackets. */
static size_t symbol_length(const char *symbol)
{
	static const char *const symbols[] = { "<=>", "<<=", ">>=", "->*", "<<", ">>", "<=",
					       ">=",  "->",  "()",  "[]",  "<",	 ">" };
	/* LLVM leaves no space in "operator< <int>". */
	if (strncmp(symbol, "<<", 2) == 0 &&
	    (name_is_word_character(symbol[2]) || symbol[2] == '>' ||
	     starts_with_any(symbol + 2, (const char *[]){ "(anonymous ", "(lambda ", NULL })))
		return 1;
	for (size_t i = 0; i < G_N_ELEMENTS(symbols); i++) {
		if (strncmp(symbol, symbols[i], strlen(symbols[i])) == 0)
			return strlen(symbols[i]);
	}
	return strspn(symbol, "+-*/%^&|~!=,");
}

/* GCC writes "(8)>>(1)", which differs from the end of "f<g<void (int)>>(int)" in its operand. */
static bool is_right_shift(const char *text, size_t at)
{
	if (strncmp(text + at, ">>(", 3) != 0 || !follows(text, at, ")"))
		return false;
	size_t start = at - 1;
	while (start && name_is_word_character(text[start - 1]))
		start--;
	return follows(text, start, "<(") || follows(text, start, ", (");
}

/* The length of the comparison, shift or arrow at `at`, or 0. */
static size_t expression_length(const char *text, size_t at)
{
	const char *here = text + at;
	if (starts_with_any(here, (const char *[]){ "<=>", "<< ", NULL }))
		return 3;
	if (starts_with_any(here, (const char *[]){ "->", "<=", ">=", "< ", NULL }) ||
	    is_right_shift(text, at))
		return 2;
	bool follows_operand = at && (strchr(")}>", text[at - 1]) || follows(text, at, "::value"));
	return *here == '<' && follows_operand ? 1 + (here[1] == '<') : 0;
}

/* The length of a part at `at` whose brackets are no brackets, or 0. */
static size_t literal_length(const char *text, size_t at)
{
	const char *here = text + at;
	if (*here == '\'' && here[1] && here[2] == '\'')
		return strlen("'<'");
	return strchr("<>-", *here) ? expression_length(text, at) : 0;
}

static enum bracket_kind kind_of_angle(const char *text, size_t at)
{
	static const char *const names[] = { "<impl ", "<lambda(", "<unnamed",
					     "<init>", "<clinit>", NULL };
	if (follows(text, at, "::"))
		return starts_with_any(text + at, names) ? BRACKET_OTHER : BRACKET_ARGUMENTS;
	return at && (name_is_word_character(text[at - 1]) || text[at - 1] == ']')
		       ? BRACKET_ARGUMENTS
		       : BRACKET_OTHER;
}

static enum bracket_kind kind_of_bracket(const char *text, size_t at, bool is_like_go)
{
	char before = at ? text[at - 1] : ' ';
	if (text[at] == '<')
		return kind_of_angle(text, at);
	if (text[at] == '(' && !strchr(" .:<(,&", before) && !follows(text, at, "decltype"))
		return BRACKET_PARAMETERS;
	if (text[at] == '[' && is_like_go && g_ascii_isalnum(before) && text[at + 1] != ']')
		return BRACKET_ARGUMENTS;
	return BRACKET_OTHER;
}

struct opening {
	uint32_t at;
	enum bracket_kind kind;
};

static struct opening *innermost(GArray *open)
{
	return open->len ? &g_array_index(open, struct opening, open->len - 1) : NULL;
}

static void close_bracket(struct name_syntax *syntax, GArray *open, size_t at, char partner)
{
	/* An angle that is still open at the end of a parenthesis was a comparison. */
	while (partner != '<' && open->len && syntax->text[innermost(open)->at] == '<')
		g_array_set_size(open, open->len - 1);
	const struct opening *last = innermost(open);
	if (!last || syntax->text[last->at] != partner)
		return;
	syntax->brackets[last->at] = (struct name_bracket){ .close = at, .kind = last->kind };
	g_array_set_size(open, open->len - 1);
}

static void push_bracket(GArray *open, size_t at, enum bracket_kind kind)
{
	g_array_append_vals(open, &(struct opening){ .at = at, .kind = kind }, 1);
}

/* Returns the offset after an operator's name and the bracket, if any, that opens behind it. */
static size_t pass_operator(const char *text, size_t at, GArray *open)
{
	at += strlen(OPERATOR);
	at += symbol_length(text + at);
	at += text[at] == ' ' && text[at + 1] == '<';
	if (text[at] != '<' && text[at] != '(')
		return at;
	push_bracket(open, at, text[at] == '<' ? BRACKET_ARGUMENTS : BRACKET_PARAMETERS);
	return at + 1;
}

static void match_brackets(struct name_syntax *syntax)
{
	static const char openers[] = "<([{", closers[] = ">)]}";
	const char *text = syntax->text;
	/* Go's names start with a package and a dot, and have no scopes. */
	bool is_like_go = text[strcspn(text, ".:[ (")] == '.' && !strstr(text, "::");
	g_autoptr(GArray) open = g_array_new(false, false, sizeof(struct opening));
	for (size_t at = 0; at < syntax->end;) {
		if (starts_operator(text, at)) {
			at = pass_operator(text, at, open);
			continue;
		}
		size_t literal = literal_length(text, at);
		const char *closer = strchr(closers, text[at]);
		if (!literal && closer)
			close_bracket(syntax, open, at, openers[closer - closers]);
		else if (!literal && strchr(openers, text[at]))
			push_bracket(open, at, kind_of_bracket(text, at, is_like_go));
		at += MAX(literal, 1);
	}
}

/* Only the names of templates have a return type, and their parameters follow their arguments. */
static bool is_function_template(const struct name_syntax *syntax, size_t at, size_t end)
{
	for (; at < end; at = name_syntax_skip(syntax, at)) {
		if (syntax->text[at] == '<' && syntax->brackets[at].kind == BRACKET_ARGUMENTS &&
		    syntax->brackets[name_syntax_skip(syntax, at)].kind == BRACKET_PARAMETERS)
			return true;
	}
	return false;
}

size_t name_syntax_pass_qualifiers(const struct name_syntax *syntax, size_t at)
{
	struct span rest = { syntax->text + at, syntax->text + syntax->end };
	while (span_take(&rest, " const") || span_take(&rest, " volatile") ||
	       span_take(&rest, " &&") || span_take(&rest, " &"))
		;
	return rest.start - syntax->text;
}

static void find_return_type(struct name_syntax *syntax)
{
	const char *text = syntax->text;
	bool is_template = is_function_template(syntax, 0, syntax->end);
	for (size_t at = 0; at < syntax->end; at = name_syntax_skip(syntax, at)) {
		const struct name_bracket *bracket = &syntax->brackets[at];
		if (starts_operator(text, at))
			return;
		if (bracket->kind == BRACKET_PARAMETERS) {
			/* A type that is local to a function may be returned too. */
			at = name_syntax_pass_qualifiers(syntax, bracket->close + 1);
			if (text[at] != ':')
				return;
			continue;
		}
		size_t stars = bracket->kind && text[at] == '(' ? strspn(text + at + 1, "*&") : 0;
		if (stars && is_function_template(syntax, at + 1, bracket->close)) {
			syntax->start = at + 1 + stars;
			syntax->end = bracket->close;
			return;
		}
		if (is_template && text[at] == ' ')
			syntax->start = at + 1;
	}
}

struct name_syntax name_syntax_parse(const char *text)
{
	size_t length = strlen(text);
	struct name_syntax syntax = { .text = text,
				      .brackets = g_new0(struct name_bracket, length + 1),
				      .end = length };
	match_brackets(&syntax);
	find_return_type(&syntax);
	return syntax;
}

void name_syntax_deinit(struct name_syntax *syntax)
{
	g_free(syntax->brackets);
}
