#include "link/patch/instruction_aarch64.h"
#include "spans/probe_steps.h"
#include "unwind/architecture.h"

#define MAX_STUB_LENGTH 6

static uint8_t growth_of(struct instruction instruction)
{
	uint32_t bits = instruction.bits;
	int size = 0;
	if ((bits & 0xffc003ff) == 0xd10003ff) /* sub sp, sp, #size */
		size = (int)(bits >> 10 & 0xfff);
	else if ((bits & 0xffe003e0) == 0xa9a003e0) /* stp x, x, [sp, #-size]! */
		size = (128 - (int)(bits >> 15 & 127)) * WORD_SIZE;
	else if ((bits & 0xfff00fe0) == 0xf8100fe0) /* str x, [sp, #-size]! */
		size = 512 - (int)(bits >> 12 & 511);
	return size % WORD_SIZE || size / WORD_SIZE > INT8_MAX ? 0 : size / WORD_SIZE;
}

/*
 * Traps, exclusive accesses, branches that check a signature, and of the system's instructions all
 * but to read a register.
 */
static bool is_refused(struct instruction instruction)
{
	uint32_t bits = instruction.bits;
	return instruction.kind == INSTRUCTION_TRAP || (bits & 0x3f000000) == 0x08000000 ||
	       (bits & 0xfe000800) == 0xd6000800 || (bits & 0xffe00000) == 0xd5000000;
}

static enum step_kind kind_of(struct instruction instruction)
{
	switch (instruction.kind) {
	case INSTRUCTION_RETURN:
		return STEP_RETURN;
	case INSTRUCTION_CALL:
		return STEP_CALL;
	case INSTRUCTION_BRANCH:
	case INSTRUCTION_JUMP:
		return STEP_JUMP;
	case INSTRUCTION_PLAIN:
		return growth_of(instruction) ||
				       !(instruction_changed_registers(instruction) >> CODE_SP)
			       ? STEP_PLAIN
			       : STEP_OTHER;
	default:
		return STEP_OTHER;
	}
}

/* Go keeps constants at the end of a function, and a probe on one would change it. */
static void mark_constant(GArray *steps, struct instruction load, uint64_t start)
{
	bool is_vector = load.bits >> 26 & 1;
	unsigned width = load.bits >> 30;
	uint64_t first = (load.target - start) / INSTRUCTION_SIZE;
	for (uint64_t i = first; i < first + (is_vector ? 1U << width : 1 + width % 2); i++) {
		if (i < steps->len)
			g_array_index(steps, struct step, i) =
				(struct step){ .address = start + i * INSTRUCTION_SIZE,
					       .kind = STEP_OTHER,
					       .is_refused = true };
	}
}

GArray *probe_steps_decode(const uint8_t *bytes, size_t size, uint64_t address)
{
	if ((address | size) % INSTRUCTION_SIZE)
		return NULL;
	GArray *steps = g_array_new(false, true, sizeof(struct step));
	g_array_set_size(steps, size / INSTRUCTION_SIZE);
	for (size_t i = 0; i < steps->len; i++) {
		struct step *step = &g_array_index(steps, struct step, i);
		if (step->is_refused)
			continue;
		struct instruction instruction =
			instruction_in(bytes, i * INSTRUCTION_SIZE, address);
		*step = (struct step){ .address = instruction.address,
				       .target = instruction.target,
				       .kind = kind_of(instruction),
				       .growth = growth_of(instruction),
				       .is_refused = is_refused(instruction) };
		if (instruction.kind == INSTRUCTION_LITERAL)
			mark_constant(steps, instruction, address);
	}
	return steps;
}

/* It changes no register but the two that are the linker's, and jumps through one. */
bool probe_steps_are_stub(const struct image_file *file, uint64_t address)
{
	uint8_t bytes[MAX_STUB_LENGTH * INSTRUCTION_SIZE];
	size_t size = image_file_read(file, address, bytes, sizeof(bytes));
	for (size_t at = 0; at + INSTRUCTION_SIZE <= size; at += INSTRUCTION_SIZE) {
		struct instruction instruction = instruction_in(bytes, at, address);
		if (instruction_ends_flow(instruction) || instruction.kind == INSTRUCTION_BRANCH)
			return instruction.kind == INSTRUCTION_JUMP && !instruction.target;
		if (instruction_changed_registers(instruction) & ~(3U << CODE_X16))
			return false;
	}
	return false;
}
