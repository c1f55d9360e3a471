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

/* In AREA_EXIT: the reference is that of a struct link, and not of a struct exit. */
#define EXIT_IS_LINK 0x40000000

/* struct frame_state */
#define FRAME_SP 0
#define FRAME_RETURN 8
#define FRAME_HOST 16
#define FRAME_TOTAL 24
#define FRAME_ARC 32
#define FRAME_DEPTH 36
#define FRAME_KIND 40
#define FRAME_SIZE 48
#define FRAME_IS_TAIL 1

/* struct arc_counters */
#define ARC_CALLS 0
#define ARC_COST 8
#define ARC_RECURSIVE_PART 16

/* struct tail_call_note */
#define NOTE_ARC 0
#define NOTE_DEPTH 4
#define NOTE_LENGTH 8
#define NOTE_LINK 12
#define NOTE_SIZE 16

/* struct thread_state */
#define THREAD_FLAGS 128
#define THREAD_HOST 144
#define THREAD_STACK 152
#define THREAD_PENDING 160

/* No system call returns this: it was not made, as a signal must be delivered first. */
#define SYSTEM_CALL_PUT_OFF (-512)
