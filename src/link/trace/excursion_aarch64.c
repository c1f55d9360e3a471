/*
 * Three things make the way back longer than on x86-64.
 *
 * - Once the thread has left, the kernel no longer knows that a handler is to end its interrupted
 *   call. So signals are held back, and at the end of our last call the thread is given the result
 *   with which its own asked to be started again. The kernel winds that back with our last first
 *   argument, which is therefore the thread's own.
 * - A system call discards the scalable vectors, so they are kept.
 * - No jump reaches far without a register. A thread that is in a call can spare x17.
 *
 * Should we die, any other thread with such vectors or far to go gets back by rt_sigreturn(), from
 * a frame that we put below its stack pointer. A small stack may end there, and another begin, so
 * no thread may run until those bytes are put back.
 *
 * While a thread is stopped at a system call, x7 is not its own and cannot be set. We never change
 * it, and keep no registers that were read at such a stop.
 */
#include "link/trace/excursion.h"

#include <asm/ptrace.h>
#include <elf.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "injected/agent/signal_layout.h"
#include "link/trace/spare_code.h"
#include "os/proc_files.h"

#define STREAMING_VECTORS 0x40b /* NT_ARM_SSVE */
#define PENDING_BRANCH_TYPE (3 << 10)
#define STACK_ALIGNMENT 16
#define CHANGED_REGISTERS 7
#define UNMASKING_SIZE 40

/* A fault that is held back kills, and the callers count on a tick to come. */
#define NEVER_HELD                                                                  \
	(TICK_BIT | SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | \
	 SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS))

/* Fails unless the vectors of this set are in use at their full length. */
static bool read_vector_header(const struct tracee *thread, long type,
			       struct user_sve_header *header)
{
	return tracee_read_set(thread, type, header, sizeof(*header)) == sizeof(*header) &&
	       (header->flags & SVE_PT_REGS_MASK) == SVE_PT_REGS_SVE &&
	       header->size > sizeof(*header);
}

const char *excursion_obstacle(const struct tracee *thread)
{
	struct user_sve_header header;
	if (!tracee_sp(thread))
		return "it is a 32-bit program, and the agent is for AArch64";
	return read_vector_header(thread, STREAMING_VECTORS, &header)
		       ? "it is in the processor's streaming mode, which a system call would end"
		       : NULL;
}

/* What is left of their timeouts is kept only if the kernel turns them into restart_syscall(). */
bool excursion_needs_restart(const struct tracee *thread)
{
	long number = tracee_restarted_call(thread);
	return number == SYS_nanosleep || number == SYS_clock_nanosleep ||
	       (number == SYS_futex && thread->registers.regs[3]);
}

bool excursion_needs_all_stopped(void)
{
	return true;
}

static void keep_vectors(struct excursion *excursion)
{
	const struct tracee *thread = excursion->thread;
	struct user_sve_header header;
	if (!read_vector_header(thread, NT_ARM_SVE, &header))
		return;
	excursion->vectors = g_byte_array_set_size(g_byte_array_new(), header.size);
	tracee_read_set(thread, NT_ARM_SVE, excursion->vectors->data, header.size);
}

void excursion_begin(struct excursion *excursion, const struct filters *seccomp)
{
	const struct tracee *thread = excursion->thread;
	const long unmasking[6] = { SIG_SETMASK, 1 << 20, 0, SIGNAL_SET_SIZE };
	if (!thread->restart) {
		keep_vectors(excursion);
		return;
	}
	excursion->holds_signals =
		filters_allow_at(seccomp, SYS_rt_sigprocmask, unmasking, 0) &&
		!ptrace(PTRACE_GETSIGMASK, thread->tid, SIGNAL_SET_SIZE, &excursion->signal_mask);
}

static void add_unmasking(struct machine_code *code, uint64_t mask)
{
	code_jump(code, code_here(code) + CODE_ALIGNMENT + sizeof(mask));
	code_load_address(code, 1, code_add_word(code, mask));
	code_load(code, 0, SIG_SETMASK);
	code_load(code, 2, 0);
	code_load(code, 3, SIGNAL_SET_SIZE);
	code_load(code, CODE_NUMBER, SYS_rt_sigprocmask);
	code_add_instruction(code, CODE_SYSTEM_CALL);
}

/* Returns where the records end, or NULL if they do not fit. */
static uint8_t *add_vector_records(const struct excursion *excursion, mcontext_t *machine)
{
	struct user_fpsimd_struct state = { 0 };
	tracee_read_set(excursion->thread, NT_PRFPREG, &state, sizeof(state));
	struct fpsimd_context plain = { .head = { .magic = FPSIMD_MAGIC, .size = sizeof(plain) },
					.fpsr = state.fpsr,
					.fpcr = state.fpcr };
	memcpy(plain.vregs, state.vregs, sizeof(plain.vregs));
	uint8_t *end = mempcpy(machine->__reserved, &plain, sizeof(plain));
	if (!excursion->vectors)
		return end;
	const struct user_sve_header *header = (const void *)excursion->vectors->data;
	size_t quadwords = sve_vq_from_vl(header->vl);
	size_t size = (SVE_SIG_CONTEXT_SIZE(quadwords) + STACK_ALIGNMENT - 1) & -STACK_ALIGNMENT;
	if (sizeof(plain) + size + STACK_ALIGNMENT > sizeof(machine->__reserved))
		return NULL;
	struct sve_context scalable = { .head = { .magic = SVE_MAGIC, .size = size },
					.vl = header->vl };
	memcpy(end, &scalable, sizeof(scalable));
	memcpy(end + SVE_SIG_REGS_OFFSET, excursion->vectors->data + SVE_PT_REGS_OFFSET,
	       SVE_SIG_REGS_SIZE(quadwords));
	return end + size;
}

static bool put_frame(struct excursion *excursion)
{
	const struct tracee *thread = excursion->thread;
	/* The kernel passes over a signal stack that makes no sense, and keeps the present one. */
	struct signal_frame frame = { .context.uc_stack.ss_flags = -1 };
	mcontext_t *machine = &frame.context.uc_mcontext;
	memcpy(machine->regs, thread->registers.regs, sizeof(machine->regs));
	machine->sp = thread->registers.sp;
	machine->pc = thread->registers.pc;
	machine->pstate = thread->registers.pstate;
	const uint8_t *end = add_vector_records(excursion, machine);
	if (!end ||
	    ptrace(PTRACE_GETSIGMASK, thread->tid, SIGNAL_SET_SIZE, &frame.context.uc_sigmask))
		return false;
	/* Zeros end the records. */
	size_t size = end + STACK_ALIGNMENT - (const uint8_t *)&frame;
	uint64_t place = (tracee_sp(thread) - CODE_RED_ZONE - size) & -STACK_ALIGNMENT;
	/* The kernel wants a frame of full size to end within the addresses, whatever their width.
	 */
	place = MIN(place, (place | UINT32_MAX) + 1 - sizeof(frame));
	excursion->covered = g_byte_array_set_size(g_byte_array_new(), size);
	if (!proc_files_read_memory(thread->tid, place, excursion->covered->data, size) ||
	    !proc_files_write_memory(thread->tid, place, &frame, size))
		return false;
	excursion->frame = place;
	return true;
}

bool excursion_make_code(struct excursion *excursion, struct machine_code *code)
{
	static const uint8_t changed[CHANGED_REGISTERS] = { 0, 1, 2, 3, 4, 5, CODE_NUMBER };
	const struct tracee *thread = excursion->thread;
	code_add_instruction(code, CODE_SYSTEM_CALL);
	if (excursion->vectors || (!spare_code_is_near(code->address, tracee_pc(thread)) &&
				   tracee_restarted_call(thread) < 0)) {
		code_load(code, CODE_NUMBER, SYS_rt_sigreturn);
		code_add_instruction(code, CODE_SYSTEM_CALL);
		return put_frame(excursion);
	}
	if (excursion->holds_signals)
		add_unmasking(code, excursion->signal_mask);
	for (size_t i = 0; i < CHANGED_REGISTERS; i++)
		code_load(code, changed[i], thread->registers.regs[changed[i]]);
	code_jump_anywhere(code, tracee_pc(thread));
	return true;
}

size_t excursion_code_size(const struct excursion *excursion)
{
	return CODE_SYSTEM_CALL_SIZE + UNMASKING_SIZE + CHANGED_REGISTERS * CODE_LOAD_MAX_SIZE +
	       CODE_JUMP_MAX_SIZE;
}

uint64_t excursion_home(const struct excursion *excursion)
{
	return tracee_pc(excursion->thread);
}

static void set_signal_mask(const struct excursion *excursion, uint64_t mask)
{
	if (excursion->holds_signals)
		ptrace(PTRACE_SETSIGMASK, excursion->thread->tid, SIGNAL_SET_SIZE, &mask);
}

/* Here and below, the mask is ours only while the thread is on its way to code that restores it. */
void excursion_set_call(struct excursion *excursion, uint64_t place, long number,
			const long arguments[6])
{
	struct tracee away = *excursion->thread;
	away.registers.regs[CODE_NUMBER] = number;
	for (int index = 0; index < 6; index++)
		*tracee_argument(&away, index) = arguments[index];
	/* It may have been stopped between an indirect branch and the landing pad. */
	away.registers.pstate &= ~PENDING_BRANCH_TYPE;
	away.registers.sp = excursion->frame ?: away.registers.sp;
	excursion->last_first_argument = arguments[0];
	/* Or the kernel would take the first argument for the last call's result. */
	tracee_set_call(&away, -1);
	if (tracee_go_to(&away, place))
		set_signal_mask(excursion, excursion->signal_mask | ~NEVER_HELD);
}

bool excursion_end(struct excursion *excursion, bool is_at_end_of_call)
{
	struct tracee back = *excursion->thread;
	set_signal_mask(excursion, excursion->signal_mask);
	if (excursion->vectors)
		tracee_write_set(&back, NT_ARM_SVE, excursion->vectors->data,
				 excursion->vectors->len);
	if (back.restart && is_at_end_of_call &&
	    excursion->last_first_argument == back.registers.regs[0]) {
		back.registers.regs[0] = -(long)back.restart;
		back.registers.pc += CODE_SYSTEM_CALL_SIZE;
	} else {
		tracee_set_call(&back, -1);
	}
	return tracee_store_registers(&back) &&
	       (!excursion->frame ||
		proc_files_write_memory(back.tid, excursion->frame, excursion->covered->data,
					excursion->covered->len));
}
