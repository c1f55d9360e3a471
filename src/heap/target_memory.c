#include "heap/target_memory.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "heap/memory_copy.h"
#include "os/proc_files.h"
#include "os/proc_maps.h"

#define ENTRIES_PER_READ 4096
/* Past this size a range is mostly address space that was reserved, which the mappings tell faster.
 */
#define HUGE_RANGE (UINT64_C(1) << 30)
#define CACHED_SLICES 4096
#define MAX_GUARD_SIZE (64 << 10)
#define MAX_THREAD_STACK_SIZE (16 << 20)

struct slice_cache {
	uint64_t addresses[CACHED_SLICES];
	uint64_t words[CACHED_SLICES][TARGET_SLICE_SIZE / sizeof(uint64_t)];
};

bool target_memory_init(struct target_memory *memory, pid_t pid)
{
	*memory = (struct target_memory){ pid, proc_files_open(pid, "pagemap"), .content = -1 };
	return memory->page_map >= 0 && target_memory_is_still_there(memory);
}

size_t target_memory_page_states(const struct target_memory *memory, uint64_t address,
				 uint64_t *states, size_t count)
{
	ssize_t size = pread(memory->page_map, states, count * sizeof(*states),
			     (off_t)(address / TARGET_PAGE_SIZE * sizeof(*states)));
	return MAX(size, 0) / sizeof(*states);
}

bool target_memory_is_still_there(const struct target_memory *memory)
{
	uint64_t state;
	return target_memory_page_states(memory, 0, &state, 1);
}

void target_memory_deinit(struct target_memory *memory)
{
	if (memory->page_map >= 0)
		close(memory->page_map);
	if (memory->content >= 0)
		close(memory->content);
	g_clear_pointer(&memory->readable, g_array_unref);
	g_clear_pointer(&memory->copy, memory_copy_free);
	g_free(memory->cache);
}

static struct target_range range_of(const struct proc_mapping *mapping)
{
	return (struct target_range){ .start = mapping->start, .end = mapping->end };
}

static void note_if_readable(void *context, const struct proc_mapping *mapping)
{
	struct target_memory *memory = context;
	struct target_range range = range_of(mapping);
	if (mapping->protection & PROT_READ)
		g_array_append_val(memory->readable, range);
}

static const GArray *list_readable(struct target_memory *memory)
{
	if (memory->readable)
		return memory->readable;
	memory->readable = g_array_new(false, false, sizeof(struct target_range));
	proc_maps_visit(memory->pid, PROC_MAPS_LAYOUT, note_if_readable, memory);
	return memory->readable;
}

static struct target_range overlap(struct target_range left, struct target_range right)
{
	return (struct target_range){ MAX(left.start, right.start), MIN(left.end, right.end) };
}

static void visit_pages(const struct target_memory *memory, struct target_range range,
			uint64_t states, target_range_visitor *visit, void *context)
{
	uint64_t entries[ENTRIES_PER_READ];
	const uint64_t page_size = TARGET_PAGE_SIZE;
	uint64_t page = range.start / page_size;
	while (range.start < range.end && page <= (range.end - 1) / page_size) {
		size_t wanted = MIN((range.end - 1) / page_size + 1 - page, ENTRIES_PER_READ);
		size_t count = target_memory_page_states(memory, page * page_size, entries, wanted);
		if (!count)
			return;
		for (size_t i = 0; i < count; i++, page++) {
			struct target_range whole = { page * page_size, (page + 1) * page_size };
			if (entries[i] & states)
				visit(context, overlap(whole, range));
		}
	}
}

void target_memory_visit_touched(struct target_memory *memory, struct target_range range,
				 target_range_visitor *visit, void *context)
{
	if (memory->copy && memory_copy_visit(memory->copy, range, visit, context))
		return;
	if (range.end - range.start < HUGE_RANGE) {
		visit_pages(memory, range, PAGES_TOUCHED, visit, context);
		return;
	}
	const GArray *readable = list_readable(memory);
	for (size_t i = 0; i < readable->len; i++)
		visit_pages(memory, overlap(range, g_array_index(readable, struct target_range, i)),
			    PAGES_TOUCHED, visit, context);
}

static void append_range(void *ranges, struct target_range part)
{
	target_ranges_append(ranges, part);
}

void target_memory_list_pages(const struct target_memory *memory, struct target_range range,
			      uint64_t states, GArray *ranges)
{
	visit_pages(memory, range, states, append_range, ranges);
}

static void add_size(void *sum, struct target_range part)
{
	*(int64_t *)sum += (int64_t)(part.end - part.start);
}

int64_t target_memory_count_touched(struct target_memory *memory, struct target_range range)
{
	int64_t sum = 0;
	target_memory_visit_touched(memory, range, add_size, &sum);
	return sum;
}

/* Private and writable, and not the first stack or the agent's. */
static bool is_own_data(const struct proc_mapping *mapping)
{
	return mapping->protection & PROT_READ && mapping->protection & PROT_WRITE &&
	       !mapping->is_shared &&
	       !(mapping->is_kept_from_forks && mapping->is_kept_from_dumps) &&
	       !g_str_equal(mapping->path, "[stack]");
}

struct anonymous_count {
	uint64_t end_of_guard; /* a thread's stack follows one */
	int64_t bytes;
};

static void count_stack_or_table(void *context, const struct proc_mapping *mapping)
{
	struct anonymous_count *count = context;
	uint64_t size = mapping->end - mapping->start;
	bool is_stack = mapping->start == count->end_of_guard && size <= MAX_THREAD_STACK_SIZE;
	if (!mapping->is_shared && (!is_own_data(mapping) || is_stack))
		count->bytes += mapping->anonymous_bytes;
	if (!mapping->protection && !mapping->is_shared && size <= MAX_GUARD_SIZE)
		count->end_of_guard = mapping->end;
}

bool target_memory_count_stacks_and_tables(pid_t pid, int64_t *bytes)
{
	struct anonymous_count count = { 0 };
	/* The list is cut short if the process ends meanwhile. */
	if (!proc_maps_visit(pid, PROC_MAPS_USE, count_stack_or_table, &count) ||
	    !proc_files_memory(pid).resident)
		return false;
	*bytes = count.bytes;
	return true;
}

/* They lie in the last eighth of the address space, whose size our own stack shows. */
static uint64_t start_of_libraries(void)
{
	return (UINT64_C(1) << g_bit_storage((uintptr_t)__builtin_frame_address(0))) / 8 * 7;
}

struct brk_search {
	int64_t size;
	bool is_past;
};

static void add_if_brk(void *context, const struct proc_mapping *mapping)
{
	struct brk_search *search = context;
	if (g_str_equal(mapping->path, "[heap]"))
		add_size(&search->size, range_of(mapping));
	else
		search->is_past |= search->size || mapping->start >= start_of_libraries();
}

/* It lies near the start of the list, and the kernel takes long to write out the rest. */
int64_t target_memory_brk_size(pid_t pid)
{
	struct brk_search search = { 0 };
	int fd = proc_files_open(pid, "maps");
	if (!proc_maps_visit_open(fd, add_if_brk, &search, &search.is_past))
		proc_maps_visit(pid, PROC_MAPS_LAYOUT, add_if_brk, &search);
	if (fd >= 0)
		close(fd);
	return search.size;
}

const uint64_t *target_memory_slice(struct target_memory *memory, uint64_t address)
{
	const uint64_t *copied = memory->copy ? memory_copy_slice(memory->copy, address) : NULL;
	if (copied)
		return copied;
	if (!memory->cache) {
		memory->cache = g_new(struct slice_cache, 1);
		memset(memory->cache->addresses, 0, sizeof(memory->cache->addresses));
		memory->content = proc_files_open(memory->pid, "mem");
	}
	address -= address % TARGET_SLICE_SIZE;
	size_t slot = address / TARGET_SLICE_SIZE % CACHED_SLICES;
	uint64_t *cached = &memory->cache->addresses[slot];
	uint64_t *words = memory->cache->words[slot];
	if (*cached != address)
		*cached = pread(memory->content, words, TARGET_SLICE_SIZE, (off_t)address) ==
					  TARGET_SLICE_SIZE
				  ? address
				  : 0;
	return *cached ? words : NULL;
}

bool target_memory_read(struct target_memory *memory, uint64_t address, void *slices, size_t size)
{
	if (!memory->copy && proc_files_read_memory(memory->pid, address, slices, size))
		return true;
	/* Some containers forbid that quicker call. */
	for (size_t done = 0; done < size; done += TARGET_SLICE_SIZE) {
		const uint64_t *words = target_memory_slice(memory, address + done);
		if (!words)
			return false;
		memcpy((char *)slices + done, words, TARGET_SLICE_SIZE);
	}
	return true;
}
