/* The datagrams between a recorder and our code inside its targets. Each engine has its own types.
 */
#pragma once

#include <stdint.h>

#define LINK_WORD_SIZE 24
#define LINK_MAX_TEXT 4096

/* Given to the target as text, in its environment. */
struct link_keys {
	char socket[LINK_WORD_SIZE];
	char request_secret[LINK_WORD_SIZE];
	char reply_secret[LINK_WORD_SIZE];
};

/* Followed by its text. A reply starts with its secret too, and may bring a descriptor. */
struct link_request {
	char secret[LINK_WORD_SIZE];
	uint64_t type;
	uint64_t words[3];
};

/* An executable mapping, as /proc lists it. */
struct __attribute__((packed)) link_mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	uint64_t inode;
	uint32_t device_major;
	uint32_t device_minor;
};
