#include "injected/agent/thread_name.h"

#include <string.h>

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

void thread_name_log(int tid, const char *name)
{
	if (process_is_recording() && process_is_own())
		thread_run(log_naming, &(struct naming){ .tid = tid, .name = name });
}
