#include "injected/translator/models.h"

#include <sys/mman.h>

#include "injected/translator/link.h"
#include "injected/translator/recorder.h"
#include "injected/translator/sharing.h"

#define MODEL_STACK_SIZE (16 * PAGE_SIZE)
#define DIRECTION_FLAG 0x400
/* After this many equal outcomes, more of them change nothing in the predictor. */
#define SETTLING_BRANCHES 16

_Static_assert(offsetof(struct models, last_targets) == MODELS_TARGETS &&
		       offsetof(struct models, history) == MODELS_HISTORY &&
		       offsetof(struct models, miss) == MODELS_MISS &&
		       offsetof(struct models, share) == MODELS_SHARE &&
		       offsetof(struct models, caches.first[CACHE_I1]) == MODELS_I1 &&
		       offsetof(struct models, caches.first[CACHE_D1]) == MODELS_D1 &&
		       offsetof(struct models, caches.last) == MODELS_LL &&
		       offsetof(struct models, caches.newest_lines) == MODELS_NEWEST_LINES &&
		       offsetof(struct models, caches.older_lines) == MODELS_OLDER_LINES &&
		       offsetof(struct first_level, shape.ways) == LEVEL_WAYS &&
		       offsetof(struct first_level, shape.set_mask) == LEVEL_SET_MASK &&
		       offsetof(struct first_level, slot_mask) == LEVEL_SLOT_MASK &&
		       offsetof(struct first_level, table) == LEVEL_TABLE &&
		       offsetof(struct first_level, slots_of_ways) == LEVEL_SLOTS_OF_WAYS &&
		       offsetof(struct first_level, is_usual) == LEVEL_IS_USUAL &&
		       EVENT_FETCH_MISSES == FETCH_MISSES && EVENT_READ_MISSES == READ_MISSES &&
		       EVENT_WRITE_MISSES == WRITE_MISSES,
	       "as the assembly expects");

/* From below: the stack, the struct, and the memory of the caches. */
static size_t own_memory_size(void)
{
	return MODEL_STACK_SIZE + page_end(sizeof(struct models)) +
	       (recorder.settings.simulates_caches ? caches_memory_size() : 0);
}

/* What sharing.h needs lies below that. */
size_t models_memory_size(void)
{
	if (!recorder.event_slots)
		return 0;
	return own_memory_size() + (recorder.settings.finds_sharing ? SHARING_SIZE : 0);
}

/* The context gets it at once, so that calls need not look at events that are rare. */
static void raise_event(struct area *area, unsigned slot, int64_t amount)
{
	area->events[slot] += amount;
	area->context_events[slot] += amount;
	((int64_t *)((char *)area + area->context))[1 + slot] += amount;
}

/*
 * The routines of misses come here for what is rare, with the program's vector registers and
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
		raise_event(area, event, 1);
	}
	if (outcome == CACHE_LAST_LEVEL_MISS) {
		counters[1]++;
		raise_event(area, event + 1, 1);
	}
	return clock;
}

static void take_sharing_probe(const struct probed_registers *registers, uint64_t address,
			       uint32_t probe, uint32_t site, uint64_t clock,
			       struct thread_state *thread)
{
	unsigned roles = probe >> SHARING_PROBE_BITS;
	probe %= 1 << SHARING_PROBE_BITS;
	if (probe == SHARING_PROBE_ACCESS) {
		sharing_take_access(thread, address, site, roles, clock);
		return;
	}
	sharing_resume(thread);
	if (probe == SHARING_PROBE_ENTRY)
		sharing_enter_function(thread, roles, registers, clock);
	else
		sharing_leave_function(thread->sharing, registers);
}

static char *memory_of(const struct models *models)
{
	return (char *)models - MODEL_STACK_SIZE;
}

static void start_cold(struct models *models)
{
	models->miss = take_miss;
	models->share = take_sharing_probe;
	models->switch_count = recorder.log->switch_count;
	if (recorder.settings.simulates_caches)
		caches_init(&models->caches, memory_of(models) + own_memory_size());
}

/* Maps the same memory as at `known`, or new memory if that is NULL. */
static void map_shared(char *memory, size_t size, const void *known)
{
	long mapped =
		known ? system_call(mremap, known, 0, size, MREMAP_MAYMOVE | MREMAP_FIXED, memory)
		      : system_call(mmap, memory, size, PROT_READ | PROT_WRITE,
				    MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1);
	if (mapped < 0)
		recorder_give_up("there is no memory for the simulated caches", 0);
	system_call(madvise, memory, size, MADV_DONTFORK);
	system_call(madvise, memory, size, MADV_DONTDUMP);
}

static void attach_sharing(struct thread_state *thread, struct area *area)
{
	char *memory = (char *)area - models_memory_size();
	struct sharing *known = thread->models ? thread->sharing : NULL;
	map_shared(memory, SHARING_STATE_PLACE, known ? known->memory : NULL);
	map_shared(memory + SHARING_STATE_PLACE, SHARING_SIZE - SHARING_STATE_PLACE, known);
	if (!known)
		thread->sharing = sharing_start(thread, area, memory);
}

void models_attach(struct thread_state *thread, struct area *area)
{
	if (!recorder.event_slots)
		return;
	if (recorder.settings.finds_sharing)
		attach_sharing(thread, area);
	char *memory = (char *)area - own_memory_size();
	map_shared(memory, own_memory_size(), thread->models ? memory_of(thread->models) : NULL);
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
	if (thread->sharing)
		sharing_resume(thread);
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
	raise_event(thread->area, slot, amount);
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

static void repeat_shared(struct thread_state *thread, const struct trace *trace,
			  uint64_t iterations)
{
	struct iteration each = trace->iteration;
	uint32_t site =
		sharing_site(link_run_counter(trace, COUNTER_EVENTS, trace->count, 0), each.size);
	/* From the register to the lowest element. */
	uint64_t distance = thread->flags & DIRECTION_FLAG ? each.size : -iterations * each.size;
	if (each.reads_source)
		sharing_take_sweep(thread->sharing, thread->registers[RSI] + distance, iterations,
				   site, &thread->area->clock);
	if (each.reads_target || each.writes_target)
		sharing_take_sweep(thread->sharing, thread->registers[RDI] + distance, iterations,
				   site | (each.writes_target ? SHARING_SITE_WRITES : 0),
				   &thread->area->clock);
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
	if (thread->sharing && thread->sharing->is_on && trace->iteration.size)
		repeat_shared(thread, trace, iterations);
	if (recorder.settings.simulates_branches)
		repeat_branches(thread, trace, iterations, has_run_out);
}

bool models_hold_stack(const struct thread_state *thread, uint64_t sp)
{
	return thread->models && sp - (uint64_t)memory_of(thread->models) <= MODEL_STACK_SIZE;
}
