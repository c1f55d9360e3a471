#include "runtimes/go_exit.h"

#define FUNCTION_ALIGNMENT 16
#define OPCODE_BREAKPOINT 0xcc
#define OPCODE_NOP 0x90
#define OPCODE_DIRECT_CALL 0xe8

bool go_exit_is_at(const struct image_file *file, uint64_t address)
{
	/* int3 (padding); runtime.goexit: nop; the address: call runtime.goexit1; nop */
	uint8_t code[8];
	return address % FUNCTION_ALIGNMENT == 1 &&
	       image_file_read(file, address - 2, code, sizeof(code)) == sizeof(code) &&
	       code[0] == OPCODE_BREAKPOINT && code[1] == OPCODE_NOP &&
	       code[2] == OPCODE_DIRECT_CALL && code[7] == OPCODE_NOP;
}
