#include "compat/callgrind/valgrind_events.h"

#include <inttypes.h>

#include "text/units.h"

struct valgrind_events valgrind_events_list(const struct valgrind_options *options,
					    const struct profile *profile)
{
	struct valgrind_events events = { 0 };
	table_for_each(id, &profile->tables[PROFILE_METRICS]) {
		const struct metric *metric = profile_metric(profile, id);
		if (g_str_equal(metric->name, "estimated-cycles") ||
		    (g_str_equal(metric->name, "sysCpuTime") && options->time_unit != 1))
			break;
		events.names[events.count] = id == 1 ? "Ir" : metric->name;
		events.columns[events.count++] = (struct callgrind_column){
			id, .divisor = g_str_equal(metric->unit, "ns") ? options->time_unit : 1
		};
	}
	return events;
}

char *valgrind_events_join(const struct valgrind_events *events)
{
	GString *text = g_string_new(NULL);
	for (size_t i = 0; i < events->count; i++)
		g_string_append_printf(text, " %s", events->names[i]);
	return g_string_free(text, false);
}

/* The sum of the events that are named, each between spaces; -1 if none was collected. */
static int64_t sum_of(const struct valgrind_events *events, const int64_t *totals,
		      const char *names)
{
	int64_t sum = -1;
	for (size_t i = 0; i < events->count; i++) {
		g_autofree char *spaced = g_strconcat(" ", events->names[i], " ", NULL);
		if (strstr(names, spaced))
			sum = MAX(sum, 0) + totals[i];
	}
	return sum;
}

char *valgrind_events_summarize(const struct valgrind_events *events, const int64_t *totals)
{
	/* Scripts look for these labels. One with a whole is a rate. */
	static const struct {
		const char *label, *part, *whole;
	} lines[] = {
		{ "I   refs:", .part = " Ir " },
		{ "I1  misses:", .part = " I1mr " },
		{ "LLi misses:", .part = " ILmr " },
		{ "I1  miss rate:", " I1mr ", " Ir " },
		{ "LLi miss rate:", " ILmr ", " Ir " },
		{ "D   refs:", .part = " Dr Dw " },
		{ "D1  misses:", .part = " D1mr D1mw " },
		{ "LLd misses:", .part = " DLmr DLmw " },
		{ "D1  miss rate:", " D1mr D1mw ", " Dr Dw " },
		{ "LLd miss rate:", " DLmr DLmw ", " Dr Dw " },
		{ "LL refs:", .part = " I1mr D1mr D1mw " },
		{ "LL misses:", .part = " ILmr DLmr DLmw " },
		{ "LL miss rate:", " ILmr DLmr DLmw ", " Ir Dr Dw " },
		{ "Branches:", .part = " Bc Bi " },
		{ "Mispredicts:", .part = " Bcm Bim " },
		{ "Mispred rate:", " Bcm Bim ", " Bc Bi " },
	};
	g_autofree char *names = valgrind_events_join(events);
	GString *text = g_string_new(NULL);
	g_string_printf(text, "Events    :%s\nCollected :", names);
	for (size_t i = 0; i < events->count; i++)
		g_string_append_printf(text, " %" PRId64, totals[i]);
	g_string_append_c(text, '\n');
	for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
		int64_t part = sum_of(events, totals, lines[i].part);
		if (part >= 0 && lines[i].whole)
			g_string_append_printf(
				text, "\n%-14s %14.2f%%", lines[i].label,
				100.0 * (double)part /
					(double)MAX(sum_of(events, totals, lines[i].whole), 1));
		else if (part >= 0)
			g_string_append_printf(text, "\n%-14s %15s", lines[i].label,
					       units_count(part).text);
	}
	return g_string_free(text, false);
}
