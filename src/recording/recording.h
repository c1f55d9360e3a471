/* A profile being recorded: what every engine needs to follow its targets and to fill a file. */
#pragma once

#include "profile/samples.h"
#include "profile/writer.h"
#include "recording/hot_code.h"
#include "recording/output_guard.h"
#include "recording/sites.h"
#include "recording/tasks.h"
#include "runtimes/python/codes.h"

#define RECORDING_MAX_METRICS 64

struct recording {
	struct profile *profile;
	uint32_t run;
	int64_t start; /* monotonic nanoseconds */
	struct modules *modules;
	struct tasks *tasks;
	struct sites *sites;
	struct python_codes *python_codes;
	struct census *census; /* the supervisor's; NULL unless it has launched a command */
	const char *runtime;   /* that got flags from us, or NULL; see struct jit_settings */
	struct output_file output;
	struct output_guard *guard; /* NULL until recording_publish(), and for a stream */
	struct profile_writer *writer;
	GPtrArray *warnings; /* lines for the user that have not been said yet */

	/* Of the samples of CPU time. */
	uint32_t cpu_metric;
	uint32_t wall_metric; /* 0 unless waits are recorded */
	uint64_t sample_count;
	uint64_t cut_count;
	int64_t sampled_time;
	uint64_t cpu_sample_count; /* the others are of waits or events */
	void (*on_cpu_sample)(void *listener, const struct sample *sample); /* may be NULL */
	void *cpu_sample_listener;

	struct debug_search search;
	struct namer *namer;
	struct hot_code *hot_code;
	GHashTable *told_gaps; /* their sentences */
	GArray *fresh_samples;
	GArray *ripe_samples;
	int64_t flushed_at;
	int64_t last_moment;
	bool forgets_written_calls; /* arcs, jumps and contexts read as zeros once in the file */
	GError *failure;	    /* of a write, after which the file is left as it is */
};

/* `debug_folders` may be NULL. */
struct recording *recording_new(const char *engine, const char *command, const char *path,
				char **debug_folders, GError **error);
void recording_free(struct recording *recording);
AUTO_DEFINE(recording)

/* Times count from now on. For a slow start, while nothing has been recorded yet. */
void recording_restart_clock(struct recording *recording);

/* Makes the file the user's, and writes what is known, so that whoever finds it can read it. */
void recording_start_file(struct recording *recording);

/* Then puts it in its place, and keeps it there. Fails as output_file_publish(). */
bool recording_publish(struct recording *recording, GError **error);

/* From now on the names of generated code are read. */
void recording_follow_jit(struct recording *recording);

struct run *recording_change_run(struct recording *recording);
void recording_set(struct recording *recording, const char *name, const char *value);

/* A caveat that reports repeat. The same text is kept once. */
void recording_note(struct recording *recording, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* A note that the user is also told at once. */
void recording_warn(struct recording *recording, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Adds a gap to the run, and returns its row. */
uint32_t recording_gap(struct recording *recording, struct gap gap);

/* The same for a gap without a size, unless there is an equal one. */
void recording_gap_once(struct recording *recording, struct gap gap);

/* Adds a gap, and tells the user at once unless there has been one like it. */
uint32_t recording_warn_of_gap(struct recording *recording, struct gap gap);

/* The profile's time for now, and later than any that it gave before. */
int64_t recording_moment(struct recording *recording);

/* Returns its number. An empty name is replaced by one with that. `process` is a row, or 0. */
uint32_t recording_mark(struct recording *recording, const char *name, uint32_t process);

/* The same for a moment in the past, at the profile's `time`. */
uint32_t recording_mark_at(struct recording *recording, const char *name, uint32_t process,
			   int64_t time);

/* The profile's time for a monotonic one. */
int64_t recording_time(const struct recording *recording, int64_t time);

uint32_t recording_add_metric(struct recording *recording, struct metric metric);

/* `values` has one value for each metric. */
void recording_add_sample(struct recording *recording, const struct sample *sample,
			  const int64_t *values);

/* To be called every few milliseconds. Writes to the file when that is due. */
bool recording_tick(struct recording *recording, GError **error);

/* Whether its tables have grown so much that an endless recording should start afresh. */
bool recording_is_large(const struct recording *recording);

/* For a live view, in place of all writing: moves the samples so far into the profile, with names.
 */
void recording_gather(struct recording *recording);

/* Waits a little for the last names; returns whether all have come. */
bool recording_wait_for_names(struct recording *recording, int64_t timeout_ns);

/* Writes everything, without marking the file as complete. */
bool recording_flush_all(struct recording *recording, GError **error);
bool recording_finish(struct recording *recording, GError **error);
