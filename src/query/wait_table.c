#include "query/wait_table.h"

#include "profile/bisect.h"
#include "profile/column.h"
#include "query/scan.h"

/* One sample of a wait. A cause belongs to its waiter's first that ends no earlier. */
struct episode {
	uint64_t waiter; /* the run, and below it the thread's id */
	int64_t end;
	uint32_t wait; /* its row, or 0 if the filters drop it */
};

struct gatherer {
	struct wait_table *table;
	const struct query *query;
	struct wait_kinds *kinds;
	bool *kept_stacks;
	GArray *episodes;
	uint32_t blocked, runnable, longest, caused; /* metrics; the last two may be 0 */
};

static uint64_t waiter_key(const struct profile *profile, uint32_t thread, uint32_t tid)
{
	uint64_t run = profile_process(profile, profile_thread(profile, thread)->process)->run;
	return run << 32 | tid;
}

static uint32_t add_wait(struct wait_table *table, struct wait_row key, int64_t cost)
{
	uint32_t id = table_intern(&table->waits, &key);
	cost_add(&((struct wait_row *)table_row(&table->waits, id))->cost, cost);
	return id;
}

/* `ends` are the samples' own times, which a filter would clip. `rows` gets each one's row. */
static void gather_blocked(struct gatherer *gatherer, struct query_scan *scan, size_t count,
			   const int64_t *ends, uint32_t *rows)
{
	const struct profile *profile = gatherer->query->profile;
	const int64_t *stacks = query_scan_column(scan, SAMPLE_STACK);
	const int64_t *threads = query_scan_column(scan, SAMPLE_THREAD);
	const int64_t *labels = query_scan_column(scan, SAMPLE_LABELS);
	const int64_t *whole = query_scan_unfiltered(scan, gatherer->blocked);
	const int64_t *costs = query_scan_values(scan, gatherer->blocked);
	for (size_t i = 0; i < count; i++) {
		rows[i] = 0;
		if (!whole[i])
			continue;
		if (query_keeps_thread(gatherer->query, threads[i]) &&
		    (!gatherer->kept_stacks || gatherer->kept_stacks[stacks[i]]))
			rows[i] = add_wait(
				gatherer->table,
				(struct wait_row){ .kind = wait_kinds_find(gatherer->kinds,
									   stacks[i], labels[i]),
						   .labels = labels[i],
						   .thread = threads[i],
						   .stack = stacks[i] },
				costs[i]);
		struct episode episode = {
			.waiter = waiter_key(profile, threads[i],
					     profile_thread(profile, threads[i])->tid),
			.end = ends[i],
			.wait = rows[i],
		};
		if (gatherer->caused)
			g_array_append_val(gatherer->episodes, episode);
	}
}

static void gather_rest(struct gatherer *gatherer, struct query_scan *scan, size_t count,
			const uint32_t *rows)
{
	const int64_t *stacks = query_scan_column(scan, SAMPLE_STACK);
	const int64_t *threads = query_scan_column(scan, SAMPLE_THREAD);
	const int64_t *costs = query_scan_values(scan, gatherer->runnable);
	for (size_t i = 0; i < count; i++) {
		if (costs[i])
			add_wait(gatherer->table,
				 (struct wait_row){ .kind = WAIT_CPU,
						    .thread = threads[i],
						    .stack = stacks[i] },
				 costs[i]);
	}
	const int64_t *lengths =
		gatherer->longest ? query_scan_values(scan, gatherer->longest) : NULL;
	for (size_t i = 0; lengths && i < count; i++) {
		struct wait_row *row = table_row(&gatherer->table->waits, rows[i]);
		if (rows[i])
			row->longest = MAX(row->longest, lengths[i]);
	}
}

static void gather_waits(struct gatherer *gatherer)
{
	g_autofree uint32_t *rows = g_new(uint32_t, COLUMN_MAX_ROWS);
	AUTO(query_scan) scan = query_scan_new(gatherer->query);
	AUTO(sample_scan) plain = sample_scan_new(gatherer->query->profile);
	for (size_t count; (count = query_scan_next(scan)) && sample_scan_next(plain);) {
		gather_blocked(gatherer, scan, count, sample_scan_column(plain, SAMPLE_TIME), rows);
		gather_rest(gatherer, scan, count, rows);
	}
}

static int compare_episodes(const void *left, const void *right)
{
	const struct episode *a = left, *b = right;
	if (a->waiter != b->waiter)
		return a->waiter < b->waiter ? -1 : 1;
	return (a->end > b->end) - (a->end < b->end);
}

/* Returns the row of its wait, or 0. */
static uint32_t find_wait(const GArray *episodes, struct episode wanted)
{
	size_t passed =
		BISECT(i, episodes->len,
		       compare_episodes(&g_array_index(episodes, struct episode, i), &wanted) < 0);
	const struct episode *found = &g_array_index(episodes, struct episode, passed);
	return passed < episodes->len && found->waiter == wanted.waiter ? found->wait : 0;
}

static void gather_causes(struct gatherer *gatherer)
{
	struct profile *profile = gatherer->query->profile;
	struct query any_waker = *gatherer->query;
	any_waker.kept_threads = any_waker.kept_images = NULL;
	any_waker.function_matches = NULL;
	g_array_sort(gatherer->episodes, compare_episodes);
	AUTO(query_scan) scan = query_scan_new(&any_waker);
	AUTO(sample_scan) plain = sample_scan_new(profile);
	for (size_t count; (count = query_scan_next(scan)) && sample_scan_next(plain);) {
		const int64_t *ends = sample_scan_column(plain, SAMPLE_TIME);
		const int64_t *stacks = query_scan_column(scan, SAMPLE_STACK);
		const int64_t *threads = query_scan_column(scan, SAMPLE_THREAD);
		const int64_t *labels = query_scan_column(scan, SAMPLE_LABELS);
		const int64_t *costs = query_scan_values(scan, gatherer->caused);
		for (size_t i = 0; i < count; i++) {
			const char *tid =
				costs[i] ? profile_find_label(profile, labels[i], WAIT_WAITER_LABEL)
					 : NULL;
			if (!tid)
				continue;
			struct episode wanted = {
				.waiter = waiter_key(profile, threads[i],
						     g_ascii_strtoull(tid, NULL, 10)),
				.end = ends[i],
			};
			struct cause_row key = { .wait = find_wait(gatherer->episodes, wanted),
						 .stack = stacks[i] };
			if (!key.wait)
				continue;
			struct table *causes = &gatherer->table->causes;
			struct cause_row *row = table_row(causes, table_intern(causes, &key));
			cost_add(&row->cost, costs[i]);
		}
	}
}

struct wait_table *wait_table_new(const struct query *query)
{
	const struct profile *profile = query->profile;
	struct gatherer gatherer = {
		.query = query,
		.blocked = profile_find_metric(profile, "blocked"),
		.runnable = profile_find_metric(profile, "runnable"),
		.longest = profile_find_metric(profile, WAIT_LONGEST_METRIC),
		/* In an imported file or from a store, a sample is a sum and has no time to go by.
		 */
		.caused = profile_has_trait(profile, RUN_SAMPLES_EVENTS)
				  ? profile_find_metric(profile, WAIT_CAUSED_METRIC)
				  : 0,
	};
	if (!gatherer.blocked || !gatherer.runnable)
		return NULL;
	struct wait_table *table = g_new(struct wait_table, 1);
	*table = (struct wait_table){ .origins = origins_new(profile, ORIGINS_OF_WAITS),
				      .has_causes = gatherer.caused };
	table_init(&table->waits, sizeof(struct wait_row), offsetof(struct wait_row, cost));
	table_init(&table->causes, sizeof(struct cause_row), offsetof(struct cause_row, cost));

	AUTO(wait_kinds) kinds = wait_kinds_new(profile, table->origins);
	g_autofree bool *kept_stacks = query_kept_stacks(query);
	g_autoptr(GArray) episodes = g_array_sized_new(false, false, sizeof(struct episode), 1);
	gatherer.table = table;
	gatherer.kinds = kinds;
	gatherer.kept_stacks = kept_stacks;
	gatherer.episodes = episodes;
	gather_waits(&gatherer);
	if (gatherer.caused)
		gather_causes(&gatherer);
	return table;
}

void wait_table_free(struct wait_table *table)
{
	origins_free(table->origins);
	table_deinit(&table->waits);
	table_deinit(&table->causes);
	g_free(table);
}
