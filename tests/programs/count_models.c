/* Routines whose misses and mispredictions are known. Each leaves the stack alone until it returns.
 */
#include <pthread.h>
#include <stdlib.h>

#include "modes.h"
#include "routines.h"

#define MIB (1L << 20)

char memory[40 * MIB] __attribute__((aligned(1 << 20)));

/* name(n) makes n passes, each of `count` accesses. */
#define SWEEP(name, access, stride, count)                                           \
	ROUTINE(name, "1: lea memory(%rip), %rsi; mov $" #count ", %ecx; 2: " access \
		      "; add $" #stride ", %rsi; dec %ecx; jnz 2b; dec %edi; jnz 1b; ret")

SWEEP(fits, "add (%rsi), %rax", 64, 256);
SWEEP(fits_last_level, "add (%rsi), %rax", 8, 131072);
SWEEP(fits_nowhere, "add (%rsi), %rax", 64, 262144);
SWEEP(writes, "mov %rax, (%rsi)", 64, 16384);
SWEEP(changes, "addq $1, (%rsi)", 64, 16384);
SWEEP(fills_set, "add (%rsi), %rax", 4096, 8);
SWEEP(overfills_set, "add (%rsi), %rax", 4096, 9);
SWEEP(shares_slot, "add (%rsi), %rax", 1048576, 4);
SWEEP(straddles, "add 60(%rsi), %rax", 128, 4096);
ROUTINE(long_code, "1: .rept 8192; lea 0x1000(%rsp), %rax; .endr; dec %edi; jnz 1b; ret");
ROUTINE(copies,
	"mov %edi, %edx; 1: lea memory(%rip), %rsi; lea 0x100000(%rsi), %rdi; mov $0x10000, %ecx;"
	"rep movsb; dec %edx; jnz 1b; ret");

/* Leaves a new random number in edx. */
#define DRAW "imul $1664525, %r11d, %r11d; add $1013904223, %r11d; mov %r11d, %edx;"

ROUTINE(at_random, "xor %r11d, %r11d; lea memory(%rip), %r9; 1:" DRAW
		   "shr $18, %edx; add (%r9, %rdx, 8), %rax; dec %edi; jnz 1b; ret");
/* Neighbouring accesses from any byte, down and up. The stack is elsewhere meanwhile. */
ROUTINE(neighbours,
	"xor %r11d, %r11d; lea memory+4096(%rip), %r9; mov %rsp, %r8; .balign 64; 1:" DRAW
	"shr $16, %edx; lea (%r9, %rdx), %rsp; push %rax; push %r8; push %rax; push %rax;"
	"lea 1000(%rsp), %rsp; pop %rax; pop %r10; mov 16(%rsp), %eax; pop %rax;"
	"lea 2000(%rsp), %r10; add (%r10), %al; add 20(%r10), %rax; add 56(%r10), %rax;"
	"add 70(%r10), %rax; mov %r8, %rsp; dec %edi; jnz 1b; ret");
ROUTINE(coin,
	"xor %r11d, %r11d; 1:" DRAW "test %edx, %edx; js 2f; inc %rax; 2: dec %edi; jnz 1b; ret");
ROUTINE(two_ways,
	"xor %r11d, %r11d; 1:" DRAW "lea 2f(%rip), %rax; lea 3f(%rip), %rcx; test %edx, %edx;"
	"cmovs %rcx, %rax; jmp *%rax; 2: nop; 3: dec %edi; jnz 1b; ret");

static FRAME void *sweep_twice(void *unused)
{
	return (void *)(fits_last_level(2) + 1);
}

static FRAME int in_thread(void)
{
	pthread_t thread;
	return pthread_create(&thread, NULL, sweep_twice, NULL) || pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		long (*run)(long);
	} routines[] = { MODE(fits),	      MODE(fits_last_level), MODE(fits_nowhere),
			 MODE(writes),	      MODE(changes),	     MODE(fills_set),
			 MODE(overfills_set), MODE(shares_slot),     MODE(straddles),
			 MODE(long_code),     MODE(copies),	     MODE(at_random),
			 MODE(coin),	      MODE(two_ways),	     MODE(neighbours) };
	for (size_t i = 0; argc > 2 && i < sizeof(routines) / sizeof(*routines); i++) {
		if (strcmp(argv[1], routines[i].name) == 0)
			routines[i].run(strtol(argv[2], NULL, 10));
	}
	return argc > 2 ? 0 : in_thread();
}
