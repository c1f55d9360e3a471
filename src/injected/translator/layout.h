/*
 * What the translator and its recorder share: the requests, each process's log of what its counters
 * mean, and each thread's counters. The recorder trusts none of it. Both come from one build.
 */
#pragma once

#include <stddef.h>

#include "injected/shared/log.h"
#include "injected/shared/protocol.h"
#include "injected/translator/settings.h"

/* The last variable: the link's heritage, a space; the program's descriptor, a comma and its
 * lineage, or a dash; a colon and its path. */
#define TRANSLATOR_VARIABLE "TALLY_TRANSLATOR="
/* Stands for the L of each LD_ variable, which is meant for the program's loader and not for ours.
 */
#define HIDDEN_LOADER_LETTER '\001'

/*
 * A log belongs to one address space. It comes with LINK_JOIN, whose word is 0 or the ticket of a
 * fork. In each other request the first word is its id, and the last is the id of the thread that
 * asks. Most replies are one number.
 */
enum count_request_type {
	COUNT_TROUBLE = LINK_FIRST_OWN_REQUEST, /* words: an enum trouble. text: a program's name, a
						   slash and a clause. */
	COUNT_FORK,				/* the reply is a ticket for the child */
	COUNT_THREAD_START, /* words: the thread's id. The reply brings its area. */
	COUNT_THREAD_END,   /* words: the number from that reply. text: its name. */
	COUNT_MAPPING, /* words: an address; and in place of the thread, whether code may have gone
			*/
	COUNT_NAME_CODE, /* words: an address. The reply is an enum generated_function. */
	COUNT_SHARING,	 /* words: see sharing_layout.h */
	COUNT_START,
	COUNT_STOP,
	COUNT_ZERO,	   /* words: 0, or the trace at a function's entry */
	COUNT_MARK,	   /* text: its name */
	COUNT_MARK_BEFORE, /* words: the trace at a function's entry */
	COUNT_MARK_AFTER,
	COUNT_EXEC, /* words: an argument's index. text: that, or the path for 0. See exec_verdict.
		     */
	COUNT_EXEC_FAILED, /* after EXEC_LEAVE */
	COUNT_EXIT,	   /* words: 1 if all threads end, 0 if only the first does */
};

enum trouble {
	TROUBLE_REMARK,
	TROUBLE_LOSS,	   /* the counts of the process that asks are incomplete or wrong */
	TROUBLE_UNCOUNTED, /* it is about to run another program without the translator */
};

enum generated_function {
	GENERATED_WITHOUT_NAMES, /* the process has no file of them */
	GENERATED_NOT_YET_NAMED,
	GENERATED_FIRST_FUNCTION, /* from here on, each number is one function */
};

enum exec_verdict {
	EXEC_FOLLOW,
	EXEC_LEAVE,   /* the new program runs natively */
	EXEC_DEPENDS, /* on the next argument; without one it is followed */
};

/* The words of the reply to COUNT_MAPPING. Its place has the file's struct function_entry list. */
enum {
	COUNT_MAPPING_START,
	COUNT_MAPPING_END,
	COUNT_MAPPING_OFFSET,
	COUNT_MAPPING_FILE, /* numbered from 1 by the recorder; 0 for generated code */
	COUNT_MAPPING_FUNCTIONS,
	COUNT_MAPPING_MAY_CHANGE,
};

enum function_flags {
	FUNCTION_IS_STUB = 1 << 0, /* the whole of a section of the PLT */
	FUNCTION_TOGGLES = 1 << 1,
	FUNCTION_MARK_BEFORE = 1 << 2,
	FUNCTION_MARK_AFTER = 1 << 3,
	FUNCTION_ZERO_BEFORE = 1 << 4,
	FUNCTION_HAS_NO_ENTRY = 1 << 5, /* it is a part of some other function */
	/* Of Go's runtime; see goroutines.h. */
	FUNCTION_STOPS_GOROUTINE = 1 << 6,
	FUNCTION_GROWS_STACK = 1 << 7,
	FUNCTION_RESUMES_GOROUTINE = 1 << 8,
	FUNCTION_STARTS_PANIC = 1 << 9,	 /* a signal's handler makes the faulting code call it */
	FUNCTION_RUNS_THREADS = 1 << 10, /* it is of OpenMP's runtime */
	FUNCTION_NEVER_WAITS = 1 << 11,	 /* its tests of memory order no threads; see sharing.h */
	FUNCTION_IS_WATCHED = FUNCTION_TOGGLES | FUNCTION_MARK_BEFORE | FUNCTION_MARK_AFTER |
			      FUNCTION_ZERO_BEFORE,
};

/* What --sharing must know of a function, in the flags from this bit on. */
#define FUNCTION_ROLE_SHIFT 12

enum function_role {
	FUNCTION_ALLOCATES = 1,	       /* like malloc() */
	FUNCTION_ALLOCATES_ARRAY,      /* calloc() */
	FUNCTION_ALLOCATES_ALIGNED,    /* aligned_alloc() */
	FUNCTION_ALLOCATES_INDIRECTLY, /* posix_memalign() */
	FUNCTION_RESIZES,
	FUNCTION_FREES,
	FUNCTION_POSTS,
	FUNCTION_AWAITS, /* a semaphore or a thread */
	FUNCTION_MEETS,	 /* at a barrier */
	FUNCTION_SLEEPS, /* until a condition may hold */
};

/* Sorted, and in offsets of the file. */
struct function_entry {
	uint64_t start;
	uint64_t end;
	uint32_t whole; /* the index of the function that this is the cold part of, or its own */
	uint32_t flags;
};

#define COUNT_LOG_SIZE (UINT32_C(1) << 30)

struct count_log {
	/* The recorder's. */
	uint32_t keeps_contexts;
	uint32_t names_generated_code;
	uint32_t collects_at_start;
	struct count_settings settings;
	uint32_t switch_count; /* of counting, on or off; each empties the simulated caches */
	uint32_t is_stopped;
	uint32_t may_run_bare; /* see bare.h */
	uint32_t zero_count;

	uint32_t size; /* of the records */
	uint32_t uncounted_threads;
	char records[];
};

/* Traces are numbered from 1, and a forked child goes on from its parent's numbers. */
enum count_record_type {
	COUNT_RECORD_TRACE = 1,
	COUNT_RECORD_COUNTER,
	COUNT_RECORD_THREAD_END,   /* its area is cleared after this, and kept for another */
	COUNT_RECORD_THREAD_START, /* in such an area */
	COUNT_RECORD_TYPES
};

static inline struct log_place count_log_place(struct count_log *log)
{
	return (struct log_place){ .records = log->records,
				   .size = &log->size,
				   .capacity = COUNT_LOG_SIZE - sizeof(*log) };
}

#define TRACE_MAX_INSTRUCTIONS 64
#define PATH_MAX_PIECES 24 /* see hot_paths.h */

/* Instructions that lie in a row, and run from the first until one of them leaves. */
struct __attribute__((packed)) count_trace_record {
	struct log_record record;
	uint64_t offset; /* in the file, or the address if that is 0 */
	int64_t time;	 /* for generated code that is to be named, or else 0 */
	uint32_t file;
	uint8_t count;
	bool is_bare;
	/* A struct count_instruction for each follows. */
};

/* The accesses are those of each run, and are given only if caches are simulated. */
struct count_instruction {
	uint8_t length : 5;
	uint8_t reads : 2;
	uint8_t writes : 1;
};

enum counter_kind {
	COUNTER_RUN,	 /* how often the first `executed` instructions ran, and no more */
	COUNTER_JUMP,	 /* the same, where the last jumped to `target` */
	COUNTER_BRANCH,	 /* the same for a conditional jump */
	COUNTER_REPEATS, /* further iterations of the last of them */
	COUNTER_ARC,	 /* two struct arc_part, of the last of them to `target` */
	COUNTER_CONTEXT, /* the self costs of `target`, so called from the context `parent` */
	COUNTER_INLINED, /* whole calls of the last of them to `target`, which is not running */
	COUNTER_EVENTS,	 /* two events of the last of them, from the slot `extra` on */
};

enum counter_flags {
	COUNTER_COUNTS_RUNS = 1 << 0,  /* an arc's calls are also those of a COUNTER_RUN */
	COUNTER_IS_NO_CALL = 1 << 1,   /* an arc leads into the middle of a function */
	COUNTER_IS_TRUNCATED = 1 << 2, /* a context that has a call but no parent */
	COUNTER_IS_CONDITIONAL = 1 << 3,
};

struct count_counter_record {
	struct log_record record;
	uint32_t place; /* its offset in each thread's area; they only grow */
	uint32_t trace;
	uint32_t target;
	uint32_t parent; /* unless this is a context, a counter that each of its runs counts for too
			  */
	uint8_t kind : 4;
	uint8_t flags : 4;
	uint8_t executed;
	uint8_t extra;	       /* instructions of the PLT, which count for the last one */
	uint8_t callee_length; /* of an inlined call */
};

#define THREAD_NAME_SIZE 16

/* A word of a thread's area. */
struct __attribute__((packed)) reading {
	uint32_t place;
	int64_t value;
};

struct count_thread_record {
	struct log_record record;
	uint32_t tid;	 /* of one that starts */
	uint64_t number; /* that the first thread in the area was given */
	int64_t time;
	char name[THREAD_NAME_SIZE]; /* of one that ends */
	uint64_t reading_count;	     /* these follow, in the order of their places */
};

/* An arc has one for calls of a function that is not running yet, then one for recursive calls. */
struct arc_part {
	int64_t calls;
	int64_t cost;		     /* of those that have returned */
	int64_t events[EVENT_COUNT]; /* the same; it ends after the slots in use */
};

static inline uint32_t arc_part_size(unsigned event_slots)
{
	return offsetof(struct arc_part, events) + event_slots * sizeof(int64_t);
}

static inline uint32_t counter_size(enum counter_kind kind, unsigned event_slots)
{
	if (kind == COUNTER_ARC)
		return 2 * arc_part_size(event_slots);
	return sizeof(int64_t) *
	       (kind == COUNTER_CONTEXT ? 1 + event_slots : 1 + (kind == COUNTER_EVENTS));
}

/* In a frame's arc: bare code has opened it, and it has no cost and no context; see bare.h. */
#define ARC_IS_BARE 1

/* A call that has not returned. */
struct frame_state {
	uint64_t sp;		 /* at the function's entry */
	uint64_t return_address; /* with FRAME_IS_SPECIAL if only the dispatcher may close it */
	uint64_t host;	/* the code to return to; in a special frame, what its kind needs */
	int64_t total;	/* when its cost was last charged */
	uint32_t depth; /* the place of the count of its function's frames */
	uint32_t kind;
	uint32_t arc; /* the place of its part of an arc's counters */
	uint32_t context;
};

/* The thread's events when a frame's cost was last charged. It is the size of three frames. */
struct frame_events {
	int64_t events[EVENT_COUNT + 2];
};

/* The start of a thread's area. Its counters follow, its frames from the outermost, and their
 * events. */
struct area {
	uint64_t rax, rcx, rdx, flags, scratch; /* the program's, while we use the registers */
	uint64_t exit;				/* why translated code was left */
	uint64_t target;
	int64_t total; /* instructions so far */
	struct frame_state *top;
	struct frame_state
		*limit; /* the recorder clears it to bring the thread to the dispatcher */
	void (*leave)(void);
	struct thread_state *thread;
	struct frame_state *root;
	uint64_t context;      /* the place of the current context's counter */
	int64_t context_since; /* the total when that was last charged */
	uint64_t frame_events; /* the address of a frame's, less three times that of the frame */
	int64_t events[EVENT_COUNT]; /* so far, by slot */
	uint64_t borrowed[3];	     /* the program's r9 to r11, while a simulation has those */
	uint64_t clock;		     /* of the caches, while r11 is the program's */
	uint64_t fs_base;
	uint64_t turn; /* traces that may start before the next thread runs */
	void *model_stack;
	uint64_t branch_events;	       /* the place of the first among `events` */
	uint8_t indices[64], mask[32]; /* of a gather */
	int64_t context_events[EVENT_COUNT];
	void *context_tree;
	uint64_t inlined_sp;   /* at the entry of a call that has no frame yet */
	uint32_t runs_bare;    /* and will stop that when counting starts */
	uint32_t hides_frames; /* since collection is off */
	struct arc_part unused_arc;
};

#define AREA_TOTAL_PLACE offsetof(struct area, total)
#define AREA_FIRST_COUNTER 768
#define AREA_BARE_COUNTERS (AREA_FRAMES - (16 << 20)) /* which the recorder does not read */
#define AREA_FRAMES (UINT32_C(1) << 28)
#define AREA_MAX_FRAMES (UINT32_C(1) << 22)
#define AREA_FRAME_EVENTS (AREA_FRAMES + (AREA_MAX_FRAMES + 4096) * sizeof(struct frame_state))
#define AREA_SIZE (AREA_FRAME_EVENTS + (AREA_MAX_FRAMES + 4096) * sizeof(struct frame_events))

static inline struct frame_state *area_frame_limit(const struct area *area)
{
	return area->root + AREA_MAX_FRAMES;
}

static inline size_t area_size_for(unsigned event_slots)
{
	return event_slots ? AREA_SIZE : AREA_FRAME_EVENTS;
}
