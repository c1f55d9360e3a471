#include "query/sharing_summary.h"

#include "query/own_code.h"

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

struct keyed_side {
	uint64_t finding; /* its first object, doubled, plus one for true sharing */
	struct sharing_side side;
};

/* An inlined atomic operation is known by the line that uses it. */
static struct origin_frame place_of(const struct profile *profile, const uint8_t *standings,
				    uint32_t stack, bool *is_own)
{
	const struct location *location =
		profile_location(profile, profile_stack(profile, stack)->location);
	const struct frame *frame = profile_frame(profile, location->frame);
	while (frame->caller && standings[frame->function] != STANDING_OWN)
		frame = profile_frame(profile, frame->caller);
	*is_own = standings[frame->function] == STANDING_OWN;
	const struct function *function = profile_function(profile, frame->function);
	return (struct origin_frame){ .name = function->name ?: "",
				      .image = profile_image(profile, location->image)->name ?: "",
				      .file = profile_source(profile, frame->source)->path ?: "",
				      .line = frame->line,
				      .is_nameless = function->is_nameless };
}

static int by_accesses_and_offset(const void *left, const void *right)
{
	const struct sharing_side *a = left, *b = right;
	return COMPARE(b->is_own, a->is_own) ?: COMPARE((uint64_t)b->reads + b->writes, (uint64_t)a->reads + a->writes)
		       ?: COMPARE(a->object, b->object) ?: COMPARE(a->offset, b->offset)
		       ?: COMPARE(a->place.line, b->place.line) ?: COMPARE(a->thread, b->thread);
}

static int by_kind_and_accesses(const void *left, const void *right, void *profile)
{
	const struct sharing_finding *a = left, *b = right;
	return COMPARE(a->is_true, b->is_true)
		       ?: COMPARE(b->accesses, a->accesses)
		       ?: g_strcmp0(profile_shared_object(profile, a->object)->name,
				    profile_shared_object(profile, b->object)->name);
}

static void clear_finding(void *finding)
{
	g_array_unref(((struct sharing_finding *)finding)->sides);
}

/* `indices` leads from the key of a finding to its index plus one. */
static struct sharing_finding *provide_finding(GArray *findings, GHashTable *indices, uint64_t key)
{
	size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(indices, GSIZE_TO_POINTER(key)));
	if (!number) {
		struct sharing_finding finding = {
			.object = key / 2,
			.is_true = key % 2,
			.sides = g_array_new(false, false, sizeof(struct sharing_side))
		};
		number = g_array_append_val(findings, finding)->len;
		g_hash_table_insert(indices, GSIZE_TO_POINTER(key), GSIZE_TO_POINTER(number));
	}
	return &g_array_index(findings, struct sharing_finding, number - 1);
}

static void gather(struct sharing_summary *summary, const struct query *query)
{
	const struct profile *profile = query->profile;
	g_autofree uint8_t *standings = own_code_judge(profile);
	g_autofree bool *kept_stacks = query_kept_stacks(query);
	g_autoptr(GHashTable) indices = g_hash_table_new(NULL, NULL);
	struct table sides;
	table_init(&sides, sizeof(struct keyed_side), offsetof(struct keyed_side, side.reads));
	table_for_each(id, &profile->tables[PROFILE_CONTENTIONS]) {
		const struct contention *row = profile_contention(profile, id);
		if (!query_keeps_event(query, row->thread, row->time) ||
		    (kept_stacks && !kept_stacks[row->stack]))
			continue;
		bool is_true = row->flags & CONTENTION_IS_TRUE, is_own;
		struct keyed_side key = { .finding = UINT64_C(2) * row->first_object + is_true,
					  .side = { .place = place_of(profile, standings,
								      row->stack, &is_own),
						    .field = row->field,
						    .offset = row->offset,
						    .size = row->size,
						    .object = row->object,
						    .thread = row->thread } };
		struct keyed_side *known = table_row(&sides, table_intern(&sides, &key));
		known->side.is_own = is_own;
		cost_add(row->flags & CONTENTION_WRITES ? &known->side.writes : &known->side.reads,
			 row->accesses);
		struct sharing_finding *finding =
			provide_finding(summary->findings, indices, key.finding);
		finding->spans_blocks |= (row->flags & CONTENTION_SPANS_BLOCKS) != 0;
		cost_add(&finding->accesses, row->accesses);
		cost_add(is_true ? &summary->true_accesses : &summary->false_accesses,
			 row->accesses);
	}
	table_for_each(id, &sides) {
		const struct keyed_side *known = table_row(&sides, id);
		g_array_append_val(
			provide_finding(summary->findings, indices, known->finding)->sides,
			known->side);
	}
	table_deinit(&sides);
}

struct sharing_summary *sharing_summary_new(const struct query *query, bool is_wanted_whole)
{
	struct profile *profile = query->profile;
	/* Other tools' formats keep the metrics, and lose the objects. */
	if (!profile_find_metric(profile, FALSE_SHARING_METRIC) ||
	    (profile_has_trait(profile, RUN_IS_IMPORTED) &&
	     profile_count(profile, PROFILE_CONTENTIONS) == 1))
		return NULL;
	struct sharing_summary *summary = g_new(struct sharing_summary, 1);
	*summary = (struct sharing_summary){
		.profile = profile,
		.is_wanted_whole = is_wanted_whole,
		.origins = origins_new(profile, ORIGINS_OF_MEMORY),
		.findings = g_array_new(false, false, sizeof(struct sharing_finding)),
	};
	g_array_set_clear_func(summary->findings, clear_finding);
	gather(summary, query);
	for (size_t i = 0; i < summary->findings->len; i++)
		g_array_sort(g_array_index(summary->findings, struct sharing_finding, i).sides,
			     by_accesses_and_offset);
	g_array_sort_with_data(summary->findings, by_kind_and_accesses, profile);
	return summary;
}

void sharing_summary_free(struct sharing_summary *summary)
{
	origins_free(summary->origins);
	g_array_unref(summary->findings);
	g_free(summary);
}

GArray *sharing_summary_origin(const struct sharing_summary *summary, uint32_t object)
{
	struct stack_cost cost = { .stack = profile_shared_object(summary->profile, object)->stack,
				   .cost = 1 };
	g_autoptr(GArray) costs = g_array_new(false, false, sizeof(cost));
	g_array_append_vals(costs, &cost, cost.stack != 0);
	return origins_top(summary->origins, costs, 1);
}
