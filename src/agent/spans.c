#include "agent/spans.h"

#include <string.h>

static size_t first_starting_below(const struct agent_spans *list, uint64_t address)
{
	size_t low = 0;
	for (size_t high = list->count; low < high;) {
		size_t middle = (low + high) / 2;
		if (list->spans[middle].start >= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void step_version(struct agent_spans *list)
{
	__atomic_fetch_add(&list->version, 1, __ATOMIC_SEQ_CST);
}

static void replace(struct agent_spans *list, size_t at, size_t old_count,
		    const struct agent_span *spans, size_t new_count)
{
	step_version(list);
	memmove(&list->spans[at + new_count], &list->spans[at + old_count],
		(list->count - at - old_count) * sizeof(*spans));
	memcpy(&list->spans[at], spans, new_count * sizeof(*spans));
	list->count += new_count - old_count;
	step_version(list);
}

bool spans_add(struct agent_spans *list, struct agent_span span)
{
	if (list->count == AGENT_MAX_SPANS)
		return false;
	replace(list, first_starting_below(list, span.end), 0, &span, 1);
	return true;
}

bool spans_cut(struct agent_spans *list, uint64_t start, uint64_t end, struct agent_span *cut,
	       int *pieces_left)
{
	size_t at = first_starting_below(list, end);
	if (start >= end || at == list->count || list->spans[at].end <= start)
		return false;
	*cut = list->spans[at];
	struct agent_span rest[] = { *cut, *cut };
	int count = 0;
	if (cut->end > end)
		cut->end = rest[count++].start = end;
	if (cut->start < start && list->count + count <= AGENT_MAX_SPANS)
		cut->start = rest[count++].end = start;
	replace(list, at, 1, rest, count);
	*pieces_left = count;
	return true;
}
