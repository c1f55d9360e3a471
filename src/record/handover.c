#include "record/handover.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>

#include "link/attachment.h"
#include "link/timer_samples.h"
#include "os/clock.h"
#include "os/own_process.h"
#include "os/proc_files.h"

/* A fork has its parent's agent, or is about to run another program. Past this it has neither. */
#define FORKS_PATIENCE_IN_SAMPLES 3
/* Python takes longer than this to start, and so cannot have run another program yet. */
#define FRESH_NEWS (5 * NS_PER_MS)
#define MAX_GREETING_ROUNDS 3
#define MAX_SEARCHED_THREADS 4096

/* A pid that has had an agent since some moment. A program that starts later is not meant. */
struct cover {
	int64_t since;
};

struct handover {
	struct handover_host host;
	struct agents *agents; /* NULL until one is needed */
	GQueue noticed;	       /* pids */
	GHashTable *covers;    /* by pid */
	GHashTable *attempts;  /* by the row of a process: its obstacle, or NULL */
	int64_t dropped_time;
	int64_t early_time; /* dropped while we attached, and not part of the recording */
	bool has_begun;
	bool is_injecting;
	bool is_serving; /* and so may be in the middle of entering a process */
	bool has_stopped;
};

static void update_tasks(void *context)
{
	const struct handover *handover = context;
	handover->host.update_tasks(handover->host.context);
}

static struct live_process *find_live(const struct handover *handover, pid_t pid)
{
	const struct live_thread *first = tasks_find(handover->host.recording->tasks, pid);
	return first && first->process->pid == (uint32_t)pid ? first->process : NULL;
}

static struct agent_process *find_agent(const struct handover *handover, pid_t pid)
{
	return handover->agents ? link_find_process(&handover->agents->link, pid) : NULL;
}

static void set_cover(struct handover *handover, pid_t pid, int64_t since)
{
	g_hash_table_insert(handover->covers, GINT_TO_POINTER(pid),
			    g_memdup2(&(struct cover){ since }, sizeof(struct cover)));
}

static const struct cover *find_cover(const struct handover *handover,
				      const struct live_process *process)
{
	const struct cover *cover =
		g_hash_table_lookup(handover->covers, GUINT_TO_POINTER(process->pid));
	return cover && process->started_at <= cover->since ? cover : NULL;
}

static void queue_once(struct handover *handover, const struct live_process *process)
{
	if (process->python->obstacle ||
	    g_hash_table_contains(handover->attempts, GUINT_TO_POINTER(process->row)))
		return;
	g_hash_table_insert(handover->attempts, GUINT_TO_POINTER(process->row), NULL);
	g_queue_push_tail(&handover->noticed, GUINT_TO_POINTER(process->pid));
}

void handover_notice(struct handover *handover, const struct live_process *process, bool has_come)
{
	if (!has_come)
		g_hash_table_remove(handover->attempts, GUINT_TO_POINTER(process->row));
	else if (!process->python->is_inherited || !handover->has_begun)
		queue_once(handover, process);
}

bool handover_covers(struct handover *handover, struct live_process *process, int64_t time)
{
	const struct cover *cover = find_cover(handover, process);
	if (cover && time >= cover->since) {
		handover->dropped_time += (int64_t)handover->host.clock->period;
		if (process->python)
			process->python->counts.found++;
		return true;
	}
	if (!process->python)
		return false;
	if (!cover && process->python->counts.missed >= FORKS_PATIENCE_IN_SAMPLES)
		queue_once(handover, process);
	/* The recording of one that we attach to begins with its agent. */
	if (handover->has_begun || process->python->obstacle ||
	    handover_obstacle(handover, process))
		return false;
	handover->early_time += (int64_t)handover->host.clock->period;
	return true;
}

const char *handover_obstacle(const struct handover *handover, const struct live_process *process)
{
	return g_hash_table_lookup(handover->attempts, GUINT_TO_POINTER(process->row));
}

static uint32_t find_thread(void *context, const struct agent_process *process, uint32_t inner_tid)
{
	struct handover *handover = context;
	struct recording *recording = handover->host.recording;
	uint32_t tid = process->inner_pid == process->pid
			       ? inner_tid
			       : (uint32_t)proc_files_find_thread(process->pid, (pid_t)inner_tid);
	if (!tasks_find(recording->tasks, tid))
		update_tasks(handover);
	const struct live_thread *thread = tasks_find(recording->tasks, tid);
	if (thread && thread->process->row == process->row)
		return thread->row;
	/* It has ended already. */
	uint32_t count = profile_count(recording->profile, PROFILE_THREADS);
	for (uint32_t row = count; row-- > count - MIN(count, MAX_SEARCHED_THREADS);) {
		const struct thread *known = profile_thread(recording->profile, row);
		if (known->tid == tid && known->process == process->row)
			return row;
	}
	return 0;
}

static void begin(void *context, struct agent_process *process)
{
	struct handover *handover = context;
	process->find_thread = find_thread;
	process->engine_state = handover;
	if (!handover->is_injecting)
		set_cover(handover, process->pid, process->admitted_at);
}

static void serve(void *context, struct agent_process *process, struct link_message *message)
{
}

static void finish(void *context, struct agent_process *process)
{
	struct handover *handover = context;
	timer_samples_finish(handover->agents, process);
	update_tasks(handover);
	g_hash_table_remove(handover->covers, GINT_TO_POINTER(process->pid));
}

static bool start_agents(struct handover *handover, GError **error)
{
	struct agent_settings settings = { .features = AGENT_TIMER,
					   .timer_clock = CLOCK_THREAD_CPUTIME_ID,
					   .timer_period = (int64_t)handover->host.clock->period };
	struct agents_listener listener = { .context = handover,
					    .serve = serve,
					    .finish = finish,
					    .begin = begin,
					    .update_tasks = update_tasks };
	g_autoptr(GArray) none = g_array_new(false, false, sizeof(pid_t));
	handover->agents = agents_new(handover->host.recording, &settings, &listener);
	if (!agents_start(handover->agents, &(struct agents_targets){ .pids = none }, error)) {
		g_clear_pointer(&handover->agents, agents_free);
		return false;
	}
	int fd = handover->agents->link.events;
	epoll_ctl(handover->host.events, EPOLL_CTL_ADD, fd,
		  &(struct epoll_event){ .events = EPOLLIN, .data.fd = fd });
	return true;
}

/* It may have gone on to another program since, or just before we stopped it. */
static void follow_exec(struct handover *handover, struct agent_process *process)
{
	struct live_process *live = find_live(handover, process->pid);
	if (live && find_cover(handover, live)) {
		process->row = live->row;
		live->agent_start = process->agent.start;
		live->agent_end = process->agent.end;
	} else if (live) {
		agents_finish(handover->agents, process);
	}
}

static bool inject(struct handover *handover, pid_t pid, GError **error)
{
	if (!handover->agents && !start_agents(handover, error))
		return false;
	handover->is_injecting = true;
	handover->host.note_stop(handover->host.context, pid);
	bool has_agent = attachment_add(handover->agents, pid, !handover->has_begun, error);
	handover->host.note_stop(handover->host.context, 0);
	handover->is_injecting = false;
	if (has_agent && find_agent(handover, pid)) {
		set_cover(handover, pid, find_agent(handover, pid)->admitted_at);
		recording_set(handover->host.recording, "capture of Python", "timer");
	}
	return has_agent;
}

/* This comes in the middle of the kernel's records, so older news may be out of date. */
static void foresee(void *context, const struct map_event *event)
{
	struct handover *handover = context;
	if (handover->has_begun && !handover->has_stopped && !handover->is_serving &&
	    clock_now() - event->time < FRESH_NEWS && !find_agent(handover, (pid_t)event->pid))
		inject(handover, (pid_t)event->pid, NULL);
}

static void look_at_agent(struct handover *handover, pid_t pid)
{
	if (!find_agent(handover, pid))
		return;
	update_tasks(handover);
	follow_exec(handover, find_agent(handover, pid));
}

static void hand_over(struct handover *handover, pid_t pid)
{
	look_at_agent(handover, pid);
	const struct live_process *live = find_live(handover, pid);
	if (!live || !live->python || live->python->obstacle || find_agent(handover, pid))
		return;
	void *row = GUINT_TO_POINTER(live->row);
	g_autoptr(GError) error = NULL;
	if (inject(handover, pid, &error))
		look_at_agent(handover, pid);
	/* We may be holding it at its exec ourselves. If not, its samples bring it here again. */
	else if (error->code == EBUSY && handover->agents->awaited_execs->len)
		g_hash_table_remove(handover->attempts, row);
	else
		g_hash_table_insert(
			handover->attempts, row,
			g_strconcat(
				"its stacks have only native frames, since Python's need an agent in it, and ",
				error->message, NULL));
}

static void hand_over_noticed(struct handover *handover)
{
	/* Those that come meanwhile wait for the next round, so that the agents are served. */
	for (size_t count = handover->noticed.length; count--;)
		hand_over(handover, GPOINTER_TO_INT(g_queue_pop_head(&handover->noticed)));
}

bool handover_begin(struct handover *handover)
{
	hand_over_noticed(handover);
	update_tasks(handover);
	handover->has_begun = true;
	return g_hash_table_size(handover->covers);
}

void handover_greet(struct handover *handover, pid_t command)
{
	for (int round = 0; round < MAX_GREETING_ROUNDS; round++) {
		update_tasks(handover);
		const struct live_process *live = find_live(handover, command);
		if (live && live->space.mappings->len)
			break;
		poll(&(struct pollfd){ .fd = handover->host.events, .events = POLLIN }, 1, 1);
	}
	hand_over_noticed(handover);
}

static int64_t covered_time(const struct handover *handover)
{
	return handover->agents
		       ? MAX(handover->dropped_time, timer_samples_cpu_time(handover->agents))
		       : 0;
}

/* The kernel's clock counts on in these processes, and that time is not the sampler's to explain.
 */
static void settle_time(const struct handover *handover)
{
	handover->host.clock->time_of_agents = handover->early_time + covered_time(handover);
}

void handover_drain(struct handover *handover, bool is_thorough)
{
	if (handover->has_stopped)
		return;
	hand_over_noticed(handover);
	struct agents *agents = handover->agents;
	if (!agents)
		return;
	handover->is_serving = true;
	agents_serve(agents);
	handover->is_serving = false;
	if (!is_thorough && !link_is_sweep_due(&agents->link))
		return;
	for (size_t i = agents->processes->len; i--;) {
		timer_samples_drain(agents->processes->pdata[i], &agents->settings);
		follow_exec(handover, agents->processes->pdata[i]);
	}
	settle_time(handover);
}

int64_t handover_own_bytes(const struct handover *handover, pid_t pid)
{
	const struct agent_process *process = find_agent(handover, pid);
	return process ? agent_process_count_own_bytes(process) : 0;
}

void handover_stop(struct handover *handover)
{
	g_queue_clear(&handover->noticed);
	handover_drain(handover, true);
	handover->has_stopped = true;
	if (!handover->agents)
		return;
	agents_stop(handover->agents);
	settle_time(handover);
	timer_samples_state_rate(handover->agents);
	timer_samples_account(handover->agents, covered_time(handover));
}

struct handover *handover_new(struct handover_host host)
{
	struct handover *handover = g_new(struct handover, 1);
	*handover = (struct handover){
		.host = host,
		.covers = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.attempts = g_hash_table_new_full(NULL, NULL, NULL, g_free),
	};
	own_process_wake_promptly();
	tasks_foresee_pythons(host.recording->tasks, foresee, handover);
	return handover;
}

void handover_free(struct handover *handover)
{
	g_clear_pointer(&handover->agents, agents_free);
	g_queue_clear(&handover->noticed);
	g_hash_table_unref(handover->covers);
	g_hash_table_unref(handover->attempts);
	g_free(handover);
}
