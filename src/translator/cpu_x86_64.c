#include "translator/cpu_x86_64.h"

#include <asm/hwcap2.h>
#include <asm/prctl.h>
#include <cpuid.h>

#include "inside/system_x86_64.h"
#include "translator/code_cache.h"

/* x87, SSE, AVX and the three parts of AVX-512, which end within this size. */
#define VECTOR_FEATURES 0xe7
#define VECTOR_STATE_SIZE 2688
#define MXCSR_AT 24
#define DEFAULT_MXCSR 0x1f80

#define EXTENDED_FEATURES_LEAF 7
#define AVX10_LEAF 0x24
#define TRANSACTIONS (bit_HLE | bit_RTM)
#define SHADOW_STACKS (1 << 7)
/* AVX-VNNI, AVX512-BF16, and the three that only say that string instructions are fast. */
#define KNOWN_IN_SECOND_SUBLEAF (1 << 4 | 1 << 5 | 1 << 10 | 1 << 11 | 1 << 12)

static _Alignas(XSAVE_ALIGNMENT) uint8_t programs_state[VECTOR_STATE_SIZE];
static const _Alignas(XSAVE_ALIGNMENT) uint32_t initial_state[VECTOR_STATE_SIZE / 4] = {
	[MXCSR_AT / 4] = DEFAULT_MXCSR
};
static uint64_t own_fs;
static bool can_write_fs;

static uint64_t read_fs(void)
{
	uint64_t base = 0;
	if (can_write_fs)
		__asm__ volatile("rdfsbase %0" : "=r"(base));
	else
		system_call(arch_prctl, ARCH_GET_FS, &base);
	return base;
}

static void write_fs(uint64_t base)
{
	if (can_write_fs)
		__asm__ volatile("wrfsbase %0" : : "r"(base) : "memory");
	else
		system_call(arch_prctl, ARCH_SET_FS, base);
}

void cpu_start(uint64_t capabilities)
{
	can_write_fs = capabilities & HWCAP2_FSGSBASE;
	own_fs = read_fs();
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
	uint64_t programs_fs = read_fs();
	write_fs(own_fs);
	return programs_fs;
}

void cpu_leave_library(uint64_t programs_fs)
{
	write_fs(programs_fs);
	cpu_restore_state(programs_state, VECTOR_FEATURES);
}

void cpu_answer_query(uint64_t registers[])
{
	uint32_t leaf = registers[RAX];
	uint32_t subleaf = registers[RCX];
	uint32_t eax, ebx, ecx, edx;
	__cpuid_count(leaf, subleaf, eax, ebx, ecx, edx);
	if (leaf == EXTENDED_FEATURES_LEAF && subleaf == 0) {
		ebx &= ~TRANSACTIONS;
		ecx &= ~SHADOW_STACKS;
	} else if (leaf == EXTENDED_FEATURES_LEAF && subleaf == 1) {
		eax &= KNOWN_IN_SECOND_SUBLEAF;
		ebx = ecx = edx = 0;
	} else if (leaf == AVX10_LEAF) {
		eax = ebx = ecx = edx = 0;
	}
	registers[RAX] = eax;
	registers[RBX] = ebx;
	registers[RCX] = ecx;
	registers[RDX] = edx;
}
