/* Forks at the first moment after a recorder has patched it. The child keeps 1,000 bytes. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define JUMP 0xe9

void *volatile kept;

static __attribute__((noipa)) void keep(void)
{
	kept = malloc(1000);
}

int main(void)
{
	const volatile unsigned char *entry = (const void *)malloc;
	dprintf(STDOUT_FILENO, "ready\n");
	while (*entry != JUMP)
		continue;
	if (fork())
		wait(NULL);
	else
		keep();
}
