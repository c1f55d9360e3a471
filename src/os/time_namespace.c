#include "os/time_namespace.h"

#include <string.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/proc_files.h"

static char *namespace_of(pid_t pid, const char *kind)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/ns/%s", pid, kind);
	return g_file_read_link(path, NULL);
}

/* The line is "monotonic SECONDS NANOSECONDS". A kernel without time namespaces has no file. */
static bool read_offset(pid_t pid, int64_t *offset)
{
	/* The file is about its children. If it has given them another clock, its parent's tells.
	 */
	g_autofree char *own = namespace_of(pid, "time");
	g_autofree char *for_children = namespace_of(pid, "time_for_children");
	pid_t teller = g_strcmp0(own, for_children) ? proc_files_parent(pid) : pid;
	g_autofree char *text = proc_files_read(teller, "timens_offsets", NULL);
	char *rest = text ? strchr(text, ' ') : NULL;
	if (!rest)
		return false;
	*offset = g_ascii_strtoll(rest, &rest, 10) * NS_PER_SECOND;
	*offset += g_ascii_strtoll(rest, NULL, 10);
	return true;
}

static int64_t own_offset(void)
{
	static int64_t offset;
	static gsize is_read;
	if (g_once_init_enter(&is_read)) {
		read_offset(getpid(), &offset);
		g_once_init_leave(&is_read, true);
	}
	return offset;
}

int64_t time_namespace_from_kernel(int64_t stamp)
{
	return stamp + own_offset();
}

int64_t time_namespace_lead(pid_t pid)
{
	int64_t offset;
	return read_offset(pid, &offset) ? offset - own_offset() : 0;
}
