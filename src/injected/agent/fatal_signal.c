#include "injected/agent/fatal_signal.h"

#include "injected/agent/hooks_signals.h"
#include "injected/agent/signal_stack.h"
#include "injected/agent/thread.h"
#include "injected/shared/member.h"

/* The C library keeps 32 and 33 for itself. */
#define NEVER_COVERED                                                                            \
	(SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGTSTP) | SIGNAL_BIT(SIGTTIN) | \
	 SIGNAL_BIT(SIGTTOU) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGURG) |  \
	 SIGNAL_BIT(SIGWINCH) | SIGNAL_BIT(32) | SIGNAL_BIT(33))
/* These come again when the handler returns. */
#define REPEATING_FAULTS \
	(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE))
#define FIRST_PID 1
#define SIGNAL_STATUS_BASE 128

/* A fork keeps these, as it keeps the kernel's actions. */
static bool is_started;
static bool is_for_life;
static struct signal_action covered[NSIG];
static int ending_pid;

static const struct signal_action default_action;

bool fatal_signal_is_started(void)
{
	return is_started;
}

bool fatal_signal_is_for_life(void)
{
	return is_for_life;
}

static bool can_end_by(int number)
{
	return system_may_call(rt_sigaction, number, &default_action, 0, SIGNAL_SET_SIZE) &&
	       system_may_call(getpid, 0) && system_may_call(gettid, 0) &&
	       system_may_call(tgkill, process.pid, process.pid, number) &&
	       system_may_call(rt_sigreturn, 0) && member_can_go_on();
}

static bool is_ignored_by(long pid, int number)
{
	return pid == FIRST_PID && !(SIGNAL_BIT(number) & REPEATING_FAULTS);
}

void fatal_signal_cover(int number)
{
	const struct signal_action ours = SIGNAL_OWN_ACTION(fatal_signal_handle);
	struct signal_action found = ours;
	if (!is_started || !process_is_recording() || SIGNAL_BIT(number) & NEVER_COVERED ||
	    is_ignored_by(process.pid, number) || !can_end_by(number) ||
	    signal_change_action(number, NULL, &found) || found.handler != SIG_DFL ||
	    !process_is_own())
		return;
	covered[number] = found;
	/* Another thread may have set an action meanwhile. */
	if (!signal_change_action(number, &ours, &found) && found.handler != SIG_DFL)
		signal_change_action(number, &found, NULL);
}

static void uncover(int number)
{
	struct signal_action found = { 0 };
	if (!signal_change_action(number, NULL, &found) &&
	    found.handler_with_context == fatal_signal_handle)
		signal_change_action(number, &covered[number], NULL);
}

struct signal_action fatal_signal_covered_action(int number)
{
	return covered[number];
}

void fatal_signal_start(void)
{
	bool is_first = !is_started;
	is_started = true;
	is_for_life = process.settings.features & AGENT_FOR_LIFE;
	if (is_first && is_for_life)
		hooks_signals_adopt_handlers();
	for (int number = 1; number < NSIG; number++)
		fatal_signal_cover(number);
}

void fatal_signal_start_thread(struct thread *thread)
{
	stack_t present = { 0 };
	if (is_for_life && !system_call(sigaltstack, NULL, &present) &&
	    present.ss_flags & SS_DISABLE)
		signal_stack_start(&thread->timer.signal_stack);
}

bool fatal_signal_is_allowed(void)
{
	for (int number = 1; is_started && number < NSIG; number++) {
		if (!(SIGNAL_BIT(number) & NEVER_COVERED) && !can_end_by(number))
			return false;
	}
	return true;
}

void fatal_signal_uncover_all(void)
{
	for (int number = 1; number < NSIG; number++)
		uncover(number);
}

void fatal_signal_enter_child(void)
{
	if (is_started && system_call(getpid, 0) == FIRST_PID)
		fatal_signal_uncover_all();
}

/* It takes no lock and no state of the thread, since the signal may have come inside the agent. */
static void ask_for_look(const ucontext_t *context, bool may_go_on)
{
	if (!process_is_recording() || !process_is_own())
		return;
	struct agent_asker asker = { .thread_pointer = thread_descriptor() };
	signal_describe_asker(context, &asker);
	member_ask(&(struct question){ .type = REQUEST_EXIT,
				       .words = { (uint64_t)&asker, may_go_on },
				       .may_take_long = true },
		   NULL);
}

/* These calls are made whatever we know of the filters, since there is no other way out. */
static void send_again(long pid, int number, const siginfo_t *signal)
{
	long tid = system_call_for_program(gettid, 0);
	if (system_call_for_program(rt_sigaction, number, &default_action, 0, SIGNAL_SET_SIZE) ||
	    ((!signal || system_call(rt_tgsigqueueinfo, pid, tid, number, signal)) &&
	     system_call_for_program(tgkill, pid, tid, number) &&
	     system_call_for_program(kill, pid, number)))
		system_call_for_program(exit_group, SIGNAL_STATUS_BASE + number);
}

static void wait_for_end(int pid)
{
	while (__atomic_load_n(&ending_pid, __ATOMIC_ACQUIRE) == pid)
		system_call(futex, &ending_pid, FUTEX_WAIT_PRIVATE, pid);
}

void fatal_signal_yield(void)
{
	if (__atomic_load_n(&ending_pid, __ATOMIC_RELAXED) && process_is_own())
		wait_for_end(process.pid);
}

void fatal_signal_handle(int number, siginfo_t *signal, void *argument)
{
	ucontext_t *context = argument;
	long pid = system_call_for_program(getpid, 0);
	/* A runtime that has asked the kernel for the old handler may call it as a function. */
	if ((uint64_t)signal_frame_around(context) !=
	    frame_callers_sp(THIS_FRAME) - CALL_PUSHED_SIZE) {
		uint64_t only = SIGNAL_BIT(number);
		send_again(pid, number, NULL);
		system_call(rt_sigprocmask, SIG_UNBLOCK, &only, 0, SIGNAL_SET_SIZE);
		return;
	}
	if (is_ignored_by(pid, number) || (pid == FIRST_PID && signal->si_code <= 0))
		return;
	/* A child of vfork() shares this word, and one of fork() has no recording to wait for. */
	if (pid == process.pid &&
	    __atomic_exchange_n(&ending_pid, (int)pid, __ATOMIC_ACQ_REL) == pid)
		wait_for_end((int)pid);
	ask_for_look(context, false);
	send_again(pid, number, signal);
	/* No other handler may come first, and the mask to return to may be from before a wait. */
	context->uc_sigmask.__val[0] = ~SIGNAL_BIT(number);
}

bool fatal_signal_needs_notice(int number, unsigned long flags)
{
	return is_for_life && (flags & SA_RESETHAND || number == SIGABRT);
}

void fatal_signal_notice(int number, const ucontext_t *context)
{
	if (!is_for_life)
		return;
	fatal_signal_cover(number);
	/* When the handler returns, abort() sets the default by a call that we do not see. */
	if (number == SIGABRT)
		ask_for_look(context, true);
}
