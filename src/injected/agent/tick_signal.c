#include "injected/agent/tick_signal.h"

#include "injected/agent/session.h"
#include "injected/agent/timer.h"

/* A recorder that attaches sets these, and installs `tick_action`. */
bool has_tick_handler;
struct signal_action tick_displaced_action;

bool tick_signal_is_taken(void)
{
	return has_tick_handler;
}

bool tick_signal_has_ended_wait(const ucontext_t *context)
{
	return context->uc_sigmask.__val[0] & TICK_BIT &&
	       signal_system_call_result(context) == -EINTR && signal_follows_system_call(context);
}

static void pass_on(siginfo_t *signal, void *context)
{
	if (tick_displaced_action.handler == SIG_DFL) {
		signal_change_action(TICK_SIGNAL, &tick_displaced_action, NULL);
		long pid = system_call(getpid, 0);
		system_call(kill, pid, TICK_SIGNAL);
	} else if (tick_displaced_action.handler != SIG_IGN) {
		tick_displaced_action.handler_with_context(TICK_SIGNAL, signal, context);
	}
}

static void handle_signal(int number, siginfo_t *signal, void *argument)
{
	ucontext_t *context = argument;
	if (signal->si_code != SI_TIMER) {
		pass_on(signal, context);
		return;
	}
	/* A runtime that does without the C library may have replaced our thread-local storage. */
	if ((uint64_t)signal->si_ptr != tick_signal_value())
		return;
	uint32_t session = session_current();
	if (!session_enter(session) || !session ||
	    !timer_take_tick(1 + signal->si_overrun, context))
		system_call(timer_delete, signal->si_timerid);
	session_leave();
	/* The tick was pending when the wait began, so all of its timeout is left. */
	if (tick_signal_has_ended_wait(context))
		signal_restart_wait(context);
}

const struct signal_action tick_action = SIGNAL_OWN_ACTION(handle_signal);

bool tick_signal_take(void)
{
	struct signal_action current = tick_action;
	if (signal_change_action(TICK_SIGNAL, NULL, &current) ||
	    current.handler == tick_action.handler)
		return has_tick_handler;
	tick_displaced_action = current;
	has_tick_handler |= !signal_change_action(TICK_SIGNAL, &tick_action, NULL);
	return has_tick_handler;
}

long tick_signal_change_action(const struct signal_action *action, struct signal_action *old)
{
	struct signal_action before = tick_displaced_action;
	struct signal_action wanted = action ? *action : before;
	long failure = signal_change_action(TICK_SIGNAL, NULL, old);
	if (failure)
		return failure;
	/* A child of vfork() that resets all signals must leave its parent's as they are. */
	if (!process_is_recording() || process_is_own())
		tick_displaced_action = wanted;
	if (old)
		*old = before;
	return 0;
}
