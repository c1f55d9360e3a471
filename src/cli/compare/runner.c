#include "cli/compare/runner.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"

#define MAX_SHOWN_BYTES (64 << 10)
#define MESSAGE_PREFIX "tally: "

/* Keeps clear of the standard descriptors, which may be closed, and are replaced in each run. */
static int move_up(int fd)
{
	if (fd < 0 || fd > STDERR_FILENO)
		return fd;
	int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	close(fd);
	return moved;
}

static bool open_scratch(int *fd, GError **error)
{
	g_autofree char *path = g_build_filename(g_get_tmp_dir(), "tally-XXXXXX", NULL);
	*fd = move_up(g_mkstemp_full(path, O_RDWR | O_APPEND | O_CLOEXEC, 0600));
	if (*fd < 0)
		return error_set(error, errno,
				 "cannot write in %s: %s; set TMPDIR to another folder",
				 g_get_tmp_dir(), g_strerror(errno));
	unlink(path);
	return true;
}

static bool is_file(int fd)
{
	struct stat status;
	return !fstat(fd, &status) && S_ISREG(status.st_mode);
}

static bool copy_stream(int from, int to)
{
	char buffer[1 << 16];
	ssize_t size;
	while ((size = read(from, buffer, sizeof(buffer))) > 0) {
		if (write(to, buffer, size) != size)
			return false;
	}
	return !size;
}

/* A pipe that we merely inherited may never end, so only a file is passed on without being asked.
 */
static bool open_input(struct compare_runner *runner, const char *name, GError **error)
{
	bool is_ours = name ? g_str_equal(name, "-") : is_file(STDIN_FILENO);
	int fd = is_ours ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
			 : move_up(open(name ?: "/dev/null", O_RDONLY | O_CLOEXEC));
	bool is_read = fd >= 0;
	if (is_read && name && !is_file(fd)) {
		if (!open_scratch(&runner->setup.input, error))
			return false;
		is_read = copy_stream(fd, runner->setup.input);
		close(fd);
	} else if (is_read) {
		runner->setup.input = fd;
		runner->input_start = lseek(fd, 0, SEEK_CUR);
	}
	return is_read || error_set(error, errno, "cannot take the commands' input from %s: %s",
				    name ?: "standard input", g_strerror(errno));
}

bool compare_runner_has_unused_input(void)
{
	int waiting = 0;
	return !isatty(STDIN_FILENO) && !is_file(STDIN_FILENO) &&
	       !ioctl(STDIN_FILENO, FIONREAD, &waiting) && waiting > 0;
}

static bool take_signals(struct compare_runner *runner, GError **error)
{
	static const int numbers[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };
	sigset_t fatal;
	sigemptyset(&fatal);
	for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
		struct sigaction action;
		if (!sigaction(numbers[i], NULL, &action) && action.sa_handler != SIG_IGN)
			sigaddset(&fatal, numbers[i]);
	}
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	for (enum side side = 0; side < SIDE_COUNT; side++)
		g_strv_builder_addv(builder, (const char **)runner->commands[side].words);
	g_auto(GStrv) words = g_strv_builder_end(builder);
	runner->setup.relay = signal_relay_new_for_recorders(words, &fatal, error);
	return runner->setup.relay;
}

bool compare_runner_start(struct compare_runner *runner, const struct compare_engine *engine,
			  const char *input, GError **error)
{
	struct run_setup *setup = &runner->setup;
	setup->engine = engine;
	if (!open_input(runner, input, error) || !open_scratch(&setup->errors, error) ||
	    !open_scratch(&setup->messages, error))
		return false;
	for (enum side side = 0; side < SIDE_COUNT; side++)
		runner->cpu_times[side] = g_array_new(false, false, sizeof(int64_t));
	if (!take_signals(runner, error))
		return false;
	runner->folder = g_dir_make_tmp("tally-compare-XXXXXX", error);
	return runner->folder;
}

/* The last of what a scratch file holds. */
static GString *read_end(int fd)
{
	off_t size = MAX(lseek(fd, 0, SEEK_END), 0);
	GString *text = g_string_set_size(g_string_new(NULL), MIN(size, MAX_SHOWN_BYTES));
	ssize_t length = pread(fd, text->str, text->len, size - (off_t)text->len);
	g_string_truncate(text, MAX(length, 0));
	return size > MAX_SHOWN_BYTES ? g_string_prepend(text, "…") : text;
}

/* All that the recorder said, but for its closing line, which leads to a file that will be gone. */
static GPtrArray *read_messages(const struct compare_runner *runner, const char *path)
{
	g_autoptr(GString) text = read_end(runner->setup.messages);
	g_auto(GStrv) lines = g_strsplit(text->str, "\n", -1);
	g_autofree char *name = g_path_get_basename(path);
	g_autofree char *closing = g_strconcat(name, " · ", NULL);
	GPtrArray *messages = g_ptr_array_new_with_free_func(g_free);
	for (char **line = lines; *line; line++) {
		if (g_str_has_prefix(*line, MESSAGE_PREFIX) && !strstr(*line, closing))
			g_ptr_array_add(messages, g_strdup(*line + strlen(MESSAGE_PREFIX)));
	}
	return messages;
}

static void show_errors(const struct compare_runner *runner)
{
	g_autoptr(GString) text = read_end(runner->setup.errors);
	if (text->len && text->str[text->len - 1] != '\n')
		g_string_append_c(text, '\n');
	fwrite(text->str, 1, text->len, stderr);
}

static bool has_succeeded(const struct compare_command *command, int status)
{
	return WIFEXITED(status) &&
	       (!WEXITSTATUS(status) ||
		(command->may_break_pipe && WEXITSTATUS(status) == 128 + SIGPIPE));
}

static bool explain_failure(const struct compare_runner *runner,
			    const struct compare_command *command, int status,
			    const GPtrArray *messages, GError **error)
{
	g_autoptr(GString) why = g_string_new(NULL);
	int code = WEXITSTATUS(status);
	bool is_recorders = messages->len && code >= CLI_RECORDER_ERROR && code <= CLI_NOT_FOUND;
	if (WIFSIGNALED(status))
		g_string_printf(why, "lost its recorder to signal %d (%s)", WTERMSIG(status),
				g_strsignal(WTERMSIG(status)));
	else if (is_recorders)
		g_string_assign(why, "could not be measured");
	else
		g_string_printf(why, "failed with status %d", code);
	for (size_t i = 0; i < messages->len; i++)
		g_string_append_printf(why, "%s %s", i ? ";" : ":", (char *)messages->pdata[i]);
	if (runner->pairs == 1 && !runner->setup.engine->is_noisy)
		g_string_append(
			why, "; its first run succeeded, so if it can run only once, add --runs 1");
	return error_set(error, 0, "the %s command, %s, %s", command->role, command->shown,
			 why->str);
}

static bool rewind_files(const struct compare_runner *runner, GError **error)
{
	const struct run_setup *setup = &runner->setup;
	return (lseek(setup->input, runner->input_start, SEEK_SET) >= 0 &&
		!ftruncate(setup->errors, 0) && !ftruncate(setup->messages, 0)) ||
	       error_set(error, errno, "cannot rewind the commands' input and output: %s",
			 g_strerror(errno));
}

char *compare_runner_path(const struct compare_runner *runner, enum side side, size_t pair)
{
	return g_strdup_printf("%s/%s-%zu.tally", runner->folder, side_name(side), pair + 1);
}

static bool run_once(struct compare_runner *runner, enum side side, GError **error)
{
	const struct compare_command *command = &runner->commands[side];
	g_autofree char *path = compare_runner_path(runner, side, runner->pairs);
	struct run_outcome outcome;
	if (!rewind_files(runner, error) ||
	    !compare_recorder_run(&runner->setup, command, path, &outcome, error))
		return false;
	status_line_hide(&runner->status_line);
	runner->interruption = outcome.interruption;
	if (outcome.interruption)
		return error_set(error, EINTR, "interrupted");
	if (!has_succeeded(command, outcome.status)) {
		show_errors(runner);
		g_autoptr(GPtrArray) messages = read_messages(runner, path);
		return explain_failure(runner, command, outcome.status, messages, error);
	}
	g_array_append_val(runner->cpu_times[side], outcome.cpu_ns);
	return true;
}

/* A pair shares its seed, so that luck cancels. Pairs differ, so that luck is seen. */
static bool choose_seed(struct run_setup *setup, GError **error)
{
	uint8_t bytes[RUN_SEED_BYTES];
	if (setup->engine->seed || !setup->engine->takes_seed)
		return true;
	if (getrandom(bytes, sizeof(bytes), 0) != sizeof(bytes))
		return error_set(error, errno,
				 "cannot draw a random seed: %s; give one with --seed",
				 g_strerror(errno));
	for (size_t i = 0; i < sizeof(bytes); i++)
		g_snprintf(setup->fresh_seed + 2 * i, 3, "%02x", bytes[i]);
	return true;
}

static bool run_pair(struct compare_runner *runner, enum side leader, const char *activity,
		     size_t goal, GError **error)
{
	if (!choose_seed(&runner->setup, error))
		return false;
	for (size_t turn = 0; turn < SIDE_COUNT; turn++) {
		enum side side = (leader + turn) % SIDE_COUNT;
		g_autofree char *progress = g_strdup_printf(
			"tally: %s the %s command · run %zu of %zu", activity, side_name(side),
			runner->pairs - runner->warm_up_pairs + 1, goal - runner->warm_up_pairs);
		if (status_line_is_possible())
			status_line_show(&runner->status_line, progress);
		if (!run_once(runner, side, error))
			return false;
	}
	runner->pairs++;
	return true;
}

bool compare_runner_warm_up(struct compare_runner *runner, size_t pairs, GError **error)
{
	while (runner->pairs < pairs) {
		if (!run_pair(runner, SIDE_OLD, "warming up", pairs, error))
			return false;
	}
	runner->warm_up_pairs = pairs;
	return true;
}

/* Old, new, new, old: a steady drift, or a gain from going second, then favours neither. */
bool compare_runner_measure_until(struct compare_runner *runner, size_t pairs, GError **error)
{
	while (runner->pairs < pairs) {
		enum side leader = (runner->pairs - runner->warm_up_pairs) % SIDE_COUNT;
		if (!run_pair(runner, leader, "measuring", pairs, error))
			return false;
	}
	return true;
}

static void remove_folder(const char *folder)
{
	g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
	for (const char *name; entries && (name = g_dir_read_name(entries));) {
		g_autofree char *path = g_build_filename(folder, name, NULL);
		unlink(path);
	}
	rmdir(folder);
}

void compare_runner_stop(struct compare_runner *runner)
{
	if (!runner->folder)
		return;
	status_line_hide(&runner->status_line);
	remove_folder(runner->folder);
	g_clear_pointer(&runner->folder, g_free);
	if (runner->interruption)
		raise(runner->interruption);
	g_clear_pointer(&runner->setup.relay, signal_relay_free);
}

void compare_runner_deinit(struct compare_runner *runner)
{
	compare_runner_stop(runner);
	g_clear_pointer(&runner->setup.relay, signal_relay_free);
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		compare_command_deinit(&runner->commands[side]);
		g_clear_pointer(&runner->cpu_times[side], g_array_unref);
	}
	const int descriptors[] = { runner->setup.input, runner->setup.errors,
				    runner->setup.messages };
	for (size_t i = 0; i < G_N_ELEMENTS(descriptors); i++) {
		if (descriptors[i] > STDERR_FILENO)
			close(descriptors[i]);
	}
}
