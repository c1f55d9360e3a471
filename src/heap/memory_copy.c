#include "heap/memory_copy.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "os/proc_files.h"

/* A copy takes at most this part of what is available. */
#define MEMORY_SHARE 4
/* The kernel moves at most 2 GiB in one call. */
#define MAX_RUN_SIZE (64 << 20)
#define CGROUP_ROOT "/sys/fs/cgroup"

struct run {
	struct target_range range; /* comes first */
	char *bytes;
};

struct memory_copy {
	GArray *runs; /* in order */
	char *bytes;
	size_t size;
	size_t limit; /* and the size of the mapping at `bytes` */
	struct run last_used;
};

/* The number after `key` in a file, or `otherwise`. */
static int64_t number_in(const char *folder, const char *name, const char *key, int64_t otherwise)
{
	g_autofree char *path = g_build_filename(folder, name, NULL);
	g_autofree char *text = NULL;
	char *at = g_file_get_contents(path, &text, NULL, NULL) ? strstr(text, key) : NULL;
	char *end = NULL;
	int64_t number = at ? g_ascii_strtoll(at + strlen(key), &end, 10) : 0;
	return at && end > at + strlen(key) ? number : otherwise;
}

/* We may share a limit with the target, which must not be killed for our sake. */
static int64_t available_memory(void)
{
	int64_t room = number_in("/proc", "meminfo", "MemAvailable:", 0) * 1024;
	room = MIN(room, number_in(CGROUP_ROOT, "memory/memory.limit_in_bytes", "", INT64_MAX) -
				 number_in(CGROUP_ROOT, "memory/memory.usage_in_bytes", "", 0));
	g_autofree char *group = proc_files_cgroup(getpid());
	g_autofree char *folder = g_strconcat(CGROUP_ROOT, group, NULL);
	for (; strlen(folder) >= strlen(CGROUP_ROOT); *strrchr(folder, '/') = '\0')
		room = MIN(room, number_in(folder, "memory.max", "", INT64_MAX) -
					 number_in(folder, "memory.current", "", 0));
	return room;
}

static void add_page(void *context, struct target_range page)
{
	struct memory_copy *copy = context;
	GArray *runs = copy->runs;
	struct run *last = runs->len ? &g_array_index(runs, struct run, runs->len - 1) : NULL;
	if (last && last->range.end == page.start && page.end - last->range.start <= MAX_RUN_SIZE)
		last->range.end = page.end;
	else
		g_array_append_vals(runs, &(struct run){ .range = page }, 1);
	copy->size += page.end - page.start;
}

static void fill(const struct run *run, struct target_memory *memory)
{
	struct target_range range = run->range;
	if (proc_files_read_memory(memory->pid, range.start, run->bytes, range.end - range.start))
		return;
	/* This slower way also reads what the program has protected. */
	for (uint64_t at = range.start; at < range.end; at += TARGET_SLICE_SIZE) {
		const uint64_t *words = target_memory_slice(memory, at);
		if (words)
			memcpy(run->bytes + (at - range.start), words, TARGET_SLICE_SIZE);
	}
}

struct memory_copy *memory_copy_new(size_t expected_size)
{
	struct memory_copy *copy = g_new0(struct memory_copy, 1);
	copy->runs = g_array_new(false, false, sizeof(struct run));
	size_t limit = MAX(available_memory() / MEMORY_SHARE, 0);
	char *bytes = mmap(NULL, limit, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (bytes == MAP_FAILED)
		return copy;
	copy->bytes = bytes;
	copy->limit = limit;
	madvise(bytes, limit, MADV_HUGEPAGE);
	for (size_t at = 0; expected_size <= limit && at < expected_size; at += TARGET_PAGE_SIZE)
		((volatile char *)bytes)[at] = 0;
	return copy;
}

bool memory_copy_fill(struct memory_copy *copy, struct target_memory *memory, const GArray *ranges)
{
	for (size_t i = 0; i < ranges->len; i++)
		target_memory_visit_touched(memory, g_array_index(ranges, struct target_range, i),
					    add_page, copy);
	if (copy->size > copy->limit)
		return false;
	char *bytes = copy->bytes;
	for (size_t i = 0; i < copy->runs->len; i++) {
		struct run *run = &g_array_index(copy->runs, struct run, i);
		run->bytes = bytes;
		bytes += run->range.end - run->range.start;
		fill(run, memory);
	}
	return true;
}

void memory_copy_free(struct memory_copy *copy)
{
	if (copy->bytes)
		munmap(copy->bytes, copy->limit);
	g_array_unref(copy->runs);
	g_free(copy);
}

const uint64_t *memory_copy_slice(struct memory_copy *copy, uint64_t address)
{
	struct run *run = &copy->last_used;
	if (!target_range_holds(run->range, address)) {
		const struct run *found = target_ranges_find(copy->runs, address);
		if (!found)
			return NULL;
		*run = *found;
	}
	return (const uint64_t *)(run->bytes + ((address - run->range.start) & -TARGET_SLICE_SIZE));
}

bool memory_copy_visit(const struct memory_copy *copy, struct target_range range,
		       target_range_visitor *visit, void *context)
{
	bool has_any = false;
	for (size_t i = target_ranges_first_after(copy->runs, range.start); i < copy->runs->len;
	     i++) {
		struct target_range run = g_array_index(copy->runs, struct run, i).range;
		if (run.start >= range.end)
			break;
		uint64_t end = MIN(run.end, range.end);
		for (uint64_t at = MAX(run.start, range.start), next; at < end; at = next) {
			next = MIN((at | (TARGET_PAGE_SIZE - 1)) + 1, end);
			visit(context, (struct target_range){ .start = at, .end = next });
		}
		has_any = true;
	}
	return has_any;
}
