#include "count/costs.h"

#include "count/contexts.h"
#include "count/metrics.h"
#include "count/reading.h"

#define TRACES_PER_NAMING 1024
#define LOCATIONS_AT_ONCE 1024

struct costs {
	struct recording *recording;
	const struct count_settings *settings;
	size_t width;		   /* of a list of costs */
	struct contexts *contexts; /* NULL unless costs are kept by context */
	GArray *by_location;	   /* lists of costs; all 0 between uses */
	GArray *stacks;		   /* by location: the stack of that alone, or 0 */
	GArray *first_edges;	   /* by location: a row of a batch's; all 0 between uses */
	int64_t row_count;
};

#define BRANCHES_PER_PAGE 64

/*
 * A step looks up every instruction that ran. Locations are numbered as they first run, so pages
 * by that number stay dense, and cost far less than hashing.
 */
struct branch_backlog {
	GPtrArray *pages; /* NULL where the thread has run nothing */
};

enum branch_state {
	BRANCH_NEVER_TAKEN, /* the value is how often it was executed */
	BRANCH_TAKEN,	    /* the value is where it leads */
	BRANCH_TOLD,	    /* the same, and a row has this batch's executions */
};

/* Any instruction may turn out to be one, so it is small. */
struct branch {
	uint64_t state : 2;
	int64_t value : 62;
};

/* Some runs of a trace ended at an instruction, which also cost `extra` in all. */
struct ending {
	uint32_t previous; /* of the same trace, plus one */
	uint32_t executed;
	int64_t runs;
	int64_t extra;
};

struct edge {
	uint32_t from;
	uint32_t to;
	uint64_t kind;
	/* not in the key */
	int64_t count;
	int64_t costs[COUNT_MAX_METRICS]; /* only `width` of them are stored */
};

enum edge_kind {
	EDGE_CALL,
	EDGE_RECURSIVE_CALL,
	EDGE_JUMP,
	EDGE_BRANCH,
};

struct batch {
	struct costs *costs;
	struct known_log *log;
	uint32_t thread;
	int64_t time;
	GArray *endings;
	GArray *traces;	   /* those that have any */
	GPtrArray *passed; /* the counters that others have counted for */
	GArray *locations; /* those that have a cost */
	/* Most instructions have one edge at most, which is found without hashing. */
	struct table first_edges, further_edges;
	struct branch_backlog *backlog; /* may be NULL */
};

struct costs *costs_new(struct recording *recording, const struct count_settings *settings,
			bool by_context)
{
	struct costs *costs = g_new(struct costs, 1);
	size_t width = 1 + event_slot_count(settings);
	*costs = (struct costs){
		.recording = recording,
		.settings = settings,
		.width = width,
		.contexts = by_context ? contexts_new(recording) : NULL,
		.by_location = g_array_new(false, true, width * sizeof(int64_t)),
		.stacks = g_array_new(false, true, sizeof(uint32_t)),
		.first_edges = g_array_new(false, true, sizeof(uint32_t)),
	};
	return costs;
}

void costs_free(struct costs *costs)
{
	g_clear_pointer(&costs->contexts, contexts_free);
	g_array_unref(costs->by_location);
	g_array_unref(costs->stacks);
	g_array_unref(costs->first_edges);
	g_free(costs);
}

int64_t costs_row_count(const struct costs *costs)
{
	return costs->row_count;
}

struct branch_backlog *branch_backlog_new(void)
{
	struct branch_backlog *backlog = g_new(struct branch_backlog, 1);
	backlog->pages = g_ptr_array_new_with_free_func(g_free);
	return backlog;
}

void branch_backlog_free(struct branch_backlog *backlog)
{
	g_ptr_array_unref(backlog->pages);
	g_free(backlog);
}

static struct branch *branch_at(struct branch_backlog *backlog, uint32_t location)
{
	uint32_t number = location / BRANCHES_PER_PAGE;
	if (number >= backlog->pages->len)
		g_ptr_array_set_size(backlog->pages, (int)number + 1);
	struct branch **page = (struct branch **)&backlog->pages->pdata[number];
	*page = *page ?: g_new0(struct branch, BRANCHES_PER_PAGE);
	return &(*page)[location % BRANCHES_PER_PAGE];
}

static int64_t times(int64_t count, unsigned factor)
{
	return (int64_t)((uint64_t)count * factor);
}

static void add_runs(struct batch *batch, const struct known_counter *counter, int64_t runs)
{
	if (!counter->executed)
		return;
	uint32_t *last = &count_log_trace(batch->log, counter->trace)->last_ending;
	struct ending ending = { *last, counter->executed, runs, times(runs, counter->extra) };
	if (counter->kind == COUNTER_REPEATS)
		ending = (struct ending){ *last, counter->executed, .extra = runs };
	if (!*last)
		g_array_append_val(batch->traces, counter->trace);
	*last = g_array_append_val(batch->endings, ending)->len;
}

/* The exits that a hot path has passed on its way to the counter. */
static void pass_parents(struct batch *batch, const struct known_counter *counter, int64_t runs)
{
	struct known_counter *each = count_log_parent(batch->log, counter);
	for (int i = 0; each && i < PATH_MAX_PIECES;
	     i++, each = count_log_parent(batch->log, each)) {
		if (!each->passed)
			g_ptr_array_add(batch->passed, each);
		each->passed = metric_combine(METRIC_SUM, each->passed, runs);
	}
}

static void make_room_for(struct costs *costs, uint32_t location)
{
	if (location < costs->by_location->len)
		return;
	g_array_set_size(costs->by_location, location + LOCATIONS_AT_ONCE);
	g_array_set_size(costs->stacks, location + LOCATIONS_AT_ONCE);
	g_array_set_size(costs->first_edges, location + LOCATIONS_AT_ONCE);
}

static int64_t *costs_at(struct costs *costs, uint32_t location)
{
	make_room_for(costs, location);
	return (int64_t *)costs->by_location->data + location * costs->width;
}

static uint32_t *first_edge_at(struct costs *costs, uint32_t location)
{
	make_room_for(costs, location);
	return &g_array_index(costs->first_edges, uint32_t, location);
}

static struct edge *edge_of(struct batch *batch, const struct known_counter *counter,
			    enum edge_kind kind)
{
	struct edge key = { count_log_location(batch->log, counter->trace, counter->executed - 1),
			    count_log_location(batch->log, counter->target, 0), .kind = kind };
	uint32_t *id = first_edge_at(batch->costs, key.from);
	*id = *id ?: table_append(&batch->first_edges, &key);
	struct edge *first = table_row(&batch->first_edges, *id);
	if (first->to == key.to && first->kind == kind)
		return first;
	return table_row(&batch->further_edges, table_intern(&batch->further_edges, &key));
}

static size_t word_of(const struct known_counter *counter, const struct reading *reading)
{
	return (reading->place - counter->place) / sizeof(int64_t);
}

static void add_arc_part(struct batch *batch, const struct known_counter *counter,
			 const struct reading *reading)
{
	size_t word = word_of(counter, reading);
	enum edge_kind kind = word > batch->costs->width ? EDGE_RECURSIVE_CALL : EDGE_CALL;
	word -= kind == EDGE_CALL ? 0 : 1 + batch->costs->width;
	if (word) {
		cost_add(&edge_of(batch, counter, kind)->costs[word - 1], reading->value);
		return;
	}
	if (counter->flags & COUNTER_IS_NO_CALL)
		kind = counter->flags & COUNTER_IS_CONDITIONAL ? EDGE_BRANCH : EDGE_JUMP;
	cost_add(&edge_of(batch, counter, kind)->count, reading->value);
	if (counter->flags & COUNTER_COUNTS_RUNS) {
		add_runs(batch, counter, reading->value);
		pass_parents(batch, counter, reading->value);
	}
}

/* A location may come to be listed twice, which does no harm. */
static int64_t *touch_location(struct batch *batch, uint32_t trace, unsigned index)
{
	uint32_t location = count_log_location(batch->log, trace, index);
	int64_t *sums = costs_at(batch->costs, location);
	if (!*sums)
		g_array_append_val(batch->locations, location);
	return sums;
}

/* Takes all of its readings, since each would add a row of estimated cycles. Returns the next. */
static const struct reading *add_context(struct batch *batch, struct known_counter *counter,
					 const struct reading *reading, const struct reading *end)
{
	struct costs *costs = batch->costs;
	int64_t list[COUNT_MAX_METRICS] = { 0 }, values[COUNT_MAX_METRICS];
	do
		cost_add(&list[word_of(counter, reading)], reading->value);
	while (++reading < end && count_log_counter_at(batch->log, reading->place) == counter);
	uint32_t stack = contexts_stack(costs->contexts, batch->log, counter);
	for (size_t i = 0, count = count_metrics_convert(costs->settings, list, values); i < count;
	     i++) {
		struct context_cost cost = { stack, batch->thread, i + 1, batch->time, values[i] };
		if (values[i])
			table_append(&costs->recording->profile->tables[PROFILE_CONTEXT_COSTS],
				     &cost);
		costs->row_count += values[i] != 0;
	}
	return reading;
}

/* For a counter of one word. */
static void add_exit(struct batch *batch, const struct known_counter *counter, int64_t runs)
{
	add_runs(batch, counter, runs);
	if (counter->kind == COUNTER_JUMP) {
		cost_add(&edge_of(batch, counter, EDGE_JUMP)->count, runs);
	} else if (counter->kind == COUNTER_BRANCH) {
		cost_add(&edge_of(batch, counter, EDGE_BRANCH)->count, runs);
	} else if (counter->kind == COUNTER_INLINED) {
		struct edge *call = edge_of(batch, counter, EDGE_CALL);
		cost_add(&call->count, runs);
		cost_add(call->costs, times(runs, counter->callee_length));
	}
}

/* Returns the next one that is yet to be added. */
static const struct reading *add_reading(struct batch *batch, const struct reading *reading,
					 const struct reading *end)
{
	struct known_counter *counter = count_log_counter_at(batch->log, reading->place);
	if (!counter)
		return reading + 1;
	if (counter->kind == COUNTER_ARC) {
		add_arc_part(batch, counter, reading);
	} else if (counter->kind == COUNTER_EVENTS) {
		cost_add(touch_location(batch, counter->trace, counter->executed - 1) + 1 +
				 counter->extra + word_of(counter, reading),
			 reading->value);
	} else if (counter->kind != COUNTER_CONTEXT) {
		add_exit(batch, counter, reading->value);
		pass_parents(batch, counter, reading->value);
	} else if (batch->costs->contexts) {
		return add_context(batch, counter, reading, end);
	}
	return reading + 1;
}

static void add_passed_exits(struct batch *batch)
{
	for (size_t i = 0; i < batch->passed->len; i++) {
		struct known_counter *counter = batch->passed->pdata[i];
		if (counter->passed)
			add_exit(batch, counter, counter->passed);
		counter->passed = 0;
	}
}

static void add_instruction(struct batch *batch, uint32_t trace, unsigned index, int64_t runs,
			    int64_t cost)
{
	int64_t *sums = touch_location(batch, trace, index);
	cost_add(sums, cost);
	if (!batch->costs->settings->simulates_caches)
		return;
	struct count_instruction instruction = count_log_instructions(batch->log, trace)[index];
	cost_add(&sums[1 + EVENT_READS], times(runs, instruction.reads));
	cost_add(&sums[1 + EVENT_WRITES], times(runs, instruction.writes));
}

/* An instruction ran in every run that ended at it or later. */
static void add_trace(struct batch *batch, uint32_t trace)
{
	struct ending at[TRACE_MAX_INSTRUCTIONS];
	unsigned length = count_log_trace_length(batch->log, trace);
	memset(at, 0, length * sizeof(*at));
	int64_t runs = 0;
	for (uint32_t *next = &count_log_trace(batch->log, trace)->last_ending; *next;) {
		const struct ending *ending =
			&g_array_index(batch->endings, struct ending, *next - 1);
		cost_add(&runs, ending->runs);
		cost_add(&at[ending->executed - 1].runs, ending->runs);
		cost_add(&at[ending->executed - 1].extra, ending->extra);
		*next = ending->previous;
	}
	for (unsigned index = 0; index < length; index++) {
		int64_t cost = metric_combine(METRIC_SUM, runs, at[index].extra);
		if (cost)
			add_instruction(batch, trace, index, runs, cost);
		cost_subtract(&runs, at[index].runs);
	}
}

static void add_instructions(struct batch *batch)
{
	for (size_t i = 0; i < batch->traces->len;) {
		add_trace(batch, g_array_index(batch->traces, uint32_t, i));
		/* Names are then found meanwhile, and few requests are held at a time. */
		if (++i % TRACES_PER_NAMING == 0)
			namer_submit(batch->costs->recording->namer);
	}
}

static void store_jump(struct batch *batch, struct jump jump)
{
	jump.thread = batch->thread;
	jump.time = batch->time;
	table_append(&batch->costs->recording->profile->tables[PROFILE_JUMPS], &jump);
	batch->costs->row_count++;
}

static int64_t take_executions(struct batch *batch, const struct edge *edge)
{
	int64_t executed = *costs_at(batch->costs, edge->from);
	if (!batch->backlog)
		return executed;
	struct branch *branch = branch_at(batch->backlog, edge->from);
	int64_t untold = branch->state == BRANCH_TOLD ? 0 : executed;
	if (branch->state == BRANCH_NEVER_TAKEN)
		cost_add(&untold, branch->value);
	*branch = (struct branch){ .state = executed ? BRANCH_TOLD : BRANCH_TAKEN,
				   .value = edge->to };
	return untold;
}

static void store_edge(struct batch *batch, const struct edge *edge)
{
	struct profile *profile = batch->costs->recording->profile;
	if (edge->kind >= EDGE_JUMP) {
		bool is_conditional = edge->kind == EDGE_BRANCH;
		store_jump(batch, (struct jump){
					  .from = edge->from,
					  .to = edge->to,
					  .conditional = is_conditional,
					  .executed = is_conditional ? take_executions(batch, edge)
								     : edge->count,
					  .taken = edge->count,
				  });
		return;
	}
	struct arc arc = { edge->from,	  edge->to,
			   batch->thread, edge->kind == EDGE_RECURSIVE_CALL ? ARC_RECURSIVE : 0,
			   batch->time,	  edge->count };
	uint32_t id = table_append(&profile->tables[PROFILE_ARCS], &arc);
	batch->costs->row_count++;
	int64_t values[COUNT_MAX_METRICS];
	size_t count = count_metrics_convert(batch->costs->settings, edge->costs, values);
	for (size_t i = 0; i < count; i++) {
		if (!i || values[i])
			table_append(&profile->tables[PROFILE_ARC_COSTS],
				     &(struct arc_cost){ id, i + 1, values[i] });
	}
}

static void store_edges(struct batch *batch, const struct table *edges)
{
	table_for_each(id, edges) {
		const struct edge *edge = table_row(edges, id);
		store_edge(batch, edge);
		*first_edge_at(batch->costs, edge->from) = 0;
	}
}

/* Comes after the edges, which have told the executions of the branches that were taken. */
static void store_untaken_branch(struct batch *batch, uint32_t location, int64_t executed)
{
	struct branch *branch = branch_at(batch->backlog, location);
	if (branch->state == BRANCH_NEVER_TAKEN)
		branch->value = metric_combine(METRIC_SUM, branch->value, executed);
	else if (branch->state == BRANCH_TOLD)
		branch->state = BRANCH_TAKEN;
	else if (executed)
		store_jump(batch, (struct jump){ .from = location,
						 .to = (uint32_t)branch->value,
						 .conditional = true,
						 .executed = executed });
}

static void store_locations(struct batch *batch)
{
	struct costs *costs = batch->costs;
	for (size_t i = 0; i < batch->locations->len; i++) {
		uint32_t location = g_array_index(batch->locations, uint32_t, i);
		int64_t *sums = costs_at(costs, location);
		uint32_t *stack = &g_array_index(costs->stacks, uint32_t, location);
		/* Each is made once, which spares the profile an index of its stacks. */
		if (!*stack) {
			*stack = table_append(&costs->recording->profile->tables[PROFILE_STACKS],
					      &(struct stack){ .location = location });
			hot_code_count(costs->recording->hot_code, location);
		}
		static const int64_t none[COUNT_MAX_METRICS];
		if (!*sums && !memcmp(sums, none, costs->width * sizeof(*sums)))
			continue;
		int64_t values[COUNT_MAX_METRICS];
		count_metrics_convert(costs->settings, sums, values);
		samples_add(costs->recording->profile,
			    &(struct sample){ batch->time, *stack, .thread = batch->thread },
			    values);
		costs->row_count++;
		if (batch->backlog)
			store_untaken_branch(batch, location, *sums);
		memset(sums, 0, costs->width * sizeof(*sums));
	}
}

void costs_add(struct costs *costs, struct known_log *log, const GArray *readings, uint32_t thread,
	       struct branch_backlog *backlog)
{
	g_autoptr(GArray) endings = g_array_new(false, false, sizeof(struct ending));
	g_autoptr(GArray) traces = g_array_new(false, false, sizeof(uint32_t));
	g_autoptr(GArray) locations = g_array_new(false, false, sizeof(uint32_t));
	g_autoptr(GPtrArray) passed = g_ptr_array_new();
	struct batch batch = {
		.costs = costs,
		.log = log,
		.thread = thread,
		.time = recording_moment(costs->recording),
		.endings = endings,
		.traces = traces,
		.passed = passed,
		.locations = locations,
		.backlog = backlog,
	};
	size_t edge_size = offsetof(struct edge, costs) + costs->width * sizeof(int64_t);
	table_init(&batch.first_edges, edge_size, offsetof(struct edge, count));
	table_init(&batch.further_edges, edge_size, offsetof(struct edge, count));
	count_log_read(log);
	if (costs->contexts)
		contexts_prepare(costs->contexts);
	const struct reading *first = (const struct reading *)readings->data;
	for (size_t i = 0; i < readings->len;)
		i = add_reading(&batch, first + i, first + readings->len) - first;
	add_passed_exits(&batch);
	add_instructions(&batch);
	store_edges(&batch, &batch.first_edges);
	store_edges(&batch, &batch.further_edges);
	store_locations(&batch);
	table_deinit(&batch.first_edges);
	table_deinit(&batch.further_edges);
}
