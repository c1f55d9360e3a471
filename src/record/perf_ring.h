/* Reads the records in one CPU's ring of perf events. Each must carry a thread id and a time. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PERF_RING_SAMPLE_TYPE (PERF_SAMPLE_TID | PERF_SAMPLE_TIME)

struct perf_ring {
	int fd; /* of the event that owns it; not closed with it */
	uint32_t cpu;
	struct perf_events *events;
	struct perf_event_mmap_page *control;
	const uint8_t *data;
	size_t size;
	uint8_t *joined; /* for a record that wraps around */
	const struct perf_event_header *next;
	int64_t next_time;
};

/* `size` is a power of two, and is raised to a page. Sets errno if it fails. */
bool perf_ring_map(struct perf_ring *ring, size_t size);
void perf_ring_unmap(struct perf_ring *ring);

/* Sets `next` and `next_time`, unless the ring is empty. */
bool perf_ring_peek(struct perf_ring *ring);

/* Gives the space of `next` back to the kernel. */
void perf_ring_advance(struct perf_ring *ring);
