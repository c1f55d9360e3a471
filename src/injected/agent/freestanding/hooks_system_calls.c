/*
 * The system calls that the freestanding agent sees, through patches in the C library and the
 * loader. They need no symbols, and tell it what the preloaded agent learns from its exports.
 */
#include <linux/prctl.h>

#include "injected/agent/code_map.h"
#include "injected/agent/fatal_signal.h"
#include "injected/agent/filter_watch.h"
#include "injected/agent/hooks_patched.h"
#include "injected/agent/hooks_signals.h"
#include "injected/agent/look.h"
#include "injected/agent/mappings.h"
#include "injected/agent/patches.h"
#include "injected/agent/session.h"
#include "injected/agent/stack_tags.h"
#include "injected/agent/thread_name.h"
#include "injected/agent/tick_signal.h"
#include "injected/shared/member.h"

struct call {
	long number;
	long arguments[6];
	long result;
	uint64_t place; /* just past its instruction */
	uint32_t session;
};

/* It may block, or never return, so the tables are let go. Returns whether they are still there. */
static bool make(struct call *call)
{
	const long *words = call->arguments;
	session_leave();
	call->result = system_call_unchecked(call->number, words[0], words[1], words[2], words[3],
					     words[4], words[5]);
	return session_enter(call->session);
}

static void forget_code(struct thread *thread, void *argument)
{
	const struct call *call = argument;
	uint64_t start = call->arguments[0];
	process_lock();
	code_map_forget((struct address_range){ start, start + call->arguments[1] });
	process_unlock();
}

static void patch_code(struct thread *thread, void *address)
{
	patches_request((uint64_t)address);
}

static void map(struct call *call)
{
	int protection = (int)call->arguments[2];
	int flags = (int)call->arguments[3];
	if (!make(call) || call->result < 0)
		return;
	if (flags & MAP_FIXED && protection & PROT_EXEC)
		thread_run(forget_code, call);
	if (protection & PROT_EXEC && !(flags & (MAP_ANONYMOUS | MAP_SHARED)))
		thread_run(patch_code, (void *)call->result);
	/* Libraries' variables and threads' stacks are not the program's mappings. */
	if (!(flags & MAP_STACK) && !range_holds(places.loader, call->place))
		mapping_made((void *)call->result, call->arguments[1], flags, NULL);
}

static void remap(struct call *call)
{
	const long *words = call->arguments;
	struct stack_tag tag;
	stack_tag_begin_move(&tag, words[2]);
	if (make(call) && call->result >= 0)
		mapping_moved((void *)call->result, words[2], (void *)words[0], words[1], NULL);
	stack_tag_end(&tag);
}

static void move_break(struct call *call)
{
	long old_end = system_call_for_program(brk, 0);
	if (make(call))
		mapping_break_moved((void *)old_end, (void *)call->result, NULL);
}

/* The recorder traces this thread into the new program. After vfork() our memory is the parent's.
 */
static void announce_exec(const struct call *call)
{
	const char *path = (const char *)call->arguments[call->number == SYS_execveat];
	bool is_readable = system_can_read((uint64_t)path);
	for (const char *at = path; is_readable && *at;)
		is_readable = page_offset((uint64_t)++at) || system_can_read((uint64_t)at);
	if (is_readable && member_can_go_on())
		member_ask(
			&(struct question){ .type = REQUEST_EXEC,
					    .words = { OBSTACLE_NO_PRELOAD, system_call(gettid, 0),
						       (uint64_t)&filters },
					    .text = path },
			NULL);
}

/* Returns whether it has made the call. */
static bool make_if_special(struct call *call)
{
	const long *words = call->arguments;
	if (call->number == SYS_prctl && (int)words[0] == PR_SET_NAME) {
		if (make(call) && !call->result)
			thread_name_log((int)system_call(gettid, 0), (const char *)words[1]);
		return true;
	}
	/* A thread that is cancelled in this wait could not unwind our frames. */
	if (call->number == SYS_rt_sigtimedwait &&
	    !(system_can_read(words[0]) && *(const uint64_t *)words[0] & SIGNAL_BIT(TICK_SIGNAL)))
		return false;
	return filter_watch_add(call->number, words, &call->result) ||
	       hooks_signals_system_call(call->number, words, &call->result);
}

static enum system_call_verdict handle(struct call *call)
{
	const long *words = call->arguments;
	switch (call->number) {
	case SYS_mmap:
		map(call);
		return VERDICT_IS_MADE;
	case SYS_munmap:
		thread_run(forget_code, call);
		mapping_ending((void *)words[0], words[1], NULL);
		return VERDICT_MAKE_CALL;
	case SYS_mremap:
		remap(call);
		return VERDICT_IS_MADE;
	case SYS_brk:
		move_break(call);
		return VERDICT_IS_MADE;
	case SYS_mlockall:
		call->result = member_lock_programs_memory((int)words[0]);
		return VERDICT_IS_MADE;
	case SYS_exit_group:
		look_at_exit();
		return VERDICT_MAKE_CALL;
	case SYS_execve:
	case SYS_execveat:
		announce_exec(call);
		return VERDICT_MAKE_CALL;
	case SYS_clone:
	case SYS_clone3:
	case PATCH_CALL_FORK:
	case PATCH_CALL_VFORK:
		/* A child that shares our memory must not be the first to join. */
		if (boot.features & AGENT_TIMER)
			thread_introduce();
		return call->number != PATCH_CALL_VFORK &&
				       boot.features & (AGENT_TIMER | AGENT_LEAKS)
			       ? VERDICT_WATCH_CHILD
			       : VERDICT_MAKE_CALL;
	default:
		return make_if_special(call) ? VERDICT_IS_MADE : VERDICT_MAKE_CALL;
	}
}

void patched_system_call(struct saved_registers *registers, uint64_t place)
{
	struct call call = { .number = saved_system_call_number(registers),
			     .place = place,
			     .session = session_current() };
	for (int i = 0; i < (int)LENGTH_OF(call.arguments); i++)
		call.arguments[i] = saved_system_call_argument(registers, i);
	enum system_call_verdict verdict = VERDICT_MAKE_CALL;
	if (call.session) {
		if (session_enter(call.session))
			verdict = handle(&call);
		session_leave();
	}
	if (verdict == VERDICT_IS_MADE)
		registers->result = call.result;
	saved_registers_set_verdict(registers, verdict);
}

/* A new thread or a fork gets its timer. A child that shares our memory until exec gets none. */
void patched_child(void)
{
	uint32_t session = session_current();
	if (!session)
		return;
	if (session_enter(session)) {
		local.began_in_session = true;
		fatal_signal_enter_child();
		if (boot.features & AGENT_TIMER &&
		    (process.state == PROCESS_NEW || process_is_own()))
			thread_introduce();
	}
	session_leave();
}
