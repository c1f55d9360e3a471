/*
 * The program's handlers must run translated, and must see the program's own registers and
 * addresses. So the kernel has our handler wherever the program has one, and `thread->actions` has
 * what the program asked for.
 *
 * Our handler runs none of the program's code. It notes the signal as pending and brings the thread
 * to the dispatcher, at the start of one of the program's instructions. Between two instructions of
 * a trace it can do so at once. Inside a stub or an instruction's translation the state is in
 * pieces, so it single-steps to the next such place; after a fault it puts back what was borrowed
 * instead. A system call that has not begun, or is to restart, is put off. The dispatcher then
 * counts the part of the trace that ran, builds the frame that the kernel would have built, and
 * sets the open calls aside until the handler is left.
 *
 * The C code that probes call can run for a million instructions, and a step takes microseconds. So
 * it runs freely, and the routine that called it takes up the steps again.
 *
 * A thread has at most one pending signal. The kernel's mask is the program's own, except while one
 * is pending: then the others are blocked and wait in the kernel, apart from the faults and SIGTRAP
 * that stepping needs. Our handler may interrupt the dispatcher anywhere, so it never takes the
 * translation lock.
 */
#pragma once

#include "injected/translator/thread.h"

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

/* signal_handler_x86_64.c */
void signals_start(struct thread_state *thread);
void signals_send_to_self(const siginfo_t *info);
void signals_set_mask(uint64_t mask);

/* Adds to the mask, and gives the one before. Returns 0 or SYSTEM_CALL_PUT_OFF. */
long signals_block(struct thread_state *thread, uint64_t blocked, uint64_t *before);

/* Gives the kernel what the program asked for. Other threads would still need our handler. */
void signals_end_translation(struct thread_state *thread, bool is_only_thread);

/* Whether it is a seccomp filter's answer to the system call at hand. */
bool signals_is_refusal(const siginfo_t *info);

long signals_change_action(struct thread_state *thread, const long arguments[6]);
void signals_install(struct thread_state *thread, int number, struct signal_action action);

/* Whether the kernel has our handler even while the program leaves the signal to end it. */
bool signals_intercept_default(int number);

__attribute__((noreturn)) void signals_take_default_action(int number);

/* As the processor numbers them. */
enum trap {
	TRAP_INVALID_OPCODE = 6,
	TRAP_GENERAL_PROTECTION = 13,
};

/* For the instruction that the thread stands at. A pending signal goes first, and puts it off. */
void signals_raise_fault(struct thread_state *thread, enum trap trap);

/* signal_frame_x86_64.c */
void signals_deliver(struct thread_state *thread);
long signals_change_stack(struct thread_state *thread, const long arguments[6]);

/* Returns false if it was put off. */
bool signals_return(struct thread_state *thread);

/* Where a context has each of the processor's registers. */
static const uint8_t signal_context_places[CPU_REGISTER_COUNT] = {
	REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
	REG_R8,	 REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
};

#define STATE_DESCRIPTION_AT 464
