/* See switch_x86_64.S. */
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

long switch_clone(uint64_t flags, struct thread_state *child, uint64_t parent_tid,
		  uint64_t child_tid, uint64_t tls);
__attribute__((noreturn)) void switch_exit(void *memory, size_t size, long status);
void switch_signal_return(void);

/* Called from there. It leaves in `thread->host` where to go on. */
void dispatch(struct thread_state *thread);
__attribute__((noreturn)) void thread_run_child(struct thread_state *thread);
