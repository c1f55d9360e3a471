#include "injected/translator/fixed_cpu_x86_64.h"

#include <cpuid.h>
#include <string.h>

#include "injected/shared/system.h"

#define LAST_LEAF 0xd
#define FIRST_EXTENDED_LEAF 0x80000000
#define FIRST_BRAND_LEAF 0x80000002
#define LAST_EXTENDED_LEAF 0x80000008
#define HASWELL 0x306c3
#define LINE_SIZE 64
#define CORES 4
#define THREADS 8
#define FAST_STRINGS (1 << 9)
#define CACHES_ARE_IN_LEAF_4 0xff01
#define SYSCALL_NX_RDTSCP_AND_LONG_MODE 0x28100800
#define STEADY_CLOCK (1 << 8)
#define ADDRESS_WIDTHS (48 << 8 | 39)

#define SECOND_LEVEL (bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT | bit_CMPXCHG16B)
#define THIRD_LEVEL                                                                     \
	(bit_AVX | bit_FMA | bit_F16C | bit_MOVBE | bit_XSAVE | bit_OSXSAVE | bit_AES | \
	 bit_PCLMUL | bit_RDRND)

static struct cpuid_answer describe_cache(uint32_t index)
{
	enum {
		DATA = 1,
		CODE,
		UNIFIED
	};
	static const struct {
		uint8_t kind, level, sharers, ways;
		uint32_t size;
	} caches[] = { { DATA, 1, 2, 8, 32 << 10 },
		       { CODE, 1, 2, 8, 32 << 10 },
		       { UNIFIED, 2, 2, 8, 256 << 10 },
		       { UNIFIED, 3, THREADS, 16, 8 << 20 } };
	if (index >= LENGTH_OF(caches))
		return (struct cpuid_answer){ 0 };
	typeof(*caches) cache = caches[index];
	return (struct cpuid_answer){
		(CORES - 1) << 26 | (cache.sharers - 1) << 14 | 1 << 8 | cache.level << 5 |
			cache.kind,
		(cache.ways - 1) << 22 | (LINE_SIZE - 1), cache.size / cache.ways / LINE_SIZE - 1,
		.edx = cache.level == 3 ? 2 : 0 /* it includes the others */
	};
}

/* Bits of the id to shift out, logical processors, and the kind of the level. */
static struct cpuid_answer describe_topology(uint32_t level)
{
	if (level > 1)
		return (struct cpuid_answer){ .ecx = level & 0xff };
	return (struct cpuid_answer){ level ? 3 : 1, level ? THREADS : THREADS / CORES,
				      .ecx = (level + 1) << 8 | level };
}

static struct cpuid_answer describe_state(uint32_t part)
{
	if (part == 0)
		return (struct cpuid_answer){ fixed_cpu_state_features(3), FIXED_CPU_STATE_SIZE,
					      .ecx = FIXED_CPU_STATE_SIZE };
	/* The size and the offset of the upper halves of the ymm registers. */
	return part == 2 ? (struct cpuid_answer){ 256, .ebx = 576 } : (struct cpuid_answer){ 0 };
}

static struct cpuid_answer name_model(unsigned level, uint32_t part)
{
	char name[3 * sizeof(struct cpuid_answer)] = "Tally x86-64-v? processor @ 2.90GHz";
	name[strlen("Tally x86-64-v")] = (char)('0' + level);
	struct cpuid_answer answer;
	memcpy(&answer, name + part * sizeof(answer), sizeof(answer));
	return answer;
}

struct cpuid_answer fixed_cpu_identify(unsigned level, uint32_t leaf, uint32_t subleaf)
{
	uint32_t third = level < 3 ? 0 : UINT32_MAX;
	switch (leaf) {
	case 0:
		return (struct cpuid_answer){ LAST_LEAF, signature_INTEL_ebx, signature_INTEL_ecx,
					      signature_INTEL_edx };
	case 1:
		return (struct cpuid_answer){ HASWELL, THREADS << 16 | LINE_SIZE / 8 << 8,
					      SECOND_LEVEL | (THIRD_LEVEL & third),
					      FIXED_CPU_BASIC_FEATURES };
	case 2:
		return (struct cpuid_answer){ .eax = CACHES_ARE_IN_LEAF_4 };
	case 4:
		return describe_cache(subleaf);
	case 7:
		return (struct cpuid_answer){
			.ebx = subleaf ? 0 : (bit_AVX2 | bit_BMI | bit_BMI2 | FAST_STRINGS) & third
		};
	case 0xb:
		return describe_topology(subleaf);
	case 0xd:
		return third ? describe_state(subleaf) : (struct cpuid_answer){ 0 };
	case FIRST_EXTENDED_LEAF:
		return (struct cpuid_answer){ .eax = LAST_EXTENDED_LEAF };
	case FIRST_EXTENDED_LEAF + 1:
		return (struct cpuid_answer){ .ecx = bit_LAHF_LM | (bit_LZCNT & third),
					      SYSCALL_NX_RDTSCP_AND_LONG_MODE };
	case FIRST_BRAND_LEAF ... FIRST_BRAND_LEAF + 2:
		return name_model(level, leaf - FIRST_BRAND_LEAF);
	case FIRST_EXTENDED_LEAF + 6: /* KiB of the second level, its 8 ways, and its lines */
		return (struct cpuid_answer){ .ecx = 256 << 16 | 6 << 12 | LINE_SIZE };
	case FIRST_EXTENDED_LEAF + 7:
		return (struct cpuid_answer){ .edx = STEADY_CLOCK };
	case LAST_EXTENDED_LEAF:
		return (struct cpuid_answer){ .eax = ADDRESS_WIDTHS };
	default:
		return (struct cpuid_answer){ 0 };
	}
}
