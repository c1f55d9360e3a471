/* Runs an FDE's program to get one row of its table: how to restore each register at one address.
 */
#pragma once

#include "unwind/architecture.h"
#include "unwind/cfi.h"

enum cfi_place_kind {
	PLACE_UNCHANGED,
	PLACE_UNDEFINED,
	PLACE_AT_OFFSET,     /* in memory at the CFA plus `offset` */
	PLACE_IS_OFFSET,     /* the CFA plus `offset` */
	PLACE_IS_REGISTER,   /* register `number` plus `offset` */
	PLACE_AT_EXPRESSION, /* in memory at the value of `expression` */
	PLACE_IS_EXPRESSION,
};

struct cfi_place {
	union {
		int64_t offset;
		const uint8_t *expression;
	};
	uint32_t expression_size;
	uint8_t kind;
	uint8_t number;
};

/* The CFA, or canonical frame address, is the caller's stack pointer before the call. */
struct cfi_row {
	struct cfi_place cfa;
	struct cfi_place registers[REGISTER_COUNT];
};

bool cfi_row_at(const struct fde *fde, uint64_t pc, struct cfi_row *row);
