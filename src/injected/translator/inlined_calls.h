/* The code of a call that a hot path runs through; see hot_paths.h. */
#pragma once

#include "injected/translator/link.h"

/*
 * In place of the call's jump. For an indirect one the target is in rcx, and rcx, rax and the flags
 * are saved. Goes to the exit if the target is another, or if it counts and is running already.
 */
void inlined_calls_enter(struct exit *exit, const struct trace *callee);

/*
 * In place of the return, with its target in rcx, which is saved. Goes to `way_out`, with nothing
 * changed, if the target is another or the call's context is new.
 */
void inlined_calls_return(const struct piece *piece, struct exit *way_out);

/* The same where the target is certain, with nothing loaded or saved. */
void inlined_calls_return_unchecked(const struct piece *piece, struct exit *way_out);
