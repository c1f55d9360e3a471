#include "symbols/frame_guess.h"

#include <Zydis/Zydis.h>
#include <string.h>

#include "unwind/code.h"

#define MAX_INSTRUCTIONS 16384
#define MAX_PENDING_PATHS 1024
#define MAX_PUSHES 16
#define GENERAL_REGISTER_COUNT 16
#define CALL_ALIGNMENT 16
#define MAX_DISTANCE_TO_START 16384
#define MAX_STARTS_TRIED 1024
#define MAX_CASES 512
#define MAX_START_UP_INSTRUCTIONS 64
#define MAX_PROLOGUE_SIZE 64
#define MAX_FUNCTION_SIZE (256 << 10)

/* The first value of the stack pointer or frame pointer, plus an offset. */
struct stack_value {
	int64_t offset;
	uint8_t base; /* REGISTER_COUNT if the value is unknown */
};

static const struct stack_value unknown_value = { .base = REGISTER_COUNT };

static const ZydisRegister callee_saved_names[CALLEE_SAVED_COUNT] = {
	ZYDIS_REGISTER_RBP, ZYDIS_REGISTER_RBX, ZYDIS_REGISTER_R12,
	ZYDIS_REGISTER_R13, ZYDIS_REGISTER_R14, ZYDIS_REGISTER_R15,
};

struct path {
	uint64_t address;
	struct stack_value sp;
	struct stack_value fp;
	struct stack_value restored_from[CALLEE_SAVED_COUNT];
	struct stack_value saved_in[CALLEE_SAVED_COUNT]; /* where each was first pushed */
	struct stack_value pushes[MAX_PUSHES];		 /* slots that were filled on this path */
	unsigned push_count;
	bool may_have_run_on; /* it met padding or a prologue, as at the start of a function */
	struct stack_value loaded_from[GENERAL_REGISTER_COUNT];
	struct stack_value sp_at_call; /* the highest at which it passed a call */
	uint64_t last_address; /* that a "lea" took, which may be that of a switch's table */
	uint64_t last_bound;   /* that a "cmp" compared with */
};

struct search {
	const struct image_file *file;
	ZydisDecoder decoder;
	uint8_t code[4096];
	uint64_t code_start;
	size_t code_size;
	GHashTable *visited;
	unsigned instruction_count;
	GArray *pending; /* of paths */
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

enum path_end {
	PATH_GOES_ON,
	PATH_RETURNS,
	PATH_MAY_RETURN, /* by an indirect jump, which is a tail call or a switch statement */
	PATH_HALTS,
	PATH_FAILS
};

static bool decode(struct search *search, uint64_t address)
{
	uint64_t offset = address - search->code_start;
	if (offset >= search->code_size ||
	    search->code_size - offset < ZYDIS_MAX_INSTRUCTION_LENGTH) {
		search->code_start = address;
		search->code_size =
			image_file_read(search->file, address, search->code, sizeof(search->code));
		offset = 0;
	}
	return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&search->decoder, search->code + offset,
						   search->code_size - offset, &search->instruction,
						   search->operands));
}

static ZydisRegister whole_register(const ZydisDecodedOperand *operand)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
		return ZYDIS_REGISTER_NONE;
	return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value);
}

static struct stack_value *tracked(struct path *path, ZydisRegister name)
{
	if (name == ZYDIS_REGISTER_RSP)
		return &path->sp;
	return name == ZYDIS_REGISTER_RBP ? &path->fp : NULL;
}

static struct stack_value register_plus(struct path *path, ZydisRegister name, int64_t offset)
{
	const struct stack_value *value = tracked(path, name);
	return value ? (struct stack_value){ value->offset + offset, value->base } : unknown_value;
}

static struct stack_value operand_address(struct path *path, const ZydisDecodedOperand *operand)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.index != ZYDIS_REGISTER_NONE)
		return unknown_value;
	return register_plus(path, operand->mem.base, operand->mem.disp.value);
}

static bool was_pushed(const struct path *path, struct stack_value slot)
{
	for (unsigned i = 0; i < path->push_count; i++) {
		if (path->pushes[i].base == slot.base && path->pushes[i].offset == slot.offset)
			return true;
	}
	return false;
}

static void note_store(struct path *path, struct stack_value slot)
{
	if (path->push_count < MAX_PUSHES && slot.base != REGISTER_COUNT)
		path->pushes[path->push_count++] = slot;
}

static void push(struct path *path, ZydisRegister name)
{
	path->sp.offset -= WORD_SIZE;
	note_store(path, path->sp);
	for (unsigned i = 0; i < CALLEE_SAVED_COUNT; i++) {
		if (callee_saved_names[i] == name && path->saved_in[i].base == REGISTER_COUNT)
			path->saved_in[i] = path->sp;
	}
}

static struct stack_value *origin_of(struct path *path, ZydisRegister name)
{
	unsigned index = name - ZYDIS_REGISTER_RAX;
	return index < GENERAL_REGISTER_COUNT ? &path->loaded_from[index] : NULL;
}

static void note_load(struct path *path, ZydisRegister name, struct stack_value slot)
{
	for (unsigned i = 0; i < CALLEE_SAVED_COUNT; i++) {
		if (callee_saved_names[i] == name)
			path->restored_from[i] = was_pushed(path, slot) ? unknown_value : slot;
	}
	if (origin_of(path, name))
		*origin_of(path, name) = slot;
	if (tracked(path, name))
		*tracked(path, name) = unknown_value;
}

static void pop_into(struct path *path, ZydisRegister name)
{
	note_load(path, name, path->sp);
	path->sp.offset += WORD_SIZE;
}

static void forget_written_registers(const struct search *search, struct path *path)
{
	for (unsigned i = 0; i < search->instruction.operand_count; i++) {
		struct stack_value *value = tracked(path, whole_register(&search->operands[i]));
		if (value && (search->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
			*value = unknown_value;
	}
}

static void note_switch_operands(const struct search *search, struct path *path)
{
	const ZydisDecodedOperand *source = &search->operands[1];
	if (search->instruction.mnemonic == ZYDIS_MNEMONIC_LEA &&
	    source->mem.base == ZYDIS_REGISTER_RIP)
		path->last_address = path->address + source->mem.disp.value;
	if (search->instruction.mnemonic == ZYDIS_MNEMONIC_CMP &&
	    source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		path->last_bound = source->imm.value.u;
}

static void note_call(struct path *path)
{
	if (path->sp.base != path->sp_at_call.base || path->sp.offset > path->sp_at_call.offset)
		path->sp_at_call = path->sp;
}

static void follow_data(const struct search *search, struct path *path)
{
	ZydisMnemonic mnemonic = search->instruction.mnemonic;
	const ZydisDecodedOperand *target = &search->operands[0];
	const ZydisDecodedOperand *source = &search->operands[1];
	struct stack_value *written = tracked(path, whole_register(target));
	bool is_move = mnemonic == ZYDIS_MNEMONIC_MOV && target->size == 64;

	if (search->instruction.meta.category == ZYDIS_CATEGORY_PUSH ||
	    mnemonic == ZYDIS_MNEMONIC_PUSHFQ) {
		push(path, whole_register(target));
	} else if (search->instruction.meta.category == ZYDIS_CATEGORY_POP ||
		   mnemonic == ZYDIS_MNEMONIC_POPFQ) {
		pop_into(path, whole_register(target));
	} else if (mnemonic == ZYDIS_MNEMONIC_LEAVE) {
		path->sp = path->fp;
		pop_into(path, ZYDIS_REGISTER_RBP);
	} else if (is_move && source->type == ZYDIS_OPERAND_TYPE_MEMORY) {
		note_load(path, whole_register(target), operand_address(path, source));
	} else if (is_move && target->type == ZYDIS_OPERAND_TYPE_MEMORY) {
		note_store(path, operand_address(path, target));
	} else if (written && is_move) {
		*written = register_plus(path, whole_register(source), 0);
	} else if (written && mnemonic == ZYDIS_MNEMONIC_LEA) {
		*written = operand_address(path, source);
	} else if (written && source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
		   (mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_SUB)) {
		written->offset +=
			mnemonic == ZYDIS_MNEMONIC_ADD ? source->imm.value.s : -source->imm.value.s;
	} else {
		forget_written_registers(search, path);
	}
}

/* A path that ran on after "push; call abort" is a word off, and must not bar the way to a true
 * one. */
static void *visit_key(const struct path *path, uint64_t address)
{
	return GSIZE_TO_POINTER(address << 1 | (path->sp.offset / WORD_SIZE & 1));
}

static void branch_to(struct search *search, const struct path *path, uint64_t destination)
{
	if (search->pending->len == MAX_PENDING_PATHS ||
	    g_hash_table_contains(search->visited, visit_key(path, destination)))
		return;
	g_array_append_vals(search->pending, path, 1);
	g_array_index(search->pending, struct path, search->pending->len - 1).address = destination;
}

/* A table has addresses, or in position-independent code 32-bit distances from itself. */
static void branch_to_cases(struct search *search, const struct path *path, uint64_t table,
			    size_t entry_size)
{
	uint8_t entries[MAX_CASES * sizeof(uint64_t)];
	size_t count = MIN(path->last_bound, MAX_CASES - 1) + 1;
	count = image_file_read(search->file, table, entries, count * entry_size) / entry_size;
	for (size_t i = 0; i < count; i++) {
		int32_t distance;
		uint64_t destination;
		memcpy(&distance, entries + i * entry_size, sizeof(distance));
		if (entry_size == sizeof(destination))
			memcpy(&destination, entries + i * entry_size, sizeof(destination));
		else
			destination = table + distance;
		if (destination - path->address + MAX_FUNCTION_SIZE >
		    2 * (uint64_t)MAX_FUNCTION_SIZE)
			break;
		branch_to(search, path, destination);
	}
}

/* Compilers add a table's address to its entry just before the jump: "add %rdx,%rax; jmp *%rax". */
static bool ends_relative_switch(const struct search *search, const struct path *path)
{
	uint8_t add[3];
	uint64_t address = path->address - search->instruction.length - sizeof(add);
	unsigned target = whole_register(&search->operands[0]) - ZYDIS_REGISTER_RAX;
	return image_file_read(search->file, address, add, sizeof(add)) == sizeof(add) &&
	       (add[0] & 0xfa) == 0x48 && add[1] == 0x01 && add[2] >> 6 == 3 &&
	       ((add[0] & 1U) << 3 | (add[2] & 7)) == target;
}

static enum path_end follow_indirect_jump(struct search *search, struct path *path)
{
	const ZydisDecodedOperand *target = &search->operands[0];
	/* A path that began after the table was named goes on with the case that comes next. */
	if (ends_relative_switch(search, path)) {
		branch_to_cases(search, path, path->last_address, sizeof(int32_t));
		note_call(path);
		return PATH_GOES_ON;
	}
	if (target->type == ZYDIS_OPERAND_TYPE_MEMORY && target->mem.base == ZYDIS_REGISTER_NONE &&
	    target->mem.scale == WORD_SIZE)
		branch_to_cases(search, path, target->mem.disp.value, WORD_SIZE);
	/* A jump through the GOT is a tail call. */
	if (target->type == ZYDIS_OPERAND_TYPE_MEMORY && target->mem.base == ZYDIS_REGISTER_RIP)
		return PATH_RETURNS;
	/* Code that switches stacks pops its return address and jumps there. */
	const struct stack_value *slot = origin_of(path, whole_register(target));
	if (slot && slot->base == path->sp.base && slot->offset + WORD_SIZE == path->sp.offset)
		path->sp = *slot;
	return PATH_MAY_RETURN;
}

static enum path_end follow_jump(struct search *search, struct path *path)
{
	const ZydisDecodedOperand *target = &search->operands[0];
	if (target->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return follow_indirect_jump(search, path);
	uint64_t destination = path->address + target->imm.value.u;
	if (search->instruction.meta.category == ZYDIS_CATEGORY_UNCOND_BR)
		path->address = destination;
	else
		branch_to(search, path, destination);
	return PATH_GOES_ON;
}

static enum path_end follow_instruction(struct search *search, struct path *path)
{
	if (search->instruction_count++ >= MAX_INSTRUCTIONS ||
	    !g_hash_table_add(search->visited, visit_key(path, path->address)) ||
	    !decode(search, path->address))
		return PATH_FAILS;
	path->address += search->instruction.length;

	ZydisMnemonic mnemonic = search->instruction.mnemonic;
	if (mnemonic == ZYDIS_MNEMONIC_HLT)
		return PATH_HALTS;
	if (mnemonic == ZYDIS_MNEMONIC_UD2 || mnemonic == ZYDIS_MNEMONIC_INT3)
		return PATH_FAILS;
	switch (search->instruction.meta.category) {
	case ZYDIS_CATEGORY_RET:
		return PATH_RETURNS;
	case ZYDIS_CATEGORY_CALL:
		note_call(path);
		return PATH_GOES_ON;
	case ZYDIS_CATEGORY_COND_BR:
	case ZYDIS_CATEGORY_UNCOND_BR:
		return follow_jump(search, path);
	default:
		note_switch_operands(search, path);
		follow_data(search, path);
		path->may_have_run_on |= mnemonic == ZYDIS_MNEMONIC_NOP ||
					 mnemonic == ZYDIS_MNEMONIC_ENDBR64 || path->sp.offset < 0;
		return PATH_GOES_ON;
	}
}

static bool rule_from_return(const struct path *path, bool is_return, struct unwind_rule *rule)
{
	int64_t cfa_offset = path->sp.offset + WORD_SIZE;
	if (path->sp.base == REGISTER_COUNT || cfa_offset <= 0 || cfa_offset > INT32_MAX)
		return false;
	/*
	 * After a call that never returns, the path runs on into the next function and finds no
	 * frame. Compilers make no call without one, but hand-written assembly does.
	 */
	if (is_return && path->sp.base == REGISTER_SP && cfa_offset == WORD_SIZE &&
	    path->may_have_run_on)
		return false;
	*rule = (struct unwind_rule){
		.kind = RULE_PLAIN,
		.cfa_register = path->sp.base,
		.cfa_offset = (int32_t)cfa_offset,
	};
	for (unsigned i = 0; i < CALLEE_SAVED_COUNT; i++) {
		int64_t words = (path->restored_from[i].offset - cfa_offset) / WORD_SIZE;
		if (path->restored_from[i].base == path->sp.base && words < 0 && words >= INT8_MIN)
			rule->saved[i] = (int8_t)words;
	}
	return true;
}

static struct path start_search(struct search *search, uint64_t address)
{
	g_hash_table_remove_all(search->visited);
	g_array_set_size(search->pending, 0);
	struct path first = { .address = address,
			      .sp.base = REGISTER_SP,
			      .fp.base = REGISTER_FP,
			      .sp_at_call = unknown_value,
			      .last_bound = MAX_CASES };
	for (unsigned i = 0; i < CALLEE_SAVED_COUNT; i++)
		first.restored_from[i] = first.saved_in[i] = unknown_value;
	for (unsigned i = 0; i < GENERAL_REGISTER_COUNT; i++)
		first.loaded_from[i] = unknown_value;
	return first;
}

static bool take_pending(struct search *search, struct path *path)
{
	if (!search->pending->len)
		return false;
	*path = g_array_index(search->pending, struct path, search->pending->len - 1);
	g_array_set_size(search->pending, search->pending->len - 1);
	return true;
}

/*
 * A path that passes a call that never returns runs on into the next function, and leaves that with
 * the stack as it was at the call. A true call without a frame looks the same, but is rare.
 */
static bool is_doubtful(const struct path *path)
{
	return path->sp_at_call.base == path->sp.base && path->sp.offset <= path->sp_at_call.offset;
}

/* `doubtful` gets the first rule that stands only if nothing else tells. */
static struct unwind_rule guess_from_return(struct search *search, uint64_t address, bool is_return,
					    struct unwind_rule *doubtful)
{
	struct path path = start_search(search, address);
	if (is_return)
		note_call(&path);
	do {
		enum path_end end = PATH_GOES_ON;
		while (end == PATH_GOES_ON)
			end = follow_instruction(search, &path);
		struct unwind_rule rule;
		/* An indirect jump after the frame has been taken down is no switch. */
		bool is_sure =
			!is_doubtful(&path) &&
			(end == PATH_RETURNS || (end == PATH_MAY_RETURN && path.sp.offset > 0));
		if (is_sure && rule_from_return(&path, is_return, &rule))
			return rule;
		if ((end == PATH_RETURNS || (end == PATH_MAY_RETURN && !is_return)) &&
		    doubtful->kind == RULE_NONE)
			rule_from_return(&path, is_return, doubtful);
		/* Start-up code has nowhere to return to, and by custom ends in "hlt". */
		if (end == PATH_HALTS && is_return && path.address - address < 32)
			return (struct unwind_rule){ .kind = RULE_ENTRY };
	} while (take_pending(search, &path));
	return (struct unwind_rule){ .kind = RULE_NONE };
}

static bool rule_from_start(const struct path *path, bool is_return, struct unwind_rule *rule)
{
	/* A start in mid-function shows itself: no frame gets built, or a call is misaligned. */
	int64_t cfa_offset = WORD_SIZE - path->sp.offset;
	if (path->sp.base != REGISTER_SP || cfa_offset <= WORD_SIZE || cfa_offset > INT32_MAX ||
	    (is_return && cfa_offset % CALL_ALIGNMENT))
		return false;
	*rule = (struct unwind_rule){
		.kind = RULE_PLAIN,
		.cfa_register = REGISTER_SP,
		.cfa_offset = (int32_t)cfa_offset,
	};
	for (unsigned i = 0; i < CALLEE_SAVED_COUNT; i++) {
		int64_t words = path->saved_in[i].offset / WORD_SIZE - 1;
		if (path->saved_in[i].base == REGISTER_SP && words < 0 && words >= INT8_MIN)
			rule->saved[i] = (int8_t)words;
	}
	return true;
}

static bool find_path(struct search *search, uint64_t start, uint64_t address, bool is_return,
		      struct path *path)
{
	*path = start_search(search, start);
	do {
		/* A branch may lead straight there. */
		if (path->address == address && !is_return)
			return true;
		while (path->address >= start && follow_instruction(search, path) == PATH_GOES_ON) {
			if (path->address == address &&
			    (!is_return ||
			     search->instruction.meta.category == ZYDIS_CATEGORY_CALL))
				return true;
		}
	} while (take_pending(search, path));
	return false;
}

static bool try_start(struct search *search, uint64_t start, uint64_t address, bool is_return,
		      struct unwind_rule *rule)
{
	struct path path;
	return find_path(search, start, address, is_return, &path) &&
	       rule_from_start(&path, is_return, rule);
}

/* Whether the code at `start` begins a frame, and leads straight on to `end`. */
static bool is_prologue(struct search *search, uint64_t start, uint64_t end)
{
	struct path path = start_search(search, start);
	while (path.address < end) {
		if (follow_instruction(search, &path) != PATH_GOES_ON ||
		    search->instruction.mnemonic == ZYDIS_MNEMONIC_NOP ||
		    search->instruction.meta.category == ZYDIS_CATEGORY_CALL ||
		    search->instruction.meta.category == ZYDIS_CATEGORY_UNCOND_BR)
			return false;
	}
	return path.address == end && path.sp.offset < 0;
}

/* Most places after a call or a jump are in mid-function, and following each would take long. */
static bool makes_frame_soon(struct search *search, uint64_t start)
{
	struct path path = start_search(search, start);
	unsigned count = search->instruction_count;
	while (path.address - start < MAX_PROLOGUE_SIZE && !path.sp.offset &&
	       follow_instruction(search, &path) == PATH_GOES_ON &&
	       search->instruction.meta.category != ZYDIS_CATEGORY_CALL)
		continue;
	search->instruction_count = count;
	return path.sp.base == REGISTER_SP && path.sp.offset < 0;
}

/* For a function that never returns: tries the places before it where it could have started. */
static struct unwind_rule guess_from_start(struct search *search, uint64_t address, bool is_return)
{
	struct unwind_rule rule = { .kind = RULE_NONE };
	const struct segment *segment = image_file_segment(search->file, address - 1);
	uint8_t before[MAX_DISTANCE_TO_START];
	size_t size = segment ? MIN(sizeof(before), address - segment->address) : 0;
	if (image_file_read(search->file, address - size, before, size) != size)
		return rule;
	search->instruction_count = 0;
	unsigned tried = 0;
	uint64_t found = 0;
	for (size_t distance = 1;
	     distance + CODE_PADDING_MAX_SIZE <= size && tried < MAX_STARTS_TRIED; distance++) {
		uint64_t start = address - distance;
		if (found && found - start > MAX_PROLOGUE_SIZE)
			break;
		if (!code_ends_function(before + size - distance - CODE_PADDING_MAX_SIZE) ||
		    !makes_frame_soon(search, start))
			continue;
		/* An instruction in a prologue can end as a function does: "mov %rax, %rbx". */
		if ((!found || is_prologue(search, start, found)) &&
		    try_start(search, start, address, is_return, &rule))
			found = start;
		tried++;
	}
	return rule;
}

static struct search *search_new(const struct image_file *file)
{
	struct search *search = g_new0(struct search, 1);
	search->file = file;
	search->visited = g_hash_table_new(NULL, NULL);
	search->pending = g_array_new(false, false, sizeof(struct path));
	ZydisDecoderInit(&search->decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return search;
}

static void search_free(struct search *search)
{
	g_hash_table_unref(search->visited);
	g_array_unref(search->pending);
	g_free(search);
}
AUTO_DEFINE(search)

struct unwind_rule frame_guess(const struct image_file *file, uint64_t address, bool is_return)
{
	AUTO(search) search = search_new(file);
	struct unwind_rule doubtful = { .kind = RULE_NONE };
	struct unwind_rule rule = guess_from_return(search, address, is_return, &doubtful);
	if (rule.kind == RULE_NONE)
		rule = guess_from_start(search, address, is_return);
	return rule.kind == RULE_NONE ? doubtful : rule;
}

/* A library's entry point may be any function, but none of those gives up its stack pointer. */
bool frame_guess_is_start_up(const struct image_file *file, uint64_t address, bool is_return)
{
	if (!file->entry || address - file->entry > MAX_START_UP_INSTRUCTIONS *
							    (uint64_t)ZYDIS_MAX_INSTRUCTION_LENGTH)
		return false;
	AUTO(search) search = search_new(file);
	struct path path = start_search(search, file->entry);
	bool is_on_path = false;
	for (unsigned i = 0; i < MAX_START_UP_INSTRUCTIONS; i++) {
		is_on_path |= !is_return && path.address == address;
		if (follow_instruction(search, &path) != PATH_GOES_ON)
			return false;
		if (search->instruction.meta.category == ZYDIS_CATEGORY_CALL)
			return (is_return ? path.address == address : is_on_path) &&
			       (path.sp.base != REGISTER_SP || path.sp.offset > 0) &&
			       path.fp.base != REGISTER_SP;
	}
	return false;
}

/* Negative unless the path has set up a frame pointer, and still knows its stack pointer. */
static int32_t distance_to_pointer(const struct path *path)
{
	int64_t distance = path->fp.offset - path->sp.offset;
	return path->fp.base == REGISTER_SP && path->sp.base == REGISTER_SP &&
			       distance == (int32_t)distance
		       ? (int32_t)distance
		       : -1;
}

/* The frame that a function has once it has first made room for its variables. */
static uint32_t extent_of_prologue(struct search *search, uint64_t start)
{
	struct path path = start_search(search, start);
	while (path.address - start < MAX_PROLOGUE_SIZE &&
	       follow_instruction(search, &path) == PATH_GOES_ON && !search->pending->len &&
	       search->instruction.meta.category != ZYDIS_CATEGORY_CALL) {
		if (search->instruction.mnemonic == ZYDIS_MNEMONIC_SUB &&
		    whole_register(&search->operands[0]) == ZYDIS_REGISTER_RSP)
			return MAX(distance_to_pointer(&path), 0);
	}
	return 0;
}

/* By alloca(), by aligning it, or in a loop that touches each page of a large frame. */
static bool moves_stack_freely(struct search *search, uint64_t start, uint64_t end)
{
	for (uint64_t address = start; address < end; address += search->instruction.length) {
		if (address - start > MAX_FUNCTION_SIZE || !decode(search, address))
			return true;
		ZydisMnemonic mnemonic = search->instruction.mnemonic;
		if (search->instruction.operand_count_visible != 2)
			continue;
		bool is_target = whole_register(&search->operands[0]) == ZYDIS_REGISTER_RSP;
		bool is_source = whole_register(&search->operands[1]) == ZYDIS_REGISTER_RSP;
		bool is_constant = search->operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
		if ((mnemonic == ZYDIS_MNEMONIC_CMP && (is_target || is_source)) ||
		    (is_target && mnemonic != ZYDIS_MNEMONIC_LEA &&
		     (!is_constant || mnemonic == ZYDIS_MNEMONIC_AND)))
			return true;
	}
	return false;
}

struct frame_extent frame_guess_extent(const struct image_file *file, uint64_t start, uint64_t end,
				       uint64_t address, bool is_return)
{
	AUTO(search) search = search_new(file);
	if (!end) {
		struct unwind_rule rule = guess_from_start(search, address, is_return);
		return (struct frame_extent){
			.below_pointer = MAX(rule.cfa_offset - 2 * WORD_SIZE, 0),
			.is_exact = rule.kind == RULE_PLAIN && rule.saved[CALLEE_SAVED_FP] == -2
		};
	}
	struct path path;
	if (!moves_stack_freely(search, start, end) &&
	    find_path(search, start, address, is_return, &path) && distance_to_pointer(&path) >= 0)
		return (struct frame_extent){ .below_pointer = distance_to_pointer(&path),
					      .is_exact = true };
	search->instruction_count = 0;
	return (struct frame_extent){ .below_pointer = extent_of_prologue(search, start) };
}
