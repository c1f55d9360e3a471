#include <Zydis/Zydis.h>
#include <string.h>

#include "query/annotate/disassembler.h"

struct decoded {
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static bool decode(const uint8_t *bytes, size_t size, struct decoded *decoded)
{
	ZydisDecoder decoder;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	ZydisDecodedInstruction *instruction = &decoded->instruction;
	if (!ZYAN_SUCCESS(
		    ZydisDecoderDecodeFull(&decoder, bytes, size, instruction, decoded->operands)))
		return false;
	/* No assembler knows the unused register of a long nop. */
	if (instruction->mnemonic == ZYDIS_MNEMONIC_NOP)
		instruction->operand_count_visible = MIN(instruction->operand_count_visible, 1);
	return true;
}

static enum instruction_flow flow_of(const ZydisDecodedInstruction *instruction)
{
	switch (instruction->mnemonic) {
	case ZYDIS_MNEMONIC_NOP:
	case ZYDIS_MNEMONIC_INT3:
		return FLOW_PADDING;
	case ZYDIS_MNEMONIC_CALL:
		return FLOW_CALL;
	case ZYDIS_MNEMONIC_JMP:
		return FLOW_JUMP;
	case ZYDIS_MNEMONIC_RET:
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_UD2:
		return FLOW_STOP;
	default:
		return instruction->raw.imm[0].is_relative ? FLOW_BRANCH : FLOW_NEXT;
	}
}

static void describe(const uint8_t *bytes, size_t size, struct instruction *instruction)
{
	struct decoded decoded;
	if (!decode(bytes, size, &decoded))
		return;
	const ZydisDecodedInstruction *found = &decoded.instruction;
	instruction->size = found->length;
	instruction->flow = flow_of(found);
	instruction->repeats = found->attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE |
						    ZYDIS_ATTRIB_HAS_REPNE);
	if (found->raw.imm[0].is_relative)
		instruction->target =
			instruction->address + found->length + found->raw.imm[0].value.u;
}

static void init_formatter(ZydisFormatter *formatter, enum assembly_syntax syntax)
{
	static const ZyanUPointer properties[][2] = {
		{ ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, false },
		{ ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, true },
		{ ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED },
		{ ZYDIS_FORMATTER_PROP_ADDR_PADDING_RELATIVE, ZYDIS_PADDING_DISABLED },
		{ ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED },
		{ ZYDIS_FORMATTER_PROP_IMM_SIGNEDNESS, ZYDIS_SIGNEDNESS_UNSIGNED },
		{ ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED },
	};
	ZydisFormatterInit(formatter, syntax == SYNTAX_ATT ? ZYDIS_FORMATTER_STYLE_ATT
							   : ZYDIS_FORMATTER_STYLE_INTEL);
	for (size_t i = 0; i < G_N_ELEMENTS(properties); i++)
		ZydisFormatterSetProperty(formatter, properties[i][0], properties[i][1]);
}

/* Zydis spells conditions as "jnle"; compilers and debuggers write "jg". */
static bool append_conditional(GString *text, const char *mnemonic)
{
	static const char *const families[] = { "j", "set", "cmov" };
	static const char *const conditions[][2] = {
		{ "z", "e" },	{ "nz", "ne" }, { "nb", "ae" },
		{ "nbe", "a" }, { "nl", "ge" }, { "nle", "g" },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(families); i++) {
		if (!g_str_has_prefix(mnemonic, families[i]))
			continue;
		const char *condition = mnemonic + strlen(families[i]);
		for (size_t j = 0; j < G_N_ELEMENTS(conditions); j++) {
			if (g_str_equal(condition, conditions[j][0]))
				condition = conditions[j][1];
		}
		g_string_append_printf(text, "%s%s", families[i], condition);
		return true;
	}
	return false;
}

static const char *size_suffix(const ZydisDecodedOperand *operand)
{
	return operand->size == 8    ? "b"
	       : operand->size == 16 ? "w"
	       : operand->size == 32 ? "l"
				     : "q";
}

static const char *x87_suffix(const ZydisDecodedOperand *operand)
{
	switch (operand->element_type) {
	case ZYDIS_ELEMENT_TYPE_FLOAT32:
		return "s";
	case ZYDIS_ELEMENT_TYPE_FLOAT64:
		return "l";
	case ZYDIS_ELEMENT_TYPE_FLOAT80:
		return "t";
	case ZYDIS_ELEMENT_TYPE_INT:
		return operand->size == 16 ? "s" : operand->size == 32 ? "l" : "ll";
	default:
		return "";
	}
}

/* The size of a memory operand, where neither the name nor a register tells it. */
static const char *att_suffix(const struct decoded *decoded, const char *name)
{
	const ZydisDecodedInstruction *instruction = &decoded->instruction;
	ZydisInstructionCategory category = instruction->meta.category;
	bool counts_in_register =
		category == ZYDIS_CATEGORY_SHIFT || category == ZYDIS_CATEGORY_ROTATE;
	const ZydisDecodedOperand *memory = NULL;
	bool has_register = false;
	for (size_t i = 0; i < instruction->operand_count_visible; i++) {
		const ZydisDecodedOperand *operand = &decoded->operands[i];
		if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
			memory = operand;
		has_register |=
			operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
			!(counts_in_register && i + 1 == instruction->operand_count_visible);
	}
	if (!memory)
		return "";
	if (category == ZYDIS_CATEGORY_X87_ALU || instruction->mnemonic == ZYDIS_MNEMONIC_FISTTP)
		return x87_suffix(memory);
	if (strstr(name, "si2s") || instruction->mnemonic == ZYDIS_MNEMONIC_CRC32)
		return size_suffix(memory);
	bool has_sizes = counts_in_register || category == ZYDIS_CATEGORY_BINARY ||
			 category == ZYDIS_CATEGORY_LOGICAL ||
			 category == ZYDIS_CATEGORY_DATAXFER ||
			 category == ZYDIS_CATEGORY_BITBYTE || category == ZYDIS_CATEGORY_WIDENOP;
	return has_sizes && !has_register ? size_suffix(memory) : "";
}

/* AT&T assemblers have always swapped these names when the destination is not the top of stack. */
static ZydisMnemonic swap_x87_direction(const ZydisDecodedInstruction *instruction)
{
	static const ZydisMnemonic pairs[][2] = {
		{ ZYDIS_MNEMONIC_FSUB, ZYDIS_MNEMONIC_FSUBR },
		{ ZYDIS_MNEMONIC_FSUBP, ZYDIS_MNEMONIC_FSUBRP },
		{ ZYDIS_MNEMONIC_FDIV, ZYDIS_MNEMONIC_FDIVR },
		{ ZYDIS_MNEMONIC_FDIVP, ZYDIS_MNEMONIC_FDIVRP },
	};
	bool is_swapped = instruction->raw.modrm.mod == 3 && instruction->opcode != 0xd8;
	for (size_t i = 0; is_swapped && i < G_N_ELEMENTS(pairs); i++) {
		if (instruction->mnemonic == pairs[i][0] || instruction->mnemonic == pairs[i][1])
			return pairs[i][instruction->mnemonic == pairs[i][0]];
	}
	return instruction->mnemonic;
}

/* Zydis keeps Intel's names in AT&T syntax, and its suffixes are not those of assemblers. */
static void append_att_name(GString *text, const struct decoded *decoded)
{
	static const char *const names[] = {
		[ZYDIS_MNEMONIC_CBW] = "cbtw",	[ZYDIS_MNEMONIC_CDQ] = "cltd",
		[ZYDIS_MNEMONIC_CDQE] = "cltq", [ZYDIS_MNEMONIC_CQO] = "cqto",
		[ZYDIS_MNEMONIC_CWD] = "cwtd",	[ZYDIS_MNEMONIC_CWDE] = "cwtl",
	};
	ZydisMnemonic mnemonic = swap_x87_direction(&decoded->instruction);
	const char *name = ZydisMnemonicGetString(mnemonic);
	if (mnemonic < G_N_ELEMENTS(names) && names[mnemonic])
		g_string_append(text, names[mnemonic]);
	else if (mnemonic == ZYDIS_MNEMONIC_MOVZX || mnemonic == ZYDIS_MNEMONIC_MOVSX ||
		 mnemonic == ZYDIS_MNEMONIC_MOVSXD)
		g_string_append_printf(text, "%.4s%s%s", name, size_suffix(&decoded->operands[1]),
				       size_suffix(&decoded->operands[0]));
	else if (decoded->instruction.meta.category == ZYDIS_CATEGORY_STRINGOP &&
		 g_str_has_suffix(name, "d"))
		g_string_append_printf(text, "%.4sl", name);
	else
		g_string_append_printf(text, "%s%s", name, att_suffix(decoded, name));
}

static void append_mnemonic(GString *text, const struct decoded *decoded,
			    enum assembly_syntax syntax)
{
	const char *name = ZydisMnemonicGetString(decoded->instruction.mnemonic);
	if (!append_conditional(text, name)) {
		if (syntax == SYNTAX_ATT)
			append_att_name(text, decoded);
		else
			g_string_append(text, name);
	}
	while (text->len < MNEMONIC_WIDTH)
		g_string_append_c(text, ' ');
}

static uint64_t memory_operand(const struct decoded *decoded, uint64_t address)
{
	for (size_t i = 0; i < decoded->instruction.operand_count_visible; i++) {
		const ZydisDecodedOperand *operand = &decoded->operands[i];
		if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
		    operand->mem.base == ZYDIS_REGISTER_RIP)
			return address + decoded->instruction.length + operand->mem.disp.value;
	}
	return 0;
}

static char *format(const struct instruction *instruction, const uint8_t *bytes,
		    enum assembly_syntax syntax, uint64_t *operand)
{
	ZydisFormatter formatter;
	init_formatter(&formatter, syntax);
	struct decoded decoded;
	char buffer[512];
	ZydisFormatterTokenConst *token;
	bool is_decoded = decode(bytes, instruction->size, &decoded);
	/* "lea" reads no memory, but Zydis 4.1 would give it a size. */
	ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_FORCE_SIZE,
				  syntax == SYNTAX_INTEL && is_decoded &&
					  decoded.instruction.mnemonic != ZYDIS_MNEMONIC_LEA);
	if (!is_decoded || !ZYAN_SUCCESS(ZydisFormatterTokenizeInstruction(
				   &formatter, &decoded.instruction, decoded.operands,
				   decoded.instruction.operand_count_visible, buffer,
				   sizeof(buffer), instruction->address, &token, NULL)))
		return NULL;
	*operand = instruction->target ?: memory_operand(&decoded, instruction->address);

	bool wants_star = syntax == SYNTAX_ATT && !decoded.instruction.raw.imm[0].is_relative &&
			  (instruction->flow == FLOW_CALL || instruction->flow == FLOW_JUMP);
	GString *text = g_string_new(NULL);
	ZydisTokenType previous = ZYDIS_TOKEN_INVALID;
	do {
		ZydisTokenType type;
		const char *value;
		ZydisFormatterTokenGetValue(token, &type, &value);
		if (type == ZYDIS_TOKEN_MNEMONIC)
			append_mnemonic(text, &decoded, syntax);
		else if (type == ZYDIS_TOKEN_REGISTER &&
			 g_str_has_prefix(value + (*value == '%'), "st"))
			g_string_append_printf(text, "%.*s(%c)", (int)strlen(value) - 1, value,
					       value[strlen(value) - 1]);
		else
			g_string_append(text, value);
		if (wants_star && previous == ZYDIS_TOKEN_MNEMONIC)
			g_string_append_c(text, '*');
		previous = type;
	} while (ZYAN_SUCCESS(ZydisFormatterTokenNext(&token)));
	return g_strchomp(g_string_free(text, false));
}

const struct disassembler disassembler_x86_64 = { .decode = describe, .format = format };
