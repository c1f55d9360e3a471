/* Threads' names. The recorder also looks them up, but a thread may have ended by then. */
#include <stdarg.h>
#include <string.h>

#include "injected/agent/hooks_sandbox.h"
#include "injected/agent/thread.h"

/* Threads that are renamed for every task must not fill the log. */
#define NAMES_PER_THREAD 4

struct naming {
	int tid;
	const char *name;
};

static void log_naming(struct thread *thread, void *argument)
{
	const struct naming *naming = argument;
	struct agent_thread_record record = { .tid = naming->tid };
	memcpy(record.name, naming->name, strnlen(naming->name, sizeof(record.name) - 1));
	process_lock();
	if (process.counts[RECORD_THREAD_NAME] < NAMES_PER_THREAD * process.counts[RECORD_THREAD])
		process_log(RECORD_THREAD_NAME, &record, sizeof(record), NULL);
	process_unlock();
}

static void log_name(int tid, const char *name)
{
	if (process.state == PROCESS_RECORDING && process_is_own())
		thread_run(log_naming, &(struct naming){ .tid = tid, .name = name });
}

EXPORT int pthread_setname_np(pthread_t thread, const char *name)
{
	int failure = NEXT(pthread_setname_np)(thread, name);
	/* The kernel makes the id of a thread's clock from its tid, which no function returns. */
	clockid_t clock;
	if (!failure && !pthread_getcpuclockid(thread, &clock))
		log_name(~(clock >> 3), name);
	return failure;
}

EXPORT int prctl(int option, ...)
{
	va_list rest;
	va_start(rest, option);
	unsigned long arguments[4];
	for (size_t i = 0; i < LENGTH_OF(arguments); i++)
		arguments[i] = va_arg(rest, unsigned long);
	va_end(rest);
	long filter_result;
	if (hooks_sandbox_add_filter(SYS_prctl,
				     (const long[6]){ option, (long)arguments[0],
						      (long)arguments[1], (long)arguments[2],
						      (long)arguments[3] },
				     &filter_result))
		return (int)filter_result;
	int result = NEXT(prctl)(option, arguments[0], arguments[1], arguments[2], arguments[3]);
	if (option == PR_SET_NAME && !result)
		log_name((int)system_call(gettid, 0), (const char *)arguments[0]);
	return result;
}
