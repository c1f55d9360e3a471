#include "runtimes/jit_names.h"

#include <string.h>

#include "symbols/demangle.h"

/* From our agent for Java: the numbers of the method and of those inlined into it follow. */
#define CHAIN_MARK '\037'
/* Optimised code has an "o" if it is entered in a loop, and a "'" if it is for one closure. */
#define V8_TIER "(?:o?[*+]'?|[~^-])?"
#define V8_PATTERN                                                                \
	"^(?:JS|LazyCompile|Function|InterpretedFunction|(Eval|Script)):" V8_TIER \
	"(.*?) ((?:/|file:|node:).*?|\\S*?)(?::(\\d+))?(?::\\d+)?$"

#define MIN_TRAMPOLINE_SIZE 256
#define TELLING_TRAMPOLINES 3

static uint32_t add_frame(struct profile *profile, const char *name, const char *path,
			  uint32_t line, uint32_t caller)
{
	uint32_t image = profile_add_image(
		profile, (struct image){ JIT_IMAGE_NAME, .kind = IMAGE_ANONYMOUS });
	uint32_t source = path && *path ? profile_add_source(profile, (struct source){ path }) : 0;
	uint32_t function = profile_add_function(
		profile,
		(struct function){ .name = name, .image = image, .source = source, .line = line });
	return profile_add_frame(profile, (struct frame){ function, source, .caller = caller });
}

static uint32_t add_chain(struct profile *profile, const struct jit_table *table,
			  const char *numbers)
{
	uint32_t frame = 0;
	char *end;
	for (int depth = 0; depth < PROFILE_MAX_INLINE_DEPTH && (!depth || *numbers == ' ');
	     depth++, numbers = end)
		frame = add_frame(profile,
				  jit_table_definition(table, g_ascii_strtoull(numbers, &end, 16))
					  ?: PROFILE_UNKNOWN_NAME,
				  NULL, 0, frame);
	return frame;
}

/* With -X perf, Python calls each function through one. The function has a frame of its own. */
static uint32_t add_trampoline(struct profile *profile)
{
	uint32_t image = profile_add_image(
		profile, (struct image){ "[python trampolines]", .kind = IMAGE_ANONYMOUS });
	profile_add_interpreter(profile, (struct interpreter){ .end = UINT64_MAX, .image = image });
	uint32_t function =
		profile_add_function(profile, (struct function){ "[trampoline]", .image = image });
	return profile_add_frame(profile, (struct frame){ .function = function });
}

/* "JS:*NAME PATH:LINE:COLUMN" */
static uint32_t add_javascript(struct profile *profile, const GMatchInfo *match)
{
	g_autofree char *whole_script = g_match_info_fetch(match, 1),
			*name = g_match_info_fetch(match, 2);
	g_autofree char *path = g_match_info_fetch(match, 3),
			*digits = g_match_info_fetch(match, 4);
	uint32_t line = g_ascii_strtoull(digits ?: "", NULL, 10);
	g_autofree char *file = g_path_get_basename(path);
	g_autofree char *substitute = *whole_script
					      ? g_strdup_printf("(script %s)", file)
					      : g_strdup_printf("(anonymous %s:%u)", file, line);
	return add_frame(profile, *name ? name : substitute,
			 path + (g_str_has_prefix(path, "file://") ? strlen("file://") : 0), line,
			 0);
}

bool jit_names_is_freed(const char *name)
{
	return name[0] == CHAIN_MARK && !name[1];
}

static void *compile_pattern(void *unused)
{
	return g_regex_new(V8_PATTERN, G_REGEX_RAW, 0, NULL);
}

uint32_t jit_names_add_frame(struct profile *profile, const struct jit_table *table,
			     const char *name)
{
	if (*name == CHAIN_MARK)
		return add_chain(profile, table, name + 1);
	if (g_str_has_prefix(name, JIT_PYTHON_PREFIX))
		return add_trampoline(profile);
	static GOnce pattern = G_ONCE_INIT;
	g_autoptr(GMatchInfo) match = NULL;
	if (g_regex_match(g_once(&pattern, compile_pattern, NULL), name, 0, &match))
		return add_javascript(profile, match);
	g_autofree char *demangled = g_str_has_prefix(name, "_Z") ? demangle(name) : NULL;
	return add_frame(profile, demangled ?: name, NULL, 0, 0);
}

/*
 * V8 can give each interpreted function a copy of the interpreter's entry. They have the mark that
 * its bytecode has too, but are all of one size.
 */
bool jit_names_lack_interpreted(const struct jit_table *table)
{
	bool is_v8 = false;
	uint64_t last_size = 0;
	int same_count = 0;
	const struct jit_entry *entry;
	for (size_t i = 0; same_count < TELLING_TRAMPOLINES && (entry = jit_table_entry(table, i));
	     i++) {
		is_v8 = is_v8 || g_str_has_prefix(entry->name, "JS:") ||
			g_str_has_prefix(entry->name, "LazyCompile:");
		uint64_t size = entry->end - entry->start;
		if (size < MIN_TRAMPOLINE_SIZE || !strstr(entry->name, ":~"))
			continue;
		same_count = size == last_size ? same_count + 1 : 1;
		last_size = size;
	}
	return is_v8 && same_count < TELLING_TRAMPOLINES;
}
