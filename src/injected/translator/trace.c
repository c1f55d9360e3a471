#include "injected/translator/trace.h"

#include "injected/shared/key_map.h"
#include "injected/translator/hot_paths.h"
#include "injected/translator/recorder.h"

#define MAX_TRACES (1 << 25)

static struct key_map by_pc[2]; /* the second has the bare ones */
static struct key_map by_page;
static uint32_t *in_cache_order;
static size_t trace_count;
static struct draft draft; /* of the trace that is prepared */

void traces_start(void)
{
	key_map_init(&by_pc[false]);
	key_map_init(&by_pc[true]);
	key_map_init(&by_page);
	in_cache_order = memory_map(MAX_TRACES * sizeof(*in_cache_order));
}

static struct trace *find_any(uint64_t pc, bool is_bare)
{
	return pc ? (struct trace *)key_map_find(&by_pc[is_bare], pc) : NULL;
}

struct trace *trace_find(uint64_t pc, bool is_bare)
{
	struct trace *trace = find_any(pc, is_bare);
	return trace && __atomic_load_n(&trace->is_valid, __ATOMIC_ACQUIRE) ? trace : NULL;
}

static uint64_t offset_of(const struct draft *read)
{
	return read->pc - read->region.start + read->region.offset;
}

static uint64_t fingerprint_of(const struct draft *read)
{
	uint64_t hash =
		(uint64_t)read->region.file ^ offset_of(read) << 20 ^ read->region.may_change;
	for (size_t i = 0; i < read->size; i++)
		hash = (hash ^ read->bytes[i] ^ hash >> 40) * UINT64_C(0x9e3779b97f4a7c15);
	return hash;
}

bool trace_decode_again(const struct trace *trace, struct draft *again)
{
	return decode_trace(trace->pc, again) && fingerprint_of(again) == trace->fingerprint;
}

static void make_valid(struct trace *trace)
{
	if (!trace->is_on_page) {
		uint64_t page = page_start(trace->pc) | 1;
		trace->next_on_page = key_map_find(&by_page, page);
		key_map_set(&by_page, page, arena_reference(trace));
	}
	trace->is_on_page = true;
	__atomic_store_n(&trace->is_valid, true, __ATOMIC_RELEASE);
}

struct trace *trace_allocate(size_t count)
{
	size_t step_size = sizeof(struct step) + (recorder.event_slots ? sizeof(struct probe) : 0);
	return arena_allocate(sizeof(struct trace) + count * step_size);
}

static struct trace *add_trace(uint64_t fingerprint, bool is_bare, bool may_start_function)
{
	bool needs_name = !draft.region.file && recorder.log->names_generated_code;
	struct trace *trace = trace_allocate(draft.count);
	*trace = (struct trace){
		.pc = draft.pc,
		.fingerprint = fingerprint,
		.function = needs_name && may_start_function
				    ? regions_generated_function_at(draft.pc)
				    : regions_function_at(&draft.region, draft.pc),
		.size = draft.size,
		.count = draft.count,
		.needs_flags = draft.needs_flags,
		.may_be_copied = !recorder.settings.orders_threads && !draft.region.may_change &&
				 !draft.moves_stack,
		.is_bare = is_bare,
		.has_probes = recorder.event_slots && !is_bare,
		.iteration = draft.effects[draft.count - 1].iteration,
	};
	struct count_instruction instructions[TRACE_MAX_INSTRUCTIONS];
	for (size_t i = 0; i < draft.count; i++) {
		instructions[i] = draft_describe(&draft, i);
		trace->steps[i].length = instructions[i].length;
	}
	struct count_trace_record record = { .offset = offset_of(&draft),
					     .time = needs_name ? system_now() : 0,
					     .file = draft.region.file ? draft.region.file->id : 0,
					     .count = draft.count,
					     .is_bare = is_bare };
	trace->id = recorder_log(COUNT_RECORD_TRACE, &record, sizeof(record), instructions,
				 draft.count);
	return trace;
}

struct trace *trace_prepare(uint64_t pc, bool is_bare, bool is_called)
{
	code_cache_check_room();
	struct trace *trace = find_any(pc, is_bare);
	if (trace && trace->is_valid)
		return trace;
	if (!pc || !decode_trace(pc, &draft))
		return NULL;
	/* A library that comes back, or code that was only made writable for a while, costs no
	 * room. */
	uint64_t fingerprint = fingerprint_of(&draft);
	if (!trace || trace->fingerprint != fingerprint)
		return add_trace(fingerprint, is_bare, is_called || trace);
	make_valid(trace);
	return trace;
}

void trace_register(const struct trace *trace)
{
	if (trace_count == MAX_TRACES)
		recorder_give_up("the translator's tables are full", 0);
	in_cache_order[trace_count] = arena_reference(trace);
	__atomic_store_n(&trace_count, trace_count + 1, __ATOMIC_RELEASE);
}

void trace_finish(struct trace *trace)
{
	if (trace->host)
		return;
	trace_emit(trace, &draft);
	trace_register(trace);
	make_valid(trace);
	key_map_set(&by_pc[trace->is_bare], trace->pc, (uint64_t)trace);
}

struct trace *trace_get(uint64_t pc, bool is_bare)
{
	struct trace *trace = trace_find(pc, is_bare);
	if (trace)
		return trace;
	translation_lock();
	trace = trace_prepare(pc, is_bare, false);
	if (trace)
		trace_finish(trace);
	translation_unlock();
	return trace;
}

const struct trace *trace_before(uint64_t host_address)
{
	size_t low = 0;
	for (size_t high = __atomic_load_n(&trace_count, __ATOMIC_ACQUIRE); low < high;) {
		size_t middle = (low + high) / 2;
		const struct trace *trace = arena_pointer(in_cache_order[middle]);
		if ((uint64_t)code_at(trace->host) <= host_address)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? arena_pointer(in_cache_order[low - 1]) : NULL;
}

/* Its code stays, since a thread may be in it, but nothing leads there any more. */
static void invalidate(struct trace *trace)
{
	trace->is_valid = false;
	hot_paths_drop(trace);
	links_cut(trace);
}

void trace_invalidate(struct trace *trace)
{
	translation_lock();
	invalidate(trace);
	translation_unlock();
}

static void invalidate_on_page(uint64_t page, uint64_t start, uint64_t end)
{
	uint32_t first = key_map_find(&by_page, page | 1);
	if (!first)
		return;
	for (uint32_t *reference = &first; *reference;) {
		struct trace *trace = arena_pointer(*reference);
		if (trace->pc < end && trace->pc + trace->size > start) {
			invalidate(trace);
			trace->is_on_page = false;
			*reference = trace->next_on_page;
		} else {
			reference = &trace->next_on_page;
		}
	}
	key_map_set(&by_page, page | 1, first);
}

static void invalidate_between(uint64_t start, uint64_t end)
{
	for (uint64_t page = page_start(start) - PAGE_SIZE; page != page_end(end);
	     page += PAGE_SIZE)
		invalidate_on_page(page, start, end);
}

void traces_invalidate_range(uint64_t start, uint64_t end)
{
	translation_lock();
	regions_remove(page_start(start), page_end(end), invalidate_between);
	translation_unlock();
}
