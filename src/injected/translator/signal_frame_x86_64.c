/* The program's signal frames and alternate stacks, as the kernel would handle them. */
#include <ucontext.h>

#include "injected/translator/cpu_x86_64.h"
#include "injected/translator/frames.h"
#include "injected/translator/recorder.h"
#include "injected/translator/signals.h"
#include "injected/translator/switch.h"

#define RED_ZONE 128
#define STATE_MAGIC 0x46505853
#define STATE_END_MAGIC 0x46505845
#define CONTEXT_FLAGS 7 /* it has extended state, and a stack segment that is to be restored */
#define USER_SEGMENTS (UINT64_C(0x2b) << 48 | 0x33)
#define AUTODISARM INT32_MIN
#define MIN_SIGNAL_STACK 2048
#define NAMES_INSTRUCTION (SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGTRAP))
/* Of the flags: trap, direction and resume; and those that a context may change. */
#define FLAGS_CLEARED_FOR_HANDLER 0x10500
#define FLAGS_RESTORED 0x40cd5

/* The C library's ucontext_t goes on where the kernel's ends. */
struct signal_frame {
	uint64_t return_address;
	uint64_t flags;
	uint64_t link;
	stack_t stack;
	mcontext_t machine;
	uint64_t mask;
	siginfo_t info;
};

static bool is_on_signal_stack(const struct thread_state *thread, uint64_t sp)
{
	const stack_t *stack = &thread->signal_stack;
	return !(stack->ss_flags & AUTODISARM) && sp - 1 - (uint64_t)stack->ss_sp < stack->ss_size;
}

static long set_signal_stack(struct thread_state *thread, stack_t stack)
{
	int mode = stack.ss_flags & ~AUTODISARM;
	if (is_on_signal_stack(thread, thread->registers[RSP]))
		return -EPERM;
	if (mode && mode != SS_DISABLE && mode != SS_ONSTACK)
		return -EINVAL;
	if (mode != SS_DISABLE && stack.ss_size < MIN_SIGNAL_STACK)
		return -ENOMEM;
	stack.ss_flags &= AUTODISARM;
	thread->signal_stack = mode == SS_DISABLE ? (stack_t){ 0 } : stack;
	return 0;
}

long signals_change_stack(struct thread_state *thread, const long arguments[6])
{
	for (size_t i = 0; i < 2; i++) {
		if (arguments[i] && !memory_is_readable(arguments[i], sizeof(stack_t)))
			return -EFAULT;
	}
	/* Asking changes nothing, and brings a filter's verdict. */
	long refusal = system_may_call(sigaltstack, arguments[0], arguments[1])
			       ? 0
			       : SYSTEM_CALL_UNLESS_SIGNALLED(thread, sigaltstack, 0);
	if (refusal)
		return refusal;
	stack_t before = thread->signal_stack;
	if (!before.ss_size)
		before.ss_flags |= SS_DISABLE;
	else if (is_on_signal_stack(thread, thread->registers[RSP]))
		before.ss_flags |= SS_ONSTACK;
	long failure = arguments[0] ? set_signal_stack(thread, *(const stack_t *)arguments[0]) : 0;
	if (!failure && arguments[1])
		*(stack_t *)arguments[1] = before;
	return failure;
}

static void save_processor_state(char *state, const struct state_description *description)
{
	memset(state + XSAVE_LEGACY_SIZE, 0, XSAVE_HEADER_SIZE);
	cpu_save_state(state, description->features);
	/* With the x87 and SSE parts marked as present, a handler's changes to them take effect. */
	*(uint64_t *)(state + XSAVE_LEGACY_SIZE) |= 3;
	*(struct state_description *)(state + STATE_DESCRIPTION_AT) = *description;
	*(uint32_t *)(state + description->size) = STATE_END_MAGIC;
}

/* Returns NULL if there is no room. */
static struct signal_frame *push_frame(struct thread_state *thread,
				       const struct signal_action *action)
{
	const struct pending_signal *signal = &thread->signal;
	stack_t stack = thread->signal_stack;
	uint64_t sp = thread->registers[RSP] - RED_ZONE;
	bool is_confined = is_on_signal_stack(thread, thread->registers[RSP]);
	if (action->flags & SA_ONSTACK && stack.ss_size && !is_on_signal_stack(thread, sp)) {
		sp = (uint64_t)stack.ss_sp + stack.ss_size;
		is_confined = true;
	}
	uint64_t state = (sp - signal->state.extended_size) & -XSAVE_ALIGNMENT;
	uint64_t start = ((state - sizeof(struct signal_frame)) & -16) - sizeof(uint64_t);
	if ((is_confined && start <= (uint64_t)stack.ss_sp) ||
	    !memory_is_readable(start, sp - start))
		return NULL;
	if (stack.ss_flags & AUTODISARM)
		thread->signal_stack = (stack_t){ 0 };
	stack.ss_flags |= stack.ss_size ? 0 : SS_DISABLE;

	save_processor_state((char *)state, &signal->state);
	struct signal_frame *frame = (struct signal_frame *)start;
	*frame = (struct signal_frame){ action->restorer,     CONTEXT_FLAGS,
					.stack = stack,	      .machine.fpregs = (void *)state,
					.mask = signal->mask, .info = signal->info };
	bool names_instruction =
		SIGNAL_BIT(signal->info.si_signo) & NAMES_INSTRUCTION && signal->info.si_code > 0;
	if (names_instruction && code_cache_holds((uint64_t)signal->info.si_addr))
		frame->info.si_addr = (void *)thread->pc;
	if (signals_is_refusal(&signal->info))
		frame->info.si_call_addr = (void *)thread->pc;
	greg_t *saved = frame->machine.gregs;
	for (size_t i = 0; i < CPU_REGISTER_COUNT; i++)
		saved[signal_context_places[i]] = (greg_t)thread->registers[i];
	saved[REG_RIP] = (greg_t)thread->pc;
	saved[REG_EFL] = (greg_t)thread->flags;
	saved[REG_CSGSFS] = USER_SEGMENTS;
	saved[REG_ERR] = (greg_t)signal->error;
	saved[REG_TRAPNO] = (greg_t)signal->trap;
	saved[REG_OLDMASK] = (greg_t)signal->mask;
	saved[REG_CR2] = (greg_t)signal->fault_address;
	return frame;
}

/* The program gave up its handler after the signal came, or we took one that has none. */
static void deliver_without_handler(struct thread_state *thread, uint64_t handler)
{
	siginfo_t info = thread->signal.info;
	uint64_t mask = thread->signal.mask;
	if (handler == (uint64_t)SIG_DFL || (info.si_signo == SIGTRAP && info.si_code > 0)) {
		if (signals_intercept_default(info.si_signo)) {
			recorder_report_exit(true);
			system_call(rt_sigaction, info.si_signo, &(struct signal_action){ 0 }, 0,
				    sizeof(uint64_t));
			/* A call such as sigsuspend() may have let it through for the moment only.
			 */
			mask &= ~SIGNAL_BIT(info.si_signo);
		}
		signals_send_to_self(&info);
	}
	thread->has_pending_signal = false;
	signals_set_mask(mask);
}

void signals_deliver(struct thread_state *thread)
{
	int number = thread->signal.info.si_signo;
	struct signal_action action = thread->actions[number];
	uint64_t mask = thread->has_waiting_mask ? thread->waiting_mask : thread->signal.mask;
	thread->has_waiting_mask = false;
	if (action.handler <= (uint64_t)SIG_IGN) {
		deliver_without_handler(thread, action.handler);
		return;
	}
	uint64_t interrupted_sp = thread->registers[RSP];
	struct signal_frame *frame = push_frame(thread, &action);
	if (!frame) {
		/* The kernel sends SIGSEGV instead, whose handler may have a stack of its own. */
		number = SIGSEGV;
		action = thread->actions[number];
		bool is_handled = thread->signal.info.si_signo != number &&
				  action.handler > (uint64_t)SIG_IGN &&
				  !(mask & SIGNAL_BIT(number));
		thread->signal.info = (siginfo_t){ .si_signo = number, .si_code = SI_KERNEL };
		frame = is_handled ? push_frame(thread, &action) : NULL;
	}
	if (!frame)
		signals_take_default_action(SIGSEGV);
	if (action.flags & SA_RESETHAND)
		signals_install(
			thread, number,
			(struct signal_action){ 0, action.flags, action.restorer, action.mask });

	thread->registers[RSP] = (uint64_t)frame;
	thread->registers[RDI] = number;
	thread->registers[RSI] = (uint64_t)&frame->info;
	thread->registers[RDX] = (uint64_t)&frame->flags;
	thread->registers[RAX] = 0;
	thread->flags &= ~FLAGS_CLEARED_FOR_HANDLER;
	thread->pc = action.handler;
	cpu_reset_state();
	frames_enter_handler(thread, interrupted_sp);
	thread->has_pending_signal = false;
	signals_set_mask(mask | action.mask | (action.flags & SA_NODEFER ? 0 : SIGNAL_BIT(number)));
}

static void restore_processor_state(const char *state)
{
	const struct state_description *description = (const void *)(state + STATE_DESCRIPTION_AT);
	if (state && description->magic == STATE_MAGIC) {
		cpu_restore_state(state, description->features);
		return;
	}
	cpu_reset_state();
	if (state)
		__asm__ volatile("fxrstor64 (%0)" : : "r"(state) : "memory");
}

bool signals_return(struct thread_state *thread)
{
	const struct signal_frame *frame =
		(const struct signal_frame *)(thread->registers[RSP] - sizeof(uint64_t));
	if (system_may_call(rt_sigprocmask, SIG_SETMASK, &frame->mask, 0, sizeof(frame->mask)) &&
	    SYSTEM_CALL_UNLESS_SIGNALLED(thread, rt_sigprocmask, SIG_SETMASK, (long)&frame->mask, 0,
					 sizeof(frame->mask)) == SYSTEM_CALL_PUT_OFF)
		return false;
	const greg_t *saved = frame->machine.gregs;
	for (size_t i = 0; i < CPU_REGISTER_COUNT; i++)
		thread->registers[i] = saved[signal_context_places[i]];
	thread->pc = saved[REG_RIP];
	thread->flags = (thread->flags & ~FLAGS_RESTORED) | (saved[REG_EFL] & FLAGS_RESTORED);
	restore_processor_state((const char *)frame->machine.fpregs);
	set_signal_stack(thread, frame->stack);
	frames_land(thread, thread_trace(thread));
	return true;
}
