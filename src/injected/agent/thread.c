#include "injected/agent/thread.h"

#include <sys/prctl.h>

#include "injected/agent/sampling.h"
#include "injected/agent/timer.h"

/* Each thread has rows of its own, so past this many, those that come and go share theirs. */
#define MAX_THREADS_KEPT_APART 1024
#define REUSE_ATTEMPTS 4
#define MAX_STACK_GROWTH (64 << 20)

extern void *__libc_stack_end __attribute__((weak));

__thread struct thread_local_state local = { .generation = UINT32_MAX };

static bool has_ended(const struct thread *thread, int own_tid)
{
	return thread->tid == own_tid || system_call(tgkill, process.pid, thread->tid, 0) == -ESRCH;
}

static struct thread *find_ended_thread(int own_tid)
{
	for (int i = 0; process.threads && i < REUSE_ATTEMPTS; i++) {
		process.threads = process.threads->next;
		if (has_ended(process.threads, own_tid))
			return process.threads;
	}
	return NULL;
}

static struct thread *add_thread(void)
{
	/* The padding keeps two threads out of one cache line. */
	struct thread *thread = process_allocate(sizeof(*thread) + 64);
	if (!thread)
		return NULL;
	process.has_many_threads = process.threads;
	struct thread *previous = process.threads ?: thread;
	thread->next = previous->next;
	previous->next = thread;
	return process.threads = thread;
}

static void give_identity(struct thread *thread, bool is_reused)
{
	if (thread->stands_for_many)
		return;
	struct agent_thread_record record = { .name = "[later threads]" };
	thread->stands_for_many = is_reused && process.settings.features & AGENT_HEAP &&
				  process.counts[RECORD_THREAD] >= MAX_THREADS_KEPT_APART;
	if (!thread->stands_for_many) {
		record.tid = thread->tid;
		system_call(prctl, PR_GET_NAME, record.name);
	}
	thread->id = process_log(RECORD_THREAD, &record, sizeof(record), NULL) ?: thread->id;
	/* A full log stays full, so this number is free. What the thread drops is then counted. */
	if (!thread->id)
		thread->id = ++process.counts[RECORD_THREAD];
}

/* The thread that forked is its child's first, but keeps the stack that it had. */
static uint64_t find_stack_top(void)
{
	uint64_t sp = (uint64_t)THIS_FRAME;
	uint64_t first_stack = (uint64_t)__libc_stack_end;
	uint64_t descriptor = system_thread_pointer();
	return page_end((descriptor - sp < first_stack - sp ? descriptor : first_stack) + 1);
}

static struct thread *adopt_thread(void)
{
	int tid = (int)system_call(gettid, 0);
	struct thread *ended = find_ended_thread(tid);
	struct thread *thread = ended ?: add_thread();
	if (!thread)
		return NULL;
	thread->tid = tid;
	give_identity(thread, ended);
	thread->stack.start = thread->stack.end = find_stack_top();
	thread->stack_floor = 0;
	thread->last_block = 0;
	sampling_start(thread);
	if (process.settings.features & AGENT_TIMER)
		timer_start(thread);
	return thread;
}

struct thread *thread_enter_slowly(void)
{
	struct thread *thread = NULL;
	if (process.state != PROCESS_LEFT_ALONE || process.lock) {
		process_lock();
		if (process_join()) {
			if (local.generation < process.first_generation || !local.thread)
				local.thread = adopt_thread();
			thread = local.thread;
		}
		if (thread) {
			stack_memo_forget(&thread->memo);
			local.generation = process.generation ?: UINT32_MAX;
		}
		process_unlock();
	}
	if (process.state == PROCESS_LEFT_ALONE || !(process.settings.features & AGENT_HEAP))
		local.bytes_to_skip = UINT64_MAX;
	if (!thread)
		thread_leave();
	return thread;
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
