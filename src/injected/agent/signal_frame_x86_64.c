#include "injected/agent/signal_frame.h"

#include <poll.h>
#include <string.h>

/* Programs are loaded above this, and descriptors and counts lie below it. */
#define LOWEST_POINTER 0x400000

/* The kernel passes the context to every handler. */
bool signal_frame_is_kernels(const struct signal_frame *frame, uint64_t rdx)
{
	return rdx == (uint64_t)&frame->context;
}

static size_t vector_size(const struct signal_frame *frame)
{
	const char *end = (const char *)(frame->context.uc_mcontext.fpregs + 1);
	const struct _fpx_sw_bytes *layout = (const struct _fpx_sw_bytes *)end - 1;
	return layout->magic1 == FP_XSTATE_MAGIC1 ? layout->extended_size : sizeof(struct _fpstate);
}

int64_t signal_frame_distance_to(const struct signal_frame *frame, uint64_t top)
{
	uint64_t vectors = (top - vector_size(frame)) & -SIGNAL_VECTOR_ALIGNMENT;
	return (int64_t)(vectors - (uint64_t)frame->context.uc_mcontext.fpregs);
}

struct signal_frame *signal_frame_copy(struct signal_frame *frame, int64_t distance)
{
	char *vectors = (char *)frame->context.uc_mcontext.fpregs;
	struct signal_frame *copy = memcpy((char *)frame + distance, frame,
					   vectors + vector_size(frame) - (char *)frame);
	copy->context.uc_mcontext.fpregs = (fpregset_t)(vectors + distance);
	return copy;
}

void signal_follow_frame(ucontext_t *context, int64_t distance)
{
	greg_t *registers = context->uc_mcontext.gregs;
	registers[REG_RSP] += distance;
	registers[REG_RSI] += distance;
	registers[REG_RDX] += distance;
}

bool signal_frame_lies_in(uint64_t start, uint64_t end)
{
	uint64_t vectors = (start + SIGNAL_VECTORS_OFFSET + SIGNAL_VECTOR_ALIGNMENT - 1) &
			   -SIGNAL_VECTOR_ALIGNMENT;
	for (; vectors + sizeof(struct _fpstate) <= end; vectors += SIGNAL_VECTOR_ALIGNMENT) {
		const struct signal_frame *frame = (const void *)(vectors - SIGNAL_VECTORS_OFFSET);
		if ((uint64_t)frame->context.uc_mcontext.fpregs != vectors ||
		    frame->context.uc_link)
			continue;
		size_t size = vector_size(frame);
		if (size > sizeof(struct _fpstate) && size <= end - vectors &&
		    *(const uint32_t *)(vectors + size - FP_XSTATE_MAGIC2_SIZE) == FP_XSTATE_MAGIC2)
			return true;
	}
	return false;
}

/* The instruction leaves its return address in rcx. */
bool signal_follows_system_call(const ucontext_t *context)
{
	return context->uc_mcontext.gregs[REG_RCX] == context->uc_mcontext.gregs[REG_RIP];
}

const ucontext_t *signal_interrupted_context(const ucontext_t *context)
{
	for (;;) {
		const greg_t *registers = context->uc_mcontext.gregs;
		greg_t below = registers[REG_RSP] + (greg_t)offsetof(struct signal_frame, context);
		if (registers[REG_RAX] || registers[REG_RDX] != below ||
		    registers[REG_RSI] != below + SIGNAL_CONTEXT_SIZE ||
		    (uint64_t)registers[REG_RDI] - 1 >= NSIG - 1)
			return context;
		context = (const ucontext_t *)below;
	}
}

long signal_system_call_result(const ucontext_t *context)
{
	return context->uc_mcontext.gregs[REG_RAX];
}

bool signal_follows_unblocking(const ucontext_t *context)
{
	const greg_t *registers = context->uc_mcontext.gregs;
	int how = (int)registers[REG_RDI];
	return signal_follows_system_call(context) && !registers[REG_RAX] &&
	       (how == SIG_UNBLOCK || how == SIG_SETMASK) && registers[REG_RSI] &&
	       (uint64_t)registers[REG_R10] == SIGNAL_SET_SIZE;
}

static bool is_pointer(greg_t value)
{
	return value >= LOWEST_POINTER;
}

/* Read as a mask, its `events` would be the signals from ours on, and `revents` the last ones. */
static bool looks_like_poll(const struct pollfd *first)
{
	return first->events && !first->revents;
}

/* The kernel does not say which of these calls it was, but their arguments tell them apart. */
static long identify_wait(const greg_t *registers)
{
	const greg_t set_size = SIGNAL_SET_SIZE;
	greg_t first = registers[REG_RDI];
	greg_t second = registers[REG_RSI];
	greg_t fourth = registers[REG_R10];
	bool fits_poll = is_pointer(fourth) && registers[REG_R8] == set_size;
	if (is_pointer(first) && second == set_size)
		return fits_poll && looks_like_poll((void *)first) ? SYS_ppoll : SYS_rt_sigsuspend;
	if (fits_poll)
		return SYS_ppoll;
	if (is_pointer(first))
		return SYS_io_pgetevents;
	if (is_pointer(registers[REG_R9]))
		return SYS_pselect6;
	if (!is_pointer(second))
		return SYS_io_uring_enter;
	/* With a timeout of 0 milliseconds, no signal would have ended it. */
	return !fourth || (is_pointer(fourth) && system_can_read(fourth)) ? SYS_epoll_pwait2
									  : SYS_epoll_pwait;
}

/* The registers still hold all the arguments afterwards. */
void signal_expect_system_call(long number, long first, long second)
{
}

void signal_restart_wait(ucontext_t *context)
{
	greg_t *registers = context->uc_mcontext.gregs;
	registers[REG_RAX] = identify_wait(registers);
	registers[REG_RIP] -= CODE_SYSTEM_CALL_SIZE;
}

void signal_describe_asker(const ucontext_t *context, struct agent_asker *asker)
{
	const greg_t *registers = context->uc_mcontext.gregs;
	uint64_t vectors = (uint64_t)context->uc_mcontext.fpregs;
	asker->sp = registers[REG_RSP];
	asker->pc = registers[REG_RIP];
	/* A call that is to be restarted has been wound back. */
	asker->is_in_system_call = signal_follows_system_call(context) ||
				   registers[REG_RCX] == registers[REG_RIP] + CODE_SYSTEM_CALL_SIZE;
	asker->registers = (struct link_range){ .start = (uint64_t)registers,
						.end = (uint64_t)&registers[REG_RIP] };
	asker->vectors =
		(struct link_range){ .start = vectors,
				     .end = vectors + vector_size(signal_frame_around(context)) };
}

/* The kernel keeps it in the limit of a segment, where the vDSO reads it too. */
uint32_t signal_current_cpu(void)
{
	uint32_t limit = 0;
	__asm__ volatile("lsl %1, %0" : "+r"(limit) : "r"(0x7b) : "cc");
	return limit & 0xfff;
}
