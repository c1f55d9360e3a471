/* Follows the program into those that it runs, whatever it does to their environment. */
#include <alloca.h>
#include <stdarg.h>

#include "injected/agent/environment.h"
#include "injected/agent/hooks_exec.h"
#include "injected/agent/process.h"
#include "injected/shared/own_memory.h"

#define SHELL "/bin/sh"

#define WITH_AGENT(program, variables)                                                            \
	({                                                                                        \
		struct environment_plan plan;                                                     \
		environment_plan(&plan, program, variables);                                      \
		plan.room ? environment_build(&plan, variables, alloca(plan.room)) : (variables); \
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

EXPORT int execveat(int folder, const char *path, char *const arguments[], char *const variables[],
		    int flags)
{
	return NEXT(execveat)(folder, path, arguments,
			      WITH_AGENT(folder == AT_FDCWD ? path : NULL, variables), flags);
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

/*
 * The C library starts the shell past our hooks, with `environ`. So that points to our list for the
 * time of the call. Other threads may be reading the list, which is therefore never freed.
 */
struct lent_environment hooks_exec_lend_environment(void)
{
	static void *room;
	static size_t room_size;
	struct lent_environment lent = { .own = environ };
	struct environment_plan plan;
	environment_plan(&plan, SHELL, lent.own);
	if (!plan.room || (room && lent.own == room))
		return lent;
	process_lock();
	if (plan.room > room_size) {
		room = own_memory_map(0, page_end(2 * plan.room));
		room_size = room ? page_end(2 * plan.room) : 0;
	}
	if (room) {
		lent.ours = environment_build(&plan, lent.own, room);
		__atomic_store_n(&environ, lent.ours, __ATOMIC_RELEASE);
	}
	process_unlock();
	return lent;
}

void hooks_exec_take_environment_back(struct lent_environment lent)
{
	if (lent.ours && environ == lent.ours)
		environ = lent.own;
}

EXPORT int system(const char *command)
{
	struct lent_environment lent = hooks_exec_lend_environment();
	int status = NEXT(system)(command);
	hooks_exec_take_environment_back(lent);
	return status;
}
