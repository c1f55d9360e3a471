/*
 * The stubs of links. That of an indirect exit is entered with the target in rcx, and with rcx, rax
 * and the flags saved. It makes sure of the target, or else jumps on to the next stub. An exit with
 * many targets picks the first stub from a hash table, by a jump that is predicted like the
 * original.
 */
#include "injected/translator/link.h"
#include "injected/translator/probes.h"
#include "injected/translator/recorder.h"

#define MAX_CHAINED_STUBS 3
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

/* Takes `length` back from the total, and leaves the call to the dispatcher. */
static const uint8_t *emit_way_out(const struct link *link, unsigned length)
{
	code_cache_switch_half();
	const uint8_t *start = code_cache.at;
	emit_on_area(0x83, 5, AREA_TOTAL); /* subq $length, %gs:total */
	EMIT(length);
	emit_set_exit(arena_reference(link) | EXIT_IS_LINK);
	emit_jump(code_cache.routines[ROUTINE_LEAVE_SAVED]);
	code_cache_switch_half();
	return start;
}

/* With our own return address on the stack, and rax, rcx and the flags free. */
static void emit_open_frame(const struct link *link, const struct exit *exit, uint32_t depth)
{
	const uint8_t *way_out = emit_way_out(link, exit->executed + exit->extra);
	emit_add_constant(exit->executed + exit->extra, AREA_TOTAL);
	emit_load(RCX, AREA_TOP);
	EMIT(0x48, 0x89, 0x61, FRAME_SIZE + FRAME_SP); /* mov %rsp, size+sp(%rcx) */
	EMIT(0x8f, 0x41, FRAME_SIZE + FRAME_HOST);     /* pop size+host(%rcx) */
	emit_on_area(0x3b, RCX, AREA_LIMIT);	       /* cmp %gs:limit, %rcx */
	emit_conditional_jump(IF_NOT_BELOW, way_out);
	if (link->site) {
		emit_load_constant(RAX, link->site);
		EMIT(0xe8); /* call enter_context */
		emit_distance(code_cache.routines[ROUTINE_ENTER_CONTEXT]);
		emit_conditional_jump(IF_EQUAL, way_out);
		emit_load(RCX, AREA_TOP);
	}
	EMIT(0x48, 0x83, 0xc1, FRAME_SIZE); /* add $size, %rcx */
	emit_load_address(RAX, exit_next_pc(exit));
	EMIT(0x50);			      /* push %rax */
	EMIT(0x48, 0x89, 0x41, FRAME_RETURN); /* mov %rax, return(%rcx) */
	emit_load(RAX, AREA_TOTAL);
	EMIT(0x48, 0x89, 0x41, FRAME_TOTAL); /* mov %rax, total(%rcx) */
	EMIT(0x48, 0xc7, 0x41,
	     FRAME_DEPTH); /* movq $depth, depth(%rcx), which also clears the kind */
	emit_u32(depth);
	emit_on_area(0x83, 7, depth); /* cmpq $1, %gs:depth */
	EMIT(1);
	emit_on_area(0xff, 0, depth); /* incq %gs:depth */
	EMIT(0x19, 0xc0, 0x25);	      /* sbb %eax, %eax; and $-part, %eax */
	emit_u32(-arc_recursive_part());
	EMIT(0x05); /* add $arc+part, %eax */
	emit_u32(link->counter + arc_recursive_part());
	EMIT(0x65, 0x48, 0xff, 0x00); /* incq %gs:ARC_CALLS(%rax) */
	EMIT(0x89, 0x41, FRAME_ARC);  /* mov %eax, arc(%rcx) */
	probes_open_frame();
	emit_store(RCX, AREA_TOP);
}

/* The call tells the processor where the callee's return will go. */
static void emit_call(struct link *link, const struct exit *exit, const struct trace *target)
{
	struct exit *continuation = exit_new(
		(struct exit){ exit_next_pc(exit), exit->trace, .kind = EXIT_CONTINUATION });
	emit_padding_for_patch(6);
	EMIT(0xe8, 5, 0, 0, 0); /* call 1f */
	link->continuation = code_offset(code_cache.at);
	continuation->jump = emit_patchable_jump(ALWAYS, code_at(continuation->thunk));
	/* 1: */
	if (!exit->is_indirect) {
		emit_store(RCX, AREA_RCX);
		if (target->needs_flags)
			emit_save_flags();
		else
			emit_store(RAX, AREA_RAX);
	}
	emit_open_frame(link, exit, *target->function.depth);
	emit_restore_state(target);
}

static void emit_tail_call(const struct link *link, const struct exit *exit,
			   const struct trace *target)
{
	if (!exit->is_indirect)
		emit_store(RCX, AREA_RCX);
	EMIT(0x48, 0x8d, 0x0d, 5, 0, 0, 0); /* lea note(%rip), %rcx */
	emit_jump(code_cache.routines[ROUTINE_TAIL_CALL + exit->is_indirect]);
	struct tail_call_note note = { link->counter, *target->function.depth,
				       exit->executed + exit->extra, arena_reference(link), link->site };
	emit_bytes(&note, sizeof(note));
}

static void emit_plain(const struct link *link, const struct exit *exit, const struct trace *target)
{
	emit_count(link->counter, exit->executed + exit->extra,
		   target->needs_flags && !exit->is_indirect);
	if (exit->is_indirect)
		emit_restore_state(target);
}

static void emit_guard(struct link *link, const struct exit *exit, const struct trace *target)
{
	code_cache.at += -(uintptr_t)code_cache.at % sizeof(uint64_t);
	emit_u64(target->pc);
	link->stub = code_offset(code_cache.at);
	EMIT(0x48, 0x3b, 0x0d); /* cmp target(%rip), %rcx */
	emit_distance(code_at(link->stub) - sizeof(uint64_t));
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
static void build_table(struct exit *exit)
{
	exit->stub_count = 0;
	for (uint32_t *reference = &exit->links; *reference; exit->stub_count++) {
		struct link *link = arena_pointer(*reference);
		code_patch(link->stub_jump, code_at(exit->thunk));
		reference = &link->next_of_exit;
	}
	for (exit->table_bits = 4; 1U << exit->table_bits < 8 * exit->stub_count;)
		exit->table_bits++;
	uint8_t **table = arena_allocate(sizeof(*table) << exit->table_bits);
	for (size_t i = 0; i < 1U << exit->table_bits; i++)
		table[i] = code_at(exit->thunk);
	exit->table = arena_reference(table);
	for (const struct link *link = arena_pointer(exit->links); link;
	     link = arena_pointer(link->next_of_exit))
		insert_in_table(exit, link);

	emit_u64((uint64_t)table);
	const uint8_t *lookup = code_cache.at;
	EMIT(0x69, 0xc1); /* imul $hash, %ecx, %eax */
	emit_u32(TARGET_HASH);
	EMIT(0xc1, 0xe8, 32 - exit->table_bits, 0xc1, 0xe0, 3); /* shr $n, %eax; shl $3, %eax */
	EMIT(0x48, 0x03, 0x05);					/* add table(%rip), %rax */
	emit_distance(lookup - sizeof(uint64_t));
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
		build_table(exit);
	else
		code_patch(previous ? previous->stub_jump : exit->jump, code_at(link->stub));
}

void stub_attach(struct link *link)
{
	struct exit *exit = arena_pointer(link->exit);
	struct trace *target = arena_pointer(link->target);
	if (exit->kind == EXIT_CONTINUATION) {
		trace_finish(target);
		code_patch(exit->jump, code_at(target->host));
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
	if (target->host)
		emit_jump(code_at(target->host));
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
	__atomic_store_n((uint64_t *)code_at(link->stub) - 1, NO_TARGET, __ATOMIC_RELEASE);
	uint32_t *reference = &exit->links;
	while (*reference != arena_reference(link))
		reference = &((struct link *)arena_pointer(*reference))->next_of_exit;
	*reference = link->next_of_exit;
}
