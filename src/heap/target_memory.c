#include "heap/target_memory.h"

#include <string.h>
#include <unistd.h>

#include "target/proc_files.h"

#define PAGE_IS_PRESENT (UINT64_C(1) << 63)
#define PAGE_IS_SWAPPED (UINT64_C(1) << 62)
#define ENTRIES_PER_READ 4096
/* Past this size a range is mostly address space that was reserved, which the mappings tell faster.
 */
#define HUGE_RANGE (UINT64_C(1) << 30)
#define CACHED_PAGES 4096
#define MAX_GUARD_SIZE (64 << 10)
#define MAX_THREAD_STACK_SIZE (16 << 20)

struct page_cache {
	uint64_t addresses[CACHED_PAGES];
	uint64_t words[CACHED_PAGES][TARGET_PAGE_SIZE / sizeof(uint64_t)];
};

bool target_memory_init(struct target_memory *memory, pid_t pid)
{
	*memory = (struct target_memory){ pid, proc_files_open(pid, "pagemap"), .content = -1 };
	uint64_t entry;
	return memory->page_map >= 0 && pread(memory->page_map, &entry, sizeof(entry), 0) > 0;
}

void target_memory_deinit(struct target_memory *memory)
{
	if (memory->page_map >= 0)
		close(memory->page_map);
	if (memory->content >= 0)
		close(memory->content);
	g_clear_pointer(&memory->readable, g_array_unref);
	g_free(memory->cache);
}

static struct target_range take_range(char **line)
{
	struct target_range range = { .start = g_ascii_strtoull(*line, line, 16) };
	range.end = g_ascii_strtoull(*line + (**line == '-'), line, 16);
	return range;
}

static const GArray *list_readable(struct target_memory *memory)
{
	if (memory->readable)
		return memory->readable;
	memory->readable = g_array_new(false, false, sizeof(struct target_range));
	g_autofree char *text = proc_files_read(memory->pid, "maps", NULL);
	for (char *rest = text, *line; (line = strsep(&rest, "\n")) && *line;) {
		struct target_range range = take_range(&line);
		if (g_str_has_prefix(line, " r"))
			g_array_append_val(memory->readable, range);
		if (g_str_has_suffix(line, " [stack]"))
			memory->first_stack = range;
	}
	return memory->readable;
}

struct target_range target_memory_mapping(struct target_memory *memory, uint64_t address)
{
	const GArray *readable = list_readable(memory);
	for (size_t i = 0; i < readable->len; i++) {
		struct target_range range = g_array_index(readable, struct target_range, i);
		if (range.start <= address && address < range.end)
			return range;
	}
	return (struct target_range){ 0 };
}

static struct target_range overlap(struct target_range left, struct target_range right)
{
	return (struct target_range){ MAX(left.start, right.start), MIN(left.end, right.end) };
}

static void visit_pages(const struct target_memory *memory, struct target_range range,
			target_range_visitor *visit, void *context)
{
	uint64_t entries[ENTRIES_PER_READ];
	uint64_t page = range.start / TARGET_PAGE_SIZE;
	while (range.start < range.end && page <= (range.end - 1) / TARGET_PAGE_SIZE) {
		size_t wanted =
			MIN((range.end - 1) / TARGET_PAGE_SIZE + 1 - page, ENTRIES_PER_READ);
		ssize_t size = pread(memory->page_map, entries, wanted * sizeof(*entries),
				     (off_t)(page * sizeof(*entries)));
		if (size < (ssize_t)sizeof(*entries))
			return;
		for (size_t i = 0; i < size / sizeof(*entries); i++, page++) {
			struct target_range whole = { page * TARGET_PAGE_SIZE,
						      (page + 1) * TARGET_PAGE_SIZE };
			if (entries[i] & (PAGE_IS_PRESENT | PAGE_IS_SWAPPED))
				visit(context, overlap(whole, range));
		}
	}
}

void target_memory_visit_touched(struct target_memory *memory, struct target_range range,
				 target_range_visitor *visit, void *context)
{
	if (range.end - range.start < HUGE_RANGE) {
		visit_pages(memory, range, visit, context);
		return;
	}
	const GArray *readable = list_readable(memory);
	for (size_t i = 0; i < readable->len; i++)
		visit_pages(memory, overlap(range, g_array_index(readable, struct target_range, i)),
			    visit, context);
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

/* A private, writable mapping that is not the first stack or the agent's. */
struct own_mapping {
	struct target_range range;
	bool has_file;
	bool follows_guard; /* as a thread's stack does */
	int64_t anonymous_bytes;
};

/* A mapping's lines begin with "START-END PERMISSIONS OFFSET DEVICE INODE PATH", and end in flags.
 */
static GArray *list_own_mappings(pid_t pid)
{
	GArray *mappings = g_array_new(false, false, sizeof(struct own_mapping));
	g_autofree char *text = proc_files_read(pid, "smaps", NULL);
	struct own_mapping mapping = { 0 };
	uint64_t end_of_guard = 0;
	bool is_own = false;
	for (char *rest = text, *line; (line = strsep(&rest, "\n")) && *line;) {
		if (!g_ascii_isupper(*line)) {
			struct target_range range = take_range(&line);
			mapping = (struct own_mapping){ .range = range,
							.has_file =
								!strstr(line, " 00000000 00:00 0 "),
							.follows_guard =
								range.start == end_of_guard };
			is_own = (g_str_has_prefix(line, " rw-p") ||
				  g_str_has_prefix(line, " rwxp")) &&
				 !g_str_has_suffix(line, "[stack]");
			if (g_str_has_prefix(line, " ---p") &&
			    range.end - range.start <= MAX_GUARD_SIZE)
				end_of_guard = range.end;
		} else if (g_str_has_prefix(line, "Anonymous:") ||
			   g_str_has_prefix(line, "Swap:")) {
			mapping.anonymous_bytes +=
				g_ascii_strtoll(strchr(line, ':') + 1, NULL, 10) * 1024;
		} else if (is_own && g_str_has_prefix(line, "VmFlags:") && !strstr(line, " dc") &&
			   !strstr(line, " wf")) {
			g_array_append_val(mappings, mapping);
		}
	}
	return mappings;
}

void target_memory_visit_anonymous(struct target_memory *memory, target_range_visitor *visit,
				   void *context)
{
	g_autoptr(GArray) mappings = list_own_mappings(memory->pid);
	for (size_t i = 0; i < mappings->len; i++) {
		const struct own_mapping *mapping = &g_array_index(mappings, struct own_mapping, i);
		if (!mapping->has_file)
			visit(context, mapping->range);
	}
}

int64_t target_memory_count_anonymous(pid_t pid)
{
	g_autoptr(GArray) mappings = list_own_mappings(pid);
	int64_t sum = 0;
	for (size_t i = 0; i < mappings->len; i++) {
		const struct own_mapping *mapping = &g_array_index(mappings, struct own_mapping, i);
		bool is_stack = mapping->follows_guard &&
				mapping->range.end - mapping->range.start <= MAX_THREAD_STACK_SIZE;
		sum += is_stack ? 0 : mapping->anonymous_bytes;
	}
	return sum;
}

int64_t target_memory_brk_size(pid_t pid)
{
	g_autofree char *text = proc_files_read(pid, "maps", NULL);
	uint64_t size = 0;
	for (char *rest = text, *line; (line = strsep(&rest, "\n")) && *line;) {
		struct target_range range = take_range(&line);
		size += g_str_has_suffix(line, " [heap]") ? range.end - range.start : 0;
	}
	return (int64_t)size;
}

const uint64_t *target_memory_page(struct target_memory *memory, uint64_t address)
{
	if (!memory->cache) {
		memory->cache = g_new(struct page_cache, 1);
		memset(memory->cache->addresses, 0, sizeof(memory->cache->addresses));
		memory->content = proc_files_open(memory->pid, "mem");
	}
	address -= address % TARGET_PAGE_SIZE;
	size_t slot = address / TARGET_PAGE_SIZE % CACHED_PAGES;
	uint64_t *cached = &memory->cache->addresses[slot];
	uint64_t *words = memory->cache->words[slot];
	if (*cached != address)
		*cached = pread(memory->content, words, TARGET_PAGE_SIZE, (off_t)address) ==
					  TARGET_PAGE_SIZE
				  ? address
				  : 0;
	return *cached ? words : NULL;
}
