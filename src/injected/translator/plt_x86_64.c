#include "injected/translator/plt_x86_64.h"

#include <string.h>

#define BND_PREFIX 0xf2

struct reader {
	const uint8_t *at;
	unsigned count;
};

/* Moves past an instruction that starts with `opcode` and ends with a signed number of 32 bits. */
static bool take(struct reader *reader, const char *opcode, int64_t *number)
{
	const uint8_t *at = reader->at + (*reader->at == BND_PREFIX);
	if (memcmp(at, opcode, strlen(opcode)) != 0)
		return false;
	at += strlen(opcode);
	*number = *(const int32_t *)at;
	reader->at = at + sizeof(int32_t);
	reader->count++;
	return true;
}

static bool take_relative(struct reader *reader, const char *opcode, uint64_t *address)
{
	int64_t distance = 0;
	bool is_there = take(reader, opcode, &distance);
	*address = (uint64_t)reader->at + distance;
	return is_there;
}

static struct reader start_at(uint64_t address)
{
	static const uint8_t endbr64[] = { 0xf3, 0x0f, 0x1e, 0xfa };
	bool has_landing = !memcmp((const void *)address, endbr64, sizeof(endbr64));
	return (struct reader){ (const uint8_t *)address + has_landing * sizeof(endbr64),
				has_landing };
}

unsigned plt_find_slot(uint64_t stub, uint64_t *slot)
{
	struct reader reader = start_at(stub);
	return take_relative(&reader, "\xff\x25", slot) ? reader.count : 0; /* jmp *slot(%rip) */
}

bool plt_follow_lazy_path(uint64_t start, struct lazy_path *path)
{
	struct reader reader = start_at(start);
	int64_t index;
	uint64_t common, library, resolver;
	/* push $index; jmp common */
	if (!take(&reader, "\x68", &index) || !take_relative(&reader, "\xe9", &common))
		return false;
	reader.at = (const uint8_t *)common;
	/* push library(%rip); jmp *resolver(%rip) */
	if (!take_relative(&reader, "\xff\x35", &library) ||
	    !take_relative(&reader, "\xff\x25", &resolver))
		return false;
	*path = (struct lazy_path){ { index, *(const uint64_t *)library },
				    *(const uint64_t *)resolver,
				    reader.count };
	return true;
}
