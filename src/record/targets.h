/* What a recorder watches: some processes and all that they start, or a whole machine. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/* A thread must pass each filter that is set. */
struct machine_filter {
	const char *cgroup; /* its folder */
	pid_t process_group;
	const char *cpus; /* such as "0,4-7" */
	char **images;	  /* paths or globs of programs and libraries */
};

struct targets {
	pid_t waiting_child; /* is followed from its exec on; or 0, and then: */
	const pid_t *pids;
	size_t pid_count;
	bool is_machine; /* instead of both */
	struct machine_filter filter;
	bool with_descendants; /* those that `pids` have already; later ones always count */
};

/* Opens the folder of a cgroup, which may be given from the root of the hierarchy. Or returns -1.
 */
int targets_open_cgroup(const char *path, GError **error);

/* A bool for each CPU that the machine can have; `list` may be NULL for all. */
bool *targets_parse_cpus(const char *list, GError **error);

/* "the whole machine", or "cgroup /a, CPUs 0-3". */
char *targets_describe_filter(const struct machine_filter *filter);
