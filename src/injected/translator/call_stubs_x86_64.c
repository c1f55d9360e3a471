#include "injected/translator/call_stubs.h"

#include "injected/translator/context_code.h"
#include "injected/translator/hot_paths.h"
#include "injected/translator/probes.h"
#include "injected/translator/recorder.h"

#define NEXT_FRAME FRAME_SIZE

struct tail_call_note {
	uint32_t arc;
	uint32_t depth;
	uint32_t length;
	uint32_t link;
	uint32_t site;
};

static const struct exit *exit_of(const struct link *link)
{
	return arena_pointer(link->exit);
}

static const struct trace *target_of(const struct link *link)
{
	return arena_pointer(link->target);
}

static uint32_t depth_of(const struct link *link)
{
	return *target_of(link)->function.depth;
}

static bool is_hot(const struct link *link)
{
	return exit_trace(exit_of(link))->head;
}

static bool is_bare(const struct link *link)
{
	return target_of(link)->is_bare;
}

static bool closes_itself(const struct link *call)
{
	return is_hot(call) || is_bare(call);
}

void call_stubs_save_state(const struct trace *target)
{
	emit_store(RCX, AREA_RCX);
	if (target->needs_flags)
		emit_save_flags();
	else
		emit_store(RAX, AREA_RAX);
}

void call_stubs_restore_state(const struct trace *target)
{
	if (target->needs_flags)
		emit_restore_flags();
	emit_load(RAX, AREA_RAX);
	emit_load(RCX, AREA_RCX);
}

/* mov %from, field(%rcx) */
static void emit_set_field(enum cpu_register from, uint8_t field)
{
	EMIT(0x48, 0x89, 0x41 | from << 3, field);
}

/* movl $value, field(%rcx) */
static void emit_set_short_field(uint32_t value, uint8_t field)
{
	EMIT(0xc7, 0x41, field);
	emit_u32(value);
}

/* movq $value, field(%rcx), which also clears the field after it */
static void emit_set_two_fields(uint32_t value, uint8_t field)
{
	EMIT(0x48);
	emit_set_short_field(value, field);
}

static void emit_increment(uint32_t place)
{
	emit_on_area(0xff, 0, place); /* incq %gs:place */
}

static void emit_leave(const struct link *link)
{
	emit_set_exit(arena_reference(link) | EXIT_IS_LINK);
	emit_jump(code_cache.routines[ROUTINE_LEAVE_SAVED]);
}

/* Takes back what emit_open_frame() does first. `link` is the one whose stub this is. */
static const uint8_t *emit_way_out(const struct link *call, const struct link *link)
{
	code_cache_switch_half();
	const uint8_t *start = code_cache.at;
	emit_add_constant(-(int32_t)exit_length(exit_of(call)), AREA_TOTAL);
	if (call != link)
		emit_load(RSP, AREA_SCRATCH);
	emit_leave(link);
	code_cache_switch_half();
	return start;
}

static void emit_enter_context(const struct link *call, const uint8_t *way_out)
{
	if (is_hot(call)) {
		context_code_enter(context_code_find(call->site, way_out));
		return;
	}
	emit_load_constant(RAX, call->site);
	emit_call_routine(ROUTINE_ENTER_CONTEXT);
	emit_conditional_jump(IF_EQUAL, way_out);
	emit_load(RCX, AREA_TOP);
}

/* Counts the call in the right part of its arc, which the frame at rcx then names. */
static void emit_count_either_part(const struct link *call)
{
	emit_on_area(0x83, 7, depth_of(call)); /* cmpq $1, %gs:depth */
	EMIT(1);
	emit_increment(depth_of(call));
	EMIT(0x19, 0xc0, 0x25); /* sbb %eax, %eax; and $-part, %eax */
	emit_u32(-arc_recursive_part());
	EMIT(0x05); /* add $arc+part, %eax */
	emit_u32(call->counter + arc_recursive_part());
	EMIT(0x65, 0x48, 0xff, 0x00); /* incq %gs:ARC_CALLS(%rax) */
	EMIT(0x89, 0x41, FRAME_ARC);  /* mov %eax, arc(%rcx) */
}

/* Emits for the part of the arc that the zero flag tells, with the rarer one out of line. */
static void emit_for_part(const struct link *call, void (*emit)(uint32_t part))
{
	uint32_t parts[] = { call->counter, call->counter + arc_recursive_part() };
	code_cache_switch_half();
	const uint8_t *other = code_cache.at;
	emit(parts[!call->mostly_recurs]);
	uint32_t jump_back = emit_patchable_jump(ALWAYS, other);
	code_cache_switch_half();
	emit_conditional_jump(call->mostly_recurs ? IF_EQUAL : IF_NOT_EQUAL, other);
	emit(parts[call->mostly_recurs]);
	code_patch(jump_back, code_cache.at);
}

static void emit_count_part(uint32_t part)
{
	emit_increment(part + ARC_CALLS);
	emit_set_short_field(part, FRAME_ARC);
}

static void emit_charge_part(uint32_t part)
{
	emit_add_register(RCX, part + ARC_COST);
	probes_close_frame(part);
}

static void emit_test_depth(const struct link *call)
{
	emit_on_area(0x83, 7, depth_of(call)); /* cmpq $0, %gs:depth */
	EMIT(0);
}

/* Completes the frame at rcx, whose arc is set, and makes it the top. */
static void emit_finish_frame(const struct link *call, uint32_t kind)
{
	emit_set_two_fields(depth_of(call), FRAME_DEPTH);
	if (kind)
		emit_set_short_field(kind, FRAME_KIND);
	if (!is_bare(call)) {
		emit_load(RAX, AREA_TOTAL);
		emit_set_field(RAX, FRAME_TOTAL);
		probes_open_frame();
	}
	emit_store(RCX, AREA_TOP);
}

/* With the top frame in rcx, and rax and the flags free. The next one has its sp and its host. */
static void emit_open_frame(const struct link *call, const struct link *link)
{
	const uint8_t *way_out = emit_way_out(call, link);
	emit_add_constant((int32_t)exit_length(exit_of(call)), AREA_TOTAL);
	emit_on_area(0x3b, RCX, AREA_LIMIT); /* cmp %gs:limit, %rcx */
	emit_conditional_jump(IF_NOT_BELOW, way_out);
	if (call->site)
		emit_enter_context(call, way_out);
	EMIT(0x48, 0x83, 0xc1, FRAME_SIZE); /* add $size, %rcx */
	emit_load_address(RAX, exit_next_pc(exit_of(call)));
	if (call == link)
		EMIT(0x50); /* push %rax */
	else
		emit_load(RSP, AREA_SCRATCH);
	emit_set_field(RAX, FRAME_RETURN);
	if (is_bare(call)) {
		emit_set_short_field(call->counter | ARC_IS_BARE, FRAME_ARC);
		if (link_counts(call))
			emit_increment(call->runs);
	} else if (is_hot(call)) {
		emit_test_depth(call);
		emit_for_part(call, emit_count_part);
		emit_increment(depth_of(call));
	} else {
		emit_count_either_part(call);
	}
	emit_finish_frame(call, closes_itself(call) ? 0 : FRAME_IS_COLD);
}

static void emit_real_call(struct link *call)
{
	const struct exit *exit = exit_of(call);
	struct exit *continuation =
		exit_new((struct exit){ .target = exit_next_pc(exit),
					.trace = exit->trace,
					.call = closes_itself(call) ? arena_reference(call) : 0,
					.kind = EXIT_CONTINUATION });
	emit_padding_for_patch(6);
	EMIT(0xe8, 5, 0, 0, 0); /* call 1f */
	uint32_t host = code_offset(code_cache.at);
	continuation->jump = emit_patchable_jump(ALWAYS, code_at(continuation->thunk));
	/* 1: */
	call->continuation_exit = arena_reference(continuation);
	__atomic_store_n(&call->continuation, host, __ATOMIC_RELEASE);
}

static void emit_countdown(const struct link *link)
{
	code_cache_switch_half();
	const uint8_t *if_hot = code_cache.at;
	emit_leave(link);
	code_cache_switch_half();
	emit_load(RAX, link->runs);
	if (link_has_two_parts(link))
		emit_on_area(0x03, RAX,
			     link->counter + arc_recursive_part()); /* add %gs:calls, %rax */
	EMIT(0x48, 0x3d);					    /* cmp $runs, %rax */
	emit_u32(HOT_RUNS);
	emit_conditional_jump(IF_EQUAL, if_hot);
}

void call_stubs_call(struct link *link)
{
	if (!exit_of(link)->is_indirect)
		call_stubs_save_state(target_of(link));
	if (link->counts_down)
		emit_countdown(link);
	emit_real_call(link);
	emit_load(RCX, AREA_TOP);
	emit_set_field(RSP, NEXT_FRAME + FRAME_SP);
	EMIT(0x8f, 0x41, NEXT_FRAME + FRAME_HOST); /* pop next+host(%rcx) */
	emit_open_frame(link, link);
	call_stubs_restore_state(target_of(link));
}

/* The program's stack is in use by now, so the new frame serves as ours. */
void call_stubs_late_call(struct link *call, const struct link *link)
{
	emit_store(RSP, AREA_SCRATCH);
	emit_load(RCX, AREA_TOP);
	emit_address(RSP, RCX, CPU_REGISTER_COUNT, 1, NEXT_FRAME + FRAME_HOST + sizeof(uint64_t));
	emit_real_call(call);
	emit_load(RAX, AREA_INLINED_SP);
	emit_set_field(RAX, NEXT_FRAME + FRAME_SP);
	emit_open_frame(call, link);
}

/* The routine comes back after the note, with all restored. */
static void emit_tail_call_by_routine(const struct link *link, enum routine routine)
{
	EMIT(0x48, 0x8d, 0x0d, 5, 0, 0, 0); /* lea note(%rip), %rcx */
	emit_jump(code_cache.routines[routine]);
	struct tail_call_note note = { .arc = link->counter | (is_bare(link) ? ARC_IS_BARE : 0),
				       .depth = depth_of(link),
				       .length = exit_length(exit_of(link)),
				       .link = arena_reference(link),
				       .site = link->site };
	emit_bytes(&note, sizeof(note));
}

/* Bare code does not count a function's frames, so it looks at those that have jumped here. */
static void emit_test_if_going_back(const struct link *link, const uint8_t *if_so)
{
	emit_move(RCX, RAX);
	const uint8_t *next_frame = code_cache.at;
	EMIT(0x81, 0x78, FRAME_DEPTH); /* cmpl $depth, depth(%rax) */
	emit_u32(depth_of(link));
	emit_conditional_jump(IF_EQUAL, if_so);
	EMIT(0xf6, 0x40, FRAME_KIND, FRAME_IS_TAIL); /* testb $tail, kind(%rax) */
	emit_address(RAX, RAX, CPU_REGISTER_COUNT, 1, -FRAME_SIZE);
	emit_conditional_jump(IF_NOT_EQUAL, next_frame);
}

/* For the usual case, in which the target is not running yet. */
static void emit_open_tail_frame(const struct link *link, const uint8_t *otherwise)
{
	emit_load(RCX, AREA_TOP);
	if (is_bare(link)) {
		emit_test_if_going_back(link, otherwise);
	} else {
		emit_test_depth(link);
		emit_conditional_jump(IF_NOT_EQUAL, otherwise);
	}
	emit_on_area(0x3b, RCX, AREA_LIMIT); /* cmp %gs:limit, %rcx */
	emit_conditional_jump(IF_NOT_BELOW, otherwise);
	EMIT(0x48, 0x83, 0x79, FRAME_RETURN, 0); /* cmpq $0, return(%rcx): is it special? */
	emit_conditional_jump(IF_SIGN, otherwise);
	uint32_t memo = link->site ? context_code_find(link->site, otherwise) : 0;
	emit_add_constant((int32_t)exit_length(exit_of(link)), AREA_TOTAL);
	if (memo)
		context_code_enter(memo);
	static const uint8_t shared_fields[] = { FRAME_SP, FRAME_RETURN, FRAME_HOST };
	for (size_t i = 0; i < LENGTH_OF(shared_fields); i++) {
		EMIT(0x48, 0x8b, 0x41, shared_fields[i]); /* mov field(%rcx), %rax */
		emit_set_field(RAX, NEXT_FRAME + shared_fields[i]);
	}
	EMIT(0x48, 0x83, 0xc1, FRAME_SIZE); /* add $size, %rcx */
	if (is_bare(link)) {
		emit_set_short_field(link->counter | ARC_IS_BARE, FRAME_ARC);
	} else {
		emit_increment(depth_of(link));
		emit_count_part(link->counter);
	}
	emit_finish_frame(link, FRAME_IS_TAIL);
}

static void emit_cold_bare_tail_call(const struct link *link, bool is_saved)
{
	if (!is_saved) {
		emit_store(RCX, AREA_RCX);
		emit_save_flags();
	}
	emit_increment(link->runs);
	emit_tail_call_by_routine(link, ROUTINE_BARE_TAIL_CALL_SAVED);
}

void call_stubs_tail_call(const struct link *link)
{
	bool is_saved = exit_of(link)->is_indirect;
	if (is_bare(link) && !is_hot(link)) {
		emit_cold_bare_tail_call(link, is_saved);
		return;
	}
	if (!is_hot(link) || link->mostly_recurs) {
		if (!is_saved)
			emit_store(RCX, AREA_RCX);
		emit_tail_call_by_routine(link,
					  is_saved ? ROUTINE_TAIL_CALL_SAVED : ROUTINE_TAIL_CALL);
		return;
	}
	code_cache_switch_half();
	const uint8_t *otherwise = code_cache.at;
	emit_tail_call_by_routine(link, is_bare(link) ? ROUTINE_BARE_TAIL_CALL_SAVED
						      : ROUTINE_TAIL_CALL_SAVED);
	uint32_t jump_back = emit_patchable_jump(ALWAYS, otherwise);
	code_cache_switch_half();
	if (!is_saved)
		call_stubs_save_state(target_of(link));
	emit_open_tail_frame(link, otherwise);
	call_stubs_restore_state(target_of(link));
	code_patch(jump_back, code_cache.at);
}

static void emit_return_by_routine(const struct exit *exit)
{
	emit_set_exit(arena_reference(exit));
	enum routine usual =
		exit_trace(exit)->is_bare ? ROUTINE_BARE_RETURN_SAVED : ROUTINE_RETURN_SAVED;
	emit_jump(code_cache.routines[exit->popped ? ROUTINE_LEAVE_SAVED : usual]);
}

/* The frames of bare code have nothing to charge. */
static void emit_return_past_tail_frames(void)
{
	EMIT(0xf6, 0x40, FRAME_KIND, FRAME_IS_TAIL); /* testb $tail, kind(%rax) */
	code_cache_switch_half();
	const uint8_t *drop = code_cache.at;
	EMIT(0x48, 0x83, 0xe8, FRAME_SIZE);	     /* sub $size, %rax */
	EMIT(0xf6, 0x40, FRAME_KIND, FRAME_IS_TAIL); /* testb $tail, kind(%rax) */
	emit_conditional_jump(IF_NOT_EQUAL, drop);
	emit_store(RAX, AREA_TOP);
	EMIT(0xc3); /* ret */
	code_cache_switch_half();
	emit_conditional_jump(IF_NOT_EQUAL, drop);
}

void call_stubs_return(const struct exit *exit)
{
	if (!exit_trace(exit)->head || exit->popped) {
		emit_return_by_routine(exit);
		return;
	}
	code_cache_switch_half();
	const uint8_t *otherwise = code_cache.at;
	emit_return_by_routine(exit);
	code_cache_switch_half();
	emit_load(RAX, AREA_TOP);
	if (!exit_trace(exit)->is_bare) {
		EMIT(0x83, 0x78, FRAME_KIND, 0); /* cmpl $0, kind(%rax) */
		emit_conditional_jump(IF_NOT_EQUAL, otherwise);
	}
	EMIT(0x48, 0x3b, 0x48, FRAME_RETURN); /* cmp return(%rax), %rcx */
	emit_conditional_jump(IF_NOT_EQUAL, otherwise);
	EMIT(0x48, 0x3b, 0x20); /* cmp FRAME_SP(%rax), %rsp */
	emit_conditional_jump(IF_NOT_EQUAL, otherwise);
	EMIT(0x48, 0x8b, 0x48, FRAME_HOST); /* mov host(%rax), %rcx */
	EMIT(0x48, 0x89, 0x0c, 0x24);	    /* mov %rcx, (%rsp) */
	if (exit_trace(exit)->is_bare)
		emit_return_past_tail_frames();
	EMIT(0xc3); /* ret */
}

/* Frames close in the order of a stack, so the last of a function's is the one that did not recur.
 */
void call_stubs_close_frame(const struct link *call)
{
	if (!is_bare(call)) {
		emit_load(RCX, AREA_TOTAL);
		EMIT(0x48, 0x2b, 0x48, FRAME_TOTAL);   /* sub total(%rax), %rcx */
		emit_on_area(0xff, 1, depth_of(call)); /* decq %gs:depth */
		emit_for_part(call, emit_charge_part);
	}
	EMIT(0x48, 0x83, 0xe8, FRAME_SIZE); /* sub $size, %rax */
	emit_store(RAX, AREA_TOP);
	if (call->site)
		context_code_return();
}
