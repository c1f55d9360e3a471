#include "fleet/labels.h"

#include "profile/waits.h"
#include <string.h>

#define MAX_KEY_LENGTH 64
#define UNIT_SUFFIX ".service"

/* The rules of Prometheus, which Pyroscope keeps to. Two underscores start its own keys. */
static bool check_key(const char *key, GError **error)
{
	size_t length = strlen(key);
	return (length && length <= MAX_KEY_LENGTH && !g_ascii_isdigit(*key) &&
		!g_str_has_prefix(key, "__") &&
		strspn(key, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_") == length) ||
	       error_set(
		       error, 0,
		       "cannot use the label '%.80s': a key is up to %d letters, digits and _, and starts with no digit and no __",
		       key, MAX_KEY_LENGTH);
}

bool label_filter_init(struct label_filter *filter, const char *text, GError **error)
{
	size_t length = strcspn(text, "=");
	bool is_negated = length && text[length - 1] == '!';
	*filter = (struct label_filter){ g_strndup(text, length - is_negated), text + length + 1,
					 is_negated };
	if (!text[length])
		return error_set(
			error, 0,
			"cannot use the label '%.80s': expected KEY=VALUE, as in version=1.4",
			text);
	return check_key(filter->key, error) &&
	       (strlen(filter->glob) <= LABELS_MAX_VALUE_LENGTH ||
		error_set(error, 0, "cannot use the label %s: its value is over %d bytes",
			  filter->key, LABELS_MAX_VALUE_LENGTH));
}

void label_filter_deinit(struct label_filter *filter)
{
	g_clear_pointer(&filter->key, g_free);
}

bool labels_check(char *const *pairs, GError **error)
{
	for (size_t i = 0; pairs && pairs[i]; i++) {
		SCOPED(label_filter) label;
		if (!label_filter_init(&label, pairs[i], error))
			return false;
		if (label.is_negated)
			return error_set(error, 0,
					 "cannot give the label %s with !=; use =", label.key);
		if (i == LABELS_MAX_GIVEN)
			return error_set(error, 0, "cannot give more than %d labels",
					 LABELS_MAX_GIVEN);
	}
	return true;
}

static int compare_keys(const void *left, const void *right, void *unused)
{
	return strcmp(right, left);
}

static GTree *map_new(void)
{
	return g_tree_new_full(compare_keys, NULL, g_free, g_free);
}

static void map_put(GTree *map, const char *key, const char *value)
{
	g_tree_replace(map, g_strdup(key), g_strndup(value ?: "", LABELS_MAX_VALUE_LENGTH));
}

/* The list is sorted by key, so that equal sets are the same row. */
static uint32_t map_intern(GTree *map, struct profile *profile, bool keeps_empty)
{
	uint32_t set = 0;
	for (GTreeNode *node = g_tree_node_first(map); node; node = g_tree_node_next(node)) {
		struct label label = { g_tree_node_key(node), g_tree_node_value(node), set, 0 };
		if (keeps_empty || *label.value)
			set = profile_add_label(profile, label);
	}
	return set;
}

uint32_t labels_of_run(struct profile *profile, uint32_t run, char *const *given)
{
	g_autoptr(GTree) map = map_new();
	const struct run *row = profile_run(profile, run);
	map_put(map, LABEL_HOST, *row->host ? row->host : g_get_host_name());
	map_put(map, "engine", row->engine);
	map_put(map, "tag", profile_find_setting(profile, run, "tag"));
	/* Labels are part of a run's identity, so one that was pushed without this must stay so. */
	const char *machine = profile_find_setting(profile, run, MACHINE_SETTING);
	if (machine)
		map_put(map, LABEL_ARCH, machine);
	table_for_each(id, &profile->tables[PROFILE_SETTINGS]) {
		const struct setting *setting = profile_setting(profile, id);
		if (setting->run != run || !g_str_has_prefix(setting->name, SERIES_LABEL_PREFIX))
			continue;
		const char *key = setting->name + strlen(SERIES_LABEL_PREFIX);
		if (check_key(key, NULL))
			map_put(map, key, setting->value);
	}
	for (; given && *given; given++) {
		g_auto(GStrv) parts = g_strsplit(*given, "=", 2);
		map_put(map, parts[0], parts[1]);
	}
	return map_intern(map, profile, true);
}

/* The innermost systemd service on a cgroup's path, or NULL. A user's session is none. */
static char *unit_of(const char *cgroup)
{
	g_auto(GStrv) parts = g_strsplit(cgroup, "/", -1);
	for (size_t i = g_strv_length(parts); i--;) {
		if (g_str_has_suffix(parts[i], UNIT_SUFFIX) && !g_str_has_prefix(parts[i], "user@"))
			return g_strndup(parts[i], strlen(parts[i]) - strlen(UNIT_SUFFIX));
	}
	return NULL;
}

uint32_t labels_of_process(struct profile *profile, uint32_t run_labels, uint32_t process,
			   uint32_t first_process)
{
	const char *cgroup = profile_find_label(profile, profile_process(profile, process)->labels,
						LABEL_CGROUP);
	/* Only a recording of the machine tells cgroups. Any other is of one command. */
	const char *name = profile_process(profile, cgroup ? process : first_process)->name;
	g_autofree char *service = cgroup ? unit_of(cgroup) : NULL;
	if (!service) /* Kernel threads are named as in kworker/3:1. */
		service = g_strndup(name, strcspn(name, "/"));

	g_autoptr(GTree) map = map_new();
	map_put(map, LABEL_CGROUP, cgroup);
	map_put(map, LABEL_SERVICE, service);
	for (const struct label *label; run_labels; run_labels = label->next) {
		label = profile_label(profile, run_labels);
		map_put(map, label->name, label->value);
	}
	return map_intern(map, profile, false);
}

uint32_t labels_of_sample(const struct profile *profile, uint32_t labels)
{
	/* The recorder puts them first. */
	for (const struct label *label; labels; labels = label->next) {
		label = profile_label(profile, labels);
		if (!g_str_equal(label->name, WAIT_WAITER_LABEL) &&
		    !(g_str_equal(label->name, WAIT_FUTEX_LABEL) &&
		      g_str_has_prefix(label->value, "0x")))
			break;
	}
	return labels;
}
