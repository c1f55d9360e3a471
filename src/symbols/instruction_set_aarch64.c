#include "symbols/encodings_aarch64.h"
#include "symbols/instruction_set.h"

#define STUB_ALIGNMENT 8
#define SIGNAL_RETURN "\x68\x11\x80\xd2\x01\0\0\xd4" /* mov x8, #139; svc #0 */

static struct branch take_branch(struct cursor *code, uint64_t address)
{
	struct a64_control control = a64_control_of(cursor_u32(code), address);
	if (control.flow != A64_BRANCH && control.flow != A64_JUMP && control.flow != A64_CALL)
		return (struct branch){ .kind = BRANCH_NONE };
	return (struct branch){ .kind = control.is_direct ? BRANCH_DIRECT : BRANCH_COMPUTED,
				.is_call = control.flow == A64_CALL,
				.address = control.destination };
}

static struct branch call_before(const uint8_t before[INSTRUCTION_SET_MAX_CALL_SIZE],
				 uint64_t return_address)
{
	struct cursor code =
		cursor_over(before + INSTRUCTION_SET_MAX_CALL_SIZE - A64_SIZE, A64_SIZE);
	struct branch branch = take_branch(&code, return_address - A64_SIZE);
	return branch.is_call ? branch : (struct branch){ .kind = BRANCH_NONE };
}

struct stub_reader {
	struct cursor whole;
	uint64_t start;
	struct branch scratch[2]; /* where a jump through each of the two would lead */
};

static struct branch *scratch_register(struct stub_reader *reader, unsigned number)
{
	return number == A64_FIRST_SCRATCH_REGISTER || number == A64_SECOND_SCRATCH_REGISTER
		       ? &reader->scratch[number - A64_FIRST_SCRATCH_REGISTER]
		       : NULL;
}

/* A veneer that reaches anywhere has its destination, or the distance to it, after its code. */
static struct branch read_literal(const struct stub_reader *reader, uint64_t place)
{
	struct cursor literal = reader->whole;
	cursor_bytes(&literal, place - reader->start);
	uint64_t value = cursor_u64(&literal);
	return (struct branch){ .kind = literal.failed ? BRANCH_NONE : BRANCH_DIRECT,
				.address = value };
}

/* Fails at an instruction that no stub has before its jump. */
static bool follow_stub(struct stub_reader *reader, uint32_t word, uint64_t address)
{
	struct branch *target = scratch_register(reader, a64_target(word));
	const struct branch *source = scratch_register(reader, a64_source(word));
	bool has_base = source && source->kind == BRANCH_DIRECT;
	uint64_t place;
	int64_t addend;
	if (!target)
		return address == reader->start ? word == A64_CALL_LANDING_PAD : a64_is_hint(word);
	if (a64_takes_address(word, address, &place))
		*target = (struct branch){ .kind = BRANCH_DIRECT, .address = place };
	else if (a64_loads_literal(word, address, &place))
		*target = read_literal(reader, place);
	else if (has_base && a64_adds_constant(word, &addend))
		*target = (struct branch){ .kind = BRANCH_DIRECT,
					   .address = source->address + addend };
	else if (has_base && (word & 0xffc00000) == 0xf9400000) /* ldr, at a scaled offset */
		*target = (struct branch){ .kind = BRANCH_THROUGH_SLOT,
					   .address = source->address +
						      a64_bits(word, 10, 12) * sizeof(uint64_t) };
	else if (has_base && word == A64_ADD_SCRATCH_REGISTERS)
		target->address += reader->scratch[1].address;
	else
		return false;
	return true;
}

/*
 * A stub is "adrp x16; ldr x17, [x16]; add x16; br x17", perhaps with "bti c" at its start and
 * "autia1716" before its end. A veneer makes an address in x16 and jumps there.
 */
static struct branch read_stub(struct cursor code, uint64_t address, size_t *size)
{
	struct stub_reader reader = { .whole = code, .start = address };
	for (size_t at = 0; cursor_left(&code) >= A64_SIZE; at += A64_SIZE) {
		uint32_t word = cursor_u32(&code);
		struct a64_control control = a64_control_of(word, address + at);
		const struct branch *through = scratch_register(&reader, a64_source(word));
		if (control.flow == A64_JUMP && !control.is_direct && through) {
			*size = at + A64_SIZE;
			if (through->kind == BRANCH_THROUGH_SLOT)
				*size += *size % STUB_ALIGNMENT;
			return *through;
		}
		if (!follow_stub(&reader, word, address + at))
			break;
	}
	return (struct branch){ .kind = BRANCH_NONE };
}

const struct instruction_set instruction_set_aarch64 = {
	.take_branch = take_branch,
	.call_before = call_before,
	.read_stub = read_stub,
	.veneer_alignment = A64_SIZE,
	.relative_relocation = R_AARCH64_RELATIVE,
	.signal_return = SIGNAL_RETURN,
	.signal_return_size = sizeof(SIGNAL_RETURN) - 1,
};
