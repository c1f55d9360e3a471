#include "record/wake_sources.h"

#include "record/waits.h"

#define OUTSIDE_NAME "[outside]"
#define DISK_NAME "[disk]"
/* Among how many of the latest threads one that has just ended is looked for. */
#define RECENT_THREADS 4096

enum clue {
	CLUE_NONE = 1 << 0,
	CLUE_TIMER = 1 << 1,
	CLUE_DISK = 1 << 2,
	CLUE_NETWORK = 1 << 3,
	CLUE_INTERRUPT = 1 << 4,
	CLUE_SOFT_INTERRUPT = 1 << 5,
	CLUE_SENDING = 1 << 6,	 /* over loopback, the sender does the receiver's work too */
	CLUE_RETURNING = 1 << 7, /* what lies above this interrupted the thread, but is over */
};

/* The first that is part of a kernel function's name holds. */
static const struct {
	const char *part;
	enum clue clue;
} clue_names[] = {
	{ "exit_to_user_mode", CLUE_RETURNING },
	{ "do_notify_resume", CLUE_RETURNING },
	{ "el0_interrupt", CLUE_INTERRUPT },
	{ "el1_interrupt", CLUE_INTERRUPT },
	{ "sysvec_", CLUE_INTERRUPT },
	{ "common_interrupt", CLUE_INTERRUPT },
	{ "handle_irq", CLUE_INTERRUPT },
	{ "softirq", CLUE_SOFT_INTERRUPT },
	{ "dev_queue_xmit", CLUE_SENDING },
	{ "tcp_", CLUE_NETWORK },
	{ "udp_", CLUE_NETWORK },
	{ "netif_", CLUE_NETWORK },
	{ "net_rx_", CLUE_NETWORK },
	{ "rpc_", CLUE_NETWORK },
	{ "hrtimer_", CLUE_TIMER },
	{ "timer_fn", CLUE_TIMER },
	{ "cpu_timer", CLUE_TIMER },
	{ "blk_", CLUE_DISK },
	{ "bio_", CLUE_DISK },
	{ "end_io", CLUE_DISK },
	{ "writeback", CLUE_DISK },
	{ "jbd2_", CLUE_DISK },
	{ "kjournald", CLUE_DISK },
	{ "xlog_", CLUE_DISK },
	{ "btrfs_", CLUE_DISK },
};

struct wake_sources {
	struct recording *recording;
	struct stack_walker *walker;
	GHashTable *clues; /* by the profile's copy of a function's name */
	GHashTable *named; /* of struct waker, by name */
	uint32_t process;  /* of the threads of those */
};

struct wake_sources *wake_sources_new(struct recording *recording, struct stack_walker *walker)
{
	struct wake_sources *sources = g_new(struct wake_sources, 1);
	*sources = (struct wake_sources){
		.recording = recording,
		.walker = walker,
		.clues = g_hash_table_new(NULL, NULL),
		.named = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
	};
	return sources;
}

void wake_sources_free(struct wake_sources *sources)
{
	g_hash_table_unref(sources->clues);
	g_hash_table_unref(sources->named);
	g_free(sources);
}

static enum clue clue_in(struct wake_sources *sources, const char *name)
{
	enum clue clue = GPOINTER_TO_UINT(g_hash_table_lookup(sources->clues, name));
	if (clue)
		return clue;
	for (size_t i = 0; !clue && i < G_N_ELEMENTS(clue_names); i++)
		clue = strstr(name, clue_names[i].part) ? clue_names[i].clue : 0;
	g_hash_table_insert(sources->clues, (char *)name, GUINT_TO_POINTER(clue ?: CLUE_NONE));
	return clue ?: CLUE_NONE;
}

/* Only the innermost subsystem counts, and nothing of what an interrupt interrupted. */
static unsigned gather_clues(struct wake_sources *sources, const struct captured_sample *wake)
{
	const unsigned subsystems = CLUE_TIMER | CLUE_DISK | CLUE_NETWORK;
	unsigned clues = 0;
	for (size_t i = 0; i < wake->kernel_depth && !(clues & (CLUE_INTERRUPT | CLUE_RETURNING));
	     i++) {
		enum clue clue =
			clue_in(sources, stack_walker_kernel_name(sources->walker, wake, i));
		clues |= clues & (subsystems | CLUE_SOFT_INTERRUPT) ? clue & ~subsystems : clue;
	}
	return clues;
}

static uint32_t push_name(struct wake_sources *sources, uint32_t stack, const char *name)
{
	return profile_push(sources->recording->profile, stack,
			    waits_location(sources->recording, name));
}

static struct waker get_named(struct wake_sources *sources, const char *name)
{
	const struct waker *known = g_hash_table_lookup(sources->named, name);
	if (known)
		return *known;
	struct recording *recording = sources->recording;
	if (!sources->process)
		sources->process = profile_add_process(
			recording->profile,
			(struct process){ .name = OUTSIDE_NAME, .run = recording->run });
	struct waker waker = {
		.thread = profile_add_thread(
			recording->profile,
			(struct thread){ .name = name, .process = sources->process }),
		.stack = push_name(sources, 0, name),
	};
	g_hash_table_insert(sources->named, g_strdup(name), g_memdup2(&waker, sizeof(waker)));
	return waker;
}

static struct waker get_outsider(struct wake_sources *sources, const struct captured_wake *wake)
{
	/* A kernel thread's name goes on with its CPU and its number. */
	size_t length = wake->is_kernel_thread ? strcspn(wake->waker_name, "/") : INT_MAX;
	g_autofree char *name =
		g_strdup_printf("[%s %.*s]", wake->is_kernel_thread ? "kernel thread" : "process",
				(int)length, wake->waker_name);
	return get_named(sources, name);
}

/* The kernel tells of a thread's end before it wakes those who wait for that. */
static struct waker get_ended(struct wake_sources *sources, const struct live_thread *thread,
			      const struct captured_sample *wake)
{
	const struct profile *profile = sources->recording->profile;
	uint32_t row = thread ? thread->row : 0;
	uint32_t count = profile_count(profile, PROFILE_THREADS);
	for (uint32_t id = count - 1; !row && wake->tid && id && count - id < RECENT_THREADS; id--)
		row = profile_thread(profile, id)->tid == wake->tid ? id : 0;
	return row ? (struct waker){ .thread = row, .stack = push_name(sources, 0, "[exit]") }
		   : get_outsider(sources, &wake->wake);
}

/* NULL if the running thread did it of its own accord. */
static const char *name_bystanders_work(unsigned clues, const struct captured_wake *wake)
{
	bool is_sending = (clues & CLUE_NETWORK) && (clues & CLUE_SENDING);
	bool is_interrupt = clues & CLUE_INTERRUPT || (clues & CLUE_SOFT_INTERRUPT && !is_sending);
	if (!is_interrupt && !wake->is_kernel_thread)
		return NULL;
	return clues & CLUE_TIMER     ? "[timer]"
	       : clues & CLUE_DISK    ? DISK_NAME
	       : clues & CLUE_NETWORK ? WAIT_NETWORK_NAME
	       : wake->was_for_disk   ? DISK_NAME
	       : is_interrupt	      ? "[interrupt]"
				      : NULL;
}

struct waker wake_sources_identify(struct wake_sources *sources, struct live_thread *thread,
				   struct captured_sample *wake, enum cut_reason *cut)
{
	struct waker waker = { 0 };
	*cut = CUT_NONE;
	/* Also for a bystander, since a sample may bring Python code that no later one does. */
	if (thread && !wake->is_exiting)
		waker.stack = stack_walker_walk(sources->walker, thread->process, wake, cut);
	unsigned clues = gather_clues(sources, wake);
	const char *work = name_bystanders_work(clues, &wake->wake);
	if (work)
		return get_named(sources, work);
	if (thread)
		tasks_enter(sources->recording->tasks, thread);
	if (waker.stack)
		waker = (struct waker){ .thread = thread->row,
					.stack = waker.stack,
					.is_at_work = true };
	else if (wake->wake.is_outside)
		waker = get_outsider(sources, &wake->wake);
	else
		waker = get_ended(sources, thread, wake);
	if (clues & CLUE_NETWORK)
		waker.stack = push_name(sources, waker.stack, WAIT_NETWORK_NAME);
	return waker;
}
