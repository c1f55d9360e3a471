#include "record/perf_ring.h"

#include <glib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "os/time_namespace.h"

bool perf_ring_map(struct perf_ring *ring, size_t size)
{
	size = MAX(size, (size_t)getpagesize());
	uint8_t *memory =
		mmap(NULL, getpagesize() + size, PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, 0);
	if (memory == MAP_FAILED)
		return false;
	ring->control = (struct perf_event_mmap_page *)memory;
	ring->data = memory + getpagesize();
	ring->size = size;
	return true;
}

void perf_ring_unmap(struct perf_ring *ring)
{
	if (ring->control)
		munmap(ring->control, getpagesize() + ring->size);
	g_free(ring->joined);
	*ring = (struct perf_ring){ .fd = ring->fd, .cpu = ring->cpu, ring->events };
}

bool perf_ring_peek(struct perf_ring *ring)
{
	if (ring->next)
		return true;
	uint64_t tail = ring->control->data_tail;
	if (__atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE) == tail)
		return false;

	size_t offset = tail & (ring->size - 1);
	const uint8_t *record = ring->data + offset;
	size_t size = ((const struct perf_event_header *)record)->size;
	if (offset + size > ring->size) {
		size_t before_end = ring->size - offset;
		ring->joined = ring->joined ?: g_malloc(UINT16_MAX);
		memcpy(ring->joined, record, before_end);
		memcpy(ring->joined + before_end, ring->data, size - before_end);
		record = ring->joined;
	}
	ring->next = (const struct perf_event_header *)record;
	/* A sample starts with the ids and the time, and every other record ends with them. */
	size_t time_offset = ring->next->type == PERF_RECORD_SAMPLE
				     ? sizeof(*ring->next) + sizeof(uint64_t)
				     : size - sizeof(uint64_t);
	memcpy(&ring->next_time, record + time_offset, sizeof(ring->next_time));
	ring->next_time = time_namespace_from_kernel(ring->next_time);
	return true;
}

void perf_ring_advance(struct perf_ring *ring)
{
	__atomic_store_n(&ring->control->data_tail, ring->control->data_tail + ring->next->size,
			 __ATOMIC_RELEASE);
	ring->next = NULL;
}
