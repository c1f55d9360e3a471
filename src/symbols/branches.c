#include "symbols/branches.h"

#include <string.h>

#include "symbols/instruction_set.h"

#define MAX_FUNCTION_SIZE (256 << 10)
#define MAX_SIGNAL_RETURN_SIZE 16

static const struct branch computed = { .kind = BRANCH_COMPUTED };

struct branch branches_call_before(const struct image_file *file, uint64_t return_address)
{
	const struct instruction_set *set = instruction_set_of(file);
	const struct segment *segment = image_file_segment(file, return_address - 1);
	uint8_t code[INSTRUCTION_SET_MAX_CALL_SIZE] = { 0 };
	size_t size = segment ? MIN(return_address - segment->address, sizeof(code)) : 0;
	if (!set || !size ||
	    image_file_read(file, return_address - size, code + sizeof(code) - size, size) != size)
		return (struct branch){ .kind = BRANCH_NONE };
	return set->call_before(code, return_address);
}

bool branches_is_signal_return(const struct image_file *file, uint64_t address)
{
	const struct instruction_set *set = instruction_set_of(file);
	uint8_t code[MAX_SIGNAL_RETURN_SIZE];
	return set &&
	       image_file_read(file, address, code, sizeof(code)) >= set->signal_return_size &&
	       !memcmp(code, set->signal_return, set->signal_return_size);
}

struct branch branches_of_stub(const struct image_file *file, uint64_t start, size_t *size)
{
	const struct instruction_set *set = instruction_set_of(file);
	uint8_t code[INSTRUCTION_SET_MAX_STUB_SIZE];
	if (!set)
		return (struct branch){ .kind = BRANCH_NONE };
	return set->read_stub(cursor_over(code, image_file_read(file, start, code, sizeof(code))),
			      start, size);
}

/* Appends the branches that may lead out of some code. Fails if some is not understood. */
static bool list_outward(const struct image_file *file, uint64_t start, uint64_t end,
			 GArray *branches)
{
	const struct instruction_set *set = instruction_set_of(file);
	g_autoptr(GBytes) bytes =
		image_file_read_bytes(file, start, MIN(end - start, MAX_FUNCTION_SIZE));
	size_t size;
	const uint8_t *first = g_bytes_get_data(bytes, &size);
	struct cursor code = cursor_over(first, size);
	while (set && cursor_left(&code)) {
		struct branch branch = set->take_branch(&code, start + (code.at - first));
		branch.next = start + (code.at - first);
		if (branch.kind != BRANCH_NONE &&
		    (branch.kind != BRANCH_DIRECT || branch.address - start >= end - start))
			g_array_append_val(branches, branch);
	}
	return set && !code.failed && size == end - start;
}

GArray *branches_leaving(const struct image_file *file, uint64_t entry, uint64_t start,
			 uint64_t end)
{
	GArray *exits = g_array_new(false, false, sizeof(struct branch));
	struct branch stub = branches_of_stub(file, entry, &(size_t){ 0 });
	if (stub.kind != BRANCH_NONE)
		return g_array_append_val(exits, stub);
	if (!end || end - start > MAX_FUNCTION_SIZE)
		return g_array_append_val(exits, computed);
	g_autoptr(GArray) all = g_array_new(false, false, sizeof(struct branch));
	bool is_whole = list_outward(file, start, end, all);
	for (size_t i = 0; i < all->len; i++) {
		if (!g_array_index(all, struct branch, i).is_call)
			g_array_append_val(exits, g_array_index(all, struct branch, i));
	}
	return is_whole ? exits : g_array_append_val(exits, computed);
}

GArray *branches_outward(const struct image_file *file, uint64_t start, uint64_t end)
{
	GArray *all = g_array_new(false, false, sizeof(struct branch));
	list_outward(file, start, end, all);
	return all;
}

GArray *branches_direct(const struct image_file *file, uint64_t start, uint64_t end)
{
	GArray *targets = g_array_new(false, false, sizeof(uint64_t));
	g_autoptr(GArray) all = branches_outward(file, start, end);
	for (size_t i = 0; i < all->len; i++) {
		if (g_array_index(all, struct branch, i).kind == BRANCH_DIRECT)
			g_array_append_val(targets, g_array_index(all, struct branch, i).address);
	}
	return targets;
}
