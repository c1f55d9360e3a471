/*
 * What the agent and its recorder share: the requests, and each process's memory.
 * The agent writes and the recorder reads, trusting nothing. Both come from one build.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "injected/python/layout.h"
#include "injected/shared/log.h"
#include "injected/shared/protocol.h"
#include "unwind/rule.h"

#define AGENT_FILE_NAME "tally-agent"
/* See injected/shared/heritage.h. */
#define AGENT_VARIABLE "TALLY_AGENT"

enum agent_request_type {
	REQUEST_FILTERS = LINK_FIRST_OWN_REQUEST, /* words: a thread, whose filters are counted */
	/* words: an address; whether a library may have gone; an enum agent_file_role. */
	REQUEST_MAPPING,
	REQUEST_RULE, /* words: a site that has no .eh_frame. Gets a struct agent_rule. */
	/* Gets addresses of sites in generated code that has been replaced, and then zeros. */
	REQUEST_REPLACED,
	REQUEST_METHOD, /* words: what a frame interprets. Gets a number for its name, or 0. */
	/* words: the patch_table; the address of new code, or 0; an area that was asked for, or 0.
	 */
	REQUEST_PATCHES,
	REQUEST_UNTOUCHED, /* words: the ends of a block. Gets the bytes that are not in memory. */
	/* text: the program about to be run; words: an enum agent_obstacle, the thread, `filters`.
	 */
	REQUEST_EXEC,
	/* With AGENT_LEAKS, the first word of these is the address of a struct agent_asker. */
	REQUEST_MARK, /* text: its name */
	REQUEST_DUMP, /* text: the argument of igprof_dump_now() */
	REQUEST_EXIT, /* second word: whether the process may yet go on */
};

/* The words of replies. */
enum {
	MAPPING_START,
	MAPPING_END,
	MAPPING_OFFSET,
	MAPPING_FILE,	      /* numbered from 1 by the recorder; 0 for generated code */
	MAPPING_TABLES_START, /* of a struct unwind_tables */
	MAPPING_TABLES_END,
	MAPPING_FLAGS,
	PATCHES_AREA = 0, /* to be mapped, as code, before the question is asked again */
	PATCHES_AREA_SIZE,
	EXEC_IS_UNWELCOME = 0, /* the program would fail or complain with an agent */
};

enum mapping_flags {
	MAPPING_HAS_INDEXED_TABLES = 1 << 0,
	MAPPING_STARTS_COROUTINES =
		1 << 1, /* which its tables do not tell, so each rule is asked for */
};

/* In the target's memory. */
struct unwind_tables {
	uint64_t start; /* of .eh_frame_hdr if they are indexed, and else of .eh_frame */
	uint64_t end;	/* of what may be read */
	bool is_indexed;
};

struct agent_rule {
	struct unwind_rule rule;
	uint32_t frame_flags; /* with FRAME_GENERATED if a runtime names the code */
	int32_t method_slot;  /* see struct jit_place */
};

/* How far the recorder has read the file in which a runtime names its code. */
struct agent_name_file {
	int32_t fd; /* the runtime's own, unless `inode` is 0 */
	uint32_t has_replaced_sites;
	uint64_t inode;
	int64_t size;
};

/* What keeps the agent out of a program that is about to be run. */
enum agent_obstacle {
	OBSTACLE_NONE,
	OBSTACLE_HIDDEN,
	OBSTACLE_FILTER,
	OBSTACLE_NO_PRELOAD, /* the asker is freestanding, and leaves the environment as it is */
};

enum agent_feature {
	AGENT_HEAP = 1 << 0,
	AGENT_LEAKS = 1 << 1,
	AGENT_MMAP = 1 << 2,
	AGENT_FDS = 1 << 3,
	AGENT_TIMER = 1 << 4,
	/* Nobody will detach it, so it may wrap handlers and take the alternate signal stack. */
	AGENT_FOR_LIFE = 1 << 7,
};

/* What a block counts as. All but the first are for IgProf's modes. */
enum agent_charge {
	CHARGE_REQUESTED,
	CHARGE_USABLE,
	CHARGE_SLACK,
	CHARGE_ZERO_PAGES, /* as requested, and `slack` sums the pages of zeros in freed blocks */
};

struct agent_settings {
	uint32_t features;
	uint32_t charge;
	uint64_t sample_bytes; /* 0 to count every allocation */
	int64_t timer_period;  /* in nanoseconds */
	int64_t timer_clock;
	uint64_t freed_block_mask;  /* what stays of a freed block's word: 0, or all but its row */
	uint64_t signal_frame_size; /* the most that the kernel needs */
};

/* The things that are counted. Each has rows and a peak of its own. */
enum agent_resource {
	RESOURCE_HEAP,
	RESOURCE_POOL,
	RESOURCE_MMAP,
	RESOURCE_FD,
	RESOURCE_COUNT
};

/*
 * The counters of one stack, thread and class of sizes. Only that thread writes them. While `epoch`
 * is the gauge's, `at_peak` holds the bytes at the peak; otherwise nothing has changed since.
 */
struct agent_row {
	int64_t bytes;
	int64_t count;
	int64_t live_bytes;
	int64_t at_peak;
	int64_t largest;
	int64_t temporary_count;
	int64_t slack;
	uint32_t live_count; /* wraps around in rows of releases */
	uint32_t epoch;
};

struct agent_gauge {
	_Alignas(64) int64_t live; /* without what threads still hold back */
	int64_t peak;
	int64_t peak_time;
	int64_t timed_peak; /* the peak when the clock was last read */
	uint32_t epoch;	    /* counts the peaks */
};

/* The log defines things before their first use. Each kind is numbered from 1 in its order. */
enum agent_record_type {
	RECORD_SITE = 1,
	RECORD_NODE,
	RECORD_THREAD,
	RECORD_ROW,
	RECORD_BLOCK_TABLE,
	RECORD_THREAD_NAME, /* a struct agent_thread_record of a thread that was renamed */
	RECORD_BYTES,
	RECORD_PYTHON_CODE, /* its parts have come just before, as bytes */
	RECORD_TYPE_COUNT
};

enum agent_file_role {
	FILE_ORDINARY,
	FILE_AGENT,
	FILE_LOADER,
};

/* In place of a site's file. Its offset is then the address of an interpreted method. */
#define SITE_OF_METHOD UINT32_MAX
/* The same. The upper half of its offset is a Python code, and the lower a place in that. */
#define SITE_OF_PYTHON (UINT32_MAX - 1)

struct __attribute__((packed)) agent_site_record {
	struct log_record record;
	uint64_t offset; /* in the file, or the address if that is 0 */
	uint32_t file;
	uint32_t is_return;
};

struct agent_bytes_record {
	struct log_record record;
	uint32_t size; /* the record ends with so many */
	uint8_t bytes[224];
};

struct __attribute__((packed)) agent_python_code_record {
	struct log_record record;
	struct python_code code;
};

/* The first nodes have no record. They are the roots of stacks. */
enum agent_root {
	ROOT_ENTRY,
	ROOT_NO_UNWIND_INFO,
	ROOT_BAD_UNWIND_INFO,
	ROOT_TABLE_FULL,
	ROOT_PYTHON_TOO_DEEP,
	ROOT_COUNT
};

struct agent_node_record {
	struct log_record record;
	uint32_t parent;
	uint32_t site;
};

struct agent_thread_record {
	struct log_record record;
	uint32_t tid; /* 0 if it stands for a succession of threads */
	char name[16];
	uint32_t same_as; /* the number of an earlier record of this very thread, or 0 */
};

enum agent_row_role {
	ROW_OWN,       /* `subject` is a node */
	ROW_RELEASES,  /* what this thread released of another's row, which is the `subject` */
	ROW_UNTOUCHED, /* `at_peak` is what the subject's freed blocks of the peak never touched */
};

#define AGENT_SIZE_CLASSES 48

struct agent_row_record {
	struct log_record record;
	uint32_t subject;
	uint32_t thread;
	uint8_t role;
	uint8_t resource;
	uint8_t size_class; /* sizes are at most 2 to this power */
};

/* A piece of the table of live heap blocks, in the target's own memory. */
struct __attribute__((packed)) agent_block_table_record {
	struct log_record record;
	uint64_t address;
	uint64_t first_block;
	uint32_t is_dense; /* a word stands for two strides */
};

#define BLOCK_STRIDE_BITS 4
#define BLOCK_TABLE_REACH_BITS 25
#define BLOCK_TABLE_ENTRIES (1 << (BLOCK_TABLE_REACH_BITS - BLOCK_STRIDE_BITS))
#define BLOCK_SIZE_SHIFT 24
#define BLOCK_MAX_SIZE (UINT64_MAX >> BLOCK_SIZE_SHIFT)
#define BLOCK_ROW_BITS 23
#define AGENT_MAX_ROWS (1 << BLOCK_ROW_BITS)

union agent_block {
	uint64_t word; /* its row is 0 if there is no block */
	struct {
		uint64_t row : BLOCK_ROW_BITS;
		/* In the second stride of a dense word; or, if sampled, its count was rounded up.
		 */
		uint64_t is_upper : 1;
		uint64_t size : 40;
	};
};

/* What a thread that waits for a search was doing in the program. It lies in the process. */
struct agent_asker {
	uint64_t thread_pointer;
	uint64_t sp;
	uint64_t pc; /* 0 unless a signal came here; at a call, nothing below `sp` is in use */
	uint64_t is_in_system_call;
	struct link_range registers;
	struct link_range vectors;
	struct link_range kept_vectors; /* those that a call leaves unchanged */
};

/* Blocks from this size on have their touched pages counted. */
#define AGENT_LARGE_BLOCK (256 << 10)
#define AGENT_HASHED_SPAN_BITS 9
#define AGENT_MAX_SPANS (1 << 17)

struct agent_span {
	uint64_t start;
	uint64_t end;
	uint32_t row;
	uint32_t epoch;	      /* the gauge's before it was made */
	uint32_t children[2]; /* in the agent's tree; like `root`, an index plus one */
};

struct agent_spans {
	uint32_t version; /* odd during a change */
	uint32_t count;
	uint32_t root;
	struct agent_span spans[AGENT_MAX_SPANS];
	/* Outside of the tree and its lock, at a hash of `start`. In use while that is not 0. */
	struct agent_span hashed[1 << AGENT_HASHED_SPAN_BITS];
};

#define AGENT_TICK_CAPACITY (1 << 14)

#define AGENT_FAMILIAR_STACKS 4

/* Of the ticks in one window of a thread only one is unwound, as tick_budget.h describes. */
enum agent_tick_flags {
	TICK_IN_WINDOW = 1 << 0,
	TICK_ENDS_WINDOW = 1 << 1,
	TICK_IS_SKIPPED = 1 << 2, /* its node is an earlier stack that looked the same, or 0 */
};

#define TICK_UNKNOWN_CPU UINT16_MAX

struct agent_tick {
	int64_t time;
	uint32_t node;
	uint32_t thread;
	uint32_t periods;
	uint16_t cpu;
	uint16_t flags;
};

/* The rows follow, of which the first is unused, and then the log. */
struct agent_memory {
	/* The recorder's. */
	struct agent_settings settings;
	uint32_t row_capacity;
	uint32_t log_capacity;
	uint32_t is_stopped;
	uint32_t ticks_read;
	struct agent_name_file name_file;
	struct python_runtime python; /* the agent clears its address when that is unloaded */

	_Alignas(64) uint32_t log_size;
	uint32_t ticks_written;
	uint32_t threads_without_timer;
	int64_t own_time;		 /* nanoseconds of the timers that were ours */
	int64_t blocked_time;		 /* and that passed while their signal was blocked */
	uint64_t dropped;		 /* allocations and ticks that found no room */
	struct link_range agent;	 /* its code and variables */
	struct link_range allocator;	 /* the file behind malloc(), if known and not libc */
	struct link_range thread_starts; /* arguments on their way to new threads */
	uint64_t hash_table_bytes;
	uint32_t has_started;
	uint32_t is_stopped_by_filter;
	uint32_t is_forked;
	uint32_t lacks_python_hooks;
	uint32_t unload_count; /* rises whenever code may have been unmapped */
	uint32_t python_stacks;
	uint32_t missed_python_stacks; /* Python code ran, but its frames could not be read */
	struct agent_gauge gauges[RESOURCE_COUNT];
	struct agent_tick ticks[AGENT_TICK_CAPACITY];
	struct agent_spans large_blocks;
	struct agent_spans mappings;
};

static inline struct agent_row *agent_rows(const struct agent_memory *memory)
{
	return (struct agent_row *)(memory + 1);
}

/* The recorder gives its own copies of the capacities, which the process cannot change. */
static inline struct log_place agent_log(struct agent_memory *memory, uint32_t row_capacity,
					 uint32_t log_capacity)
{
	return (struct log_place){ .records = (char *)(agent_rows(memory) + row_capacity),
				   .size = &memory->log_size,
				   .capacity = log_capacity };
}
