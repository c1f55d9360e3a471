#include "fleet/division.h"

#include <string.h>

#include "fleet/labels.h"
#include "fleet/survey.h"

static const char *skip_prefix(const char *text, const char *prefix)
{
	return g_str_has_prefix(text, prefix) ? text + strlen(prefix) : NULL;
}

/* A store's sum has many hosts in one run. Its processes have the label that it was read by. */
static bool is_sum(const struct profile *profile, uint32_t run)
{
	return profile_find_setting(profile, run, SURVEY_HOSTS_SETTING);
}

/* By process: the labels that a push would give it, but no host that is only a guess. */
static uint32_t *find_labels(struct profile *profile)
{
	uint32_t run_count = profile_count(profile, PROFILE_RUNS);
	g_autofree uint32_t *of_runs = g_new0(uint32_t, run_count);
	g_autofree uint32_t *firsts = g_new0(uint32_t, run_count);
	uint32_t *labels = g_new0(uint32_t, profile_count(profile, PROFILE_PROCESSES));
	table_for_each(id, &profile->tables[PROFILE_PROCESSES]) {
		uint32_t run = profile_process(profile, id)->run;
		if (!firsts[run]) {
			char *no_host[] = { LABEL_HOST "=", NULL };
			firsts[run] = id;
			of_runs[run] = labels_of_run(
				profile, run, *profile_run(profile, run)->host ? NULL : no_host);
			of_runs[run] = is_sum(profile, run) ? 0 : of_runs[run];
		}
		if (of_runs[run])
			labels[id] = labels_of_process(profile, of_runs[run], id, firsts[run]);
	}
	return labels;
}

bool division_apply(struct profile *profile, const char *key)
{
	g_autofree char *name = g_strconcat(SERIES_LABEL_PREFIX, key, NULL);
	g_autofree uint32_t *labels = find_labels(profile);
	bool is_known = false;
	table_for_each(id, &profile->tables[PROFILE_PROCESSES]) {
		struct process *process = table_row(&profile->tables[PROFILE_PROCESSES], id);
		const char *value = profile_find_label(profile, process->labels, name)
					    ?: profile_find_label(profile, labels[id], key);
		is_known |= value && *value;
		process->labels = profile_add_label(
			profile, (struct label){ name, value, .next = process->labels });
	}
	profile->row_label = profile_string(profile, key);
	return is_known;
}

static void add_keys(GTree *keys, const struct profile *profile, uint32_t labels,
		     const char *prefix)
{
	for (const struct label *label; labels; labels = label->next) {
		label = profile_label(profile, labels);
		const char *key = skip_prefix(label->name, prefix);
		if (key && *label->value)
			g_tree_insert(keys, (char *)key, NULL);
	}
}

char *division_list_keys(struct profile *profile)
{
	g_autoptr(GTree) keys = g_tree_new((GCompareFunc)strcmp);
	g_autofree uint32_t *labels = find_labels(profile);
	table_for_each(id, &profile->tables[PROFILE_PROCESSES]) {
		add_keys(keys, profile, labels[id], "");
		add_keys(keys, profile, profile_process(profile, id)->labels, SERIES_LABEL_PREFIX);
	}
	table_for_each(id, &profile->tables[PROFILE_SETTINGS]) {
		const char *key =
			skip_prefix(profile_setting(profile, id)->name, SURVEY_LABEL_PREFIX);
		if (key)
			g_tree_insert(keys, (char *)key, NULL);
	}
	GString *list = g_string_new(NULL);
	for (GTreeNode *node = g_tree_node_first(keys); node; node = g_tree_node_next(node))
		g_string_append_printf(list, "%s%s", list->len ? ", " : "",
				       (char *)g_tree_node_key(node));
	return g_string_free(list, false);
}
