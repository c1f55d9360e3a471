/*
 * The root folders of the containers that recorded processes have run in. A short process may be
 * gone by the time we hear of its files, and its container with it.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

struct roots;
struct roots *roots_new(void);
void roots_free(struct roots *roots);

/* Holds the root of a living process, unless it is ours. Returns a path to it, or NULL. */
const char *roots_hold(struct roots *roots, uint32_t pid);

/* Paths to those held, from the last one used; ends in NULL. Valid until the next call of any kind.
 */
const char *const *roots_list(const struct roots *roots);

/* Holding one keeps its file systems mounted, so those that have not been used lately are let go.
 */
void roots_expire(struct roots *roots);
