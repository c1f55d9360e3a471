#include "injected/translator/limits.h"

#include <sys/resource.h>

#include "injected/translator/recorder.h"
#include "injected/translator/switch.h"

#define MIN_ADDRESS_SPACE (UINT64_C(6) << 30)

static struct held_limit {
	int resource;
	bool is_held;
	struct rlimit limit;
} held_limits[] = { { .resource = RLIMIT_AS }, { .resource = RLIMIT_DATA } };

static bool is_tight(struct rlimit limit)
{
	return limit.rlim_cur < MIN_ADDRESS_SPACE;
}

static struct rlimit visible_limit(const struct held_limit *held)
{
	struct rlimit limit =
		held->is_held ? held->limit : (struct rlimit){ RLIM_INFINITY, RLIM_INFINITY };
	if (!held->is_held)
		system_call(prlimit64, 0, held->resource, 0, &limit);
	return limit;
}

static long set_in_kernel(long number, int resource, const struct rlimit *limit)
{
	return number == SYS_setrlimit ? system_call_for_program(setrlimit, resource, limit)
				       : system_call_for_program(prlimit64, 0, resource, limit);
}

static long set_limit(long number, struct held_limit *held, struct rlimit wanted)
{
	if (wanted.rlim_cur > wanted.rlim_max)
		return -EINVAL;
	if (wanted.rlim_max > visible_limit(held).rlim_max && system_call(geteuid, 0) > 0)
		return -EPERM;
	long failure = is_tight(wanted) ? 0 : set_in_kernel(number, held->resource, &wanted);
	if (!failure)
		*held = (struct held_limit){ held->resource, is_tight(wanted), wanted };
	if (is_tight(wanted))
		recorder_warn(
			"its ulimit -v or -d is below the translator's 6 GiB, and holds only for programs that it runs");
	return failure;
}

long limits_change(const struct thread_state *thread, long number, const long given[6])
{
	const long *arguments = number == SYS_getrlimit
					? (const long[6]){ 0, given[0], 0, given[1] }
				: number == SYS_setrlimit ? (const long[6]){ 0, given[0], given[1] }
							  : given;
	struct held_limit *held = &held_limits[arguments[1] == RLIMIT_DATA];
	/* A child of vfork() has limits of its own, but our variables are its parent's. */
	if (arguments[1] != held->resource || thread->waiting_parent ||
	    (!arguments[2] && !held->is_held) ||
	    (arguments[0] && arguments[0] != system_call(getpid, 0)) ||
	    !system_allows(number, given[0], given[1], given[2], given[3], 0, 0))
		return switch_system_call(thread, number, given);
	for (size_t i = 2; i < 4; i++) {
		if (arguments[i] && !memory_is_readable(arguments[i], sizeof(struct rlimit)))
			return -EFAULT;
	}
	struct rlimit before = visible_limit(held);
	long failure =
		arguments[2] ? set_limit(number, held, *(const struct rlimit *)arguments[2]) : 0;
	if (!failure && arguments[3])
		*(struct rlimit *)arguments[3] = before;
	return failure;
}

bool limits_are_tight(void)
{
	return is_tight(visible_limit(&held_limits[0])) || is_tight(visible_limit(&held_limits[1]));
}

void limits_apply(void)
{
	for (size_t i = 0; i < LENGTH_OF(held_limits); i++) {
		const struct held_limit *held = &held_limits[i];
		if (held->is_held && system_call(prlimit64, 0, held->resource, &held->limit))
			system_call(setrlimit, held->resource, &held->limit);
	}
}
