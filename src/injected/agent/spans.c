/*
 * The spans lie in any order without gaps, so that the recorder can copy them as an array. A splay
 * tree through them orders them by address: neighbours tend to come and go together.
 */
#include "injected/agent/spans.h"

enum side {
	BELOW,
	ABOVE
};

static struct agent_span *span_of(struct agent_spans *list, uint32_t number)
{
	return &list->spans[number - 1];
}

static enum side side_of(const struct agent_span *span, uint64_t address)
{
	return address > span->start ? ABOVE : BELOW;
}

static bool leads_on(const struct agent_span *span, uint64_t address)
{
	return span->start != address && span->children[side_of(span, address)];
}

/* Returns the new root of a tree: the span that starts at `address`, or else a neighbour. */
static uint32_t splay(struct agent_spans *list, uint32_t root, uint64_t address)
{
	uint32_t passed[2];
	uint32_t *open_ends[] = { &passed[BELOW], &passed[ABOVE] };
	struct agent_span *span = span_of(list, root);
	while (leads_on(span, address)) {
		enum side side = side_of(span, address);
		uint32_t child = span->children[side];
		struct agent_span *inner = span_of(list, child);
		if (leads_on(inner, address) && side_of(inner, address) == side) {
			span->children[side] = inner->children[!side];
			inner->children[!side] = root;
			root = child;
			span = inner;
		}
		*open_ends[!side] = root;
		open_ends[!side] = &span->children[side];
		root = span->children[side];
		span = span_of(list, root);
	}
	for (enum side side = BELOW; side <= ABOVE; side++) {
		*open_ends[side] = span->children[side];
		span->children[side] = passed[side];
	}
	return root;
}

static struct agent_span *bring_up(struct agent_spans *list, uint64_t address)
{
	list->root = splay(list, list->root, address);
	return span_of(list, list->root);
}

/* Makes the last span that starts before `address` the root. NULL if there is none. */
static struct agent_span *bring_up_last_before(struct agent_spans *list, uint64_t address)
{
	if (!list->count)
		return NULL;
	struct agent_span *span = bring_up(list, address);
	if (span->start < address)
		return span;
	if (!span->children[BELOW])
		return NULL;
	span->children[BELOW] = splay(list, span->children[BELOW], address);
	return bring_up(list, span_of(list, span->children[BELOW])->start);
}

static void insert(struct agent_spans *list, struct agent_span span)
{
	span.children[BELOW] = span.children[ABOVE] = 0;
	if (list->count) {
		struct agent_span *neighbour = bring_up(list, span.start);
		enum side side = side_of(neighbour, span.start);
		span.children[side] = neighbour->children[side];
		span.children[!side] = list->root;
		neighbour->children[side] = 0;
	}
	list->spans[list->count] = span;
	list->root = ++list->count;
}

static void remove_root(struct agent_spans *list)
{
	uint32_t gap = list->root;
	struct agent_span *span = span_of(list, gap);
	list->root = span->children[BELOW] ?: span->children[ABOVE];
	if (span->children[BELOW])
		bring_up(list, span->start)->children[ABOVE] = span->children[ABOVE];
	if (gap != list->count) {
		*span = *bring_up(list, span_of(list, list->count)->start);
		list->root = gap;
	}
	list->count--;
}

/* No change may be seen before the odd version, or after the even one. */
static void step_version(struct agent_spans *list)
{
	__atomic_fetch_add(&list->version, 1, __ATOMIC_RELEASE);
	__atomic_thread_fence(__ATOMIC_RELEASE);
}

bool spans_add(struct agent_spans *list, struct agent_span span)
{
	/* What was here before ended in a way that we did not see. */
	struct agent_span stale;
	int pieces_left;
	while (spans_cut(list, span.start, span.end, &stale, &pieces_left))
		continue;
	if (list->count == AGENT_MAX_SPANS)
		return false;
	step_version(list);
	insert(list, span);
	step_version(list);
	return true;
}

bool spans_cut(struct agent_spans *list, uint64_t start, uint64_t end, struct agent_span *cut,
	       int *pieces_left)
{
	const struct agent_span *found = start < end ? bring_up_last_before(list, end) : NULL;
	if (!found || found->end <= start)
		return false;
	*cut = *found;
	struct agent_span rest[] = { *cut, *cut };
	int count = 0;
	if (cut->end > end)
		cut->end = rest[count++].start = end;
	if (cut->start < start && list->count + count <= AGENT_MAX_SPANS)
		cut->start = rest[count++].end = start;
	step_version(list);
	remove_root(list);
	for (int i = 0; i < count; i++)
		insert(list, rest[i]);
	step_version(list);
	*pieces_left = count;
	return true;
}
