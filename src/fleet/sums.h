/* A profile reduced to what a store keeps: the costs of each trace, by run, labels and minute. */
#pragma once

#include "fleet/traces.h"

enum sums_detail {
	SUMS_BY_STACK,	/* and by run and labels; nothing but samples */
	SUMS_BY_MINUTE, /* and by process, thread and the samples' labels too; with arcs */
};

/* Times here are microseconds since the Unix epoch. */
struct summed_run {
	uint64_t id;	     /* the same whenever this run is pushed with these labels */
	uint64_t digest;     /* of its costs */
	bool has_lasting_id; /* otherwise it is known by its content, and `id` changes with that */
	bool is_from_daemon;
	uint32_t gap_kinds; /* a bit for each */
	bool has_gap_rows;
	uint32_t labels;
	int64_t start;
	int64_t first; /* of its whole time, samples and all */
	int64_t last;
	uint32_t slice_count;
};

/* A gap that a store cannot derive from its run. */
struct summed_gap {
	struct gap gap; /* its run is never 0 */
	uint32_t labels;
	int64_t first;
	int64_t last;
};

static inline bool summed_run_has_gap(const struct summed_run *run, enum gap_kind kind)
{
	return run->gap_kinds & 1U << kind;
}

/* The costs of one run with the same labels in one minute. */
struct slice {
	uint32_t run;
	uint32_t labels;
	uint32_t minute;   /* since the epoch; 0 for peaks and with SUMS_BY_STACK */
	uint32_t is_peaks; /* a peak holds for its whole run, so these have a slice of their own */
	/* not in the key */
	int64_t first;
	int64_t last;
	uint32_t process_count; /* behind the peaks */
	uint32_t first_sum;	/* its sums are a stretch of the table */
	uint32_t end_sum;
};

struct sum {
	uint32_t slice;
	uint32_t trace;
	/*
	 * Metric 1 is at [0]. After the last comes a count: the calls of an arc, or the samples
	 * that the metric `samples` does not count.
	 */
	int64_t values[];
};

struct sums {
	struct profile *profile;
	size_t metric_count;
	struct hashes hashes;
	struct summed_run *runs; /* by id; 0 is not used */
	struct table traces;
	struct table slices;
	struct table sums;
	struct table gaps;
};

/*
 * `profile` must outlive them, and gains rows. `labels` are checked already. A run that does not
 * tell when it began is taken to have ended at `fallback_end`.
 */
struct sums *sums_new(struct profile *profile, enum sums_detail detail, char *const *labels,
		      int64_t fallback_end);
void sums_free(struct sums *sums);
AUTO_DEFINE(sums)

static inline const struct sum *sums_get(const struct sums *sums, uint32_t id)
{
	return table_row(&sums->sums, id);
}

static inline const struct trace *sums_trace(const struct sums *sums, uint32_t id)
{
	return table_row(&sums->traces, id);
}

/* Whether any of a slice's sums has a value in that column. */
bool sums_has_column(const struct sums *sums, const struct slice *slice, size_t column);

/* The nearest time that ClickHouse's DateTime can hold. */
int64_t sums_clamp_time(int64_t time);

/* The same for a time that is `offset` after `start`. */
int64_t sums_time_after(int64_t start, int64_t offset);
