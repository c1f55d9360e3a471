#include "injected/agent/signal_stack.h"

#include <string.h>

#include "injected/agent/fatal_signal.h"
#include "injected/agent/thread.h"
#include "injected/agent/tick_signal.h"

#define ROOM_TO_SWITCH_STACKS 1024
/* On return from a handler the kernel installs the frame's stack, unless its flags are invalid. */
#define STACK_INVALID_FLAG (1 << 30)

/* These two outlast a session. A program may have learnt of our entry, and install it later. */
__attribute__((section(".data"))) sighandler_t signal_handlers[NSIG];
__attribute__((section(".data"))) struct signal_stacks signal_stacks;

bool has_go_runtime;

static struct signal_stack_note *note_of(uint64_t stack)
{
	return (struct signal_stack_note *)(stack + SIGNAL_STACK_SIZE);
}

static void own_stack(uint64_t stack)
{
	local.our_signal_stack = (struct address_range){ stack, stack + SIGNAL_STACK_SIZE };
}

struct signal_stack_note *signal_stack_note(void)
{
#if !AGENT_IS_PRELOADED
	if (!local.our_signal_stack.start && !local.began_in_session && tick_signal_is_taken()) {
		int tid = (int)system_call(gettid, 0);
		uint64_t stack = __atomic_load_n(&signal_stacks.newest, __ATOMIC_ACQUIRE);
		while (stack && note_of(stack)->early_tid != tid)
			stack = note_of(stack)->older;
		if (stack)
			own_stack(stack);
	}
#endif
	return (struct signal_stack_note *)local.our_signal_stack.end;
}

/* For a thread that has ours. */
static stack_t *noted_stack(void)
{
	return &note_of(local.our_signal_stack.start)->programs;
}

static struct address_range range_of(stack_t stack)
{
	return (struct address_range){ (uint64_t)stack.ss_sp,
				       (uint64_t)stack.ss_sp + stack.ss_size };
}

static long install_ours(stack_t *old)
{
	stack_t stack = { .ss_sp = (void *)local.our_signal_stack.start,
			  .ss_size = SIGNAL_STACK_SIZE };
	return system_call(sigaltstack, &stack, old);
}

bool signal_stack_is_emulated(void)
{
	return tick_signal_is_taken() || fatal_signal_is_for_life();
}

static uint64_t take_spare_stack(void)
{
	uint64_t stack = signal_stacks.spare;
	while (stack && note_of(stack)->is_kept)
		stack = note_of(stack)->older;
	signal_stacks.spare = stack ? note_of(stack)->older : 0;
	return stack;
}

/* Not from process_map(), whose memory a forked child lacks. */
static uint64_t map_stack(void)
{
	long stack = system_call(mmap, 0, SIGNAL_STACK_MAPPING_SIZE, PROT_READ | PROT_WRITE,
				 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1);
	if (stack < 0)
		return 0;
	note_of(stack)->older = signal_stacks.newest;
	__atomic_store_n(&signal_stacks.newest, stack, __ATOMIC_RELEASE);
	return stack;
}

bool signal_stack_start(void **memory)
{
	if (signal_stack_note()) {
		*memory = (void *)local.our_signal_stack.start;
		return true;
	}
	if (!*memory && !(*memory = (void *)(take_spare_stack() ?: map_stack())))
		return false;
	note_of((uint64_t)*memory)->programs = (stack_t){ 0 };
	own_stack((uint64_t)*memory);
	/* If the kernel refuses, ticks leave their frames on the program's stack. */
	install_ours(noted_stack());
	return true;
}

void signal_stack_reinstall(ucontext_t *context)
{
	stack_t *stack = &context->uc_stack;
	if (AGENT_IS_PRELOADED || !places.has_older_blocks || has_go_runtime ||
	    (uint64_t)stack->ss_sp == local.our_signal_stack.start ||
	    stack->ss_flags & SIGNAL_STACK_DISARMS_ITSELF ||
	    range_holds(range_of(*stack), SIGNAL_SP(context)))
		return;
	*noted_stack() = *stack;
	*stack = (stack_t){ .ss_sp = (void *)local.our_signal_stack.start,
			    .ss_size = SIGNAL_STACK_SIZE };
}

void signal_stack_call(void *argument, void (*function)(void *))
{
	if (range_holds(local.our_signal_stack, system_stack_pointer()))
		function(argument);
	else
		system_call_on_stack(argument, function, (void *)local.our_signal_stack.end);
}

bool signal_stack_is_in_use(void)
{
	uint64_t sp = system_stack_pointer();
	return local.our_signal_stack.start && noted_stack()->ss_size &&
	       (range_holds(range_of(*noted_stack()), sp) ||
		range_holds(local.our_signal_stack, sp));
}

static stack_t programs_stack(bool is_in_use)
{
	stack_t stack = *noted_stack();
	stack.ss_flags &= (int)SIGNAL_STACK_DISARMS_ITSELF;
	stack.ss_flags |= !stack.ss_size ? SS_DISABLE : is_in_use ? SS_ONSTACK : 0;
	return stack;
}

static long set_programs_stack(stack_t wanted, bool is_ours_installed)
{
	int mode = wanted.ss_flags & (int)~SIGNAL_STACK_DISARMS_ITSELF;
	if (mode && mode != SS_ONSTACK && mode != SS_DISABLE)
		return -EINVAL;
	if (mode == SS_DISABLE)
		wanted = (stack_t){ .ss_flags = wanted.ss_flags };
	else if (wanted.ss_size < SIGNAL_MIN_STACK_SIZE)
		return -ENOMEM;
	/* Only the kernel sees a handler return, and can arm such a stack again. */
	if (wanted.ss_flags & SIGNAL_STACK_DISARMS_ITSELF &&
	    wanted.ss_size >= process.settings.signal_frame_size + ROOM_TO_SWITCH_STACKS) {
		*noted_stack() = (stack_t){ 0 };
		return system_call(sigaltstack, &wanted, NULL);
	}
	/* A handler must never find the address of one stack with the size of another. */
	noted_stack()->ss_size = 0;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	noted_stack()->ss_sp = wanted.ss_sp;
	noted_stack()->ss_flags = wanted.ss_flags;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	noted_stack()->ss_size = wanted.ss_size;
	return is_ours_installed ? 0 : install_ours(NULL);
}

long signal_stack_change(const stack_t *wanted, stack_t *old)
{
	if (!signal_stack_note() || (wanted && signal_is_bad_pointer(wanted)))
		return system_call(sigaltstack, wanted, old);
	stack_t copy = wanted ? *wanted : (stack_t){ 0 };
	stack_t unwanted = { 0 };
	old = old ?: &unwanted;
	long failure = system_call(sigaltstack, NULL, old);
	if (failure)
		return failure;
	bool is_ours_installed = (uint64_t)old->ss_sp == local.our_signal_stack.start;
	if (is_ours_installed)
		*old = programs_stack(signal_stack_is_in_use());
	if (!wanted)
		return 0;
	return old->ss_flags & SS_ONSTACK ? -EPERM : set_programs_stack(copy, is_ours_installed);
}

sighandler_t signal_stack_wrap(int number, sighandler_t handler, unsigned long flags,
			       const void *mask)
{
	bool is_needed = (flags & SA_ONSTACK && signal_stack_is_emulated()) ||
			 fatal_signal_needs_notice(number, flags);
	if (!is_needed || handler == SIG_DFL || handler == SIG_IGN || handler == signal_stack_entry)
		return handler;
	uint64_t signals;
	memcpy(&signals, mask, sizeof(signals));
	if (signal_action_is_gos(number, flags, signals))
		has_go_runtime = true;
	__atomic_store_n(&signal_handlers[number], handler, __ATOMIC_RELEASE);
	return signal_stack_entry;
}

sighandler_t signal_stack_handler(int number)
{
	return __atomic_load_n(&signal_handlers[number], __ATOMIC_ACQUIRE);
}

/* Returns how far it has moved. */
static int64_t move_frame(struct signal_frame *frame)
{
	ucontext_t *context = &frame->context;
	if (has_go_runtime || !signal_stack_note() ||
	    !range_holds(local.our_signal_stack, (uint64_t)frame))
		return 0;
	/* Of two signals that came together, the first has not been moved yet. */
	if ((uint64_t)SIGNAL_PC(context) == (uint64_t)signal_stack_entry &&
	    signal_interrupted_context(context) != context)
		signal_follow_frame(context, move_frame((struct signal_frame *)SIGNAL_SP(context)));
	uint64_t sp = SIGNAL_SP(context);
	/* An earlier frame still lies here, which the next tick would overwrite if we left. */
	if (range_holds(local.our_signal_stack, sp))
		return 0;
	struct address_range stack = range_of(*noted_stack());
	bool is_nested = range_holds(stack, sp);
	uint64_t top = noted_stack()->ss_size && !is_nested ? stack.end : sp - RED_ZONE_SIZE;
	int64_t distance = signal_frame_distance_to(frame, top);
	if (noted_stack()->ss_size && !range_holds(stack, (uint64_t)frame + distance))
		return 0;
	struct signal_frame *moved = signal_frame_copy(frame, distance);
	moved->context.uc_stack = programs_stack(false);
	moved->context.uc_stack.ss_flags |= STACK_INVALID_FLAG;
	return distance;
}

/* For signal_stack_entry(), which a program that has learnt its address may also just call. */
struct signal_destination signal_stack_prepare(int number, struct signal_frame *frame,
					       uint64_t clue)
{
	bool is_signal = signal_frame_is_kernels(frame, clue);
	if (is_signal)
		fatal_signal_notice(number, &frame->context);
	return (struct signal_destination){
		.handler = signal_stack_handler(number),
		.distance = is_signal ? move_frame(frame) : 0,
	};
}
