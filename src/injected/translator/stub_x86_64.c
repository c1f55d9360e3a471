/*
 * The stubs of links. That of an indirect exit is entered with the target in rcx, and with rcx, rax
 * and the flags saved. It makes sure of the target, or else jumps on to the next stub. An exit with
 * many targets picks the first stub from a hash table, by a jump that is predicted like the
 * original.
 */
#include "injected/translator/hot_paths.h"
#include "injected/translator/probes.h"
#include "injected/translator/recorder.h"

#define MAX_CHAINED_STUBS 3
#define MIN_TABLE_BITS 6
#define TARGET_HASH 0x9e3779b1
#define NO_TARGET (UINT64_C(1) << 63)

struct tail_call_note {
	uint32_t arc;
	uint32_t depth;
	uint32_t length;
	uint32_t link;
	uint32_t site;
};

static void emit_restore_state(const struct trace *target)
{
	if (target->needs_flags)
		emit_restore_flags();
	emit_load(RAX, AREA_RAX);
	emit_load(RCX, AREA_RCX);
}

/* Leaves the link to the dispatcher. rcx, rax and the flags are saved. */
static void emit_leave(const struct link *link)
{
	emit_set_exit(arena_reference(link) | EXIT_IS_LINK);
	emit_jump(code_cache.routines[ROUTINE_LEAVE_SAVED]);
}

static bool is_late(const struct link *call, const struct link *link)
{
	return call != link;
}

/* Takes back what emit_open_frame() does first. `link` is the one whose stub this is. */
static const uint8_t *emit_way_out(const struct link *call, const struct link *link)
{
	code_cache_switch_half();
	const uint8_t *start = code_cache.at;
	emit_add_constant(-(int32_t)exit_length(arena_pointer(call->exit)), AREA_TOTAL);
	if (is_late(call, link))
		emit_load(RSP, AREA_SCRATCH);
	emit_leave(link);
	code_cache_switch_half();
	return start;
}

static void emit_enter_context(const struct link *call, const uint8_t *way_out)
{
	emit_load_constant(RAX, call->site);
	emit_call_routine(ROUTINE_ENTER_CONTEXT);
	emit_conditional_jump(IF_EQUAL, way_out);
	emit_load(RCX, AREA_TOP);
}

/* Counts the call in the right part of its arc, which the frame at rcx then names. */
static void emit_count_arc(const struct link *call)
{
	uint32_t depth = *((const struct trace *)arena_pointer(call->target))->function.depth;
	EMIT(0x48, 0xc7, 0x41, FRAME_DEPTH); /* movq $depth, depth(%rcx), which clears the kind */
	emit_u32(depth);
	emit_on_area(0x83, 7, depth); /* cmpq $1, %gs:depth */
	EMIT(1);
	emit_on_area(0xff, 0, depth); /* incq %gs:depth */
	EMIT(0x19, 0xc0, 0x25);	      /* sbb %eax, %eax; and $-part, %eax */
	emit_u32(-arc_recursive_part());
	EMIT(0x05); /* add $arc+part, %eax */
	emit_u32(call->counter + arc_recursive_part());
	EMIT(0x65, 0x48, 0xff, 0x00); /* incq %gs:ARC_CALLS(%rax) */
	EMIT(0x89, 0x41, FRAME_ARC);  /* mov %eax, arc(%rcx) */
}

/* With the top frame in rcx, and rax and the flags free. The next one has its sp and its host. */
static void emit_open_frame(const struct link *call, const struct link *link)
{
	const struct exit *exit = arena_pointer(call->exit);
	const uint8_t *way_out = emit_way_out(call, link);
	emit_add_constant((int32_t)exit_length(exit), AREA_TOTAL);
	emit_on_area(0x3b, RCX, AREA_LIMIT); /* cmp %gs:limit, %rcx */
	emit_conditional_jump(IF_NOT_BELOW, way_out);
	if (call->site)
		emit_enter_context(call, way_out);
	EMIT(0x48, 0x83, 0xc1, FRAME_SIZE); /* add $size, %rcx */
	emit_load_address(RAX, exit_next_pc(exit));
	if (is_late(call, link))
		emit_load(RSP, AREA_SCRATCH);
	else
		EMIT(0x50);		      /* push %rax */
	EMIT(0x48, 0x89, 0x41, FRAME_RETURN); /* mov %rax, return(%rcx) */
	emit_load(RAX, AREA_TOTAL);
	EMIT(0x48, 0x89, 0x41, FRAME_TOTAL); /* mov %rax, total(%rcx) */
	emit_count_arc(call);
	probes_open_frame();
	emit_store(RCX, AREA_TOP);
}

/* The call tells the processor where the callee's return will go. */
static void emit_continuation(struct link *call)
{
	const struct exit *exit = arena_pointer(call->exit);
	struct exit *continuation = exit_new(
		(struct exit){ exit_next_pc(exit), exit->trace, .kind = EXIT_CONTINUATION });
	emit_padding_for_patch(6);
	EMIT(0xe8, 5, 0, 0, 0); /* call 1f */
	uint32_t host = code_offset(code_cache.at);
	continuation->jump = emit_patchable_jump(ALWAYS, code_at(continuation->thunk));
	/* 1: */
	__atomic_store_n(&call->continuation, host, __ATOMIC_RELEASE);
}

static void emit_save_state(const struct trace *target)
{
	emit_store(RCX, AREA_RCX);
	if (target->needs_flags)
		emit_save_flags();
	else
		emit_store(RAX, AREA_RAX);
}

static void emit_call_countdown(const struct link *link)
{
	code_cache_switch_half();
	const uint8_t *if_hot = code_cache.at;
	emit_leave(link);
	code_cache_switch_half();
	emit_load(RAX, link->counter);
	emit_on_area(0x03, RAX, link->counter + arc_recursive_part()); /* add %gs:calls, %rax */
	EMIT(0x48, 0x3d);					       /* cmp $runs, %rax */
	emit_u32(HOT_RUNS);
	emit_conditional_jump(IF_EQUAL, if_hot);
}

static void emit_call(struct link *link, const struct exit *exit, const struct trace *target)
{
	if (!exit->is_indirect)
		emit_save_state(target);
	if (link->counts_down)
		emit_call_countdown(link);
	emit_continuation(link);
	emit_load(RCX, AREA_TOP);
	EMIT(0x48, 0x89, 0x61, FRAME_SIZE + FRAME_SP); /* mov %rsp, size+sp(%rcx) */
	EMIT(0x8f, 0x41, FRAME_SIZE + FRAME_HOST);     /* pop size+host(%rcx) */
	emit_open_frame(link, link);
	emit_restore_state(target);
}

/*
 * Makes up for an inlined call that `link` leaves, and keeps rcx, rax and the flags saved. The
 * program's stack is in use by now, so the new frame serves as ours.
 */
static void emit_late_call(struct link *call, const struct link *link)
{
	emit_store(RSP, AREA_SCRATCH);
	emit_load(RCX, AREA_TOP);
	emit_address(RSP, RCX, CPU_REGISTER_COUNT, 1, FRAME_SIZE + FRAME_HOST + sizeof(uint64_t));
	emit_continuation(call);
	emit_load(RAX, AREA_INLINED_SP);
	EMIT(0x48, 0x89, 0x41, FRAME_SIZE + FRAME_SP); /* mov %rax, size+sp(%rcx) */
	emit_open_frame(call, link);
}

static void emit_tail_call(const struct link *link, const struct exit *exit,
			   const struct trace *target)
{
	if (!exit->is_indirect)
		emit_store(RCX, AREA_RCX);
	EMIT(0x48, 0x8d, 0x0d, 5, 0, 0, 0); /* lea note(%rip), %rcx */
	emit_jump(code_cache.routines[ROUTINE_TAIL_CALL + exit->is_indirect]);
	struct tail_call_note note = { link->counter, *target->function.depth,
				       exit_length(exit), arena_reference(link), link->site };
	emit_bytes(&note, sizeof(note));
}

/* Leaves through the exit's thunk, with nothing changed, when the link gets hot. */
static void emit_countdown(const struct link *link, const struct exit *exit, bool keeps_flags)
{
	if (!keeps_flags) {
		emit_on_area(0x81, 7, link->counter); /* cmpq $runs, %gs:counter */
		emit_u32(HOT_RUNS);
		emit_conditional_jump(IF_EQUAL, code_at(exit->thunk));
		return;
	}
	emit_store(RCX, AREA_RCX);
	emit_load(RCX, link->counter);
	emit_address(RCX, RCX, CPU_REGISTER_COUNT, 1, -HOT_RUNS);
	EMIT(0xe3, 2, 0xeb, 0); /* jrcxz 1f; jmp 2f; 1: */
	uint8_t *if_hot = code_cache.at;
	emit_load(RCX, AREA_RCX);
	emit_jump(code_at(exit->thunk));
	if_hot[-1] = code_cache.at - if_hot; /* 2: */
	emit_load(RCX, AREA_RCX);
}

static void emit_plain(const struct link *link, const struct exit *exit, const struct trace *target)
{
	struct link *open_call = arena_pointer(exit_trace(exit)->open_call);
	bool keeps_flags = target->needs_flags && !exit->is_indirect;
	if (link->counts_down)
		emit_countdown(link, exit, keeps_flags);
	if (open_call) {
		emit_save_state(target);
		emit_late_call(open_call, link);
	}
	emit_count(link->counter, exit_length(exit), keeps_flags && !open_call);
	if (exit->is_indirect || open_call)
		emit_restore_state(target);
}

static void emit_guard(struct link *link, const struct exit *exit, const struct trace *target)
{
	const uint64_t *expected = code_cache_add_constant(target->pc);
	link->expected = code_offset((const uint8_t *)expected);
	link->stub = code_offset(code_cache.at);
	emit_compare(RCX, expected);
	link->stub_jump = emit_patchable_jump(IF_NOT_EQUAL, code_at(exit->thunk));
	if (exit->kind == EXIT_CALL)
		return;
	/* A jump that leaves its frame behind is an exception or a longjmp. */
	emit_load(RAX, AREA_TOP);
	EMIT(0x48, 0x3b, 0x20); /* cmp FRAME_SP(%rax), %rsp */
	emit_conditional_jump(IF_ABOVE, code_at(exit->thunk));
}

static void insert_in_table(const struct exit *exit, const struct link *link)
{
	const struct trace *target = arena_pointer(link->target);
	uint8_t **bucket = (uint8_t **)arena_pointer(exit->table) +
			   ((uint32_t)target->pc * TARGET_HASH >> (32 - exit->table_bits));
	code_patch(link->stub_jump, *bucket);
	__atomic_store_n(bucket, code_at(link->stub), __ATOMIC_RELEASE);
}

/* A thread that is among the stubs meanwhile at worst ends at the dispatcher. */
void stub_build_table(struct exit *exit)
{
	exit->stub_count = 0;
	for (uint32_t *reference = &exit->links; *reference; exit->stub_count++) {
		struct link *link = arena_pointer(*reference);
		code_patch(link->stub_jump, code_at(exit->thunk));
		reference = &link->next_of_exit;
	}
	for (exit->table_bits = MIN_TABLE_BITS; 1U << exit->table_bits < 8 * exit->stub_count;)
		exit->table_bits++;
	uint8_t **table = arena_allocate(sizeof(*table) << exit->table_bits);
	for (size_t i = 0; i < 1U << exit->table_bits; i++)
		table[i] = code_at(exit->thunk);
	exit->table = arena_reference(table);
	for (const struct link *link = arena_pointer(exit->links); link;
	     link = arena_pointer(link->next_of_exit))
		insert_in_table(exit, link);

	const uint8_t *lookup = code_cache.at;
	EMIT(0x69, 0xc1); /* imul $hash, %ecx, %eax */
	emit_u32(TARGET_HASH);
	EMIT(0xc1, 0xe8, 32 - exit->table_bits, 0xc1, 0xe0, 3); /* shr $n, %eax; shl $3, %eax */
	EMIT(0x48, 0x03, 0x05);					/* add table(%rip), %rax */
	emit_distance(code_cache_add_constant((uint64_t)table));
	EMIT(0xff, 0x20); /* jmp *(%rax) */
	code_patch(exit->jump, lookup);
}

static void add_to_indirect_exit(struct exit *exit, struct link *link)
{
	struct link *previous = arena_pointer(exit->links);
	link->next_of_exit = exit->links;
	exit->links = arena_reference(link);
	exit->stub_count++;
	if (exit->table && exit->stub_count <= 1U << exit->table_bits >> 2)
		insert_in_table(exit, link);
	else if (exit->table || exit->stub_count > MAX_CHAINED_STUBS)
		stub_build_table(exit);
	else
		code_patch(previous ? previous->stub_jump : exit->jump, code_at(link->stub));
}

void stub_attach(struct link *link, bool awaits_path)
{
	struct exit *exit = arena_pointer(link->exit);
	struct trace *target = arena_pointer(link->target);
	if (exit->kind == EXIT_CONTINUATION) {
		trace_finish(target);
		code_patch(exit->jump, trace_entry(target));
		return;
	}
	const uint8_t *stub = code_cache.at;
	if (exit->is_indirect)
		emit_guard(link, exit, target);
	if (link->kind == LINK_CALL)
		emit_call(link, exit, target);
	else if (link->kind == LINK_TAIL_CALL)
		emit_tail_call(link, exit, target);
	else
		emit_plain(link, exit, target);
	link->onward = 0;
	if (awaits_path)
		link->onward = emit_patchable_jump(ALWAYS, trace_entry(target));
	else if (target->host)
		emit_jump(trace_entry(target));
	trace_finish(target);

	if (exit->is_indirect)
		add_to_indirect_exit(exit, link);
	else
		code_patch(exit->jump, stub);
}

void stub_detach(struct link *link)
{
	struct exit *exit = arena_pointer(link->exit);
	if (!exit->is_indirect) {
		code_patch(exit->jump, code_at(exit->thunk));
		return;
	}
	__atomic_store_n((uint64_t *)code_at(link->expected), NO_TARGET, __ATOMIC_RELEASE);
	struct link *later = NULL;
	uint32_t *reference = &exit->links;
	while (*reference != arena_reference(link)) {
		later = arena_pointer(*reference);
		reference = &later->next_of_exit;
	}
	*reference = link->next_of_exit;
	if (exit->table)
		return;
	/* A chain runs from the oldest stub to the newest. */
	const struct link *earlier = arena_pointer(link->next_of_exit);
	code_patch(earlier ? earlier->stub_jump : exit->jump, code_at(later ? later->stub : exit->thunk));
	exit->stub_count--;
}
