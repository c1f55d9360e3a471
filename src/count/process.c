#include "count/process.h"

#include <fcntl.h>
#include <unistd.h>

#include "count/bare_threads.h"
#include "count/reading.h"
#include "link/link.h"
#include "os/clock.h"

/* Ended threads wait for the next step, since their counts may yet be zeroed; but not without
 * limit. */
#define MAX_HELD_READINGS (1 << 20)

static void clear_thread(void *pointer)
{
	struct counted_thread *thread = pointer;
	g_array_unref(thread->sum);
	g_clear_pointer(&thread->backlog, branch_backlog_free);
}

struct counted_process *counted_process_new(struct costs *costs, struct known_log *log, pid_t pid,
					    uint32_t parent, bool is_counting)
{
	struct counted_process *process = g_new(struct counted_process, 1);
	*process = (struct counted_process){
		.recording = log->recording,
		.costs = costs,
		.log = count_log_ref(log),
		.pid = pid,
		.row = link_enter_process(log->recording, pid, parent),
		.may_still_run = true,
		.is_counting = is_counting,
		.threads = g_array_new(false, false, sizeof(struct counted_thread)),
		.spare_areas = g_array_new(false, false, sizeof(struct spare_area)),
	};
	g_array_set_clear_func(process->threads, clear_thread);
	counted_process_new_cpu_time(process);
	return process;
}

void counted_process_free(struct counted_process *process)
{
	for (size_t i = 0; i < process->threads->len; i++)
		pool_part_release(&counted_process_thread(process, i)->area,
				  process->may_still_run);
	for (size_t i = 0; i < process->spare_areas->len; i++)
		pool_part_release(&g_array_index(process->spare_areas, struct spare_area, i).area,
				  process->may_still_run);
	g_array_unref(process->spare_areas);
	process->log->may_be_written |= process->may_still_run;
	g_array_unref(process->threads);
	count_log_free(process->log);
	g_free(process);
}

static void add_thread(struct counted_process *process, uint64_t number, uint32_t tid,
		       struct pool_part area, int64_t time)
{
	struct recording *recording = process->recording;
	struct counted_thread thread = { number, .tid = tid, .area = area };
	const struct live_thread *first = tasks_find(recording->tasks, process->pid);
	struct thread row = { profile_process(recording->profile, process->row)->name,
			      recording_time(recording, time), .tid = tid,
			      .process = process->row };
	thread.row = !process->threads->len && first ? first->row
						     : profile_add_thread(recording->profile, row);
	size_t place = process->reuses_threads ? 0 : process->threads->len;
	while (place < process->threads->len && counted_process_thread(process, place)->area.pool)
		place++;
	thread.sum = place < process->threads->len ? counted_process_thread(process, place)->sum
						   : readings_new();
	g_array_set_size(process->threads, MAX(place + 1, process->threads->len));
	*counted_process_thread(process, place) = thread;
}

void counted_process_add_thread(struct counted_process *process, uint64_t number, uint32_t tid,
				struct pool_part area)
{
	add_thread(process, number, tid, area, clock_now());
}

/* A thread may end and clear its area while we read it, but it logs its counts first. */
static GArray *read_present(const struct counted_process *process,
			    const struct counted_thread *thread)
{
	g_autoptr(GArray) present = readings_of_area(&thread->area, process->log->event_slots);
	count_log_read(process->log);
	for (const GList *link = process->log->thread_changes.head; link; link = link->next) {
		const struct thread_change *change = link->data;
		if (change->readings && change->record.number == thread->number)
			return g_array_copy(change->readings);
	}
	return g_steal_pointer(&present);
}

static void add_present(const struct counted_process *process, struct counted_thread *thread,
			int sign)
{
	if (!thread->area.pool)
		return;
	g_autoptr(GArray) present = read_present(process, thread);
	readings_add(&thread->sum, present, sign);
}

static bool store_counts(struct counted_process *process, struct counted_thread *thread)
{
	g_autoptr(GArray) present = process->is_counting && thread->area.pool
					    ? read_present(process, thread)
					    : readings_new();
	readings_add(&thread->sum, present, 1);
	cost_add(&process->stored_total, readings_total(thread->sum));
	cost_add(&thread->unmarked_total, readings_total(thread->sum));
	bool has_costs = thread->sum->len;
	if (has_costs && !process->unmarked_since)
		process->unmarked_since = recording_moment(process->recording);
	if (has_costs)
		costs_add(process->costs, process->log, thread->sum, thread->row, thread->backlog);
	readings_negate(present);
	g_array_unref(thread->sum);
	thread->sum = g_steal_pointer(&present);
	return has_costs;
}

static void forget_steps(struct counted_thread *thread)
{
	g_clear_pointer(&thread->backlog, branch_backlog_free);
	thread->unmarked_total = 0;
}

static void keep_stored(struct counted_process *process)
{
	process->marked_total = process->stored_total;
	process->unmarked_since = 0;
}

bool counted_thread_store(struct counted_process *process, struct counted_thread *thread)
{
	bool has_costs = store_counts(process, thread);
	forget_steps(thread);
	keep_stored(process);
	return has_costs;
}

GArray *counted_thread_readings(const struct counted_process *process,
				const struct counted_thread *thread)
{
	struct counted_thread copy = *thread;
	copy.sum = g_array_copy(thread->sum);
	if (process->is_counting)
		add_present(process, &copy, 1);
	return copy.sum;
}

static void store_ended_threads(struct counted_process *process)
{
	for (size_t i = process->threads->len; i--;) {
		if (counted_process_thread(process, i)->area.pool)
			continue;
		store_counts(process, counted_process_thread(process, i));
		g_array_remove_index(process->threads, i);
	}
	process->held_readings = 0;
}

static struct counted_thread *find_living(const struct counted_process *process, uint64_t number)
{
	size_t index = process->threads->len;
	while (index && counted_process_thread(process, index - 1)->number != number)
		index--;
	struct counted_thread *thread = index ? counted_process_thread(process, index - 1) : NULL;
	return thread && thread->area.pool ? thread : NULL;
}

static void note_end(struct counted_process *process, const struct counted_thread *thread,
		     const char *name, int64_t time)
{
	struct profile *profile = process->recording->profile;
	struct thread *row = profile_change(profile, PROFILE_THREADS, thread->row);
	row->end = recording_time(process->recording, time);
	if (*name)
		row->name = profile_string(profile, name);
	process->held_readings += thread->sum->len + 1;
	if (!process->reuses_threads && process->held_readings > MAX_HELD_READINGS)
		store_ended_threads(process);
}

bool counted_process_end_thread(struct counted_process *process, uint64_t number, const char *name)
{
	struct counted_thread *thread = find_living(process, number);
	if (!thread)
		return false;
	if (process->is_counting)
		add_present(process, thread, 1);
	pool_part_release(&thread->area, false);
	note_end(process, thread, name, clock_now());
	return true;
}

static void take_end(struct counted_process *process, const struct thread_change *end, int64_t time)
{
	struct counted_thread *thread = find_living(process, end->record.number);
	if (!thread)
		return;
	if (process->is_counting)
		readings_add(&thread->sum, end->readings, 1);
	g_array_append_vals(process->spare_areas,
			    &(struct spare_area){ thread->number, thread->area }, 1);
	thread->area.pool = NULL;
	note_end(process, thread, end->record.name, time);
}

static void take_start(struct counted_process *process, const struct count_thread_record *start,
		       int64_t time)
{
	for (size_t i = 0; i < process->spare_areas->len; i++) {
		struct spare_area spare = g_array_index(process->spare_areas, struct spare_area, i);
		if (spare.number != start->number)
			continue;
		g_array_remove_index_fast(process->spare_areas, i);
		add_thread(process, spare.number, start->tid, spare.area, time);
		return;
	}
}

void counted_process_read_log(struct counted_process *process)
{
	struct known_log *log = process->log;
	count_log_read(log);
	int64_t now = clock_now();
	for (size_t left = counted_process_owns_log(process) ? log->thread_changes.length : 0;
	     left--;) {
		struct thread_change *change = g_queue_pop_head(&log->thread_changes);
		int64_t time = CLAMP(change->record.time, process->recording->start, now);
		if (change->readings)
			take_end(process, change, time);
		else
			take_start(process, &change->record, time);
		thread_change_free(change);
	}
}

int64_t counted_process_new_cpu_time(struct counted_process *process)
{
	clockid_t clock;
	struct timespec time;
	if (clock_getcpuclockid(process->pid, &clock) || clock_gettime(clock, &time))
		return 0;
	int64_t before = process->cpu_time;
	process->cpu_time = MAX(before, time.tv_sec * NS_PER_SECOND + time.tv_nsec);
	return process->cpu_time - before;
}

void counted_process_set_counting(struct counted_process *process, bool is_counting)
{
	counted_process_read_log(process);
	for (size_t i = 0; is_counting != process->is_counting && i < process->threads->len; i++)
		add_present(process, counted_process_thread(process, i), is_counting ? -1 : 1);
	if (counted_process_owns_log(process)) {
		process->log->shared->switch_count += is_counting != process->is_counting;
		process->log->shared->is_stopped = !is_counting;
	}
	process->is_counting = is_counting;
	bare_threads_update(process);
}

void counted_thread_zero(const struct counted_process *process, struct counted_thread *thread)
{
	forget_steps(thread);
	g_array_set_size(thread->sum, 0);
	if (process->is_counting)
		add_present(process, thread, -1);
}

void counted_process_zero(struct counted_process *process)
{
	counted_process_read_log(process);
	for (size_t i = 0; i < process->threads->len; i++)
		counted_thread_zero(process, counted_process_thread(process, i));
	if (process->unmarked_since)
		profile_add_zeroing(process->recording->profile,
				    (struct zeroing){ .start = process->unmarked_since,
						      .end = recording_moment(process->recording),
						      .process = process->row });
	process->log->shared->zero_count++;
	process->stored_total = process->marked_total;
	process->unmarked_since = 0;
}

size_t counted_process_living_threads(const struct counted_process *process)
{
	size_t count = 0;
	for (size_t i = 0; i < process->threads->len; i++)
		count += counted_process_thread(process, i)->area.pool != NULL;
	return count;
}

void counted_process_step(struct counted_process *process)
{
	counted_process_read_log(process);
	store_ended_threads(process);
	for (size_t i = 0; i < process->threads->len; i++) {
		struct counted_thread *thread = counted_process_thread(process, i);
		int64_t total = readings_header(&thread->area).total;
		if (total == thread->total_at_step)
			continue;
		thread->total_at_step = total;
		thread->backlog = thread->backlog ?: branch_backlog_new();
		store_counts(process, thread);
	}
}

void counted_process_store(struct counted_process *process)
{
	counted_process_read_log(process);
	store_ended_threads(process);
	for (size_t i = 0; i < process->threads->len; i++)
		counted_thread_store(process, counted_process_thread(process, i));
	keep_stored(process);
}

void counted_process_report_loss(const struct counted_process *process, const char *reason)
{
	const char *name = profile_process(process->recording->profile, process->row)->name;
	recording_warn_of_gap(process->recording, (struct gap){ .kind = GAP_PARTLY_RECORDED,
								.process = process->row,
								.subject = name,
								.reason = reason });
}

void counted_process_check(struct counted_process *process)
{
	if (!counted_process_owns_log(process))
		return;
	bool lacks_threads = process->log->shared->uncounted_threads;
	if (lacks_threads && !process->lacks_threads)
		counted_process_report_loss(
			process,
			"a thread or a child of it had no descriptor to spare, was held back by a seccomp filter, or could not reach the recorder");
	if (process->log->reader.is_damaged && !process->has_damage)
		counted_process_report_loss(process, "it wrote over Tally's tables");
	process->lacks_threads |= lacks_threads;
	process->has_damage = process->log->reader.is_damaged;
}

static int64_t unstored_total(const struct counted_process *process,
			      const struct counted_thread *thread)
{
	int64_t total = readings_total(thread->sum);
	if (process->is_counting && thread->area.pool)
		cost_add(&total, readings_header(&thread->area).total);
	return total;
}

int64_t counted_thread_total(const struct counted_process *process,
			     const struct counted_thread *thread)
{
	return metric_combine(METRIC_SUM, thread->unmarked_total, unstored_total(process, thread));
}

int64_t counted_process_total(const struct counted_process *process)
{
	int64_t total = process->stored_total;
	for (size_t i = 0; i < process->threads->len; i++)
		cost_add(&total, unstored_total(process, counted_process_thread(process, i)));
	return total;
}
