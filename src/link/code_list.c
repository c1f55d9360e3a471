#include "link/code_list.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "os/proc_files.h"
#include "recording/moved_code.h"

/* Its pages count as the process's while they are read. */
#define MAX_WINDOW_SIZE (256 << 20)
#define UNKNOWN_REASON "its list of mappings may not be read, so code that it loaded has no names"

void code_list_init(struct code_list *list, struct recording *recording, pid_t pid,
		    const struct code_list *parent)
{
	*list = (struct code_list){ .recording = recording,
				    .pid = pid,
				    .maps = proc_files_open(pid, "maps"),
				    .mappings =
					    g_array_new(false, false, sizeof(struct proc_mapping)),
				    .paths = g_string_chunk_new(1024),
				    .held = g_ptr_array_new() };
	list->is_certain = list->maps >= 0;
	if (list->maps < 0 && parent)
		list->maps = fcntl(parent->maps, F_DUPFD_CLOEXEC, 0);
}

void code_list_deinit(struct code_list *list)
{
	for (size_t i = 0; i < list->held->len; i++)
		((struct module *)list->held->pdata[i])->mapping_count--;
	g_ptr_array_unref(list->held);
	g_array_unref(list->mappings);
	g_string_chunk_free(list->paths);
	if (list->maps >= 0)
		close(list->maps);
}

struct reading {
	struct code_list *list;
	uint64_t address;
	size_t count;
	size_t count_at_address;
	bool is_enough;
};

/* Reading twice as far as needed keeps the total linear in whichever order they are asked for. */
static void take_mapping(void *context, const struct proc_mapping *mapping)
{
	struct reading *reading = context;
	reading->count++;
	if (mapping->start <= reading->address)
		reading->count_at_address = reading->count;
	reading->is_enough = reading->count > 2 * reading->count_at_address;
	if (!(mapping->protection & PROT_EXEC) || g_str_equal(mapping->path, "[vsyscall]"))
		return;
	struct proc_mapping copy = *mapping;
	copy.path = g_string_chunk_insert(reading->list->paths, mapping->path);
	g_array_append_val(reading->list->mappings, copy);
}

static void restore_moved_code(struct code_list *list, struct proc_mapping *mapping)
{
	struct map_event event = mapped_file_event(list->pid, mapping);
	if (!moved_code_is_worth_a_look(&event, &list->small_look_count) ||
	    !moved_code_restore(&event, list->paths))
		return;
	mapping->offset = event.offset;
	mapping->device = event.device;
	mapping->inode = event.inode;
	mapping->path = event.path;
}

static void read_past(struct code_list *list, uint64_t address)
{
	g_array_set_size(list->mappings, 0);
	g_string_chunk_clear(list->paths);
	struct reading reading = { .list = list, .address = address };
	bool is_queried = address != UINT64_MAX &&
			  proc_maps_visit_one(list->maps, address, take_mapping, &reading);
	list->can_query |= is_queried;
	if (!is_queried &&
	    !proc_maps_visit_open(list->maps, take_mapping, &reading, &reading.is_enough))
		proc_maps_visit(list->pid, PROC_MAPS_LAYOUT, take_mapping, &reading);
	for (size_t i = 0; i < list->mappings->len; i++) {
		struct proc_mapping *mapping =
			&g_array_index(list->mappings, struct proc_mapping, i);
		if (address == UINT64_MAX || mapping->inode ||
		    (mapping->start <= address && address < mapping->end))
			restore_moved_code(list, mapping);
	}
}

static bool has_file(const struct proc_mapping *mapping)
{
	return mapping->inode || g_str_equal(mapping->path, VDSO_PATH);
}

struct module *code_list_hold_module(struct code_list *list, const struct proc_mapping *mapping)
{
	if (!has_file(mapping))
		return NULL;
	struct map_event event = mapped_file_event(list->pid, mapping);
	modules_hold_root(list->recording->modules, event.pid);
	struct module *module = modules_get(list->recording->modules, &event);
	module->mapping_count++;
	return module;
}

void code_list_hold_all(struct code_list *list)
{
	read_past(list, UINT64_MAX);
	for (size_t i = 0; i < list->mappings->len; i++) {
		const struct proc_mapping *mapping =
			&g_array_index(list->mappings, struct proc_mapping, i);
		struct map_event event = mapped_file_event(list->pid, mapping);
		if (!has_file(mapping))
			continue;
		if (!list->held->len)
			tasks_map(list->recording->tasks, &event);
		g_ptr_array_add(list->held, code_list_hold_module(list, mapping));
	}
}

static int compare_with_mapping(const void *key, const void *element)
{
	uint64_t address = *(const uint64_t *)key;
	const struct proc_mapping *mapping = element;
	return address < mapping->start ? -1 : address >= mapping->end;
}

static const struct proc_mapping *look_up(const struct code_list *list, uint64_t address)
{
	return list->mappings->len ? bsearch(&address, list->mappings->data, list->mappings->len,
					     sizeof(struct proc_mapping), compare_with_mapping)
				   : NULL;
}

const struct proc_mapping *code_list_find(struct code_list *list, uint64_t address,
					  bool may_have_changed)
{
	const struct proc_mapping *mapping =
		may_have_changed || list->can_query ? NULL : look_up(list, address);
	/* Generated code comes and goes without notice. */
	if (mapping && has_file(mapping))
		return mapping;
	read_past(list, address);
	return look_up(list, address);
}

struct page_check {
	uint64_t page;
	bool is_safe;
};

/* Duplicating a page takes away what was written to it, and unlocks its mapping. */
static void check_page(void *context, const struct proc_mapping *mapping)
{
	struct page_check *check = context;
	if (mapping->start == check->page)
		check->is_safe = !(mapping->protection & PROT_WRITE) && !mapping->anonymous_bytes &&
				 !mapping->is_locked;
}

bool code_list_want_window(struct code_list *list, const struct proc_mapping *mapping,
			   struct link_window *window)
{
	struct module *module = code_list_hold_module(list, mapping);
	if (module)
		module->mapping_count--;
	if (!module || !module->lacks_sections || module->was_asked_for)
		return false;
	module->was_asked_for = true;
	struct map_event event = mapped_file_event(list->pid, mapping);
	struct page_check check = { .page = mapped_file_find_header(&event).address };
	uint64_t size = image_copy_measure(
				(struct image_source){ .pid = list->pid, .start = check.page }, 0)
				.size;
	if (size && size <= MAX_WINDOW_SIZE)
		proc_maps_visit(list->pid, PROC_MAPS_USE, check_page, &check);
	if (check.is_safe)
		*window = (struct link_window){ .page = check.page, .size = size };
	return check.is_safe;
}

void code_list_take_window(struct code_list *list, uint64_t address, uint64_t start, uint64_t end)
{
	const struct proc_mapping *mapping = code_list_find(list, address, false);
	struct module *module = mapping ? code_list_hold_module(list, mapping) : NULL;
	if (!module)
		return;
	modules_take_whole_file(
		list->recording->modules, module,
		(struct image_source){ .pid = list->pid, .start = start, .size = end - start });
	module->mapping_count--;
}

void code_list_report_unknown(const struct code_list *list, uint32_t row)
{
	recording_warn_of_gap(
		list->recording,
		(struct gap){ .kind = GAP_PARTLY_RECORDED,
			      .process = row,
			      .subject = profile_process(list->recording->profile, row)->name,
			      .reason = geteuid() ? UNKNOWN_REASON "; record as root"
						  : UNKNOWN_REASON });
}
