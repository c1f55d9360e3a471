#include "injected/shared/confinement.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include "injected/shared/datagram.h"
#include "injected/shared/lock.h"
#include "injected/shared/member.h"

#define HIDING_NAMESPACES (CLONE_NEWNET | CLONE_NEWNS)

bool confinement_hides_recorder(long number, const long arguments[6])
{
	switch (number) {
	case SYS_clone:
	case SYS_unshare:
		return arguments[0] & HIDING_NAMESPACES;
	case SYS_clone3:
		return system_can_read_all(arguments[0], sizeof(uint64_t)) &&
		       ((const struct clone_args *)arguments[0])->flags & HIDING_NAMESPACES;
	default:
		return number == SYS_setns || number == SYS_chroot || number == SYS_pivot_root ||
		       number == SYS_landlock_restrict_self;
	}
}

bool confinement_is_strict(long number, const long arguments[6])
{
	return number == SYS_prctl ? arguments[1] == SECCOMP_MODE_STRICT
				   : (unsigned)arguments[0] == SECCOMP_SET_MODE_STRICT;
}

/* libseccomp tries what the kernel knows with calls that must fail, which must cost nothing. */
bool confinement_adds_filter(long number, const long arguments[6])
{
	if (number == SYS_prctl
		    ? (int)arguments[0] != PR_SET_SECCOMP
		    : number != SYS_seccomp || (unsigned)arguments[0] > SECCOMP_SET_MODE_FILTER)
		return false;
	if (confinement_is_strict(number, arguments))
		return number == SYS_prctl || (!(unsigned)arguments[1] && !arguments[2]);
	const struct sock_fprog *program = (const struct sock_fprog *)arguments[2];
	return system_can_read_all(arguments[2], sizeof(*program)) && program->len &&
	       program->len <= BPF_MAXINSNS &&
	       system_can_read_all((uint64_t)program->filter,
				   program->len * sizeof(*program->filter));
}

static void add(long number, const long arguments[6])
{
	const struct sock_fprog *program = (const struct sock_fprog *)arguments[2];
	if (confinement_is_strict(number, arguments))
		filters_add(NULL, 0);
	else
		filters_add(program->filter, program->len);
}

/* The call that is under way. */
static struct {
	uint32_t lock;
	long number;
	const long *arguments;
	uint32_t length_before;
} adding;

void confinement_before_filter(void (*function)(void))
{
	filters_remove_last(adding.length_before);
	function();
	add(adding.number, adding.arguments);
}

static bool will_need_descriptors(void)
{
	return !datagram_is_allowed() && member_can_pass_on() &&
	       (system_may_call(execve, 0) || system_may_call(execveat, AT_FDCWD));
}

static void keep_descriptors(void)
{
	member_keep_descriptors();
}

long confinement_add_filter(long number, const long arguments[6], void (*prepare)(void))
{
	lock_take(&adding.lock);
	adding.number = number;
	adding.arguments = arguments;
	adding.length_before = filters.length;
	add(number, arguments);
	if (will_need_descriptors())
		confinement_before_filter(keep_descriptors);
	if (prepare)
		prepare();
	long result = system_call_unchecked(number, arguments[0], arguments[1], arguments[2],
					    arguments[3], arguments[4], arguments[5]);
	/* With a listener the result is a descriptor; otherwise, a thread that could not follow. */
	if (result < 0 || (result && !(arguments[1] & SECCOMP_FILTER_FLAG_NEW_LISTENER)))
		filters_remove_last(adding.length_before);
	lock_release(&adding.lock);
	return result;
}
