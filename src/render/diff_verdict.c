#include "render/diff_verdict.h"

#define MORE_RUNS "; allow more runs with --max-time or --runs"

static const struct {
	const char *name;
	enum ink ink;
} verdicts[VERDICT_COUNT] = {
	[VERDICT_PASS] = { "pass", INK_GREEN },
	[VERDICT_FAIL] = { "fail", INK_RED },
	[VERDICT_NOISY] = { "inconclusive", INK_YELLOW },
	[VERDICT_BETTER] = { "better", INK_GREEN },
	[VERDICT_SAME] = { "same", INK_PLAIN },
	[VERDICT_WORSE] = { "worse", INK_RED },
	[VERDICT_UNCLEAR] = { "inconclusive", INK_YELLOW },
	[VERDICT_INCOMPLETE] = { "inconclusive", INK_YELLOW },
	[VERDICT_DOUBTED] = { "inconclusive", INK_YELLOW },
};

const char *diff_verdict_name(enum verdict verdict)
{
	return verdicts[verdict].name;
}

enum ink diff_verdict_ink(enum verdict verdict)
{
	return verdicts[verdict].ink;
}

static char *describe_noisy(const struct diff *diff, double percent)
{
	if (diff->repeats.count)
		return g_strdup_printf(
			"Inconclusive: the runs vary too much to tell whether the total grew by more than %g%%" MORE_RUNS
			".",
			percent);
	return g_strdup_printf(
		"Inconclusive: the total grew by more than %g%%, but noise could explain it; record longer%s.",
		percent, diff->jitter > 0 ? ", and on a quiet machine lower --jitter" : "");
}

char *diff_verdict_sentence(const struct diff_report *report)
{
	double percent = report->limit * 100;
	switch (report->verdict) {
	case VERDICT_PASS:
		return g_strdup_printf("Pass: the total grew by no more than %g%%.", percent);
	case VERDICT_FAIL:
		return g_strdup_printf("Fail: the total grew by more than %g%%.", percent);
	case VERDICT_NOISY:
		return describe_noisy(report->diff, percent);
	case VERDICT_BETTER:
		return g_strdup("Better: the total shrank.");
	case VERDICT_SAME:
		return g_strdup_printf("Same: the total changed by no more than %g%%.",
				       verdict_sameness(report->diff) * 100);
	case VERDICT_WORSE:
		return g_strdup("Worse: the total grew.");
	case VERDICT_UNCLEAR:
		return g_strdup(
			"Inconclusive: the runs vary too much to tell whether the total changed" MORE_RUNS
			".");
	case VERDICT_DOUBTED:
		return g_strdup(
			"Inconclusive: what the recorder warned of could change the answer; if it cannot, add --ignore-warnings.");
	default:
		return g_strdup(
			"Inconclusive: a profile is incomplete, and its missing part could change the answer; record it again.");
	}
}
