/*
 * A trace is the translation of instructions that lie in a row: it runs through conditional jumps
 * that are not taken. Only the exit that is taken counts, and the recorder works out the rest from
 * the trace's record in the log (count/costs.h). A jump into the middle of a trace starts another,
 * so an instruction may be in several. All threads share them.
 *
 * A trace is made in two steps under the translation lock. trace_prepare() decodes it, and
 * trace_finish() writes its code and only then publishes it, so finding one needs no lock. There is
 * one draft, so nothing else may be prepared in between. Traces lie in the code cache in the order
 * in which they were finished, and each has a struct step for each instruction. With those, a
 * signal handler gets from an address in the cache back to the program's instruction.
 *
 * A trace becomes invalid when its memory is unmapped or changes its protection, or when it finds
 * that its own bytes have changed. Its links are then cut, but it is never freed, since a thread
 * may still be in it. If the same bytes come back from the same place, it becomes valid again.
 */
#pragma once

#include "injected/translator/code_cache.h"
#include "injected/translator/decode.h"
#include "injected/translator/memory.h"

/* One instruction, for finding the program's state when a signal comes. */
struct step {
	uint16_t host_length;
	uint8_t length;
	uint8_t spill; /* an enum spill, plus a register for SPILL_SCRATCH */
};

/* Those of a trace or a hot path so far, which the thread's events get only when it is left. */
struct accesses {
	uint16_t reads, writes;
};

/* The same for what comes before the instruction while there are events, and how it leaves things.
 */
struct probe {
	uint32_t sharing_counter; /* of its first site, which its copies use too */
	struct accesses before;
	uint16_t length;
	bool has_saved_flags;
	bool has_saved_clock;
};

/* What has to be put right if the instruction faults. */
enum spill {
	SPILL_NONE = 0,
	SPILL_RCX = 0x10,
	SPILL_SCRATCH = 0x20,
	SPILL_REPEATS = 0x40,
};

/* How far into its translation a string instruction stands. */
#define REPEATS_PROLOGUE_SIZE 9

struct trace {
	uint64_t pc;
	uint64_t fingerprint; /* of where its bytes come from, and what they are */
	struct function_place function;
	uint32_t id;	   /* in the log */
	uint32_t host;	   /* an offset in the code cache, as all others below */
	uint32_t incoming; /* the first struct link that leads here */
	uint32_t next_on_page;
	uint32_t last_exit;
	/* See hot_paths.h. */
	uint32_t hot;	    /* the path that starts with a copy of this, or 0 */
	uint32_t next_copy; /* the list of its copies, from the original on */
	uint32_t head;	    /* of a copy: the original that starts its path */
	uint32_t path;
	uint32_t open_call; /* a struct link */
	uint8_t ahead;
	bool may_be_copied;
	uint16_t check_size; /* of the code before the first instruction's */
	uint16_t size;
	uint8_t count;
	bool needs_flags;
	bool is_valid;
	bool is_on_page;
	bool is_bare; /* see bare.h */
	bool has_probes;
	struct iteration iteration; /* of its last instruction, if that repeats */
	_Alignas(struct probe) struct step steps[];
};

static inline struct probe *trace_probes(const struct trace *trace)
{
	return (struct probe *)(trace->steps + trace->count);
}

enum exit_kind {
	EXIT_ON, /* to the next instruction */
	EXIT_BRANCH,
	EXIT_JUMP,
	EXIT_CALL,
	EXIT_CONTINUATION, /* from a call that has returned; counts nothing */
	/* These are never linked. */
	EXIT_RETURN,
	EXIT_REPEATS, /* after a string instruction, which is to be simulated */
	EXIT_SYSTEM_CALL,
	EXIT_CPU_QUERY,
	EXIT_CLIENT_REQUEST,
	EXIT_STALE, /* the code has changed */
	EXIT_TURN,  /* it is another thread's */
	EXIT_UNKNOWN,
	EXIT_UNSUPPORTED,
	EXIT_USES_GS,
};

struct exit {
	uint64_t target; /* unless it is indirect */
	uint32_t trace;
	uint32_t previous;   /* of its trace */
	uint32_t jump;	     /* the displacement that linking changes */
	uint32_t thunk;	     /* the way to the dispatcher */
	uint32_t links;	     /* its struct link; of an indirect exit, the first of the live ones */
	uint32_t counter;    /* of an exit that is never linked */
	uint32_t call;	     /* of a continuation that closes the frame: the struct link */
	uint32_t table;	     /* of an indirect exit that has many targets */
	uint32_t stub_count; /* of an indirect exit, the dead ones included */
	struct accesses accesses;
	uint16_t next; /* the next instruction, from the trace's start */
	union {
		uint16_t popped;
		struct query query;
	};
	uint8_t kind;
	uint8_t executed; /* instructions of the trace */
	uint8_t extra;	  /* and of the PLT */
	uint8_t table_bits;
	bool is_indirect;
	bool moves_stack;
};

static inline struct trace *exit_trace(const struct exit *exit)
{
	return arena_pointer(exit->trace);
}

static inline uint64_t exit_next_pc(const struct exit *exit)
{
	return exit_trace(exit)->pc + exit->next;
}

/* The instructions that are yet to be counted when it is taken. */
static inline unsigned exit_length(const struct exit *exit)
{
	const struct trace *trace = exit_trace(exit);
	return trace->is_bare ? 0 : trace->ahead + exit->executed + exit->extra;
}

static inline uint8_t *trace_entry(const struct trace *trace)
{
	return code_at(__atomic_load_n(&trace->hot, __ATOMIC_ACQUIRE) ?: trace->host);
}

static inline uint64_t trace_pc_at(const struct trace *trace, size_t index)
{
	uint64_t pc = trace->pc;
	for (size_t i = 0; i < index; i++)
		pc += trace->steps[i].length;
	return pc;
}

void traces_start(void);

/* With the lock held. Has room for that many instructions. */
struct trace *trace_allocate(size_t count);

/* Needs no lock, and may miss one. */
struct trace *trace_find(uint64_t pc, bool is_bare);

/*
 * With the lock held. The trace at `pc`, or NULL if no code can run there. If it has no `host` yet,
 * trace_finish() must follow; a stub that is emitted in between falls through into it.
 */
struct trace *trace_prepare(uint64_t pc, bool is_bare, bool is_called);
void trace_finish(struct trace *trace);

/* With the lock held. Fails if the bytes are no longer the same. */
bool trace_decode_again(const struct trace *trace, struct draft *again);

/* With the lock held. Lets the signal handler find the trace whose code was written last. */
void trace_register(const struct trace *trace);

/* Takes the lock if need be. */
struct trace *trace_get(uint64_t pc, bool is_bare);

/* For a signal handler: the last trace that starts at or before an address in the code cache. */
const struct trace *trace_before(uint64_t host_address);

/* These take the lock. The second is for memory that is unmapped or changes its protection. */
void trace_invalidate(struct trace *trace);
void traces_invalidate_range(uint64_t start, uint64_t end);

/* With the lock held. Writes the code of a prepared trace. */
void trace_emit(struct trace *trace, const struct draft *draft);

/* How a hot path gets from a piece's last instruction to the next piece. */
enum passage {
	PASSAGE_NONE, /* it ends here */
	PASSAGE_JUMP, /* or by going on */
	PASSAGE_CALL,
	PASSAGE_RETURN,
};

struct piece {
	enum passage passage;
	bool takes_branch;
	const struct trace *next;
	const struct link *call; /* that it is inside of, or NULL */
	unsigned callee_length;
	bool return_is_certain;	 /* the callee cannot have changed where it returns to */
	struct probing *probing; /* of the whole path, and at the start of this piece */
};

/* With the lock held. Writes the code of a copy, and returns the last exit that it has made. */
struct exit *trace_emit_piece(struct trace *copy, const struct draft *draft,
			      const struct piece *piece);

/* With the lock held. Gives an exit its thunk, and returns its reference. */
struct exit *exit_new(struct exit description);
