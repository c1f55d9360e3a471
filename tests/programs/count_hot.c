/* Code that gets hot in one way, and then takes another. Each mode prints what it has computed. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#define ROUNDS 50000
#define ROUTINE(name, code) \
	__asm__(".type " #name ", @function; " #name ": " code "; .size " #name ", . - " #name)

/* The carry goes into a call and comes out of it, by the usual way and by the rare one. */
long carries(long rounds);
ROUTINE(flips, "jnc 1f; cmc; ret; 1: cmc; ret");
ROUTINE(carries, "xor %eax, %eax; 1: mov %edi, %ecx; and $15, %ecx; neg %ecx; call flips;"
		 "adc $0, %rax; dec %rdi; jnz 1b; ret");

/* For the last 1,000 rounds the callee returns past an instruction. */
long skips(long rounds);
ROUTINE(may_skip, "cmp $1001, %rdi; sbb %rcx, %rcx; and $3, %ecx; add %rcx, (%rsp); ret");
ROUTINE(skips, "xor %eax, %eax; 1: call may_skip; inc %rax; dec %rdi; jnz 1b; ret");

/* The same for one that stores nothing, but moves the stack pointer to another return address. */
long drops(long rounds);
ROUTINE(may_drop, "cmp $1001, %rdi; sbb %rcx, %rcx; and $8, %ecx; add %rcx, %rsp; ret");
ROUTINE(drops_inside, "call may_drop; inc %rax; ret");
ROUTINE(drops, "xor %eax, %eax; 1: call drops_inside; dec %rdi; jnz 1b; ret");

/* A short loop whose number of laps changes, so that it ends in each of its copies. */
long laps(long rounds);
ROUTINE(laps, "xor %eax, %eax; 1: mov %edi, %ecx; and $63, %ecx; inc %ecx;"
	      "2: inc %rax; dec %ecx; jnz 2b; dec %rdi; jnz 1b; ret");

/* A leaf, and a chain of jumps that goes back twice, each of which calls `rare` in the end. */
long seldom_calls(long rounds);
ROUTINE(rare, "inc %rax; ret");
ROUTINE(usual_leaf, "cmp $1000, %rdi; jbe 1f; ret; 1: call rare; ret");
ROUTINE(first_hop, "jmp second_hop");
ROUTINE(second_hop, "dec %ecx; jnz first_hop; jmp usual_leaf");
ROUTINE(seldom_calls, "xor %eax, %eax; 1: call usual_leaf; mov $3, %ecx; call first_hop;"
		      "dec %rdi; jnz 1b; ret");

/* A callee that is a leaf for long, and then calls back. */
void calls_leaf(long is_deep);
ROUTINE(mostly_leaf, "test %rdi, %rdi; jnz 1f; ret; 1: xor %edi, %edi; call calls_leaf; ret");
ROUTINE(calls_leaf, "call mostly_leaf; ret");

/* The load faults now and then. The red zone and the registers must be as they were. */
long loads_through(const long *pointer);
ROUTINE(loads, "mov %rdi, -8(%rsp); mov $7, %eax; mov $9, %ecx; add (%rdi), %rax;"
	       "add %rcx, %rax; sub -8(%rsp), %rdi; add %rdi, %rax; ret");
ROUTINE(loads_through, "call loads; ret");

static void skip_load(int number, siginfo_t *info, void *context)
{
	((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] += 3;
}

static long faults(void)
{
	sigaction(SIGSEGV, &(struct sigaction){ .sa_sigaction = skip_load, .sa_flags = SA_SIGINFO },
		  NULL);
	long one = 1, sum = 0;
	for (long i = 1; i <= ROUNDS; i++)
		sum += loads_through(i % 100 ? &one : NULL);
	return sum;
}

static unsigned char *changing_page;

/* The callee is on a page of its own, and changes while its caller does not. */
static long changes(void)
{
	unsigned char *page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	changing_page = page;
	long sum = 0;
	for (unsigned char value = 1; value <= 3; value++) {
		mprotect(page, 4096, PROT_READ | PROT_WRITE);
		memcpy(page, ((unsigned char[]){ 0xb8, value, 0, 0, 0, 0xc3 }), 6);
		mprotect(page, 4096, PROT_READ | PROT_EXEC);
		for (long i = 0; i < ROUNDS; i++)
			sum += ((int (*)(void))page)();
	}
	return sum;
}

static long names_late(void)
{
	long sum = changes();
	char path[64];
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	fprintf(fopen(path, "w"), "%lx 10 late\n", (long)changing_page);
	puts(path);
	return sum;
}

/* Two functions, one after the other at one address, of which the second calls a third. */
static long generates(void)
{
	unsigned char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[64];
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "w");
	setlinebuf(map);
	memcpy(page, ((unsigned char[]){ 0x90, 0x90, 0xc3 }), 3);
	fprintf(map, "%lx 10 first\n", (long)page);
	for (int i = 0; i < 100; i++)
		((void (*)(void))page)();
	memcpy(page, ((unsigned char[]){ 0xe8, 0x0b, 0x00, 0x00, 0x00, 0xc3 }), 6);
	memcpy(page + 16, ((unsigned char[]){ 0x90, 0x90, 0x90, 0x90, 0xc3 }), 5);
	fprintf(map, "%lx 10 second\n%lx 10 third\n", (long)page, (long)page + 16);
	for (int i = 0; i < 10; i++)
		((void (*)(void))page)();
	return unlink(path);
}

/* Each level calls the next from two places, which makes 4 million contexts. */
void level_0(void);
__asm__(".macro level this, next; .type level_\\this, @function; level_\\this: call level_\\next;"
	"call level_\\next; ret; .size level_\\this, . - level_\\this; .endm; .altmacro; n = 0;"
	".rept 21; level %n, %(n+1); n = n + 1; .endr; .noaltmacro");
ROUTINE(level_21, "ret");

int main(int argc, char **argv)
{
	long result = 0;
	if (!strcmp(argv[1], "carries"))
		result = carries(ROUNDS);
	else if (!strcmp(argv[1], "skips"))
		result = skips(ROUNDS);
	else if (!strcmp(argv[1], "drops"))
		result = drops(ROUNDS);
	else if (!strcmp(argv[1], "laps"))
		result = laps(ROUNDS);
	else if (!strcmp(argv[1], "seldom_calls"))
		result = seldom_calls(ROUNDS);
	else if (!strcmp(argv[1], "faults"))
		result = faults();
	else if (!strcmp(argv[1], "changes"))
		result = changes();
	else if (!strcmp(argv[1], "names_late"))
		result = names_late();
	else if (!strcmp(argv[1], "generates"))
		result = generates();
	else if (!strcmp(argv[1], "branches_out"))
		level_0();
	for (long i = 0; !strcmp(argv[1], "calls_back") && i < ROUNDS; i++)
		calls_leaf(i >= ROUNDS - 1000);
	printf("%ld\n", result);
}
