/*
 * The gaps of a part of a ClickHouse store. The servers sum those that are alike, so the reply is
 * small for any number of hosts. Downtime is not stored: it is the time between a host's files, and
 * so shrinks when a late file arrives.
 */
#pragma once

#include "fleet/scope.h"

/* `profile` has its runs and processes. */
bool fetch_gaps(const struct clickhouse *store, const struct scope *scope, struct profile *profile,
		GError **error);
