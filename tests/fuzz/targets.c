#include "targets.h"

#include <locale.h>
#include <string.h>
#include <zlib.h>

const struct fuzz_target *const fuzz_targets[] = {
	&fuzz_profile,
	&fuzz_folded,
	&fuzz_perf_script,
	&fuzz_pprof,
	&fuzz_callgrind,
	&fuzz_igprof,
	&fuzz_gperftools,
	&fuzz_unpack,
	&fuzz_call_frames,
	&fuzz_elf,
	&fuzz_debug_package,
	&fuzz_cache,
	&fuzz_go_table,
	&fuzz_machine_code,
	&fuzz_aarch64_code,
	&fuzz_image_copy,
	&fuzz_jit,
	&fuzz_control,
	&fuzz_settings,
	&fuzz_url,
	&fuzz_store,
	&fuzz_agent,
	&fuzz_translator,
	&fuzz_sharing,
	&fuzz_command_line,
	&fuzz_names,
	&fuzz_allocator_option,
	&fuzz_patches,
	&fuzz_probes,
	&fuzz_span_log,
	&fuzz_python_lines,
	&fuzz_python_memory,
	&fuzz_python_merge,
	NULL,
};

void fuzz_prepare(void)
{
	setlocale(LC_CTYPE, "C.UTF-8");
	/* An input's build ids must not be sent anywhere. */
	g_unsetenv("DEBUGINFOD_URLS");
	/* Nor may it reach the cache. */
	g_unsetenv("XDG_CACHE_HOME");
	g_unsetenv("HOME");
}

GPtrArray *fuzz_seeds_of(const struct fuzz_target *target)
{
	GPtrArray *seeds = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
	target->add_seeds(seeds);
	return seeds;
}

bool fuzz_run(const struct fuzz_target *target, const void *bytes, size_t size)
{
	g_autoptr(GBytes) input = g_bytes_new(bytes, size);
	return size && target->run(input);
}

void seeds_add_text(GPtrArray *seeds, const char *text)
{
	g_ptr_array_add(seeds, g_bytes_new(text, strlen(text)));
}

void seeds_add_file(GPtrArray *seeds, const char *path)
{
	char *bytes;
	size_t size;
	g_assert_true(g_file_get_contents(path, &bytes, &size, NULL));
	g_ptr_array_add(seeds, g_bytes_new_take(bytes, size));
}

void seeds_add_array(GPtrArray *seeds, GByteArray *bytes)
{
	g_ptr_array_add(seeds, g_byte_array_free_to_bytes(bytes));
}

char *fuzz_text(GBytes *input)
{
	return g_strndup(g_bytes_get_data(input, NULL), g_bytes_get_size(input));
}

guint32 fuzz_digest(GBytes *input)
{
	return crc32_z(0, g_bytes_get_data(input, NULL), g_bytes_get_size(input));
}
