#include "record/wait_looks.h"

#include <errno.h>

#include "link/agent_process.h"
#include "os/clock.h"
#include "record/frame_pointers.h"
#include "record/leaf_callers.h"
#include "record/stack_walker.h"
#include "record/user_frames.h"
#include "record/wait_labels.h"
#include "record/waits.h"

#define OWN_NAME "[waiting for Tally]"
/* After a list of mappings that had nothing new, cut stacks are believed for this long. */
#define LISTING_PAUSE (100 * NS_PER_MS)

struct wait_looks {
	struct recording *recording;
	struct stack_walker *walker;
	struct wait_labels *labels;
	struct walk_trials trials;
	struct leaf_callers leaf_callers;
	GHashTable *confirmed; /* by stack: whether its last wait was uninterruptible */
	bool must_list_mappings;
	bool has_told_of_refusal;
	int64_t listed_in_vain_at;
	struct live_stack memory;
};

struct wait_looks *wait_looks_new(struct recording *recording, bool must_list_mappings)
{
	struct wait_looks *looks = g_new0(struct wait_looks, 1);
	looks->recording = recording;
	looks->walker = stack_walker_new(recording);
	looks->labels = wait_labels_new(recording);
	walk_trials_init(&looks->trials, recording);
	leaf_callers_init(&looks->leaf_callers);
	looks->confirmed = g_hash_table_new(NULL, NULL);
	looks->must_list_mappings = must_list_mappings;
	return looks;
}

void wait_looks_free(struct wait_looks *looks)
{
	g_hash_table_unref(looks->confirmed);
	leaf_callers_deinit(&looks->leaf_callers);
	walk_trials_deinit(&looks->trials);
	wait_labels_free(looks->labels);
	stack_walker_free(looks->walker);
	g_free(looks);
}

void watched_thread_init(struct watched_thread *thread, uint32_t pid, uint32_t tid)
{
	*thread = (struct watched_thread){ .last.result = LOOK_RUNNING };
	thread_files_init(&thread->files, pid, tid);
}

void watched_thread_deinit(struct watched_thread *thread)
{
	thread_files_deinit(&thread->files);
}

bool watched_thread_is_woken(struct watched_thread *thread)
{
	struct blocked_call call;
	struct registers registers;
	enum call_reading reading = thread_files_read_call(&thread->files, &call, &registers);
	return reading == CALL_IS_UNREADABLE ? thread_files_read_state(&thread->files) == 'R'
					     : reading == CALL_IS_RUNNING;
}

static void tell_of_refusal(struct wait_looks *looks)
{
	if (looks->has_told_of_refusal)
		return;
	looks->has_told_of_refusal = true;
	recording_warn_of_gap(
		looks->recording,
		(struct gap){
			.kind = GAP_PARTLY_RECORDED,
			.subject = "Waiting time",
			.reason =
				"its stacks need the right to trace the process, which kernel.yama.ptrace_scope, a sandbox or the process itself denies; record as root",
		});
}

static bool has_not_run(struct thread_counts before, struct thread_counts after)
{
	return before.runs == after.runs && before.cpu_time == after.cpu_time;
}

/* Without the scheduler's counts, it must do that the thread is at the same place. */
static bool has_stood_still(struct watched_thread *thread, const struct look *look,
			    const struct captured_sample *sample)
{
	if (look->counts.runs)
		return has_not_run(look->counts, thread_files_read_counts(&thread->files));
	struct blocked_call call;
	struct registers registers;
	return thread_files_read_call(&thread->files, &call, &registers) == CALL_IS_BLOCKED &&
	       registers.value[REGISTER_SP] == sample->registers.value[REGISTER_SP] &&
	       registers.value[REGISTER_PC] == sample->registers.value[REGISTER_PC];
}

/* The state takes long to read, and mostly says nothing new. Fails if the thread has woken. */
static bool complete_call(struct watched_thread *thread, struct blocked_call *call)
{
	struct blocked_call uninterruptible = *call;
	uninterruptible.is_uninterruptible = true;
	if (blocked_call_futex(call) ||
	    blocked_call_kind(call) == blocked_call_kind(&uninterruptible))
		return true;
	char state = thread_files_read_state(&thread->files);
	call->is_uninterruptible = state == 'D';
	return state && state != 'R';
}

static bool find_new_mappings(struct wait_looks *looks, struct live_process *process)
{
	if (!looks->must_list_mappings || clock_now() - looks->listed_in_vain_at < LISTING_PAUSE)
		return false;
	uint64_t version = process->space.version;
	process->maps_read_at = 0;
	tasks_reread_maps(looks->recording->tasks, process);
	if (process->space.version == version)
		looks->listed_in_vain_at = clock_now();
	return process->space.version != version;
}

static struct wait_place unwind(struct wait_looks *looks, struct live_process *process,
				const struct captured_sample *sample)
{
	struct captured_sample whole = *sample;
	struct walk_trial trial = { .trials = &looks->trials,
				    .process = process,
				    .sample = &whole,
				    .memory = &looks->memory };
	leaf_callers_recover(&looks->leaf_callers, &trial);
	frame_pointers_recover(&trial);
	enum cut_reason cut;
	uint32_t stack =
		stack_walker_walk_in(looks->walker, process, &whole, &looks->memory.copy, &cut);
	return (struct wait_place){ .stack = stack, .is_cut = cut != CUT_NONE };
}

struct wait_place wait_looks_own_place(struct recording *recording, uint32_t stack)
{
	return (struct wait_place){ .stack = profile_push(recording->profile, stack,
							  waits_location(recording, OWN_NAME)) };
}

/* Any other call in the agent is one that it makes for the program. */
static bool is_agents_own(const struct live_process *process, const struct captured_sample *sample)
{
	return live_process_is_in_agent(process, sample->registers.value[REGISTER_PC]) &&
	       blocked_call_futex(&sample->call);
}

/* After an exec, the new program's agent waits for us before we know of that program. */
static bool is_joining(struct live_process *process, const struct captured_sample *sample)
{
	uint64_t pc = sample->registers.value[REGISTER_PC];
	const struct mapping *mapping = address_space_find(&process->space, pc);
	return mapping && !live_process_is_in_agent(process, pc) &&
	       user_frames_is_agents_file(mapping);
}

static struct wait_place find_place(struct wait_looks *looks, struct live_process *process,
				    struct watched_thread *thread,
				    const struct captured_sample *sample)
{
	struct wait_place place = unwind(looks, process, sample);
	if (place.is_cut && find_new_mappings(looks, process))
		place = unwind(looks, process, sample);
	live_stack_list_used(&looks->memory, &thread->pages);
	return place;
}

/* Fails if the stack cannot be trusted. Otherwise `call` is complete. */
static bool confirm(struct wait_looks *looks, struct wait_place place, bool is_still,
		    struct blocked_call *call)
{
	void *key = GUINT_TO_POINTER(place.stack), *was_uninterruptible;
	if (is_still && place.stack && !place.is_cut)
		g_hash_table_insert(looks->confirmed, key,
				    GINT_TO_POINTER(call->is_uninterruptible));
	if (is_still)
		return true;
	if (!g_hash_table_lookup_extended(looks->confirmed, key, NULL, &was_uninterruptible))
		return false;
	call->is_uninterruptible = was_uninterruptible;
	return true;
}

static void look_at_wait(struct wait_looks *looks, struct live_process *process,
			 struct watched_thread *thread, struct captured_sample *sample,
			 struct look *look)
{
	struct live_stack *memory = &looks->memory;
	live_stack_init(memory, thread->files.tid);
	bool is_readable =
		live_stack_copy_ahead(memory, sample->registers.value[REGISTER_SP], &thread->pages);
	if (!is_readable && (errno == EPERM || errno == ENOSYS))
		tell_of_refusal(looks);
	bool is_still =
		complete_call(thread, &sample->call) && has_stood_still(thread, look, sample);
	struct wait_place place =
		is_readable ? find_place(looks, process, thread, sample) : (struct wait_place){ 0 };
	is_still = is_still && (!memory->miss_count || has_stood_still(thread, look, sample));
	if (!confirm(looks, place, is_still, &sample->call))
		return;
	look->result = LOOK_NEW_WAIT;
	look->place = place;
	if (is_joining(process, sample))
		look->place = wait_looks_own_place(looks->recording, 0);
	else if (is_agents_own(process, sample))
		look->place =
			wait_looks_own_place(looks->recording, place.is_cut ? 0 : place.stack);
	else
		look->place.labels = wait_labels_get(looks->labels, process, &sample->call);
}

/* Anyone may read a thread's state, so the times are right even without stacks. */
static enum look_result look_at_state(struct wait_looks *looks, struct watched_thread *thread)
{
	bool is_refused = errno == EACCES || errno == EPERM;
	char state = thread_files_read_state(&thread->files);
	if (!state)
		return LOOK_GONE;
	if (state == 'R')
		return LOOK_RUNNING;
	if (is_refused)
		tell_of_refusal(looks);
	return LOOK_NEW_WAIT;
}

static struct look look_afresh(struct wait_looks *looks, struct live_process *process,
			       struct watched_thread *thread, struct thread_counts counts)
{
	struct captured_sample sample = { .pid = process->pid,
					  .tid = thread->files.tid,
					  .source = CAPTURED_WAIT,
					  .is_still_waiting = true,
					  .has_user_state = true };
	struct look look = { .result = LOOK_RUNNING, .counts = counts };
	errno = 0;
	enum call_reading reading =
		thread_files_read_call(&thread->files, &sample.call, &sample.registers);
	sample.time = look.time = clock_now();
	if (reading == CALL_IS_BLOCKED)
		look_at_wait(looks, process, thread, &sample, &look);
	else if (reading == CALL_IS_UNREADABLE)
		look.result = look_at_state(looks, thread);
	return look;
}

const struct look *wait_looks_take(struct wait_looks *looks, struct live_process *process,
				   struct watched_thread *thread)
{
	struct look *last = &thread->last;
	int64_t time = clock_now();
	struct thread_counts counts = thread_files_read_counts(&thread->files);
	if ((last->result == LOOK_NEW_WAIT || last->result == LOOK_SAME_WAIT) && counts.runs &&
	    has_not_run(last->counts, counts)) {
		last->result = LOOK_SAME_WAIT;
		last->time = time;
	} else {
		*last = look_afresh(looks, process, thread, counts);
	}
	return last;
}
