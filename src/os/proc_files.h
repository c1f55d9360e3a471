/* What /proc tells of a process or thread. Each gives NULL or 0 once it has gone. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

/* `size` may be NULL. The caller frees the results. */
char *proc_files_read(uint32_t id, const char *name, size_t *size);
char *proc_files_name(uint32_t tid);

/* Its arguments or its title, without the padding after that. NULL if it has none. */
char **proc_files_command(uint32_t pid);

/* The same, from a copy of the memory that holds them. */
char **proc_files_split_command(const char *bytes, size_t size);

char *proc_files_program(uint32_t pid);
char *proc_files_cgroup(uint32_t pid); /* in the unified hierarchy */

/* The pid_t of each process, or of each in a group if that is not 0. */
GArray *proc_files_list(pid_t group);

/*
 * Appends the descendants of a list of pid_t, parents first, and leaves each process in it once.
 * The caller and its own descendants are not added, even if one of the list is its ancestor.
 */
void proc_files_add_descendants(GArray *pids);
GArray *proc_files_descendants(pid_t ancestor);

char proc_files_state(uint32_t tid); /* its letter, such as R */
pid_t proc_files_parent(pid_t pid);
int64_t proc_files_age(uint32_t pid); /* in nanoseconds */
uid_t proc_files_user(pid_t pid);     /* the effective one, or -1 */

struct proc_identity {
	pid_t parent;
	pid_t inner_pid;       /* in its own namespace */
	uint32_t filter_count; /* of seccomp; 0 before Linux 5.9 */
};

struct proc_identity proc_files_identity(pid_t pid);

/* In bytes. */
struct proc_memory {
	int64_t resident;
	int64_t highest_resident;
	int64_t anonymous; /* in memory or in swap */
	int64_t data;	   /* the size of its private, writable mappings */
};

struct proc_memory proc_files_memory(pid_t pid);

/* The id by which we know one of its threads; that of the first if there is no such. */
pid_t proc_files_find_thread(pid_t pid, pid_t inner_tid);

/* The number of a descriptor that it has for this file, or -1. */
int proc_files_find_descriptor(pid_t pid, const struct stat *file);

/* Bit 0 is for signal 1. */
uint64_t proc_files_caught_signals(pid_t pid);

/* These two can write to code as well. */
int proc_files_open_memory(pid_t pid);
bool proc_files_write_memory(pid_t pid, uint64_t address, const void *bytes, size_t size);

/* As read(), up to the first page that is not there. */
ssize_t proc_files_read_some_memory(uint32_t tid, uint64_t address, void *bytes, size_t size);

/* Fails unless all of it can be read. */
bool proc_files_read_memory(uint32_t tid, uint64_t address, void *bytes, size_t size);

/* The time for which a virtual machine's host has withheld its CPUs, in whole clock ticks as ns. */
int64_t proc_files_stolen_time(void);

/* Returns -1 on failure. */
int proc_files_open(pid_t pid, const char *name);
