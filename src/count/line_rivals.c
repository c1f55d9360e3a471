#include "count/line_rivals.h"

/* About a second's worth. */
#define MAX_PAIRS (INT64_C(1) << 29)

/* So few accesses are left out beside this many times more, such as those of a thread's start. */
#define STRAY_ACCESSES 16
#define STRAY_PART 256
/* Bytes are truly shared if at least one in this many of their accesses is. */
#define SHARED_PART 64

/* The sums of one segment. */
struct visit {
	struct rival *first, *end;
	uint64_t last;
	bool writes;
};

struct lane {
	struct visit *first, *end;
	struct visit *next; /* the first that the lane at hand has not left behind */
};

struct comparison {
	GArray *visits, *lanes;
	enum sharing_kind kind;
	uint64_t shared_bytes; /* truly, once that kind has been paired */
	int64_t *weights; /* for each sum of a visit, the other visit's accesses to its bytes */
	int64_t pairs;
};

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int by_lane_and_site(const void *left, const void *right)
{
	const struct rival *a = left, *b = right;
	return COMPARE(a->lane, b->lane)	       ?: COMPARE(a->segment, b->segment)
	       ?: COMPARE(a->sum.site, b->sum.site) ?: COMPARE(a->sum.block, b->sum.block);
}

static void join_equals(GArray *list)
{
	g_array_sort(list, by_lane_and_site);
	struct rival *rivals = (struct rival *)list->data, *kept = rivals;
	for (const struct rival *rival = rivals + 1; rival < rivals + list->len; rival++) {
		if (by_lane_and_site(kept, rival)) {
			*++kept = *rival;
			continue;
		}
		kept->sum.bytes |= rival->sum.bytes;
		kept->sum.count += rival->sum.count;
		kept->last = MAX(kept->last, rival->last);
	}
	g_array_set_size(list, kept + 1 - rivals);
}

static bool writes(const struct rival *rival)
{
	return rival->sum.site & SHARING_SITE_WRITES;
}

#define LAST_OF(array, type) (&g_array_index(array, type, (array)->len - 1))

static void divide(struct comparison *comparison, struct rival *rivals, size_t count)
{
	GArray *visits = comparison->visits, *lanes = comparison->lanes;
	for (struct rival *rival = rivals; rival < rivals + count; rival++) {
		if (rival == rivals || rival[-1].segment != rival->segment)
			g_array_append_vals(visits, &(struct visit){ .first = rival }, 1);
		struct visit *visit = LAST_OF(visits, struct visit);
		visit->end = rival + 1;
		visit->last = MAX(visit->last, rival->last);
		visit->writes |= writes(rival);
	}
	for (size_t i = 0; i < visits->len; i++) {
		struct visit *visit = &g_array_index(visits, struct visit, i);
		if (!i || visit[-1].first->lane != visit->first->lane)
			g_array_append_vals(lanes, &(struct lane){ .first = visit }, 1);
		LAST_OF(lanes, struct lane)->end = visit + 1;
	}
}

/* Whether a segment began after a moment of another lane. */
static bool follows(const struct rival *later, const struct rival *other, uint64_t time)
{
	return other->lane < later->lane_count && time <= later->clock[other->lane];
}

static bool had_same_place(const struct block_description *a, const struct block_description *b)
{
	return a && b && a != b && (a->start - b->start < b->size || b->start - a->start < a->size);
}

static bool conflict(const struct rival *a, const struct rival *b)
{
	return (writes(a) || writes(b)) && !follows(a, b, b->last) && !follows(b, a, a->last) &&
	       !had_same_place(a->sum.block, b->sum.block);
}

static int64_t weight_on(const struct visit *visit, uint64_t bytes)
{
	int64_t weight = 0;
	for (const struct rival *rival = visit->first; rival < visit->end; rival++)
		weight += rival->sum.bytes & bytes ? rival->sum.count : 0;
	return weight;
}

/* Padding is no cure where both places are truly shared, as the parts of a lock are. */
static bool is_false_pair(const struct comparison *comparison, const struct rival *a,
			  const struct rival *b)
{
	uint64_t shared = comparison->shared_bytes;
	bool are_quiet = a->sum.site & b->sum.site & SHARING_SITE_IS_QUIET;
	return !(a->sum.bytes & b->sum.bytes) && !(are_quiet && shared) &&
	       !(a->sum.bytes & shared && b->sum.bytes & shared);
}

/* Returns how many of the partner's accesses were paired. */
static int64_t pair_partner(const struct comparison *comparison, const struct visit *own,
			    const struct rival *partner)
{
	bool is_true = comparison->kind == SHARING_TRUE;
	int64_t own_weight = is_true ? 0 : weight_on(own, partner->sum.bytes), taken = 0;
	for (struct rival *rival = own->first; rival < own->end; rival++) {
		/* Nor is it where each of the two threads uses both places. */
		int64_t half = (MIN(rival->sum.count, partner->sum.count) + 1) / 2;
		bool is_of_kind =
			is_true ? rival->sum.bytes & partner->sum.bytes
				: is_false_pair(comparison, rival, partner) &&
					  (own_weight < half ||
					   comparison->weights[rival - own->first] < half);
		int64_t count = is_of_kind && conflict(rival, partner)
					? MIN(rival->unpaired, partner->offered)
					: 0;
		rival->unpaired -= count;
		taken = MAX(taken, count);
	}
	return taken;
}

/* Returns whether `other` has nothing more to offer. */
static bool pair_visits(struct comparison *comparison, const struct visit *own,
			const struct visit *other)
{
	comparison->pairs += 2 * (own->end - own->first) * (other->end - other->first);
	if (comparison->pairs >= MAX_PAIRS)
		return false;
	for (const struct rival *rival = own->first;
	     comparison->kind == SHARING_FALSE && rival < own->end; rival++)
		comparison->weights[rival - own->first] = weight_on(other, rival->sum.bytes);
	bool is_spent = true;
	for (struct rival *partner = other->first; partner < other->end; partner++) {
		if (partner->offered)
			partner->offered -= pair_partner(comparison, own, partner);
		is_spent &= !partner->offered;
	}
	return is_spent;
}

static void pair_with_lane(struct comparison *comparison, const struct visit *own,
			   struct lane *lane)
{
	while (lane->next < lane->end && follows(own->first, lane->next->first, lane->next->last))
		lane->next++;
	for (const struct visit *other = lane->next;
	     other < lane->end && !follows(other->first, own->first, own->last) &&
	     comparison->pairs++ < MAX_PAIRS;
	     other++) {
		if ((own->writes || other->writes) && pair_visits(comparison, own, other) &&
		    other == lane->next)
			lane->next++;
	}
}

static void pair_lane(struct comparison *comparison, const struct lane *own)
{
	struct lane *lanes = (struct lane *)comparison->lanes->data;
	for (struct lane *lane = lanes; lane < lanes + comparison->lanes->len; lane++) {
		lane->next = lane->first;
		for (struct rival *rival = lane->first->first; rival < lane->end[-1].end; rival++)
			rival->offered = rival->sum.count;
		for (const struct visit *visit = own->first; lane != own && visit < own->end;
		     visit++)
			pair_with_lane(comparison, visit, lane);
	}
}

static uint64_t find_shared_bytes(const GArray *rivals)
{
	int64_t balances[SHARING_LINE_SIZE] = { 0 };
	for (size_t i = 0; i < rivals->len; i++) {
		const struct rival *rival = &g_array_index(rivals, struct rival, i);
		for (uint64_t bytes = rival->sum.bytes; bytes; bytes &= bytes - 1)
			balances[__builtin_ctzl(bytes)] +=
				(rival->sum.count - rival->unpaired) * SHARED_PART -
				rival->sum.count;
	}
	uint64_t shared = 0;
	for (size_t i = 0; i < SHARING_LINE_SIZE; i++)
		shared |= (uint64_t)(balances[i] > 0) << i;
	return shared;
}

static int by_thread_and_site(const void *left, const void *right)
{
	const struct contended_sum *a = left, *b = right;
	return COMPARE(a->thread, b->thread) ?: COMPARE(a->site, b->site) ?: COMPARE(a->block, b->block);
}

/* Joins the segments, and drops the strays. */
static void tidy(GArray *list)
{
	g_array_sort(list, by_thread_and_site);
	struct contended_sum *sums = (struct contended_sum *)list->data;
	size_t count = 0;
	int64_t most = 0;
	for (size_t i = 0; i < list->len; i++) {
		if (!count || by_thread_and_site(&sums[count - 1], &sums[i])) {
			sums[count++] = sums[i];
		} else {
			sums[count - 1].bytes |= sums[i].bytes;
			sums[count - 1].count += sums[i].count;
		}
		most = MAX(most, sums[count - 1].count);
	}
	/* The first run of a loop has sites of its own, so a stray must also be in other bytes. */
	uint64_t busy_bytes = 0;
	for (size_t i = 0; i < count; i++)
		busy_bytes |=
			sums[i].count >= MIN(STRAY_ACCESSES, most / STRAY_PART) ? sums[i].bytes : 0;
	size_t kept = 0;
	for (size_t i = 0; i < count; i++) {
		if (sums[i].bytes & busy_bytes)
			sums[kept++] = sums[i];
	}
	g_array_set_size(list, kept);
}

static void hand_over(const GArray *rivals, enum sharing_kind kind, contention_taker *take,
		      void *context)
{
	g_autoptr(GArray) sums = g_array_new(false, false, sizeof(struct contended_sum));
	double per_allocation = 0;
	for (size_t i = 0; i < rivals->len; i++) {
		const struct rival *rival = &g_array_index(rivals, struct rival, i);
		struct contended_sum sum = rival->sum;
		sum.count -= rival->unpaired;
		per_allocation += contended_sum_weight(&sum) / (double)rival->allocations;
		if (sum.count)
			g_array_append_val(sums, sum);
	}
	/* Bytes that one thread writes and another then reads a few times are only handed over. */
	if (!sums->len || (kind == SHARING_TRUE && per_allocation < SHARING_MIN_ACCESSES))
		return;
	tidy(sums);
	take(context, kind, (const struct contended_sum *)sums->data, sums->len);
}

static void pair_all(struct comparison *comparison, GArray *rivals, enum sharing_kind kind)
{
	comparison->kind = kind;
	for (size_t i = 0; i < rivals->len; i++)
		g_array_index(rivals, struct rival, i).unpaired =
			g_array_index(rivals, struct rival, i).sum.count;
	for (size_t i = 0; i < comparison->lanes->len; i++)
		pair_lane(comparison, &g_array_index(comparison->lanes, struct lane, i));
}

bool line_rivals_compare(GArray *rivals, contention_taker *take, void *context)
{
	join_equals(rivals);
	g_autoptr(GArray) visits = g_array_new(false, false, sizeof(struct visit));
	g_autoptr(GArray) lanes = g_array_new(false, false, sizeof(struct lane));
	g_autofree int64_t *weights = g_new(int64_t, rivals->len);
	struct comparison comparison = { .visits = visits, .lanes = lanes, .weights = weights };
	divide(&comparison, (struct rival *)rivals->data, rivals->len);
	pair_all(&comparison, rivals, SHARING_TRUE);
	hand_over(rivals, SHARING_TRUE, take, context);
	comparison.shared_bytes = find_shared_bytes(rivals);
	pair_all(&comparison, rivals, SHARING_FALSE);
	hand_over(rivals, SHARING_FALSE, take, context);
	return comparison.pairs < MAX_PAIRS;
}
