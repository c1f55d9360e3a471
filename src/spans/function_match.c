#include "spans/function_match.h"

#include <glib.h>
#include <string.h>

#include "symbols/demangle.h"
#include "text/function_name.h"

static char *squeeze(const char *text)
{
	GString *squeezed = g_string_new(text);
	g_string_replace(squeezed, " ", "", 0);
	return g_string_free(squeezed, false);
}

static char *last_word(const char *typed)
{
	g_autofree char *bare = name_shortest(typed);
	if (strstr(typed, "operator") || demangle_applies(typed))
		return g_strdup("");
	const char *start = bare + strlen(bare);
	while (start > bare && (g_ascii_isalnum(start[-1]) || start[-1] == '_'))
		start--;
	return g_strdup(start);
}

void function_pattern_init(struct function_pattern *pattern, const char *typed)
{
	*pattern = (struct function_pattern){ .typed = g_strdup(typed),
					      .squeezed = squeeze(typed),
					      .identifier = last_word(typed) };
}

void function_pattern_deinit(struct function_pattern *pattern)
{
	g_free(pattern->typed);
	g_free(pattern->squeezed);
	g_free(pattern->identifier);
}

static enum function_match match_form(const struct function_pattern *pattern, const char *form)
{
	g_autofree char *name = squeeze(form);
	if (!g_str_has_suffix(name, pattern->squeezed))
		return MATCH_NONE;
	size_t rest = strlen(name) - strlen(pattern->squeezed);
	/* A template's name starts with the type of its result. */
	size_t before = strlen(form) - strlen(pattern->typed);
	if (!rest || (g_str_has_suffix(form, pattern->typed) && form[before - 1] == ' ' &&
		      strchr(pattern->typed, '<')))
		return MATCH_EXACT;
	/* Few who type "read" mean the members of the standard library. */
	bool is_standard = g_str_has_prefix(name, "std::") || g_str_has_prefix(name, "__");
	return strchr(":./", name[rest - 1]) && !is_standard ? MATCH_LOOSE : MATCH_NONE;
}

/* Without the tags of the C++ ABI, and without the type arguments of Go. */
static char *plain_name(const char *symbol)
{
	g_autofree char *name = demangle(symbol);
	return name_without_tags(name);
}

enum function_match function_match(const struct function_pattern *pattern, const char *symbol)
{
	if (!strstr(symbol, pattern->identifier))
		return MATCH_NONE;
	g_autofree char *linkage_name = demangle_linkage_name(symbol);
	if (g_str_equal(symbol, pattern->typed) || !g_strcmp0(linkage_name, pattern->typed))
		return MATCH_EXACT;
	char *plain = plain_name(symbol);
	char *forms[] = { demangle(symbol), plain, name_without_parameters(plain),
			  name_shortest(plain), demangle_knowing(symbol, true) };
	enum function_match best = MATCH_NONE;
	for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
		enum function_match match = match_form(pattern, forms[i]);
		best = MAX(best, match);
		g_free(forms[i]);
	}
	return best;
}

char *function_match_name(const char *symbol)
{
	g_autofree char *plain = plain_name(symbol);
	return name_shortest(plain);
}
