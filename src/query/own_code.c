#include "query/own_code.h"

#include "profile/waits.h"
#include "query/pattern.h"
#include "text/function_name.h"

#define MAX_ROOTS 64

enum rule {
	RUNTIME_IMAGES,
	LIBRARY_IMAGES,
	INSTALLED_PATHS,
	RUNTIME_SOURCES,
	LIBRARY_SCRIPTS,
	RUNTIME_NAMES,
	LIBRARY_NAMES,
	LIBC_NAMES,
	TOOLCHAIN_ROOT,
	RULE_COUNT
};

#define STANDARD "(std|__gnu_cxx|__cxxabiv1|alloc|core|hashbrown)::"

/* The rules for names see one without its return type, parameters and template arguments. */
static const char *const patterns[RULE_COUNT] = {
	[RUNTIME_IMAGES] =
		"^(libc|libm|libpthread|libstdc\\+\\+|libc\\+\\+(abi)?|libgcc_s)\\.so|^ld-(linux|musl)|"
		"^\\[v(dso|syscall)",
	/* These are installed anywhere. */
	[LIBRARY_IMAGES] =
		"^(lib)?(python[\\d.]*[dt]?|node|java|jvm|jli|ruby|perl)(\\.so[\\d.]*)?$",
	/* Of images and of sources. Images of containers keep an application in /usr/src. */
	[INSTALLED_PATHS] =
		"^/usr/(local/)?(lib|bin|sbin|include|share)|^/(lib(32|64)?|s?bin|snap|nix/store)/|"
		"/(site-packages|dist-packages|node_modules|\\.cargo/(registry|git)|\\.rustup|"
		"pkg/mod|\\.conan2?|vcpkg_installed|(mini|ana)?conda\\d?/(envs|lib|bin))/|^/rust/deps/",
	[RUNTIME_SOURCES] =
		"/include/(.*/)?c\\+\\+/|/bits/[^/]*\\.h$|^/rustc/|/rustc-[^/]*/library/",
	[LIBRARY_SCRIPTS] = "/lib(64)?/python3[.\\dt]*/|^<frozen |^$",
	[RUNTIME_NAMES] = "^" STANDARD "[^ ]*$|^<(&(mut )?)?(\\w+ as )?" STANDARD
			  "|^operator (new|delete)|^__(rust|rdl|rg)_|^_start$|@plt$|"
			  "^(runtime|syscall|internal/[\\w/]+)\\.",
	[LIBRARY_NAMES] =
		"^(javax?|jdk|sun|com\\.sun|kotlinx?|scala)\\.|^(v8|node)::|^Builtins_| node:",
	/* For the C library in a static program. The first two sorts of name are reserved for it.
	 */
	[LIBC_NAMES] =
		"^(__|_[A-Z]|_dl_|_int_|pthread_|sem_|tcache_|malloc_)\\w+$|^((sys)?malloc|c?free|calloc|"
		"realloc|(posix_)?memalign|aligned_alloc|unlink_chunk|mem(cpy|move|set|cmp|chr)|"
		"str(n?len|n?cmp|n?cpy|n?dup|r?chr|str|to[ldu]+)|v?[fs]?n?printf|qsort(_r)?|msort_with_tmp|"
		"f?(read|write|open|close|sync|flush)|(clock_)?nanosleep|u?sleep|p?poll|p?select|"
		"epoll_p?wait|mmap(64)?|munmap|syscall|start_thread|clone3?)$",
	/* What a file of Python's or Go's own library tells of where the rest is installed. */
	[TOOLCHAIN_ROOT] = "^(/.+/(?=lib(64)?/python3\\.\\d+t?/)|/.+/src/(?=runtime/proc\\.go$))",
};

struct judge {
	const struct profile *profile;
	GRegex *rules[RULE_COUNT];
	GPtrArray *roots; /* further folders of installed code */
	uint8_t *of_images;
	uint8_t *of_sources;
};

static bool matches(const struct judge *judge, enum rule rule, const char *text)
{
	return g_regex_match(judge->rules[rule], text, 0, NULL);
}

static void add_root(struct judge *judge, const char *root, const char *folder)
{
	char *path = g_strconcat(root, folder, NULL);
	if (g_ptr_array_find_with_equal_func(judge->roots, path, g_str_equal, NULL))
		g_free(path);
	else
		g_ptr_array_add(judge->roots, path);
}

static void find_roots(struct judge *judge)
{
	table_for_each(id, &judge->profile->tables[PROFILE_SOURCES]) {
		const char *path = profile_source(judge->profile, id)->path;
		g_autoptr(GMatchInfo) match = NULL;
		if (judge->roots->len >= MAX_ROOTS ||
		    !g_regex_match(judge->rules[TOOLCHAIN_ROOT], path, 0, &match))
			continue;
		g_autofree char *root = g_match_info_fetch(match, 0);
		add_root(judge, root, g_str_has_suffix(path, ".go") ? "" : "lib/");
	}
}

static bool is_installed(const struct judge *judge, const char *path)
{
	for (size_t i = 0; i < judge->roots->len; i++) {
		if (g_str_has_prefix(path, judge->roots->pdata[i]))
			return true;
	}
	return matches(judge, INSTALLED_PATHS, path);
}

static enum standing judge_image(const struct judge *judge, const struct image *image)
{
	if (image->kind == IMAGE_KERNEL || matches(judge, RUNTIME_IMAGES, image->name))
		return STANDING_RUNTIME;
	return is_installed(judge, image->path) || matches(judge, LIBRARY_IMAGES, image->name)
		       ? STANDING_LIBRARY
		       : STANDING_OWN;
}

static enum standing judge_source(const struct judge *judge, const char *path)
{
	if (matches(judge, RUNTIME_SOURCES, path))
		return STANDING_RUNTIME;
	return is_installed(judge, path) ? STANDING_LIBRARY : STANDING_OWN;
}

static void judge_init(struct judge *judge, const struct profile *profile)
{
	*judge = (struct judge){
		.profile = profile,
		.roots = g_ptr_array_new_with_free_func(g_free),
		.of_images = g_new(uint8_t, profile_count(profile, PROFILE_IMAGES)),
		.of_sources = g_new(uint8_t, profile_count(profile, PROFILE_SOURCES)),
	};
	for (enum rule rule = 0; rule < RULE_COUNT; rule++)
		judge->rules[rule] =
			g_regex_new(patterns[rule], G_REGEX_RAW | G_REGEX_OPTIMIZE, 0, NULL);
	find_roots(judge);
	for (uint32_t id = 0; id < profile_count(profile, PROFILE_IMAGES); id++)
		judge->of_images[id] = judge_image(judge, profile_image(profile, id));
	for (uint32_t id = 0; id < profile_count(profile, PROFILE_SOURCES); id++)
		judge->of_sources[id] = judge_source(judge, profile_source(profile, id)->path);
}

static void judge_deinit(struct judge *judge)
{
	for (enum rule rule = 0; rule < RULE_COUNT; rule++)
		g_regex_unref(judge->rules[rule]);
	g_ptr_array_unref(judge->roots);
	g_free(judge->of_images);
	g_free(judge->of_sources);
}

/* Code from a string is generated, as a dataclass's methods are, unless it is that of -c. */
static enum standing judge_script(const struct judge *judge, const struct function *function)
{
	const char *path = profile_source(judge->profile, function->source)->path;
	bool is_generated =
		g_str_equal(path, "<string>") && !g_str_equal(function->name, "<module>");
	return is_generated || matches(judge, LIBRARY_SCRIPTS, path) || is_installed(judge, path)
		       ? STANDING_LIBRARY
		       : STANDING_OWN;
}

static enum standing judge_function(const struct judge *judge, const struct function *function)
{
	enum image_kind kind = profile_image(judge->profile, function->image)->kind;
	if (kind == IMAGE_SCRIPT)
		return judge_script(judge, function);
	enum standing standing =
		MIN(judge->of_images[function->image], judge->of_sources[function->source]);
	if (standing == STANDING_RUNTIME || g_str_equal(function->name, WAIT_CPU_NAME) ||
	    g_str_equal(function->name, WAIT_NETWORK_NAME) ||
	    (kind == IMAGE_ANONYMOUS && function->is_nameless))
		return STANDING_RUNTIME;
	g_autofree char *name = name_shortest(function->name);
	if (matches(judge, RUNTIME_NAMES, name) ||
	    (!function->source && matches(judge, LIBC_NAMES, name)))
		return STANDING_RUNTIME;
	return matches(judge, LIBRARY_NAMES, name) ? STANDING_LIBRARY : standing;
}

/* A recorder leaves rows of functions behind when better names come. */
static bool *find_used(const struct profile *profile)
{
	bool *is_used = g_new0(bool, profile_count(profile, PROFILE_FUNCTIONS));
	table_for_each(id, &profile->tables[PROFILE_LOCATIONS]) {
		for (uint32_t frame = profile_location(profile, id)->frame; frame;
		     frame = profile_frame(profile, frame)->caller)
			is_used[profile_frame(profile, frame)->function] = true;
	}
	return is_used;
}

/* In a program whose main() has debug information, code without any was linked in from elsewhere.
 */
static void demote_linked_in(const struct profile *profile, const bool *is_used, uint8_t *standings)
{
	enum {
		WITH_SOURCE = 1,
		WITHOUT_SOURCE = 2
	};
	g_autofree uint8_t *mains = g_new0(uint8_t, profile_count(profile, PROFILE_IMAGES));
	table_for_each(id, &profile->tables[PROFILE_FUNCTIONS]) {
		const struct function *function = profile_function(profile, id);
		if (is_used[id] && function->image && g_str_equal(function->name, "main"))
			mains[function->image] |= function->source ? WITH_SOURCE : WITHOUT_SOURCE;
	}
	table_for_each(id, &profile->tables[PROFILE_FUNCTIONS]) {
		const struct function *function = profile_function(profile, id);
		if (mains[function->image] == WITH_SOURCE && !function->source)
			standings[id] = MIN(standings[id], STANDING_LIBRARY);
	}
}

/* Frames such as "[truncated]" and "[timer]" stand for no code, and are always shown. */
static bool is_code(const struct function *function)
{
	return *function->name != '[';
}

uint8_t *own_code_judge(const struct profile *profile)
{
	SCOPED(judge) judge;
	judge_init(&judge, profile);
	g_autofree bool *is_used = find_used(profile);
	uint8_t *standings = g_new(uint8_t, profile_count(profile, PROFILE_FUNCTIONS));
	standings[0] = STANDING_RUNTIME;
	table_for_each(id, &profile->tables[PROFILE_FUNCTIONS])
		standings[id] = is_used[id] ? judge_function(&judge, profile_function(profile, id))
					    : STANDING_RUNTIME;
	demote_linked_in(profile, is_used, standings);

	bool has_own = false;
	table_for_each(id, &profile->tables[PROFILE_FUNCTIONS]) {
		const struct function *function = profile_function(profile, id);
		standings[id] = function->declared_standing ?: standings[id];
		has_own |= is_used[id] && standings[id] == STANDING_OWN && is_code(function);
	}
	table_for_each(id, &profile->tables[PROFILE_FUNCTIONS]) {
		if (!has_own && standings[id] == STANDING_LIBRARY &&
		    !profile_function(profile, id)->declared_standing)
			standings[id] = STANDING_OWN;
	}
	return standings;
}

bool own_code_declare(struct profile *profile, const char *glob, enum standing standing)
{
	char *const globs[] = { (char *)glob, NULL };
	bool has_matched = false;
	table_for_each(id, &profile->tables[PROFILE_FUNCTIONS]) {
		struct function *function = table_row(&profile->tables[PROFILE_FUNCTIONS], id);
		const struct image *image = profile_image(profile, function->image);
		if (image->kind == IMAGE_CUT ||
		    !(pattern_globs_match(globs, function->name) ||
		      pattern_globs_match_image(globs, image) ||
		      pattern_globs_match_path(globs,
					       profile_source(profile, function->source)->path)))
			continue;
		function->declared_standing = standing;
		has_matched = true;
	}
	return has_matched;
}
