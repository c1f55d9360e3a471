/* What the programs of spans.bpf.c share with the recorder. */
#pragma once

#define PROBE_MAX_FILES 256
#define PROBE_MAX_FUNCTIONS 1024

/* What an instruction means for a function. One probe may have several roles. */
enum probe_role {
	PROBE_ENTRY = 1 << 0,
	PROBE_RESTART = 1 << 1,	 /* may jump to the entry, which then is no new call */
	PROBE_RETURN = 1 << 2,	 /* of the function, or of one that it ends by jumping to */
	PROBE_LEAVE = 1 << 3,	 /* may jump to code that has no probes */
	PROBE_RETURNED = 1 << 4, /* comes soon after a call */
	PROBE_CATCH = 1 << 5,	 /* __cxa_begin_catch; this and the next serve all functions */
	PROBE_LONGJMP = 1 << 6,
	PROBE_IN_GO = 1 << 7,
};

/* What a probe is attached with. */
union probe_cookie {
	unsigned long whole;
	struct {
		unsigned short function;
		unsigned char roles;
		unsigned char file;
		unsigned char scope; /* the probe counts only while its file has this one */
		/* The words that the stack has grown by since the entry; a call may push one. */
		signed char entry_depth;
	};
};

enum probe_scope {
	PROBE_ALWAYS,
	PROBE_EVERYWHERE, /* in every process that maps the file */
	PROBE_BY_PROCESS,
};

struct probe_state {
	unsigned long pid_namespace; /* the inode of the recorder's */
	unsigned long lost;	     /* for want of room */
	unsigned long abandoned;     /* calls whose end we did not see */
	unsigned char scopes[PROBE_MAX_FILES];
	unsigned char has_outsiders[PROBE_MAX_FILES]; /* a process that is no target has hit it */
};

/* A call is known by the stack pointer at its entry, so recursion and coroutines need no care. */
struct probe_call_key {
	unsigned int pid;
	unsigned int function;
	unsigned long goroutine; /* or 0 */
	unsigned long place;	 /* in a goroutine, which moves, from the top of its stack */
};

struct probe_call {
	unsigned long start;
	unsigned long left_at; /* when it last passed a PROBE_LEAVE, or 0 */
	unsigned long outer_place;
	unsigned int outer_function;
	unsigned int tid;
	unsigned int is_restarting;
	unsigned int unused;
};

/* Each thread of a target has one. */
struct probe_thread {
	unsigned int is_waiting; /* for the exec of the command */
	unsigned int pid;	 /* 0 until the ids are needed */
	unsigned int tid;
	unsigned int innermost_function;
	unsigned long innermost_place;
};

enum probe_record_kind {
	PROBE_FINISHED,
	PROBE_MIGRATED,
	PROBE_CUT_SHORT,    /* it ends where it left our probes */
	PROBE_WANTS_RETURN, /* `start` is an address that a call will return to */
};

struct probe_record {
	unsigned long start;
	unsigned long end;
	unsigned int pid;
	unsigned int tid;
	unsigned int function;
	unsigned int kind;
};
