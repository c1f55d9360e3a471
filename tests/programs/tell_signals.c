/*
 * Writes its pid to the FIFO that is its first argument, and then the number and the value of each
 * signal that it gets. It ends at SIGPWR. With a second argument it leaves its process group.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static int out;

static void tell(int number, siginfo_t *info, void *context)
{
	if (number == SIGPWR)
		_exit(0);
	dprintf(out, "%d %d\n", number, info->si_code == SI_QUEUE ? info->si_value.sival_int : 0);
}

int main(int argc, char **argv)
{
	out = open(argv[1], O_WRONLY);
	if (argc > 2)
		setpgid(0, 0);
	struct sigaction action = { .sa_sigaction = tell, .sa_flags = SA_SIGINFO };
	sigfillset(&action.sa_mask);
	for (int number = 1; number < NSIG; number++) {
		if (number != SIGTSTP)
			sigaction(number, &action, NULL);
	}
	dprintf(out, "%d\n", getpid());
	for (;;)
		pause();
}
