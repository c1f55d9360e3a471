#include "formats/compilers/compilers.h"

#include "query/own_code.h"
#include "query/pattern.h"
#include "query/scan.h"

static int by_cost(const void *left, const void *right, void *costs)
{
	int64_t a = ((const int64_t *)costs)[*(const uint32_t *)left];
	int64_t b = ((const int64_t *)costs)[*(const uint32_t *)right];
	return (a < b) - (a > b);
}

/* Merged runs may have several rows for one build. */
static uint32_t first_row_of(const struct profile *profile, uint32_t image)
{
	const char *build_id = profile_image(profile, image)->build_id;
	uint32_t first = *build_id ? 1 : image;
	while (profile_image(profile, first)->build_id != build_id)
		first++;
	return first;
}

GArray *compilers_choose_images(struct query *query, const struct compiler_request *request,
				GError **error)
{
	const struct profile *profile = query->profile;
	query->metric = profile_find_metric(profile, EXECUTED_METRIC);
	if (!query->metric || query_call_data(query) != CALLS_AS_ARCS ||
	    profile_count(profile, PROFILE_JUMPS) < 2) {
		error_set(
			error, 0,
			"this format needs exact counts with their jumps; make the profile with tally count");
		return NULL;
	}
	g_autofree uint8_t *standings = own_code_judge(profile);
	g_autofree int64_t *of_stacks = query_costs(query, query->metric, SAMPLE_STACK);
	g_autofree int64_t *costs = g_new0(int64_t, profile_count(profile, PROFILE_IMAGES));
	g_autofree bool *is_own = g_new0(bool, profile_count(profile, PROFILE_IMAGES));
	table_for_each(id, &profile->tables[PROFILE_STACKS]) {
		const struct location *location =
			profile_location(profile, profile_stack(profile, id)->location);
		cost_add(&costs[location->image], of_stacks[id]);
		is_own[location->image] |=
			standings[profile_outermost_function(profile, location)] == STANDING_OWN;
	}
	g_autoptr(GArray) images = g_array_new(false, false, sizeof(uint32_t));
	table_for_each(id, &profile->tables[PROFILE_IMAGES]) {
		const struct image *image = profile_image(profile, id);
		if (costs[id] > 0 && image->kind == IMAGE_USER && first_row_of(profile, id) == id &&
		    (request->images ? pattern_globs_match_image(request->images, image)
				     : is_own[id]))
			g_array_append_val(images, id);
	}
	g_array_sort_with_data(images, by_cost, costs);
	if (!images->len)
		error_set(
			error, 0,
			"no %s has any count; choose with --image one that tally report --by image lists",
			request->images ? "such image" : "binary of your own");
	return images->len ? g_steal_pointer(&images) : NULL;
}

struct executed_code *compilers_read_one(struct query *query,
					 const struct compiler_request *request,
					 struct binaries *binaries, GError **error)
{
	g_autoptr(GArray) images = compilers_choose_images(query, request, error);
	if (!images)
		return NULL;
	const uint32_t *ids = (const uint32_t *)images->data;
	if (images->len > 1)
		profile_warn(query->profile,
			     "this is for %s alone; --image chooses another, such as %s",
			     profile_image(query->profile, ids[0])->name,
			     profile_image(query->profile, ids[1])->name);
	return executed_code_new(query, binaries, ids[0], error);
}
