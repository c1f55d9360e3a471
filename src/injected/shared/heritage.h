/*
 * What this process was told by the one that ran it, and tells the programs that it runs, in one
 * variable of the environment: how to reach the recorder, and which calls are forbidden.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "injected/shared/protocol.h"

struct heritage {
	struct link_keys keys;
	struct link_heritage link;
};

/* Forks inherit it. */
extern struct heritage heritage;

/* Reads the start of a variable's value, and takes on its filters. Returns the rest, or NULL. */
const char *heritage_read(const char *value);

/*
 * "`prefix`VALUE", as things stand. It lasts until the next call, which may be another thread's
 * but then mostly writes the same. NULL if the filters are too long for a variable.
 */
const char *heritage_variable(const char *prefix);

/* The descriptor, if it is kept and is still ours; or -1. */
int heritage_kept_fd(enum link_descriptor which);

static inline bool heritage_keeps_fds(void)
{
	return heritage.link.kept_inodes[LINK_FD_MAILBOX];
}

bool heritage_is_kept_fd(int fd);

/* The lowest of their numbers from `first` on, or -1. */
int heritage_next_kept_fd(unsigned first);

/* Takes over the descriptors, and moves them away from the numbers that the program would get. */
void heritage_keep_fds(const int fds[LINK_FD_COUNT]);
void heritage_close_fds(void);

/* Before exec, since the program may have marked all its descriptors to be closed then. */
void heritage_pass_fds_on(void);

/* For a program that is about to put a descriptor of its own at `fd`. */
void heritage_vacate_fd(int fd);
