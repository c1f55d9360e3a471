#include "recording/hot_code.h"

#define BASE_BUDGET (32 << 10)
#define BUDGET_PER_SAMPLE 96
#define MAX_BUDGET (32 << 20)
#define MAX_FUNCTION_SIZE (1 << 20)
#define CLEARLY_HOT_PERCENT 2
#define LOCATIONS_AT_ONCE 1024

struct candidate {
	uint64_t start;
	uint64_t image;
	/* not in the key */
	uint64_t size;
	uint64_t samples;
	uint32_t location;
	bool is_stored;
};

struct tally_of_location {
	uint32_t candidate;
	uint32_t samples; /* those that wait for a candidate */
};

struct hot_code {
	struct profile *profile;
	const struct modules *modules;
	struct table candidates;
	GArray *locations;
	uint64_t samples;
	uint64_t spent;
};

struct hot_code *hot_code_new(struct profile *profile, const struct modules *modules)
{
	struct hot_code *code = g_new0(struct hot_code, 1);
	code->profile = profile;
	code->modules = modules;
	table_init(&code->candidates, sizeof(struct candidate), offsetof(struct candidate, size));
	code->locations = g_array_new(false, true, sizeof(struct tally_of_location));
	return code;
}

void hot_code_free(struct hot_code *code)
{
	table_deinit(&code->candidates);
	g_array_unref(code->locations);
	g_free(code);
}

static struct tally_of_location *tally_of(struct hot_code *code, uint32_t location)
{
	if (location >= code->locations->len)
		g_array_set_size(code->locations, location + LOCATIONS_AT_ONCE);
	return &g_array_index(code->locations, struct tally_of_location, location);
}

void hot_code_set_bounds(void *context, uint32_t location, uint64_t start, uint64_t end)
{
	struct hot_code *code = context;
	struct candidate candidate = {
		.start = start,
		.image = profile_location(code->profile, location)->image,
		.size = end - start,
		.location = location,
	};
	struct tally_of_location *tally = tally_of(code, location);
	tally->candidate = table_intern(&code->candidates, &candidate);
	((struct candidate *)table_row(&code->candidates, tally->candidate))->samples +=
		tally->samples;
}

void hot_code_count(struct hot_code *code, uint32_t location)
{
	struct tally_of_location *tally = tally_of(code, location);
	code->samples++;
	if (tally->candidate)
		((struct candidate *)table_row(&code->candidates, tally->candidate))->samples++;
	else
		tally->samples++;
}

static int hottest_then_smallest(const void *left_pointer, const void *right_pointer)
{
	const struct candidate *left = *(struct candidate *const *)left_pointer;
	const struct candidate *right = *(struct candidate *const *)right_pointer;
	if (left->samples != right->samples)
		return left->samples > right->samples ? -1 : 1;
	return (left->size > right->size) - (left->size < right->size);
}

static void store(struct hot_code *code, struct candidate *candidate)
{
	struct profile *profile = code->profile;
	candidate->is_stored = true;
	const struct image_file *file = modules_file_of(code->modules, candidate->image);
	g_autoptr(GBytes) bytes =
		file && file->is_native
			? image_file_read_bytes(file, candidate->start, candidate->size)
			: NULL;
	if (!bytes || !g_bytes_get_size(bytes))
		return;
	struct code row = {
		.address = candidate->start,
		.image = candidate->image,
		.function = profile_outermost_function(
			profile, profile_location(profile, candidate->location)),
		.bytes = profile_keep_bytes(profile, g_steal_pointer(&bytes)),
	};
	profile_add_code(profile, row);
	code->spent += candidate->size;
}

void hot_code_store(struct hot_code *code, bool is_end)
{
	g_autoptr(GPtrArray) wanted = g_ptr_array_new();
	table_for_each(id, &code->candidates) {
		struct candidate *candidate = table_row(&code->candidates, id);
		bool is_hot = candidate->samples * 100 > code->samples * CLEARLY_HOT_PERCENT;
		if (!candidate->is_stored && candidate->size <= MAX_FUNCTION_SIZE &&
		    (is_end || is_hot))
			g_ptr_array_add(wanted, candidate);
	}
	g_ptr_array_sort(wanted, hottest_then_smallest);

	uint64_t budget = MIN(BASE_BUDGET + code->samples * BUDGET_PER_SAMPLE, MAX_BUDGET);
	for (size_t i = 0; i < wanted->len; i++) {
		struct candidate *candidate = wanted->pdata[i];
		/* An interpreter's main loop can exceed the budget alone, and is what people want.
		 */
		bool is_hottest = is_end && i == 0 && candidate->samples * 10 > code->samples;
		if (is_hottest || code->spent + candidate->size <= budget)
			store(code, candidate);
	}
}
