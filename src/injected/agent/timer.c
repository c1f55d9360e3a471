#include "injected/agent/timer.h"

#include "injected/agent/filter_watch.h"
#include "injected/agent/hooks_signals.h"
#include "injected/agent/patches.h"
#include "injected/agent/sampling.h"
#include "injected/agent/signal_stack.h"
#include "injected/agent/thread.h"
#include "injected/agent/tick_signal.h"

#define NS_PER_SECOND 1000000000
/* In a tick that took longer, the thread may have waited for a CPU or for the recorder. */
#define MAX_UNBROKEN_TICK_NS 200000
/* The C library blocks all signals only briefly, but the kernel can miss a thread for some ticks.
 */
#define MAX_LIBRARY_BLOCK_NS 40000000
#define SYSCALL_FUNCTION_SIZE 48
#define SKETCHED_CALLERS 16
/* A short thread has only one window, and the stack that opened it was caught on the way down. */
#define SPARE_WALKS 2

/* A child inherits this, as it does the filter that is the reason. */
static bool is_forbidden;

struct tick {
	const ucontext_t *context;
	int64_t periods;
};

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

/* INT64_MAX if it cannot be read. */
static int64_t read_clock(int64_t clock)
{
	struct timespec now = { 0 };
	if (system_call(clock_gettime, clock, &now))
		return INT64_MAX;
	return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

/* A CPU clock takes a system call, so it is read only to set a bound on a long time. */
static int64_t own_time_since(const struct thread_timer *timer, int64_t start)
{
	int64_t elapsed = system_now() - start;
	if (elapsed <= MAX_UNBROKEN_TICK_NS)
		return elapsed > 0 ? elapsed : 0;
	int64_t bound = read_clock(process.settings.timer_clock) - timer->due;
	return bound > 0 && bound < elapsed ? bound : elapsed;
}

/* Of the walk that was just made. */
static struct stack_sketch sketch_of(const struct thread *thread, const struct tick *tick,
				     uint32_t node, size_t depth)
{
	struct stack_sketch sketch = { .node = node,
				       .sp = SIGNAL_SP(tick->context),
				       .depth = depth };
	for (size_t i = 1; i < depth && i <= SKETCHED_CALLERS; i++)
		sketch.callers = sketch.callers * 31 + thread->walked_at_tick.sites[i];
	return sketch;
}

/* A frame takes at least 16 bytes, so this allows for an eighth of the stack. */
static struct stack_sketch *find_resembling(struct thread_timer *timer, struct stack_sketch sketch)
{
	for (size_t i = 0; i < LENGTH_OF(timer->deep_stacks); i++) {
		struct stack_sketch *known = &timer->deep_stacks[i];
		if (known->node && known->callers == sketch.callers &&
		    (uint64_t)labs((long)(known->sp - sketch.sp)) <= 2 * known->depth)
			return known;
	}
	return NULL;
}

static void remember_sketch(struct thread_timer *timer, struct stack_sketch sketch)
{
	struct stack_sketch *place = find_resembling(timer, sketch);
	if (!place)
		place = &timer->deep_stacks[timer->deep_stack_count++ % AGENT_FAMILIAR_STACKS];
	*place = sketch;
}

/* Past `limit` the result only stands in, in case the thread ends before the window's sample. */
static uint32_t find_stack(struct thread *thread, const struct tick *tick, size_t limit,
			   size_t *depth)
{
	struct thread_timer *timer = &thread->timer;
	uint32_t node = walk_from_signal(thread, tick->context, limit, depth);
	if (*depth > limit) {
		const struct stack_sketch *known =
			find_resembling(timer, sketch_of(thread, tick, node, *depth));
		if (known || !timer->spare_walks)
			return known ? known->node : 0;
		timer->spare_walks--;
		node = walk_from_signal(thread, tick->context, SIZE_MAX, depth);
	}
	if (*depth > timer->budget.window.shallow_depth)
		remember_sketch(timer, sketch_of(thread, tick, node, *depth));
	return node;
}

static void take_sample(void *argument)
{
	const struct tick *tick = argument;
	struct thread *thread = local.thread;
	struct thread_timer *timer = &thread->timer;
	struct agent_tick sample = { .time = system_now(),
				     .thread = thread->id,
				     .periods = tick->periods,
				     .cpu = signal_current_cpu() };
	struct tick_bill bill = { .periods = tick->periods,
				  .period = process.settings.timer_period };
	size_t limit = tick_budget_depth_limit(&timer->budget, tick->periods);
	local.blocks_signals = true; /* as the handler's mask does */
	sample.node = find_stack(thread, tick, limit, &bill.depth);
	bill.cost = own_time_since(timer, sample.time);
	timer->own_time += bill.cost;
	__atomic_fetch_add(&process.shared->own_time, bill.cost, __ATOMIC_RELAXED);
	sample.flags = tick_budget_pay(&timer->budget, bill, sampling_draw(thread));
	publish(sample);
	local.blocks_signals = false;
}

static void stop_timer(struct thread_timer *timer)
{
	int id = __atomic_exchange_n(&timer->id, 0, __ATOMIC_SEQ_CST);
	if (id)
		system_call(timer_delete, id - 1);
}

/* Hooks block signals for their longer work. Any other system call in them is the program's. */
static bool is_in_hook(const ucontext_t *context)
{
	return local.is_busy || patches_at(SIGNAL_PC(context)) ||
	       (range_holds(places.agent, SIGNAL_PC(context)) &&
		(!signal_follows_system_call(context) || signal_follows_unblocking(context)));
}

/* Such a tick says nothing of where its time was spent. */
static bool was_blocked(const ucontext_t *context, int64_t time)
{
	if (tick_signal_has_ended_wait(context))
		return true;
	uint64_t pc = SIGNAL_PC(context);
	bool is_librarys_call =
		range_holds(places.libc, pc) &&
		(!AGENT_IS_PRELOADED || pc - (uint64_t)next.syscall >= SYSCALL_FUNCTION_SIZE);
	return signal_follows_unblocking(context) &&
	       (!is_librarys_call || time > process.settings.timer_period + MAX_LIBRARY_BLOCK_NS);
}

static void account_for_tick(struct thread_timer *timer, struct tick tick)
{
	int64_t period = process.settings.timer_period;
	timer->due += tick.periods * period;
	int64_t own_periods = timer->own_time / period;
	own_periods = own_periods < tick.periods ? own_periods : tick.periods;
	timer->own_time -= own_periods * period;
	tick.periods -= own_periods;
	int64_t time = tick.periods * period;
	if (is_in_hook(tick.context))
		__atomic_fetch_add(&process.shared->own_time, time, __ATOMIC_RELAXED);
	else if (was_blocked(tick.context, time))
		__atomic_fetch_add(&process.shared->blocked_time, time, __ATOMIC_RELAXED);
	else if (time)
		signal_stack_call(&tick, take_sample);
}

/* A patch makes a clone itself. The time of that belongs to the place which it stands in for. */
static void account_in_place(struct thread_timer *timer, struct tick tick)
{
	ucontext_t *context = (ucontext_t *)tick.context;
	greg_t pc = SIGNAL_PC(context);
	const struct patch *patch = patches_at(pc);
	if (patch && signal_follows_system_call(context))
		SIGNAL_PC(context) = (greg_t)patch->original;
	account_for_tick(timer, tick);
	SIGNAL_PC(context) = pc;
}

static bool has_joined(void)
{
	return local.thread && local.generation >= process.first_generation && process.shared;
}

/* For a thread that has its timer from the recorder. */
static void join_in_tick(const ucontext_t *context)
{
	int64_t start = read_clock(CLOCK_THREAD_CPUTIME_ID);
	thread_introduce();
	if (!has_joined())
		return;
	thread_find_stack(local.thread, SIGNAL_SP(context));
	int64_t cost = read_clock(CLOCK_THREAD_CPUTIME_ID) - start;
	local.thread->timer.own_time += cost;
	__atomic_fetch_add(&process.shared->own_time, cost, __ATOMIC_RELAXED);
}

bool timer_take_tick(int64_t periods, ucontext_t *context)
{
	const ucontext_t *interrupted = signal_interrupted_context(context);
	if (!AGENT_IS_PRELOADED && !has_joined())
		join_in_tick(interrupted);
	if (!has_joined())
		return AGENT_IS_PRELOADED || local.is_busy;
	struct thread_timer *timer = &local.thread->timer;
	if (!process_is_recording() || process_has_lost_recorder()) {
		timer->id = 0;
		return false;
	}
	if (interrupted == context && signal_stack_note())
		signal_stack_reinstall(context);
	__atomic_store_n(&timer->is_in_tick, true, __ATOMIC_SEQ_CST);
	if (__atomic_load_n(&timer->id, __ATOMIC_SEQ_CST))
		account_in_place(timer,
				 (struct tick){ .context = interrupted, .periods = periods });
	__atomic_store_n(&timer->is_in_tick, false, __ATOMIC_RELEASE);
	return true;
}

static bool create_timer(struct thread *thread)
{
	bool is_first = !tick_signal_is_taken();
	if (!tick_signal_take())
		return false;
	if (is_first)
		hooks_signals_adopt_handlers();
	struct sigevent event = {
		.sigev_notify = SIGEV_THREAD_ID,
		.sigev_signo = TICK_SIGNAL,
		.sigev_value.sival_ptr = (void *)tick_signal_value(),
		._sigev_un._tid = thread->tid,
	};
	int id = 0;
	if (!signal_stack_start(&thread->timer.signal_stack) ||
	    system_call(timer_create, process.settings.timer_clock, &event, &id))
		return false;
	thread->timer.id = id + 1;
	signal_stack_note()->timer = id;
	signal_stack_note()->timer_pid = process.pid;
	return true;
}

static bool adopt_early_timer(struct thread *thread)
{
	struct signal_stack_note *note = signal_stack_note();
	if (!note || note->early_tid != thread->tid || note->timer_pid != process.pid)
		return false;
	note->early_tid = 0;
	signal_stack_start(&thread->timer.signal_stack);
	thread->timer.id = note->timer + 1;
	thread->timer.due = note->early_start;
	thread->timer.own_time = 0;
	return true;
}

static bool arm_timer(struct thread_timer *timer)
{
	int64_t now = read_clock(process.settings.timer_clock);
	timer->due = now == INT64_MAX ? 0 : now;
	timer->own_time = 0;
	struct timespec period = { process.settings.timer_period / NS_PER_SECOND,
				   process.settings.timer_period % NS_PER_SECOND };
	struct itimerspec schedule = { .it_interval = period, .it_value = period };
	return !system_call(timer_settime, timer->id - 1, 0, &schedule);
}

void timer_start(struct thread *thread)
{
	if (thread->tid != process.pid)
		filter_watch_look_for_unseen(thread->tid);
	stop_timer(&thread->timer);
	if (is_forbidden)
		return;
	tick_budget_start(&thread->timer.budget);
	thread->timer.spare_walks = SPARE_WALKS;
	if (!adopt_early_timer(thread) && (!create_timer(thread) || !arm_timer(&thread->timer)))
		__atomic_fetch_add(&process.shared->threads_without_timer, 1, __ATOMIC_RELAXED);
}

static struct thread *thread_after(const struct thread *thread, const struct thread *first)
{
	struct thread *next_thread = __atomic_load_n(&thread->next, __ATOMIC_ACQUIRE);
	return next_thread == first ? NULL : next_thread;
}

void timer_stop_all(void)
{
	/* A child of vfork() has no timers, and must leave its parent's alone. */
	if (process_is_recording() && !process_is_own())
		return;
	process_lock();
	is_forbidden = true;
	struct thread *first = process.threads;
	for (struct thread *thread = first; thread; thread = thread_after(thread, first))
		stop_timer(&thread->timer);
	process_unlock();
	/* A tick that is under way still has to return. */
	for (struct thread *thread = first; thread; thread = thread_after(thread, first)) {
		while (__atomic_load_n(&thread->timer.is_in_tick, __ATOMIC_SEQ_CST))
			system_pause();
	}
}
