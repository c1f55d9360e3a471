/* DWARF expressions: answers from the standard, random formulas, and random bytes. */
#include <dwarf.h>
#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "unwind/expression.h"

#define MEMORY 0x1000
#define BYTES(...) (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ })

/* Register N holds MEMORY + N, but %rax is unknown. */
static enum unwind_status evaluate(const uint8_t *code, size_t size, uint64_t *result)
{
	static const uint64_t words[] = { 0x1122334455667788, MEMORY };
	struct memory_view memory = { MEMORY, sizeof(words), (const uint8_t *)words, NULL };
	struct registers registers = { 0 };
	for (unsigned i = 1; i < REGISTER_COUNT; i++)
		registers_set(&registers, i, MEMORY + i);
	g_autofree uint8_t *exact = g_memdup2(code, size);
	return expression_evaluate(cursor_over(exact, size), NULL, &registers, &memory, result);
}

#define expect_result(expected, ...)                                               \
	do {                                                                       \
		uint64_t value;                                                    \
		assert_int_equal(evaluate(BYTES(__VA_ARGS__), &value), UNWIND_OK); \
		assert_int_equal(value, (uint64_t)(expected));                     \
	} while (0)

#define expect_status(status, ...) \
	assert_int_equal(evaluate(BYTES(__VA_ARGS__), &(uint64_t){ 0 }), status)

static void constants_registers_and_memory(void **state)
{
	expect_result(255, DW_OP_const1u, 0xff);
	expect_result(-1, DW_OP_const1s, 0xff);
	expect_result(0x8001, DW_OP_const2u, 1, 0x80);
	expect_result(-0x7fff, DW_OP_const2s, 1, 0x80);
	expect_result(0x80000000, DW_OP_const4u, 0, 0, 0, 0x80);
	expect_result(INT32_MIN, DW_OP_const4s, 0, 0, 0, 0x80);
	expect_result(12857, DW_OP_constu, 0xb9, 0x64);
	expect_result(-129, DW_OP_consts, 0xff, 0x7e);
	expect_result(INT64_MIN, DW_OP_consts, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80,
		      0x7f);
	expect_result(MEMORY + 5, DW_OP_breg7, 0x7e);
	expect_result(MEMORY + 17, DW_OP_bregx, REGISTER_PC, 1);
	expect_result(0x1122334455667788, DW_OP_breg8, 0, DW_OP_deref, DW_OP_deref);
	expect_result(0x6677, DW_OP_breg1, 0, DW_OP_deref_size, 2);
	expect_result(300, DW_OP_lit0, DW_OP_plus_uconst, 0xac, 2);
}

static void stack_and_branches(void **state)
{
#define ONE_TWO_THREE DW_OP_lit1, DW_OP_lit2, DW_OP_lit3
	expect_result(2, ONE_TWO_THREE, DW_OP_drop, DW_OP_nop);
	expect_result(2, ONE_TWO_THREE, DW_OP_over);
	expect_result(1, ONE_TWO_THREE, DW_OP_pick, 2);
	expect_result(1, ONE_TWO_THREE, DW_OP_swap, DW_OP_minus);
	expect_result(2, ONE_TWO_THREE, DW_OP_rot);
	expect_result(1, ONE_TWO_THREE, DW_OP_rot, DW_OP_drop);
	expect_result(3, ONE_TWO_THREE, DW_OP_rot, DW_OP_drop, DW_OP_drop);
	expect_result(1, DW_OP_lit1, DW_OP_skip, 1, 0, DW_OP_lit2);
	/* Doubles 1 five times. */
	expect_result(32, DW_OP_lit1, DW_OP_lit5, DW_OP_swap, DW_OP_dup, DW_OP_plus, DW_OP_swap,
		      DW_OP_lit1, DW_OP_minus, DW_OP_dup, DW_OP_bra, 0xf6, 0xff, DW_OP_drop);
}

static void failures(void **state)
{
	expect_status(UNWIND_MALFORMED, DW_OP_nop);
	expect_status(UNWIND_MALFORMED, DW_OP_lit1, DW_OP_plus);
	expect_status(UNWIND_MALFORMED, DW_OP_lit1, DW_OP_lit1, DW_OP_rot);
	expect_status(UNWIND_MALFORMED, DW_OP_lit1, DW_OP_lit0, DW_OP_div);
	expect_status(UNWIND_MALFORMED, DW_OP_lit1, DW_OP_lit0, DW_OP_mod);
	expect_status(UNWIND_MALFORMED, DW_OP_const2u, 1);
	expect_status(UNWIND_MALFORMED, DW_OP_breg0, 0);
	expect_status(UNWIND_MALFORMED, DW_OP_breg17, 0);
	expect_status(UNWIND_MALFORMED, DW_OP_lit1, DW_OP_skip, 1, 0);
	expect_status(UNWIND_MALFORMED, DW_OP_lit1, DW_OP_skip, 0xfb, 0xff);
	expect_status(UNWIND_MALFORMED, DW_OP_lit1, DW_OP_skip, 0xfd, 0xff);
	expect_status(UNWIND_MALFORMED, DW_OP_lit1, DW_OP_skip, 0xfc, 0xff);
	expect_status(UNWIND_UNREADABLE, DW_OP_breg9, 0, DW_OP_deref);
}

/* In 128 bits nothing overflows, so this needs none of the evaluator's special cases. */
static __int128 apply(uint8_t opcode, __int128 left, __int128 right)
{
	uint64_t count = MIN((uint64_t)right, 64);
	const __int128 results[] = {
		[DW_OP_plus] = left + right,
		[DW_OP_minus] = left - right,
		[DW_OP_mul] = left * right,
		[DW_OP_div] = right ? left / right : 0,
		[DW_OP_and] = left & right,
		[DW_OP_or] = left | right,
		[DW_OP_xor] = left ^ right,
		[DW_OP_shl] = (__int128)((unsigned __int128)left << count),
		[DW_OP_shr] = (__int128)(uint64_t)left >> count,
		[DW_OP_shra] = left >> count,
		[DW_OP_eq] = left == right,
		[DW_OP_ne] = left != right,
		[DW_OP_lt] = left<right, [DW_OP_le] = left <= right, [DW_OP_gt] = left> right,
		[DW_OP_ge] = left >= right,
		[DW_OP_neg] = -right,
		[DW_OP_not] = ~right,
		[DW_OP_abs] = ABS(right),
	};
	return results[opcode];
}

/* Appends a random formula, and returns its value. */
static int64_t add_formula(GRand *random, GByteArray *code, unsigned depth)
{
	static const int64_t edges[] = { 0, 1, -1, 2, 7, 63, 64, -1000, INT64_MIN, INT64_MAX };
	static const uint8_t opcodes[] = {
		DW_OP_neg, DW_OP_not, DW_OP_abs, DW_OP_plus, DW_OP_minus, DW_OP_mul,  DW_OP_div,
		DW_OP_and, DW_OP_or,  DW_OP_xor, DW_OP_shl,  DW_OP_shr,	  DW_OP_shra, DW_OP_eq,
		DW_OP_ne,  DW_OP_lt,  DW_OP_le,	 DW_OP_gt,   DW_OP_ge,
	};
	if (!depth) {
		int64_t value = edges[g_rand_int(random) % G_N_ELEMENTS(edges)];
		g_byte_array_append(code, BYTES(DW_OP_const8s));
		g_byte_array_append(code, (const uint8_t *)&value, sizeof(value));
		return value;
	}
	size_t choice = g_rand_int(random) % G_N_ELEMENTS(opcodes);
	int64_t left = choice < 3 ? 0 : add_formula(random, code, depth - 1);
	int64_t right = add_formula(random, code, depth - 1);
	uint8_t opcode = opcodes[choice] == DW_OP_div && !right ? DW_OP_mul : opcodes[choice];
	g_byte_array_append(code, &opcode, 1);
	return (int64_t)apply(opcode, left, right);
}

static void random_formulas(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	for (unsigned round = 0; round < 50000; round++) {
		g_autoptr(GByteArray) code = g_byte_array_new();
		int64_t expected = add_formula(random, code, 1 + round % 4);
		uint64_t value;
		assert_int_equal(evaluate(code->data, code->len, &value), UNWIND_OK);
		assert_int_equal(value, expected);
	}
}

static void random_bytes(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(2);
	size_t outcomes[UNWIND_MALFORMED + 1] = { 0 };
	for (unsigned round = 0; round < 300000; round++) {
		uint8_t code[24] = { DW_OP_breg1, 0, DW_OP_lit1, DW_OP_lit2 };
		size_t size = 4 + round % 20;
		for (size_t i = 4; i < size; i++)
			code[i] = g_rand_int(random) % (g_rand_boolean(random) ? DW_OP_lit4 : 256);
		outcomes[evaluate(code, size, &(uint64_t){ 0 })]++;
	}
	assert_true(outcomes[UNWIND_OK] && outcomes[UNWIND_UNREADABLE] &&
		    outcomes[UNWIND_MALFORMED]);
	assert_int_equal(outcomes[UNWIND_END], 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(constants_registers_and_memory),
		cmocka_unit_test(stack_and_branches),
		cmocka_unit_test(failures),
		cmocka_unit_test(random_formulas),
		cmocka_unit_test(random_bytes),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
