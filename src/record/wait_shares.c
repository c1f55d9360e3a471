#include "record/wait_shares.h"

#include "os/clock.h"
#include "record/waits.h"

#define UNKNOWN_NAME "[waiting]"
#define BRIEF_NAME "[brief waits]"
/* How many times its weight a wait can take. One end of a wait is at most an interval away. */
#define BOUNDED_FACTOR 2
#define UNBOUNDED_FACTOR 16
/* So many short waits are a fair sample of those that were missed, however many those are. */
#define REPRESENTATIVE_COUNT 4
/* Up to this much time is kept for waits that may yet be seen. */
#define MAX_REST (20 * NS_PER_MS)
#define LEAST_PREEMPTION NS_PER_MS
/* A thread that gets an idle CPU has it within this time, and one that was preempted seldom. */
#define MAX_USUAL_WAKING (250 * NS_PER_US)
#define RECENT (50 * NS_PER_MS)

void wait_shares_init(struct wait_shares *shares, struct recording *recording,
		      struct preemptions *preemptions, uint32_t thread)
{
	*shares =
		(struct wait_shares){ .recording = recording,
				      .preemptions = preemptions,
				      .thread = thread,
				      .seen = g_array_new(false, false, sizeof(struct seen_wait)) };
}

void wait_shares_deinit(struct wait_shares *shares)
{
	g_array_unref(shares->seen);
}

static struct seen_wait *seen_at(const struct wait_shares *shares, size_t index)
{
	return &g_array_index(shares->seen, struct seen_wait, index);
}

void wait_shares_add_seen(struct wait_shares *shares, const struct seen_wait *wait)
{
	g_array_append_vals(shares->seen, wait, 1);
	shares->seen_at = wait->end;
}

static void pass_on_preemptions(struct wait_shares *shares)
{
	if (shares->preempted)
		preemptions_add(shares->preemptions, shares->thread, shares->preempted_at,
				shares->preempted);
	shares->preempted = 0;
}

void wait_shares_add_preemption(struct wait_shares *shares, int64_t end, int64_t length)
{
	if (length <= 0)
		return;
	/* A long one has a sample to itself, so that its length tells its start. */
	if (length >= LEAST_PREEMPTION)
		pass_on_preemptions(shares);
	shares->preempted += length;
	shares->preempted_at = end;
	if (shares->preempted >= LEAST_PREEMPTION)
		pass_on_preemptions(shares);
}

void wait_shares_add_delay(struct wait_shares *shares, const struct wait_delay *delay)
{
	int64_t rest = delay->length;
	int64_t each = rest / MAX(delay->runs, 1);
	if (delay->follows_seen && shares->seen->len) {
		/* A delay that is longer than the interval began before it, and so is the first. */
		int64_t first = rest > delay->interval ? rest : each;
		seen_at(shares, shares->seen->len - 1)->runnable += first;
		rest -= first;
	}
	if (each <= MAX_USUAL_WAKING && delay->end - shares->seen_at < RECENT) {
		shares->unstored_runnable += rest;
		return;
	}
	shares->unstored -= rest;
	wait_shares_add_preemption(shares, delay->end, rest);
}

/* How many times their weights the seen waits get, by whether they are bounded. */
struct factors {
	double bounded;
	double unbounded;
};

static struct factors find_factors(const struct wait_shares *shares)
{
	double rest = (double)shares->unstored, bounded = 0, unbounded = 0;
	size_t short_count = 0;
	for (size_t i = 0; i < shares->seen->len; i++) {
		const struct seen_wait *wait = seen_at(shares, i);
		rest -= (double)wait->known;
		short_count += !wait->is_bounded && wait->weight;
		*(wait->is_bounded ? &bounded : &unbounded) += (double)wait->weight;
	}
	struct factors factors = { 0 };
	if (rest <= 0 || bounded + unbounded <= 0)
		return factors;
	factors.bounded = MIN(rest / (bounded + unbounded), BOUNDED_FACTOR);
	if (unbounded > 0)
		factors.unbounded = (rest - factors.bounded * bounded) / unbounded;
	if (short_count < REPRESENTATIVE_COUNT)
		factors.unbounded = MIN(factors.unbounded, UNBOUNDED_FACTOR);
	return factors;
}

static void share_unstored(struct wait_shares *shares)
{
	struct factors factors = find_factors(shares);
	for (size_t i = 0; i < shares->seen->len; i++) {
		struct seen_wait *wait = seen_at(shares, i);
		double factor = wait->is_bounded ? factors.bounded : factors.unbounded;
		int64_t extra = (int64_t)(factor * (double)wait->weight);
		wait->known += extra;
		/* One that stands for others keeps the moment at which it was seen, for spans. */
		if (wait->is_bounded)
			wait->end += (int64_t)(factor * (double)wait->weight_after);
		if (wait->is_bounded && wait->length)
			wait->length += extra;
		shares->unstored -= wait->known;
		shares->unstored_runnable += MAX(wait->runnable - wait->known, 0);
		wait->runnable = MIN(wait->runnable, wait->known);
	}
}

/* Only the part of a wait that stands for others has room for their wake-ups. */
static int64_t room_for_runnable(const struct seen_wait *wait)
{
	int64_t blocked = wait->known - wait->runnable;
	return wait->is_bounded || !wait->weight ? MIN(blocked, wait->weight) : blocked;
}

static void share_runnable(struct wait_shares *shares)
{
	int64_t room = 0;
	for (size_t i = 0; i < shares->seen->len; i++)
		room += room_for_runnable(seen_at(shares, i));
	double part = room ? MIN((double)shares->unstored_runnable / (double)room, 1) : 0;
	for (size_t i = 0; i < shares->seen->len; i++) {
		struct seen_wait *wait = seen_at(shares, i);
		int64_t runnable = (int64_t)(part * (double)room_for_runnable(wait));
		wait->runnable += runnable;
		shares->unstored_runnable -= runnable;
	}
}

/* It has a frame of its own, so that reports do not list the time as unknown code. */
static struct wait_place unknown_place(struct recording *recording, uint32_t labels)
{
	uint32_t root = profile_cut_root(recording->profile, CUT_WAIT_WITHOUT_STACK);
	return (struct wait_place){ .stack = profile_push(recording->profile, root,
							  waits_location(recording, UNKNOWN_NAME)),
				    .labels = labels,
				    .is_cut = true };
}

static void store_wait(const struct wait_shares *shares, const struct seen_wait *wait)
{
	struct recording *recording = shares->recording;
	if (wait->known <= 0)
		return;
	struct wait_place place =
		wait->place.stack ? wait->place : unknown_place(recording, wait->place.labels);
	struct sample sample = { .time = recording_time(recording, wait->end),
				 .stack = place.stack,
				 .thread = shares->thread,
				 .labels = place.labels };
	waits_add_sample(recording, &sample,
			 (struct wait){ .blocked = wait->known - wait->runnable,
					.runnable = wait->runnable,
					.length = MAX(wait->length - wait->runnable, 0) });
	recording->sample_count++;
	recording->cut_count += place.is_cut;
}

static void store_rest(struct wait_shares *shares, int64_t time)
{
	struct recording *recording = shares->recording;
	struct seen_wait rest = { .end = time,
				  .known = shares->unstored,
				  .runnable = MIN(shares->unstored_runnable, shares->unstored) };
	if (!shares->has_missed_looks || rest.known <= MAX_REST)
		rest.place.stack =
			profile_push(recording->profile, 0, waits_location(recording, BRIEF_NAME));
	store_wait(shares, &rest);
	shares->unstored = shares->unstored_runnable = 0;
}

void wait_shares_store(struct wait_shares *shares, int64_t time, bool is_last)
{
	share_unstored(shares);
	share_runnable(shares);
	for (size_t i = 0; i < shares->seen->len; i++)
		store_wait(shares, seen_at(shares, i));
	g_array_set_size(shares->seen, 0);
	if (shares->unstored > (is_last ? NS_PER_US : MAX_REST))
		store_rest(shares, time);
	shares->has_missed_looks = false;
	pass_on_preemptions(shares);
}
