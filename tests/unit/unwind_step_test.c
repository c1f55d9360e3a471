/* Steps through hand-made stacks with hand-made call-frame information, sound and damaged. */
#include <dwarf.h>
#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <ucontext.h>

#include <cmocka.h>

#include "unwind/rule.h"

#define STACK 0x7000
#define CODE 0x400000
#define SECTION 0x500000
#define BYTES(...) (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ })

/* A function of 256 bytes at CODE, running on a stack whose word N is 1000 + N. */
struct fixture {
	uint8_t bytes[256];
	struct cfi_section section;
	struct fde fde;
	uint64_t stack[64];
	struct memory_view memory;
	struct registers registers;
};

static void append(struct fixture *fixture, const void *bytes, size_t size)
{
	memcpy(fixture->bytes + fixture->section.size, bytes, size);
	fixture->section.size += size;
}

static void append_u32(struct fixture *fixture, uint32_t value)
{
	append(fixture, &value, sizeof(value));
}

static void set_fixture(struct fixture *fixture, const uint8_t *program, size_t size)
{
	static const uint8_t cie[] = {
		/* version, augmentation, alignments of 1 and -8, return register, encoding */
		1,
		'z',
		'R',
		0,
		1,
		0x78,
		REGISTER_PC,
		1,
		DW_EH_PE_pcrel | DW_EH_PE_sdata4,
		/* as after a call */
		DW_CFA_def_cfa,
		REGISTER_SP,
		8,
		DW_CFA_offset | REGISTER_PC,
		1,
	};
	*fixture = (struct fixture){
		.section = { .bytes = fixture->bytes, .address = SECTION },
		.memory = { STACK, sizeof(fixture->stack), (const uint8_t *)fixture->stack, NULL },
	};
	append_u32(fixture, 4 + sizeof(cie));
	append_u32(fixture, 0);
	append(fixture, cie, sizeof(cie));
	size_t offset = fixture->section.size;
	append_u32(fixture, 13 + size);
	append_u32(fixture, fixture->section.size);
	append_u32(fixture, CODE - (SECTION + fixture->section.size));
	append_u32(fixture, 256);
	append(fixture, "", 1);
	append(fixture, program, size);
	assert_true(cfi_parse_fde(&fixture->section, offset, &fixture->fde));
	assert_int_equal(fixture->fde.start, CODE);

	for (size_t i = 0; i < G_N_ELEMENTS(fixture->stack); i++)
		fixture->stack[i] = 1000 + i;
	for (unsigned i = 0; i < REGISTER_COUNT; i++)
		registers_set(&fixture->registers, i, i);
	fixture->registers.value[REGISTER_SP] = STACK;
}

/* Steps as a recorder does, and checks that a failure leaves the registers alone. */
static enum unwind_status step(struct fixture *fixture, uint64_t offset)
{
	struct registers before = fixture->registers;
	before.value[REGISTER_PC] = fixture->registers.value[REGISTER_PC] = CODE + offset;
	struct unwind_rule rule = unwind_rule_at(&fixture->fde, CODE + offset);
	enum unwind_status status =
		rule.kind == RULE_FULL ? unwind_step_full(&fixture->fde, CODE + offset,
							  &fixture->registers, &fixture->memory)
				       : unwind_step(&rule, &fixture->registers, &fixture->memory);
	if (status != UNWIND_OK) {
		assert_memory_equal(before.value, fixture->registers.value, sizeof(before.value));
		assert_int_equal(before.known, fixture->registers.known);
	}
	return status;
}

static void expect(const struct fixture *fixture, unsigned number, uint64_t expected)
{
	uint64_t value = 0;
	assert_true(registers_get(&fixture->registers, number, &value));
	assert_int_equal(value, expected);
}

static void expect_caller(struct fixture *fixture, uint64_t offset, size_t return_slot)
{
	assert_int_equal(step(fixture, offset), UNWIND_OK);
	expect(fixture, REGISTER_PC, 1000 + return_slot);
	expect(fixture, REGISTER_SP, STACK + WORD_SIZE * (return_slot + 1));
}

/* push %rbp; mov %rsp,%rbp; push %rbx; ...; an early leave and ret at 20; and more of the body. */
static const uint8_t framed[] = {
	DW_CFA_advance_loc | 1,
	DW_CFA_def_cfa_offset,
	16,
	DW_CFA_offset | REGISTER_FP,
	2,
	DW_CFA_advance_loc | 3,
	DW_CFA_def_cfa_register,
	REGISTER_FP,
	DW_CFA_advance_loc | 1,
	DW_CFA_offset | REGISTER_RBX,
	3,
	DW_CFA_advance_loc1,
	15,
	DW_CFA_remember_state,
	DW_CFA_def_cfa,
	REGISTER_SP,
	8,
	DW_CFA_advance_loc2,
	1,
	0,
	DW_CFA_restore_state,
};

static void prologue_body_and_epilogue(void **state)
{
	static const struct {
		uint64_t offset, return_slot, fp, rbx;
	} cases[] = {
		{ 0, 0, STACK + 80, REGISTER_RBX },
		{ 1, 1, 1000, REGISTER_RBX },
		{ 3, 1, 1000, REGISTER_RBX },
		{ 4, 11, 1010, REGISTER_RBX },
		{ 19, 11, 1010, 1009 },
		{ 20, 0, STACK + 80, REGISTER_RBX },
		{ 21, 11, 1010, 1009 },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct fixture fixture;
		set_fixture(&fixture, framed, sizeof(framed));
		fixture.registers.value[REGISTER_FP] = STACK + 80;
		expect_caller(&fixture, cases[i].offset, cases[i].return_slot);
		expect(&fixture, REGISTER_FP, cases[i].fp);
		expect(&fixture, REGISTER_RBX, cases[i].rbx);
		expect(&fixture, REGISTER_R12, REGISTER_R12);
		assert_false(fixture.registers.known & REGISTER_BIT(REGISTER_RAX));
	}
}

static void frames_that_lead_nowhere(void **state)
{
	struct fixture fixture;
	set_fixture(&fixture, framed, sizeof(framed));
	fixture.registers.value[REGISTER_FP] = STACK + sizeof(fixture.stack) - 15;
	assert_int_equal(step(&fixture, 10), UNWIND_UNREADABLE);
	fixture.registers.value[REGISTER_FP] = STACK - 16;
	assert_int_equal(step(&fixture, 10), UNWIND_MALFORMED);
	fixture.registers.value[REGISTER_FP] = STACK;
	fixture.registers.known &= ~REGISTER_BIT(REGISTER_FP);
	assert_int_equal(step(&fixture, 10), UNWIND_MALFORMED);

	set_fixture(&fixture, BYTES(DW_CFA_undefined, REGISTER_PC));
	assert_int_equal(step(&fixture, 0), UNWIND_END);
	set_fixture(&fixture, BYTES(DW_CFA_same_value, REGISTER_PC));
	assert_int_equal(step(&fixture, 0), UNWIND_MALFORMED);
	set_fixture(&fixture, BYTES(DW_CFA_restore_state));
	assert_int_equal(step(&fixture, 0), UNWIND_MALFORMED);
	set_fixture(&fixture, BYTES(DW_CFA_def_cfa, 99, 8));
	assert_int_equal(step(&fixture, 0), UNWIND_MALFORMED);
	set_fixture(&fixture, BYTES(DW_CFA_def_cfa_expression, 9, DW_OP_lit0));
	assert_int_equal(step(&fixture, 0), UNWIND_MALFORMED);
}

/* The linker's expression: from its 11th byte on, a stub has pushed a word. */
static void procedure_linkage_table(void **state)
{
	for (uint64_t offset = 0; offset < 48; offset++) {
		struct fixture fixture;
		set_fixture(&fixture, BYTES(DW_CFA_def_cfa_expression, 11, DW_OP_breg7, 8,
					    DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and, DW_OP_lit11,
					    DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus));
		expect_caller(&fixture, offset, offset % 16 >= 11);
	}
}

static void realigned_stack(void **state)
{
	struct fixture fixture;
	set_fixture(&fixture, BYTES(DW_CFA_def_cfa_expression, 3, DW_OP_breg6, 0x78, DW_OP_deref,
				    DW_CFA_expression, REGISTER_FP, 2, DW_OP_breg6, 0));
	fixture.registers.value[REGISTER_FP] = STACK + 32;
	fixture.stack[3] = STACK + 160;
	expect_caller(&fixture, 0, 19);
	expect(&fixture, REGISTER_FP, 1004);
}

/* As in vfork() and longjmp(). Each rule reads the callee's registers, not those restored so far.
 */
static void values_in_other_registers(void **state)
{
	struct fixture fixture;
	set_fixture(&fixture,
		    BYTES(DW_CFA_def_cfa_offset, 0, DW_CFA_register, REGISTER_PC, REGISTER_RDI,
			  DW_CFA_register, REGISTER_RBX, REGISTER_R12, DW_CFA_register,
			  REGISTER_R12, REGISTER_RBX, DW_CFA_val_offset_sf, REGISTER_R13, 0x7e,
			  DW_CFA_undefined, REGISTER_R14));
	assert_int_equal(step(&fixture, 0), UNWIND_OK);
	expect(&fixture, REGISTER_PC, REGISTER_RDI);
	expect(&fixture, REGISTER_SP, STACK);
	expect(&fixture, REGISTER_RBX, REGISTER_R12);
	expect(&fixture, REGISTER_R12, REGISTER_RBX);
	expect(&fixture, REGISTER_R13, STACK + 16);
	assert_false(fixture.registers.known & REGISTER_BIT(REGISTER_R14));
}

static void signal_context_has_the_system_layout(void **state)
{
	static const int slots[REGISTER_COUNT] = {
		REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
		REG_R9,	 REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
	};
	ucontext_t context = { 0 };
	for (unsigned i = 0; i < REGISTER_COUNT; i++)
		context.uc_mcontext.gregs[slots[i]] = 500 + i;
	struct fixture fixture = { .memory = { STACK, 100, (const uint8_t *)&context, NULL } };
	registers_set(&fixture.registers, REGISTER_SP, STACK);
	const struct unwind_rule rule = { .kind = RULE_SIGNAL_RETURN };
	assert_int_equal(unwind_step(&rule, &fixture.registers, &fixture.memory),
			 UNWIND_UNREADABLE);
	fixture.memory.size = sizeof(context);
	assert_int_equal(unwind_step(&rule, &fixture.registers, &fixture.memory), UNWIND_OK);
	for (unsigned i = 0; i < REGISTER_COUNT; i++)
		expect(&fixture, i, 500 + i);
}

/* The section gets a block of its exact size, so that the sanitizer sees any read past its end. */
static void damaged_sections(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	size_t outcomes[UNWIND_MALFORMED + 1] = { 0 };
	for (size_t round = 0; round < 200000; round++) {
		struct fixture fixture;
		set_fixture(&fixture, framed, sizeof(framed));
		fixture.registers.value[REGISTER_FP] = STACK + 80;
		for (int count = g_rand_int_range(random, 1, 6); count; count--) {
			uint32_t bits = g_rand_int(random);
			fixture.bytes[(bits >> 16) % fixture.section.size] = bits & 0x100 ? bits
									     : bits & 0x200
										     ? bits % 0x18
										     : 0xff;
		}
		fixture.section.size -= round % 8 ? 0 : g_rand_int(random) % fixture.section.size;
		g_autofree uint8_t *exact = g_memdup2(fixture.bytes, fixture.section.size);
		fixture.section.bytes = exact;
		fixture.section.is_debug_frame = round % 16 == 1;
		for (uint64_t next = 0, at;
		     cfi_next_fde(&fixture.section, &next, &at, &fixture.fde);) {
			assert_in_range(next, at + 1, fixture.section.size);
			outcomes[step(&fixture, fixture.fde.start - CODE + round % 32)]++;
		}
	}
	for (size_t i = 0; i < G_N_ELEMENTS(outcomes); i++)
		assert_int_not_equal(outcomes[i], 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(prologue_body_and_epilogue),
		cmocka_unit_test(frames_that_lead_nowhere),
		cmocka_unit_test(procedure_linkage_table),
		cmocka_unit_test(realigned_stack),
		cmocka_unit_test(values_in_other_registers),
		cmocka_unit_test(signal_context_has_the_system_layout),
		cmocka_unit_test(damaged_sections),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
