#include "open/late_names.h"

#include <string.h>

#include "runtimes/image_tables.h"
#include "symbols/image_match.h"
#include "symbols/image_names.h"

struct late_image {
	uint32_t first_location; /* of a list that goes on through `next_location` */
	bool has_lines;
};

static bool has_section(const struct image_file *file, const char *name)
{
	g_autoptr(Elf) elf = image_file_elf(file);
	GElf_Shdr header;
	return image_file_section(elf, name, &header);
}

static struct image_file *find_debug_file(const struct profile *profile, const struct image *image,
					  const struct debug_search *search)
{
	AUTO(image_file) binary = image_file_open(image->path);
	if (binary && !g_str_equal(binary->build_id, image->build_id))
		g_clear_pointer(&binary, image_file_free);
	if (binary && !image_match_addresses(profile, image, binary))
		return NULL;
	if (binary && has_section(binary, ".debug_info"))
		return g_steal_pointer(&binary);
	if (binary) {
		struct image_file *separate = debug_file_find(search, "", binary);
		/* An import may lack even the names that the binary has. */
		return separate || image->modified_ns ? separate : g_steal_pointer(&binary);
	}
	AUTO(image_file) file = debug_file_by_id(search, "", image->build_id);
	return file && image_match_addresses(profile, image, file) ? g_steal_pointer(&file) : NULL;
}

static void name_location(struct profile *profile, uint32_t id, struct image_names *names,
			  GArray *frames)
{
	struct location location = *profile_location(profile, id);
	image_names_find(names, NAMING_QUICK, location.address, frames);
	g_array_set_size(frames, 0);
	struct naming naming = image_names_find(names, NAMING_FULL, location.address, frames);

	struct source_frame *outermost = &g_array_index(frames, struct source_frame, 0);
	const struct function *recorded = profile_function_at(profile, id);
	bool gains_name = outermost->function && recorded->is_nameless;
	if (!gains_name && !outermost->line)
		return;
	if (!gains_name) {
		outermost->function = recorded->name;
		outermost->symbol = recorded->linkage_name;
		outermost->aliases = *recorded->aliases ? recorded->aliases : outermost->aliases;
	}
	uint32_t frame = naming_add_to_profile(&naming, frames, location.image, profile);
	((struct location *)profile_change(profile, PROFILE_LOCATIONS, id))->frame = frame;
}

static void name_image(struct profile *profile, uint32_t image, const struct debug_search *search,
		       uint32_t first_location, const uint32_t *next_location)
{
	AUTO(image_file) file = find_debug_file(profile, profile_image(profile, image), search);
	if (!file)
		return;
	AUTO(frame_table) frame_table = image_tables_open(file);
	AUTO(image_names) names = image_names_new(file, frame_table, search, "");
	g_autoptr(GArray) frames = g_array_new(false, false, sizeof(struct source_frame));
	for (uint32_t id = first_location; id; id = next_location[id])
		name_location(profile, id, names, frames);
}

void late_names_apply(struct profile *profile, const struct debug_search *search)
{
	g_autofree struct late_image *images =
		g_new0(struct late_image, profile_count(profile, PROFILE_IMAGES));
	g_autofree uint32_t *next_location =
		g_new(uint32_t, profile_count(profile, PROFILE_LOCATIONS));
	table_for_each(id, &profile->tables[PROFILE_LOCATIONS]) {
		const struct location *location = profile_location(profile, id);
		struct late_image *image = &images[location->image];
		image->has_lines =
			image->has_lines || profile_frame(profile, location->frame)->line;
		if (image->has_lines || !location->address)
			continue;
		next_location[id] = image->first_location;
		image->first_location = id;
	}
	table_for_each(id, &profile->tables[PROFILE_IMAGES]) {
		const struct image *image = profile_image(profile, id);
		if (image->kind == IMAGE_USER && *image->build_id && !images[id].has_lines &&
		    images[id].first_location)
			name_image(profile, id, search, images[id].first_location, next_location);
	}
}
