/* Does what translated code cannot: takes an exit for the first time, and all that is rare. */
#include "injected/translator/bare.h"
#include "injected/translator/client_requests.h"
#include "injected/translator/frames.h"
#include "injected/translator/goroutines.h"
#include "injected/translator/hot_paths.h"
#include "injected/translator/models.h"
#include "injected/translator/plt_x86_64.h"
#include "injected/translator/recorder.h"
#include "injected/translator/signals.h"
#include "injected/translator/switch.h"
#include "injected/translator/system_calls.h"

#define VSYSCALL_PAGE UINT64_C(0xffffffffff600000)
#define VSYSCALL_SIZE 1024

static void count(struct thread_state *thread, uint32_t place, int64_t times, unsigned length)
{
	*thread_counter(thread, place) += times;
	thread->area->total += times * length;
}

static void count_run(struct thread_state *thread, const struct trace *trace, unsigned executed,
		      unsigned extra)
{
	if (trace->is_bare)
		return;
	if (trace->path)
		count(thread, trace->path, 1, trace->ahead);
	if (executed)
		count(thread, link_run_counter(trace, COUNTER_RUN, executed, extra), 1,
		      executed + extra);
}

static void push(struct thread_state *thread, uint64_t value)
{
	thread->registers[RSP] -= sizeof(value);
	*(uint64_t *)thread->registers[RSP] = value;
}

/* The first call through a slot of the PLT. The stub's instructions count for the caller. */
static bool call_loader(struct thread_state *thread, const struct exit *exit)
{
	struct lazy_path path;
	const struct trace *resolver = plt_follow_lazy_path(thread->pc, &path)
					       ? trace_get(path.resolver, thread->is_bare)
					       : NULL;
	if (!resolver)
		return false;
	count_run(thread, exit_trace(exit), exit->executed, exit->extra + path.instruction_count);
	if (exit->kind == EXIT_CALL)
		push(thread, exit_next_pc(exit));
	frames_open(thread,
		    &(struct call){ exit, resolver, link_arc_counter(exit, resolver),
				    .is_tail = exit->kind != EXIT_CALL, .is_resolver = true });
	push(thread, path.pushed[0]);
	push(thread, path.pushed[1]);
	thread->pc = path.resolver;
	return true;
}

/* The loader jumps to the function that it has found, which is called by the original caller. */
static void finish_binding(struct thread_state *thread, const struct trace *target)
{
	const struct exit *exit = (const struct exit *)thread->area->top->host;
	frames_close(thread);
	frames_open(thread, &(struct call){ exit, target, link_arc_counter(exit, target),
					    .is_tail = exit->kind != EXIT_CALL });
}

static bool leaves_frame(const struct thread_state *thread, const struct exit *exit,
			 const struct link *link)
{
	uint64_t sp = thread->registers[RSP];
	uint64_t entry_sp = thread->area->top->sp;
	return exit->kind == EXIT_JUMP && exit->is_indirect && !exit->extra &&
	       (sp > entry_sp || (exit->moves_stack && !link->has_stub && sp != entry_sp));
}

static void follow_link(struct thread_state *thread, const struct exit *exit,
			const struct link *link)
{
	const struct trace *target = arena_pointer(link->target);
	if (exit->extra && target->function.flags & FUNCTION_IS_STUB && call_loader(thread, exit))
		return;
	if (exit->is_indirect && exit_trace(exit)->function.flags & FUNCTION_RESUMES_GOROUTINE) {
		count_run(thread, exit_trace(exit), exit->executed, exit->extra);
		goroutines_resume(thread, target);
		return;
	}
	bool ends_binding = thread->area->top->kind & FRAME_IS_RESOLVER && exit->is_indirect &&
			    link->kind == LINK_TAIL_CALL;
	if (ends_binding || leaves_frame(thread, exit, link)) {
		count_run(thread, exit_trace(exit), exit->executed, exit->extra);
		(ends_binding ? finish_binding : frames_land)(thread, target);
		return;
	}
	if (link->kind == LINK_PLAIN) {
		count(thread, link->counter, 1, exit_length(exit));
		return;
	}
	if (target->is_bare)
		count(thread, link->runs, 1, 0);
	else if (link->has_stub)
		thread->area->total += exit_length(exit);
	else
		count_run(thread, exit_trace(exit), exit->executed, exit->extra);
	if (link->kind == LINK_CALL)
		push(thread, exit_next_pc(exit));
	frames_open(thread, &(struct call){ exit, target, link->counter, link->continuation,
					    link->site, .is_tail = link->kind == LINK_TAIL_CALL });
	if (target->function.flags & FUNCTION_STOPS_GOROUTINE && target->function.is_entry)
		goroutines_stop(thread, target);
}

static void transfer(struct thread_state *thread, struct exit *exit)
{
	struct link *link = link_get(exit, thread->pc);
	if (exit->call)
		frames_close(thread);
	if (exit->kind == EXIT_CONTINUATION)
		return;
	if (link) {
		hot_paths_notice(thread, link);
		follow_link(thread, exit, link);
		return;
	}
	count_run(thread, exit_trace(exit), exit->executed, exit->extra);
	if (exit->kind == EXIT_CALL)
		push(thread, exit_next_pc(exit));
}

/* It is counted already. One that goes elsewhere than it came from is a kind of jump. */
static void take_return(struct thread_state *thread, const struct exit *exit)
{
	uint64_t sp = thread->registers[RSP];
	thread->registers[RSP] += sizeof(uint64_t) + exit->popped;
	if (frames_return(thread, sp, thread->pc))
		return;
	const struct trace *target = thread_trace(thread);
	frames_land(thread, target);
	const struct frame_state *top = thread->area->top;
	if (target && target->function.is_entry && top->sp == thread->registers[RSP] &&
	    top->depth != *target->function.depth)
		frames_open(thread, &(struct call){ exit, target, link_arc_counter(exit, target),
						    .is_tail = true });
}

static void stop_before_last(struct thread_state *thread, const struct exit *exit)
{
	count_run(thread, exit_trace(exit), exit->executed - 1, 0);
	thread->pc = trace_pc_at(exit_trace(exit), exit->executed - 1);
}

static int64_t thread_time(void)
{
	struct timespec time = { 0 };
	system_call(clock_gettime, CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static bool time_system_call(struct thread_state *thread, const struct exit *exit)
{
	const struct trace *trace = exit_trace(exit);
	models_count(thread, trace, exit->executed, EVENT_SYSTEM_CALLS, 1);
	int64_t start = system_now(), cpu_start = thread_time();
	bool was_made = system_calls_run(thread);
	int64_t cpu_time = thread_time() - cpu_start, time = system_now() - start;
	models_count(thread, trace, exit->executed, EVENT_SYSTEM_CALLS, -!was_made);
	/* The clock of a child of fork() starts again, and its parent has the call. */
	if (cpu_time >= 0) {
		models_count(thread, trace, exit->executed, EVENT_SYSTEM_TIME, time);
		models_count(thread, trace, exit->executed, EVENT_SYSTEM_CPU_TIME, cpu_time);
	}
	return was_made;
}

/* It counts first, since it may never return. */
static void take_system_call(struct thread_state *thread, const struct exit *exit)
{
	count(thread, exit->counter, 1, exit_length(exit));
	if (recorder.settings.times_system_calls && !thread->is_bare
		    ? time_system_call(thread, exit)
		    : system_calls_run(thread))
		return;
	count(thread, exit->counter, -1, exit_length(exit));
	stop_before_last(thread, exit);
}

static void take_repeats(struct thread_state *thread, const struct exit *exit)
{
	uint64_t left = thread->registers[RCX];
	uint64_t iterations = thread->area->scratch - left;
	models_repeat(thread, exit_trace(exit), iterations, !left);
	count(thread, exit->counter, 1, exit_length(exit));
}

static void refuse(struct thread_state *thread, const struct exit *exit)
{
	stop_before_last(thread, exit);
	if (exit->kind == EXIT_USES_GS)
		recorder_give_up("it uses the gs register, which the translator needs for itself,",
				 thread->pc);
	if (exit->kind == EXIT_UNSUPPORTED)
		recorder_give_up("a far jump or a 32-bit system call cannot be translated",
				 thread->pc);
	recorder_report_loss("it gets SIGILL for an instruction that the translator does not know",
			     thread->pc);
	signals_raise_fault(thread, TRAP_INVALID_OPCODE);
}

/* A call that has just led here was one of the new code, which may be another function. */
static void replace_stale(struct thread_state *thread, struct trace *stale)
{
	const struct frame_state *top = thread->area->top;
	bool is_new = thread->is_bare ? top->arc & ARC_IS_BARE : top->total == thread->area->total;
	const struct link *call = is_new ? link_of_call(stale, top->arc) : NULL;
	trace_invalidate(stale);
	if (!call)
		return;
	struct exit *exit = arena_pointer(call->exit);
	uint32_t arc = top->arc;
	bool is_at_entry = top->sp == thread->registers[RSP] &&
			   *(const uint64_t *)top->sp == top->return_address;
	if (!is_at_entry)
		return;
	frames_close(thread);
	count(thread, thread->is_bare ? call->runs : arc + ARC_CALLS, -1, exit_length(exit));
	thread->registers[RSP] += sizeof(uint64_t);
	transfer(thread, exit);
}

/* With the widest addresses that there are, the top 8 bits are still all the same. */
static bool is_canonical(uint64_t address)
{
	return (int64_t)(address << 7) >> 7 == (int64_t)address;
}

/* It is the jump that faults, and not its target. A return has been counted already. */
static void refuse_wild_jump(struct thread_state *thread, const struct exit *exit)
{
	if (exit->kind == EXIT_RETURN)
		thread->pc = trace_pc_at(exit_trace(exit), exit->executed - 1);
	else
		stop_before_last(thread, exit);
	signals_raise_fault(thread, TRAP_GENERAL_PROTECTION);
}

static void take_exit(struct thread_state *thread, struct exit *exit)
{
	if (exit->kind <= EXIT_RETURN)
		thread->pc = exit->is_indirect ? thread->area->target : exit->target;
	else
		thread->pc = exit_next_pc(exit);
	if (exit->kind != EXIT_RETURN)
		models_count_accesses(thread, exit->accesses);
	if (!is_canonical(thread->pc)) {
		refuse_wild_jump(thread, exit);
		return;
	}
	switch (exit->kind) {
	case EXIT_RETURN:
		take_return(thread, exit);
		break;
	case EXIT_REPEATS:
		take_repeats(thread, exit);
		break;
	case EXIT_SYSTEM_CALL:
		take_system_call(thread, exit);
		break;
	case EXIT_CPU_QUERY:
		count(thread, exit->counter, 1, exit_length(exit));
		queries_answer(thread, exit->query);
		break;
	case EXIT_CLIENT_REQUEST:
		count(thread, exit->counter, 1, exit_length(exit));
		client_requests_answer(thread);
		break;
	case EXIT_STALE:
		replace_stale(thread, exit_trace(exit));
		break;
	case EXIT_TURN:
		thread->area->turn = TRACES_PER_TURN;
		turns_pass(&thread->turn);
		break;
	case EXIT_UNKNOWN:
	case EXIT_UNSUPPORTED:
	case EXIT_USES_GS:
		refuse(thread, exit);
		break;
	default:
		transfer(thread, exit);
	}
}

static void count_interruption(struct thread_state *thread)
{
	struct interruption *stop = &thread->interruption;
	count_run(thread, stop->trace, stop->executed, 0);
	if (stop->repeats)
		count(thread, link_run_counter(stop->trace, COUNTER_REPEATS, stop->executed + 1, 0),
		      (int64_t)stop->repeats, 1);
	if (stop->repeats && recorder.event_slots)
		models_repeat(thread, stop->trace, stop->repeats, false);
	stop->trace = NULL;
}

/* Old static programs call this page. The kernel would return from it to untranslated code. */
static void answer_vsyscall(struct thread_state *thread)
{
	static const uint16_t numbers[] = { SYS_gettimeofday, SYS_time, SYS_getcpu };
	uint64_t index = (thread->pc - VSYSCALL_PAGE) / VSYSCALL_SIZE;
	if (index >= LENGTH_OF(numbers) || thread->pc % VSYSCALL_SIZE)
		return;
	uint64_t *registers = thread->registers;
	registers[RAX] = system_call_unchecked(numbers[index], (long)registers[RDI],
					       (long)registers[RSI], 0, 0, 0, 0);
	thread->pc = *(const uint64_t *)registers[RSP];
	registers[RSP] += sizeof(uint64_t);
	frames_land(thread, thread_trace(thread));
}

/* The call that a hot path was inside of, if any; see hot_paths.h. */
static void make_up_for_call(struct thread_state *thread, const struct trace *left)
{
	const struct link *call = arena_pointer(left->open_call);
	if (!call)
		return;
	const struct exit *exit = arena_pointer(call->exit);
	uint64_t sp = thread->registers[RSP];
	thread->area->total += exit_length(exit);
	thread->registers[RSP] = thread->area->inlined_sp;
	frames_open(thread, &(struct call){ .exit = exit,
					    .target = arena_pointer(call->target),
					    .arc = call->counter,
					    .continuation = call->continuation,
					    .site = call->site });
	thread->registers[RSP] = sp;
}

/* Each new context comes this way, so it looks nothing up. Returns the link's target. */
static const struct trace *take_link(struct thread_state *thread, struct link *link)
{
	struct exit *exit = arena_pointer(link->exit);
	const struct trace *target = arena_pointer(link->target);
	thread->pc = target->pc;
	make_up_for_call(thread, exit_trace(exit));
	if (__atomic_load_n(&link->is_live, __ATOMIC_ACQUIRE)) {
		hot_paths_notice(thread, link);
		follow_link(thread, exit, link);
	} else {
		transfer(thread, exit);
	}
	return target;
}

static void resume(struct thread_state *thread, const struct trace *likely_next)
{
	bool is_as_likely = likely_next && likely_next->pc == thread->pc &&
			    likely_next->is_bare == thread->is_bare &&
			    __atomic_load_n(&likely_next->is_valid, __ATOMIC_ACQUIRE);
	const struct trace *trace = is_as_likely ? likely_next : thread_trace(thread);
	while (!bare_leave_dispatcher(thread)) {
		thread_follow_switches(thread);
		trace = thread_trace(thread);
	}
	thread->resumed_r11 = thread->registers[R11];
	if (thread_has_probes(thread))
		models_resume(thread);
	/* Where no code can run, the processor itself raises the right fault. */
	thread->host = trace ? (uint64_t)trace_entry(trace) : thread->pc;
}

void dispatch(struct thread_state *thread)
{
	uint32_t reason = thread->area->exit;
	const struct trace *likely_next = NULL;
	bare_enter_dispatcher(thread);
	if (reason == EXIT_HAS_RETURNED) {
		thread->pc = thread->area->top->return_address;
		frames_close(thread);
	} else if (reason & EXIT_IS_LINK) {
		likely_next = take_link(thread, arena_pointer(reason & ~EXIT_IS_LINK));
	} else if (reason) {
		make_up_for_call(thread, exit_trace(arena_pointer(reason)));
		take_exit(thread, arena_pointer(reason));
	} else if (thread->interruption.trace) {
		make_up_for_call(thread, thread->interruption.trace);
		count_interruption(thread);
	}
	if (thread->is_native) {
		thread->resumed_r11 = thread->registers[R11];
		thread->host = thread->pc;
		return;
	}
	answer_vsyscall(thread);
	if (thread->has_pending_signal)
		signals_deliver(thread);
	resume(thread, likely_next);
}
