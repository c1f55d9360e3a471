#include "unwind/code.h"

#define OPCODE_DIRECT_CALL 0xe8
#define OPCODE_INDIRECT 0xff
#define OPCODE_JUMP 0xe9
#define OPCODE_SHORT_JUMP 0xeb
#define OPCODE_RETURN 0xc3
#define OPCODE_BREAKPOINT 0xcc
#define OPCODE_NOP 0x90
#define OPCODE_ESCAPE 0x0f
#define ESCAPED_SYSTEM_CALL 0x05
#define ESCAPED_NOP 0x1f
#define ESCAPED_UNDEFINED 0x0b
#define EXTENSION_CALL 2
#define EXTENSION_JUMP 4

/* The size of an instruction made of one opcode byte and a ModRM operand. */
static unsigned size_with_operand(uint8_t modrm, uint8_t sib)
{
	unsigned mode = modrm >> 6;
	if (mode == 3)
		return 2;
	bool has_sib = (modrm & 7) == 4;
	bool has_no_base = mode == 0 && ((has_sib ? sib : modrm) & 7) == 5;
	return 2 + has_sib + (mode == 1 ? 1 : mode == 2 || has_no_base ? 4 : 0);
}

bool code_ends_in_call(const uint8_t before[CODE_CALL_MAX_SIZE])
{
	const uint8_t *end = before + CODE_CALL_MAX_SIZE;
	if (end[-5] == OPCODE_DIRECT_CALL)
		return true;
	for (unsigned size = 2; size <= CODE_CALL_MAX_SIZE; size++) {
		const uint8_t *call = end - size;
		if (call[0] == OPCODE_INDIRECT && (call[1] >> 3 & 7) == EXTENSION_CALL &&
		    size_with_operand(call[1], size > 2 ? call[2] : 0) == size)
			return true;
	}
	return false;
}

bool code_is_signal_return(const uint8_t code[CODE_SIGNAL_RETURN_SIZE])
{
	/* mov $15,%rax; syscall */
	static const uint8_t expected[] = { 0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05 };
	for (unsigned i = 0; i < CODE_SIGNAL_RETURN_SIZE; i++) {
		if (code[i] != expected[i])
			return false;
	}
	return true;
}

bool code_ends_function(const uint8_t before[CODE_PADDING_MAX_SIZE])
{
	const uint8_t *end = before + CODE_PADDING_MAX_SIZE;
	if (end[-1] == OPCODE_RETURN || end[-1] == OPCODE_BREAKPOINT || end[-1] == OPCODE_NOP ||
	    end[-5] == OPCODE_JUMP || end[-5] == OPCODE_DIRECT_CALL ||
	    end[-2] == OPCODE_SHORT_JUMP ||
	    (end[-2] == OPCODE_INDIRECT && (end[-1] >> 3 & 7) == EXTENSION_JUMP) ||
	    (end[-2] == OPCODE_ESCAPE && end[-1] == ESCAPED_UNDEFINED))
		return true;
	for (unsigned size = 3; size <= CODE_PADDING_MAX_SIZE; size++) {
		const uint8_t *nop = end - size;
		if (nop[0] == OPCODE_ESCAPE && nop[1] == ESCAPED_NOP && !end[-1] &&
		    1 + size_with_operand(nop[2], 0) == size)
			return true;
	}
	return false;
}

bool code_is_system_call(const uint8_t code[CODE_SYSTEM_CALL_SIZE])
{
	return code[0] == OPCODE_ESCAPE && code[1] == ESCAPED_SYSTEM_CALL;
}

bool code_may_be_clone(const uint8_t code[CODE_CLONE_SIZE])
{
	return code_is_system_call(code);
}

/* Instructions cannot be read backwards here, and compilers describe each of them. */
size_t code_find_frame_change(const uint8_t *before, size_t size, unsigned number)
{
	return 0;
}
