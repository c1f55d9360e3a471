#include "recording/rss_log.h"

#include "os/clock.h"
#include "os/proc_files.h"

#define AGE_DIVISOR 50
#define MAX_READING_PAUSE NS_PER_SECOND
#define NOTABLE_CHANGE_DIVISOR 100
#define MIN_MISSED_PEAK (1 << 20)

struct pace {
	int64_t min_pause;
	int64_t effort_divisor;
};

static const struct pace usual_pace = { .min_pause = 10 * NS_PER_MS, .effort_divisor = 200 };
static const struct pace machine_pace = { .min_pause = NS_PER_SECOND, .effort_divisor = 2000 };

struct reading {
	int64_t time;
	int64_t bytes;
};

struct watched_process {
	uint32_t row;
	uint32_t sweep; /* the last that met it */
	int64_t first_read_at;
	int64_t kernel_peak;
	struct reading stored;
	struct reading highest;
	struct reading last;
};

struct rss_log {
	struct recording *recording;
	const struct pace *pace;
	rss_log_sweep *sweep;
	void *context;
	GHashTable *processes; /* by row */
	uint32_t sweep_count;
	int64_t due;
	bool is_finishing;
};

struct rss_log *rss_log_new(struct recording *recording, bool is_machine, rss_log_sweep *sweep,
			    void *context)
{
	struct rss_log *log = g_new(struct rss_log, 1);
	*log = (struct rss_log){ .recording = recording,
				 .pace = is_machine ? &machine_pace : &usual_pace,
				 .sweep = sweep,
				 .context = context,
				 .processes = g_hash_table_new_full(NULL, NULL, NULL, g_free) };
	return log;
}

void rss_log_free(struct rss_log *log)
{
	g_hash_table_unref(log->processes);
	g_free(log);
}

static void store(struct rss_log *log, struct watched_process *process, struct reading reading)
{
	if (reading.time <= process->stored.time)
		return;
	process->stored = reading;
	profile_add_point(log->recording->profile,
			  (struct point){ .series = "rss",
					  .time = recording_time(log->recording, reading.time),
					  .value = reading.bytes,
					  .process = process->row });
}

static void store_pending(struct rss_log *log, struct watched_process *process)
{
	store(log, process, process->highest);
	if (process->last.bytes != process->stored.bytes)
		store(log, process, process->last);
}

static struct watched_process *find(const struct rss_log *log, uint32_t row)
{
	return g_hash_table_lookup(log->processes, GUINT_TO_POINTER(row));
}

static int64_t spacing(const struct watched_process *process, int64_t now)
{
	return (now - process->first_read_at) / AGE_DIVISOR;
}

bool rss_log_is_due(struct rss_log *log, uint32_t row)
{
	struct watched_process *process = find(log, row);
	if (!process)
		return row;
	process->sweep = log->sweep_count;
	int64_t now = clock_now();
	return log->is_finishing ||
	       now - process->last.time >= MIN(spacing(process, now), MAX_READING_PAUSE);
}

/* Once the first thread has ended, only the others tell of the memory. */
static struct proc_memory read_memory(pid_t pid)
{
	struct proc_memory memory = proc_files_memory(pid);
	if (memory.resident)
		return memory;
	g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
	g_autoptr(GDir) threads = g_dir_open(path, 0, NULL);
	for (const char *name; !memory.resident && threads && (name = g_dir_read_name(threads));) {
		pid_t tid = (pid_t)g_ascii_strtoll(name, NULL, 10);
		if (tid != pid)
			memory = proc_files_memory(tid);
	}
	return memory;
}

static void note_height(struct watched_process *process, struct reading reading)
{
	if (reading.bytes > process->highest.bytes)
		process->highest = reading;
}

void rss_log_read(struct rss_log *log, pid_t pid, uint32_t row, int64_t own_bytes)
{
	struct proc_memory memory = read_memory(pid);
	struct reading now = { .time = clock_now(), .bytes = memory.resident - own_bytes };
	if (now.bytes <= 0)
		return;
	struct watched_process *process = find(log, row);
	if (!process) {
		process = g_new(struct watched_process, 1);
		*process = (struct watched_process){ .row = row,
						     .sweep = log->sweep_count,
						     .first_read_at = now.time,
						     .kernel_peak = memory.highest_resident };
		g_hash_table_insert(log->processes, GUINT_TO_POINTER(row), process);
		store(log, process, now);
	}
	/* The kernel remembers a peak between two readings, though not its time. */
	if (memory.highest_resident > MAX(process->kernel_peak, memory.resident + MIN_MISSED_PEAK))
		note_height(process,
			    (struct reading){ .time = (process->last.time + now.time) / 2,
					      .bytes = memory.highest_resident - own_bytes });
	process->kernel_peak = memory.highest_resident;
	note_height(process, now);
	process->last = now;

	int64_t change = ABS(now.bytes - process->stored.bytes);
	if (process->highest.time > process->stored.time)
		change = MAX(change, process->highest.bytes - process->stored.bytes);
	if (change > process->stored.bytes / NOTABLE_CHANGE_DIVISOR &&
	    now.time - process->stored.time >= spacing(process, now.time))
		store_pending(log, process);
}

static gboolean conclude_if_over(void *row, void *pointer, void *context)
{
	struct rss_log *log = context;
	struct watched_process *process = pointer;
	bool is_over = log->is_finishing || process->sweep != log->sweep_count;
	if (is_over)
		store_pending(log, process);
	return is_over;
}

static void sweep_all(struct rss_log *log)
{
	log->sweep_count++;
	log->sweep(log->context);
	g_hash_table_foreach_remove(log->processes, conclude_if_over, log);
}

void rss_log_tick(struct rss_log *log)
{
	if (log->is_finishing || clock_now() < log->due)
		return;
	int64_t effort = clock_read(CLOCK_THREAD_CPUTIME_ID);
	sweep_all(log);
	effort = clock_read(CLOCK_THREAD_CPUTIME_ID) - effort;
	log->due = clock_now() + MAX(effort * log->pace->effort_divisor, log->pace->min_pause);
}

void rss_log_finish(struct rss_log *log)
{
	log->is_finishing = true;
	sweep_all(log);
}
