#include "formats/gperftools/sites.h"

#include "symbols/image_names.h"
#include "symbols/instruction_set.h"

/* An unwinder goes astray now and then, so one address in this many may fit no code. */
#define SITES_PER_STRAY 10

struct mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	const char *path; /* a profile_string() */
};

struct mapped_site {
	struct gperftools_site *site;
	const char *path;
	uint64_t offset; /* in the file */
};

/* "START-END r-xp OFFSET DEVICE INODE PATH", or in old files "START-END: PATH". */
static bool parse_mapping(struct span *line, struct mapping *mapping)
{
	if (!span_number(line, 16, &mapping->start) || !span_take(line, "-") ||
	    !span_number(line, 16, &mapping->end))
		return false;
	if (span_take(line, ":")) {
		span_skip_space(line);
		return true;
	}
	if (!span_find(span_word(line), "x") ||
	    !span_is_number(span_word(line), 16, &mapping->offset))
		return false;
	span_word(line);
	span_word(line);
	span_take_last(line, " (deleted)");
	return true;
}

static int compare_mappings(const void *left, const void *right)
{
	const struct mapping *a = left, *b = right;
	return (a->start > b->start) - (a->start < b->start);
}

/* Lines of other kinds are passed over, as the format demands. */
static bool read_mappings(struct import *import, struct span text, GArray *mappings)
{
	const char *build = "$build";
	while (!span_empty(text)) {
		struct span line = span_trim(span_split(&text, '\n'));
		struct mapping mapping = { 0 };
		if (span_take(&line, "build=") && !(build = import_text(import, line)))
			return false;
		if (!parse_mapping(&line, &mapping) || span_empty(line))
			continue;
		bool is_built = span_take(&line, "$build");
		if (is_built && strnlen(build, PATH_MAX) == PATH_MAX)
			continue;
		const char *rest = import_text(import, line);
		if (!rest)
			return false;
		g_autofree char *path = g_strconcat(is_built ? build : "", rest, NULL);
		mapping.path = profile_string(import->profile, path);
		g_array_append_val(mappings, mapping);
	}
	g_array_sort(mappings, compare_mappings);
	return true;
}

static int compare_with_mapping(const void *address, const void *row)
{
	const struct mapping *mapping = row;
	uint64_t value = *(const uint64_t *)address;
	return value < mapping->start ? -1 : value >= mapping->end;
}

static int compare_sites(const void *left, const void *right)
{
	const struct mapped_site *a = left, *b = right;
	return strcmp(a->path, b->path) ?: (a->offset > b->offset) - (a->offset < b->offset);
}

/* The profile has no build ids, but its addresses must lie in code, and returns follow calls. */
static bool check_sites(const struct image_file *file, struct mapped_site *sites, size_t count)
{
	size_t returns = 0, strays = 0;
	for (size_t i = 0; i < count; i++) {
		struct gperftools_site *site = sites[i].site;
		uint64_t address = image_file_address_of(file, sites[i].offset);
		const struct segment *segment = image_file_segment(file, address - site->is_return);
		returns += site->is_return;
		if (!segment || !segment->executable)
			strays++;
		else if (site->is_return && instruction_set_of(file))
			strays += branches_call_before(file, address).kind == BRANCH_NONE &&
				  !branches_is_signal_return(file, address);
	}
	return strays <= returns / SITES_PER_STRAY;
}

static void name_from_file(struct import *import, struct image_file *file,
			   const struct mapped_site *sites, size_t count)
{
	static const struct debug_search search = { 0 };
	const char *path = sites->path, *slash = strrchr(path, '/');
	uint32_t image =
		profile_add_image(import->profile, (struct image){ .name = slash ? slash + 1 : path,
								   .path = path,
								   .build_id = file->build_id,
								   .modified_ns = file->modified_ns,
								   .machine = file->machine });
	AUTO(frame_table) frame_table = frame_table_new(file, NULL);
	AUTO(image_names) names = image_names_new(file, frame_table, &search, "");
	g_autoptr(GArray) frames = g_array_new(false, false, sizeof(struct source_frame));
	for (size_t i = 0; i < count; i++) {
		struct gperftools_site *site = sites[i].site;
		struct location location = {
			.address = image_file_address_of(file, sites[i].offset - site->is_return),
			.image = image,
		};
		image_names_find(names, NAMING_QUICK, location.address, frames);
		g_array_set_size(frames, 0);
		struct naming naming =
			image_names_find(names, NAMING_FULL, location.address, frames);
		location.frame = naming_add_to_profile(&naming, frames, image, import->profile);
		site->location = import_location(import, location);
	}
}

static void name_by_offset(struct import *import, const struct mapped_site *sites, size_t count)
{
	uint32_t image = *sites->path ? import_image(import, sites->path, IMAGE_USER) : 0;
	for (size_t i = 0; i < count; i++) {
		struct gperftools_site *site = sites[i].site;
		uint64_t address = sites[i].offset - site->is_return;
		uint32_t frame = profile_add_nameless_frame(import->profile, image, address);
		site->location =
			import_location(import, (struct location){ address, image, frame });
	}
}

/* All of `sites` lie in one file. */
static void name_image(struct import *import, struct mapped_site *sites, size_t count)
{
	const char *path = sites->path;
	bool is_file = *path && *path != '[';
	AUTO(image_file) file = is_file ? image_file_open(path) : NULL;
	if (file && check_sites(file, sites, count)) {
		name_from_file(import, file, sites, count);
		return;
	}
	if (is_file)
		profile_warn(import->profile, "%s %s, so %s gets no names from it", path,
			     file ? "is not the file that was profiled"
				  : "is missing or unreadable",
			     import->name);
	name_by_offset(import, sites, count);
}

bool gperftools_sites_name(struct import *import, struct table *sites, struct span maps)
{
	g_autoptr(GArray) mappings = g_array_sized_new(false, false, sizeof(struct mapping), 1);
	if (!read_mappings(import, maps, mappings))
		return false;
	size_t count = sites->count - 1;
	g_autofree struct mapped_site *mapped = g_new(struct mapped_site, count + 1);
	table_for_each(id, sites) {
		struct gperftools_site *site = table_row(sites, id);
		uint64_t inside = site->address - site->is_return;
		const struct mapping *mapping = bsearch(&inside, mappings->data, mappings->len,
							sizeof(*mapping), compare_with_mapping)
							?: &(struct mapping){ .path = "" };
		mapped[id - 1] = (struct mapped_site){
			.site = site,
			.path = mapping->path,
			.offset = site->address - mapping->start + mapping->offset,
		};
	}
	qsort(mapped, count, sizeof(*mapped), compare_sites);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && g_str_equal(mapped[end].path, mapped[first].path))
			end++;
		name_image(import, mapped + first, end - first);
	}
	return true;
}
