#include "viewer/control.h"

#include <errno.h>

#include "daemon/client.h"
#include "daemon/kept_settings.h"
#include "events/trial.h"

#define OWN_PROGRAM "/proc/self/exe"
#define MESSAGE_PREFIX "tally: "

/* Nothing that makes the daemon write, read or send anywhere else. */
static const enum setting_key panel_keys[] = {
	KEY_EVENT, KEY_FREQUENCY, KEY_CGROUP, KEY_PGRP, KEY_CPU, KEY_IMAGE,
};

static json_t *list_values(const struct settings *settings, enum setting_key key)
{
	json_t *list = json_array();
	for (char **value = settings->values[key]; value && *value; value++)
		json_array_append_new(list, json_text(*value));
	if (!json_array_size(list) && settings_keys[key].usual)
		json_array_append_new(list, json_text(settings_keys[key].usual));
	return list;
}

/* The panel offers the common events that work here, and takes any other by its name. */
static json_t *list_events(void)
{
	static json_t *events;
	if (events)
		return events;
	events = json_array();
	SCOPED(catalog) catalog;
	catalog_init(&catalog);
	for (size_t i = 0; i < catalog.entries->len; i++) {
		const struct catalog_entry *entry =
			&g_array_index(catalog.entries, struct catalog_entry, i);
		if ((entry->kind == EVENT_KIND_SOFTWARE || entry->kind == EVENT_KIND_HARDWARE) &&
		    trial_can_sample(entry))
			json_array_append_new(
				events, json_pack("{soso}", "name", json_text(entry->name),
						  "description", json_text(entry->description)));
	}
	return events;
}

json_t *control_describe(const char *folder)
{
	g_autoptr(GError) error = NULL;
	json_t *status = client_ask_status(folder, &error);
	if (error && error->code == ESRCH)
		g_clear_error(&error);
	SCOPED(settings) kept = { 0 };
	if (!status && !error)
		kept_settings_read(&kept, folder, &error);

	json_t *settings = json_object();
	for (size_t i = 0; i < G_N_ELEMENTS(panel_keys); i++) {
		const char *name = settings_keys[panel_keys[i]].name;
		json_t *own = json_object_get(json_object_get(status, "settings"), name);
		json_object_set_new(settings, name,
				    !own		 ? list_values(&kept, panel_keys[i])
				    : json_is_array(own) ? json_incref(own)
							 : json_pack("[O]", own));
	}
	return json_pack("{sosOsoso*so*}", "folder", json_text(folder), "events", list_events(),
			 "settings", settings, "status", status, "trouble",
			 error ? json_text(error->message) : NULL);
}

/* A setting that is left out would widen what is recorded, so each must be there. */
static bool understand(struct settings *settings, const json_t *object, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(panel_keys); i++) {
		const char *name = settings_keys[panel_keys[i]].name;
		const json_t *list = json_object_get(object, name);
		if (!json_is_array(list))
			return error_set(error, 0, "the settings lack the list %s", name);
		if (panel_keys[i] == KEY_EVENT && !json_array_size(list))
			return error_set(error, 0, "choose at least one event");
		if (!settings_put(settings, panel_keys[i], "", error))
			return false;
		for (size_t j = 0; j < json_array_size(list); j++) {
			const char *value = json_string_value(json_array_get(list, j));
			if (!value || !*value || strpbrk(value, "\r\n"))
				return error_set(error, 0, "each %s must be one line of text",
						 name);
			if (!settings_put(settings, panel_keys[i], value, error))
				return false;
		}
	}
	return json_object_size(object) == G_N_ELEMENTS(panel_keys) ||
	       error_set(error, 0, "the panel sets only events, the frequency and filters");
}

/* It is no failure that no daemon runs: then `is_running` becomes false. */
static bool tell(const char *folder, const char *verb, const char *argument, bool *is_running,
		 GError **error)
{
	g_autoptr(GError) cause = NULL;
	g_autofree char *reply = client_ask(folder, verb, argument, &cause);
	*is_running = reply;
	if (reply || cause->code == ESRCH)
		return true;
	g_propagate_error(error, g_steal_pointer(&cause));
	return false;
}

static bool apply(const char *folder, const json_t *object, bool *is_running, GError **error)
{
	SCOPED(settings) settings = { 0 };
	SCOPED(settings) kept = { 0 };
	/* What cannot be read may be a filter, so it is not overwritten. */
	if (!understand(&settings, object, error) || !kept_settings_read(&kept, folder, error) ||
	    !understand(&kept, object, error))
		return false;
	g_autofree char *words = settings_quote(&settings);
	if (!kept_settings_check(&settings, error) ||
	    !tell(folder, "set", words, is_running, error))
		return false;
	/* A daemon that runs has tried and kept them itself. */
	return *is_running ||
	       (settings_try(&kept, error) && kept_settings_write(&kept, folder, error));
}

static bool launch(const char *folder, GError **error)
{
	g_autofree char *config = g_build_filename(folder, KEPT_SETTINGS_FILE, NULL);
	const char *command[] = { OWN_PROGRAM,	  "tally",    "daemon",
				  "--background", "--output", folder,
				  "--config",	  config,     NULL };
	g_autofree char *messages = NULL;
	int status;
	if (!g_spawn_sync(NULL, (char **)command, NULL, G_SPAWN_FILE_AND_ARGV_ZERO, NULL, NULL,
			  NULL, &messages, &status, error))
		return false;
	const char *last = g_strrstr(g_strchomp(messages), MESSAGE_PREFIX);
	return !status ||
	       error_set(error, 0, "%s",
			 last ? last + strlen(MESSAGE_PREFIX) : "the daemon did not start");
}

bool control_obey(const char *folder, const char *order, GError **error)
{
	g_autoptr(json_t) object = json_loads(order, 0, NULL);
	const char *action = json_string_value(json_object_get(object, "action")) ?: "";
	const json_t *settings = json_object_get(object, "settings");
	bool is_running;
	if (g_str_equal(action, "stop") || g_str_equal(action, "shutdown"))
		return tell(folder, action, "", &is_running, error);
	if (g_str_equal(action, "set"))
		return apply(folder, settings, &is_running, error);
	if (g_str_equal(action, "start"))
		return apply(folder, settings, &is_running, error) &&
		       (is_running ? tell(folder, action, "", &is_running, error)
				   : launch(folder, error));
	return error_set(error, 0, "expected JSON whose action is start, stop, shutdown or set");
}
