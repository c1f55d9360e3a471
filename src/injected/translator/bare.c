#include "injected/translator/bare.h"

#include "injected/translator/recorder.h"

static bool may_skip_counting(void)
{
	const struct count_settings *settings = &recorder.settings;
	return !settings->simulates_branches && !settings->finds_sharing &&
	       !settings->orders_threads && !settings->fixes_randomness;
}

static bool is_toggled_bare(const struct thread_state *thread)
{
	return !thread->is_collecting && !recorder.settings.simulates_caches;
}

/* A process that only borrows our memory is started and stopped by itself. */
static bool is_stopped(const struct thread_state *thread)
{
	return __atomic_load_n(&recorder.log->may_run_bare, __ATOMIC_SEQ_CST) && !thread->is_guest;
}

bool bare_is_due(const struct thread_state *thread)
{
	return (is_toggled_bare(thread) || is_stopped(thread)) && may_skip_counting();
}

void bare_enter_dispatcher(struct thread_state *thread)
{
	if (thread->is_bare)
		__atomic_store_n(&thread->area->runs_bare, false, __ATOMIC_RELAXED);
}

bool bare_leave_dispatcher(struct thread_state *thread)
{
	struct area *area = thread->area;
	area->limit = area_frame_limit(area);
	if (thread->is_bare && !is_toggled_bare(thread))
		__atomic_store_n(&area->runs_bare, true, __ATOMIC_SEQ_CST);
	if (bare_is_due(thread) == thread->is_bare)
		return true;
	bare_enter_dispatcher(thread);
	return false;
}
