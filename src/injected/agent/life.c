/* The start and the end of a process. */
#include "injected/agent/life.h"

#include "injected/agent/code_map.h"
#include "injected/agent/environment.h"
#include "injected/agent/fatal_signal.h"
#include "injected/agent/hooks_new.h"
#include "injected/agent/look.h"
#include "injected/agent/thread.h"

/* Weak, so that a program with another C library runs as if we were not there. */
extern int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
			     void *library) __attribute__((weak));
extern int __cxa_atexit(void (*function)(void *), void *argument, void *library);
extern int __cxa_at_quick_exit(void (*function)(void *), void *library) __attribute__((weak));

static void report_exit(void *unused)
{
	look_at_exit();
}

EXPORT void _exit(int status)
{
	report_exit(NULL);
	NEXT(_exit)(status);
	__builtin_unreachable();
}

__asm__(".globl _Exit\n.set _Exit, _exit");

/* A child that allocates nothing need not join, unless its time is wanted. */
static bool children_need_timers;

void life_enter_child(void)
{
	process_reset();
	fatal_signal_enter_child();
	/* With the parent's distance to the next sample, all children would sample alike. */
	local.bytes_to_skip = local.direct_bytes_to_skip = 0;
	if (children_need_timers)
		thread_introduce();
}

__attribute__((constructor)) static void start(void)
{
	thread_introduce();
	hooks_new_prepare();
	if (!__register_atfork)
		return;
	bool was_busy = thread_set_busy(true);
	environment_prepare();
	children_need_timers = process.settings.features & AGENT_TIMER;
	__register_atfork(NULL, NULL, life_enter_child, NULL);
	/* This comes before the C library registers the destructors, and so runs after them. */
	__cxa_atexit(report_exit, NULL, NULL);
	__cxa_at_quick_exit(report_exit, NULL);
	thread_set_busy(was_busy);
}

EXPORT int dlclose(void *library)
{
	int failure = NEXT(dlclose)(library);
	code_map_notice_unloading();
	return failure;
}
