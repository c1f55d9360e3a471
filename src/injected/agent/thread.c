#include "injected/agent/thread.h"

#include <sys/prctl.h>

#include "injected/agent/fatal_signal.h"
#include "injected/agent/sampling.h"
#include "injected/agent/signal_frame.h"
#include "injected/agent/timer.h"
#include "injected/shared/lock.h"

/* Each thread has rows of its own, so past this many, those that come and go share theirs. */
#define MAX_THREADS_KEPT_APART 1024
#define REUSE_ATTEMPTS 4
#define MAX_STACK_GROWTH (64 << 20)
#define OWN_STACK_SIZE (64 << 10)
/* What thread_run() pushes on the program's stack after it has blocked signals. */
#define SWITCH_SIZE 16

/* If one of these is blocked when the thread causes it, the kernel ends the process. */
#define FAULT_SIGNALS \
	(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGSYS) | SIGNAL_BIT(SIGTRAP))

/* For a thread that has no stack of ours yet. process.entry_lock guards it. */
static _Alignas(16) char entry_stack[OWN_STACK_SIZE];

static bool has_ended(const struct thread *thread, int own_tid)
{
	long result = thread->id_address ? system_compare_word(thread->id_address, thread->tid) : 0;
	return (own_tid > 0 && thread->tid == own_tid) || result == -EAGAIN || result == -EFAULT;
}

static struct thread *find_ended_thread(int own_tid)
{
	for (int i = 0; process.threads && i < REUSE_ATTEMPTS; i++) {
		process.threads = process.threads->next;
		if (has_ended(process.threads, own_tid)) {
			/* The kernel has cleared its id only after all that it wrote. */
			__atomic_thread_fence(__ATOMIC_ACQUIRE);
			return process.threads;
		}
	}
	return NULL;
}

static struct thread *allocate_thread(void)
{
	/* The padding keeps two threads out of one cache line. */
	return process_allocate(sizeof(struct thread) + 64);
}

static struct thread *add_thread(void)
{
	struct thread *thread = allocate_thread();
	if (!thread || !(thread->own_stack = process_map(OWN_STACK_SIZE)))
		return NULL;
	process.has_many_threads = process.threads;
	struct thread *previous = process.threads ?: thread;
	thread->next = previous->next;
	__atomic_store_n(&previous->next, thread, __ATOMIC_RELEASE);
	return process.threads = thread;
}

static void log_thread(struct thread *thread, const struct agent_thread_record *record)
{
	thread->id = process_log(RECORD_THREAD, record, sizeof(*record), NULL) ?: thread->id;
	/* A full log stays full, so this number is free. What the thread drops is then counted. */
	if (!thread->id)
		thread->id = ++process.counts[RECORD_THREAD];
}

static void give_identity(struct thread *thread, bool is_reused)
{
	if (thread->stands_for_many)
		return;
	struct agent_thread_record record = { .name = "[later threads]" };
	thread->stands_for_many = is_reused && process.settings.features & AGENT_HEAP &&
				  process.counts[RECORD_THREAD] >= MAX_THREADS_KEPT_APART;
	if (!thread->stands_for_many)
		record = (struct agent_thread_record){ .tid = thread->tid };
	log_thread(thread, &record);
}

/* The thread that forked is its child's first, but keeps the stack that it had. */
void thread_find_stack(struct thread *thread, uint64_t sp)
{
	uint64_t first_stack = places.first_stack;
	uint64_t descriptor = thread_descriptor();
	thread->stack.start = thread->stack.end =
		page_end((descriptor - sp < first_stack - sp ? descriptor : first_stack) + 1);
	thread->stack_floor = 0;
}

static struct thread *adopt_thread(void)
{
	int tid = (int)system_call(gettid, 0);
	struct thread *ended = find_ended_thread(tid);
	struct thread *thread = ended ?: add_thread();
	if (!thread)
		return NULL;
	thread->tid = tid;
	thread->id_address = thread_find_id(thread_descriptor(), tid);
	give_identity(thread, ended);
	thread_find_stack(thread, local.left_stack_at);
	thread->last_block = 0;
	thread->generation = 0;
	thread->claim = NULL;
	sampling_start(thread);
	if (process.settings.features & AGENT_TIMER)
		timer_start(thread);
	else if (process.settings.features & AGENT_LEAKS)
		fatal_signal_start_thread(thread);
	return thread;
}

static void catch_up(void *unused)
{
	process_lock();
	bool is_recorded = process_join();
	if (is_recorded && (local.generation < process.first_generation || !local.thread))
		local.active = local.thread = adopt_thread();
	if (is_recorded && local.thread)
		local.generation = process.generation ?: UINT32_MAX;
	process_unlock();
	if (process_state() == PROCESS_LEFT_ALONE || !(process.settings.features & AGENT_HEAP))
		sampling_skip_all();
}

static bool may_be_in_use(const struct thread *thread)
{
	return thread->claim && system_can_read((uint64_t)thread->claim) &&
	       *thread->claim == thread;
}

/* NULL if memory has run out. */
static struct thread *spare_after(struct thread *thread)
{
	const struct thread *first = local.thread;
	struct thread *spare = thread->spare;
	if (!spare || spare->spare_for != first->id) {
		process_lock();
		spare = thread->spare = spare ?: allocate_thread();
		if (spare) {
			process.has_many_threads = true;
			log_thread(spare, &(struct agent_thread_record){ .same_as = first->id });
			spare->spare_for = first->id;
			spare->claim = NULL;
			spare->random_state = first->random_state * spare->id;
		}
		process_unlock();
	}
	if (spare && spare->stack.end != first->stack.end) {
		spare->stack = first->stack;
		spare->stack_floor = first->stack_floor;
	}
	return spare;
}

static struct thread *choose_active(void)
{
	struct thread *thread = local.thread;
	while (thread && may_be_in_use(thread))
		thread = spare_after(thread);
	struct thread *previous = local.active;
	if (!thread ||
	    (thread == previous && !thread->claim && thread->generation == local.generation))
		return thread;
	for (size_t i = 0; previous && !previous->claim && i < RESOURCE_COUNT; i++)
		ledger_flush(previous, i);
	/* It is out of date, or was left in the middle of a change. */
	stack_memo_forget(&thread->memo);
	thread->generation = local.generation;
	thread->claim = NULL;
	return local.active = thread;
}

struct call {
	thread_task *task;
	void *argument;
	bool has_run;
};

static void run_task(void *argument)
{
	struct call *call = argument;
	struct thread *thread = choose_active();
	call->has_run = thread;
	if (!thread) {
		ledger_count_dropped();
		local.active = local.thread;
	} else if (call->task) {
		call->task(thread, call->argument);
	}
}

bool thread_block_signals(void)
{
	static const uint64_t blocked = ~FAULT_SIGNALS;
	if (local.blocks_signals ||
	    system_call(rt_sigprocmask, SIG_BLOCK, &blocked, &local.signal_mask, sizeof(blocked)))
		return false;
	return local.blocks_signals = true;
}

void thread_restore_signals(void)
{
	local.blocks_signals = false;
	system_call(rt_sigprocmask, SIG_SETMASK, &local.signal_mask, 0, sizeof(local.signal_mask));
}

/* A single frame, which also shows a search for leaks all of the program's registers. */
__attribute__((flatten)) bool thread_run(thread_task *task, void *argument)
{
	__builtin_unwind_init();
	if (local.is_busy)
		return false;
	if (process_state() == PROCESS_LEFT_ALONE) {
		sampling_skip_all();
		return false;
	}
	struct call call = { .task = task, .argument = argument };
	/* A program that recovers from the overflow of its stack must not find us half-way. */
	(void)*(const volatile char *)(system_stack_pointer() - SWITCH_SIZE);
	bool has_blocked = thread_block_signals();
	thread_set_busy(true);
	local.left_stack_at = system_stack_pointer();
	if (!thread_is_current()) {
		lock_take(&process.entry_lock);
		system_call_on_stack(NULL, catch_up, entry_stack + sizeof(entry_stack));
		lock_release(&process.entry_lock);
	}
	if (process_is_recording() && local.thread) {
		registers_take_here(&local.thread->hook_registers);
		system_call_on_stack(&call, run_task,
				     (char *)local.thread->own_stack + OWN_STACK_SIZE);
	}
	local.left_stack_at = 0;
	thread_set_busy(false);
	if (has_blocked)
		thread_restore_signals();
	return call.has_run;
}

bool thread_owns_stack_at(struct thread *thread, uint64_t sp)
{
	if (range_holds(thread->stack, sp))
		return true;
	if (sp < thread->stack_floor || thread->stack.start - sp > MAX_STACK_GROWTH)
		return false;
	/* Upwards, since reading below the first thread's stack would make it grow. */
	for (uint64_t page = page_start(sp); page < thread->stack.start; page += PAGE_SIZE) {
		if (!system_can_read(page)) {
			thread->stack_floor = page;
			return false;
		}
	}
	thread->stack.start = page_start(sp);
	return true;
}
