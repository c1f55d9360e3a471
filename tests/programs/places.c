/* Each mode spends its time in a kind of code that has no ordinary frame. */
#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include "modes.h"

static FRAME void nothing(void)
{
	__asm__ volatile("");
}

/* Nearly all of this function is prologue and epilogue. */
static FRAME void saves_registers(void)
{
	__asm__ volatile("" : : : "rbx", "r12", "r13", "r14", "r15");
	nothing();
}

static FRAME void prologue(void)
{
	REPEAT_FOR(150, 20000, saves_registers());
}

/* Some processors never take an interrupt at a lone jump, unless they must wait to fetch it. */
static INLINED void evict_stub(void)
{
	__asm__ volatile("clflush strlen@PLT(%rip); mfence; lfence");
}

/* Build with -fno-builtin. In a static program strlen has a stub too, to pick an implementation. */
static FRAME void plt(void)
{
	volatile size_t length;
	REPEAT_FOR(150, 2000, (evict_stub(), length = strlen("")));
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
