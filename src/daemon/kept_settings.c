#include "daemon/kept_settings.h"

#include <errno.h>
#include <string.h>

#define REASON "a line break, or a # after a space"

bool kept_settings_read(struct settings *settings, const char *folder, GError **error)
{
	g_autofree char *path = g_build_filename(folder, KEPT_SETTINGS_FILE, NULL);
	return !g_file_test(path, G_FILE_TEST_EXISTS) || settings_read(settings, path, error);
}

static bool fits_a_line(const char *value)
{
	for (const char *mark = value; (mark = strchr(mark, '#')); mark++) {
		if (mark > value && g_ascii_isspace(mark[-1]))
			return false;
	}
	return !strpbrk(value, "\r\n");
}

bool kept_settings_check(const struct settings *settings, GError **error)
{
	for (enum setting_key key = 0; key < KEY_COUNT; key++) {
		for (char **value = settings->values[key]; value && *value; value++) {
			if (!fits_a_line(*value))
				return error_set(error, 0, "cannot keep a setting with " REASON);
		}
	}
	return true;
}

static void append_setting(GString *text, enum setting_key key, const char *value)
{
	const char *name = settings_keys[key].name;
	if (fits_a_line(value))
		g_string_append_printf(text, "%s = \"%s\"\n", name, value);
	else
		g_string_append_printf(text, "%sthe last %s had " REASON "\n",
				       key == KEY_CGROUP || key == KEY_IMAGE ? "" : "# ", name);
}

bool kept_settings_write(const struct settings *settings, const char *folder, GError **error)
{
	g_autoptr(GString) text = g_string_new(
		"# The daemon's last settings, for the control panel of tally view.\n");
	for (enum setting_key key = 0; key < KEY_COUNT; key++) {
		for (char **value = settings->values[key]; key != KEY_OUTPUT && value && *value;
		     value++)
			append_setting(text, key, *value);
	}
	if (g_mkdir_with_parents(folder, 0700))
		return error_set(error, errno, "cannot make %s: %s", folder, g_strerror(errno));
	g_autofree char *path = g_build_filename(folder, KEPT_SETTINGS_FILE, NULL);
	return g_file_set_contents_full(path, text->str, (ssize_t)text->len,
					G_FILE_SET_CONTENTS_CONSISTENT, 0600, error);
}
