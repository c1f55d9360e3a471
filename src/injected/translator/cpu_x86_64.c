#include "injected/translator/cpu_x86_64.h"

#include <asm/hwcap2.h>
#include <asm/prctl.h>

#include "injected/shared/system.h"

/* x87, SSE, AVX and the three parts of AVX-512, which end within this size. */
#define VECTOR_FEATURES 0xe7
#define VECTOR_STATE_SIZE 2688
#define MXCSR_AT 24
#define DEFAULT_MXCSR 0x1f80

static _Alignas(XSAVE_ALIGNMENT) uint8_t programs_state[VECTOR_STATE_SIZE];
static const _Alignas(XSAVE_ALIGNMENT) uint32_t initial_state[VECTOR_STATE_SIZE / 4] = {
	[MXCSR_AT / 4] = DEFAULT_MXCSR
};
static uint64_t own_fs;
static bool can_write_bases;

uint64_t cpu_read_fs(void)
{
	uint64_t base = 0;
	if (can_write_bases)
		__asm__ volatile("rdfsbase %0" : "=r"(base));
	else
		system_call(arch_prctl, ARCH_GET_FS, &base);
	return base;
}

static void write_fs(uint64_t base)
{
	if (can_write_bases)
		__asm__ volatile("wrfsbase %0" : : "r"(base) : "memory");
	else
		system_call(arch_prctl, ARCH_SET_FS, base);
}

void cpu_write_gs(uint64_t base)
{
	if (can_write_bases)
		__asm__ volatile("wrgsbase %0" : : "r"(base) : "memory");
	else
		system_call(arch_prctl, ARCH_SET_GS, base);
}

bool cpu_can_write_bases(void)
{
	return can_write_bases;
}

void cpu_start(uint64_t capabilities)
{
	can_write_bases = capabilities & HWCAP2_FSGSBASE;
	own_fs = cpu_read_fs();
	write_fs(0);
	cpu_reset_state();
}

void cpu_save_state(void *area, uint64_t features)
{
	__asm__ volatile("xsave64 (%0)"
			 :
			 : "r"(area), "a"((uint32_t)features), "d"(features >> 32)
			 : "memory");
}

void cpu_restore_state(const void *area, uint64_t features)
{
	__asm__ volatile("xrstor64 (%0)"
			 :
			 : "r"(area), "a"((uint32_t)features), "d"(features >> 32)
			 : "memory");
}

void cpu_reset_state(void)
{
	cpu_restore_state(initial_state, VECTOR_FEATURES);
}

uint64_t cpu_enter_library(void)
{
	cpu_save_state(programs_state, VECTOR_FEATURES);
	uint64_t programs_fs = cpu_read_fs();
	write_fs(own_fs);
	return programs_fs;
}

void cpu_leave_library(uint64_t programs_fs)
{
	write_fs(programs_fs);
	cpu_restore_state(programs_state, VECTOR_FEATURES);
}
