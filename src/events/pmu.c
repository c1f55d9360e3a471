#include "events/pmu.h"

#include <glob.h>
#include <string.h>

#define UNIT_TYPE_SHIFT 32
#define MAX_ALIAS_DEPTH 1

const char *pmu_folder = "/sys/bus/event_source/devices";

static char *read_file(const char *unit, const char *folder, const char *name)
{
	g_autofree char *path = g_build_filename(pmu_folder, unit, folder, name, NULL);
	char *text = NULL;
	return *name && g_file_get_contents(path, &text, NULL, NULL) ? g_strstrip(text) : NULL;
}

/* Reads the next of "0-7,32,35-36". */
static bool next_range(const char **list, uint64_t *first, uint64_t *last)
{
	char *end;
	*first = *last = g_ascii_strtoull(*list, &end, 10);
	if (end == *list)
		return false;
	if (*end == '-')
		*last = g_ascii_strtoull(end + 1, &end, 10);
	*list = end + (*end == ',');
	return true;
}

/* A format is like "config1:0-7,32-35". Fails if the value has more bits than that. */
static bool deposit(const char *format, uint64_t value, struct event_encoding *encoding)
{
	static const char *const fields[] = { "config:", "config1:", "config2:" };
	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
		const char *list =
			g_str_has_prefix(format, fields[i]) ? format + strlen(fields[i]) : "";
		for (uint64_t bit, last; next_range(&list, &bit, &last);) {
			for (; bit <= MIN(last, 63); bit++, value >>= 1)
				encoding->config[i] =
					(encoding->config[i] & ~(UINT64_C(1) << bit)) |
					(value & 1) << bit;
		}
	}
	return !value;
}

static bool apply_terms(const char *unit, const char *text, int depth,
			struct event_encoding *encoding, GError **error)
{
	g_auto(GStrv) terms = g_strsplit(text, ",", -1);
	for (char **term = terms; *term; term++) {
		char *number = *term, *end = "";
		const char *name = strsep(&number, "=");
		g_autofree char *format = g_regex_match_simple("^config[12]?$", name, 0, 0)
						  ? g_strconcat(name, ":0-63", NULL)
						  : read_file(unit, "format", name);
		g_autofree char *alias = format || number || depth > MAX_ALIAS_DEPTH
						 ? NULL
						 : read_file(unit, "events", name);
		if (alias && !apply_terms(unit, alias, depth + 1, encoding, error))
			return false;
		if (!alias && !format)
			return error_set(error, 0, "the unit %s has no term or event %s; see %s/%s",
					 unit, name, pmu_folder, unit);
		uint64_t value = number ? g_ascii_strtoull(number, &end, 0) : 1;
		if (format && (*end || end == number || !deposit(format, value, encoding)))
			return error_set(error, 0,
					 "cannot use %s=%s: it must be a number that fits %s", name,
					 number ?: "1", format);
	}
	return true;
}

static uint32_t type_of(const char *unit)
{
	g_autofree char *type = read_file(unit, "", "type");
	return type ? g_ascii_strtoull(type, NULL, 10) : 0;
}

bool pmu_encode(const char *text, struct event_encoding *encoding, GError **error)
{
	g_auto(GStrv) parts = g_strsplit(text, "/", -1);
	if (g_strv_length(parts) != 3 || *parts[2])
		return error_set(
			error, 0,
			"cannot use the event %s: expected UNIT/TERM=VALUE,.../ and then u, k or p",
			text);
	*encoding = (struct event_encoding){ EVENT_KIND_PMU, .type = type_of(parts[0]) };
	if (!encoding->type)
		return error_set(error, 0, "cannot use the event %s: this machine has no unit %s%s",
				 text, parts[0],
				 pmu_has_core() ? ""
						: ", and no hardware counters; try -e cpu-clock");
	return apply_terms(parts[0], parts[1], 0, encoding, error);
}

/* Returns "UNIT/EVENT/" for each. Files with a dot only describe an event. */
static GPtrArray *list_aliases(void)
{
	GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
	g_autofree char *pattern = g_build_filename(pmu_folder, "*/events/*", NULL);
	glob_t found = { 0 };
	glob(pattern, 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		g_auto(GStrv) parts =
			g_strsplit(found.gl_pathv[i] + strlen(pmu_folder) + 1, "/", -1);
		if (!strchr(parts[2], '.'))
			g_ptr_array_add(names, g_strconcat(parts[0], "/", parts[2], "/", NULL));
	}
	globfree(&found);
	return names;
}

bool pmu_find_alias(const char *name, struct event_encoding *encoding)
{
	g_autoptr(GPtrArray) names = list_aliases();
	g_autofree char *ending = g_strconcat("/", name, "/", NULL);
	for (size_t i = 0; i < names->len; i++) {
		if (g_str_has_suffix(names->pdata[i], ending))
			return pmu_encode(names->pdata[i], encoding, NULL);
	}
	return false;
}

void pmu_list(struct catalog *catalog)
{
	g_autoptr(GPtrArray) names = list_aliases();
	for (size_t i = 0; i < names->len; i++)
		catalog_add(catalog, (struct catalog_entry){ names->pdata[i], .description = "",
							     EVENT_KIND_PMU });
}

static size_t count_units_with(const char *file)
{
	g_autofree char *pattern = g_build_filename(pmu_folder, "*", file, NULL);
	glob_t found = { 0 };
	glob(pattern, 0, NULL, &found);
	size_t count = found.gl_pathc;
	globfree(&found);
	return count;
}

/* The unit of a kind of core lists its `cpus`, unless it is the only one and is called "cpu". */
bool pmu_is_hybrid(void)
{
	return count_units_with("cpus") > 1;
}

bool pmu_has_core(void)
{
	return type_of("cpu") || count_units_with("cpus");
}

bool pmu_knows_precision(void)
{
	return count_units_with("caps/max_precise");
}

void pmu_adapt(struct perf_event_attr *attributes, int cpu)
{
	static const char *const units[] = { "cpu_core", "cpu_atom", "cpu_lowpower" };
	bool is_generic =
		attributes->type == PERF_TYPE_HARDWARE || attributes->type == PERF_TYPE_HW_CACHE;
	for (size_t i = 0; is_generic && i < G_N_ELEMENTS(units); i++) {
		g_autofree char *cpus = read_file(units[i], "", "cpus");
		const char *list = cpus ?: "";
		for (uint64_t first, last; next_range(&list, &first, &last);) {
			if ((uint64_t)cpu >= first && (uint64_t)cpu <= last)
				attributes->config |= (uint64_t)type_of(units[i])
						      << UNIT_TYPE_SHIFT;
		}
	}
}
