#include "compat/igprof/names.h"

#include <inttypes.h>

#include "formats/igprof/counters.h"
#include "query/pattern.h"
#include "symbols/demangle.h"
#include "text/span.h"

struct substitution {
	GRegex *regex;
	char *replacement;
};

static void clear_substitution(void *pointer)
{
	struct substitution *substitution = pointer;
	g_regex_unref(substitution->regex);
	g_free(substitution->replacement);
}

/* Any character may stand for the slashes, as in sed. */
static bool parse_substitutions(struct igprof_names *names, const char *text, GError **error)
{
	for (const char *next = text; *next;) {
		const char *middle = *next == 's' && next[1] ? strchr(next + 2, next[1]) : NULL;
		const char *end = middle ? strchr(middle + 1, next[1]) : NULL;
		if (!end || (end[1] && end[1] != ';'))
			return error_set(error, 0,
					 "cannot use -mr %s: expected s/REGEX/NAME/, or several "
					 "with ';' between them",
					 text);
		g_autofree char *pattern = g_strndup(next + 2, middle - next - 2);
		struct substitution substitution = { pattern_compile(pattern, error), NULL };
		if (!substitution.regex)
			return false;
		substitution.replacement = g_strndup(middle + 1, end - middle - 1);
		g_array_append_val(names->substitutions, substitution);
		if (!g_regex_check_replacement(substitution.replacement, NULL, error))
			return false;
		next = end + (end[1] ? 2 : 1);
	}
	return true;
}

static bool parse_ancestry(struct igprof_names *names, const char *text, GError **error)
{
	const char *slash = strchr(text, '/');
	if (!slash || slash == text || !slash[1])
		return error_set(error, 0,
				 "cannot use -ma %s: expected CALLER>FUNCTION/NAME; for a least "
				 "average size, use --min-average-value",
				 text);
	names->heir = slash + 1;
	g_autofree char *chain = g_strndup(text, slash - text);
	g_auto(GStrv) patterns = g_strsplit(chain, ">", -1);
	for (char **pattern = patterns; *pattern; pattern++) {
		GRegex *regex = pattern_compile(*pattern, error);
		if (!regex)
			return false;
		g_ptr_array_add(names->ancestors, regex);
	}
	return true;
}

static uint32_t add_name(struct igprof_names *names, const char *shown, const char *symbol,
			 const char *file)
{
	struct igprof_name name = { g_string_chunk_insert_const(names->texts, shown),
				    g_string_chunk_insert_const(names->texts, symbol),
				    g_string_chunk_insert_const(names->texts, file) };
	return table_intern(&names->table, &name);
}

struct igprof_names *igprof_names_new(const struct igprof_name_options *options, GError **error)
{
	AUTO(igprof_names) names = g_new0(struct igprof_names, 1);
	names->options = options;
	names->texts = g_string_chunk_new(1 << 16);
	table_init(&names->table, sizeof(struct igprof_name), offsetof(struct igprof_name, symbol));
	add_name(names, "<spontaneous>", "<spontaneous>", "<unknown>");
	names->substitutions = g_array_new(false, false, sizeof(struct substitution));
	g_array_set_clear_func(names->substitutions, clear_substitution);
	names->ancestors = g_ptr_array_new_with_free_func((GDestroyNotify)g_regex_unref);
	for (size_t i = 0; i < options->substitutions->len; i++) {
		if (!parse_substitutions(names, options->substitutions->pdata[i], error))
			return NULL;
	}
	if (options->ancestry && !parse_ancestry(names, options->ancestry, error))
		return NULL;
	return g_steal_pointer(&names);
}

void igprof_names_free(struct igprof_names *names)
{
	table_deinit(&names->table);
	g_string_chunk_free(names->texts);
	g_array_unref(names->substitutions);
	g_ptr_array_unref(names->ancestors);
	g_free(names);
}

static char *symbol_at(const struct igprof_names *names, const struct profile *profile,
		       struct igprof_symbols *symbols, uint32_t id)
{
	const struct location *location = profile_location(profile, id);
	const struct image *image = profile_image(profile, location->image);
	const struct function *function = profile_function_at(profile, id);
	if (!function_is_nameless_stretch(function))
		return g_strdup(function->name);
	uint64_t offset = function->nameless_start;
	if (image->kind != IMAGE_USER)
		return g_strdup_printf("@?0x%" PRIx64 "{<dynamically-generated>}", offset);
	if (names->options->resolve) {
		/* Only a dump's addresses count from the base, and only a dump lacks build ids. */
		uint64_t base =
			*image->build_id ? 0 : igprof_symbols_base(symbols, location->image);
		struct symbol symbol;
		if (igprof_symbols_find(symbols, location->image, base + location->address,
					&symbol))
			return g_strndup(symbol.name, strcspn(symbol.name, "@"));
	}
	return g_strdup_printf("@{%s+%" PRIu64 "}", image->name, offset);
}

static bool is_allocator(const char *name)
{
	static const char *const allocators[] = {
		"malloc", "calloc",	   "realloc", "reallocarray", "memalign", "posix_memalign",
		"valloc", "aligned_alloc", "pvalloc", "zmalloc",      "zcalloc",  "zrealloc",
		NULL,
	};
	return g_strv_contains(allocators, name) || g_str_has_prefix(name, "operator new(") ||
	       g_str_has_prefix(name, "operator new[](");
}

static enum igprof_role role_of(const char *counter, const char *demangled, const char *image)
{
	if (strstr(image, "libigprof.") || strstr(image, "IgProf.") || strstr(image, "IgHook."))
		return IGPROF_FOLDED;
	if (g_str_has_prefix(counter, "MEM_") && is_allocator(demangled))
		return IGPROF_FOLDED;
	/* This pool of early versions of GCC never returns its memory. */
	bool pooled = g_str_has_prefix(demangled, "std::__default_alloc_template<");
	return pooled && g_str_equal(counter, "MEM_LIVE") ? IGPROF_DROPPED : IGPROF_SHOWN;
}

/* The result of the first rule that changes one of `subjects`, which ends in NULL; or NULL. */
static char *substitute(const struct igprof_names *names, const char *const *subjects)
{
	for (size_t i = 0; i < names->substitutions->len; i++) {
		const struct substitution *rule =
			&g_array_index(names->substitutions, struct substitution, i);
		for (const char *const *subject = subjects; *subject; subject++) {
			g_autofree char *result =
				g_regex_replace(rule->regex, *subject, -1, 0, rule->replacement,
						G_REGEX_MATCH_NOTEMPTY, NULL);
			if (result && !g_str_equal(result, *subject))
				return g_steal_pointer(&result);
		}
	}
	return NULL;
}

struct igprof_frame igprof_names_frame(struct igprof_names *names, const char *counter,
				       const struct profile *profile,
				       struct igprof_symbols *symbols, uint32_t location)
{
	const struct igprof_name_options *options = names->options;
	const struct image *image =
		profile_image(profile, profile_location(profile, location)->image);
	const char *file = *image->path ? image->path : *image->name ? image->name : "<unknown>";
	if (image->kind == IMAGE_ANONYMOUS && !*image->path)
		file = "<dynamically generated>";
	g_autofree char *own = symbol_at(names, profile, symbols, location);
	g_autofree char *own_demangled = demangle_applies(own) ? demangle(own) : g_strdup(own);
	const char *symbol = options->merge_libraries ? file : own;
	const char *demangled = options->merge_libraries ? file : own_demangled;
	g_autofree char *changed =
		substitute(names, (const char *[]){ symbol, demangled, file, NULL });
	const char *shown = options->demangle ? demangled : symbol;
	return (struct igprof_frame){
		.name = add_name(names, changed ?: shown, changed ?: symbol, file),
		.role = options->no_filter ? IGPROF_SHOWN
					   : role_of(counter, own_demangled, image->name),
	};
}

bool igprof_names_collapse(const struct igprof_names *names)
{
	return names->options->merge_libraries || names->substitutions->len;
}

uint32_t igprof_names_descend(struct igprof_names *names, uint32_t id, uint32_t *matched)
{
	if (!names->ancestors->len)
		return id;
	struct igprof_name name = *igprof_name(names, id);
	if (*matched == names->ancestors->len) {
		g_autofree char *shown = g_strconcat(names->heir, ":", name.shown, NULL);
		return add_name(names, shown, shown, name.file);
	}
	const GRegex *next = names->ancestors->pdata[*matched];
	*matched += g_regex_match(next, name.symbol, 0, NULL) ||
		    g_regex_match(next, name.shown, 0, NULL);
	return *matched == names->ancestors->len
		       ? add_name(names, names->heir, names->heir, name.file)
		       : id;
}
