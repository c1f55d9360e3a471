#include "link/code_list.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "os/proc_files.h"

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

static void read_past(struct code_list *list, uint64_t address)
{
	g_array_set_size(list->mappings, 0);
	g_string_chunk_clear(list->paths);
	struct reading reading = { .list = list, .address = address };
	if (address != UINT64_MAX &&
	    proc_maps_visit_one(list->maps, address, take_mapping, &reading))
		return;
	if (!proc_maps_visit_open(list->maps, take_mapping, &reading, &reading.is_enough))
		proc_maps_visit(list->pid, PROC_MAPS_LAYOUT, take_mapping, &reading);
}

static struct map_event event_for(const struct code_list *list, const struct proc_mapping *mapping)
{
	return (struct map_event){ .pid = list->pid,
				   .start = mapping->start,
				   .end = mapping->end,
				   .offset = mapping->offset,
				   .device = mapping->device,
				   .inode = mapping->inode,
				   .path = mapping->path };
}

static bool has_file(const struct proc_mapping *mapping)
{
	return mapping->inode || g_str_equal(mapping->path, VDSO_PATH);
}

struct module *code_list_hold_module(struct code_list *list, const struct proc_mapping *mapping)
{
	if (!has_file(mapping))
		return NULL;
	struct map_event event = event_for(list, mapping);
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
		struct map_event event = event_for(list, mapping);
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
	const struct proc_mapping *mapping = may_have_changed ? NULL : look_up(list, address);
	/* Generated code comes and goes without notice. */
	if (mapping && has_file(mapping))
		return mapping;
	read_past(list, address);
	return look_up(list, address);
}

void code_list_report_unknown(const struct code_list *list, uint32_t row)
{
	recording_warn_of_gap(
		list->recording,
		(struct
		 gap){ .kind = GAP_PARTLY_RECORDED,
		       .process = row,
		       .subject = profile_process(list->recording->profile, row)->name,
		       .reason =
			       "its list of mappings may not be read, so code that it loaded has no names; record as root" });
}
