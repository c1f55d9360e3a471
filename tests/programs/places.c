/* Each mode spends its time in a kind of code that has no ordinary frame. */
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include "modes.h"

static FRAME void nothing(void)
{
	__asm__ volatile("");
}

/* Nearly all of this function is prologue and epilogue. */
static FRAME void saves_registers(void)
{
	__builtin_unwind_init();
	nothing();
}

static FRAME void prologue(void)
{
	REPEAT_FOR(150, 20000, saves_registers());
}

static void end_program(int number)
{
	_exit(0);
}

/* Some processors never take an interrupt at a lone jump, so make the stub jump to itself. */
static void trap_in_stub(void)
{
	char *stub;
	__asm__("lea strlen@PLT(%%rip), %0" : "=r"(stub));
	char *jump = stub;
	while (jump[0] != '\xff' || jump[1] != '\x25') /* jmp *distance(%rip) */
		jump++;
	int32_t distance;
	memcpy(&distance, jump + 2, sizeof(distance));
	char *slot = jump + 2 + sizeof(distance) + distance;
	mprotect(slot - (uintptr_t)slot % getpagesize(), 1, PROT_READ | PROT_WRITE);
	*(char *volatile *)slot = stub;
}

/* Build with -fno-builtin. In a static program strlen has a stub too, to pick an implementation. */
static FRAME void plt(void)
{
	signal(SIGPROF, end_program);
	setitimer(ITIMER_PROF, &(struct itimerval){ .it_value.tv_usec = 150000 }, NULL);
	trap_in_stub();
	volatile size_t length = strlen("");
	(void)length;
}

static FRAME void vdso(void)
{
	struct timespec now;
	REPEAT_FOR(150, 2000, clock_gettime(CLOCK_MONOTONIC, &now));
}

static FRAME void loader(void)
{
	REPEAT_FOR(150, 1, dlclose(dlopen("libm.so.6", RTLD_NOW)));
}

static FRAME void kernel(void)
{
	static char buffer[1 << 20];
	int zero = open("/dev/zero", O_RDONLY);
	REPEAT_FOR(150, 4, (void)!read(zero, buffer, sizeof(buffer)));
}

MODES(MODE(prologue), MODE(plt), MODE(vdso), MODE(loader), MODE(kernel))
