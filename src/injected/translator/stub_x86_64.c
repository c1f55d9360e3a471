/*
 * The stubs of links. That of an indirect exit is entered with the target in rcx, and with rcx, rax
 * and the flags saved. It makes sure of the target, or else jumps on to the next stub. An exit with
 * many targets picks the first stub from a hash table, by a jump that is predicted like the
 * original.
 */
#include "injected/translator/call_stubs.h"
#include "injected/translator/hot_paths.h"
#include "injected/translator/probes.h"

#define MAX_CHAINED_STUBS 3
#define MIN_TABLE_BITS 6
#define TARGET_HASH 0x9e3779b1
#define NO_TARGET (UINT64_C(1) << 63)

/* Leaves through the exit's thunk, with nothing changed, if a word of the area has this value. */
static void emit_leave_if(uint32_t place, int32_t value, const struct exit *exit, bool keeps_flags)
{
	if (!keeps_flags) {
		emit_compare_constant(value, place);
		emit_conditional_jump(IF_EQUAL, code_at(exit->thunk));
		return;
	}
	emit_store(RCX, AREA_RCX);
	emit_load(RCX, place);
	emit_address(RCX, RCX, NO_REGISTER, 1, -value);
	EMIT(0xe3, 2, 0xeb, 0); /* jrcxz 1f; jmp 2f; 1: */
	uint8_t *if_equal = code_cache.at;
	emit_load(RCX, AREA_RCX);
	emit_jump(code_at(exit->thunk));
	if_equal[-1] = code_cache.at - if_equal; /* 2: */
	emit_load(RCX, AREA_RCX);
}

/* Every loop without a call has a link that leads to no later place than where its source starts.
 */
static bool must_poll(const struct exit *exit, const struct trace *target)
{
	const struct trace *source = exit_trace(exit);
	const struct trace *start = arena_pointer(source->head) ?: source;
	return target->is_bare && target->pc <= start->pc;
}

static void emit_plain(const struct link *link, const struct exit *exit, const struct trace *target)
{
	struct link *open_call = arena_pointer(exit_trace(exit)->open_call);
	bool keeps_flags = target->needs_flags && !exit->is_indirect;
	if (must_poll(exit, target))
		emit_leave_if(AREA_LIMIT, 0, exit, keeps_flags);
	if (link->counts_down)
		emit_leave_if(link->runs, HOT_RUNS, exit, keeps_flags);
	if (open_call) {
		call_stubs_save_state(target);
		call_stubs_late_call(open_call, link);
	}
	if (link_counts(link))
		emit_count(link->counter, exit_length(exit), keeps_flags && !open_call);
	probes_count_accesses(exit, keeps_flags);
	if (exit->is_indirect || open_call)
		call_stubs_restore_state(target);
}

static void emit_continuation(const struct exit *exit, const struct trace *target)
{
	call_stubs_close_frame(arena_pointer(exit->call));
	call_stubs_restore_state(target);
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
	for (exit->table_bits = exit->table_bits ?: MIN_TABLE_BITS;
	     1U << exit->table_bits < 8 * exit->stub_count;)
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
	if (exit->kind == EXIT_CONTINUATION && !exit->call) {
		trace_finish(target);
		code_patch(exit->jump, trace_entry(target));
		return;
	}
	const uint8_t *stub = code_cache.at;
	if (exit->is_indirect)
		emit_guard(link, exit, target);
	if (link->kind != LINK_PLAIN)
		probes_count_accesses(exit, target->needs_flags && !exit->is_indirect);
	if (link->kind == LINK_CALL)
		call_stubs_call(link);
	else if (link->kind == LINK_TAIL_CALL)
		call_stubs_tail_call(link);
	else if (exit->kind == EXIT_CONTINUATION)
		emit_continuation(exit, target);
	else
		emit_plain(link, exit, target);
	link->onward = 0;
	if (code_cache.at == stub && !awaits_path && target->host)
		stub = trace_entry(target);
	else if (awaits_path)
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
	code_patch(earlier ? earlier->stub_jump : exit->jump,
		   code_at(later ? later->stub : exit->thunk));
	exit->stub_count--;
}
