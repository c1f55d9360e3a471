#include "profile/inferred_facts.h"

#include <elf.h>
#include <string.h>

static void infer_nameless(struct function *function, const struct image *image)
{
	const char *image_name = *image->name ? image->name : PROFILE_UNKNOWN_NAME;
	const char *name = function->name;
	const char *plus = g_strrstr(name, PROFILE_NAMELESS_JOINT);
	guint64 start;
	/* A round trip through another format turns "libz.so.1" into "libz.so.1.2.13". */
	if (plus && plus > name && !strncmp(name, image_name, plus - name) &&
	    g_ascii_string_to_unsigned(plus + strlen(PROFILE_NAMELESS_JOINT), 16, 1, UINT64_MAX,
				       &start, NULL))
		function->nameless_start = start;
	/* A function with source may just be called as its program is, like main. */
	function->is_nameless = function->nameless_start || !*name ||
				g_str_equal(name, PROFILE_UNKNOWN_NAME) ||
				(g_str_equal(name, image_name) && !function->source);
}

void profile_infer_nameless(struct profile *profile)
{
	struct table *functions = &profile->tables[PROFILE_FUNCTIONS];
	table_for_each(id, functions) {
		struct function *function = table_row(functions, id);
		if (!function->is_nameless)
			infer_nameless(function, profile_image(profile, function->image));
	}
}

static uint32_t traits_in_first_release(const char *engine)
{
	if (g_str_equal(engine, "record"))
		return RUN_SAMPLES_EVENTS;
	if (g_str_equal(engine, "heap"))
		return RUN_HAS_STEPS;
	if (g_str_equal(engine, "count"))
		return RUN_HAS_STEPS | RUN_HAS_LOCAL_MARKS;
	return RUN_IS_IMPORTED | (g_str_equal(engine, "pprof") ? RUN_HAS_LOOSE_ADDRESSES : 0);
}

void profile_upgrade_rule(struct metric *metric)
{
	static const char *const levels[] = { "leaked-bytes", "leaked-count", "reachable-bytes",
					      NULL };
	if (metric->rule == METRIC_SUM && g_strv_contains(levels, metric->name))
		metric->rule = METRIC_LEVEL;
}

/* The files that a recorder had open, so that they are the same rows as in a later recording. */
static void infer_machines(struct profile *profile)
{
	bool has_imports = profile_has_trait(profile, RUN_IS_IMPORTED);
	struct table *images = &profile->tables[PROFILE_IMAGES];
	table_for_each(id, images) {
		struct image *image = table_row(images, id);
		if (image->modified_ns || (*image->build_id && !has_imports))
			image->machine = EM_X86_64;
	}
	table_drop_index(images);
}

void profile_upgrade_from_first_release(struct profile *profile)
{
	profile_infer_nameless(profile);
	struct table *runs = &profile->tables[PROFILE_RUNS];
	table_for_each(id, runs) {
		struct run *run = table_row(runs, id);
		run->traits = traits_in_first_release(run->engine);
	}
	infer_machines(profile);
	struct table *metrics = &profile->tables[PROFILE_METRICS];
	table_for_each(id, metrics)
		profile_upgrade_rule(table_row(metrics, id));
}
