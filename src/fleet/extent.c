#include "fleet/extent.h"

#include <math.h>

#include "fleet/survey.h"
#include "query/diff/noise.h"
#include "text/units.h"

#define NOTABLE_RATIO 1.1
#define LARGEST_COST 9e18

struct extent {
	const char *hosts; /* their number; NULL if the profile is not from a store */
	int64_t time;	   /* in nanoseconds, over all of them */
};

static struct extent extent_of(const struct profile *profile)
{
	const struct run *run = profile_first_run(profile);
	return (struct extent){ profile_find_setting(profile, 1, SURVEY_HOSTS_SETTING),
				CLAMP(run->duration, 1, INT64_MAX / 1000) * 1000 };
}

static char *describe(struct extent old, struct extent new)
{
	return g_strdup_printf("OLD has %s of recording from %s host%s, and NEW %s from %s",
			       units_value(old.time, "ns").text, old.hosts,
			       g_str_equal(old.hosts, "1") ? "" : "s",
			       units_value(new.time, "ns").text, new.hosts);
}

void extent_compare(const struct profile *old, const struct profile *new, GPtrArray *caveats)
{
	struct extent before = extent_of(old), after = extent_of(new);
	if (!before.hosts || !after.hosts ||
	    (double)MAX(before.time, after.time) <=
		    (double)MIN(before.time, after.time) * NOTABLE_RATIO)
		return;
	g_autofree char *extents = describe(before, after);
	g_ptr_array_add(caveats,
			g_strdup_printf("%s; --scale compares costs in equal time.", extents));
}

static void scale(int64_t *cost, double factor)
{
	*cost = llround(CLAMP((double)*cost * factor, -LARGEST_COST, LARGEST_COST));
}

bool extent_scale(struct diff *diff, GPtrArray *caveats, GError **error)
{
	const struct query *new = diff->new.query;
	struct extent before = extent_of(diff->old.query->profile), after = extent_of(new->profile);
	if (!before.hosts || !after.hosts)
		return error_set(error, 0, "cannot use --scale unless OLD and NEW are in a store");
	if (query_rule(new) != METRIC_SUM)
		return error_set(error, 0, "cannot scale %s, which does not add up over time",
				 profile_metric(new->profile, new->metric)->name);
	double factor = (double)before.time / (double)after.time;
	for (size_t i = 0; i < diff->rows->len; i++) {
		struct diff_row *row = &g_array_index(diff->rows, struct diff_row, i);
		scale(&row->self.new, factor);
		scale(&row->total.new, factor);
		scale(&row->calls.new, factor);
	}
	scale(&diff->whole.new, factor);
	scale(&diff->new.summary.magnitude, factor);
	scale(&diff->new.summary.truncated, factor);
	/* Each sample now stands for that much more. */
	diff->new.summary.period *= factor;
	noise_add(diff);
	g_autofree char *extents = describe(before, after);
	g_ptr_array_add(caveats, g_strdup_printf("%s, so NEW's costs are multiplied by %.4g.",
						 extents, factor));
	return true;
}
