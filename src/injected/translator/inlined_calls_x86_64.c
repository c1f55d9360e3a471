#include "injected/translator/inlined_calls.h"

#include "injected/translator/context_code.h"

/* Out of line: puts back the flags and rax, and rcx if asked to, and takes the exit. */
static const uint8_t *emit_way_out(struct exit *exit, bool restores_rcx)
{
	code_cache_switch_half();
	const uint8_t *start = code_cache.at;
	/* The stubs of an indirect exit want all of that saved. */
	if (!exit->is_indirect) {
		emit_restore_flags();
		emit_load(RAX, AREA_RAX);
	}
	if (restores_rcx)
		emit_load(RCX, AREA_RCX);
	exit->jump = emit_patchable_jump(ALWAYS, code_at(exit->thunk));
	code_cache_switch_half();
	return start;
}

static void emit_test_if_running(const struct trace *callee)
{
	emit_on_area(0x83, 7, *callee->function.depth); /* cmpq $0, %gs:depth */
	EMIT(0);
}

static void emit_guard_with_saved_flags(struct exit *exit, const struct trace *callee)
{
	const uint8_t *way_out = emit_way_out(exit, false);
	if (exit->is_indirect) {
		emit_compare(RCX, code_cache_add_constant(callee->pc));
		emit_conditional_jump(IF_NOT_EQUAL, way_out);
	} else {
		emit_save_flags();
	}
	emit_test_if_running(callee);
	emit_conditional_jump(IF_NOT_EQUAL, way_out);
	if (callee->needs_flags)
		emit_restore_flags();
	emit_load(RAX, AREA_RAX);
	if (exit->is_indirect)
		emit_load(RCX, AREA_RCX);
}

void inlined_calls_enter(struct exit *exit, const struct trace *callee)
{
	if (exit->is_indirect || callee->needs_flags) {
		emit_guard_with_saved_flags(exit, callee);
	} else {
		emit_test_if_running(callee);
		exit->jump = emit_patchable_jump(IF_NOT_EQUAL, code_at(exit->thunk));
	}
	emit_push_constant(exit_next_pc(exit));
	emit_store(RSP, AREA_INLINED_SP);
}

void inlined_calls_return(const struct piece *piece, struct exit *way_out)
{
	const uint8_t *otherwise = emit_way_out(way_out, true);
	emit_save_flags();
	emit_compare(RCX, code_cache_add_constant(piece->next->pc));
	emit_conditional_jump(IF_NOT_EQUAL, otherwise);
	if (piece->call->site)
		context_code_charge_callee(context_code_find(piece->call->site, otherwise),
					   piece->callee_length);
	emit_address(RSP, RSP, CPU_REGISTER_COUNT, 1, sizeof(uint64_t));
	if (piece->next->needs_flags)
		emit_restore_flags();
	emit_load(RAX, AREA_RAX);
	emit_load(RCX, AREA_RCX);
}
