/*
 * Makes a command that we launch get each signal as if it stood in our place: once, and in order.
 * A relay blocks every signal for good, so a command must be forked before it is made, or in a
 * child of signal_relay_fork().
 *
 * A recorder's relay works on a thread of its own, so that a busy recorder delays nothing, and the
 * witnesses are not among the children of the first thread. Where one process runs a recorder after
 * another, its relay serves all their commands, and theirs only tell it the command's pid.
 */
#pragma once

#include <signal.h>
#include <sys/types.h>

#include "os/cleanup.h"
#include "os/error.h"

struct signal_relay;

/* What signals have asked of the recorder itself. */
struct signal_requests {
	bool to_end; /* by one that no command was there to take */
	bool to_suspend;
};

/* For a recorder. `command` may be NULL. SIGCHLD is left to the caller's thread. */
struct signal_relay *signal_relay_new(char **command, GError **error);
void signal_relay_free(struct signal_relay *relay);
AUTO_DEFINE(signal_relay)

/* Signals wait until the command runs. Once it has ended, call this again with 0. */
void signal_relay_set_command(struct signal_relay *relay, pid_t command);

/* To be called when the descriptor is readable, and when the timeout for poll() has passed. */
struct signal_requests signal_relay_serve(struct signal_relay *relay);
int signal_relay_fd(const struct signal_relay *relay);
int signal_relay_timeout(struct signal_relay *relay, int own_timeout_ms);

/*
 * For a process that forks recorders. A signal among `fatal`, which may be NULL, goes to every
 * process below the recorder. Freeing this relay unblocks the signals again.
 */
struct signal_relay *signal_relay_new_for_recorders(char **command, const sigset_t *fatal,
						    GError **error);

/* Like fork(). The child has the signal mask from before, and must not use the relay. */
pid_t signal_relay_fork(struct signal_relay *relay);

/*
 * Waits for that child and returns false; or returns true once a fatal signal has been passed on.
 * `*interruption` must be 0. It is set as soon as a fatal signal comes, and to any other that would
 * end a process if the command was no longer there to take it.
 */
bool signal_relay_wait(struct signal_relay *relay, int *status, int *interruption);
