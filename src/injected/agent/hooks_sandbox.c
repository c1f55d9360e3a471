/*
 * The ways in which a program confines itself. We see each just before it takes effect, to keep
 * what later programs will need, and to learn which calls are forbidden from then on.
 */
#include "injected/agent/hooks_sandbox.h"

#include <linux/sched.h>
#include <stdarg.h>

#include "injected/agent/filter_watch.h"
#include "injected/agent/hooks_signals.h"
#include "injected/agent/life.h"
#include "injected/agent/thread.h"
#include "injected/shared/confinement.h"
#include "injected/shared/heritage.h"
#include "injected/shared/member.h"

static long result_with_errno(long result)
{
	if (result >= 0)
		return result;
	errno = (int)-result;
	return -1;
}

/* Returns whether descriptors are kept from now on because of this call. */
static bool prepare_for(long number, const long arguments[6])
{
	return confinement_hides_recorder(number, arguments) && member_keep_descriptors();
}

#define PREPARE_FOR(name, ...) prepare_for(SYS_##name, (const long[6]){ __VA_ARGS__ })

bool hooks_sandbox_add_filter(long number, const long arguments[6], long *result)
{
	if (!filter_watch_add(number, arguments, result))
		return false;
	*result = result_with_errno(*result);
	return true;
}

EXPORT int unshare(int flags)
{
	PREPARE_FOR(unshare, flags);
	return NEXT(unshare)(flags);
}

EXPORT int setns(int fd, int type)
{
	PREPARE_FOR(setns, fd, type);
	int failure = NEXT(setns)(fd, type);
	/* Each reply sets the clock right, which a time namespace moves. */
	if (!failure && (!type || type & CLONE_NEWTIME) && process_is_recording())
		member_ask(&(struct question){ .type = REQUEST_FILTERS }, NULL);
	return failure;
}

EXPORT int chroot(const char *path)
{
	PREPARE_FOR(chroot, (long)path);
	return NEXT(chroot)(path);
}

EXPORT int mlockall(int flags)
{
	return (int)result_with_errno(member_lock_programs_memory(flags));
}

struct start {
	int (*function)(void *);
	void *argument;
};

static int run_child(void *pointer)
{
	const struct start *start = pointer;
	life_enter_child();
	return start->function(start->argument);
}

/* Only the child is confined, and it has its own copies. */
static void let_go_after_clone(bool has_kept, uint64_t flags)
{
	if (has_kept && !(flags & (CLONE_VM | CLONE_FILES)))
		heritage_close_fds();
}

EXPORT int clone(int (*function)(void *), void *stack, int flags, void *argument, ...)
{
	va_list rest;
	va_start(rest, argument);
	void *parent_tid = va_arg(rest, void *), *storage = va_arg(rest, void *);
	void *child_tid = va_arg(rest, void *);
	va_end(rest);
	bool has_kept = PREPARE_FOR(clone, flags);
	struct start start = { .function = function, .argument = argument };
	bool is_fork = function && !(flags & (CLONE_VM | CLONE_SETTLS));
	int pid = NEXT(clone)(is_fork ? run_child : function, stack, flags,
			      is_fork ? &start : argument, parent_tid, storage, child_tid);
	let_go_after_clone(has_kept, flags);
	return pid;
}

static long pass_on(long number, const long arguments[6])
{
	return NEXT(syscall)(number, arguments[0], arguments[1], arguments[2], arguments[3],
			     arguments[4], arguments[5]);
}

static long fork_by_system_call(long number, const long arguments[6], uint64_t flags)
{
	bool has_kept = prepare_for(number, arguments);
	long pid = pass_on(number, arguments);
	if (pid)
		let_go_after_clone(has_kept, flags);
	else
		life_enter_child();
	return pid;
}

/* Whether the child goes on in a copy of this very frame. */
static bool is_plain_fork(long number, const long arguments[6], uint64_t *flags)
{
	const struct clone_args *details = (const struct clone_args *)arguments[0];
	if (number == SYS_clone3 && !system_can_read_all(arguments[0], CLONE_ARGS_SIZE_VER0))
		return false;
	*flags = number == SYS_clone3  ? details->flags
		 : number == SYS_clone ? (uint64_t)arguments[0]
				       : 0;
	bool has_stack =
		number == SYS_clone3 ? details->stack : number == SYS_clone && arguments[1];
	return !has_stack && !(*flags & (CLONE_VM | CLONE_SETTLS));
}

/* Comes back in registers: a variable whose address is taken would keep its caller from jumping. */
struct special_call {
	bool is_made;
	long result;
};

static __attribute__((noinline)) struct special_call make_if_special(long number, long a, long b,
								     long c, long d, long e, long f)
{
	const long arguments[6] = { a, b, c, d, e, f };
	uint64_t flags;
	long result;
	if (hooks_sandbox_add_filter(number, arguments, &result))
		return (struct special_call){ .is_made = true, .result = result };
	if ((number == SYS_clone || number == SYS_clone3 || number == SYS_fork) &&
	    is_plain_fork(number, arguments, &flags))
		result = fork_by_system_call(number, arguments, flags);
	else if (hooks_signals_system_call(number, arguments, &result))
		result = result_with_errno(result);
	else if (number == SYS_mlockall)
		result = mlockall((int)a);
	else if (number == SYS_close || number == SYS_close_range)
		result = number == SYS_close ? close((int)a) : close_range(a, b, (int)c);
	else if (number == SYS_execve)
		result = execve((const char *)a, (char *const *)b, (char *const *)c);
	else if (number == SYS_execveat)
		result = execveat((int)a, (const char *)b, (char *const *)c, (char *const *)d,
				  (int)e);
	else
		return prepare_for(number, arguments), (struct special_call){ .is_made = false };
	return (struct special_call){ .is_made = true, .result = result };
}

/* It ends in a jump, so a call that returns on another stack, or twice, finds no frame of ours. */
EXPORT long hook_of_syscall(long number, long a, long b, long c, long d, long e,
			    long f) __asm__("syscall");

long hook_of_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	if (number != SYS_futex) {
		struct special_call call = make_if_special(number, a, b, c, d, e, f);
		if (call.is_made)
			return call.result;
		signal_expect_system_call(number, a, b);
	}
	return NEXT(syscall)(number, a, b, c, d, e, f);
}
