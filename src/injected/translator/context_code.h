/*
 * How hot paths keep contexts; see context.h. Walking the tree is a chain of five loads that each
 * call would wait for. So each call has a memo in the thread's area, of the context in which it was
 * last made and the one that it led to. All of these are free to use rax, rcx and the flags.
 */
#pragma once

#include <stdint.h>

/*
 * Makes a new memo hold the site's context, and returns its place. Leaves the current context in
 * rax. Goes to `if_new` if the tree lacks the call.
 */
uint32_t context_code_find(uint32_t site, const void *if_new);

/* After that, and with the total up to date. Leaves the top frame in rcx, and sets the next one's.
 */
void context_code_enter(uint32_t memo);

/* After the first, for a call without a frame. Its cost will not count for the caller's context. */
void context_code_charge_callee(uint32_t memo, unsigned length);

/* Goes over to the context of the top frame. */
void context_code_return(void);
