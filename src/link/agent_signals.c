#include "link/agent_signals.h"

#include "injected/agent/signal_layout.h"
#include "os/proc_files.h"

/* The agent's variables of these names. */
struct disguises {
	sighandler_t signal_handlers[NSIG];
	bool handler_blocks_ticks[NSIG];
};

static bool get_action(const struct mapped_agent *agent, struct remote_calls *calls, int number,
		       struct signal_action *action)
{
	uint64_t scratch = mapped_agent_scratch(agent);
	return !REMOTE_CALL(calls, rt_sigaction, number, 0, (long)scratch, SIGNAL_SET_SIZE) &&
	       proc_files_read_memory(agent->pid, scratch, action, sizeof(*action));
}

static bool set_action(const struct mapped_agent *agent, struct remote_calls *calls, int number,
		       const struct signal_action *action)
{
	uint64_t scratch = mapped_agent_scratch(agent);
	return proc_files_write_memory(agent->pid, scratch, action, sizeof(*action)) &&
	       !REMOTE_CALL(calls, rt_sigaction, number, (long)scratch, 0, SIGNAL_SET_SIZE);
}

static bool set_element(const struct mapped_agent *agent, const char *array, int index,
			const void *value, size_t size)
{
	return proc_files_write_memory(
		agent->pid, mapped_agent_address(agent, array) + index * size, value, size);
}

static sighandler_t entry_of(const struct mapped_agent *agent)
{
	return (sighandler_t)mapped_agent_address(agent, "signal_stack_entry");
}

static bool disguise(const struct mapped_agent *agent, struct remote_calls *calls, int number)
{
	static const bool yes = true;
	struct signal_action action;
	if (!get_action(agent, calls, number, &action))
		return false;
	if (signal_action_is_gos(number, action.flags, action.mask))
		mapped_agent_write(agent, "has_go_runtime", &yes, sizeof(yes));
	bool needs_entry = action.flags & SA_ONSTACK && action.handler != entry_of(agent);
	if (!needs_entry && !(action.mask & TICK_BIT))
		return true;
	if (action.mask & TICK_BIT)
		set_element(agent, "handler_blocks_ticks", number, &yes, sizeof(yes));
	action.mask &= ~TICK_BIT;
	if (needs_entry) {
		if (!set_element(agent, "signal_handlers", number, &action.handler,
				 sizeof(action.handler)))
			return false;
		action.handler = entry_of(agent);
	}
	return set_action(agent, calls, number, &action);
}

bool agent_signals_install(const struct mapped_agent *agent, struct remote_calls *calls)
{
	static const bool yes = true;
	uint64_t caught = proc_files_caught_signals(agent->pid) & ~TICK_BIT;
	for (int number = 1; number < NSIG; number++) {
		if (caught & SIGNAL_BIT(number) && !disguise(agent, calls, number))
			return false;
	}
	return !REMOTE_CALL(calls, rt_sigaction, TICK_SIGNAL,
			    (long)mapped_agent_address(agent, "tick_action"),
			    (long)mapped_agent_address(agent, "tick_displaced_action"),
			    SIGNAL_SET_SIZE) &&
	       mapped_agent_write(agent, "has_tick_handler", &yes, sizeof(yes));
}

static void restore_tick_action(const struct mapped_agent *agent, struct remote_calls *calls)
{
	struct signal_action action;
	if (!mapped_agent_read(agent, "tick_displaced_action", &action, sizeof(action)))
		return;
	/* This drops the ticks that are pending. A C library's own handler takes no notice of one.
	 */
	if (action.handler == SIG_DFL)
		set_action(agent, calls, TICK_SIGNAL,
			   &(struct signal_action){ .handler = SIG_IGN });
	set_action(agent, calls, TICK_SIGNAL, &action);
}

void agent_signals_restore(const struct mapped_agent *agent, struct remote_calls *calls)
{
	struct link_range own = mapped_agent_range(agent);
	struct disguises known = { 0 };
	mapped_agent_read(agent, "signal_handlers", known.signal_handlers,
			  sizeof(known.signal_handlers));
	mapped_agent_read(agent, "handler_blocks_ticks", known.handler_blocks_ticks,
			  sizeof(known.handler_blocks_ticks));
	uint64_t caught = proc_files_caught_signals(agent->pid);
	for (int number = 1; number < NSIG; number++) {
		struct signal_action action;
		if (!(caught & SIGNAL_BIT(number)) || !get_action(agent, calls, number, &action))
			continue;
		bool is_ours = (uint64_t)action.handler - own.start < own.end - own.start;
		if (is_ours && number == TICK_SIGNAL) {
			restore_tick_action(agent, calls);
			continue;
		}
		if (known.handler_blocks_ticks[number])
			action.mask |= TICK_BIT;
		/* Any other of ours stands in for the default action. */
		if (action.handler == entry_of(agent))
			action.handler = known.signal_handlers[number];
		else if (is_ours)
			action = (struct signal_action){ .handler = SIG_DFL };
		if (is_ours || known.handler_blocks_ticks[number])
			set_action(agent, calls, number, &action);
	}
}
