#include <string.h>

#include "injected/agent/saved_registers.h"
#include "link/patch/instruction_aarch64.h"

#define PATCH_ARGUMENT 5
#define IS_CALL (UINT32_C(1) << 31)

/* Branches, whose targets land() fills in. */
#define IF_NOT_ZERO(name) (0xb5000000 | (name))		/* cbnz */
#define IF_ZERO(name) (0xb4000000 | (name))		/* cbz */
#define IF_LOWEST_BIT_CLEAR(name) (0x36000000 | (name)) /* tbz name, #0 */

static size_t add_branch(struct machine_code *code, uint32_t branch)
{
	size_t offset = code->size;
	code_add_instruction(code, branch);
	return offset;
}

static void land(struct machine_code *code, size_t branch)
{
	if (code->has_failed)
		return;
	uint32_t bits = instruction_in(code->bytes, branch, 0).bits |
			(code->size - branch) / INSTRUCTION_SIZE << 5;
	memcpy(code->bytes + branch, &bits, sizeof(bits));
}

static void load_word_at(struct machine_code *code, unsigned name, uint64_t address)
{
	uint32_t distance = (address - code_here(code)) / INSTRUCTION_SIZE & 0x7ffff;
	code_add_instruction(code, 0x58000000 | distance << 5 | name); /* ldr name, address */
}

uint64_t patch_code_add_function(const struct patch_point *point, enum patch_handler handler,
				 const struct patch_addresses *addresses, struct patch *patch,
				 struct patch_code *result)
{
	struct machine_code *code = &result->code;
	uint32_t signing = point->caller ? 0 : point->signing;
	uint64_t handler_at = code_add_word(code, addresses->handlers[handler]);
	uint64_t stub = code_here(code);
	if (signing)
		code_add_instruction(code, signing | INSTRUCTION_CHECKS_SIGNATURE);
	code_load_address(code, handler == HANDLER_CAREFUL ? CODE_X17 : PATCH_ARGUMENT,
			  code->address);
	load_word_at(code, CODE_X16, handler_at);
	code_add_instruction(code, 0xd61f0000 | CODE_X16 << 5); /* br x16 */
	patch->original = code_here(code);
	if (signing)
		code_add_instruction(code, signing);
	patch_code_add_moved(point, addresses->bias, result);
	code_jump_anywhere(code, point->resume + addresses->bias);
	return stub;
}

/* A system call keeps every register but its result, and even the flags. */
static void borrow_registers(struct machine_code *code)
{
	code_add_instruction(code, 0xd10003ff | SAVED_STUB_FRAME << 10); /* sub sp, sp, #frame */
	code_add_instruction(code, 0xa90047f0);				 /* stp x16, x17, [sp] */
}

static void return_registers(struct machine_code *code)
{
	code_add_instruction(code, 0xa94047f0);				 /* ldp x16, x17, [sp] */
	code_add_instruction(code, 0x910003ff | SAVED_STUB_FRAME << 10); /* add sp, sp, #frame */
}

static void call_handler(struct machine_code *code, uint64_t handler_at)
{
	code_add_instruction(code, 0xf9000bfe); /* str x30, [sp, #16] */
	load_word_at(code, CODE_X17, code->address + offsetof(struct patch, original));
	load_word_at(code, CODE_X16, handler_at);
	code_add_instruction(code, 0xd63f0200); /* blr x16 */
	code_add_instruction(code, 0xf9400bfe); /* ldr x30, [sp, #16] */
}

/* Gives two branches, for a call that is not wanted. */
static void add_choice(struct machine_code *code, uint64_t bits_at, size_t branches[2])
{
	G_STATIC_ASSERT(PATCH_SYSTEM_CALLS == 1 << 9);
	code_add_instruction(code, 0x53097d10); /* lsr w16, w8, #9 */
	branches[0] = add_branch(code, IF_NOT_ZERO(CODE_X16));
	load_word_at(code, CODE_X16, bits_at);
	code_add_instruction(code, 0x53067d11); /* lsr w17, w8, #6 */
	code_add_instruction(code, 0xf8717a10); /* ldr x16, [x16, x17, lsl #3] */
	code_add_instruction(code, 0x9ac82610); /* lsr x16, x16, x8 */
	branches[1] = add_branch(code, IF_LOWEST_BIT_CLEAR(CODE_X16));
}

uint64_t patch_code_add_system_call(const struct patch_point *point,
				    const struct patch_addresses *addresses, struct patch *patch,
				    struct patch_code *result)
{
	G_STATIC_ASSERT(!VERDICT_MAKE_CALL && VERDICT_IS_MADE % 2 && !(VERDICT_WATCH_CHILD % 2));
	struct machine_code *code = &result->code;
	uint64_t call = point->resume + addresses->bias;
	uint64_t after = patch->original = call + CODE_SYSTEM_CALL_SIZE;
	uint64_t handler_at = code_add_word(code, addresses->handlers[HANDLER_SYSTEM_CALL]);
	uint64_t child_handler_at = code_add_word(code, addresses->handlers[HANDLER_CHILD]);
	uint64_t bits_at =
		code_add_word(code, addresses->table + offsetof(struct patch_table, system_calls));
	uint64_t stub = code_here(code);
	patch_code_add_moved(point, addresses->bias, result);

	size_t to_call[3];
	borrow_registers(code);
	add_choice(code, bits_at, to_call);
	call_handler(code, handler_at);
	to_call[2] = add_branch(code, IF_ZERO(CODE_X16));
	size_t to_child = add_branch(code, IF_LOWEST_BIT_CLEAR(CODE_X16));
	uint64_t done = code_here(code);
	return_registers(code);
	code_jump(code, after);

	for (size_t i = 0; i < G_N_ELEMENTS(to_call); i++)
		land(code, to_call[i]);
	return_registers(code);
	code_jump(code, call);

	land(code, to_child);
	return_registers(code);
	code_add_instruction(code, CODE_SYSTEM_CALL);
	size_t in_child = add_branch(code, IF_ZERO(0));
	code_jump(code, after);
	land(code, in_child);
	borrow_registers(code);
	call_handler(code, child_handler_at);
	code_jump(code, done);
	return stub;
}

void patch_code_keep_call(struct patch *patch)
{
	uint32_t bits = instruction_in(patch->jump, 0, 0).bits |
			(instruction_in(patch->overwritten, 0, 0).bits & IS_CALL);
	memcpy(patch->jump, &bits, sizeof(bits));
}

/* A jump covers one instruction, so no thread is ever inside it. */
bool patch_code_may_be_saved_pc(const uint64_t *words, size_t count)
{
	return false;
}
