#include "query/annotate/disassembly.h"

#include <elf.h>

#include "query/annotate/disassembler.h"

static const struct disassembler *disassembler_of(uint32_t machine)
{
	return machine == EM_X86_64    ? &disassembler_x86_64
	       : machine == EM_AARCH64 ? &disassembler_aarch64
				       : NULL;
}

bool disassembly_knows(uint32_t machine)
{
	return disassembler_of(machine);
}

bool disassembly_load(uint32_t machine, GError **error)
{
	const struct disassembler *disassembler = disassembler_of(machine);
	return !disassembler->load || disassembler->load(error);
}

GArray *disassembly_decode(uint32_t machine, GBytes *code, uint64_t address)
{
	size_t size;
	const uint8_t *bytes = g_bytes_get_data(code, &size);
	const struct disassembler *disassembler = disassembler_of(machine);
	GArray *instructions = g_array_new(false, false, sizeof(struct instruction));
	for (size_t offset = 0; offset < size;) {
		struct instruction next = { .address = address + offset,
					    .size = 1,
					    .flow = FLOW_STOP };
		disassembler->decode(bytes + offset, size - offset, &next);
		g_array_append_val(instructions, next);
		offset += next.size;
	}
	return instructions;
}

gssize disassembly_find(const GArray *instructions, uint64_t address)
{
	for (size_t low = 0, high = instructions->len; low < high;) {
		size_t middle = low + (high - low) / 2;
		const struct instruction *at =
			&g_array_index(instructions, struct instruction, middle);
		if (address - at->address < at->size)
			return (gssize)middle;
		if (address < at->address)
			high = middle;
		else
			low = middle + 1;
	}
	return -1;
}

char *disassembly_format(uint32_t machine, const struct instruction *instruction,
			 const uint8_t *bytes, enum assembly_syntax syntax, uint64_t *operand)
{
	*operand = 0;
	return disassembler_of(machine)->format(instruction, bytes, syntax, operand)
		       ?: g_strdup_printf(".byte  0x%02x", *bytes);
}
