#include "injected/agent/hooks_signals.h"

#include "injected/agent/next.h"
#include "injected/agent/signal_stack.h"
#include "injected/agent/tick_signal.h"

#define TICK_BIT SIGNAL_BIT(TICK_SIGNAL)

/* Ticks are let through in all handlers, or their time would go to the code that they interrupt. */
static bool handler_blocks_ticks[NSIG];

static bool is_watched(long number)
{
	return tick_signal_is_taken() && number > 0 && number < NSIG && number != TICK_SIGNAL;
}

/* What the kernel's action for a signal does not tell of the program's. */
struct disguise {
	sighandler_t handler;
	bool blocks_ticks;
};

static struct disguise disguise_of(int number)
{
	return (struct disguise){ .handler = signal_stack_handler(number),
				  .blocks_ticks = handler_blocks_ticks[number] };
}

static void put_on_disguise(int number, sighandler_t *handler, unsigned long flags, uint64_t *mask)
{
	if (*handler == SIG_DFL || *handler == SIG_IGN)
		return;
	*handler = signal_stack_wrap(number, *handler, flags, mask);
	handler_blocks_ticks[number] = *mask & TICK_BIT;
	*mask &= ~TICK_BIT;
}

static void take_off_disguise(struct disguise disguise, sighandler_t *handler, uint64_t *mask)
{
	if (*handler == signal_stack_entry)
		*handler = disguise.handler;
	if (disguise.blocks_ticks && *handler != SIG_DFL && *handler != SIG_IGN)
		*mask |= TICK_BIT;
}

static long change_action(int number, const struct signal_action *action, struct signal_action *old)
{
	struct disguise before = disguise_of(number);
	struct signal_action changed;
	if (action) {
		changed = *action;
		put_on_disguise(number, &changed.handler, changed.flags, &changed.mask);
	}
	long failure = signal_change_action(number, action ? &changed : NULL, old);
	if (!failure && old)
		take_off_disguise(before, &old->handler, &old->mask);
	return failure;
}

void hooks_signals_adopt_handlers(void)
{
	for (int number = 1; number < NSIG; number++) {
		struct signal_action action = { 0 };
		if (is_watched(number) && !signal_change_action(number, NULL, &action) &&
		    action.handler != SIG_DFL && action.handler != SIG_IGN)
			change_action(number, &action, NULL);
	}
}

EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
	if (!is_watched(number))
		return NEXT(sigaction)(number, action, old);
	struct disguise before = disguise_of(number);
	struct sigaction changed;
	if (action) {
		changed = *action;
		put_on_disguise(number, &changed.sa_handler, changed.sa_flags,
				changed.sa_mask.__val);
	}
	int failure = next.sigaction(number, action ? &changed : NULL, old);
	if (!failure && old)
		take_off_disguise(before, &old->sa_handler, old->sa_mask.__val);
	return failure;
}

__asm__(".globl __sigaction\n.set __sigaction, sigaction");

static sighandler_t reveal_replaced(int number, sighandler_t handler)
{
	if (handler != SIG_ERR && is_watched(number))
		handler_blocks_ticks[number] = false;
	return handler == signal_stack_entry ? signal_stack_handler(number) : handler;
}

EXPORT sighandler_t signal(int number, sighandler_t handler)
{
	return reveal_replaced(number, NEXT(signal)(number, handler));
}

__asm__(".globl bsd_signal, ssignal\n.set bsd_signal, signal\n.set ssignal, signal");

EXPORT sighandler_t sysv_signal(int number, sighandler_t handler)
{
	return reveal_replaced(number, NEXT(sysv_signal)(number, handler));
}

__asm__(".globl __sysv_signal\n.set __sysv_signal, sysv_signal");

EXPORT int sigaltstack(const stack_t *wanted, stack_t *old)
{
	if (!tick_signal_is_taken())
		return NEXT(sigaltstack)(wanted, old);
	long failure = signal_stack_change(wanted, old);
	if (failure)
		errno = (int)-failure;
	return failure ? -1 : 0;
}

/* It allows a jump to a lower address only if the kernel says that this is the alternate stack. */
EXPORT void __longjmp_chk(struct __jmp_buf_tag *place, int value)
{
	if (signal_stack_is_in_use())
		siglongjmp(place, value);
	NEXT(__longjmp_chk)(place, value);
	__builtin_unreachable();
}

const sigset_t *hooks_signals_without_tick(const sigset_t *signals, sigset_t *room)
{
	if (!tick_signal_is_taken() || signal_is_bad_pointer(signals))
		return signals;
	*room = (sigset_t){ .__val = { signals->__val[0] & ~TICK_BIT } };
	return room;
}

#define WITHOUT_TICK(signals) hooks_signals_without_tick(signals, &(sigset_t){ 0 })

EXPORT int sigwait(const sigset_t *signals, int *number)
{
	return NEXT(sigwait)(WITHOUT_TICK(signals), number);
}

EXPORT int sigwaitinfo(const sigset_t *signals, siginfo_t *signal)
{
	return NEXT(sigwaitinfo)(WITHOUT_TICK(signals), signal);
}

EXPORT int sigtimedwait(const sigset_t *signals, siginfo_t *signal, const struct timespec *timeout)
{
	return NEXT(sigtimedwait)(WITHOUT_TICK(signals), signal, timeout);
}

EXPORT int sigpending(sigset_t *signals)
{
	int failure = NEXT(sigpending)(signals);
	if (!failure && tick_signal_is_taken())
		signals->__val[0] &= ~TICK_BIT;
	return failure;
}

/* The program's own call, which its filter is to judge, unlike those of system_call(). */
static long make_call(long number, const long *arguments)
{
	return system_call_6(number, arguments[0], arguments[1], arguments[2], arguments[3],
			     arguments[4], arguments[5]);
}

static long call_without_tick(long number, const long *arguments, size_t set_index)
{
	long changed[6];
	sigset_t room;
	memcpy(changed, arguments, sizeof(changed));
	changed[set_index] = (long)hooks_signals_without_tick((void *)changed[set_index], &room);
	return make_call(number, changed);
}

static long call_sigaction(const long *arguments)
{
	int number = (int)arguments[0];
	const struct signal_action *action = (void *)arguments[1];
	struct signal_action *old = (void *)arguments[2];
	bool is_valid =
		arguments[3] == SIGNAL_SET_SIZE && !(action && signal_is_bad_pointer(action));
	if (is_valid && number == TICK_SIGNAL)
		return tick_signal_change_action(action, old);
	return is_valid && is_watched(number) ? change_action(number, action, old)
					      : make_call(SYS_rt_sigaction, arguments);
}

bool hooks_signals_system_call(long number, const long arguments[6], long *result)
{
	if (!tick_signal_is_taken())
		return false;
	switch (number) {
	case SYS_rt_sigaction:
		*result = call_sigaction(arguments);
		return true;
	case SYS_sigaltstack:
		*result = signal_stack_change((void *)arguments[0], (void *)arguments[1]);
		return true;
	case SYS_rt_sigtimedwait:
		*result = call_without_tick(number, arguments, 0);
		return true;
	case SYS_signalfd:
	case SYS_signalfd4:
		*result = call_without_tick(number, arguments, 1);
		return true;
	case SYS_rt_sigpending:
		*result = make_call(number, arguments);
		if (!*result && arguments[1] == SIGNAL_SET_SIZE)
			*(uint64_t *)arguments[0] &= ~TICK_BIT;
		return true;
	default:
		return false;
	}
}
