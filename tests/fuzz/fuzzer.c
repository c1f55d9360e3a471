/*
 * libFuzzer's entry points. It leaves flags that start with two dashes to us:
 * --list, --target=NAME, and after that --seeds=FOLDER, which writes the seeds and exits.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "targets.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static const struct fuzz_target *chosen;

static const char *find_flag(char **words, const char *flag)
{
	for (; *words; words++) {
		if (g_str_has_prefix(*words, flag))
			return *words + strlen(flag);
	}
	return NULL;
}

static void write_seeds(const char *folder)
{
	g_autoptr(GPtrArray) seeds = fuzz_seeds_of(chosen);
	for (guint i = 0; i < seeds->len; i++) {
		g_autofree char *path = g_strdup_printf("%s/seed-%u", folder, i);
		g_autoptr(GError) error = NULL;
		size_t size;
		const char *bytes = g_bytes_get_data(seeds->pdata[i], &size);
		if (!g_file_set_contents(path, bytes, (gssize)size, &error))
			g_error("%s", error->message);
	}
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	fuzz_prepare();
	bool is_listing = find_flag(*argv, "--list");
	for (const struct fuzz_target *const *target = fuzz_targets; *target; target++) {
		if (is_listing)
			puts((*target)->name);
		if (!g_strcmp0((*target)->name, find_flag(*argv, "--target=")))
			chosen = *target;
	}
	if (is_listing)
		exit(EXIT_SUCCESS);
	if (!chosen) {
		fputs("fuzzer: expected --target=NAME; --list gives the names\n", stderr);
		exit(EXIT_FAILURE);
	}
	const char *folder = find_flag(*argv, "--seeds=");
	if (folder) {
		write_seeds(folder);
		exit(EXIT_SUCCESS);
	}
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	fuzz_run(chosen, bytes, size);
	return 0;
}
