/* The agent as the host of unwind/walk.h: code and stack are this process's own memory. */
#include "injected/agent/walk.h"

#include <string.h>

#include "injected/agent/code_map.h"
#include "injected/agent/generated_code.h"
#include "injected/agent/node.h"
#include "injected/agent/site.h"
#include "injected/agent/stack_memo_unwind.h"
#include "injected/agent/thread.h"
#include "unwind/walk.h"

#define FIRST_CAPACITY 1024

struct known_call {
	uint32_t site;
	uint32_t parent;
	uint32_t node;
	uint64_t path;
};

#define SIZE_PER_FRAME \
	(sizeof(uint32_t) + sizeof(struct known_call) + sizeof(struct python_host_frame))

struct own_walk {
	struct walk walk; /* comes first */
	struct memory_view view;
	struct site_list *list;
	size_t depth;
	size_t max_depth;
	uint64_t code_page; /* the last that was found readable */
	bool has_met_generated_code;
	uint64_t dead_end; /* where no code was found after the last frame that was kept; or 0 */
	bool has_python;
};

static bool read_after_probing(struct memory_view *view, uint64_t address, uint64_t *word);

static struct memory_view view_of(uint64_t start, uint64_t end)
{
	return (struct memory_view){ .start = start,
				     .size = end - start,
				     .bytes = (const uint8_t *)start,
				     .read_outside = read_after_probing };
}

static bool read_after_probing(struct memory_view *view, uint64_t address, uint64_t *word)
{
	if (!system_can_read(address))
		return false;
	*view = view_of(page_start(address), page_end(address + WORD_SIZE));
	return memory_read_inside(view, address, word);
}

static bool describe(struct walk *walk, struct walk_frame *frame, bool after_guess)
{
	struct own_walk *own = (struct own_walk *)walk;
	uint64_t pc = frame->registers.value[REGISTER_PC];
	const struct site *site = site_at(pc, frame->is_return);
	if (site && site->flags & FRAME_GENERATED && !own->has_met_generated_code) {
		own->has_met_generated_code = true;
		generated_code_forget_replaced();
		site = site_at(pc, frame->is_return);
	}
	if (!site) {
		own->dead_end = pc - frame->is_return;
		return false;
	}
	frame->rule = site->rule;
	frame->flags = site->flags;
	frame->id = site->method_slot ? generated_code_find_method(site, frame, walk->memory)
				      : site->id;
	return true;
}

static enum unwind_status step_full(struct walk *walk, const struct walk_frame *frame,
				    struct registers *registers)
{
	return site_step_full(frame->registers.value[REGISTER_PC] - frame->is_return, registers,
			      walk->memory);
}

static bool read_code(struct walk *walk, const struct walk_frame *frame, uint64_t address,
		      uint8_t *bytes, size_t size)
{
	struct own_walk *own = (struct own_walk *)walk;
	if (page_start(address) == own->code_page &&
	    page_start(address + size - 1) == own->code_page) {
		memcpy(bytes, (const void *)address, size);
		return true;
	}
	if (!site_read_code(address, bytes, size))
		return false;
	own->code_page = page_start(address);
	return true;
}

static bool grow(struct site_list *list)
{
	size_t capacity = list->capacity ? 4 * list->capacity : FIRST_CAPACITY;
	uint32_t *sites = process_map(capacity * SIZE_PER_FRAME);
	if (!sites)
		return false;
	struct known_call *calls = (struct known_call *)(sites + capacity);
	struct python_host_frame *hosts = (struct python_host_frame *)(calls + capacity);
	if (list->sites) {
		memcpy(sites, list->sites, list->capacity * sizeof(*sites));
		if (process.python.address)
			memcpy(hosts, list->hosts, list->capacity * sizeof(*hosts));
		process_unmap(list->sites, list->capacity * SIZE_PER_FRAME);
	}
	*list = (struct site_list){ sites, capacity, calls, hosts, .python = list->python };
	return true;
}

static bool keep(struct walk *walk, const struct walk_frame *frame)
{
	struct own_walk *own = (struct own_walk *)walk;
	own->dead_end = 0;
	if (own->depth == own->list->capacity && !grow(own->list))
		return false;
	const uint64_t *values = frame->registers.value;
	if (range_holds(places.agent, values[REGISTER_PC]))
		return true;
	if (own->has_python)
		own->list->hosts[own->depth] =
			(struct python_host_frame){ values[REGISTER_SP],
						    values[REGISTER_PC] - frame->is_return };
	own->list->sites[own->depth++] = frame->id;
	return own->depth <= own->max_depth;
}

static const struct walk_host host = {
	.describe = describe,
	.step_full = step_full,
	.read_code = read_code,
	.keep = keep,
};

/* The first registers are in place. */
static bool start(struct own_walk *own, struct thread *thread)
{
	uint64_t sp = walk_first_registers(&own->walk)->value[REGISTER_SP];
	if (thread_owns_stack_at(thread, sp))
		own->view = view_of(thread->stack.start, thread->stack.end);
	else if (sp == local.left_stack_at)
		own->view = view_of(page_start(sp), page_start(sp) + PAGE_SIZE);
	else
		own->view = view_of(0, 0);
	own->code_page = UINT64_MAX;
	own->has_met_generated_code = false;
	own->walk.host = &host;
	own->walk.runtime = NULL;
	own->walk.memory = &own->view;
	return walk_start(&own->walk);
}

static enum agent_root root_for(const struct walk *walk, enum walk_status status)
{
	if (status == WALK_AT_ENTRY)
		return ROOT_ENTRY;
	/* All of a live stack can be read, so a step that leaves it had a wrong rule. */
	return walk->frame->flags & FRAME_GUESSED ? ROOT_NO_UNWIND_INFO : ROOT_BAD_UNWIND_INFO;
}

/* Those in `list->python`. Returns the root of the merged stack. */
static enum agent_root add_python_frames(struct site_list *list, size_t *depth,
					 enum agent_root root)
{
	while (*depth + list->python.count > list->capacity) {
		if (!grow(list))
			return ROOT_TABLE_FULL;
	}
	if (root == ROOT_ENTRY && list->python.is_too_deep)
		root = ROOT_PYTHON_TOO_DEEP;
	const struct python_merge merge = { .runtime = &process.python,
					    .hosts = list->hosts,
					    .host_count = *depth,
					    .guests = list->python.guests,
					    .guest_count = list->python.count,
					    .are_whole = root == ROOT_ENTRY };
	*depth = python_merge(&merge, list->sites);
	if (*depth > merge.host_count)
		__atomic_fetch_add(&process.shared->python_stacks, 1, __ATOMIC_RELAXED);
	else if (python_merge_has_evaluator(&merge))
		__atomic_fetch_add(&process.shared->missed_python_stacks, 1, __ATOMIC_RELAXED);
	return root;
}

static uint32_t node_of(struct site_list *list, size_t depth, enum agent_root root)
{
	uint32_t node = root;
	uint64_t path = node_path_of_root(node);
	for (size_t i = 0; i < depth; i++) {
		struct known_call *call = &list->calls[i];
		uint32_t site = list->sites[depth - 1 - i];
		if (unlikely(!call->node || call->site != site || call->parent != node)) {
			path = node_path(path, site);
			*call = (struct known_call){ .site = site,
						     .parent = node,
						     .node = node_push(node, site, path),
						     .path = path };
		}
		node = call->node;
		path = call->path;
	}
	return node;
}

static uint32_t find_node(struct own_walk *own, struct thread *thread, struct site_list *list)
{
	own->list = list;
	own->depth = 0;
	own->has_python = process_has_python();
	if (!start(own, thread))
		return ROOT_NO_UNWIND_INFO;
	enum walk_status status = walk_to_end(&own->walk);
	if (status == WALK_NO_ROOM)
		return ROOT_TABLE_FULL;
	enum agent_root root = root_for(&own->walk, status);
	if (own->has_python) {
		python_stack_read(&list->python, list == &thread->walked);
		root = add_python_frames(list, &own->depth, root);
	}
	return node_of(list, own->depth, root);
}

/* Walks again if the stack was cut at code that the recorder knows after all. */
static uint32_t find_whole_stack(struct own_walk *own, struct thread *thread,
				 struct site_list *list)
{
	const struct registers first = *walk_first_registers(&own->walk);
	for (;;) {
		own->dead_end = 0;
		uint32_t node = find_node(own, thread, list);
		if (!own->dead_end || !code_map_insist(own->dead_end))
			return node;
		*walk_first_registers(&own->walk) = first;
	}
}

uint32_t walk_from_hook(struct thread *thread)
{
	struct own_walk own;
	*walk_first_registers(&own.walk) = local.thread->hook_registers;
	own.max_depth = SIZE_MAX;
	return find_whole_stack(&own, thread, &thread->walked);
}

uint32_t walk_merge_memo(struct thread *thread)
{
	struct site_list *list = &thread->walked;
	size_t depth = 0;
	while (thread->memo.depth > list->capacity) {
		if (!grow(list))
			return ROOT_TABLE_FULL;
	}
	for (size_t i = thread->memo.depth; i; i--) {
		const struct known_frame *frame = &thread->memo.frames[i];
		uint64_t pc = return_address_strip(frame->pc);
		if (range_holds(places.agent, pc))
			continue;
		list->hosts[depth] = (struct python_host_frame){ frame->sp, pc - 1 };
		list->sites[depth++] = site_step_at(pc).site;
	}
	enum agent_root root = add_python_frames(list, &depth, ROOT_ENTRY);
	return node_of(list, depth, root);
}

uint32_t walk_from_signal(struct thread *thread, const void *context, size_t max_depth,
			  size_t *depth)
{
	struct own_walk own;
	registers_take_from_signal(walk_first_registers(&own.walk), context);
	own.max_depth = max_depth;
	uint32_t node = find_whole_stack(&own, thread, &thread->walked_at_tick);
	*depth = own.depth;
	return node;
}

struct registers walk_to_program(struct thread *thread, struct address_range skipped)
{
	struct own_walk own;
	*walk_first_registers(&own.walk) = local.thread->hook_registers;
	if (!start(&own, thread))
		return *walk_first_registers(&own.walk);
	for (bool is_ours = true; is_ours && walk_step(&own.walk) == WALK_GOES_ON;) {
		uint64_t pc = own.walk.frame->registers.value[REGISTER_PC];
		is_ours = range_holds(places.agent, pc) || range_holds(skipped, pc);
	}
	return own.walk.frame->registers;
}
