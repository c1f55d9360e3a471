#include "count/contentions.h"

#include "count/shared_objects.h"

/* Past this many, an instruction's further threads and objects are left out. */
#define MAX_SIDES (1 << 20)

/* The contended accesses of one instruction in one thread to one object. */
struct side {
	uint32_t finding;
	uint32_t object;
	uint32_t thread;
	uint32_t location;
	uint64_t flags;
	/* not in the key */
	uint64_t start, end; /* in the object */
	int64_t count;
};

/* All lines whose first contended byte is in one object, or in alike ones. */
struct finding {
	uint32_t object;
	uint32_t kind;
	/* not in the key */
	double weight;
};

struct contentions {
	struct counted_process *process;
	struct shared_objects *objects;
	struct table sides, findings;
	bool is_full;
};

struct contentions *contentions_new(struct counted_process *process)
{
	struct contentions *contentions = g_new(struct contentions, 1);
	*contentions = (struct contentions){ .process = process,
					     .objects = shared_objects_new(process->log) };
	table_init(&contentions->sides, sizeof(struct side), offsetof(struct side, start));
	table_init(&contentions->findings, sizeof(struct finding),
		   offsetof(struct finding, weight));
	return contentions;
}

void contentions_free(struct contentions *contentions)
{
	shared_objects_free(contentions->objects);
	table_deinit(&contentions->sides);
	table_deinit(&contentions->findings);
	g_free(contentions);
}

void contentions_add_thread(struct contentions *contentions, uint32_t tid, uint32_t row)
{
	shared_objects_add_thread(contentions->objects, tid, row);
}

void contentions_add_frame(struct contentions *contentions, struct open_frame frame)
{
	shared_objects_add_frame(contentions->objects, frame);
}

void contentions_clear(struct contentions *contentions)
{
	contentions->sides.count = contentions->findings.count = 1;
	table_drop_index(&contentions->sides);
	table_drop_index(&contentions->findings);
}

static uint64_t first_byte(const struct contended_sum *sum)
{
	return sum->line + __builtin_ctzl(sum->bytes);
}

static uint32_t locate_site(struct known_log *log, uint32_t site)
{
	const struct known_counter *counter =
		count_log_counter_at(log, (site >> SHARING_SITE_SHIFT) * SHARING_COUNTER_SIZE);
	return counter && counter->kind == COUNTER_EVENTS
		       ? count_log_location(log, counter->trace, counter->executed - 1)
		       : 0;
}

static void add_side(struct contentions *contentions, struct side side,
		     const struct contended_sum *sum)
{
	struct object_place place =
		shared_objects_find(contentions->objects, first_byte(sum), sum->block);
	side.object = place.object;
	side.thread = sum->thread;
	side.location = locate_site(contentions->process->log, sum->site);
	side.flags |= sum->site & SHARING_SITE_WRITES ? CONTENTION_WRITES : 0;
	side.start = first_byte(sum) - place.start;
	side.end = sum->line + SHARING_LINE_SIZE - __builtin_clzl(sum->bytes) - place.start;
	struct table *sides = &contentions->sides;
	if (!side.location)
		return;
	uint32_t id =
		sides->count < MAX_SIDES ? table_intern(sides, &side) : table_find(sides, &side);
	contentions->is_full |= !id;
	if (!id)
		return;
	struct side *known = table_row(sides, id);
	known->start = MIN(known->start, side.start);
	known->end = MAX(known->end, side.end);
	cost_add(&known->count, sum->count);
	((struct finding *)table_row(&contentions->findings, side.finding))->weight +=
		contended_sum_weight(sum);
}

void contentions_take(void *context, enum sharing_kind kind, const struct contended_sum *sums,
		      size_t count)
{
	struct contentions *contentions = context;
	const struct contended_sum *lowest = sums;
	struct side side = { .flags = kind == SHARING_TRUE ? CONTENTION_IS_TRUE : 0 };
	for (const struct contended_sum *sum = sums; sum < sums + count; sum++) {
		if (sum->block && sums->block && sum->block->start != sums->block->start)
			side.flags |= CONTENTION_SPANS_BLOCKS;
		lowest = first_byte(sum) < first_byte(lowest) ? sum : lowest;
	}
	struct object_place first =
		shared_objects_find(contentions->objects, first_byte(lowest), lowest->block);
	side.finding = table_intern(&contentions->findings,
				    &(struct finding){ .object = first.object, .kind = kind });
	for (size_t i = 0; i < count; i++)
		add_side(contentions, side, &sums[i]);
}

static void store_side(struct contentions *contentions, const struct side *side,
		       const struct finding *finding, int64_t time)
{
	struct recording *recording = contentions->process->recording;
	struct profile *profile = recording->profile;
	uint32_t stack = profile_push(profile, 0, side->location);
	uint32_t metric =
		profile_find_metric(profile, finding->kind == SHARING_TRUE ? TRUE_SHARING_METRIC
									   : FALSE_SHARING_METRIC);
	int64_t values[RECORDING_MAX_METRICS] = { 0 };
	values[metric - 1] = side->count;
	samples_add(profile,
		    &(struct sample){ .time = time, .stack = stack, .thread = side->thread },
		    values);
	if (profile_run(profile, recording->run)->flags & RUN_HAS_CONTEXTS)
		table_append(&profile->tables[PROFILE_CONTEXT_COSTS],
			     &(struct context_cost){ .stack = stack,
						     .thread = side->thread,
						     .metric = metric,
						     .time = time,
						     .value = side->count });
	g_autofree char *field =
		shared_objects_field(contentions->objects, side->object, side->start, side->end);
	profile_add_contention(
		profile,
		(struct contention){
			.field = field,
			.time = time,
			.offset = (int64_t)side->start,
			.size = (int64_t)(side->end - side->start),
			.accesses = side->count,
			.first_object = shared_objects_store(contentions->objects, finding->object),
			.object = shared_objects_store(contentions->objects, side->object),
			.stack = stack,
			.thread = side->thread,
			.flags = side->flags });
}

void contentions_store(struct contentions *contentions)
{
	struct counted_process *process = contentions->process;
	struct recording *recording = process->recording;
	int64_t time = recording_moment(recording);
	table_for_each(id, &contentions->sides) {
		const struct side *side = table_row(&contentions->sides, id);
		const struct finding *finding = table_row(&contentions->findings, side->finding);
		if (finding->weight >= SHARING_MIN_ACCESSES)
			store_side(contentions, side, finding, time);
	}
	if (contentions->is_full)
		recording_warn_of_gap(
			recording,
			(struct
			 gap){ .kind = GAP_PARTLY_RECORDED,
			       .process = process->row,
			       .subject = profile_process(recording->profile, process->row)->name,
			       .reason =
				       "its threads contended in over a million places, and the rest are left out" });
}
