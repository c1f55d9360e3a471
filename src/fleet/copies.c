#include "fleet/copies.h"

#include <stdlib.h>

#include "fleet/traces.h"

/* A row's shard is its key modulo their number, and every number up to 16 divides this. */
#define SHARD_MODULUS 720720

#define ORDER(left, right) (((left) > (right)) - ((left) < (right)))

const char *const copy_state_names[COPY_STATE_COUNT] = {
	[COPY_WHOLE] = "whole",
	[COPY_UNFINISHED] = "unfinished",
	[COPY_NARROWED] = "narrowed",
};

uint64_t copy_key(uint64_t origin, uint64_t digest, enum copy_state state)
{
	uint64_t hash = hash_join(hash_join(origin, digest), state);
	return hash % (UINT64_MAX / SHARD_MODULUS) * SHARD_MODULUS + origin % SHARD_MODULUS;
}

static int compare_costs(const struct copy_costs *a, const struct copy_costs *b)
{
	int order = ORDER(b->weight, a->weight) ?: ORDER(b->last_sample, a->last_sample);
	return order ?: ORDER(b->sum_count, a->sum_count);
}

/* By origin, and the best first. */
static int compare_copies(const void *left, const void *right)
{
	const struct copy *a = left, *b = right;
	const int orders[] = {
		ORDER(a->origin, b->origin),
		a->is_import ? ORDER(b->is_stored, a->is_stored) : 0,
		ORDER(a->state != COPY_WHOLE, b->state != COPY_WHOLE),
		compare_costs(&a->costs, &b->costs),
		ORDER(a->state, b->state),
		ORDER(b->end, a->end),
		ORDER(a->is_unmarked, b->is_unmarked),
		ORDER(b->is_stored, a->is_stored),
		ORDER(a->key, b->key),
	};
	for (size_t i = 0; i < G_N_ELEMENTS(orders); i++) {
		if (orders[i])
			return orders[i];
	}
	return 0;
}

/* Only then do its times say which costs it has: joining a daemon's files moves a few samples. */
static bool may_be_narrowed(const struct copy *copy)
{
	return copy->state == COPY_NARROWED || (copy->state == COPY_WHOLE && !copy->is_from_daemon);
}

static bool are_apart(const struct copy *a, const struct copy *b)
{
	return a->key != b->key && a->state == b->state && may_be_narrowed(a) && !a->has_waits &&
	       a->costs.sum_count && b->costs.sum_count &&
	       (a->costs.last < b->costs.first || b->costs.last < a->costs.first);
}

static bool covers(const struct copy *better, const struct copy *worse)
{
	if (better->key == worse->key || !worse->costs.sum_count)
		return true;
	if (better->state == COPY_NARROWED)
		return false;
	if (worse->state == COPY_NARROWED)
		return better->state == COPY_WHOLE || better->end > worse->costs.last;
	return !may_be_narrowed(worse) || (better->costs.first <= worse->costs.first &&
					   better->costs.last_sample >= worse->costs.last_sample);
}

static void decide_among(struct copy *copies, size_t count)
{
	int64_t end = 0;
	for (size_t i = 0; i < count; i++)
		end = MAX(end, copies[i].end);
	for (size_t i = 0; i < count; i++) {
		if (copies[i].is_unmarked && copies[i].end < end)
			copies[i].state = COPY_UNFINISHED;
	}
	qsort(copies, count, sizeof(*copies), compare_copies);
	for (struct copy *copy = copies; copy < copies + count; copy++) {
		copy->counts = true;
		for (const struct copy *better = copies; better < copy; better++) {
			if (!better->counts || are_apart(better, copy))
				continue;
			copy->counts = false;
			copy->is_covered |= covers(better, copy);
		}
	}
}

void copies_decide(GArray *copies)
{
	g_array_sort(copies, compare_copies);
	for (size_t first = 0, end = 0; first < copies->len; first = end) {
		while (end < copies->len &&
		       copies_at(copies, end)->origin == copies_at(copies, first)->origin)
			end++;
		decide_among(copies_at(copies, first), end - first);
	}
}
