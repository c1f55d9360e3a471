/*
 * The ways between translated code, the dispatcher (dispatch.c) and the kernel; see
 * switch_x86_64.S.
 *
 * Translated code runs on the program's stack with the program's registers, and finds the thread's
 * area through gs. When it cannot go on, it notes an exit or a link in `area->exit` and comes to
 * switch_leave(), which saves the registers in the thread and moves to our own stack. dispatch()
 * then does what the exit stands for: it links a way that is new, makes a system call, or follows
 * an unusual return. It delivers a pending signal, finds the trace at `thread->pc`, and returns
 * into switch_resume(). An exit of 0 means that a signal has brought the thread here.
 *
 * While the dispatcher runs, struct thread_state has the program's general registers, flags and pc,
 * and changing them changes the program. Our stack starts empty each time. A run of a trace is
 * counted once, by the stub or by the dispatcher, and a way out of a stub comes before it has
 * counted.
 *
 * Neither resuming nor a system call may pass over a pending signal, or the thread could run or
 * block for ever with all signals masked. Both check for one first. The labels below mark the
 * stretch after each check, from which our signal handler moves the thread back.
 */
#pragma once

#include "injected/translator/thread.h"

void switch_leave(void);
void switch_leave_borrowing(void); /* from code with probes */
void switch_resume(void);
void switch_resume_end(void);
__attribute__((noreturn)) void switch_to_dispatcher(void);

/* Returns SYSTEM_CALL_PUT_OFF if a signal is pending, or arrives and the call is to restart. */
long switch_system_call(const struct thread_state *thread, long number, const long arguments[6]);
void switch_system_call_check(void);
void switch_system_call_done(void);
void switch_system_call_put_off(void);

#define SYSTEM_CALL_UNLESS_SIGNALLED(thread, name, ...) \
	switch_system_call(thread, SYS_##name, (const long[6]){ __VA_ARGS__ })

/* For a call that a filter is known to refuse; see sandbox.c. */
long switch_refuse(long number, const long arguments[6]);
void switch_refuse_done(void);

long switch_clone(uint64_t flags, struct thread_state *child, uint64_t parent_tid,
		  uint64_t child_tid, uint64_t tls, long number);
__attribute__((noreturn)) void switch_exit(void *memory, size_t size, long status);
__attribute__((noreturn)) void switch_exit_to_spare(uint32_t *has_left_stack, long status);
void switch_signal_return(void);

/* Called from there. It leaves in `thread->host` where to go on. */
void dispatch(struct thread_state *thread);
__attribute__((noreturn)) void thread_run_child(struct thread_state *thread);
