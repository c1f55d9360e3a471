#include "link/trace/remote_calls.h"

#include <errno.h>
#include <linux/rseq.h>

#include "link/trace/spare_code.h"
#include "os/clock.h"
#include "os/proc_files.h"

#define PATIENCE (2 * NS_PER_SECOND)
#define MAX_SIGNALS_IN_A_ROW 1000
#define GET_RSEQ_CONFIGURATION 0x420f

/* The kernel would abort such a sequence as the thread resumes, but not after our calls. */
static void abort_restartable_sequence(struct tracee *thread)
{
	uint64_t configuration[3] = { 0 };
	uint64_t address;
	struct rseq_cs sequence;
	if (syscall(SYS_ptrace, GET_RSEQ_CONFIGURATION, thread->tid, sizeof(configuration),
		    configuration) > 0 &&
	    proc_files_read_memory(thread->tid, *configuration + offsetof(struct rseq, rseq_cs),
				   &address, sizeof(address)) &&
	    proc_files_read_memory(thread->tid, address, &sequence, sizeof(sequence)) &&
	    tracee_pc(thread) - sequence.start_ip < sequence.post_commit_offset)
		tracee_set_pc(thread, sequence.abort_ip);
}

static void clear_place(const struct remote_calls *calls)
{
	const struct machine_code zeros = { 0 };
	if (calls->place)
		proc_files_write_memory(calls->pid, calls->place, zeros.bytes, calls->size);
}

/* No thread may be at the present one, which is kept if it will do. */
static bool find_place(struct remote_calls *calls)
{
	calls->excursion.thread = calls->thread;
	size_t size = excursion_code_size(&calls->excursion);
	uint64_t home = excursion_home(&calls->excursion);
	if (calls->place && size <= calls->size && spare_code_is_near(calls->place, home))
		return true;
	clear_place(calls);
	calls->size = size;
	calls->place = spare_code_find(calls->pid, size, home);
	if (!calls->place && home)
		calls->place = spare_code_find(calls->pid, size, 0);
	return calls->place;
}

bool remote_calls_init(struct remote_calls *calls, const struct frozen_threads *threads,
		       const struct filters *seccomp, GError **error)
{
	*calls = (struct remote_calls){ .pid = threads->pid, .seccomp = seccomp };
	for (size_t i = 0; i < threads->all->len && !calls->thread; i++) {
		if (frozen_thread_at(threads, i)->is_stopped)
			calls->thread = frozen_thread_at(threads, i);
	}
	if (!calls->thread)
		return error_set(error, EAGAIN, "none of its threads has stopped");
	const char *obstacle = excursion_obstacle(calls->thread);
	if (obstacle)
		return error_set(error, 0, "%s", obstacle);
	return find_place(calls) || error_set(error, 0, "its code has no room for a system call");
}

static void forget_excursion(struct remote_calls *calls)
{
	g_clear_pointer(&calls->excursion.vectors, g_byte_array_unref);
	g_clear_pointer(&calls->excursion.covered, g_byte_array_unref);
	calls->excursion = (struct excursion){ .thread = calls->thread };
}

/* From the end of a call, or from a signal that came on the way to one. */
static bool come_back(struct remote_calls *calls, int signal)
{
	calls->is_away = false;
	return excursion_end(&calls->excursion, !signal) &&
	       tracee_interrupt_again(calls->thread, signal);
}

static bool finish_with_thread(struct remote_calls *calls)
{
	if (calls->is_away && calls->excursion.holds_signals)
		REMOTE_CALL(calls, gettid, (long)*tracee_argument(calls->thread, 0));
	return calls->place && (!calls->is_away || come_back(calls, 0));
}

void remote_calls_deinit(struct remote_calls *calls)
{
	if (calls->place && finish_with_thread(calls))
		clear_place(calls);
	forget_excursion(calls);
}

bool remote_calls_switch(struct remote_calls *calls, struct tracee *thread)
{
	if (thread != calls->thread && calls->place && !finish_with_thread(calls))
		calls->place = 0;
	calls->is_away &= thread == calls->thread;
	calls->thread = thread;
	/* One that has not come back may still need the instructions. */
	if (!calls->place)
		find_place(calls);
	return calls->place && thread->is_stopped;
}

/* Job control may stop it on the way, and does so again once we let go. */
static enum tracee_stop run_to_next_stop(struct tracee *thread)
{
	enum tracee_stop stop = STOP_INTERRUPT;
	while (stop == STOP_INTERRUPT) {
		ptrace(PTRACE_SYSCALL, thread->tid, 0, 0);
		stop = tracee_wait(thread, clock_now() + PATIENCE);
	}
	return stop;
}

/* The call is interrupted again as it starts. A signal may come first. */
static bool show_restart(struct tracee *thread)
{
	enum tracee_stop stop = STOP_SIGNAL;
	for (int i = 0;
	     i < MAX_SIGNALS_IN_A_ROW && stop == STOP_SIGNAL && excursion_needs_restart(thread);
	     i++) {
		stop = run_to_next_stop(thread);
		if (!tracee_interrupt_again(thread, stop == STOP_SIGNAL ? thread->signal : 0))
			return false;
	}
	return true;
}

static bool leave(struct remote_calls *calls)
{
	if (!show_restart(calls->thread) || excursion_obstacle(calls->thread))
		return false;
	abort_restartable_sequence(calls->thread);
	forget_excursion(calls);
	excursion_begin(&calls->excursion, calls->seccomp);
	if (!find_place(calls))
		return false;
	struct machine_code code = { .address = calls->place };
	return calls->is_away =
		       excursion_make_code(&calls->excursion, &code) &&
		       proc_files_write_memory(calls->pid, calls->place, code.bytes, code.size);
}

long remote_calls_make(struct remote_calls *calls, long number, const long arguments[6])
{
	if (!filters_allow_at(calls->seccomp, number, arguments,
			      calls->place + CODE_SYSTEM_CALL_SIZE))
		return -ENOSYS;
	struct tracee *thread = calls->thread;
	for (int i = 0; i < MAX_SIGNALS_IN_A_ROW; i++) {
		if (!calls->place || (!calls->is_away && !leave(calls)))
			return -EIO;
		excursion_set_call(&calls->excursion, calls->place, number, arguments);
		enum tracee_stop stop = run_to_next_stop(thread);
		struct tracee after = { .tid = thread->tid };
		if (stop == STOP_SYSTEM_CALL && run_to_next_stop(thread) == STOP_SYSTEM_CALL &&
		    tracee_load_registers(&after))
			return tracee_result(&after);
		if (stop != STOP_SIGNAL || !come_back(calls, thread->signal))
			break;
	}
	/* The thread finds its way back by itself, so the instructions must stay. */
	calls->place = 0;
	thread->is_stopped = false;
	return -ESRCH;
}
