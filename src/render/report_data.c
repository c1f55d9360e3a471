/* Reports for programs: JSON and CSV. */
#include <inttypes.h>

#include "render/caveats.h"
#include "render/json_gaps.h"
#include "render/report.h"
#include "text/csv.h"
#include "text/text.h"

static const char *const role_names[] = {
	[ROW_CALLER] = "caller",
	[ROW_SUBJECT] = "subject",
	[ROW_CALLEE] = "callee",
};

struct owner_numbers report_owner_numbers(const struct groups *groups, uint32_t group)
{
	struct owner_numbers numbers = { -1, -1, -1 };
	uint32_t owner = groups_get(groups, group)->owner;
	if (owner && groups->by == BY_CPU) {
		numbers.cpu = owner - 1;
	} else if (owner && groups->by == BY_THREAD) {
		const struct thread *thread = profile_thread(groups->profile, owner);
		numbers.tid = thread->tid;
		numbers.pid = profile_process(groups->profile, thread->process)->pid;
	} else if (owner) {
		numbers.pid = profile_process(groups->profile, owner)->pid;
	}
	return numbers;
}

json_t *report_json_head(const struct report *report)
{
	const struct summary *summary = report->summary;
	const struct metric *metric = profile_metric(report->query->profile, report->query->metric);
	json_t *head = json_object();
	json_set_text(head, "metric", metric->name);
	json_set_text(head, "unit", metric->unit);
	json_set_integer(head, "total", summary->total);
	json_set_integer(head, "truncated", summary->truncated);
	json_set_integer(head, "lost", summary->lost);
	if (summary->sample_bytes)
		json_set_integer(head, "sample_bytes", summary->sample_bytes);
	else if (metric->sampled)
		json_set_integer(head, "samples", summary->samples);
	if (metric->rule == METRIC_PEAK)
		json_set_integer(head, "separate_peaks", summary->processes);
	json_set_integer(head, "unsampled_ns", summary->unsampled_ns);

	json_t *reasons = json_object();
	for (size_t reason = CUT_NONE + 1; reason < CUT_REASON_COUNT; reason++) {
		if (summary->cut[reason])
			json_set_integer(reasons, cut_reason_name(reason), summary->cut[reason]);
	}
	json_object_set_new(head, "truncated_by", reasons);
	json_set_text(head, "by", report->rows ? groups_heading(report->rows->groups) : "lock");
	json_object_set_new(head, "estimated",
			    json_boolean(report->query->estimated ||
					 report->query->has_estimated_lines ||
					 report->query->has_estimated_inlining));
	json_object_set_new(head, "gaps", json_gaps(report->query));
	json_object_set_new(head, "caveats", json_text_list(report->caveats));
	json_object_set_new(head, "warnings", json_text_list(report->query->profile->warnings));
	return head;
}

static void add_place(json_t *object, const struct groups *groups, uint32_t id)
{
	const struct group *group = groups_get(groups, id);
	if (*group->within)
		json_set_text(object, "function", group->within);
	if (*group->file)
		json_set_text(object, "file", group->file);
	if (group->line)
		json_set_integer(object, "line", group->line);
	if (*group->function)
		json_object_set_new(object, "address", json_sprintf("0x%" PRIx64, group->address));
	if (group->kernel)
		json_object_set_new(object, "kernel", json_true());

	struct owner_numbers numbers = report_owner_numbers(groups, id);
	if (numbers.pid >= 0)
		json_set_integer(object, "pid", numbers.pid);
	if (numbers.tid >= 0)
		json_set_integer(object, "tid", numbers.tid);
	if (numbers.cpu >= 0)
		json_set_integer(object, "cpu", numbers.cpu);
}

static void add_events(json_t *object, const struct event_columns *columns, uint32_t group)
{
	json_t *metrics = json_object(), *ratios = json_object();
	for (size_t i = 0; i < columns->count; i++) {
		struct column_cost cost = event_columns_get(columns, i, group);
		g_autofree char *name = text_printable(columns->names[i]);
		json_object_set_new(metrics, name,
				    json_pack("{sIsI}", "self", (json_int_t)cost.self, "total",
					      (json_int_t)cost.total));
		struct ratio ratio;
		int64_t denominator =
			ratio_find(columns->names, columns->count, i, &ratio)
				? event_columns_get(columns, ratio.denominator, group).self
				: 0;
		if (denominator)
			json_object_set_new(ratios, ratio.name,
					    json_real(share_of(cost.self, denominator)));
	}
	json_object_set_new(object, "metrics", metrics);
	json_object_set_new(object, "ratios", ratios);
}

static void add_aliases(json_t *object, const struct group *group)
{
	if (!group->aliases)
		return;
	g_auto(GStrv) aliases = g_strsplit(group->aliases, "\n", -1);
	json_t *list = json_array();
	for (char **alias = aliases; *alias; alias++)
		json_array_append_new(list, json_text(*alias));
	json_object_set_new(object, "aliases", list);
}

static json_t *row_object(const void *data, size_t index)
{
	const struct report *report = data;
	const struct rows *rows = report->rows;
	const struct cost_row *row = rows_get(rows, index);
	json_t *object = json_object();
	json_set_text(object, "name", groups_get(rows->groups, row->group)->name);
	json_set_text(object, "image", groups_get(rows->groups, row->group)->image);
	json_object_set_new(object, "self",
			    row->self_unknown ? json_null() : json_integer(row->self));
	json_set_integer(object, "total", row->total);
	if (rows->has_calls)
		json_set_integer(object, "calls", row->calls);
	if (rows->view == VIEW_TREE)
		json_set_integer(object, "depth", row->depth);
	if (rows->view == VIEW_CALLERS) {
		json_set_text(object, "role", role_names[row->role]);
		json_set_text(object, "subject", groups_get(rows->groups, row->subject)->name);
	}
	if (row->via) {
		json_set_text(object, "via", row->via);
		json_set_integer(object, "via_cost", row->via_cost);
	}
	add_aliases(object, groups_get(rows->groups, row->group));
	if (row->recursive)
		json_object_set_new(object, "recursive", json_true());
	add_place(object, rows->groups, row->group);
	const struct rss_span *rss = rows_find_rss(rows, row);
	if (rss)
		json_object_set_new(object, "rss",
				    json_pack("{sIsIsIsI}", "first", (json_int_t)rss->first, "last",
					      (json_int_t)rss->last, "highest",
					      (json_int_t)rss->highest, "growth",
					      (json_int_t)rss_growth(rss)));
	if (report->columns)
		add_events(object, report->columns, row->group);
	return object;
}

void report_print_json(const struct report *report, const json_t *head, FILE *out)
{
	json_print_rows(out, head, report->rows->list->len, row_object, report);
}

static GStrv csv_columns(const struct rows *rows, bool with_vias)
{
	static const char *const of_view[] = {
		[VIEW_FLAT] = "",
		[VIEW_TREE] = ",depth",
		[VIEW_CALLERS] = ",role,subject",
	};
	static const char *const of_grouping[] = {
		[BY_FUNCTION] = ",file",
		[BY_IMAGE] = "",
		[BY_FILE] = "",
		[BY_LINE] = ",function,file,line",
		[BY_ADDRESS] = ",function,file,line,address",
		[BY_PROCESS] = ",pid",
		[BY_THREAD] = ",pid,tid",
		[BY_CPU] = ",cpu",
		[BY_PROGRAM] = "",
		[BY_COMMAND] = "",
		[BY_LABEL] = "",
	};
	g_autofree char *names =
		g_strconcat("name,image,self,total,calls", of_view[rows->view],
			    of_grouping[rows->groups->by], with_vias ? ",via,via_cost" : "", NULL);
	return g_strsplit(names, ",", -1);
}

void report_print_csv(const struct report *report, FILE *out)
{
	g_auto(GStrv) columns = csv_columns(report->rows, report->query->shows_own);
	csv_print_heading(out, columns);
	for (size_t i = 0; i < report->rows->list->len && !ferror(out); i++) {
		g_autoptr(json_t) row = row_object(report, i);
		csv_print_row(out, columns, row);
	}
}
