#include <ucontext.h>

#include "injected/translator/models.h"
#include "injected/translator/recorder.h"
#include "injected/translator/signals.h"
#include "injected/translator/switch.h"

#define OVERFLOW_FLAG 0x800
#define FLAGS_IN_AH 0xd5
#define HAS_RESTORER 0x04000000
#define EXPOSES_TAG_BITS 0x800
#define FLAGS_FOR_KERNEL (SA_RESTART | SA_NOCLDSTOP | SA_NOCLDWAIT)
#define KNOWN_FLAGS                                                                              \
	(FLAGS_FOR_KERNEL | SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESETHAND | HAS_RESTORER | \
	 EXPOSES_TAG_BITS)
#define SPARE_THE_PROCESS                                                                        \
	(SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH) | \
	 SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGTSTP) | SIGNAL_BIT(SIGTTIN) | SIGNAL_BIT(SIGTTOU))
#define CODE_OF_SECCOMP 1
#define LAST_SIGNAL 64
#define FAULTS (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE))

enum position {
	AT_THE_START,
	BETWEEN_INSTRUCTIONS, /* after the probe of the second */
	INSIDE_AN_INSTRUCTION,
	IN_THE_CHECK, /* of whether the code has changed */
	IN_A_STUB,
};

static struct thread_state *current_thread(void)
{
	struct thread_state *thread;
	__asm__("mov %%gs:%c1, %0" : "=r"(thread) : "i"(AREA_THREAD));
	return thread;
}

static bool is_between(uint64_t address, void (*start)(void), void (*end)(void))
{
	return address >= (uint64_t)start && address < (uint64_t)end;
}

static enum position locate(uint64_t address, struct interruption *stop)
{
	const struct trace *trace = trace_before(address);
	if (!trace || !code_cache_holds(address))
		return IN_A_STUB;
	*stop = (struct interruption){ .trace = trace };
	uint64_t start = (uint64_t)code_at(trace->host) + trace->check_size;
	/* Probes run on from one piece of a hot path into the next. */
	if (address == (uint64_t)code_at(trace->host) && !(trace->head && trace->has_probes))
		return AT_THE_START;
	if (address < start)
		return IN_THE_CHECK;
	for (; stop->executed < trace->count; start += trace->steps[stop->executed++].host_length) {
		const struct step *step = &trace->steps[stop->executed];
		uint64_t own = start +
			       (trace->has_probes ? trace_probes(trace)[stop->executed].length : 0);
		/* A string instruction can be stopped and begun again at any iteration. */
		if (address == own ||
		    (step->spill == SPILL_REPEATS && address == own + REPEATS_PROLOGUE_SIZE)) {
			stop->repeats = address != own;
			return BETWEEN_INSTRUCTIONS;
		}
		if (address < start + step->host_length)
			return INSIDE_AN_INSTRUCTION;
	}
	return IN_A_STUB;
}

static void go_to_dispatcher(ucontext_t *context)
{
	context->uc_mcontext.gregs[REG_RIP] = (greg_t)switch_to_dispatcher;
}

/* Takes back what the probes of a trace have borrowed, and counts what they have not. */
static void undo_probes(struct thread_state *thread, struct probe probe)
{
	struct area *area = thread->area;
	if (!probe.has_saved_clock)
		area->clock = thread->registers[R11];
	for (size_t i = 0; i < LENGTH_OF(area->borrowed); i++)
		thread->registers[R9 + i] = area->borrowed[i];
	if (probe.has_saved_flags)
		thread->flags = (thread->flags & ~(FLAGS_IN_AH | OVERFLOW_FLAG)) |
				(area->flags >> 8 & FLAGS_IN_AH) |
				(area->flags & 1 ? OVERFLOW_FLAG : 0);
	models_count_accesses(thread, probe.before);
}

static void stop_trace(struct thread_state *thread, ucontext_t *context, struct interruption stop,
		       enum position position)
{
	const greg_t *saved = context->uc_mcontext.gregs;
	for (size_t i = 0; i < CPU_REGISTER_COUNT; i++)
		thread->registers[i] = saved[signal_context_places[i]];
	thread->flags = saved[REG_EFL];
	thread->pc = trace_pc_at(stop.trace, stop.executed);
	unsigned spill = position == INSIDE_AN_INSTRUCTION ? stop.trace->steps[stop.executed].spill
							   : SPILL_NONE;
	if (position == IN_THE_CHECK)
		thread->registers[RAX] = thread->area->rax;
	if (spill == SPILL_RCX || position == IN_THE_CHECK)
		thread->registers[RCX] = thread->area->rcx;
	else if (spill & SPILL_SCRATCH)
		thread->registers[spill & ~SPILL_SCRATCH] = thread->area->scratch;
	if (stop.trace->has_probes)
		undo_probes(thread, position == AT_THE_START || position == IN_THE_CHECK
					    ? (struct probe){ 0 }
					    : trace_probes(stop.trace)[stop.executed]);
	if (stop.repeats)
		stop.repeats = thread->area->scratch - thread->registers[RCX];
	thread->interruption = stop;
	go_to_dispatcher(context);
}

static void remember(struct thread_state *thread, const siginfo_t *info, const ucontext_t *context)
{
	const greg_t *saved = context->uc_mcontext.gregs;
	thread->signal = (struct pending_signal){
		.info = *info,
		.mask = *(const uint64_t *)&context->uc_sigmask,
		.error = saved[REG_ERR],
		.trap = saved[REG_TRAPNO],
		.fault_address = saved[REG_CR2],
		.state = *(const struct state_description *)((const char *)
								     context->uc_mcontext.fpregs +
							     STATE_DESCRIPTION_AT),
	};
	thread->has_pending_signal = true;
}

void signals_send_to_self(const siginfo_t *info)
{
	long pid = system_call(getpid, 0);
	long tid = system_call(gettid, 0);
	if (system_call(rt_tgsigqueueinfo, pid, tid, info->si_signo, info) == -EPERM)
		system_call(tgkill, pid, tid, info->si_signo);
}

bool signals_is_refusal(const siginfo_t *info)
{
	return info->si_signo == SIGSYS && info->si_code == CODE_OF_SECCOMP;
}

void signals_take_default_action(int number)
{
	recorder_report_exit(true);
	system_call(rt_sigaction, number, &(struct signal_action){ 0 }, 0, sizeof(uint64_t));
	signals_set_mask(~SIGNAL_BIT(number));
	signals_send_to_self(&(siginfo_t){ .si_signo = number });
	/* The first process of a namespace cannot signal itself to death. */
	__builtin_trap();
}

static void stop_outside_cache(struct thread_state *thread, ucontext_t *context, bool is_fault,
			       int number)
{
	greg_t *pc = &context->uc_mcontext.gregs[REG_RIP];
	bool is_resuming = is_between(*pc, switch_resume, switch_resume_end);
	bool is_off_the_map =
		thread->host == thread->pc && ((uint64_t)*pc == thread->pc || is_resuming);
	if (is_fault && !is_off_the_map)
		signals_take_default_action(number);
	else if (is_resuming || is_off_the_map)
		go_to_dispatcher(context);
	else if (is_between(*pc, switch_system_call_check, switch_system_call_done))
		*pc = (greg_t)switch_system_call_put_off;
}

/* Inside a stub the program's state is in pieces, so we single-step on to the next instruction. */
static void stop_in_cache(struct thread_state *thread, ucontext_t *context, bool is_fault,
			  int number)
{
	uint64_t pc = context->uc_mcontext.gregs[REG_RIP];
	struct interruption stop;
	enum position position = locate(pc, &stop);
	if (position <= BETWEEN_INSTRUCTIONS || (is_fault && position != IN_A_STUB)) {
		stop_trace(thread, context, stop, position);
	} else if (is_fault) {
		signals_take_default_action(number);
	} else {
		thread->is_stepping = true;
		if (code_cache_holds(pc))
			context->uc_mcontext.gregs[REG_EFL] |= TRAP_FLAG;
		*(uint64_t *)&context->uc_sigmask &= ~(FAULTS | SIGNAL_BIT(SIGTRAP));
	}
}

/* One that was sent while we step, and so could not be blocked, must wait for its turn. */
static void send_again(const siginfo_t *info, ucontext_t *context)
{
	signals_send_to_self(info);
	*(uint64_t *)&context->uc_sigmask |= SIGNAL_BIT(info->si_signo);
}

static void handle_natively(const struct thread_state *thread, siginfo_t *info, ucontext_t *context)
{
	uint64_t handler = thread->actions[info->si_signo].handler;
	if (handler == (uint64_t)SIG_DFL)
		signals_take_default_action(info->si_signo);
	if (handler != (uint64_t)SIG_IGN)
		((void (*)(int, siginfo_t *, void *))handler)(info->si_signo, info, context);
}

static void handle_signal(int number, siginfo_t *info, void *pointer)
{
	ucontext_t *context = pointer;
	struct thread_state *thread = current_thread();
	if (thread->is_native) {
		handle_natively(thread, info, context);
		return;
	}
	/* The kernel leaves the call's number, which we would take for a result. */
	if (signals_is_refusal(info))
		context->uc_mcontext.gregs[REG_RAX] = -ENOSYS;
	bool is_fault = SIGNAL_BIT(number) & FAULTS && info->si_code > 0;
	bool is_step = number == SIGTRAP && info->si_code == TRAP_TRACE;
	if (is_step && !thread->is_stepping)
		recorder_give_up("it single-steps itself, which cannot be translated", 0);
	if (thread->has_pending_signal && !is_step && !is_fault) {
		/* Our steps need SIGTRAP, so a second one merges with the first as if it had been
		 * blocked. */
		if (number != SIGTRAP)
			send_again(info, context);
		return;
	}
	/* A fault that comes on top of a pending signal will come again after its handler. */
	if (!thread->has_pending_signal)
		remember(thread, info, context);
	if (thread->is_stepping)
		context->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
	uint64_t held_back = thread->is_stepping ? *(uint64_t *)&context->uc_sigmask & FAULTS : 0;
	thread->is_stepping = false;
	*(uint64_t *)&context->uc_sigmask = UINT64_MAX;
	if (code_cache_holds(context->uc_mcontext.gregs[REG_RIP]) ||
	    models_hold_stack(thread, context->uc_mcontext.gregs[REG_RSP]))
		stop_in_cache(thread, context, is_fault, number);
	else
		stop_outside_cache(thread, context, is_fault, number);
	*(uint64_t *)&context->uc_sigmask |= held_back;
}

void signals_set_mask(uint64_t mask)
{
	system_call(rt_sigprocmask, SIG_SETMASK, &mask, 0, sizeof(mask));
}

long signals_block(struct thread_state *thread, uint64_t blocked, uint64_t *before)
{
	*before = 0;
	if (!system_may_call(rt_sigprocmask, SIG_BLOCK, &blocked, before, sizeof(blocked)))
		return thread->has_pending_signal ? SYSTEM_CALL_PUT_OFF : 0;
	return SYSTEM_CALL_UNLESS_SIGNALLED(thread, rt_sigprocmask, SIG_BLOCK, (long)&blocked,
					    (long)before, sizeof(blocked));
}

void signals_end_translation(struct thread_state *thread, bool is_only_thread)
{
	stack_t stack = thread->signal_stack;
	stack.ss_flags |= stack.ss_size ? 0 : SS_DISABLE;
	system_call(sigaltstack, &stack);
	for (int number = 1; is_only_thread && number <= LAST_SIGNAL; number++) {
		struct signal_action real = { 0 };
		system_call(rt_sigaction, number, 0, &real, sizeof(uint64_t));
		if (real.handler == (uint64_t)handle_signal)
			system_call(rt_sigaction, number, &thread->actions[number], 0,
				    sizeof(uint64_t));
	}
}

/* Our steps need SIGTRAP. The first process of a namespace does not die of what it is sent. */
bool signals_intercept_default(int number)
{
	return number == SIGTRAP ||
	       (recorder.settings.reports_ends && !(SIGNAL_BIT(number) & SPARE_THE_PROCESS) &&
		system_call(getpid, 0) != 1);
}

static struct signal_action action_for_kernel(int number, struct signal_action action)
{
	if (action.handler == (uint64_t)SIG_IGN
		    ? number != SIGTRAP
		    : action.handler == (uint64_t)SIG_DFL && !signals_intercept_default(number))
		return action;
	return (struct signal_action){ (uint64_t)handle_signal,
				       (action.flags & FLAGS_FOR_KERNEL) | SA_SIGINFO | SA_ONSTACK |
					       HAS_RESTORER,
				       (uint64_t)switch_signal_return, UINT64_MAX };
}

void signals_install(struct thread_state *thread, int number, struct signal_action action)
{
	struct signal_action real = action_for_kernel(number, action);
	action.flags &= KNOWN_FLAGS;
	action.mask &= ~(SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP));
	thread->actions[number] = action;
	system_call(rt_sigaction, number, &real, 0, sizeof(uint64_t));
}

void signals_start(struct thread_state *thread)
{
	for (int number = 1; number <= LAST_SIGNAL; number++) {
		if (!signals_intercept_default(number))
			continue;
		struct signal_action inherited = { 0 };
		system_call(rt_sigaction, number, 0, &inherited, sizeof(uint64_t));
		signals_install(thread, number, inherited);
	}
}

long signals_change_action(struct thread_state *thread, const long arguments[6])
{
	int number = (int)arguments[0];
	const struct signal_action *wanted = (const struct signal_action *)arguments[1];
	struct signal_action *old = (struct signal_action *)arguments[2];
	if (thread->has_pending_signal)
		return SYSTEM_CALL_PUT_OFF;
	if ((wanted && !memory_is_readable((uint64_t)wanted, sizeof(*wanted))) ||
	    (old && !memory_is_readable((uint64_t)old, sizeof(*old))))
		return -EFAULT;
	struct signal_action before = { 0 };
	/* A filter may tell asking from changing, so one that it forbids reaches it as that. */
	if (!system_may_call(rt_sigaction, number, wanted, old, arguments[3])) {
		struct signal_action real = wanted ? action_for_kernel(number, *wanted) : before;
		long refusal = system_call_for_program(rt_sigaction, number, wanted ? &real : NULL,
						       old ? &before : NULL, arguments[3]);
		if (refusal)
			return refusal;
	} else {
		long failure =
			system_call_for_program(rt_sigaction, number, 0, &before, arguments[3]);
		if (failure || (wanted && (number == SIGKILL || number == SIGSTOP)))
			return failure ?: -EINVAL;
	}
	if (before.handler == (uint64_t)handle_signal)
		before = thread->actions[number];
	if (wanted)
		signals_install(thread, number, *wanted);
	if (old)
		*old = before;
	return 0;
}

void signals_raise_fault(struct thread_state *thread, enum trap trap)
{
	int number = trap == TRAP_INVALID_OPCODE ? SIGILL : SIGSEGV;
	uint64_t mask;
	if (signals_block(thread, ~SIGNAL_BIT(number), &mask))
		return;
	if (mask & SIGNAL_BIT(number) || thread->actions[number].handler <= (uint64_t)SIG_IGN)
		signals_take_default_action(number);
	/* Only a real signal brings the kernel's description of the processor's state. */
	signals_send_to_self(&(siginfo_t){ .si_signo = number, .si_code = SI_QUEUE });
	thread->signal.mask = mask;
	thread->signal.trap = trap;
	thread->signal.info.si_code = number == SIGILL ? ILL_ILLOPN : SI_KERNEL;
	thread->signal.info.si_addr = number == SIGILL ? (void *)thread->pc : NULL;
}
