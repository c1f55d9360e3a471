/* The recorder's end of injected/shared/protocol.h, for the engines that run code in the target. */
#pragma once

#include "link/code_list.h"
#include "link/mailbox.h"
#include "link/pools.h"
#include "os/embedded_file.h"
#include "os/local_socket.h"

struct link {
	struct recording *recording;
	struct embedded_file code; /* what runs in the target */
	int code_fd;		   /* or -1 until it is wanted */
	int socket;
	int bell;		/* an eventfd among `events`, for all that rings or wakes us */
	struct mailbox mailbox; /* for all that have joined by themselves */
	size_t next_mailbox;
	struct pools pools;
	int events; /* an epoll set. The entries for requests have NULL as their pointer */
	struct link_keys keys;
	GHashTable *members_by_pid;
	GHashTable *members_by_number;
	uint32_t last_member;
	int64_t sweep_due;
};

struct link_message {
	pid_t pid;
	struct link_request request;
	char text[LINK_MAX_TEXT + 1];
	struct link_reply reply; /* for the engine to fill in its words */
	/* The link's own. */
	bool is_datagram;
	struct local_peer sender;
	struct mailbox *mailbox;
	struct mailbox_claim claim;
	struct pool *pool;
};

/* Needs a deinit either way, after all parts are released. */
bool link_init(struct link *link, struct recording *recording, struct embedded_file code,
	       GError **error);
void link_deinit(struct link *link);

/* The value of the variable from which the command learns how to join. The caller frees it. */
char *link_describe(const struct link *link);

/* From now on, questions fail at once. Any that failed before become a gap. */
void link_hang_up(struct link *link);

/* Returns whether a request for the engine was waiting, which must get a reply. */
bool link_receive(struct link *link, struct link_message *message);
void link_reply(struct link *link, struct link_message *message);

/* Gives the asker memory with the reply. Fails with errno. */
bool link_provide(struct link *link, struct link_message *message, size_t size,
		  struct pool_part *part);

/*
 * For a process that we have entered ourselves: takes over the files that it has made, which may be
 * -1, and fills `message` as if it were asking to join. Fails with errno.
 */
bool link_adopt(struct link *link, pid_t pid, int mailbox_fd, int pool_fd,
		struct link_message *message);

/* Must follow, outside of any tracer that is a process. */
void link_open_mailboxes(struct link *link);

/* Once it is watched: keeps the reply for the moment when it really asks. */
void link_keep_reply(struct link *link, const struct link_message *message);
bool link_awaits_join(const struct link *link, pid_t pid);

/* Makes the asker a member, and has `events` report `pointer` when it ends. */
void link_watch_process(struct link *link, struct link_message *message, void *pointer);
void link_forget_process(struct link *link, pid_t pid);

void link_kill_process(const struct link *link, pid_t pid);

/* These are NULL unless the process is watched. */
void *link_find_process(const struct link *link, pid_t pid);
struct code_list *link_find_code(const struct link *link, pid_t pid);

/*
 * Whether to look at the memory of every process now. Each request wakes the recorder, so to look
 * at all after each would cost the square of their number.
 */
bool link_is_sweep_due(struct link *link);

/* Adds the program that `pid` now runs to the profile, and returns its row. `parent` is one too. */
uint32_t link_enter_process(struct recording *recording, pid_t pid, uint32_t parent);
