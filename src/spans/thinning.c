#include "spans/thinning.h"

#include <stdbool.h>

#include "profile/model.h"

#define COMPARE(left, right) (((left) > (right)) - ((left) < (right)))

static int compare_spans(const void *left_pointer, const void *right_pointer)
{
	const struct timed_span *left = left_pointer;
	const struct timed_span *right = right_pointer;
	return COMPARE((uintptr_t)left->name, (uintptr_t)right->name)
		       ?: COMPARE(left->flags, right->flags)
				  ?: COMPARE(left->duration_ns, right->duration_ns);
}

static bool is_same_series(const struct timed_span *left, const struct timed_span *right)
{
	return left->name == right->name && left->flags == right->flags;
}

/* The size of each, in order. The slowest call of a name is a stratum of its own. */
static GArray *list_strata(const struct timed_span *spans, size_t count)
{
	GArray *sizes = g_array_new(false, false, sizeof(size_t));
	size_t first = 0;
	for (size_t i = 1; i <= count; i++) {
		if (i + 1 < count && is_same_series(&spans[first], &spans[i + 1]) &&
		    g_bit_storage(spans[i].duration_ns) == g_bit_storage(spans[first].duration_ns))
			continue;
		size_t size = i - first;
		g_array_append_val(sizes, size);
		first = i;
	}
	return sizes;
}

/* The most that one stratum may keep. */
static size_t find_quota(const GArray *sizes, size_t allowance)
{
	size_t low = 1;
	for (size_t high = allowance; low < high;) {
		size_t middle = high - (high - low) / 2;
		size_t total = 0;
		for (size_t i = 0; i < sizes->len; i++)
			total += MIN(g_array_index(sizes, size_t, i), middle);
		if (total <= allowance)
			low = middle;
		else
			high = middle - 1;
	}
	return low;
}

/* One that stands for all, drawn in proportion to their weights. */
static struct timed_span draw(const struct timed_span *group, size_t count, GRand *random)
{
	uint64_t total = 0;
	for (size_t i = 0; i < count; i++)
		total += group[i].weight;
	uint64_t place = (uint64_t)(g_rand_double(random) * (double)total);
	size_t chosen = 0;
	while (chosen + 1 < count && place >= group[chosen].weight)
		place -= group[chosen++].weight;
	struct timed_span span = group[chosen];
	span.weight = (uint32_t)MIN(total, UINT32_MAX);
	return span;
}

void thinning_apply(GArray *spans, size_t allowance, GRand *random)
{
	if (spans->len <= allowance)
		return;
	g_array_sort(spans, compare_spans);
	struct timed_span *all = &g_array_index(spans, struct timed_span, 0);
	g_autoptr(GArray) sizes = list_strata(all, spans->len);
	size_t quota = find_quota(sizes, allowance);
	const struct timed_span *stratum = all;
	size_t kept = 0;
	for (size_t i = 0; i < sizes->len; i++) {
		size_t size = g_array_index(sizes, size_t, i);
		size_t groups = MIN(size, quota);
		for (size_t group = 0; group < groups; group++) {
			size_t first = group * size / groups;
			size_t end = (group + 1) * size / groups;
			all[kept++] = draw(stratum + first, end - first, random);
		}
		stratum += size;
	}
	g_array_set_size(spans, kept);
}
