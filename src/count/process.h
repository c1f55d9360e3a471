/*
 * A process that is being counted. Starting, stopping and zeroing happen here, by adding and
 * subtracting what its threads' counters read at those moments, whether they go on counting or not.
 * Counts go to the profile in steps as it runs, so zeroing may also have to take some back.
 */
#pragma once

#include "count/costs.h"

struct counted_thread {
	uint64_t number;
	uint32_t row;
	uint32_t tid;
	struct pool_part area; /* without a pool once it has ended */
	GArray *sum; /* with the present readings while counting is on, what the profile has yet to
			get */
	struct branch_backlog *backlog; /* from its first step after a mark; or NULL */
	int64_t total_at_step;		/* of its area, to tell that it has been idle */
	int64_t unmarked_total;		/* instructions that were stored since the last mark */
};

/* That of a thread which has ended, until the translator gives it to another. */
struct spare_area {
	uint64_t number;
	struct pool_part area;
};

struct counted_process {
	struct recording *recording;
	struct costs *costs;
	struct known_log *log;
	pid_t pid;
	uint32_t row;
	bool may_still_run; /* after we have finished with it */
	bool is_counting;
	int64_t bare_from; /* its threads count on until then, even if they need not */
	GArray *threads;
	GArray *spare_areas;  /* of struct spare_area */
	int64_t cpu_time;     /* when it was last looked at */
	size_t held_readings; /* of the threads that have ended */
	int64_t stored_total;
	int64_t marked_total;	/* the part of that which zeroing leaves */
	int64_t unmarked_since; /* the time before the first cost that zeroing takes back, or 0 */
	bool lacks_threads, has_damage;	 /* the profile has a gap for it */
	struct process_sharing *sharing; /* see sharing.h; or NULL */
	/* For a count in parts. */
	bool reuses_threads; /* a new one takes the place and the counts of one that has ended */
	bool is_replaced;    /* by exec */
	unsigned part_count;
};

static inline struct counted_thread *counted_process_thread(const struct counted_process *process,
							    size_t index)
{
	return &g_array_index(process->threads, struct counted_thread, index);
}

/* A child of vfork() shares that of its parent. */
static inline bool counted_process_owns_log(const struct counted_process *process)
{
	return process->log->owner == process->pid;
}

/* Takes a reference to the log. `parent` is a row, or 0. */
struct counted_process *counted_process_new(struct costs *costs, struct known_log *log, pid_t pid,
					    uint32_t parent, bool is_counting);
void counted_process_free(struct counted_process *process);

/* Takes over the area. */
void counted_process_add_thread(struct counted_process *process, uint64_t number, uint32_t tid,
				struct pool_part area);

/* Returns whether it has such a thread. `name` may be empty. */
bool counted_process_end_thread(struct counted_process *process, uint64_t number, const char *name);

/* Also takes the threads that have started and ended without asking. */
void counted_process_read_log(struct counted_process *process);

/* What it has used since the last call, in nanoseconds. */
int64_t counted_process_new_cpu_time(struct counted_process *process);

void counted_process_set_counting(struct counted_process *process, bool is_counting);
void counted_process_zero(struct counted_process *process);
void counted_thread_zero(const struct counted_process *process, struct counted_thread *thread);
size_t counted_process_living_threads(const struct counted_process *process);

/* Moves the counts so far into the profile, from where zeroing can still take them back. */
void counted_process_step(struct counted_process *process);

/* The same for good, at a mark or at the end. The second returns whether there were any. */
void counted_process_store(struct counted_process *process);
bool counted_thread_store(struct counted_process *process, struct counted_thread *thread);

/* Adds a gap. `reason` is a clause about the process. */
void counted_process_report_loss(const struct counted_process *process, const char *reason);

/* Adds a gap for what its log tells is missing, once. */
void counted_process_check(struct counted_process *process);

/* The readings that storing would move. The caller frees them. */
GArray *counted_thread_readings(const struct counted_process *process,
				const struct counted_thread *thread);

/* Instructions so far: of one thread since the last mark, and of the process in all. */
int64_t counted_thread_total(const struct counted_process *process,
			     const struct counted_thread *thread);
int64_t counted_process_total(const struct counted_process *process);
