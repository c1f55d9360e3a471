/* How a profile describes waits: the names of their metrics, labels and frames. */
#pragma once

#define WAIT_CAUSED_METRIC "caused-wait"
#define WAIT_LONGEST_METRIC "longest-wait"

#define WAIT_KIND_LABEL "wait"	   /* one of wait_kind_names */
#define WAIT_FUTEX_LABEL "futex"   /* its variable, or else "0xADDRESS" */
#define WAIT_WAITER_LABEL "waiter" /* of a caused wait: the id of the thread that waited */

#define WAIT_CPU_NAME "[waiting for a CPU]"
#define WAIT_NETWORK_NAME "[network]"

/* A recorder goes by the system call alone. Readers know more, from the names on the stack. */
enum wait_kind {
	WAIT_LOCK,
	WAIT_DISK,
	WAIT_CPU,
	WAIT_THREAD, /* for a condition, a semaphore or a thread's end, or for a lock built of them
		      */
	WAIT_SLEEP,
	WAIT_NETWORK,
	WAIT_POLL, /* on several descriptors, through which threads also wake each other */
	WAIT_CHILD,
	WAIT_OTHER,
	WAIT_KIND_COUNT
};

/* Stored in files. */
static const char *const wait_kind_names[WAIT_KIND_COUNT] = {
	[WAIT_LOCK] = "lock",	  [WAIT_DISK] = "disk",	  [WAIT_CPU] = "cpu",
	[WAIT_THREAD] = "thread", [WAIT_SLEEP] = "sleep", [WAIT_NETWORK] = "network",
	[WAIT_POLL] = "poll",	  [WAIT_CHILD] = "child", [WAIT_OTHER] = "other",
};
