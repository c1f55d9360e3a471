#include "injected/translator/thread.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "injected/shared/lock.h"
#include "injected/translator/bare.h"
#include "injected/translator/context.h"
#include "injected/translator/cpu_x86_64.h"
#include "injected/translator/frames.h"
#include "injected/translator/models.h"
#include "injected/translator/recorder.h"
#include "injected/translator/sharing.h"
#include "injected/translator/signals.h"
#include "injected/translator/spare_threads.h"
#include "injected/translator/suspended_stacks.h"
#include "injected/translator/switch.h"

#define OWN_STACK_SIZE (128 << 10)
#define SIGNAL_STACK_SIZE (64 << 10)
#define THREAD_MEMORY_SIZE \
	(OWN_STACK_SIZE + SIGNAL_STACK_SIZE + page_end(sizeof(struct thread_state)))
#define INITIAL_FLAGS 0x202

_Static_assert(offsetof(struct thread_state, flags) == THREAD_FLAGS &&
		       offsetof(struct thread_state, host) == THREAD_HOST &&
		       offsetof(struct thread_state, own_stack) == THREAD_STACK &&
		       offsetof(struct thread_state, has_pending_signal) == THREAD_PENDING &&
		       offsetof(struct thread_state, area) == THREAD_AREA &&
		       offsetof(struct thread_state, resumed_r11) == THREAD_RESUMED_R11,
	       "as the assembly expects");
_Static_assert(offsetof(struct area, thread) == AREA_THREAD &&
		       offsetof(struct area, events) == AREA_EVENTS &&
		       offsetof(struct area, mask) == AREA_MASK &&
		       offsetof(struct area, context_events) == AREA_CONTEXT_EVENTS &&
		       offsetof(struct area, context_tree) == AREA_CONTEXT_TREE &&
		       sizeof(struct frame_events) == 3 * sizeof(struct frame_state) &&
		       sizeof(struct frame_state) == FRAME_SIZE &&
		       sizeof(struct area) <= AREA_FIRST_COUNTER,
	       "as the assembly expects");

/* Those that share our memory, apart from the first. */
static uint32_t further_threads;

/* From below: our stack, the stack of our signal handler, and the struct. */
static char *memory_of(const struct thread_state *thread)
{
	return (char *)thread - SIGNAL_STACK_SIZE - OWN_STACK_SIZE;
}

static struct thread_state *allocate_thread(void)
{
	char *memory = memory_map(THREAD_MEMORY_SIZE);
	struct thread_state *thread =
		(struct thread_state *)(memory + OWN_STACK_SIZE + SIGNAL_STACK_SIZE);
	thread->own_stack = memory + OWN_STACK_SIZE;
	thread->actions = thread->own_actions;
	return thread;
}

/* It has an area only if that is left from an earlier thread. */
static struct thread_state *allocate_child(uint64_t flags)
{
	struct thread_state *thread = (flags & (CLONE_THREAD | CLONE_VFORK)) == CLONE_THREAD
					      ? spare_threads_take()
					      : NULL;
	if (!thread)
		return allocate_thread();
	*thread = (struct thread_state){ .own_stack = thread->own_stack,
					 .area = thread->area,
					 .number = thread->number,
					 .actions = thread->own_actions };
	return thread;
}

static size_t area_size(void)
{
	return area_size_for(recorder.event_slots);
}

/* Its frames are for the caller to set up. */
static struct area *set_up_area(struct thread_state *thread, struct area *area)
{
	area->root = (struct frame_state *)((char *)area + AREA_FRAMES);
	area->top = area->root - 1;
	area->limit = area_frame_limit(area);
	area->thread = thread;
	area->turn = TRACES_PER_TURN;
	area->context = NO_CONTEXT;
	area->context_tree = contexts_memory();
	area->branch_events =
		AREA_EVENTS + event_slot(&recorder.settings, EVENT_BRANCHES) * sizeof(int64_t);
	models_attach(thread, area);
	return area;
}

static struct area *map_area(struct thread_state *thread, bool is_for_recorder)
{
	struct link_place place = { 0 };
	if (is_for_recorder)
		thread->number =
			recorder_ask(COUNT_THREAD_START, system_call(gettid, 0), NULL, &place);
	/* Until it is shared it counts against a limit on data, so only one is private at a time.
	 */
	translation_lock();
	struct area *area = (struct area *)((char *)memory_map(models_memory_size() + area_size()) +
					    models_memory_size());
	bool is_shared = place.size == page_end(area_size()) && member_map(place, (uint64_t)area);
	translation_unlock();
	if (is_for_recorder && !is_shared) {
		thread->number = 0;
		recorder_note_uncounted();
	}
	system_call(madvise, area, area_size(), MADV_DONTFORK);
	return set_up_area(thread, area);
}

static void use_area(struct thread_state *thread, struct area *area)
{
	thread->area = area;
	cpu_write_gs((uint64_t)area);
}

static struct area *use_again(struct thread_state *thread)
{
	spare_threads_announce(thread);
	return set_up_area(thread, thread->area);
}

static void change_area(struct thread_state *thread)
{
	struct area *from = thread->area;
	struct area *to = thread->other_area ?: map_area(thread, false);
	to->clock = from->clock;
	to->fs_base = from->fs_base;
	to->turn = from->turn;
	thread->other_area = from;
	thread->is_unread = !thread->is_unread;
	use_area(thread, to);
}

/* With no frames. */
static void choose_side(struct thread_state *thread)
{
	thread->is_bare = bare_is_due(thread);
	if (thread->is_unread != (!thread->is_collecting && !thread->is_bare))
		change_area(thread);
	thread->area->hides_frames = !thread->is_collecting;
	thread->area->leave = thread_has_probes(thread) ? switch_leave_borrowing : switch_leave;
}

static void start_areas(struct thread_state *thread, bool is_collecting)
{
	thread->models = NULL;
	thread->other_area = NULL;
	thread->is_unread = false;
	thread->is_collecting = is_collecting;
	use_area(thread, thread->area ? use_again(thread) : map_area(thread, true));
	if (recorder.event_slots)
		thread->area->fs_base = cpu_read_fs();
	choose_side(thread);
}

static void unmap_area(struct area *area)
{
	if (area)
		memory_unmap((char *)area - models_memory_size(),
			     models_memory_size() + area_size());
}

static void end_areas(struct thread_state *thread, const char *name)
{
	recorder_ask(COUNT_THREAD_END, thread->number, name, NULL);
	unmap_area(thread->area);
	unmap_area(thread->other_area);
}

void thread_follow_switches(struct thread_state *thread)
{
	const struct frame_state *frames = thread->area->root;
	size_t count = frames_suspend(thread);
	choose_side(thread);
	frames_resume(thread, frames, count);
}

void thread_toggle_collection(struct thread_state *thread)
{
	thread->is_collecting = !thread->is_collecting;
	thread_follow_switches(thread);
}

__attribute__((noreturn)) static void run(struct thread_state *thread)
{
	const struct thread_state *parent = thread->waiting_parent;
	start_areas(thread, parent ? parent->is_collecting : recorder.log->collects_at_start);
	if (thread->start_lock)
		lock_release(thread->start_lock);
	stack_t handler_stack = { .ss_sp = (char *)thread - SIGNAL_STACK_SIZE,
				  .ss_size = SIGNAL_STACK_SIZE };
	system_call(sigaltstack, &handler_stack);
	if (parent)
		frames_resume(thread, parent->area->root,
			      parent->area->top + 1 - parent->area->root);
	else
		frames_begin(thread, thread->registers[RSP], thread_trace(thread));
	signals_set_mask(thread->first_mask);
	switch_to_dispatcher();
}

void thread_run_first(uint64_t pc, uint64_t sp, uint64_t lineage)
{
	struct thread_state *thread = allocate_thread();
	thread->pc = pc;
	thread->registers[RSP] = sp;
	thread->flags = INITIAL_FLAGS;
	thread->random.lineage = lineage;
	turns_start(&thread->turn);
	spare_threads_start();
	system_call(rt_sigprocmask, SIG_BLOCK, &(uint64_t){ UINT64_MAX }, &thread->first_mask,
		    sizeof(uint64_t));
	signals_start(thread);
	run(thread);
}

void thread_run_child(struct thread_state *thread)
{
	if (thread->turn.takes_part)
		turns_wait(&thread->turn);
	run(thread);
}

/* The child shares our memory, and so our translations, but counts apart. */
static long clone_in_same_memory(struct thread_state *parent, long number, const long arguments[6],
				 uint64_t mask)
{
	uint64_t flags = arguments[0];
	struct thread_state *child = allocate_child(flags);
	memcpy(child->registers, parent->registers, sizeof(child->registers));
	child->registers[RAX] = 0;
	child->registers[RCX] = child->pc = parent->pc;
	child->registers[R11] = child->flags = parent->flags;
	if (arguments[1])
		child->registers[RSP] = arguments[1];
	child->first_mask = mask;
	child->shares_memory = true;
	child->is_guest = parent->is_guest || !(flags & CLONE_THREAD);
	sharing_prepare_child(parent, child, arguments);
	child->has_address_filter = parent->has_address_filter;
	child->random = random_for_child(parent);
	bool takes_turns = child->turn.takes_part =
		parent->turn.takes_part && (flags & (CLONE_THREAD | CLONE_VFORK)) == CLONE_THREAD;
	if (flags & CLONE_SIGHAND)
		child->actions = parent->actions;
	else
		memcpy(child->own_actions, parent->actions, sizeof(child->own_actions));
	if (flags & CLONE_VFORK) {
		child->signal_stack = parent->signal_stack;
		child->waiting_parent = parent;
	}

	/* Callgrind's files number the threads in the order in which they were made. */
	uint32_t start_lock = LOCKED;
	bool awaits_start = recorder.settings.reports_ends && !takes_turns && flags & CLONE_THREAD;
	child->start_lock = awaits_start ? &start_lock : NULL;
	__atomic_fetch_add(&further_threads, 1, __ATOMIC_RELAXED);
	long result = switch_clone(flags, child, arguments[2], arguments[3], arguments[4], number);
	if (result > 0 && awaits_start)
		lock_take(&start_lock);
	if (result > 0 && takes_turns)
		turns_add(&child->turn, result);
	if (result < 0 || flags & CLONE_VFORK) {
		__atomic_fetch_sub(&further_threads, 1, __ATOMIC_RELAXED);
		if (result > 0)
			end_areas(child, NULL);
		if (child->exec_memory)
			memory_unmap(child->exec_memory, child->exec_memory_size);
		if (result < 0 && child->area)
			spare_threads_put_back(child);
		else
			memory_unmap(memory_of(child), THREAD_MEMORY_SIZE);
	}
	return result;
}

/* The child keeps our translations and frames, and gets a log and counters of its own. */
static long clone_in_new_memory(struct thread_state *thread, long number, const long arguments[6])
{
	struct random_stream random = random_for_child(thread);
	size_t count = frames_suspend(thread);
	struct frame_state *frames = memory_map(count * sizeof(*frames));
	memcpy(frames, thread->area->root, count * sizeof(*frames));
	suspended_stacks_lock();
	translation_lock();
	uint64_t ticket = recorder_ask(COUNT_FORK, 0, NULL, NULL);
	if (!ticket)
		recorder_note_uncounted();
	long result = system_call_unchecked(number, arguments[0], 0, arguments[2], arguments[3],
					    arguments[4], 0);
	if (result == 0)
		recorder_join(ticket);
	translation_unlock();
	suspended_stacks_unlock();
	if (result == 0) {
		further_threads = 0;
		spare_threads_start();
		thread->area = NULL;
		thread->shares_memory = thread->is_guest = false;
		thread->random = random;
		turns_start(&thread->turn);
		start_areas(thread, thread->is_collecting);
		if (arguments[1])
			thread->registers[RSP] = arguments[1];
	}
	frames_resume(thread, frames, count);
	memory_unmap(frames, count * sizeof(*frames));
	return result;
}

/* A filter's SIGSYS would kill while it is blocked, so for a forbidden call it stays as it is. */
static long block_signals_for(struct thread_state *thread, long number, const long arguments[6],
			      uint64_t *mask)
{
	bool is_allowed = system_allows(number, arguments[0], arguments[1], arguments[2],
					arguments[3], arguments[4], 0);
	uint64_t blocked = is_allowed ? UINT64_MAX : ~SIGNAL_BIT(SIGSYS);
	return signals_block(thread, blocked, mask);
}

static long unblock_signals(struct thread_state *thread, uint64_t mask, long result)
{
	if (thread->has_pending_signal)
		thread->signal.mask = mask;
	else
		signals_set_mask(mask);
	return result;
}

long thread_clone(struct thread_state *thread, long number, const long arguments[6])
{
	uint64_t mask;
	if (block_signals_for(thread, number, arguments, &mask))
		return SYSTEM_CALL_PUT_OFF;
	long result = arguments[0] & CLONE_VM
			      ? clone_in_same_memory(thread, number, arguments, mask)
			      : clone_in_new_memory(thread, number, arguments);
	return unblock_signals(thread, mask, result);
}

bool thread_end_translation(struct thread_state *thread)
{
	uint64_t mask;
	if (signals_block(thread, UINT64_MAX, &mask))
		return false;
	frames_suspend(thread);
	turns_end(&thread->turn);
	thread->is_native = true;
	signals_end_translation(thread, !__atomic_load_n(&further_threads, __ATOMIC_RELAXED));
	/* In a fork, too, our signal handler must find the thread. */
	system_call(madvise, thread->area, PAGE_SIZE, MADV_DOFORK);
	signals_set_mask(mask);
	return true;
}

long thread_exit_group(struct thread_state *thread, long status)
{
	uint64_t mask;
	if (block_signals_for(thread, SYS_exit_group, (const long[6]){ status }, &mask))
		return SYSTEM_CALL_PUT_OFF;
	recorder_report_exit(true);
	return unblock_signals(thread, mask, system_call_for_program(exit_group, status));
}

long thread_exit(struct thread_state *thread, long status)
{
	uint64_t mask;
	if (block_signals_for(thread, SYS_exit, (const long[6]){ status }, &mask))
		return SYSTEM_CALL_PUT_OFF;
	/* Other threads use the actions of a process's first, and a parent clears up after vfork().
	 */
	if (thread->actions == thread->own_actions) {
		recorder_report_exit(false);
		turns_end(&thread->turn);
		return unblock_signals(thread, mask, system_call_for_program(exit, status));
	}
	sharing_end(thread);
	char name[THREAD_NAME_SIZE] = "";
	system_call(prctl, PR_GET_NAME, name);
	bool is_spare = spare_threads_keep(thread, name);
	if (!is_spare)
		end_areas(thread, name);
	__atomic_fetch_sub(&further_threads, 1, __ATOMIC_RELAXED);
	turns_end(&thread->turn);
	if (is_spare)
		switch_exit_to_spare(&thread->has_left_stack, status);
	if (!system_may_call(munmap, memory_of(thread), THREAD_MEMORY_SIZE))
		system_call_for_program(exit, status);
	switch_exit(memory_of(thread), THREAD_MEMORY_SIZE, status);
}
