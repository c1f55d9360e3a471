#include "compat/compat.h"

#include <stdio.h>

#include "cli/cli.h"

static const struct front_end {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
} front_ends[] = {
	{ "callgrind_annotate", compat_callgrind_annotate,
	  "Report on a profile in Callgrind's layout" },
	{ "callgrind_control", compat_callgrind_control,
	  "Look at and steer a run of the valgrind front-end" },
	{ "igprof", compat_igprof, "Record time, memory or descriptors into IgProf's dumps" },
	{ "igprof-analyse", compat_igprof_analyse, "Report on a profile in IgProf's layout" },
	{ "ocount", compat_ocount, "Count events, as OProfile does" },
	{ "opannotate", compat_opannotate, "Annotate source or assembly in OProfile's layout" },
	{ "oparchive", compat_oparchive, "Copy a session with its binaries" },
	{ "opcontrol", compat_opcontrol, "Start and steer a daemon that records into a session" },
	{ "operf", compat_operf, "Record into a session" },
	{ "opgprof", compat_opgprof, "Write gmon.out for one image of a session" },
	{ "ophelp", compat_ophelp, "List events in OProfile's layout" },
	{ "opreport", compat_opreport, "Report on a session in OProfile's layouts" },
	{ "valgrind", compat_valgrind, "Count into Callgrind's files, with --tool=callgrind" },
};

static const struct front_end *find(const char *path)
{
	g_autofree char *name = g_path_get_basename(path);
	for (size_t i = 0; i < G_N_ELEMENTS(front_ends); i++) {
		if (g_str_equal(name, front_ends[i].name))
			return &front_ends[i];
	}
	return NULL;
}

bool compat_knows(const char *path)
{
	return find(path);
}

int compat_run(int argc, char **argv)
{
	const struct front_end *front_end = find(argv[0]);
	if (!front_end) {
		cli_say("there is no front-end %s; tally compat --help lists them", argv[0]);
		return CLI_ERROR;
	}
	g_set_prgname(front_end->name);
	return front_end->run(argc, argv);
}

static void print_usage(FILE *out)
{
	fputs("Usage:\n  tally compat NAME [ARGUMENT...]\n\n"
	      "Stands in for an older tool, with its flags and layout.\n"
	      "A symlink to tally that is called NAME does the same. An installation has one\n"
	      "for each name in its folder lib/tally/compat, which you can put first in PATH.\n\n"
	      "Names:\n",
	      out);
	for (size_t i = 0; i < G_N_ELEMENTS(front_ends); i++)
		fprintf(out, "  %-20s %s\n", front_ends[i].name, front_ends[i].summary);
	fputs("\nExamples:\n"
	      "  tally compat igprof-analyse -d -g -r MEM_TOTAL igprof.1234.gz\n"
	      "  PATH=/usr/lib/tally/compat:$PATH valgrind --tool=callgrind ./parse\n",
	      out);
}

int compat_main(int argc, char **argv)
{
	if (argc < 2) {
		print_usage(stderr);
		return CLI_ERROR;
	}
	if (g_str_equal(argv[1], "--help") || g_str_equal(argv[1], "-h")) {
		print_usage(stdout);
		return CLI_SUCCESS;
	}
	return compat_run(argc - 1, argv + 1);
}
