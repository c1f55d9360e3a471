/* Arithmetic is followed only in %rsp and %rbp. The other registers change only by loads. */
#include <Zydis/Zydis.h>

#include "symbols/frame_step.h"

struct decoded {
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static bool decode(struct cursor code, struct decoded *decoded)
{
	ZydisDecoder decoder;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.at, cursor_left(&code),
						   &decoded->instruction, decoded->operands));
}

static ZydisRegister whole_register(const ZydisDecodedOperand *operand)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
		return ZYDIS_REGISTER_NONE;
	return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value);
}

/* NULL unless it is a general register. */
static struct path_value *content_of(struct path *path, ZydisRegister name)
{
	static const uint8_t numbers[] = {
		REGISTER_RAX, REGISTER_RCX, REGISTER_RDX, REGISTER_RBX, REGISTER_SP,  REGISTER_FP,
		REGISTER_RSI, REGISTER_RDI, REGISTER_R8,  REGISTER_R9,	REGISTER_R10, REGISTER_R11,
		REGISTER_R12, REGISTER_R13, REGISTER_R14, REGISTER_R15,
	};
	unsigned index = name - ZYDIS_REGISTER_RAX;
	return index < G_N_ELEMENTS(numbers) ? &path->registers[numbers[index]] : NULL;
}

static struct path_value *tracked(struct path *path, ZydisRegister name)
{
	return name == ZYDIS_REGISTER_RSP || name == ZYDIS_REGISTER_RBP ? content_of(path, name)
									: NULL;
}

static struct path_value register_plus(struct path *path, ZydisRegister name, int64_t offset)
{
	const struct path_value *value = tracked(path, name);
	return value && !value->is_loaded ? path_value_plus(*value, offset) : PATH_UNKNOWN;
}

static struct path_value operand_address(struct path *path, const ZydisDecodedOperand *operand)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.index != ZYDIS_REGISTER_NONE)
		return PATH_UNKNOWN;
	return register_plus(path, operand->mem.base, operand->mem.disp.value);
}

/* Of a scratch register, too little is followed to tell what it holds. */
static void store(struct path *path, struct path_value slot, ZydisRegister name)
{
	const struct path_value *value = content_of(path, name);
	bool is_followed =
		value && REGISTERS_PRESERVED & REGISTER_BIT((unsigned)(value - path->registers));
	path_store(path, slot, is_followed ? *value : PATH_UNKNOWN);
}

static void load(struct path *path, ZydisRegister name, struct path_value slot)
{
	if (content_of(path, name))
		*content_of(path, name) =
			name == ZYDIS_REGISTER_RSP ? PATH_UNKNOWN : path_load(path, slot);
}

static void push(struct path *path, ZydisRegister name)
{
	path->registers[REGISTER_SP] = register_plus(path, ZYDIS_REGISTER_RSP, -WORD_SIZE);
	store(path, path->registers[REGISTER_SP], name);
}

static void pop(struct path *path, ZydisRegister name)
{
	load(path, name, path->registers[REGISTER_SP]);
	path->registers[REGISTER_SP] = register_plus(path, ZYDIS_REGISTER_RSP, WORD_SIZE);
}

static void forget_written_registers(const struct decoded *decoded, struct path *path)
{
	for (unsigned i = 0; i < decoded->instruction.operand_count; i++) {
		struct path_value *value = tracked(path, whole_register(&decoded->operands[i]));
		if (value && (decoded->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
			*value = PATH_UNKNOWN;
	}
}

static void note_switch_operands(const struct decoded *decoded, struct path *path)
{
	const ZydisDecodedOperand *source = &decoded->operands[1];
	if (decoded->instruction.mnemonic == ZYDIS_MNEMONIC_LEA &&
	    source->mem.base == ZYDIS_REGISTER_RIP)
		path->table = path->address + source->mem.disp.value;
	if (decoded->instruction.mnemonic == ZYDIS_MNEMONIC_CMP &&
	    source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		path->last_case = source->imm.value.u;
}

static void follow_data(const struct decoded *decoded, struct path *path)
{
	ZydisMnemonic mnemonic = decoded->instruction.mnemonic;
	const ZydisDecodedOperand *target = &decoded->operands[0];
	const ZydisDecodedOperand *source = &decoded->operands[1];
	struct path_value *written = tracked(path, whole_register(target));
	bool is_move = mnemonic == ZYDIS_MNEMONIC_MOV && target->size == 64;

	if (decoded->instruction.meta.category == ZYDIS_CATEGORY_PUSH ||
	    mnemonic == ZYDIS_MNEMONIC_PUSHFQ) {
		push(path, whole_register(target));
	} else if (decoded->instruction.meta.category == ZYDIS_CATEGORY_POP ||
		   mnemonic == ZYDIS_MNEMONIC_POPFQ) {
		pop(path, whole_register(target));
	} else if (mnemonic == ZYDIS_MNEMONIC_LEAVE) {
		path->registers[REGISTER_SP] = register_plus(path, ZYDIS_REGISTER_RBP, 0);
		pop(path, ZYDIS_REGISTER_RBP);
	} else if (is_move && source->type == ZYDIS_OPERAND_TYPE_MEMORY) {
		load(path, whole_register(target), operand_address(path, source));
	} else if (is_move && target->type == ZYDIS_OPERAND_TYPE_MEMORY) {
		store(path, operand_address(path, target), whole_register(source));
	} else if (written && is_move) {
		*written = register_plus(path, whole_register(source), 0);
	} else if (written && mnemonic == ZYDIS_MNEMONIC_LEA) {
		*written = operand_address(path, source);
	} else if (written && source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
		   (mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_SUB)) {
		int64_t amount = source->imm.value.s;
		*written = path_value_plus(*written,
					   mnemonic == ZYDIS_MNEMONIC_ADD ? amount : -amount);
	} else {
		forget_written_registers(decoded, path);
	}
}

/* A table has addresses, or in position-independent code 32-bit distances from itself. */
static void fork_cases(struct path_search *search, const struct path *path, uint64_t table,
		       size_t entry_size)
{
	uint8_t bytes[PATH_MAX_CASES * sizeof(uint64_t)];
	size_t size = (MIN(path->last_case, PATH_MAX_CASES - 1) + 1) * entry_size;
	struct cursor entries =
		cursor_over(bytes, image_file_read(search->file, table, bytes, size));
	while (cursor_left(&entries) >= entry_size &&
	       path_search_fork_case(search, path,
				     entry_size == WORD_SIZE
					     ? cursor_u64(&entries)
					     : table + (int32_t)cursor_u32(&entries)))
		continue;
}

/* Compilers add a table's address to its entry just before the jump: "add %rdx,%rax; jmp *%rax". */
static bool ends_relative_switch(const struct path_search *search, const struct decoded *jump,
				 const struct path *path)
{
	uint8_t add[3];
	uint64_t address = path->address - jump->instruction.length - sizeof(add);
	unsigned target = whole_register(&jump->operands[0]) - ZYDIS_REGISTER_RAX;
	return image_file_read(search->file, address, add, sizeof(add)) == sizeof(add) &&
	       (add[0] & 0xfa) == 0x48 && add[1] == 0x01 && add[2] >> 6 == 3 &&
	       ((add[0] & 1U) << 3 | (add[2] & 7)) == target;
}

static enum step follow_indirect_jump(struct path_search *search, const struct decoded *jump,
				      struct path *path)
{
	const ZydisDecodedOperand *target = &jump->operands[0];
	/* A path that began after the table was named goes on with the case that comes next. */
	if (ends_relative_switch(search, jump, path)) {
		fork_cases(search, path, path->table, sizeof(int32_t));
		path_note_doubt(path);
		return STEP_JUMP;
	}
	if (target->type == ZYDIS_OPERAND_TYPE_MEMORY && target->mem.base == ZYDIS_REGISTER_NONE &&
	    target->mem.scale == WORD_SIZE)
		fork_cases(search, path, target->mem.disp.value, WORD_SIZE);
	/* A jump through the GOT is a tail call. */
	if (target->type == ZYDIS_OPERAND_TYPE_MEMORY && target->mem.base == ZYDIS_REGISTER_RIP)
		return STEP_RETURN;
	/* Code that switches stacks pops its return address and jumps there. */
	const struct path_value *popped = content_of(path, whole_register(target));
	struct path_value *sp = &path->registers[REGISTER_SP];
	if (popped && popped->is_loaded && popped->base == sp->base &&
	    popped->offset + WORD_SIZE == sp->offset)
		sp->offset = popped->offset;
	return STEP_MAY_RETURN;
}

static enum step follow_jump(struct path_search *search, const struct decoded *jump,
			     struct path *path)
{
	const ZydisDecodedOperand *target = &jump->operands[0];
	if (target->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return follow_indirect_jump(search, jump, path);
	uint64_t destination = path->address + target->imm.value.u;
	if (jump->instruction.meta.category == ZYDIS_CATEGORY_UNCOND_BR) {
		path->address = destination;
		return STEP_JUMP;
	}
	path_search_fork(search, path, destination);
	return STEP_PLAIN;
}

static enum step follow_plain(const struct decoded *decoded, struct path *path)
{
	ZydisMnemonic mnemonic = decoded->instruction.mnemonic;
	note_switch_operands(decoded, path);
	follow_data(decoded, path);
	path->may_have_run_on |= mnemonic == ZYDIS_MNEMONIC_NOP ||
				 mnemonic == ZYDIS_MNEMONIC_ENDBR64 ||
				 path->registers[REGISTER_SP].offset < 0;
	if (mnemonic == ZYDIS_MNEMONIC_SUB &&
	    whole_register(&decoded->operands[0]) == ZYDIS_REGISTER_RSP)
		return STEP_MAKES_ROOM;
	return mnemonic == ZYDIS_MNEMONIC_NOP ? STEP_PADDING : STEP_PLAIN;
}

enum step frame_step(struct path_search *search, struct path *path)
{
	struct decoded decoded;
	if (!decode(path_search_code(search, path->address), &decoded))
		return STEP_FAIL;
	path->address += decoded.instruction.length;

	ZydisMnemonic mnemonic = decoded.instruction.mnemonic;
	/* By custom, start-up code ends in this. */
	if (mnemonic == ZYDIS_MNEMONIC_HLT)
		return STEP_HALT;
	if (mnemonic == ZYDIS_MNEMONIC_UD2 || mnemonic == ZYDIS_MNEMONIC_INT3)
		return STEP_FAIL;
	switch (decoded.instruction.meta.category) {
	case ZYDIS_CATEGORY_RET:
		return STEP_RETURN;
	case ZYDIS_CATEGORY_CALL:
		path_pass_call(path);
		return STEP_CALL;
	case ZYDIS_CATEGORY_COND_BR:
	case ZYDIS_CATEGORY_UNCOND_BR:
		return follow_jump(search, &decoded, path);
	default:
		return follow_plain(&decoded, path);
	}
}

/* A path that ran on after "push; call abort" is a word off. */
bool frame_step_variant(const struct path *path)
{
	return path->registers[REGISTER_SP].offset / WORD_SIZE & 1;
}

bool frame_step_may_begin_frame(struct cursor code, uint64_t address)
{
	G_STATIC_ASSERT(CODE_PADDING_MAX_SIZE <= FRAME_STEP_LOOK_BACK);
	return code_ends_function(code.at - CODE_PADDING_MAX_SIZE);
}

bool frame_step_has_no_caller(const struct path *path)
{
	struct path_value sp = path->registers[REGISTER_SP];
	return (sp.base != REGISTER_SP || sp.offset > 0) &&
	       !path_value_is_on(path->registers[REGISTER_FP], REGISTER_SP);
}

bool frame_step_moves_stack_freely(struct cursor *code)
{
	struct decoded decoded;
	if (!decode(*code, &decoded))
		return true;
	cursor_bytes(code, decoded.instruction.length);
	if (decoded.instruction.operand_count_visible != 2)
		return false;
	ZydisMnemonic mnemonic = decoded.instruction.mnemonic;
	bool is_target = whole_register(&decoded.operands[0]) == ZYDIS_REGISTER_RSP;
	bool is_source = whole_register(&decoded.operands[1]) == ZYDIS_REGISTER_RSP;
	bool is_constant = decoded.operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
	return (mnemonic == ZYDIS_MNEMONIC_CMP && (is_target || is_source)) ||
	       (is_target && mnemonic != ZYDIS_MNEMONIC_LEA &&
		(!is_constant || mnemonic == ZYDIS_MNEMONIC_AND));
}
