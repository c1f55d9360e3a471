/*
 * A session directory. DIR/samples/NAME is a folder of profiles, as a daemon keeps it, and NAME is
 * "current" for the one that is recorded into.
 */
#pragma once

#include "compat/flags.h"

#define OP_LOCAL_DIRECTORY "oprofile_data"
#define OP_SYSTEM_DIRECTORY "/var/lib/oprofile"
#define OP_CURRENT "current"
#define OP_PROCESSOR_FILE "processor"
#define OP_TAG_SETTING "tag"

#define OP_SESSION_FLAG(letter, target)                                                          \
	{                                                                                        \
		letter, "--session-dir", FLAG_TEXT, target, "DIR", "Where the sessions are kept" \
	}
#define OP_VERBOSE_FLAG                                                                 \
	{                                                                               \
		"-V", "--verbose", FLAG_REFUSED, .help = "there is no debugging output" \
	}

enum op_separation {
	OP_BY_LIBRARY = 1 << 0,
	OP_BY_KERNEL = 1 << 1,
	OP_BY_THREAD = 1 << 2,
	OP_BY_CPU = 1 << 3,
};

/* A profile always has threads, CPUs and whole stacks. This is what reports are to show of them. */
struct op_setup {
	unsigned separation;
	int64_t depth; /* of call graphs; 0 for all */
};

/* The value of a run's OP_TAG_SETTING, and back. Any other text, or NULL, gives zeros. */
char *op_setup_format(struct op_setup setup);
struct op_setup op_setup_parse(const char *tag);

bool op_separation_parse(const char *list, unsigned *separation, GError **error);

/* "none", or the words with `between` them. */
char *op_separation_format(unsigned separation, const char *between);

char *op_session_path(const char *directory, const char *name);

/* The directory that opcontrol was last given, or else the system's. */
char *op_session_recall(void);
void op_session_remember(const char *directory);

/* "MODEL, speed N MHz (estimated)": of this machine, kept in `directory`, and read from there. */
char *op_processor_describe(void);
void op_processor_store(const char *directory);
char *op_processor_load(const char *directory);

/* flags_parse() as OProfile's tools need it. Returns -1 to go on, and else the exit status. */
int op_parse_flags(const char *usage, const struct flag *flags, bool runs_command, char **argv,
		   GPtrArray *operands);

/* Sets the bit of each word's place in `choices`. */
bool op_parse_words(const char *option, const char *list, const char *const *choices,
		    unsigned *bits, GError **error);
