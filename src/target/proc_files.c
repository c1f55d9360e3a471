#include "target/proc_files.h"

#include <fcntl.h>
#include <glib.h>
#include <string.h>
#include <unistd.h>

char *proc_files_read(uint32_t id, const char *name, size_t *size)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/%s", id, name);
	char *content;
	return g_file_get_contents(path, &content, size, NULL) ? content : NULL;
}

char *proc_files_name(uint32_t tid)
{
	size_t size = 0;
	char *name = proc_files_read(tid, "comm", &size);
	if (name && size)
		name[size - 1] = '\0';
	return name;
}

/* The line starts "PID (NAME) STATE PARENT", and the name may hold anything. */
pid_t proc_files_parent(pid_t pid)
{
	g_autofree char *line = proc_files_read(pid, "stat", NULL);
	const char *rest = line ? strrchr(line, ')') : NULL;
	return rest && strlen(rest) > strlen(") S ")
		       ? (pid_t)g_ascii_strtoll(rest + strlen(") S "), NULL, 10)
		       : 0;
}

/* The line is "Uid: REAL EFFECTIVE ...". */
uid_t proc_files_user(pid_t pid)
{
	g_autofree char *status = proc_files_read(pid, "status", NULL);
	char *rest = status ? strstr(status, "\nUid:\t") : NULL;
	rest = rest ? strchr(rest + strlen("\nUid:\t"), '\t') : NULL;
	return rest ? g_ascii_strtoull(rest, NULL, 10) : (uid_t)-1;
}

static int64_t size_in_status(const char *status, const char *key)
{
	const char *line = status ? strstr(status, key) : NULL;
	return line ? g_ascii_strtoll(line + strlen(key), NULL, 10) * 1024 : 0;
}

int64_t proc_files_resident_bytes(pid_t pid, int64_t *highest)
{
	g_autofree char *status = proc_files_read(pid, "status", NULL);
	*highest = size_in_status(status, "\nVmHWM:");
	return size_in_status(status, "\nVmRSS:");
}

int proc_files_open(pid_t pid, const char *name)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
	return open(path, O_RDONLY | O_CLOEXEC);
}
