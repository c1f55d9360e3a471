/* What a count simulates and fixes: the defaults, the checks, and what the profile says of it. */
#pragma once

#include "injected/translator/settings.h"
#include "recording/recording.h"

/* Nothing is switched on, and the caches have the same geometry on every machine. */
/* Gives `tally count --reproducible` a seed where other users cannot see it. */
#define COUNT_SEED_VARIABLE "TALLY_SEED"

struct count_settings count_settings_default(void);

/* Fixed random numbers then follow from `seed`, which may be any text. */
void count_settings_set_seed(struct count_settings *settings, const char *seed);

/* Reads "SIZE,WAYS,LINE", as given to --I1, --D1 or --LL. Does nothing if `text` is NULL. */
bool count_settings_parse_cache(struct count_settings *settings, enum cache_level level,
				const char *text, GError **error);

/* Fails if this machine cannot do what is asked. */
bool count_settings_check(const struct count_settings *settings, GError **error);

/* Says what the models leave out for a program with several threads, if anything. */
bool count_settings_note_threads(const struct count_settings *settings,
				 struct recording *recording);

void count_settings_describe(const struct count_settings *settings, struct recording *recording);
