#include "os/parallel_job.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "os/proc_files.h"
#include "os/proc_status.h"

#define MAX_ANCESTORS 64

static bool has_parallel_option(pid_t pid)
{
	size_t size = 0;
	g_autofree char *words = proc_files_read(pid, "cmdline", &size);
	for (size_t at = 0; words && at < size; at += strlen(words + at) + 1) {
		if (g_regex_match_simple("^(-[0rt]*P|--max-procs)", words + at, G_REGEX_RAW, 0))
			return true;
	}
	return false;
}

static bool is_launcher(pid_t pid, const char *name)
{
	static const char *const launchers[] = {
		"ninja",   "samu",  "parallel", "mpirun",	   "mpiexec",	 "orterun",
		"prterun", "orted", "prted",	"hydra_pmi_proxy", "slurmstepd", NULL,
	};
	if (g_str_equal(name, "make") || g_str_equal(name, "gmake"))
		return g_regex_match_simple("(^| )(-j(?!1( |$))|--jobserver)",
					    g_getenv("MAKEFLAGS") ?: "", G_REGEX_RAW, 0);
	if (g_str_equal(name, "xargs"))
		return has_parallel_option(pid);
	return g_strv_contains(launchers, name);
}

/* With its start, since a pid comes round again. */
static char *identify_process(pid_t pid)
{
	struct proc_status status;
	return g_strdup_printf("%d@%" PRId64, pid,
			       proc_status_read(pid, &status) ? status.started : 0);
}

char *parallel_job_identify(void)
{
	static const char *const shells[] = { "sh", "dash", "bash", NULL };
	pid_t job = 0, task = 0, child = getpid();
	pid_t pid = getppid();
	for (int i = 0; i < MAX_ANCESTORS && pid > 0; i++) {
		g_autofree char *name = proc_files_name(pid);
		/* A recursive make is one job, with shells between its levels. */
		if (name && is_launcher(pid, name)) {
			task = task ?: child;
			job = pid;
		} else if (!name || (job && !g_strv_contains(shells, name))) {
			break;
		}
		child = pid;
		pid = proc_files_parent(pid);
	}
	if (!job)
		return NULL;
	g_autofree char *job_text = identify_process(job);
	g_autofree char *task_text = identify_process(task);
	return g_strconcat(job_text, "/", task_text, NULL);
}

bool parallel_job_are_siblings(const char *left, const char *right)
{
	return left && right && !strncmp(left, right, strcspn(left, "/") + 1) &&
	       !g_str_equal(left, right);
}
