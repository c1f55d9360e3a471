/* Runs the compilers that make a test's binaries, and the tools that serve as its oracles. */
#pragma once

#include <glib.h>

#define SYSTEM_LIBRARIES "/usr/lib/" PROCESSOR "-linux-gnu/"
#define MUSL_LIBRARY "/usr/lib/" PROCESSOR "-linux-musl/libc.so"

/* The lines that a shell command prints. It must succeed. */
GStrv tool_lines(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Compiles a file of tests/programs, and returns a path that lasts until the next call. */
const char *tool_build(const char *compiler_and_flags, const char *source);
