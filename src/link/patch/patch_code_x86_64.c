#include <ucontext.h>

#include "link/patch/instruction_x86_64.h"

enum condition {
	IF_BELOW = 2,
	IF_NOT_BELOW,
	IF_EQUAL,
	IF_NOT_EQUAL,
};

#define STUB_ALIGNMENT 64
#define USER_CODE_SEGMENT 0x33

static void push_word_at(struct machine_code *code, uint64_t address)
{
	CODE_ADD(code, 0xff, 0x35); /* push address(%rip) */
	code_add_distance(code, address);
}

static void align(struct machine_code *code)
{
	while (code->size % STUB_ALIGNMENT)
		CODE_ADD(code, 0xcc); /* int3 */
}

uint64_t patch_code_add_function(const struct patch_point *point, enum patch_handler handler,
				 const struct patch_addresses *addresses, struct patch *patch,
				 struct patch_code *result)
{
	struct machine_code *code = &result->code;
	uint64_t own_address = code_add_word(code, code->address);
	align(code);
	uint64_t stub = code_here(code);
	if (handler == HANDLER_CAREFUL) {
		push_word_at(code, own_address);
	} else {
		CODE_ADD(code, 0x4c, 0x8d, 0x0d); /* lea patch(%rip), %r9 */
		code_add_distance(code, code->address);
	}
	code_jump_anywhere(code, addresses->handlers[handler]);
	patch->original = code_here(code);
	patch_code_add_moved(point, addresses->bias, result);
	code_jump(code, point->resume + addresses->bias);
	return stub;
}

static void call_handler(struct machine_code *code, uint64_t handler_at, uint64_t place_at)
{
	CODE_ADD(code, 0x48, 0x8d, 0x64, 0x24, 0x80); /* lea -128(%rsp), %rsp */
	push_word_at(code, place_at);
	CODE_ADD(code, 0xff, 0x15); /* call *handler_at(%rip) */
	code_add_distance(code, handler_at);
	CODE_ADD(code, 0x48, 0x8d, 0xa4, 0x24); /* lea 136(%rsp), %rsp */
	code_add_32(code, CODE_RED_ZONE + sizeof(uint64_t));
}

/* A call that may block is made by the program's own instruction, where it can be unwound. */
uint64_t patch_code_add_system_call(const struct patch_point *point,
				    const struct patch_addresses *addresses, struct patch *patch,
				    struct patch_code *result)
{
	struct machine_code *code = &result->code;
	uint64_t call = point->resume + addresses->bias;
	uint64_t after = patch->original = call + CODE_SYSTEM_CALL_SIZE;
	uint64_t place_at = code->address + offsetof(struct patch, original);
	uint64_t handler_at = code_add_word(code, addresses->handlers[HANDLER_SYSTEM_CALL]);
	uint64_t child_handler_at = code_add_word(code, addresses->handlers[HANDLER_CHILD]);
	uint64_t stub = code_here(code);
	patch_code_add_moved(point, addresses->bias, result);

	CODE_ADD(code, 0x48, 0x3d); /* cmp $PATCH_SYSTEM_CALLS, %rax */
	code_add_32(code, PATCH_SYSTEM_CALLS);
	code_jump_if(code, IF_NOT_BELOW, call);
	code_load(code, CODE_R11, addresses->table + offsetof(struct patch_table, system_calls));
	CODE_ADD(code, 0x49, 0x0f, 0xa3, 0x03); /* bt %rax, (%r11) */
	code_jump_if(code, IF_NOT_BELOW, call);

	call_handler(code, handler_at, place_at);
	CODE_ADD(code, 0x41, 0x83, 0xfb, VERDICT_IS_MADE); /* cmp $VERDICT_IS_MADE, %r11d */
	code_jump_if(code, IF_BELOW, call);
	code_jump_if(code, IF_EQUAL, after);

	CODE_ADD(code, 0x0f, 0x05);	  /* syscall */
	CODE_ADD(code, 0x48, 0x85, 0xc0); /* test %rax, %rax */
	code_jump_if(code, IF_NOT_EQUAL, after);
	call_handler(code, child_handler_at, place_at);
	code_jump(code, after);
	return stub;
}

void patch_code_keep_call(struct patch *patch)
{
	*patch->jump = *patch->overwritten;
}

bool patch_code_may_be_saved_pc(const uint64_t *words, size_t count)
{
	const size_t to_segment = REG_CSGSFS - REG_RIP;
	return count > to_segment && (uint32_t)words[to_segment] == USER_CODE_SEGMENT;
}
