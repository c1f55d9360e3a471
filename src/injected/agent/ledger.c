#include "injected/agent/ledger.h"

/* The clock is read again once the peak has grown by this part of itself. */
#define PEAK_TIME_RESOLUTION 256

void ledger_count_dropped(void)
{
	__atomic_fetch_add(&process.shared->dropped, 1, __ATOMIC_RELAXED);
}

static uint32_t add_row(const struct thread *thread, struct row_key key)
{
	uint32_t number = key_map_find(&process.rows, ledger_key(thread, key));
	/* The last rows are kept for what makes the totals right. */
	bool has_stack = key.role == ROW_OWN && key.subject != ROOT_TABLE_FULL;
	if (number || process.counts[RECORD_ROW] + 1 >=
			      process.shared->row_capacity / 8 * (has_stack ? 6 : 8))
		return number;
	struct agent_row_record record = {
		.subject = key.subject, thread->id, key.role, key.resource, key.size_class
	};
	number = process_log(RECORD_ROW, &record, sizeof(record), NULL);
	process.row_owners[number] = thread->id;
	return number && key_map_set(&process.rows, ledger_key(thread, key), number) ? number : 0;
}

uint32_t ledger_add_row(struct thread *thread, struct row_key key)
{
	process_lock();
	uint32_t number = add_row(thread, key);
	if (!number && key.role == ROW_OWN) {
		key.subject = ROOT_TABLE_FULL;
		number = add_row(thread, key);
	}
	process_unlock();
	if (!number)
		ledger_count_dropped();
	return number;
}

/* While several threads grow the heap, each new peak is a write that all must see: take steps. */
static bool claim_peak(struct agent_gauge *gauge, int64_t level)
{
	int64_t peak = __atomic_load_n(&gauge->peak, __ATOMIC_RELAXED);
	int64_t step = peak / 256 < LEDGER_MAX_PEAK_STEP ? peak / 256 : LEDGER_MAX_PEAK_STEP;
	while (level > peak + step) {
		if (__atomic_compare_exchange_n(&gauge->peak, &peak, level, true, __ATOMIC_RELAXED,
						__ATOMIC_RELAXED)) {
			__atomic_fetch_add(&gauge->epoch, 1, __ATOMIC_RELAXED);
			return true;
		}
	}
	return false;
}

bool ledger_set_peak(struct agent_gauge *gauge, int64_t level)
{
	if (!process.has_many_threads) {
		gauge->peak = level;
		__atomic_store_n(&gauge->epoch, gauge->epoch + 1, __ATOMIC_RELEASE);
	} else if (!claim_peak(gauge, level)) {
		return false;
	}
	return level - gauge->timed_peak > level / PEAK_TIME_RESOLUTION;
}

void ledger_time_peak(enum agent_resource resource)
{
	struct agent_gauge *gauge = &process.shared->gauges[resource];
	gauge->timed_peak = gauge->peak;
	gauge->peak_time = system_now();
}
