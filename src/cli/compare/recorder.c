#include "cli/compare/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"
#include "os/clock.h"
#include "os/launch.h"
#include "os/proc_files.h"

/* An interrupted command has this many steps to end by itself. */
#define GRACE_STEPS 50
#define STEP_US 20000

static bool redirect(const struct run_setup *setup)
{
	int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
	FILE *messages = fdopen(setup->messages, "a");
	if (nowhere < 0 || !messages)
		return false;
	/* The stream is the recorder's and the descriptor the command's, which keeps them apart. */
	setvbuf(messages, NULL, _IONBF, 0);
	stderr = messages;
	return dup2(setup->input, STDIN_FILENO) >= 0 && dup2(nowhere, STDOUT_FILENO) >= 0 &&
	       dup2(setup->errors, STDERR_FILENO) >= 0;
}

static int64_t ns_of(struct timeval time)
{
	return time.tv_sec * NS_PER_SECOND + time.tv_usec * NS_PER_US;
}

/* The child adopts orphans, so that every process of the run is accounted to it, and stays below
 * it. */
G_GNUC_NORETURN static void run_child(const struct run_setup *setup,
				      const struct compare_command *command, const char *path,
				      volatile struct run_outcome *shared)
{
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	launch_adopt_orphans();
	if (!redirect(setup)) {
		cli_say("cannot redirect the command's input and output: %s", g_strerror(errno));
		_exit(CLI_RECORDER_ERROR);
	}
	for (char **variable = command->variables; variable && *variable; variable++)
		putenv(*variable);
	int status = compare_engine_run(setup->engine, command->words, path, setup->fresh_seed);
	while (waitpid(-1, NULL, shared->interruption ? 0 : WNOHANG) > 0)
		continue;
	struct rusage usage;
	getrusage(RUSAGE_CHILDREN, &usage);
	shared->cpu_ns = ns_of(usage.ru_utime) + ns_of(usage.ru_stime);
	_exit(status);
}

static void kill_descendants(pid_t ancestor)
{
	g_autoptr(GArray) pids = proc_files_descendants(ancestor);
	for (size_t i = 0; i < pids->len; i++)
		kill(g_array_index(pids, pid_t, i), SIGKILL);
}

static void end_run(pid_t recorder)
{
	for (int step = 0; !waitpid(recorder, NULL, WNOHANG); step++) {
		if (step >= GRACE_STEPS)
			kill_descendants(recorder);
		if (step >= 2 * GRACE_STEPS)
			kill(recorder, SIGKILL);
		g_usleep(STEP_US);
	}
}

bool compare_recorder_run(const struct run_setup *setup, const struct compare_command *command,
			  const char *path, struct run_outcome *outcome, GError **error)
{
	struct run_outcome *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
					  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (shared == MAP_FAILED)
		return error_set(error, errno, "cannot start a recorder: %s", g_strerror(errno));
	/* The command is forked from a copy of us, and pays for unmapping it. */
	malloc_trim(0);
	pid_t recorder = signal_relay_fork(setup->relay);
	if (recorder == 0)
		run_child(setup, command, path, shared);
	if (recorder > 0 && signal_relay_wait(setup->relay, &shared->status, &shared->interruption))
		end_run(recorder);
	else if (recorder < 0)
		error_set(error, errno, "cannot start a recorder: %s", g_strerror(errno));
	*outcome = *shared;
	munmap(shared, sizeof(*shared));
	return recorder > 0;
}
