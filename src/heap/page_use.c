#include "heap/page_use.h"

#include <string.h>

struct measure {
	uint64_t start; /* comes first, as the key */
	uint64_t end;
	uint32_t row;
	int64_t untouched;
};

void page_watch_deinit(struct page_watch *watch)
{
	g_clear_pointer(&watch->measures, g_hash_table_unref);
}

static struct page_use *use_of(GHashTable *uses, uint32_t row)
{
	struct page_use *use = g_hash_table_lookup(uses, GUINT_TO_POINTER(row));
	if (!use)
		g_hash_table_insert(uses, GUINT_TO_POINTER(row), use = g_new0(struct page_use, 1));
	return use;
}

/* The pages at a block's ends also hold its neighbours, and the allocator's headers. */
static struct target_range whole_pages(uint64_t start, uint64_t end)
{
	start = (start + TARGET_PAGE_SIZE - 1) & -TARGET_PAGE_SIZE;
	return (struct target_range){ start, MAX(start, end & -TARGET_PAGE_SIZE) };
}

static void measure_spans(struct agent_process *process, const struct agent_spans *list,
			  struct target_memory *memory, GHashTable *measures)
{
	g_autoptr(GArray) spans = live_blocks_read_spans(process, list);
	for (size_t i = 0; i < spans->len; i++) {
		const struct agent_span *span = &g_array_index(spans, struct agent_span, i);
		struct target_range pages = whole_pages(span->start, span->end);
		struct measure measure = { span->start, span->end, span->row,
					   (int64_t)(pages.end - pages.start) -
						   target_memory_count_touched(memory, pages) };
		g_hash_table_add(measures, g_memdup2(&measure, sizeof(measure)));
	}
}

static void sum_spans(const struct page_watch *watch, struct agent_process *process,
		      const struct agent_spans *list, GHashTable *uses)
{
	g_autoptr(GArray) spans = live_blocks_read_spans(process, list);
	for (size_t i = 0; watch->measures && i < spans->len; i++) {
		const struct agent_span *span = &g_array_index(spans, struct agent_span, i);
		const struct measure *measure = g_hash_table_lookup(watch->measures, &span->start);
		if (!measure || measure->end != span->end || measure->row != span->row ||
		    !measure->untouched)
			continue;
		struct page_use *use = use_of(uses, span->row);
		use->untouched += measure->untouched;
		if (span->epoch != process->memory->gauges[RESOURCE_HEAP].epoch)
			use->untouched_at_peak += measure->untouched;
	}
}

struct zero_count {
	struct target_memory *memory;
	int64_t other_bytes;
};

static void count_if_not_zeros(void *context, struct target_range page)
{
	static const uint8_t zeros[TARGET_SLICE_SIZE];
	struct zero_count *count = context;
	for (uint64_t at = page.start; at < page.end; at += TARGET_SLICE_SIZE) {
		const uint64_t *words = target_memory_slice(count->memory, at);
		if (!words || memcmp(words, zeros, sizeof(zeros)) != 0) {
			count->other_bytes += (int64_t)(page.end - page.start);
			return;
		}
	}
}

static void sum_zeros(const struct agent_process *process, struct target_memory *memory,
		      GHashTable *uses)
{
	g_autoptr(GArray) blocks = live_blocks_read(process, memory);
	for (size_t i = 0; i < blocks->len; i++) {
		const struct live_block *block = &g_array_index(blocks, struct live_block, i);
		struct target_range pages = whole_pages(block->start, block->start + block->size);
		if (pages.start == pages.end)
			continue;
		struct zero_count count = { .memory = memory };
		target_memory_visit_touched(memory, pages, count_if_not_zeros, &count);
		use_of(uses, block->row)->zeros +=
			(int64_t)(pages.end - pages.start) - count.other_bytes;
	}
}

static bool has_spans(const struct agent_spans *list)
{
	for (size_t i = 0; i < G_N_ELEMENTS(list->hashed); i++) {
		if (list->hashed[i].start)
			return true;
	}
	return list->count;
}

GHashTable *page_watch_measure(struct page_watch *watch, struct agent_process *process,
			       bool wants_zeros)
{
	GHashTable *uses = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	const struct agent_memory *shared = process->memory;
	if (!process->has_ended &&
	    (has_spans(&shared->large_blocks) ||
	     (watch->has_mappings && has_spans(&shared->mappings)) || wants_zeros)) {
		g_autoptr(GHashTable) measures =
			g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
		SCOPED(target_memory) memory;
		bool is_readable = target_memory_init(&memory, process->pid);
		if (is_readable) {
			measure_spans(process, &shared->large_blocks, &memory, measures);
			if (watch->has_mappings)
				measure_spans(process, &shared->mappings, &memory, measures);
			if (wants_zeros)
				sum_zeros(process, &memory, uses);
		}
		if (is_readable && target_memory_is_still_there(&memory)) {
			page_watch_deinit(watch);
			watch->measures = g_steal_pointer(&measures);
		}
	}
	sum_spans(watch, process, &shared->large_blocks, uses);
	if (watch->has_mappings)
		sum_spans(watch, process, &shared->mappings, uses);
	return uses;
}

int64_t page_use_count_untouched(pid_t pid, uint64_t start, uint64_t end)
{
	SCOPED(target_memory) memory;
	if (!target_memory_init(&memory, pid))
		return 0;
	struct target_range pages = whole_pages(start, end);
	return (int64_t)(pages.end - pages.start) - target_memory_count_touched(&memory, pages);
}
