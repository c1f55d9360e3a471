#include "injected/translator/placement.h"

#include <sys/mman.h>

#include "injected/translator/recorder.h"
#include "injected/translator/switch.h"

/* As many as the kernel allows mappings. Further ones are forgotten. */
#define MAX_GAPS (1 << 16)
#define NEEDS_THE_KERNEL (MAP_32BIT | MAP_HUGETLB | MAP_GROWSDOWN)

struct gap {
	uint64_t start;
	uint64_t end;
};

/* From the highest, and never touching. They are hints: a mapping in one replaces nothing. */
static struct gap gaps[MAX_GAPS];
static size_t gap_count;
static bool has_started;
static uint64_t heap_end = PLACED_HEAP;

static bool is_on(void)
{
	return recorder.settings.cpu_level;
}

static void lock_gaps(void)
{
	translation_lock();
	if (!has_started)
		gaps[gap_count++] = (struct gap){ PLACED_MAPPINGS, PLACED_END };
	has_started = true;
}

static void replace_gaps(size_t first, size_t end, const struct gap *pieces, size_t count)
{
	if (gap_count - (end - first) + count > MAX_GAPS)
		count = end - first;
	memmove(gaps + first + count, gaps + end, (gap_count - end) * sizeof(*gaps));
	memcpy(gaps + first, pieces, count * sizeof(*gaps));
	gap_count += count - (end - first);
}

static void mark_locked(uint64_t start, uint64_t end, bool is_free)
{
	size_t first = 0;
	while (first < gap_count && gaps[first].start > end)
		first++;
	size_t past = first;
	while (past < gap_count && gaps[past].end >= start)
		past++;
	struct gap whole = { start, end };
	if (past > first && gaps[first].end > end)
		whole.end = gaps[first].end;
	if (past > first && gaps[past - 1].start < start)
		whole.start = gaps[past - 1].start;
	struct gap pieces[2];
	size_t count = 0;
	if (is_free)
		pieces[count++] = whole;
	if (!is_free && whole.end > end)
		pieces[count++] = (struct gap){ end, whole.end };
	if (!is_free && whole.start < start)
		pieces[count++] = (struct gap){ whole.start, start };
	replace_gaps(first, past, pieces, count);
}

static void mark(uint64_t start, uint64_t size, bool is_free)
{
	uint64_t end = page_end(start + size);
	start = start > PLACED_MAPPINGS ? start : PLACED_MAPPINGS;
	end = end < PLACED_END ? end : PLACED_END;
	if (!is_on() || start >= end)
		return;
	lock_gaps();
	mark_locked(start, end, is_free);
	translation_unlock();
}

uint64_t placement_take(uint64_t size)
{
	size = page_end(size);
	if (!is_on() || !size)
		return 0;
	uint64_t start = 0;
	lock_gaps();
	for (size_t i = gap_count; i-- && !start;)
		start = gaps[i].end - gaps[i].start >= size ? gaps[i].start : 0;
	if (start)
		mark_locked(start, start + size, false);
	translation_unlock();
	return start;
}

static long map_exactly(struct thread_state *thread, uint64_t start, const long arguments[6])
{
	return SYSTEM_CALL_UNLESS_SIGNALLED(thread, mmap, (long)start, arguments[1], arguments[2],
					    arguments[3] | MAP_FIXED_NOREPLACE, arguments[4],
					    arguments[5]);
}

static long map_anywhere(struct thread_state *thread, const long arguments[6])
{
	long result = arguments[0] ? map_exactly(thread, page_start(arguments[0]), arguments) : -1;
	uint64_t start = result < 0 ? placement_take(arguments[1]) : 0;
	if (start)
		result = map_exactly(thread, start, arguments);
	if (start && result < 0 && result != -EEXIST)
		mark(start, arguments[1], true);
	return result;
}

long placement_map(struct thread_state *thread, const long arguments[6])
{
	long result = -1;
	if (is_on() && !(arguments[3] & (MAP_FIXED | MAP_FIXED_NOREPLACE | NEEDS_THE_KERNEL)))
		result = map_anywhere(thread, arguments);
	if (result < 0)
		result = switch_system_call(thread, SYS_mmap, arguments);
	if (result >= 0)
		mark(result, arguments[1], false);
	return result;
}

long placement_unmap(struct thread_state *thread, const long arguments[6])
{
	long failure = switch_system_call(thread, SYS_munmap, arguments);
	if (!failure)
		mark(arguments[0], arguments[1], true);
	return failure;
}

static long move_anywhere(struct thread_state *thread, const long arguments[6])
{
	long room = map_anywhere(thread, (const long[6]){ 0, arguments[2], PROT_NONE,
							  MAP_PRIVATE | MAP_ANONYMOUS, -1 });
	if (room < 0)
		return room;
	long result = SYSTEM_CALL_UNLESS_SIGNALLED(thread, mremap, arguments[0], arguments[1],
						   arguments[2], arguments[3] | MREMAP_FIXED, room);
	/* Most failures come before the kernel has unmapped the room. */
	if (result < 0) {
		system_call(munmap, room, arguments[2]);
		mark(room, arguments[2], true);
	}
	return result;
}

long placement_remap(struct thread_state *thread, const long arguments[6])
{
	long result = -1;
	if (is_on() && arguments[3] == MREMAP_MAYMOVE) {
		result = SYSTEM_CALL_UNLESS_SIGNALLED(thread, mremap, arguments[0], arguments[1],
						      arguments[2]);
		if (result == -ENOMEM)
			result = move_anywhere(thread, arguments);
	}
	if (result < 0)
		result = switch_system_call(thread, SYS_mremap, arguments);
	if (result < 0)
		return result;
	if (result != arguments[0] && !(arguments[3] & MREMAP_DONTUNMAP))
		mark(arguments[0], arguments[1], true);
	else if (result == arguments[0] && arguments[2] < arguments[1])
		mark(result + page_end(arguments[2]),
		     page_end(arguments[1]) - page_end(arguments[2]), true);
	mark(result, arguments[2], false);
	return result;
}

long placement_set_break(uint64_t wanted)
{
	if (!is_on())
		return system_call_for_program(brk, wanted);
	translation_lock();
	uint64_t mapped = page_end(heap_end), needed = page_end(wanted);
	bool is_granted = wanted >= PLACED_HEAP && wanted <= PLACED_CODE_CACHE;
	if (is_granted && needed > mapped)
		is_granted =
			system_call(mmap, mapped, needed - mapped, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1) >= 0;
	else if (is_granted && needed < mapped)
		system_call(munmap, needed, mapped - needed);
	uint64_t end = heap_end = is_granted ? wanted : heap_end;
	translation_unlock();
	return (long)end;
}
