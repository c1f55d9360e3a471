#include "injected/translator/exec.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "injected/shared/heritage.h"
#include "injected/translator/limits.h"
#include "injected/translator/loader.h"
#include "injected/translator/own_file.h"
#include "injected/translator/own_program.h"
#include "injected/translator/recorder.h"
#include "injected/translator/sandbox.h"
#include "injected/translator/switch.h"
#include "injected/translator/text.h"

#define MAX_SCRIPT_DEPTH 4
#define MAX_SCRIPT_LINE 255
#define LOADER_PREFIX "LD_"
#define EXEC_ONLY_CHECKS 0x10000 /* AT_EXECVE_CHECK, since Linux 6.14 */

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

static bool is_executable(const char *path)
{
	long failure = system_call(access, path, X_OK);
	return !(failure == -EPERM ? system_call(faccessat, AT_FDCWD, path, X_OK) : failure);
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
	const char *loader = resolution->program.interpreter;
	if (!sandbox_allows_start(own_file_has_loader(loader)) ||
	    !heritage_variable(TRANSLATOR_VARIABLE))
		return "a seccomp filter forbids the translator to start";
	if (heritage_keeps_fds() && !own_file_has_libraries())
		return "the translator's libraries are out of its reach";
	if (!*loader || is_executable(loader))
		resolution->fd = fd;
	return NULL;
}

static void resolve(struct resolution *resolution, const char *path)
{
	for (size_t depth = 0; path && depth <= MAX_SCRIPT_DEPTH; depth++) {
		struct stat status = { 0 };
		if (system_call(newfstatat, AT_FDCWD, path, &status, 0) ||
		    !S_ISREG(status.st_mode) || !is_executable(path))
			return;
		int fd = (int)system_call(openat, AT_FDCWD, path, O_RDONLY);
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
	*end = memcpy(copies, inherited, strlen(inherited) + 1);
	memcpy(copies + strlen(inherited), own.bytes, own.length);
	long failure = own_file_run(thread, new_arguments, new_variables);
	memory_unmap(thread->exec_memory, thread->exec_memory_size);
	thread->exec_memory = NULL;
	return failure;
}

/* What has happened to the process since it started may rule out translating another program. */
static bool suits_process(const struct thread_state *thread, struct resolution *resolution)
{
	if (!recorder.log_id || !member_is_heard()) {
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

static long run_natively(struct thread_state *thread, long number, const long given[6])
{
	long copy[6];
	memcpy(copy, given, sizeof(copy));
	long *path = &copy[number == SYS_execveat];
	if (own_program_is_link(*path))
		*path = (long)own_program_path();
	return switch_system_call(thread, number, copy);
}

/* `*known_page` saves asking again for the same. */
static bool is_readable(uint64_t address, uint64_t *known_page)
{
	if (page_start(address) != *known_page && !memory_is_readable(address, 1))
		return false;
	*known_page = page_start(address);
	return true;
}

static bool is_readable_text(uint64_t address, uint64_t *known_page)
{
	for (; is_readable(address, known_page); address = page_start(address) + PAGE_SIZE) {
		if (memchr((const void *)address, 0, PAGE_SIZE - address % PAGE_SIZE))
			return true;
	}
	return false;
}

static bool is_readable_list(uint64_t list)
{
	uint64_t list_page = 1, text_page = 1;
	for (; list; list += sizeof(uint64_t)) {
		if (!is_readable(list, &list_page) ||
		    !is_readable(list + sizeof(uint64_t) - 1, &list_page))
			return false;
		if (!*(const uint64_t *)list)
			break;
		if (!is_readable_text(*(const uint64_t *)list, &text_page))
			return false;
	}
	return true;
}

/* We only read the file, which Landlock may allow where it forbids running it. */
static bool is_barred(const long arguments[6])
{
	return heritage_keeps_fds() &&
	       system_call(execveat, arguments[0], arguments[1], arguments[2], arguments[3],
			   arguments[4] | EXEC_ONLY_CHECKS) == -EACCES;
}

/* The filter may be another thread's, or may leave the call to a supervisor. */
static long run_under_filter(struct thread_state *thread, long number, const long given[6])
{
	recorder_note_uncounted();
	long failure = run_natively(thread, number, given);
	recorder_take_back_uncounted();
	return failure;
}

long exec_program(struct thread_state *thread, long number, const long given[6])
{
	const long *arguments = number == SYS_execve
					? (const long[6]){ AT_FDCWD, given[0], given[1], given[2] }
					: given;
	int folder = (int)arguments[0];
	const char *path = (const char *)arguments[1];
	if (!is_readable_text(arguments[1], &(uint64_t){ 1 }) || !is_readable_list(arguments[2]) ||
	    !is_readable_list(arguments[3]))
		return switch_system_call(thread, number, given);
	if (!system_allows(number, given[0], given[1], given[2], given[3], given[4], 0) ||
	    !sandbox_allows_start(true))
		return run_under_filter(thread, number, given);
	struct stat status = { 0 };
	if (arguments[4] & ~(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW) ||
	    system_call(newfstatat, folder, path, &status, arguments[4]) ||
	    !S_ISREG(status.st_mode) || is_barred(arguments))
		return switch_system_call(thread, number, given);
	struct resolution resolution = { .fd = -1 };
	if (*path != '/' && folder != AT_FDCWD)
		text_add(text_add_number(text_start(&resolution.name, "/dev/fd/"), folder, 10),
			 *path ? "/" : "");
	text_add(&resolution.name, path);
	if (is_unwanted(resolution.name.bytes, (char *const *)arguments[2])) {
		limits_apply();
		long failure = run_natively(thread, number, given);
		recorder_ask(COUNT_EXEC_FAILED, 0, NULL, NULL);
		return failure;
	}
	resolve(&resolution,
		own_program_is_link(arguments[1]) ? own_program_path() : resolution.name.bytes);
	bool is_command = !thread->area;
	if (resolution.fd >= 0 && !loses_script(&resolution, folder, path) &&
	    (is_command || suits_process(thread, &resolution))) {
		long failure = run_translated(thread, &resolution, (char *const *)arguments[2],
					      (char *const *)arguments[3]);
		if (failure == SYSTEM_CALL_PUT_OFF || failure == -E2BIG) {
			system_call(close, resolution.fd);
			return failure;
		}
		resolution.obstacle = "the translator's file is out of its reach";
	}
	if (resolution.fd >= 0)
		system_call(close, resolution.fd);
	if (resolution.obstacle)
		recorder_report_uncounted(resolution.name.bytes, resolution.obstacle);
	if (resolution.obstacle || resolution.fd >= 0)
		limits_apply();
	return run_natively(thread, number, given);
}
