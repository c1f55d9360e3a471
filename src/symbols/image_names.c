#include "symbols/image_names.h"

#include "symbols/aliases.h"
#include "symbols/demangle.h"
#include "symbols/source_map.h"
#include "symbols/stubs.h"
#include "symbols/symbol_table.h"

/* What one stage has loaded, and only its thread changes. */
struct stage {
	bool is_loaded;
	struct symbol_table *symbols;
	GHashTable *function_names; /* from a symbol's text to the name made of it */
	GHashTable *stub_names;
	GHashTable *veneer_names; /* a set */
	GHashTable *aliases;	  /* by the start of a function; a value may be NULL */
};

struct image_names {
	struct image_file *file;
	struct frame_table *frame_table;
	const struct debug_search *search;
	char *root;
	bool was_requested;
	struct stage stages[NAMING_STAGE_COUNT];
	struct stubs *stubs; /* of the quick stage */
	struct source_map *source_map;
};

struct image_names *image_names_new(struct image_file *file, struct frame_table *frame_table,
				    const struct debug_search *search, const char *root)
{
	struct image_names *names = g_atomic_rc_box_new0(struct image_names);
	names->file = image_file_ref(file);
	names->frame_table = frame_table_ref(frame_table);
	names->search = search;
	names->root = g_strdup(root);
	for (size_t i = 0; i < NAMING_STAGE_COUNT; i++) {
		names->stages[i].function_names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
		names->stages[i].aliases = g_hash_table_new_full(NULL, NULL, NULL, g_free);
		names->stages[i].stub_names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
		names->stages[i].veneer_names =
			g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	}
	return names;
}

struct image_names *image_names_ref(struct image_names *names)
{
	return g_atomic_rc_box_acquire(names);
}

bool image_names_note_request(struct image_names *names)
{
	bool is_first = !names->was_requested;
	names->was_requested = true;
	return is_first;
}

static void clear_names(void *pointer)
{
	struct image_names *names = pointer;
	for (size_t i = 0; i < NAMING_STAGE_COUNT; i++) {
		g_clear_pointer(&names->stages[i].symbols, symbol_table_free);
		g_hash_table_unref(names->stages[i].function_names);
		g_hash_table_unref(names->stages[i].stub_names);
		g_hash_table_unref(names->stages[i].veneer_names);
		g_hash_table_unref(names->stages[i].aliases);
	}
	g_clear_pointer(&names->stubs, stubs_free);
	g_clear_pointer(&names->source_map, source_map_free);
	frame_table_free(names->frame_table);
	image_file_free(names->file);
	g_free(names->root);
}

void image_names_free(struct image_names *names)
{
	g_atomic_rc_box_release_full(names, clear_names);
}

static void load_quick_stage(struct image_names *names)
{
	SCOPED(image_file_use) use = image_file_use(names->file);
	names->stages[NAMING_QUICK].symbols = symbol_table_new(names->file);
	names->stubs = stubs_new(names->file);
}

static void load_full_stage(struct image_names *names)
{
	SCOPED(image_file_use) use = image_file_use(names->file);
	names->source_map = source_map_new(names->file, names->file, names->search, names->root);
	if (names->source_map)
		return;
	AUTO(image_file)
	separate = debug_file_find(names->search, names->root, names->file)
			   ?: debug_file_embedded(names->file);
	if (!separate)
		return;
	names->stages[NAMING_FULL].symbols = symbol_table_new(separate);
	names->source_map = source_map_new(separate, names->file, names->search, names->root);
}

static const char *name_from_symbol(GHashTable *cache, const struct symbol *symbol,
				    const char *suffix)
{
	char *name = g_hash_table_lookup(cache, symbol->name);
	if (!name) {
		g_autofree char *demangled =
			symbol->table ? symbol_table_demangle(symbol->table, symbol->name)
				      : demangle(symbol->name);
		name = g_strconcat(demangled, suffix, NULL);
		g_hash_table_insert(cache, (void *)symbol->name, name);
	}
	return name;
}

/* The image's own symbols come first: they are the names that its users know. */
static bool find_symbol(const struct image_names *names, enum naming_stage stage, uint64_t address,
			struct symbol *symbol)
{
	bool found = false;
	for (size_t i = 0; i <= stage && !(found && symbol->is_sized && !symbol->is_made_up); i++) {
		struct symbol candidate;
		if (names->stages[i].symbols &&
		    symbol_table_find(names->stages[i].symbols, address, &candidate)) {
			*symbol = candidate;
			found = true;
		}
	}
	return found;
}

static const char *name_stub(struct image_names *names, enum naming_stage stage,
			     const struct stub *stub)
{
	struct symbol target = { .name = stub->symbol };
	if (!target.name && !find_symbol(names, stage, stub->resolver, &target))
		return NULL;
	return name_from_symbol(names->stages[stage].stub_names, &target, "@plt");
}

static const char *name_veneer(struct stage *own, const char *target)
{
	g_autofree char *demangled = demangle(target);
	g_autofree char *name = g_strconcat(demangled, "@veneer", NULL);
	char *known = g_hash_table_lookup(own->veneer_names, name);
	if (!known)
		g_hash_table_add(own->veneer_names, known = g_steal_pointer(&name));
	return known;
}

/* Each linker names its veneers in another way, gold not at all, and stripping removes the names.
 */
static const char *find_veneer(struct image_names *names, enum naming_stage stage, uint64_t address,
			       const struct symbol *around, struct naming *naming)
{
	if (names->file->machine != EM_AARCH64)
		return NULL;
	g_autofree char *spelled = around->name ? stubs_target_of_veneer(around->name) : NULL;
	if (spelled)
		return name_veneer(&names->stages[stage], spelled);
	struct veneer veneer;
	if (naming->same_until || !stubs_find_veneer(names->file, address, &veneer))
		return NULL;
	naming->start = veneer.start;
	naming->end = veneer.end;
	const struct stub *stub = stubs_find(names->stubs, veneer.destination);
	struct symbol target = { .name = stub ? stub->symbol : NULL };
	if (!target.name)
		find_symbol(names, stage, stub ? stub->resolver : veneer.destination, &target);
	return target.name ? name_veneer(&names->stages[stage], target.name) : NULL;
}

/* A debug file has the names of private functions too. */
static const char *find_aliases(struct image_names *names, enum naming_stage stage,
				const struct symbol *symbol, const char *name)
{
	struct stage *own = &names->stages[stage];
	void *key = GSIZE_TO_POINTER(symbol->start), *aliases = NULL;
	if (!symbol->is_sized || g_hash_table_lookup_extended(own->aliases, key, NULL, &aliases))
		return aliases;
	aliases = own->symbols ? aliases_describe(own->symbols, symbol->start, name) : NULL;
	if (!aliases && symbol->table != own->symbols)
		aliases = aliases_describe(symbol->table, symbol->start, name);
	g_hash_table_insert(own->aliases, key, aliases);
	return aliases;
}

/* Sets the bounds in `naming`, and returns the function's name and symbol, if it has any. */
static struct source_frame find_function(struct image_names *names, enum naming_stage stage,
					 uint64_t address, struct naming *naming)
{
	const struct stub *stub = stubs_find(names->stubs, address);
	if (stub) {
		naming->start = stub->start;
		naming->end = stub->end;
		return (struct source_frame){ .function = name_stub(names, stage, stub) };
	}

	struct symbol symbol = { .start = address, .end = address };
	struct fde fde;
	bool found = find_symbol(names, stage, address, &symbol);
	if (!(found && symbol.is_sized) && frame_table_find(names->frame_table, address, &fde)) {
		if (!found)
			found = find_symbol(names, stage, fde.start, &symbol) && !symbol.is_sized;
		/* A label that lies before the function's start belongs to some other code. */
		if (!found || symbol.start < fde.start) {
			symbol.name = NULL;
			symbol.start = fde.start;
		}
		naming->same_until = symbol.end = fde.end;
	} else if (found && symbol.is_sized) {
		naming->same_until = symbol.end;
	}
	for (size_t i = 0; i <= stage; i++) {
		if (names->stages[i].symbols)
			naming->same_until = symbol_table_limit(names->stages[i].symbols, address,
								naming->same_until);
	}
	naming->start = symbol.start;
	naming->end = symbol.end;
	const char *veneer = find_veneer(names, stage, address, &symbol, naming);
	if (veneer || !symbol.name)
		return (struct source_frame){ .function = veneer };
	const char *name = name_from_symbol(names->stages[stage].function_names, &symbol, "");
	return (struct source_frame){
		.function = name,
		.symbol = symbol.name,
		.aliases = find_aliases(names, stage, &symbol, name),
	};
}

struct naming image_names_find(struct image_names *names, enum naming_stage stage, uint64_t address,
			       GArray *frames)
{
	if (!names->stages[stage].is_loaded && stage == NAMING_QUICK)
		load_quick_stage(names);
	else if (!names->stages[stage].is_loaded)
		load_full_stage(names);
	names->stages[stage].is_loaded = true;

	struct naming naming = { .first_frame = frames->len };
	const struct function_table *own = frame_table_own(names->frame_table);
	struct table_function listed;
	if (function_table_find(own, address, &listed)) {
		own->add_frames(own, &listed, address, frames);
		return (struct naming){ .start = listed.start,
					.end = listed.end,
					.first_frame = naming.first_frame,
					.frame_count = frames->len - naming.first_frame };
	}
	struct source_frame named = find_function(names, stage, address, &naming);
	if (stage == NAMING_FULL && names->source_map) {
		uint64_t same_until = source_map_find(names->source_map, address, frames);
		naming.same_until = MIN(naming.same_until, same_until);
	}
	if (frames->len == naming.first_frame)
		g_array_append_vals(frames, &(struct source_frame){ 0 }, 1);
	if (named.function) {
		struct source_frame *outermost =
			&g_array_index(frames, struct source_frame, naming.first_frame);
		outermost->function = named.function;
		outermost->symbol = named.symbol;
		outermost->aliases = named.aliases;
	}
	naming.frame_count = frames->len - naming.first_frame;
	return naming;
}

static uint32_t add_source(struct profile *profile, const char *path)
{
	return path ? profile_add_source(profile, (struct source){ .path = path }) : 0;
}

static uint32_t add_function(struct profile *profile, const struct source_frame *frame,
			     uint32_t image, uint64_t start)
{
	if (!frame->function)
		return profile_frame(profile, profile_add_nameless_frame(profile, image, start))
			->function;
	struct function function = {
		.name = frame->function,
		.image = image,
		.source = add_source(profile, frame->definition_source),
		.line = frame->definition_line,
	};
	/* Most addresses are in a function that is known, and its symbol need not be looked at. */
	function.name = profile_string(profile, function.name);
	function.aliases = profile_string(profile, frame->aliases);
	uint32_t known = table_find(&profile->tables[PROFILE_FUNCTIONS], &function);
	if (known)
		return known;
	g_autofree char *linkage_name =
		frame->symbol ? demangle_linkage_name_of(frame->symbol, frame->function) : NULL;
	function.linkage_name = linkage_name;
	return profile_add_function(profile, function);
}

uint32_t naming_add_to_profile(const struct naming *naming, const GArray *frames, uint32_t image,
			       struct profile *profile)
{
	uint32_t caller = 0;
	for (uint32_t i = 0; i < naming->frame_count; i++) {
		const struct source_frame *found =
			&g_array_index(frames, struct source_frame, naming->first_frame + i);
		struct frame frame = {
			.function = add_function(profile, found, image, naming->start),
			.source = add_source(profile, found->source),
			.line = found->line,
			.caller = caller,
		};
		caller = profile_add_frame(profile, frame);
	}
	return caller;
}
