#include "symbols/source_map.h"

#include <elfutils/libdwfl.h>
#include <inttypes.h>

#include "symbols/debug_info.h"
#include "symbols/frame_spans.h"
#include "symbols/user_cache.h"

/* Of .debug_info, for all files of one run. It bounds what filling the cache adds to that run. */
#define WHOLE_FILES_BUDGET (24 << 20)
/* A file that is younger than this many seconds may well be rebuilt before it is seen again. */
#define LASTING_AGE 3600

struct source_map {
	struct debug_files files; /* until the DWARF is opened, or known to be of no more use */
	struct debug_info *info;  /* or NULL */
	struct frame_spans *spans;
	char *key; /* NULL if nothing is to be stored */
	bool is_lasting;
	GHashTable *stored_functions; /* the starts of those added to `spans` */
};

/* A build id may be missing or reused, so this also tells a file from others and from its later
 * self. */
static bool append_identity(GString *key, const struct image_file *file)
{
	const struct stat *status = &file->status;
	g_string_append_printf(key, " %s %ju %ju %jd %" PRId64 " %jd.%ld", file->build_id,
			       (uintmax_t)status->st_dev, (uintmax_t)status->st_ino,
			       (intmax_t)status->st_size, file->modified_ns,
			       (intmax_t)status->st_ctime, status->st_ctim.tv_nsec);
	/*
	 * A file without a name, such as our copy of a small one, is not seen twice. Times in whole
	 * seconds can miss a change, or be the same for all files, as in a squashfs.
	 */
	return status->st_nlink && status->st_ctim.tv_nsec;
}

static char *key_of(const struct debug_files *files)
{
	GString *key = g_string_new("frames ");
	g_string_append(key, dwfl_version(NULL));
	bool is_known = append_identity(key, files->main) &&
			(!files->shared || append_identity(key, files->shared));
	return g_string_free(key, !is_known);
}

static void store_range(struct source_map *map, uint64_t start, uint64_t end)
{
	g_autoptr(GArray) frames = g_array_new(false, false, sizeof(struct source_frame));
	for (uint64_t next; start < end; start = next) {
		g_array_set_size(frames, 0);
		next = debug_info_find(map->info, start, frames);
		frame_spans_add(map->spans, start, next, frames);
	}
}

/* Nothing is stored after this. */
static void save(struct source_map *map)
{
	g_autoptr(GBytes) content = frame_spans_encode(map->spans);
	if (content)
		user_cache_write(map->key, content);
	g_clear_pointer(&map->key, g_free);
}

static bool take_from_budget(size_t size)
{
	static _Atomic size_t spent;
	if (spent + size > WHOLE_FILES_BUDGET)
		return false;
	spent += size;
	return true;
}

static void open_dwarf(struct source_map *map)
{
	map->info = debug_info_from_files(&map->files);
	debug_files_deinit(&map->files);
	/* The key does not tell which .dwo files there are. */
	if (map->key && (!map->info || debug_info_is_split(map->info) || !user_cache_is_writable()))
		g_clear_pointer(&map->key, g_free);
}

/* Once a quarter has been parsed anyway, the rest adds little to this run. */
static void store_around(struct source_map *map, uint64_t address, uint64_t same_until)
{
	size_t size = debug_info_size(map->info);
	if ((map->is_lasting || debug_info_parsed_size(map->info) >= size / 4) &&
	    take_from_budget(size)) {
		frame_spans_start_over(map->spans);
		store_range(map, 0, UINT64_MAX);
		save(map);
		return;
	}
	uint64_t start = address, end = same_until;
	debug_info_bounds(map->info, address, &start, &end);
	if (g_hash_table_add(map->stored_functions, GSIZE_TO_POINTER(start)))
		store_range(map, start, end);
}

struct source_map *source_map_new(struct image_file *file, const struct image_file *image,
				  const struct debug_search *search, const char *root)
{
	struct debug_files files;
	if (!debug_files_init(&files, file, image, search, root))
		return NULL;
	struct source_map *map = g_new(struct source_map, 1);
	*map = (struct source_map){ .files = files,
				    .key = key_of(&files),
				    .stored_functions = g_hash_table_new(NULL, NULL) };
	g_autoptr(GBytes) stored = user_cache_read(map->key);
	map->spans = frame_spans_new(stored);
	map->is_lasting = stored || time(NULL) - file->status.st_mtime > LASTING_AGE;
	if (frame_spans_are_complete(map->spans)) {
		debug_files_deinit(&map->files);
	} else if (!stored || image_file_is_small(&file->status)) {
		/* Small files can be too many to hold open. */
		open_dwarf(map);
		if (!map->info)
			g_clear_pointer(&map, source_map_free);
	}
	return map;
}

void source_map_free(struct source_map *map)
{
	save(map);
	frame_spans_free(map->spans);
	g_clear_pointer(&map->info, debug_info_free);
	debug_files_deinit(&map->files);
	g_hash_table_unref(map->stored_functions);
	g_free(map);
}

uint64_t source_map_find(struct source_map *map, uint64_t address, GArray *frames)
{
	uint64_t same_until = frame_spans_find(map->spans, address, frames);
	if (same_until)
		return same_until;
	if (map->files.main)
		open_dwarf(map);
	if (!map->info)
		return UINT64_MAX;
	same_until = debug_info_find(map->info, address, frames);
	if (map->key)
		store_around(map, address, same_until);
	return same_until;
}
