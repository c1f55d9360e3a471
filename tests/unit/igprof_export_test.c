/* One heap profile gives a dump for each process, each moment and each way of counting sizes. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>

#include "formats/igprof/export.h"
#include "profile/samples.h"

#define NODE "C1 FN0=(F0=(/absent/app)+11 N=(grow%28int%29))+0"

static uint32_t add_thread(struct profile *profile, const char *command, uint32_t pid)
{
	struct process process = { .command = command, .pid = pid };
	struct thread thread = { .tid = pid, .process = profile_add_process(profile, process) };
	return profile_add_thread(profile, thread);
}

static struct profile *heap_profile(void)
{
	static const struct metric metrics[] = {
		{ "alloc-bytes", "bytes", METRIC_SUM, 0 },
		{ "alloc-count", "count", METRIC_SUM, 0 },
		{ "live-bytes", "bytes", METRIC_LEVEL, 0 },
		{ "live-count", "count", METRIC_LEVEL, 0 },
		{ "peak-bytes", "bytes", METRIC_PEAK, 0 },
		{ "slack-bytes", "bytes", METRIC_SUM, 0 },
	};
	struct profile *profile = profile_new();
	for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++)
		profile_add_metric(profile, metrics[i]);
	uint32_t image = profile_add_image(profile, (struct image){ .path = "/absent/app" });
	struct function function = { .name = "grow(int)", .image = image };
	struct frame frame = { .function = profile_add_function(profile, function) };
	struct location location = { 0x10, image, profile_add_frame(profile, frame) };
	uint32_t stack = profile_push(profile, 0, profile_add_location(profile, location));
	uint32_t parent = add_thread(profile, "./app -x", 1);
	uint32_t child = add_thread(profile, "'my child' y", 2);
	samples_add(profile, &(struct sample){ .time = 10, .stack = stack, .thread = parent },
		    (int64_t[]){ 0x30, 3, 0x30, 3, 0x30, 8 });
	samples_add(profile, &(struct sample){ .time = 30, .stack = stack, .thread = parent },
		    (int64_t[]){ 0x10, 1, -0x20, -2, 0, 1 });
	samples_add(profile, &(struct sample){ .time = 40, .stack = stack, .thread = child },
		    (int64_t[]){ 5, 1, 0, 0, 5, 0 });
	return profile;
}

static void check_dump(uint32_t pid, int64_t until, const struct igprof_counter *counters,
		       const char *expected)
{
	AUTO(profile) profile = heap_profile();
	g_autoptr(GArray) pids = g_array_new(false, false, sizeof(struct number_range));
	g_array_append_vals(pids, &(struct number_range){ pid, pid }, 1);
	struct filter filter = { .pids = pids,
				 .until = { .text = "a time", .is_time = true, .time = until } };
	AUTO(query) query = query_new(profile, NULL, &filter, NULL);
	g_autofree char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	assert_true(igprof_write(query, counters, out, NULL));
	fclose(out);
	assert_string_equal(text, expected);
}

static void test_processes_and_moments(void **state)
{
	check_dump(1, 20, NULL,
		   "P=(HEX ID=1 N=(./app) T=0.000000)\n" NODE
		   " V0=(MEM_TOTAL):(3,30,30) V1=(MEM_LIVE):(3,30,30)\n");
	check_dump(1, 50, NULL,
		   "P=(HEX ID=1 N=(./app) T=0.000000)\n" NODE
		   " V0=(MEM_TOTAL):(4,40,40) V1=(MEM_LIVE):(1,10,30)\n");
	check_dump(2, 50, NULL,
		   "P=(HEX ID=2 N=(my child) T=0.000000)\n" NODE
		   " V0=(MEM_TOTAL):(1,5,5) V1=(MEM_LIVE):(0,0,5)\n");
}

static void test_chosen_counters(void **state)
{
	const struct igprof_counter usable[] = {
		{ "MEM_TOTAL", "alloc-bytes", "alloc-count", .added = "slack-bytes" },
		{ 0 },
	};
	check_dump(1, 50, usable,
		   "P=(HEX ID=1 N=(./app) T=0.000000)\n" NODE " V0=(MEM_TOTAL):(4,49,49)\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_processes_and_moments),
		cmocka_unit_test(test_chosen_counters),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
