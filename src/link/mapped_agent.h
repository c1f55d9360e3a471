/*
 * The freestanding agent in a process: mapping it, finding one that an earlier recorder left, and
 * taking its memory away. See injected/agent/freestanding/boot_layout.h.
 */
#pragma once

#include "injected/agent/freestanding/boot_layout.h"
#include "link/trace/remote_calls.h"
#include "unwind/cfi.h"

struct mapped_agent {
	pid_t pid;
	uint64_t base; /* 0 if the process has none */
};

/* Only one of this very build counts. */
struct mapped_agent mapped_agent_find(pid_t pid);

/* This and all that take `calls` fail with errno. */
bool mapped_agent_load(struct mapped_agent *agent, struct remote_calls *calls);

struct link_range mapped_agent_range(const struct mapped_agent *agent);
uint64_t mapped_agent_address(const struct mapped_agent *agent, const char *symbol);

/* The call-frame information of its code, by an offset from its base. */
bool mapped_agent_find_fde(uint64_t offset, struct fde *fde);

/* Whether its signal handlers return to this offset. */
bool mapped_agent_is_signal_return(uint64_t offset);

/* Room for what the arguments of a call point to. */
uint64_t mapped_agent_scratch(const struct mapped_agent *agent);

/* The first `size` bytes of one of its variables. */
bool mapped_agent_read(const struct mapped_agent *agent, const char *symbol, void *bytes,
		       size_t size);
bool mapped_agent_write(const struct mapped_agent *agent, const char *symbol, const void *bytes,
			size_t size);

/*
 * Has the process make a file of memory and map it, and returns a descriptor of ours for that file,
 * or -1. So no path, socket or right is needed that a sandbox could withhold.
 */
int mapped_agent_share(const struct mapped_agent *agent, struct remote_calls *calls, size_t size,
		       void **address);

/* From now on its hooks only pass calls on. */
void mapped_agent_end_session(const struct mapped_agent *agent);

/* The pid of the recorder that uses it, if that lives; or 0. */
pid_t mapped_agent_recorder(const struct mapped_agent *agent);

/* After the session has ended: whether no thread is using the tables any more. */
bool mapped_agent_is_idle(const struct mapped_agent *agent);

/* Whether it has anything to release. */
bool mapped_agent_has_memory(const struct mapped_agent *agent);

/* Of an idle one with no handlers for signals, leaves only the code. */
bool mapped_agent_release(const struct mapped_agent *agent, struct remote_calls *calls);

/* Reads the filters that an agent, of either build, keeps at `address`. */
void mapped_agent_read_filters(pid_t pid, uint64_t address, struct filters *seccomp);
