#include "query/diff/verdict.h"

#include <math.h>

#include "query/diff/shortfall.h"

/* Two copies of one binary can differ by this much in time, through where their pages lie. */
#define NEGLIGIBLE_TIME 0.01
/* Wider, so that enough runs settle every change: none lies on the edge of both. */
#define SAMENESS_NOISY 0.03
#define LARGEST_COST 4e18

static bool is_empty(const struct diff *diff)
{
	return !diff->whole.old && !diff->whole.new &&shortfall_is_total(diff->old.query) &&
	       shortfall_is_total(diff->new.query);
}

bool verdict_check_filters(const struct diff *diff, GError **error)
{
	return !query_filters_anything(diff->new.query) || !is_empty(diff) ||
	       error_set(error, 0,
			 "cannot give a verdict: nothing in either profile passes the filters");
}

/* The margin keeps a change of exactly that share from passing it by rounding. */
static double share_of_old(const struct diff *diff, double share)
{
	return fabs((double)diff->whole.old) * share * (1 + 1e-14);
}

static double excess_over(const struct diff *diff, double limit)
{
	return (double)change_amount(&diff->whole) - share_of_old(diff, limit);
}

enum verdict verdict_against(const struct diff *diff, double limit)
{
	const struct change *whole = &diff->whole;
	double excess = excess_over(diff, limit);
	/* Measured noise must clear the limit either way. Assumed noise is too wide to ask that. */
	bool is_noisy = diff->repeats.count ? whole->noise > 0 && fabs(excess) < whole->noise
					    : excess > 0 && change_is_noise(whole);
	if (is_noisy)
		return VERDICT_NOISY;
	return excess > 0 ? VERDICT_FAIL : VERDICT_PASS;
}

double verdict_sameness(const struct diff *diff)
{
	return diff->whole.noise > 0 ? SAMENESS_NOISY : VERDICT_NEGLIGIBLE_COUNT;
}

enum verdict verdict_direction(const struct diff *diff)
{
	const struct change *whole = &diff->whole;
	bool is_time = whole->noise > 0 && !diff->repeats.is_count;
	double negligible = is_time ? NEGLIGIBLE_TIME : VERDICT_NEGLIGIBLE_COUNT;
	if (change_size(whole) - whole->noise > share_of_old(diff, negligible))
		return change_amount(whole) > 0 ? VERDICT_WORSE : VERDICT_BETTER;
	bool is_same =
		change_size(whole) + whole->noise <= share_of_old(diff, verdict_sameness(diff));
	return is_same ? VERDICT_SAME : VERDICT_UNCLEAR;
}

static enum verdict judge_figures(const struct diff *diff, const struct verdict_rules *rules)
{
	return rules->has_limit ? verdict_against(diff, rules->limit) : verdict_direction(diff);
}

static int64_t moved(int64_t cost, double amount)
{
	cost_add(&cost, llround(CLAMP(amount, -LARGEST_COST, LARGEST_COST)));
	return cost;
}

/* What becomes of `verdict` if `raised` missed the most that it can have, and the other the least.
 */
static struct judgement judge_extreme(const struct diff *diff, const struct verdict_rules *rules,
				      const struct diff_side *raised, enum verdict verdict)
{
	const struct diff_side *lowered = raised == &diff->new ? &diff->old : &diff->new;
	struct shortfall high = shortfall_of(diff, raised);
	struct shortfall low = shortfall_of(diff, lowered);
	struct judgement blocked = { .verdict = VERDICT_INCOMPLETE,
				     .side = raised,
				     .gap = high.cause };
	if (isinf(high.most))
		return blocked;
	if (isinf(low.least) || !high.most) {
		blocked.side = lowered;
		blocked.gap = low.cause;
	}
	if (isinf(low.least))
		return blocked;

	struct diff extreme = *diff;
	extreme.whole.old = moved(diff->whole.old, raised == &diff->old ? high.most : low.least);
	extreme.whole.new = moved(diff->whole.new, raised == &diff->new ? high.most : low.least);
	enum verdict other = judge_figures(&extreme, rules);
	if (other == verdict || verdict == VERDICT_NOISY || verdict == VERDICT_UNCLEAR)
		return (struct judgement){ .verdict = verdict };
	/* More runs may narrow the interval enough. */
	if (diff->repeats.count && (other == VERDICT_NOISY || other == VERDICT_UNCLEAR))
		return (struct judgement){ .verdict = other };
	return blocked;
}

struct judgement verdict_judge(const struct diff *diff, const struct verdict_rules *rules)
{
	enum verdict verdict = judge_figures(diff, rules);
	if (rules->ignores_gaps)
		return (struct judgement){ .verdict = verdict };
	bool has_grown =
		rules->has_limit ? excess_over(diff, rules->limit) > 0 : verdict == VERDICT_WORSE;
	struct judgement judgement =
		judge_extreme(diff, rules, has_grown ? &diff->old : &diff->new, verdict);
	/* "Same" can be wrong in both directions. */
	if (judgement.verdict == VERDICT_SAME || judgement.verdict == VERDICT_UNCLEAR)
		judgement = judge_extreme(diff, rules, &diff->old, judgement.verdict);
	if (judgement.verdict != VERDICT_INCOMPLETE && is_empty(diff))
		return (struct judgement){ .verdict = VERDICT_EMPTY };
	return judgement;
}
