#include "injected/translator/queries_x86_64.h"

#include <cpuid.h>

#include "injected/translator/fixed_cpu_x86_64.h"
#include "injected/translator/recorder.h"
#include "injected/translator/thread.h"

#define STATUS_FLAGS 0x8d5
#define CARRY_FLAG 0x1
#define EXTENDED_FEATURES_LEAF 7
#define AVX10_LEAF 0x24
#define TRANSACTIONS (bit_HLE | bit_RTM)
#define SHADOW_STACKS (1 << 7)
/* AVX-VNNI, AVX512-BF16, and the three that only say that string instructions are fast. */
#define KNOWN_IN_SECOND_SUBLEAF (1 << 4 | 1 << 5 | 1 << 10 | 1 << 11 | 1 << 12)

/* Hides the extensions that we cannot translate. */
static struct cpuid_answer identify_real(uint32_t leaf, uint32_t subleaf)
{
	struct cpuid_answer answer;
	__cpuid_count(leaf, subleaf, answer.eax, answer.ebx, answer.ecx, answer.edx);
	if (leaf == EXTENDED_FEATURES_LEAF && subleaf == 0) {
		answer.ebx &= ~TRANSACTIONS;
		answer.ecx &= ~SHADOW_STACKS;
	}
	if (leaf == EXTENDED_FEATURES_LEAF && subleaf == 1)
		return (struct cpuid_answer){ .eax = answer.eax & KNOWN_IN_SECOND_SUBLEAF };
	return leaf == AVX10_LEAF ? (struct cpuid_answer){ 0 } : answer;
}

static void identify(uint64_t *registers)
{
	unsigned level = recorder.settings.cpu_level;
	struct cpuid_answer answer =
		level ? fixed_cpu_identify(level, registers[RAX], registers[RCX])
		      : identify_real(registers[RAX], registers[RCX]);
	registers[RAX] = answer.eax;
	registers[RBX] = answer.ebx;
	registers[RCX] = answer.ecx;
	registers[RDX] = answer.edx;
}

static void set_halves(uint64_t *registers, uint64_t value)
{
	registers[RAX] = (uint32_t)value;
	registers[RDX] = value >> 32;
}

static void draw(struct thread_state *thread, struct query query)
{
	uint64_t *target = &thread->registers[query.target];
	uint64_t kept = query.size == sizeof(uint16_t) ? *target & ~(uint64_t)UINT16_MAX : 0;
	*target = kept | random_draw(thread) >> (64 - 8 * query.size);
	thread->flags = (thread->flags & ~STATUS_FLAGS) | CARRY_FLAG;
}

void queries_answer(struct thread_state *thread, struct query query)
{
	uint64_t *registers = thread->registers;
	switch (query.kind) {
	case QUERY_IDENTITY:
		identify(registers);
		break;
	case QUERY_STATE_FEATURES:
		set_halves(registers, fixed_cpu_state_features(recorder.settings.cpu_level));
		break;
	case QUERY_STAMP_AND_CORE:
		registers[RCX] = 0;
		__attribute__((fallthrough));
	case QUERY_STAMP:
		set_halves(registers, random_stamp(thread));
		break;
	case QUERY_CORE:
		registers[query.target] = 0;
		break;
	default:
		draw(thread, query);
	}
}
