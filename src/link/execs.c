#include "link/execs.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "link/injection.h"
#include "link/suitability.h"
#include "link/trace/exec_watch.h"
#include "link/trace/permission.h"
#include "os/proc_files.h"
#include "os/proc_status.h"

struct awaited_exec {
	struct agents *agents;
	char *program;
	struct filters *seccomp;
	struct exec_watch *watch;
};

static void free_awaited(void *pointer)
{
	struct awaited_exec *awaited = pointer;
	exec_watch_free(awaited->watch);
	g_free(awaited->program);
	g_free(awaited->seccomp);
	g_free(awaited);
}

GPtrArray *execs_new_list(void)
{
	return g_ptr_array_new_with_free_func(free_awaited);
}

void execs_warn_of_program(struct agents *agents, enum gap_kind kind, const char *program,
			   const char *reason)
{
	recording_warn_of_gap(agents->recording,
			      (struct gap){ .kind = kind, .subject = program, .reason = reason });
}

static bool needs_allocator(const struct agents *agents)
{
	return agents->settings.features & AGENT_HEAP;
}

static enum suitability judge(struct agents *agents, const char *program, pid_t runner)
{
	void *known;
	if (g_hash_table_lookup_extended(agents->verdicts, program, NULL, &known))
		return GPOINTER_TO_INT(known);
	const char *reason;
	enum suitability verdict =
		suitability_of(program, runner, needs_allocator(agents), &reason);
	if (verdict == SUITABLE_IN_PART || verdict >= UNSUITABLE)
		execs_warn_of_program(agents,
				      verdict == SUITABLE_IN_PART ? GAP_PARTLY_RECORDED
								  : GAP_UNRECORDED_PROCESS,
				      program, reason);
	/* A relative path can mean another file next time. */
	if (verdict != NOT_FOUND && (*program == '/' || !strchr(program, '/')))
		g_hash_table_insert(agents->verdicts, g_strdup(program), GINT_TO_POINTER(verdict));
	return verdict;
}

/* `seccomp` is where the asking agent keeps them, or 0. */
static bool await(struct agents *agents, pid_t pid, pid_t tid, const char *program,
		  uint64_t seccomp, GError **error)
{
	struct exec_watch *watch = exec_watch_new(pid, tid, agents->link.bell);
	if (!watch)
		return permission_explain(pid, errno, error);
	struct awaited_exec *awaited = g_new(struct awaited_exec, 1);
	*awaited = (struct awaited_exec){ .agents = agents,
					  .program = g_strdup(program),
					  .seccomp = g_new0(struct filters, 1),
					  .watch = watch };
	if (seccomp)
		mapped_agent_read_filters(pid, seccomp, awaited->seccomp);
	g_ptr_array_add(agents->awaited_execs, awaited);
	return true;
}

bool execs_expect_command(struct agents *agents, const char *program, pid_t child, GError **error)
{
	const char *reason;
	enum suitability verdict =
		suitability_of(program, getpid(), needs_allocator(agents), &reason);
	if (verdict >= UNSUITABLE)
		return error_set(error, 0, "cannot record %s: %s", program, reason);
	if (verdict == SUITABLE_IN_PART)
		judge(agents, program, getpid());
	if (!suitability_needs_mapping(verdict) || await(agents, child, child, program, 0, error))
		return true;
	g_prefix_error(error, "cannot record %s: %s, which takes ptrace, and ", program, reason);
	return false;
}

/* An earlier exec of the thread has failed. A program that is setuid must not start traced. */
static void forget_thread(struct agents *agents, pid_t tid)
{
	for (size_t i = agents->awaited_execs->len; i--;) {
		if (exec_watch_traces(
			    ((struct awaited_exec *)agents->awaited_execs->pdata[i])->watch, tid))
			g_ptr_array_remove_index_fast(agents->awaited_execs, i);
	}
}

static bool is_own_program(pid_t pid, const char *path)
{
	g_autofree char *own = g_strdup_printf("/proc/%d/exe", pid);
	g_autofree char *next =
		g_strdup_printf("/proc/%d/%s/%s", pid, *path == '/' ? "root" : "cwd", path);
	struct stat left, right;
	return !stat(own, &left) && !stat(next, &right) && left.st_dev == right.st_dev &&
	       left.st_ino == right.st_ino;
}

/* A pool starts many at once. Each waits at its exec, and so runs no code before its turn. */
static void follow_into_own_program(struct agents *agents, const struct link_message *message)
{
	const uint64_t *words = message->request.words;
	const char *reason;
	g_autofree char *own = g_strdup_printf("/proc/%d/exe", message->pid);
	bool is_wanted = is_own_program(message->pid, message->text) &&
			 suitability_of(own, getpid(), false, &reason) < UNSUITABLE;
	if (!is_wanted && !agents->awaited_execs->len)
		return;
	pid_t tid = proc_files_find_thread(message->pid, (pid_t)words[1]);
	forget_thread(agents, tid);
	if (is_wanted)
		await(agents, message->pid, tid, message->text, words[2], NULL);
}

void execs_judge(struct agents *agents, struct link_message *message)
{
	static const char *const reasons[] = {
		[OBSTACLE_HIDDEN] =
			"it can read neither the agent's file nor /proc, as under another root; mount /proc there, or set TMPDIR to a folder that it sees",
		[OBSTACLE_FILTER] = "its seccomp filter forbids the calls by which it would join",
	};
	const uint64_t *words = message->request.words;
	if (agents->listener.update_tasks) {
		follow_into_own_program(agents, message);
		return;
	}
	bool is_mapped = words[0] == OBSTACLE_NO_PRELOAD;
	if (words[0] && words[0] < G_N_ELEMENTS(reasons))
		execs_warn_of_program(agents, GAP_UNRECORDED_PROCESS, message->text,
				      reasons[words[0]]);
	if ((words[0] && !is_mapped) || (!*message->text && !is_mapped))
		return;
	/* The system call searches no PATH. */
	g_autofree char *program =
		g_strconcat(is_mapped && *message->text != '/' ? "./" : "", message->text, NULL);
	enum suitability verdict = *message->text ? judge(agents, program, message->pid) : SUITABLE;
	message->reply.words[EXEC_IS_UNWELCOME] =
		verdict == UNSUITABLE_AND_HARMED || verdict == SUITABLE_WITHOUT_PRELOAD;
	bool needs_watch = suitability_needs_mapping(verdict) ||
			   (is_mapped && verdict != NOT_FOUND && verdict != UNSUITABLE);
	if (!needs_watch && !agents->awaited_execs->len)
		return;
	pid_t tid = proc_files_find_thread(message->pid, (pid_t)words[1]);
	forget_thread(agents, tid);
	g_autoptr(GError) error = NULL;
	if (needs_watch && !await(agents, message->pid, tid, program, words[2], &error)) {
		g_prefix_error(&error, "entering it takes ptrace, and ");
		execs_warn_of_program(agents, GAP_UNRECORDED_PROCESS, program, error->message);
	}
}

/* Where the new program's environment names the preloaded agent, or 0. */
static uint64_t find_preload(const struct agents *agents, pid_t pid, bool *has_variable)
{
	size_t size = 0;
	g_autofree char *all = agents->path ? proc_files_read(pid, "environ", &size) : NULL;
	uint64_t address = 0;
	struct proc_status status = { 0 };
	proc_status_read(pid, &status);
	*has_variable = false;
	for (size_t at = 0; all && at < size; at += strlen(all + at) + 1) {
		const char *path = g_str_has_prefix(all + at, "LD_PRELOAD=")
					   ? strstr(all + at, agents->path)
					   : NULL;
		if (path)
			address = status.start_of_environment + (path - all);
		*has_variable |= g_str_has_prefix(all + at, AGENT_VARIABLE "=");
	}
	return address;
}

static bool can_load_agent(const struct awaited_exec *awaited, pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/root%s", pid, awaited->agents->path);
	return !access(path, R_OK) && !awaited->seccomp->count;
}

static void enter(void *context, struct frozen_threads *threads)
{
	struct awaited_exec *awaited = context;
	struct agents *agents = awaited->agents;
	pid_t pid = threads->pid;
	const char *reason;
	g_autofree char *file = g_strdup_printf("/proc/%d/exe", pid);
	enum suitability verdict = suitability_of(file, getpid(), false, &reason);
	bool has_variable;
	uint64_t preload =
		verdict == SUITABLE_IF_MAPPED ? 0 : find_preload(agents, pid, &has_variable);
	if (preload && verdict == SUITABLE && has_variable && can_load_agent(awaited, pid))
		return;
	/* To a loader these are empty entries. */
	g_autofree char *blank = preload ? g_strnfill(strlen(agents->path), ':') : NULL;
	if (blank)
		proc_files_write_memory(pid, preload, blank, strlen(blank));
	g_autoptr(GError) error = NULL;
	if (verdict >= UNSUITABLE)
		return;
	if (injection_run(agents, threads, INJECT_AT_EXEC, awaited->seccomp, &error))
		link_open_mailboxes(&agents->link);
	else if (proc_files_memory(pid).resident && !agents->listener.update_tasks)
		execs_warn_of_program(agents, GAP_UNRECORDED_PROCESS, awaited->program,
				      error->message);
}

void execs_serve(struct agents *agents)
{
	for (size_t i = agents->awaited_execs->len; i--;) {
		struct awaited_exec *awaited = agents->awaited_execs->pdata[i];
		if (exec_watch_serve(awaited->watch, enter, awaited))
			g_ptr_array_remove_index_fast(agents->awaited_execs, i);
	}
}

bool execs_is_under_way(const struct agents *agents, pid_t pid)
{
	for (size_t i = 0; i < agents->awaited_execs->len; i++) {
		const struct awaited_exec *awaited = agents->awaited_execs->pdata[i];
		if (exec_watch_is_for(awaited->watch, pid))
			return true;
	}
	return false;
}
