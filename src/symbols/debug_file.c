#include "symbols/debug_file.h"

#include <elfutils/libdwelf.h>
#include <lzma.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "unwind/cursor.h"

#define SYSTEM_FOLDER "/usr/lib/debug"
#define MAX_EMBEDDED_SIZE (256 << 20)

static GPtrArray *list_folders(const struct debug_search *search, const char *root)
{
	GPtrArray *folders = g_ptr_array_new_with_free_func(g_free);
	for (char **folder = search->folders; folder && *folder; folder++)
		g_ptr_array_add(folders, g_strdup(*folder));
	if (*root)
		g_ptr_array_add(folders, g_strconcat(root, SYSTEM_FOLDER, NULL));
	g_ptr_array_add(folders, g_strdup(SYSTEM_FOLDER));
	return folders;
}

static struct image_file *with_id(struct image_file *candidate, const char *build_id)
{
	AUTO(image_file) file = candidate;
	return file && g_str_equal(file->build_id, build_id) ? g_steal_pointer(&file) : NULL;
}

enum richness {
	HAS_NO_NAMES,
	HAS_SYMBOLS,
	HAS_DWARF,
};

static enum richness richness_of(const struct image_file *file)
{
	g_autoptr(Elf) elf = file ? image_file_elf(file) : NULL;
	GElf_Shdr header;
	if (image_file_section(elf, ".debug_info", &header))
		return HAS_DWARF;
	return image_file_section(elf, ".symtab", &header) ? HAS_SYMBOLS : HAS_NO_NAMES;
}

/* A folder of loose files, as a build or a user leaves them. The stripped image may be among them.
 */
static struct image_file *search_loose_files(const char *folder, const char *build_id)
{
	g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
	struct image_file *best = NULL;
	enum richness richest = HAS_NO_NAMES;
	for (const char *name;
	     listing && richest != HAS_DWARF && (name = g_dir_read_name(listing));) {
		g_autofree char *path = g_build_filename(folder, name, NULL);
		AUTO(image_file) file = with_id(image_file_open(path), build_id);
		if (richness_of(file) <= richest)
			continue;
		g_clear_pointer(&best, image_file_free);
		best = g_steal_pointer(&file);
		richest = richness_of(best);
	}
	return best;
}

struct image_file *debug_file_by_id(const struct debug_search *search, const char *root,
				    const char *build_id)
{
	if (strlen(build_id) < 4 || build_id[strspn(build_id, "0123456789abcdef")])
		return NULL;
	g_autoptr(GPtrArray) folders = list_folders(search, root);
	struct image_file *file = NULL;
	for (size_t i = 0; !file && i < folders->len; i++) {
		g_autofree char *path =
			g_strdup_printf("%s/.build-id/%.2s/%s.debug", (char *)folders->pdata[i],
					build_id, build_id + 2);
		file = with_id(image_file_open(path), build_id);
	}
	for (char **folder = search->folders; !file && folder && *folder; folder++)
		file = search_loose_files(*folder, build_id);
	if (file || !search->ask_servers)
		return file;
	return with_id(debug_servers_ask(build_id, search->listener), build_id);
}

static uint32_t file_checksum(const struct image_file *file)
{
	uint8_t block[1 << 16];
	uLong checksum = 0;
	off_t offset = 0;
	for (ssize_t count; (count = pread(file->fd, block, sizeof(block), offset)) > 0;
	     offset += count)
		checksum = crc32(checksum, block, count);
	return checksum;
}

static struct image_file *open_linked(const struct image_file *image, const char *path,
				      uint32_t checksum)
{
	AUTO(image_file) file = image_file_open(path);
	if (!file)
		return NULL;
	bool belongs = *image->build_id && *file->build_id
			       ? g_str_equal(image->build_id, file->build_id)
			       : file_checksum(file) == checksum;
	/* A link may carry the image's own name, and a stripped image is no debug file. */
	return belongs && richness_of(file) != HAS_NO_NAMES ? g_steal_pointer(&file) : NULL;
}

static struct image_file *find_by_link(const struct debug_search *search, const char *root,
				       const struct image_file *image)
{
	g_autoptr(Elf) elf = image_file_elf(image);
	GElf_Word checksum;
	const char *link = elf ? dwelf_elf_gnu_debuglink(elf, &checksum) : NULL;
	if (!link)
		return NULL;

	g_autofree char *home = g_path_get_dirname(image->path);
	g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
	/* The target's root is out of reach once it has ended, and mostly the same as ours. */
	const char *roots[] = { root, "" };
	for (size_t i = 0; i < G_N_ELEMENTS(roots); i++) {
		g_ptr_array_add(paths, g_build_filename(roots[i], home, link, NULL));
		g_ptr_array_add(paths, g_build_filename(roots[i], home, ".debug", link, NULL));
	}
	g_autoptr(GPtrArray) folders = list_folders(search, root);
	for (size_t i = 0; i < folders->len; i++) {
		g_ptr_array_add(paths, g_build_filename(folders->pdata[i], home, link, NULL));
		g_ptr_array_add(paths, g_build_filename(folders->pdata[i], link, NULL));
	}
	struct image_file *file = NULL;
	for (size_t i = 0; !file && i < paths->len; i++)
		file = open_linked(image, paths->pdata[i], checksum);
	return file;
}

struct image_file *debug_file_find(const struct debug_search *search, const char *root,
				   const struct image_file *image)
{
	return debug_file_by_id(search, root, image->build_id) ?: find_by_link(search, root, image);
}

struct image_file *debug_file_embedded(const struct image_file *image)
{
	g_autoptr(Elf) elf = image_file_elf(image);
	GElf_Shdr header;
	Elf_Data *data = elf_rawdata(image_file_section(elf, ".gnu_debugdata", &header), NULL);
	if (!data || !data->d_buf || !image_file_is_intact(image))
		return NULL;
	/* Only the pages that the decoder fills are ever backed by memory. */
	g_autofree uint8_t *bytes = g_try_malloc(MAX_EMBEDDED_SIZE);
	uint64_t memory_limit = MAX_EMBEDDED_SIZE;
	size_t consumed = 0;
	size_t size = 0;
	if (!bytes ||
	    lzma_stream_buffer_decode(&memory_limit, 0, NULL, data->d_buf, &consumed, data->d_size,
				      bytes, &size, MAX_EMBEDDED_SIZE) != LZMA_OK)
		return NULL;
	return image_file_from_bytes(bytes, size, image->path);
}

/* The link is a path and a build id. */
static struct image_file *find_shared(const struct debug_search *search, const char *root,
				      const char *main_path, Elf *elf)
{
	GElf_Shdr header;
	Elf_Data *data = elf_rawdata(image_file_section(elf, ".gnu_debugaltlink", &header), NULL);
	if (!data || !data->d_buf)
		return NULL;
	struct cursor cursor = cursor_over(data->d_buf, data->d_size);
	const char *link = cursor_string(&cursor);
	g_autofree char *build_id = image_file_format_id(cursor.at, (ssize_t)cursor_left(&cursor));
	if (!*build_id)
		return NULL;
	g_autofree char *home = g_path_get_dirname(main_path);
	g_autofree char *path = g_build_filename(*link == '/' ? root : home, link, NULL);
	return debug_file_by_id(search, root, build_id) ?: with_id(image_file_open(path), build_id);
}

/* A package has no build id. Each of its units has an id, and counts only if that matches. */
static struct image_file *find_package(const struct debug_search *search, const char *root,
				       const struct image_file *file,
				       const struct image_file *image)
{
	g_autofree char *name = g_path_get_basename(image->path);
	g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
	for (char **folder = search->folders; folder && *folder; folder++)
		g_ptr_array_add(paths, g_strconcat(*folder, "/", name, ".dwp", NULL));
	g_ptr_array_add(paths, g_strconcat(root, image->path, ".dwp", NULL));
	g_ptr_array_add(paths, g_strconcat(image->path, ".dwp", NULL));
	g_ptr_array_add(paths, g_strconcat(file->path, ".dwp", NULL));
	struct image_file *package = NULL;
	for (size_t i = 0; !package && i < paths->len; i++)
		package = image_file_open(paths->pdata[i]);
	return package;
}

bool debug_files_init(struct debug_files *files, struct image_file *file,
		      const struct image_file *image, const struct debug_search *search,
		      const char *root)
{
	*files = (struct debug_files){ 0 };
	g_autoptr(Elf) elf = image_file_elf(file);
	GElf_Shdr header;
	if (!image_file_section(elf, ".debug_info", &header) &&
	    !image_file_section(elf, ".zdebug_info", &header))
		return false;
	files->main = image_file_ref(file);
	files->shared = find_shared(search, root, file->path, elf);
	files->package = find_package(search, root, file, image);
	return true;
}

void debug_files_deinit(struct debug_files *files)
{
	g_clear_pointer(&files->main, image_file_free);
	g_clear_pointer(&files->shared, image_file_free);
	g_clear_pointer(&files->package, image_file_free);
}
