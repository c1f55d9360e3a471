#include "injected/agent/filter_watch.h"

#include "injected/agent/fatal_signal.h"
#include "injected/agent/thread.h"
#include "injected/agent/timer.h"
#include "injected/shared/confinement.h"
#include "injected/shared/heritage.h"
#include "injected/shared/member.h"

#define EAGER_LOOKS 16
#define LOOK_INTERVAL_NS 1000000

static void prepare_for_filter(void)
{
	if (!fatal_signal_is_allowed())
		confinement_before_filter(fatal_signal_uncover_all);
	if (!process_is_recording() || !process_is_own())
		return;
	if (!member_can_go_on()) {
		process.shared->is_stopped_by_filter = true;
		confinement_before_filter(timer_stop_all);
		process_stop();
	} else if (process.settings.features & AGENT_TIMER && !system_may_call(rt_sigreturn, 0)) {
		process.shared->threads_without_timer++;
		confinement_before_filter(timer_stop_all);
	}
}

bool filter_watch_add(long number, const long arguments[6], long *result)
{
	if (!confinement_adds_filter(number, arguments))
		return false;
	/* To join or to start a timer may take calls that are about to be forbidden. */
	thread_introduce();
	*result = confinement_add_filter(number, arguments, prepare_for_filter);
	return true;
}

/* Threads that come in crowds are rarely the first after a filter, and asking would slow them. */
void filter_watch_look_for_unseen(int tid)
{
	static unsigned look_count;
	static int64_t next_look;
	if (filters.has_unknown || (look_count++ >= EAGER_LOOKS && system_now() < next_look))
		return;
	struct link_reply reply;
	if (member_ask(&(struct question){ .type = REQUEST_FILTERS, .words = { tid } }, &reply))
		filters_check_count((int64_t)reply.filter_count -
				    heritage.link.foreign_filter_count);
	next_look = system_now() + LOOK_INTERVAL_NS;
}
