#include "query/flame.h"

#include <stddef.h>

struct ordering {
	const struct flame *flame;
	const struct groups *groups;
};

static int compare_frames(const void *left, const void *right, void *data)
{
	const struct ordering *ordering = data;
	const struct flame_frame *a = flame_frame(ordering->flame, *(const uint32_t *)left);
	const struct flame_frame *b = flame_frame(ordering->flame, *(const uint32_t *)right);
	if (a->weight != b->weight)
		return a->weight < b->weight ? 1 : -1;
	return groups_compare(groups_get(ordering->groups, a->group),
			      groups_get(ordering->groups, b->group));
}

static void link_frames(struct flame *flame, const struct groups *groups)
{
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(uint32_t));
	for (uint32_t id = flame->frames.count; --id;) {
		const struct flame_frame *frame = flame_frame(flame, id);
		struct flame_frame *parent = flame_frame(flame, frame->parent);
		parent->weight += frame->weight;
		parent->largest = MAX(parent->largest, frame->largest);
		if (frame->weight > 0)
			g_array_append_val(ids, id);
	}
	g_array_sort_with_data(ids, compare_frames, &(struct ordering){ flame, groups });
	for (size_t i = ids->len; i--;) {
		uint32_t id = g_array_index(ids, uint32_t, i);
		struct flame_frame *frame = flame_frame(flame, id);
		frame->next_sibling = flame_frame(flame, frame->parent)->first_child;
		flame_frame(flame, frame->parent)->first_child = id;
	}
}

struct flame *flame_new(const struct rows *tree, int sign, const bool *roots)
{
	struct flame *flame = g_new0(struct flame, 1);
	table_init(&flame->frames, sizeof(struct flame_frame),
		   offsetof(struct flame_frame, first_child));
	/* By depth: the frame of the latest row, or 0 below the roots. */
	g_autofree uint32_t *path = g_new0(uint32_t, tree->list->len + 1);
	for (size_t i = 0; i < tree->list->len; i++) {
		const struct cost_row *row = rows_get(tree, i);
		struct flame_frame key = { .parent = path[row->depth - 1], .group = row->group };
		bool is_inside = key.parent || !roots || roots[row->group];
		path[row->depth] = is_inside ? table_intern(&flame->frames, &key) : 0;
		if (!is_inside || (row->self < 0) != (sign < 0))
			continue;
		struct flame_frame *frame = flame_frame(flame, path[row->depth]);
		frame->weight += (double)row->self * sign;
		frame->largest = MAX(frame->largest, row->self);
	}
	link_frames(flame, tree->groups);
	return flame;
}

void flame_free(struct flame *flame)
{
	table_deinit(&flame->frames);
	g_free(flame);
}
