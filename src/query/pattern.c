#include "query/pattern.h"

#include <fnmatch.h>

bool pattern_globs_match(char *const *globs, const char *name)
{
	for (; globs && *globs; globs++) {
		if (g_str_equal(*globs, name) || fnmatch(*globs, name, 0) == 0)
			return true;
	}
	return false;
}

bool pattern_globs_match_image(char *const *globs, const struct image *image)
{
	return image->kind != IMAGE_CUT &&
	       (pattern_globs_match(globs, image->name) || pattern_globs_match(globs, image->path));
}

GRegex *pattern_compile(const char *pattern, GError **error)
{
	g_autoptr(GError) cause = NULL;
	GRegex *regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_DOTALL, 0, &cause);
	if (!regex)
		error_set(error, 0, "%s; put \\ before a character that is meant as itself",
			  cause->message);
	return regex;
}

/* Read as expressions, these would match nearly everything. */
static bool is_made_up_name(const char *pattern)
{
	static const char *const names[] = { PROFILE_CUT_NAME, PROFILE_UNKNOWN_NAME,
					     PROFILE_GIL_NAME, PROFILE_INTERPRETER_NAME, NULL };
	return g_strv_contains(names, pattern);
}

/* `regex` may be NULL. */
static bool matches_name(const char *name, const char *pattern, const GRegex *regex)
{
	return g_str_equal(name, pattern) || (regex && !g_str_equal(name, PROFILE_CUT_NAME) &&
					      g_regex_match(regex, name, 0, NULL));
}

static bool matches_function(const struct function *function, const char *pattern,
			     const GRegex *regex)
{
	bool matches = matches_name(function->name, pattern, regex) ||
		       (*pattern && g_str_equal(function->linkage_name, pattern));
	g_auto(GStrv) aliases = *function->aliases ? g_strsplit(function->aliases, "\n", -1) : NULL;
	for (char **alias = aliases; alias && *alias && !matches; alias++)
		matches = matches_name(*alias, pattern, regex);
	return matches;
}

bool *pattern_match_functions(const struct profile *profile, const char *pattern, GError **error)
{
	g_autoptr(GError) cause = NULL;
	g_autoptr(GRegex) regex = pattern_compile(pattern, &cause);
	g_autofree bool *matches = g_new0(bool, profile_count(profile, PROFILE_FUNCTIONS));
	bool is_expression = regex && !is_made_up_name(pattern);
	bool any = false;
	table_for_each(id, &profile->tables[PROFILE_FUNCTIONS]) {
		matches[id] = matches_function(profile_function(profile, id), pattern,
					       is_expression ? regex : NULL);
		any |= matches[id];
	}
	if (!regex && !any) {
		g_propagate_error(error, g_steal_pointer(&cause));
		return NULL;
	}
	return g_steal_pointer(&matches);
}

bool pattern_globs_match_path(char *const *globs, const char *path)
{
	for (const char *tail = path; *tail; tail++) {
		if ((tail == path || tail[-1] == '/') && pattern_globs_match(globs, tail))
			return true;
	}
	return false;
}
