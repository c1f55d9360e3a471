#include "link/trace/tracee.h"

#include <glib.h>
#include <sys/wait.h>

#include "injected/agent/signal_layout.h"
#include "os/clock.h"
#include "os/proc_files.h"

#define SYSTEM_CALL_TRAP (SIGTRAP | 0x80)
#define SHORTEST_PAUSE_US 5
#define LONGEST_PAUSE_US 1000
#define MAX_PEEKED_SIGNALS 8
#define PATIENCE (2 * NS_PER_SECOND)

static enum tracee_stop kind_of(const siginfo_t *stop)
{
	if (stop->si_code == SYSTEM_CALL_TRAP)
		return STOP_SYSTEM_CALL;
	int event = stop->si_code > 0 ? stop->si_code >> 8 : 0;
	if (event == PTRACE_EVENT_EXEC)
		return STOP_EXEC;
	if (event == PTRACE_EVENT_VFORK)
		return STOP_VFORK;
	return event == PTRACE_EVENT_STOP ? STOP_INTERRUPT : STOP_SIGNAL;
}

/* The end of a first thread is reported only after all others'. */
static bool has_ended(pid_t tid, bool is_overdue)
{
	siginfo_t end = { 0 };
	if (waitid(P_PID, tid, &end, WEXITED | WNOHANG | WNOWAIT | __WALL))
		return true;
	return end.si_pid ? end.si_code != CLD_TRAPPED : is_overdue && proc_files_state(tid) == 'Z';
}

enum tracee_stop tracee_wait(struct tracee *tracee, int64_t deadline)
{
	for (int pause = SHORTEST_PAUSE_US;; pause = MIN(pause * 3 / 2, LONGEST_PAUSE_US)) {
		siginfo_t stop;
		if (!ptrace(PTRACE_GETSIGINFO, tracee->tid, 0, &stop)) {
			tracee->signal = stop.si_signo;
			return kind_of(&stop);
		}
		bool is_late = clock_now() >= deadline;
		if (has_ended(tracee->tid, is_late || pause == LONGEST_PAUSE_US))
			return STOP_ENDED;
		if (is_late)
			return STOP_NONE;
		g_usleep(pause);
	}
}

static bool has_got_tick(const struct tracee *tracee)
{
	siginfo_t stop;
	return !ptrace(PTRACE_GETSIGINFO, tracee->tid, 0, &stop) && stop.si_code == SI_TIMER;
}

static void go_to_interrupt(struct tracee *tracee, int signal)
{
	if (signal == TICK_SIGNAL && has_got_tick(tracee))
		signal = 0;
	if (signal)
		tracee_expect_signal(tracee, signal);
	tracee->is_stopped = false;
	ptrace(PTRACE_INTERRUPT, tracee->tid, 0, 0);
	ptrace(PTRACE_CONT, tracee->tid, 0, signal);
}

enum tracee_stop tracee_settle(struct tracee *tracee, int64_t deadline)
{
	enum tracee_stop stop;
	while ((stop = tracee_wait(tracee, deadline)) > STOP_INTERRUPT)
		go_to_interrupt(tracee, stop == STOP_SIGNAL ? tracee->signal : 0);
	tracee->is_stopped = stop == STOP_INTERRUPT && tracee_load_registers(tracee);
	return stop == STOP_INTERRUPT && !tracee->is_stopped ? STOP_ENDED : stop;
}

bool tracee_interrupt_again(struct tracee *tracee, int signal)
{
	go_to_interrupt(tracee, signal);
	return tracee_settle(tracee, clock_now() + PATIENCE) == STOP_INTERRUPT;
}

static bool is_tick_due(const struct tracee *tracee)
{
	siginfo_t pending[MAX_PEEKED_SIGNALS];
	struct __ptrace_peeksiginfo_args wanted = { .nr = G_N_ELEMENTS(pending) };
	uint64_t blocked = 0;
	for (long i = ptrace(PTRACE_PEEKSIGINFO, tracee->tid, &wanted, pending); i-- > 0;) {
		if (pending[i].si_signo == TICK_SIGNAL && pending[i].si_code == SI_TIMER)
			return !ptrace(PTRACE_GETSIGMASK, tracee->tid, sizeof(blocked), &blocked) &&
			       !(blocked & TICK_BIT);
	}
	return false;
}

static bool has_pending_signal(const struct tracee *tracee)
{
	siginfo_t pending;
	struct __ptrace_peeksiginfo_args own = { .nr = 1 };
	struct __ptrace_peeksiginfo_args shared = { .flags = PTRACE_PEEKSIGINFO_SHARED, .nr = 1 };
	return ptrace(PTRACE_PEEKSIGINFO, tracee->tid, &own, &pending) > 0 ||
	       ptrace(PTRACE_PEEKSIGINFO, tracee->tid, &shared, &pending) > 0;
}

bool tracee_take_signals(struct tracee *tracee)
{
	if (tracee_restarted_call(tracee) < 0 ||
	    !(is_tick_due(tracee) ||
	      (tracee->restart == RESTART_UNLESS_HANDLED && has_pending_signal(tracee))))
		return false;
	/* If no signal comes after all, the next stop is at the call. */
	ptrace(PTRACE_SYSCALL, tracee->tid, 0, 0);
	tracee_settle(tracee, clock_now() + PATIENCE);
	return true;
}

bool tracee_is_unchanged(const struct tracee *tracee)
{
	struct tracee now = *tracee;
	return tracee_load_registers(&now) && tracee_pc(&now) == tracee_pc(tracee) &&
	       tracee_sp(&now) == tracee_sp(tracee);
}
