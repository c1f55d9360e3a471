/*
 * The rows of a profile's tables, shared by every engine, importer and report.
 *
 * A uint32_t named after a table is an id in it, and 0 means none. A row refers only to tables
 * above its own and to earlier rows of its own. Text comes from profile_string(), so equal text is
 * the same pointer; it is never NULL, and may hold any bytes but NUL. Times are microseconds since
 * the start of the row's run. Fields above a "not in the key" line identify the row.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

/* These numbers and those of the enums below are stored in files: add to them, never reuse one. */
enum profile_table {
	PROFILE_RUNS,
	PROFILE_SETTINGS,
	PROFILE_NOTES,
	PROFILE_METRICS,
	PROFILE_LABELS,
	PROFILE_PROCESSES,
	PROFILE_THREADS,
	PROFILE_IMAGES,
	PROFILE_SOURCES,
	PROFILE_FUNCTIONS,
	PROFILE_FRAMES,
	PROFILE_LOCATIONS,
	PROFILE_STACKS,
	PROFILE_ARCS,
	PROFILE_ARC_COSTS,
	PROFILE_JUMPS,
	PROFILE_MARKS,
	PROFILE_POINTS,
	PROFILE_CODE,
	PROFILE_CONTEXT_COSTS,
	PROFILE_GAPS,
	PROFILE_ZEROINGS,
	PROFILE_INTERPRETERS,
	PROFILE_SPANS,
	PROFILE_SHARED_OBJECTS,
	PROFILE_CONTENTIONS,
	PROFILE_TABLE_COUNT
};

enum run_flags {
	RUN_FINISHED = 1 << 0,
	RUN_HAS_EXIT_STATUS = 1 << 1,
	RUN_ARCS_ONLY = 1 << 2,	   /* stacks are one location deep, and arcs tell who called whom */
	RUN_HAS_CONTEXTS = 1 << 3, /* beside those, the same costs by whole stack */
};

/* What readers must know of a run's origin. They never go by the name of its engine. */
enum run_traits {
	RUN_SAMPLES_EVENTS =
		1 << 0,		  /* its metrics are separate events, and each wait is a sample */
	RUN_IS_IMPORTED = 1 << 1, /* so its id does not tell which recording it is */
	/* As pprof's are: they may be offsets in the file, and lie a byte before an instruction. */
	RUN_HAS_LOOSE_ADDRESSES = 1 << 2,
	RUN_HAS_STEPS = 1 << 3,	      /* a cost has the time at which its step ended */
	RUN_HAS_LOCAL_MARKS = 1 << 4, /* a mark that a process sets ends only its own step */
	RUN_STATES_GAPS = 1 << 5, /* all that is missing is a gap, so its notes are only remarks */
	RUN_SEARCHES_AT_MARKS = 1 << 6, /* for leaks, and at the end of the recording */
	RUN_SUMS_HOSTS =
		1 << 7, /* it is a store's answer, and may be of several kinds of machine */
};

/* One recording or import. A merged profile has several. */
struct run {
	const char *id;	     /* unique */
	const char *engine;  /* for people: "record", "heap", "count", or the imported format */
	const char *command; /* quoted as for a shell */
	const char *host;
	int64_t start_ns; /* since the Unix epoch; 0 if unknown */
	int64_t duration;
	int64_t lost_samples;
	int64_t unsampled_ns; /* CPU time in the kernel that the recorder was not allowed to see */
	uint32_t exit_status;
	uint32_t flags;
	uint32_t traits;
};

/* No step in which `heap` or `count` stored costs was longer than this many milliseconds. */
#define STEP_SETTING "step-ms"

/* A run has this setting, with the value "yes", if root recorded it. */
#define ROOT_SETTING "as-root"

/* The kind of processor that a run was on. Read it with machine_of_run(). */
#define MACHINE_SETTING "machine"

/* What a run really used: "capture", "event", "frequency", "kernel", "recorder". */
struct setting {
	const char *name;
	const char *value;
	uint32_t run;
};

/* A remark on a run that reports repeat. What a run lacks is not a note but a struct gap. */
struct note {
	const char *text;
	uint32_t run;
};

enum metric_rule {
	METRIC_SUM,
	METRIC_MAXIMUM,
	METRIC_LEVEL, /* samples hold changes; the level at a moment is their sum up to it */
	METRIC_PEAK,  /* a level at each process's own peak; different processes peak apart */
	METRIC_RULE_COUNT
};

/* The first metric is the default one. */
struct metric {
	const char *name;
	/* not in the key */
	const char *unit; /* "ns", "bytes", "samples", "count", ... */
	uint32_t rule;
	uint32_t sampled; /* 1 if values are statistical estimates, 0 if they are exact */
};

/* A set of labels is a list, known by its first row. */
struct label {
	const char *name;
	const char *value;
	uint32_t next;
	uint32_t zero; /* fills the key */
};

/* One program in one process: exec starts a new row, and so does a reused pid. */
struct process {
	const char *name;
	const char *command;
	int64_t start;
	int64_t end; /* 0 while it runs */
	uint32_t pid;
	uint32_t run;
	uint32_t parent; /* the process that it was forked from, or was before exec */
	uint32_t labels;
};

struct thread {
	const char *name;
	int64_t start;
	int64_t end; /* 0 while it runs */
	uint32_t tid;
	uint32_t process;
};

enum image_kind {
	IMAGE_USER,
	IMAGE_KERNEL,
	IMAGE_ANONYMOUS, /* generated code, or an address in no known mapping */
	IMAGE_CUT,    /* no code: its locations are the roots of cut stacks; see enum cut_reason */
	IMAGE_SCRIPT, /* code that an interpreter runs: it has lines, and no addresses */
	IMAGE_KIND_COUNT
};

struct image {
	const char *name; /* short: "libc.so.6" */
	const char *path;
	const char *build_id; /* in hexadecimal, or empty */
	int64_t modified_ns;  /* the file's modification time since the Unix epoch; 0 if unknown */
	uint32_t kind;
	uint32_t machine; /* as in its ELF header; 0 if unknown */
};

struct source {
	const char *path;
};

struct function {
	const char *name; /* demangled */
	uint32_t image;
	uint32_t source;     /* where it is defined */
	const char *aliases; /* the other functions that have this very code, each on a line */
	/* not in the key */
	uint32_t line;
	uint32_t is_nameless;	    /* its name is made up of its image's and of nameless_start */
	uint64_t nameless_start;    /* 0 if it stands for any nameless code of the image */
	const char *linkage_name;   /* the symbol that the name was demangled from, or empty */
	uint32_t declared_standing; /* not stored: see query/own_code.h; 0 unless the user gave one
				     */
};

#define PROFILE_MAX_INLINE_DEPTH 1024

/* A place in the source. An inlined frame leads through `caller` to the function that holds it. */
struct frame {
	uint32_t function;
	uint32_t source;
	uint32_t line;
	uint32_t caller;
};

/* Why a stack does not reach its thread's entry: the address of a location in an IMAGE_CUT. */
enum cut_reason {
	CUT_NONE,
	CUT_UNKNOWN,
	CUT_COPY_LIMIT,
	CUT_STACK_HOLE,
	CUT_NO_UNWIND_INFO,
	CUT_BAD_UNWIND_INFO,
	CUT_IMAGE_UNREADABLE,
	CUT_BUFFER_FULL,
	CUT_FOREIGN_ABI,
	CUT_FILE_DAMAGED,
	CUT_TABLE_FULL,
	CUT_WAIT_WITHOUT_STACK,
	CUT_PYTHON_TOO_DEEP,
	CUT_AGENT_STACK,
	CUT_REASON_COUNT
};

/* A place in the code. For a caller, the address lies inside the call instruction. */
struct location {
	uint64_t address; /* as objdump shows it for the image */
	uint32_t image;
	uint32_t frame; /* the innermost; a recorder may fill it in later */
};

/*
 * A node of the prefix tree of stacks. A stack is known by its leaf. Samples with stack 0 lost
 * theirs to damage in the file, and count as cut for CUT_FILE_DAMAGED.
 */
struct stack {
	uint32_t parent;
	uint32_t location;
};

enum arc_flags {
	ARC_RECURSIVE = 1 << 0, /* the callee was already running when these calls were made */
};

/* Calls from one call site to one function's entry. Both ends are locations. */
struct arc {
	uint32_t caller;
	uint32_t callee;
	uint32_t thread;
	uint32_t flags;
	int64_t time;
	int64_t calls;
};

/* The inclusive cost of an arc's calls. */
struct arc_cost {
	uint32_t arc;
	uint32_t metric;
	int64_t value;
};

/* A branch between two locations. */
struct jump {
	uint32_t from;
	uint32_t to;
	uint32_t thread;
	uint32_t conditional;
	int64_t time;
	int64_t executed;
	int64_t taken;
};

/* The self cost of a function under one stack, which its instructions' samples also hold. */
struct context_cost {
	uint32_t stack;
	uint32_t thread;
	uint32_t metric;
	int64_t time;
	int64_t value;
};

/* Takes back a process's costs from `start` up to `end`. A profile that was loaded has none. */
struct zeroing {
	int64_t start;
	int64_t end;
	uint32_t process;
};

/* A named moment. */
struct mark {
	const char *name;
	int64_t time;
	uint32_t process;
};

/* One reading of a time series, such as "rss". */
struct point {
	const char *series;
	int64_t time;
	int64_t value;
	uint32_t process;
};

/* The machine code of a hot function. */
struct code {
	uint64_t address;
	uint32_t image;
	uint32_t function;
	/* not in the key */
	GBytes *bytes; /* from profile_keep_bytes() */
};

/* A stretch of machine code that runs scripts. Reports fold its frames into theirs. */
struct interpreter {
	uint64_t start;
	uint64_t end;
	uint32_t image;
	uint32_t zero; /* fills the key */
};

enum span_flags {
	SPAN_UNFINISHED = 1 << 0, /* cut by the end of the recording or of its thread */
	SPAN_MIGRATED = 1 << 1,	  /* it ended on another thread than it began */
};

/* One timed call. Rows come in any order, and may nest and overlap. (A struct span is text.) */
struct timed_span {
	const char *name;
	int64_t start_ns; /* since the run's start */
	int64_t duration_ns;
	uint32_t thread; /* on which it began */
	uint32_t weight; /* how many calls it stands for, at least 1 */
	uint32_t flags;
};

#define FALSE_SHARING_METRIC "false-sharing"
#define TRUE_SHARING_METRIC "true-sharing"

enum object_kind {
	OBJECT_UNKNOWN, /* a cache line, named by its address */
	OBJECT_GLOBAL,
	OBJECT_BLOCK,
	OBJECT_MAPPING,
	OBJECT_STACK, /* with a name, one variable on it */
	OBJECT_KIND_COUNT
};

/* Memory that threads fight over. Blocks of one size from one stack are one object. */
struct shared_object {
	const char *name;
	const char *type; /* empty if it is unknown */
	int64_t size;
	uint32_t kind;
	uint32_t image;	 /* of a global */
	uint32_t stack;	 /* that allocated it */
	uint32_t thread; /* whose stack it is */
};

enum contention_flags {
	CONTENTION_IS_TRUE = 1 << 0,
	CONTENTION_WRITES = 1 << 1,
	CONTENTION_SPANS_BLOCKS = 1 << 2, /* the lines hold several blocks */
};

/* One side of a fight over cache lines. A sample of the same stack holds its accesses too. */
struct contention {
	const char *field; /* such as ".slots[2].hits"; may be empty */
	int64_t time;
	int64_t offset, size; /* of the bytes in the object, from the first to the last */
	int64_t accesses;
	uint32_t first_object; /* on the lines: the sides of one fight have it in common */
	uint32_t object;
	uint32_t stack;
	uint32_t thread;
	uint32_t flags;
};

/* The comments say what the subject and the size of a struct gap are. */
enum gap_kind {
	GAP_OTHER,		/* of a kind that only a later release knows */
	GAP_UNRECORDED_PROCESS, /* a program; its CPU time */
	GAP_PARTLY_RECORDED,	/* what is affected, such as a program or an event */
	GAP_OUTLIVED_RECORDING, /* a program that still ran at the end */
	GAP_COMMAND_FAILED,	/* none; the exit status */
	GAP_COMMAND_KILLED,	/* none; the signal */
	GAP_FILE_CUT,
	GAP_DURATION,	  /* none; the duration that the user chose, in nanoseconds */
	GAP_LOST_SAMPLES, /* none; their number */
	GAP_UNSAMPLED,	  /* a metric; how much of it is in no sample */
	GAP_DOWNTIME,
	GAP_NO_LEAK_SEARCH, /* a program */
	GAP_UNSEEN_MEMORY,  /* a program; bytes */
	GAP_FILTERED,	    /* the names of an export's filters, without their values */
	GAP_LIVE,	    /* the rest of a file whose recorder still runs */
	GAP_KIND_COUNT
};

/* Something that a profile should hold and does not. profile/gaps.h reads these. */
struct gap {
	uint32_t kind;
	uint32_t run;
	uint32_t
		process; /* the one that it lies in, or whose descendant is missing; 0 if unknown */
	const char *subject;
	const char *reason; /* a clause that can follow a colon, with the remedy; may be empty */
	int64_t start;
	int64_t end;  /* 0 if it has none */
	int64_t size; /* 0 if unknown */
};
