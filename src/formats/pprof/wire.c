#include "formats/pprof/wire.h"

/* Room for a stack at the limit of depth. Pages that are never used cost nothing. */
#define ARENA_BYTES (128 << 20)
/* More than any message takes, unpacked, for each of its bytes, and for having none. */
#define BYTES_PER_BYTE 256
#define EMPTY_MESSAGE_BYTES 4096

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_FIXED64 = 1,
	WIRE_DELIMITED = 2,
	WIRE_FIXED32 = 5
};

bool pprof_take_varint(struct span *bytes, uint64_t *value)
{
	*value = 0;
	for (unsigned shift = 0; shift < 64 && !span_empty(*bytes); shift += 7) {
		uint8_t byte = *bytes->start++;
		*value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return true;
	}
	return false;
}

static bool type_fits(uint64_t number, enum wire_type type)
{
	if (number > PPROF_DOCUMENTATION || number == PPROF_COMMENT)
		return true;
	bool delimited = number <= PPROF_STRING || number == PPROF_PERIOD_TYPE;
	return number && type == (delimited ? WIRE_DELIMITED : WIRE_VARINT);
}

bool pprof_take_field(struct span *bytes, struct pprof_field *field)
{
	uint64_t tag, size = 0;
	*field = (struct pprof_field){ 0 };
	if (!pprof_take_varint(bytes, &tag))
		return false;
	enum wire_type type = tag & 7;
	field->number = tag >> 3;
	field->delimited = type == WIRE_DELIMITED;
	if (type == WIRE_FIXED32 || type == WIRE_FIXED64)
		size = type == WIRE_FIXED32 ? 4 : 8;
	else if ((type != WIRE_VARINT && type != WIRE_DELIMITED) ||
		 !pprof_take_varint(bytes, field->delimited ? &size : &field->value))
		return false;
	if (size > span_length(*bytes) || !type_fits(field->number, type))
		return false;
	field->bytes = (struct span){ bytes->start, bytes->start + size };
	bytes->start += size;
	return true;
}

void pprof_arena_deinit(struct pprof_arena *arena)
{
	g_free(arena->memory);
}

static void *arena_allocate(void *data, size_t size)
{
	struct pprof_arena *arena = data;
	if (size > arena->size - arena->used) {
		arena->exhausted = true;
		return NULL;
	}
	void *memory = arena->memory + arena->used;
	arena->used += (size + 7) & ~(size_t)7;
	return memory;
}

static void arena_release(void *data, void *memory)
{
}

void *pprof_unpack(struct import *import, struct pprof_arena *arena,
		   const ProtobufCMessageDescriptor *type, struct span bytes)
{
	size_t size = MIN(EMPTY_MESSAGE_BYTES + BYTES_PER_BYTE * span_length(bytes), ARENA_BYTES);
	if (size > arena->size) {
		g_free(arena->memory);
		arena->memory = g_malloc(size);
		arena->size = size;
	}
	arena->used = 0;
	ProtobufCAllocator allocator = { arena_allocate, arena_release, arena };
	void *message = protobuf_c_message_unpack(type, &allocator, span_length(bytes),
						  (const uint8_t *)bytes.start);
	if (!message && arena->exhausted)
		import_fail(import, "one %s takes more memory than the limit of %d MiB",
			    type->short_name, ARENA_BYTES >> 20);
	else if (!message)
		import_fail(import, "a %s is malformed", type->short_name);
	return message;
}
