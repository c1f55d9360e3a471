#include "render/diff/verdict.h"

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
	[VERDICT_EMPTY] = { "inconclusive", INK_YELLOW },
};

/* The report has each gap's own sentence too, with its particulars. */
static const struct {
	const char *fault;
	const char *remedy;
} gaps[GAP_KIND_COUNT] = {
	[GAP_OTHER] = { "the recorder gave a warning", "record it again" },
	[GAP_UNRECORDED_PROCESS] = { "a process was not recorded", "remove the cause" },
	[GAP_PARTLY_RECORDED] = { "part of the run was not recorded", "remove the cause" },
	[GAP_OUTLIVED_RECORDING] = { "a process outlived the recording", "measure with --wait" },
	[GAP_COMMAND_FAILED] = { "the command failed", "make it succeed" },
	[GAP_COMMAND_KILLED] = { "the command was killed", "let it run to its end" },
	[GAP_FILE_CUT] = { "the file is incomplete", "record it again" },
	[GAP_LIVE] = { "the file is live", "wait until its recording ends" },
	[GAP_DURATION] = { "the recording was stopped early", "record both sides alike" },
	[GAP_LOST_SAMPLES] = { "samples were lost", "record it again" },
	[GAP_UNSAMPLED] = { "some of the cost is in no sample",
			    "record as root or with a higher -F" },
	[GAP_DOWNTIME] = { "nothing was recorded for a time", "choose another range" },
	[GAP_NO_LEAK_SEARCH] = { "there was no search for leaks", "compare live-bytes" },
	[GAP_UNSEEN_MEMORY] = { "much memory came from an allocator that Tally cannot see",
				"compare mmap-peak-bytes" },
	[GAP_FILTERED] = { "the profile is a filtered export", "export both sides alike" },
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

static char *describe_gap(const struct diff_report *report)
{
	const struct judgement *judgement = &report->judgement;
	return g_strdup_printf(
		"Inconclusive: on the %s side %s, which could change the answer; %s, or add --ignore-warnings.",
		judgement->side == &report->diff->old ? "old" : "new", gaps[judgement->gap].fault,
		gaps[judgement->gap].remedy);
}

char *diff_verdict_sentence(const struct diff_report *report)
{
	double percent = report->limit * 100;
	switch (report->judgement.verdict) {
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
	case VERDICT_EMPTY:
		return g_strdup(
			"Inconclusive: neither side measured anything; check the commands and the metric, or add --ignore-warnings.");
	default:
		return describe_gap(report);
	}
}
