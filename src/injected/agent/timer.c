#include "injected/agent/timer.h"

#include <sched.h>

#define TICK_STACK_SIZE (64 << 10)
#define NS_PER_SECOND 1000000000

static struct sigaction programs_action;
static bool has_handler;
/* A child inherits this, as it does the filter that is the reason. */
static bool is_forbidden;

struct tick {
	const void *context;
	uint32_t periods;
};

struct sigaction *timer_programs_action(void)
{
	return has_handler ? &programs_action : NULL;
}

static void publish(struct agent_tick tick)
{
	struct agent_memory *shared = process.shared;
	process_lock();
	if (shared->ticks_written - __atomic_load_n(&shared->ticks_read, __ATOMIC_ACQUIRE) <
	    AGENT_TICK_CAPACITY) {
		shared->ticks[shared->ticks_written % AGENT_TICK_CAPACITY] = tick;
		__atomic_store_n(&shared->ticks_written, shared->ticks_written + 1,
				 __ATOMIC_RELEASE);
	} else {
		__atomic_fetch_add(&shared->dropped, 1, __ATOMIC_RELAXED);
	}
	process_unlock();
}

static void take_sample(void *argument)
{
	const struct tick *tick = argument;
	struct agent_tick sample = { system_now(), .thread = local.thread->id,
				     .periods = tick->periods };
	system_call(getcpu, &sample.cpu);
	sample.node = walk_from_signal(local.thread, tick->context);
	publish(sample);
}

static void stop_timer(struct thread *thread)
{
	if (thread->timer)
		system_call(timer_delete, thread->timer - 1);
	thread->timer = 0;
}

static void take_tick(const siginfo_t *signal, const void *context)
{
	/* Time spent on our own tables is not the program's. */
	uint64_t pc = ((const ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
	if (range_holds(next.agent, pc) || local.is_busy || !local.thread ||
	    local.generation < process.first_generation || !process.shared)
		return;
	if (process.state != PROCESS_RECORDING || process.shared->is_stopped) {
		stop_timer(local.thread);
		return;
	}
	/* The kernel looks at CPU timers only at its own tick, and counts the periods in between.
	 */
	struct tick tick = { context, 1 + signal->si_overrun };
	/* The program's stack may have no room for more than the signal's frame. */
	local.blocks_signals = true; /* as the handler's mask does */
	system_call_on_stack(&tick, take_sample,
			     (char *)local.thread->tick_stack + TICK_STACK_SIZE);
	local.blocks_signals = false;
}

static void handle_signal(int number, siginfo_t *signal, void *context)
{
	if (signal->si_code == SI_TIMER && signal->si_ptr == &programs_action)
		take_tick(signal, context);
	else if (programs_action.sa_handler == SIG_DFL || programs_action.sa_handler == SIG_IGN)
		return;
	else if (programs_action.sa_flags & SA_SIGINFO)
		programs_action.sa_sigaction(number, signal, context);
	else
		programs_action.sa_handler(number);
}

static void take_over_signal(void)
{
	if (!has_handler) {
		struct sigaction action = { .sa_sigaction = handle_signal,
					    .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK };
		sigfillset(&action.sa_mask);
		has_handler = !next.sigaction(TIMER_SIGNAL, &action, &programs_action);
	}
	uint64_t ours = UINT64_C(1) << (TIMER_SIGNAL - 1);
	local.blocks_tick_signal |= !!(local.signal_mask & ours);
	local.signal_mask &= ~ours;
}

void timer_start(struct thread *thread)
{
	stop_timer(thread);
	if (is_forbidden)
		return;
	if (!thread->tick_stack && !(thread->tick_stack = process_map(TICK_STACK_SIZE)))
		return;
	take_over_signal();
	struct sigevent event = {
		.sigev_notify = SIGEV_THREAD_ID,
		.sigev_signo = TIMER_SIGNAL,
		.sigev_value.sival_ptr = &programs_action,
		._sigev_un._tid = thread->tid,
	};
	int id = 0;
	if (system_call(timer_create, process.settings.timer_clock, &event, &id)) {
		__atomic_fetch_add(&process.shared->threads_without_timer, 1, __ATOMIC_RELAXED);
		return;
	}
	thread->timer = id + 1;
	struct timespec period = { process.settings.timer_period / NS_PER_SECOND,
				   process.settings.timer_period % NS_PER_SECOND };
	struct itimerspec schedule = { .it_interval = period, .it_value = period };
	system_call(timer_settime, id, 0, &schedule);
}

void timer_stop_all(void)
{
	process_lock();
	is_forbidden = true;
	for (struct thread *thread = process.threads; thread;) {
		stop_timer(thread);
		thread = thread->next == process.threads ? NULL : thread->next;
	}
	process_unlock();
}
