#include "injected/agent/tick_signal.h"

#include "injected/agent/site.h"
#include "injected/agent/timer.h"

#define MOVE_TO_EAX 0xb8
#define MOVE_TO_RAX 0xc0 /* the last byte of 48 c7 c0 */
/* Compilers load a system call's number together with its arguments. */
#define CALL_SETUP_SIZE 48

__thread volatile bool tick_signal_wants_repeat;

static bool is_taken;
static struct signal_action displaced;

bool tick_signal_is_taken(void)
{
	return is_taken;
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

bool tick_signal_is_masked_wait(long system_call_number)
{
	switch (system_call_number) {
	case SYS_rt_sigsuspend:
	case SYS_pselect6:
	case SYS_ppoll:
	case SYS_epoll_pwait:
	case SYS_epoll_pwait2:
	case SYS_io_pgetevents:
	case SYS_io_uring_enter:
		return true;
	default:
		return false;
	}
}

/* The kernel does not say which call it was, so this looks for the number in the code. */
static bool restart_inline_wait(greg_t *registers)
{
	uint8_t code[CALL_SETUP_SIZE];
	uint64_t call = registers[REG_RIP] - SYSTEM_CALL_SIZE;
	if (range_holds(next.libc, call) || range_holds(next.agent, call) ||
	    !site_read_code(call - sizeof(code), code, sizeof(code)))
		return false;
	for (size_t at = sizeof(code) - sizeof(int32_t); at; at--) {
		int32_t number;
		memcpy(&number, code + at, sizeof(number));
		if ((code[at - 1] == MOVE_TO_EAX || code[at - 1] == MOVE_TO_RAX) &&
		    tick_signal_is_masked_wait(number)) {
			registers[REG_RAX] = number;
			registers[REG_RIP] = (greg_t)call;
			return true;
		}
	}
	return false;
}

static void pass_on(siginfo_t *signal, void *context)
{
	if (displaced.handler == SIG_DFL) {
		signal_change_action(TICK_SIGNAL, &displaced, NULL);
		long pid = system_call(getpid, 0);
		system_call(kill, pid, TICK_SIGNAL);
	} else if (displaced.handler != SIG_IGN) {
		displaced.handler_with_context(TICK_SIGNAL, signal, context);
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
	if ((uint64_t)signal->si_ptr != system_thread_pointer())
		return;
	timer_take_tick(1 + signal->si_overrun, signal_interrupted_context(context));
	if (tick_signal_has_ended_wait(context) && !restart_inline_wait(context->uc_mcontext.gregs))
		tick_signal_wants_repeat = true;
}

bool tick_signal_take(void)
{
	static const struct signal_action ours = {
		.handler_with_context = handle_signal,
		.flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK | SIGNAL_HAS_RESTORER,
		.restorer = signal_return,
		.mask = UINT64_MAX,
	};
	struct signal_action current = ours;
	if (signal_change_action(TICK_SIGNAL, NULL, &current) || current.handler == ours.handler)
		return is_taken;
	displaced = current;
	is_taken |= !signal_change_action(TICK_SIGNAL, &ours, NULL);
	return is_taken;
}

long tick_signal_change_action(const struct signal_action *action, struct signal_action *old)
{
	struct signal_action before = displaced;
	struct signal_action wanted = action ? *action : before;
	long failure = signal_change_action(TICK_SIGNAL, NULL, old);
	if (failure)
		return failure;
	/* A child of vfork() that resets all signals must leave its parent's as they are. */
	if (process.state != PROCESS_RECORDING || process_is_own())
		displaced = wanted;
	if (old)
		*old = before;
	return 0;
}
