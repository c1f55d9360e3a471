/* The functions that name a thread. */
#include <stdarg.h>

#include "injected/agent/hooks_sandbox.h"
#include "injected/agent/next.h"
#include "injected/agent/thread_name.h"

EXPORT int pthread_setname_np(pthread_t thread, const char *name)
{
	int failure = NEXT(pthread_setname_np)(thread, name);
	/* The kernel makes the id of a thread's clock from its tid, which no function returns. */
	clockid_t clock;
	if (!failure && !pthread_getcpuclockid(thread, &clock))
		thread_name_log(~(clock >> 3), name);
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
		thread_name_log((int)system_call(gettid, 0), (const char *)arguments[0]);
	return result;
}
