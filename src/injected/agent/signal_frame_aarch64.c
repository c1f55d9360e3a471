#include "injected/agent/signal_frame.h"

#include <string.h>

#include "injected/agent/thread.h"

#define FRAME_ALIGNMENT 16
#define FIRST_KEPT_VECTOR 8
#define RECORDS(frame) ((uint64_t)(frame)->context.uc_mcontext.__reserved)
#define RECORDS_SIZE sizeof(((mcontext_t *)NULL)->__reserved)
/* The kernel sets no others for a handler, besides the frame pointer and the return address. */
#define HANDLER_ARGUMENT_COUNT 3

/* The record that says how far the list goes on past the context; or NULL. */
static struct extra_context *find_extra(const struct signal_frame *frame)
{
	for (uint64_t at = 0; at <= RECORDS_SIZE - sizeof(struct extra_context);) {
		struct extra_context *record = (struct extra_context *)(RECORDS(frame) + at);
		if (record->head.magic == EXTRA_MAGIC)
			return record;
		if (!record->head.size || record->head.size % FRAME_ALIGNMENT)
			break;
		at += record->head.size;
	}
	return NULL;
}

/* Where the copy of x29 and x30 lies, with which the frame ends. */
static uint64_t frame_record_of(const struct signal_frame *frame)
{
	const struct extra_context *extra = find_extra(frame);
	uint64_t usual = (uint64_t)(frame + 1);
	return extra && extra->datap + extra->size > usual ? extra->datap + extra->size : usual;
}

static bool may_end_at(uint64_t frame, uint64_t frame_record)
{
	return frame_record - frame - sizeof(struct signal_frame) < SIGNAL_MAX_FRAME_SIZE;
}

/* The kernel passes the context only if it is asked to, but always points x29 at the frame's end.
 */
bool signal_frame_is_kernels(const struct signal_frame *frame, uint64_t x29)
{
	return may_end_at((uint64_t)frame, x29) &&
	       signal_context_is_at(&frame->context, (uint64_t)&frame->context) &&
	       frame_record_of(frame) == x29;
}

int64_t signal_frame_distance_to(const struct signal_frame *frame, uint64_t top)
{
	return (int64_t)(((top - SIGNAL_FRAME_RECORD_SIZE) & -FRAME_ALIGNMENT) -
			 frame_record_of(frame));
}

struct signal_frame *signal_frame_copy(struct signal_frame *frame, int64_t distance)
{
	size_t size = frame_record_of(frame) + SIGNAL_FRAME_RECORD_SIZE - (uint64_t)frame;
	struct signal_frame *copy = memcpy((char *)frame + distance, frame, size);
	struct extra_context *extra = find_extra(copy);
	if (extra)
		extra->datap += distance;
	return copy;
}

void signal_follow_frame(ucontext_t *context, int64_t distance)
{
	mcontext_t *registers = &context->uc_mcontext;
	if (registers->regs[1] == registers->sp) {
		registers->regs[1] += distance;
		registers->regs[2] += distance;
	}
	registers->regs[REGISTER_FP] += distance;
	registers->sp += distance;
}

bool signal_frame_lies_in(uint64_t start, uint64_t end)
{
	for (uint64_t at = (start + FRAME_ALIGNMENT - 1) & -FRAME_ALIGNMENT;
	     at + SIGNAL_MIN_FRAME_SIZE <= end; at += FRAME_ALIGNMENT) {
		const struct signal_frame *frame = (const struct signal_frame *)at;
		if (!signal_context_is_at(&frame->context, (uint64_t)&frame->context))
			continue;
		uint64_t record = frame_record_of(frame);
		if (record <= end - SIGNAL_FRAME_RECORD_SIZE &&
		    !memcmp((const void *)record, &frame->context.uc_mcontext.regs[REGISTER_FP],
			    SIGNAL_FRAME_RECORD_SIZE))
			return true;
	}
	return false;
}

/* Whether the registers are as the kernel has set them for a handler. */
static bool is_at_start_of_handler(const mcontext_t *registers)
{
	const struct signal_frame *below = (const struct signal_frame *)registers->sp;
	const unsigned long long *now = registers->regs;
	if (now[0] - 1 >= NSIG - 1 || !may_end_at(registers->sp, now[REGISTER_FP]) ||
	    !system_can_read_all(registers->sp, sizeof(*below)) ||
	    !signal_frame_is_kernels(below, now[REGISTER_FP]))
		return false;
	const unsigned long long *before = below->context.uc_mcontext.regs;
	size_t first = now[1] == registers->sp && now[2] == (uint64_t)&below->context
			       ? HANDLER_ARGUMENT_COUNT
			       : 1;
	return !memcmp(now + first, before + first, (REGISTER_FP - first) * sizeof(*now));
}

const ucontext_t *signal_interrupted_context(const ucontext_t *context)
{
	while (is_at_start_of_handler(&context->uc_mcontext))
		context = &((const struct signal_frame *)SIGNAL_SP(context))->context;
	return context;
}

static bool is_system_call(uint64_t address)
{
	return !(address % CODE_SYSTEM_CALL_SIZE) && system_can_read(address) &&
	       code_is_system_call((const uint8_t *)address);
}

/* No register shows it. */
bool signal_follows_system_call(const ucontext_t *context)
{
	return is_system_call(SIGNAL_PC(context) - CODE_SYSTEM_CALL_SIZE);
}

long signal_system_call_result(const ucontext_t *context)
{
	return (long)context->uc_mcontext.regs[0];
}

/* The result has replaced the argument that said how the mask was to change. */
bool signal_follows_unblocking(const ucontext_t *context)
{
	const unsigned long long *registers = context->uc_mcontext.regs;
	return registers[REGISTER_X8] == SYS_rt_sigprocmask && !registers[0] && registers[1] &&
	       signal_follows_system_call(context);
}

void signal_expect_system_call(long number, long first, long second)
{
	local.expected_wait =
		(struct expected_wait){ .number = number, .first = first, .second = second };
}

/*
 * Its first argument is known only if it came through a hook. Any other wait ends with EINTR, as it
 * may for a signal that is not the program's concern.
 */
void signal_restart_wait(ucontext_t *context)
{
	unsigned long long *registers = context->uc_mcontext.regs;
	struct expected_wait wait = local.expected_wait;
	if (!AGENT_IS_PRELOADED || !range_holds(places.libc, SIGNAL_PC(context)) ||
	    (long)registers[REGISTER_X8] != wait.number || (int)registers[1] != (int)wait.second)
		return;
	registers[0] = wait.first;
	SIGNAL_PC(context) -= CODE_SYSTEM_CALL_SIZE;
}

void signal_describe_asker(const ucontext_t *context, struct agent_asker *asker)
{
	const mcontext_t *registers = &context->uc_mcontext;
	const struct fpsimd_context *vectors = (const struct fpsimd_context *)registers->__reserved;
	asker->sp = registers->sp;
	asker->pc = registers->pc;
	/* A call that is to be restarted has been wound back. */
	asker->is_in_system_call =
		signal_follows_system_call(context) || is_system_call(registers->pc);
	asker->registers = (struct link_range){ .start = (uint64_t)registers->regs,
						.end = (uint64_t)&registers->pc };
	asker->vectors = (struct link_range){ .start = (uint64_t)vectors->vregs,
					      .end = (uint64_t)(vectors + 1) };
	asker->kept_vectors = (struct link_range){
		.start = (uint64_t)&vectors->vregs[FIRST_KEPT_VECTOR],
		.end = (uint64_t)&vectors->vregs[FIRST_KEPT_VECTOR + SYSTEM_KEPT_VECTORS]
	};
}

uint32_t signal_current_cpu(void)
{
	uint32_t cpu = TICK_UNKNOWN_CPU;
	system_call(getcpu, &cpu);
	return cpu;
}
