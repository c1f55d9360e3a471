/* The recorder's end of injected/shared/ask.h, and what recorders that run code inside their
 * targets share.
 */
#pragma once

#include "injected/shared/protocol.h"
#include "os/local_socket.h"
#include "recording/recording.h"

struct link {
	int socket;
	int events; /* an epoll set, with the socket as the entry whose pointer is NULL */
	struct link_keys keys;
	GHashTable *watched; /* by pid */
	int64_t sweep_due;
};

struct link_message {
	struct local_peer sender;
	struct link_request request;
	char text[LINK_MAX_TEXT + 1];
};

/* Needs a deinit either way. */
bool link_init(struct link *link, GError **error);
void link_deinit(struct link *link);

/* From now on, questions fail at once. */
void link_hang_up(struct link *link);

/* Returns whether a message was waiting. Those without the secret are skipped. */
bool link_receive(struct link *link, struct link_message *message);

/* Fills in the secret that `reply` starts with. `fd` may be -1, and is closed. */
void link_reply(struct link *link, const struct link_message *message, void *reply, size_t size,
		int fd);

/* Makes `events` report `pointer` when the process ends. Returns a descriptor to close, or -1. */
int link_watch_process(struct link *link, pid_t pid, void *pointer);

/* The `pointer` of a watched process, or NULL. */
void *link_find_process(const struct link *link, pid_t pid);
void link_forget_process(struct link *link, pid_t pid);

/*
 * Whether to look at the memory of every process now. Each request wakes the recorder, so to look
 * at all after each would cost the square of their number.
 */
bool link_is_sweep_due(struct link *link);

/* Memory to share, which the other side cannot shrink under us. -1 or NULL, with errno, on failure.
 */
int link_create_file(size_t size);
void *link_create_memory(size_t size, int *fd);

/* Adds the program that `pid` now runs to the profile, and returns its row. `parent` is one too. */
uint32_t link_enter_process(struct recording *recording, pid_t pid, uint32_t parent);

/* The module of a mapping of `pid`, held until the caller lowers its mapping_count. */
struct module *link_hold_module(struct recording *recording, pid_t pid,
				const struct link_mapping *mapping, const char *path,
				bool is_program);
