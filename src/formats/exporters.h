/* The writers of foreign formats, as struct exporter calls them. */
#pragma once

#include <stdio.h>

#include "query/query.h"

bool callgrind_export(struct query *query, FILE *out, GError **error);
bool firefox_export(struct query *query, FILE *out, GError **error);
bool igprof_export(struct query *query, FILE *out, GError **error);
bool pprof_export(struct query *query, FILE *out, GError **error);
bool speedscope_export(struct query *query, FILE *out, GError **error);
bool sqlite_export(struct query *query, FILE *out, GError **error);
bool svg_export(struct query *query, FILE *out, GError **error);
bool tally_export(struct query *query, FILE *out, GError **error);

/* Fails if the query's metric is a maximum, which the readers of `format` would add up. */
bool export_check_additive(const struct query *query, const char *format, GError **error);

/* Fails with the message for a negative cost, which `format` cannot show. */
bool export_refuse_negative(const struct query *query, const char *format, GError **error);

/* What was profiled, in printable text that the caller frees. */
char *export_title(const struct query *query);
