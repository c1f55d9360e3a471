/*
 * Preloaded into tally, it kills the tracer as that first sets the size of a file, which is between
 * two calls that a thread of the target makes for it.
 */
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int ftruncate64(int fd, off64_t size)
{
	char name[16] = "";
	prctl(PR_GET_NAME, name);
	if (!strcmp(name, "tally tracer"))
		kill(getpid(), SIGKILL);
	return (int)syscall(SYS_ftruncate, fd, size);
}
