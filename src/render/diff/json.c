#include <math.h>

#include "query/diff/repeats.h"
#include "render/diff/diff.h"
#include "render/diff/verdict.h"
#include "render/json_gaps.h"
#include "text/json.h"

json_t *diff_change_json(const struct change *change)
{
	json_t *object = json_object();
	json_set_integer(object, "old", change->old);
	json_set_integer(object, "new", change->new);
	json_set_integer(object, "change", change_amount(change));
	json_object_set_new(object, "ratio",
			    change->old ? json_real(share_of(change->new, change->old))
					: json_null());
	json_object_set_new(object, "noise", json_real(round(change->noise)));
	json_object_set_new(object, "within_noise", json_boolean(change_is_noise(change)));
	return object;
}

static const char *status_of(const struct diff_row *row)
{
	if (!row->old || !row->new)
		return row->new ? "appeared" : "gone";
	return change_amount(&row->self) || change_amount(&row->total) ? "changed" : "same";
}

static json_t *row_object(const void *data, size_t index)
{
	const struct diff *diff = data;
	const struct diff_row *row = &g_array_index(diff->rows, struct diff_row, index);
	const struct group *group = diff_row_group(row);
	json_t *object = json_object();
	json_set_text(object, "name", group->name);
	if (row->old && !g_str_equal(row->old->name, group->name))
		json_set_text(object, "old_name", row->old->name);
	json_set_text(object, "image", group->image);
	if (*group->file)
		json_set_text(object, "file", group->file);
	if (row->costs->via)
		json_set_text(object, "via", row->costs->via);
	json_set_text(object, "status", status_of(row));
	json_object_set_new(object, "self", diff_change_json(&row->self));
	json_object_set_new(object, "total", diff_change_json(&row->total));
	if (diff->old.rows->has_calls && diff->new.rows->has_calls)
		json_object_set_new(object, "calls", diff_change_json(&row->calls));
	return object;
}

static json_t *side_object(const struct diff *diff, const struct diff_side *side)
{
	const struct profile *profile = side->query->profile;
	json_t *object = json_object();
	json_set_text(object, "command", profile_last_run(profile)->command);
	json_set_integer(object, "total", side == &diff->old ? diff->whole.old : diff->whole.new);
	json_set_integer(object, "truncated", side->summary.truncated / diff_runs_summed(diff));
	json_set_integer(object, "lost", side->summary.lost);
	json_object_set_new(object, "gaps", json_gaps(side->query));
	json_object_set_new(object, "warnings", json_text_list(side->query->profile->warnings));
	return object;
}

static json_t *gaps_of_both(const json_t *head)
{
	static const char *const sides[] = { "old", "new" };
	json_t *list = json_array();
	for (size_t side = 0; side < G_N_ELEMENTS(sides); side++) {
		const json_t *gaps = json_object_get(json_object_get(head, sides[side]), "gaps");
		for (size_t i = 0; i < json_array_size(gaps); i++) {
			json_t *gap = json_copy(json_array_get(gaps, i));
			json_set_text(gap, "side", sides[side]);
			json_array_append_new(list, gap);
		}
	}
	return list;
}

static json_t *totals_list(const int64_t *totals, size_t count)
{
	json_t *list = json_array();
	for (size_t i = 0; i < count; i++)
		json_array_append_new(list, json_integer(totals[i]));
	return list;
}

static json_t *repeats_object(const struct diff *diff)
{
	const struct repeats *repeats = &diff->repeats;
	json_t *object = json_object();
	json_set_integer(object, "count", (int64_t)repeats->count);
	json_set_text(object, "source", repeats->from_kernel ? "kernel" : "profile");
	json_object_set_new(object, "confidence", json_real(REPEATS_CONFIDENCE));
	json_object_set_new(object, "low", json_real(round(repeats_low(diff))));
	json_object_set_new(object, "high", json_real(round(repeats_high(diff))));
	json_object_set_new(object, "old", totals_list(repeats->old, repeats->count));
	json_object_set_new(object, "new", totals_list(repeats->new, repeats->count));
	return object;
}

void diff_print_json_rows(const struct diff *diff, const json_t *head, FILE *out)
{
	json_print_rows(out, head, diff->rows->len, row_object, diff);
}

void diff_print_json(const struct diff_report *report, FILE *out)
{
	const struct diff *diff = report->diff;
	const struct metric *metric =
		profile_metric(diff->new.query->profile, diff->new.query->metric);
	g_autoptr(json_t) head = json_object();
	json_set_text(head, "metric", metric->name);
	json_set_text(head, "unit", metric->unit);
	json_object_set_new(head, "total", diff_change_json(&diff->whole));
	if (report->judgement.verdict != VERDICT_NONE)
		json_set_text(head, "verdict", diff_verdict_name(report->judgement.verdict));
	if (diff->repeats.count)
		json_object_set_new(head, "runs", repeats_object(diff));
	json_object_set_new(head, "jitter", json_real(diff->jitter));
	json_object_set_new(head, "old", side_object(diff, &diff->old));
	json_object_set_new(head, "new", side_object(diff, &diff->new));
	json_object_set_new(head, "gaps", gaps_of_both(head));
	json_set_text(head, "by", groups_heading(diff->new.rows->groups));
	json_object_set_new(head, "caveats", json_text_list(report->caveats));
	diff_print_json_rows(diff, head, out);
}
