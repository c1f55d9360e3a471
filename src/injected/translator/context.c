#include "injected/translator/context.h"

#include "injected/shared/key_map.h"
#include "injected/translator/link.h"
#include "injected/translator/recorder.h"

/* Each takes about 100 bytes here, and as much in the recorder. */
#define MAX_CONTEXTS 2000000
#define CALL_KEY (UINT64_C(1) << 63)

struct context {
	uint32_t parent;
	uint32_t function; /* the place of its count of frames */
	uint32_t counter;
};

static struct key_map children;
static size_t child_count;

void contexts_start(void)
{
	key_map_init(&children);
}

static uint32_t add_context(uint32_t parent, struct count_counter_record counter,
			    const struct trace *target)
{
	struct context *context = arena_allocate(sizeof(*context));
	counter.kind = COUNTER_CONTEXT;
	counter.target = target->id;
	counter.parent = parent ? ((const struct context *)arena_pointer(parent))->counter : 0;
	*context =
		(struct context){ parent, *target->function.depth, recorder_add_counter(&counter) };
	return arena_reference(context);
}

static uint32_t intern_root(const struct trace *at, bool is_truncated)
{
	uint64_t key = (uint64_t)is_truncated << 32 | link_depth_counter(at);
	uint32_t context = key_map_find(&children, key);
	if (context)
		return context;
	translation_lock();
	context = key_map_find(&children, key)
			  ?: add_context(0,
					 (struct count_counter_record){
						 .flags = is_truncated ? COUNTER_IS_TRUNCATED : 0 },
					 at);
	key_map_set(&children, key, context);
	translation_unlock();
	return context;
}

uint32_t context_of_root(const struct trace *at)
{
	return intern_root(at, false);
}

static uint32_t find_ancestor(uint32_t reference, uint32_t function)
{
	for (const struct context *context;
	     (context = arena_pointer(reference)) && context->function != function;)
		reference = context->parent;
	return reference;
}

uint32_t context_of_call(uint32_t caller, const struct exit *exit, const struct trace *target)
{
	uint64_t key = CALL_KEY | (uint64_t)caller << 32 | link_arc_counter(exit, target);
	uint32_t context = key_map_find(&children, key);
	if (context)
		return context;
	if (child_count >= MAX_CONTEXTS)
		return intern_root(target, true);
	translation_lock();
	context = key_map_find(&children, key) ?: find_ancestor(caller, *target->function.depth) ?:
		add_context(caller, (struct count_counter_record){ .trace = exit_trace(exit)->id, .executed = exit->executed }, target);
	key_map_set(&children, key, context);
	child_count++;
	translation_unlock();
	return context;
}

void context_switch(struct thread_state *thread, uint32_t context)
{
	struct area *area = thread->area;
	if (area->context)
		*thread_counter(thread, area->context) += area->total - area->context_since;
	area->context_since = area->total;
	for (size_t i = 0; i < recorder.event_slots; i++) {
		if (area->context)
			thread_counter(thread, area->context)[1 + i] +=
				area->events[i] - area->context_events[i];
		area->context_events[i] = area->events[i];
	}
	area->context = context ? ((const struct context *)arena_pointer(context))->counter : 0;
}
