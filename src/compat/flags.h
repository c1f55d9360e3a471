/* Parses flags such as -mp and -Mc, which GLib would take for runs of single letters. */
#pragma once

#include "os/error.h"

enum flag_kind {
	FLAG_SWITCH,  /* sets a bool */
	FLAG_TEXT,    /* sets a const char * */
	FLAG_LIST,    /* adds to a GPtrArray */
	FLAG_NUMBER,  /* sets an int64_t, from 0 up */
	FLAG_REFUSED, /* fails, with `help` as the nearest equivalent */
};

/* A list of flags ends in zeros. */
struct flag {
	const char *short_name; /* with its dash; one of the two names may be NULL */
	const char *long_name;
	enum flag_kind kind;
	void *target;
	const char *value_name;
	const char *help;
};

enum flags_result {
	FLAGS_PARSED,
	FLAGS_HELPED, /* --help or --version was asked for and printed */
	FLAGS_FAILED,
};

struct flags_syntax {
	const char *usage; /* what follows the tool's name, and any more lines of --help */
	const struct flag *flags;
	bool runs_command;	 /* the first operand ends the flags */
	bool joins_short_values; /* -Ivalue and -I=value are -I value, and -ab is -a -b */
	const char *version;	 /* what -v and --version print after the tool's name; or NULL */
};

/* Adds the arguments that are no flags to `operands`, and then NULL. */
enum flags_result flags_parse(const struct flags_syntax *syntax, int argc, char **argv,
			      GPtrArray *operands, GError **error);
