#include "recording/moved_code.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "os/proc_files.h"
#include "os/proc_maps.h"
#include "symbols/image_file.h"

#define HUGE_PAGE_SIZE (2 << 20)
#define MAX_SMALL_LOOKS 32
#define SPOT_COUNT 32
#define SPOT_SIZE 128

bool moved_code_has_huge_pages(const struct map_event *event)
{
	if (!mapped_file_is_path(event->path))
		return event->end - event->start >= HUGE_PAGE_SIZE;
	return !((event->start | event->end) % HUGE_PAGE_SIZE);
}

bool moved_code_is_worth_a_look(const struct map_event *event, unsigned *small_count)
{
	if (moved_code_has_huge_pages(event))
		return true;
	if (mapped_file_is_path(event->path) || g_str_has_prefix(event->path, "[v") ||
	    *small_count == MAX_SMALL_LOOKS)
		return false;
	++*small_count;
	return true;
}

static bool is_uniform(const uint8_t *bytes, size_t size)
{
	return !memcmp(bytes, bytes + 1, size - 1);
}

/*
 * Compares some spots, since patches and probes change others. Padding proves nothing. Nor do pages
 * that are still empty or may not be read, and huge ones in the right place are then believed.
 */
static bool has_code_of(const struct map_event *event, const struct image_file *file, uint64_t bias,
			uint64_t start, uint64_t end)
{
	unsigned same = 0, different = 0;
	for (uint64_t at = start; at < end; at += MAX((end - start) / SPOT_COUNT, SPOT_SIZE)) {
		uint8_t stored[SPOT_SIZE], present[SPOT_SIZE];
		size_t size = image_file_read(file, at - bias, stored, MIN(SPOT_SIZE, end - at));
		if (!size || is_uniform(stored, size) ||
		    !proc_files_read_memory(event->pid, at, present, size) ||
		    (!present[0] && is_uniform(present, size)))
			continue;
		if (memcmp(stored, present, size))
			different++;
		else
			same++;
	}
	return same > different || (!different && moved_code_has_huge_pages(event));
}

/* Sets only the offset. */
static bool place_in(struct map_event *event, const struct image_file *file, uint64_t bias)
{
	for (size_t i = 0; i < file->segment_count; i++) {
		const struct segment *segment = &file->segments[i];
		uint64_t start = MAX(event->start, segment->address + bias);
		uint64_t end = MIN(event->end, segment->address + bias + segment->size);
		if (!segment->executable || start >= end ||
		    !has_code_of(event, file, bias, start, end))
			continue;
		event->offset = event->start - bias - segment->address + segment->offset;
		return true;
	}
	return false;
}

struct neighbours {
	const struct map_event *event;
	GStringChunk *paths;
	struct map_event
		nearest[2]; /* the files below and above; a path is NULL if there is none */
};

static void consider_neighbour(void *context, const struct proc_mapping *mapping)
{
	struct neighbours *found = context;
	const struct map_event *event = found->event;
	bool is_above = mapping->start >= event->end;
	if (!mapping->inode || mapping->inode == event->inode || mapping->is_shared ||
	    mapping->end + 2 * (uint64_t)HUGE_PAGE_SIZE < event->start ||
	    mapping->start > event->end + 2 * (uint64_t)HUGE_PAGE_SIZE ||
	    (is_above && found->nearest[1].path))
		return;
	found->nearest[is_above] = mapped_file_event(event->pid, mapping);
	found->nearest[is_above].path = g_string_chunk_insert_const(found->paths, mapping->path);
}

static bool place_by_neighbour(struct map_event *event, const struct map_event *neighbour)
{
	struct stat status;
	AUTO(image_file)
	file = image_file_new(mapped_file_open(neighbour, NULL, &status), neighbour->path);
	/* Two segments can share a page of the file. */
	for (size_t i = 0; file && i < file->segment_count; i++) {
		const struct segment *segment = &file->segments[i];
		uint64_t bias =
			neighbour->start - neighbour->offset + segment->offset - segment->address;
		if (neighbour->offset >= (segment->offset & -(uint64_t)getpagesize()) &&
		    neighbour->offset < segment->offset + segment->size &&
		    place_in(event, file, bias))
			return true;
	}
	return false;
}

static uint64_t entry_of(uint32_t pid)
{
	size_t size = 0;
	g_autofree char *vector = proc_files_read(pid, "auxv", &size);
	Elf64_auxv_t pair;
	for (size_t at = 0; vector && at + sizeof(pair) <= size; at += sizeof(pair)) {
		memcpy(&pair, vector + at, sizeof(pair));
		if (pair.a_type == AT_ENTRY)
			return pair.a_un.a_val;
	}
	return 0;
}

/* Some programs move their data too, and keep no mapping of their file. */
static bool restore_program(struct map_event *event, GStringChunk *paths)
{
	g_autofree char *path = proc_files_program(event->pid);
	uint64_t entry = path ? entry_of(event->pid) : 0;
	AUTO(image_file)
	file = entry ? image_file_new(proc_files_open((pid_t)event->pid, "exe"), path) : NULL;
	if (!file || file->status.st_ino == event->inode ||
	    !place_in(event, file, entry - file->entry))
		return false;
	event->device = file->status.st_dev;
	event->inode = file->status.st_ino;
	event->path = g_string_chunk_insert_const(paths, path);
	return true;
}

bool moved_code_restore(struct map_event *event, GStringChunk *paths)
{
	struct neighbours found = { .event = event, .paths = paths };
	proc_maps_visit((pid_t)event->pid, PROC_MAPS_LAYOUT, consider_neighbour, &found);
	for (size_t i = 0; i < G_N_ELEMENTS(found.nearest); i++) {
		const struct map_event *neighbour = &found.nearest[i];
		if (!neighbour->path || !place_by_neighbour(event, neighbour))
			continue;
		event->device = neighbour->device;
		event->inode = neighbour->inode;
		event->path = neighbour->path;
		return true;
	}
	return restore_program(event, paths);
}
