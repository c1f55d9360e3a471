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
	g_autofree char *heritage = link_describe(&agents->link);
	agents->variables[1] = g_strconcat(AGENT_VARIABLE "=", heritage, NULL);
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
	const struct embedded_file agent = { "tally-agent", ".so", agent_object, agent_object_end };
	if (!link_init(&agents->link, recording, agent, error))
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
			"some threads got no timer and were not sampled, for ulimit -i or a seccomp filter");
	if (process->memory->is_stopped_by_filter)
		agent_process_gap(
			process, GAP_PARTLY_RECORDED,
			"its seccomp filter forbids even futex, mmap or munmap, so from there on neither it nor its children were recorded");
	if (!process->memory->has_started)
		agent_process_gap(
			process, GAP_UNRECORDED_PROCESS,
			"it could not map Tally's tables, as under a tight ulimit -v or a seccomp filter that forbids mremap");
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

/* Without memory in the reply, the process is left alone. */
static void admit(struct agents *agents, struct link_message *message)
{
	pid_t pid = message->pid;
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
		return;
	}

	uint32_t rows = agent_process_choose_rows(pid);
	struct pool_part part;
	struct agent_process *process =
		link_provide(&agents->link, message, agent_process_memory_size(rows), &part)
			? agent_process_new(agents->recording, pid, &agents->settings, rows, part)
			: NULL;
	if (!process) {
		message->reply.place.size = 0;
		g_autofree char *reason =
			g_strconcat("there is no room for its tables: ", g_strerror(errno), NULL);
		g_autofree char *name = proc_files_name(pid);
		warn_of_program(agents, GAP_UNRECORDED_PROCESS, name, reason);
		return;
	}
	process->row = link_enter_process(agents->recording, pid, parent);
	process->inherited_bytes = census_is_fork(census, pid) ? proc_files_memory(pid).data : 0;
	process->inner_pid = message->request.inner_pid;
	link_watch_process(&agents->link, message, process);
	code_list_hold_all(link_find_code(&agents->link, pid));
	g_ptr_array_add(agents->processes, process);
	if (agents->listener.begin)
		agents->listener.begin(agents->listener.context, process);
}

static void judge_exec(struct agents *agents, struct link_message *message)
{
	static const char *const reasons[] = {
		[OBSTACLE_HIDDEN] =
			"it can read neither the agent's file nor /proc, as under another root; mount /proc there, or set TMPDIR to a folder that it sees",
		[OBSTACLE_FILTER] = "its seccomp filter forbids the calls by which it would join",
	};
	uint64_t obstacle = message->request.words[0];
	if (obstacle && obstacle < G_N_ELEMENTS(reasons))
		warn_of_program(agents, GAP_UNRECORDED_PROCESS, message->text, reasons[obstacle]);
	else if (*message->text)
		message->reply.words[EXEC_IS_UNWELCOME] =
			judge(agents, message->text, message->pid) == UNSUITABLE_AND_HARMED;
}

static void give_mapping(struct agents *agents, struct agent_process *process,
			 struct link_message *message)
{
	const uint64_t *asked = message->request.words;
	struct code_list *code = link_find_code(&agents->link, process->pid);
	const struct proc_mapping *mapping = code_list_find(code, asked[0], asked[1]);
	if (!mapping && !code->is_certain)
		code_list_report_unknown(code, process->row);
	if (!mapping)
		return;
	struct module *module = code_list_hold_module(code, mapping);
	uint64_t *words = message->reply.words;
	words[MAPPING_START] = mapping->start;
	words[MAPPING_END] = mapping->end;
	words[MAPPING_OFFSET] = mapping->offset;
	words[MAPPING_FILE] = module ? agent_process_add_file(process, module, asked[2]) : 0;
}

static void give_rule(struct agent_process *process, struct link_message *message)
{
	const struct site *site = agent_process_site(process, message->request.words[0]);
	if (site)
		memcpy(message->reply.words, &(struct agent_rule){ site->rule, site->flags },
		       sizeof(struct agent_rule));
}

static void answer(struct agents *agents, struct link_message *message)
{
	uint32_t type = message->request.type;
	if (type == REQUEST_EXEC)
		judge_exec(agents, message);
	struct agent_process *process = link_find_process(&agents->link, message->pid);
	if (!process)
		return;
	agent_process_read_log(process);
	if (type == REQUEST_FILTERS)
		message->reply.filter_count =
			proc_files_identity(process->inner_pid == process->pid
						    ? (pid_t)message->request.words[0]
						    : process->pid)
				.filter_count;
	else if (type == REQUEST_MAPPING)
		give_mapping(agents, process, message);
	else if (type == REQUEST_RULE)
		give_rule(process, message);
	if (type >= REQUEST_EXEC)
		agent_process_update_names(process);
	if (type >= REQUEST_UNTOUCHED)
		agents->listener.serve(agents->listener.context, process, message);
	if (type == REQUEST_MARK || type == REQUEST_DUMP)
		recording_mark(agents->recording, message->text, process->row);
	const struct agents_observer *observer = agents->listener.observer;
	if (type == REQUEST_DUMP && observer)
		observer->dump(observer->context, process, message->text);
}

void agents_serve(struct agents *agents)
{
	struct epoll_event events[64];
	for (int i = epoll_wait(agents->link.events, events, G_N_ELEMENTS(events), 0); i-- > 0;) {
		struct agent_process *process = events[i].data.ptr;
		if (process) {
			process->has_ended = true;
			finish(agents, process);
		}
	}
	struct link_message message;
	for (int i = 0; i < MAX_REQUESTS_AT_ONCE && link_receive(&agents->link, &message); i++) {
		if (message.request.type == LINK_JOIN)
			admit(agents, &message);
		else
			answer(agents, &message);
		link_reply(&agents->link, &message);
	}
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
