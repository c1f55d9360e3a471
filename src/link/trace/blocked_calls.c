#include "link/trace/blocked_calls.h"

#include <sched.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "link/trace/interrupted_call.h"
#include "link/trace/machine_code.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "os/proc_files.h"

#define FIELDS_BEFORE_CPU 36 /* in /proc/PID/stat, after the name */
#define NO_TIMEOUT (-1)
#define UNKNOWN_CALL (-2) /* the kernel does not say it of a running thread */

static const struct resumed_call {
	int number;
	int timeout;	      /* the argument, or NO_TIMEOUT for a transfer */
	bool is_milliseconds; /* or else it points to a struct timespec */
} resumed_calls[] = {
#ifdef SYS_epoll_wait
	{ SYS_epoll_wait, 3, true },
#endif
	{ SYS_epoll_pwait, 3, true },	     { SYS_epoll_pwait2, 3, false },
	{ SYS_rt_sigtimedwait, 2, false },   { SYS_semtimedop, 3, false },
	{ SYS_io_getevents, 4, false },	     { SYS_io_pgetevents, 4, false },
	{ SYS_write, NO_TIMEOUT, false },    { SYS_sendto, NO_TIMEOUT, false },
	{ SYS_recvfrom, NO_TIMEOUT, false },
};

struct wait {
	struct seen_call seen;
	const struct resumed_call *call; /* NULL for any other */
	double switches;		 /* how often the thread had given up its CPU */
	int64_t since;			 /* 0 if that is unknown */
};

void blocked_calls_init(struct blocked_calls *calls)
{
	calls->waits = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	calls->clock_offsets = g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

void blocked_calls_deinit(struct blocked_calls *calls)
{
	g_hash_table_unref(calls->waits);
	g_hash_table_unref(calls->clock_offsets);
}

/* Of a line "NAME : NUMBER". 0 if there is none. */
static double read_field(pid_t tid, const char *file, const char *name)
{
	g_autofree char *text = proc_files_read(tid, file, NULL);
	const char *line = text ? strstr(text, name) : NULL;
	const char *colon = line ? strchr(line, ':') : NULL;
	return colon ? g_ascii_strtod(colon + 1, NULL) : 0;
}

static double count_switches(pid_t tid)
{
	return read_field(tid, "status", "\nvoluntary_ctxt_switches");
}

/* By the clock of the CPU that it last ran on. */
static int64_t last_ran_at(pid_t tid)
{
	return (int64_t)(read_field(tid, "sched", "\nse.exec_start") * NS_PER_MS);
}

static int last_cpu(pid_t tid)
{
	g_autofree char *text = proc_files_read(tid, "stat", NULL);
	const char *field = text ? strrchr(text, ')') : NULL;
	for (int i = 0; field && i <= FIELDS_BEFORE_CPU; i++)
		field = strchr(field + 1, ' ');
	return field ? (int)g_ascii_strtoll(field, NULL, 10) : -1;
}

/* Each CPU's clock leaves out the time that was stolen from it, so we go there to read it. */
static const int64_t *clock_offset(struct blocked_calls *calls, int cpu)
{
	int64_t *offset = g_hash_table_lookup(calls->clock_offsets, GINT_TO_POINTER(cpu));
	cpu_set_t usual, only;
	if (offset || cpu < 0 || cpu >= CPU_SETSIZE || sched_getaffinity(0, sizeof(usual), &usual))
		return offset;
	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	if (sched_setaffinity(0, sizeof(only), &only))
		return NULL;
	/* This brings the scheduler's account up to date. */
	clock_read(CLOCK_THREAD_CPUTIME_ID);
	int64_t reading = last_ran_at(gettid());
	if (reading) {
		offset = g_new(int64_t, 1);
		*offset = reading - clock_now();
		g_hash_table_insert(calls->clock_offsets, GINT_TO_POINTER(cpu), offset);
	}
	sched_setaffinity(0, sizeof(usual), &usual);
	return offset;
}

/* The number is -1 if it waits outside of any. */
static struct seen_call look_at_call(pid_t tid)
{
	g_autofree char *text = proc_files_read(tid, "syscall", NULL);
	if (!text || g_ascii_isalpha(*text))
		return (struct seen_call){ .number = UNKNOWN_CALL };
	char *rest;
	long number = g_ascii_strtoll(text, &rest, 10);
	return (struct seen_call){ .number = number,
				   .first_argument = g_ascii_strtoull(rest, NULL, 16) };
}

bool blocked_call_may_be_exec(pid_t tid)
{
	long number = look_at_call(tid).number;
	return number == SYS_execve || number == SYS_execveat || number == UNKNOWN_CALL;
}

static const struct resumed_call *find_resumed(struct seen_call seen)
{
	for (size_t i = 0; i < G_N_ELEMENTS(resumed_calls); i++) {
		if (resumed_calls[i].number == seen.number)
			return &resumed_calls[i];
	}
	return NULL;
}

void blocked_calls_note(struct blocked_calls *calls, pid_t pid, pid_t tid)
{
	struct wait wait = { .seen = look_at_call(tid) };
	if (find_resumed(wait.seen)) {
		/* The count comes first, so it vouches for all that is read after it. */
		wait.switches = count_switches(tid);
		wait.seen = look_at_call(tid);
		wait.call = find_resumed(wait.seen);
	}
	if (wait.seen.number < 0)
		return;
	const int64_t *offset = wait.call && wait.call->timeout != NO_TIMEOUT
					? clock_offset(calls, last_cpu(tid))
					: NULL;
	if (offset)
		wait.since = last_ran_at(tid) - *offset;
	g_hash_table_insert(calls->waits, GINT_TO_POINTER(tid), g_memdup2(&wait, sizeof(wait)));
}

void blocked_call_restart(struct tracee *thread)
{
	interrupted_call_restart(thread, NULL);
}

static void shorten_timeout(const struct wait *wait, pid_t pid, struct tracee *thread)
{
	unsigned long long *argument = tracee_argument(thread, wait->call->timeout);
	int64_t waited = clock_now() - wait->since;
	struct timespec timeout;
	if (!wait->since || waited <= 0 || !interrupted_call_is_in_wrapper(thread))
		return;
	if (wait->call->is_milliseconds) {
		if ((int)*argument > 0)
			*argument = MAX((int)*argument - waited / NS_PER_MS, 0);
		return;
	}
	if (!proc_files_read_memory(thread->tid, *argument, &timeout, sizeof(timeout)) ||
	    timeout.tv_sec >= INT32_MAX)
		return;
	int64_t left = MAX(timeout.tv_sec * NS_PER_SECOND + timeout.tv_nsec - waited, 0);
	timeout = (struct timespec){ left / NS_PER_SECOND, left % NS_PER_SECOND };
	/* Only a signal's handler would write there, and after one the call is over. */
	uint64_t place = (tracee_sp(thread) - CODE_RED_ZONE - sizeof(timeout)) & -16;
	if (proc_files_write_memory(pid, place, &timeout, sizeof(timeout)))
		*argument = place;
}

static void continue_transfer(const struct wait *wait, pid_t pid, struct tracee *thread)
{
	int64_t done = tracee_result(thread);
	if (done > 0 && done < INT32_MAX && (uint64_t)done < *tracee_argument(thread, 2) &&
	    (wait->seen.number != SYS_recvfrom ||
	     (*tracee_argument(thread, 3) & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL))
		interrupted_call_continue(pid, thread, &wait->seen, done);
}

void blocked_calls_resume(const struct blocked_calls *calls, pid_t pid, struct tracee *thread)
{
	const struct wait *wait = g_hash_table_lookup(calls->waits, GINT_TO_POINTER(thread->tid));
	/* Stopping is one switch. With any more it has been awake, and this may be a later call. */
	if (!interrupted_call_restart(thread, wait ? &wait->seen : NULL) || !wait || !wait->call ||
	    count_switches(thread->tid) != wait->switches + 1)
		return;
	if (wait->call->timeout == NO_TIMEOUT)
		continue_transfer(wait, pid, thread);
	else if (interrupted_call_is_restarted(thread))
		shorten_timeout(wait, pid, thread);
	tracee_store_registers(thread);
}
