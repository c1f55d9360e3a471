/*
 * Writes a profile like that of a large program: make_big_profile OUT SAMPLES [STACKS]
 *
 * Samples are random walks down a call graph in which a few callees get most calls. So hot paths
 * repeat, and rare ones keep adding stacks, as in a compiler or a database. With STACKS, the
 * samples fall evenly on that many different paths.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "profile/samples.h"
#include "profile/writer.h"

#define IMAGES 12
#define SOURCES 800
#define LAYERS 40 /* a function calls into the next layer, and now and then back */
#define LAYER_SIZE 500
#define FUNCTIONS (LAYERS * LAYER_SIZE)
#define CALL_SITES 6
#define LEAF_SITES 8
#define SITES (CALL_SITES + LEAF_SITES)
#define THREADS 16
#define PERIOD_NS 1001001
#define FLUSH_EVERY 16000

struct routine {
	uint32_t locations[SITES];
	uint32_t callees[CALL_SITES];
};

static struct routine routines[FUNCTIONS];
static GRand *random_source;

static uint32_t below(uint32_t limit)
{
	return g_rand_int_range(random_source, 0, (int32_t)limit);
}

/* 0 in most cases, and each further number `percent` times in a hundred as often as the last. */
static uint32_t skewed(uint32_t limit, uint32_t percent)
{
	uint32_t number = 0;
	while (number + 1 < limit && below(100) < percent)
		number++;
	return number;
}

static uint32_t add_function(struct profile *profile, uint32_t number, uint32_t image)
{
	g_autofree char *path = g_strdup_printf("/src/engine/part%u.cc", number % SOURCES);
	g_autofree char *name = g_strdup_printf(
		"engine::Stage%u<std::vector<int, std::allocator<int> > >::step%u(Context&, int)",
		number % SOURCES, number);
	uint32_t source = profile_add_source(profile, (struct source){ path });
	return profile_add_function(
		profile, (struct function){
				 .name = name, .image = image, .source = source, .line = number });
}

static void add_routine(struct profile *profile, uint32_t number)
{
	uint32_t image = 1 + number % IMAGES;
	uint32_t function = add_function(profile, number, image);
	uint32_t source = profile_function(profile, function)->source;
	for (uint32_t site = 0; site < SITES; site++) {
		uint32_t frame = profile_add_frame(
			profile, (struct frame){ function, source, number + site, 0 });
		if (below(4) == 0) {
			uint32_t inlined = add_function(profile, FUNCTIONS + below(300), image);
			frame = profile_add_frame(profile,
						  (struct frame){ inlined, source, site, frame });
		}
		struct location location = { 0x1000 + number * 512 + site * 16, image, frame };
		routines[number].locations[site] = profile_add_location(profile, location);
	}
	for (uint32_t site = 0; site < CALL_SITES; site++) {
		uint32_t layer = number / LAYER_SIZE;
		layer = site && below(20) == 0 ? below(layer + 1) : MIN(layer + 1, LAYERS - 1);
		routines[number].callees[site] = layer * LAYER_SIZE + below(LAYER_SIZE);
	}
}

static void add_program(struct profile *profile)
{
	uint32_t run = profile_add_run(profile, (struct run){ .id = "big",
							      .engine = "record",
							      .command = "engine --load",
							      .flags = RUN_FINISHED });
	profile_add_setting(profile, (struct setting){ "frequency", "999", run });
	profile_add_metric(profile, (struct metric){ "cpu", "ns", METRIC_SUM, true });
	profile_add_metric(profile, (struct metric){ "samples", "samples", METRIC_SUM, true });
	uint32_t process = profile_add_process(
		profile, (struct process){ .name = "engine", .pid = 100, .run = run });
	for (uint32_t i = 0; i < THREADS; i++)
		profile_add_thread(
			profile,
			(struct thread){ .name = "worker", .tid = 100 + i, .process = process });
	for (uint32_t i = 0; i < IMAGES; i++) {
		g_autofree char *name = g_strdup_printf("libengine%u.so", i);
		profile_add_image(profile, (struct image){ .name = name, .path = name });
	}
	for (uint32_t number = 0; number < FUNCTIONS; number++)
		add_routine(profile, number);
}

/* The first calls lead to the main loop, and never vary. */
static uint32_t random_stack(struct profile *profile)
{
	const struct routine *routine = &routines[0];
	uint32_t stack = 0;
	for (uint32_t depth = 0, end = 12 + below(10) + below(16); depth < end; depth++) {
		uint32_t site = depth < 8 ? 0 : skewed(CALL_SITES, depth < 12 ? 30 : 2);
		stack = profile_push(profile, stack, routine->locations[site]);
		routine = &routines[routine->callees[site]];
	}
	return profile_push(profile, stack,
			    routine->locations[CALL_SITES + skewed(LEAF_SITES, 40)]);
}

static GArray *pick_stacks(struct profile *profile, size_t count)
{
	GArray *stacks = g_array_new(false, false, sizeof(uint32_t));
	g_autoptr(GHashTable) paths = g_hash_table_new(NULL, NULL);
	while (stacks->len < count) {
		uint32_t stack = random_stack(profile);
		if (g_hash_table_add(paths,
				     GUINT_TO_POINTER(profile_stack(profile, stack)->parent)))
			g_array_append_val(stacks, stack);
	}
	return stacks;
}

static bool write_samples(struct profile *profile, int fd, const char *path, int64_t count,
			  const GArray *stacks, GError **error)
{
	AUTO(profile_writer) writer = profile_writer_new(profile, fd, path);
	for (int64_t i = 0; i < count; i++) {
		uint32_t thread = 1 + below(THREADS);
		struct sample sample = {
			.time = i * (PERIOD_NS / 1000) / THREADS + below(20),
			.stack = stacks->len
					 ? g_array_index(stacks, uint32_t, i * 7919 % stacks->len)
					 : random_stack(profile),
			.thread = thread,
			.cpu = thread,
		};
		samples_add(profile, &sample, (int64_t[]){ PERIOD_NS, 1 });
		if (i % FLUSH_EVERY == FLUSH_EVERY - 1 && !profile_writer_flush(writer, error))
			return false;
	}
	return profile_writer_finish(writer, error);
}

int main(int argc, char **argv)
{
	gint64 count, stack_count = 0;
	if (argc < 3 || !g_ascii_string_to_signed(argv[2], 10, 1, INT32_MAX, &count, NULL) ||
	    (argv[3] && !g_ascii_string_to_signed(argv[3], 10, 1, INT32_MAX, &stack_count, NULL))) {
		fputs("Usage: make_big_profile OUT SAMPLES [STACKS]\n", stderr);
		return EXIT_FAILURE;
	}
	int fd = open(argv[1], O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
	if (fd < 0) {
		perror(argv[1]);
		return EXIT_FAILURE;
	}
	random_source = g_rand_new_with_seed(1);
	AUTO(profile) profile = profile_new();
	add_program(profile);
	g_autoptr(GError) error = NULL;
	g_autoptr(GArray) stacks = pick_stacks(profile, stack_count);
	if (!write_samples(profile, fd, argv[1], count, stacks, &error)) {
		fprintf(stderr, "%s\n", error->message);
		return EXIT_FAILURE;
	}
	printf("%s samples, %u stack nodes\n", argv[2], profile_count(profile, PROFILE_STACKS) - 1);
	return EXIT_SUCCESS;
}
