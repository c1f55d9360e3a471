/* This process as a member of a recording: it joins, asks and gets memory as protocol.h describes.
 */
#pragma once

#include "injected/shared/mailbox.h"

extern struct link_member member;

/*
 * For a new program, after heritage_read(), and for a forked child. `word` is the engine's. Returns
 * the memory of the reply's place, which is kept from forks; or NULL, and then it is no member.
 */
void *member_join(uint64_t word, struct link_reply *reply);

/* Fails if the recorder has gone or is stalled. `reply` may be NULL. Any thread or child may ask.
 */
bool member_ask(const struct question *question, struct link_reply *reply);

/* The same about the code at `address`. It first shows the recorder its file, if that is wanted. */
bool member_ask_for_mapping(const struct question *question, uint64_t address,
			    struct link_reply *reply);

/* Maps the place of a reply, at `address` unless that is 0. NULL on failure. */
void *member_map(struct link_place place, uint64_t address);

/* Whether questions can be expected to get an answer. */
bool member_is_heard(void);

/* Whether questions fail only because the recorder does not move. */
bool member_is_stalled(void);

/* Whether the program's filters allow the few calls that any recording takes. */
bool member_can_go_on(void);

/* Whether a program that is run now could join. */
bool member_can_pass_on(void);

/* Keeps the descriptors that later programs need. Returns whether it was this call that got them.
 */
bool member_keep_descriptors(void);

/* Does what mlockall() would do if we were not there. Returns the kernel's result. */
long member_lock_programs_memory(int flags);
