#include "fleet/assembly.h"

#include "fleet/row_binary.h"
#include "profile/inferred_facts.h"

#include "profile/samples.h"
#include "profile/series_files.h"

struct wanted_stack {
	uint64_t hash;
	/* not in the key */
	bool is_defined;
	struct trace trace;
	struct cursor locations;
};

struct stack_sum {
	uint32_t stack;	 /* a wanted one */
	uint32_t labels; /* of its process */
	/* not in the key */
	int64_t values[]; /* as in struct sum */
};

struct wanted_location {
	uint64_t hash;
	/* not in the key */
	uint32_t id;
};

/* Processes and threads of one name are one. */
struct named_task {
	const char *name;
	uint32_t owner;
	uint32_t labels;
	/* not in the key */
	uint32_t id;
};

void assembly_init(struct assembly *assembly, struct profile *profile)
{
	*assembly =
		(struct assembly){ profile,
				   .metric_count = profile_count(profile, PROFILE_METRICS) - 1 };
	table_init(&assembly->sums,
		   sizeof(struct stack_sum) + (assembly->metric_count + 1) * sizeof(int64_t),
		   offsetof(struct stack_sum, values));
	table_init(&assembly->stacks, sizeof(struct wanted_stack), sizeof(uint64_t));
	table_init(&assembly->locations, sizeof(struct wanted_location), sizeof(uint64_t));
	table_init(&assembly->threads, sizeof(struct named_task), offsetof(struct named_task, id));
	table_init(&assembly->processes, sizeof(struct named_task),
		   offsetof(struct named_task, id));
}

void assembly_deinit(struct assembly *assembly)
{
	table_deinit(&assembly->sums);
	table_deinit(&assembly->stacks);
	table_deinit(&assembly->locations);
	table_deinit(&assembly->threads);
	table_deinit(&assembly->processes);
}

static uint32_t take_part(const struct assembly *assembly, struct cursor *row)
{
	if (!assembly->row_label)
		return 0;
	g_autofree char *name = g_strconcat(SERIES_LABEL_PREFIX, assembly->row_label, NULL);
	return profile_add_label(
		assembly->profile,
		(struct label){ .name = name, .value = row_take_text(row, assembly->profile) });
}

void assembly_take_sum(struct assembly *assembly, struct cursor *row)
{
	struct stack_sum *blank = g_alloca0(assembly->sums.row_size);
	blank->stack =
		table_intern(&assembly->stacks, &(struct wanted_stack){ .hash = cursor_u64(row) });
	int64_t values[PROFILE_MAX_METRICS + 1];
	for (size_t column = 0; column <= assembly->metric_count; column++)
		values[column] = (int64_t)cursor_u64(row);
	blank->labels = take_part(assembly, row);
	struct stack_sum *sum = table_row(&assembly->sums, table_intern(&assembly->sums, blank));
	for (size_t column = 0; column <= assembly->metric_count; column++) {
		enum metric_rule rule =
			column < assembly->metric_count
				? profile_metric(assembly->profile, column + 1)->rule
				: METRIC_SUM;
		sum->values[column] = metric_combine(rule, sum->values[column], values[column]);
	}
}

void assembly_take_stack(struct assembly *assembly, struct cursor *row)
{
	struct trace trace;
	struct cursor locations = trace_take(row, assembly->profile, &trace);
	uint32_t id = table_find(&assembly->stacks, &trace.hash);
	struct wanted_stack *stack = table_row(&assembly->stacks, id);
	if (!id || stack->is_defined || row->failed)
		return;
	stack->is_defined = true;
	stack->trace = trace;
	stack->locations = locations;
	while (cursor_left(&locations))
		table_intern(&assembly->locations,
			     &(struct wanted_location){ .hash = cursor_u64(&locations) });
}

void assembly_take_location(struct assembly *assembly, struct cursor *row)
{
	uint32_t wanted = table_find(&assembly->locations, &(uint64_t){ cursor_u64(row) });
	uint32_t id = location_take(row, assembly->profile);
	if (wanted)
		((struct wanted_location *)table_row(&assembly->locations, wanted))->id = id;
}

static uint32_t next_location(struct assembly *assembly, struct cursor *hashes)
{
	uint32_t wanted = table_find(&assembly->locations, &(uint64_t){ cursor_u64(hashes) });
	return ((struct wanted_location *)table_row(&assembly->locations, wanted))->id;
}

/* 0, which counts as cut, if the store lacks any part of it. */
static uint32_t build_stack(struct assembly *assembly, struct cursor hashes)
{
	uint32_t stack = 0;
	while (cursor_left(&hashes)) {
		uint32_t location = next_location(assembly, &hashes);
		if (!location)
			return 0;
		stack = profile_push(assembly->profile, stack, location);
	}
	return stack;
}

static const struct wanted_stack *stack_of(const struct assembly *assembly,
					   const struct stack_sum *sum)
{
	return table_row(&assembly->stacks, sum->stack);
}

static uint32_t *task_id(struct table *tasks, const char *name, uint32_t owner, uint32_t labels)
{
	uint32_t row =
		table_intern(tasks, &(struct named_task){ name, .owner = owner, .labels = labels });
	return &((struct named_task *)table_row(tasks, row))->id;
}

static uint32_t find_thread(struct assembly *assembly, const struct stack_sum *sum, struct run *run)
{
	const struct trace *trace = &stack_of(assembly, sum)->trace;
	struct profile *profile = assembly->profile;
	uint32_t *run_id = &assembly->runs[trace->run_flags];
	if (!*run_id) {
		run->flags = RUN_FINISHED | trace->run_flags;
		*run_id = profile_add_run(profile, *run);
		run->duration = run->lost_samples = run->unsampled_ns = 0;
	}
	uint32_t *process = task_id(&assembly->processes, trace->process, *run_id, sum->labels);
	if (!*process)
		*process = profile_add_process(profile, (struct process){ .name = trace->process,
									  .run = *run_id,
									  .labels = sum->labels });
	uint32_t *thread = task_id(&assembly->threads, trace->thread, *process, 0);
	if (!*thread)
		*thread = profile_add_thread(
			profile, (struct thread){ .name = trace->thread, .process = *process });
	return *thread;
}

static void add_arc(struct assembly *assembly, const struct stack_sum *sum, uint32_t thread)
{
	const struct wanted_stack *stack = stack_of(assembly, sum);
	struct cursor ends = stack->locations;
	struct arc arc = { .thread = thread,
			   .flags = stack->trace.kind == TRACE_RECURSIVE_ARC ? ARC_RECURSIVE : 0,
			   .calls = sum->values[assembly->metric_count] };
	arc.caller = next_location(assembly, &ends);
	arc.callee = next_location(assembly, &ends);
	uint32_t id = profile_add_arc(assembly->profile, arc);
	for (uint32_t column = 0; column < assembly->metric_count; column++) {
		if (sum->values[column])
			profile_add_arc_cost(
				assembly->profile,
				(struct arc_cost){ id, column + 1, sum->values[column] });
	}
}

static void add_context(struct assembly *assembly, const struct stack_sum *sum,
			const struct sample *sample)
{
	for (uint32_t column = 0; column < assembly->metric_count; column++) {
		struct context_cost cost = { sample->stack, sample->thread, column + 1, 0,
					     sum->values[column] };
		if (cost.value)
			profile_add_context_cost(assembly->profile, cost);
	}
}

static int64_t count_of(const struct assembly *assembly, const struct stack_sum *sum)
{
	return stack_of(assembly, sum)->trace.kind == TRACE_SAMPLES
		       ? MAX(sum->values[assembly->metric_count], 0)
		       : 0;
}

/* As `count` samples that share the costs evenly. */
static void add_samples(struct assembly *assembly, const struct stack_sum *sum,
			const struct sample *sample, int64_t count)
{
	int64_t values[PROFILE_MAX_METRICS];
	for (int64_t i = 0; i < count; i++) {
		for (size_t column = 0; column < assembly->metric_count; column++) {
			int64_t rest = sum->values[column] % count;
			values[column] = sum->values[column] / count + (i < rest) - (i < -rest);
		}
		samples_add(assembly->profile, sample, values);
	}
}

/* The share of the counted samples that there is room for. */
static double find_thinning(const struct assembly *assembly)
{
	double total = 0;
	table_for_each(id, &assembly->sums)
		total += (double)count_of(assembly, table_row(&assembly->sums, id));
	return total > ASSEMBLY_MAX_SAMPLES ? ASSEMBLY_MAX_SAMPLES / total : 1;
}

void assembly_finish(struct assembly *assembly, struct run run)
{
	struct profile *profile = assembly->profile;
	double thinning = find_thinning(assembly);
	size_t missing = 0;
	table_for_each(id, &assembly->sums) {
		const struct stack_sum *sum = table_row(&assembly->sums, id);
		const struct wanted_stack *stack = stack_of(assembly, sum);
		struct sample sample = { .thread = find_thread(assembly, sum, &run),
					 .labels = stack->trace.labels };
		if (stack->trace.kind == TRACE_ARC || stack->trace.kind == TRACE_RECURSIVE_ARC) {
			add_arc(assembly, sum, sample.thread);
			continue;
		}
		sample.stack = build_stack(assembly, stack->locations);
		missing += !stack->is_defined || (!sample.stack && cursor_left(&stack->locations));
		int64_t count = (int64_t)((double)count_of(assembly, sum) * thinning);
		if (stack->trace.kind == TRACE_CONTEXT)
			add_context(assembly, sum, &sample);
		else
			add_samples(assembly, sum, &sample, MAX(count, 1));
	}
	if (profile_count(profile, PROFILE_RUNS) == 1)
		profile_add_run(profile, run);
	if (thinning < 1)
		profile_add_note(
			profile,
			(struct note){
				"For waits and further events, costs are exact but samples are undercounted, so noise is overstated.",
				1 });
	if (missing)
		profile_warn(profile,
			     "the store has lost %zu of the stacks; their costs count as truncated",
			     missing);
	profile_infer_nameless(profile);
	profile_name_remaining(profile);
}
