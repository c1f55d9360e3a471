#include "symbols/ranges.h"

/* How many ranges may lie inside another, such as labels in an assembly function. */
#define MAX_NESTED 16

void ranges_add(GArray *ranges, uint64_t start, uint64_t end, uint64_t value)
{
	struct range range = { .start = start, .end = end, .value = value };
	g_array_append_val(ranges, range);
}

static int compare_starts(const void *left, const void *right)
{
	uint64_t left_start = ((const struct range *)left)->start;
	uint64_t right_start = ((const struct range *)right)->start;
	return (left_start > right_start) - (left_start < right_start);
}

void ranges_sort(GArray *ranges)
{
	size_t sorted = 1;
	while (sorted < ranges->len &&
	       ranges_at(ranges, sorted - 1)->start <= ranges_at(ranges, sorted)->start)
		sorted++;
	if (sorted < ranges->len)
		g_array_sort(ranges, compare_starts);
}

size_t ranges_count_up_to(const GArray *ranges, uint64_t address)
{
	size_t low = 0;
	for (size_t high = ranges->len; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (ranges_at(ranges, middle)->start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct range *ranges_find(const GArray *ranges, uint64_t address)
{
	size_t count = ranges_count_up_to(ranges, address);
	for (size_t tries = 0; count && tries <= MAX_NESTED; tries++) {
		const struct range *range = ranges_at(ranges, --count);
		if (address < range->end)
			return range;
	}
	return NULL;
}
