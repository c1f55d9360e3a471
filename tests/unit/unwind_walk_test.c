/* The policy of the walk, with a host whose code and stack are made by hand. */
#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "unwind/walk.h"

#define STACK 0x7000
#define STACK_WORDS 32
#define SLOT(index) ((uint64_t)STACK + (index)*WORD_SIZE)
/* Code lies at the addresses from 1 up, and each address is a function of its own. */
#define CODE_SIZE 8
#define RUNTIME_ID 99

struct made_walk {
	struct walk walk;
	struct memory_view memory;
	uint64_t stack[STACK_WORDS];
	struct unwind_rule rules[CODE_SIZE];
	uint32_t flags[CODE_SIZE];
	size_t room;
	GString *kept;
};

static bool describe(struct walk *walk, struct walk_frame *frame, bool after_guess)
{
	struct made_walk *made = (struct made_walk *)walk;
	uint64_t pc = frame->registers.value[REGISTER_PC];
	if (!pc || pc >= CODE_SIZE)
		return false;
	frame->rule = made->rules[pc];
	frame->flags = made->flags[pc];
	frame->id = pc;
	return true;
}

static enum unwind_status step_in_place(struct walk *walk, const struct walk_frame *frame,
					struct registers *registers)
{
	return UNWIND_OK;
}

static bool read_no_code(struct walk *walk, const struct walk_frame *frame, uint64_t address,
			 uint8_t *bytes, size_t size)
{
	return false;
}

static bool keep(struct walk *walk, const struct walk_frame *frame)
{
	struct made_walk *made = (struct made_walk *)walk;
	if (!made->room)
		return false;
	made->room--;
	g_string_append_printf(made->kept, "%s%u", made->kept->len ? " " : "", frame->id);
	return true;
}

static const struct walk_host host = {
	.describe = describe,
	.step_full = step_in_place,
	.read_code = read_no_code,
	.keep = keep,
};

/* Function 1 was called by 2, and that by the entry, 3. Each frame has two words. */
static int set_up(void **state)
{
	struct made_walk *made = *state = g_new0(struct made_walk, 1);
	made->memory = (struct memory_view){ .start = STACK,
					     .size = sizeof(made->stack),
					     .bytes = (const uint8_t *)made->stack };
	made->walk = (struct walk){ .host = &host, .memory = &made->memory };
	made->rules[1] = made->rules[2] = UNWIND_STACK_POINTER_RULE(2);
	made->rules[3].kind = RULE_ENTRY;
	made->flags[2] = made->flags[3] = FRAME_FOLLOWS_CALL;
	made->stack[1] = 2;
	made->stack[3] = 3;
	made->room = SIZE_MAX;
	made->kept = g_string_new("");
	return 0;
}

static int tear_down(void **state)
{
	struct made_walk *made = *state;
	g_string_free(made->kept, true);
	g_free(made);
	return 0;
}

static enum walk_status walk_from_leaf(struct made_walk *made, uint64_t frame_pointer)
{
	struct registers *registers = walk_first_registers(&made->walk);
	*registers = (struct registers){ .known = REGISTERS_ALL };
	registers->value[REGISTER_PC] = 1;
	registers->value[REGISTER_SP] = STACK;
	registers->value[REGISTER_FP] = frame_pointer;
	g_string_truncate(made->kept, 0);
	assert_true(walk_start(&made->walk));
	return walk_to_end(&made->walk);
}

static void a_sound_stack_is_complete(void **state)
{
	struct made_walk *made = *state;
	assert_int_equal(walk_from_leaf(made, 0), WALK_AT_ENTRY);
	assert_string_equal(made->kept->str, "1 2 3");
}

static void a_guess_counts_only_after_a_call(void **state)
{
	struct made_walk *made = *state;
	made->flags[1] = FRAME_GUESSED;
	assert_int_equal(walk_from_leaf(made, 0), WALK_AT_ENTRY);
	made->flags[2] = 0;
	assert_int_equal(walk_from_leaf(made, 0), WALK_NO_UNWIND_INFO);
	assert_string_equal(made->kept->str, "1");
}

static void the_frame_pointer_mends_a_wrong_guess_but_not_wrong_tables(void **state)
{
	struct made_walk *made = *state;
	made->rules[1] = UNWIND_STACK_POINTER_RULE(7);
	assert_int_equal(walk_from_leaf(made, SLOT(0)), WALK_BAD_UNWIND_INFO);
	assert_string_equal(made->kept->str, "1");
	made->flags[1] = FRAME_GUESSED;
	assert_int_equal(walk_from_leaf(made, SLOT(0)), WALK_AT_ENTRY);
	assert_string_equal(made->kept->str, "1 2 3");
}

static void caller_zero_is_an_entry_only_below_a_last_call(void **state)
{
	struct made_walk *made = *state;
	made->stack[3] = 0;
	assert_int_equal(walk_from_leaf(made, 0), WALK_BAD_UNWIND_INFO);
	made->flags[2] |= FRAME_LAST_CALL;
	assert_int_equal(walk_from_leaf(made, 0), WALK_AT_ENTRY);
	assert_string_equal(made->kept->str, "1 2");
}

static void each_cut_has_its_reason(void **state)
{
	struct made_walk *made = *state;
	made->room = 2;
	assert_int_equal(walk_from_leaf(made, 0), WALK_NO_ROOM);
	made->room = SIZE_MAX;
	made->memory.size = 2 * WORD_SIZE;
	assert_int_equal(walk_from_leaf(made, 0), WALK_STACK_UNREADABLE);
	made->flags[2] |= FRAME_UNREADABLE;
	assert_int_equal(walk_from_leaf(made, 0), WALK_CODE_UNREADABLE);
	assert_string_equal(made->kept->str, "1 2");
}

static void add_frame_inside_second(struct walk *walk, struct walk_frame *frame)
{
	if (frame->id == 2)
		walk->host->keep(walk, &(struct walk_frame){ .id = RUNTIME_ID });
}

static void a_runtime_adds_frames_in_their_place(void **state)
{
	struct made_walk *made = *state;
	made->walk.runtime = add_frame_inside_second;
	assert_int_equal(walk_from_leaf(made, 0), WALK_AT_ENTRY);
	assert_string_equal(made->kept->str, "1 99 2 3");
}

static void random_rules_and_stacks_end_soon(void **state)
{
	struct made_walk *made = *state;
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	const struct unwind_rule rules[] = {
		UNWIND_FRAME_POINTER_RULE,
		UNWIND_STACK_POINTER_RULE(1),
		UNWIND_STACK_POINTER_RULE(-1),
		{ .kind = RULE_FULL },
	};
	for (int trial = 0; trial < 20000; trial++) {
		for (int pc = 0; pc < CODE_SIZE; pc++) {
			made->rules[pc] = rules[g_rand_int_range(random, 0, G_N_ELEMENTS(rules))];
			made->flags[pc] = g_rand_int_range(random, 0, FRAME_UNREADABLE);
		}
		for (int i = 0; i < STACK_WORDS; i++)
			made->stack[i] = i % 2 ? (uint64_t)g_rand_int_range(random, 0, CODE_SIZE)
					       : SLOT(g_rand_int_range(random, 0, STACK_WORDS));
		made->room = 1000;
		assert_int_not_equal(walk_from_leaf(made, made->stack[0]), WALK_NO_ROOM);
	}
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
	const struct CMUnitTest tests[] = {
		TEST(a_sound_stack_is_complete),
		TEST(a_guess_counts_only_after_a_call),
		TEST(the_frame_pointer_mends_a_wrong_guess_but_not_wrong_tables),
		TEST(caller_zero_is_an_entry_only_below_a_last_call),
		TEST(each_cut_has_its_reason),
		TEST(a_runtime_adds_frames_in_their_place),
		TEST(random_rules_and_stacks_end_soon),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
