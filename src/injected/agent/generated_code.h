/*
 * Keeps the sites of generated code true to the names that a runtime gives it.
 *
 * A heap's counters have no times, so other code at the same address needs another site before its
 * first allocation. A runtime names its code in a file before it runs it. So each walk that meets
 * such code compares the size of that file with what the recorder has read, and if they differ asks
 * which sites have been replaced. These stacks therefore never come from the memo.
 *
 * One interpreter runs many methods. Where the recorder says that a frame has its method in a slot,
 * that method gets a site of its own.
 */
#pragma once

#include "injected/agent/site.h"

/* For a walk's first site with FRAME_GENERATED, which must then be looked up again. */
void generated_code_forget_replaced(void);

/* The id of the site for the frame's method, or else that of `interpreter`. */
uint32_t generated_code_find_method(const struct site *interpreter, const struct walk_frame *frame,
				    struct memory_view *stack);
