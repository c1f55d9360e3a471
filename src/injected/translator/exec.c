#include "injected/translator/exec.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "injected/shared/heritage.h"
#include "injected/translator/limits.h"
#include "injected/translator/loader.h"
#include "injected/translator/own_program.h"
#include "injected/translator/recorder.h"
#include "injected/translator/switch.h"
#include "injected/translator/text.h"

#define MAX_SCRIPT_DEPTH 4
#define MAX_SCRIPT_LINE 255
#define LOADER_PREFIX "LD_"

static struct text translator;

/* What the kernel would run. Each script puts its interpreter, and maybe an argument, in front. */
struct resolution {
	int fd;
	const char *obstacle; /* why it cannot be translated; with no descriptor either, the kernel
				 will refuse it */
	char lines[MAX_SCRIPT_DEPTH][MAX_SCRIPT_LINE + 1];
	const char *words[2 * MAX_SCRIPT_DEPTH + 1]; /* the last first */
	size_t word_count;
	struct text name;
	struct program program;
};

void exec_start(const char *translator_path)
{
	text_start(&translator, translator_path);
}

static bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

/* Returns the interpreter, or NULL. */
static const char *read_script(struct resolution *resolution, int fd, char *line)
{
	long size = system_call(pread64, fd, line, MAX_SCRIPT_LINE, 0);
	if (size < 2 || memcmp(line, "#!", 2) != 0)
		return NULL;
	char *end = memchr(line, '\n', size) ?: line + size;
	while (is_blank(end[-1]))
		end--;
	*end = '\0';
	char *interpreter = line + 2;
	while (is_blank(*interpreter))
		interpreter++;
	char *argument = interpreter;
	while (*argument && !is_blank(*argument))
		argument++;
	while (is_blank(*argument))
		*argument++ = '\0';
	if (!resolution->word_count)
		resolution->words[resolution->word_count++] = resolution->name.bytes;
	if (*argument)
		resolution->words[resolution->word_count++] = argument;
	return resolution->words[resolution->word_count++] = interpreter;
}

static bool changes_privileges(int fd, const struct stat *status)
{
	struct statfs system = { 0 };
	system_call(fstatfs, fd, &system);
	if (system.f_flags & ST_NOSUID)
		return false;
	long user = system_call(getuid, 0);
	return (status->st_mode & S_ISUID && status->st_uid != user) ||
	       (status->st_mode & S_ISGID && status->st_gid != system_call(getgid, 0)) ||
	       (user && system_call(fgetxattr, fd, "security.capability", 0, 0) > 0);
}

static const char *find_obstacle(struct resolution *resolution, int fd, const struct stat *status)
{
	if (!program_read(&resolution->program, fd))
		return memcmp(resolution->program.header.e_ident, ELFMAG, SELFMAG)
			       ? NULL
			       : "it is a 32-bit or foreign program";
	if (changes_privileges(fd, status))
		return "it is setuid, setgid or has capabilities";
	if (system_call(access, translator.bytes, X_OK))
		return "the translator's file is out of its reach";
	if (!*resolution->program.interpreter ||
	    !system_call(access, resolution->program.interpreter, X_OK))
		resolution->fd = fd;
	return NULL;
}

static void resolve(struct resolution *resolution, const char *path)
{
	for (size_t depth = 0; path && depth <= MAX_SCRIPT_DEPTH; depth++) {
		struct stat status = { 0 };
		if (system_call(stat, path, &status) || !S_ISREG(status.st_mode) ||
		    system_call(access, path, X_OK))
			return;
		int fd = (int)system_call(open, path, O_RDONLY);
		if (fd < 0) {
			resolution->obstacle = "its file cannot be read";
			if (fd == -EMFILE)
				recorder_note_uncounted();
			return;
		}
		path = depth < MAX_SCRIPT_DEPTH
			       ? read_script(resolution, fd, resolution->lines[depth])
			       : NULL;
		if (!path)
			resolution->obstacle = find_obstacle(resolution, fd, &status);
		if (resolution->fd != fd)
			system_call(close, fd);
	}
}

static size_t count_of(char *const *list)
{
	size_t count = 0;
	while (list && list[count])
		count++;
	return count;
}

static bool is_for_loader(const char *variable)
{
	return !strncmp(variable, LOADER_PREFIX, strlen(LOADER_PREFIX));
}

static long run_translated(struct thread_state *thread, const struct resolution *resolution,
			   char *const *arguments, char *const *variables)
{
	struct text own;
	const char *inherited = heritage_variable(TRANSLATOR_VARIABLE) ?: "";
	text_start(&own, " ");
	text_add(text_add_number(&own, resolution->fd, 10), ",");
	text_add(text_add(text_add_number(&own, random_for_exec(thread), 10), ":"),
		 resolution->name.bytes);
	size_t argument_count = count_of(arguments);
	size_t variable_count = count_of(variables);
	size_t pointer_count = resolution->word_count + argument_count + variable_count + 3;
	thread->exec_memory_size =
		pointer_count * sizeof(char *) + strlen(inherited) + own.length + 1;
	for (size_t i = 0; i < variable_count; i++)
		thread->exec_memory_size +=
			is_for_loader(variables[i]) ? strlen(variables[i]) + 1 : 0;
	const char **new_arguments = thread->exec_memory = memory_map(thread->exec_memory_size);
	char *copies = (char *)(new_arguments + pointer_count);

	const char **end = new_arguments;
	for (size_t i = resolution->word_count; i--;)
		*end++ = resolution->words[i];
	for (size_t i = resolution->word_count > 0; i < argument_count; i++)
		*end++ = arguments[i];
	const char **new_variables = ++end;
	for (size_t i = 0; i < variable_count; i++) {
		*end++ = is_for_loader(variables[i]) ? copies : variables[i];
		if (is_for_loader(variables[i])) {
			memcpy(copies, variables[i], strlen(variables[i]));
			*copies = HIDDEN_LOADER_LETTER;
			copies += strlen(variables[i]) + 1;
		}
	}
	*end = memcpy(copies, inherited, strlen(inherited));
	memcpy(copies + strlen(inherited), own.bytes, own.length);
	heritage_pass_fds_on();
	long failure = SYSTEM_CALL_UNLESS_SIGNALLED(thread, execve, (long)translator.bytes,
						    (long)new_arguments, (long)new_variables);
	memory_unmap(thread->exec_memory, thread->exec_memory_size);
	thread->exec_memory = NULL;
	system_call(close, resolution->fd);
	return failure;
}

/* What has happened to the process since it started may rule out translating another program. */
static bool suits_process(const struct thread_state *thread, struct resolution *resolution)
{
	if (!recorder.log_id || !member_is_heard() || !member_can_pass_on()) {
		recorder_note_uncounted();
		return false;
	}
	if (thread->has_debugger)
		resolution->obstacle = "a debugger traces it";
	else if (limits_are_tight())
		resolution->obstacle = "ulimit -v or -d is below the translator's 6 GiB";
	return !resolution->obstacle;
}

/* A script that is named through a descriptor must be able to open itself. */
static bool loses_script(const struct resolution *resolution, int folder, const char *path)
{
	return resolution->word_count && *path != '/' && folder != AT_FDCWD &&
	       system_call(fcntl, folder, F_GETFD) & FD_CLOEXEC;
}

static bool is_unwanted(const char *path, char *const *arguments)
{
	if (!recorder.settings.reports_ends)
		return false;
	uint64_t verdict = recorder_ask(COUNT_EXEC, 0, path, NULL);
	for (size_t i = 1, count = count_of(arguments); verdict == EXEC_DEPENDS && i < count; i++)
		verdict = recorder_ask(COUNT_EXEC, i, arguments[i], NULL);
	return verdict == EXEC_LEAVE;
}

static long run_natively(struct thread_state *thread, const long arguments[6])
{
	long copy[6];
	memcpy(copy, arguments, sizeof(copy));
	if (own_program_is_link(arguments[1]))
		copy[1] = (long)own_program_path();
	return switch_system_call(thread, SYS_execveat, copy);
}

long exec_program(struct thread_state *thread, const long arguments[6])
{
	int folder = (int)arguments[0];
	const char *path = (const char *)arguments[1];
	if (!memory_is_readable(arguments[1], 1) ||
	    (arguments[2] && !memory_is_readable(arguments[2], 1)) ||
	    (arguments[3] && !memory_is_readable(arguments[3], 1)))
		return -EFAULT;
	struct stat status = { 0 };
	if (arguments[4] & ~(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW) ||
	    system_call(newfstatat, folder, path, &status, arguments[4]) ||
	    !S_ISREG(status.st_mode))
		return switch_system_call(thread, SYS_execveat, arguments);
	struct resolution resolution = { .fd = -1 };
	if (*path != '/' && folder != AT_FDCWD)
		text_add(text_add_number(text_start(&resolution.name, "/dev/fd/"), folder, 10),
			 *path ? "/" : "");
	text_add(&resolution.name, path);
	if (is_unwanted(resolution.name.bytes, (char *const *)arguments[2])) {
		limits_apply();
		long failure = run_natively(thread, arguments);
		recorder_ask(COUNT_EXEC_FAILED, 0, NULL, NULL);
		return failure;
	}
	resolve(&resolution,
		own_program_is_link(arguments[1]) ? own_program_path() : resolution.name.bytes);
	bool is_command = !thread->area;
	if (resolution.fd >= 0 && !loses_script(&resolution, folder, path) &&
	    (is_command || suits_process(thread, &resolution)))
		return run_translated(thread, &resolution, (char *const *)arguments[2],
				      (char *const *)arguments[3]);
	system_call(close, resolution.fd);
	if (resolution.obstacle)
		recorder_report_uncounted(resolution.name.bytes, resolution.obstacle);
	if (resolution.obstacle || resolution.fd >= 0)
		limits_apply();
	return run_natively(thread, arguments);
}
