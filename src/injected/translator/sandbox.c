#include "injected/translator/sandbox.h"

#include <asm/prctl.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "injected/shared/confinement.h"
#include "injected/translator/cpu_x86_64.h"
#include "injected/translator/recorder.h"
#include "injected/translator/switch.h"

#define ADDRESS_LOW offsetof(struct seccomp_data, instruction_pointer)
#define ADDRESS_HIGH (ADDRESS_LOW + sizeof(uint32_t))
#define LOAD_WORD (BPF_LD | BPF_W | BPF_ABS)
/* In an unused field of a prefix's first instruction. */
#define PREFIX_MARK 0x74
#define PREFIX_LENGTH 10
#define VERDICT_ARGUMENT 5

static bool all_threads_have_address_filter;

/* `program` is NULL for the strict mode. */
static bool allows(const struct sock_fprog *program, long number, const long arguments[6])
{
	return program &&
	       filters_is_consent(filters_judge(program->filter, program->len, number, arguments,
						(uint64_t)switch_system_call_done));
}

#define ALLOWS(program, name, ...) allows(program, SYS_##name, (const long[6]){ __VA_ARGS__ })

static bool allows_translation(const struct sock_fprog *program)
{
	long address = (long)&recorder;
	return ALLOWS(program, futex, address, FUTEX_WAIT_PRIVATE, 1, address) &&
	       ALLOWS(program, futex, address, FUTEX_WAKE_PRIVATE, 1) &&
	       ALLOWS(program, futex, address, FUTEX_WAIT, 1, address) &&
	       ALLOWS(program, futex, address, FUTEX_WAKE, 1) &&
	       ALLOWS(program, mmap, address, PAGE_SIZE, PROT_READ | PROT_WRITE,
		      MAP_PRIVATE | MAP_ANONYMOUS, -1) &&
	       ALLOWS(program, munmap, address, PAGE_SIZE) &&
	       ALLOWS(program, rt_sigprocmask, SIG_SETMASK, address, 0, sizeof(uint64_t)) &&
	       (cpu_can_write_bases() || ALLOWS(program, arch_prctl, ARCH_SET_GS, address));
}

/* A verdict that leaves the call to another process needs the call as the program made it. */
static bool needs_prefix(const struct sock_fprog *program)
{
	bool reads_address = false;
	for (size_t i = 0; program && i < program->len; i++) {
		struct sock_filter instruction = program->filter[i];
		uint32_t action = instruction.k & SECCOMP_RET_ACTION_FULL;
		if (instruction.code == (BPF_RET | BPF_K) &&
		    (action == SECCOMP_RET_TRACE || action == SECCOMP_RET_USER_NOTIF))
			return false;
		reads_address |= instruction.code == LOAD_WORD &&
				 (instruction.k == ADDRESS_LOW || instruction.k == ADDRESS_HIGH);
	}
	return reads_address && program->len <= BPF_MAXINSNS - PREFIX_LENGTH;
}

static const struct sock_fprog *program_of(long number, const long arguments[6])
{
	return confinement_is_strict(number, arguments) ? NULL
							: (const struct sock_fprog *)arguments[2];
}

static bool is_for_all_threads(long number, const long arguments[6])
{
	return number == SYS_seccomp && arguments[1] & SECCOMP_FILTER_FLAG_TSYNC;
}

bool sandbox_ends_translation(struct thread_state *thread, long number, const long arguments[6])
{
	const struct sock_fprog *program = program_of(number, arguments);
	if (thread->has_pending_signal || needs_prefix(program) || allows_translation(program))
		return false;
	recorder_report_loss(
		"its seccomp filter forbids system calls that counting needs, so what it did from then on is missing",
		0);
	/* The kernel does not know the heap of a reproducible run. */
	if ((recorder.settings.cpu_level && ALLOWS(program, brk, 0)) ||
	    !thread_end_translation(thread))
		return false;
	/* The others stay translated, and must do without those calls. */
	if (is_for_all_threads(number, arguments))
		filters_add(program->filter, program->len);
	return true;
}

/*
 * We judge each of the program's calls by its true address first. So the kernel is to let a call
 * from our code pass, apart from that in switch_refuse(), which brings the verdict along.
 */
static void write_prefix(struct sock_filter *prefix)
{
	extern const char __executable_start[], etext[]; // NOLINT(bugprone-reserved-identifier)
	uint64_t start = (uint64_t)__executable_start, refusal = (uint64_t)switch_refuse_done;
	const struct sock_filter instructions[PREFIX_LENGTH] = {
		{ .code = LOAD_WORD, .jt = PREFIX_MARK, .k = ADDRESS_HIGH },
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, refusal >> 32, 0, 7),
		BPF_STMT(LOAD_WORD, ADDRESS_LOW),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)refusal, 0, 2),
		BPF_STMT(LOAD_WORD, offsetof(struct seccomp_data, args[VERDICT_ARGUMENT])),
		BPF_STMT(BPF_RET | BPF_A, 0),
		BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, (uint32_t)start, 0, 2),
		BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, (uint32_t)(uint64_t)etext, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_LD | BPF_IMM, 0),
	};
	memcpy(prefix, instructions, sizeof(instructions));
}

static bool has_prefix(const struct sock_filter *program, uint32_t length)
{
	return length > PREFIX_LENGTH && program->code == LOAD_WORD && program->jt == PREFIX_MARK;
}

long sandbox_add_filter(struct thread_state *thread, long number, const long arguments[6])
{
	const struct sock_fprog *program = program_of(number, arguments);
	if (!needs_prefix(program))
		return confinement_add_filter(number, arguments, NULL);
	struct sock_filter instructions[BPF_MAXINSNS];
	write_prefix(instructions);
	memcpy(instructions + PREFIX_LENGTH, program->filter, program->len * sizeof(*instructions));
	struct sock_fprog prefixed = { program->len + PREFIX_LENGTH, instructions };
	bool had_filter = all_threads_have_address_filter;
	all_threads_have_address_filter |= is_for_all_threads(number, arguments);
	long result = confinement_add_filter(
		number, (const long[6]){ arguments[0], arguments[1], (long)&prefixed }, NULL);
	if (result < 0)
		all_threads_have_address_filter = had_filter;
	else
		thread->has_address_filter = true;
	return result;
}

void sandbox_start(void)
{
	for (uint32_t at = 0; at < filters.length; at += 1 + filters.instructions[at].k)
		all_threads_have_address_filter |=
			has_prefix(filters.instructions + at + 1, filters.instructions[at].k);
}

bool sandbox_refuses(const struct thread_state *thread, long number, const long arguments[6],
		     long *result)
{
	if (likely(!thread->has_address_filter && !all_threads_have_address_filter))
		return false;
	uint32_t verdict = SECCOMP_RET_ALLOW;
	for (uint32_t at = 0; at < filters.length; at += 1 + filters.instructions[at].k) {
		const struct sock_filter *program = filters.instructions + at + 1;
		uint32_t length = filters.instructions[at].k;
		uint32_t next =
			has_prefix(program, length)
				? filters_judge(program + PREFIX_LENGTH, length - PREFIX_LENGTH,
						number, arguments, thread->pc)
				: SECCOMP_RET_ALLOW;
		/* As in the kernel, the lowest action wins, and of equal ones the latest. */
		if ((int32_t)(next & SECCOMP_RET_ACTION_FULL) <=
		    (int32_t)(verdict & SECCOMP_RET_ACTION_FULL))
			verdict = next;
	}
	if (filters_is_consent(verdict))
		return false;
	long with_verdict[6];
	memcpy(with_verdict, arguments, sizeof(with_verdict));
	with_verdict[VERDICT_ARGUMENT] = verdict;
	*result = thread->has_pending_signal ? SYSTEM_CALL_PUT_OFF
					     : switch_refuse(number, with_verdict);
	return true;
}

static bool allows_loader(void)
{
	return system_may_call(brk, 0) && system_may_call(access, &recorder) &&
	       system_may_call(read, 3) && system_may_call(arch_prctl, ARCH_SET_FS, &recorder) &&
	       system_may_call(set_tid_address, &recorder) &&
	       system_may_call(set_robust_list, &recorder) && system_may_call(rseq, &recorder) &&
	       system_may_call(prlimit64, 0, RLIMIT_STACK, 0, &recorder) &&
	       system_may_call(mprotect, &recorder, PAGE_SIZE, PROT_READ);
}

bool sandbox_allows_start(bool loads_alike)
{
	return member_can_pass_on() && (loads_alike || allows_loader()) &&
	       system_may_call(openat, AT_FDCWD, &recorder, O_RDONLY) &&
	       system_may_call(newfstatat, AT_FDCWD) && system_may_call(pread64, 3) &&
	       system_may_call(close, 3) &&
	       (system_may_call(access, &recorder, X_OK) ||
		system_may_call(faccessat, AT_FDCWD, &recorder, X_OK)) &&
	       system_may_call(mmap, 0, PAGE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
			       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1) &&
	       system_may_call(rt_sigprocmask, SIG_BLOCK, &recorder, &recorder, sizeof(uint64_t));
}
