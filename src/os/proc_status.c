#include "os/proc_status.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/proc_files.h"

/* The fields of /proc/PID/stat, as proc(5) numbers them. */
enum {
	FIELD_PARENT = 4,
	FIELD_FLAGS = 9,
	FIELD_USER_TIME = 14,
	FIELD_KERNEL_TIME = 15,
	FIELD_THREAD_COUNT = 20,
	FIELD_START_TIME = 22,
	FIELD_RESIDENT_PAGES = 24,
	FIELD_START_OF_CODE = 26,
	FIELD_START_OF_STACK = 28,
	FIELD_PENDING_SIGNALS = 31,
	FIELD_START_OF_ENVIRONMENT = 50,
	FIELD_COUNT
};

/* The kernel's flags of a thread. */
#define PF_EXITING 0x4
#define PF_SIGNALED 0x400
#define PF_KTHREAD 0x200000

/* The line is "PID (NAME) STATE NUMBER...", and the name may hold anything. */
static bool read_status(pid_t id, const char *file, struct proc_status *status)
{
	*status = (struct proc_status){ 0 };
	g_autofree char *line = proc_files_read(id, file, NULL);
	char *name = line ? strchr(line, '(') : NULL;
	char *rest = name ? strrchr(name, ')') : NULL;
	if (!rest || strlen(rest) < strlen(") R"))
		return false;
	*rest = '\0';
	g_strlcpy(status->name, name + 1, sizeof(status->name));
	status->state = rest[2];
	rest += strlen(") R");
	uint64_t fields[FIELD_COUNT] = { 0 };
	for (size_t field = FIELD_PARENT; field < FIELD_COUNT; field++)
		fields[field] = g_ascii_strtoull(rest, &rest, 10);

	status->parent = (pid_t)fields[FIELD_PARENT];
	status->start_of_environment = fields[FIELD_START_OF_ENVIRONMENT];
	status->thread_count = fields[FIELD_THREAD_COUNT];
	int64_t tick = NS_PER_SECOND / sysconf(_SC_CLK_TCK);
	status->started = (int64_t)fields[FIELD_START_TIME] * tick;
	status->cpu_time = (int64_t)(fields[FIELD_USER_TIME] + fields[FIELD_KERNEL_TIME]) * tick;
	status->resident = (int64_t)fields[FIELD_RESIDENT_PAGES] * getpagesize();
	/* Any signal that ends a process is pending as SIGKILL. Its first thread may end alone. */
	status->is_ending = fields[FIELD_PENDING_SIGNALS] & 1 << (SIGKILL - 1) ||
			    fields[FIELD_FLAGS] & PF_SIGNALED ||
			    (fields[FIELD_FLAGS] & PF_EXITING && status->thread_count <= 1);
	status->is_kernels = fields[FIELD_FLAGS] & PF_KTHREAD;
	status->is_in_exec = !fields[FIELD_START_OF_CODE] && !(fields[FIELD_FLAGS] & PF_EXITING);
	status->start_of_stack = fields[FIELD_START_OF_CODE] ? fields[FIELD_START_OF_STACK] : 0;
	return true;
}

bool proc_status_read(pid_t id, struct proc_status *status)
{
	return read_status(id, "stat", status);
}

bool proc_status_read_thread(pid_t pid, pid_t tid, struct proc_status *status)
{
	g_autofree char *file = g_strdup_printf("task/%d/stat", tid);
	return read_status(pid, file, status);
}

int64_t proc_status_cpu_time(pid_t pid)
{
	clockid_t clock;
	struct timespec time;
	return clock_getcpuclockid(pid, &clock) || clock_gettime(clock, &time) ? 0
									       : clock_ns_of(time);
}

static void add_children(GArray *children, pid_t pid, const char *tid)
{
	g_autofree char *name = g_strconcat("task/", tid, "/children", NULL);
	g_autofree char *list = proc_files_read(pid, name, NULL);
	char *rest = list;
	for (pid_t child; rest && (child = (pid_t)g_ascii_strtoll(rest, &rest, 10));)
		g_array_append_val(children, child);
}

GArray *proc_status_children(pid_t pid, uint32_t thread_count)
{
	GArray *children = g_array_new(false, false, sizeof(pid_t));
	g_autofree char *first = g_strdup_printf("%d", pid);
	if (thread_count == 1) {
		add_children(children, pid, first);
		return children;
	}
	g_autofree char *path = g_strconcat("/proc/", first, "/task", NULL);
	g_autoptr(GDir) threads = g_dir_open(path, 0, NULL);
	for (const char *tid; threads && (tid = g_dir_read_name(threads));)
		add_children(children, pid, tid);
	return children;
}
