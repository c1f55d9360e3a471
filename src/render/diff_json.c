#include <math.h>

#include "render/diff.h"
#include "render/json.h"

static json_t *change_object(const struct change *change)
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
	json_set_text(object, "status", status_of(row));
	json_object_set_new(object, "self", change_object(&row->self));
	json_object_set_new(object, "total", change_object(&row->total));
	if (diff->old.rows->has_calls && diff->new.rows->has_calls)
		json_object_set_new(object, "calls", change_object(&row->calls));
	return object;
}

static json_t *side_object(const struct diff_side *side)
{
	json_t *object = json_object();
	json_set_integer(object, "total", side->summary.total);
	json_set_integer(object, "truncated", side->summary.truncated);
	json_set_integer(object, "lost", side->summary.lost);
	json_object_set_new(object, "warnings", json_text_list(side->query->profile->warnings));
	return object;
}

void diff_print_json(const struct diff_report *report, FILE *out)
{
	static const char *const verdicts[] = {
		[VERDICT_PASS] = "pass",
		[VERDICT_FAIL] = "fail",
		[VERDICT_NOISY] = "inconclusive",
		[VERDICT_INCOMPLETE] = "inconclusive",
	};
	const struct diff *diff = report->diff;
	const struct metric *metric =
		profile_metric(diff->new.query->profile, diff->new.query->metric);
	g_autoptr(json_t) head = json_object();
	json_set_text(head, "metric", metric->name);
	json_set_text(head, "unit", metric->unit);
	json_object_set_new(head, "total", change_object(&diff->whole));
	if (report->verdict != VERDICT_NONE)
		json_set_text(head, "verdict", verdicts[report->verdict]);
	json_object_set_new(head, "jitter", json_real(diff->jitter));
	json_object_set_new(head, "old", side_object(&diff->old));
	json_object_set_new(head, "new", side_object(&diff->new));
	json_set_text(head, "by", grouping_names[diff->new.rows->groups->by]);
	json_object_set_new(head, "caveats", json_text_list(report->caveats));
	json_print_rows(out, head, diff->rows->len, row_object, diff);
}
