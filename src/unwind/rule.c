#include "unwind/rule.h"

#include "unwind/expression.h"
#include "unwind/row.h"

/*
 * AArch64's PLT pushes two words for the loader's lazy binding. glibc's table leaves them out of
 * the frame, which shows in a return address above the CFA.
 */
static bool find_row(const struct fde *fde, uint64_t pc, struct cfi_row *row)
{
	const int64_t left_out = 2 * WORD_SIZE;
	const struct cfi_place *return_address = &row->registers[REGISTER_PC];
	if (!cfi_row_at(fde, pc, row))
		return false;
	if (CALL_PUSHED_SIZE || return_address->kind != PLACE_AT_OFFSET ||
	    return_address->offset != WORD_SIZE || row->cfa.kind != PLACE_IS_REGISTER ||
	    row->registers[REGISTER_SP].kind != PLACE_UNCHANGED)
		return true;
	row->cfa.offset = (int64_t)((uint64_t)row->cfa.offset + left_out);
	for (struct cfi_place *place = row->registers; place < row->registers + REGISTER_COUNT;
	     place++) {
		if (place->kind == PLACE_AT_OFFSET)
			place->offset = (int64_t)((uint64_t)place->offset - left_out);
	}
	return true;
}

static bool compact_place(const struct cfi_place *place, saved_slot *words)
{
	if (place->kind == PLACE_UNCHANGED)
		return true;
	if (place->kind != PLACE_AT_OFFSET || place->offset % WORD_SIZE || place->offset >= 0 ||
	    place->offset / WORD_SIZE < SAVED_SLOT_MIN)
		return false;
	*words = (saved_slot)(place->offset / WORD_SIZE);
	return true;
}

static bool compact_row(const struct cfi_row *row, struct unwind_rule *rule)
{
	if (row->cfa.kind != PLACE_IS_REGISTER || row->cfa.offset != (int32_t)row->cfa.offset ||
	    row->registers[REGISTER_SP].kind != PLACE_UNCHANGED)
		return false;
	rule->cfa_register = row->cfa.number;
	rule->cfa_offset = (int32_t)row->cfa.offset;
	for (unsigned i = 0; i < CALLEE_SAVED_COUNT; i++) {
		if (!compact_place(&row->registers[callee_saved_registers[i]], &rule->saved[i]))
			return false;
	}
	const struct cfi_place *return_address = &row->registers[REGISTER_PC];
	int64_t slot = saved_return_slot(rule->saved);
	if (slot)
		return return_address->kind == PLACE_AT_OFFSET &&
		       return_address->offset == slot * WORD_SIZE;
	return return_address->kind == PLACE_IS_REGISTER &&
	       return_address->number == REGISTER_RETURN;
}

struct unwind_rule unwind_rule_at(const struct fde *fde, uint64_t pc)
{
	struct cfi_row row;
	if (!find_row(fde, pc, &row))
		return (struct unwind_rule){ .kind = RULE_MALFORMED };
	if (row.registers[REGISTER_PC].kind == PLACE_UNDEFINED)
		return (struct unwind_rule){ .kind = RULE_ENTRY };
	struct unwind_rule rule = { .kind = RULE_PLAIN };
	if (fde->is_signal_frame || !compact_row(&row, &rule))
		return (struct unwind_rule){ .kind = RULE_FULL };
	return rule;
}

bool unwind_rule_is_stale(const struct fde *fde, uint64_t pc, const struct unwind_rule *rule,
			  const uint8_t *before)
{
	size_t distance =
		code_find_frame_change(before, unwind_rule_lookback(fde, pc), rule->cfa_register);
	if (rule->kind != RULE_PLAIN || !distance)
		return false;
	/* The CFA stays where it is, so its description has to change when its register does. */
	struct unwind_rule earlier = unwind_rule_at(fde, pc - distance);
	return earlier.kind == RULE_PLAIN && earlier.cfa_register == rule->cfa_register &&
	       earlier.cfa_offset == rule->cfa_offset;
}

/*
 * Compilers do not describe the pops of an epilogue, so a slot can lie below the stack pointer,
 * where a copy of the stack may not reach. The register is then already restored.
 */
static void restore_from_slot(struct registers *registers, unsigned number, uint64_t slot,
			      uint64_t sp, struct memory_view *memory)
{
	uint64_t value;
	if (memory_read(memory, slot, &value))
		registers_set(registers, number, value);
	else if (slot >= sp)
		registers->known &= ~REGISTER_BIT(number);
}

/*
 * Assembly that keeps its frame's base or its return address in a scratch register, as OpenSSL's
 * does, can call only helpers that leave the register alone. So it still holds what it held in the
 * frames below.
 */
static bool read_kept_register(const struct registers *registers, unsigned number, uint64_t *value)
{
	if (registers_get(registers, number, value))
		return true;
	if (number >= REGISTER_COUNT || number == REGISTER_RETURN ||
	    (REGISTERS_PRESERVED & REGISTER_BIT(number)))
		return false;
	*value = registers->value[number];
	return true;
}

static bool has_frame_record(const struct unwind_rule *rule)
{
	return rule->saved[CALLEE_SAVED_FP] &&
	       saved_return_slot(rule->saved) == rule->saved[CALLEE_SAVED_FP] + 1;
}

static bool find_cfa(const struct unwind_rule *rule, const struct registers *registers,
		     uint64_t *cfa)
{
	/* After a step by a frame record, the next record tells more than the stack pointer. */
	if (!FRAME_RECORD_IS_AT_TOP && !(registers->known & REGISTER_BIT(REGISTER_SP)) &&
	    has_frame_record(rule) && registers_get(registers, REGISTER_FP, cfa)) {
		*cfa -= (uint64_t)((int64_t)rule->saved[CALLEE_SAVED_FP] * WORD_SIZE);
		return true;
	}
	if (!read_kept_register(registers, rule->cfa_register, cfa))
		return false;
	*cfa += (uint64_t)(int64_t)rule->cfa_offset;
	return true;
}

/* A caller's link register is of no use: its own call has overwritten it. */
static void finish_step(struct registers *registers, uint64_t return_address)
{
	registers->known &= ~REGISTER_BIT(REGISTER_RETURN);
	registers_set(registers, REGISTER_PC, return_address_strip(return_address));
}

static enum unwind_status step_plain(const struct unwind_rule *rule, struct registers *registers,
				     struct memory_view *memory)
{
	uint64_t sp = registers->value[REGISTER_SP];
	int64_t return_slot = saved_return_slot(rule->saved);
	uint64_t cfa, return_address;
	if (!find_cfa(rule, registers, &cfa) || (return_slot ? cfa <= sp : cfa < sp) ||
	    (!return_slot && !registers_get(registers, REGISTER_RETURN, &return_address)))
		return UNWIND_MALFORMED;
	if (return_slot &&
	    !memory_read(memory, cfa + (uint64_t)(return_slot * WORD_SIZE), &return_address))
		return UNWIND_UNREADABLE;

	registers->known &= REGISTERS_PRESERVED;
	for (unsigned i = 0; i < CALLEE_SAVED_COUNT; i++) {
		if (rule->saved[i])
			restore_from_slot(registers, callee_saved_registers[i],
					  cfa + (uint64_t)((int64_t)rule->saved[i] * WORD_SIZE), sp,
					  memory);
	}
	registers_set(registers, REGISTER_SP, cfa);
	if (!FRAME_RECORD_IS_AT_TOP && rule->kind == RULE_FRAME_RECORD)
		registers->known &= ~REGISTER_BIT(REGISTER_SP);
	finish_step(registers, return_address);
	return UNWIND_OK;
}

static enum unwind_status step_out_of_signal(struct registers *registers,
					     struct memory_view *memory)
{
	struct registers interrupted = { .known = REGISTERS_ALL };
	uint64_t slot = registers->value[REGISTER_SP] + SIGNAL_FRAME_CONTEXT_OFFSET +
			SIGNAL_CONTEXT_REGISTERS_OFFSET;
	for (unsigned i = 0; i < REGISTER_COUNT; i++, slot += WORD_SIZE) {
		if (!memory_read(memory, slot, &interrupted.value[signal_context_registers[i]]))
			return UNWIND_UNREADABLE;
	}
	*registers = interrupted;
	return UNWIND_OK;
}

enum unwind_status unwind_step(const struct unwind_rule *rule, struct registers *registers,
			       struct memory_view *memory)
{
	switch (rule->kind) {
	case RULE_PLAIN:
	case RULE_FRAME_RECORD:
		return step_plain(rule, registers, memory);
	case RULE_SIGNAL_RETURN:
		return step_out_of_signal(registers, memory);
	case RULE_ENTRY:
		return UNWIND_END;
	default:
		return UNWIND_MALFORMED;
	}
}

/* The value of a place, or for one in memory its address. `cfa` is NULL for the CFA's own place. */
static enum unwind_status evaluate_place(const struct cfi_place *place, const uint64_t *cfa,
					 const struct registers *registers,
					 struct memory_view *memory, uint64_t *result)
{
	switch (place->kind) {
	case PLACE_AT_OFFSET:
	case PLACE_IS_OFFSET:
		if (!cfa)
			return UNWIND_MALFORMED;
		*result = *cfa + (uint64_t)place->offset;
		return UNWIND_OK;
	case PLACE_IS_REGISTER:
		if (!registers_get(registers, place->number, result))
			return UNWIND_MALFORMED;
		*result += (uint64_t)place->offset;
		return UNWIND_OK;
	case PLACE_AT_EXPRESSION:
	case PLACE_IS_EXPRESSION:
		return expression_evaluate(cursor_over(place->expression, place->expression_size),
					   cfa, registers, memory, result);
	default:
		return UNWIND_MALFORMED;
	}
}

static enum unwind_status restore_register(const struct cfi_place *place, unsigned number,
					   uint64_t cfa, const struct registers *callee,
					   struct memory_view *memory, struct registers *caller)
{
	uint64_t result;
	if (number == REGISTER_PC && place->kind == PLACE_IS_REGISTER &&
	    read_kept_register(callee, place->number, &result)) {
		registers_set(caller, number, result);
		return UNWIND_OK;
	}
	enum unwind_status status = evaluate_place(place, &cfa, callee, memory, &result);
	if (status != UNWIND_OK)
		caller->known &= ~REGISTER_BIT(number);
	else if (place->kind == PLACE_AT_OFFSET || place->kind == PLACE_AT_EXPRESSION)
		restore_from_slot(caller, number, result, callee->value[REGISTER_SP], memory);
	else
		registers_set(caller, number, result);
	if (status == UNWIND_OK && !(caller->known & REGISTER_BIT(number)))
		return UNWIND_UNREADABLE;
	return status;
}

enum unwind_status unwind_step_full(const struct fde *fde, uint64_t pc, struct registers *registers,
				    struct memory_view *memory)
{
	struct cfi_row row;
	if (!find_row(fde, pc, &row) || row.registers[REGISTER_PC].kind == PLACE_UNCHANGED)
		return UNWIND_MALFORMED;
	uint64_t cfa;
	enum unwind_status status = evaluate_place(&row.cfa, NULL, registers, memory, &cfa);
	if (status != UNWIND_OK)
		return status;

	struct registers caller = *registers;
	caller.known &= REGISTERS_PRESERVED;
	registers_set(&caller, REGISTER_SP, cfa);
	for (unsigned number = 0; number < REGISTER_COUNT; number++) {
		const struct cfi_place *place = &row.registers[number];
		if (place->kind == PLACE_UNCHANGED)
			continue;
		status = restore_register(place, number, cfa, registers, memory, &caller);
		if (status != UNWIND_OK && (number == REGISTER_PC || number == REGISTER_SP))
			return status;
	}
	if (!fde->is_signal_frame)
		finish_step(&caller, caller.value[REGISTER_PC]);
	*registers = caller;
	return UNWIND_OK;
}
