#include "record/attacher.h"

#include <errno.h>

#include "os/clock.h"
#include "os/proc_files.h"
#include "os/proc_status.h"
#include "record/sideband.h"

#define MAX_ROUNDS 32
/* Each costs descriptors, and a thread that does nothing but fork would never be done. */
#define MAX_ATTEMPTS 12
/* The most CPU time that a fork takes. It copies the page tables, so it grows with the memory. */
#define FORK_TIME (10 * NS_PER_MS)
#define FORK_TIME_PER_MIB (25 * NS_PER_US)
/* Beyond that time, for a thread that gets no CPU or hangs in the kernel. */
#define PATIENCE (100 * NS_PER_MS)
#define POLL_INTERVAL_US 200

#define RESTLESS_REASON \
	"it started threads or processes without a pause while Tally attached, and one of them may be missing"
#define FORBIDDEN_REASON "it is another user's or a privileged process; run as root to include it"

/* The events that were opened on one thread. */
struct attachment {
	pid_t tid;
	unsigned attempt;
	int64_t safe_cpu_time; /* by which a fork that was under way has ended */
	int64_t deadline;
	bool has_offspring;
	bool is_settled;
	bool is_withdrawn;
};

/* A thread that has the events of an attachment: its own, or inherited. */
struct holder {
	pid_t pid;
	struct attachment *attachment;
};

struct attacher {
	struct follower *follower;
	GPtrArray *attachments;
	GHashTable *holders;   /* by tid */
	GHashTable *forbidden; /* pids */
};

static void attacher_deinit(struct attacher *attacher)
{
	attacher->follower->attacher = NULL;
	g_ptr_array_unref(attacher->attachments);
	g_hash_table_unref(attacher->holders);
	g_hash_table_unref(attacher->forbidden);
}

static struct holder *find_holder(const struct attacher *attacher, pid_t tid)
{
	return g_hash_table_lookup(attacher->holders, GINT_TO_POINTER(tid));
}

static void add_holder(struct attacher *attacher, pid_t pid, pid_t tid,
		       struct attachment *attachment)
{
	struct holder holder = { .pid = pid, .attachment = attachment };
	g_hash_table_insert(attacher->holders, GINT_TO_POINTER(tid),
			    g_memdup2(&holder, sizeof(holder)));
}

void attacher_note_record(struct attacher *attacher, const struct perf_event_header *record)
{
	if (record->type != PERF_RECORD_FORK)
		return;
	struct life life = sideband_parse_life(record);
	const struct holder *parent = find_holder(attacher, (pid_t)life.parent_tid);
	if (!parent || find_holder(attacher, (pid_t)life.tid))
		return;
	parent->attachment->has_offspring = true;
	add_holder(attacher, (pid_t)life.pid, (pid_t)life.tid, parent->attachment);
}

static void drain(const struct attacher *attacher)
{
	attacher->follower->drain(attacher->follower->context);
}

/* A process whose events were withdrawn may have run another program unseen. */
static void learn_thread(struct tasks *tasks, pid_t pid, pid_t tid)
{
	struct live_process *process = tasks_get(tasks, pid, tid, clock_now())->process;
	if (pid != tid || !process->started_at)
		return;
	g_autofree char *program = proc_files_program(pid);
	g_autofree char *name = proc_files_name(pid);
	if (program && name && g_strcmp0(program, process->program))
		tasks_exec(tasks, pid, name, clock_now());
	tasks_reread_maps(tasks, tasks_find(tasks, tid)->process);
}

/* A fork never sleeps in a way that a signal could end. */
static bool is_past_any_fork(const struct attacher *attacher, const struct attachment *attachment)
{
	struct proc_status status;
	return !proc_status_read_thread(find_holder(attacher, attachment->tid)->pid,
					attachment->tid, &status) ||
	       (status.state != 'R' && status.state != 'D') ||
	       status.cpu_time > attachment->safe_cpu_time || clock_now() > attachment->deadline;
}

static void withdraw(struct attacher *attacher, struct attachment *attachment)
{
	if (attachment->attempt < MAX_ATTEMPTS) {
		attachment->is_withdrawn = true;
		follower_withdraw_thread(attacher->follower, attachment->tid);
		drain(attacher);
		return;
	}
	g_autofree char *name = proc_files_name(attachment->tid);
	recording_warn_of_gap(attacher->follower->recording,
			      (struct gap){ .kind = GAP_PARTLY_RECORDED,
					    .subject = name,
					    .reason = RESTLESS_REASON });
}

/* Returns whether it has been decided. */
static bool settle_one(struct attacher *attacher, struct attachment *attachment)
{
	if (attachment->is_settled)
		return true;
	bool is_past = is_past_any_fork(attacher, attachment);
	drain(attacher);
	if (attachment->has_offspring)
		withdraw(attacher, attachment);
	attachment->is_settled = is_past || attachment->has_offspring;
	return attachment->is_settled;
}

static bool attach_thread(struct attacher *attacher, pid_t pid, pid_t tid, GError **error)
{
	const struct holder *before = find_holder(attacher, tid);
	/* An engine may have given it events of its own when it was born. */
	if (before)
		follower_withdraw_thread(attacher->follower, tid);
	if (!follower_attach_thread(attacher->follower, tid, error))
		return false;
	struct proc_status status;
	proc_status_read_thread(pid, tid, &status);
	int64_t fork_time = FORK_TIME + (status.resident >> 20) * FORK_TIME_PER_MIB;
	struct attachment *attachment = g_new(struct attachment, 1);
	*attachment = (struct attachment){ .tid = tid,
					   .attempt = before ? before->attachment->attempt + 1 : 1,
					   .safe_cpu_time = status.cpu_time + fork_time,
					   .deadline = clock_now() + fork_time + PATIENCE };
	g_ptr_array_add(attacher->attachments, attachment);
	add_holder(attacher, pid, tid, attachment);
	learn_thread(attacher->follower->recording->tasks, pid, tid);
	settle_one(attacher, attachment);
	return true;
}

/* A thread that has ended meanwhile is no error. */
static bool attach_process(struct attacher *attacher, pid_t pid, GError **error)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
	g_autoptr(GDir) listing = g_dir_open(path, 0, NULL);
	for (const char *name; listing && (name = g_dir_read_name(listing));) {
		pid_t tid = (pid_t)g_ascii_strtoll(name, NULL, 10);
		drain(attacher);
		const struct holder *holder = find_holder(attacher, tid);
		g_autoptr(GError) cause = NULL;
		if ((!holder || holder->attachment->is_withdrawn) &&
		    !attach_thread(attacher, pid, tid, &cause) && cause->code != ESRCH)
			return error_set(error, cause->code, "process %d: %s", pid, cause->message);
	}
	return true;
}

static bool attach_named(struct attacher *attacher, pid_t pid, GError **error)
{
	size_t count = attacher->attachments->len;
	return attach_process(attacher, pid, error) &&
	       (attacher->attachments->len > count || find_holder(attacher, pid) ||
		error_set(error, ESRCH, "process %d: there is no such process", pid));
}

static bool attach_found(struct attacher *attacher, pid_t pid, GError **error)
{
	g_autoptr(GError) cause = NULL;
	if (g_hash_table_contains(attacher->forbidden, GINT_TO_POINTER(pid)) ||
	    attach_process(attacher, pid, &cause))
		return true;
	if (cause->code != EACCES && cause->code != EPERM)
		return error_set(error, cause->code, "%s", cause->message);
	g_hash_table_add(attacher->forbidden, GINT_TO_POINTER(pid));
	struct proc_status status;
	if (proc_status_read(pid, &status) && !status.is_ending)
		recording_warn_of_gap(attacher->follower->recording,
				      (struct gap){ .kind = GAP_UNRECORDED_PROCESS,
						    .subject = status.name,
						    .reason = FORBIDDEN_REASON });
	return true;
}

static void settle(struct attacher *attacher, size_t first)
{
	for (;; g_usleep(POLL_INTERVAL_US)) {
		bool are_settled = true;
		for (size_t i = first; i < attacher->attachments->len; i++)
			are_settled &= settle_one(attacher, attacher->attachments->pdata[i]);
		if (are_settled)
			return;
	}
}

/* Those that lost their events may be orphans by now, and count even without descendants. */
static GArray *list_processes(const struct attacher *attacher, const struct targets *targets)
{
	GArray *pids = g_array_new(false, false, sizeof(pid_t));
	g_array_append_vals(pids, targets->pids, targets->pid_count);
	GHashTableIter all;
	g_hash_table_iter_init(&all, attacher->holders);
	for (struct holder *holder; g_hash_table_iter_next(&all, NULL, (void **)&holder);) {
		if (holder->attachment->is_withdrawn)
			g_array_append_val(pids, holder->pid);
	}
	if (targets->with_descendants)
		proc_files_add_descendants(pids);
	return pids;
}

/* Without events, nothing has told of their end. */
static void end_if_withdrawn(void *tid, void *holder, void *tasks)
{
	if (((struct holder *)holder)->attachment->is_withdrawn)
		tasks_exit(tasks, GPOINTER_TO_UINT(tid), clock_now());
}

bool attacher_run(struct follower *follower, const struct targets *targets, GError **error)
{
	SCOPED(attacher)
	attacher = { .follower = follower,
		     .attachments = g_ptr_array_new_with_free_func(g_free),
		     .holders = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		     .forbidden = g_hash_table_new(NULL, NULL) };
	follower->attacher = &attacher;
	for (size_t i = 0; i < targets->pid_count; i++) {
		if (!attach_named(&attacher, targets->pids[i], error))
			return false;
	}
	for (size_t round = 0, first = 0; round < MAX_ROUNDS; round++) {
		g_autoptr(GArray) pids = list_processes(&attacher, targets);
		for (size_t i = 0; i < pids->len; i++) {
			if (!attach_found(&attacher, g_array_index(pids, pid_t, i), error))
				return false;
		}
		if (attacher.attachments->len == first)
			break;
		if (!round)
			follower->attached_at = clock_now();
		settle(&attacher, first);
		first = attacher.attachments->len;
	}
	g_hash_table_foreach(attacher.holders, end_if_withdrawn, follower->recording->tasks);
	return true;
}
