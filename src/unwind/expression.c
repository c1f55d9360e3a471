#include "unwind/expression.h"

#include <dwarf.h>

#define MAX_STACK 32
#define MAX_STEPS 256

struct machine {
	struct cursor code;
	const uint8_t *start;
	const struct registers *registers;
	struct memory_view *memory;
	uint64_t stack[MAX_STACK];
	unsigned depth;
	enum unwind_status status;
};

static uint64_t fail(struct machine *machine, enum unwind_status status)
{
	if (machine->status == UNWIND_OK)
		machine->status = status;
	return 0;
}

static void push(struct machine *machine, uint64_t value)
{
	if (machine->depth == MAX_STACK)
		fail(machine, UNWIND_MALFORMED);
	else
		machine->stack[machine->depth++] = value;
}

static uint64_t pop(struct machine *machine)
{
	return machine->depth ? machine->stack[--machine->depth] : fail(machine, UNWIND_MALFORMED);
}

static uint64_t peek(struct machine *machine, unsigned distance)
{
	if (distance >= machine->depth)
		return fail(machine, UNWIND_MALFORMED);
	return machine->stack[machine->depth - 1 - distance];
}

/* Moves the top of the stack down under the next `count` values. */
static void bury(struct machine *machine, unsigned count)
{
	uint64_t top = peek(machine, 0);
	peek(machine, count);
	if (machine->status != UNWIND_OK)
		return;
	uint64_t *slot = &machine->stack[machine->depth - 1];
	for (; count; count--, slot--)
		slot[0] = slot[-1];
	*slot = top;
}

static uint64_t load(struct machine *machine, uint64_t address, unsigned size)
{
	uint64_t word;
	if (!memory_read(machine->memory, address, &word))
		return fail(machine, UNWIND_UNREADABLE);
	return size < sizeof(word) ? word & ((UINT64_C(1) << 8 * size) - 1) : word;
}

static uint64_t register_plus_offset(struct machine *machine, uint64_t number)
{
	uint64_t value;
	if (!registers_get(machine->registers, number, &value) &&
	    !registers_get_constant(number, &value))
		return fail(machine, UNWIND_MALFORMED);
	return value + (uint64_t)cursor_sleb(&machine->code);
}

static void branch(struct machine *machine, bool taken)
{
	int16_t distance = (int16_t)cursor_u16(&machine->code);
	if (!taken)
		return;
	if (distance < machine->start - machine->code.at ||
	    distance > machine->code.end - machine->code.at)
		fail(machine, UNWIND_MALFORMED);
	else
		machine->code.at += distance;
}

static uint64_t combine(struct machine *machine, uint8_t opcode)
{
	uint64_t right = pop(machine);
	uint64_t left = pop(machine);
	switch (opcode) {
	case DW_OP_plus:
		return left + right;
	case DW_OP_minus:
		return left - right;
	case DW_OP_mul:
		return left * right;
	case DW_OP_div:
		if (right == UINT64_MAX)
			return -left;
		return right ? (uint64_t)((int64_t)left / (int64_t)right)
			     : fail(machine, UNWIND_MALFORMED);
	case DW_OP_mod:
		return right ? left % right : fail(machine, UNWIND_MALFORMED);
	case DW_OP_and:
		return left & right;
	case DW_OP_or:
		return left | right;
	case DW_OP_xor:
		return left ^ right;
	case DW_OP_shl:
		return right < 64 ? left << right : 0;
	case DW_OP_shr:
		return right < 64 ? left >> right : 0;
	case DW_OP_shra:
		return (int64_t)left >> (right < 64 ? right : 63);
	case DW_OP_eq:
		return left == right;
	case DW_OP_ne:
		return left != right;
	case DW_OP_lt:
		return (int64_t)left < (int64_t)right;
	case DW_OP_le:
		return (int64_t)left <= (int64_t)right;
	case DW_OP_gt:
		return (int64_t)left > (int64_t)right;
	case DW_OP_ge:
		return (int64_t)left >= (int64_t)right;
	default:
		return fail(machine, UNWIND_MALFORMED);
	}
}

/* The result of an operation that pushes one value. */
static uint64_t compute(struct machine *machine, uint8_t opcode)
{
	struct cursor *code = &machine->code;
	switch (opcode) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return opcode - DW_OP_lit0;
	case DW_OP_breg0 ... DW_OP_breg31:
		return register_plus_offset(machine, opcode - DW_OP_breg0);
	case DW_OP_bregx:
		return register_plus_offset(machine, cursor_uleb(code));
	case DW_OP_const1u:
		return cursor_u8(code);
	case DW_OP_const1s:
		return (uint64_t)(int8_t)cursor_u8(code);
	case DW_OP_const2u:
		return cursor_u16(code);
	case DW_OP_const2s:
		return (uint64_t)(int16_t)cursor_u16(code);
	case DW_OP_const4u:
		return cursor_u32(code);
	case DW_OP_const4s:
		return (uint64_t)(int32_t)cursor_u32(code);
	case DW_OP_const8u:
	case DW_OP_const8s:
		return cursor_u64(code);
	case DW_OP_constu:
		return cursor_uleb(code);
	case DW_OP_consts:
		return cursor_sleb(code);
	case DW_OP_dup:
		return peek(machine, 0);
	case DW_OP_over:
		return peek(machine, 1);
	case DW_OP_pick:
		return peek(machine, cursor_u8(code));
	case DW_OP_deref:
		return load(machine, pop(machine), WORD_SIZE);
	case DW_OP_deref_size:
		return load(machine, pop(machine), cursor_u8(code));
	case DW_OP_plus_uconst:
		return pop(machine) + cursor_uleb(code);
	case DW_OP_neg:
		return -pop(machine);
	case DW_OP_not:
		return ~pop(machine);
	case DW_OP_abs: {
		uint64_t value = pop(machine);
		return (int64_t)value < 0 ? -value : value;
	}
	default:
		return combine(machine, opcode);
	}
}

static void step(struct machine *machine)
{
	uint8_t opcode = cursor_u8(&machine->code);
	if (opcode == DW_OP_drop)
		pop(machine);
	else if (opcode == DW_OP_swap)
		bury(machine, 1);
	else if (opcode == DW_OP_rot)
		bury(machine, 2);
	else if (opcode == DW_OP_skip)
		branch(machine, true);
	else if (opcode == DW_OP_bra)
		branch(machine, pop(machine) != 0);
	else if (opcode != DW_OP_nop)
		push(machine, compute(machine, opcode));
}

enum unwind_status expression_evaluate(struct cursor expression, const uint64_t *first,
				       const struct registers *registers,
				       struct memory_view *memory, uint64_t *result)
{
	struct machine machine = {
		.code = expression,
		.start = expression.at,
		.registers = registers,
		.memory = memory,
	};
	if (first)
		push(&machine, *first);
	for (unsigned steps = 0; cursor_left(&machine.code) && machine.status == UNWIND_OK;
	     steps++) {
		step(&machine);
		if (steps == MAX_STEPS || machine.code.failed)
			fail(&machine, UNWIND_MALFORMED);
	}
	*result = pop(&machine);
	return machine.status;
}
