#include "commands.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli/cli.h"
#include "compat/compat.h"
#include "formats/export.h"
#include "profile/schema.h"
#include "targets.h"

/* Commands are far slower than parsers, which should get most of the time. */
#define INPUTS_PER_COMMAND 8

bool commands_always_run_all;

/* FILE is appended. None may write to a file, or take a process or a server from the profile. */
static const struct command {
	int (*run)(int argc, char **argv);
	const char *words;
} commands[] = {
	{ cli_report, "report" },
	{ cli_report, "report FILE --format json" },
	{ cli_report, "report --tree --all" },
	{ cli_report, "report --tree --format json --collapse-recursion" },
	{ cli_report, "report --callers main" },
	{ cli_report, "report --by line --format csv --focus main" },
	{ cli_report, "report --by address --exclude parse --rename a=b" },
	{ cli_report, "report --by image --collapse-image lib*" },
	{ cli_report, "report --by thread --since 10us --until 1s" },
	{ cli_report, "report --by process --at 1" },
	{ cli_report, "report --by cpu" },
	{ cli_report, "report --flame --no-templates --since 1us" },
	{ cli_report, "report --zoom main --by thread --own" },
	{ cli_report, "report --locks" },
	{ cli_report, "report --locks --format json --since 1us" },
	{ cli_report, "report --spans" },
	{ cli_report, "report --spans --slowest 50% --format csv" },
	{ cli_report, "report --spans --slowest 1 --since 1us" },
	{ cli_export, "export --format tally --span * --until 1s" },
	{ cli_annotate, "annotate" },
	{ cli_annotate, "annotate --asm --all" },
	{ cli_annotate, "annotate --asm --format json" },
	{ cli_diff, "diff FILE --fail-over 1%" },
	{ cli_info, "info --all" },
	{ cli_info, "info FILE --format json" },
	{ cli_export, "export --format folded" },
	{ cli_export, "export --format pprof" },
	{ cli_export, "export --format callgrind" },
	{ cli_export, "export --format speedscope" },
	{ cli_export, "export --format firefox" },
	{ cli_export, "export --format svg" },
	{ cli_export, "export --format html" }, /* which asks each of the viewer's questions */
	{ cli_export, "export --format sqlite" },
	{ cli_export, "export --format igprof" },
	{ cli_export, "export FILE --format tally" },
	{ cli_export, "export FILE --format tally --focus main --since 10us" },
	{ cli_export, "export --format html --process a* --collapse-image lib*" },
	{ compat_run, "callgrind_annotate --tree=both --inclusive=yes" },
	{ compat_run, "igprof-analyse -d" },
};

static void run_command(const struct command *command, char *path)
{
	g_autofree char *line = g_strconcat(command->words, " FILE", NULL);
	g_auto(GStrv) words = g_strsplit(line, " ", -1);
	int count = (int)g_strv_length(words);
	/* A command may reorder its arguments. */
	g_autofree char **arguments = g_new0(char *, count + 1);
	for (int i = 0; i < count; i++)
		arguments[i] = g_str_equal(words[i], "FILE") ? path : words[i];
	int status = command->run(count, arguments);
	g_assert_cmpint(status, <=, CLI_INCONCLUSIVE);
}

void commands_run(GBytes *file)
{
	size_t size;
	const void *bytes = g_bytes_get_data(file, &size);
	int fd = memfd_create("input", MFD_CLOEXEC);
	g_assert_cmpint(write(fd, bytes, size), ==, size);
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	size_t chosen = fuzz_digest(file) % G_N_ELEMENTS(commands);
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
		if (i == chosen || commands_always_run_all)
			run_command(&commands[i], path);
	}
	close(fd);
}

bool commands_are_due(GBytes *input)
{
	return commands_always_run_all || !((fuzz_digest(input) >> 16) % INPUTS_PER_COMMAND);
}

/* A reference within a table leads to an earlier row, so that no walk can go in a circle. */
static void check_row(const struct profile *profile, enum profile_table table, uint32_t id)
{
	const void *row = table_row(&profile->tables[table], id);
	for (size_t i = 0; i < schemas[table].field_count; i++) {
		const struct field *field = &schemas[table].fields[i];
		if (field->type == FIELD_REFERENCE)
			g_assert_cmpint(
				field_number(field, row), <,
				field->bound == table ? id : profile_count(profile, field->bound));
		else if (field->type == FIELD_TEXT)
			g_assert_nonnull(field_pointer(field, row));
	}
}

void check_profile(const struct profile *profile)
{
	for (enum profile_table table = 0; table < PROFILE_TABLE_COUNT; table++) {
		table_for_each(id, &profile->tables[table])
			check_row(profile, table, id);
	}
	table_for_each(id, &profile->tables[PROFILE_STACKS])
		g_assert_cmpuint(profile_stack(profile, id)->location, !=, 0);
	table_for_each(id, &profile->tables[PROFILE_FRAMES])
		g_assert_cmpuint(profile_frame(profile, id)->function, !=, 0);
}

GBytes *export_as(struct profile *profile, const char *format)
{
	const struct exporter *exporter = exporters;
	while (!g_str_equal(exporter->format, format))
		exporter++;
	AUTO(query) query = query_new(profile, NULL, NULL, NULL);
	FILE *out = tmpfile();
	g_assert_true(exporter->write(query, out, NULL) && !fflush(out));
	g_autoptr(GMappedFile) written = g_mapped_file_new_from_fd(fileno(out), false, NULL);
	fclose(out);
	return g_mapped_file_get_bytes(written);
}
