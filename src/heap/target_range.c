#include "heap/target_range.h"

#include "profile/bisect.h"

void target_ranges_add(GArray *ranges, uint64_t start, uint64_t end)
{
	if (start < end)
		g_array_append_vals(ranges, &(struct target_range){ .start = start, .end = end },
				    1);
}

void target_ranges_append(GArray *ranges, struct target_range range)
{
	if (range.start >= range.end)
		return;
	struct target_range *last =
		ranges->len ? &g_array_index(ranges, struct target_range, ranges->len - 1) : NULL;
	if (last && range.start <= last->end)
		last->end = MAX(last->end, range.end);
	else
		g_array_append_val(ranges, range);
}

static int by_start(const void *left_pointer, const void *right_pointer)
{
	const struct target_range *left = left_pointer;
	const struct target_range *right = right_pointer;
	return (left->start > right->start) - (left->start < right->start);
}

void target_ranges_merge(GArray *ranges)
{
	g_array_sort(ranges, by_start);
	struct target_range *all = (struct target_range *)ranges->data;
	size_t count = 0;
	for (size_t i = 0; i < ranges->len; i++) {
		if (count && all[i].start < all[count - 1].end)
			all[count - 1].end = MAX(all[count - 1].end, all[i].end);
		else
			all[count++] = all[i];
	}
	g_array_set_size(ranges, count);
}

static struct target_range *range_at(const GArray *ranges, size_t index)
{
	return (struct target_range *)(ranges->data +
				       index * g_array_get_element_size((GArray *)ranges));
}

size_t target_ranges_first_after(const GArray *ranges, uint64_t address)
{
	return BISECT(i, ranges->len, range_at(ranges, i)->end <= address);
}

void *target_ranges_find(const GArray *ranges, uint64_t address)
{
	size_t index = target_ranges_first_after(ranges, address);
	return index < ranges->len && range_at(ranges, index)->start <= address
		       ? range_at(ranges, index)
		       : NULL;
}

bool target_ranges_hold(const GArray *ranges, uint64_t address, uint64_t *until)
{
	size_t index = target_ranges_first_after(ranges, address);
	if (index == ranges->len)
		return false;
	struct target_range next = target_ranges_at(ranges, index);
	bool is_held = next.start <= address;
	*until = MIN(*until, is_held ? next.end : next.start);
	return is_held;
}

bool target_ranges_overlap(const GArray *ranges, struct target_range range)
{
	uint64_t until = range.end;
	return range.start < range.end &&
	       (target_ranges_hold(ranges, range.start, &until) || until < range.end);
}

int64_t target_ranges_size(const GArray *ranges)
{
	uint64_t size = 0;
	for (size_t i = 0; i < ranges->len; i++)
		size += target_ranges_at(ranges, i).end - target_ranges_at(ranges, i).start;
	return (int64_t)size;
}
