#include "record/bpf_waits.h"

#include "os/clock.h"
#include "record/live_stack.h"
#include "record/wait_labels.h"
#include "record/waits.h"
#include "record/wake_sources.h"

#define PACING_INTERVAL (50 * NS_PER_MS)
/* For each CPU, as many as this many threads that always run would have. */
#define BUDGET_IN_THREADS 2
#define MAX_PERIOD NS_PER_SECOND

/* A wait on a lock of the kernel's is in one of these few functions, just above the scheduler. */
#define KERNEL_LOCK_DEPTH 10

struct open_wait {
	uint32_t stack;
	uint32_t labels;
};

struct bpf_waits {
	struct recording *recording;
	struct capture_bpf *capture;
	struct stack_walker *walker;
	struct wait_labels *labels;
	struct wake_sources *sources;
	struct wakers *wakers;
	GArray *open_waits; /* by thread's row: its last wait under way */
	int64_t least_period;
	int64_t period;
	int64_t paced_at;
	int64_t sample_count; /* since then */
};

struct bpf_waits *bpf_waits_new(struct recording *recording, struct capture_bpf *capture,
				struct stack_walker *walker, int64_t period)
{
	struct bpf_waits *waits = g_new(struct bpf_waits, 1);
	*waits = (struct bpf_waits){
		.recording = recording,
		.capture = capture,
		.walker = walker,
		.labels = wait_labels_new(recording),
		.sources = wake_sources_new(recording, walker),
		.wakers = wakers_new(recording),
		.open_waits = g_array_new(false, true, sizeof(struct open_wait)),
		.least_period = period,
		.period = period,
		.paced_at = clock_now(),
	};
	capture_bpf_set_wait_period(capture, period);
	return waits;
}

void bpf_waits_free(struct bpf_waits *waits)
{
	wait_labels_free(waits->labels);
	wake_sources_free(waits->sources);
	wakers_free(waits->wakers);
	g_array_unref(waits->open_waits);
	g_free(waits);
}

static bool is_on_kernel_lock(struct bpf_waits *waits, const struct captured_sample *captured)
{
	for (size_t i = 0; i < MIN(captured->kernel_depth, KERNEL_LOCK_DEPTH); i++) {
		const char *name = stack_walker_kernel_name(waits->walker, captured, i);
		if (strstr(name, "rwsem_") || strstr(name, "mutex_lock"))
			return true;
	}
	return false;
}

static struct open_wait describe_wait(struct bpf_waits *waits, const struct live_thread *thread,
				      struct captured_sample *captured, struct stack_copy *memory,
				      enum cut_reason *cut)
{
	uint32_t stack =
		stack_walker_walk_in(waits->walker, thread->process, captured, memory, cut);
	if (captured->is_preempted)
		return (struct open_wait){ .stack = waits_push_cpu_frame(waits->recording, stack) };
	captured->call.is_on_kernel_lock =
		captured->call.is_uninterruptible && is_on_kernel_lock(waits, captured);
	return (struct open_wait){ .stack = stack,
				   .labels = wait_labels_get(waits->labels, thread->process,
							     &captured->call) };
}

static struct open_wait describe_open_wait(struct bpf_waits *waits,
					   const struct live_thread *thread,
					   struct captured_sample *captured, enum cut_reason *cut)
{
	if (thread->row >= waits->open_waits->len)
		g_array_set_size(waits->open_waits, thread->row + 1);
	struct open_wait *open = &g_array_index(waits->open_waits, struct open_wait, thread->row);
	if (captured->is_same_wait && open->stack)
		return *open;
	struct live_stack memory;
	live_stack_init(&memory, captured->tid);
	return *open = describe_wait(waits, thread, captured, &memory.copy, cut);
}

enum cut_reason bpf_waits_add(struct bpf_waits *waits, const struct live_thread *thread,
			      struct captured_sample *captured)
{
	struct recording *recording = waits->recording;
	enum cut_reason cut = CUT_NONE;
	struct open_wait wait =
		captured->is_still_waiting
			? describe_open_wait(waits, thread, captured, &cut)
			: describe_wait(waits, thread, captured, &captured->stack, &cut);
	const struct sample sample = { .time = recording_time(recording, captured->time),
				       .stack = wait.stack,
				       .thread = thread->row,
				       .labels = wait.labels };
	waits_add_sample(recording, &sample,
			 (struct wait){ .blocked = (int64_t)captured->amount * captured->weight,
					.runnable = (int64_t)captured->runnable * captured->weight,
					.length = (int64_t)captured->length });
	recording->sample_count++;
	recording->cut_count += cut != CUT_NONE;
	if (captured->is_still_waiting)
		return CUT_NONE;
	wakers_charge(waits->wakers, captured, &sample);
	waits->sample_count++;
	return cut;
}

enum cut_reason bpf_waits_add_wake(struct bpf_waits *waits, struct live_thread *thread,
				   struct captured_sample *captured)
{
	enum cut_reason cut;
	wakers_note(waits->wakers, captured,
		    wake_sources_identify(waits->sources, thread, captured, &cut));
	waits->sample_count += captured->has_user_state;
	return cut;
}

void bpf_waits_pace(struct bpf_waits *waits)
{
	int64_t elapsed = clock_now() - waits->paced_at;
	if (elapsed < PACING_INTERVAL)
		return;
	double budget = (double)elapsed / (double)waits->least_period * BUDGET_IN_THREADS *
			g_get_num_processors();
	double wanted = (double)waits->period * CLAMP((double)waits->sample_count / budget, 0.5, 8);
	waits->period =
		CLAMP((int64_t)wanted, waits->least_period, MAX(MAX_PERIOD, waits->least_period));
	capture_bpf_set_wait_period(waits->capture, waits->period);
	waits->paced_at += elapsed;
	waits->sample_count = 0;
}
