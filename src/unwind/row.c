#include "unwind/row.h"

#include <dwarf.h>

/* Compilers nest remembered states one deep. Each costs stack inside the target's threads. */
#define MAX_REMEMBERED_STATES 4
#define CFA_AARCH64_NEGATE_RA_STATE_WITH_PC 0x2c

struct interpreter {
	const struct fde *fde;
	struct cursor program;
	uint64_t location;
	struct cfi_row *row;
	struct cfi_row initial;
	struct cfi_row remembered[MAX_REMEMBERED_STATES];
	unsigned remembered_count;
	/* The CFA's last register and offset: assembly returns to them after an expression. */
	uint64_t cfa_register;
	int64_t cfa_offset;
};

static uint8_t register_or_none(uint64_t number)
{
	return number < REGISTER_COUNT ? number : REGISTER_COUNT;
}

/* Vector and other registers have rules too, but no frame is based on them. */
static void set_place(struct interpreter *state, uint64_t number, struct cfi_place place)
{
	if (number < REGISTER_COUNT)
		state->row->registers[number] = place;
}

static int64_t scaled(const struct interpreter *state, uint64_t factor)
{
	return (int64_t)(factor * (uint64_t)state->fde->data_alignment);
}

static void set_offset(struct interpreter *state, uint64_t number, uint8_t kind, uint64_t factor)
{
	set_place(state, number,
		  (struct cfi_place){ .kind = kind, .offset = scaled(state, factor) });
}

static void restore_place(struct interpreter *state, uint64_t number)
{
	if (number < REGISTER_COUNT)
		state->row->registers[number] = state->initial.registers[number];
}

static struct cfi_place read_expression(struct cursor *program, uint8_t kind)
{
	struct cursor expression = cursor_take(program, cursor_uleb(program));
	return (struct cfi_place){
		.kind = kind,
		.expression = expression.at,
		.expression_size = cursor_left(&expression),
	};
}

static void set_cfa(struct interpreter *state, uint64_t number, int64_t offset)
{
	state->cfa_register = number;
	state->cfa_offset = offset;
	state->row->cfa = (struct cfi_place){
		.kind = PLACE_IS_REGISTER,
		.number = register_or_none(number),
		.offset = offset,
	};
}

static bool run_register_instruction(struct interpreter *state, uint8_t opcode)
{
	struct cursor *program = &state->program;
	uint64_t number = cursor_uleb(program);
	switch (opcode) {
	case DW_CFA_offset_extended:
		set_offset(state, number, PLACE_AT_OFFSET, cursor_uleb(program));
		return true;
	case DW_CFA_offset_extended_sf:
		set_offset(state, number, PLACE_AT_OFFSET, cursor_sleb(program));
		return true;
	case DW_CFA_GNU_negative_offset_extended:
		set_offset(state, number, PLACE_AT_OFFSET, -cursor_uleb(program));
		return true;
	case DW_CFA_val_offset:
		set_offset(state, number, PLACE_IS_OFFSET, cursor_uleb(program));
		return true;
	case DW_CFA_val_offset_sf:
		set_offset(state, number, PLACE_IS_OFFSET, cursor_sleb(program));
		return true;
	case DW_CFA_restore_extended:
		restore_place(state, number);
		return true;
	case DW_CFA_undefined:
		set_place(state, number, (struct cfi_place){ .kind = PLACE_UNDEFINED });
		return true;
	case DW_CFA_same_value:
		set_place(state, number, (struct cfi_place){ .kind = PLACE_UNCHANGED });
		return true;
	case DW_CFA_register:
		set_place(state, number,
			  (struct cfi_place){ .kind = PLACE_IS_REGISTER,
					      .number = register_or_none(cursor_uleb(program)) });
		return true;
	case DW_CFA_expression:
		set_place(state, number, read_expression(program, PLACE_AT_EXPRESSION));
		return true;
	case DW_CFA_val_expression:
		set_place(state, number, read_expression(program, PLACE_IS_EXPRESSION));
		return true;
	case DW_CFA_def_cfa:
		set_cfa(state, number, (int64_t)cursor_uleb(program));
		return true;
	case DW_CFA_def_cfa_sf:
		set_cfa(state, number, scaled(state, cursor_sleb(program)));
		return true;
	case DW_CFA_def_cfa_register:
		set_cfa(state, number, state->cfa_offset);
		return true;
	default:
		return false;
	}
}

static bool remember_state(struct interpreter *state)
{
	if (state->remembered_count == MAX_REMEMBERED_STATES)
		return false;
	state->remembered[state->remembered_count++] = *state->row;
	return true;
}

static bool restore_state(struct interpreter *state)
{
	if (!state->remembered_count)
		return false;
	*state->row = state->remembered[--state->remembered_count];
	if (state->row->cfa.kind == PLACE_IS_REGISTER)
		set_cfa(state, state->row->cfa.number, state->row->cfa.offset);
	return true;
}

static bool advance(struct interpreter *state, uint64_t factor)
{
	state->location += factor * state->fde->code_alignment;
	return true;
}

static bool run_instruction(struct interpreter *state)
{
	struct cursor *program = &state->program;
	uint8_t opcode = cursor_u8(program);
	uint8_t operand = opcode & 0x3f;
	switch (opcode & 0xc0 ?: opcode) {
	case DW_CFA_advance_loc:
		return advance(state, operand);
	case DW_CFA_advance_loc1:
		return advance(state, cursor_u8(program));
	case DW_CFA_advance_loc2:
		return advance(state, cursor_u16(program));
	case DW_CFA_advance_loc4:
		return advance(state, cursor_u32(program));
	case DW_CFA_set_loc:
		state->location = cfi_read_pointer(state->fde->section, program,
						   state->fde->pointer_encoding);
		return true;
	case DW_CFA_offset:
		set_offset(state, operand, PLACE_AT_OFFSET, cursor_uleb(program));
		return true;
	case DW_CFA_restore:
		restore_place(state, operand);
		return true;
	case DW_CFA_def_cfa_offset:
		set_cfa(state, state->cfa_register, (int64_t)cursor_uleb(program));
		return true;
	case DW_CFA_def_cfa_offset_sf:
		set_cfa(state, state->cfa_register, scaled(state, cursor_sleb(program)));
		return true;
	case DW_CFA_def_cfa_expression:
		state->row->cfa = read_expression(program, PLACE_IS_EXPRESSION);
		return true;
	case DW_CFA_remember_state:
		return remember_state(state);
	case DW_CFA_restore_state:
		return restore_state(state);
	case DW_CFA_GNU_args_size:
		cursor_uleb(program);
		return true;
	/* Every return address is stripped, whether or not it is said to be signed. */
	case DW_CFA_AARCH64_negate_ra_state:
	case CFA_AARCH64_NEGATE_RA_STATE_WITH_PC:
	case DW_CFA_nop:
		return true;
	default:
		return run_register_instruction(state, opcode);
	}
}

static bool run_until(struct interpreter *state, struct cursor program, uint64_t pc)
{
	state->program = program;
	while (cursor_left(&state->program) && state->location <= pc) {
		if (!run_instruction(state))
			return false;
	}
	return !state->program.failed;
}

bool cfi_row_at(const struct fde *fde, uint64_t pc, struct cfi_row *row)
{
	*row = (struct cfi_row){ .cfa.kind = PLACE_UNDEFINED };
	struct interpreter state = {
		.fde = fde,
		.location = fde->start,
		.row = row,
		.cfa_register = REGISTER_COUNT,
	};
	if (fde->return_register >= REGISTER_COUNT || !run_until(&state, fde->initial_program, pc))
		return false;
	state.initial = *row;
	if (!run_until(&state, fde->program, pc))
		return false;
	struct cfi_place *return_address = &row->registers[REGISTER_PC];
	*return_address = row->registers[fde->return_register];
	if (return_address->kind == PLACE_UNCHANGED && fde->return_register != REGISTER_PC)
		*return_address = (struct cfi_place){ .kind = PLACE_IS_REGISTER,
						      .number = fde->return_register };
	return true;
}
