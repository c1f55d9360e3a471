#include "injected/translator/models.h"

#include <sys/mman.h>

#include "injected/translator/link.h"
#include "injected/translator/recorder.h"

#define MODEL_STACK_SIZE PAGE_SIZE
#define DIRECTION_FLAG 0x400
/* After this many equal outcomes, more of them change nothing in the predictor. */
#define SETTLING_BRANCHES 16

_Static_assert(offsetof(struct models, last_targets) == MODELS_TARGETS &&
		       offsetof(struct models, history) == MODELS_HISTORY &&
		       offsetof(struct models, miss) == MODELS_MISS &&
		       EVENT_FETCH_MISSES == FETCH_MISSES && EVENT_READ_MISSES == READ_MISSES &&
		       EVENT_WRITE_MISSES == WRITE_MISSES,
	       "as the assembly expects");

/* From below: the stack, the struct, and the memory of the caches. */
size_t models_memory_size(void)
{
	if (!recorder.event_slots)
		return 0;
	return MODEL_STACK_SIZE + page_end(sizeof(struct models)) +
	       (recorder.settings.simulates_caches ? caches_memory_size() : 0);
}

/*
 * Translated code comes here for all but a plain hit, with the program's vector registers and
 * direction flag. `site` is the counter's place and the access's size, as SITE_SIZE_BITS divides.
 */
static uint64_t take_miss(struct models *models, uint64_t address, uint32_t site, enum event event,
			  uint64_t clock, struct area *area)
{
	enum cache_outcome outcome =
		caches_access(&models->caches, event == EVENT_FETCH_MISSES ? CACHE_I1 : CACHE_D1,
			      address, site % (1 << SITE_SIZE_BITS) + 1, &clock);
	int64_t *counters = (int64_t *)area + (site >> SITE_SIZE_BITS);
	if (outcome != CACHE_HIT) {
		counters[0]++;
		area->events[event]++;
	}
	if (outcome == CACHE_LAST_LEVEL_MISS) {
		counters[1]++;
		area->events[event + 1]++;
	}
	return clock;
}

static char *memory_of(const struct models *models)
{
	return (char *)models - MODEL_STACK_SIZE;
}

static void start_cold(struct models *models)
{
	models->miss = take_miss;
	models->switch_count = recorder.log->switch_count;
	if (recorder.settings.simulates_caches)
		caches_init(&models->caches, memory_of(models) + models_memory_size());
}

void models_attach(struct thread_state *thread, struct area *area)
{
	size_t size = models_memory_size();
	if (!size)
		return;
	char *memory = (char *)area - size;
	long mapped =
		thread->models
			? system_call(mremap, memory_of(thread->models), 0, size,
				      MREMAP_MAYMOVE | MREMAP_FIXED, memory)
			: system_call(mmap, memory, size, PROT_READ | PROT_WRITE,
				      MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1);
	if (mapped < 0)
		recorder_give_up("there is no memory for the simulated caches", 0);
	system_call(madvise, memory, size, MADV_DONTFORK);
	system_call(madvise, memory, size, MADV_DONTDUMP);
	if (!thread->models) {
		thread->models = (struct models *)(memory + MODEL_STACK_SIZE);
		start_cold(thread->models);
	}
	area->model_stack = thread->models;
	area->frame_events = (uint64_t)area + AREA_FRAME_EVENTS - 3 * (uint64_t)area->root;
}

void models_resume(struct thread_state *thread)
{
	for (size_t i = 0; i < LENGTH_OF(thread->area->borrowed); i++)
		thread->area->borrowed[i] = thread->registers[R9 + i];
	thread->resumed_r11 = thread->area->clock;
	if (recorder.settings.simulates_caches &&
	    thread->models->switch_count != recorder.log->switch_count) {
		system_call(madvise, (char *)thread->models + page_end(sizeof(struct models)),
			    caches_memory_size(), MADV_REMOVE);
		start_cold(thread->models);
	}
}

void models_count(struct thread_state *thread, const struct trace *trace, unsigned executed,
		  enum event event, int64_t amount)
{
	if (!amount)
		return;
	unsigned slot = event_slot(&recorder.settings, event);
	thread_counter(thread, link_run_counter(trace, COUNTER_EVENTS, executed,
						slot & -2))[slot & 1] += amount;
	thread->area->events[slot] += amount;
}

/* One side of a string instruction. */
struct sweep {
	uint64_t address; /* of the next element */
	enum event event;
	int64_t outcomes[CACHE_LAST_LEVEL_MISS + 1];
};

/* How many elements from this one on lie wholly in its line; at least 1. */
static uint64_t elements_in_line(uint64_t address, int64_t step)
{
	uint64_t line_size = recorder.settings.caches[CACHE_D1].line_size;
	uint64_t offset = address & (line_size - 1);
	if (step > 0)
		return (line_size - offset) >> __builtin_ctzl(step) ?: 1;
	return offset - step > line_size ? 1 : (offset >> __builtin_ctzl(step)) + 1;
}

/* While all stay in their lines, only the first iteration can miss, if a set has room for them. */
static void run_sweeps(struct thread_state *thread, struct sweep *sweeps, size_t count,
		       uint64_t iterations, int64_t step)
{
	bool may_skip = count <= recorder.settings.caches[CACHE_D1].ways;
	while (iterations) {
		uint64_t alike = may_skip ? iterations : 1;
		for (struct sweep *sweep = sweeps; sweep < sweeps + count; sweep++) {
			sweep->outcomes[caches_access(&thread->models->caches, CACHE_D1,
						      sweep->address, step < 0 ? -step : step,
						      &thread->area->clock)]++;
			uint64_t in_line = elements_in_line(sweep->address, step);
			alike = in_line < alike ? in_line : alike;
		}
		for (size_t i = 0; i < count; i++)
			sweeps[i].address += alike * step;
		iterations -= alike;
	}
}

static void repeat_accesses(struct thread_state *thread, const struct trace *trace,
			    uint64_t iterations)
{
	struct iteration each = trace->iteration;
	int64_t step = thread->flags & DIRECTION_FLAG ? -each.size : each.size;
	struct sweep sweeps[2];
	size_t count = 0;
	if (each.reads_source)
		sweeps[count++] = (struct sweep){ thread->registers[RSI] - iterations * step,
						  .event = EVENT_READ_MISSES };
	if (each.reads_target || each.writes_target)
		sweeps[count++] = (struct sweep){ thread->registers[RDI] - iterations * step,
						  .event = each.writes_target ? EVENT_WRITE_MISSES
									      : EVENT_READ_MISSES };
	run_sweeps(thread, sweeps, count, iterations, step);
	for (const struct sweep *sweep = sweeps; sweep < sweeps + count; sweep++) {
		int64_t last_misses = sweep->outcomes[CACHE_LAST_LEVEL_MISS];
		models_count(thread, trace, trace->count,
			     sweep->event == EVENT_READ_MISSES ? EVENT_READS : EVENT_WRITES,
			     (int64_t)iterations);
		models_count(thread, trace, trace->count, sweep->event,
			     sweep->outcomes[CACHE_FIRST_LEVEL_MISS] + last_misses);
		models_count(thread, trace, trace->count, sweep->event + 1, last_misses);
	}
}

/* The same as the routine that translated code calls. */
static bool mispredicts(struct models *models, uint64_t pc, bool is_taken)
{
	uint8_t *counter = &models->branch_counters[pc % BRANCH_PLACES][models->history];
	bool is_wrong = (*counter >= 2) != is_taken;
	*counter += is_taken ? *counter < 3 : -(*counter > 0);
	models->history = (2 * models->history + is_taken) % BRANCH_HISTORIES;
	return is_wrong;
}

/* Each test of the count is a branch, which is taken to leave. */
static void repeat_branches(struct thread_state *thread, const struct trace *trace,
			    uint64_t iterations, bool has_run_out)
{
	uint64_t pc = trace_pc_at(trace, trace->count - 1);
	int64_t misses = 0;
	for (size_t i = 0; i < iterations && i < SETTLING_BRANCHES; i++)
		misses += mispredicts(thread->models, pc, false);
	misses += has_run_out && mispredicts(thread->models, pc, true);
	models_count(thread, trace, trace->count, EVENT_BRANCHES,
		     (int64_t)iterations + has_run_out);
	models_count(thread, trace, trace->count, EVENT_BRANCH_MISSES, misses);
}

void models_repeat(struct thread_state *thread, const struct trace *trace, uint64_t iterations,
		   bool has_run_out)
{
	if (recorder.settings.simulates_caches)
		repeat_accesses(thread, trace, iterations);
	if (recorder.settings.simulates_branches)
		repeat_branches(thread, trace, iterations, has_run_out);
}

bool models_hold_stack(const struct thread_state *thread, uint64_t sp)
{
	return thread->models && sp - (uint64_t)memory_of(thread->models) <= MODEL_STACK_SIZE;
}
