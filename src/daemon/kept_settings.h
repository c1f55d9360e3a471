/*
 * The settings that a folder's daemon had last, as a config file in that folder. The viewer's panel
 * shows them while no daemon runs and starts the next one with them, so a filter is never lost.
 */
#pragma once

#include "daemon/settings.h"

#define KEPT_SETTINGS_FILE "panel.conf"

/* A folder without the file has no settings. */
bool kept_settings_read(struct settings *settings, const char *folder, GError **error);

/* A filter that no line can hold makes a file that cannot be read, and not one that has no filter.
 */
bool kept_settings_write(const struct settings *settings, const char *folder, GError **error);

/* Fails for settings that would not be read back as they are. */
bool kept_settings_check(const struct settings *settings, GError **error);
