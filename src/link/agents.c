#include "link/agents.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "link/suitability.h"
#include "os/clock.h"
#include "os/embedded_file.h"
#include "os/proc_files.h"
#include "recording/census.h"

#define MAX_REQUESTS_AT_ONCE 256

extern const char agent_object[], agent_object_end[];

static bool needs_allocator(const struct agents *agents)
{
	return agents->settings.features & AGENT_HEAP;
}

static void warn_of_program(struct agents *agents, enum gap_kind kind, const char *program,
			    const char *reason)
{
	recording_warn_of_gap(agents->recording,
			      (struct gap){ .kind = kind, .subject = program, .reason = reason });
}

static enum suitability judge(struct agents *agents, const char *program, pid_t runner)
{
	void *known;
	if (g_hash_table_lookup_extended(agents->verdicts, program, NULL, &known))
		return GPOINTER_TO_INT(known);
	const char *reason;
	enum suitability verdict =
		suitability_of(program, runner, needs_allocator(agents), &reason);
	if (verdict != SUITABLE)
		warn_of_program(agents,
				verdict == SUITABLE_IN_PART ? GAP_PARTLY_RECORDED
							    : GAP_UNRECORDED_PROCESS,
				program, reason);
	/* A relative path can mean another file next time. */
	if (*program == '/' || !strchr(program, '/'))
		g_hash_table_insert(agents->verdicts, g_strdup(program), GINT_TO_POINTER(verdict));
	return verdict;
}

static void set_variables(struct agents *agents, const char *agent_path)
{
	/* Ours comes first, so that a preloaded allocator lies behind it. */
	const char *preloaded = g_getenv("LD_PRELOAD") ?: "";
	agents->variables = g_new0(char *, 3);
	agents->variables[0] =
		g_strconcat("LD_PRELOAD=", agent_path, *preloaded ? ":" : "", preloaded, NULL);
	agents->variables[1] =
		g_strdup_printf(AGENT_VARIABLE "=%.*s", (int)sizeof(struct link_keys),
				(const char *)&agents->link.keys);
}

bool agents_are_inherited(void)
{
	return g_getenv(AGENT_VARIABLE);
}

AUTO_DEFINE(agents)

struct agents *agents_new(struct recording *recording, const struct agent_settings *settings,
			  const struct agents_listener *listener, const char *program,
			  GError **error)
{
	AUTO(agents) agents = g_new0(struct agents, 1);
	agents->recording = recording;
	agents->settings = *settings;
	agents->listener = *listener;
	agents->processes = g_ptr_array_new_with_free_func((GDestroyNotify)agent_process_free);
	agents->verdicts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	if (!link_init(&agents->link, error))
		return NULL;
	if (agents_are_inherited()) {
		error_set(error, 0,
			  "cannot load the agent into %s: another recorder's is already preloaded",
			  program);
		return NULL;
	}
	const char *reason;
	enum suitability verdict =
		suitability_of(program, getpid(), needs_allocator(agents), &reason);
	if (verdict >= UNSUITABLE) {
		error_set(error, 0, "cannot record %s: %s", program, reason);
		return NULL;
	}
	if (verdict != SUITABLE)
		judge(agents, program, getpid());
	const struct embedded_file agent = { "tally-agent", ".so", agent_object, agent_object_end };
	g_autofree char *path = embedded_file_provide(&agent, error);
	if (!path)
		return NULL;
	set_variables(agents, path);
	return g_steal_pointer(&agents);
}

void agents_free(struct agents *agents)
{
	g_ptr_array_unref(agents->processes);
	g_hash_table_unref(agents->verdicts);
	g_strfreev(agents->variables);
	link_deinit(&agents->link);
	g_free(agents);
}

static void finish(struct agents *agents, struct agent_process *process)
{
	agent_process_read_log(process);
	agents->listener.finish(agents->listener.context, process);
	if (process->memory->threads_without_timer)
		agent_process_gap(
			process, GAP_PARTLY_RECORDED,
			"some threads got no timer and were not sampled; raise ulimit -i");
	if (process->memory->has_run_unannounced)
		agent_process_gap(
			process, GAP_PARTLY_RECORDED,
			"it could not reach the recorder, as from another network namespace, so what it started may not be recorded");
	int64_t dropped = (int64_t)MIN(process->memory->dropped, INT64_MAX);
	cost_add(&recording_change_run(agents->recording)->lost_samples, dropped);
	if (dropped && needs_allocator(agents))
		agent_process_gap(
			process, GAP_PARTLY_RECORDED,
			"the agent's tables were full, so some allocations were dropped, and count as lost");
	if (process->has_ended)
		tasks_exit(agents->recording->tasks, process->pid, clock_now());
	process->memory->is_stopped = true;
	link_forget_process(&agents->link, process->pid);
	g_ptr_array_remove_fast(agents->processes, process);
}

/* Returns the descriptor of the process's memory, or -1 to leave it alone. */
static int admit(struct agents *agents, pid_t pid, uint64_t address_space_limit,
		 struct agent_reply *reply)
{
	struct agent_process *before_exec = link_find_process(&agents->link, pid);
	const struct agent_process *origin =
		before_exec ?: link_find_process(&agents->link, proc_files_parent(pid));
	uint32_t parent = origin ? origin->row : 0;
	if (before_exec) {
		before_exec->has_ended = true;
		finish(agents, before_exec);
	}
	agents->joined_count++;
	struct census *census = agents->recording->census;
	const struct agents_observer *observer = agents->listener.observer;
	if (observer && !observer->wants(observer->context, pid)) {
		census_enroll(census, pid, 0);
		return -1;
	}

	int fd = -1;
	struct agent_process *process = agent_process_new(agents->recording, pid, &agents->settings,
							  address_space_limit, &fd);
	if (!process) {
		g_autofree char *reason =
			g_strconcat("there is no room for its tables: ", g_strerror(errno), NULL);
		g_autofree char *name = proc_files_name(pid);
		warn_of_program(agents, GAP_UNRECORDED_PROCESS, name, reason);
		return -1;
	}
	process->row = link_enter_process(agents->recording, pid, parent);
	process->inherited_bytes = census_is_fork(census, pid) ? proc_files_memory(pid).data : 0;
	process->pidfd = link_watch_process(&agents->link, pid, process);
	g_ptr_array_add(agents->processes, process);
	reply->memory_size = process->memory_size;
	return fd;
}

static void answer(struct agents *agents, pid_t pid, const struct link_request *request,
		   const char *text, struct agent_reply *reply)
{
	if (request->type == REQUEST_EXEC && request->words[0])
		warn_of_program(
			agents, GAP_UNRECORDED_PROCESS, text,
			"it cannot read the agent's file, as under another root; set TMPDIR to a folder that it sees");
	else if (request->type == REQUEST_EXEC && *text)
		reply->is_unwelcome = judge(agents, text, pid) == UNSUITABLE_AND_HARMED;
	struct agent_process *process = link_find_process(&agents->link, pid);
	if (!process)
		return;
	agent_process_read_log(process);
	const struct site *site = request->type == REQUEST_RULE
					  ? agent_process_site(process, request->words[0])
					  : NULL;
	if (site) {
		reply->rule = site->rule;
		reply->frame_flags = site->flags;
	} else if (request->type >= REQUEST_EXEC) {
		agent_process_update_names(process);
		agents->listener.serve(agents->listener.context, process, request);
	}
	if (request->type == REQUEST_MARK || request->type == REQUEST_DUMP)
		recording_mark(agents->recording, text, process->row);
	const struct agents_observer *observer = agents->listener.observer;
	if (request->type == REQUEST_DUMP && observer)
		observer->dump(observer->context, process, text);
}

static bool serve_request(struct agents *agents)
{
	struct link_message message;
	if (!link_receive(&agents->link, &message))
		return false;
	pid_t pid = message.sender.credentials.pid;
	struct agent_reply reply = { 0 };
	int fd = -1;
	if (message.request.type == REQUEST_JOIN)
		fd = admit(agents, pid, message.request.words[0], &reply);
	else
		answer(agents, pid, &message.request, message.text, &reply);
	link_reply(&agents->link, &message, &reply, sizeof(reply), fd);
	return true;
}

void agents_serve(struct agents *agents)
{
	struct epoll_event events[64];
	int count = epoll_wait(agents->link.events, events, G_N_ELEMENTS(events), 0);
	bool has_requests = false;
	for (int i = 0; i < count; i++) {
		struct agent_process *process = events[i].data.ptr;
		has_requests |= !process;
		if (process) {
			process->has_ended = true;
			finish(agents, process);
		}
	}
	for (int i = 0; has_requests && i < MAX_REQUESTS_AT_ONCE; i++)
		has_requests = serve_request(agents);
}

void agents_stop(struct agents *agents)
{
	agents_serve(agents);
	link_hang_up(&agents->link);
	while (agents->processes->len)
		finish(agents, agents->processes->pdata[0]);
	if (!agents->joined_count)
		warn_of_program(agents, GAP_UNRECORDED_PROCESS, "The command",
				"it never loaded the agent, or could not reach the recorder");
}
