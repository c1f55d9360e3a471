/*
 * Keeps what is costly to work out between runs, in $XDG_CACHE_HOME/tally. An entry is a file that
 * is named by a hash of its key and of Tally's own build id. It is written under another name and
 * then renamed, and ends in a checksum, so there are no locks and a writer may die at any moment.
 * Whatever goes wrong is a miss. Any thread may call these.
 *
 * The folder and its entries must be the user's own, and writable by nobody else. Root asks the
 * same of every folder above, so it neither believes nor leaves anything in another user's home.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define USER_CACHE_MAX_ENTRY_SIZE (32 << 20)

/* A key for what holds as long as this kernel runs, or NULL. */
char *user_cache_key_for_boot(const char *subject);

/* `key` spells out all that the content depends on, or is NULL. NULL if there is no sound entry. */
GBytes *user_cache_read(const char *key);

/* Removes the entries that were used longest ago, if the cache grows too large. */
void user_cache_write(const char *key, GBytes *content);

/* Whether it is worth preparing an entry. */
bool user_cache_is_writable(void);

/* From now on this process and its forks only read: no folder, entry or time changes. */
void user_cache_freeze(void);

/* The folder that entries go to, or would once it is made. It makes nothing itself. */
char *user_cache_locate(GError **error);
