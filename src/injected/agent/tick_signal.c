#include "injected/agent/tick_signal.h"

#include <poll.h>

#include "injected/agent/session.h"
#include "injected/agent/timer.h"

/* Programs are loaded above this, and descriptors and counts lie below it. */
#define LOWEST_POINTER 0x400000

/* A recorder that attaches sets these, and installs `tick_action`. */
bool has_tick_handler;
struct signal_action tick_displaced_action;

bool tick_signal_is_taken(void)
{
	return has_tick_handler;
}

bool tick_signal_follows_unblocking(const ucontext_t *context)
{
	const greg_t *registers = context->uc_mcontext.gregs;
	int how = (int)registers[REG_RDI];
	return signal_follows_system_call(context) && !registers[REG_RAX] &&
	       (how == SIG_UNBLOCK || how == SIG_SETMASK) && registers[REG_RSI] &&
	       (uint64_t)registers[REG_R10] == SIGNAL_SET_SIZE;
}

bool tick_signal_has_ended_wait(const ucontext_t *context)
{
	return signal_follows_system_call(context) &&
	       context->uc_mcontext.gregs[REG_RAX] == -EINTR &&
	       context->uc_sigmask.__val[0] & SIGNAL_BIT(TICK_SIGNAL);
}

static bool is_pointer(greg_t value)
{
	return value >= LOWEST_POINTER;
}

/* Read as a mask, its `events` would be the signals from ours on, and `revents` the last ones. */
static bool looks_like_poll(const struct pollfd *first)
{
	return first->events && !first->revents;
}

/* The kernel does not say which of these calls it was, but their arguments tell them apart. */
static long identify_wait(const greg_t *registers)
{
	const greg_t set_size = SIGNAL_SET_SIZE;
	greg_t first = registers[REG_RDI];
	greg_t second = registers[REG_RSI];
	greg_t fourth = registers[REG_R10];
	bool fits_poll = is_pointer(fourth) && registers[REG_R8] == set_size;
	if (is_pointer(first) && second == set_size)
		return fits_poll && looks_like_poll((void *)first) ? SYS_ppoll : SYS_rt_sigsuspend;
	if (fits_poll)
		return SYS_ppoll;
	if (is_pointer(first))
		return SYS_io_pgetevents;
	if (is_pointer(registers[REG_R9]))
		return SYS_pselect6;
	if (!is_pointer(second))
		return SYS_io_uring_enter;
	/* With a timeout of 0 milliseconds, no signal would have ended it. */
	return !fourth || (is_pointer(fourth) && system_can_read(fourth)) ? SYS_epoll_pwait2
									  : SYS_epoll_pwait;
}

/* The tick was pending when the wait began, so all of its timeout is left. */
static void restart_wait(greg_t *registers)
{
	registers[REG_RAX] = identify_wait(registers);
	registers[REG_RIP] -= SYSTEM_CALL_SIZE;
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
	if (tick_signal_has_ended_wait(context))
		restart_wait(context->uc_mcontext.gregs);
}

const struct signal_action tick_action = {
	.handler_with_context = handle_signal,
	.flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK | SIGNAL_HAS_RESTORER,
	.restorer = signal_return,
	.mask = UINT64_MAX,
};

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
	if (process.state != PROCESS_RECORDING || process_is_own())
		tick_displaced_action = wanted;
	if (old)
		*old = before;
	return 0;
}
