#include "unwind/code.h"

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
