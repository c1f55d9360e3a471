/* Gives up abstract sockets as xz does, where the kernel allows, and then starts four threads. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SCOPE_ABSTRACT_SOCKETS 1
#define THREADS 4

/* Runs 2,000,002 instructions. */
void *work(void *unused);
__asm__(".type work, @function\n"
	"work: mov $1000000, %eax\n"
	"1: dec %eax\n"
	"jnz 1b\n"
	"ret\n"
	".size work, . - work");

static int restrict_self(void)
{
	uint64_t rules[] = { 0, 0, SCOPE_ABSTRACT_SOCKETS };
	int fd = (int)syscall(SYS_landlock_create_ruleset, rules, sizeof(rules), 0);
	int result = (int)syscall(SYS_landlock_restrict_self, fd, 0);
	close(fd);
	return result;
}

/* With an argument, it also closes every descriptor that it does not know. */
int main(int argc, char **argv)
{
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	int failed = restrict_self();
	failed |= restrict_self();
	printf("%s, next descriptor %d\n", failed ? "free" : "restricted", dup(1));
	if (argc > 1)
		closefrom(3);
	pthread_t threads[THREADS];
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, work, NULL);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}
