#include "unwind/architecture.h"

#define SYSTEM_CALL 0xd4000001		  /* svc #0 */
#define CHOOSE_SIGNAL_RETURN 0xd2801168	  /* mov x8, #139 */
#define COMPARE_RESULT_TO_ZERO 0xf100001f /* cmp x0, #0 */
#define NO_OPERATION 0xd503201f

static uint32_t instruction_at(const uint8_t *code)
{
	uint32_t instruction;
	__builtin_memcpy(&instruction, code, sizeof(instruction));
	return instruction;
}

/* b or bl */
static bool is_direct_branch(uint32_t instruction)
{
	return (instruction & 0x7c000000) == 0x14000000;
}

/* br, blr, ret, and their forms that check a signature */
static bool is_register_branch(uint32_t instruction)
{
	return (instruction & 0xfe9f0000) == 0xd61f0000;
}

bool code_ends_in_call(const uint8_t before[CODE_CALL_MAX_SIZE])
{
	uint32_t last = instruction_at(before);
	return (is_direct_branch(last) && last >> 31) ||
	       (is_register_branch(last) && (last >> 21 & 3) == 1);
}

bool code_is_signal_return(const uint8_t code[CODE_SIGNAL_RETURN_SIZE])
{
	return instruction_at(code) == CHOOSE_SIGNAL_RETURN && code_is_system_call(code + 4);
}

bool code_ends_function(const uint8_t before[CODE_PADDING_MAX_SIZE])
{
	uint32_t last = instruction_at(before);
	bool is_trap = (last & 0xffe0001f) == 0xd4200000 || !(last >> 16); /* brk or udf */
	return last == NO_OPERATION || is_trap || is_direct_branch(last) ||
	       is_register_branch(last);
}

bool code_is_system_call(const uint8_t code[CODE_SYSTEM_CALL_SIZE])
{
	return instruction_at(code) == SYSTEM_CALL;
}

/* vfork() is the same call, but its child goes on as the parent does, and tests for an error. */
bool code_may_be_clone(const uint8_t code[CODE_CLONE_SIZE])
{
	uint32_t next = instruction_at(code + 4);
	bool branches_on_result = (next & 0x7e00001f) == 0x34000000; /* cbz or cbnz */
	return code_is_system_call(code) && (next == COMPARE_RESULT_TO_ZERO || branches_on_result);
}

static bool is_pair_transfer(uint32_t instruction)
{
	return (instruction & 0x3a000000) == 0x28000000;
}

static bool moves_stack_pointer(uint32_t instruction)
{
	bool is_based_on_it = (instruction >> 5 & 31) == REGISTER_SP;
	bool adds_constant = (instruction & 0xbf80001f) == 0x9100001f; /* add or sub */
	bool writes_back = (is_pair_transfer(instruction) && instruction >> 23 & 1) ||
			   (instruction & 0x3b200400) == 0x38000400; /* ldr or str, indexed */
	return is_based_on_it && (adds_constant || writes_back);
}

/* ldp x29, x30, [sp...] */
static bool reloads_frame_record(uint32_t instruction)
{
	return (instruction & 0xfe407fff) == 0xa8407bfd;
}

size_t code_find_frame_change(const uint8_t *before, size_t size, unsigned number)
{
	for (size_t distance = 4; distance <= size; distance += 4) {
		uint32_t instruction = instruction_at(before + size - distance);
		if (is_direct_branch(instruction) || is_register_branch(instruction))
			break;
		if (number == REGISTER_SP
			    ? moves_stack_pointer(instruction)
			    : number == REGISTER_FP && reloads_frame_record(instruction))
			return distance;
	}
	return 0;
}
