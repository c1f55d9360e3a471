#include "compat/flags.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

static void print_help(const struct flags_syntax *syntax)
{
	printf("Usage:\n  %s %s\n\nOptions:\n", g_get_prgname(), syntax->usage);
	for (const struct flag *flag = syntax->flags; flag->help; flag++) {
		if (flag->kind == FLAG_REFUSED)
			continue;
		g_autofree char *names =
			g_strdup_printf("%s%s%s %s", flag->short_name ?: "",
					flag->short_name && flag->long_name ? ", " : "",
					flag->long_name ?: "", flag->value_name ?: "");
		printf("  %-34s %s\n", names, flag->help);
	}
}

static const struct flag *find(const struct flag *flag, const char *name)
{
	for (; flag->help; flag++) {
		if (!g_strcmp0(name, flag->short_name) || !g_strcmp0(name, flag->long_name))
			return flag;
	}
	return NULL;
}

static bool set_value(const struct flag *flag, const char *name, char *value, GError **error)
{
	if (!value)
		return error_set(error, 0, "%s needs %s after it", name, flag->value_name);
	if (flag->kind == FLAG_TEXT)
		*(const char **)flag->target = value;
	else if (flag->kind == FLAG_LIST)
		g_ptr_array_add(flag->target, value);
	else if (!g_ascii_string_to_signed(value, 10, 0, INT64_MAX, flag->target, NULL))
		return error_set(error, 0, "cannot use %s %s: expected a whole number", name,
				 value);
	return true;
}

/* Moves `*next` past the flag and its value. */
static bool take_flag(const struct flags_syntax *syntax, char ***next, GError **error)
{
	char *word = *(*next)++;
	char *end = word + strlen(word);
	if (word[1] == '-')
		end = strchr(word, '=') ?: end;
	else if (syntax->joins_short_values)
		end = word + 2;
	char *value = *end ? end + (*end == '=') : NULL;
	g_autofree char *name = g_strndup(word, end - word);
	const struct flag *flag = find(syntax->flags, name);
	if (!flag)
		return error_set(error, 0, "there is no option %s; see %s --help", name,
				 g_get_prgname());
	if (flag->kind == FLAG_REFUSED)
		return error_set(error, 0, "%s %s is not supported; %s", g_get_prgname(), name,
				 flag->help);
	if (flag->kind != FLAG_SWITCH)
		return set_value(flag, name, value ?: *(*next)++, error);
	*(bool *)flag->target = true;
	if (value == word + 2) {
		g_autofree char *rest = g_strconcat("-", value, NULL);
		*--*next = (char *)g_intern_string(rest);
		return true;
	}
	return !value || error_set(error, 0, "%s takes no value", name);
}

static bool is_unclaimed(const struct flags_syntax *syntax, const char *word, const char *name,
			 const char *other_name)
{
	return (g_str_equal(word, name) || g_str_equal(word, other_name)) &&
	       !find(syntax->flags, word);
}

enum flags_result flags_parse(const struct flags_syntax *syntax, int argc, char **argv,
			      GPtrArray *operands, GError **error)
{
	bool ended = false;
	for (char **next = argv + 1; next < argv + argc;) {
		if (ended || **next != '-' || !(*next)[1]) {
			g_ptr_array_add(operands, *next++);
			ended |= syntax->runs_command;
		} else if (g_str_equal(*next, "--")) {
			ended = true;
			next++;
		} else if (is_unclaimed(syntax, *next, "--help", "-h") ||
			   is_unclaimed(syntax, *next, "--usage", "-?")) {
			print_help(syntax);
			return FLAGS_HELPED;
		} else if (syntax->version && is_unclaimed(syntax, *next, "--version", "-v")) {
			printf("%s: %s\n", g_get_prgname(), syntax->version);
			return FLAGS_HELPED;
		} else if (!take_flag(syntax, &next, error)) {
			return FLAGS_FAILED;
		}
	}
	g_ptr_array_add(operands, NULL);
	return FLAGS_PARSED;
}
