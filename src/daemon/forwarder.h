/* Pushes the queue's files, in a thread of its own: recording never waits for the network. */
#pragma once

#include "daemon/store.h"
#include "text/json.h"

struct forwarder;

/* `store` must outlive it. `say` is called in the other thread. */
struct forwarder *forwarder_new(const struct store *store, void (*say)(const char *line));

/* Gives the files that wait a few seconds, unless the destination is failing. */
void forwarder_free(struct forwarder *forwarder);

/* `url` has passed address_parse(), or is NULL to push nothing. Ends any back-off. */
void forwarder_aim(struct forwarder *forwarder, const char *url, bool with_arguments);

/* Queues a file that still grows. Only its release, or the next daemon, has it pushed. */
bool forwarder_hold(struct forwarder *forwarder, const char *name, GError **error);
void forwarder_release(struct forwarder *forwarder, const char *name);

/* The member "push" of a daemon's status, or NULL with no destination and no file for one. */
json_t *forwarder_status(struct forwarder *forwarder);
