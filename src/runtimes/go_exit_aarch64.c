#include "runtimes/go_exit.h"

#define FUNCTION_ALIGNMENT 16
#define MOVE_X0_TO_ITSELF 0xaa0003e0

bool go_exit_is_at(const struct image_file *file, uint64_t address)
{
	/* runtime.goexit: mov x0, x0; the address: bl runtime.goexit1 */
	uint32_t code[2];
	return address % FUNCTION_ALIGNMENT == sizeof(*code) &&
	       image_file_read(file, address - sizeof(*code), code, sizeof(code)) == sizeof(code) &&
	       code[0] == MOVE_X0_TO_ITSELF && code[1] >> 26 == 0x25;
}
