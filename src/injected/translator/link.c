#include "injected/translator/link.h"

#include "injected/shared/key_map.h"
#include "injected/translator/context.h"
#include "injected/translator/hot_paths.h"
#include "injected/translator/recorder.h"

#define ARC_KEY (UINT64_C(1) << 63)
#define RUN_KEY (UINT64_C(1) << 62)
#define CALL_KEY (UINT64_C(1) << 61)

/* The links of indirect exits, and counters that no link has. */
static struct key_map known;

void links_start(void)
{
	key_map_init(&known);
}

static uint64_t key_of(const struct exit *exit, const struct trace *target)
{
	return (uint64_t)arena_reference(exit) << 32 | arena_reference(target);
}

static struct link *find(const struct exit *exit, const struct trace *target)
{
	struct link *link =
		arena_pointer(exit->is_indirect ? key_map_find(&known, key_of(exit, target))
						: __atomic_load_n(&exit->links, __ATOMIC_ACQUIRE));
	return link && link->target == arena_reference(target) ? link : NULL;
}

enum link_kind link_kind_between(const struct exit *exit, const struct trace *target)
{
	if (exit->kind == EXIT_CALL)
		return LINK_CALL;
	bool is_jump = exit->kind != EXIT_ON && exit->kind != EXIT_CONTINUATION;
	/* Through the PLT a function can call itself. */
	bool leaves_function =
		target->function.depth != exit_trace(exit)->function.depth || exit->extra;
	return is_jump && target->function.is_known && leaves_function ? LINK_TAIL_CALL
								       : LINK_PLAIN;
}

static struct count_counter_record describe(const struct exit *exit, const struct trace *target,
					    enum counter_kind kind)
{
	bool is_no_call =
		kind == COUNTER_ARC && exit->kind != EXIT_CALL && !target->function.is_entry;
	return (struct count_counter_record){
		.trace = exit_trace(exit)->id,
		.target = target->id,
		.parent = exit_trace(exit)->path,
		.kind = kind,
		.flags = (is_no_call ? COUNTER_IS_NO_CALL : 0) |
			 (exit->kind == EXIT_BRANCH ? COUNTER_IS_CONDITIONAL : 0),
		.executed = exit->executed,
		.extra = exit->extra,
	};
}

static enum counter_kind kind_of_plain_counter(const struct exit *exit)
{
	if (exit->kind == EXIT_BRANCH)
		return COUNTER_BRANCH;
	return exit->kind == EXIT_JUMP ? COUNTER_JUMP : COUNTER_RUN;
}

struct count_counter_record link_describe_passing(const struct exit *exit, const struct link *link)
{
	return describe(exit, link ? arena_pointer(link->target) : exit_trace(exit),
			exit->kind == EXIT_CALL ? COUNTER_INLINED : kind_of_plain_counter(exit));
}

static void add_depth_counter(const struct trace *trace)
{
	if (!*trace->function.depth)
		__atomic_store_n(trace->function.depth, recorder_add_counter(NULL),
				 __ATOMIC_RELEASE);
}

static bool needs_dispatcher(const struct exit *exit, const struct trace *target,
			     enum link_kind kind)
{
	bool may_switch_stacks = exit->kind == EXIT_JUMP && exit->is_indirect &&
				 exit->moves_stack &&
				 (kind != LINK_PLAIN || !target->function.is_known);
	bool is_unbound = exit->extra && target->function.flags & FUNCTION_IS_STUB;
	bool is_watched = target->function.flags & FUNCTION_IS_WATCHED && target->function.is_entry;
	bool switches_goroutines = target->function.flags & FUNCTION_STOPS_GOROUTINE ||
				   (exit->is_indirect &&
				    exit_trace(exit)->function.flags & FUNCTION_RESUMES_GOROUTINE);
	return may_switch_stacks || is_unbound || (switches_goroutines && kind != LINK_PLAIN) ||
	       (kind != LINK_PLAIN && (is_watched || exit_trace(exit)->open_call));
}

/* For when its frames are to be given contexts, which is only after the call. */
static void remember_call(uint32_t arc, const struct exit *exit, const struct trace *target)
{
	if (recorder.keeps_contexts)
		key_map_set(&known, CALL_KEY | arc, key_of(exit, target));
}

const struct exit *link_call_of_arc(uint32_t arc, const struct trace **target)
{
	uint64_t call = key_map_find(&known, CALL_KEY | arc);
	if (!call) {
		translation_lock();
		call = key_map_find(&known, CALL_KEY | arc);
		translation_unlock();
	}
	*target = arena_pointer((uint32_t)call);
	return arena_pointer(call >> 32);
}

static void add_counters(struct link *link, const struct exit *exit, const struct trace *target)
{
	bool is_plain = link->kind == LINK_PLAIN;
	if (target->is_bare)
		link->counter = link->runs = recorder_add_bare_counter();
	if (target->is_bare && is_plain)
		return;
	struct count_counter_record counter =
		describe(exit, target, is_plain ? kind_of_plain_counter(exit) : COUNTER_ARC);
	counter.flags |= link->has_stub ? COUNTER_COUNTS_RUNS : 0;
	link->counter = recorder_add_counter(&counter);
	link->runs = link->runs ?: link->counter;
	/* A watched function may switch collection off before its frame opens. */
	if (!is_plain && (target->is_bare || !link->has_stub))
		remember_call(link->counter, exit, target);
}

static struct link *add_link(struct exit *exit, const struct trace *target)
{
	struct link *link = arena_allocate(sizeof(*link));
	*link = (struct link){ arena_reference(exit), arena_reference(target),
			       .kind = link_kind_between(exit, target) };
	link->has_stub = !needs_dispatcher(exit, target, link->kind);
	if (exit->kind != EXIT_CONTINUATION)
		add_counters(link, exit, target);
	if (link->kind != LINK_PLAIN)
		add_depth_counter(target);
	if (link->kind != LINK_PLAIN && recorder.keeps_contexts && !target->is_bare)
		link->site = context_site(exit, target);
	if (exit->is_indirect)
		key_map_set(&known, key_of(exit, target), arena_reference(link));
	else
		__atomic_store_n(&exit->links, arena_reference(link), __ATOMIC_RELEASE);
	return link;
}

struct link *link_prepare(struct exit *exit, const struct trace *target)
{
	return find(exit, target) ?: add_link(exit, target);
}

/* Every loop has a jump that is indirect or goes back, and from there the rest gets hot. */
static bool should_count_down(const struct link *link)
{
	const struct exit *exit = arena_pointer(link->exit);
	const struct trace *source = exit_trace(exit), *target = arena_pointer(link->target);
	if (link->kind == LINK_CALL && hot_paths_may_start_at(source))
		return true;
	return hot_paths_may_start_at(target) && link->kind != LINK_TAIL_CALL &&
	       exit->kind != EXIT_CONTINUATION &&
	       (source->head || source->hot || exit->is_indirect || link->kind == LINK_CALL ||
		target->pc < exit_next_pc(exit));
}

void link_connect(struct link *link, bool awaits_path)
{
	struct trace *target = arena_pointer(link->target);
	if (!link->is_live) {
		link->next_incoming = target->incoming;
		target->incoming = arena_reference(link);
		link->counts_down = link->has_stub && !awaits_path && should_count_down(link);
		if (link->has_stub)
			stub_attach(link, awaits_path);
	}
	trace_finish(target);
	__atomic_store_n(&link->is_live, true, __ATOMIC_RELEASE);
}

static struct link *connect(struct exit *exit, uint64_t pc)
{
	struct trace *target =
		trace_prepare(pc, exit_trace(exit)->is_bare, exit->kind == EXIT_CALL);
	struct link *link = target ? link_prepare(exit, target) : NULL;
	if (link)
		link_connect(link, false);
	return link;
}

struct link *link_get(struct exit *exit, uint64_t pc)
{
	const struct trace *target = trace_find(pc, exit_trace(exit)->is_bare);
	struct link *link = target ? find(exit, target) : NULL;
	if (link && __atomic_load_n(&link->is_live, __ATOMIC_ACQUIRE))
		return link;
	translation_lock();
	link = connect(exit, pc);
	translation_unlock();
	return link;
}

/* `reference` is where its target's list has it. */
static void cut_at(uint32_t *reference)
{
	struct link *link = arena_pointer(*reference);
	*reference = link->next_incoming;
	link->is_live = false;
	if (link->has_stub)
		stub_detach(link);
}

void link_cut(struct link *link)
{
	uint32_t *reference = &((struct trace *)arena_pointer(link->target))->incoming;
	while (*reference != arena_reference(link))
		reference = &((struct link *)arena_pointer(*reference))->next_incoming;
	cut_at(reference);
}

void links_cut(struct trace *trace)
{
	while (trace->incoming)
		cut_at(&trace->incoming);
}

void links_redirect(struct trace *trace)
{
	for (uint32_t *reference = &trace->incoming; *reference;) {
		struct link *link = arena_pointer(*reference);
		if (link->onward)
			code_patch(link->onward, trace_entry(trace));
		if (link->onward || !link->has_stub)
			reference = &link->next_incoming;
		else
			cut_at(reference);
	}
}

const struct link *link_of_call(const struct trace *target, uint32_t arc)
{
	translation_lock();
	const struct link *link = arena_pointer(target->incoming);
	while (link && (link->kind != LINK_CALL || !link->has_stub ||
			arc - link->counter > arc_recursive_part()))
		link = arena_pointer(link->next_incoming);
	translation_unlock();
	return link;
}

static uint32_t intern_counter(uint64_t key, struct count_counter_record counter)
{
	translation_lock();
	uint32_t place = key_map_find(&known, key);
	if (!place)
		key_map_set(&known, key, place = recorder_add_counter(&counter));
	translation_unlock();
	return place;
}

uint32_t link_run_counter(const struct trace *trace, enum counter_kind kind, unsigned executed,
			  unsigned extra)
{
	uint64_t key = RUN_KEY | (uint64_t)trace->id << 24 | kind << 16 | executed << 8 | extra;
	return key_map_find(&known, key)
		       ?: intern_counter(key, (struct count_counter_record){ .trace = trace->id,
									     .kind = kind,
									     .executed = executed,
									     .extra = extra });
}

uint32_t link_arc_counter(const struct exit *exit, const struct trace *target)
{
	uint64_t key = ARC_KEY | key_of(exit, target);
	uint32_t arc = key_map_find(&known, key);
	if (arc)
		return arc;
	translation_lock();
	arc = key_map_find(&known, key);
	if (!arc) {
		struct count_counter_record counter = describe(exit, target, COUNTER_ARC);
		arc = recorder_add_counter(&counter);
		remember_call(arc, exit, target);
		key_map_set(&known, key, arc);
	}
	translation_unlock();
	return arc;
}

uint32_t link_depth_counter(const struct trace *trace)
{
	if (!__atomic_load_n(trace->function.depth, __ATOMIC_ACQUIRE)) {
		translation_lock();
		add_depth_counter(trace);
		translation_unlock();
	}
	return *trace->function.depth;
}
