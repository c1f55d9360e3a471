/* Front-ends with older tools' flags and layouts: `tally compat NAME`, or a symlink called NAME. */
#pragma once

#include <stdbool.h>

/* Harnesses look for a number here. It is that of the release whose behaviour we follow. */
#define COMPAT_VALGRIND_VERSION "3.19.0-tally-" TALLY_VERSION
#define COMPAT_OPROFILE_VERSION "oprofile 1.4.0-tally-" TALLY_VERSION

/* The command `tally compat`. */
int compat_main(int argc, char **argv);

/* Whether the last part of `path` is the name of a front-end. */
bool compat_knows(const char *path);

/* Runs the front-end that argv[0] names. */
int compat_run(int argc, char **argv);

/* Each takes the arguments from the tool's name on, and returns the exit status. */
int compat_callgrind_annotate(int argc, char **argv);
int compat_callgrind_control(int argc, char **argv);
int compat_igprof(int argc, char **argv);
int compat_igprof_analyse(int argc, char **argv);
int compat_ocount(int argc, char **argv);
int compat_opannotate(int argc, char **argv);
int compat_oparchive(int argc, char **argv);
int compat_opcontrol(int argc, char **argv);
int compat_operf(int argc, char **argv);
int compat_opgprof(int argc, char **argv);
int compat_ophelp(int argc, char **argv);
int compat_opreport(int argc, char **argv);
int compat_valgrind(int argc, char **argv);
