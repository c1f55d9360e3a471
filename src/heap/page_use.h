/* What the pages of a process's live blocks and mappings say, summed by the row that made them. */
#pragma once

#include "heap/live_blocks.h"

struct page_use {
	int64_t untouched;
	int64_t untouched_at_peak;
	int64_t zeros;
};

/* Remembers each span's last measure, which has to do once the process is dead. */
struct page_watch {
	GHashTable *measures;
	bool has_mappings; /* in the profile, by --mmap or since a gap */
};

void page_watch_deinit(struct page_watch *watch);

/* Returns a table of struct page_use by row. */
GHashTable *page_watch_measure(struct page_watch *watch, struct agent_process *process,
			       bool wants_zeros);

/* The bytes of the whole pages from `start` to `end` that were never touched; 0 if unknown. */
int64_t page_use_count_untouched(pid_t pid, uint64_t start, uint64_t end);
