/* The code of one patch: a stub that leads to the agent, and the instructions that were moved. */
#include <string.h>

#include "link/patch/instruction_x86_64.h"

enum condition {
	IF_BELOW = 2,
	IF_NOT_BELOW,
	IF_EQUAL,
	IF_NOT_EQUAL,
};

#define STUB_ALIGNMENT 64

static enum patch_handler handler_for(const char *name, struct allocator_shape shape)
{
	if (shape.flags & SHAPE_IS_GLIBCS && !strcmp(name, "malloc"))
		return HANDLER_GLIBC_MALLOC;
	if (shape.flags & SHAPE_IS_GLIBCS && !strcmp(name, "free"))
		return HANDLER_GLIBC_FREE;
	if (shape.flags & SHAPE_IS_PRIVATE)
		return HANDLER_CAREFUL;
	if (shape.flags & SHAPE_ROUNDS)
		return HANDLER_ROUNDING;
	if (shape.flags & SHAPE_MAY_THROW)
		return HANDLER_THROWING;
	if (shape.result || shape.flags & (SHAPE_RETURNS_TEXT | SHAPE_RETURNS_SIZE))
		return HANDLER_ANY_SHAPE;
	if (shape.count)
		return shape.count == 1 && shape.size == 2 && !shape.block ? HANDLER_CALLOC
									   : HANDLER_ANY_SHAPE;
	if (shape.block == 1 && (!shape.size || shape.size == 2))
		return shape.size ? HANDLER_REALLOC : HANDLER_FREE;
	return shape.size == 1 && !shape.block ? HANDLER_MALLOC : HANDLER_ANY_SHAPE;
}

static uint64_t add_word(struct machine_code *code, uint64_t word)
{
	uint64_t address = code_here(code);
	code_add(code, &word, sizeof(word));
	return address;
}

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

static void add_moved(const struct patch_point *point, uint64_t bias, struct patch_code *result)
{
	for (size_t i = 0; i < point->moved_count; i++) {
		result->moved_to[i] = code_here(&result->code);
		instruction_move(&point->moved[i], bias, &result->code);
	}
}

/* This and the next return where the stub begins. */
static uint64_t add_function(const struct patch_point *point,
			     const struct patch_addresses *addresses, struct patch *patch,
			     struct patch_code *result)
{
	struct machine_code *code = &result->code;
	enum patch_handler handler = handler_for(point->name, point->shape);
	uint64_t own_address = add_word(code, code->address);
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
	add_moved(point, addresses->bias, result);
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
static uint64_t add_system_call(const struct patch_point *point,
				const struct patch_addresses *addresses, struct patch *patch,
				struct patch_code *result)
{
	struct machine_code *code = &result->code;
	uint64_t call = point->resume + addresses->bias;
	uint64_t after = patch->original = call + CODE_SYSTEM_CALL_SIZE;
	uint64_t place_at = code->address + offsetof(struct patch, original);
	uint64_t handler_at = add_word(code, addresses->handlers[HANDLER_SYSTEM_CALL]);
	uint64_t child_handler_at = add_word(code, addresses->handlers[HANDLER_CHILD]);
	uint64_t stub = code_here(code);
	add_moved(point, addresses->bias, result);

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

bool patch_point_emit(const struct patch_point *point, const struct patch_addresses *addresses,
		      uint64_t address, struct patch_code *result)
{
	uint64_t bias = addresses->bias;
	struct patch patch;
	/* Its padding counts when an area is compared. */
	memset(&patch, 0, sizeof(patch));
	patch.site = patch_point_site(point) + bias;
	patch.substitute = point->substitute ? point->substitute + bias : 0;
	patch.usable_size = point->usable_size ? point->usable_size + bias : 0;
	patch.shape = point->shape;
	*result = (struct patch_code){ .code = { .address = address, .size = sizeof(patch) } };
	struct machine_code jump = { .address = patch.site };
	code_jump(&jump,
		  (point->name ? add_function : add_system_call)(point, addresses, &patch, result));
	memcpy(patch.overwritten, point->overwritten, PATCH_JUMP_SIZE);
	memcpy(patch.jump, jump.bytes, PATCH_JUMP_SIZE);
	if (point->caller)
		*patch.jump = *patch.overwritten;
	memcpy(result->code.bytes, &patch, sizeof(patch));
	return !jump.has_failed && !result->code.has_failed && result->code.size <= PATCH_SIZE;
}
