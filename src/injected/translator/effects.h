/* What a simulation has to know of an instruction, beyond what translating it takes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MAX_ACCESSES 3
#define NO_REGISTER 0xff
#define MAX_ACCESS_SIZE 64

struct access {
	int64_t displacement; /* the address itself, if there is neither base nor index */
	uint8_t base;
	uint8_t index;
	uint8_t scale;
	uint8_t size;
	bool is_write;
	bool is_push_or_pop; /* or a call's or a return's */
};

/* As far as it tells a thread that waits from one that works. */
enum operation {
	OPERATION_OTHER,
	OPERATION_MOVE,
	OPERATION_COMPARE,
	OPERATION_ADD, /* or subtract */
	OPERATION_EXCHANGE,
	OPERATION_COMPARE_EXCHANGE,
};

/* Of a gather or a scatter, whose one access has a vector for its index. */
struct lanes {
	uint8_t count;
	uint8_t index_size;
	uint8_t mask; /* a vector register, or with AVX-512 a mask register */
	bool is_avx512;
};

/* What each iteration of a string instruction does. */
struct iteration {
	uint8_t size : 4;
	uint8_t reads_source : 1;
	uint8_t reads_target : 1;
	uint8_t writes_target : 1;
};

struct effects {
	struct access accesses[MAX_ACCESSES];
	uint64_t plt_stub; /* that it passes through, or 0 */
	uint8_t access_count;
	uint8_t accesses_in_fs; /* a bit for each */
	struct lanes lanes;
	struct iteration iteration;
	uint16_t registers_needed; /* a bit for each that it reads, or may leave partly unchanged */
	uint16_t registers_written;
	uint8_t operation;
	bool is_locked;
	bool reads_flags;
	bool reads_only_zero_flag;
	bool writes_flags;
	bool overwrites_flags;
};

struct ZydisDecodedInstruction_;
struct ZydisDecodedOperand_;

/* `end` is the address of the next instruction. */
void effects_describe(const struct ZydisDecodedInstruction_ *is,
		      const struct ZydisDecodedOperand_ *operands, uint64_t end,
		      struct effects *effects);

/* For a call or a jump that is taken straight to what a stub of the PLT would jump to. */
void effects_add_plt(struct effects *effects, uint64_t stub, uint64_t slot);
