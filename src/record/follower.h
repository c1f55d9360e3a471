/* Attaches sets of perf events to targets, and gives the records of all their rings by time. */
#pragma once

#include "record/perf_events.h"
#include "record/targets.h"
#include "recording/recording.h"

struct follower {
	struct recording *recording;
	int fd;		 /* readable when a ring should be read soon */
	GPtrArray *sets; /* of struct perf_events; the first has the sideband records of threads and
			    mappings */
	GPtrArray *pending_rings;
	size_t watched_count; /* events whose thread, or a descendant of it, still lives */
	void (*drain)(void *context);
	void *context;
	bool is_machine;
	pid_t process_group;
	struct attacher *attacher; /* only while it attaches to running processes */
	int64_t attached_at;	   /* since when those have had their events; otherwise 0 */
};

/* `drain` must apply those records, up to now. */
void follower_init(struct follower *follower, struct recording *recording,
		   void (*drain)(void *context), void *context);
void follower_deinit(struct follower *follower);

/* The first call. The events get rings of their own, so that no flood of samples can cost a name.
 */
void follower_add_sideband(struct follower *follower, struct perf_events *events);

void follower_add(struct follower *follower, struct perf_events *events);

/* The message of an error is a reason. Of a machine's filters it applies the CPUs, and the cgroup
 * without BPF. */
bool follower_attach(struct follower *follower, const struct targets *targets, GError **error);

/* Opens all sets on a thread. Withdrawing disables them, with the copies that others inherited. */
bool follower_attach_thread(struct follower *follower, pid_t tid, GError **error);
void follower_withdraw_thread(struct follower *follower, pid_t tid);

/* Also wakes the reader for a descriptor that stays readable. */
void follower_watch_edges(struct follower *follower, int fd);

/* Looks which rings hold anything. Then each call gives the one with the earliest record, or NULL.
 */
void follower_look(struct follower *follower);
struct perf_ring *follower_earliest(struct follower *follower);

bool follower_has_targets(const struct follower *follower);

/* Ends the counting and the sampling, but not the sideband records. */
void follower_disable(const struct follower *follower);
