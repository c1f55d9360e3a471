#include "record/targets.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "os/error.h"
#include "text/quantity.h"

int targets_open_cgroup(const char *path, GError **error)
{
	static const char *const roots[] = { "", "/sys/fs/cgroup/", "/sys/fs/cgroup/unified/" };
	/* "." must not come to mean the root cgroup, and so the whole machine. */
	size_t root_count = *path == '.' ? 1 : G_N_ELEMENTS(roots);
	for (size_t i = 0; *path && i < root_count; i++) {
		g_autofree char *whole = g_strconcat(roots[i], path, NULL);
		struct statfs system;
		if (statfs(whole, &system) || system.f_type != CGROUP2_SUPER_MAGIC)
			continue;
		int fd = open(whole, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		if (fd < 0)
			error_set(error, errno, "cannot open the cgroup %s: %s", whole,
				  g_strerror(errno));
		return fd;
	}
	error_set(
		error, 0,
		"there is no cgroup %s; give a folder of the cgroup2 file system, or the path in /proc/PID/cgroup",
		path);
	return -1;
}

bool *targets_parse_cpus(const char *list, GError **error)
{
	guint64 count = sysconf(_SC_NPROCESSORS_CONF);
	g_autofree char *all = g_strdup_printf("0-%" G_GUINT64_FORMAT, count - 1);
	g_autoptr(GArray) ranges = quantity_parse_ranges(list ?: all, count - 1);
	if (!ranges) {
		error_set(error, 0, "cannot use the CPUs %s: expected numbers and ranges within %s",
			  list, all);
		return NULL;
	}
	bool *chosen = g_new0(bool, count);
	for (size_t i = 0; i < ranges->len; i++) {
		const struct number_range *range = &g_array_index(ranges, struct number_range, i);
		for (uint32_t cpu = range->first; cpu <= range->last; cpu++)
			chosen[cpu] = true;
	}
	return chosen;
}

char *targets_describe_filter(const struct machine_filter *filter)
{
	g_autoptr(GString) text = g_string_new(NULL);
	if (filter->cgroup)
		g_string_append_printf(text, ", cgroup %s", filter->cgroup);
	if (filter->process_group)
		g_string_append_printf(text, ", process group %d", filter->process_group);
	if (filter->cpus)
		g_string_append_printf(text, ", CPUs %s", filter->cpus);
	for (char **image = filter->images; image && *image; image++)
		g_string_append_printf(text, ", image %s", *image);
	return g_strdup(text->len ? text->str + 2 : "the whole machine");
}
