/* The C library's functions for signals, in front of what hooks_signals.h does. */
#include "injected/agent/fatal_signal.h"
#include "injected/agent/hooks_signals.h"
#include "injected/agent/next.h"
#include "injected/agent/signal_stack.h"
#include "injected/agent/tick_signal.h"

static void reveal(const struct disguise *disguise, struct sigaction *old)
{
	struct signal_action action = { .handler = old->sa_handler,
					.flags = (unsigned)old->sa_flags,
					.restorer = old->sa_restorer,
					.mask = old->sa_mask.__val[0] };
	hooks_signals_reveal(disguise, &action);
	old->sa_handler = action.handler;
	old->sa_flags = (int)action.flags;
	old->sa_restorer = action.restorer;
	old->sa_mask.__val[0] = action.mask;
}

EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
	if (!hooks_signals_is_watched(number))
		return NEXT(sigaction)(number, action, old);
	struct disguise before = hooks_signals_disguise_of(number);
	struct sigaction changed;
	if (action) {
		changed = *action;
		hooks_signals_disguise(number, &changed.sa_handler, changed.sa_flags,
				       changed.sa_mask.__val);
	}
	int failure = NEXT(sigaction)(number, action ? &changed : NULL, old);
	if (!failure && old)
		reveal(&before, old);
	if (action && changed.sa_handler == SIG_DFL)
		fatal_signal_cover(number);
	return failure;
}

__asm__(".globl __sigaction\n.set __sigaction, sigaction");

/* The C library's function calls its own sigaction(), past ours, and gives an empty mask. */
static sighandler_t change_handler(int number, sighandler_t handler, unsigned long flags,
				   sighandler_t (*change)(int, sighandler_t))
{
	if (!hooks_signals_is_watched(number))
		return change(number, handler);
	struct disguise before = hooks_signals_disguise_of(number);
	uint64_t mask = 0;
	if (handler != SIG_ERR && handler != SIG_HOLD)
		hooks_signals_disguise(number, &handler, flags, &mask);
	struct signal_action old = { .handler = change(number, handler) };
	hooks_signals_reveal(&before, &old);
	if (handler == SIG_DFL)
		fatal_signal_cover(number);
	return old.handler;
}

EXPORT sighandler_t signal(int number, sighandler_t handler)
{
	return change_handler(number, handler, 0, NEXT(signal));
}

__asm__(".globl bsd_signal, ssignal\n.set bsd_signal, signal\n.set ssignal, signal");

EXPORT sighandler_t sysv_signal(int number, sighandler_t handler)
{
	return change_handler(number, handler, SA_RESETHAND, NEXT(sysv_signal));
}

__asm__(".globl __sysv_signal\n.set __sysv_signal, sysv_signal");

EXPORT sighandler_t sigset(int number, sighandler_t handler)
{
	return change_handler(number, handler, 0, NEXT(sigset));
}

EXPORT int sigaltstack(const stack_t *wanted, stack_t *old)
{
	if (!signal_stack_is_emulated())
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
