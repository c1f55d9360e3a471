#include "formats/exporters.h"

#include "text/text.h"

bool export_check_additive(const struct query *query, const char *format, GError **error)
{
	return query_rule(query) != METRIC_MAXIMUM ||
	       error_set(error, 0,
			 "cannot export %s as %s: it is a maximum, and that format adds costs up; "
			 "choose another metric with -m",
			 profile_metric(query->profile, query->metric)->name, format);
}

bool export_refuse_negative(const struct query *query, const char *format, GError **error)
{
	return error_set(error, 0,
			 "cannot export %s as %s: some stacks have a negative cost, which that "
			 "format cannot show; try --format pprof",
			 profile_metric(query->profile, query->metric)->name, format);
}

char *export_title(const struct query *query)
{
	const struct profile *profile = query->profile;
	uint32_t runs = profile_count(profile, PROFILE_RUNS) - 1;
	const char *command = profile_first_run(profile)->command;
	g_autofree char *title = text_printable(*command ? command : "Profile");
	g_autofree char *more = runs > 1 ? g_strdup_printf(" (%u runs)", runs) : NULL;
	return g_strconcat(title, more ?: "", query->estimated ? " (estimated stacks)" : "", NULL);
}
