#include <Zydis/Zydis.h>
#include <string.h>

#include "symbols/instruction_set.h"

#define STUB_MAX_SIZE 16

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define MOVE_TO_R11D "\x41\xbb"
#define BOUND_PREFIX "\xf2"
#define JUMP_THROUGH_MEMORY "\xff\x25"
#define SIGNAL_RETURN "\x48\xc7\xc0\x0f\0\0\0\x0f\x05" /* mov $15,%rax; syscall */

static struct branch take_branch(struct cursor *code, uint64_t address)
{
	ZydisDecoder decoder;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	ZydisDecodedInstruction instruction;
	if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code->at, cursor_left(code),
							&instruction))) {
		cursor_fail(code);
		return (struct branch){ .kind = BRANCH_NONE };
	}
	cursor_bytes(code, instruction.length);
	ZydisInstructionCategory category = instruction.meta.category;
	struct branch branch = { .is_call = category == ZYDIS_CATEGORY_CALL };
	if (!branch.is_call && category != ZYDIS_CATEGORY_UNCOND_BR &&
	    category != ZYDIS_CATEGORY_COND_BR)
		return branch;
	if (instruction.raw.imm[0].is_relative) {
		branch.kind = BRANCH_DIRECT;
		branch.address = address + instruction.length + instruction.raw.imm[0].value.u;
	} else if (instruction.attributes & ZYDIS_ATTRIB_IS_RELATIVE) {
		branch.kind = BRANCH_THROUGH_SLOT;
		branch.address =
			address + instruction.length + (uint64_t)instruction.raw.disp.value;
	} else {
		branch.kind = BRANCH_COMPUTED;
	}
	return branch;
}

/* The end of a direct call can look like a shorter one, so the long kinds are tried first. */
static struct branch call_before(const uint8_t before[INSTRUCTION_SET_MAX_CALL_SIZE],
				 uint64_t return_address)
{
	static const uint8_t sizes[] = { 5, 6, 7, 2, 3, 4 };
	for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
		struct cursor code =
			cursor_over(before + INSTRUCTION_SET_MAX_CALL_SIZE - sizes[i], sizes[i]);
		struct branch branch = take_branch(&code, return_address - sizes[i]);
		if (branch.is_call && !cursor_left(&code))
			return branch;
	}
	return (struct branch){ .kind = BRANCH_NONE };
}

static bool skip_if(struct cursor *code, const char *bytes)
{
	size_t size = strlen(bytes);
	return cursor_left(code) >= size && !memcmp(code->at, bytes, size) &&
	       cursor_bytes(code, size);
}

static struct branch read_stub(struct cursor code, uint64_t address, size_t *size)
{
	const uint8_t *start = code.at;
	*size = MIN(cursor_left(&code), STUB_MAX_SIZE);
	skip_if(&code, ENDBR64);
	if (skip_if(&code, MOVE_TO_R11D))
		cursor_u32(&code);
	skip_if(&code, BOUND_PREFIX);
	bool jumps = skip_if(&code, JUMP_THROUGH_MEMORY);
	int32_t displacement = (int32_t)cursor_u32(&code);
	if (!jumps || code.failed)
		return (struct branch){ .kind = BRANCH_NONE };
	return (struct branch){ .kind = BRANCH_THROUGH_SLOT,
				.address = address + (code.at - start) + displacement };
}

const struct instruction_set instruction_set_x86_64 = {
	.take_branch = take_branch,
	.call_before = call_before,
	.read_stub = read_stub,
	.relative_relocation = R_X86_64_RELATIVE,
	.signal_return = SIGNAL_RETURN,
	.signal_return_size = sizeof(SIGNAL_RETURN) - 1,
};
