/* What only AArch64 asks of the agent. Build with -mbranch-protection=standard and -z now. */
#include <link.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <ucontext.h>

#include "heap.h"

#define HIGH_ADDRESS ((void *)(1L << 51))
#define LONGEST_VECTOR 256
#define ROUNDS 20000

ALLOCATOR(kept_by_tagged)
ALLOCATOR(kept_by_high)
ALLOCATOR(lost_plain)
ALLOCATOR(in_handler)
ALLOCATOR(interrupted)
ALLOCATOR(on_high_stack)

static void *volatile kept;
static volatile long handled;

static void *map_high(size_t size)
{
	return mmap(HIGH_ADDRESS, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void *with_tag(void *pointer)
{
	return (void *)((uint64_t)pointer | UINT64_C(0xa5) << 56);
}

static FRAME void plant(void)
{
	void **first = with_tag(kept_by_tagged(100));
	first[3] = with_tag(kept_by_tagged(20));
	kept = first;
	*(void **)map_high(MIB) = kept_by_high(300);
	lost_plain(5000);
	free(lost_plain(7));
}

static FRAME void wipe_stack(void)
{
	char frame[8 * KIB];
	memset(used(frame), 0, sizeof(frame));
}

static FRAME void work_on_high_stack(void)
{
	free(on_high_stack(40));
	spin(40);
}

static FRAME void odd_addresses(void)
{
	plant();
	wipe_stack();
	static ucontext_t outer, fiber;
	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ .ss_sp = map_high(MIB), .ss_size = MIB };
	fiber.uc_link = &outer;
	makecontext(&fiber, work_on_high_stack, 0);
	swapcontext(&outer, &fiber);
	printf("%d\n", 64 - __builtin_clzl((uint64_t)fiber.uc_stack.ss_sp));
}

static void handle(int number, void (*handler)(int, siginfo_t *, void *))
{
	static char stack[64 * KIB];
	CHECK(!sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL));
	struct sigaction action = { .sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_ONSTACK };
	CHECK(!sigaction(number, &action, NULL));
}

static void raise_alarms(long microseconds)
{
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, microseconds }, { 0, microseconds } },
		  NULL);
}

static uint64_t agent_start, agent_end;

/* Debian 12 starts no file with landing pads, so the loader has none of them checked. */
static int guard_branches(struct dl_phdr_info *file, size_t size, void *unused)
{
	bool is_agent = strstr(file->dlpi_name, "tally") || strstr(file->dlpi_name, "/fd/");
	for (int i = 0; (is_agent || !*file->dlpi_name) && i < file->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &file->dlpi_phdr[i];
		uint64_t start = (file->dlpi_addr + segment->p_vaddr) & -(long)getpagesize();
		uint64_t end = file->dlpi_addr + segment->p_vaddr + segment->p_memsz;
		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
			continue;
		CHECK(!mprotect((void *)start, end - start, PROT_READ | PROT_EXEC | PROT_BTI));
		if (is_agent)
			agent_start = start, agent_end = end;
	}
	return 0;
}

static FRAME void allocate_if_in_agent(int number, siginfo_t *signal, void *context)
{
	uint64_t pc = ((ucontext_t *)context)->uc_mcontext.pc;
	if (pc >= agent_start && pc < agent_end) {
		in_handler(1000);
		handled++;
	}
}

/* Prints how many calls came in the middle of a hook. */
static FRAME void guarded(void)
{
	dl_iterate_phdr(guard_branches, NULL);
	handle(SIGALRM, allocate_if_in_agent);
	raise_alarms(37);
	TIMES(ROUNDS) free(interrupted(32));
	raise_alarms(0);
	spin(40);
	dprintf(STDOUT_FILENO, "%ld\n", handled);
	_exit(0); /* the files' last functions have no landing pads either */
}

static FRAME void clobber(int number, siginfo_t *signal, void *context)
{
	__asm__ volatile(".arch_extension sve; dup z31.b, #0" : : : "v31");
	handled++;
}

/* Keeps a pattern in all of a vector, without a system call, while signals and ticks come. */
static FRAME void hold_vector(uint8_t *bytes)
{
	__asm__ volatile(".arch_extension sve\n"
			 "	index z31.b, #0, #1\n"
			 "1:	ldr x9, %1\n"
			 "	cmp x9, #40\n"
			 "	b.lt 1b\n"
			 "	str z31, [%0]"
			 :
			 : "r"(bytes), "m"(handled)
			 : "x9", "v31", "cc", "memory");
}

/* Prints their size. The longest do not fit into a ucontext_t, and go on behind it. */
static FRAME void long_vectors(void)
{
	int size = prctl(PR_SVE_SET_VL, LONGEST_VECTOR) & PR_SVE_VL_LEN_MASK;
	uint8_t bytes[LONGEST_VECTOR];
	handle(SIGALRM, clobber);
	raise_alarms(1000);
	hold_vector(bytes);
	raise_alarms(0);
	for (int i = 0; i < size; i++)
		CHECK(bytes[i] == i);
	printf("%d\n", size);
}

MODES(MODE(odd_addresses), MODE(guarded), MODE(long_vectors))
