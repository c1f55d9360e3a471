/* Reads a trace of the program's instructions, and finds out what translating each takes. */
#pragma once

#include "injected/translator/effects.h"
#include "injected/translator/queries_x86_64.h"
#include "injected/translator/regions.h"

#define MAX_INSTRUCTION_SIZE 15
#define DRAFT_MAX_BYTES 512

enum instruction_kind {
	PLAIN,	 /* is copied */
	REPEATS, /* a string instruction with a REP prefix */
	BRANCH,
	COUNTED_BRANCH, /* loop and jrcxz, which have only short forms */
	/* These end a trace. */
	JUMP,
	CALL,
	RETURN,
	TRANSACTION, /* xbegin, which always aborts */
	SYSTEM_CALL,
	CPU_QUERY,
	CLIENT_REQUEST, /* the marker of valgrind.h */
	UNKNOWN,
	UNSUPPORTED,
	USES_GS,
};

enum repeat_condition {
	UNTIL_DONE,
	WHILE_EQUAL,
	WHILE_NOT_EQUAL,
};

struct instruction {
	uint64_t address; /* of a direct transfer's target, or of an operand relative to rip */
	uint16_t start;	  /* in the draft's bytes */
	uint8_t length;
	uint8_t kind;
	uint8_t detail; /* an enum condition or repeat_condition; for a transfer through the PLT,
			   the stub's instructions */
	bool is_indirect;
	bool is_relative_to_rip;
	bool has_short_addresses;
	bool uses_fs;
	bool keeps_return; /* it is known to write neither memory nor the stack pointer */
	uint8_t modrm_at;
	uint8_t extension_at; /* plus one: the byte with the bits that extend the base and the index
			       */
	bool extension_is_inverted;
	uint8_t free_register; /* one that an instruction relative to rip does not use */
	union {
		uint16_t popped; /* by a return */
		struct query query;
	};
};

struct draft {
	uint64_t pc;
	struct region region;
	size_t count;
	size_t size;
	bool needs_flags; /* they may be read before they are all written */
	bool moves_stack; /* it loads the stack pointer */
	struct instruction instructions[TRACE_MAX_INSTRUCTIONS];
	struct effects effects[TRACE_MAX_INSTRUCTIONS]; /* only if there are events */
	uint8_t bytes[DRAFT_MAX_BYTES + 32];
};

void decode_start(void);

/* With the lock held. Fails if the processor would fault on fetching the first instruction. */
bool decode_trace(uint64_t pc, struct draft *draft);

struct count_instruction draft_describe(const struct draft *draft, size_t index);
