#include "link/attachment.h"

#include <errno.h>
#include <unistd.h>

#include "link/agent_signals.h"
#include "link/agent_timers.h"
#include "link/execs.h"
#include "link/injection.h"
#include "link/patch/patches.h"
#include "link/trace/blocked_calls.h"
#include "link/trace/interrupted_call.h"
#include "link/trace/permission.h"
#include "link/trace/tracer.h"
#include "os/clock.h"
#include "os/proc_files.h"

/* While some threads stand still, we wait only this long for the rest, and twice as long next time.
 */
#define FIRST_PATIENCE (20 * NS_PER_MS)
#define MAX_ATTEMPTS 6
#define PAUSE_BETWEEN_ATTEMPTS_US 5000
#define IDLE_PATIENCE NS_PER_SECOND
#define IDLE_INTERVAL_US 200
#define MAX_GENERATIONS 64

struct visit {
	struct agents *agents;
	struct mapped_agent agent;
	int attempt;
	bool is_hasty; /* a refusal is not worth another attempt */
	pid_t refuser; /* a thread that could not be traced */
	GError *error; /* with the code EAGAIN if another attempt may do */
};

/*
 * A thread that is still in the kernel runs no code before we let go, so it is no obstacle, unless
 * it is about to replace the program.
 */
static bool freeze(struct visit *visit, struct frozen_threads *threads, enum freeze_extent extent)
{
	pid_t pid = visit->agent.pid;
	bool is_frozen =
		frozen_threads_init(threads, pid, extent, FIRST_PATIENCE << visit->attempt);
	/* What the job was to change may belong to a later recorder's session by now. */
	if (tracer_is_orphaned())
		return false;
	if (is_frozen)
		return true;
	/* A killed recorder's tracer may be finishing its job, or an exec may have ended all. */
	visit->refuser = threads->refuser;
	bool may_pass = (threads->refusal || !threads->all->len) && !visit->is_hasty;
	if (may_pass && visit->attempt + 1 < MAX_ATTEMPTS)
		return error_set(&visit->error, EAGAIN, "it is traced");
	if (threads->refusal || !threads->all->len)
		return permission_explain(threads->refuser ?: pid, threads->refusal, &visit->error);
	for (size_t i = 0; i < threads->all->len; i++) {
		const struct tracee *thread = frozen_thread_at(threads, i);
		if (!thread->is_stopped &&
		    (!visit->attempt || proc_files_state(thread->tid) != 'D' ||
		     blocked_call_may_be_exec(thread->tid)))
			return error_set(&visit->error, EAGAIN, "its threads do not stop");
	}
	return true;
}

static bool run(struct visit *visit, void (*job)(void *visit), GError **error)
{
	if (interrupted_call_obstacle())
		return error_set(error, 0, "%s", interrupted_call_obstacle());
	for (visit->attempt = 0; visit->attempt < MAX_ATTEMPTS; visit->attempt++) {
		g_clear_error(&visit->error);
		if (!tracer_run(visit->agent.pid, job, visit))
			permission_explain(visit->agent.pid, EPERM, &visit->error);
		if (!g_error_matches(visit->error, TALLY_ERROR, EAGAIN))
			break;
		g_usleep(PAUSE_BETWEEN_ATTEMPTS_US << visit->attempt);
		if (visit->refuser)
			permission_await_tracers(visit->refuser);
	}
	if (!visit->error)
		return true;
	g_propagate_error(error, g_steal_pointer(&visit->error));
	return false;
}

/* `calls` needs a deinit either way. */
static bool prepare_calls(struct visit *visit, const struct frozen_threads *threads,
			  struct filters *seccomp, struct remote_calls *calls)
{
	mapped_agent_read_filters(visit->agent.pid, mapped_agent_address(&visit->agent, "filters"),
				  seccomp);
	return permission_read_filters(threads, seccomp, &visit->error) &&
	       remote_calls_init(calls, threads, seccomp, &visit->error);
}

/* A thread that is in a hook may be about to start a timer, whose signal would then be fatal. */
static void stop_timers(struct visit *visit, const struct frozen_threads *threads)
{
	g_autofree struct filters *seccomp = g_new0(struct filters, 1);
	SCOPED(remote_calls) calls = { 0 };
	if (!prepare_calls(visit, threads, seccomp, &calls))
		return;
	bool is_idle = mapped_agent_is_idle(&visit->agent);
	if (agent_timers_stop(&visit->agent, &calls, threads,
			      is_idle && visit->attempt + 1 == MAX_ATTEMPTS) &&
	    is_idle)
		agent_signals_restore(&visit->agent, &calls);
	else
		error_set(&visit->error, EAGAIN, "a thread of it has not left the agent");
}

static void restore_code(void *context)
{
	struct visit *visit = context;
	SCOPED(frozen_threads) threads;
	SCOPED(patches) patches = { .memory = -1 };
	if (!freeze(visit, &threads, FREEZE_ALL))
		return;
	if (!patches_init(&patches, threads.pid,
			  mapped_agent_address(&visit->agent, "patch_table")) ||
	    !patches_undo(&patches))
		error_set(&visit->error, errno, "its memory cannot be written");
	else if (agent_timers_are_used(&visit->agent))
		stop_timers(visit, &threads);
}

static void release_memory(void *context)
{
	struct visit *visit = context;
	g_autofree struct filters *seccomp = g_new0(struct filters, 1);
	SCOPED(frozen_threads) threads;
	SCOPED(remote_calls) calls = { 0 };
	if (!freeze(visit, &threads, excursion_needs_all_stopped() ? FREEZE_ALL : FREEZE_ONE) ||
	    !prepare_calls(visit, &threads, seccomp, &calls))
		return;
	if (!agent_timers_are_used(&visit->agent))
		agent_signals_restore(&visit->agent, &calls);
	if (!mapped_agent_release(&visit->agent, &calls))
		error_set(&visit->error, errno, "the agent's memory cannot be freed: %s",
			  g_strerror(errno));
}

static bool await_idle(const struct mapped_agent *agent, GError **error)
{
	for (int64_t deadline = clock_now() + IDLE_PATIENCE; !mapped_agent_is_idle(agent);) {
		if (clock_now() > deadline || !mapped_agent_has_memory(agent))
			return error_set(error, EBUSY, "a thread of it has not left the agent");
		g_usleep(IDLE_INTERVAL_US);
	}
	return true;
}

/* Stopping the threads also makes sure that each has seen the session's end. */
static bool detach(struct mapped_agent agent, GError **error)
{
	struct visit visit = { .agent = agent };
	mapped_agent_end_session(&agent);
	return run(&visit, restore_code, error) && await_idle(&agent, error) &&
	       run(&visit, release_memory, error);
}

/* It may hold a pointer into what a new session uses afresh. */
static bool has_thread_in(const struct frozen_threads *threads, struct link_range range)
{
	for (size_t i = 0; i < threads->all->len; i++) {
		const struct tracee *thread = frozen_thread_at(threads, i);
		if (thread->is_stopped && tracee_pc(thread) - range.start < range.end - range.start)
			return true;
	}
	return false;
}

/* It is past the patch that would give its child a timer. */
static bool has_thread_in_clone(const struct frozen_threads *threads)
{
	for (size_t i = 0; i < threads->all->len; i++) {
		const struct tracee *thread = frozen_thread_at(threads, i);
		long call = thread->is_stopped ? tracee_restarted_call(thread) : -1;
		if (call == SYS_clone || call == SYS_clone3 || call == PATCH_CALL_FORK)
			return true;
	}
	return false;
}

static void inject(void *context)
{
	struct visit *visit = context;
	g_autofree struct filters *seccomp = g_new0(struct filters, 1);
	SCOPED(frozen_threads) threads;
	if (!freeze(visit, &threads, FREEZE_ALL))
		return;
	/* Another recorder may have come first. */
	visit->agent = mapped_agent_find(threads.pid);
	if (visit->agent.base && mapped_agent_has_memory(&visit->agent))
		error_set(&visit->error, EBUSY, "another recorder has just attached to it");
	else if (visit->agent.base && has_thread_in(&threads, mapped_agent_range(&visit->agent)))
		error_set(&visit->error, EAGAIN, "a thread of it has not left an earlier agent");
	else if (visit->agents->settings.features & AGENT_TIMER &&
		 visit->attempt + 1 < MAX_ATTEMPTS && has_thread_in_clone(&threads))
		error_set(&visit->error, EAGAIN, "it is starting a thread");
	else if (injection_run(visit->agents, &threads, INJECT_WHILE_RUNNING, seccomp,
			       &visit->error) &&
		 tracer_is_orphaned()) {
		struct mapped_agent unanswered = mapped_agent_find(threads.pid);
		mapped_agent_end_session(&unanswered);
	}
}

/* A recorder that was killed may have left its tracer to finish a job. An exec also passes. */
static bool is_permitted(pid_t pid, GError **error)
{
	permission_await_tracers(pid);
	for (int i = 0; i < MAX_ATTEMPTS && proc_files_state(pid); i++) {
		if (permission_check(pid, NULL))
			return true;
		g_usleep(PAUSE_BETWEEN_ATTEMPTS_US << i);
	}
	return permission_check(pid, error);
}

/* One that was forked from a process that we have attached to has our agent. */
static bool has_our_agent(const struct mapped_agent *agent)
{
	return agent->base && mapped_agent_has_memory(agent) &&
	       mapped_agent_recorder(agent) == getpid();
}

/* Cleans up after a recorder that was killed. */
static bool make_way(const struct mapped_agent *agent, GError **error)
{
	if (!agent->base || !mapped_agent_has_memory(agent))
		return true;
	pid_t recorder = mapped_agent_recorder(agent);
	return recorder ? error_set(error, EBUSY,
				    "another tally records it already (process %d); end that first",
				    recorder)
			: detach(*agent, error);
}

static bool attach(struct agents *agents, pid_t pid, GError **error)
{
	if (pid == getpid())
		return error_set(error, 0, "that is this very recorder");
	if (!is_permitted(pid, error))
		return false;
	struct visit visit = { .agents = agents, .agent = mapped_agent_find(pid) };
	if (has_our_agent(&visit.agent))
		return true;
	if (!make_way(&visit.agent, error))
		return false;
	injection_prepare(agents, pid);
	g_array_append_val(agents->attached, pid);
	if (!run(&visit, inject, error))
		return false;
	link_open_mailboxes(&agents->link);
	/* The first allocations of those before it are waiting for us. */
	agents_serve(agents);
	return true;
}

bool attachment_add(struct agents *agents, pid_t pid, bool has_run_long, GError **error)
{
	if (!permission_check(pid, error))
		return false;
	struct visit visit = { .agents = agents,
			       .agent = mapped_agent_find(pid),
			       .is_hasty = true };
	if (has_our_agent(&visit.agent))
		return true;
	if (!make_way(&visit.agent, error))
		return false;
	if (has_run_long)
		injection_prepare(agents, pid);
	if (!run(&visit, inject, error))
		return false;
	link_open_mailboxes(&agents->link);
	return true;
}

static void attach_descendant(struct agents *agents, pid_t pid)
{
	g_autofree char *name = proc_files_name(pid);
	g_autoptr(GError) error = NULL;
	if (attach(agents, pid, &error) || !name || !proc_files_memory(pid).resident)
		return;
	g_autofree char *subject = g_strdup_printf("%s (process %d)", name, pid);
	recording_warn_of_gap(agents->recording, (struct gap){ .kind = GAP_UNRECORDED_PROCESS,
							       .subject = subject,
							       .reason = error->message });
}

bool attachment_begin(struct agents *agents, const GArray *pids, bool with_descendants,
		      GError **error)
{
	g_autoptr(GArray) all = g_array_copy((GArray *)pids);
	g_autoptr(GHashTable) tried = g_hash_table_new(NULL, NULL);
	/* None is touched while another is known to refuse. */
	for (size_t i = 0; i < 2 * (size_t)pids->len; i++) {
		pid_t pid = g_array_index(pids, pid_t, i < pids->len ? i : i - pids->len);
		bool is_fine = i < pids->len ? is_permitted(pid, error)
					     : !g_hash_table_add(tried, GINT_TO_POINTER(pid)) ||
						       attach(agents, pid, error);
		if (!is_fine) {
			g_prefix_error(error, "cannot attach to process %d: ", pid);
			return false;
		}
	}
	/* A descendant can fork before we have reached it. */
	for (size_t known = 0, round = 0;
	     with_descendants && known != g_hash_table_size(tried) && round < MAX_GENERATIONS;
	     round++) {
		known = g_hash_table_size(tried);
		proc_files_add_descendants(all);
		bool has_attached = false;
		for (size_t i = 0; i < all->len; i++) {
			size_t count = agents->attached->len;
			if (g_hash_table_add(tried, GINT_TO_POINTER(g_array_index(all, pid_t, i))))
				attach_descendant(agents, g_array_index(all, pid_t, i));
			has_attached |= agents->attached->len > count;
		}
		with_descendants = has_attached;
	}
	return true;
}

void attachment_check(struct agents *agents)
{
	for (size_t i = 0; i < agents->processes->len; i++) {
		const struct agent_process *process = agents->processes->pdata[i];
		g_array_append_val(agents->attached, process->pid);
		if (!execs_is_under_way(agents, process->pid) &&
		    !mapped_agent_find(process->pid).base && permission_check(process->pid, NULL))
			agent_process_gap(
				process, GAP_PARTLY_RECORDED,
				"it went on to run another program, which was not recorded");
	}
}

/* Returns whether it had an agent of ours. */
static bool detach_if_ours(struct agents *agents, pid_t pid)
{
	struct mapped_agent agent = mapped_agent_find(pid);
	if (!agent.base || !mapped_agent_has_memory(&agent) || mapped_agent_recorder(&agent))
		return false;
	g_autoptr(GError) error = NULL;
	if (!detach(agent, &error) && mapped_agent_find(pid).base)
		recording_warn(
			agents->recording,
			"Process %d runs on unrecorded, but could not be restored: %s. Attaching to it again does that.",
			pid, error->message);
	return true;
}

void attachment_end(struct agents *agents)
{
	g_autoptr(GHashTable) tried = g_hash_table_new(NULL, NULL);
	/* Until its own code is restored, each can fork another that has our patches. */
	for (bool has_detached = agents->attached->len; has_detached;) {
		has_detached = false;
		proc_files_add_descendants(agents->attached);
		for (size_t i = 0; i < agents->attached->len; i++) {
			pid_t pid = g_array_index(agents->attached, pid_t, i);
			if (g_hash_table_add(tried, GINT_TO_POINTER(pid)))
				has_detached |= detach_if_ours(agents, pid);
		}
	}
	g_array_set_size(agents->attached, 0);
}
