/*
 * The memory that translated code runs from, and the writing of x86-64 code. Writing needs the
 * lock.
 *
 * The cache is one mapping, small enough that a 32-bit displacement reaches all of it, and places
 * in it are kept as offsets. It starts with the shared routines. Traces and stubs follow in the
 * order in which they are written, and code that seldom runs, such as thunks, goes to a second part
 * at its end. Nothing is ever moved or reused, so an address in it stays good for as long as a
 * thread or a frame may hold it. A full cache ends the program with a message. The emitters check
 * no bounds: code_cache_check_room() makes sure of enough for a trace and its stub beforehand.
 *
 * Other threads run the cache while it is written. New code is out of their reach until it is
 * complete, and an instruction that they can reach changes only through code_patch(). That is one
 * store to a jump, which padding keeps within a block that the processor fetches whole.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "injected/translator/offsets.h"

/* As the processor numbers them. */
enum cpu_register {
	RAX,
	RCX,
	RDX,
	RBX,
	RSP,
	RBP,
	RSI,
	RDI,
	R8,
	R9,
	R10,
	R11,
	R12,
	R13,
	R14,
	R15,
	CPU_REGISTER_COUNT
};

enum condition {
	IF_NOT_BELOW = 0x3,
	IF_EQUAL = 0x4,
	IF_NOT_EQUAL = 0x5,
	IF_ABOVE = 0x7,
	IF_SIGN = 0x8,
	ALWAYS = 0x10,
};

/* What translated code shares; see routines_x86_64.S. A `_saved` one finds rcx, rax and the flags
 * saved. */
enum routine {
	ROUTINE_LEAVE,
	ROUTINE_LEAVE_SAVED, /* with the target in rcx */
	ROUTINE_TAIL_CALL,
	ROUTINE_TAIL_CALL_SAVED,
	ROUTINE_RETURN_SAVED,
	ROUTINE_ENTER_CONTEXT,
	ROUTINE_BARE_TAIL_CALL_SAVED,
	ROUTINE_BARE_RETURN_SAVED,
	ROUTINE_RETURNED, /* a host for any frame */
	/* See model_routines_x86_64.S. */
	ROUTINE_FETCH_MISS,
	ROUTINE_READ_MISS,
	ROUTINE_WRITE_MISS,
	ROUTINE_TAKEN,
	ROUTINE_NOT_TAKEN,
	ROUTINE_INDIRECT,
	ROUTINE_SHARING,
	ROUTINE_COUNT
};

/* Where the program's r9, r10 or r11 is while that is borrowed; see probes.h. */
static inline uint32_t borrowed_place(enum cpu_register borrowed)
{
	return AREA_BORROWED + (borrowed - R9) * sizeof(uint64_t);
}

struct code_cache {
	uint8_t *start;
	uint8_t *at;	   /* where the next byte goes */
	uint8_t *other_at; /* the same in the other half: one is for code that seldom runs */
	uint8_t *routines[ROUTINE_COUNT];
};

extern struct code_cache code_cache;

#define CODE_CACHE_SIZE (UINT32_C(1) << 30)

void code_cache_start(void);

/* Makes sure that there is room for a trace or a stub. */
void code_cache_check_room(void);

/* Each call changes over between the two halves. */
void code_cache_switch_half(void);

/* A word that code can reach relative to rip, on a page that holds no code. */
uint64_t *code_cache_add_constant(uint64_t value);

static inline bool code_cache_holds(uint64_t address)
{
	return address - (uint64_t)code_cache.start < CODE_CACHE_SIZE;
}

static inline uint32_t code_offset(const uint8_t *code)
{
	return code - code_cache.start;
}

static inline uint8_t *code_at(uint32_t offset)
{
	return code_cache.start + offset;
}

static inline void emit_bytes(const void *bytes, size_t size)
{
	memcpy(code_cache.at, bytes, size);
	code_cache.at += size;
}

#define EMIT(...) \
	emit_bytes((const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ }))

static inline void emit_u32(uint32_t value)
{
	emit_bytes(&value, sizeof(value));
}

static inline void emit_u64(uint64_t value)
{
	emit_bytes(&value, sizeof(value));
}

/* The displacement that ends an instruction. */
static inline void emit_distance(const void *target)
{
	emit_u32((const uint8_t *)target - (code_cache.at + sizeof(uint32_t)));
}

static inline bool code_can_reach(uint64_t address)
{
	int64_t distance = (int64_t)(address - (uint64_t)code_cache.at);
	return distance > INT32_MIN + 256 && distance < INT32_MAX - 256;
}

/* `place` is an offset in the thread's area. */
/* An instruction on %gs:place. `field` is a register, or extends the opcode. */
void emit_on_area(uint8_t opcode, unsigned field, uint32_t place);
void emit_store(enum cpu_register from, uint32_t place); /* mov %from, %gs:place */
void emit_load(enum cpu_register to, uint32_t place);	 /* mov %gs:place, %to */
void emit_add_register(enum cpu_register from, uint32_t place);
void emit_add_constant(int32_t amount, uint32_t place);	   /* nothing for 0 */
void emit_compare_constant(int32_t value, uint32_t place); /* cmpq $value, %gs:place */
void emit_set_exit(uint32_t exit);
void emit_load_constant(enum cpu_register to, uint64_t value);
void emit_load_address(enum cpu_register to, uint64_t address); /* the same, maybe shorter */
void emit_move(enum cpu_register from, enum cpu_register to);
/* lea displacement(base, index, scale), %to; either register may be none of the processor's */
void emit_address(enum cpu_register to, unsigned base, unsigned index, unsigned scale,
		  int32_t displacement);
void emit_load_absolute(enum cpu_register to, uint64_t address);

void emit_compare(enum cpu_register with, const uint64_t *constant); /* cmp constant(%rip), %with */
void emit_push_constant(uint64_t value);
void emit_call_routine(enum routine routine);

/* Adds one to a counter and `length` to the total. Where the flags must stay, it is slower. */
void emit_count(uint32_t place, unsigned length, bool keeps_flags);

/* Saves rax and the flags, which frees both. */
void emit_save_flags(void);
void emit_restore_flags(void); /* leaves rax free */

void emit_jump(const void *target);
void emit_conditional_jump(enum condition condition, const void *target);

/* Returns the offset of a displacement that code_patch() can change while other threads run it. */
uint32_t emit_patchable_jump(enum condition condition, const void *target);
void emit_padding_for_patch(size_t distance_to_displacement);

/* An unconditional jump to the next instruction becomes a nop, and can still be changed. */
void code_patch(uint32_t displacement, const void *target);
