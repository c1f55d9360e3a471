/* The call-frame information of real binaries, against readelf's reading of it. */
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "runtimes/image_tables.h"
#include "symbols/frame_guess.h"
#include "symbols/frame_table.h"
#include "tools.h"
#include "unwind/architecture.h"
#include "unwind/row.h"

#define MAX_COLUMNS 64

static const char *const register_names[REGISTER_COUNT] = {
	"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8",
	"r9",  "r10", "r11", "r12", "r13", "r14", "r15", "ra",
};

/* One FDE's table as readelf prints it. */
struct printed_table {
	struct frame_table *table;
	uint64_t start;
	uint64_t end;
	unsigned columns[MAX_COLUMNS]; /* register numbers; REGISTER_COUNT for any other */
	size_t row_count;
};

static char *as_in_readelf(const struct cfi_place *place)
{
	switch (place->kind) {
	case PLACE_AT_OFFSET:
		return g_strdup_printf("c%+" PRId64, place->offset);
	case PLACE_IS_OFFSET:
		return g_strdup_printf("v%+" PRId64, place->offset);
	case PLACE_IS_REGISTER:
		return g_strdup_printf("r%u", place->number);
	case PLACE_AT_EXPRESSION:
		return g_strdup("exp");
	case PLACE_IS_EXPRESSION:
		return g_strdup("vexp");
	default:
		return g_strdup("u");
	}
}

static void expect_same(uint64_t address, const char *found, const char *printed)
{
	/* readelf prints "u" for a register that has no rule, and "s" for one said to be the same.
	 */
	if (!g_str_equal(found, g_str_equal(printed, "s") ? "u" : printed))
		fail_msg("at %" PRIx64 " we have %s and readelf has %s", address, found, printed);
}

/* The compact rule must do what the whole row does, on a stack whose every word is different. */
static void expect_rule_matches_row(const struct fde *fde, uint64_t address)
{
	static uint64_t stack[1 << 14];
	const uint64_t base = 0x7f0000000000;
	for (size_t i = 0; !stack[G_N_ELEMENTS(stack) - 1]; i++)
		stack[i] = 0x1000 + i;
	struct unwind_rule rule = unwind_rule_at(fde, address);
	assert_int_not_equal(rule.kind, RULE_MALFORMED);
	struct memory_view memory = { base, sizeof(stack), (const uint8_t *)stack, NULL };
	struct registers compact = { .known = REGISTERS_ALL };
	for (unsigned i = 0; i < REGISTER_COUNT; i++)
		compact.value[i] = base + (i == REGISTER_SP ? 64 : 2048 + 64 * i);
	struct registers full = compact;
	if (rule.kind != RULE_PLAIN || unwind_step(&rule, &compact, &memory) != UNWIND_OK)
		return;
	assert_int_equal(unwind_step_full(fde, address, &full, &memory), UNWIND_OK);
	assert_int_equal(compact.known, full.known & (compact.known | REGISTERS_PRESERVED));
	for (unsigned i = 0; i < REGISTER_COUNT; i++) {
		if (compact.known & REGISTER_BIT(i))
			assert_int_equal(compact.value[i], full.value[i]);
	}
}

static void check_row(struct printed_table *printed, const char *line, uint64_t address)
{
	struct fde fde;
	struct cfi_row row;
	assert_true(frame_table_find(printed->table, address, &fde));
	assert_int_equal(fde.start, printed->start);
	assert_int_equal(fde.end, printed->end);
	assert_true(cfi_row_at(&fde, address, &row));
	expect_rule_matches_row(&fde, address);

	g_autofree char *words = g_strdup(line);
	char *rest;
	strtok_r(words, " ", &rest);
	g_autofree char *cfa =
		row.cfa.kind == PLACE_IS_REGISTER
			? g_strdup_printf("%s%+" PRId64, register_names[row.cfa.number],
					  row.cfa.offset)
			: g_strdup("exp");
	expect_same(address, cfa, strtok_r(NULL, " ", &rest));
	size_t column = 0;
	for (const char *word; (word = strtok_r(NULL, " ", &rest));) {
		unsigned number = *word == '(' ? REGISTER_COUNT : printed->columns[column++];
		g_autofree char *found =
			number < REGISTER_COUNT ? as_in_readelf(&row.registers[number]) : NULL;
		if (found)
			expect_same(address, found, word);
	}
	printed->row_count++;
}

static void read_columns(struct printed_table *printed, char *names)
{
	char *rest;
	size_t column = 0;
	for (char *name = strtok_r(names, " ", &rest); name; name = strtok_r(NULL, " ", &rest)) {
		unsigned number = 0;
		while (number < REGISTER_COUNT && !g_str_equal(name, register_names[number]))
			number++;
		printed->columns[column++] = number;
	}
}

static bool is_row(const char *line)
{
	return line && strspn(line, "0123456789abcdef") == 16;
}

/* Checks each row at its first address and at its last. */
static void check_file(const char *path, size_t min_rows)
{
	AUTO(image_file) file = image_file_open(path);
	assert_non_null(file);
	AUTO(frame_table) table = image_tables_open(file);
	struct printed_table printed = { .table = table };
	g_auto(GStrv) lines = tool_lines("readelf -wN --debug-dump=frames-interp '%s'", path);
	for (char **line = lines; *line; line++) {
		char *range = strstr(*line, " pc=");
		if (range) {
			printed.start = strtoull(range + strlen(" pc="), &range, 16);
			printed.end = strtoull(range + strlen(".."), NULL, 16);
		} else if (strstr(*line, " CIE")) {
			printed.start = 0;
		} else if (g_str_has_prefix(*line, "   LOC")) {
			read_columns(&printed, strstr(*line, "CFA") + strlen("CFA"));
		} else if (is_row(*line) && printed.start) {
			uint64_t start = strtoull(*line, NULL, 16);
			uint64_t end = is_row(line[1]) ? strtoull(line[1], NULL, 16) : printed.end;
			if (start < MIN(end, printed.end)) {
				check_row(&printed, *line, start);
				check_row(&printed, *line, MIN(end, printed.end) - 1);
			}
		}
	}
	assert_in_range(printed.row_count, min_rows, SIZE_MAX);
}

static void rows_of_system_libraries(void **state)
{
	check_file(SYSTEM_LIBRARIES "libc.so.6", 20000);
	check_file(SYSTEM_LIBRARIES "ld-linux-x86-64.so.2", 2000);
	check_file(SYSTEM_LIBRARIES "libstdc++.so.6", 20000);
	/* Its hand-written assembly has expressions, and frames based on other registers. */
	check_file(SYSTEM_LIBRARIES "libcrypto.so.3", 20000);
}

static void rows_of_each_kind_of_program(void **state)
{
	static const char *const commands[] = {
		"gcc -O2 -static",
		"gcc -O2 -Wl,--no-eh-frame-hdr",
		"gcc -O2 -g -fno-asynchronous-unwind-tables",
		"gcc -O2 -g -gz -fno-asynchronous-unwind-tables -ffunction-sections -Wl,--gc-sections",
		"clang -O2 -g -fno-asynchronous-unwind-tables -fuse-ld=lld",
		"clang -O0 -fuse-ld=gold",
	};
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		check_file(tool_build(commands[i], "shapes.c"), 50);
}

/* The address after each call in a file. */
static GArray *return_addresses(const char *path)
{
	g_auto(GStrv) lines = tool_lines(
		"objdump -dw --no-show-raw-insn '%s' | awk -F: 'after && /^ /{ print $1 } { after = /\\tcall/ }'",
		path);
	GArray *addresses = g_array_new(false, false, sizeof(uint64_t));
	for (char **line = lines; *line; line++)
		g_array_append_vals(addresses, &(uint64_t){ strtoull(*line, NULL, 16) }, 1);
	assert_in_range(addresses->len, 1000, SIZE_MAX);
	return addresses;
}

/* A guess may give up, or pick the other of two registers that both lead to the frame. */
static void calls_are_recognised_and_guesses_agree_with_tables(void **state)
{
	AUTO(image_file) file = image_file_open(SYSTEM_LIBRARIES "libc.so.6");
	AUTO(frame_table) table = image_tables_open(file);
	g_autoptr(GArray) addresses = return_addresses(file->path);
	size_t right = 0;
	size_t wrong = 0;
	for (size_t i = 0; i < addresses->len; i++) {
		uint64_t address = g_array_index(addresses, uint64_t, i);
		uint8_t before[CODE_CALL_MAX_SIZE];
		image_file_read(file, address - sizeof(before), before, sizeof(before));
		assert_true(code_ends_in_call(before));

		/* After a call that never returns comes unrelated code. */
		struct fde fde;
		if (i % 4 || !frame_table_find(table, address - 1, &fde) || fde.end - address < 16)
			continue;
		struct unwind_rule known = unwind_rule_at(&fde, address - 1);
		struct unwind_rule guess = frame_guess(file, address, true);
		if (known.kind != RULE_PLAIN || guess.kind != RULE_PLAIN ||
		    known.cfa_register != guess.cfa_register)
			continue;
		right += known.cfa_offset == guess.cfa_offset;
		wrong += known.cfa_offset != guess.cfa_offset;
	}
	print_message("%zu guesses right and %zu wrong, of %u calls\n", right, wrong,
		      addresses->len / 4);
	assert_in_range(right, addresses->len / 10, SIZE_MAX);
	assert_in_range(wrong, 0, right / 20);
}

static void a_guess_finds_the_whole_prologue(void **state)
{
	AUTO(image_file)
	file = image_file_open(
		tool_build("gcc -nostdlib -static -Wl,-Ttext=0x10000", "never_returns.S"));
	struct unwind_rule guess = frame_guess(file, 0x10000 + 48, true);
	assert_int_equal(guess.kind, RULE_PLAIN);
	assert_int_equal(guess.cfa_offset, 6 * sizeof(uint64_t));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rows_of_system_libraries),
		cmocka_unit_test(rows_of_each_kind_of_program),
		cmocka_unit_test(calls_are_recognised_and_guesses_agree_with_tables),
		cmocka_unit_test(a_guess_finds_the_whole_prologue),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
