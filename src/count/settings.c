#include "count/settings.h"
#include "count/processor.h"

static const char *const cache_names[CACHE_LEVEL_COUNT] = { "I1", "D1", "LL" };

struct count_settings count_settings_default(void)
{
	return (struct count_settings){
		.caches = { { 32 << 10, 8, 64 }, { 32 << 10, 8, 64 }, { 8 << 20, 16, 64 } }
	};
}

static bool is_power_of_two(uint64_t number)
{
	return __builtin_popcountl(number) == 1;
}

static bool check_geometry(enum cache_level level, uint64_t size, uint64_t ways, uint64_t line_size,
			   GError **error)
{
	if (!is_power_of_two(line_size))
		return error_set(error, 0, "the line size must be a power of two");
	if (line_size < CACHE_MIN_LINE_SIZE || line_size > CACHE_MAX_LINE_SIZE)
		return error_set(error, 0, "the line size must be from %d to %d bytes",
				 CACHE_MIN_LINE_SIZE, CACHE_MAX_LINE_SIZE);
	if (ways > CACHE_MAX_WAYS)
		return error_set(error, 0, "the associativity must be at most %d", CACHE_MAX_WAYS);
	if (size < ways * line_size)
		return error_set(
			error, 0,
			"the size must be at least associativity * line size, for one set");
	if (size % (ways * line_size) || !is_power_of_two(size / ways / line_size))
		return error_set(
			error, 0,
			"the number of sets, size / (associativity * line size), must be a power of two, and is %.10g",
			(double)size / (double)(ways * line_size));
	int max_lines = level == CACHE_LL ? CACHE_MAX_LINES : CACHE_MAX_FIRST_LEVEL_LINES;
	return size / line_size <= (uint64_t)max_lines ||
	       error_set(error, 0, "the number of lines, size / line size, must be at most %d",
			 max_lines);
}

bool count_settings_parse_cache(struct count_settings *settings, enum cache_level level,
				const char *text, GError **error)
{
	if (!text)
		return true;
	g_auto(GStrv) words = g_strsplit(text, ",", -1);
	guint64 numbers[3];
	bool is_read = g_strv_length(words) == G_N_ELEMENTS(numbers);
	for (size_t i = 0; is_read && i < G_N_ELEMENTS(numbers); i++)
		is_read = g_ascii_string_to_unsigned(g_strstrip(words[i]), 10, 1, UINT32_MAX,
						     &numbers[i], NULL);
	if (!is_read)
		error_set(
			error, 0,
			"it must be size, associativity and line size, each from 1 to 2^32 - 1, as in 32768,8,64");
	if (!is_read || !check_geometry(level, numbers[0], numbers[1], numbers[2], error)) {
		g_prefix_error(error, "cannot simulate --%s=%s: ", cache_names[level], text);
		return false;
	}
	settings->caches[level] = (struct cache_geometry){ numbers[0], numbers[1], numbers[2] };
	return true;
}

void count_settings_set_seed(struct count_settings *settings, const char *seed)
{
	g_autoptr(GChecksum) hash = g_checksum_new(G_CHECKSUM_SHA256);
	g_checksum_update(hash, (const guchar *)seed, -1);
	gsize size = sizeof(settings->seed_key);
	g_checksum_get_digest(hash, (guint8 *)settings->seed_key, &size);
	settings->has_seed = true;
}

bool count_settings_check(const struct count_settings *settings, GError **error)
{
	if (!count_processor_check(error))
		return false;
	return settings->cpu_level <= count_processor_level() ||
	       error_set(
		       error, 0,
		       "cannot present an x86-64-v3 processor: this one lacks AVX2, FMA or BMI2; use --cpu-model x86-64-v2");
}

bool count_settings_note_threads(const struct count_settings *settings, struct recording *recording)
{
	if (!settings->simulates_caches || settings->finds_sharing)
		return false;
	recording_note(
		recording,
		"--cache gives each thread caches of its own, and does not model the misses from lines that threads share; --sharing finds false and true sharing.");
	return true;
}

void count_settings_describe(const struct count_settings *settings, struct recording *recording)
{
	for (size_t i = 0; settings->simulates_caches && i < CACHE_LEVEL_COUNT; i++) {
		const struct cache_geometry *cache = &settings->caches[i];
		g_autofree char *text =
			g_strdup_printf("%u,%u,%u", cache->size, cache->ways, cache->line_size);
		recording_set(recording, cache_names[i], text);
	}
	if (settings->fixes_randomness)
		recording_set(recording, "reproducible",
			      settings->cpu_level == 2 ? "x86-64-v2" : "x86-64-v3");
	if (settings->orders_threads)
		recording_set(recording, "threads", "serial");
}
