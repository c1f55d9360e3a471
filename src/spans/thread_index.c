#include "spans/thread_index.h"

#include <unistd.h>

#include "os/clock.h"
#include "os/proc_files.h"

#define MAX_TRANSLATIONS 65536
/* After a search in vain there is none for this many times as long, whatever ids a log holds. */
#define SEARCH_PAUSE_FACTOR 20

void thread_index_init(struct thread_index *index, struct recording *recording)
{
	*index = (struct thread_index){
		.recording = recording,
		.latest = g_hash_table_new(NULL, NULL),
		.earlier = g_array_set_size(g_array_new(false, true, sizeof(uint32_t)), 1),
		.outer_tids = g_hash_table_new(NULL, NULL),
	};
}

void thread_index_deinit(struct thread_index *index)
{
	g_hash_table_unref(index->latest);
	g_array_unref(index->earlier);
	g_hash_table_unref(index->outer_tids);
}

static uint32_t latest_row(struct thread_index *index, uint32_t tid)
{
	const struct profile *profile = index->recording->profile;
	for (uint32_t row = index->earlier->len; row < profile_count(profile, PROFILE_THREADS);
	     row++) {
		void *key = GUINT_TO_POINTER(profile_thread(profile, row)->tid);
		uint32_t earlier = GPOINTER_TO_UINT(g_hash_table_lookup(index->latest, key));
		g_array_append_val(index->earlier, earlier);
		g_hash_table_insert(index->latest, key, GUINT_TO_POINTER(row));
	}
	return GPOINTER_TO_UINT(g_hash_table_lookup(index->latest, GUINT_TO_POINTER(tid)));
}

/* The timer capture's rows start when the recorder hears of them, so the first may seem late. */
uint32_t thread_index_find(struct thread_index *index, uint32_t pid, uint32_t tid, int64_t time)
{
	const struct profile *profile = index->recording->profile;
	uint32_t found = 0;
	for (uint32_t row = latest_row(index, tid ?: pid); row;
	     row = g_array_index(index->earlier, uint32_t, row)) {
		const struct thread *thread = profile_thread(profile, row);
		if (pid && profile_process(profile, thread->process)->pid != pid)
			continue;
		found = row;
		if (thread->start <= recording_time(index->recording, time))
			break;
	}
	return found;
}

uint32_t thread_index_get(struct thread_index *index, uint32_t pid, uint32_t tid, int64_t time)
{
	struct recording *recording = index->recording;
	uint32_t row = thread_index_find(index, pid, tid, time);
	if (row)
		return row;
	uint32_t sibling = pid ? thread_index_find(index, pid, pid, time) : 0;
	if (!sibling) {
		struct live_thread *known =
			tasks_find(recording->tasks, tid)
				?: tasks_get_stand_in(recording->tasks, "[unknown]");
		tasks_enter(recording->tasks, known);
		return known->row;
	}
	struct thread thread = *profile_thread(recording->profile, sibling);
	thread.tid = tid;
	thread.start = recording_time(recording, time);
	return profile_add_thread(recording->profile, thread);
}

static uint32_t search_outer_tid(struct thread_index *index, uint32_t pid, uint32_t tid)
{
	g_autoptr(GList) tids = tasks_list_threads(index->recording->tasks);
	for (GList *link = tids; link; link = link->next) {
		uint32_t outer = GPOINTER_TO_UINT(link->data);
		if ((!pid || tasks_find(index->recording->tasks, outer)->process->pid == pid) &&
		    (uint32_t)proc_files_identity((pid_t)outer).inner_pid == tid)
			return outer;
	}
	return tid;
}

uint32_t thread_index_translate(struct thread_index *index, uint32_t pid, uint32_t tid)
{
	void *key = GSIZE_TO_POINTER((uint64_t)pid << 32 | tid);
	uint32_t outer = GPOINTER_TO_UINT(g_hash_table_lookup(index->outer_tids, key));
	if (outer)
		return outer;
	if (g_hash_table_size(index->outer_tids) >= MAX_TRANSLATIONS)
		g_hash_table_remove_all(index->outer_tids);
	bool is_plain = thread_index_find(index, pid, tid, 0) ||
			(pid && (uint32_t)proc_files_identity((pid_t)pid).inner_pid == pid);
	int64_t now = clock_now();
	if (!is_plain && now < index->next_search)
		return tid;
	outer = is_plain ? tid : search_outer_tid(index, pid, tid);
	if (!is_plain && outer == tid)
		index->next_search = now + SEARCH_PAUSE_FACTOR * (clock_now() - now);
	g_hash_table_insert(index->outer_tids, key, GUINT_TO_POINTER(outer));
	return outer;
}

/* The timer capture hears of the ends of processes alone. */
static bool has_gone_unnoticed(const struct thread_index *index, uint32_t pid, uint32_t tid)
{
	if (!tid || tasks_find(index->recording->tasks, tid))
		return false;
	g_autofree char *path = g_strdup_printf("/proc/%u/task/%u", pid, tid);
	return access(path, F_OK) && (uint32_t)proc_files_identity((pid_t)pid).inner_pid == pid;
}

int64_t thread_index_end_of(const struct thread_index *index, uint32_t row)
{
	const struct recording *recording = index->recording;
	const struct thread *thread = profile_thread(recording->profile, row);
	const struct process *process = profile_process(recording->profile, thread->process);
	int64_t end = thread->end ?: process->end;
	if (end)
		return recording->start + end * NS_PER_US;
	return has_gone_unnoticed(index, process->pid, thread->tid) ? clock_now() : 0;
}
