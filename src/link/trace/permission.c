#include "link/trace/permission.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <string.h>
#include <unistd.h>

#include "link/trace/tracer.h"
#include "os/advice.h"
#include "os/clock.h"
#include "os/proc_files.h"
#include "os/proc_status.h"

#define MAX_GENERATIONS 256
/* A busy machine may take its time even to end one. */
#define TRACER_PATIENCE ((TRACER_MAX_LIFE + 3) * NS_PER_SECOND)
#define TRACER_INTERVAL_US 2000

static int64_t status_number(pid_t pid, const char *name)
{
	g_autofree char *status = proc_files_read(pid, "status", NULL);
	g_autofree char *label = g_strconcat("\n", name, ":", NULL);
	const char *line = status ? strstr(status, label) : NULL;
	return line ? g_ascii_strtoll(line + strlen(label), NULL, 10) : 0;
}

static int yama_scope(void)
{
	g_autofree char *text = NULL;
	return g_file_get_contents("/proc/sys/kernel/yama/ptrace_scope", &text, NULL, NULL)
		       ? (int)g_ascii_strtoll(text, NULL, 10)
		       : 0;
}

static pid_t other_tracer_of(pid_t tid)
{
	pid_t tracer = (pid_t)status_number(tid, "TracerPid");
	return tracer == gettid() ? 0 : tracer;
}

void permission_await_tracers(pid_t tid)
{
	int64_t deadline = clock_now() + TRACER_PATIENCE;
	for (pid_t tracer; (tracer = other_tracer_of(tid)) && clock_now() < deadline;
	     g_usleep(TRACER_INTERVAL_US)) {
		if (!tracer_is_tallys(tracer) && other_tracer_of(tid) == tracer)
			return;
	}
}

static bool is_free_of_tracers(pid_t pid, GError **error)
{
	pid_t tracer = other_tracer_of(pid);
	if (!tracer)
		return true;
	if (tracer_is_tallys(tracer))
		return error_set(error, EBUSY,
				 "another tally holds it (process %d); end that first",
				 (int)status_number(tracer, "Tgid"));
	g_autofree char *name = proc_files_name(tracer);
	return error_set(error, EBUSY, "a debugger has it, %s (process %d); detach that first",
			 name ?: "another", tracer);
}

bool permission_explain(pid_t pid, int cause, GError **error)
{
	if (!proc_files_state(pid))
		return error_set(error, ESRCH, "there is no such process");
	if (!is_free_of_tracers(pid, error))
		return false;
	if (geteuid() && proc_files_user(pid) != geteuid())
		return error_set(error, EPERM, "it is another user's; run tally as root");
	int scope = yama_scope();
	if (scope >= 3)
		return error_set(error, EPERM,
				 ADVICE_NO_TRACING
				 " (kernel.yama.ptrace_scope is 3); start the program under tally");
	if (scope && geteuid())
		return error_set(
			error, EPERM,
			ADVICE_YAMA
			" (kernel.yama.ptrace_scope is %d); run tally as root, or set that to 0",
			scope);
	int memory = proc_files_open(pid, "mem");
	if (memory >= 0)
		close(memory);
	if (memory >= 0 && status_number(getpid(), "Seccomp"))
		return error_set(
			error, EPERM,
			"the seccomp filter that tally runs under forbids ptrace; " ADVICE_SANDBOX
			", or allow ptrace there");
	if (geteuid())
		return error_set(
			error, EPERM,
			"it has privileges, or has forbidden tracing (PR_SET_DUMPABLE); run tally as root");
	return error_set(error, EPERM,
			 "tracing it is refused (%s); tally needs " ADVICE_PTRACE
			 ", which a container gets with --cap-add SYS_PTRACE",
			 g_strerror(cause));
}

bool permission_check(pid_t pid, GError **error)
{
	struct proc_status status;
	if (!proc_status_read(pid, &status) || (status.is_ending && status.thread_count <= 1))
		return error_set(error, ESRCH, "there is no such process");
	pid_t group = (pid_t)status_number(pid, "Tgid");
	if (group != pid)
		return error_set(error, 0, "it is a thread; give its process, %d", group);
	if (status.state == 'Z')
		return error_set(
			error, 0,
			"its first thread has ended, so the kernel does not show its memory");
	if (!is_free_of_tracers(pid, error))
		return false;
	if (status.state == 'T')
		return error_set(error, EBUSY, "it is stopped; continue it with kill -CONT %d",
				 pid);
	if (status.is_kernels)
		return error_set(error, 0, "it is a thread of the kernel, and can take no agent");
	int memory = proc_files_open(pid, "mem");
	return memory >= 0 ? !close(memory) : permission_explain(pid, errno, error);
}

static bool has_filter(const struct filters *seccomp, const struct sock_filter *program,
		       uint32_t length)
{
	for (uint64_t at = 0; at < seccomp->length;
	     at += 1 + (uint64_t)seccomp->instructions[at].k) {
		if (seccomp->instructions[at].k == length && at + 1 + length <= seccomp->length &&
		    !memcmp(&seccomp->instructions[at + 1], program, length * sizeof(*program)))
			return true;
	}
	return false;
}

/* Needs CAP_SYS_ADMIN, and fails in strict mode. */
static bool read_from_kernel(pid_t tid, struct filters *seccomp)
{
	struct sock_filter program[BPF_MAXINSNS];
	for (size_t index = 0;; index++) {
		long length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, index, program);
		if (length <= 0)
			return index && errno == ENOENT;
		if (!has_filter(seccomp, program, length) &&
		    !filters_append(seccomp, program, length))
			return false;
	}
}

/* Before Linux 5.9 the kernel does not count them. */
static int64_t count_filters(pid_t tid)
{
	return status_number(tid, "Seccomp_filters") ?: status_number(tid, "Seccomp") != 0;
}

static bool is_ancestor(pid_t ancestor, pid_t pid)
{
	for (int i = 0; i < MAX_GENERATIONS && pid && pid != ancestor; i++)
		pid = proc_files_parent(pid);
	return pid == ancestor;
}

/* A container's runtime gives the same filters to its first process and to all that enter later. */
static int64_t count_shared_filters(pid_t pid)
{
	pid_t common = getpid();
	for (int i = 0; i < MAX_GENERATIONS && common && !is_ancestor(common, pid); i++)
		common = proc_files_parent(common);
	return MIN(count_filters(getpid()), count_filters(common ?: 1));
}

bool permission_read_filters(const struct frozen_threads *threads, struct filters *seccomp,
			     GError **error)
{
	int64_t known_count = seccomp->count;
	int64_t shared_count = -1;
	for (size_t i = 0; i < threads->all->len; i++) {
		const struct tracee *thread = frozen_thread_at(threads, i);
		int64_t mode = status_number(thread->tid, "Seccomp");
		if (mode == SECCOMP_MODE_STRICT)
			return error_set(
				error, EPERM,
				"it is in seccomp's strict mode, where any call of ours would kill it");
		if (!mode || (thread->is_stopped && read_from_kernel(thread->tid, seccomp)))
			continue;
		if (shared_count < 0)
			shared_count = count_shared_filters(threads->pid);
		if (count_filters(thread->tid) > shared_count + known_count)
			return error_set(
				error, thread->is_stopped ? EPERM : EAGAIN,
				"it has a seccomp filter that might kill it for a call of ours, and only root outside a sandbox can read that; run tally so, or start the program under tally");
	}
	return true;
}
