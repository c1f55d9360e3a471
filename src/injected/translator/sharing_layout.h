/*
 * What a thread tells the recorder under --sharing. The recorder trusts none of it.
 *
 * Each thread has a clock that counts its accesses, and a lane: its place in all vector clocks. A
 * new thread continues the lane of one that is known to have ended before it. A thread's life is
 * cut into segments, in each of which it has waited for the same parts of the other lanes.
 *
 * Translated code sums up the accesses of one instruction to one line in a table. A sum that loses
 * its place there, or whose segment ends, goes to the outbox. The recorder empties that on request,
 * and reads both once more when the process has ended, however it did.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SHARING_LINE_SIZE 64
#define SHARING_MAX_LANES 256
#define SHARING_TABLE_SIZE (1 << 15)
#define SHARING_OUTBOX_WORDS (1 << 18)
#define SHARING_CALLERS 8
#define SHARING_RECENT_BLOCKS 2048
/* An instruction is in a busy loop while it comes back within this many accesses. */
#define SHARING_BUSY_SPAN 256

/* The word of COUNT_SHARING is one of these, plus SHARING_REQUESTS times the thread's number. */
enum sharing_request {
	SHARING_JOIN, /* the reply is that number, and brings a struct sharing_memory */
	SHARING_FLUSH,
	SHARING_LEAVE,
	SHARING_REQUESTS
};

/* A site is a place in a counter of events of its instruction, then these bits, then its size. */
#define SHARING_SITE_IS_QUIET 0x80 /* it is in the C library or in OpenMP's runtime */
#define SHARING_SITE_WRITES 0x40
#define SHARING_SITE_SHIFT 8
#define SHARING_COUNTER_SIZE 16

static inline uint32_t sharing_site(uint32_t counter, unsigned size)
{
	return (counter + SHARING_COUNTER_SIZE - 1) / SHARING_COUNTER_SIZE << SHARING_SITE_SHIFT |
	       (size - 1);
}

static inline unsigned sharing_site_size(uint32_t site)
{
	return site % SHARING_SITE_WRITES + 1;
}

struct access_sum {
	uint64_t line;
	uint64_t starts;     /* a bit for each byte at which an access began */
	uint64_t busy_until; /* the time of the last, plus SHARING_BUSY_SPAN */
	uint32_t site;	     /* 0 in a free place */
	uint32_t count;
};

enum block_kind {
	BLOCK_OF_HEAP,
	BLOCK_OF_MAPPING,
	BLOCK_OF_STACK,
};

struct block_description {
	uint64_t id; /* a hash of the rest, and never 0 */
	uint64_t start;
	uint64_t size;
	uint32_t kind;
	uint32_t tid;			   /* that allocated it, or whose stack it is */
	uint64_t callers[SHARING_CALLERS]; /* return addresses, innermost first, or 0 */
};

/* How often a thread has allocated the same block again. */
struct block_reuses {
	uint64_t id;
	uint64_t count;
};

/* A call that was under way when a segment began. It helps to name the variables on a stack. */
struct open_frame {
	uint64_t returns_to;
	uint64_t sp, cfa; /* the bounds of the frame of the function that is returned to */
};

struct segment_description {
	uint32_t lane;
	uint32_t lane_count; /* that many times follow, up to which each lane came before it */
	uint32_t zero_count; /* as in the log, when it began */
	uint32_t is_counted;
};

/* In the outbox, each is a word that the content follows. */
enum sharing_record {
	SHARING_SUM = 1, /* a struct access_sum, and the id of its block or 0 */
	SHARING_BLOCK,
	SHARING_SEGMENT, /* to which the following sums and the table belong */
	SHARING_REUSES,
	SHARING_FRAME,
};

enum sharing_losses {
	SHARING_LACKS_LANES = 1 << 0,
	SHARING_LACKS_BLOCKS = 1 << 1,
	SHARING_LACKS_RARE =
		1 << 2, /* accesses to lines that an instruction seldom comes back to */
};

struct sharing_memory {
	struct access_sum table[SHARING_TABLE_SIZE];
	uint64_t blocks[SHARING_TABLE_SIZE]; /* of those sums */
	struct block_reuses reuses[SHARING_RECENT_BLOCKS];
	uint64_t losses;
	uint64_t outbox_used;
	uint64_t outbox[SHARING_OUTBOX_WORDS];
};
