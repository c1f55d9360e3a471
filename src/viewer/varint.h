/* Numbers in answers that are too large for JSON. web/varints.js reads them. */
#pragma once

#include <stdint.h>
#include <stdio.h>

static inline void varint_print(uint64_t number, FILE *out)
{
	for (; number >= 0x80; number >>= 7)
		putc_unlocked((int)(number & 0x7f) | 0x80, out);
	putc_unlocked((int)number, out);
}

/* In zigzag form. */
static inline void varint_print_signed(int64_t number, FILE *out)
{
	varint_print((uint64_t)number << 1 ^ -(uint64_t)(number < 0), out);
}
