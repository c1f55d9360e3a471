/* The files in /proc that tell whether a thread waits, and where. Reading them never disturbs it.
 */
#pragma once

#include "record/blocked_call.h"
#include "unwind/architecture.h"

enum thread_file {
	THREAD_FILE_COUNTS,
	THREAD_FILE_CALL,
	THREAD_FILE_STATE,
	THREAD_FILE_COUNT
};

struct thread_files {
	uint32_t pid;
	uint32_t tid;
	int fds[THREAD_FILE_COUNT]; /* -1 unless it is kept open */
};

void thread_files_init(struct thread_files *files, uint32_t pid, uint32_t tid);
void thread_files_deinit(struct thread_files *files);

/* The scheduler's. They are exact while the thread is blocked, and otherwise lag behind. */
struct thread_counts {
	int64_t cpu_time;
	int64_t delay; /* the time for which it was ready, and waited for a CPU */
	int64_t runs;  /* how often it got a CPU */
};

/* All zeros if the thread has gone or never run, or if the kernel does not count. */
struct thread_counts thread_files_read_counts(struct thread_files *files);

enum call_reading {
	CALL_IS_BLOCKED,
	CALL_IS_RUNNING, /* or ready to */
	CALL_IS_UNREADABLE,
};

/* This takes the right to trace it. Of the registers only a few are known. */
enum call_reading thread_files_read_call(struct thread_files *files, struct blocked_call *call,
					 struct registers *registers);

/* Its letter, such as R; or 0 if the thread is ending or has gone. */
char thread_files_read_state(struct thread_files *files);
