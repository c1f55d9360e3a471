#include "heap/older_memory.h"

#include "heap/block_extent.h"
#include "os/proc_maps.h"

/* Listing the pages of a larger mapping would hold up each fork, so all count as touched. */
#define MAX_LISTED_SIZE (UINT64_C(16) << 30)

struct listing {
	struct older_memory *older;
	struct target_memory *memory; /* NULL if its pages are not to be listed */
};

static void note_mapping(void *context, const struct proc_mapping *mapping)
{
	struct listing *listing = context;
	struct target_range range = { mapping->start, mapping->end };
	/* What is only reserved holds no block. */
	if (mapping->inode || !mapping->protection)
		return;
	target_ranges_append(listing->older->mapped, range);
	if (listing->memory && range.end - range.start <= MAX_LISTED_SIZE)
		target_memory_list_pages(listing->memory, range, PAGES_TOUCHED,
					 listing->older->touched);
	else
		target_ranges_append(listing->older->touched, range);
}

void older_memory_init(struct older_memory *older, const struct agent_process *process)
{
	*older = (struct older_memory){ 0 };
	if (!process->inherited_bytes)
		return;
	*older = (struct older_memory){ .mapped = target_ranges_new(),
					.touched = target_ranges_new() };
	if (!process->sample_bytes)
		process->memory->settings.freed_block_mask = UINT64_MAX << BLOCK_ROW_BITS;
	SCOPED(target_memory) memory;
	/* A few sampled blocks say nothing of the rest of their pages. */
	bool wants_pages = target_memory_init(&memory, process->pid) && !process->sample_bytes;
	struct listing listing = { .older = older, .memory = wants_pages ? &memory : NULL };
	if (!proc_maps_visit(process->pid, PROC_MAPS_LAYOUT, note_mapping, &listing)) {
		target_ranges_append(older->mapped, (struct target_range){ 0, UINT64_MAX });
		target_ranges_append(older->touched, (struct target_range){ 0, UINT64_MAX });
	}
}

void older_memory_deinit(struct older_memory *older)
{
	g_clear_pointer(&older->mapped, g_array_unref);
	g_clear_pointer(&older->touched, g_array_unref);
}

/* Finds the pages that newer blocks have covered, at one time or another. */
struct reuse {
	const struct block_reader *reader;
	struct live_block last;	 /* waits for the next one; its start is 0 if there is none */
	struct target_range run; /* of blocks without a hole */
	GArray *pages;
};

static void end_run(struct reuse *reuse)
{
	target_ranges_append(reuse->pages,
			     (struct target_range){ target_page_end(reuse->run.start),
						    target_page_start(reuse->run.end) });
}

static void cover_last(struct reuse *reuse, uint64_t next_start)
{
	if (!reuse->last.start)
		return;
	struct target_range extent = block_extent(reuse->reader, reuse->last, next_start);
	if (extent.start > reuse->run.end) {
		end_run(reuse);
		reuse->run.start = extent.start;
	}
	reuse->run.end = MAX(reuse->run.end, extent.end);
}

static bool cover_blocks(void *context, const struct live_block *blocks, size_t count)
{
	struct reuse *reuse = context;
	for (size_t i = 0; i < count; i++) {
		cover_last(reuse, blocks[i].start);
		reuse->last = blocks[i];
	}
	return true;
}

static GArray *list_reused(const GArray *mapped, struct block_reader *reader)
{
	struct reuse reuse = { .reader = reader, .pages = target_ranges_new() };
	for (size_t i = 0; i < mapped->len && !reader->process->sample_bytes; i++) {
		if (target_ranges_overlap(reader->used, target_ranges_at(mapped, i)))
			block_reader_visit(reader, target_ranges_at(mapped, i),
					   BLOCKS_LIVE_AND_FREED, cover_blocks, &reuse);
	}
	cover_last(&reuse, UINT64_MAX);
	end_run(&reuse);
	return reuse.pages;
}

/*
 * A page that was untouched may still lie within a large block, unless new blocks have started near
 * it since.
 */
GArray *older_memory_list_doubtful(const struct older_memory *older, struct block_reader *reader)
{
	GArray *doubtful = target_ranges_new();
	if (!older->mapped)
		return doubtful;
	g_autoptr(GArray) reused = list_reused(older->mapped, reader);
	for (size_t i = 0; i < older->mapped->len; i++) {
		struct target_range range = target_ranges_at(older->mapped, i);
		for (uint64_t at = range.start, until; at < range.end; at = until) {
			until = range.end;
			if (!target_ranges_hold(reused, at, &until) &&
			    (target_ranges_hold(older->touched, at, &until) ||
			     !target_ranges_hold(reader->used, at, &until)))
				target_ranges_append(doubtful, (struct target_range){ at, until });
		}
	}
	return doubtful;
}
