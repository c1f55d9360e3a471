#include "injected/translator/context_code.h"

#include "injected/translator/probes.h"
#include "injected/translator/recorder.h"

#define MEMO_CALLER 0
#define MEMO_CALLEE 4

/* As emit_on_area(), for 32 bits. */
static void emit_on_short_word(uint8_t opcode, enum cpu_register which, uint32_t place)
{
	EMIT(0x65, opcode, which << 3 | 0x04, 0x25);
	emit_u32(place);
}

static void emit_load_callee(uint32_t memo)
{
	emit_on_short_word(0x8b, RAX, memo + MEMO_CALLEE); /* mov %gs:callee, %eax */
}

/* For a slot of another site, at rcx plus rax. The routines' search_further does the same. */
static void emit_search_further(uint32_t site, const uint8_t *next_slot, const uint8_t *found,
				const void *if_new)
{
	EMIT(0x83, 0x3c, 0x01, 0, 0x74, 11); /* cmpl $0, (%rcx, %rax); je 1f */
	EMIT(0x2b, 0x41, NODE_TABLE, 0x83, 0xc0,
	     SLOT_SIZE); /* sub table(%rcx), %eax; add $8, %eax */
	emit_jump(next_slot);
	emit_load(RCX, AREA_CONTEXT_TREE); /* 1: */
	EMIT(0x8b, 0x81);		   /* mov fallback(%rcx), %eax */
	emit_u32(TREE_FALLBACKS + site / SLOT_SIZE * sizeof(uint32_t));
	EMIT(0x85, 0xc0); /* test %eax, %eax */
	emit_conditional_jump(IF_NOT_EQUAL, found);
	emit_jump(if_new);
}

/* With the current context in rax. Returns the displacement of the jump back. */
static uint32_t emit_fill_memo(uint32_t memo, uint32_t site, const void *if_new)
{
	EMIT(0x8d, 0x0c, 0x00);			    /* lea (%rax, %rax), %ecx */
	emit_on_area(0x03, RCX, AREA_CONTEXT_TREE); /* add %gs:tree, %rcx */
	emit_load_constant(RAX, site);
	const uint8_t *next_slot = code_cache.at;
	EMIT(0x23, 0x41, NODE_MASK);  /* and mask(%rcx), %eax */
	EMIT(0x03, 0x41, NODE_TABLE); /* add table(%rcx), %eax */
	EMIT(0x81, 0x3c, 0x01);	      /* cmpl $site, (%rcx, %rax) */
	emit_u32(site);
	EMIT(0x75, 0); /* jne 1f */
	uint8_t *matches = code_cache.at;
	EMIT(0x8b, 0x44, 0x01, SLOT_CONTEXT); /* mov context(%rcx, %rax), %eax */
	const uint8_t *found = code_cache.at;
	emit_on_short_word(0x89, RAX, memo + MEMO_CALLEE); /* mov %eax, %gs:callee */
	emit_load(RAX, AREA_CONTEXT);
	emit_on_short_word(0x89, RAX, memo + MEMO_CALLER); /* mov %eax, %gs:caller */
	uint32_t jump_back = emit_patchable_jump(ALWAYS, if_new);
	matches[-1] = code_cache.at - matches; /* 1: */
	emit_search_further(site, next_slot, found, if_new);
	return jump_back;
}

uint32_t context_code_find(uint32_t site, const void *if_new)
{
	uint32_t memo = recorder_add_counter(NULL);
	code_cache_switch_half();
	const uint8_t *fill = code_cache.at;
	uint32_t jump_back = emit_fill_memo(memo, site, if_new);
	code_cache_switch_half();
	emit_load(RAX, AREA_CONTEXT);
	emit_on_short_word(0x3b, RAX, memo + MEMO_CALLER); /* cmp %gs:caller, %eax */
	emit_conditional_jump(IF_NOT_EQUAL, fill);
	code_patch(jump_back, code_cache.at);
	return memo;
}

/* Of the context in rax. */
static void emit_charge(void)
{
	emit_load(RCX, AREA_TOTAL);
	emit_on_area(0x2b, RCX, AREA_CONTEXT_SINCE); /* sub %gs:since, %rcx */
	emit_add_register(RCX, AREA_CONTEXT_SINCE);
	EMIT(0x65, 0x48, 0x01, 0x08); /* add %rcx, %gs:(%rax) */
	probes_charge_context();
}

void context_code_enter(uint32_t memo)
{
	emit_charge();
	emit_load_callee(memo);
	emit_store(RAX, AREA_CONTEXT);
	emit_load(RCX, AREA_TOP);
	EMIT(0x89, 0x41, FRAME_SIZE + FRAME_CONTEXT); /* mov %eax, size+context(%rcx) */
}

void context_code_charge_callee(uint32_t memo, unsigned length)
{
	emit_load_callee(memo);
	emit_add_constant((int32_t)length, AREA_CONTEXT_SINCE);
	EMIT(0x65, 0x48, 0x81, 0x00); /* addq $length, %gs:(%rax) */
	emit_u32(length);
}

void context_code_return(void)
{
	emit_load(RAX, AREA_CONTEXT);
	emit_charge();
	emit_load(RCX, AREA_TOP);
	EMIT(0x8b, 0x41, FRAME_CONTEXT); /* mov context(%rcx), %eax */
	emit_store(RAX, AREA_CONTEXT);
}
