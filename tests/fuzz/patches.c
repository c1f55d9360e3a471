/* Targets for --allocator, and for finding and making the patches of an ELF file. */
#include <string.h>

#include "../unit/tools.h"
#include "link/patch/allocators.h"
#include "targets.h"

#define MAX_POSITION 6

static bool run_allocator_option(GBytes *input)
{
	g_autofree char *text = fuzz_text(input);
	g_autoptr(GArray) named = allocators_new_list();
	g_autoptr(GError) error = NULL;
	if (!allocators_parse(text, named, &error)) {
		g_assert_nonnull(error);
		return false;
	}
	g_assert_cmpuint(named->len, >, 0);
	for (size_t i = 0; i < named->len; i++) {
		const struct named_function *function =
			&g_array_index(named, struct named_function, i);
		struct allocator_shape shape = function->shape;
		g_assert_cmpstr(function->name, !=, "");
		g_assert_true(!function->image || (*function->image && function->address));
		g_assert_cmpuint(MAX(shape.size, MAX(shape.count, shape.block)), <=, MAX_POSITION);
		g_assert_cmpuint(shape.size, !=, shape.block);
		g_assert_true(!shape.count || (shape.size && shape.count != shape.size));
	}
	return true;
}

static void add_allocator_option_seeds(GPtrArray *seeds)
{
	seeds_add_text(seeds, "pool_get,pool::put:2,pool_grow:2:3");
	seeds_add_text(seeds, "malloc=0x401136,free=libpool.so+0x1a0:2,calloc=zeroed:3:1");
}

const struct fuzz_target fuzz_allocator_option = { "allocator_option", run_allocator_option,
						   add_allocator_option_seeds };

/* Returns how many of them are in reach. */
static size_t emit_all(const GArray *points, uint64_t bias)
{
	static const uint64_t handlers[HANDLER_COUNT];
	struct patch_addresses addresses = { .bias = bias, .handlers = handlers };
	size_t count = 0;
	for (size_t i = 0; i < points->len; i++) {
		const struct patch_point *point = &g_array_index(points, struct patch_point, i);
		g_assert_cmpuint(point->moved_count, <=, MAX_MOVED_INSTRUCTIONS);
		g_assert_true(point->caller || point->moved_count);
		struct patch_code result;
		uint64_t area = patch_point_site(point) + bias + (1 << 20);
		if (!patch_point_emit(point, &addresses, area, &result))
			continue;
		g_assert_cmpuint(result.code.size, <=, PATCH_SIZE);
		count++;
	}
	return count;
}

static bool run_patches(GBytes *input)
{
	AUTO(image_file)
	file = image_file_from_bytes(g_bytes_get_data(input, NULL), g_bytes_get_size(input),
				     "/nowhere/input");
	if (!file)
		return false;
	g_autoptr(GArray) named = allocators_new_list();
	g_assert_true(allocators_parse("pool::get,pool_put:2,input+0x400", named, NULL));
	guint32 choice = fuzz_digest(input);
	uint64_t bias = choice & 1 ? UINT64_C(0x7f0000000000) : 0;

	struct image_allocators found;
	image_allocators_init(&found, file, file, choice & 2, named);
	size_t function_count = emit_all(found.points, bias);
	image_allocators_deinit(&found);
	g_autoptr(GArray) calls = g_array_new(false, false, sizeof(struct patch_point));
	patch_points_at_system_calls(file, calls);
	return emit_all(calls, bias) && function_count;
}

static void add_patches_seeds(GPtrArray *seeds)
{
	seeds_add_file(seeds, tool_build("gcc " SPECIMEN_FLAGS, "../fuzz/allocators.S"));
	seeds_add_file(seeds, tool_build("gcc -static -nostdlib -Wl,-z,noseparate-code,-e,malloc",
					 "../fuzz/allocators.S"));
}

const struct fuzz_target fuzz_patches = { "patches", run_patches, add_patches_seeds };
