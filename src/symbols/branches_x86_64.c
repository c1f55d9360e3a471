#include "symbols/branches.h"

#include <Zydis/Zydis.h>

#include "unwind/code.h"

#define MAX_FUNCTION_SIZE (256 << 10)
#define MAX_STUB_SIZE 16
#define DIRECT_CALL_SIZE 5
#define CALL_THROUGH_SLOT_SIZE 6

static const struct branch computed = { .kind = BRANCH_COMPUTED };

static bool decode(const uint8_t *code, size_t size, ZydisDecodedInstruction *instruction)
{
	ZydisDecoder decoder;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code, size, instruction));
}

static struct branch branch_of(const ZydisDecodedInstruction *instruction, uint64_t after)
{
	if (instruction->raw.imm[0].is_relative)
		return (struct branch){ .kind = BRANCH_DIRECT,
					.address = after + instruction->raw.imm[0].value.u };
	if (instruction->attributes & ZYDIS_ATTRIB_IS_RELATIVE)
		return (struct branch){ .kind = BRANCH_THROUGH_SLOT,
					.address = after + (uint64_t)instruction->raw.disp.value };
	return computed;
}

struct branch branches_call_before(const struct image_file *file, uint64_t return_address)
{
	uint8_t code[CODE_CALL_MAX_SIZE];
	if (image_file_read(file, return_address - sizeof(code), code, sizeof(code)) !=
		    sizeof(code) ||
	    !code_ends_in_call(code))
		return (struct branch){ .kind = BRANCH_NONE };
	for (size_t size = DIRECT_CALL_SIZE; size <= CALL_THROUGH_SLOT_SIZE; size++) {
		ZydisDecodedInstruction call;
		if (!decode(code + sizeof(code) - size, size, &call) || call.length != size ||
		    call.meta.category != ZYDIS_CATEGORY_CALL)
			continue;
		return branch_of(&call, return_address);
	}
	return computed;
}

static bool find_stub(const struct image_file *file, uint64_t entry, struct branch *branch)
{
	uint8_t code[MAX_STUB_SIZE];
	size_t size = image_file_read(file, entry, code, sizeof(code));
	ZydisDecodedInstruction instruction;
	for (size_t at = 0; decode(code + at, size - at, &instruction);) {
		at += instruction.length;
		if (instruction.mnemonic == ZYDIS_MNEMONIC_ENDBR64)
			continue;
		*branch = branch_of(&instruction, entry + at);
		return instruction.meta.category == ZYDIS_CATEGORY_UNCOND_BR &&
		       branch->kind == BRANCH_THROUGH_SLOT;
	}
	return false;
}

GArray *branches_leaving(const struct image_file *file, uint64_t entry, uint64_t start,
			 uint64_t end)
{
	GArray *exits = g_array_new(false, false, sizeof(struct branch));
	struct branch branch;
	if (find_stub(file, entry, &branch))
		return g_array_append_val(exits, branch);
	if (!end || end - start > MAX_FUNCTION_SIZE)
		return g_array_append_val(exits, computed);
	g_autofree uint8_t *code = g_malloc(end - start);
	size_t size = image_file_read(file, start, code, end - start);
	ZydisDecodedInstruction instruction;
	for (size_t at = 0; at < end - start;) {
		if (!decode(code + at, size - at, &instruction))
			return g_array_append_val(exits, computed);
		at += instruction.length;
		branch = branch_of(&instruction, start + at);
		if ((instruction.meta.category == ZYDIS_CATEGORY_UNCOND_BR ||
		     instruction.meta.category == ZYDIS_CATEGORY_COND_BR) &&
		    (branch.kind != BRANCH_DIRECT || branch.address - start >= end - start))
			g_array_append_val(exits, branch);
	}
	return exits;
}

GArray *branches_direct(const struct image_file *file, uint64_t start, uint64_t end)
{
	GArray *targets = g_array_new(false, false, sizeof(uint64_t));
	g_autoptr(GBytes) bytes =
		image_file_read_bytes(file, start, MIN(end - start, MAX_FUNCTION_SIZE));
	size_t size;
	const uint8_t *code = g_bytes_get_data(bytes, &size);
	ZydisDecodedInstruction instruction;
	for (size_t at = 0; at < size && decode(code + at, size - at, &instruction);) {
		at += instruction.length;
		struct branch branch = branch_of(&instruction, start + at);
		if (branch.kind == BRANCH_DIRECT && branch.address - start >= end - start)
			g_array_append_val(targets, branch.address);
	}
	return targets;
}
