#include "daemon/settings.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "fleet/address.h"
#include "fleet/labels.h"
#include "os/clock.h"
#include "text/quantity.h"

#define MAX_FILE_SIZE (1 << 20)
#define MAX_VALUES 256
#define MIN_SIZE (64 << 10)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

const struct key_description settings_keys[KEY_COUNT] = {
	[KEY_OUTPUT] = { "output", 'o', "DIR", "Keep the files in DIR",
			 .usual = DAEMON_DEFAULT_FOLDER },
	[KEY_EVENT] = { "event", 'e', "EVENT", "Sample this event; may be repeated", "cpu-clock",
			true },
	[KEY_FREQUENCY] = { "frequency", 'F', "HZ", "Take HZ samples a second on each busy CPU",
			    .usual = "49" },
	[KEY_CGROUP] = { "cgroup", 0, "DIR", .help = "Only this cgroup and those below it" },
	[KEY_PGRP] = { "pgrp", 0, "ID", .help = "Only this process group" },
	[KEY_CPU] = { "cpu", 'C', "LIST", .help = "Only these CPUs, such as 0,4-7" },
	[KEY_IMAGE] = { "image", 0, "PATH",
			"Only processes that run this program or library; may be repeated",
			.is_list = true },
	[KEY_TAG] = { "tag", 0, "TEXT",
		      .help = "Store TEXT in each file, such as a release's name" },
	[KEY_VMLINUX] = { "vmlinux", 0, "FILE",
			  .help = "Take the kernel's source lines and code from FILE" },
	[KEY_DEBUG_DIR] = { "debug-dir", 0, "DIR", "Look for separate debug files in DIR too",
			    .is_list = true },
	[KEY_BUFFER_SIZE] = { "buffer-size", 0, "SIZE",
			      .help = "Hold this much of samples that are not read yet" },
	[KEY_ROTATE] = { "rotate", 0, "TIME", "Start a new file this often", .usual = "10m" },
	[KEY_MAX_AGE] = { "max-age", 0, "TIME", "Delete files that are older; 0 for never",
			  .usual = "7d" },
	[KEY_MAX_SIZE] = { "max-size", 0, "SIZE",
			   "Delete the oldest files beyond this total; 0 for never",
			   .usual = "1G" },
	[KEY_TO] = { "to", 0, "URL", .help = "Push each finished file there; see tally push" },
	[KEY_LABEL] = { "label", 0, "KEY=VALUE",
			"Give this label to what is pushed; may be repeated", .is_list = true },
	[KEY_WITH_ARGUMENTS] = { .name = "with-arguments",
				 .value_name = "YES|NO",
				 .help = "Push commands with their arguments, not their programs alone",
				 .is_switch = true },
};

void settings_deinit(struct settings *settings)
{
	for (size_t key = 0; key < KEY_COUNT; key++)
		g_clear_pointer(&settings->values[key], g_strfreev);
}

static bool is_path(enum setting_key key, const char *value)
{
	if (key == KEY_IMAGE)
		return *value != '*' && strchr(value, '/');
	if (key == KEY_CGROUP)
		return g_file_test(value, G_FILE_TEST_IS_DIR);
	return key == KEY_OUTPUT || key == KEY_VMLINUX || key == KEY_DEBUG_DIR;
}

static bool parse_number(const char *text, int maximum, int *number)
{
	guint64 value = 0;
	bool is_sound = g_ascii_string_to_unsigned(text, 10, 1, maximum, &value, NULL);
	*number = (int)value;
	return is_sound;
}

static bool parse_time(const char *text, int64_t *time)
{
	bool is_sound = quantity_parse_duration(text, time);
	*time *= NS_PER_US;
	return is_sound;
}

static bool understand(struct plan *plan, enum setting_key key, const char *text, GError **error)
{
	struct sampler_options *sampler = &plan->sampler;
	const char *expected = NULL;
	switch (key) {
	case KEY_EVENT:
		return event_specs_parse(sampler->events, text, error);
	case KEY_BUFFER_SIZE:
		return sampler_parse_buffer_size(text, &sampler->buffer_size, error);
	case KEY_CPU: {
		g_autofree bool *cpus = targets_parse_cpus(text, error);
		return cpus;
	}
	case KEY_TO: {
		AUTO(address) address = address_parse(text, ADDRESS_TO_PUSH, error);
		return address;
	}
	case KEY_LABEL:
		return labels_check((char *[]){ (char *)text, NULL }, error);
	case KEY_WITH_ARGUMENTS:
		expected = !g_ascii_strcasecmp(text, "yes") || !g_ascii_strcasecmp(text, "no")
				   ? NULL
				   : "yes or no";
		break;
	case KEY_FREQUENCY:
		expected = parse_number(text, SAMPLER_MAX_FREQUENCY, &sampler->frequency)
				   ? NULL
				   : "a number from 1 to " G_STRINGIFY(SAMPLER_MAX_FREQUENCY);
		break;
	case KEY_PGRP:
		expected = parse_number(text, INT_MAX, &sampler->targets.filter.process_group)
				   ? NULL
				   : "the number of a process group";
		break;
	case KEY_ROTATE:
		expected = parse_time(text, &plan->rotation) && plan->rotation >= NS_PER_SECOND
				   ? NULL
				   : "a time from 1s up, such as 10m";
		break;
	case KEY_MAX_AGE:
		expected = parse_time(text, &plan->max_age) ? NULL : "a time such as 12h or 7d";
		break;
	case KEY_MAX_SIZE:
		expected = quantity_parse_size(text, &plan->max_size) &&
					   (!plan->max_size || plan->max_size >= MIN_SIZE)
				   ? NULL
				   : "a size from 64K up, such as 500M";
		break;
	default:
		break;
	}
	return !expected || error_set(error, 0, "cannot use %s %s: expected %s",
				      settings_keys[key].name, text, expected);
}

bool settings_put(struct settings *settings, enum setting_key key, const char *value,
		  GError **error)
{
	SCOPED(plan) trial = { .sampler.events = event_specs_new() };
	if (*value && !understand(&trial, key, value, error))
		return false;
	char **old = settings->values[key];
	size_t kept = old && *value && settings_keys[key].is_list ? g_strv_length(old) : 0;
	size_t most = key == KEY_LABEL ? LABELS_MAX_GIVEN : MAX_VALUES;
	if (kept == most)
		return error_set(error, 0, "cannot use more than %zu values for %s", most,
				 settings_keys[key].name);
	char **values = settings->values[key] = g_new0(char *, kept + 2);
	for (size_t i = 0; i < kept; i++)
		values[i] = g_strdup(old[i]);
	if (*value)
		values[kept] = is_path(key, value) ? g_canonicalize_filename(value, NULL)
						   : g_strdup(value);
	g_strfreev(old);
	return true;
}

static bool put_named(struct settings *settings, const char *name, const char *value,
		      GError **error)
{
	g_autoptr(GString) known = g_string_new(NULL);
	for (size_t key = 0; key < KEY_COUNT; key++) {
		const struct key_description *description = &settings_keys[key];
		if (g_str_equal(name, description->name) ||
		    (*name && *name == description->letter && !name[1]))
			return value ? settings_put(settings, key, value, error)
				     : error_set(error, 0, "%s needs a value, as in %s=%s", name,
						 description->name, description->value_name);
		g_string_append_printf(known, "%s%s", key ? ", " : "", description->name);
	}
	return error_set(error, 0, "there is no setting %.80s; there are %s", name, known->str);
}

bool settings_put_words(struct settings *settings, char *const *words, GError **error)
{
	for (; *words; words++) {
		g_auto(GStrv) parts = g_strsplit(*words + strspn(*words, "-"), "=", 2);
		const char *value = parts[0] ? parts[1] : NULL;
		if (!value && **words == '-' && words[1])
			value = *++words;
		if (!put_named(settings, parts[0] ?: "", value, error))
			return false;
	}
	return true;
}

static bool parse_line(struct settings *settings, char *line, GError **error)
{
	for (char *mark = line; (mark = strchr(mark, '#')); mark++) {
		if (mark == line || g_ascii_isspace(mark[-1]))
			*mark-- = '\0';
	}
	if (!*g_strstrip(line))
		return true;
	char *value = line;
	char *name = strsep(&value, "=");
	if (!value)
		return error_set(error, 0, "expected KEY = VALUE, not %.80s", name);
	size_t length = strlen(g_strstrip(value));
	if (length >= 2 && strchr("'\"", *value) && value[length - 1] == *value) {
		value[length - 1] = '\0';
		value++;
	}
	return put_named(settings, g_strstrip(name), value, error);
}

bool settings_parse(struct settings *settings, const char *text, size_t size, const char *name,
		    GError **error)
{
	if (memchr(text, 0, size))
		return error_set(
			error, 0,
			"cannot read %s: it is binary, compressed or UTF-16; save it as UTF-8 text",
			name);
	g_autofree char *copy = g_strndup(text, size);
	char *rest = copy + (g_str_has_prefix(copy, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
	for (unsigned number = 1; rest; number++) {
		size_t length = strcspn(rest, "\r\n");
		char *line = rest;
		rest = line[length] ? line + length + 1 + g_str_has_prefix(line + length, "\r\n")
				    : NULL;
		line[length] = '\0';
		if (!parse_line(settings, line, error)) {
			g_prefix_error(error, "%s:%u: ", name, number);
			return false;
		}
	}
	return true;
}

bool settings_read(struct settings *settings, const char *path, GError **error)
{
	FILE *file = fopen(path, "re");
	g_autofree char *text = g_malloc(MAX_FILE_SIZE + 1);
	size_t size = file ? fread(text, 1, MAX_FILE_SIZE + 1, file) : 0;
	int cause = !file || ferror(file) ? errno : size > MAX_FILE_SIZE ? EFBIG : 0;
	if (file)
		fclose(file);
	return cause ? error_set(error, cause, "cannot read %s: %s", path,
				 cause == EFBIG ? "it is over the limit of 1 MiB"
						: g_strerror(cause))
		     : settings_parse(settings, text, size, path, error);
}

void settings_override(struct settings *settings, const struct settings *changes)
{
	for (size_t key = 0; key < KEY_COUNT; key++) {
		if (!changes->values[key])
			continue;
		g_strfreev(settings->values[key]);
		settings->values[key] = g_strdupv(changes->values[key]);
	}
}

static char **list_of(const struct settings *settings, enum setting_key key)
{
	return settings->values[key] && *settings->values[key] ? settings->values[key] : NULL;
}

const char *settings_get(const struct settings *settings, enum setting_key key)
{
	return list_of(settings, key) ? *settings->values[key] : settings_keys[key].usual;
}

bool settings_is_on(const struct settings *settings, enum setting_key key)
{
	return !g_ascii_strcasecmp(settings_get(settings, key) ?: "no", "yes");
}

char *settings_quote(const struct settings *settings)
{
	GString *words = g_string_new(NULL);
	for (size_t key = 0; key < KEY_COUNT; key++) {
		char **values = settings->values[key];
		for (size_t i = 0; values && (!i || (*values && values[i])); i++) {
			g_autofree char *quoted = g_shell_quote(values[i] ?: "");
			g_string_append_printf(words, "%s%s=%s", words->len ? " " : "",
					       settings_keys[key].name, quoted);
		}
	}
	return g_string_free(words, false);
}

/* A file is pushed when it ends, and judged by when it began. The push takes a while too. */
static bool check_rotation(const struct plan *plan, const struct settings *settings, GError **error)
{
	const char *url = settings_get(settings, KEY_TO);
	AUTO(address) address = url ? address_parse(url, ADDRESS_TO_PUSH, NULL) : NULL;
	if (!address || address->kind != ADDRESS_PYROSCOPE || !address->max_age ||
	    plan->rotation / NS_PER_US <= address->max_age - address->max_age / 60)
		return true;
	return error_set(
		error, 0,
		"cannot use rotate %s: Pyroscope takes no file that began over %.0f minutes ago; rotate sooner, or for a server that does, add ?max-age=TIME",
		settings_get(settings, KEY_ROTATE), (double)address->max_age / G_TIME_SPAN_MINUTE);
}

bool plan_init(struct plan *plan, const struct settings *settings, GError **error)
{
	struct machine_filter filter = { settings_get(settings, KEY_CGROUP), 0,
					 settings_get(settings, KEY_CPU),
					 list_of(settings, KEY_IMAGE) };
	*plan = (struct plan){
		.sampler = { .events = event_specs_new(),
			     .targets = { .is_machine = true, filter },
			     settings_get(settings, KEY_VMLINUX) },
		.debug_folders = list_of(settings, KEY_DEBUG_DIR),
		.tag = settings_get(settings, KEY_TAG),
		.labels = list_of(settings, KEY_LABEL),
	};
	plan->sampler.paces_software_events = list_of(settings, KEY_FREQUENCY);
	for (size_t key = 0; key < KEY_COUNT; key++) {
		char *usual[] = { (char *)settings_keys[key].usual, NULL };
		for (char **value = list_of(settings, key) ?: usual; *value; value++) {
			if (!understand(plan, key, *value, error))
				return false;
		}
	}
	return check_rotation(plan, settings, error);
}

bool settings_try(const struct settings *settings, GError **error)
{
	SCOPED(plan) plan;
	return plan_init(&plan, settings, error) && sampler_check(&plan.sampler, error);
}

void plan_deinit(struct plan *plan)
{
	g_clear_pointer(&plan->sampler.events, g_array_unref);
}
