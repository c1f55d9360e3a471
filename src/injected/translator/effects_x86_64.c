#include "injected/translator/effects.h"

#include <Zydis/Zydis.h>

#include "injected/translator/code_cache.h"

static uint8_t number_of(ZydisRegister name)
{
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
	return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
		       ? whole - ZYDIS_REGISTER_RAX
		       : NO_REGISTER;
}

static uint16_t bit_of(ZydisRegister name)
{
	return number_of(name) == NO_REGISTER ? 0 : 1 << number_of(name);
}

static void add_register(const ZydisDecodedInstruction *is, const ZydisDecodedOperand *operand,
			 struct effects *effects)
{
	/* These keep the old value for a source of 0, though no manual promises it. */
	bool may_keep = is->mnemonic == ZYDIS_MNEMONIC_BSF || is->mnemonic == ZYDIS_MNEMONIC_BSR ||
			is->meta.category == ZYDIS_CATEGORY_SYSTEM;
	if (operand->actions != ZYDIS_OPERAND_ACTION_WRITE || operand->size < 32 || may_keep)
		effects->registers_needed |= bit_of(operand->reg.value);
	if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
		effects->registers_written |= bit_of(operand->reg.value);
}

static bool touches_memory(const ZydisDecodedInstruction *is, const ZydisDecodedOperand *operand)
{
	switch (is->meta.category) {
	case ZYDIS_CATEGORY_NOP:
	case ZYDIS_CATEGORY_WIDENOP:
	case ZYDIS_CATEGORY_PREFETCH:
	case ZYDIS_CATEGORY_PREFETCHWT1:
	case ZYDIS_CATEGORY_CLDEMOTE:
	case ZYDIS_CATEGORY_CLFLUSHOPT:
	case ZYDIS_CATEGORY_CLWB:
	case ZYDIS_CATEGORY_MPX:
		return false;
	default:
		return is->mnemonic != ZYDIS_MNEMONIC_CLFLUSH && operand->actions &&
		       (operand->mem.type == ZYDIS_MEMOP_TYPE_MEM ||
			operand->mem.type == ZYDIS_MEMOP_TYPE_VSIB);
	}
}

static void add_access(struct effects *effects, struct access access, bool is_in_fs)
{
	if (effects->access_count == MAX_ACCESSES)
		return;
	/* Reads come first. */
	size_t at = effects->access_count++;
	for (; at && !access.is_write && effects->accesses[at - 1].is_write; at--)
		effects->accesses[at] = effects->accesses[at - 1];
	effects->accesses[at] = access;
	uint8_t moved = effects->accesses_in_fs >> at << at;
	effects->accesses_in_fs = (effects->accesses_in_fs ^ moved) | moved << 1 | is_in_fs << at;
}

static unsigned width_of(ZydisRegister name)
{
	return ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, name) / 8;
}

static void describe_lanes(const ZydisDecodedInstruction *is, const ZydisDecodedOperand *operands,
			   const ZydisDecodedOperand *memory, struct effects *effects)
{
	struct lanes *lanes = &effects->lanes;
	lanes->is_avx512 = is->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX;
	lanes->index_size = is->opcode & 1 ? 8 : 4;
	lanes->mask =
		lanes->is_avx512 ? is->raw.evex.aaa : ZydisRegisterGetId(operands[2].reg.value);
	ZydisRegister data = operands[memory == operands ? 2 : 0].reg.value;
	unsigned indices = width_of(memory->mem.index) / lanes->index_size;
	unsigned elements = width_of(data) / (memory->size / 8 ?: 4);
	lanes->count = indices < elements ? indices : elements;
}

/* As in Callgrind, changing memory in place is one write, and with a lock also a read. */
static void add_memory(const ZydisDecodedInstruction *is, const ZydisDecodedOperand *operand,
		       uint64_t end, struct effects *effects)
{
	const ZydisDecodedOperandMem *memory = &operand->mem;
	unsigned size = operand->size / 8 ?: 1;
	struct access access = {
		memory->disp.value,
		number_of(memory->base),
		memory->type == ZYDIS_MEMOP_TYPE_VSIB ? ZydisRegisterGetId(memory->index)
						      : number_of(memory->index),
		memory->scale ?: 1,
		size < MAX_ACCESS_SIZE ? size : MAX_ACCESS_SIZE,
		.is_write = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE,
	};
	if (memory->base == ZYDIS_REGISTER_RIP || memory->base == ZYDIS_REGISTER_EIP)
		access.displacement += (int64_t)end;
	if (is->mnemonic == ZYDIS_MNEMONIC_XLAT)
		access.index = NO_REGISTER;
	access.is_push_or_pop =
		operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN && access.base == RSP;
	if (access.is_push_or_pop)
		access.displacement = access.is_write ? -(int64_t)size : 0;
	bool is_in_fs = memory->segment == ZYDIS_REGISTER_FS;
	effects->is_locked =
		is->attributes & ZYDIS_ATTRIB_HAS_LOCK || is->mnemonic == ZYDIS_MNEMONIC_XCHG;
	add_access(effects, access, is_in_fs);
	access.is_write = false;
	if (effects->is_locked && is->mnemonic != ZYDIS_MNEMONIC_CMPXCHG &&
	    is->mnemonic != ZYDIS_MNEMONIC_CMPXCHG8B && is->mnemonic != ZYDIS_MNEMONIC_CMPXCHG16B)
		add_access(effects, access, is_in_fs);
}

/* How many there will be is not known beforehand, so the dispatcher simulates them. */
static void describe_iteration(struct effects *effects)
{
	for (size_t i = 0; i < effects->access_count; i++) {
		const struct access *access = &effects->accesses[i];
		effects->iteration.size = access->size;
		effects->iteration.reads_source |= access->base == RSI;
		effects->iteration.reads_target |= access->base == RDI && !access->is_write;
		effects->iteration.writes_target |= access->is_write;
	}
	effects->access_count = 0;
}

static enum operation operation_of(ZydisMnemonic mnemonic)
{
	switch (mnemonic) {
	case ZYDIS_MNEMONIC_MOV:
	case ZYDIS_MNEMONIC_MOVZX:
	case ZYDIS_MNEMONIC_MOVSX:
	case ZYDIS_MNEMONIC_MOVSXD:
	case ZYDIS_MNEMONIC_CDQE:
	case ZYDIS_MNEMONIC_AND: /* these two keep a part of the value */
	case ZYDIS_MNEMONIC_SHR:
		return OPERATION_MOVE;
	case ZYDIS_MNEMONIC_CMP:
	case ZYDIS_MNEMONIC_TEST:
	case ZYDIS_MNEMONIC_BT:
		return OPERATION_COMPARE;
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_SUB:
	case ZYDIS_MNEMONIC_INC:
	case ZYDIS_MNEMONIC_DEC:
	case ZYDIS_MNEMONIC_LEA:
	case ZYDIS_MNEMONIC_XADD:
		return OPERATION_ADD;
	case ZYDIS_MNEMONIC_XCHG:
		return OPERATION_EXCHANGE;
	case ZYDIS_MNEMONIC_CMPXCHG:
		return OPERATION_COMPARE_EXCHANGE;
	default:
		return OPERATION_OTHER;
	}
}

void effects_describe(const ZydisDecodedInstruction *is, const ZydisDecodedOperand *operands,
		      uint64_t end, struct effects *effects)
{
	const ZydisAccessedFlags *flags = is->cpu_flags;
	effects->operation = operation_of(is->mnemonic);
	effects->reads_flags = flags->tested;
	effects->reads_only_zero_flag = flags->tested == ZYDIS_CPUFLAG_ZF;
	effects->writes_flags = flags->modified | flags->set_0 | flags->set_1 | flags->undefined;
	for (const ZydisDecodedOperand *operand = operands; operand < operands + is->operand_count;
	     operand++) {
		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
			add_register(is, operand, effects);
		if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
			continue;
		effects->registers_needed |= bit_of(operand->mem.base) | bit_of(operand->mem.index);
		if (!touches_memory(is, operand))
			continue;
		add_memory(is, operand, end, effects);
		if (operand->mem.type == ZYDIS_MEMOP_TYPE_VSIB)
			describe_lanes(is, operands, operand, effects);
	}
	if (is->meta.category == ZYDIS_CATEGORY_STRINGOP &&
	    is->attributes &
		    (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE))
		describe_iteration(effects);
}

void effects_add_plt(struct effects *effects, uint64_t stub, uint64_t slot)
{
	effects->plt_stub = stub;
	add_access(effects,
		   (struct access){ (int64_t)slot, NO_REGISTER, NO_REGISTER, .size = sizeof(slot) },
		   false);
}
