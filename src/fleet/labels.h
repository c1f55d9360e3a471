/* The labels that costs carry into a store, and by which they are chosen there. */
#pragma once

#include "profile/series_files.h"

#define LABEL_HOST "host"
#define LABEL_ARCH "arch"
#define LABEL_SERVICE "service"
#define LABEL_CGROUP "cgroup"

/* With those that are added, they stay within the 30 that Pyroscope allows. */
#define LABELS_MAX_GIVEN 20
#define LABELS_MAX_VALUE_LENGTH 1024

/* Checks a list of KEY=VALUE that ends in NULL, or is NULL. */
bool labels_check(char *const *pairs, GError **error);

/* KEY=GLOB or KEY!=GLOB. */
struct label_filter {
	char *key;
	const char *glob; /* points into the text */
	bool is_negated;
};

bool label_filter_init(struct label_filter *filter, const char *text, GError **error);
void label_filter_deinit(struct label_filter *filter);

/*
 * A run's labels as a set in the profile: its host, machine, engine and tag, then those in the
 * file, then `given`. A later one replaces an earlier, and an empty value stands for none.
 */
uint32_t labels_of_run(struct profile *profile, uint32_t run, char *const *given);

/* Those, with the process's cgroup and service unless they are there, and without empty ones. */
uint32_t labels_of_process(struct profile *profile, uint32_t run_labels, uint32_t process,
			   uint32_t first_process);

/* Without what means something only in one process: a waiter's id, and a futex's address. */
uint32_t labels_of_sample(const struct profile *profile, uint32_t labels);
