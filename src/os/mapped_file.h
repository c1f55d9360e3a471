/* Opens the very file that a process mapped, wherever that process lives and whatever came since.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "os/proc_maps.h"

/* A new executable mapping, as the kernel describes it. */
struct map_event {
	uint32_t pid;
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	dev_t device;
	uint64_t inode;
	const char *path; /* without " (deleted)"; no file unless it starts with one slash */
	int64_t time;	  /* monotonic; 0 if the mapping is older than the recording */
};

struct map_event mapped_file_event(uint32_t pid, const struct proc_mapping *mapping);
bool mapped_file_is_path(const char *path);

/* The nearest mapping of the same file, at or below this one, that starts with an ELF header. */
struct mapped_header {
	uint64_t address; /* 0 if there is none, or if the memory may not be read */
	uint64_t offset;  /* in the file */
};

struct mapped_header mapped_file_find_header(const struct map_event *event);

/* Returns a descriptor and fills `status`, or returns -1. `roots` are further places to look, or
 * NULL. */
int mapped_file_open(const struct map_event *event, const char *const *roots, struct stat *status);

/* Whether a file's timestamp lies between the mapping and now. */
bool mapped_file_changed_since(const struct map_event *event, struct timespec stamp);

/* Calls `visit` for each executable mapping in /proc/PID/maps. Sets errno if it fails. */
bool mapped_file_list(uint32_t pid, void (*visit)(void *context, const struct map_event *event),
		      void *context);
