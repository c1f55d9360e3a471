#include "link/agent_timers.h"

#include <sys/mman.h>

#include "injected/agent/signal_layout.h"
#include "os/clock.h"
#include "os/proc_files.h"

#define SEARCHED_STACK_SIZE (64 << 10)
#define MAX_STACKS (1 << 20)
/* A thread uses a little time on its way back into a system call, which a tick would then end. */
#define MIN_FIRST_PERIOD NS_PER_MS
/* As the kernel numbers the clock of a thread's time on a CPU. */
#define CLOCK_OF_THREAD(tid) ((int)(~(unsigned)(tid) << 3 | 6))

#define NOTE_FIELD(stack, field) \
	((long)((stack) + SIGNAL_STACK_SIZE + offsetof(struct signal_stack_note, field)))

static bool read_note(pid_t pid, uint64_t stack, struct signal_stack_note *note)
{
	return stack && proc_files_read_memory(pid, stack + SIGNAL_STACK_SIZE, note, sizeof(*note));
}

static bool write_note(pid_t pid, uint64_t stack, const struct signal_stack_note *note)
{
	return proc_files_write_memory(pid, stack + SIGNAL_STACK_SIZE, note, sizeof(*note));
}

/* Returns the argument for a call. */
static long pass(const struct mapped_agent *agent, const void *bytes, size_t size)
{
	uint64_t scratch = mapped_agent_scratch(agent);
	return proc_files_write_memory(agent->pid, scratch, bytes, size) ? (long)scratch : -1;
}

/* Returns the starts of `count` stacks, or of fewer if memory runs out. */
static GArray *provide_stacks(const struct mapped_agent *agent, struct remote_calls *calls,
			      size_t count)
{
	GArray *found = g_array_new(false, false, sizeof(uint64_t));
	struct signal_stacks list = { 0 };
	struct signal_stack_note note;
	mapped_agent_read(agent, "signal_stacks", &list, sizeof(list));
	for (int i = 0;
	     i < MAX_STACKS && found->len < count && read_note(agent->pid, list.spare, &note);
	     i++, list.spare = note.older) {
		if (!note.is_kept)
			g_array_append_val(found, list.spare);
	}
	long size = (long)(count - found->len) * SIGNAL_STACK_MAPPING_SIZE;
	long start = size ? REMOTE_CALL(calls, mmap, 0, size, PROT_READ | PROT_WRITE,
					MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1)
			  : -1;
	if (start >= 0 && size > SIGNAL_STACK_MAPPING_SIZE)
		REMOTE_CALL(calls, madvise, start, size, MADV_NOHUGEPAGE);
	for (uint64_t stack = start; start >= 0 && found->len < count;
	     stack += SIGNAL_STACK_MAPPING_SIZE) {
		if (!write_note(agent->pid, stack,
				&(struct signal_stack_note){ .older = list.newest }))
			break;
		list.newest = stack;
		g_array_append_val(found, stack);
	}
	mapped_agent_write(agent, "signal_stacks", &list, sizeof(list));
	return found;
}

/* The kernel refuses while the thread runs on the program's. A later tick makes up for that. */
static void install_stack(const struct mapped_agent *agent, struct remote_calls *calls,
			  uint64_t stack)
{
	stack_t ours = { .ss_sp = GSIZE_TO_POINTER(stack), .ss_size = SIGNAL_STACK_SIZE };
	struct signal_stack_note note;
	if (REMOTE_CALL(calls, sigaltstack, pass(agent, &ours, sizeof(ours)),
			NOTE_FIELD(stack, programs)) ||
	    !read_note(agent->pid, stack, &note) ||
	    !(note.programs.ss_flags & SIGNAL_STACK_DISARMS_ITSELF))
		return;
	/* Only the kernel can serve such a stack. */
	REMOTE_CALL(calls, sigaltstack, NOTE_FIELD(stack, programs));
	note.programs = (stack_t){ 0 };
	write_note(agent->pid, stack, &note);
}

static int64_t cpu_time_of(pid_t tid)
{
	g_autofree char *text = proc_files_read(tid, "schedstat", NULL);
	return text ? g_ascii_strtoll(text, NULL, 10) : 0;
}

static struct timespec timespec_of(int64_t time)
{
	return (struct timespec){ time / NS_PER_SECOND, time % NS_PER_SECOND };
}

static bool start_thread(const struct mapped_agent *agent, struct remote_calls *calls,
			 struct tracee *thread, uint64_t stack, int64_t period, pid_t inner_pid)
{
	struct signal_stack_note note;
	if (!read_note(agent->pid, stack, &note))
		return false;
	pid_t tid =
		inner_pid == agent->pid ? thread->tid : proc_files_identity(thread->tid).inner_pid;
	note = (struct signal_stack_note){ .older = note.older,
					   .timer = -1,
					   .timer_pid = inner_pid,
					   .early_tid = tid,
					   .early_start = cpu_time_of(thread->tid) };
	if (!write_note(agent->pid, stack, &note))
		return false;
	if (thread->is_stopped && remote_calls_switch(calls, thread))
		install_stack(agent, calls, stack);
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID,
				  .sigev_signo = TICK_SIGNAL,
				  ._sigev_un._tid = tid };
	struct itimerspec schedule = { .it_interval = timespec_of(period),
				       .it_value = timespec_of(MAX(period, MIN_FIRST_PERIOD)) };
	return !REMOTE_CALL(calls, timer_create, CLOCK_OF_THREAD(tid),
			    pass(agent, &event, sizeof(event)), NOTE_FIELD(stack, timer)) &&
	       read_note(agent->pid, stack, &note) &&
	       !REMOTE_CALL(calls, timer_settime, note.timer, 0,
			    pass(agent, &schedule, sizeof(schedule)));
}

uint32_t agent_timers_start(const struct mapped_agent *agent, struct remote_calls *calls,
			    const struct frozen_threads *threads,
			    const struct agent_settings *settings)
{
	g_autoptr(GArray) stacks = provide_stacks(agent, calls, threads->all->len);
	pid_t inner_pid = proc_files_identity(agent->pid).inner_pid;
	uint32_t missing = threads->all->len;
	/* Those that have not stopped come first, so that none works for others on its own timer.
	 */
	for (int is_stopped = 0; is_stopped < 2; is_stopped++) {
		for (size_t i = 0; i < stacks->len; i++) {
			struct tracee *thread = frozen_thread_at(threads, i);
			if (thread->is_stopped == is_stopped)
				missing -= start_thread(agent, calls, thread,
							g_array_index(stacks, uint64_t, i),
							settings->timer_period, inner_pid);
		}
	}
	return missing;
}

bool agent_timers_are_used(const struct mapped_agent *agent)
{
	bool has_handler = false;
	mapped_agent_read(agent, "has_tick_handler", &has_handler, sizeof(has_handler));
	return has_handler;
}

/* Returns the set of all our stacks. */
static GHashTable *delete_timers(const struct mapped_agent *agent, struct remote_calls *calls)
{
	GHashTable *stacks = g_hash_table_new(NULL, NULL);
	struct signal_stacks list = { 0 };
	mapped_agent_read(agent, "signal_stacks", &list, sizeof(list));
	pid_t inner_pid = proc_files_identity(agent->pid).inner_pid;
	struct signal_stack_note note;
	for (uint64_t stack = list.newest;
	     read_note(agent->pid, stack, &note) && g_hash_table_size(stacks) < MAX_STACKS &&
	     g_hash_table_add(stacks, GSIZE_TO_POINTER(stack));
	     stack = note.older) {
		if (note.timer_pid == inner_pid)
			REMOTE_CALL(calls, timer_delete, note.timer);
		note.timer_pid = note.early_tid = 0;
		write_note(agent->pid, stack, &note);
	}
	list.spare = list.newest;
	mapped_agent_write(agent, "signal_stacks", &list, sizeof(list));
	return stacks;
}

/* As a handler returns, the kernel installs the stack that the thread had when it began. */
static void correct_signal_frames(const struct tracee *thread, pid_t pid, stack_t ours,
				  stack_t programs)
{
	g_autofree char *bytes = g_malloc(SEARCHED_STACK_SIZE);
	uint64_t sp = tracee_sp(thread) & -_Alignof(ucontext_t);
	ssize_t size = proc_files_read_some_memory(pid, sp, bytes, SEARCHED_STACK_SIZE);
	for (size_t at = 0; (ssize_t)(at + SIGNAL_CONTEXT_START_SIZE) <= size;
	     at += _Alignof(ucontext_t)) {
		const ucontext_t *context = (const ucontext_t *)(bytes + at);
		if (context->uc_stack.ss_sp == ours.ss_sp &&
		    context->uc_stack.ss_size == ours.ss_size &&
		    signal_context_is_at(context, sp + at))
			proc_files_write_memory(pid, sp + at + offsetof(ucontext_t, uc_stack),
						&programs, sizeof(programs));
	}
}

static bool restore_stack(const struct mapped_agent *agent, struct remote_calls *calls,
			  GHashTable *stacks, bool is_last_try)
{
	uint64_t scratch = mapped_agent_scratch(agent);
	stack_t current;
	if (REMOTE_CALL(calls, sigaltstack, 0, (long)scratch) ||
	    !proc_files_read_memory(agent->pid, scratch, &current, sizeof(current)))
		return false;
	uint64_t stack = (uint64_t)current.ss_sp;
	struct signal_stack_note note;
	if (!g_hash_table_contains(stacks, current.ss_sp) || !read_note(agent->pid, stack, &note) ||
	    note.is_kept)
		return true;
	bool has_go_runtime = false;
	mapped_agent_read(agent, "has_go_runtime", &has_go_runtime, sizeof(has_go_runtime));
	stack_t programs = note.programs;
	programs.ss_flags &= (int)SIGNAL_STACK_DISARMS_ITSELF;
	programs.ss_flags |= programs.ss_size ? 0 : SS_DISABLE;
	/* A thread of Go's that began with ours has made itself no other. */
	bool is_needed = has_go_runtime && !programs.ss_size;
	if (!is_needed &&
	    !REMOTE_CALL(calls, sigaltstack, pass(agent, &programs, sizeof(programs)))) {
		correct_signal_frames(calls->thread, agent->pid, current, programs);
		return true;
	}
	note.is_kept = is_needed || is_last_try;
	write_note(agent->pid, stack, &note);
	return note.is_kept;
}

bool agent_timers_stop(const struct mapped_agent *agent, struct remote_calls *calls,
		       const struct frozen_threads *threads, bool is_last_try)
{
	g_autoptr(GHashTable) stacks = delete_timers(agent, calls);
	bool are_restored = true;
	/* On its way to the call, each also takes any tick that is pending, and we drop that. */
	for (size_t i = 0; i < threads->all->len; i++) {
		struct tracee *thread = frozen_thread_at(threads, i);
		are_restored &= thread->is_stopped && remote_calls_switch(calls, thread) &&
				restore_stack(agent, calls, stacks, is_last_try);
	}
	/* Any of them may still be installed in a thread that we could not ask. */
	if (!are_restored && is_last_try)
		mapped_agent_write(agent, "signal_stacks", &(struct signal_stacks){ 0 },
				   sizeof(struct signal_stacks));
	return are_restored || is_last_try;
}
