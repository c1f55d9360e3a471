/*
 * Keeps track of the processes that run or have loaded one of some images. BPF knows a program by
 * its file from the first instruction on; of a library or a glob it learns from us, a moment late.
 */
#pragma once

#include "record/capture_bpf.h"
#include "recording/tasks.h"

struct image_filter;

/* `capture` must outlast it. Fails for a path that is not there. */
struct image_filter *image_filter_new(char *const *images, struct capture_bpf *capture,
				      GError **error);
/* Whether image_filter_new() would take them. */
bool image_filter_check(char *const *images, GError **error);

void image_filter_free(struct image_filter *filter);

/* Once the sideband records are on, finds those that are running already. */
void image_filter_scan(struct image_filter *filter);

void image_filter_apply(struct image_filter *filter, struct tasks *tasks,
			const struct perf_event_header *record);
bool image_filter_has(const struct image_filter *filter, uint32_t pid);
