#include "record/wakers.h"

#include "os/clock.h"
#include "record/waits.h"

#define MAX_FUTEXES 4096
#define MAX_WAKES_OF_FUTEX 4096
#define FORGETTABLE_AGE NS_PER_SECOND
/* How far back a waker is looked for among the woken. */
#define RECENT_WAKES 16
/* Stretches below this part of a wait are put together, and one waker among them is drawn. */
#define STRETCHES_OF_WAIT 16

struct wake {
	int64_t time;
	struct waker waker;
	uint32_t woken_tid;
};

struct futex {
	int64_t key;
	bool is_passed_on; /* it is a lock, or threads that waited on it wake others in turn */
	GArray *wakes;	   /* of struct wake, by time */
};

/* Who caused the most of a thread's last sampled wait that could be passed on. */
struct cause {
	struct waker waker;
	enum wait_kind kind;
};

/* The last wake-up of a thread, until the sample of its wait comes. */
struct pending_wake {
	struct wake wake;
	int64_t futex_key;     /* or 0 */
	struct cause upstream; /* of the waker's own wait, which lasted between these times */
	int64_t waker_blocked_at;
	int64_t waker_resumed_at;
	uint64_t length;
	uint64_t amount;
	uint32_t weight;
};

struct wakers {
	struct recording *recording;
	GHashTable *pending; /* by tid */
	GArray *causes;	     /* by thread's row */
	GHashTable *futexes; /* by key */
	GRand *random;
};

static void free_futex(void *futex)
{
	g_array_unref(((struct futex *)futex)->wakes);
	g_free(futex);
}

struct wakers *wakers_new(struct recording *recording)
{
	struct wakers *wakers = g_new(struct wakers, 1);
	*wakers = (struct wakers){
		.recording = recording,
		.pending = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.futexes = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_futex),
		.causes = g_array_new(false, true, sizeof(struct cause)),
		.random = g_rand_new(),
	};
	return wakers;
}

void wakers_free(struct wakers *wakers)
{
	g_hash_table_unref(wakers->pending);
	g_hash_table_unref(wakers->futexes);
	g_array_unref(wakers->causes);
	g_rand_free(wakers->random);
	g_free(wakers);
}

static const struct wake *wake_at(const struct futex *futex, size_t index)
{
	return &g_array_index(futex->wakes, struct wake, index);
}

static gboolean is_older(void *key, void *value, void *time)
{
	const struct futex *futex = value;
	return wake_at(futex, futex->wakes->len - 1)->time < *(const int64_t *)time;
}

static struct futex *get_futex(struct wakers *wakers, int64_t key, int64_t now)
{
	struct futex *futex = g_hash_table_lookup(wakers->futexes, &key);
	if (futex)
		return futex;
	if (g_hash_table_size(wakers->futexes) >= MAX_FUTEXES) {
		for (int64_t age = FORGETTABLE_AGE;
		     age && g_hash_table_size(wakers->futexes) > MAX_FUTEXES / 2; age /= 2)
			g_hash_table_foreach_remove(wakers->futexes, is_older,
						    &(int64_t){ now - age });
	}
	futex = g_new(struct futex, 1);
	*futex = (struct futex){ .key = key,
				 .wakes = g_array_new(false, false, sizeof(struct wake)) };
	g_hash_table_insert(wakers->futexes, &futex->key, futex);
	return futex;
}

/* An address has 47 bits and is a multiple of 4, and a process id has 22. */
static int64_t futex_key(const struct captured_wake *wake)
{
	uint64_t owner = wake->is_futex_shared ? 0 : wake->waiter_pid;
	return wake->futex ? (int64_t)(wake->futex >> 2 ^ owner << 42) : 0;
}

static struct cause *cause_of(struct wakers *wakers, uint32_t thread)
{
	g_array_set_size(wakers->causes, MAX(wakers->causes->len, thread + 1));
	return &g_array_index(wakers->causes, struct cause, thread);
}

void wakers_note(struct wakers *wakers, const struct captured_sample *wake, struct waker waker)
{
	struct pending_wake pending = {
		.wake = { .time = wake->time, .waker = waker, .woken_tid = wake->wake.waiter_tid },
		.futex_key = futex_key(&wake->wake),
		.upstream = *cause_of(wakers, waker.thread),
		.waker_blocked_at = wake->time - (int64_t)wake->wake.waker_blocked_ago,
		.waker_resumed_at = wake->time - (int64_t)wake->wake.waker_resumed_ago,
		.length = wake->length,
		.amount = wake->amount,
		.weight = wake->weight,
	};
	g_hash_table_insert(wakers->pending, GUINT_TO_POINTER(wake->wake.waiter_tid),
			    g_memdup2(&pending, sizeof(pending)));
	if (!pending.futex_key)
		return;
	struct futex *futex = get_futex(wakers, pending.futex_key, wake->time);
	size_t count = futex->wakes->len;
	for (size_t i = count - MIN(count, RECENT_WAKES); i < count; i++)
		futex->is_passed_on |= wake_at(futex, i)->woken_tid == wake->tid;
	if (count == MAX_WAKES_OF_FUTEX)
		g_array_remove_range(futex->wakes, 0, count / 2);
	g_array_append_val(futex->wakes, pending.wake);
}

/* One wait, while it is shared out. */
struct charging {
	struct wakers *wakers;
	const struct futex *futex;
	uint32_t labels;
	double scale; /* what a nanosecond of it counts for */
};

static void add_cause(const struct charging *charging, struct waker waker, int64_t start,
		      int64_t end)
{
	struct recording *recording = charging->wakers->recording;
	if (end > start)
		waits_add_cause(recording,
				&(struct sample){ .time = recording_time(recording, end),
						  .stack = waker.stack,
						  .thread = waker.thread,
						  .labels = charging->labels },
				(int64_t)((double)(end - start) * charging->scale + 0.5));
}

/* Of the time from `start` up to the wake-up `last`. The chance of each is its share of that. */
static void charge_one_of(const struct charging *charging, int64_t start, size_t last)
{
	int64_t end = wake_at(charging->futex, last)->time;
	int64_t drawn =
		start + (int64_t)(g_rand_double(charging->wakers->random) * (double)(end - start));
	while (last && wake_at(charging->futex, last - 1)->time > drawn)
		last--;
	add_cause(charging, wake_at(charging->futex, last)->waker, start, end);
}

static void share_out(const struct charging *charging, int64_t start, int64_t end, int64_t least)
{
	const struct futex *futex = charging->futex;
	size_t first = futex->wakes->len;
	while (first && wake_at(futex, first - 1)->time > start)
		first--;
	for (size_t i = first; i < futex->wakes->len && start < end; i++) {
		int64_t time = wake_at(futex, i)->time;
		if (i > first && time - wake_at(futex, i - 1)->time >= least) {
			charge_one_of(charging, start, i - 1);
			start = wake_at(futex, i - 1)->time;
		}
		if (time - start >= least || time >= end) {
			charge_one_of(charging, start, i);
			start = time;
		}
	}
}

/* Returns who caused the most of it. */
static struct waker charge_chain(const struct charging *charging,
				 const struct pending_wake *pending, uint32_t thread,
				 enum wait_kind kind)
{
	int64_t end = pending->wake.time, start = end - (int64_t)pending->length;
	struct waker direct = pending->wake.waker, upstream = pending->upstream.waker;
	int64_t from = MAX(start, pending->waker_blocked_at), to = pending->waker_resumed_at;
	if (!upstream.is_at_work || upstream.thread == thread || pending->upstream.kind != kind ||
	    to <= from) {
		add_cause(charging, direct, start, end);
		return direct;
	}
	add_cause(charging, direct, start, from);
	add_cause(charging, upstream, from, to);
	add_cause(charging, direct, to, end);
	return 2 * (to - from) > end - start ? upstream : direct;
}

void wakers_charge(struct wakers *wakers, const struct captured_sample *wait,
		   const struct sample *sample)
{
	g_autofree struct pending_wake *pending = NULL;
	g_hash_table_steal_extended(wakers->pending, GUINT_TO_POINTER(wait->tid), NULL,
				    (void **)&pending);
	/* Where samples are thinned, this wake-up may have ended an earlier wait. */
	if (!pending || !pending->length || pending->length != wait->length)
		return;
	g_autofree char *waiter = g_strdup_printf("%u", wait->tid);
	struct futex *futex = g_hash_table_lookup(wakers->futexes, &pending->futex_key);
	const struct charging charging = {
		.wakers = wakers,
		.futex = futex,
		.labels = profile_add_label(wakers->recording->profile,
					    (struct label){ .name = WAIT_WAITER_LABEL,
							    .value = waiter,
							    .next = sample->labels }),
		.scale = (double)pending->amount * pending->weight * wait->weight /
			 (double)pending->length,
	};
	int64_t length = (int64_t)pending->length, end = pending->wake.time;
	enum wait_kind kind = blocked_call_kind(&wait->call);
	if (futex)
		futex->is_passed_on |= kind == WAIT_LOCK;
	if (futex && futex->is_passed_on && wake_at(futex, 0)->time <= end) {
		/* One that stands for many short waits is not worth dividing. */
		share_out(&charging, end - length, end,
			  pending->amount == pending->length ? length / STRETCHES_OF_WAIT
							     : INT64_MAX);
	} else if (kind == WAIT_THREAD || kind == WAIT_NETWORK || kind == WAIT_POLL) {
		struct waker chief = charge_chain(&charging, pending, sample->thread, kind);
		*cause_of(wakers, sample->thread) = (struct cause){ .waker = chief, .kind = kind };
	} else {
		add_cause(&charging, pending->wake.waker, end - length, end);
	}
}
