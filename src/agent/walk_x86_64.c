#include "agent/walk.h"

#include <string.h>

#include "agent/node.h"
#include "agent/site.h"
#include "agent/thread.h"

#define FIRST_CAPACITY 1024
/* Only signal frames may fail to move up the stack, so this bounds a walk through wrong data. */
#define MAX_SIDESTEPS 256

struct walk {
	struct memory_view view;
	struct registers registers;
	const struct site *site;
	bool is_return;
	unsigned sidesteps;
};

static struct memory_view view_of(uint64_t start, uint64_t end, struct memory_view *model)
{
	return (struct memory_view){ start, end - start, (const uint8_t *)start,
				     model->read_outside };
}

static bool read_after_probing(struct memory_view *view, uint64_t address, uint64_t *word)
{
	if (!system_can_read(address))
		return false;
	*view = view_of(page_start(address), page_end(address + WORD_SIZE), view);
	return memory_read_inside(view, address, word);
}

static void start(struct walk *walk, struct thread *thread)
{
	uint64_t sp = walk->registers.value[REGISTER_SP];
	walk->view.read_outside = read_after_probing;
	if (thread_owns_stack_at(thread, sp))
		walk->view = view_of(thread->stack.start, thread->stack.end, &walk->view);
	walk->site = site_at(walk->registers.value[REGISTER_PC], false);
}

static inline __attribute__((always_inline)) void start_here(struct walk *walk,
							     struct thread *thread)
{
	uint64_t *value = walk->registers.value;
	__asm__ volatile("mov %%rbx, %c[rbx](%[to])\n\t"
			 "mov %%rbp, %c[rbp](%[to])\n\t"
			 "mov %%rsp, %c[rsp](%[to])\n\t"
			 "mov %%r12, %c[r12](%[to])\n\t"
			 "mov %%r13, %c[r12]+8(%[to])\n\t"
			 "mov %%r14, %c[r12]+16(%[to])\n\t"
			 "mov %%r15, %c[r12]+24(%[to])\n\t"
			 "lea 0(%%rip), %%rax\n\t"
			 "mov %%rax, %c[pc](%[to])"
			 :
			 : [to] "D"(value), [rbx] "i"(REGISTER_RBX * WORD_SIZE),
			   [rbp] "i"(REGISTER_FP * WORD_SIZE), [rsp] "i"(REGISTER_SP * WORD_SIZE),
			   [r12] "i"(REGISTER_R12 * WORD_SIZE), [pc] "i"(REGISTER_PC * WORD_SIZE)
			 : "rax", "memory");
	walk->registers.known =
		REGISTERS_PRESERVED | REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_PC);
	start(walk, thread);
}

static bool is_believable(const struct site *caller)
{
	return caller && (caller->may_follow_call || caller->is_signal_frame ||
			  caller->rule.kind == RULE_ENTRY);
}

/* A rule that was guessed from instructions can be wrong where the frame pointer is right. */
static enum unwind_status step_by_guess(struct walk *walk)
{
	struct registers caller = walk->registers;
	enum unwind_status status = unwind_step(&walk->site->rule, &caller, &walk->view);
	uint64_t pc = caller.value[REGISTER_PC];
	if (status != UNWIND_END && (status != UNWIND_OK || !is_believable(site_at(pc, true)))) {
		caller = walk->registers;
		status = unwind_step(&UNWIND_FRAME_POINTER_RULE, &caller, &walk->view);
		pc = caller.value[REGISTER_PC];
		if (status != UNWIND_OK || !is_believable(site_at(pc, true)))
			return UNWIND_MALFORMED;
	}
	walk->registers = caller;
	return status;
}

static enum unwind_status step_by_rule(struct walk *walk)
{
	const struct site *site = walk->site;
	if (site->rule.kind == RULE_FULL)
		return site_step_full(walk->registers.value[REGISTER_PC] - walk->is_return,
				      &walk->registers, &walk->view);
	if (site->is_guessed && !site->is_signal_frame)
		return step_by_guess(walk);
	return unwind_step(&site->rule, &walk->registers, &walk->view);
}

/* Fails at the end of the stack, and sets `*root` to what kind of end that is. */
static bool step(struct walk *walk, enum agent_root *root)
{
	const struct site *site = walk->site;
	struct registers *registers = &walk->registers;
	uint64_t sp = registers->value[REGISTER_SP];
	enum unwind_status status = step_by_rule(walk);
	*root = site->is_guessed ? ROOT_NO_UNWIND_INFO : ROOT_BAD_UNWIND_INFO;
	if (status == UNWIND_END)
		*root = ROOT_ENTRY;
	walk->sidesteps += registers->value[REGISTER_SP] <= sp;
	if (status != UNWIND_OK || walk->sidesteps > MAX_SIDESTEPS)
		return false;
	walk->is_return = !site->is_signal_frame;
	walk->site = site_at(registers->value[REGISTER_PC], walk->is_return);
	return walk->site;
}

static bool grow(struct site_list *list)
{
	size_t capacity = list->capacity ? 4 * list->capacity : FIRST_CAPACITY;
	uint32_t *sites = process_map(capacity * sizeof(*sites));
	if (!sites)
		return false;
	if (list->sites) {
		memcpy(sites, list->sites, list->capacity * sizeof(*sites));
		process_unmap(list->sites, list->capacity * sizeof(*sites));
	}
	*list = (struct site_list){ sites, capacity };
	return true;
}

static uint32_t finish(struct walk *walk, struct site_list *list)
{
	enum agent_root root = ROOT_NO_UNWIND_INFO;
	size_t depth = 0;
	for (bool has_frame = walk->site; has_frame; has_frame = step(walk, &root)) {
		if (depth == list->capacity && !grow(list))
			return ROOT_TABLE_FULL;
		if (!range_holds(next.agent, walk->registers.value[REGISTER_PC]))
			list->sites[depth++] = walk->site->id;
	}
	uint32_t node = root;
	while (depth)
		node = node_push(node, list->sites[--depth]);
	return node;
}

uint32_t walk_from_here(struct thread *thread)
{
	struct walk walk = { 0 };
	start_here(&walk, thread);
	return finish(&walk, &thread->walked);
}

uint32_t walk_from_signal(struct thread *thread, const void *context)
{
	struct walk walk = { .registers.known = REGISTERS_ALL };
	const uint64_t *saved =
		(const uint64_t *)((const char *)context + SIGNAL_CONTEXT_REGISTERS_OFFSET);
	for (size_t i = 0; i < REGISTER_COUNT; i++)
		walk.registers.value[signal_context_registers[i]] = saved[i];
	start(&walk, thread);
	return finish(&walk, &thread->walked_at_tick);
}

struct registers walk_to_program(struct thread *thread)
{
	struct walk walk = { 0 };
	start_here(&walk, thread);
	struct registers reached = walk.registers;
	for (enum agent_root root; walk.site && step(&walk, &root);) {
		reached = walk.registers;
		if (!range_holds(next.agent, reached.value[REGISTER_PC]) &&
		    !range_holds(next.libc, reached.value[REGISTER_PC]))
			break;
	}
	return reached;
}
