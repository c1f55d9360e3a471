/* Where things are, for the routines in assembly and for the code that we emit. */
#pragma once

/* In a thread's area, which gs points to: struct area. */
#define AREA_RAX 0
#define AREA_RCX 8
#define AREA_RDX 16
#define AREA_FLAGS 24
#define AREA_SCRATCH 32
#define AREA_EXIT 40
#define AREA_TARGET 48
#define AREA_TOTAL 56
#define AREA_TOP 64
#define AREA_LIMIT 72
#define AREA_LEAVE 80
#define AREA_THREAD 88
#define AREA_CONTEXT 104
#define AREA_CONTEXT_SINCE 112
#define AREA_FRAME_EVENTS_BIAS 120
#define AREA_EVENTS 128
#define AREA_BORROWED 256
#define AREA_CLOCK 280
#define AREA_FS_BASE 288
#define AREA_TURN 296
#define AREA_MODEL_STACK 304
#define AREA_BRANCH_EVENTS 312
#define AREA_INDICES 320
#define AREA_MASK 384
#define AREA_CONTEXT_EVENTS 416
#define AREA_CONTEXT_TREE 544
#define AREA_INLINED_SP 552

/* In AREA_EXIT: the reference is that of a struct link, and not of a struct exit. */
#define EXIT_IS_LINK 0x40000000
/* Or: the innermost call has returned to ROUTINE_RETURNED. */
#define EXIT_HAS_RETURNED 0x20000000

/* struct frame_state */
#define FRAME_SP 0
#define FRAME_RETURN 8
#define FRAME_HOST 16
#define FRAME_TOTAL 24
#define FRAME_DEPTH 32
#define FRAME_KIND 36
#define FRAME_ARC 40
#define FRAME_CONTEXT 44
#define FRAME_SIZE 48
#define FRAME_IS_TAIL 1
#define FRAME_IS_COLD 0x10 /* A frame of no kind closes itself; see call_stubs.h. */

/* struct arc_part */
#define ARC_CALLS 0
#define ARC_COST 8
#define ARC_EVENTS 16

/* struct tail_call_note */
#define NOTE_ARC 0
#define NOTE_DEPTH 4
#define NOTE_LENGTH 8
#define NOTE_LINK 12
#define NOTE_SITE 16
#define NOTE_SIZE 20

/* The tree of contexts: struct node and union slot, and where the sites' fallbacks start. */
#define NODE_MASK 0
#define NODE_TABLE 4
#define SLOT_CONTEXT 4
#define SLOT_SIZE 8
#define TREE_FALLBACKS 0x20000000

/* struct thread_state */
#define THREAD_FLAGS 128
#define THREAD_HOST 144
#define THREAD_STACK 152
#define THREAD_PENDING 160
#define THREAD_AREA 168
#define THREAD_RESUMED_R11 176

/* struct models */
#define BRANCH_PLACES 128
#define BRANCH_HISTORIES 128
#define INDIRECT_PLACES 512
#define MODELS_TARGETS (BRANCH_PLACES * BRANCH_HISTORIES)
#define MODELS_HISTORY (MODELS_TARGETS + 8 * INDIRECT_PLACES)
#define MODELS_MISS (MODELS_HISTORY + 8)
#define MODELS_SHARE (MODELS_MISS + 8)
#define MODELS_I1 (MODELS_SHARE + 8)
#define MODELS_D1 (MODELS_I1 + LEVEL_SIZE)
#define MODELS_LL (MODELS_D1 + LEVEL_SIZE)
#define MODELS_NEWEST_LINES (MODELS_LL + 16)
#define MODELS_OLDER_LINES (MODELS_LL + 24)

/* struct first_level, which starts with a struct cache_shape */
#define LEVEL_WAYS 0
#define LEVEL_SET_MASK 8
#define LEVEL_SLOT_MASK 12
#define LEVEL_TABLE 16
#define LEVEL_SLOTS_OF_WAYS 24
#define LEVEL_IS_USUAL 32
#define LEVEL_SIZE 40

/* Of enum event. */
#define FETCH_MISSES 2
#define READ_MISSES 4
#define WRITE_MISSES 6

/* A probe's site is the word of its counter, and below that its size less one. */
#define SITE_SIZE_BITS 6

/* Of the processor's flags: it raises SIGTRAP after each instruction. */
#define TRAP_FLAG 0x100

/* No system call returns this: it was not made, as a signal must be delivered first. */
#define SYSTEM_CALL_PUT_OFF (-512)
