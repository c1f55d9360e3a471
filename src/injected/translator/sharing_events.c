/* The calls of functions and of the kernel that bear on sharing.h. */
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "injected/translator/frames.h"
#include "injected/translator/sharing.h"

/* Makes a word of a pipe or its kin. No address has this bit. */
#define CHANNEL (UINT64_C(1) << 63)

static struct block_description describe_block(const struct thread_state *thread,
					       enum block_kind kind, uint64_t size)
{
	struct block_description block = { .size = size,
					   .kind = kind,
					   .tid = thread->sharing->tid };
	frames_list_callers(thread, block.callers, NULL, SHARING_CALLERS);
	return block;
}

static void enter_allocator(struct thread_state *thread, enum function_role role,
			    const struct probed_registers *registers)
{
	struct sharing *sharing = thread->sharing;
	sharing->is_on = false;
	if (role == FUNCTION_FREES || role == FUNCTION_RESIZES)
		blocks_remove(&sharing->spares, registers->rdi);
	if (role == FUNCTION_FREES)
		return;
	uint64_t size = role == FUNCTION_ALLOCATES		? registers->rdi
			: role == FUNCTION_ALLOCATES_ARRAY	? registers->rdi * registers->rsi
			: role == FUNCTION_ALLOCATES_INDIRECTLY ? registers->rdx
								: registers->rsi;
	sharing->call.block = describe_block(thread, BLOCK_OF_HEAP, size);
}

void sharing_enter_function(struct thread_state *thread, enum function_role role,
			    const struct probed_registers *registers, uint64_t now)
{
	struct sharing *sharing = thread->sharing;
	bool is_nested = sharing->call_sp != UINT64_MAX && registers->sp <= sharing->call_sp;
	if (is_nested || (sharing->segment.lane == NO_LANE && role >= FUNCTION_POSTS))
		return;
	sharing->is_on = sharing->has_company;
	sharing->call_sp = registers->sp;
	sharing->call.role = role;
	sharing->call.argument = registers->rdi;
	if (role < FUNCTION_POSTS) {
		enter_allocator(thread, role, registers);
	} else if (role == FUNCTION_POSTS && registers->rdi != sharing->last_semaphore) {
		/* One that is posted by the thread that took it serves as a lock. */
		sharing_release(sharing, registers->rdi, now);
	} else if (role == FUNCTION_MEETS && sharing->has_company) {
		sharing->clock.times[sharing->segment.lane] = now;
		sharing->call.round =
			order_reach_barrier(registers->rdi, &sharing->clock, sharing->segment.lane);
		sharing_cut(sharing);
	}
}

void sharing_leave_function(struct sharing *sharing, const struct probed_registers *registers)
{
	struct followed_call *call = &sharing->call;
	/* An exception or a longjmp may have left the call long ago. */
	bool has_returned = registers->sp == sharing->call_sp;
	bool has_succeeded = !(uint32_t)registers->rax;
	sharing->call_sp = UINT64_MAX;
	sharing->is_on = sharing->has_company;
	if (!has_returned)
		return;
	if (call->role == FUNCTION_ALLOCATES_INDIRECTLY) {
		call->block.start = has_succeeded ? *(const uint64_t *)call->argument : 0;
		sharing_add_block(sharing, &call->block);
	} else if (call->role < FUNCTION_FREES) {
		call->block.start = registers->rax;
		sharing_add_block(sharing, &call->block);
	} else if (call->role == FUNCTION_AWAITS && has_succeeded) {
		sharing->last_semaphore = call->argument;
		sharing_acquire(sharing, call->argument);
	} else if (call->role == FUNCTION_MEETS && sharing->has_company &&
		   order_leave_barrier(call->argument, call->round, &sharing->clock,
				       sharing->segment.lane)) {
		sharing_cut(sharing);
	}
}

/* The two ends of a pair of sockets have nothing in common, so all sockets are one channel. */
static uint64_t channel_of(long fd)
{
	struct stat status;
	if (system_call(fstat, fd, &status) < 0)
		return 0;
	if (S_ISFIFO(status.st_mode))
		return CHANNEL | status.st_ino << 2 | 1;
	if (S_ISSOCK(status.st_mode))
		return CHANNEL;
	bool is_anonymous = !(status.st_mode & S_IFMT); /* as an eventfd is */
	return is_anonymous ? CHANNEL | (uint64_t)fd << 2 | 2 : 0;
}

/* Whether a lock is free is a matter of chance. By custom, its waiters expect the value 2. */
static bool waits_for_event(long number, const long arguments[6])
{
	if (number != SYS_futex)
		return number == SYS_sched_yield || number == SYS_nanosleep ||
		       number == SYS_clock_nanosleep;
	long operation = arguments[1] & FUTEX_CMD_MASK;
	/* Those that are woken may do a whole round before the waker goes on. */
	if (operation == FUTEX_WAKE)
		return (int)arguments[2] > 1;
	return (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET) &&
	       (uint32_t)arguments[2] != 2;
}

void sharing_enter_call(struct thread_state *thread, long number, const long arguments[6])
{
	struct sharing *sharing = thread->sharing;
	if (!sharing)
		return;
	if (waits_for_event(number, arguments))
		thread->area->clock += SHARING_PAUSE;
	if (number == SYS_munmap || number == SYS_mremap)
		blocks_remove(&sharing->spares, arguments[0]);
	bool sends = number == SYS_write || number == SYS_writev || number == SYS_sendto ||
		     number == SYS_sendmsg;
	uint64_t channel = sends && sharing->has_company ? channel_of(arguments[0]) : 0;
	if (channel)
		sharing_release(sharing, channel, thread->area->clock);
}

void sharing_leave_call(struct thread_state *thread, long number, const long arguments[6],
			long result)
{
	struct sharing *sharing = thread->sharing;
	if (!sharing || result <= 0)
		return;
	bool maps = (number == SYS_mmap && arguments[3] & MAP_ANONYMOUS &&
		     !(arguments[3] & MAP_FIXED)) ||
		    number == SYS_mremap;
	if (maps && sharing->call_sp == UINT64_MAX) {
		struct block_description block = describe_block(
			thread, BLOCK_OF_MAPPING, arguments[number == SYS_mremap ? 2 : 1]);
		block.start = result;
		sharing_add_block(sharing, &block);
	}
	bool receives = number == SYS_read || number == SYS_readv || number == SYS_recvfrom ||
			number == SYS_recvmsg;
	uint64_t channel = receives && sharing->has_company ? channel_of(arguments[0]) : 0;
	if (channel)
		sharing_acquire(sharing, channel);
}
