/*
 * Three things make the way back longer than on x86-64.
 *
 * - Once the thread has left, the kernel no longer knows that a handler is to end its interrupted
 *   call. So signals are held back, and at the end of our last call the thread is given the result
 *   with which its own asked to be started again. The kernel winds that back with our last first
 *   argument, which is therefore the thread's own.
 * - A system call discards the scalable vectors, so they are kept, and also copied to the stack for
 *   the case that we die.
 * - No jump reaches far without a register. If there is no room for our instructions near the
 *   thread, and we die while it is there, it loses x17, which linkers may overwrite at any call.
 *
 * While a thread is stopped at a system call, x7 is not its own and cannot be set. We never change
 * it, and keep no registers that were read at such a stop.
 */
#include "link/trace/excursion.h"

#include <asm/ptrace.h>
#include <elf.h>
#include <sys/syscall.h>

#include "injected/agent/signal_layout.h"
#include "os/proc_files.h"

#define STREAMING_VECTORS 0x40b /* NT_ARM_SSVE */
#define PENDING_BRANCH_TYPE (3 << 10)
#define STACK_ALIGNMENT 16
#define CHANGED_REGISTERS 7
#define UNMASKING_SIZE 40
#define VECTOR_LOADING_SIZE (51 * 4 + 2 * CODE_LOAD_MAX_SIZE)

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

static size_t vector_length(const struct excursion *excursion)
{
	return ((const struct user_sve_header *)excursion->vectors->data)->vl;
}

static void keep_vectors(struct excursion *excursion, pid_t pid)
{
	const struct tracee *thread = excursion->thread;
	struct user_sve_header header;
	if (!read_vector_header(thread, NT_ARM_SVE, &header))
		return;
	excursion->vectors = g_byte_array_set_size(g_byte_array_new(), header.size);
	tracee_read_set(thread, NT_ARM_SVE, excursion->vectors->data, header.size);
	size_t size = header.size - SVE_PT_REGS_OFFSET;
	uint64_t place = (tracee_sp(thread) - CODE_RED_ZONE - size) & -STACK_ALIGNMENT;
	if (proc_files_write_memory(pid, place, excursion->vectors->data + SVE_PT_REGS_OFFSET,
				    size))
		excursion->vectors_place = place;
}

void excursion_begin(struct excursion *excursion, pid_t pid, const struct filters *seccomp)
{
	const struct tracee *thread = excursion->thread;
	const long unmasking[6] = { SIG_SETMASK, 1 << 20, 0, SIGNAL_SET_SIZE };
	if (!thread->restart) {
		keep_vectors(excursion, pid);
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

/* ldr NAME, [x0, #index, mul vl] */
static void load_scalable(struct machine_code *code, bool is_vector, unsigned name, int index)
{
	code_add_instruction(code, 0x85800000 | (index >> 3 & 0x3f) << 16 | is_vector << 14 |
					   (index & 7) << 10 | name);
}

/* The predicates follow the vectors, and the register of first faults follows them. */
static void add_vector_loading(struct machine_code *code, const struct excursion *excursion)
{
	code_load(code, 0, excursion->vectors_place + SVE_NUM_ZREGS * vector_length(excursion));
	for (int i = 0; i < SVE_NUM_ZREGS; i++)
		load_scalable(code, true, i, i - SVE_NUM_ZREGS);
	load_scalable(code, false, 0, SVE_NUM_PREGS);
	code_add_instruction(code, 0x25289000); /* wrffr p0.b */
	for (int i = 0; i < SVE_NUM_PREGS; i++)
		load_scalable(code, false, i, i);
	code_load(code, 0, tracee_sp(excursion->thread));
	code_add_instruction(code, 0x9100001f); /* mov sp, x0 */
}

struct machine_code excursion_code(const struct excursion *excursion, uint64_t place)
{
	static const uint8_t changed[CHANGED_REGISTERS] = { 0, 1, 2, 3, 4, 5, CODE_NUMBER };
	const struct user_regs_struct *to = &excursion->thread->registers;
	struct machine_code code = { .address = place };
	code_add_instruction(&code, CODE_SYSTEM_CALL);
	if (excursion->holds_signals)
		add_unmasking(&code, excursion->signal_mask);
	if (excursion->vectors_place)
		add_vector_loading(&code, excursion);
	for (size_t i = 0; i < CHANGED_REGISTERS; i++)
		code_load(&code, changed[i], to->regs[changed[i]]);
	code_jump_anywhere(&code, to->pc);
	return code;
}

size_t excursion_code_size(const struct excursion *excursion)
{
	return CODE_SYSTEM_CALL_SIZE +
	       (excursion->vectors_place ? VECTOR_LOADING_SIZE : UNMASKING_SIZE) +
	       CHANGED_REGISTERS * CODE_LOAD_MAX_SIZE + CODE_JUMP_MAX_SIZE;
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
	away.registers.sp = excursion->vectors_place ?: away.registers.sp;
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
	return tracee_store_registers(&back);
}
