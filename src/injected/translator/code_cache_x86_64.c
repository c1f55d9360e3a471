#include "injected/translator/code_cache.h"

#include <sys/mman.h>

#include "injected/shared/system.h"
#include "injected/translator/placement.h"
#include "injected/translator/recorder.h"

#define COLD_START (CODE_CACHE_SIZE / 8 * (recorder.event_slots ? 5 : 7))
#define MAX_PIECE_SIZE (256 << 10)
#define HUGE_PAGE_SIZE (2 << 20)
/* A store within one of these is seen whole by a processor that is fetching the code. */
#define FETCH_BLOCK 16
#define GS 0x65
#define REX 0x40
#define REX_W 0x48

#define JUMP_OPCODE 0xe9
#define JUMP_SIZE 5
#define JUMP_SIZED_NOP 0x441f0f /* nopl 0(%rax, %rax) */

#define SLOTS_PER_SET 4

struct routine_set {
	int32_t start; /* from the first of these */
	uint32_t size;
	uint32_t offsets[ROUTINE_FETCH_MISS];
};

extern const struct routine_set routine_sets[];
extern const uint8_t model_routines_start[], model_routines_end[];
extern const uint32_t model_routine_offsets[ROUTINE_COUNT - ROUTINE_FETCH_MISS];

struct code_cache code_cache;
static size_t constant_count; /* they lie at the very end, from the top down */

static void copy_routines(void)
{
	const struct routine_set *set =
		&routine_sets[recorder.event_slots / SLOTS_PER_SET * 2 + recorder.keeps_contexts];
	for (size_t i = 0; i < ROUTINE_COUNT; i++)
		code_cache.routines[i] = code_at(
			i < ROUTINE_FETCH_MISS
				? set->offsets[i]
				: set->size + model_routine_offsets[i - ROUTINE_FETCH_MISS]);
	emit_bytes((const char *)routine_sets + set->start, set->size);
	emit_bytes(model_routines_start, model_routines_end - model_routines_start);
}

void code_cache_start(void)
{
	/* The program's libraries come to lie just below, within reach of its start. */
	long start = system_call(mmap, recorder.settings.cpu_level ? PLACED_CODE_CACHE : 0,
				 CODE_CACHE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
				 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
	if (start < 0)
		recorder_give_up(
			"the translator cannot get 1 GiB of writable and executable address space",
			0);
	/* By this mark the recorder tells it from the program's memory, which mlockall() fills. */
	system_call(madvise, start, CODE_CACHE_SIZE, MADV_DONTDUMP);
	system_call(madvise, start, CODE_CACHE_SIZE, MADV_NOHUGEPAGE);
	system_call(madvise, start + HUGE_PAGE_SIZE, COLD_START - HUGE_PAGE_SIZE, MADV_HUGEPAGE);
	system_call(madvise, start + COLD_START + HUGE_PAGE_SIZE,
		    CODE_CACHE_SIZE - COLD_START - 2 * HUGE_PAGE_SIZE, MADV_HUGEPAGE);
	code_cache.start = code_cache.at = (uint8_t *)start;
	code_cache.other_at = code_at(COLD_START);
	copy_routines();
}

void code_cache_check_room(void)
{
	if (code_offset(code_cache.at) > COLD_START - MAX_PIECE_SIZE ||
	    code_offset(code_cache.other_at) + constant_count * sizeof(uint64_t) >
		    CODE_CACHE_SIZE - MAX_PIECE_SIZE)
		recorder_give_up("the cache of translated code is full", 0);
}

void code_cache_switch_half(void)
{
	uint8_t *at = code_cache.at;
	code_cache.at = code_cache.other_at;
	code_cache.other_at = at;
}

uint64_t *code_cache_add_constant(uint64_t value)
{
	uint64_t *constant = (uint64_t *)code_at(CODE_CACHE_SIZE) - ++constant_count;
	*constant = value;
	return constant;
}

void emit_on_area(uint8_t opcode, unsigned field, uint32_t place)
{
	EMIT(GS, REX_W | field >> 3 << 2, opcode, (field & 7) << 3 | 0x04, 0x25);
	emit_u32(place);
}

void emit_store(enum cpu_register from, uint32_t place)
{
	emit_on_area(0x89, from, place);
}

void emit_load(enum cpu_register to, uint32_t place)
{
	emit_on_area(0x8b, to, place);
}

void emit_add_register(enum cpu_register from, uint32_t place)
{
	emit_on_area(0x01, from, place); /* add %from, %gs:place */
}

/* `operation` extends the opcode. */
static void emit_with_constant(unsigned operation, int32_t value, uint32_t place)
{
	bool is_short = value == (int8_t)value;
	emit_on_area(is_short ? 0x83 : 0x81, operation, place);
	emit_bytes(&value, is_short ? 1 : sizeof(value));
}

void emit_add_constant(int32_t amount, uint32_t place)
{
	if (amount)
		emit_with_constant(0, amount, place); /* addq $amount, %gs:place */
}

void emit_compare_constant(int32_t value, uint32_t place)
{
	emit_with_constant(7, value, place);
}

void emit_set_exit(uint32_t exit)
{
	emit_on_area(0xc7, 0, AREA_EXIT); /* movq $exit, %gs:exit */
	emit_u32(exit);
}

void emit_load_constant(enum cpu_register to, uint64_t value)
{
	if (value <= UINT32_MAX) {
		EMIT(REX | to >> 3, 0xb8 + (to & 7)); /* mov $value, %to */
		emit_u32(value);
	} else {
		EMIT(REX_W | to >> 3, 0xb8 + (to & 7)); /* movabs $value, %to */
		emit_u64(value);
	}
}

void emit_load_address(enum cpu_register to, uint64_t address)
{
	if (code_can_reach(address)) {
		EMIT(REX_W | to >> 3 << 2, 0x8d, (to & 7) << 3 | 0x05); /* lea address(%rip), %to */
		emit_distance((const void *)address);
	} else {
		emit_load_constant(to, address);
	}
}

void emit_move(enum cpu_register from, enum cpu_register to)
{
	EMIT(REX_W | from >> 3 << 2 | to >> 3, 0x89, 0xc0 | (from & 7) << 3 | (to & 7));
}

void emit_address(enum cpu_register to, unsigned base, unsigned index, unsigned scale,
		  int32_t displacement)
{
	bool has_base = base < CPU_REGISTER_COUNT;
	bool has_index = index < CPU_REGISTER_COUNT;
	bool is_short = has_base && displacement == (int8_t)displacement;
	/* In the SIB byte these two stand for none. */
	base = has_base ? base : RBP;
	index = has_index ? index : RSP;
	bool has_sib = has_index || !has_base || (base & 7) == RSP;
	unsigned mode = is_short ? 0x40 : has_base << 7;
	EMIT(REX_W | to >> 3 << 2 | index >> 3 << 1 | base >> 3, 0x8d,
	     mode | (to & 7) << 3 | (has_sib ? RSP : base & 7));
	if (has_sib)
		EMIT(__builtin_ctz(scale) << 6 | (index & 7) << 3 | (base & 7));
	emit_bytes(&displacement, is_short ? 1 : sizeof(displacement));
}

void emit_load_absolute(enum cpu_register to, uint64_t address)
{
	if (code_can_reach(address)) {
		EMIT(REX_W, 0x8b, to << 3 | 0x05); /* mov address(%rip), %to */
		emit_distance((const void *)address);
	} else {
		emit_load_constant(to, address);
		EMIT(REX_W, 0x8b, to << 3 | to); /* mov (%to), %to */
	}
}

void emit_compare(enum cpu_register with, const uint64_t *constant)
{
	EMIT(REX_W, 0x3b, with << 3 | 0x05);
	emit_distance(constant);
}

void emit_push_constant(uint64_t value)
{
	if (value <= INT32_MAX) {
		EMIT(0x68); /* push $value */
		emit_u32(value);
	} else {
		EMIT(0xff, 0x35); /* push constant(%rip) */
		emit_distance(code_cache_add_constant(value));
	}
}

void emit_call_routine(enum routine routine)
{
	EMIT(0xe8);
	emit_distance(code_cache.routines[routine]);
}

static void emit_add_through_rax(uint32_t place, unsigned amount)
{
	emit_load(RAX, place);
	emit_address(RAX, RAX, CPU_REGISTER_COUNT, 1, (int32_t)amount);
	emit_store(RAX, place);
}

void emit_count(uint32_t place, unsigned length, bool keeps_flags)
{
	if (keeps_flags) {
		emit_store(RAX, AREA_RAX);
		emit_add_through_rax(place, 1);
		if (length)
			emit_add_through_rax(AREA_TOTAL, length);
		emit_load(RAX, AREA_RAX);
	} else {
		emit_on_area(0xff, 0, place); /* incq %gs:place */
		emit_add_constant(length, AREA_TOTAL);
	}
}

void emit_save_flags(void)
{
	emit_store(RAX, AREA_RAX);
	EMIT(0x9f, 0x0f, 0x90, 0xc0); /* lahf; seto %al */
	emit_store(RAX, AREA_FLAGS);
}

void emit_restore_flags(void)
{
	emit_load(RAX, AREA_FLAGS);
	EMIT(0x04, 0x7f, 0x9e); /* add $127, %al; sahf */
}

void emit_jump(const void *target)
{
	EMIT(0xe9);
	emit_distance(target);
}

void emit_conditional_jump(enum condition condition, const void *target)
{
	EMIT(0x0f, 0x80 + condition);
	emit_distance(target);
}

/* The opcode before the displacement may change too. */
static size_t padding_for_patch(size_t distance_to_displacement)
{
	size_t position = (code_offset(code_cache.at) + distance_to_displacement - 1) % FETCH_BLOCK;
	return position > FETCH_BLOCK - JUMP_SIZE ? FETCH_BLOCK - position : 0;
}

void emit_padding_for_patch(size_t distance_to_displacement)
{
	static const uint8_t nops[][4] = {
		{ 0 }, { 0x90 }, { 0x66, 0x90 }, { 0x0f, 0x1f, 0x00 }, { 0x0f, 0x1f, 0x40, 0x00 }
	};
	size_t size = padding_for_patch(distance_to_displacement);
	emit_bytes(nops[size], size);
}

uint32_t emit_patchable_jump(enum condition condition, const void *target)
{
	/* Idle prefixes, unlike a nop, let a comparison and its jump stay fused. */
	for (size_t i = padding_for_patch(condition == ALWAYS ? 1 : 2); i; i--)
		EMIT(0x2e);
	if (condition == ALWAYS)
		EMIT(0xe9);
	else
		EMIT(0x0f, 0x80 + condition);
	emit_distance(target);
	return code_offset(code_cache.at) - sizeof(uint32_t);
}

void code_patch(uint32_t displacement, const void *target)
{
	uint8_t *opcode = code_at(displacement) - 1;
	uint32_t distance = (const uint8_t *)target - (opcode + JUMP_SIZE);
	bool is_conditional = (*opcode & 0xf0) == 0x80;
	uint64_t jump = (uint64_t)distance << 8 | (is_conditional ? *opcode : JUMP_OPCODE);
	if (!distance && !is_conditional)
		jump = JUMP_SIZED_NOP;
	/* The word around it, within its block. Only the holder of the lock writes to the rest. */
	size_t position = (uintptr_t)opcode % FETCH_BLOCK;
	size_t before = position > FETCH_BLOCK - sizeof(jump) ? position - sizeof(jump) : 0;
	uint64_t word;
	memcpy(&word, opcode - before, sizeof(word));
	memcpy((uint8_t *)&word + before, &jump, JUMP_SIZE);
	__asm__ volatile("movq %1, %0" : "=m"(*(opcode - before)) : "r"(word) : "memory");
}
