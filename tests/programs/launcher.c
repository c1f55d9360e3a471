/* Runs its arguments with an empty environment. Linked statically, it shakes off the agent. */
#include <unistd.h>

int main(int argc, char **argv)
{
	execve(argv[1], argv + 1, (char *[]){ NULL });
	return 127;
}
