#include "recording/census.h"

#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/launch.h"
#include "os/proc_status.h"

#define MIN_PAUSE (5 * NS_PER_MS)
/* Time spent waiting for a CPU or a disk counts only towards the last of these. */
#define GRACE_SLEEP (50 * NS_PER_MS)
#define GRACE_CPU_TIME (50 * NS_PER_MS)
#define GRACE_LENGTH (2 * NS_PER_SECOND)
#define EFFORT_DIVISOR 100
/* A process that is killed while it starts has had no chance to join, and has used less. */
#define NOTABLE_CPU_TIME (5 * NS_PER_MS)
/* Shorter ones count if it keeps happening: few of those that live for a moment are ever seen. */
#define NOTABLE_SIGHTINGS 3
/* For a program that leads to a recorded one, which gets the time of both execs. */
#define NOTABLE_INTERLUDE (50 * NS_PER_MS)
/* More than loading any program takes. */
#define AMPLE_CPU_TIME (2 * NS_PER_SECOND)

#define NEW_PROGRAM_REASON \
	"Tally's code was not loaded into it or could not reach the recorder, as when a static program empties its environment or is started by Go"
#define FORK_REASON \
	"it was forked and could not reach the recorder, as in a sandbox or with no descriptor to spare"

enum standing {
	ENROLLED,
	FORKED, /* from a program that is enrolled */
	UNKNOWN_PROGRAM,
	BYSTANDER, /* our child from before the command, as when a shell has made way for us */
};

struct sighting {
	struct proc_status status;
	uint64_t program; /* fork keeps this number and exec changes it; 0 if we may not know */
};

struct descendant {
	pid_t pid;
	struct sighting seen;
	enum standing standing;
	bool is_fork;	/* it was enrolled in a program that another had been enrolled in */
	bool is_missed; /* the engine has found that this fork should have joined */
	uint32_t row;	/* its own or, if it has none, its nearest ancestor's */
	uint32_t gap;	/* once it is judged */
	uint32_t walk;	/* the last that met it */
	int64_t first_seen;
	int64_t cpu_time_before; /* in its earlier programs */
	int64_t cpu_time;
};

struct census {
	struct recording *recording;
	struct engine *engine;
	GHashTable *descendants; /* by pid */
	GHashTable *programs;	 /* the enrolled ones' identities */
	GHashTable *sightings;	 /* of short unknown programs, by name */
	GHashTable *explained;	 /* the names of those that the engine has made a gap of */
	uint32_t gaps_read;
	uint32_t walk;
	int64_t due;
	int64_t earlier_cpu_time; /* of bystanders */
	struct {
		int64_t start;
		int64_t last_look;
		int64_t sleep; /* the time for which all stragglers slept */
		int64_t cpu_time;
		int64_t last_cpu_total;
	} grace;
};

static bool look_at(pid_t pid, struct sighting *seen)
{
	if (!proc_status_read(pid, &seen->status))
		return false;
	/* Where addresses are not random, the stacks of two programs can start alike. */
	g_autofree char *path = g_strdup_printf("/proc/%d/exe", pid);
	struct stat file;
	uint64_t stack = seen->status.start_of_stack;
	seen->program = stack && !stat(path, &file) ? stack ^ file.st_ino << 32 : 0;
	return true;
}

static struct descendant *find(const struct census *census, pid_t pid)
{
	return g_hash_table_lookup(census->descendants, GINT_TO_POINTER(pid));
}

static struct descendant *add(struct census *census, pid_t pid, const struct sighting *seen,
			      enum standing standing)
{
	struct descendant *descendant = g_new(struct descendant, 1);
	*descendant = (struct descendant){
		.pid = pid, .seen = *seen, .standing = standing, .first_seen = clock_now()
	};
	g_hash_table_insert(census->descendants, GINT_TO_POINTER(pid), descendant);
	return descendant;
}

/* An engine that knows the cause has said it better. The kernel's names are cut short. */
static bool is_explained(struct census *census, const char *name)
{
	const struct profile *profile = census->recording->profile;
	while (++census->gaps_read < profile_count(profile, PROFILE_GAPS)) {
		const struct gap *gap = profile_gap(profile, census->gaps_read);
		g_autofree char *program = g_path_get_basename(gap->subject);
		if (gap->kind == GAP_UNRECORDED_PROCESS && !gap->size)
			g_hash_table_add(census->explained, g_strndup(program, PROC_NAME_LENGTH));
	}
	census->gaps_read--;
	return g_hash_table_contains(census->explained, name);
}

static int64_t unrecorded_time(const struct descendant *descendant)
{
	return MAX(descendant->cpu_time - descendant->cpu_time_before, 1);
}

static void declare(struct census *census, struct descendant *descendant)
{
	struct recording *recording = census->recording;
	if (descendant->gap)
		((struct gap *)profile_change(recording->profile, PROFILE_GAPS, descendant->gap))
			->size = unrecorded_time(descendant);
	else if (!is_explained(census, descendant->seen.status.name))
		descendant->gap = recording_warn_of_gap(
			recording,
			(struct gap){ .kind = GAP_UNRECORDED_PROCESS,
				      .process = descendant->row,
				      .subject = descendant->seen.status.name,
				      .reason = descendant->standing == FORKED ? FORK_REASON
									       : NEW_PROGRAM_REASON,
				      .size = unrecorded_time(descendant) });
}

static bool is_unrecorded(const struct census *census, const struct descendant *descendant,
			  int64_t min_cpu_time)
{
	if (descendant->standing == FORKED && census->engine->has_missed_fork)
		return descendant->is_missed;
	return (descendant->standing == FORKED || descendant->standing == UNKNOWN_PROGRAM) &&
	       unrecorded_time(descendant) >= min_cpu_time;
}

static bool keeps_appearing(struct census *census, const char *name)
{
	unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(census->sightings, name)) + 1;
	g_hash_table_insert(census->sightings, g_strdup(name), GUINT_TO_POINTER(count));
	return count >= NOTABLE_SIGHTINGS;
}

/* When its program has come to an end, or the recording has. */
static void judge(struct census *census, struct descendant *descendant)
{
	if (is_unrecorded(census, descendant, NOTABLE_CPU_TIME) ||
	    (descendant->standing == UNKNOWN_PROGRAM &&
	     keeps_appearing(census, descendant->seen.status.name)))
		declare(census, descendant);
}

static bool is_same_process(const struct descendant *descendant, const struct sighting *seen)
{
	return descendant && descendant->seen.status.started == seen->status.started;
}

/* The kernel hides the program of a process that has changed its user, but not its name. */
static bool has_run_another(const struct descendant *descendant, const struct sighting *seen)
{
	const struct sighting *before = &descendant->seen;
	if (seen->program && before->program)
		return seen->program != before->program;
	return descendant->standing != ENROLLED &&
	       (before->status.is_in_exec || !g_str_equal(seen->status.name, before->status.name));
}

void census_enroll(struct census *census, pid_t pid, uint32_t row)
{
	struct sighting seen;
	if (!look_at(pid, &seen))
		return;
	struct descendant *known = find(census, pid);
	if (known && !is_same_process(known, &seen))
		judge(census, known);
	else if (known && known->standing == UNKNOWN_PROGRAM && has_run_another(known, &seen) &&
		 is_unrecorded(census, known, NOTABLE_INTERLUDE))
		declare(census, known);
	struct descendant *enrolled = add(census, pid, &seen, ENROLLED);
	enrolled->row = row;
	enrolled->cpu_time = proc_status_cpu_time(pid);
	enrolled->is_fork = !g_hash_table_add(census->programs, GSIZE_TO_POINTER(seen.program));
}

bool census_is_fork(const struct census *census, pid_t pid)
{
	const struct descendant *descendant = find(census, pid);
	return descendant && descendant->is_fork;
}

static enum standing standing_of(const struct census *census, const struct sighting *seen,
				 const struct descendant *parent)
{
	bool is_fork =
		seen->program
			? g_hash_table_contains(census->programs, GSIZE_TO_POINTER(seen->program))
			: parent && parent->standing != UNKNOWN_PROGRAM &&
				  g_str_equal(parent->seen.status.name, seen->status.name);
	return is_fork ? FORKED : UNKNOWN_PROGRAM;
}

/* Returns NULL if it has ended. `parent` is NULL for a child of ours. */
static struct descendant *observe(struct census *census, pid_t pid, const struct descendant *parent)
{
	struct sighting seen;
	if (!look_at(pid, &seen) || seen.status.is_ending)
		return NULL;
	struct descendant *known = find(census, pid);
	bool is_same = is_same_process(known, &seen);
	if (is_same && (known->standing == BYSTANDER || seen.status.is_in_exec))
		return known;
	if (!is_same || has_run_another(known, &seen)) {
		struct descendant before = is_same ? *known : (struct descendant){ 0 };
		if (known && (!is_same || known->standing == UNKNOWN_PROGRAM))
			judge(census, known);
		known = add(census, pid, &seen, standing_of(census, &seen, parent));
		known->row = before.row ?: parent ? parent->row : 0;
		known->cpu_time_before = before.cpu_time;
	}
	known->seen.status.state = seen.status.state;
	known->seen.status.thread_count = seen.status.thread_count;
	known->cpu_time = MAX(known->cpu_time, proc_status_cpu_time(pid));
	return known;
}

static void check(struct census *census, struct descendant *descendant)
{
	struct engine *engine = census->engine;
	if (descendant->standing == FORKED && engine->has_missed_fork && !descendant->is_missed)
		descendant->is_missed = engine->has_missed_fork(engine, descendant->pid);
	if (!descendant->gap && unrecorded_time(descendant) >= AMPLE_CPU_TIME &&
	    is_unrecorded(census, descendant, AMPLE_CPU_TIME))
		declare(census, descendant);
}

struct visit {
	pid_t pid;
	pid_t parent;
};

static void plan_visits(GArray *pending, pid_t parent, uint32_t thread_count)
{
	g_autoptr(GArray) children = proc_status_children(parent, thread_count);
	for (size_t i = 0; i < children->len; i++) {
		struct visit visit = { .pid = g_array_index(children, pid_t, i), .parent = parent };
		g_array_append_val(pending, visit);
	}
}

static void visit_all(struct census *census, GArray *pending)
{
	for (size_t i = 0; i < pending->len; i++) {
		struct visit visit = g_array_index(pending, struct visit, i);
		const struct descendant *known = find(census, visit.pid);
		if (known && known->walk == census->walk)
			continue;
		struct descendant *descendant =
			observe(census, visit.pid, find(census, visit.parent));
		if (!descendant)
			continue;
		descendant->walk = census->walk;
		if (descendant->standing == BYSTANDER)
			continue;
		check(census, descendant);
		plan_visits(pending, visit.pid, descendant->seen.status.thread_count);
	}
	g_array_set_size(pending, 0);
}

static gboolean judge_if_gone(void *pid, void *pointer, void *census)
{
	struct descendant *descendant = pointer;
	if (descendant->walk == ((struct census *)census)->walk)
		return false;
	judge(census, descendant);
	return true;
}

static void plan_visit_if_unmet(void *pid, void *descendant, void *pending)
{
	g_array_append_vals(pending, &(struct visit){ .pid = GPOINTER_TO_INT(pid) }, 1);
}

static void walk(struct census *census)
{
	census->walk++;
	g_autoptr(GArray) pending = g_array_new(false, false, sizeof(struct visit));
	/* The command and all orphans are children of our first thread. */
	plan_visits(pending, getpid(), 1);
	visit_all(census, pending);
	/* The kernel's lists can skip a child while its siblings end. */
	g_hash_table_foreach(census->descendants, plan_visit_if_unmet, pending);
	visit_all(census, pending);
	g_hash_table_foreach_remove(census->descendants, judge_if_gone, census);
}

static int64_t cpu_time_of_ended_children(void)
{
	struct rusage usage;
	getrusage(RUSAGE_CHILDREN, &usage);
	return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * NS_PER_SECOND +
	       (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * NS_PER_US;
}

int64_t census_cpu_time(const struct census *census)
{
	return cpu_time_of_ended_children() - census->earlier_cpu_time;
}

struct census *census_new(struct recording *recording, struct engine *engine, pid_t command)
{
	struct census *census = g_new(struct census, 1);
	*census = (struct census){
		.recording = recording,
		.engine = engine,
		.descendants = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.programs = g_hash_table_new(NULL, NULL),
		.sightings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.explained = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.due = clock_now() + MIN_PAUSE,
		.earlier_cpu_time = cpu_time_of_ended_children(),
	};
	g_autoptr(GArray) children = proc_status_children(getpid(), 1);
	for (size_t i = 0; i < children->len; i++) {
		pid_t pid = g_array_index(children, pid_t, i);
		struct sighting seen;
		if (look_at(pid, &seen))
			add(census, pid, &seen, pid == command ? ENROLLED : BYSTANDER)->cpu_time =
				proc_status_cpu_time(pid);
	}
	if (engine->may_miss_targets)
		launch_adopt_orphans();
	return census;
}

void census_free(struct census *census)
{
	g_hash_table_unref(census->descendants);
	g_hash_table_unref(census->programs);
	g_hash_table_unref(census->sightings);
	g_hash_table_unref(census->explained);
	g_free(census);
}

void census_tick(struct census *census)
{
	if (!census->engine->may_miss_targets || clock_now() < census->due)
		return;
	int64_t effort = clock_read(CLOCK_THREAD_CPUTIME_ID);
	walk(census);
	effort = clock_read(CLOCK_THREAD_CPUTIME_ID) - effort;
	census->due = clock_now() + MAX(effort * EFFORT_DIVISOR, MIN_PAUSE);
}

bool census_has_descendants(struct census *census)
{
	if (!census->engine->may_miss_targets)
		return census->engine->has_targets(census->engine);
	g_autoptr(GArray) children = proc_status_children(getpid(), 1);
	for (size_t i = 0; i < children->len; i++) {
		const struct descendant *known = find(census, g_array_index(children, pid_t, i));
		if (!known || known->standing != BYSTANDER)
			return true;
	}
	return !children->len && launch_has_orphans();
}

/* An engine that follows the kernel's sideband records knows the orphans that are not our children.
 */
static void enroll_tasks(struct census *census)
{
	struct tasks *tasks = census->recording->tasks;
	g_autoptr(GList) tids = tasks_list_threads(tasks);
	for (GList *link = tids; link; link = link->next) {
		const struct live_process *process =
			tasks_find(tasks, GPOINTER_TO_UINT(link->data))->process;
		if (!find(census, (pid_t)process->pid))
			census_enroll(census, (pid_t)process->pid, process->row);
	}
}

bool census_awaits_stragglers(struct census *census)
{
	if (!census_has_descendants(census))
		return false;
	if (!census->engine->may_miss_targets)
		enroll_tasks(census);
	walk(census);
	int64_t cpu_total = 0;
	bool are_asleep = true;
	GHashTableIter all;
	g_hash_table_iter_init(&all, census->descendants);
	for (struct descendant *left; g_hash_table_iter_next(&all, NULL, (void **)&left);) {
		if (left->standing == BYSTANDER)
			continue;
		are_asleep &= !strchr("RD", left->seen.status.state);
		cpu_total += left->cpu_time;
	}
	int64_t now = clock_now();
	if (census->grace.start) {
		census->grace.cpu_time += MAX(cpu_total - census->grace.last_cpu_total, 0);
		/* If we were held up ourselves, they may have slept for want of our answer. */
		if (are_asleep)
			census->grace.sleep += MIN(now - census->grace.last_look, MIN_PAUSE);
	} else {
		census->grace.start = now;
	}
	census->grace.last_look = now;
	census->grace.last_cpu_total = cpu_total;
	return census->grace.sleep < GRACE_SLEEP && census->grace.cpu_time < GRACE_CPU_TIME &&
	       now - census->grace.start < GRACE_LENGTH;
}

void census_conclude(struct census *census, bool should_have_ended)
{
	struct recording *recording = census->recording;
	bool may_miss = census->engine->may_miss_targets;
	if (!may_miss && !should_have_ended)
		return;
	if (!may_miss)
		enroll_tasks(census);
	walk(census);
	int64_t now = recording_time(recording, clock_now());
	GHashTableIter all;
	g_hash_table_iter_init(&all, census->descendants);
	for (struct descendant *left; g_hash_table_iter_next(&all, NULL, (void **)&left);) {
		if (may_miss)
			judge(census, left);
		if (should_have_ended && left->standing != BYSTANDER)
			recording_warn_of_gap(recording,
					      (struct gap){ .kind = GAP_OUTLIVED_RECORDING,
							    .process = left->row,
							    .subject = left->seen.status.name,
							    .start = now });
	}
}
