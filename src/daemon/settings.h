/* A daemon's settings. Flags, the config file and `tally ctl set` all use the same keys. */
#pragma once

#include "record/sampler.h"

#define DAEMON_DEFAULT_FOLDER "/var/lib/tally"

enum setting_key {
	KEY_OUTPUT,
	KEY_EVENT,
	KEY_FREQUENCY,
	KEY_CGROUP,
	KEY_PGRP,
	KEY_CPU,
	KEY_IMAGE,
	KEY_TAG,
	KEY_VMLINUX,
	KEY_DEBUG_DIR,
	KEY_BUFFER_SIZE,
	KEY_ROTATE,
	KEY_MAX_AGE,
	KEY_MAX_SIZE,
	KEY_TO,
	KEY_LABEL,
	KEY_WITH_ARGUMENTS,
	KEY_COUNT
};

extern const struct key_description {
	const char *name;
	char letter;
	const char *value_name;
	const char *help;
	const char *usual; /* or NULL */
	bool is_list;
	bool is_switch; /* "yes" or "no"; as an option it needs no value */
} settings_keys[KEY_COUNT];

/* As text. Start with `SCOPED(settings) settings = { 0 }`. */
struct settings {
	char **values[KEY_COUNT]; /* NULL if not given; empty to go back to the default */
};

void settings_deinit(struct settings *settings);

/* Adds to a list or replaces a value, after checking its form. Paths become absolute. */
bool settings_put(struct settings *settings, enum setting_key key, const char *value,
		  GError **error);

/* The same for each "KEY=VALUE" or "--KEY VALUE" in a list that ends in NULL. */
bool settings_put_words(struct settings *settings, char *const *words, GError **error);

/* Lines of "KEY = VALUE". `name` is for messages. */
bool settings_parse(struct settings *settings, const char *text, size_t size, const char *name,
		    GError **error);
bool settings_read(struct settings *settings, const char *path, GError **error);

/* Takes each key that `changes` has from there. */
void settings_override(struct settings *settings, const struct settings *changes);

/* The value or the default; may be NULL. */
const char *settings_get(const struct settings *settings, enum setting_key key);

bool settings_is_on(const struct settings *settings, enum setting_key key);

/* "KEY=VALUE" for all that are given, as words for a shell. */
char *settings_quote(const struct settings *settings);

/* Fails for events, a rate or filters that a daemon would refuse here. It records nothing. */
bool settings_try(const struct settings *settings, GError **error);

/* What settings mean. It points into them. */
struct plan {
	struct sampler_options sampler;
	char **debug_folders;
	const char *tag;
	char **labels;
	int64_t rotation; /* nanoseconds, as is the next */
	int64_t max_age;
	int64_t max_size;
};

bool plan_init(struct plan *plan, const struct settings *settings, GError **error);
void plan_deinit(struct plan *plan);
