#include "random_profile.h"

/* Few names, so that functions recur and rows collide. */
static const char *const names[] = { "main", "parse", "eval", "hash", "größe", "odd\xff\n" };
static const char *const image_names[] = { "app", "libc.so.6", "libz.so.1" };
static const char *const paths[] = { "a.c", "b.c", "lib/a.c" };

#define PICK(made, list) list[random_below(made, G_N_ELEMENTS(list))]

uint32_t random_below(struct random_profile *made, uint32_t limit)
{
	return g_rand_int_range(made->random, 0, (int32_t)limit);
}

uint32_t random_row(struct random_profile *made, enum profile_table table)
{
	return 1 + random_below(made, profile_count(made->profile, table) - 1);
}

static uint32_t row_or_none(struct random_profile *made, enum profile_table table)
{
	return random_below(made, profile_count(made->profile, table));
}

/* Of any size and sign. */
static int64_t wide_number(struct random_profile *made)
{
	uint64_t high = g_rand_int(made->random);
	int64_t bits = (int64_t)(high << 32 | g_rand_int(made->random));
	return bits >> random_below(made, 64);
}

void random_profile_init(struct random_profile *made, uint32_t seed)
{
	struct profile *profile = profile_new();
	*made = (struct random_profile){
		.random = g_rand_new_with_seed(seed),
		.profile = profile,
		.samples = g_array_new(false, false, sizeof(struct plain_sample)),
	};
	profile_add_run(profile,
			(struct run){ "id", "heap", "app --go", "host", wide_number(made),
				      RANDOM_DURATION, 3, 4, 5, RUN_FINISHED, RUN_HAS_STEPS });
	profile_add_metric(profile, (struct metric){ "sum", "ns", METRIC_SUM, true });
	profile_add_metric(profile, (struct metric){ "maximum", "bytes", METRIC_MAXIMUM, false });
	profile_add_metric(profile, (struct metric){ "level", "bytes", METRIC_LEVEL, false });
	profile_add_metric(profile, (struct metric){ "peak", "bytes", METRIC_PEAK, false });
	for (size_t i = 0; i < G_N_ELEMENTS(image_names); i++) {
		profile_add_image(profile,
				  (struct image){ image_names[i], "/opt", "c0de", wide_number(made),
						  IMAGE_USER, .machine = i });
		profile_add_source(profile, (struct source){ paths[i] });
	}
}

void random_profile_deinit(struct random_profile *made)
{
	g_rand_free(made->random);
	profile_free(made->profile);
	g_array_unref(made->samples);
}

void random_profile_add_interpreter(struct random_profile *made)
{
	made->script_image = profile_add_image(
		made->profile, (struct image){ PROFILE_PYTHON_NAME, .kind = IMAGE_SCRIPT });
	profile_add_interpreter(made->profile,
				(struct interpreter){ .start = 1, .end = INT64_MAX, .image = 1 });
}

static void add_task(struct random_profile *made)
{
	struct profile *profile = made->profile;
	struct label label = { .name = "service" };
	label.value = PICK(made, names);
	label.next = row_or_none(made, PROFILE_LABELS);
	struct process process = { .name = PICK(made, names), .command = "app", .run = 1 };
	process.pid = 1 + random_below(made, 3);
	process.parent = row_or_none(made, PROFILE_PROCESSES);
	process.labels = profile_add_label(profile, label);
	profile_add_process(profile, process);

	struct thread thread = { .name = PICK(made, names) };
	thread.tid = 1 + random_below(made, 5);
	thread.process = random_row(made, PROFILE_PROCESSES);
	profile_add_thread(profile, thread);
	struct thread *old =
		profile_change(profile, PROFILE_THREADS, random_row(made, PROFILE_THREADS));
	old->end = wide_number(made);
}

static void add_location(struct random_profile *made)
{
	struct location location = { .image = 1 + random_below(made, G_N_ELEMENTS(image_names)) };
	location.address = wide_number(made);
	do {
		struct function function = { .name = PICK(made, names), .image = location.image };
		function.source = row_or_none(made, PROFILE_SOURCES);
		function.linkage_name = function.source ? function.name : NULL;
		struct frame frame = { profile_add_function(made->profile, function),
				       function.source, 1 + random_below(made, 2), location.frame };
		location.frame = profile_add_frame(made->profile, frame);
	} while (random_below(made, 3) == 0);
	profile_add_location(made->profile, location);
}

static void add_script_locations(struct random_profile *made)
{
	struct profile *profile = made->profile;
	struct function function = { .name = random_below(made, 4) ? PICK(made, names)
								   : PROFILE_GIL_NAME,
				     .image = made->script_image };
	function.source = profile_add_source(profile, (struct source){ "shop.py" });
	struct frame frame = { .function = profile_add_function(profile, function),
			       .source = function.source };
	for (frame.line = 1; frame.line <= 2; frame.line++)
		profile_add_location(
			profile, (struct location){ .image = made->script_image,
						    .frame = profile_add_frame(profile, frame) });
}

static void add_events(struct random_profile *made)
{
	struct profile *profile = made->profile;
	uint32_t from = random_row(made, PROFILE_LOCATIONS);
	uint32_t to = random_row(made, PROFILE_LOCATIONS);
	uint32_t process = random_row(made, PROFILE_PROCESSES);
	int64_t time = random_below(made, RANDOM_DURATION);
	int64_t number = wide_number(made);
	uint32_t arc =
		profile_add_arc(profile, (struct arc){ from, to, 1, ARC_RECURSIVE, time, 7 });
	profile_add_arc_cost(profile, (struct arc_cost){ arc, 1, number });
	profile_add_jump(profile, (struct jump){ from, to, 1, true, time, number, 2 });
	profile_add_mark(profile, (struct mark){ "warm", time, process });
	profile_add_point(profile, (struct point){ "rss", time, number, process });
	profile_add_span(profile, (struct timed_span){
					  .name = names[number & 1],
					  .start_ns = time * 1000,
					  .duration_ns = (uint64_t)number % (RANDOM_DURATION * 500),
					  .thread = profile_count(profile, PROFILE_THREADS) - 1,
					  .weight = 1 + (number >> 1 & 1),
					  .flags = time % 4 });
	profile_add_zeroing(profile,
			    (struct zeroing){ .start = time, .end = time, .process = process });
	profile_add_setting(profile, (struct setting){ "capture", PICK(made, names), 1 });
	profile_add_note(profile, (struct note){ PICK(made, names), 1 });
	profile_add_gap(profile, (struct gap){ .kind = random_below(made, GAP_KIND_COUNT),
					       .run = 1,
					       .process = process,
					       .subject = PICK(made, names),
					       .start = time,
					       .size = number });
	GBytes *bytes = profile_keep_bytes(profile, g_bytes_new("\x55\0\xc3", 3));
	profile_add_code(profile, (struct code){ number, 1, 1, bytes });
	table_append(&profile->tables[PROFILE_CONTEXT_COSTS],
		     &(struct context_cost){ 1, 1, 1, .time = 7, .value = number });
}

static uint32_t add_stack(struct random_profile *made)
{
	struct profile *profile = made->profile;
	uint32_t stack = random_below(made, 8) ? 0 : profile_cut_root(profile, CUT_COPY_LIMIT);
	for (uint32_t depth = 1 + random_below(made, 7); depth;) {
		uint32_t location = random_row(made, PROFILE_LOCATIONS);
		if (profile_cut_reason(profile, location))
			continue;
		stack = profile_push(profile, stack, location);
		depth--;
	}
	return stack;
}

static void add_contention(struct profile *profile)
{
	uint32_t stack = profile_count(profile, PROFILE_STACKS) - 1;
	uint32_t thread = profile_count(profile, PROFILE_THREADS) - 1;
	struct shared_object object = { .name = "counters",
					.type = "int[2]",
					.size = 8,
					.kind = OBJECT_BLOCK,
					.stack = stack };
	uint32_t id = profile_add(profile, PROFILE_SHARED_OBJECTS, &object);
	profile_add(profile, PROFILE_CONTENTIONS,
		    &(struct contention){ .field = "[1]",
					  .time = 7,
					  .offset = 4,
					  .size = 4,
					  .accesses = 9,
					  .first_object = id,
					  .object = id,
					  .stack = stack,
					  .thread = thread,
					  .flags = CONTENTION_WRITES });
}

void random_profile_grow(struct random_profile *made, size_t count)
{
	for (int i = 0; i < 3; i++) {
		add_task(made);
		add_location(made);
		add_location(made);
	}
	if (made->script_image)
		add_script_locations(made);
	add_events(made);
	for (size_t i = 0; i < count; i++) {
		bool repeats = made->samples->len && random_below(made, count > 1000 ? 500 : 2);
		struct plain_sample plain = { 0 };
		plain.sample.stack = repeats ? g_array_index(made->samples, struct plain_sample,
							     random_below(made, made->samples->len))
						       .sample.stack
					     : add_stack(made);
		plain.sample.time = random_below(made, RANDOM_DURATION);
		plain.sample.thread = random_row(made, PROFILE_THREADS);
		plain.sample.cpu = 1 + random_below(made, 3);
		plain.sample.labels = row_or_none(made, PROFILE_LABELS);
		for (int rule = 0; rule < RANDOM_METRICS; rule++)
			plain.values[rule] =
				(int64_t)random_below(made, 100) - (rule == METRIC_LEVEL ? 50 : 0);
		samples_add(made->profile, &plain.sample, plain.values);
		g_array_append_val(made->samples, plain);
	}
	add_contention(made->profile);
}
