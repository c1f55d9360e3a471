#include "formats/callgrind/events.h"

#define MAX_TERMS 1024

/* event: NAME [= FORMULA] [: LONG NAME] */
struct definition {
	const char *name;
	struct span formula;
	struct span long_name;
	size_t line;
};

/* One summand of a derived event. */
struct term {
	uint32_t derived;
	uint32_t source;
	int64_t factor;
};

void callgrind_events_init(struct callgrind_events *events)
{
	*events = (struct callgrind_events){
		.definitions = g_array_new(false, false, sizeof(struct definition)),
		.terms = g_array_new(false, false, sizeof(struct term)),
		.stale = true,
	};
}

void callgrind_events_deinit(struct callgrind_events *events)
{
	g_array_unref(events->definitions);
	g_array_unref(events->terms);
}

void callgrind_events_name(struct callgrind_events *events, struct import *import, struct span text)
{
	events->names = text;
	events->names_line = import->position;
	events->stale = true;
}

static struct definition *find_definition(struct callgrind_events *events, const char *name)
{
	for (size_t i = 0; i < events->definitions->len; i++) {
		struct definition *definition =
			&g_array_index(events->definitions, struct definition, i);
		if (definition->name == name)
			return definition;
	}
	return NULL;
}

bool callgrind_events_define(struct callgrind_events *events, struct import *import,
			     struct span text)
{
	struct span formula = span_split(&text, ':');
	struct definition definition = {
		.name = import_text(import, span_trim(span_split(&formula, '='))),
		.long_name = span_trim(text),
		.line = import->position,
	};
	definition.formula = span_trim(formula);
	if (!definition.name)
		return false;
	events->stale = true;
	struct definition *known = find_definition(events, definition.name);
	if (known)
		*known = definition;
	else
		g_array_append_val(events->definitions, definition);
	return events->definitions->len <= PROFILE_MAX_METRICS ||
	       import_fail(import, "there are more events than the limit of %d",
			   PROFILE_MAX_METRICS);
}

const char *callgrind_events_metric(const char *event)
{
	return g_str_equal(event, "Ir") ? "instructions" : event;
}

/* Reads the "NAME (UNIT)" or "NAME (UNIT, sampled)" that our exporter writes. */
static bool restore_metric(struct import *import, struct span text, struct metric *metric)
{
	const char *open = memrchr(text.start, '(', span_length(text));
	if (!open || !span_take_last(&text, ")"))
		return true;
	struct span unit = { open + 1, text.end };
	metric->sampled = span_take_last(&unit, ", sampled");
	metric->name = import_text(import, span_trim((struct span){ text.start, open }));
	metric->unit = metric->name ? import_text(import, unit) : NULL;
	return metric->unit;
}

static uint32_t add_metric(struct callgrind_events *events, struct import *import,
			   const char *event)
{
	struct metric metric = { .name = callgrind_events_metric(event), .unit = "count" };
	const struct definition *definition = find_definition(events, event);
	if (events->from_tally && definition &&
	    !restore_metric(import, definition->long_name, &metric))
		return 0;
	return import_metric(import, metric);
}

static bool resolve_columns(struct callgrind_events *events, struct import *import, bool *present)
{
	import->position = events->names_line;
	events->column_count = 0;
	for (struct span names = events->names; !span_empty(names);) {
		const char *event = import_text(import, span_word(&names));
		uint32_t metric = event ? add_metric(events, import, event) : 0;
		if (!metric)
			return false;
		if (present[metric])
			return import_fail(import, "the event %.60s is named twice", event);
		present[metric] = true;
		events->columns[events->column_count++] = metric;
	}
	return events->column_count || import_fail(import, "the events: line names no event");
}

/* Adds the terms of "10 * A + B", or none if it uses an event that this part lacks. */
static bool resolve_formula(struct callgrind_events *events, struct import *import,
			    const struct definition *definition, bool *present)
{
	import->position = definition->line;
	size_t first = events->terms->len;
	for (struct span formula = definition->formula; !span_empty(formula);) {
		struct span text = span_trim(span_split(&formula, '+'));
		uint64_t factor = 1;
		if (callgrind_number(&text, &factor)) {
			span_skip_space(&text);
			span_take(&text, "*");
		}
		text = span_trim(text);
		if (factor > INT64_MAX || span_empty(text) || !g_ascii_isalpha(*text.start))
			return import_expected(import, "a formula such as 'Ir + 10 * D1mr'",
					       definition->formula);
		const char *event = import_text(import, text);
		if (!event)
			return false;
		struct term term = {
			.source = profile_find_metric(import->profile,
						      callgrind_events_metric(event)),
			.factor = factor,
		};
		if (!present[term.source]) {
			g_array_set_size(events->terms, first);
			return true;
		}
		if (events->terms->len == MAX_TERMS)
			return import_fail(import,
					   "the formulas have more terms than the limit of %d",
					   MAX_TERMS);
		g_array_append_val(events->terms, term);
	}
	uint32_t derived = add_metric(events, import, definition->name);
	if (present[derived])
		g_array_set_size(events->terms, first);
	for (size_t i = first; i < events->terms->len; i++)
		g_array_index(events->terms, struct term, i).derived = derived;
	present[derived] = true;
	return derived;
}

bool callgrind_events_resolve(struct callgrind_events *events, struct import *import)
{
	if (!events->stale)
		return true;
	if (!events->names_line)
		return import_fail(import, "no events: line has said what the costs are");
	size_t position = import->position;
	bool present[1 + PROFILE_MAX_METRICS] = { false };
	if (!resolve_columns(events, import, present))
		return false;
	g_array_set_size(events->terms, 0);
	for (size_t i = 0; i < events->definitions->len; i++) {
		const struct definition *definition =
			&g_array_index(events->definitions, struct definition, i);
		if (!span_empty(definition->formula) &&
		    !resolve_formula(events, import, definition, present))
			return false;
	}
	import->position = position;
	events->stale = false;
	return true;
}

static bool read_cost(struct span *text, int64_t *cost)
{
	bool negative = span_take(text, "-");
	uint64_t magnitude = 0;
	/* Cachegrind's format lets a dot stand for zero. */
	if (!callgrind_number(text, &magnitude) && !span_take(text, "."))
		return false;
	*cost = negative ? -magnitude : magnitude;
	return magnitude <= INT64_MAX && (span_empty(*text) || g_ascii_isspace(*text->start));
}

bool callgrind_events_read(struct callgrind_events *events, struct import *import, struct span text,
			   int64_t *values)
{
	if (events->stale && !callgrind_events_resolve(events, import))
		return false;
	memset(values, 0, (profile_count(import->profile, PROFILE_METRICS) - 1) * sizeof(*values));
	for (size_t column = 0; span_skip_space(&text), !span_empty(text); column++) {
		struct span here = text;
		if (column == events->column_count)
			return import_fail(
				import, "the line has more costs than the %zu of events:", column);
		if (!read_cost(&text, &values[events->columns[column] - 1]))
			return import_expected(import, "a cost, a whole number below 2^63",
					       span_word(&here));
	}
	for (size_t i = 0; i < events->terms->len; i++) {
		const struct term *term = &g_array_index(events->terms, struct term, i);
		int64_t product, *sum = &values[term->derived - 1];
		if (__builtin_mul_overflow(values[term->source - 1], term->factor, &product) ||
		    __builtin_add_overflow(*sum, product, sum))
			return import_fail_overflow(import, term->derived);
	}
	return true;
}
