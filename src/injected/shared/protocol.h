/*
 * How our code inside a target talks to its recorder. Both come from one build.
 *
 * A new program joins once, by a datagram, and gets two files of memory: the recording's mailbox
 * and a pool of its own. It maps them and closes them. From then on it needs no descriptor, name or
 * network: questions go through the mailbox, with futexes, and new memory is a part of the pool,
 * which mremap() reaches from a page that is mapped already, the anchor. A forked child inherits
 * the mailbox and the anchor, and joins through them. Since mremap() reaches only forwards, and a
 * child's part lies beyond its parent's anchor, a child that drops privileges cannot get at its
 * parent's tables.
 *
 * Only exec loses the mappings. A process that is about to confine itself therefore keeps the
 * descriptors, for the programs that it will run.
 */
#pragma once

#include <stdint.h>

#define LINK_WORD_SIZE 24
#define LINK_MAX_TEXT 4096
#define LINK_PAGE_SIZE 4096

/* Text, with no NUL. */
struct link_keys {
	char socket[LINK_WORD_SIZE];
	char request_secret[LINK_WORD_SIZE];
	char reply_secret[LINK_WORD_SIZE];
};

enum link_descriptor {
	LINK_FD_MAILBOX,
	LINK_FD_POOL,
	LINK_FD_CODE, /* the agent or the translator, sealed */
	LINK_FD_COUNT
};

/*
 * What a new program is told in its environment: the keys, then this and its seccomp filters in
 * hexadecimal.
 */
struct link_heritage {
	int32_t recorder_pid;
	int32_t recorders_mailbox_fd;
	uint64_t mailbox_inode;
	uint32_t foreign_filter_count; /* those that the recorder runs under itself */
	/* The rest is 0 unless descriptors are kept. */
	uint32_t member;
	uint32_t kept_pool; /* a new one, so that no descriptor leads to the keeper's own tables */
	int32_t kept_fds[LINK_FD_COUNT];
	uint64_t kept_inodes[LINK_FD_COUNT]; /* the program may use a number again */
};

/* An engine numbers its own requests from LINK_FIRST_OWN_REQUEST. */
enum link_request_type {
	/* words: an enum link_origin; the engine's. */
	LINK_JOIN,
	LINK_DESCRIPTORS, /* by datagram; the reply brings them all, with a new pool */
	/* words: an address. The reply's text has words[0] struct link_range from there on. */
	LINK_PROGRAMS_MEMORY,
	LINK_WINDOW, /* words: an address of code; the ends of the window that was mapped for its
			file */
	LINK_FIRST_OWN_REQUEST
};

enum link_origin {
	LINK_AFTER_EXEC,
	LINK_AFTER_FORK,
};

struct link_request {
	uint32_t type;
	uint32_t member;   /* the asker's, or that of the nearest ancestor that joined; or 0 */
	int32_t inner_pid; /* in its own namespace */
	uint32_t pool;	   /* 0 for a new program that needs one */
	uint64_t anchor_offset;
	uint64_t words[3];
	uint64_t waits_at; /* the address of its futex, which tells processes with one pid apart */
};

struct link_range {
	uint64_t start;
	uint64_t end;
};

/* Of a pool. Its size is 0 if there is none. */
struct link_place {
	uint64_t offset;
	uint64_t size;
};

/* The recorder asks to see a file that it cannot open: `size` bytes, from the one mapped at `page`.
 */
struct link_window {
	uint64_t page; /* 0 if it asks for none */
	uint64_t size;
};

struct link_reply {
	int64_t time; /* on the recorder's clock, since the asker may be in a time namespace */
	struct link_place place;
	uint64_t words[7];
	struct link_window window; /* in place of the answer about a mapping */
	uint32_t filter_count;	   /* of seccomp, as the kernel says; for LINK_JOIN at least */
	/* Only for LINK_JOIN. The new anchor is the page after the place. */
	uint32_t member;
	uint32_t pool;
	int32_t recorders_pool_fd;
};

struct link_datagram {
	char secret[LINK_WORD_SIZE];
	union {
		struct link_request request;
		struct link_reply reply;
	};
};

/*
 * A slot's state is a phase plus a multiple of LINK_PHASE_COUNT that grows with each use. The
 * recorder takes back the slots of askers that died, and one that was only stopped thus finds out.
 */
enum link_phase {
	LINK_FREE,
	LINK_CLAIMED,
	LINK_ASKED,
	LINK_TAKEN,
	LINK_ANSWERED,
	LINK_ABANDONED, /* while it was taken */
	LINK_PHASE_COUNT = 8
};

static inline uint32_t link_state_with(uint32_t state, enum link_phase phase)
{
	return (state & -LINK_PHASE_COUNT) + phase;
}

#define LINK_SLOT_COUNT 128

struct link_slot {
	struct link_request request;
	struct link_reply reply;
	char text[LINK_MAX_TEXT + 8]; /* of the request, and then of the reply */
};

/* A process's way to its recorder. Forks inherit all of it. */
struct link_member {
	struct link_mailbox *mailbox;
	void *anchor;
	uint64_t anchor_offset;
	uint32_t pool;
};

struct link_mailbox {
	/* A robust futex, in which the kernel sets FUTEX_OWNER_DIED when the recorder has gone. */
	_Alignas(64) uint32_t keeper;
	int32_t recorder_pid;
	_Alignas(64) uint32_t doorbell;
	uint32_t heartbeat;  /* never 0; changes at a ring if the recorder has worked since the last
			      */
	uint32_t stalled_at; /* the heartbeat at which an asker gave up, so that no other waits */
	uint32_t has_missed; /* a question has failed before the end */
	uint32_t is_closed;
	uint32_t has_been_full;
	uint32_t vacancies; /* a futex that counts the slots that askers have freed */
	uint32_t states[LINK_SLOT_COUNT];
	struct link_slot slots[LINK_SLOT_COUNT];
};
