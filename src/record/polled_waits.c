#include "record/polled_waits.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#include "os/clock.h"
#include "record/look_timer.h"
#include "record/polled_thread.h"

/* Threads that have long been in one wait share this rate, and leave the rest to the busy ones. */
#define IDLE_LOOKS_PER_SECOND 10000
/* A wait is long once it has lasted this many of their intervals. */
#define IDLE_INTERVALS 2
#define MIN_IDLE_PERIODS 8
/* What a process did for this long before its end is not guessed without saying so. */
#define MAX_UNSEEN_END (40 * NS_PER_MS)
#define LINKS_OF_EMPTY_FOLDER 2

struct listed_thread {
	int64_t due_at; /* 0 unless it is idle */
	int64_t period;
	uint32_t tid;
	bool has_ended; /* it stays while /proc lists it, as that does a first thread */
	struct polled_thread *polled;
};

struct polled_process {
	struct agent_process *agent;
	int64_t visited_at;
	struct look admission; /* of its first thread */
	GArray *threads;       /* of struct listed_thread, by rising tid */
	int64_t listed_at;     /* when no other thread existed; 0 before the first look */
	/* The earliest look after which a thread has turned out to have run since then; or 0. */
	int64_t ran_after;
	bool has_lost_thread;
	bool is_hidden;
	bool has_mappings; /* all of them; and as of this count of the agent */
	uint32_t unload_count;
};

struct polled_waits {
	struct recording *recording;
	struct look_timer timer;
	struct wait_looks *looks;
	struct preemptions *preemptions;
	GHashTable *processes; /* by their struct agent_process */
	size_t idle_count;
	bool has_begun; /* threads that are found from now on have not been there all along */
};

static struct listed_thread *thread_at(const struct polled_process *process, size_t index)
{
	return &g_array_index(process->threads, struct listed_thread, index);
}

static void free_polled(struct polled_thread *polled)
{
	watched_thread_deinit(&polled->watched);
	wait_shares_deinit(&polled->shares);
	g_free(polled);
}

static void free_process(void *pointer)
{
	struct polled_process *process = pointer;
	for (size_t i = 0; i < process->threads->len; i++)
		g_clear_pointer(&thread_at(process, i)->polled, free_polled);
	g_array_unref(process->threads);
	g_free(process);
}

/* The tasks look for interpreters only if somebody listens. The agents report the gaps. */
static void ignore_python(void *context, struct live_process *process, bool has_come)
{
}

struct polled_waits *polled_waits_new(struct recording *recording, int64_t period)
{
	struct polled_waits *waits = g_new(struct polled_waits, 1);
	*waits = (struct polled_waits){
		.recording = recording,
		.looks = wait_looks_new(recording, true),
		.preemptions = preemptions_new(recording),
		.processes = g_hash_table_new_full(NULL, NULL, NULL, free_process),
	};
	look_timer_init(&waits->timer, period);
	tasks_watch_pythons(recording->tasks, ignore_python, NULL);
	return waits;
}

void polled_waits_free(struct polled_waits *waits)
{
	g_hash_table_unref(waits->processes);
	look_timer_deinit(&waits->timer);
	preemptions_free(waits->preemptions);
	wait_looks_free(waits->looks);
	g_free(waits);
}

int polled_waits_fd(const struct polled_waits *waits)
{
	return waits->timer.fd;
}

void polled_waits_add_process(struct polled_waits *waits, struct agent_process *agent)
{
	struct polled_process *process = g_new(struct polled_process, 1);
	*process = (struct polled_process){
		.agent = agent,
		.threads = g_array_new(false, false, sizeof(struct listed_thread)),
	};
	struct thread_files files;
	thread_files_init(&files, agent->pid, agent->pid);
	process->admission =
		(struct look){ .time = clock_now(), .counts = thread_files_read_counts(&files) };
	process->visited_at = process->admission.time;
	thread_files_deinit(&files);
	g_hash_table_insert(waits->processes, agent, process);
}

static void set_idle(struct polled_waits *waits, struct listed_thread *thread, int64_t due_at)
{
	waits->idle_count += !!due_at - !!thread->due_at;
	thread->due_at = due_at;
}

static void finish_thread(struct polled_waits *waits, struct listed_thread *thread, bool has_ended)
{
	struct polled_thread *polled = g_steal_pointer(&thread->polled);
	thread->has_ended = true;
	set_idle(waits, thread, 0);
	if (!polled)
		return;
	if (has_ended)
		polled_thread_apply(polled,
				    &(struct look){ .result = LOOK_GONE, .time = clock_now() },
				    thread->period);
	polled_thread_store(polled, true);
	free_polled(polled);
}

void polled_waits_finish_process(struct polled_waits *waits, struct agent_process *agent)
{
	struct polled_process *process = g_hash_table_lookup(waits->processes, agent);
	if (agent->has_ended && clock_now() - process->visited_at > MAX_UNSEEN_END)
		recording_gap_once(
			waits->recording,
			(struct gap){
				.kind = GAP_PARTLY_RECORDED,
				.subject = "Waiting time",
				.reason =
					"the recorder fell behind, and some processes ended before it had seen their last waits; the perf and bpf captures see those",
			});
	for (size_t i = 0; i < process->threads->len; i++)
		finish_thread(waits, thread_at(process, i), agent->has_ended);
	g_hash_table_remove(waits->processes, agent);
}

static int compare_threads(const void *left, const void *right)
{
	return (int)((const struct listed_thread *)left)->tid -
	       (int)((const struct listed_thread *)right)->tid;
}

/* Those that have ended are kept until a look has found that out. */
static void list_threads(struct polled_process *process, const char *path)
{
	DIR *folder = opendir(path);
	if (!folder)
		return;
	GArray *known = process->threads;
	process->threads =
		g_array_sized_new(false, false, sizeof(struct listed_thread), known->len);
	for (size_t i = 0; i < known->len; i++) {
		if (!g_array_index(known, struct listed_thread, i).has_ended)
			g_array_append_vals(process->threads,
					    &g_array_index(known, struct listed_thread, i), 1);
	}
	for (const struct dirent *entry; (entry = readdir(folder));) {
		struct listed_thread thread = { .tid = strtoul(entry->d_name, NULL, 10) };
		const struct listed_thread *old =
			known->len ? bsearch(&thread, known->data, known->len, sizeof(thread),
					     compare_threads)
				   : NULL;
		if (thread.tid && (!old || old->has_ended))
			g_array_append_vals(process->threads, old ?: &thread, 1);
	}
	closedir(folder);
	g_array_unref(known);
	g_array_sort(process->threads, compare_threads);
	process->has_lost_thread = false;
}

/*
 * Returns whether there may be new ones. The folder has a link for each thread, and asking for
 * their number is much quicker than a list.
 */
static bool update_threads(struct polled_process *process)
{
	char path[sizeof("/proc/4294967295/task")];
	snprintf(path, sizeof(path), "/proc/%u/task", (unsigned)process->agent->pid);
	struct stat status;
	if (!stat(path, &status)) {
		bool has_changed = process->has_lost_thread ||
				   status.st_nlink != LINKS_OF_EMPTY_FOLDER + process->threads->len;
		if (has_changed)
			list_threads(process, path);
		return has_changed;
	}
	if (!process->is_hidden && (!kill(process->agent->pid, 0) || errno == EPERM)) {
		process->is_hidden = true;
		agent_process_gap(
			process->agent, GAP_PARTLY_RECORDED,
			"/proc hides its threads, as the mount option hidepid does, so its waits are missing; record as root");
	}
	return false;
}

/* NULL if the tasks do not know it. */
static struct live_process *prepare_process(struct polled_waits *waits,
					    struct polled_process *process)
{
	struct agent_process *agent = process->agent;
	const struct live_thread *first = tasks_find(waits->recording->tasks, agent->pid);
	if (!first)
		return NULL;
	struct live_process *live = first->process;
	uint32_t unload_count = agent->memory->unload_count;
	if (!process->has_mappings || unload_count != process->unload_count) {
		address_space_clear(&live->space);
		live->maps_read_at = 0;
	}
	process->has_mappings = true;
	process->unload_count = unload_count;
	live->agent_start = agent->agent.start;
	live->agent_end = agent->agent.end;
	return live;
}

static void begin_thread(struct polled_waits *waits, const struct polled_process *process,
			 struct listed_thread *thread)
{
	thread->polled = g_new0(struct polled_thread, 1);
	watched_thread_init(&thread->polled->watched, process->agent->pid, thread->tid);
	wait_shares_init(&thread->polled->shares, waits->recording, waits->preemptions, 0);
}

static void schedule(struct polled_waits *waits, struct listed_thread *thread, int64_t now)
{
	int64_t idle_period = (int64_t)waits->idle_count * NS_PER_SECOND / IDLE_LOOKS_PER_SECOND;
	bool is_idle =
		thread->polled->is_waiting &&
		now - thread->polled->waits_since >
			IDLE_INTERVALS * MAX(idle_period, MIN_IDLE_PERIODS * waits->timer.period);
	bool is_slowed = is_idle && idle_period > waits->timer.period;
	thread->period = is_slowed ? idle_period : waits->timer.period;
	set_idle(waits, thread, is_slowed ? now + look_timer_draw(idle_period) : is_idle ? now : 0);
}

static void look_at_thread(struct polled_waits *waits, struct polled_process *process,
			   struct live_process *live, struct listed_thread *thread)
{
	bool is_new = !thread->polled;
	if (is_new)
		begin_thread(waits, process, thread);
	struct polled_thread *polled = thread->polled;
	const struct look *look = wait_looks_take(waits->looks, live, &polled->watched);
	if (!is_new && look->result != LOOK_SAME_WAIT)
		process->ran_after = MIN(process->ran_after ?: INT64_MAX, polled->previous.time);
	if (look->result == LOOK_GONE) {
		if (is_new)
			g_clear_pointer(&thread->polled, free_polled);
		finish_thread(waits, thread, true);
		process->has_lost_thread = true;
		return;
	}
	if (is_new) {
		polled->shares.thread = agent_process_get_thread(process->agent, thread->tid);
		struct look birth = polled_thread_guess_birth(
			look, process->listed_at ?: process->admission.time);
		polled_thread_begin(polled, look,
				    !waits->has_begun ? NULL
				    : thread->tid == (uint32_t)process->agent->pid
					    ? &process->admission
					    : &birth);
	} else {
		polled_thread_apply(polled, look, thread->period);
	}
	if (look->time - polled->stored_at >= WAIT_SHARES_INTERVAL)
		polled_thread_store(polled, false);
	schedule(waits, thread, look->time);
}

static void look_at_known_threads(struct polled_waits *waits, struct polled_process *process,
				  bool is_thorough)
{
	struct live_process *live = prepare_process(waits, process);
	int64_t now = process->visited_at = clock_now();
	for (size_t i = 0; live && i < process->threads->len; i++) {
		struct listed_thread *thread = thread_at(process, i);
		if (thread->polled && (is_thorough || thread->due_at <= now))
			look_at_thread(waits, process, live, thread);
		if (is_thorough && thread->polled)
			polled_thread_store(thread->polled, false);
	}
}

/* Only a thread that runs can start another. */
static void look_at_new_threads(struct polled_waits *waits, struct polled_process *process)
{
	if (process->listed_at && !process->ran_after && !process->has_lost_thread)
		return;
	/* Until the agent has said where it lies, its frames would be taken for the program's. */
	if (!process->agent->agent.end)
		agent_process_read_log(process->agent);
	if (!process->agent->agent.end)
		return;
	process->listed_at = MAX(process->listed_at, process->ran_after);
	process->ran_after = 0;
	int64_t now = clock_now();
	struct live_process *live =
		update_threads(process) ? prepare_process(waits, process) : NULL;
	for (size_t i = 0; live && i < process->threads->len; i++) {
		struct listed_thread *thread = thread_at(process, i);
		if (!thread->polled && !thread->has_ended)
			look_at_thread(waits, process, live, thread);
	}
	process->listed_at = now;
}

/* A thread that wakes on our CPU has to wait for us, so the looks come before all other work. */
static void look_at_all(struct polled_waits *waits, bool is_thorough)
{
	GHashTableIter next;
	g_hash_table_iter_init(&next, waits->processes);
	for (void *process; g_hash_table_iter_next(&next, NULL, &process);)
		look_at_known_threads(waits, process, is_thorough);
	g_hash_table_iter_init(&next, waits->processes);
	for (void *process; g_hash_table_iter_next(&next, NULL, &process);)
		look_at_new_threads(waits, process);
}

void polled_waits_tick(struct polled_waits *waits)
{
	if (!look_timer_is_due(&waits->timer))
		return;
	look_timer_begin_round(&waits->timer);
	look_at_all(waits, false);
	preemptions_tick(waits->preemptions);
	look_timer_end_round(&waits->timer);
}

void polled_waits_catch_up(struct polled_waits *waits)
{
	look_at_all(waits, true);
	waits->has_begun = true;
}

void polled_waits_stop(struct polled_waits *waits)
{
	preemptions_store_all(waits->preemptions);
}
