/* Finds and follows the files in which a process names the code that it generates. */
#pragma once

#include "os/mapped_file.h"
#include "runtimes/jit_reader.h"

struct jit_file {
	int fd; /* or -1 */
	off_t offset;
	struct jit_reader reader;
};

struct jit_files {
	uint32_t pid;
	uint32_t inner_pid; /* in its own namespace; 0 until jit_files_locate() */
	uid_t user;
	int64_t started_at; /* since the Unix epoch */
	int64_t clock_lead;
	int folder; /* its /tmp, which may outlast it */
	bool removes_map;
	struct jit_file map;
	struct jit_file dump;
	int64_t read_at;
	const char *trouble; /* why a file is not used, or not all of it */
};

/* `started_at` is a monotonic time, or 0 for a process that was there before us. */
void jit_files_init(struct jit_files *files, uint32_t pid, int64_t started_at, bool removes_map);
void jit_files_deinit(struct jit_files *files);

/* As early as there is a sign of generated code, since it needs the process to be alive. */
void jit_files_locate(struct jit_files *files);

/* A runtime announces its jitdump file by mapping it. */
bool jit_files_is_dump(const char *path);
void jit_files_open_dump(struct jit_files *files, const struct map_event *event);

/* The one that is read. Its descriptor is -1 if there is none. */
static inline struct jit_file *jit_files_current(struct jit_files *files)
{
	/* The map has no times, and would override a dump that has. */
	return files->dump.fd >= 0 ? &files->dump : &files->map;
}

/* Returns whether anything new has come. */
bool jit_files_read(struct jit_files *files, struct jit_table *table);
