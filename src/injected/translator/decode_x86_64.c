#include "injected/translator/decode.h"

#include <Zydis/Zydis.h>

#include "injected/shared/system.h"
#include "injected/translator/code_cache.h"
#include "injected/translator/cpu_x86_64.h"
#include "injected/translator/forms.h"
#include "injected/translator/plt_x86_64.h"
#include "injected/translator/recorder.h"

#define STATUS_FLAGS                                                                 \
	(ZYDIS_CPUFLAG_CF | ZYDIS_CPUFLAG_PF | ZYDIS_CPUFLAG_AF | ZYDIS_CPUFLAG_ZF | \
	 ZYDIS_CPUFLAG_SF | ZYDIS_CPUFLAG_OF)
#define THREE_BYTE_VEX 3

/* rol $3, $13, $61 and $51 of %rdi, then xchg %rbx, %rbx */
static const uint8_t client_request[] = { 0x48, 0xc1, 0xc7, 0x03, 0x48, 0xc1, 0xc7,
					  0x0d, 0x48, 0xc1, 0xc7, 0x3d, 0x48, 0xc1,
					  0xc7, 0x33, 0x48, 0x87, 0xdb };

static ZydisDecoder decoder;

struct decoded {
	ZydisDecoderContext context;
	ZydisDecodedInstruction is;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

void decode_start(void)
{
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	forms_start();
}

/* Most instructions are told apart without this, which costs as much again. */
static void decode_operands(struct decoded *decoded)
{
	ZydisDecoderDecodeOperands(&decoder, &decoded->context, &decoded->is, decoded->operands,
				   decoded->is.operand_count);
}

static bool uses_register(const struct decoded *decoded, ZydisRegister wanted)
{
	for (size_t i = 0; i < decoded->is.operand_count; i++) {
		const ZydisDecodedOperand *operand = &decoded->operands[i];
		bool is_register = operand->type == ZYDIS_OPERAND_TYPE_REGISTER;
		if ((is_register || operand->type == ZYDIS_OPERAND_TYPE_MEMORY) &&
		    ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64,
						     is_register ? operand->reg.value
								 : operand->mem.base) == wanted)
			return true;
	}
	return false;
}

static void describe_operand(struct decoded *decoded, uint64_t end, struct instruction *instruction)
{
	const ZydisDecodedInstruction *is = &decoded->is;
	instruction->has_short_addresses = is->address_width == 32;
	instruction->uses_fs = is->attributes & ZYDIS_ATTRIB_HAS_SEGMENT_FS;
	if (!(is->attributes & ZYDIS_ATTRIB_HAS_MODRM))
		return;
	instruction->modrm_at = is->raw.modrm.offset;
	instruction->extension_is_inverted = !(is->attributes & ZYDIS_ATTRIB_HAS_REX);
	if (is->attributes & ZYDIS_ATTRIB_HAS_REX)
		instruction->extension_at = is->raw.rex.offset + 1;
	else if (is->attributes & ZYDIS_ATTRIB_HAS_VEX && is->raw.vex.size == THREE_BYTE_VEX)
		instruction->extension_at = is->raw.vex.offset + 2;
	else if (is->attributes & ZYDIS_ATTRIB_HAS_XOP)
		instruction->extension_at = is->raw.xop.offset + 2;
	else if (is->attributes & ZYDIS_ATTRIB_HAS_EVEX)
		instruction->extension_at = is->raw.evex.offset + 2;

	instruction->is_relative_to_rip =
		is->raw.modrm.mod == 0 && is->raw.modrm.rm == 5 && is->raw.disp.size == 32;
	if (!instruction->is_relative_to_rip)
		return;
	instruction->address = end + is->raw.disp.value;
	if (instruction->has_short_addresses)
		instruction->address &= UINT32_MAX;
	decode_operands(decoded);
	static const uint8_t candidates[] = { RSI, RDI, RBX, RDX, RCX, RAX };
	size_t i = 0;
	while (i + 1 < LENGTH_OF(candidates) &&
	       uses_register(decoded, ZYDIS_REGISTER_RAX + candidates[i]))
		i++;
	instruction->free_register = candidates[i];
}

static enum instruction_kind describe_transfer(const ZydisDecodedInstruction *is, uint64_t end,
					       struct instruction *instruction)
{
	if (is->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
		return UNSUPPORTED;
	instruction->is_indirect = !is->raw.imm[0].is_relative;
	if (!instruction->is_indirect)
		instruction->address = end + is->raw.imm[0].value.s;
	switch (is->mnemonic) {
	case ZYDIS_MNEMONIC_RET:
		instruction->popped = is->raw.imm[0].value.u;
		return RETURN;
	case ZYDIS_MNEMONIC_CALL:
		return CALL;
	case ZYDIS_MNEMONIC_JMP:
		return JUMP;
	case ZYDIS_MNEMONIC_XBEGIN:
		return TRANSACTION;
	default:
		instruction->detail = is->opcode & 0x0f;
		return is->opcode >= 0xe0 ? COUNTED_BRANCH : BRANCH;
	}
}

static enum instruction_kind describe_query(const ZydisDecodedInstruction *is, enum query_kind kind,
					    bool is_ours, struct instruction *instruction)
{
	if (!is_ours)
		return PLAIN;
	instruction->query = (struct query){ kind, is->raw.modrm.rm | is->raw.rex.B << 3,
					     is->operand_width / 8 };
	return CPU_QUERY;
}

static enum instruction_kind classify(const ZydisDecodedInstruction *is, uint64_t end,
				      struct instruction *instruction)
{
	bool loads_gs = is->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT
				? is->opcode == 0x8e && is->raw.modrm.reg == 5
				: is->mnemonic == ZYDIS_MNEMONIC_POP && is->opcode == 0xa9;
	if (loads_gs || is->attributes & ZYDIS_ATTRIB_HAS_SEGMENT_GS)
		return USES_GS;
	bool fixes_randomness = recorder.settings.fixes_randomness;
	switch (is->mnemonic) {
	case ZYDIS_MNEMONIC_RET:
	case ZYDIS_MNEMONIC_CALL:
	case ZYDIS_MNEMONIC_JMP:
		return describe_transfer(is, end, instruction);
	case ZYDIS_MNEMONIC_SYSCALL:
		return SYSTEM_CALL;
	case ZYDIS_MNEMONIC_CPUID:
		return describe_query(is, QUERY_IDENTITY, true, instruction);
	case ZYDIS_MNEMONIC_XGETBV:
		return describe_query(is, QUERY_STATE_FEATURES, recorder.settings.cpu_level,
				      instruction);
	case ZYDIS_MNEMONIC_RDTSC:
		return describe_query(is, QUERY_STAMP, fixes_randomness, instruction);
	case ZYDIS_MNEMONIC_RDTSCP:
		return describe_query(is, QUERY_STAMP_AND_CORE, fixes_randomness, instruction);
	case ZYDIS_MNEMONIC_RDPID:
		return describe_query(is, QUERY_CORE, fixes_randomness, instruction);
	case ZYDIS_MNEMONIC_RDRAND:
	case ZYDIS_MNEMONIC_RDSEED:
		return describe_query(is, QUERY_RANDOM, fixes_randomness, instruction);
	case ZYDIS_MNEMONIC_WRGSBASE:
	case ZYDIS_MNEMONIC_RDGSBASE:
	case ZYDIS_MNEMONIC_LGS:
		return USES_GS;
	case ZYDIS_MNEMONIC_IRET:
	case ZYDIS_MNEMONIC_IRETD:
	case ZYDIS_MNEMONIC_IRETQ:
	case ZYDIS_MNEMONIC_SYSENTER:
		return UNSUPPORTED;
	case ZYDIS_MNEMONIC_INT:
		/* The 32-bit system calls could start threads and programs behind our back. */
		return is->raw.imm[0].value.u == 0x80 ? UNSUPPORTED : PLAIN;
	default:
		break;
	}
	if (is->raw.imm[0].is_relative)
		return describe_transfer(is, end, instruction);
	bool is_string = is->meta.category == ZYDIS_CATEGORY_STRINGOP;
	if (!is_string || !(is->attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE |
					      ZYDIS_ATTRIB_HAS_REPNE)))
		return PLAIN;
	if (is->cpu_flags->modified & ZYDIS_CPUFLAG_ZF)
		instruction->detail =
			is->attributes & ZYDIS_ATTRIB_HAS_REPNE ? WHILE_NOT_EQUAL : WHILE_EQUAL;
	return REPEATS;
}

/* Others leave some flag undefined, and the processor may then keep its old value. */
static bool writes_all_flags(const ZydisDecodedInstruction *is)
{
	switch (is->mnemonic) {
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_SUB:
	case ZYDIS_MNEMONIC_CMP:
	case ZYDIS_MNEMONIC_NEG:
	case ZYDIS_MNEMONIC_AND:
	case ZYDIS_MNEMONIC_OR:
	case ZYDIS_MNEMONIC_XOR:
	case ZYDIS_MNEMONIC_TEST:
		return true;
	default:
		return false;
	}
}

/* As a switch of stacks does; not as an epilogue, which takes it from the frame pointer. */
static bool loads_stack_pointer(const ZydisDecodedInstruction *is)
{
	unsigned reg = is->raw.modrm.reg | is->raw.rex.R << 3;
	unsigned rm =
		is->raw.modrm.mod == 3 ? is->raw.modrm.rm | is->raw.rex.B << 3 : CPU_REGISTER_COUNT;
	if (is->mnemonic == ZYDIS_MNEMONIC_XCHG)
		return reg == RSP || rm == RSP;
	if (is->mnemonic != ZYDIS_MNEMONIC_MOV)
		return false;
	return (is->opcode == 0x8b && reg == RSP && rm != RBP) ||
	       (is->opcode == 0x89 && rm == RSP && reg != RBP);
}

/* The code that follows must then be checked again. */
static bool may_write_code(struct decoded *decoded)
{
	decode_operands(decoded);
	for (size_t i = 0; i < decoded->is.operand_count; i++) {
		const ZydisDecodedOperand *operand = &decoded->operands[i];
		if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
		    operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
		    operand->mem.base != ZYDIS_REGISTER_RSP)
			return true;
	}
	return false;
}

/* What follows these is often no code at all. */
static bool traps(const ZydisDecodedInstruction *is)
{
	return is->mnemonic == ZYDIS_MNEMONIC_UD2 || is->mnemonic == ZYDIS_MNEMONIC_HLT ||
	       is->meta.category == ZYDIS_CATEGORY_INTERRUPT;
}

/* Stores that the operands do not show, such as that of clzero, are all in newer extensions. */
static bool keeps_return(struct decoded *decoded)
{
	ZydisISAExt extension = decoded->is.meta.isa_ext;
	if (decoded->is.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY &&
	    extension != ZYDIS_ISA_EXT_BASE && extension != ZYDIS_ISA_EXT_LONGMODE &&
	    extension != ZYDIS_ISA_EXT_SSE && extension != ZYDIS_ISA_EXT_SSE2 &&
	    extension != ZYDIS_ISA_EXT_BMI1 && decoded->is.mnemonic != ZYDIS_MNEMONIC_ENDBR64)
		return false;
	decode_operands(decoded);
	for (size_t i = 0; i < decoded->is.operand_count; i++) {
		const ZydisDecodedOperand *operand = &decoded->operands[i];
		if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
		    (operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
		     ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64,
						      operand->reg.value) == ZYDIS_REGISTER_RSP))
			return false;
	}
	return !traps(&decoded->is);
}

static void skip_plt(struct instruction *transfer, struct effects *effects,
		     const struct region *region)
{
	bool is_near = transfer->address >= region->start &&
		       transfer->address + PLT_MAX_STUB_SIZE <= region->end;
	if (transfer->is_indirect || !is_near || region->may_change ||
	    !regions_is_stub(region, transfer->address))
		return;
	uint64_t slot;
	transfer->detail = plt_find_slot(transfer->address, &slot);
	if (transfer->detail) {
		if (recorder.event_slots)
			effects_add_plt(effects, transfer->address, slot);
		transfer->address = slot;
		transfer->is_indirect = transfer->is_relative_to_rip = true;
		transfer->uses_fs = false;
	}
}

struct progress {
	size_t available;
	bool flags_are_settled;
	bool has_stored; /* to what may be code */
	bool is_in_library;
	uint64_t programs_fs;
};

static struct form form_of(const ZydisDecodedInstruction *is, const struct instruction *instruction)
{
	return (struct form){
		.length = instruction->length,
		.kind = instruction->kind,
		.detail = instruction->detail,
		.is_indirect = instruction->is_indirect,
		.is_relative_to_rip = instruction->is_relative_to_rip,
		.has_short_addresses = instruction->has_short_addresses,
		.uses_fs = instruction->uses_fs,
		.modrm_at = instruction->modrm_at,
		.extension_at = instruction->extension_at,
		.extension_is_inverted = instruction->extension_is_inverted,
		.free_register = instruction->free_register,
		.distance_size = is->raw.imm[0].is_relative ? is->raw.imm[0].size / 8 : 0,
		.keeps_return = instruction->keeps_return,
		.traps = traps(is),
		.may_read_flags =
			instruction->kind != PLAIN || is->cpu_flags->tested & STATUS_FLAGS,
		.overwrites_flags = writes_all_flags(is),
		.moves_stack = loads_stack_pointer(is),
	};
}

/* Keeps it only if its numbers matter for nothing but the address, which follow_form() finds. */
static void keep_form(const uint8_t *bytes, const ZydisDecodedInstruction *is, struct form form)
{
	size_t size = is->raw.disp.size	    ? is->raw.disp.offset
		      : is->raw.imm[0].size ? is->raw.imm[0].offset
					    : is->length;
	if (is->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY && size <= FORM_MAX_SIZE &&
	    form.kind <= RETURN && !(form.kind == RETURN && is->raw.imm[0].size) && !form.traps &&
	    !form.has_short_addresses && form.distance_size != sizeof(int16_t))
		forms_add(bytes, size, form);
}

static int32_t distance_at(const uint8_t *bytes, size_t size)
{
	if (size == sizeof(int8_t))
		return *bytes - (*bytes & 0x80) * 2;
	int32_t distance;
	memcpy(&distance, bytes, sizeof(distance));
	return distance;
}

static void follow_form(struct draft *draft, struct form form)
{
	const uint8_t *bytes = draft->bytes + draft->size;
	uint64_t end = draft->pc + draft->size + form.length, address = 0;
	if (form.is_relative_to_rip)
		address = end + distance_at(bytes + form.modrm_at + 1, sizeof(int32_t));
	else if (form.distance_size)
		address = end +
			  distance_at(bytes + form.length - form.distance_size, form.distance_size);
	draft->instructions[draft->count] = (struct instruction){
		.address = address,
		.start = draft->size,
		.length = form.length,
		.kind = form.kind,
		.detail = form.detail,
		.is_indirect = form.is_indirect,
		.is_relative_to_rip = form.is_relative_to_rip,
		.uses_fs = form.uses_fs,
		.keeps_return = form.keeps_return,
		.modrm_at = form.modrm_at,
		.extension_at = form.extension_at,
		.extension_is_inverted = form.extension_is_inverted,
		.free_register = form.free_register,
	};
}

/* The form's length is 0 if the bytes end too early. */
static struct form decode_anew(struct draft *draft, struct progress *progress)
{
	const uint8_t *bytes = draft->bytes + draft->size;
	struct instruction *instruction = &draft->instructions[draft->count];
	*instruction = (struct instruction){ .start = draft->size, .length = 1, .kind = UNKNOWN };
	struct decoded decoded;
	ZyanStatus status = ZydisDecoderDecodeInstruction(
		&decoder, &decoded.context, bytes, progress->available - draft->size, &decoded.is);
	if (!ZYAN_SUCCESS(status))
		return (struct form){ .length = status != ZYDIS_STATUS_NO_MORE_DATA };
	instruction->length = decoded.is.length;
	uint64_t end = draft->pc + draft->size + instruction->length;
	describe_operand(&decoded, end, instruction);
	instruction->kind = classify(&decoded.is, end, instruction);
	instruction->keeps_return =
		!recorder.event_slots && !draft->region.may_change && keeps_return(&decoded);
	struct form form = form_of(&decoded.is, instruction);
	if (!recorder.event_slots) {
		keep_form(bytes, &decoded.is, form);
	} else if (instruction->kind < SYSTEM_CALL) {
		struct effects *effects = &draft->effects[draft->count];
		decode_operands(&decoded);
		effects_describe(&decoded.is, decoded.operands, end, effects);
		effects->overwrites_flags = form.overwrites_flags;
	}
	progress->has_stored = draft->region.may_change && may_write_code(&decoded);
	return form;
}

/* Fills in the draft's next instruction. */
static struct form decode_instruction(struct draft *draft, struct progress *progress)
{
	const uint8_t *bytes = draft->bytes + draft->size;
	size_t left = progress->available - draft->size;
	if (left >= sizeof(client_request) &&
	    !memcmp(bytes, client_request, sizeof(client_request))) {
		draft->instructions[draft->count] =
			(struct instruction){ .start = draft->size,
					      .length = sizeof(client_request),
					      .kind = CLIENT_REQUEST };
		return (struct form){ .length = 1 }; /* the whole is too long for one */
	}
	struct form form = left >= MAX_INSTRUCTION_SIZE && !draft->region.may_change
				   ? forms_find(bytes)
				   : (struct form){ 0 };
	if (form.length) {
		follow_form(draft, form);
		return form;
	}
	if (!progress->is_in_library)
		progress->programs_fs = cpu_enter_library();
	progress->is_in_library = true;
	return decode_anew(draft, progress);
}

/* Returns whether the trace goes on. */
static bool decode_next(struct draft *draft, struct progress *progress)
{
	struct instruction *instruction = &draft->instructions[draft->count];
	struct effects *effects = &draft->effects[draft->count];
	if (recorder.event_slots)
		*effects = (struct effects){ 0 };
	struct form form = decode_instruction(draft, progress);
	if (!form.length)
		return false;
	draft->count++;
	draft->size += instruction->length;
	if (instruction->kind == CALL || instruction->kind == JUMP)
		skip_plt(instruction, effects, &draft->region);
	/* The dispatcher simulates the iterations of a string instruction. */
	if (instruction->kind >= JUMP || form.traps ||
	    (recorder.event_slots && instruction->kind == REPEATS))
		return false;

	if (!progress->flags_are_settled) {
		draft->needs_flags = form.may_read_flags || !form.overwrites_flags;
		progress->flags_are_settled = form.may_read_flags || form.overwrites_flags;
	}
	draft->moves_stack |= form.moves_stack;
	return !progress->has_stored;
}

/* A trace's instructions all start on one page, though the last may reach into the next. */
static size_t copy_bytes(struct draft *draft)
{
	uint64_t end = page_start(draft->pc) + PAGE_SIZE;
	struct region next = draft->region;
	if (end - draft->pc < DRAFT_MAX_BYTES && (end < next.end || regions_find(end, &next)) &&
	    system_can_read(end)) {
		draft->region.may_change |= next.may_change;
		end += sizeof(client_request);
	}
	size_t size =
		end - draft->pc < sizeof(draft->bytes) ? end - draft->pc : sizeof(draft->bytes);
	memcpy(draft->bytes, (const void *)draft->pc, size);
	return size;
}

bool decode_trace(uint64_t pc, struct draft *draft)
{
	/* Shared memory can go away with no munmap(), or be cut short. */
	if (!regions_find(pc, &draft->region) ||
	    (draft->region.may_change && !system_can_read(page_start(pc))))
		return false;
	draft->pc = pc;
	draft->count = draft->size = 0;
	draft->needs_flags = true;
	draft->moves_stack = false;
	struct progress progress = { .available = copy_bytes(draft) };
	/* Code that is checked on entry may turn out to be other code, which does need them. */
	progress.flags_are_settled = draft->region.may_change;
	while (decode_next(draft, &progress) && draft->count < TRACE_MAX_INSTRUCTIONS &&
	       draft->size < DRAFT_MAX_BYTES && page_start(pc + draft->size) == page_start(pc))
		continue;
	if (progress.is_in_library)
		cpu_leave_library(progress.programs_fs);
	return draft->count;
}

struct count_instruction draft_describe(const struct draft *draft, size_t index)
{
	struct count_instruction instruction = { .length = draft->instructions[index].length };
	const struct effects *effects = &draft->effects[index];
	for (size_t i = 0; recorder.settings.simulates_caches && !effects->lanes.count &&
			   i < effects->access_count;
	     i++) {
		instruction.reads += !effects->accesses[i].is_write;
		instruction.writes |= effects->accesses[i].is_write;
	}
	return instruction;
}
