#include "link/log_reader.h"

#include <glib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Leaves the pages at both ends, which also hold what is not yet read or is no part of the log. */
static void release_pages(const struct log_reader *reader, uint32_t start)
{
	uintptr_t page_size = getpagesize();
	uintptr_t base = (uintptr_t)reader->place.records;
	uintptr_t first = MAX(base + start, base + page_size - 1) & -page_size;
	uintptr_t end = (base + reader->size_read) & -page_size;
	if (first < end)
		madvise(reader->place.records + (first - base), end - first, MADV_REMOVE);
}

static bool take_next(struct log_reader *reader, uint32_t end, log_reader_take *take, void *context)
{
	const char *bytes = reader->place.records + reader->size_read;
	size_t size = __atomic_load_n(&((const struct log_record *)bytes)->size, __ATOMIC_RELAXED);
	if (!size || size % sizeof(struct log_record) || size > end - reader->size_read)
		return false;
	union {
		struct log_record record;
		uint64_t alignment;
		char bytes[UINT16_MAX + LOG_READER_PADDING];
	} copy;
	memcpy(copy.bytes, bytes, size);
	memset(copy.bytes + size, 0, LOG_READER_PADDING);
	copy.record.size = size;
	reader->size_read += size;
	return take(context, &copy.record);
}

bool log_reader_read(struct log_reader *reader, log_reader_take *take, void *context)
{
	if (reader->is_damaged)
		return true;
	uint32_t start = reader->size_read;
	uint32_t end = __atomic_load_n(reader->place.size, __ATOMIC_ACQUIRE);
	end = MIN(end, reader->place.capacity) & -sizeof(struct log_record);
	while (!reader->is_damaged && reader->size_read < end)
		reader->is_damaged = !take_next(reader, end, take, context);
	release_pages(reader, start);
	return !reader->is_damaged;
}
