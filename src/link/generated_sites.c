#include "link/generated_sites.h"

#include "os/clock.h"
#include "os/proc_files.h"
#include "runtimes/jit_code.h"
#include "symbols/kernel_addresses.h"

/* A runtime's first mappings come in quick succession, with its library and its dump among them. */
#define EAGERLY_READ_MAPPINGS 16

void generated_sites_init(struct generated_sites *sites, struct tasks *tasks, pid_t pid,
			  struct agent_name_file *shared)
{
	*sites = (struct generated_sites){ .tasks = tasks,
					   .pid = pid,
					   .shared = shared,
					   .replaced = g_array_new(false, false, sizeof(uint64_t)),
					   .announced_fd = -1 };
}

void generated_sites_deinit(struct generated_sites *sites)
{
	g_clear_pointer(&sites->watched, g_tree_unref);
	g_array_unref(sites->replaced);
}

static struct jit_code *code_of(const struct generated_sites *sites)
{
	const struct live_thread *first = tasks_find(sites->tasks, sites->pid);
	return first ? first->process->jit : NULL;
}

void generated_sites_note_mapping(struct generated_sites *sites)
{
	struct live_thread *first = tasks_find(sites->tasks, sites->pid);
	if (!first)
		return;
	if (sites->mapping_count++ < EAGERLY_READ_MAPPINGS)
		first->process->maps_read_at = 0;
	tasks_reread_maps(sites->tasks, first->process);
}

static int compare_addresses(const void *left, const void *right)
{
	return ((uintptr_t)left > (uintptr_t)right) - ((uintptr_t)left < (uintptr_t)right);
}

/* Its end counts too, since a return address can lie there. */
static void replace_within(struct generated_sites *sites, const struct jit_entry *entry)
{
	for (GTreeNode *node;
	     (node = g_tree_lower_bound(sites->watched, GSIZE_TO_POINTER(entry->start)));) {
		uint64_t pc = GPOINTER_TO_SIZE(g_tree_node_key(node));
		if (pc > entry->end)
			return;
		g_tree_remove(sites->watched, GSIZE_TO_POINTER(pc));
		g_array_append_val(sites->replaced, pc);
	}
}

static void find_replaced(struct generated_sites *sites, const struct jit_table *table)
{
	for (const struct jit_entry *entry; (entry = jit_table_entry(table, sites->entry_count));
	     sites->entry_count++)
		replace_within(sites, entry);
}

void generated_sites_watch(struct generated_sites *sites, uint64_t pc)
{
	struct jit_code *code = code_of(sites);
	if (!code || !pc)
		return;
	sites->watched = sites->watched ?: g_tree_new(compare_addresses);
	find_replaced(sites, jit_code_progress(code).table);
	g_tree_insert(sites->watched, GSIZE_TO_POINTER(pc), NULL);
}

uint32_t generated_sites_locate(struct generated_sites *sites, uint64_t pc, bool is_return,
				int64_t time)
{
	struct jit_code *code = code_of(sites);
	return code && !kernel_address_is_secret(pc)
		       ? jit_code_find(code, pc, is_return, time).location
		       : 0;
}

uint32_t generated_sites_locate_method(struct generated_sites *sites, uint64_t method, int64_t time)
{
	struct jit_code *code = code_of(sites);
	return code ? jit_code_find_method(code, sites->pid, method, time) : 0;
}

struct agent_rule generated_sites_rule(struct generated_sites *sites, uint64_t pc, bool is_return)
{
	struct jit_code *code = code_of(sites);
	if (!code)
		return (struct agent_rule){ 0 };
	struct jit_place place = jit_code_find(code, pc, is_return, clock_now());
	bool has_names = jit_code_progress(code).fd >= 0;
	return (struct agent_rule){ .rule = place.rule,
				    .frame_flags =
					    FRAME_GUESSED |
					    (has_names || place.method_slot ? FRAME_GENERATED : 0),
				    .method_slot = place.method_slot };
}

static void announce_file(struct generated_sites *sites, int fd)
{
	sites->announced_fd = fd;
	struct stat status;
	int runtimes_fd = fstat(fd, &status) ? -1 : proc_files_find_descriptor(sites->pid, &status);
	sites->shared->fd = runtimes_fd;
	__atomic_store_n(&sites->shared->inode, runtimes_fd < 0 ? 0 : status.st_ino,
			 __ATOMIC_RELEASE);
}

static void announce_replaced(struct generated_sites *sites)
{
	__atomic_store_n(&sites->shared->has_replaced_sites, sites->replaced->len > 0,
			 __ATOMIC_RELEASE);
}

void generated_sites_catch_up(struct generated_sites *sites)
{
	struct jit_code *code = sites->watched ? code_of(sites) : NULL;
	if (!code)
		return;
	jit_code_catch_up(code, clock_now());
	struct jit_progress progress = jit_code_progress(code);
	find_replaced(sites, progress.table);
	if (progress.fd != sites->announced_fd)
		announce_file(sites, progress.fd);
	announce_replaced(sites);
	__atomic_store_n(&sites->shared->size, progress.size, __ATOMIC_RELEASE);
}

void generated_sites_take_replaced(struct generated_sites *sites, struct link_reply *reply)
{
	size_t count = MIN(sites->replaced->len, G_N_ELEMENTS(reply->words));
	size_t left = sites->replaced->len - count;
	for (size_t i = 0; i < count; i++)
		reply->words[i] = g_array_index(sites->replaced, uint64_t, left + i);
	g_array_set_size(sites->replaced, left);
	announce_replaced(sites);
}
