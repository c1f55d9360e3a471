/*
 * Many writers leave out cfi= or cob=, which by the format puts the callee in the caller's file and
 * image. It would then be two functions: one with the calls, and one with the costs.
 */
#pragma once

#include "formats/import.h"

/* What a file has said of a function. */
enum callgrind_mention {
	MENTION_BODY = 1 << 0,	 /* it has lines of its own */
	MENTION_SOURCE = 1 << 1, /* a call named its file */
	MENTION_IMAGE = 1 << 2,	 /* a call named its image */
};

/* `mentions` has a byte for each function, and must clear new elements. */
void callgrind_callees_note(GArray *mentions, uint32_t function, enum callgrind_mention mention);

/* Leads calls of a function without a body to the only one of that name, if nothing speaks against.
 */
void callgrind_callees_resolve(struct import *import, GArray *mentions);
