/*
 * A search for leaks when a signal ends the process. Wherever the program's action is the default
 * and fatal, a handler of ours covers it. The handler asks for the last look, puts the default
 * back, and has the signal arrive again in the interrupted context, so status and core stay the
 * same.
 *
 * A signal is covered only while the process could really end by it: its seccomp filters must allow
 * the calls, and the first process of a namespace ignores all but its own faults. Exec removes the
 * handlers. This needs no C library, and hooks_signals.h hides it from the program.
 */
#pragma once

#include "injected/agent/signal_frame.h"

struct thread;

/* As a process joins, with --leaks. */
void fatal_signal_start(void);

/* Gives the handler a stack that an overflow leaves alone. */
void fatal_signal_start_thread(struct thread *thread);

/* Whether this process or an ancestor has started. */
bool fatal_signal_is_started(void);

/* Whether it was with AGENT_FOR_LIFE. */
bool fatal_signal_is_for_life(void);

/* After the action for a signal may have become the default. */
void fatal_signal_cover(int number);

void fatal_signal_handle(int number, siginfo_t *signal, void *context);

/* The program's action behind that handler. */
struct signal_action fatal_signal_covered_action(int number);

/* Whether a handler of the program's can lead to the default past our hooks. */
bool fatal_signal_needs_notice(int number, unsigned long flags);

/* Just before such a handler runs, or any other. */
void fatal_signal_notice(int number, const ucontext_t *context);

/* Whether the seccomp filters let the handler end the process. If not, all must be uncovered. */
bool fatal_signal_is_allowed(void);
void fatal_signal_uncover_all(void);

void fatal_signal_enter_child(void);

/* Never returns if another thread has got a fatal signal, which must decide the status. */
void fatal_signal_yield(void);
