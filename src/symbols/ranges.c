#include "symbols/ranges.h"

#include <stdbool.h>
#include <string.h>

#include "profile/bisect.h"

/* How many ranges may lie inside another, such as labels in an assembly function. */
#define MAX_NESTED 16
#define DIGIT_BITS 8
#define DIGIT_VALUES (1 << DIGIT_BITS)

void ranges_add(GArray *ranges, uint64_t start, uint64_t end, uint64_t value)
{
	struct range range = { .start = start, .end = end, .value = value };
	g_array_append_val(ranges, range);
}

/* Moves the ranges to `to`, in the order of one digit of their starts. */
static void sort_by_digit(const struct range *from, struct range *to, size_t count, unsigned shift)
{
	uint32_t places[DIGIT_VALUES] = { 0 };
	for (size_t i = 0; i < count; i++)
		places[(from[i].start >> shift) % DIGIT_VALUES]++;
	for (uint32_t digit = 0, before = 0; digit < DIGIT_VALUES; digit++) {
		before += places[digit];
		places[digit] = before - places[digit];
	}
	for (size_t i = 0; i < count; i++)
		to[places[(from[i].start >> shift) % DIGIT_VALUES]++] = from[i];
}

/* A radix sort, since every run sorts some tables of symbols, whose starts differ in few bits. */
void ranges_sort(GArray *ranges)
{
	struct range *all = (struct range *)ranges->data;
	uint64_t differing = 0;
	bool is_sorted = true;
	for (size_t i = 1; i < ranges->len; i++) {
		differing |= all[i].start ^ all[0].start;
		is_sorted &= all[i - 1].start <= all[i].start;
	}
	if (is_sorted)
		return;
	g_autofree struct range *spare = g_new(struct range, ranges->len);
	struct range *from = all;
	for (unsigned shift = 0; shift < 64 && differing >> shift; shift += DIGIT_BITS) {
		struct range *to = from == all ? spare : all;
		sort_by_digit(from, to, ranges->len, shift);
		from = to;
	}
	if (from != all)
		memcpy(all, from, ranges->len * sizeof(*all));
}

size_t ranges_count_up_to(const GArray *ranges, uint64_t address)
{
	return BISECT(i, ranges->len, ranges_at(ranges, i)->start <= address);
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
