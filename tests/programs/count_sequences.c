/*
 * Usage: count_sequences PLACE [signals]. Runs each routine of tests/e2e/random_code.py on many
 * states, and prints digests of the registers, flags, vectors and memory that it leaves.
 */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>

#define PAGE 4096
#define ROUNDS 40
#define STATUS_FLAGS 0x8d5

/* In words. The last one of the page holds an address. */
enum {
	REGISTERS = 0,
	FLAGS = 16,
	VECTORS = 24,
	MEMORY = 288,
	END = 511
};

extern char sequences[], sequences_end[];

static volatile unsigned signal_count;

static uint64_t next_random(void)
{
	static uint64_t state = 1;
	state ^= state << 13;
	state ^= state >> 7;
	return state ^= state << 17;
}

static char *place_code(const char *place)
{
	if (!strcmp(place, "image"))
		return sequences;
	uintptr_t address = !strcmp(place, "low")  ? 0x30000000
			    : strstr(place, "far") ? 0x200000000000
						   : 0;
	size_t size = sequences_end - sequences;
	char *copy = mmap((void *)address, size, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(copy, sequences, size);
	if (!strstr(place, "writable"))
		mprotect(copy, size, PROT_READ | PROT_EXEC);
	return copy;
}

static void run_routine(uint64_t *data, void (*routine)(void))
{
	static const int parts[] = { REGISTERS, FLAGS, VECTORS, MEMORY, END };
	uint64_t digests[4] = { 0 };
	for (int round = 0; round < ROUNDS; round++) {
		for (int i = 0; i < END; i++)
			data[i] = next_random() % 4 ? next_random() : next_random() % 3 - 1;
		data[FLAGS] &= STATUS_FLAGS;
		routine();
		for (int part = 0; part < 4; part++) {
			for (int i = parts[part]; i < parts[part + 1]; i++)
				digests[part] = (digests[part] ^ digests[part] >> 29 ^ data[i]) *
						0x9e3779b97f4a7c15;
		}
	}
	printf("registers %lx flags %lx vectors %lx memory %lx\n", digests[0], digests[1],
	       digests[2], digests[3]);
}

static void disturb(int number)
{
	signal_count++;
	__asm__ volatile("pcmpeqd %%xmm3, %%xmm3; xor %%r9d, %%r9d" : : : "xmm3", "r9", "cc");
}

int main(int count, char **arguments)
{
	char *start = place_code(arguments[1]);
	mprotect(start, PAGE, PROT_READ | PROT_WRITE);
	if (count > 2) {
		signal(SIGALRM, disturb);
		setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 200 }, { 0, 200 } }, NULL);
	}
	const uint32_t *table = (const uint32_t *)(start + PAGE);
	for (uint32_t i = 1; i <= table[0]; i++)
		run_routine((uint64_t *)start, (void (*)(void))(start + table[i]));
	return count > 2 && !signal_count;
}
