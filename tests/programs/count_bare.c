/* Threads that are busy while counting is switched by another, or from outside. */
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>
#include <valgrind/callgrind.h>

#include "modes.h"
#include "routines.h"

#define ROUNDS 2
#define HOT 100000

BURNER(burn_wanted);
BURNER(burn_unwanted);

/* Each counts up *rdi until the word after it is set, in a loop of another kind. */
ROUTINE(spins, "1: incq (%rdi); cmpq $0, 8(%rdi); je 1b; ret");
ROUTINE(spins_with_flags, "or $1, %eax; 1: je 2f; incq (%rdi); cmpq $1, 8(%rdi); jmp 1b; 2: ret");
ROUTINE(spins_indirectly, "lea 1f(%rip), %rax; lea 2f(%rip), %rcx; 1: incq (%rdi);"
			  "cmpq $0, 8(%rdi); cmovne %rcx, %rax; jmp *%rax; 2: ret");
ROUTINE(spins_there, "incq (%rdi); jmp spins_back");
ROUTINE(spins_back, "cmpq $0, 8(%rdi); je spins_there; ret");

struct spinner {
	_Alignas(64) atomic_long laps;
	atomic_long is_released;
	atomic_int finished_rounds;
	long (*spin)(long);
	pthread_t id;
};

FRAME static void spin_then_burn(struct spinner *spinner)
{
	spinner->spin((long)spinner);
	burn_wanted(1000);
	spinner->is_released = 0;
	spinner->finished_rounds++;
}

__attribute__((used)) static void (*const spin_then_burn_address)(struct spinner *) =
	spin_then_burn;
ROUTINE(jumps_on, "jmp *spin_then_burn_address(%rip)");

FRAME static void *run_spinner(void *spinner)
{
	for (int i = 0; i <= ROUNDS; i++)
		jumps_on((long)spinner);
	return NULL;
}

/* No thread makes a system call, so only the switch itself can take it out of its loop. */
FRAME static void spinners(void)
{
	struct spinner all[] = { { .spin = spins },
				 { .spin = spins_with_flags },
				 { .spin = spins_indirectly },
				 { .spin = spins_there } };
	struct spinner *end = all + sizeof(all) / sizeof(*all);
	for (struct spinner *each = all; each < end; each++)
		pthread_create(&each->id, NULL, run_spinner, each);
	for (int round = 1; round <= ROUNDS; round++) {
		for (struct spinner *each = all; each < end; each++) {
			for (long start = each->laps; each->laps < start + HOT;)
				usleep(100);
		}
		burn_unwanted(1000);
		CALLGRIND_START_INSTRUMENTATION;
		for (struct spinner *each = all; each < end; each++)
			each->is_released = 1;
		for (struct spinner *each = all; each < end; each++) {
			while (each->finished_rounds < round)
				usleep(100);
		}
		CALLGRIND_STOP_INSTRUMENTATION;
	}
	_exit(0);
}

static struct spinner until_signal = { .spin = spins };

static void release(int number)
{
	until_signal.is_released = 1;
}

FRAME static void spins_until_signal(void)
{
	signal(SIGUSR1, release);
	printf("%d\n", getpid());
	fflush(stdout);
	jumps_on((long)&until_signal);
}

/* The child shares the parent's memory, and its end must not stop the parent's counting. */
FRAME static void spawns(void)
{
	pid_t child;
	posix_spawnp(&child, "true", NULL, NULL, (char *[]){ "true", NULL }, NULL);
	waitpid(child, NULL, 0);
	burn_wanted(1000);
}

FRAME static void forks(void)
{
	burn_unwanted(1000);
	if (fork()) {
		wait(NULL);
		burn_unwanted(1000);
		return;
	}
	burn_unwanted(1000);
	CALLGRIND_START_INSTRUMENTATION;
	burn_wanted(1000);
}

MODES(MODE(spinners), MODE(spins_until_signal), MODE(spawns), MODE(forks))
