/*
 * The kind of a wait. Its label tells the system call, but one futex serves both a lock and an idle
 * worker, and a database waits for a row's lock in epoll_wait. There the names on the stack decide.
 */
#pragma once

#include "profile/waits.h"
#include "query/origins.h"

struct wait_kinds;

/* `origins` must be of waits, and outlive the result. */
struct wait_kinds *wait_kinds_new(const struct profile *profile, const struct origins *origins);
void wait_kinds_free(struct wait_kinds *kinds);
AUTO_DEFINE(wait_kinds)

/* Of the time that a sample was blocked. Never WAIT_POLL. */
enum wait_kind wait_kinds_find(struct wait_kinds *kinds, uint32_t stack, uint32_t labels);
