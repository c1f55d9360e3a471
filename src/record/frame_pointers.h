/*
 * Finds the frame pointer of a thread of which only the stack pointer and program counter are
 * known.
 *
 * Mostly an inner function has saved it on the stack, or no function needs it. Otherwise the first
 * function that does need it tells the size of its frame by its code. If that size varies, as with
 * alloca(), the stack is searched for the return address. The frame is full of stale ones, so one
 * counts only if it leads to the thread's entry, and each call on the way can have led to the
 * function inside it.
 */
#pragma once

#include "record/walk_trial.h"

/* Sets the register in the sample. Leaves it unknown if no walk needs it, or if it cannot be told.
 */
void frame_pointers_recover(struct walk_trial *trial);
