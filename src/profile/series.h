/*
 * Joins recordings that continue each other, such as a daemon's files, into one run: times count
 * from the start of the first, and a process that lives through several is one process. The
 * time that none of them covers becomes downtime.
 */
#pragma once

#include "profile/profile.h"

/* Runs with the same value of this setting were recorded alike, and can be joined. */
#define SERIES_SETTING "series"

/* That value for a profile of one run, or NULL. */
const char *series_of(const struct profile *profile);

/* Whether `next` is of the same series and host, and began no earlier. */
bool series_continues(const struct profile *profile, const struct profile *next);

struct series;

/* `first` stays the caller's, and receives the others. */
struct series *series_new(struct profile *first);
void series_free(struct series *series);
AUTO_DEFINE(series)

bool series_add(struct series *series, struct profile *next, GError **error);
