#include "record/bpf_waits.h"

#include "os/clock.h"
#include "record/live_stack.h"
#include "record/waits.h"

#define PACING_INTERVAL (50 * NS_PER_MS)
/* For each CPU, as many as this many threads that always run would have. */
#define BUDGET_IN_THREADS 2
#define MAX_PERIOD NS_PER_SECOND

struct bpf_waits {
	struct recording *recording;
	struct capture_bpf *capture;
	struct stack_walker *walker;
	GArray *open_stacks; /* by thread's row: that of its last wait under way */
	int64_t least_period;
	int64_t period;
	int64_t paced_at;
	int64_t sample_count; /* since then */
};

struct bpf_waits *bpf_waits_new(struct recording *recording, struct capture_bpf *capture,
				struct stack_walker *walker, int64_t period)
{
	struct bpf_waits *waits = g_new(struct bpf_waits, 1);
	*waits = (struct bpf_waits){ recording,
				     capture,
				     walker,
				     g_array_new(false, true, sizeof(uint32_t)),
				     period,
				     period,
				     .paced_at = clock_now() };
	capture_bpf_set_wait_period(capture, period);
	return waits;
}

void bpf_waits_free(struct bpf_waits *waits)
{
	g_array_unref(waits->open_stacks);
	g_free(waits);
}

static uint32_t walk_open_wait(struct bpf_waits *waits, const struct live_thread *thread,
			       struct captured_sample *captured, enum cut_reason *cut)
{
	if (thread->row >= waits->open_stacks->len)
		g_array_set_size(waits->open_stacks, thread->row + 1);
	uint32_t *stack = &g_array_index(waits->open_stacks, uint32_t, thread->row);
	if (captured->is_same_wait && *stack)
		return *stack;
	struct live_stack memory;
	live_stack_init(&memory, captured->tid);
	*stack = stack_walker_walk_in(waits->walker, thread->process, captured, &memory.copy, cut);
	return *stack;
}

enum cut_reason bpf_waits_add(struct bpf_waits *waits, const struct live_thread *thread,
			      struct captured_sample *captured)
{
	struct recording *recording = waits->recording;
	enum cut_reason cut = CUT_NONE;
	struct sample sample = {
		recording_time(recording, captured->time),
		captured->is_still_waiting
			? walk_open_wait(waits, thread, captured, &cut)
			: stack_walker_walk(waits->walker, thread->process, captured, &cut),
		.thread = thread->row,
	};
	waits_add_sample(recording, &sample,
			 (struct wait){ (int64_t)captured->amount * captured->weight,
					(int64_t)captured->runnable * captured->weight });
	recording->sample_count++;
	recording->cut_count += cut != CUT_NONE;
	waits->sample_count += !captured->is_still_waiting;
	return captured->is_still_waiting ? CUT_NONE : cut;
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
