/*
 * Times calls from probes on their entries and returns. The kernel's return probes would replace
 * return addresses, which breaks exceptions and Go. At an entry and at a return the stack pointer
 * is the same, and so it is the key. A thread's open calls also form a chain, along which a catch
 * or a longjmp ends those that it has skipped.
 */
#include "kernel.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "processor.h"
#include "spans_layout.h"

#define MAX_OPEN_CALLS 65536
#define MAX_RETURN_PLACES 4096
#define MAX_SKIPPED_CALLS 128
#define MAX_PID_LEVELS 8
#define MAX_STACK_SIZE (1ul << 30)
#define RING_SIZE (8 << 20)

char licence[] SEC("license") = "Dual MIT/GPL";

struct probe_state state;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, RING_SIZE);
} ring SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct probe_thread);
} threads SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_OPEN_CALLS);
	__type(key, struct probe_call_key);
	__type(value, struct probe_call);
} calls SEC(".maps");

/* The return addresses that the recorder has been asked to probe, as the place of a key. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_RETURN_PLACES);
	__type(key, struct probe_call_key);
	__type(value, int);
} wanted_returns SEC(".maps");

static __noinline unsigned int id_for_recorder(const struct pid *pid)
{
#pragma clang loop unroll(disable)
	for (unsigned long i = 0; i < MAX_PID_LEVELS && i <= BPF_CORE_READ(pid, level); i++) {
		const struct upid *entry =
			(const void *)&pid->numbers + i * bpf_core_type_size(struct upid);
		if (BPF_CORE_READ(entry, ns, ns.inum) == state.pid_namespace)
			return BPF_CORE_READ(entry, nr);
	}
	return 0;
}

/* The recorder names only a process's first thread. */
static __always_inline struct probe_thread *find_thread(struct task_struct *task)
{
	struct probe_thread *thread = bpf_task_storage_get(&threads, task, NULL, 0);
	if (thread || !bpf_task_storage_get(&threads, task->group_leader, NULL, 0))
		return thread;
	return bpf_task_storage_get(&threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

static __always_inline unsigned long read_word(unsigned long address)
{
	unsigned long word = 0;
	bpf_probe_read_user(&word, sizeof(word), (const void *)address);
	return word;
}

#if defined(BPF_FOR_x86_64)
#include "spans_x86_64.h"
#elif defined(BPF_FOR_aarch64)
#include "spans_aarch64.h"
#endif

/* A goroutine starts with the bounds of its stack. */
static __always_inline bool locate_in(unsigned long goroutine, struct probe_call_key *key)
{
	unsigned long bounds[2] = { 0 };
	bpf_probe_read_user(bounds, sizeof(bounds), (const void *)goroutine);
	if (key->place < bounds[0] || key->place >= bounds[1])
		return false;
	key->goroutine = goroutine;
	key->place = bounds[1] - key->place;
	return true;
}

static __always_inline void send(struct probe_record *record, unsigned long flags)
{
	if (bpf_ringbuf_output(&ring, record, sizeof(*record), flags))
		__sync_fetch_and_add(&state.lost, 1);
}

static __always_inline void send_call(const struct probe_call_key *key,
				      const struct probe_call *call, unsigned long end,
				      unsigned int kind)
{
	send(&(struct probe_record){ .start = call->start,
				     .end = end,
				     .pid = key->pid,
				     .tid = call->tid,
				     .function = key->function,
				     .kind = kind },
	     BPF_RB_NO_WAKEUP);
}

static __noinline bool end_call(struct probe_thread *thread, const struct probe_call_key *key,
				unsigned long now)
{
	const struct probe_call *call = bpf_map_lookup_elem(&calls, key);
	if (!call)
		return false;
	send_call(key, call, now, call->tid == thread->tid ? PROBE_FINISHED : PROBE_MIGRATED);
	if (!key->goroutine && thread->innermost_place <= key->place) {
		thread->innermost_place = call->outer_place;
		thread->innermost_function = call->outer_function;
	}
	bpf_map_delete_elem(&calls, key);
	return true;
}

static __always_inline void begin_call(struct probe_thread *thread,
				       const struct probe_call_key *key)
{
	struct probe_call call = { .outer_place = thread->innermost_place,
				   .outer_function = thread->innermost_function,
				   .tid = thread->tid };
	struct probe_call *earlier = bpf_map_lookup_elem(&calls, key);
	if (earlier && earlier->is_restarting) {
		earlier->is_restarting = false;
		return;
	}
	if (earlier && earlier->left_at)
		send_call(key, earlier, earlier->left_at, PROBE_CUT_SHORT);
	else if (earlier)
		__sync_fetch_and_add(&state.abandoned, 1);
	if (earlier && call.outer_place <= key->place) {
		call.outer_place = earlier->outer_place;
		call.outer_function = earlier->outer_function;
	}
	call.start = bpf_ktime_get_ns();
	if (bpf_map_update_elem(&calls, key, &call, BPF_ANY)) {
		__sync_fetch_and_add(&state.lost, 1);
	} else if (!key->goroutine) {
		thread->innermost_place = key->place;
		thread->innermost_function = key->function;
	}
}

static __always_inline void note_jump(const struct probe_call_key *key, unsigned int roles,
				      const struct sampler_registers *registers)
{
	struct probe_call *call = bpf_map_lookup_elem(&calls, key);
	if (!call)
		return;
	call->is_restarting = roles & PROBE_RESTART;
	if (!(roles & PROBE_LEAVE))
		return;
	call->left_at = bpf_ktime_get_ns();
	struct probe_call_key wanted = { key->pid, key->function,
					 .place = return_address_of(registers) };
	if (!bpf_map_lookup_elem(&wanted_returns, &wanted) &&
	    !bpf_map_update_elem(&wanted_returns, &wanted, &(int){ 0 }, BPF_NOEXIST))
		send(&(struct probe_record){ .start = wanted.place,
					     .pid = key->pid,
					     .function = key->function,
					     .kind = PROBE_WANTS_RETURN },
		     BPF_RB_FORCE_WAKEUP);
}

/* Ends the calls whose places lie from `low` up to `high`. */
static __always_inline void end_skipped_calls(struct probe_thread *thread, unsigned long low,
					      unsigned long high)
{
	unsigned long now = bpf_ktime_get_ns();
#pragma clang loop unroll(disable)
	for (int i = 0; i < MAX_SKIPPED_CALLS; i++) {
		struct probe_call_key key = { thread->pid, thread->innermost_function,
					      .place = thread->innermost_place };
		if (key.place < low || key.place >= high || !end_call(thread, &key, now))
			return;
	}
}

/* Past the last call that it skips. musl stores the stack pointer as it is; glibc scrambles it. */
static __always_inline unsigned long target_of_longjmp(const struct sampler_registers *registers,
						       const struct task_struct *task)
{
	unsigned long sp = read_word(first_argument_of(registers) + JMP_BUF_SP);
	if (sp - registers->sp >= MAX_STACK_SIZE)
		sp = unscramble(sp, task);
	return sp - registers->sp < MAX_STACK_SIZE ? sp - CALL_PUSHED_SIZE + 1 : 0;
}

static __always_inline void follow_call(struct probe_thread *thread, union probe_cookie cookie,
					const struct sampler_registers *registers,
					const struct task_struct *task)
{
	struct probe_call_key key = { thread->pid, cookie.function, .place = registers->sp };
	/* Before Go 1.17, and in assembly, only the thread knows its goroutine. */
	if (cookie.roles & PROBE_IN_GO && !locate_in(goroutine_of(registers), &key))
		locate_in(goroutine_of_thread(task), &key);
	if (cookie.roles & PROBE_RETURNED) {
		struct probe_call_key callee = key;
		callee.place += key.goroutine ? CALL_PUSHED_SIZE : -CALL_PUSHED_SIZE;
		end_call(thread, &callee, bpf_ktime_get_ns());
	}
	if (cookie.roles & PROBE_ENTRY) {
		struct probe_call_key at_entry = key;
		at_entry.place +=
			cookie.entry_depth * (key.goroutine ? -sizeof(long) : sizeof(long));
		begin_call(thread, &at_entry);
	}
	if (cookie.roles & (PROBE_RESTART | PROBE_LEAVE))
		note_jump(&key, cookie.roles, registers);
	if (cookie.roles & PROBE_RETURN)
		end_call(thread, &key, bpf_ktime_get_ns());
}

SEC("kprobe")
int take_probe(const struct sampler_registers *registers)
{
	union probe_cookie cookie = { bpf_get_attach_cookie((void *)registers) };
	if (cookie.scope && cookie.scope != state.scopes[cookie.file])
		return 0;
	struct task_struct *task = bpf_get_current_task_btf();
	struct probe_thread *thread = find_thread(task);
	if (!thread)
		state.has_outsiders[cookie.file] = true;
	if (!thread || thread->is_waiting)
		return 0;
	if (!thread->pid) {
		thread->pid = id_for_recorder(BPF_CORE_READ(task, group_leader, thread_pid));
		thread->tid = id_for_recorder(BPF_CORE_READ(task, thread_pid));
	}
	unsigned long sp = registers->sp;
	if (cookie.roles & PROBE_CATCH)
		end_skipped_calls(thread, sp - MAX_STACK_SIZE,
				  sp + cookie.entry_depth * sizeof(long) + 1);
	else if (cookie.roles & PROBE_LONGJMP)
		end_skipped_calls(thread, sp, target_of_longjmp(registers, task));
	else
		follow_call(thread, cookie, registers, task);
	return 0;
}

SEC("tp_btf/sched_process_fork")
int follow_fork(const unsigned long *arguments)
{
	if (find_thread(bpf_get_current_task_btf()))
		bpf_task_storage_get(&threads, (struct task_struct *)arguments[1], NULL,
				     BPF_LOCAL_STORAGE_GET_F_CREATE);
	return 0;
}

SEC("tp_btf/sched_process_exec")
int follow_exec(const unsigned long *arguments)
{
	struct probe_thread *thread = find_thread(bpf_get_current_task_btf());
	if (thread)
		*thread = (struct probe_thread){ 0 };
	return 0;
}
