/* Recognises the few instruction sequences that tell what a return address is. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__x86_64__)
#define CODE_CALL_MAX_SIZE 7 /* without prefixes */
#define CODE_SIGNAL_RETURN_SIZE 9
#define CODE_SYSTEM_CALL_SIZE 2
#define CODE_CLONE_SIZE CODE_SYSTEM_CALL_SIZE
#define CODE_PADDING_MAX_SIZE 8	 /* without prefixes */
#define CODE_PROLOGUE_MAX_SIZE 0 /* of one that a table may leave undescribed */
#elif defined(__aarch64__)
#define CODE_CALL_MAX_SIZE 4
#define CODE_SIGNAL_RETURN_SIZE 8
#define CODE_SYSTEM_CALL_SIZE 4
#define CODE_CLONE_SIZE 8
#define CODE_PADDING_MAX_SIZE 4
#define CODE_PROLOGUE_MAX_SIZE 64
#endif

/* Whether these bytes, which lie just before a supposed return address, end in a call. */
bool code_ends_in_call(const uint8_t before[CODE_CALL_MAX_SIZE]);

/* It ends in a system call. */
bool code_is_signal_return(const uint8_t code[CODE_SIGNAL_RETURN_SIZE]);

/* Whether a function could start after these bytes: they end in padding, a return or a jump. */
bool code_ends_function(const uint8_t before[CODE_PADDING_MAX_SIZE]);

bool code_is_system_call(const uint8_t code[CODE_SYSTEM_CALL_SIZE]);

/* Whether the code that starts with a system call may be that which starts a thread. */
bool code_may_be_clone(const uint8_t code[CODE_CLONE_SIZE]);

/*
 * How far before the end of this code an instruction lies that moves the stack pointer or reloads
 * the frame pointer, whichever `number` is. 0 if there is none after the last branch.
 */
size_t code_find_frame_change(const uint8_t *before, size_t size, unsigned number);
