#include "runtimes/python/machine_code.h"

#include <Zydis/Zydis.h>

#include "symbols/frame_table.h"

#define MAX_FUNCTION_SIZE (1 << 20)
#define MAX_ALLOCATOR_INSTRUCTIONS 16

const uint16_t python_tid_offsets[] = { 720, 48, 56 };

struct reader {
	GBytes *code;
	uint64_t start;
	size_t at;
	uint64_t address; /* of the instruction that was read */
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static struct reader reader_of(const struct image_file *file, struct python_range function)
{
	size_t size = MIN(function.end - function.start, MAX_FUNCTION_SIZE);
	return (struct reader){ image_file_read_bytes(file, function.start, size),
				.start = function.start };
}

static void reader_deinit(struct reader *reader)
{
	g_clear_pointer(&reader->code, g_bytes_unref);
}

static bool read_next(struct reader *reader)
{
	size_t size = 0;
	const uint8_t *bytes = reader->code ? g_bytes_get_data(reader->code, &size) : NULL;
	ZydisDecoder decoder;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (reader->at >= size ||
	    !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes + reader->at, size - reader->at,
						 &reader->instruction, reader->operands)))
		return false;
	reader->address = reader->start + reader->at;
	reader->at += reader->instruction.length;
	return true;
}

/* 0 if it depends on a register. */
static uint64_t address_in(const struct reader *reader, const ZydisDecodedOperand *operand)
{
	ZyanU64 address;
	return ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&reader->instruction, operand, reader->address,
						     &address))
		       ? address
		       : 0;
}

/* A tail call is never conditional in a function this large. */
struct python_range python_find_cold_part(const struct image_file *file,
					  struct python_range function)
{
	SCOPED(reader) reader = reader_of(file, function);
	while (read_next(&reader)) {
		uint64_t target = reader.instruction.meta.category == ZYDIS_CATEGORY_COND_BR
					  ? address_in(&reader, reader.operands)
					  : 0;
		if (!target || (function.start <= target && target < function.end))
			continue;
		AUTO(frame_table) table = frame_table_new(file, NULL);
		struct fde fde;
		if (frame_table_find(table, target, &fde))
			return (struct python_range){ fde.start, fde.end };
		break;
	}
	return (struct python_range){ 0 };
}

static uint64_t variable_in(const struct reader *reader, const ZydisDecodedOperand *operand,
			    uint64_t runtime)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY ||
	    operand->mem.type != ZYDIS_MEMOP_TYPE_MEM || operand->size != 64 ||
	    operand->mem.segment == ZYDIS_REGISTER_FS)
		return 0;
	uint64_t address = address_in(reader, operand);
	if (!runtime)
		return address;
	/* A library gets the address of _PyRuntime into a register first. */
	address = address ?: runtime + operand->mem.disp.value;
	return python_may_be_allocator(address, runtime) ? address : 0;
}

uint64_t python_find_allocator(const struct image_file *file, struct python_range function,
			       uint64_t runtime)
{
	SCOPED(reader) reader = reader_of(file, function);
	for (int count = 0; count < MAX_ALLOCATOR_INSTRUCTIONS && read_next(&reader); count++) {
		const ZydisDecodedOperand *operands = reader.operands;
		bool is_argument = operands->type == ZYDIS_OPERAND_TYPE_REGISTER &&
				   operands->reg.value == ZYDIS_REGISTER_RDI;
		for (size_t i = 0; i < reader.instruction.operand_count_visible; i++) {
			uint64_t variable = variable_in(&reader, &operands[i], runtime);
			if (variable)
				return variable - (is_argument ? 0 : PYTHON_FREE_OFFSET);
		}
	}
	return 0;
}
