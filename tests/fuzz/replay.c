/* Runs each target on its seeds, and on the inputs that once made it fail. */
#include <stdio.h>
#include <stdlib.h>

#include "commands.h"
#include "targets.h"

static bool replay_seeds(const struct fuzz_target *target)
{
	g_autoptr(GPtrArray) seeds = fuzz_seeds_of(target);
	bool are_understood = seeds->len;
	for (guint i = 0; i < seeds->len; i++) {
		fprintf(stderr, "%s: seed %u\n", target->name, i);
		size_t size;
		const void *bytes = g_bytes_get_data(seeds->pdata[i], &size);
		if (fuzz_run(target, bytes, size))
			continue;
		fputs("FAILED: the parser refuses this seed, so it leads nowhere\n", stderr);
		are_understood = false;
	}
	return are_understood;
}

static void replay_findings(const struct fuzz_target *target, const char *all_findings)
{
	g_autofree char *folder = g_build_filename(all_findings, target->name, NULL);
	g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
	for (const char *name; listing && (name = g_dir_read_name(listing));) {
		fprintf(stderr, "%s: %s\n", target->name, name);
		g_autofree char *path = g_build_filename(folder, name, NULL);
		g_autofree char *bytes = NULL;
		size_t size;
		if (!g_file_get_contents(path, &bytes, &size, NULL))
			g_error("cannot read %s", path);
		fuzz_run(target, bytes, size);
	}
}

int main(int argc, char **argv)
{
	if (argc != 2 || !freopen("/dev/null", "w", stdout)) {
		fputs("Usage: replay FOLDER-OF-FINDINGS\n", stderr);
		return EXIT_FAILURE;
	}
	fuzz_prepare();
	commands_always_run_all = true;
	bool is_sound = true;
	for (const struct fuzz_target *const *target = fuzz_targets; *target; target++) {
		is_sound &= replay_seeds(*target);
		replay_findings(*target, argv[1]);
	}
	return is_sound ? EXIT_SUCCESS : EXIT_FAILURE;
}
