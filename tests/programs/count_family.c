/* Threads, children, plugins and sudden ends. With -DPLUGIN=name it is a plugin. */
#include "routines.h"

#ifdef PLUGIN
#define EXPANDED(name) BURNER(name)
EXPANDED(PLUGIN);
#else

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "modes.h"

BURNER(burn_before);
BURNER(burn_child);
BURNER(burn_after);
BURNER(burn_new_program);
ROUTINE(faults, "nop; nop; nop; mov (%rdi), %rax; ret");

static char *const new_arguments[] = { "count_family", "new_program", NULL };

FRAME static void *work(void *count)
{
	pthread_setname_np(pthread_self(), (long)count == 1000000 ? "small" : "large");
	burn_child((long)count);
	return NULL;
}

FRAME static void threads(void)
{
	pthread_t ids[2];
	for (long i = 0; i < 2; i++)
		pthread_create(&ids[i], NULL, work, (void *)((i + 1) * 1000000));
	for (int i = 0; i < 2; i++)
		pthread_join(ids[i], NULL);
}

FRAME static void new_program(void)
{
	burn_new_program(4000);
}

#define PARENT(name, start, end)          \
	FRAME static void name(void)      \
	{                                 \
		burn_before(1000);        \
		if (!start()) {           \
			burn_child(2000); \
			end;              \
		}                         \
		wait(NULL);               \
		burn_after(3000);         \
	}
PARENT(forks, fork, _exit(0))
PARENT(vforks, vfork, _exit(0))
PARENT(forks_and_execs, fork, execv("/proc/self/exe", new_arguments))
PARENT(vforks_and_execs, vfork, execv("/proc/self/exe", new_arguments))

FRAME static void spawns(void)
{
	burn_before(1000);
	execv("/", new_arguments);
	burn_child(2000);
	posix_spawn(NULL, "/proc/self/exe", NULL, NULL, new_arguments, environ);
	wait(NULL);
	burn_after(3000);
}

FRAME static void use_plugin(const char *name, long count)
{
	void *plugin = dlopen(getenv(name), RTLD_NOW);
	long (*burn)(long) = dlsym(plugin, name);
	printf("%p\n", burn);
	burn(count);
	dlclose(plugin);
}

FRAME static void plugins(void)
{
	for (int i = 0; i < 3; i++) {
		use_plugin("one", 1000);
		use_plugin("two", 2000);
	}
}

FRAME static void crashes(void)
{
	burn_before(1000);
	faults(0);
}

FRAME static void is_killed(void)
{
	burn_before(1000);
	raise(SIGKILL);
}

MODES(MODE(threads), MODE(new_program), MODE(forks), MODE(vforks), MODE(forks_and_execs),
      MODE(vforks_and_execs), MODE(spawns), MODE(plugins), MODE(crashes), MODE(is_killed))
#endif
