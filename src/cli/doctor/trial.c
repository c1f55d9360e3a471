#include "cli/doctor/trial.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"
#include "os/advice.h"
#include "os/embedded_file.h"
#include "os/launch.h"
#include "os/own_process.h"
#include "profile/reader.h"
#include "symbols/user_cache.h"

#define PATIENCE_SECONDS 60
#define MESSAGE_PREFIX "tally: "

enum {
	READING,
	WRITING
};

extern const char trial_program_object[], trial_program_object_end[];

/* One trial under way. A descriptor that is not open is -1, and a process that is not there 0. */
struct attempt {
	const struct trials *trials;
	int profile[2];
	int messages[2];
	int begin[2]; /* the program's input, if the recorder attaches */
	pid_t program;
	pid_t recorder;
	GString *written;
	GString *said;
};

bool trials_init(struct trials *trials, GError **error)
{
	static const int fatal[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };
	int taken[G_N_ELEMENTS(fatal) + 1] = { 0 };
	for (size_t i = 0, count = 0; i < G_N_ELEMENTS(fatal); i++) {
		struct sigaction action;
		if (!sigaction(fatal[i], NULL, &action) && action.sa_handler != SIG_IGN)
			taken[count++] = fatal[i];
	}
	signal(SIGCHLD, SIG_DFL);
	signal(SIGXFSZ, SIG_IGN);
	own_process_reserve_descriptors();
	user_cache_freeze();
	embedded_file_use_scratch_folder();
	*trials = (struct trials){ 0 };
	sigprocmask(SIG_BLOCK, NULL, &trials->usual_mask);
	trials->signals = own_process_take_signals(taken, error);
	const struct embedded_file program = { .name = "tally-trial",
					       .suffix = "",
					       .start = trial_program_object,
					       .end = trial_program_object_end };
	return trials->signals >= 0 && (trials->program = embedded_file_provide(&program, error));
}

void trials_deinit(struct trials *trials)
{
	embedded_file_remove_scratch_folder();
	g_free(trials->program);
	close(trials->signals);
	sigprocmask(SIG_SETMASK, &trials->usual_mask, NULL);
}

bool trials_are_interrupted(const struct trials *trials)
{
	return poll(&(struct pollfd){ .fd = trials->signals, .events = POLLIN }, 1, 0) > 0;
}

static void close_end(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

/* Until it is reaped, its id cannot have passed to another group. */
static int end_child(pid_t *pid)
{
	int status = 0;
	if (*pid > 0) {
		kill(-*pid, SIGKILL);
		waitpid(*pid, &status, 0);
	}
	*pid = 0;
	return status;
}

static void attempt_deinit(struct attempt *attempt)
{
	end_child(&attempt->recorder);
	end_child(&attempt->program);
	for (int end = READING; end <= WRITING; end++) {
		close_end(&attempt->profile[end]);
		close_end(&attempt->messages[end]);
		close_end(&attempt->begin[end]);
	}
	g_string_free(attempt->written, true);
	g_string_free(attempt->said, true);
}

/* The child leads a group, dies with us and dumps no core. For -1 it gets /dev/null. */
static pid_t fork_child(struct attempt *attempt, int input, int output, int errors)
{
	pid_t pid = fork();
	if (pid >= 0)
		setpgid(pid, pid);
	if (pid)
		return pid;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	sigprocmask(SIG_SETMASK, &attempt->trials->usual_mask, NULL);
	int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
	dup2(input < 0 ? nothing : input, STDIN_FILENO);
	dup2(output < 0 ? nothing : output, STDOUT_FILENO);
	dup2(errors < 0 ? nothing : errors, STDERR_FILENO);
	close_end(&attempt->begin[WRITING]);
	return 0;
}

/* Returns once the program runs. */
static bool start_program(struct attempt *attempt, const char *work)
{
	int ready[2];
	if (pipe2(attempt->begin, O_CLOEXEC) || pipe2(ready, O_CLOEXEC))
		return false;
	attempt->program = fork_child(attempt, attempt->begin[READING], ready[WRITING], -1);
	if (!attempt->program) {
		execl(attempt->trials->program, attempt->trials->program, work, NULL);
		_exit(CLI_CANNOT_RUN);
	}
	close(ready[WRITING]);
	char byte;
	bool has_started = attempt->program > 0 && !read(ready[READING], &byte, 1);
	close(ready[READING]);
	return has_started;
}

static char **build_words(const struct attempt *attempt, struct trial trial, const char *work)
{
	g_autofree char *line =
		g_strdup_printf("%s -o /proc/self/fd/%d", trial.words, attempt->profile[WRITING]);
	g_auto(GStrv) options = g_strsplit(line, " ", -1);
	g_autofree char *pid = g_strdup_printf("%d", attempt->program);
	g_autoptr(GStrvBuilder) words = g_strv_builder_new();
	g_strv_builder_addv(words, (const char **)options);
	if (trial.attaches)
		g_strv_builder_add_many(words, "-p", pid, NULL);
	else
		g_strv_builder_add_many(words, "--", attempt->trials->program, work, NULL);
	return g_strv_builder_end(words);
}

static bool start(struct attempt *attempt, struct trial trial)
{
	g_autofree char *work = g_strdup_printf("%d", trial.work_ms);
	if ((trial.attaches && !start_program(attempt, work)) ||
	    pipe2(attempt->profile, O_CLOEXEC) || pipe2(attempt->messages, O_CLOEXEC))
		return false;
	g_auto(GStrv) words = build_words(attempt, trial, work);
	attempt->recorder = fork_child(attempt, -1, -1, attempt->messages[WRITING]);
	if (!attempt->recorder)
		_exit(trial.command((int)g_strv_length(words), words));
	close_end(&attempt->profile[WRITING]);
	close_end(&attempt->messages[WRITING]);
	return attempt->recorder > 0;
}

static bool take(int *fd, GString *text)
{
	char block[1 << 14];
	ssize_t size = read(*fd, block, sizeof(block));
	if (size > 0)
		g_string_append_len(text, block, size);
	else
		close_end(fd);
	return size > 0;
}

/*
 * Reads until the recorder has ended. Patience is counted in waits, so that time for which we were
 * suspended is not held against it. A recorder that crashes may leave others who hold its pipes.
 */
static bool gather(struct attempt *attempt)
{
	for (int waited_ms = 0; waited_ms < PATIENCE_SECONDS * 1000;) {
		bool was_over = launch_child_has_ended(attempt->recorder);
		struct pollfd watched[] = { { .fd = attempt->profile[READING], .events = POLLIN },
					    { .fd = attempt->messages[READING], .events = POLLIN },
					    { .fd = attempt->trials->signals, .events = POLLIN } };
		int timeout_ms = was_over ? 0 : attempt->messages[READING] < 0 ? 1 : 100;
		int count = poll(watched, G_N_ELEMENTS(watched), timeout_ms);
		if (watched[2].revents || (was_over && count <= 0))
			return was_over;
		waited_ms += count > 0 ? 0 : timeout_ms;
		/* A recorder writes its first bytes once it has attached. */
		if (watched[0].revents && take(&attempt->profile[READING], attempt->written))
			close_end(&attempt->begin[WRITING]);
		if (watched[1].revents)
			take(&attempt->messages[READING], attempt->said);
	}
	return false;
}

static char *explain_failure(int status, char *said)
{
	int number = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) - 128;
	if (number == SIGSYS)
		return g_strdup(
			"a seccomp filter kills tally for a system call that this takes; " ADVICE_SANDBOX);
	if (WIFSIGNALED(status))
		return g_strdup_printf("the recorder was ended by signal %d (%s)", number,
				       g_strsignal(number));
	const char *message = g_strrstr(g_strchomp(said), MESSAGE_PREFIX);
	if (!message || WEXITSTATUS(status) < CLI_RECORDER_ERROR)
		return g_strdup_printf("a small program that was recorded failed with status %d",
				       WEXITSTATUS(status));
	char *refusal = g_strdup(message + strlen(MESSAGE_PREFIX));
	if (g_str_has_suffix(refusal, CLI_SEE_DOCTOR))
		refusal[strlen(refusal) - strlen(CLI_SEE_DOCTOR)] = 0;
	return refusal;
}

struct trial_result trial_run(const struct trials *trials, struct trial trial)
{
	SCOPED(attempt)
	attempt = { .trials = trials,
		    .profile = { -1, -1 },
		    .messages = { -1, -1 },
		    .begin = { -1, -1 },
		    .written = g_string_new(NULL),
		    .said = g_string_new(NULL) };
	struct trial_result result = { 0 };
	if (!start(&attempt, trial)) {
		result.refusal = g_strdup_printf("cannot start a process: %s", g_strerror(errno));
	} else if (!gather(&attempt)) {
		result.refusal =
			g_strdup_printf("the recorder did not end within %d s", PATIENCE_SECONDS);
	} else {
		int status = end_child(&attempt.recorder);
		g_autoptr(GBytes) content = g_bytes_new(attempt.written->str, attempt.written->len);
		if (status)
			result.refusal = explain_failure(status, attempt.said->str);
		else
			result.profile = profile_read(content, "the trial", NULL);
	}
	return result;
}

void trial_result_deinit(struct trial_result *result)
{
	g_clear_pointer(&result->profile, profile_free);
	g_free(result->refusal);
}
