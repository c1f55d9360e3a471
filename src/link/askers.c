#include "link/askers.h"

#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/proc_files.h"
#include "os/proc_status.h"

#define MAX_GENERATIONS 8
/* The first pids of a namespace are those that several of one parent's sandboxes have at once. */
#define LAST_COMMON_PID 16
#define TRIES_TO_TELL_APART 50
#define PAUSE_BETWEEN_TRIES_US 1000

static bool is_candidate(const struct asker_search *search, pid_t pid,
			 struct proc_identity *identity)
{
	if (search->is_new && g_hash_table_contains(search->joined, GINT_TO_POINTER(pid)))
		return false;
	*identity = proc_files_identity(pid);
	/* A filter may forbid getpid(). */
	return identity->inner_pid == search->request->inner_pid || search->request->inner_pid < 0;
}

/* Mostly the asker is in our namespace, and a child of the member or an orphan. */
static bool has_own_pid(const struct asker_search *search, struct proc_identity *identity)
{
	if (search->request->inner_pid <= 0 ||
	    !is_candidate(search, search->request->inner_pid, identity))
		return false;
	pid_t parent = identity->parent;
	for (int i = 0; i < MAX_GENERATIONS && parent; i++, parent = proc_files_parent(parent)) {
		if (parent == search->ancestor || parent == getpid())
			return true;
		if (g_hash_table_contains(search->joined, GINT_TO_POINTER(parent)))
			break;
	}
	return false;
}

static void search_below(const struct asker_search *search, pid_t root, GArray *found)
{
	g_autoptr(GArray) pending = g_array_new(false, false, sizeof(pid_t));
	for (pid_t pid = root; pid;) {
		g_autoptr(GArray) children = proc_status_children(pid, 0);
		g_array_append_vals(pending, children->data, children->len);
		if (!pending->len)
			return;
		/* The youngest is the likeliest. */
		pid = g_array_index(pending, pid_t, pending->len - 1);
		g_array_set_size(pending, pending->len - 1);
		struct proc_identity identity;
		if (is_candidate(search, pid, &identity))
			g_array_append_val(found, pid);
		if (found->len && search->request->inner_pid > LAST_COMMON_PID)
			return;
	}
}

static bool waits_for_reply(pid_t pid, const struct link_request *request)
{
	g_autofree char *call = proc_files_read(pid, "syscall", NULL);
	g_autofree char *wanted =
		g_strdup_printf("%d 0x%" G_GINT64_MODIFIER "x ", SYS_futex, request->waits_at);
	return call && g_str_has_prefix(call, wanted);
}

static pid_t tell_apart(const GArray *found, const struct link_request *request)
{
	for (int try = 0; found->len > 1 && try < TRIES_TO_TELL_APART; try++) {
		for (size_t i = 0; i < found->len; i++) {
			if (waits_for_reply(g_array_index(found, pid_t, i), request))
				return g_array_index(found, pid_t, i);
		}
		g_usleep(PAUSE_BETWEEN_TRIES_US);
	}
	return found->len ? g_array_index(found, pid_t, 0) : 0;
}

pid_t askers_find(const struct asker_search *search, uint32_t *filter_count)
{
	struct proc_identity identity = { 0 };
	pid_t pid = search->request->inner_pid;
	if (!has_own_pid(search, &identity)) {
		g_autoptr(GArray) found = g_array_new(false, false, sizeof(pid_t));
		search_below(search, search->ancestor, found);
		if (!found->len)
			search_below(search, getpid(), found);
		/* A recorder that stands aside is nobody's ancestor. */
		if (!found->len && pid > 0 && is_candidate(search, pid, &identity))
			g_array_append_val(found, pid);
		pid = tell_apart(found, search->request);
		identity = proc_files_identity(pid);
	}
	*filter_count = identity.filter_count;
	return pid;
}
