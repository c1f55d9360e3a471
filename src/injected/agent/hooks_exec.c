#include "injected/agent/hooks_exec.h"

#include <alloca.h>
#include <dlfcn.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>

#include "injected/agent/channel.h"
#include "injected/agent/process.h"

#define PRELOAD "LD_PRELOAD"
/* The copy is on the stack, since a child of vfork() may not allocate. */
#define MAX_COPIED_VARIABLES 4096

static const char *own_path;

void hooks_exec_prepare(void)
{
	Dl_info library;
	if (channel_variable() && dladdr((void *)hooks_exec_prepare, &library))
		own_path = library.dli_fname;
}

static size_t count_of(char *const *list)
{
	size_t count = 0;
	while (list && list[count])
		count++;
	return count;
}

struct plan {
	size_t room; /* for a changed environment; 0 if it is to stay as it is */
	bool wants_agent;
};

/* The recorder tells the user if the program cannot take an agent. */
static struct plan plan_for(const char *program, char *const *variables)
{
	if (!own_path)
		return (struct plan){ 0 };
	/* Under another root the loader would complain of our file on the program's stderr. */
	bool is_hidden = system_call(access, own_path, R_OK);
	struct answer answer;
	bool is_answered = channel_ask(
		&(struct question){ REQUEST_EXEC, { is_hidden }, .text = program }, &answer);
	if (!is_answered && process.state == PROCESS_RECORDING)
		process.shared->has_run_unannounced = true;
	if (!is_answered && !is_hidden)
		return (struct plan){ 0 };
	struct plan plan = { .wants_agent = !is_hidden && !answer.reply.is_unwelcome };
	const char *preloaded = process_find_variable(variables, PRELOAD) ?: "";
	bool has_agent = !strncmp(preloaded, own_path, strlen(own_path)) &&
			 process_find_variable(variables, AGENT_VARIABLE);
	size_t count = count_of(variables);
	if (has_agent != plan.wants_agent && count <= MAX_COPIED_VARIABLES)
		plan.room = (count + 3) * sizeof(char *) + sizeof(PRELOAD "=:") + strlen(own_path) +
			    strlen(preloaded);
	return plan;
}

/* Ours must come first, so that a preloaded allocator lies behind it. */
static void write_preload(char *text, const char *preloaded, bool wants_agent)
{
	const char *own = strstr(preloaded, own_path);
	const char *after = own ? own + strlen(own_path) : preloaded;
	text = stpcpy(text, PRELOAD "=");
	if (wants_agent)
		text = stpcpy(stpcpy(text, own_path), ":");
	stpcpy(mempcpy(text, preloaded, own ? own - preloaded : 0), after);
}

static char **change_variables(char *const *variables, bool wants_agent, void *room)
{
	size_t count = count_of(variables);
	char **end = room;
	for (size_t i = 0; i < count; i++) {
		if (strncmp(variables[i], PRELOAD "=", sizeof(PRELOAD)) != 0)
			*end++ = variables[i];
	}
	if (!process_find_variable(variables, AGENT_VARIABLE))
		*end++ = (char *)channel_variable();
	end[0] = (char *)((char **)room + count + 3);
	end[1] = NULL;
	write_preload(end[0], process_find_variable(variables, PRELOAD) ?: "", wants_agent);
	return room;
}

#define WITH_AGENT(program, variables)                                                       \
	({                                                                                   \
		struct plan plan = plan_for(program, variables);                             \
		plan.room ? change_variables(variables, plan.wants_agent, alloca(plan.room)) \
			  : (variables);                                                     \
	})

static int run_path(const char *path, char *const *arguments, char *const *variables)
{
	return NEXT(execve)(path, arguments, WITH_AGENT(path, variables));
}

static int run_command(const char *name, char *const *arguments, char *const *variables)
{
	return NEXT(execvpe)(name, arguments, WITH_AGENT(name, variables));
}

EXPORT int execve(const char *path, char *const arguments[], char *const variables[])
{
	return run_path(path, arguments, variables);
}

EXPORT int execv(const char *path, char *const arguments[])
{
	return run_path(path, arguments, environ);
}

EXPORT int execvpe(const char *name, char *const arguments[], char *const variables[])
{
	return run_command(name, arguments, variables);
}

EXPORT int execvp(const char *name, char *const arguments[])
{
	return run_command(name, arguments, environ);
}

EXPORT int fexecve(int fd, char *const arguments[], char *const variables[])
{
	return NEXT(fexecve)(fd, arguments, WITH_AGENT(NULL, variables));
}

static int run_listed(int (*run)(const char *, char *const *, char *const *), const char *program,
		      const char *first, va_list rest, bool lists_variables)
{
	va_list counted;
	va_copy(counted, rest);
	size_t count = 1;
	for (const char *argument = first; argument; argument = va_arg(counted, const char *))
		count++;
	va_end(counted);
	char **arguments = alloca(count * sizeof(char *));
	for (size_t i = 0; i < count; i++)
		arguments[i] = i ? va_arg(rest, char *) : (char *)first;
	return run(program, arguments, lists_variables ? va_arg(rest, char **) : environ);
}

#define DEFINE_LISTED(name, run, lists_variables)                                    \
	EXPORT int name(const char *program, const char *first, ...)                 \
	{                                                                            \
		va_list rest;                                                        \
		va_start(rest, first);                                               \
		int result = run_listed(run, program, first, rest, lists_variables); \
		va_end(rest);                                                        \
		return result;                                                       \
	}

DEFINE_LISTED(execl, run_path, false)
DEFINE_LISTED(execle, run_path, true)
DEFINE_LISTED(execlp, run_command, false)

#define DEFINE_SPAWN(name)                                                            \
	EXPORT int name(pid_t *pid, const char *program,                              \
			const posix_spawn_file_actions_t *actions,                    \
			const posix_spawnattr_t *attributes, char *const arguments[], \
			char *const variables[])                                      \
	{                                                                             \
		return NEXT(name)(pid, program, actions, attributes, arguments,       \
				  WITH_AGENT(program, variables));                    \
	}

DEFINE_SPAWN(posix_spawn)
DEFINE_SPAWN(posix_spawnp)
