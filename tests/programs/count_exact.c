/* Assembly whose instructions can be counted on paper. */
#include <signal.h>
#include <sys/time.h>

#include "modes.h"
#include "routines.h"

#define SIGNALS 3000

__attribute__((used)) static char zeros[1 << 16], scratch[1 << 16], letters[] = "\0\0\0\0x\0\0\0";

BURNER(burn);
ROUTINE(nothing, "ret");
ROUTINE(long_row, ".rept 5000; nop; .endr; ret");
ROUTINE(loop_at_entry, "1: dec %rdi; jnz 1b; ret");
ROUTINE(counted_loop, "mov %rdi, %rcx; 1: loop 1b; jrcxz 2f; nop; 2: ret");
ROUTINE(every_fourth, "nop; 1: test $3, %dil; jnz 2f; nop; jmp 2f; ud2; 2: dec %rdi; jnz 1b; ret");
ROUTINE(asks_kernel, "mov $39, %eax; syscall; ret");
ROUTINE(asks_processor, "mov %rbx, %rsi; xor %eax, %eax; cpuid; mov %rsi, %rbx; ret");
ROUTINE(asks_own_address, "call 1f; 1: pop %rax; ret");
ROUTINE(pops_argument, "ret $8");
ROUTINE(pushes_argument, "push %rdi; call pops_argument; ret");
ROUTINE(jumps_on, "jmp nothing");
ROUTINE(calls_indirectly, "lea jumps_on(%rip), %rax; call *%rax; ret");
ROUTINE(switches, "and $7, %edi; lea 1f(%rip), %rax; add %rdi, %rax; jmp *%rax;"
		  "1: .rept 7; nop; .endr; ret");

/* Each has four instructions besides the repeated one. */
#define STRING(name, from, to, code) \
	ROUTINE(name,                \
		"mov %rdi, %rcx; lea " from "(%rip), %rsi; lea " to "(%rip), %rdi;" code "; ret")
STRING(stores, "zeros", "scratch", "rep stosb");
STRING(stores_none, "zeros", "scratch", "rep stosb");
STRING(moves, "zeros", "scratch", "rep movsq");
STRING(compares_none, "zeros", "letters", "repe cmpsb");
STRING(compares_all, "zeros", "letters", "repe cmpsb");
STRING(compares_some, "zeros", "letters", "repe cmpsb");
STRING(compares_to_last, "zeros", "letters", "repe cmpsb");
#define SCAN(name) \
	ROUTINE(name, "mov %rdi, %rcx; lea letters(%rip), %rdi; mov $'x', %al; repne scasb; ret")
SCAN(scans_none);
SCAN(scans_all);
SCAN(scans_some);

static void run_all(void)
{
	burn(1000);
	long_row(0);
	loop_at_entry(10);
	counted_loop(10);
	every_fourth(100);
	asks_kernel(0);
	asks_processor(0);
	asks_own_address(0);
	pushes_argument(0);
	calls_indirectly(0);
	for (int i = 0; i < 8; i++)
		switches(i);
	stores(50000);
	stores_none(0);
	moves(100);
	compares_none(0);
	compares_all(3);
	compares_some(8);
	compares_to_last(5);
	scans_none(0);
	scans_all(3);
	scans_some(8);
}

FRAME static void quiet(void)
{
	for (int i = 0; i < 10; i++)
		run_all();
}

__attribute__((used)) static volatile long signal_count;
ROUTINE(on_alarm, "incq signal_count(%rip); ret");

FRAME static void interrupted(void)
{
	signal(SIGALRM, (void (*)(int))(void *)on_alarm);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 200 }, { 0, 200 } }, NULL);
	long rounds = 0;
	for (; signal_count < SIGNALS; rounds++)
		run_all();
	signal(SIGALRM, SIG_IGN);
	printf("%ld %ld\n", rounds, signal_count);
}

MODES(MODE(quiet), MODE(interrupted))
