#include "compat/oprofile/symbol_names.h"

#include <inttypes.h>
#include <string.h>

#include "cli/options/selection.h"
#include "compat/oprofile/tables.h"
#include "symbols/symbol_table.h"

#define PAGE_MASK 0xfffULL

enum demangling {
	DEMANGLE_NORMAL,
	DEMANGLE_NONE,
	DEMANGLE_SMART
};

struct anonymous_code {
	uint64_t pid;
	/* not in the key */
	uint64_t start;
	uint64_t end;
	const char *name;
};

struct op_names {
	const struct op_input *input;
	enum demangling demangling;
	const char **by_function;
	const char **by_image;
	struct symbol_table **symbol_tables; /* by image */
	struct table anonymous;
	GRegex *defaults;
};

/* Default template arguments, with any depth of brackets, and the library's namespaces. */
static const char defaults[] =
	", std::(?:allocator|char_traits|less|hash|equal_to|default_delete)(<(?:[^<>]++|(?1))*>) ?|\\bstd::(?:__cxx11::)?";

struct op_names *op_names_new(const struct op_input *input, const char *demangling, GError **error)
{
	int choice =
		cli_parse_choice("--demangle", demangling,
				 (const char *const[]){ "normal", "none", "smart", NULL }, error);
	if (choice < 0)
		return NULL;
	struct op_names *names = g_new(struct op_names, 1);
	size_t image_count = profile_count(input->profile, PROFILE_IMAGES);
	*names = (struct op_names){ input,
				    choice,
				    g_new0(const char *,
					   profile_count(input->profile, PROFILE_FUNCTIONS)),
				    g_new0(const char *, image_count),
				    g_new0(struct symbol_table *, image_count),
				    .defaults = g_regex_new(defaults, G_REGEX_RAW, 0, NULL) };
	table_init(&names->anonymous, sizeof(struct anonymous_code), sizeof(uint64_t));
	return names;
}

void op_names_free(struct op_names *names)
{
	for (size_t i = 0; i < profile_count(names->input->profile, PROFILE_IMAGES); i++)
		g_clear_pointer(&names->symbol_tables[i], symbol_table_free);
	table_deinit(&names->anonymous);
	g_regex_unref(names->defaults);
	g_free(names->symbol_tables);
	g_free(names->by_function);
	g_free(names->by_image);
	g_free(names);
}

/* An import or a store may have only demangled names, and then this needs the binary. */
static const char *find_mangled(struct op_names *names, const struct location *location)
{
	struct symbol_table **table = &names->symbol_tables[location->image];
	const struct image *image = profile_image(names->input->profile, location->image);
	AUTO(image_file) file = *table ? NULL : op_input_open_binary(image, image->path);
	if (file)
		*table = symbol_table_new(file);
	struct symbol symbol;
	return *table && symbol_table_find(*table, location->address, &symbol) ? symbol.name : NULL;
}

static const char *shorten(const struct op_names *names, const char *name)
{
	g_autofree char *replaced =
		g_regex_replace_literal(names->defaults, name, -1, 0, "", 0, NULL);
	g_autoptr(GString) text = g_string_new(replaced ?: name);
	g_string_replace(text, "basic_string<char>", "string", 0);
	g_string_replace(text, " >", ">", 0);
	return g_intern_string(text->str);
}

const char *op_names_symbol(struct op_names *names, uint32_t location)
{
	const struct profile *profile = names->input->profile;
	const struct function *function = profile_function_at(names->input->profile, location);
	const char **name = &names->by_function[function - profile_function(profile, 0)];
	if (*name)
		return *name;
	if (!*function->name || function_is_nameless_stretch(function))
		return *name = g_intern_static_string(OP_NO_SYMBOLS);
	if (names->demangling == DEMANGLE_SMART)
		return *name = shorten(names, function->name);
	const char *mangled = NULL;
	if (names->demangling == DEMANGLE_NONE)
		mangled = *function->linkage_name
				  ? function->linkage_name
				  : find_mangled(names, profile_location(profile, location));
	return *name = g_intern_string(mangled ?: function->name);
}

static struct anonymous_code *find_anonymous(struct op_names *names, uint32_t id, uint32_t pid)
{
	const struct profile *profile = names->input->profile;
	const struct location *location = profile_location(profile, id);
	if (profile_image(profile, location->image)->kind != IMAGE_ANONYMOUS)
		return NULL;
	struct anonymous_code *code =
		table_row(&names->anonymous,
			  table_intern(&names->anonymous,
				       &(struct anonymous_code){ pid, .start = UINT64_MAX }));
	code->start = MIN(code->start, location->address & ~PAGE_MASK);
	code->end = MAX(code->end, location->address | PAGE_MASK);
	return code;
}

void op_names_notice(struct op_names *names, uint32_t location, uint32_t pid)
{
	find_anonymous(names, location, pid);
}

const char *op_names_image(struct op_names *names, uint32_t location, uint32_t pid)
{
	struct anonymous_code *code = find_anonymous(names, location, pid);
	if (code && !code->name) {
		g_autofree char *name =
			g_strdup_printf("anon (tgid:%u range:0x%" PRIx64 "-0x%" PRIx64 ")", pid,
					code->start, code->end);
		code->name = g_intern_string(name);
	}
	uint32_t image = profile_function_at(names->input->profile, location)->image;
	if (!names->by_image[image])
		names->by_image[image] = g_intern_string(names->input->image_paths[image]);
	return code ? code->name : names->by_image[image];
}
