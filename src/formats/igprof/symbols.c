#include "formats/igprof/symbols.h"

#include "symbols/debug_file.h"
#include "symbols/instruction_set.h"

/* Each file is read when it is first needed. */
struct image_symbols {
	bool opened;
	bool searched_debug;
	struct image_file *file;
	struct symbol_table *own;
	struct symbol_table *debug;
	size_t returns;
	size_t strays; /* those return addresses that follow no call */
};

struct igprof_symbols {
	struct profile *profile;
	uint32_t count;
	struct image_symbols images[];
};

struct igprof_symbols *igprof_symbols_new(struct profile *profile)
{
	uint32_t count = profile_count(profile, PROFILE_IMAGES);
	struct igprof_symbols *symbols =
		g_malloc0(sizeof(*symbols) + count * sizeof(symbols->images[0]));
	symbols->profile = profile;
	symbols->count = count;
	return symbols;
}

void igprof_symbols_free(struct igprof_symbols *symbols)
{
	for (uint32_t id = 0; id < symbols->count; id++) {
		g_clear_pointer(&symbols->images[id].own, symbol_table_free);
		g_clear_pointer(&symbols->images[id].debug, symbol_table_free);
		g_clear_pointer(&symbols->images[id].file, image_file_free);
	}
	g_free(symbols);
}

static struct image_file *open_image(const struct image *image)
{
	if (image->kind != IMAGE_USER || !*image->path)
		return NULL;
	/* A dump names the program as it was typed. */
	g_autofree char *found =
		strchr(image->path, '/') ? NULL : g_find_program_in_path(image->path);
	AUTO(image_file) file = image_file_open(found ?: image->path);
	bool same = file && (!*image->build_id || g_str_equal(image->build_id, file->build_id));
	return same ? g_steal_pointer(&file) : NULL;
}

const struct image_file *igprof_symbols_file(struct igprof_symbols *symbols, uint32_t image)
{
	struct image_symbols *known = &symbols->images[image];
	if (!known->opened)
		known->file = open_image(profile_image(symbols->profile, image));
	known->opened = true;
	return known->file;
}

uint64_t igprof_symbols_base(struct igprof_symbols *symbols, uint32_t image)
{
	const struct image_file *file = igprof_symbols_file(symbols, image);
	return file && file->segment_count ? file->segments[0].address - file->segments[0].offset
					   : 0;
}

static struct symbol_table *debug_symbols(const struct image_file *file)
{
	const struct debug_search search = { 0 };
	AUTO(image_file) separate = debug_file_find(&search, "", file) ?: debug_file_embedded(file);
	return separate ? symbol_table_new(separate) : NULL;
}

bool igprof_symbols_find(struct igprof_symbols *symbols, uint32_t image, uint64_t address,
			 struct symbol *symbol)
{
	struct image_symbols *known = &symbols->images[image];
	if (!igprof_symbols_file(symbols, image))
		return false;
	if (!known->own)
		known->own = symbol_table_new(known->file);
	if (symbol_table_find(known->own, address, symbol) && symbol->is_sized)
		return true;
	if (!known->searched_debug)
		known->debug = debug_symbols(known->file);
	known->searched_debug = true;
	return known->debug && symbol_table_find(known->debug, address, symbol) && symbol->is_sized;
}

enum return_kind {
	RETURN_UNCHECKED,
	RETURN_AFTER_CALL,
	RETURN_FROM_SIGNAL,
	RETURN_STRAY,
};

static enum return_kind classify(struct igprof_symbols *symbols, const struct location *location)
{
	const struct image_file *file = igprof_symbols_file(symbols, location->image);
	if (!file || !instruction_set_of(file) ||
	    *profile_image(symbols->profile, location->image)->build_id)
		return RETURN_UNCHECKED;
	uint64_t address = igprof_symbols_base(symbols, location->image) + location->address + 1;
	if (branches_is_signal_return(file, address))
		return RETURN_FROM_SIGNAL;
	return branches_call_before(file, address).kind == BRANCH_NONE ? RETURN_STRAY
								       : RETURN_AFTER_CALL;
}

static void count_strays(struct igprof_symbols *symbols)
{
	const struct profile *profile = symbols->profile;
	uint32_t count = profile_count(profile, PROFILE_LOCATIONS);
	g_autofree uint8_t *kinds = g_new0(uint8_t, count);
	table_for_each(id, &profile->tables[PROFILE_LOCATIONS])
		kinds[id] = classify(symbols, profile_location(profile, id));
	/* A tick or a signal may interrupt any instruction. */
	bool sampled = profile_find_metric(profile, "samples");
	g_autofree bool *returns = g_new0(bool, count);
	table_for_each(id, &profile->tables[PROFILE_STACKS]) {
		const struct stack *stack = profile_stack(profile, id);
		if (kinds[stack->location] != RETURN_FROM_SIGNAL)
			returns[profile_stack(profile, stack->parent)->location] = true;
	}
	table_for_each(id, &profile->tables[PROFILE_LOCATIONS]) {
		if (!returns[id] && sampled)
			continue;
		struct image_symbols *known =
			&symbols->images[profile_location(profile, id)->image];
		known->returns++;
		known->strays += kinds[id] == RETURN_STRAY;
	}
}

void igprof_symbols_drop_changed(struct igprof_symbols *symbols)
{
	struct profile *profile = symbols->profile;
	count_strays(symbols);
	for (uint32_t id = 1; id < symbols->count; id++) {
		struct image_symbols *known = &symbols->images[id];
		/* An unwinder goes astray now and then, and a coroutine starts with no call. */
		if (known->strays <= known->returns / 10)
			continue;
		g_clear_pointer(&known->file, image_file_free);
		profile_warn(profile, "%s is not the file that was profiled, so it gives no names",
			     profile_image(profile, id)->path);
	}
}
