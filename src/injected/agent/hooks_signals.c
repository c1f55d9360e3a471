#include "injected/agent/hooks_signals.h"

#include <string.h>

#include "injected/agent/fatal_signal.h"
#include "injected/agent/signal_stack.h"
#include "injected/agent/tick_signal.h"

/* Ticks are let through in all handlers, or their time would go to the code that they interrupt. */
bool handler_blocks_ticks[NSIG];

static bool has_anything_to_hide(void)
{
	return tick_signal_is_taken() || fatal_signal_is_started();
}

bool hooks_signals_is_watched(long number)
{
	return has_anything_to_hide() && number > 0 && number < NSIG && number != TICK_SIGNAL;
}

struct disguise hooks_signals_disguise_of(int number)
{
	return (struct disguise){ .handler = signal_stack_handler(number),
				  .blocks_ticks = handler_blocks_ticks[number],
				  .covered = fatal_signal_covered_action(number) };
}

void hooks_signals_disguise(int number, sighandler_t *handler, unsigned long flags, uint64_t *mask)
{
	if (*handler == SIG_DFL || *handler == SIG_IGN ||
	    (void *)*handler == (void *)fatal_signal_handle)
		return;
	*handler = signal_stack_wrap(number, *handler, flags, mask);
	if (!tick_signal_is_taken())
		return;
	handler_blocks_ticks[number] = *mask & TICK_BIT;
	*mask &= ~TICK_BIT;
}

void hooks_signals_reveal(const struct disguise *disguise, struct signal_action *action)
{
	if (action->handler_with_context == fatal_signal_handle)
		*action = disguise->covered;
	if (action->handler == signal_stack_entry)
		action->handler = disguise->handler;
	if (disguise->blocks_ticks && action->handler != SIG_DFL && action->handler != SIG_IGN)
		action->mask |= TICK_BIT;
}

static long change_action(int number, const struct signal_action *action, struct signal_action *old)
{
	struct disguise before = hooks_signals_disguise_of(number);
	struct signal_action changed = { .handler = SIG_IGN };
	if (action) {
		changed = *action;
		hooks_signals_disguise(number, &changed.handler, changed.flags, &changed.mask);
	}
	long failure = signal_change_action(number, action ? &changed : NULL, old);
	if (!failure && old)
		hooks_signals_reveal(&before, old);
	if (changed.handler == SIG_DFL)
		fatal_signal_cover(number);
	return failure;
}

void hooks_signals_adopt_handlers(void)
{
	for (int number = 1; number < NSIG; number++) {
		struct signal_action action = { 0 };
		if (hooks_signals_is_watched(number) &&
		    !signal_change_action(number, NULL, &action) && action.handler != SIG_DFL &&
		    action.handler != SIG_IGN)
			change_action(number, &action, NULL);
	}
}

const sigset_t *hooks_signals_without_tick(const sigset_t *signals, sigset_t *room)
{
	if (!tick_signal_is_taken() || signal_is_bad_pointer(signals))
		return signals;
	*room = (sigset_t){ .__val = { signals->__val[0] & ~TICK_BIT } };
	return room;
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
	if (is_valid && number == TICK_SIGNAL && tick_signal_is_taken())
		return tick_signal_change_action(action, old);
	return is_valid && hooks_signals_is_watched(number)
		       ? change_action(number, action, old)
		       : make_call(SYS_rt_sigaction, arguments);
}

bool hooks_signals_system_call(long number, const long arguments[6], long *result)
{
	if (number == SYS_rt_sigaction && has_anything_to_hide()) {
		*result = call_sigaction(arguments);
		return true;
	}
	if (number == SYS_sigaltstack && signal_stack_is_emulated()) {
		*result = signal_stack_change((void *)arguments[0], (void *)arguments[1]);
		return true;
	}
	if (!tick_signal_is_taken())
		return false;
	switch (number) {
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
