#include "link/patch/borrowed_epilogue.h"

#include <string.h>

#include "link/patch/code_search.h"
#include "symbols/frame_table.h"
#include "unwind/row.h"

#define FIRST_POP 4

static const uint8_t epilogue[] = {
	0x48, 0x8d, 0x65, 0xd8, /* lea -40(%rbp), %rsp */
	0x5b,			/* pop %rbx */
	0x41, 0x5c,		/* pop %r12 */
	0x41, 0x5d,		/* pop %r13 */
	0x41, 0x5e,		/* pop %r14 */
	0x41, 0x5f,		/* pop %r15 */
	0x5d,			/* pop %rbp */
	0xc3,			/* ret */
};

/* An unwinder takes the rules of the byte before a return address. */
static bool describes_hook(const struct frame_table *table, uint64_t return_address)
{
	static const uint8_t pushed[] = { REGISTER_PC,	REGISTER_FP,  REGISTER_R15, REGISTER_R14,
					  REGISTER_R13, REGISTER_R12, REGISTER_RBX };
	struct fde fde;
	struct cfi_row row;
	if (!frame_table_find(table, return_address - 1, &fde) || fde.has_personality ||
	    fde.section->is_debug_frame || !cfi_row_at(&fde, return_address - 1, &row))
		return false;
	for (int i = 0; i < (int)G_N_ELEMENTS(pushed); i++) {
		struct cfi_place place = row.registers[pushed[i]];
		if (place.kind != PLACE_AT_OFFSET || place.offset != -(i + INT64_C(1)) * WORD_SIZE)
			return false;
	}
	return row.cfa.kind == PLACE_IS_REGISTER && row.cfa.number == REGISTER_FP &&
	       row.cfa.offset == INT64_C(2) * WORD_SIZE;
}

const char *borrowed_epilogue_obstacle(void)
{
	return NULL;
}

uint64_t borrowed_epilogue_find(const struct image_file *file)
{
	AUTO(frame_table) table = frame_table_new(file, NULL);
	SCOPED(code_search)
	search = { .part.file = file, .wanted = epilogue, .wanted_size = sizeof(epilogue) };
	while (code_search_next(&search)) {
		uint64_t address = search.part.address + search.offset + FIRST_POP;
		if (describes_hook(table, address))
			return address;
	}
	return 0;
}
