#include "render/caveats.h"

#include <string.h>

#include "profile/gaps.h"
#include "query/span_choice.h"
#include "query/step_error.h"
#include "text/suggestion.h"
#include "text/units.h"

#define MAX_NOTES 20
#define NOTABLE_SHARE 0.1

#define NAMES_IT "--callers '[truncated]' names it"

/* A remedy that takes privileges is worded apart for those who had them, and may be NULL. */
static const struct {
	const char *name;
	const char *explanation;
	const char *for_users;
	const char *for_root;
} cut_reasons[CUT_REASON_COUNT] = {
	[CUT_UNKNOWN] = { "unknown", "the profile does not say why" },
	[CUT_COPY_LIMIT] = { "copy_limit",
			     "they are deeper than the capture can copy, which is 65,528 bytes for perf",
			     .for_users =
				     "--capture timer has no such limit, and as root, the bpf capture copies up to 8 MiB",
			     .for_root =
				     "--capture bpf copies up to 8 MiB, and --capture timer has no such limit" },
	[CUT_STACK_HOLE] = { "stack_hole",
			     "the copy ended at a page of the stack that was not in memory",
			     .for_users =
				     "use --capture timer, or record as root, where the bpf capture skips such pages",
			     .for_root = "--capture bpf skips such pages" },
	[CUT_NO_UNWIND_INFO] = { "no_unwind_info" },
	[CUT_BAD_UNWIND_INFO] = { "bad_unwind_info",
				  "they pass through code whose unwind tables are wrong; " NAMES_IT },
	[CUT_IMAGE_UNREADABLE] = { "image_unreadable",
				   "they pass through code that is in no ELF file, or whose file the recorder could not read",
				   .for_users =
					   "keep it readable and unchanged during the run, or record as root",
				   .for_root = "keep it unchanged during the run" },
	[CUT_BUFFER_FULL] = { "buffer_full", "the recorder's buffer had no room for all of them; "
					     "record with a lower -F" },
	[CUT_TABLE_FULL] = { "table_full",
			     "the table of stacks was full, so their stacks were dropped, though the totals are right; record less, or for the heap use --sample" },
	[CUT_PYTHON_TOO_DEEP] = { "python_too_deep",
				  "they have many thousands of Python frames, of which the outer ones are left out" },
	[CUT_AGENT_STACK] = { "agent_stack",
			      "they are of Tally's own agent, which works on a separate stack in a program under tally heap or the timer capture" },
	[CUT_WAIT_WITHOUT_STACK] = { "wait_without_stack",
				     "the stacks of waiting threads are missing, though each thread's time is right",
				     .for_users = "record as root to get them",
				     .for_root = "--capture bpf gets them" },
	[CUT_FOREIGN_ABI] = { "foreign_abi",
			      "they belong to a 32-bit program, and Tally unwinds only 64-bit ones" },
	[CUT_FILE_DAMAGED] = { "file_damaged", "the part of the file that held them is damaged; "
					       "use another copy or record again" },
};

#define DEEPER_THAN_BPF \
	"they are deeper than the 8 MiB that the bpf capture copies; --capture timer has no such limit"

static const char *const without_unwind_info[CUT_CODE_COUNT] = {
	[CUT_IN_OWN_CODE] =
		"they pass through code with no unwind tables and no frame pointers; " NAMES_IT
		", to rebuild with either",
	[CUT_IN_INSTALLED_CODE] =
		"they pass through an installed binary that came without unwind tables, and whose instructions do not lead to a caller; " NAMES_IT,
	[CUT_IN_GENERATED_CODE] =
		"they pass through generated code that keeps no frame pointer; its runtime may have a setting for that, such as Java's -XX:+PreserveFramePointer",
};

const char *cut_reason_name(enum cut_reason reason)
{
	return cut_reasons[reason].name;
}

G_GNUC_PRINTF(2, 3) static void add(GPtrArray *caveats, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_ptr_array_add(caveats, g_strdup_vprintf(format, arguments));
	va_end(arguments);
}

static bool all_runs_have(const struct profile *profile, const char *setting, const char *value)
{
	g_autofree bool *has = g_new0(bool, profile_count(profile, PROFILE_RUNS));
	table_for_each(id, &profile->tables[PROFILE_SETTINGS]) {
		const struct setting *row = profile_setting(profile, id);
		if (g_str_equal(row->name, setting))
			has[row->run] = g_str_equal(row->value, value);
	}
	return !memchr(has + 1, false, profile_count(profile, PROFILE_RUNS) - 1);
}

static bool was_privileged(const struct profile *profile)
{
	return all_runs_have(profile, ROOT_SETTING, "yes") ||
	       all_runs_have(profile, "capture", "bpf");
}

static char *explain_cut(const struct profile *profile, enum cut_reason reason)
{
	bool used_bpf = all_runs_have(profile, "capture", "bpf");
	if (used_bpf && reason == CUT_COPY_LIMIT)
		return g_strdup(DEEPER_THAN_BPF);
	const char *remedy = was_privileged(profile) ? cut_reasons[reason].for_root
						     : cut_reasons[reason].for_users;
	if (used_bpf && remedy && strstr(remedy, "--capture bpf"))
		remedy = NULL;
	return g_strjoin("; ", cut_reasons[reason].explanation, remedy, NULL);
}

static void add_cut_share(GPtrArray *caveats, const struct query *query,
			  const struct summary *summary, int64_t cost, const char *explanation)
{
	if (cost && !summary_has_shares(query, summary))
		add(caveats, "Some stacks are truncated: %s.", explanation);
	else if (cost)
		add(caveats, "%s of stacks are truncated: %s.",
		    units_share(share_of(cost, summary->total)).text, explanation);
}

static void add_cut_stacks(GPtrArray *caveats, const struct query *query,
			   const struct summary *summary)
{
	for (size_t reason = CUT_NONE + 1; reason < CUT_REASON_COUNT; reason++) {
		for (size_t code = 0; reason == CUT_NO_UNWIND_INFO && code < CUT_CODE_COUNT; code++)
			add_cut_share(caveats, query, summary, summary->without_unwind_info[code],
				      without_unwind_info[code]);
		if (reason == CUT_NO_UNWIND_INFO || !summary->cut[reason])
			continue;
		g_autofree char *explanation = explain_cut(query->profile, reason);
		add_cut_share(caveats, query, summary, summary->cut[reason], explanation);
	}
}

/* Little time in the kernel is no gap, but an ordinary user should know that it is left out. */
static void add_gaps(GPtrArray *caveats, const struct query *query, const struct summary *summary)
{
	g_autoptr(GArray) sentences = query_describe_gaps(query);
	bool has_unsampled = false;
	for (size_t i = 0; i < sentences->len; i++) {
		add(caveats, "%s", gap_sentences_at(sentences, i)->text);
		has_unsampled |= gap_sentences_at(sentences, i)->kind == GAP_UNSAMPLED;
	}
	if (summary->unsampled_ns > 0 && !has_unsampled)
		add(caveats, "%s of CPU time in the kernel was not sampled and is in no total; %s.",
		    units_value(summary->unsampled_ns, "ns").text,
		    was_privileged(query->profile) ? "the bpf capture sees it"
						   : "record as root to see it");
}

static void add_metric_rule(GPtrArray *caveats, const struct query *query,
			    const struct summary *summary)
{
	const char *name = profile_metric(query->profile, query->metric)->name;
	if (summary->processes > 1)
		add(caveats,
		    "These are the peaks of %u processes, each at its own moment, so their sum may never have been reached; --by process shows each.",
		    summary->processes);
	if (query_rule(query) == METRIC_PEAK && query_filters_time(query))
		add(caveats, "Times and marks do not apply to %s, which is read at the peak.",
		    name);
	bool other_moment = query_rule(query) == METRIC_LEVEL && query_filters_time(query);
	if (summary->magnitude || !summary->unfiltered_total || other_moment)
		return;
	if (!suggestion_is_possible())
		add(caveats, "Nothing passes the filters.");
	else if (query->spans && query->spans->chosen_calls && !query_filters_stacks(query))
		add(caveats, "These calls have no sample of %s; %s shows how their time was spent.",
		    name, suggestion("report --spans"));
	else
		add(caveats, "Nothing passes the filters; %s lists what the profile holds.",
		    suggestion("info"));
}

static void add_step(GPtrArray *caveats, const struct query *query)
{
	int64_t step = MIN(step_error_of(query), INT64_MAX / 1000);
	if (step)
		add(caveats,
		    "Costs were stored in steps, here of %s, so this range may begin or end that much too early; a mark sets an exact moment.",
		    units_value(step * 1000, "ns").text);
}

static void add_chosen_spans(GPtrArray *caveats, const struct span_choice *choice)
{
	if (!choice)
		return;
	if (choice->chosen_calls > choice->ids->len)
		add(caveats, "Spans were sampled: only %s of these %s calls were recorded, %s.",
		    units_count(choice->ids->len).text, units_count(choice->chosen_calls).text,
		    choice->is_scaled
			    ? "so the costs in each are scaled up by the calls that it stands for"
			    : "and the time in the others is left out; a report with --span for one name estimates it");
	if (choice->migrated_calls)
		add(caveats,
		    "%s of these calls ended on another thread; each keeps all that its first thread did meanwhile.",
		    units_count(choice->migrated_calls).text);
}

void caveats_add_spans(GPtrArray *caveats, const struct span_list *list)
{
	int64_t calls = 0, unfinished = 0, longest_unfinished = 0, migrated = 0;
	uint32_t heaviest = 1;
	int64_t longest_drawn = 0;
	for (size_t i = 0; i < list->spans->len; i++) {
		const struct timed_span *span = profile_timed_span(
			list->profile, g_array_index(list->spans, struct ranked_span, i).id);
		calls += span->weight;
		heaviest = MAX(heaviest, span->weight);
		longest_drawn = MAX(longest_drawn, span->weight > 1 ? span->duration_ns : 0);
		migrated += span->flags & SPAN_MIGRATED ? span->weight : 0;
		if (span->flags & SPAN_UNFINISHED) {
			unfinished += span->weight;
			longest_unfinished = MAX(longest_unfinished, span->duration_ns);
		}
	}
	if (!calls)
		add(caveats, "No span passes the filters; %s lists what the profile holds.",
		    suggestion("info"));
	if (heaviest > 1)
		add(caveats,
		    "Spans were sampled: %s were recorded for %s calls, and one stands for up to %s. The figures are estimates that count each so often. No span over %s stands for others.",
		    units_count(list->spans->len).text, units_count(calls).text,
		    units_count(heaviest).text, units_value(longest_drawn, "ns").text);
	if (unfinished)
		add(caveats,
		    "%s call%s had not finished when the recording or the thread ended, after up to %s; the median, p99, maximum and histogram leave such calls out.",
		    units_count(unfinished).text, unfinished == 1 ? "" : "s",
		    units_value(longest_unfinished, "ns").text);
	if (migrated)
		add(caveats,
		    "%s call%s ended on another thread; only the first thread's CPU time and waits count for such a call.",
		    units_count(migrated).text, migrated == 1 ? "" : "s");
}

static void add_notes(GPtrArray *caveats, const struct profile *profile)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	table_for_each(id, &profile->tables[PROFILE_NOTES]) {
		const char *text = profile_note(profile, id)->text;
		if (g_hash_table_add(seen, (char *)text) && g_hash_table_size(seen) <= MAX_NOTES)
			add(caveats, "%s", text);
	}
	if (g_hash_table_size(seen) > MAX_NOTES)
		add(caveats, "There are %u more notes%s.", g_hash_table_size(seen) - MAX_NOTES,
		    suggestion_for_the_rest());
}

GPtrArray *caveats_new(const struct query *query, const struct summary *summary)
{
	GPtrArray *caveats = g_ptr_array_new_with_free_func(g_free);
	add_gaps(caveats, query, summary);
	add_cut_stacks(caveats, query, summary);
	add_metric_rule(caveats, query, summary);
	add_step(caveats, query);
	add_chosen_spans(caveats, query->spans);
	add_notes(caveats, query->profile);
	return caveats;
}

void caveats_add_upper_bounds(GPtrArray *caveats)
{
	add(caveats,
	    "Where code is re-entered its total is an upper bound: it is a sum of calls. If the profile has stacks, --tree is exact.");
}

GPtrArray *caveats_of_rows(const struct query *query, const struct rows *rows)
{
	GPtrArray *caveats = caveats_new(query, &rows->summary);
	if (rows->upper_bounds)
		caveats_add_upper_bounds(caveats);
	double share = share_of(rows->sourceless, rows->summary.magnitude);
	if (share >= NOTABLE_SHARE)
		add(caveats,
		    "%s of the cost is in code without source lines; build it with -g or install its debug information.",
		    units_share(share).text);
	return caveats;
}
