#include "injected/translator/context.h"

#include <sys/mman.h>

#include "injected/shared/key_map.h"
#include "injected/translator/link.h"
#include "injected/translator/recorder.h"

/* Each takes about 50 bytes here, and 100 in the recorder. */
#define MAX_CONTEXTS 2000000
/* The other half of a thread's counters is left to the code that has yet to run. */
#define MAX_PLACE (AREA_FRAMES / 2)
#define MAX_SITES (AREA_FRAMES / 32)
#define TABLES_START (TREE_FALLBACKS + MAX_SITES * sizeof(uint32_t))
#define TABLES_SIZE (UINT32_C(192) << 20)
#define SMALL_SIZE (4 << 20)
#define ROOT_KEY (UINT64_C(1) << 63)
#define CALLER_KEY (UINT64_C(1) << 62)

struct node {
	uint32_t mask;	/* of a slot's offset in the table */
	uint32_t table; /* its distance from the node. With 0, the mask passes for an empty slot. */
	uint32_t parent;
	uint32_t function; /* the place of its count of frames */
};

/* The word before the first of a table says how many are in use. */
union slot {
	struct {
		uint32_t site; /* 1 more than a multiple of a slot's size, and so never a mask */
		uint32_t context;
	};
	uint64_t word;
};

_Static_assert(offsetof(struct node, mask) == NODE_MASK &&
		       offsetof(struct node, table) == NODE_TABLE &&
		       TREE_FALLBACKS == 2 * AREA_FRAMES,
	       "as the assembly expects");

static char *tree;
static struct key_map known; /* roots, callers and sites */
static uint32_t context_count, caller_count, site_count;
static size_t tables_used;

void contexts_start(void)
{
	if (!recorder.keeps_contexts)
		return;
	key_map_init(&known);
	tree = memory_map(TABLES_START + TABLES_SIZE);
	/* A large tree is walked all over, but a small one should stay small. */
	system_call(madvise, tree + SMALL_SIZE, TREE_FALLBACKS - SMALL_SIZE, MADV_HUGEPAGE);
	system_call(madvise, tree + TABLES_START + SMALL_SIZE, TABLES_SIZE - SMALL_SIZE,
		    MADV_HUGEPAGE);
}

void *contexts_memory(void)
{
	return tree;
}

static struct node *node_of(uint32_t context)
{
	return (struct node *)(tree + 2 * (size_t)context);
}

static uint32_t *fallback_of(uint32_t site)
{
	return (uint32_t *)(tree + TREE_FALLBACKS) + site / sizeof(union slot);
}

static uint64_t intern_number(uint64_t key, uint32_t *count)
{
	uint32_t number = key_map_find(&known, key);
	if (!number)
		key_map_set(&known, key, number = ++*count);
	return number;
}

/* The function tells apart the libraries that have been at one address. */
uint32_t context_site(const struct exit *exit, const struct trace *target)
{
	uint64_t function =
		(uint32_t)(uintptr_t)exit_trace(exit)->function.depth / sizeof(uint32_t);
	uint64_t caller = intern_number(CALLER_KEY | function << 32 | (uint32_t)exit_next_pc(exit),
					&caller_count);
	uint64_t number = intern_number(caller << 32 | *target->function.depth, &site_count);
	return number * sizeof(union slot) + 1;
}

static uint32_t add_context(uint32_t parent, struct count_counter_record counter,
			    const struct trace *target)
{
	counter.kind = COUNTER_CONTEXT;
	counter.target = target->id;
	counter.parent = parent;
	uint32_t context = recorder_add_counter(&counter);
	*node_of(context) = (struct node){ .parent = parent, .function = *target->function.depth };
	context_count++;
	return context;
}

uint32_t context_of_root(const struct trace *at)
{
	uint64_t key = ROOT_KEY | link_depth_counter(at);
	uint32_t context = key_map_find(&known, key);
	if (context)
		return context;
	translation_lock();
	context =
		key_map_find(&known, key) ?: add_context(0, (struct count_counter_record){ 0 }, at);
	key_map_set(&known, key, context);
	translation_unlock();
	return context;
}

static union slot *table_of(const struct node *node)
{
	return (union slot *)((char *)node + __atomic_load_n(&node->table, __ATOMIC_ACQUIRE));
}

static union slot *empty_slot_for(union slot *table, uint32_t mask, uint32_t site)
{
	for (uint32_t offset = site;; offset += sizeof(*table)) {
		union slot *slot = &table[(offset & mask) / sizeof(*table)];
		if (!slot->site)
			return slot;
	}
}

static uint32_t find_child(const struct node *node, uint32_t site)
{
	uint32_t mask = __atomic_load_n(&node->mask, __ATOMIC_ACQUIRE);
	if (!mask)
		return 0;
	const union slot *table = table_of(node);
	for (uint32_t offset = 0; offset <= mask; offset += sizeof(*table)) {
		union slot slot = { .word = __atomic_load_n(
					    &table[((site + offset) & mask) / sizeof(*table)].word,
					    __ATOMIC_ACQUIRE) };
		if (slot.site == site || !slot.site)
			return slot.context;
	}
	return 0;
}

static bool make_room(struct node *node)
{
	const union slot *old = table_of(node);
	size_t old_size = node->table ? node->mask / sizeof(*old) + 1 : 0;
	if (old_size && old[-1].word < old_size * 3 / 4)
		return true;
	size_t size = old_size ? 2 * old_size : 2;
	if (tables_used + (size + 1) * sizeof(*old) > TABLES_SIZE)
		return false;
	union slot *table = (union slot *)(tree + TABLES_START + tables_used) + 1;
	tables_used += (size + 1) * sizeof(*table);
	uint32_t mask = (size - 1) * sizeof(*table);
	table[-1].word = old_size ? old[-1].word : 0;
	for (size_t i = 0; i < old_size; i++) {
		if (old[i].site)
			*empty_slot_for(table, mask, old[i].site) = old[i];
	}
	__atomic_store_n(&node->table, (char *)table - (char *)node, __ATOMIC_RELEASE);
	__atomic_store_n(&node->mask, mask, __ATOMIC_RELEASE);
	return true;
}

static uint32_t find_ancestor(uint32_t context, uint32_t function)
{
	while (context && node_of(context)->function != function)
		context = node_of(context)->parent;
	return context;
}

static struct count_counter_record describe_call(const struct exit *exit, enum counter_flags flags)
{
	return (struct count_counter_record){ .trace = exit_trace(exit)->id,
					      .flags = flags,
					      .executed = exit->executed };
}

static uint32_t fall_back(uint32_t site, const struct exit *exit, const struct trace *target)
{
	/* No table changes from now on, so whoever misses may take the fallback. */
	context_count = MAX_CONTEXTS;
	if (!*fallback_of(site))
		*fallback_of(site) =
			add_context(0, describe_call(exit, COUNTER_IS_TRUNCATED), target);
	return *fallback_of(site);
}

static uint32_t add_child(uint32_t caller, uint32_t site, const struct exit *exit,
			  const struct trace *target, bool may_recur)
{
	struct node *node = node_of(caller);
	if (context_count >= MAX_CONTEXTS || recorder_counters_end() >= MAX_PLACE ||
	    !make_room(node))
		return fall_back(site, exit, target);
	uint32_t ancestor = may_recur ? find_ancestor(caller, *target->function.depth) : 0;
	union slot slot = {
		.site = site,
		.context = ancestor ?: add_context(caller, describe_call(exit, 0), target)
	};
	union slot *table = table_of(node);
	table[-1].word++;
	__atomic_store_n(&empty_slot_for(table, node->mask, site)->word, slot.word,
			 __ATOMIC_RELEASE);
	return slot.context;
}

uint32_t context_of_call(uint32_t caller, const struct call *call, bool may_recur)
{
	uint32_t site = call->site;
	uint32_t context = site ? find_child(node_of(caller), site) : 0;
	if (context)
		return context;
	translation_lock();
	site = site ?: context_site(call->exit, call->target);
	context = find_child(node_of(caller), site)
			  ?: add_child(caller, site, call->exit, call->target, may_recur);
	translation_unlock();
	return context;
}

/* The recorder must not find a cost both in the counter and still to be charged. */
static void charge(int64_t *counter, int64_t *since, int64_t now)
{
	int64_t cost = now - *since;
	__atomic_store_n(since, now, __ATOMIC_RELAXED);
	__atomic_store_n(counter, *counter + cost, __ATOMIC_RELEASE);
}

void context_switch(struct thread_state *thread, uint32_t context)
{
	struct area *area = thread->area;
	int64_t *costs = thread_counter(thread, area->context);
	charge(costs, &area->context_since, area->total);
	for (size_t i = 0; i < recorder.event_slots; i++)
		charge(&costs[1 + i], &area->context_events[i], area->events[i]);
	area->context = context;
}
