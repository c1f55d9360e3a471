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

/* Bare code has no arcs, so it need not tell a recursive call. */
static bool must_not_be_running(const struct trace *callee)
{
	return !callee->is_bare;
}

static void emit_test_if_running(const struct trace *callee)
{
	emit_compare_constant(0, *callee->function.depth);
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
	if (must_not_be_running(callee)) {
		emit_test_if_running(callee);
		emit_conditional_jump(IF_NOT_EQUAL, way_out);
	}
	if (callee->needs_flags)
		emit_restore_flags();
	emit_load(RAX, AREA_RAX);
	if (exit->is_indirect)
		emit_load(RCX, AREA_RCX);
}

void inlined_calls_enter(struct exit *exit, const struct trace *callee)
{
	if (exit->is_indirect || (callee->needs_flags && must_not_be_running(callee))) {
		emit_guard_with_saved_flags(exit, callee);
	} else if (must_not_be_running(callee)) {
		emit_test_if_running(callee);
		exit->jump = emit_patchable_jump(IF_NOT_EQUAL, code_at(exit->thunk));
	}
	emit_push_constant(exit_next_pc(exit));
	emit_store(RSP, AREA_INLINED_SP);
}

static void emit_pop(void)
{
	emit_address(RSP, RSP, CPU_REGISTER_COUNT, 1, sizeof(uint64_t));
}

/* With rcx, rax and the flags saved. */
static void emit_finish_return(const struct piece *piece, const uint8_t *if_context_is_new)
{
	if (piece->call->site)
		context_code_charge_callee(context_code_find(piece->call->site, if_context_is_new),
					   piece->callee_length);
	emit_pop();
	if (piece->next->needs_flags)
		emit_restore_flags();
	emit_load(RAX, AREA_RAX);
	emit_load(RCX, AREA_RCX);
}

void inlined_calls_return(const struct piece *piece, struct exit *way_out)
{
	const uint8_t *otherwise = emit_way_out(way_out, true);
	emit_save_flags();
	emit_compare(RCX, code_cache_add_constant(piece->next->pc));
	emit_conditional_jump(IF_NOT_EQUAL, otherwise);
	emit_finish_return(piece, otherwise);
}

void inlined_calls_return_unchecked(const struct piece *piece, struct exit *way_out)
{
	if (!piece->call->site) {
		emit_pop();
		return;
	}
	const uint8_t *otherwise = emit_way_out(way_out, true);
	emit_store(RCX, AREA_RCX);
	emit_save_flags();
	emit_finish_return(piece, otherwise);
}
