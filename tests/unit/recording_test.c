/* When an endless recording must start afresh. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "recording/recording.h"

#define COMMAND_SIZE 4000
#define PROCESS_COUNT 5000

static bool is_large_after_commands(int distinct_count)
{
	AUTO(recording) recording = recording_new("record", "", "/dev/null", NULL, NULL);
	for (int i = 0; i < PROCESS_COUNT; i++) {
		g_autofree char *command = g_strdup_printf("%*d", COMMAND_SIZE, i % distinct_count);
		profile_add_process(recording->profile, (struct process){ .command = command });
	}
	return recording_is_large(recording);
}

static void long_commands_count_once_each(void **state)
{
	assert_true(is_large_after_commands(PROCESS_COUNT));
	assert_false(is_large_after_commands(10));
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(long_commands_count_once_each) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
