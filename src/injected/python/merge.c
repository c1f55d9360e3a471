#include "injected/python/merge.h"

static bool is_evaluator(const struct python_merge *merge, size_t index)
{
	for (size_t i = 0; i < PYTHON_EVALUATOR_PARTS; i++) {
		struct python_range part = merge->runtime->evaluator[i];
		if (merge->hosts[index].pc - part.start < part.end - part.start)
			return true;
	}
	return false;
}

static size_t count_evaluators(const struct python_merge *merge)
{
	size_t count = 0;
	for (size_t i = 0; i < merge->host_count; i++)
		count += is_evaluator(merge, i);
	return count;
}

bool python_merge_has_evaluator(const struct python_merge *merge)
{
	return count_evaluators(merge);
}

/* Only the innermost call can be without its frame, so where both ends are known, roots match. */
static void place_by_count(const struct python_merge *merge)
{
	size_t count = count_evaluators(merge);
	size_t idle =
		merge->are_whole && count > merge->guest_count ? count - merge->guest_count : 0;
	size_t guest = 0;
	for (size_t i = 0; i < merge->host_count && guest < merge->guest_count; i++) {
		if (!is_evaluator(merge, i))
			continue;
		if (idle)
			idle--;
		else
			merge->guests[guest++].position = i;
	}
	while (guest < merge->guest_count)
		merge->guests[guest++].position = merge->host_count;
}

/* The number of native frames if none from `index` on holds it. */
static size_t find_host(const struct python_merge *merge, size_t index, uint64_t marker)
{
	for (; index + 1 < merge->host_count; index++) {
		if (merge->hosts[index].sp <= marker && marker < merge->hosts[index + 1].sp)
			return index;
	}
	return merge->host_count;
}

/* Runs beyond the end of a cut stack, or of a coroutine's, still follow in their order. */
static void place_by_markers(const struct python_merge *merge)
{
	size_t position = 0;
	for (size_t first = 0, i = 0; i < merge->guest_count; i++) {
		uint64_t marker = merge->guests[i].marker;
		if (!marker && i + 1 < merge->guest_count)
			continue;
		/* The last run of a stack that is too deep lacks its marker. */
		size_t host = marker ? find_host(merge, position, marker) : position;
		while (!marker && host < merge->host_count && !is_evaluator(merge, host))
			host++;
		bool is_empty = first == i && !merge->guests[i].id;
		if (!is_empty)
			position = host;
		for (; first <= i; first++)
			merge->guests[first].position = position;
	}
}

size_t python_merge(const struct python_merge *merge, uint32_t *ids)
{
	if (merge->runtime->layout.frame_owner)
		place_by_markers(merge);
	else
		place_by_count(merge);
	size_t count = merge->host_count;
	for (size_t i = 0; i < merge->guest_count; i++)
		count += merge->guests[i].id != 0;
	size_t from = merge->host_count, to = count;
	for (size_t i = merge->guest_count; i--;) {
		while (from > merge->guests[i].position)
			ids[--to] = ids[--from];
		if (merge->guests[i].id)
			ids[--to] = merge->guests[i].id;
	}
	return count;
}
