/*
 * The rows of counters and the peaks, in memory that the recorder reads whatever becomes of us.
 *
 * A row belongs to one thread, stack and class of sizes, and only that thread writes it, so
 * counting takes no lock. A thread that frees another's block subtracts it in a row of its own,
 * which names the owner's row; the recorder adds the two. When rows run short, new stacks share the
 * rows of ROOT_TABLE_FULL, which keeps the totals right. What finds no row at all is counted as
 * dropped.
 *
 * Each resource has one gauge of its live amount for the whole process. Threads hold small changes
 * back from it, so as not to fight over its cache line. A new peak copies nothing, and only raises
 * the gauge's epoch. The first change to a row in a new epoch saves its live bytes in `at_peak`. So
 * a row's bytes at the peak are `at_peak` if it has the gauge's epoch, and otherwise its live
 * bytes. With one thread the peak is exact. With more, its moment is off by what they hold back and
 * by a step of the peak.
 */
#pragma once

#include "injected/agent/stack_memo_unwind.h"

/* With this much held back by each thread, the peak's moment is right within twice as much. */
#define LEDGER_BATCH (24 << 10)
#define LEDGER_SMALLEST_CLASS 3
#define LEDGER_MAX_PEAK_STEP (8 << 10)

struct row_key {
	uint32_t subject;
	enum agent_row_role role;
	enum agent_resource resource;
	unsigned size_class;
};

/* What an allocation stands for. It differs from its size only when sampling. */
struct weight {
	int64_t bytes;
	int64_t count;
};

static inline uint64_t ledger_key(const struct thread *thread, struct row_key key)
{
	return (uint64_t)key.subject << 32 | thread->id << 10 | key.role << 8 | key.resource << 6 |
	       key.size_class;
}

uint32_t ledger_add_row(struct thread *thread, struct row_key key);

/* The number of the thread's row, or 0 if it has none yet. */
static inline uint32_t ledger_find_known_row(const struct thread *thread, struct row_key key)
{
	return key_map_find(&process.rows, ledger_key(thread, key));
}

/* The same, but adds the row. 0 if there is no room, which is counted. */
static inline uint32_t ledger_find_row(struct thread *thread, struct row_key key)
{
	uint32_t row = ledger_find_known_row(thread, key);
	return likely(row) ? row : ledger_add_row(thread, key);
}

static inline uint32_t ledger_row_for_node(struct thread *thread, uint32_t node,
					   enum agent_resource resource, unsigned size_class,
					   bool may_add)
{
	struct row_key key = { node, ROW_OWN, resource, size_class };
	return may_add ? ledger_find_row(thread, key) : ledger_find_known_row(thread, key);
}

/* The row for the stack that called a hook. Without `may_add`, this is quick and may give 0. */
static inline uint32_t ledger_row_for_stack(struct thread *thread, const uint64_t *frame,
					    enum agent_resource resource, bool may_add)
{
	uint32_t node = may_add ? stack_memo_find(thread, frame)
				: stack_memo_find_known(thread, frame, true);
	return node || may_add ? ledger_row_for_node(thread, node, resource, 0, may_add) : 0;
}

/* The same for releasing something of `owners_row`, which may be another thread's. */
static inline uint32_t ledger_row_for_release(struct thread *thread, enum agent_resource resource,
					      uint32_t owners_row, bool may_add)
{
	if (!process.has_many_threads || process.row_owners[owners_row] == thread->id)
		return owners_row;
	struct row_key key = { owners_row, ROW_RELEASES, .resource = resource };
	return may_add ? ledger_find_row(thread, key) : ledger_find_known_row(thread, key);
}

static inline unsigned ledger_size_class(uint64_t size)
{
	return size <= 1 << LEDGER_SMALLEST_CLASS ? LEDGER_SMALLEST_CLASS
						  : 64 - __builtin_clzl(size - 1);
}

static inline struct agent_row *ledger_row(uint32_t number)
{
	return &agent_rows(process.shared)[number];
}

void ledger_count_dropped(void);
bool ledger_set_peak(struct agent_gauge *gauge, int64_t level);

/* Not in the quick way, since the clock needs much stack. */
void ledger_time_peak(enum agent_resource resource);

static inline void ledger_flush(struct thread *thread, enum agent_resource resource)
{
	/* In this order, a call that is abandoned cannot make the gauge count anything twice. */
	int64_t held_back = thread->held_back[resource];
	thread->held_back[resource] = 0;
	__atomic_fetch_add(&process.shared->gauges[resource].live, held_back, __ATOMIC_RELEASE);
}

static inline void ledger_change_live(struct agent_row *row, enum agent_resource resource,
				      int64_t bytes, int64_t count)
{
	uint32_t epoch = __atomic_load_n(&process.shared->gauges[resource].epoch, __ATOMIC_RELAXED);
	if (row->epoch != epoch) {
		row->at_peak = row->live_bytes;
		__atomic_store_n(&row->epoch, epoch, __ATOMIC_RELEASE);
	}
	__atomic_store_n(&row->live_bytes, row->live_bytes + bytes, __ATOMIC_RELEASE);
	row->live_count += count;
}

static inline int64_t ledger_batch(enum agent_resource resource)
{
	return resource == RESOURCE_FD ? 0 : LEDGER_BATCH;
}

/* Returns whether ledger_time_peak() is due. */
static inline bool ledger_acquire(struct thread *thread, enum agent_resource resource,
				  struct agent_row *row, struct weight weight)
{
	row->bytes += weight.bytes;
	row->count += weight.count;
	ledger_change_live(row, resource, weight.bytes, weight.count);
	thread->held_back[resource] += weight.bytes;
	if (unlikely(thread->held_back[resource] > ledger_batch(resource)))
		ledger_flush(thread, resource);
	struct agent_gauge *gauge = &process.shared->gauges[resource];
	int64_t level =
		__atomic_load_n(&gauge->live, __ATOMIC_RELAXED) + thread->held_back[resource];
	return level > __atomic_load_n(&gauge->peak, __ATOMIC_RELAXED) &&
	       ledger_set_peak(gauge, level);
}

/* `number` comes from ledger_row_for_release(). Returns that row, or NULL for 0. */
static inline struct agent_row *ledger_release(struct thread *thread, enum agent_resource resource,
					       uint32_t number, struct weight weight)
{
	thread->held_back[resource] -= weight.bytes;
	if (unlikely(thread->held_back[resource] < -ledger_batch(resource)))
		ledger_flush(thread, resource);
	if (unlikely(!number))
		return NULL;
	ledger_change_live(ledger_row(number), resource, -weight.bytes, -weight.count);
	return ledger_row(number);
}
