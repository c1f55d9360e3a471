/* Unwinding against the memo. It is inline so that a hook needs only one frame of the stack for it.
 */
#pragma once

#include "injected/agent/node.h"
#include "injected/agent/python_memo.h"
#include "injected/agent/site.h"
#include "injected/agent/thread.h"

#define SHORTCUT_BITS 8
#define SHORTCUT_WORDS 13
#define SHORTCUT_ROWS 8

/* A function in the middle of a call. Each `pc` here is as the stack has it, and may be signed. */
struct known_frame {
	uint64_t sp;
	uint64_t pc;
	uint64_t fp;
	uint32_t node;
	uint32_t word_count : 31; /* of the words that lead from here to the thread's entry */
	uint32_t needs_fp : 1;	  /* the way there depends on `fp`; elsewhere it is any variable */
};

struct stack_word {
	const uint64_t *address;
	uint64_t value;
};

struct new_frame {
	uint64_t sp;
	uint64_t pc;
	uint64_t fp;
	union site_step step;
};

/* An earlier stack: the words that led from its innermost frame to one that the memo had. */
struct shortcut {
	_Alignas(64) struct known_frame from;
	struct known_frame to;
	uint32_t depth; /* of `to` */
	uint32_t era;
	uint32_t rows[SHORTCUT_ROWS]; /* of the heap, for the smallest classes of sizes; or 0 */
	struct stack_word words[SHORTCUT_WORDS];
};

static inline bool is_same(const struct known_frame *known, const struct new_frame *frame)
{
	return known->sp == frame->sp && known->pc == frame->pc &&
	       (known->fp == frame->fp || !known->needs_fp);
}

/* Returns `depth` if all its callers are still there, and otherwise a depth that may be. */
static inline size_t confirm(const struct stack_memo *memo, size_t depth)
{
	const struct stack_word *word = memo->words + memo->frames[depth].word_count;
#pragma GCC unroll 4
	while (word != memo->words) {
		word--;
		if (unlikely(*word->address != word->value)) {
			while (memo->frames[depth].word_count > word - memo->words)
				depth--;
			break;
		}
	}
	return depth;
}

static inline void prefetch_nodes(struct stack_memo *memo, size_t depth,
				  const struct new_frame *end)
{
	uint64_t *place = &memo->paths[depth];
	for (uint64_t path = *place; end != memo->new_frames;) {
		path = *++place = node_path(path, (--end)->step.site);
		key_map_prefetch(&process.nodes, path);
	}
}

/* Returns 0 if it would have to add a node. The frames so far are then kept. */
static inline uint32_t remember(struct stack_memo *memo, size_t depth, const struct new_frame *end,
				bool may_add)
{
	prefetch_nodes(memo, depth, end);
	const uint64_t *path = &memo->paths[depth];
	struct known_frame *caller = &memo->frames[depth];
	struct stack_word *word = memo->words + caller->word_count;
	uint32_t node = caller->node;
	bool needs_fp = caller->needs_fp;
	while (end != memo->new_frames) {
		const struct new_frame *frame = --end;
		const uint64_t *cfa = (const uint64_t *)caller->sp;
		if (likely(frame->step.kind != STEP_ENTRY))
			*word++ = (struct stack_word){ cfa + site_step_return_slot(frame->step),
						       caller->pc };
		if (needs_fp && site_step_fp_slot(frame->step)) {
			*word++ = (struct stack_word){ cfa + site_step_fp_slot(frame->step),
						       caller->fp };
			needs_fp = false;
		}
		needs_fp |= frame->step.kind == STEP_FROM_FP;
		path++;
		node = may_add ? node_push(node, frame->step.site, *path) : node_find(node, *path);
		if (unlikely(!node))
			break;
		*++caller = (struct known_frame){ frame->sp, frame->pc,		 frame->fp,
						  node,	     word - memo->words, needs_fp };
	}
	memo->depth = caller - memo->frames;
	return node;
}

static inline bool step_to_caller(struct new_frame *frame, uint64_t stack_top)
{
	union site_step step = frame->step;
	uint64_t cfa = (step.kind == STEP_FROM_FP ? frame->fp : frame->sp) +
		       (uint64_t)step.cfa_words * WORD_SIZE;
	int64_t fp_slot = site_step_fp_slot(step);
	uint64_t lowest_read = cfa + (fp_slot ?: site_step_return_slot(step)) * WORD_SIZE;
	if (unlikely(step.kind == STEP_OTHER || cfa > stack_top ||
		     lowest_read - frame->sp >= stack_top - frame->sp))
		return false;
	if (fp_slot)
		frame->fp = *(const uint64_t *)lowest_read;
	frame->pc = ((const uint64_t *)cfa)[site_step_return_slot(step)];
	frame->sp = cfa;
	return true;
}

/* Stacks with the same innermost frame are mostly told apart by the stack before them. */
static inline struct shortcut *shortcut_for(const struct stack_memo *memo,
					    const struct new_frame *frame)
{
	uint64_t hash = (frame->sp << 16 ^ frame->pc ^ (uint64_t)memo->last_node << 40) *
			UINT64_C(0x9e3779b97f4a7c15);
	return &memo->shortcuts[hash >> (64 - SHORTCUT_BITS)];
}

static inline bool shortcut_holds(const struct stack_memo *memo, const struct shortcut *shortcut,
				  const struct new_frame *frame)
{
	if (!is_same(&shortcut->from, frame) || shortcut->era != memo->era ||
	    shortcut->depth > memo->depth)
		return false;
	const struct known_frame *to = &memo->frames[shortcut->depth];
	if (to->node != shortcut->to.node ||
	    !is_same(to, &(struct new_frame){ shortcut->to.sp, shortcut->to.pc,
					      .fp = shortcut->to.fp }))
		return false;
	for (size_t i = shortcut->from.word_count - shortcut->to.word_count; i--;) {
		if (*shortcut->words[i].address != shortcut->words[i].value)
			return false;
	}
	return confirm(memo, shortcut->depth) == shortcut->depth;
}

static inline void shortcut_make(const struct stack_memo *memo, struct shortcut *shortcut,
				 size_t depth)
{
	const struct known_frame *from = &memo->frames[memo->depth];
	const struct known_frame *to = &memo->frames[depth];
	size_t count = from->word_count - to->word_count;
	if (count > SHORTCUT_WORDS)
		return;
	shortcut->from = *from;
	shortcut->to = *to;
	shortcut->depth = depth;
	shortcut->era = memo->era;
	for (size_t i = 0; i < SHORTCUT_ROWS; i++)
		shortcut->rows[i] = 0;
	for (size_t i = 0; i < count; i++)
		shortcut->words[i] = memo->words[to->word_count + i];
}

enum outcome {
	FOUND,
	NEEDS_ROOM,
	NEEDS_FULL_WALK,
	NEEDS_TO_ADD,
};

static inline enum outcome unwind(struct thread *thread, const uint64_t *hook_frame, bool may_add,
				  bool may_cut_short, uint32_t *node)
{
	struct stack_memo *memo = &thread->memo;
	struct new_frame frame = { .sp = frame_callers_sp(hook_frame),
				   hook_frame[1],
				   hook_frame[0] };
	struct shortcut *shortcut = shortcut_for(memo, &frame);
	if (may_cut_short && shortcut_holds(memo, shortcut, &frame)) {
		*node = shortcut->from.node;
		memo->rows = shortcut->rows;
		return FOUND;
	}
	memo->rows = NULL;
	struct new_frame *end = memo->new_frames;
	size_t depth = memo->depth;
	for (;;) {
		while (memo->frames[depth].sp < frame.sp)
			depth--;
		if (is_same(&memo->frames[depth], &frame)) {
			size_t matched = depth;
			depth = confirm(memo, depth);
			if (depth == matched)
				break;
		}
		if (unlikely(end - memo->new_frames + depth + 2 >= memo->capacity))
			return NEEDS_ROOM;
		uint64_t pc = return_address_strip(frame.pc);
		if (unlikely(pc - 1 >= SITE_MAX_ADDRESS))
			return NEEDS_FULL_WALK;
		frame.step = may_add ? site_step_at(pc) : site_step_find(pc);
		if (unlikely(!frame.step.word))
			return NEEDS_TO_ADD;
		*end++ = (struct new_frame){ frame.sp, frame.pc, frame.fp, frame.step };
		if (unlikely(frame.step.kind == STEP_ENTRY)) {
			depth = 0;
			break;
		}
		if (!step_to_caller(&frame, thread->stack.end))
			return NEEDS_FULL_WALK;
	}
	*node = remember(memo, depth, end, may_add);
	if (unlikely(!*node))
		return NEEDS_TO_ADD;
	shortcut_make(memo, shortcut, depth);
	return FOUND;
}

/* stack_memo_find() in the quick way of thread.h: 0 if the stack is new, or needs the full walk. */
static inline uint32_t stack_memo_find_known(struct thread *thread, const uint64_t *frame,
					     bool may_have_python)
{
	uint32_t node = 0;
	if (unlikely(!range_holds(thread->stack, frame_address(frame)) || !thread->memo.frames) ||
	    unlikely(unwind(thread, frame, false, true, &node) != FOUND))
		return 0;
	thread->memo.last_node = node;
	if (!may_have_python || likely(!process_has_python()))
		return node;
	thread->memo.rows = NULL;
	return python_memo_find(node);
}
