/* A store that files are pushed to. Errors have the codes of failure.h. */
#pragma once

#include "fleet/failure.h"
#include "fleet/sums.h"

struct destination;

/* Checks the URL, and connects to nothing yet. A push ends soon after `*cancelled` is set. */
struct destination *destination_new(const char *url, const int *cancelled, GError **error);
void destination_free(struct destination *destination);
AUTO_DEFINE(destination)

/* Fit for messages. */
const char *destination_name(const struct destination *destination);

/* A file, read and summed. */
struct parcel {
	struct profile *profile;
	struct sums *sums;
	size_t sent; /* grows with each part that the store takes, and had not already */
};

struct parcel_options {
	char **labels; /* they have passed labels_check() */
	bool with_arguments;
};

struct parcel *parcel_new(const struct destination *destination, const char *path,
			  const struct parcel_options *options, GError **error);
void parcel_free(struct parcel *parcel);
AUTO_DEFINE(parcel)

/* One attempt. After a failure the next goes to another server, with the credentials read anew. */
bool destination_send(struct destination *destination, struct parcel *parcel, GError **error);

/* Closes an idle connection, which would hold one of a server's threads. */
void destination_hang_up(struct destination *destination);

bool destination_create_tables(struct destination *destination, GError **error);

/* The microseconds to wait after `failures` in a row: doubling, spread out, and up to `longest`. */
int64_t destination_back_off(const struct destination *destination, unsigned failures,
			     int64_t longest);
