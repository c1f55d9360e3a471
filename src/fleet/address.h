/* The URL of a store: KIND+http[s]://HOST[:PORT][,HOST[:PORT]...][/PATH][?NAME=VALUE&...]. */
#pragma once

#include <stdint.h>

#include "os/cleanup.h"
#include "os/error.h"

enum address_kind {
	ADDRESS_CLICKHOUSE,
	ADDRESS_PYROSCOPE,
};

enum address_use {
	ADDRESS_TO_PUSH = 1 << 0,
	ADDRESS_TO_READ = 1 << 1,
};

/* Text that was not given is NULL. */
struct address {
	enum address_kind kind;
	char *name;	/* for messages: the URL up to its parameters */
	char **servers; /* each "http://host:port/path", with no slash at the end */
	char *database;
	char *cluster;
	char *tenant;
	char *credentials_file;
	char *ca_file;
	char *since;
	char *until;
	GPtrArray *labels; /* of filters, as text */
	int64_t timeout;   /* microseconds, as is the next */
	int64_t max_age;
};

/* Whether an operand is meant as a URL, even a wrong one, and not as a file. */
bool address_is_url(const char *text);

/* The error repeats no part of `url`, which might hold a password. */
struct address *address_parse(const char *url, enum address_use use, GError **error);
void address_free(struct address *address);
AUTO_DEFINE(address)
