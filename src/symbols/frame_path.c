#include "symbols/frame_path.h"

#include "symbols/frame_step.h"

#define MAX_INSTRUCTIONS 16384
#define MAX_PENDING_PATHS 1024
#define MAX_INSTRUCTION_SIZE 15

static unsigned find_store(const struct path *path, struct path_value slot)
{
	unsigned i = 0;
	while (i < path->store_count && (path->stores[i].slot.base != slot.base ||
					 path->stores[i].slot.offset != slot.offset))
		i++;
	return i;
}

void path_store(struct path *path, struct path_value slot, struct path_value value)
{
	if (!path_value_is_slot(slot))
		return;
	/* A function's variables must leave room for what may be its caller's registers. */
	bool may_be_saved =
		value.is_loaded ||
		(value.base < REGISTER_COUNT && !value.offset &&
		 (REGISTERS_PRESERVED | REGISTER_BIT(REGISTER_RETURN)) & REGISTER_BIT(value.base));
	unsigned index = find_store(path, slot);
	if (index == path->store_count) {
		if (index >= (may_be_saved ? PATH_MAX_STORES : PATH_MAX_STORES / 2))
			return;
		path->store_count++;
	}
	path->stores[index] = (struct path_store){ .slot = slot, .value = value };
}

struct path_value path_load(const struct path *path, struct path_value slot)
{
	if (!path_value_is_slot(slot))
		return PATH_UNKNOWN;
	unsigned index = find_store(path, slot);
	slot.is_loaded = true;
	return index < path->store_count ? path->stores[index].value : slot;
}

struct path_value path_find_saved(const struct path *path, unsigned number)
{
	for (unsigned i = 0; i < path->store_count; i++) {
		if (path_value_is_first(path->stores[i].value, number))
			return path->stores[i].slot;
	}
	return PATH_UNKNOWN;
}

void path_note_doubt(struct path *path)
{
	struct path_value sp = path->registers[REGISTER_SP];
	if (sp.base != path->sp_at_call.base || sp.offset > path->sp_at_call.offset)
		path->sp_at_call = sp;
}

void path_pass_call(struct path *path)
{
	path_note_doubt(path);
	for (unsigned i = 0; i < REGISTER_COUNT; i++) {
		if (i != REGISTER_SP && !(REGISTERS_PRESERVED & REGISTER_BIT(i)))
			path->registers[i] = PATH_UNKNOWN;
	}
}

struct path_search *path_search_new(const struct image_file *file)
{
	struct path_search *search = g_new0(struct path_search, 1);
	search->file = file;
	search->visited = g_hash_table_new(NULL, NULL);
	search->pending = g_array_new(false, false, sizeof(struct path));
	return search;
}

void path_search_free(struct path_search *search)
{
	g_hash_table_unref(search->visited);
	g_array_unref(search->pending);
	g_free(search);
}

void path_search_start(struct path_search *search, uint64_t address, struct path *first)
{
	g_hash_table_remove_all(search->visited);
	g_array_set_size(search->pending, 0);
	*first = (struct path){ .address = address,
				.sp_at_call = PATH_UNKNOWN,
				.last_case = PATH_MAX_CASES };
	for (unsigned i = 0; i < REGISTER_COUNT; i++)
		first->registers[i].base = i;
}

static void *visit_key(const struct path *path, uint64_t address)
{
	return GSIZE_TO_POINTER(address << 1 | frame_step_variant(path));
}

bool path_search_visit(struct path_search *search, const struct path *path)
{
	return search->instruction_count++ < MAX_INSTRUCTIONS &&
	       g_hash_table_add(search->visited, visit_key(path, path->address));
}

void path_search_fork(struct path_search *search, const struct path *path, uint64_t destination)
{
	if (search->pending->len == MAX_PENDING_PATHS ||
	    g_hash_table_contains(search->visited, visit_key(path, destination)))
		return;
	g_array_append_vals(search->pending, path, 1);
	g_array_index(search->pending, struct path, search->pending->len - 1).address = destination;
}

bool path_search_fork_case(struct path_search *search, const struct path *path,
			   uint64_t destination)
{
	if (destination - path->address + PATH_MAX_FUNCTION_SIZE >
	    2 * (uint64_t)PATH_MAX_FUNCTION_SIZE)
		return false;
	path_search_fork(search, path, destination);
	return true;
}

bool path_search_take_fork(struct path_search *search, struct path *path)
{
	if (!search->pending->len)
		return false;
	*path = g_array_index(search->pending, struct path, search->pending->len - 1);
	g_array_set_size(search->pending, search->pending->len - 1);
	return true;
}

struct cursor path_search_code(struct path_search *search, uint64_t address)
{
	uint64_t offset = address - search->code_start;
	if (offset >= search->code_size || search->code_size - offset < MAX_INSTRUCTION_SIZE) {
		search->code_start = address;
		search->code_size =
			image_file_read(search->file, address, search->code, sizeof(search->code));
		offset = 0;
	}
	return cursor_over(search->code + offset, search->code_size - offset);
}
