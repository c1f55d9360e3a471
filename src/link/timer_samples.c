#include "link/timer_samples.h"

#include "os/clock.h"
#include "os/proc_status.h"
#include "recording/census.h"
#include "recording/cpu_samples.h"

/* Fewer periods say little about the rate. */
#define MIN_PERIODS_FOR_RATE 20
/* Time that the agents counted is no estimate, so less of it makes a gap. */
#define NOTABLE_COUNTED_PERCENT 5

/* The ticks so far of a thread's window, which become one sample. */
struct window {
	struct agent_tick unwound;
	bool is_unwound;
	int64_t periods;
	/* Skipped ticks that came with an earlier stack, each with the periods of all its like. */
	struct agent_tick familiar[AGENT_FAMILIAR_STACKS];
};

void timer_samples_begin(struct recording *recording, int frequency,
			 struct agent_settings *settings)
{
	cpu_samples_begin(recording, frequency);
	cpu_samples_set_capture(recording, "timer", "cpu-clock", false);
	settings->features |= AGENT_TIMER;
	settings->timer_period = NS_PER_SECOND / frequency;
	if (!settings->timer_clock)
		settings->timer_clock = CLOCK_THREAD_CPUTIME_ID;
}

static int64_t duration_of(int64_t periods, const struct agent_settings *settings)
{
	return MIN(periods, UINT32_MAX) * settings->timer_period;
}

static void add_sample(struct agent_process *process, const struct agent_settings *settings,
		       const struct agent_tick *tick, int64_t periods)
{
	bool is_cut;
	int64_t time = CLAMP(tick->time, 0, clock_now());
	struct sample sample = {
		.time = recording_time(process->recording, time),
		.stack = agent_process_stack_at(process, tick->node, time, &is_cut),
		.thread = agent_process_thread(process, tick->thread),
		.cpu = tick->cpu == TICK_UNKNOWN_CPU ? 0 : tick->cpu % SAMPLE_MAX_CPUS + 1,
	};
	cost_add(&process->sampled_time, duration_of(periods, settings));
	cpu_samples_add(process->recording, &sample, duration_of(periods, settings), is_cut);
}

/* If the thread ended before the chosen tick, only time that looked like an earlier stack has one.
 */
static void close_window(struct agent_process *process, const struct agent_settings *settings,
			 const struct window *window)
{
	if (window->is_unwound) {
		add_sample(process, settings, &window->unwound, window->periods);
		return;
	}
	int64_t left = window->periods;
	for (size_t i = 0; i < AGENT_FAMILIAR_STACKS && window->familiar[i].node; i++) {
		add_sample(process, settings, &window->familiar[i], window->familiar[i].periods);
		left -= window->familiar[i].periods;
	}
	cost_add(&process->skipped_time, duration_of(left, settings));
}

static void add_familiar(struct window *window, struct agent_tick tick)
{
	for (size_t i = 0; i < AGENT_FAMILIAR_STACKS; i++) {
		if (!window->familiar[i].node || window->familiar[i].node == tick.node) {
			tick.periods += window->familiar[i].periods;
			window->familiar[i] = tick;
			return;
		}
	}
}

static void add_to_window(struct agent_process *process, const struct agent_settings *settings,
			  const struct agent_tick *tick)
{
	if (!process->tick_windows)
		process->tick_windows = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	void *key = GUINT_TO_POINTER(agent_process_thread(process, tick->thread));
	struct window *window = g_hash_table_lookup(process->tick_windows, key);
	if (!window)
		g_hash_table_insert(process->tick_windows, key, window = g_new0(struct window, 1));
	window->periods += tick->periods;
	if (!(tick->flags & TICK_IS_SKIPPED)) {
		window->unwound = *tick;
		window->is_unwound = true;
	} else if (tick->node) {
		add_familiar(window, *tick);
	}
	if (tick->flags & TICK_ENDS_WINDOW) {
		close_window(process, settings, window);
		g_hash_table_remove(process->tick_windows, key);
	}
}

void timer_samples_drain(struct agent_process *process, const struct agent_settings *settings)
{
	struct agent_memory *memory = process->memory;
	if (process->first_cpu_time)
		process->last_cpu_time =
			MAX(process->last_cpu_time, proc_status_cpu_time(process->pid));
	uint32_t end = __atomic_load_n(&memory->ticks_written, __ATOMIC_ACQUIRE);
	uint32_t count = end - memory->ticks_read;
	if (count)
		agent_process_read_log(process);
	for (uint32_t at = end - MIN(count, AGENT_TICK_CAPACITY); at != end; at++) {
		struct agent_tick tick = memory->ticks[at % AGENT_TICK_CAPACITY];
		if (tick.flags & TICK_IN_WINDOW)
			add_to_window(process, settings, &tick);
		else
			add_sample(process, settings, &tick, tick.periods);
	}
	__atomic_store_n(&memory->ticks_read, end, __ATOMIC_RELEASE);
}

/* One that has ended has run on since the last reading. */
static int64_t cpu_time_of(const struct agent_process *process)
{
	return MAX(process->last_cpu_time - process->first_cpu_time, process->sampled_time);
}

void timer_samples_finish(struct agents *agents, struct agent_process *process)
{
	timer_samples_drain(process, &agents->settings);
	cost_add(&agents->own_time, MAX(process->memory->own_time, 0));
	cost_add(&agents->blocked_time, MAX(process->memory->blocked_time, 0));
	g_autoptr(GList) windows =
		process->tick_windows ? g_hash_table_get_values(process->tick_windows) : NULL;
	for (const GList *item = windows; item; item = item->next)
		close_window(process, &agents->settings, item->data);
	g_clear_pointer(&process->tick_windows, g_hash_table_unref);
	cost_add(&agents->skipped_time, process->skipped_time);
	cost_add(&agents->sampled_time, process->sampled_time);
	cost_add(&agents->cpu_time, cpu_time_of(process));
}

int64_t timer_samples_cpu_time(const struct agents *agents)
{
	int64_t time = agents->cpu_time;
	for (size_t i = 0; i < agents->processes->len; i++)
		cost_add(&time, cpu_time_of(agents->processes->pdata[i]));
	return time;
}

void timer_samples_state_rate(const struct agents *agents)
{
	struct recording *recording = agents->recording;
	int64_t period = agents->settings.timer_period;
	int64_t count = (int64_t)recording->cpu_sample_count;
	if (recording->sampled_time <= MAX(count, MIN_PERIODS_FOR_RATE) * period)
		return;
	g_autofree char *rate = g_strdup_printf(
		"%.0f", MAX((double)count * NS_PER_SECOND / (double)recording->sampled_time, 1));
	recording_set(recording, "frequency", rate);
}

/* The coarse clock moves on once in each. */
static int64_t kernel_tick(void)
{
	struct timespec resolution = { 0 };
	clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
	return resolution.tv_nsec;
}

/* A thread that lives for less than a tick mostly gets no signal at all. */
void timer_samples_account(const struct agents *agents, int64_t cpu_time)
{
	struct recording *recording = agents->recording;
	int64_t gap = MAX(cpu_time - agents->own_time - agents->sampled_time, 0);
	int64_t total = recording->sampled_time + gap;
	int64_t interval = MAX(agents->settings.timer_period, kernel_tick());
	const struct {
		int64_t time;
		const char *reason;
	} counted[] = {
		{ agents->blocked_time,
		  "the program blocked all signals, the timer's too; the bpf capture sees more" },
		{ agents->skipped_time,
		  "threads ended on stacks too deep to unwind at every tick; record a longer run" },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(counted); i++) {
		if (counted[i].time > MAX(total / 100 * NOTABLE_COUNTED_PERCENT, 2 * interval)) {
			cpu_samples_add_gap(recording, "cpu", counted[i].time, counted[i].reason);
			gap -= counted[i].time;
		}
	}
	if (cpu_samples_gap_is_notable(gap, total, interval, 0))
		cpu_samples_add_gap(
			recording, "cpu", gap,
			"timers fire only at the kernel's tick, and miss short threads, the start of each program and threads that block all signals; the bpf capture sees more");
}

void timer_samples_end(const struct agents *agents)
{
	if (!(agents->settings.features & AGENT_TIMER))
		return;
	timer_samples_state_rate(agents);
	const struct census *census = agents->recording->census;
	if (agents->settings.timer_clock == CLOCK_THREAD_CPUTIME_ID && !agents->listener.observer)
		timer_samples_account(agents, census ? census_cpu_time(census) : agents->cpu_time);
}
