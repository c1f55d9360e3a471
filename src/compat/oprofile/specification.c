#include "compat/oprofile/specification.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

static const char *const prefixes[OP_UNTAGGED] = { "archive:",
						   "session:",
						   "session-exclude:",
						   "image:",
						   "image-exclude:",
						   "lib-image:",
						   "lib-image-exclude:",
						   "event:",
						   "count:",
						   "unit-mask:",
						   "cpu:",
						   "tgid:",
						   "tid:" };

static bool is_numeric(enum op_tag tag)
{
	return tag >= OP_COUNT && tag <= OP_TID;
}

static bool add_value(struct op_specification *specification, enum op_tag tag, const char *value,
		      GError **error)
{
	char *end;
	g_ascii_strtoull(value, &end, 0);
	if (is_numeric(tag) && !g_str_equal(value, "all") && (*end || !g_ascii_isdigit(*value)))
		return error_set(error, 0, "cannot use %s%s: expected numbers, or all",
				 prefixes[tag], value);
	GPtrArray **values = &specification->values[tag];
	*values = *values ?: g_ptr_array_new_with_free_func(g_free);
	g_ptr_array_add(*values, g_strdup(value));
	if (tag != OP_UNTAGGED && (tag < OP_IMAGE || tag > OP_LIB_IMAGE_EXCLUDE))
		return true;
	/* A profile has the path that the kernel saw, with links resolved. */
	g_autofree char *program = strchr(value, '/') ? NULL : g_find_program_in_path(value);
	g_autofree char *real = realpath(value, NULL) ?: realpath(program ?: "", NULL);
	if (real)
		g_ptr_array_add(*values, g_strdup(real));
	if (*value != '/' && *value != '*')
		g_ptr_array_add(*values, g_canonicalize_filename(value, NULL));
	return true;
}

bool op_specification_add(struct op_specification *specification, char *const *words,
			  GError **error)
{
	for (; *words; words++) {
		size_t tag = 0;
		while (tag < OP_UNTAGGED && !g_str_has_prefix(*words, prefixes[tag]))
			tag++;
		const char *list = *words + (tag < OP_UNTAGGED ? strlen(prefixes[tag]) : 0);
		if (!*list)
			return error_set(error, 0, "the specification '%s' needs a value", *words);
		g_auto(GStrv) values =
			g_strsplit(list, ",", tag == OP_ARCHIVE || tag == OP_UNTAGGED ? 1 : -1);
		for (char **value = values; *value; value++) {
			if (!add_value(specification, tag, *value, error))
				return false;
		}
	}
	return true;
}

void op_specification_deinit(struct op_specification *specification)
{
	for (size_t tag = 0; tag < OP_TAG_COUNT; tag++)
		g_clear_pointer(&specification->values[tag], g_ptr_array_unref);
}

bool op_specification_names(const struct op_specification *specification, enum op_tag tag,
			    const char *path)
{
	const GPtrArray *values = specification->values[tag];
	const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
	for (size_t i = 0; values && i < values->len; i++) {
		const char *value = values->pdata[i];
		if (g_str_equal(value, path) || g_str_equal(value, name) ||
		    !fnmatch(value, path, 0) || !fnmatch(value, name, 0))
			return true;
	}
	return false;
}

bool op_specification_allows(const struct op_specification *specification, enum op_tag tag,
			     const char *path)
{
	return !specification->values[tag] || op_specification_names(specification, tag, path);
}

bool op_specification_allows_number(const struct op_specification *specification, enum op_tag tag,
				    uint64_t number)
{
	const GPtrArray *values = specification->values[tag];
	for (size_t i = 0; values && i < values->len; i++) {
		if (g_str_equal(values->pdata[i], "all") ||
		    g_ascii_strtoull(values->pdata[i], NULL, 0) == number)
			return true;
	}
	return !values;
}

bool op_specification_split(char *const *words, char ***first, char ***second, GError **error)
{
	g_autoptr(GStrvBuilder) old = g_strv_builder_new();
	g_autoptr(GStrvBuilder) new = g_strv_builder_new();
	size_t braces = 0, first_count = 0;
	bool is_sound = true;
	for (; *words; words++) {
		if (g_str_equal(*words, "{") || g_str_equal(*words, "}") ||
		    g_str_equal(*words, "{}")) {
			is_sound &= braces % 2 == (**words == '}');
			braces += strlen(*words);
			continue;
		}
		is_sound &= !braces || braces % 2;
		first_count += braces == 1;
		if (braces <= 1)
			g_strv_builder_add(old, *words);
		if (braces != 1)
			g_strv_builder_add(new, *words);
	}
	if (braces && (!is_sound || braces != 4 || !first_count))
		return error_set(
			error, 0,
			"a difference is written SHARED { FIRST } { SECOND }, with spaces around each brace and something in FIRST");
	*first = braces ? g_strv_builder_end(old) : NULL;
	*second = g_strv_builder_end(new);
	return true;
}
