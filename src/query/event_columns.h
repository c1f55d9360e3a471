/* The other events of a recording, beside the rows of a flat report. */
#pragma once

#include "query/ratios.h"
#include "query/rows.h"

#define EVENT_COLUMNS_MAX 20

struct column_cost {
	int64_t self;
	int64_t total;
};

/* The first is the report's own metric. */
struct event_columns {
	size_t count;
	const char *names[EVENT_COLUMNS_MAX];
	const char *units[EVENT_COLUMNS_MAX];
	int64_t totals[EVENT_COLUMNS_MAX];
	GArray *costs[EVENT_COLUMNS_MAX]; /* of struct column_cost, by the report's group */
};

enum event_choice {
	EVENTS_NONE,
	EVENTS_BUT_WAITS,
	EVENTS_ALL,
};

/* NULL unless the profile has several events. Adds a row for what has a cost only in the others. */
struct event_columns *event_columns_new(struct query *query, struct rows *rows,
					enum event_choice choice);
void event_columns_free(struct event_columns *columns);
AUTO_DEFINE(event_columns)

struct column_cost event_columns_get(const struct event_columns *columns, size_t column,
				     uint32_t group);

/* Keeps the rows that have the largest share of any column, the largest first. */
void event_columns_choose_rows(const struct event_columns *columns, struct rows *rows,
			       size_t count);
