/*
 * A signal does not say who else was sent it. So two idle children note the signals that they get:
 * one in our process group, and one in a group of its own, which only a signal for a whole cgroup,
 * session or user reaches.
 *
 * They run a tiny program of their own, so that a signal for Tally by its name or its file passes
 * them by. Their arguments are the command's, so that `pkill -f` finds them if it finds that.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum signal_reach {
	REACH_US_ALONE,
	REACH_GROUP,
	REACH_ALL,
};

struct witnesses;

/*
 * They are children of the calling thread, and die with it. Where they cannot be started, all
 * signals seem to be for us alone.
 */
struct witnesses *witnesses_new(char **command);
void witnesses_free(struct witnesses *witnesses);

/* Readable when witnesses_listen() has work; or -1. */
int witnesses_fd(const struct witnesses *witnesses);

/* Takes in their notes, and forgets those from before `needed_since`. Times are monotonic. */
void witnesses_listen(struct witnesses *witnesses, int64_t needed_since);

/* Whether all that they were sent up to `time` has been taken in. If not, they are asked for it. */
bool witnesses_have_told(struct witnesses *witnesses, int64_t time);

/* How far a signal that we got has reached. This uses up the notes of it. */
enum signal_reach witnesses_take_reach(struct witnesses *witnesses, int number);
