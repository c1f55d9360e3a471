#include "injected/translator/kept_fds.h"

#include "injected/shared/heritage.h"
#include "injected/translator/switch.h"

static long close_range_around(struct thread_state *thread, unsigned first, unsigned last,
			       long flags)
{
	for (int kept; (kept = heritage_next_kept_fd(first)) >= 0 && (unsigned)kept <= last;
	     first = kept + 1) {
		unsigned end = kept + !heritage_is_kept_fd(kept);
		long failure = first < end ? SYSTEM_CALL_UNLESS_SIGNALLED(thread, close_range,
									  first, end - 1, flags)
					   : 0;
		if (failure || (unsigned)kept == last)
			return failure;
	}
	return SYSTEM_CALL_UNLESS_SIGNALLED(thread, close_range, first, last, flags);
}

long kept_fds_spare(struct thread_state *thread, long number, const long arguments[6])
{
	if (likely(!heritage_keeps_fds()))
		return switch_system_call(thread, number, arguments);
	if (number == SYS_close_range)
		return close_range_around(thread, arguments[0], arguments[1], arguments[2]);
	if (number != SYS_close)
		heritage_vacate_fd((int)arguments[1]);
	else if (heritage_is_kept_fd((int)arguments[0]))
		return -EBADF;
	return switch_system_call(thread, number, arguments);
}
