#include "link/patch/allocators.h"

#include <string.h>

#include "link/patch/allocator_functions.h"
#include "link/patch/inlined_copies.h"
#include "symbols/demangle.h"
#include "symbols/symbol_table.h"

#define ALIGNED_NEW "_ZnwmSt11align_val_t"
#define RUST_PREFIX "__rust_"
#define RUST_DEFAULT "__rdl_alloc"
/* In one image. mimalloc has about 100, and each may take a search through all of the code. */
#define MAX_FUNCTIONS 512

struct known_symbol {
	uint64_t address;
	uint64_t size;
	bool is_global;
	bool is_exported;
};

struct search {
	struct image_allocators *found;
	const struct image_file *file;
	GArray *named;
	GHashTable *symbols;	      /* those that may matter, by name */
	GPtrArray *jemalloc_prefixes; /* a build can choose any */
	GHashTable *taken;	      /* the addresses that have been dealt with */
	GArray *bodies;		      /* of struct link_range, of those functions */
	GHashTable *rust_methods;     /* the addresses of those of GlobalAlloc */
	GArray *named_symbols;	      /* of struct named_symbol */
};

struct named_symbol {
	size_t index; /* in `named` */
	struct known_symbol symbol;
	bool is_clone;
};

static bool may_be_allocators(const char *name)
{
	return strstr(name, "alloc") || strstr(name, "free") || strstr(name, "memalign") ||
	       g_str_has_prefix(name, "mi_") || g_str_has_prefix(name, "tc_") ||
	       g_str_has_prefix(name, "_Zn") || g_str_has_prefix(name, "_Zd");
}

/* Newer compilers mangle these into a crate of their own, with the plain name at the end. */
static const char *plain_name(const char *name)
{
	const char *crate = g_str_has_prefix(name, "_R") ? strstr(name, "7___rustc") : NULL;
	if (!crate)
		return name;
	name = crate + strlen("7___rustc");
	name += strspn(name, "0123456789");
	return name + (*name == '_');
}

static bool is_called(const char *symbol, const char *wanted)
{
	size_t length = strlen(wanted);
	if (!strncmp(symbol, wanted, length) && (!symbol[length] || symbol[length] == '.'))
		return true;
	const char *colon = strrchr(wanted, ':');
	if (!demangle_applies(symbol) || !strstr(symbol, colon ? colon + 1 : wanted))
		return false;
	g_autofree char *name = demangle(symbol);
	return !strncmp(name, wanted, length) && (!name[length] || name[length] == '(');
}

static void take_symbol(void *context, const char *name, const GElf_Sym *entry, bool is_dynamic)
{
	struct search *search = context;
	search->found->has_symbols |= !is_dynamic;
	if (entry->st_shndx == SHN_UNDEF || GELF_ST_TYPE(entry->st_info) != STT_FUNC)
		return;
	struct known_symbol symbol = { .address = entry->st_value,
				       .size = entry->st_size,
				       .is_global = GELF_ST_BIND(entry->st_info) != STB_LOCAL,
				       .is_exported = is_dynamic };
	for (size_t i = 0; i < search->named->len; i++) {
		const char *wanted = g_array_index(search->named, struct named_function, i).name;
		/* These parts are reached only from the function itself. */
		if (!is_called(name, wanted) || strstr(name, ".cold"))
			continue;
		struct named_symbol match = { .index = i,
					      .symbol = symbol,
					      .is_clone = strstr(name, ".constprop") ||
							  strstr(name, ".isra") ||
							  strstr(name, ".part") };
		g_array_append_val(search->named_symbols, match);
	}
	if (!may_be_allocators(name))
		return;
	if (strstr(name, "GlobalAlloc") || g_str_has_prefix(name, "__rg_"))
		g_hash_table_add(search->rust_methods, GSIZE_TO_POINTER(symbol.address));
	name = plain_name(name);
	char *key = g_strndup(name, strcspn(name, "@"));
	const struct known_symbol *earlier = g_hash_table_lookup(search->symbols, key);
	if (!earlier && g_str_has_suffix(key, "sdallocx"))
		g_ptr_array_add(search->jemalloc_prefixes,
				g_strndup(key, strlen(key) - strlen("sdallocx")));
	else if (!earlier && g_str_has_suffix(key, "je_malloc"))
		g_ptr_array_add(search->jemalloc_prefixes,
				g_strndup(key, strlen(key) - strlen("malloc")));
	if (earlier && earlier->is_global && !is_dynamic)
		g_free(key);
	else
		g_hash_table_insert(search->symbols, key, g_memdup2(&symbol, sizeof(symbol)));
}

static const struct known_symbol *find(const struct search *search, const char *prefix,
				       const char *name)
{
	g_autofree char *whole = g_strconcat(prefix, name, NULL);
	return g_hash_table_lookup(search->symbols, whole);
}

static uint64_t address_of(const struct search *search, const char *prefix, const char *name)
{
	const struct known_symbol *symbol = name ? find(search, prefix, name) : NULL;
	return symbol ? symbol->address : 0;
}

static void add_obstacle(struct search *search, const char *name, const char *obstacle)
{
	GString *text = search->found->obstacles;
	g_string_append_printf(text, "%s%s (%s)", text->len ? ", " : "", name, obstacle);
}

/* Whether the function at `address` is new, and within the limit. */
static bool take_function(struct search *search, uint64_t address, const char *name)
{
	if (!g_hash_table_add(search->taken, GSIZE_TO_POINTER(address)))
		return false;
	size_t count = g_hash_table_size(search->taken);
	if (count == MAX_FUNCTIONS + 1)
		add_obstacle(search, name, "there are too many functions to hook");
	return count <= MAX_FUNCTIONS;
}

static void add_point(struct search *search, struct known_symbol symbol, struct patch_point point)
{
	/* It may have been taken by its address, without a size. */
	struct link_range body = { .start = symbol.address, .end = symbol.address + symbol.size };
	g_array_append_val(search->bodies, body);
	while (take_function(search, symbol.address, point.name)) {
		const char *obstacle =
			patch_point_at_function(search->file, symbol.address, symbol.size, &point);
		if (!obstacle) {
			g_array_append_val(search->found->points, point);
			return;
		}
		uint64_t target =
			patch_point_follow_thunk(search->file, symbol.address, &point.shape);
		if (!target) {
			if (!patch_points_at_calls(search->file, symbol.address, point,
						   search->found->points))
				add_obstacle(search, point.name, obstacle);
			return;
		}
		symbol = (struct known_symbol){ .address = target };
	}
}

/* For a function that its callers' compiler has seen. All others must have been added. */
static void check_for_copies(struct search *search, const char *name,
			     const struct known_symbol *symbol)
{
	if (symbol &&
	    inlined_copies_exist(search->file,
				 (struct link_range){ .start = symbol->address,
						      .end = symbol->address + symbol->size },
				 search->bodies))
		add_obstacle(search, name, "the compiler seems to have inlined it");
}

struct family {
	const char *prefix;
	uint64_t usable_size;
	enum shape_flags flags;
};

static void add_functions(struct search *search, const struct allocator_function *functions,
			  struct family family)
{
	for (const struct allocator_function *function = functions; function->name; function++) {
		const struct known_symbol *symbol = find(search, family.prefix, function->name);
		if (!symbol)
			continue;
		g_autofree char *name = g_strconcat(family.prefix, function->name, NULL);
		struct patch_point point = {
			.name = g_string_chunk_insert(search->found->names, name),
			.shape = function->shape,
			.is_standard_export = symbol->is_exported && !*family.prefix &&
					      functions == standard_functions,
			.substitute = address_of(search, family.prefix, function->substitute),
			.usable_size = family.usable_size,
		};
		point.shape.flags |= family.flags;
		/* A linker drops the forms that a program does not call. */
		if (function->substitute && !point.substitute)
			point.substitute = strstr(name, "align") || function->shape.count
						   ? 0
						   : address_of(search, family.prefix, "malloc");
		if (!function->substitute || point.substitute)
			add_point(search, *symbol, point);
	}
}

static void add_family(struct search *search, const char *prefix, const char *usable_size,
		       const struct allocator_function *functions)
{
	struct family family = { .prefix = prefix,
				 .usable_size = address_of(search, prefix, usable_size) };
	size_t count = search->found->points->len;
	add_functions(search, functions, family);
	add_functions(search, standard_functions, family);
	search->found->has_own_names |= search->found->points->len > count;
}

/* The names are short, so other code may have one of them. It will not have a whole family's. */
static bool has_family(const struct search *search, const char *const *signs)
{
	while (*signs && !find(search, "", *signs))
		signs++;
	return *signs;
}

static void add_own_names(struct search *search)
{
	for (size_t i = 0; i < search->jemalloc_prefixes->len; i++)
		add_family(search, search->jemalloc_prefixes->pdata[i], "malloc_usable_size",
			   jemalloc_functions);
	if (has_family(search, (const char *[]){ "mi_usable_size", "_mi_malloc_generic",
						 "mi_malloc_aligned", NULL }))
		add_family(search, "mi_", "usable_size", mimalloc_functions);
	if (has_family(search, (const char *[]){ "tc_malloc_size", "tc_set_new_mode", NULL }))
		add_family(search, "tc_", "malloc_size", tcmalloc_functions);
}

bool allocators_is_libc(const char *path, const char *soname)
{
	g_autofree char *name = soname ? g_strdup(soname) : g_path_get_basename(path);
	return g_str_has_prefix(name, "libc.so") || g_str_has_prefix(name, "libc.musl") ||
	       g_str_has_prefix(name, "ld-musl");
}

static void add_standard_names(struct search *search, bool is_program)
{
	uint64_t entry = address_of(search, "", "malloc");
	if (!entry)
		return;
	const char *soname = search->file->soname ?: "";
	bool is_glibc = entry == address_of(search, "", "__libc_malloc") &&
			(g_str_has_prefix(soname, "libc.so.") || find(search, "", "_int_malloc"));
	bool is_known = is_glibc || search->found->has_own_names ||
			allocators_is_libc(search->file->path, search->file->soname) ||
			find(search, "", "__libc_malloc_impl");
	struct family family = { .prefix = "",
				 .usable_size = address_of(search, "", "malloc_usable_size"),
				 .flags = is_glibc ? SHAPE_IS_GLIBCS : 0 };
	if (!is_known)
		family = (struct family){ .prefix = "", .flags = SHAPE_IS_PRIVATE };
	add_functions(search, standard_functions, family);
	if (!is_known)
		check_for_copies(search, "malloc", find(search, "", "malloc"));
	/* The standard operators call malloc(). A program's own may give out any address. */
	family.usable_size = is_program ? 0 : family.usable_size;
	if (search->found->has_own_names && !is_glibc)
		add_functions(search, operator_functions, family);
}

/* The compiler inlines these thin functions, so the patch goes to what they jump to. */
static void add_rust(struct search *search)
{
	const struct known_symbol *entry = find(search, RUST_PREFIX, "alloc");
	uint64_t usual = address_of(search, "", RUST_DEFAULT);
	struct allocator_shape unused = { 0 };
	/* The default allocator is malloc(), which is seen anyway. */
	if (!entry ||
	    (usual && (entry->address == usual ||
		       patch_point_follow_thunk(search->file, entry->address, &unused) == usual)))
		return;
	for (const struct allocator_function *function = rust_functions; function->name;
	     function++) {
		const struct known_symbol *symbol = find(search, RUST_PREFIX, function->name);
		g_autofree char *name = g_strconcat(RUST_PREFIX, function->name, NULL);
		struct patch_point point = { .name = g_string_chunk_insert(search->found->names,
									   name),
					     .shape = function->shape };
		uint64_t target = symbol ? patch_point_follow_thunk(search->file, symbol->address,
								    &point.shape)
					 : 0;
		bool is_function =
			g_hash_table_contains(search->rust_methods, GSIZE_TO_POINTER(target));
		if (!is_function)
			point.shape = function->shape;
		if (symbol)
			add_point(search,
				  is_function ? (struct known_symbol){ .address = target }
					      : *symbol,
				  point);
	}
	check_for_copies(search, RUST_PREFIX "alloc", entry);
}

static void add_rounding_operator(struct search *search)
{
	const struct known_symbol *symbol = find(search, "", ALIGNED_NEW);
	struct patch_point point = { .name = ALIGNED_NEW, .shape.flags = SHAPE_ROUNDS };
	if (symbol && !g_hash_table_contains(search->taken, GSIZE_TO_POINTER(symbol->address)) &&
	    !patch_point_at_function(search->file, symbol->address, symbol->size, &point))
		g_array_append_val(search->found->points, point);
}

static void add_named(struct search *search, struct named_function *function,
		      struct known_symbol symbol)
{
	function->is_found = true;
	add_point(search, symbol,
		  (struct patch_point){ .name = function->name, .shape = function->shape });
}

static void add_all_named(struct search *search, bool is_program)
{
	g_autofree char *file_name = g_path_get_basename(search->file->path);
	for (size_t i = 0; i < search->named->len; i++) {
		struct named_function *function =
			&g_array_index(search->named, struct named_function, i);
		bool is_here = !function->image
				       ? is_program
				       : g_str_equal(function->image, file_name) ||
						 !g_strcmp0(function->image, search->file->soname);
		if (function->address && is_here &&
		    image_file_segment(search->file, function->address))
			add_named(search, function,
				  (struct known_symbol){ .address = function->address });
	}
	for (size_t i = 0; i < search->named_symbols->len; i++) {
		const struct named_symbol *match =
			&g_array_index(search->named_symbols, struct named_symbol, i);
		struct named_function *function =
			&g_array_index(search->named, struct named_function, match->index);
		function->is_found = true;
		if (match->is_clone)
			add_obstacle(search, function->name,
				     "the compiler made a copy of it that takes other arguments");
		else
			add_named(search, function, match->symbol);
	}
	for (size_t i = 0; i < search->named_symbols->len; i++) {
		const struct named_symbol *match =
			&g_array_index(search->named_symbols, struct named_symbol, i);
		const struct named_function *function =
			&g_array_index(search->named, struct named_function, match->index);
		if (function->shape.size && !function->shape.block)
			check_for_copies(search, function->name, &match->symbol);
	}
}

void image_allocators_init(struct image_allocators *found, const struct image_file *file,
			   const struct image_file *symbols, bool is_program, GArray *named)
{
	*found = (struct image_allocators){
		.points = g_array_new(false, false, sizeof(struct patch_point)),
		.obstacles = g_string_new(NULL),
		.names = g_string_chunk_new(256),
	};
	g_autoptr(GHashTable) by_name =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	g_autoptr(GPtrArray) prefixes = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
	g_autoptr(GArray) matches = g_array_new(false, false, sizeof(struct named_symbol));
	g_autoptr(GArray) bodies = g_array_new(false, false, sizeof(struct link_range));
	g_autoptr(GHashTable) methods = g_hash_table_new(NULL, NULL);
	struct search search = { .bodies = bodies,
				 .rust_methods = methods,
				 .found = found,
				 .file = file,
				 .named = named,
				 .symbols = by_name,
				 .jemalloc_prefixes = prefixes,
				 .taken = taken,
				 .named_symbols = matches };
	symbol_table_visit(symbols, take_symbol, &search);
	add_all_named(&search, is_program);
	add_own_names(&search);
	/* The loader's own are for its first steps, and it frees none of those blocks. */
	if (!file->soname || !g_str_has_prefix(file->soname, "ld-linux"))
		add_standard_names(&search, is_program);
	add_rust(&search);
	add_rounding_operator(&search);
}

void image_allocators_deinit(struct image_allocators *found)
{
	g_array_unref(found->points);
	g_string_free(found->obstacles, true);
	g_string_chunk_free(found->names);
}
