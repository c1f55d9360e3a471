/* A process's mappings, as /proc/PID/maps and /proc/PID/smaps list them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct proc_mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	dev_t device;
	uint64_t inode;
	int protection; /* of PROT_READ, PROT_WRITE and PROT_EXEC */
	bool is_shared;
	const char *path; /* without " (deleted)"; a name such as "[stack]"; or empty */
	/* Only with PROC_MAPS_USE. */
	int64_t anonymous_bytes; /* in memory or in swap */
	int64_t resident_bytes;
	int64_t resident_anonymous_bytes;
	bool is_locked;
	bool is_kept_from_forks;
	bool is_kept_from_dumps;
	bool is_sparse;	    /* it reserves no memory, or wants no huge pages */
	bool is_unreserved; /* the first of those */
};

enum proc_maps_detail {
	PROC_MAPS_LAYOUT,
	PROC_MAPS_USE, /* for this the kernel walks all the page tables */
};

typedef void proc_maps_visitor(void *context, const struct proc_mapping *mapping);

/* Goes up by address. Fails, with errno, if the process is gone or may not be read. */
bool proc_maps_visit(pid_t pid, enum proc_maps_detail detail, proc_maps_visitor *visit,
		     void *context);

/* The same from an open /proc/PID/maps, until `*is_enough`. Fails if it lists nothing. */
bool proc_maps_visit_open(int fd, proc_maps_visitor *visit, void *context, const bool *is_enough);

/* Visits only the mapping at `address`, if there is one. Fails before Linux 6.11. */
bool proc_maps_visit_one(int fd, uint64_t address, proc_maps_visitor *visit, void *context);

/* Cuts the " (deleted)" that the kernel adds to the path of a file that is gone. */
void proc_maps_tidy_path(char *path);
