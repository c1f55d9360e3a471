/* A processor that is the same on every machine: a Haswell, or one cut down to x86-64-v2. */
#pragma once

#include <stdint.h>

/* edx of leaf 1: all from the FPU to SSE2, and hyper-threading. */
#define FIXED_CPU_BASIC_FEATURES 0x178bfbff

/* The real xsave runs and real frames are built, so both sizes are those of a processor with AMX.
 */
#define FIXED_CPU_STATE_SIZE 11008
#define FIXED_CPU_SIGNAL_FRAME_SIZE 11952

struct cpuid_answer {
	uint32_t eax, ebx, ecx, edx;
};

/* `level` is 2 or 3. */
struct cpuid_answer fixed_cpu_identify(unsigned level, uint32_t leaf, uint32_t subleaf);

/* What xgetbv says. */
static inline uint32_t fixed_cpu_state_features(unsigned level)
{
	return level < 3 ? 0x3 : 0x7;
}
