#include "symbols/aliases.h"

#include <string.h>

#include "symbols/demangle.h"

/* A large C++ program has thousands of empty functions in one place. */
#define MAX_TEXT_SIZE (4 << 20)
#define MIN_STEM_LENGTH 2

/* Such as __libc_malloc for malloc, or _IO_new_file_write for _IO_file_write. */
static bool is_reserved_spelling(const struct symbol_name *alias, const char *name)
{
	bool is_reserved =
		alias->text[0] == '_' && (alias->text[1] == '_' || g_ascii_isupper(alias->text[1]));
	if (!is_reserved || demangle_applies(alias->text))
		return false;
	const char *last_word = strrchr(name, '_');
	const char *stem = last_word && strlen(last_word + 1) >= MIN_STEM_LENGTH
				   ? last_word + 1
				   : name + strspn(name, "_");
	return g_str_has_prefix(alias->text, "__GI_") || (*stem && strcasestr(alias->text, stem));
}

/* Such as open64 for open, or sinf32 for sinf. Compilers make only mangled names weak. */
static bool is_longer_spelling(const struct symbol_name *alias, const char *name)
{
	return g_str_has_prefix(alias->text, name) &&
	       (alias->is_weak || g_str_equal(alias->text + strlen(name), "_ifunc"));
}

static int compare_texts(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

char *aliases_describe(const struct symbol_table *table, uint64_t start, const char *name)
{
	g_autoptr(GPtrArray) others = g_ptr_array_new_with_free_func(g_free);
	size_t size = 0;
	struct symbol_name alias;
	for (size_t i = 0; size < MAX_TEXT_SIZE && symbol_table_name_at(table, start, i, &alias);
	     i++) {
		g_autofree char *other = symbol_table_demangle(table, alias.text);
		size += strlen(other) + 1;
		if (!alias.is_obsolete && !g_str_equal(other, name) && !strchr(other, '\n') &&
		    !is_reserved_spelling(&alias, name) && !is_longer_spelling(&alias, name))
			g_ptr_array_add(others, g_steal_pointer(&other));
	}
	if (!others->len)
		return NULL;
	g_ptr_array_sort(others, compare_texts);
	GString *text = g_string_new(others->pdata[0]);
	for (size_t i = 1; i < others->len; i++) {
		if (!g_str_equal(others->pdata[i], others->pdata[i - 1]))
			g_string_append_printf(text, "\n%s", (char *)others->pdata[i]);
	}
	return g_string_free(text, false);
}
