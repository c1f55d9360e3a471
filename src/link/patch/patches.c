#include "link/patch/patches.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "link/patch/patch_code.h"
#include "os/proc_files.h"

#define LOWEST_AREA (UINT64_C(1) << 17)
#define MAX_PATCHES_IN_AREA 4096
#define SEARCHED_STACK_SIZE (64 << 10)

static bool read_memory(const struct patches *patches, uint64_t address, void *bytes, size_t size)
{
	return pread(patches->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

static bool write_memory(const struct patches *patches, uint64_t address, const void *bytes,
			 size_t size)
{
	return pwrite(patches->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

bool patches_init(struct patches *patches, pid_t pid, uint64_t table_address)
{
	patches->pid = pid;
	patches->memory = proc_files_open_memory(pid);
	patches->table_address = table_address;
	if (patches->memory < 0 ||
	    !read_memory(patches, table_address, &patches->table, sizeof(patches->table)))
		return false;
	patches->table.area_count = MIN(patches->table.area_count, PATCH_MAX_AREAS);
	return true;
}

void patches_deinit(struct patches *patches)
{
	if (patches->memory >= 0)
		close(patches->memory);
}

size_t patches_area_size(const struct patch_plan *plan)
{
	size_t page = getpagesize();
	return ((size_t)plan->points->len * PATCH_SIZE + page - 1) & -page;
}

static bool emit(const struct patches *patches, const struct patch_plan *plan, size_t index,
		 uint64_t area, struct patch_code *code)
{
	struct patch_addresses addresses = { .bias = plan->bias,
					     .table = patches->table_address,
					     .handlers = patches->table.handlers };
	return patch_point_emit(plan->points->pdata[index], &addresses, area + index * PATCH_SIZE,
				code);
}

/* NULL if it is out of reach. */
static uint8_t *emit_area(const struct patches *patches, const struct patch_plan *plan,
			  uint64_t area)
{
	g_autofree uint8_t *bytes = g_malloc0(patches_area_size(plan));
	for (size_t i = 0; i < plan->points->len; i++) {
		struct patch_code code;
		if (!emit(patches, plan, i, area, &code))
			return NULL;
		memcpy(bytes + i * PATCH_SIZE, code.code.bytes, code.code.size);
	}
	return g_steal_pointer(&bytes);
}

uint64_t patches_find_area(const struct patches *patches, const struct patch_plan *plan)
{
	size_t size = patches_area_size(plan);
	g_autofree uint8_t *present = g_malloc(size);
	for (size_t i = 0; i < patches->table.area_count; i++) {
		const struct patch_area *area = &patches->table.areas[i];
		if (area->patch_count != plan->points->len ||
		    !read_memory(patches, area->start, present, size))
			continue;
		g_autofree uint8_t *wanted = emit_area(patches, plan, area->start);
		if (wanted && !memcmp(present, wanted, size))
			return area->start;
	}
	return 0;
}

static bool holds(const struct patches *patches, uint64_t address, const uint8_t *bytes,
		  size_t size)
{
	uint8_t present[sizeof(struct moved_instruction)];
	return read_memory(patches, address, present, size) && !memcmp(present, bytes, size);
}

static bool is_in_place(const struct patches *patches, uint64_t address, struct patch *patch)
{
	return read_memory(patches, address, patch, sizeof(*patch)) &&
	       holds(patches, patch->site, patch->jump, PATCH_JUMP_SIZE);
}

bool patches_are_applied(const struct patches *patches, uint64_t area)
{
	struct patch first;
	return is_in_place(patches, area, &first);
}

struct gap_search {
	struct link_range code;
	size_t size;
	uint64_t previous_end;
	bool follows_heap;
	uint64_t below;
	uint64_t above;
};

/* An area must be in the way of neither brk() nor the stack, so it goes to the other end. */
static void consider_gap(void *context, const struct proc_mapping *mapping)
{
	struct gap_search *search = context;
	bool fits = mapping->start >= search->previous_end + search->size;
	if (fits && mapping->start <= search->code.start)
		search->below = mapping->start - search->size;
	else if (fits && !search->above)
		search->above =
			search->follows_heap ? mapping->start - search->size : search->previous_end;
	search->previous_end = MAX(search->previous_end, mapping->end);
	search->follows_heap = g_str_equal(mapping->path, "[heap]");
}

/* A large program's code may be more than a jump can span. */
static struct link_range extent_of_sites(const struct patch_plan *plan)
{
	struct link_range extent = { .start = UINT64_MAX };
	for (size_t i = 0; i < plan->points->len; i++) {
		uint64_t site = patch_point_site(plan->points->pdata[i]) + plan->bias;
		extent = (struct link_range){ .start = MIN(extent.start, site),
					      .end = MAX(extent.end, site) };
	}
	return extent;
}

uint64_t patches_place_area(const struct patches *patches, const struct patch_plan *plan)
{
	struct gap_search search = { .code = plan->mapping,
				     .size = patches_area_size(plan),
				     .previous_end = LOWEST_AREA };
	proc_maps_visit(patches->pid, PROC_MAPS_LAYOUT, consider_gap, &search);
	struct link_range sites = extent_of_sites(plan);
	if (search.below && sites.end - search.below < CODE_REACH)
		return search.below;
	return search.above - sites.start < CODE_REACH ? search.above : 0;
}

bool patches_fill_area(struct patches *patches, const struct patch_plan *plan, uint64_t area)
{
	struct patch_table *table = &patches->table;
	g_autofree uint8_t *bytes = emit_area(patches, plan, area);
	if (!bytes || table->area_count == PATCH_MAX_AREAS ||
	    !write_memory(patches, area, bytes, patches_area_size(plan)))
		return false;
	struct patch_area *entry = &table->areas[table->area_count++];
	*entry = (struct patch_area){ .start = area, .patch_count = plan->points->len };
	if (!write_memory(patches, patches->table_address + ((char *)entry - (char *)table), entry,
			  sizeof(*entry)))
		return false;
	/* Threads of the process may be reading the table. */
	__atomic_thread_fence(__ATOMIC_RELEASE);
	return write_memory(patches,
			    patches->table_address + offsetof(struct patch_table, area_count),
			    &table->area_count, sizeof(table->area_count));
}

static bool is_as_in_file(const struct patches *patches, const struct patch_point *point,
			  uint64_t bias)
{
	for (size_t i = 0; i < point->moved_count; i++) {
		const struct moved_instruction *moved = &point->moved[i];
		if (!holds(patches, moved->address + bias, moved->bytes, moved->length))
			return false;
	}
	return holds(patches, patch_point_site(point) + bias, point->overwritten, PATCH_JUMP_SIZE);
}

/* From each instruction that starts inside a jump to its copy. */
static GHashTable *list_detours(const struct patches *patches, const struct patch_plan *plan,
				uint64_t area)
{
	GHashTable *detours = g_hash_table_new(NULL, NULL);
	for (size_t i = 0; i < plan->points->len; i++) {
		const struct patch_point *point = plan->points->pdata[i];
		struct patch_code code;
		if (!point->name || !is_as_in_file(patches, point, plan->bias) ||
		    !emit(patches, plan, i, area, &code))
			continue;
		for (size_t j = 1; j < point->moved_count; j++)
			g_hash_table_insert(detours,
					    GSIZE_TO_POINTER(point->moved[j].address + plan->bias),
					    GSIZE_TO_POINTER(code.moved_to[j]));
	}
	return detours;
}

/* A thread that is in a signal's handler goes on later where the signal found it. */
static void lead_signal_frames(const struct patches *patches, uint64_t sp, GHashTable *detours)
{
	g_autofree uint64_t *words = g_malloc(SEARCHED_STACK_SIZE);
	sp &= -sizeof(*words);
	ssize_t size = proc_files_read_some_memory(patches->pid, sp, words, SEARCHED_STACK_SIZE);
	size_t count = MAX(size, 0) / sizeof(*words);
	for (size_t i = 0; i < count; i++) {
		uint64_t copy = patch_code_may_be_saved_pc(words + i, count - i)
					? GPOINTER_TO_SIZE(g_hash_table_lookup(
						  detours, GSIZE_TO_POINTER(words[i])))
					: 0;
		if (copy)
			write_memory(patches, sp + i * sizeof(*words), &copy, sizeof(copy));
	}
}

static void lead_threads(const struct patches *patches, const struct patch_plan *plan,
			 uint64_t area, const struct frozen_threads *threads)
{
	g_autoptr(GHashTable) detours = list_detours(patches, plan, area);
	for (size_t i = 0; g_hash_table_size(detours) && i < threads->all->len; i++) {
		struct tracee *thread = frozen_thread_at(threads, i);
		if (!thread->is_stopped)
			continue;
		void *copy = g_hash_table_lookup(detours, GSIZE_TO_POINTER(tracee_pc(thread)));
		if (copy)
			tracee_go_to(thread, GPOINTER_TO_SIZE(copy));
		lead_signal_frames(patches, tracee_sp(thread), detours);
	}
}

const char *patches_apply(const struct patches *patches, const struct patch_plan *plan,
			  uint64_t area, const struct frozen_threads *threads)
{
	if (threads)
		lead_threads(patches, plan, area, threads);
	const char *skipped = NULL;
	for (size_t i = 0; i < plan->points->len; i++) {
		const struct patch_point *point = plan->points->pdata[i];
		struct patch patch;
		if (!is_as_in_file(patches, point, plan->bias) ||
		    !read_memory(patches, area + i * PATCH_SIZE, &patch, sizeof(patch)) ||
		    !write_memory(patches, patch.site, patch.jump, PATCH_JUMP_SIZE))
			skipped = point->name ?: skipped;
	}
	return skipped;
}

static bool read_functions(const struct patches *patches, uint64_t table,
			   uint64_t functions[SWAP_KINDS])
{
	bool is_sound = table && read_memory(patches, swap_place(table, 0), functions,
					     SWAP_KINDS * sizeof(*functions));
	for (enum swap_kind kind = 0; is_sound && kind < SWAP_KINDS; kind++)
		is_sound = read_memory(patches, functions[kind], &(char){ 0 }, 1);
	return is_sound;
}

void patches_swap(struct patches *patches, const uint64_t tables[SWAPPED_TABLES])
{
	struct patch_table *own = &patches->table;
	size_t start = offsetof(struct patch_table, swapped_tables);
	for (size_t i = 0; i < SWAPPED_TABLES; i++) {
		uint64_t functions[SWAP_KINDS];
		if (!read_functions(patches, tables[i], functions))
			continue;
		own->swapped_tables[i] = tables[i];
		for (enum swap_kind kind = 0; kind < SWAP_KINDS; kind++) {
			const struct swap *swap = swap_prepare(own, kind, functions[kind]);
			functions[kind] = swap ? swap->hook : functions[kind];
		}
		if (write_memory(patches, patches->table_address + start, (char *)own + start,
				 sizeof(*own) - start))
			write_memory(patches, swap_place(tables[i], 0), functions,
				     sizeof(functions));
	}
}

/* A hook that another tool has wrapped since stays, and only passes calls on. */
static bool undo_swaps(const struct patches *patches, uint64_t table)
{
	uint64_t functions[SWAP_KINDS];
	bool is_undone = true;
	for (enum swap_kind kind = read_functions(patches, table, functions) ? SWAP_KINDS : 0;
	     kind--;) {
		const struct swap *swap = swap_find(&patches->table, kind, functions[kind]);
		if (swap)
			is_undone &= write_memory(patches, swap_place(table, kind),
						  &swap->patch.original, sizeof(*functions));
	}
	return is_undone;
}

bool patches_undo(const struct patches *patches)
{
	bool is_undone = true;
	for (size_t i = 0; i < SWAPPED_TABLES; i++)
		is_undone &= undo_swaps(patches, patches->table.swapped_tables[i]);
	for (size_t i = 0; i < patches->table.area_count; i++) {
		const struct patch_area *area = &patches->table.areas[i];
		for (size_t j = 0; j < MIN(area->patch_count, MAX_PATCHES_IN_AREA); j++) {
			struct patch patch;
			/* Its library may have gone, and another may lie there now. */
			if (is_in_place(patches, area->start + j * PATCH_SIZE, &patch))
				is_undone &= write_memory(patches, patch.site, patch.overwritten,
							  PATCH_JUMP_SIZE);
		}
	}
	return is_undone;
}
