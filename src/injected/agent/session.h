/*
 * A recorder that has attached takes the agent's tables away when it detaches. A hook may therefore
 * use them only between session_enter() and session_leave(), and only if the first returned true.
 * The recorder ends the session while all threads are stopped, and then waits until none is between
 * the two. A preloaded agent has one session for life.
 */
#pragma once

#include "injected/agent/thread.h"

#if AGENT_IS_PRELOADED

static inline uint32_t session_current(void)
{
	return 1;
}

static inline bool session_enter(uint32_t session)
{
	return true;
}

static inline void session_leave(void)
{
}

#else

/* 0 if there is none. */
static inline uint32_t session_current(void)
{
	return *(volatile uint32_t *)&boot.session;
}

static inline bool session_enter(uint32_t session)
{
	thread_slot()->header.table_uses++;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	return session_current() == session;
}

static inline void session_leave(void)
{
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	thread_slot()->header.table_uses--;
}

#endif
