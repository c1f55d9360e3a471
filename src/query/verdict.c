#include "query/verdict.h"

#include <math.h>

/* A longer path or argument alone moves an exact count a little. */
#define NEGLIGIBLE_EXACT 0.001
/* Two copies of one binary can differ by this much in time, through where their pages lie. */
#define NEGLIGIBLE_NOISY 0.01
/* Wider, so that enough runs settle every change: none lies on the edge of both. */
#define SAMENESS_NOISY 0.03

bool verdict_check_filters(const struct diff *diff, GError **error)
{
	const struct query *query = diff->new.query;
	/* A level of zero is a result: nothing is left. */
	if (diff->old.summary.magnitude || diff->new.summary.magnitude ||
	    !query_filters_anything(query) || query_rule(query) == METRIC_LEVEL)
		return true;
	return error_set(error, 0,
			 "cannot give a verdict: nothing in either profile passes the filters");
}

/* The margin keeps a change of exactly that share from passing it by rounding. */
static double share_of_old(const struct diff *diff, double share)
{
	return fabs((double)diff->whole.old) * share * (1 + 1e-14);
}

/* Returns `verdict`, unless it would not stand if the side's true cost were higher. */
static enum verdict unless_higher(const struct diff_side *side, enum verdict verdict)
{
	if (side->query->profile->incomplete)
		return VERDICT_INCOMPLETE;
	return side->is_doubted ? VERDICT_DOUBTED : verdict;
}

enum verdict verdict_against(const struct diff *diff, double limit)
{
	const struct change *whole = &diff->whole;
	double excess = (double)change_amount(whole) - share_of_old(diff, limit);
	/* Measured noise must clear the limit either way. Assumed noise is too wide to ask that. */
	bool is_noisy = diff->repeats.count ? whole->noise > 0 && fabs(excess) < whole->noise
					    : excess > 0 && change_is_noise(whole);
	if (excess > 0)
		return unless_higher(&diff->old, is_noisy ? VERDICT_NOISY : VERDICT_FAIL);
	return unless_higher(&diff->new, is_noisy ? VERDICT_NOISY : VERDICT_PASS);
}

double verdict_sameness(const struct diff *diff)
{
	return diff->whole.noise > 0 ? SAMENESS_NOISY : NEGLIGIBLE_EXACT;
}

enum verdict verdict_direction(const struct diff *diff)
{
	const struct change *whole = &diff->whole;
	double negligible = whole->noise > 0 ? NEGLIGIBLE_NOISY : NEGLIGIBLE_EXACT;
	if (change_size(whole) - whole->noise > share_of_old(diff, negligible))
		return change_amount(whole) > 0 ? unless_higher(&diff->old, VERDICT_WORSE)
						: unless_higher(&diff->new, VERDICT_BETTER);
	bool is_same =
		change_size(whole) + whole->noise <= share_of_old(diff, verdict_sameness(diff));
	return unless_higher(&diff->old,
			     unless_higher(&diff->new, is_same ? VERDICT_SAME : VERDICT_UNCLEAR));
}
