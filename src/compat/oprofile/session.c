#include "compat/oprofile/session.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/options/selection.h"
#include "compat/compat.h"

#define MAX_NOTE_SIZE 4096

static const char *const separations[] = { "lib", "kernel",  "thread", "cpu",
					   "all", "library", "none",   NULL };

bool op_parse_words(const char *option, const char *list, const char *const *choices,
		    unsigned *bits, GError **error)
{
	g_auto(GStrv) words = g_strsplit(list, ",", -1);
	for (char **word = words; *word; word++) {
		int index = cli_parse_choice(option, *word, choices, error);
		if (index < 0)
			return false;
		*bits |= 1U << index;
	}
	return true;
}

bool op_separation_parse(const char *list, unsigned *separation, GError **error)
{
	enum {
		ALL = OP_BY_CPU << 1,
		LIBRARY = ALL << 1
	};
	unsigned bits = 0;
	bool is_sound = op_parse_words("--separate", list, separations, &bits, error);
	*separation =
		(bits & ALL ? ~0U : bits | (bits & (OP_BY_KERNEL | LIBRARY) ? OP_BY_LIBRARY : 0)) &
		(ALL - 1);
	return is_sound;
}

char *op_separation_format(unsigned separation, const char *between)
{
	GString *text = g_string_new(separation ? "" : "none");
	for (unsigned i = 0; 1U << i <= OP_BY_CPU; i++) {
		if (separation >> i & 1)
			g_string_append_printf(text, "%s%s", text->len ? between : "",
					       i ? separations[i] : "library");
	}
	return g_string_free(text, false);
}

char *op_setup_format(struct op_setup setup)
{
	g_autofree char *separation = op_separation_format(setup.separation, ",");
	return g_strdup_printf("separate=%s callgraph=%" PRId64, separation, setup.depth);
}

struct op_setup op_setup_parse(const char *tag)
{
	struct op_setup setup = { 0 };
	g_auto(GStrv) words = g_strsplit_set(tag ?: "", " =", 5);
	if (g_strv_length(words) == 4 && g_str_equal(*words, "separate") &&
	    op_separation_parse(words[1], &setup.separation, NULL))
		g_ascii_string_to_signed(words[3], 10, 0, INT64_MAX, &setup.depth, NULL);
	return setup;
}

char *op_session_path(const char *directory, const char *name)
{
	return g_build_filename(directory, "samples", name, NULL);
}

static char *read_note(const char *path)
{
	char text[MAX_NOTE_SIZE];
	FILE *file = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? fopen(path, "re") : NULL;
	if (!file)
		return NULL;
	size_t size = fread(text, 1, sizeof(text), file);
	fclose(file);
	return g_strndup(text, size);
}

static char *memory_path(void)
{
	return g_build_filename(g_get_home_dir(), ".oprofile", "tally-session-dir", NULL);
}

char *op_session_recall(void)
{
	g_autofree char *path = memory_path();
	g_autofree char *last = read_note(path);
	return g_strdup(last && g_file_test(last, G_FILE_TEST_IS_DIR) ? last : OP_SYSTEM_DIRECTORY);
}

void op_session_remember(const char *directory)
{
	g_autofree char *path = memory_path();
	g_autofree char *folder = g_path_get_dirname(path);
	g_mkdir_with_parents(folder, 0700);
	g_file_set_contents(path, directory, -1, NULL);
}

static char *find_field(const char *text, const char *name)
{
	const char *line = text ? strstr(text, name) : NULL;
	const char *value = line ? strstr(line, ": ") : NULL;
	return value ? g_strndup(value + 2, strcspn(value + 2, "\n")) : NULL;
}

/* The kernel knows an Arm core only by its numbers. */
static char *find_model(const char *cpuinfo)
{
	g_autofree char *implementer = find_field(cpuinfo, "\nCPU implementer");
	g_autofree char *part = find_field(cpuinfo, "\nCPU part");
	if (implementer && part)
		return g_strdup_printf("AArch64 implementer %s part %s", implementer, part);
	return find_field(cpuinfo, "\nmodel name") ?: g_strdup("unknown");
}

/* 0 if nothing tells, as in many virtual machines. */
static double find_megahertz(const char *cpuinfo)
{
	g_autofree char *megahertz = find_field(cpuinfo, "\ncpu MHz");
	if (megahertz)
		return g_ascii_strtod(megahertz, NULL);
	g_autofree char *kilohertz =
		read_note("/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq");
	return kilohertz ? g_ascii_strtod(kilohertz, NULL) / 1000 : 0;
}

char *op_processor_describe(void)
{
	g_autofree char *cpuinfo = read_note("/proc/cpuinfo");
	g_autofree char *model = find_model(cpuinfo);
	return g_strdup_printf("%s, speed %g MHz (estimated)", model, find_megahertz(cpuinfo));
}

void op_processor_store(const char *directory)
{
	g_autofree char *path = g_build_filename(directory, OP_PROCESSOR_FILE, NULL);
	g_autofree char *processor = op_processor_describe();
	g_file_set_contents_full(path, processor, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0644, NULL);
}

char *op_processor_load(const char *directory)
{
	g_autofree char *path = g_build_filename(directory, OP_PROCESSOR_FILE, NULL);
	return read_note(path) ?: g_strdup("unknown");
}

int op_parse_flags(const char *usage, const struct flag *flags, bool runs_command, char **argv,
		   GPtrArray *operands)
{
	g_autoptr(GError) error = NULL;
	struct flags_syntax syntax = { usage, flags, runs_command, true, COMPAT_OPROFILE_VERSION };
	g_autofree char **words = g_memdup2(argv, (g_strv_length(argv) + 1) * sizeof(*argv));
	enum flags_result result =
		flags_parse(&syntax, (int)g_strv_length(argv), words, operands, &error);
	if (result == FLAGS_FAILED)
		return cli_fail(error);
	return result == FLAGS_HELPED ? cli_finish_output(CLI_SUCCESS) : -1;
}
