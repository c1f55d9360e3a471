/* The fuzz targets: one for each parser. See docs/fuzzing.md. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct fuzz_target {
	const char *name;
	/* Aborts on a finding. Returns whether the parser made sense of the input. */
	bool (*run)(GBytes *input);
	/* Appends GBytes that `run` makes sense of. */
	void (*add_seeds)(GPtrArray *seeds);
};

/* Ends with NULL. */
extern const struct fuzz_target *const fuzz_targets[];

extern const struct fuzz_target fuzz_profile, fuzz_folded, fuzz_perf_script, fuzz_pprof,
	fuzz_callgrind, fuzz_igprof, fuzz_gperftools, fuzz_unpack, fuzz_call_frames, fuzz_elf,
	fuzz_cache, fuzz_go_table, fuzz_machine_code, fuzz_jit, fuzz_control, fuzz_settings,
	fuzz_url, fuzz_store, fuzz_agent, fuzz_translator, fuzz_command_line, fuzz_names,
	fuzz_allocator_option, fuzz_patches, fuzz_python_lines, fuzz_python_memory,
	fuzz_python_merge, fuzz_probes, fuzz_span_log, fuzz_aarch64_code, fuzz_image_copy,
	fuzz_sharing, fuzz_debug_package;

/* Puts the process in the state that all targets expect. */
void fuzz_prepare(void);

GPtrArray *fuzz_seeds_of(const struct fuzz_target *target);

/* Runs on a copy of the exact size, so that the sanitizer sees any read past the end. */
bool fuzz_run(const struct fuzz_target *target, const void *bytes, size_t size);

void seeds_add_text(GPtrArray *seeds, const char *text);

void seeds_add_file(GPtrArray *seeds, const char *path);

/* Takes over `bytes`. */
void seeds_add_array(GPtrArray *seeds, GByteArray *bytes);

/* The input up to its first NUL. */
char *fuzz_text(GBytes *input);

/* A number that depends on all of the input, to choose among things to do with it. */
guint32 fuzz_digest(GBytes *input);

/* For tool_build(): makes specimen.c a library of a few kilobytes. */
#define SPECIMEN "../fuzz/specimen.c"
#define INTERPRETER_SPECIMEN "../fuzz/interpreter.c"
#define SPECIMEN_FLAGS \
	"-O2 -shared -fPIC -nostdlib -Wl,-z,noseparate-code,-z,norelro,-soname,specimen.so"
