#include "recording/python_names.h"

#include <string.h>

#include "os/clock.h"
#include "os/proc_files.h"
#include "profile/secrets.h"
#include "recording/live_python.h"

/* A read takes about a microsecond, so these hold searches to 0.3% and 5% of a CPU. */
#define PAUSE_PER_READ (300 * NS_PER_US)
#define PAUSE_PER_READ_FOR_NEW (20 * NS_PER_US)
/* How long a new thread may take to enter Python's list. */
#define NEWNESS (100 * NS_PER_MS)
#define CHANGING_TIME NS_PER_SECOND
#define NUMBERED_PREFIX "Thread-"

void python_names_deinit(struct python_names *names)
{
	python_threads_deinit(&names->threads);
	g_clear_pointer(&names->named_rows, g_hash_table_unref);
}

void python_names_expect_thread(struct live_python *python)
{
	python->names.has_many_threads = true;
	python->names.changed_at = clock_now();
}

bool python_names_are_changing(const struct live_python *python)
{
	return python->names.has_many_threads &&
	       clock_now() - python->names.changed_at < CHANGING_TIME;
}

GHashTable *python_names_search(struct live_python *python, uint32_t pid,
				enum python_names_occasion occasion)
{
	struct python_names *names = &python->names;
	if (!names->has_many_threads || python->obstacle)
		return NULL;
	int64_t now = clock_now();
	int64_t stacks = python->counts.found + python->counts.missed;
	bool is_idle =
		occasion == PYTHON_NAMES_IF_SAMPLED && stacks == names->stacks_at_full_search;
	bool is_full = occasion == PYTHON_NAMES_NOW || (now >= names->next_full_search && !is_idle);
	if (!is_full && (now - names->changed_at > NEWNESS || now < names->next_search_for_new))
		return NULL;
	names->first_tid = names->first_tid ?: (uint32_t)proc_files_identity((pid_t)pid).inner_pid;
	GHashTable *found =
		python_threads_search(&names->threads, &(struct python_memory){ .pid = pid },
				      &python->runtime, names->first_tid, !is_full);
	if (is_full) {
		names->next_full_search = now + names->threads.read_count * PAUSE_PER_READ;
		names->stacks_at_full_search = stacks;
	} else {
		names->next_search_for_new =
			now + names->threads.read_count * PAUSE_PER_READ_FOR_NEW;
	}
	return found;
}

static bool is_made_up(const char *name)
{
	return g_str_equal(name, PROFILE_MAIN_THREAD_NAME) ||
	       (g_str_has_prefix(name, NUMBERED_PREFIX) &&
		g_ascii_isdigit(name[strlen(NUMBERED_PREFIX)]));
}

/* A name that the program gave a thread in the kernel says more than one that Python made up. */
static bool prefers_kernels(const struct profile *profile, uint32_t row, const char *kernels,
			    const char *pythons)
{
	const struct thread *thread = profile_thread(profile, row);
	const struct process *process = profile_process(profile, thread->process);
	if (!is_made_up(pythons) || g_str_has_prefix(pythons, kernels) ||
	    g_str_has_prefix(process->name, kernels))
		return false;
	/* Threads inherit the title that a server gives itself. */
	g_autofree char *title = thread->tid == process->pid ? NULL : proc_files_name(process->pid);
	return g_strcmp0(title, kernels);
}

static bool has_pythons_name(const struct live_python *python, uint32_t row)
{
	return python && python->names.named_rows &&
	       g_hash_table_contains(python->names.named_rows, GUINT_TO_POINTER(row));
}

static void set_name(struct profile *profile, uint32_t row, const char *name)
{
	if (!g_str_equal(name, profile_thread(profile, row)->name))
		((struct thread *)profile_change(profile, PROFILE_THREADS, row))->name =
			profile_string(profile, name);
}

void python_names_offer(struct live_python *python, struct profile *profile, uint32_t row,
			const char *name)
{
	const char *shown = profile_thread(profile, row)->name;
	if (!has_pythons_name(python, row) && prefers_kernels(profile, row, shown, name))
		return;
	python->names.named_rows = python->names.named_rows ?: g_hash_table_new(NULL, NULL);
	g_hash_table_add(python->names.named_rows, GUINT_TO_POINTER(row));
	g_autofree char *masked = g_str_equal(name, shown) ? NULL : secrets_mask(name);
	if (masked)
		set_name(profile, row, masked);
}

void python_names_offer_kernels(struct live_python *python, struct profile *profile, uint32_t row,
				const char *name)
{
	/* From 3.14 on, Python tells the kernel the start of each new name. */
	if (python)
		python->names.changed_at = clock_now();
	if (has_pythons_name(python, row)) {
		if (!prefers_kernels(profile, row, name, profile_thread(profile, row)->name))
			return;
		g_hash_table_remove(python->names.named_rows, GUINT_TO_POINTER(row));
	}
	set_name(profile, row, name);
}
