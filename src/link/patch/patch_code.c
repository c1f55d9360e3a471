/* The code of one patch: a stub that leads to the agent, and the instructions that were moved. */
#include "link/patch/patch_code.h"

#include <string.h>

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
	if (point->name)
		code_jump(&jump,
			  patch_code_add_function(point, handler_for(point->name, point->shape),
						  addresses, &patch, result));
	else
		code_jump(&jump, patch_code_add_system_call(point, addresses, &patch, result));
	memcpy(patch.overwritten, point->overwritten, PATCH_JUMP_SIZE);
	memcpy(patch.jump, jump.bytes, PATCH_JUMP_SIZE);
	if (point->caller)
		patch_code_keep_call(&patch);
	memcpy(result->code.bytes, &patch, sizeof(patch));
	return !jump.has_failed && !result->code.has_failed && result->code.size <= PATCH_SIZE;
}
