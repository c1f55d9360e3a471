/* Writes the code of a trace. Most instructions are copied as they are. */
#include "injected/translator/call_stubs.h"
#include "injected/translator/inlined_calls.h"
#include "injected/translator/probes.h"
#include "injected/translator/recorder.h"
#include "injected/translator/trace.h"

#define MODRM_REG_BITS 0x38
#define REX_INDEX_AND_BASE 0x03
#define VEX_INDEX_AND_BASE 0x60

struct emission {
	struct trace *trace;
	const struct draft *draft;
	size_t index;
	const struct instruction *instruction;
	const uint8_t *bytes;
	struct probing *probing;
};

static struct exit *add_exit(struct exit description)
{
	struct exit *exit = arena_allocate(sizeof(*exit));
	*exit = description;
	if (exit->kind == EXIT_CONTINUATION)
		return exit;
	exit->previous = exit_trace(exit)->last_exit;
	exit_trace(exit)->last_exit = arena_reference(exit);
	return exit;
}

struct exit *exit_new(struct exit description)
{
	struct exit *exit = add_exit(description);
	code_cache_switch_half();
	exit->thunk = code_offset(code_cache.at);
	emit_set_exit(arena_reference(exit));
	emit_jump(code_cache.routines[exit->is_indirect || exit->call ? ROUTINE_LEAVE_SAVED
								      : ROUTINE_LEAVE]);
	code_cache_switch_half();
	return exit;
}

static struct exit describe_exit(const struct emission *emission, enum exit_kind kind)
{
	const struct instruction *instruction = emission->instruction;
	return (struct exit){
		.target = instruction->address,
		.trace = arena_reference(emission->trace),
		.next = instruction->start + instruction->length,
		.accesses = emission->probing->accesses,
		.popped = instruction->popped,
		.kind = kind,
		.executed = emission->index + 1,
		.is_indirect = instruction->is_indirect,
		.moves_stack = emission->draft->moves_stack,
	};
}

/* To the next instruction. */
static struct exit describe_going_on(const struct emission *emission)
{
	struct exit description = describe_exit(emission, EXIT_ON);
	description.target = exit_next_pc(&description);
	return description;
}

static void emit_exit(struct exit description, enum condition condition)
{
	struct exit *exit = exit_new(description);
	exit->jump = emit_patchable_jump(condition, code_at(exit->thunk));
}

static uint32_t add_counter(const struct emission *emission, enum counter_kind kind)
{
	if (emission->trace->is_bare)
		return recorder_add_bare_counter();
	return recorder_add_counter(&(struct count_counter_record){
		.trace = emission->trace->id,
		.parent = kind == COUNTER_RUN ? emission->trace->path : 0,
		.kind = kind,
		.executed = emission->index + 1 });
}

static void emit_exit_to_dispatcher(const struct emission *emission, enum exit_kind kind)
{
	struct exit description = describe_exit(emission, kind);
	description.counter = add_counter(emission, COUNTER_RUN);
	emit_exit(description, ALWAYS);
}

/* Copies the instruction with another ModRM byte, a SIB byte if that is not 0, and `displacement`.
 */
static void emit_with_address(const struct emission *emission, uint8_t mod_and_rm, uint8_t sib,
			      uint32_t displacement)
{
	const struct instruction *instruction = emission->instruction;
	uint8_t *copy = code_cache.at;
	emit_bytes(emission->bytes, instruction->modrm_at);
	if (instruction->extension_at && instruction->extension_is_inverted)
		copy[instruction->extension_at - 1] |= VEX_INDEX_AND_BASE;
	else if (instruction->extension_at)
		copy[instruction->extension_at - 1] &= ~REX_INDEX_AND_BASE;
	EMIT((emission->bytes[instruction->modrm_at] & MODRM_REG_BITS) | mod_and_rm);
	if (sib)
		EMIT(sib);
	emit_u32(displacement);
	size_t rest = instruction->modrm_at + 1 + sizeof(displacement);
	emit_bytes(emission->bytes + rest, instruction->length - rest);
}

static enum spill emit_plain(const struct emission *emission)
{
	const struct instruction *instruction = emission->instruction;
	uint64_t address = instruction->address;
	if (!instruction->is_relative_to_rip) {
		emit_bytes(emission->bytes, instruction->length);
	} else if (code_can_reach(address)) {
		emit_with_address(emission, 0x05, 0,
				  address - (uint64_t)(code_cache.at +
						       instruction->length)); /* address(%rip) */
	} else if (address <= INT32_MAX && instruction->length < MAX_INSTRUCTION_SIZE) {
		emit_with_address(emission, 0x04, 0x25, address); /* address */
	} else {
		enum cpu_register scratch = instruction->free_register;
		emit_store(scratch, AREA_SCRATCH);
		emit_load_constant(scratch, address);
		emit_with_address(emission, 0x80 | scratch, 0, 0); /* 0(%scratch) */
		emit_load(scratch, AREA_SCRATCH);
		return SPILL_SCRATCH | scratch;
	}
	return SPILL_NONE;
}

/* Each iteration counts, and so does the test that finds the count at 0. The trace's exit has one.
 */
static void emit_repeats(const struct emission *emission)
{
	const struct instruction *instruction = emission->instruction;
	emit_store(RCX, AREA_SCRATCH);
	emit_bytes(emission->bytes, instruction->length);
	emit_save_flags();
	emit_load(RAX, AREA_SCRATCH);
	if (instruction->detail != UNTIL_DONE) {
		/* An iteration that ends the comparison is not followed by a test. */
		EMIT(instruction->detail == WHILE_EQUAL ? 0x74 : 0x75, 8); /* je or jne 1f */
		EMIT(0x48, 0x39, 0xc8, 0x74, 3); /* cmp %rcx, %rax; je 1f */
		EMIT(0x48, 0xff, 0xc8);		 /* dec %rax; 1: */
	}
	EMIT(0x48, 0x29, 0xc8); /* sub %rcx, %rax */
	if (instruction->has_short_addresses)
		EMIT(0x89, 0xc0); /* mov %eax, %eax */
	emit_add_register(RAX, add_counter(emission, COUNTER_REPEATS));
	emit_add_register(RAX, AREA_TOTAL);
	emit_restore_flags();
	emit_load(RAX, AREA_RAX);
}

/* Turns the operand of an indirect jump or call into that of "mov OPERAND, %rcx". */
static void emit_load_target(const struct emission *emission)
{
	const struct instruction *instruction = emission->instruction;
	emit_store(RCX, AREA_RCX);
	if (instruction->is_relative_to_rip && !instruction->uses_fs) {
		emit_load_absolute(RCX, instruction->address);
		return;
	}
	if (instruction->is_relative_to_rip) {
		emit_load_constant(RCX, instruction->address);
		EMIT(0x64, 0x48, 0x8b, 0x09); /* mov %fs:(%rcx), %rcx */
		return;
	}
	if (instruction->uses_fs)
		EMIT(0x64);
	if (instruction->has_short_addresses)
		EMIT(0x67);
	uint8_t extension =
		instruction->extension_at
			? emission->bytes[instruction->extension_at - 1] & REX_INDEX_AND_BASE
			: 0;
	EMIT(0x48 | extension, 0x8b,
	     (emission->bytes[instruction->modrm_at] & ~MODRM_REG_BITS) | RCX << 3);
	emit_bytes(emission->bytes + instruction->modrm_at + 1,
		   instruction->length - instruction->modrm_at - 1);
}

static void emit_save_state(const struct emission *emission)
{
	if (emission->probing->has_saved_flags)
		emit_store(RAX, AREA_RAX);
	else
		emit_save_flags();
}

/* Follows a short jump that is taken if the branch is not, and fills in its distance. */
static void emit_both_ways(const struct emission *emission)
{
	uint64_t site = probes_branch_site(emission->probing, false);
	uint8_t *taken = code_cache.at;
	probes_branch(site, ROUTINE_TAKEN);
	emit_exit(describe_exit(emission, EXIT_BRANCH), ALWAYS);
	taken[-1] = code_cache.at - taken;
	probes_branch(site, ROUTINE_NOT_TAKEN);
}

static void emit_branch(const struct emission *emission)
{
	const struct instruction *instruction = emission->instruction;
	if (instruction->kind == COUNTED_BRANCH) {
		emit_bytes(emission->bytes, instruction->length - 1);
		EMIT(2, 0xeb, 0); /* loop 1f; jmp not_taken; 1: */
		emit_both_ways(emission);
	} else if (recorder.settings.simulates_branches) {
		EMIT(0x70 + (instruction->detail ^ 1), 0); /* jncc not_taken */
		emit_both_ways(emission);
	} else {
		emit_exit(describe_exit(emission, EXIT_BRANCH), instruction->detail);
	}
}

/* All but the jump. */
static struct exit emit_start_of_transfer(const struct emission *emission, enum exit_kind kind)
{
	const struct instruction *instruction = emission->instruction;
	struct exit description = describe_exit(emission, kind);
	description.extra = instruction->detail;
	if (instruction->is_indirect)
		emit_load_target(emission);
	if (kind == EXIT_CALL && !instruction->is_indirect &&
	    description.target == exit_next_pc(&description)) {
		/* A call of the next instruction only asks where it is: push 2(%rip), past a short
		 * jump. */
		EMIT(0xff, 0x35, 2, 0, 0, 0, 0xeb, 8);
		emit_u64(description.target);
		description.kind = EXIT_ON;
	} else if (kind == EXIT_CALL) {
		/* A stack that overflows must fault here, where the program's state is known. */
		EMIT(0x48, 0x89, 0x44, 0x24, 0xf8); /* mov %rax, -8(%rsp) */
	}
	probes_after(emission->probing);
	if (instruction->is_indirect) {
		emit_save_state(emission);
		probes_branch(probes_branch_site(emission->probing, true), ROUTINE_INDIRECT);
	}
	return description;
}

static enum spill emit_transfer(const struct emission *emission, enum exit_kind kind)
{
	emit_exit(emit_start_of_transfer(emission, kind), ALWAYS);
	return emission->instruction->is_indirect ? SPILL_RCX : SPILL_NONE;
}

static void emit_load_return_address(void)
{
	emit_store(RCX, AREA_RCX);
	EMIT(0x48, 0x8b, 0x0c, 0x24); /* mov (%rsp), %rcx */
}

static void emit_return(const struct emission *emission)
{
	struct exit *exit = add_exit(describe_exit(emission, EXIT_RETURN));
	exit->counter = add_counter(emission, COUNTER_RUN);
	emit_load_return_address();
	emit_save_state(emission);
	if (!emission->trace->is_bare || !emission->trace->head)
		emit_count(exit->counter, exit_length(exit), false);
	probes_count_accesses(exit, false);
	call_stubs_return(exit);
}

static enum spill emit_instruction(const struct emission *emission)
{
	static const uint8_t exits[] = {
		[SYSTEM_CALL] = EXIT_SYSTEM_CALL,	[CPU_QUERY] = EXIT_CPU_QUERY,
		[CLIENT_REQUEST] = EXIT_CLIENT_REQUEST, [UNKNOWN] = EXIT_UNKNOWN,
		[UNSUPPORTED] = EXIT_UNSUPPORTED,	[USES_GS] = EXIT_USES_GS,
	};
	const struct instruction *instruction = emission->instruction;
	switch (instruction->kind) {
	case PLAIN: {
		enum spill spill = emit_plain(emission);
		probes_after(emission->probing);
		return spill;
	}
	case REPEATS:
		if (emission->trace->is_bare)
			return emit_plain(emission);
		emit_repeats(emission);
		if (recorder.event_slots)
			emit_exit_to_dispatcher(emission, EXIT_REPEATS);
		return SPILL_REPEATS;
	case BRANCH:
	case COUNTED_BRANCH:
		emit_branch(emission);
		return SPILL_NONE;
	case TRANSACTION:
		EMIT(0xb8, 0, 0, 0, 0); /* mov $0, %eax: aborted, and no use in trying again */
		return emit_transfer(emission, EXIT_JUMP);
	case JUMP:
		return emit_transfer(emission, EXIT_JUMP);
	case CALL:
		return emit_transfer(emission, EXIT_CALL);
	case RETURN:
		emit_return(emission);
		return SPILL_RCX;
	default:
		emit_exit_to_dispatcher(emission, exits[instruction->kind]);
		return SPILL_NONE;
	}
}

/* Compares `size` bytes with what they were, leaving the flags alone. */
static void emit_comparison(const struct draft *draft, size_t start, size_t size,
			    const void *if_changed)
{
	static const uint8_t loads[][3] = {
		[1] = { 0x0f, 0xb6, 0x88 }, /* movzbl start(%rax), %ecx */
		[2] = { 0x0f, 0xb7, 0x88 }, /* movzwl */
		[4] = { 0x40, 0x8b, 0x88 }, /* mov */
	};
	uint32_t expected = 0;
	memcpy(&expected, draft->bytes + start, size);
	emit_bytes(loads[size], sizeof(loads[size]));
	emit_u32(start);
	EMIT(0x8d, 0x89); /* lea -expected(%rcx), %ecx */
	emit_u32(-expected);
	EMIT(0xe3, 5); /* jrcxz past the jump */
	emit_jump(if_changed);
}

static void emit_check(struct trace *trace, const struct draft *draft)
{
	struct exit *stale =
		exit_new((struct exit){ .trace = arena_reference(trace), .kind = EXIT_STALE });
	code_cache_switch_half();
	const uint8_t *if_changed = code_cache.at;
	emit_load(RAX, AREA_RAX);
	emit_load(RCX, AREA_RCX);
	emit_jump(code_at(stale->thunk));
	code_cache_switch_half();

	emit_store(RAX, AREA_RAX);
	emit_store(RCX, AREA_RCX);
	emit_load_constant(RAX, draft->pc);
	/* Each load is aligned, since the program may have the processor check that. */
	for (size_t start = 0, width; start < draft->size; start += width) {
		for (width = 4; (draft->pc + start) % width || start + width > draft->size;)
			width /= 2;
		emit_comparison(draft, start, width, if_changed);
	}
	emit_load(RAX, AREA_RAX);
	emit_load(RCX, AREA_RCX);
}

/* Every loop passes the start of a trace, so a thread that spins still lets the others run. */
static void emit_countdown(struct trace *trace)
{
	struct exit *over =
		exit_new((struct exit){ .trace = arena_reference(trace), .kind = EXIT_TURN });
	if (!trace->needs_flags) {
		emit_on_area(0xff, 1, AREA_TURN); /* decq %gs:turn */
		emit_conditional_jump(IF_EQUAL, code_at(over->thunk));
		return;
	}
	emit_store(RCX, AREA_RCX);
	emit_load(RCX, AREA_TURN);
	EMIT(0x48, 0x8d, 0x49, 0xff); /* lea -1(%rcx), %rcx */
	emit_store(RCX, AREA_TURN);
	EMIT(0xe3, 2, 0xeb, 0); /* jrcxz 1f; jmp 2f; 1: */
	uint8_t *run_out = code_cache.at;
	emit_load(RCX, AREA_RCX);
	emit_jump(code_at(over->thunk));
	run_out[-1] = code_cache.at - run_out; /* 2: */
	emit_load(RCX, AREA_RCX);
}

static void turn_to(struct emission *emission, size_t index)
{
	emission->index = index;
	emission->instruction = &emission->draft->instructions[index];
	emission->bytes = emission->draft->bytes + emission->instruction->start;
}

static void emit_steps(struct emission *emission, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		turn_to(emission, i);
		const uint8_t *start = code_cache.at;
		probes_before(emission->probing, i);
		emission->trace->steps[i].spill = emit_instruction(emission);
		emission->trace->steps[i].host_length = code_cache.at - start;
	}
}

void trace_emit(struct trace *trace, const struct draft *draft)
{
	trace->host = code_offset(code_cache.at);
	if (recorder.settings.orders_threads)
		emit_countdown(trace);
	if (draft->region.may_change)
		emit_check(trace, draft);
	trace->check_size = code_offset(code_cache.at) - trace->host;
	struct probing probing = { 0 };
	struct emission emission = { trace, .draft = draft, .probing = &probing };
	probes_start(&probing, trace, draft, NULL, NULL);
	emit_steps(&emission, draft->count);
	if (emission.instruction && emission.instruction->kind < JUMP)
		emit_exit(describe_going_on(&emission), ALWAYS);
}

/* What is not the expected return is left to a trace that starts with the instruction. */
static void emit_inlined_return(const struct emission *emission, const struct piece *piece)
{
	struct exit description = describe_exit(emission, EXIT_ON);
	description.executed--;
	description.next = emission->instruction->start;
	description.target = exit_next_pc(&description);
	description.is_indirect = false;
	if (piece->return_is_certain) {
		inlined_calls_return_unchecked(piece, exit_new(description));
		return;
	}
	emit_load_return_address();
	inlined_calls_return(piece, exit_new(description));
}

/* Leaves if it is not taken. */
static void emit_reversed_branch(const struct emission *emission)
{
	uint64_t site = probes_branch_site(emission->probing, false);
	if (!site) {
		emit_exit(describe_going_on(emission), emission->instruction->detail ^ 1);
		return;
	}
	EMIT(0x70 + emission->instruction->detail, 0); /* jcc 1f */
	uint8_t *not_taken = code_cache.at;
	probes_branch(site, ROUTINE_NOT_TAKEN);
	emit_exit(describe_going_on(emission), ALWAYS);
	not_taken[-1] = code_cache.at - not_taken; /* 1: */
	probes_branch(site, ROUTINE_TAKEN);
}

static enum spill emit_end_of_piece(const struct emission *emission, const struct piece *piece)
{
	const struct instruction *instruction = emission->instruction;
	if (piece->passage == PASSAGE_CALL) {
		inlined_calls_enter(exit_new(emit_start_of_transfer(emission, EXIT_CALL)),
				    piece->next);
		return instruction->is_indirect ? SPILL_RCX : SPILL_NONE;
	}
	if (piece->passage == PASSAGE_RETURN) {
		emit_inlined_return(emission, piece);
		return SPILL_RCX;
	}
	if (instruction->kind == BRANCH && piece->takes_branch) {
		emit_reversed_branch(emission);
		if (piece->passage == PASSAGE_NONE)
			emit_exit(describe_exit(emission, EXIT_BRANCH), ALWAYS);
		return SPILL_NONE;
	}
	if (instruction->kind == JUMP && piece->passage == PASSAGE_JUMP)
		return SPILL_NONE;
	enum spill spill = emit_instruction(emission);
	if (instruction->kind < JUMP && piece->passage == PASSAGE_NONE)
		emit_exit(describe_going_on(emission), ALWAYS);
	return spill;
}

struct exit *trace_emit_piece(struct trace *copy, const struct draft *draft,
			      const struct piece *piece)
{
	copy->host = code_offset(code_cache.at);
	struct emission emission = { copy, .draft = draft, .probing = piece->probing };
	size_t last = copy->count - 1;
	emit_steps(&emission, last);
	turn_to(&emission, last);
	const uint8_t *start = code_cache.at;
	probes_before(emission.probing, last);
	copy->steps[last].spill = emit_end_of_piece(&emission, piece);
	copy->steps[last].host_length = code_cache.at - start;
	return arena_pointer(copy->last_exit);
}
