#include "compat/callgrind/report.h"

#include <stdio.h>
#include <string.h>

#include "formats/gap_comments.h"
#include "profile/series_files.h"
#include "text/text.h"
#include "text/units.h"

#define SHARE_WIDTH 9
#define LABEL_WIDTH 18

/* Callgrind leaves out the zeros at the end of a line of costs, and those show as dots. */
static bool is_given(const struct callgrind_report *report, const int64_t *values, size_t index)
{
	for (size_t i = index; values && i < report->costs->width; i++) {
		if (values[i])
			return true;
	}
	return values && !index;
}

static double percentage(const struct callgrind_report *report, int64_t value, size_t index)
{
	int64_t total = report->costs->totals[index];
	return total ? (double)value * 100 / (double)total : 0;
}

void callgrind_table_start(struct callgrind_report *report)
{
	for (size_t i = 0; i < report->shown.count; i++)
		report->widths[i] =
			(int)strlen(report->event_names->pdata[report->shown.indices[i]]);
}

void callgrind_table_widen(struct callgrind_report *report, const int64_t *values)
{
	for (size_t i = 0; i < report->shown.count; i++) {
		size_t index = report->shown.indices[i];
		int width = (int)strlen(units_count(values[index]).text) +
			    (report->shows_shares ? SHARE_WIDTH : 0);
		if (is_given(report, values, index))
			report->widths[i] = MAX(report->widths[i], width);
	}
}

void callgrind_table_print_heading(const struct callgrind_report *report)
{
	for (size_t i = 0; i < report->shown.count; i++)
		printf("%-*s ", report->widths[i],
		       (const char *)report->event_names->pdata[report->shown.indices[i]]);
}

static char *format_cell(const struct callgrind_report *report, const int64_t *values, size_t index)
{
	int padding = report->shows_shares ? SHARE_WIDTH : 0;
	if (!is_given(report, values, index))
		return g_strdup_printf(".%*s", padding, "");
	struct number_text count = units_count(values[index]);
	if (!report->shows_shares || !values[index])
		return g_strdup_printf("%s%*s", count.text, padding, "");
	double share = percentage(report, values[index], index);
	int decimals = (ABS(share) < 99.995) + (ABS(share) < 999.95);
	return g_strdup_printf("%s (%5.*f%%)", count.text, decimals, share);
}

void callgrind_table_print_values(const struct callgrind_report *report, const int64_t *values)
{
	for (size_t i = 0; i < report->shown.count; i++) {
		g_autofree char *cell = format_cell(report, values, report->shown.indices[i]);
		printf("%*s ", report->widths[i], cell);
	}
}

static void print_ruled_heading(const struct callgrind_report *report, const char *label)
{
	fputs(CALLGRIND_RULE, stdout);
	callgrind_table_print_heading(report);
	printf("%s\n" CALLGRIND_RULE, label);
}

void callgrind_table_print_sum(struct callgrind_report *report, const int64_t *values,
			       const char *label)
{
	callgrind_table_start(report);
	callgrind_table_widen(report, values);
	print_ruled_heading(report, "");
	callgrind_table_print_values(report, values);
	printf(" %s\n\n", label);
}

GPtrArray *callgrind_sorted_values(GHashTable *map, GCompareDataFunc compare, const void *context)
{
	GPtrArray *values = g_ptr_array_new();
	GHashTableIter each;
	g_hash_table_iter_init(&each, map);
	for (void *value; g_hash_table_iter_next(&each, NULL, &value);)
		g_ptr_array_add(values, value);
	g_ptr_array_sort_with_data(values, compare, (void *)context);
	return values;
}

static int compare_values(const struct callgrind_report *report, const int64_t *a, const int64_t *b)
{
	for (size_t i = 0; i < report->sorted.count; i++) {
		size_t index = report->sorted.indices[i];
		if (a[index] != b[index])
			return a[index] > b[index] ? -1 : 1;
		int order = is_given(report, b, index) - is_given(report, a, index);
		if (order)
			return order;
	}
	return 0;
}

static int compare_calls(const void *left, const void *right, void *report)
{
	const struct callgrind_calls *a = *(void *const *)left, *b = *(void *const *)right;
	return compare_values(report, a->values, b->values)
		       ?: strcmp(a->other->name, b->other->name);
}

static int compare_rows(const void *left, const void *right, void *report)
{
	const struct callgrind_row *a = *(void *const *)left, *b = *(void *const *)right;
	return compare_values(report, a->values, b->values) ?: strcmp(a->name, b->name);
}

static void end_with_object(const char *object)
{
	if (object)
		printf(" [%s]", object);
	putchar('\n');
}

void callgrind_table_print_calls(const struct callgrind_report *report, GHashTable *map,
				 const char *arrow, bool with_objects)
{
	g_autoptr(GPtrArray) list = callgrind_sorted_values(map, compare_calls, report);
	for (size_t i = 0; i < list->len; i++) {
		const struct callgrind_calls *calls = list->pdata[i];
		callgrind_table_print_values(report, calls->values);
		printf(" %s%s (%sx)", arrow, calls->other->name, units_count(calls->count).text);
		end_with_object(with_objects ? calls->other->object : NULL);
	}
}

static void print_text(const char *before, const char *text, const char *after)
{
	g_autofree char *printable = text_printable(text);
	printf("%s%s%s", before, printable, after);
}

/* Returns the number of the part, or NULL if the profile is not exactly one. */
static const char *print_descriptions(const struct callgrind_report *report)
{
	const struct profile *profile = report->query->profile;
	const char *part = NULL;
	size_t part_count = 0;
	table_for_each(id, &profile->tables[PROFILE_SETTINGS]) {
		const struct setting *setting = profile_setting(profile, id);
		if (g_str_equal(setting->name, "part")) {
			part = setting->value;
			part_count++;
		} else if (!g_str_equal(setting->name, "recorder") &&
			   !g_str_equal(setting->name, SERIES_FILE_SETTING) &&
			   !g_str_equal(setting->name, MACHINE_SETTING)) {
			print_text("", setting->name, ": ");
			print_text("", setting->value, "\n");
		}
	}
	table_for_each(id, &profile->tables[PROFILE_NOTES])
		print_text("Note: ", profile_note(profile, id)->text, "\n");
	g_autoptr(GPtrArray) gaps = gap_comments_sentences(report->query->profile);
	for (size_t i = 0; i < gaps->len; i++)
		print_text(GAP_SENTENCE_LABEL ": ", gaps->pdata[i], "\n");
	if (query_call_data(report->query) != CALLS_AS_ARCS)
		puts("Calls: derived from stacks, so their counts are unknown and show as 0");
	return part_count == 1 ? part : NULL;
}

static void print_target(const struct profile *profile, const char *part)
{
	const char *command = profile_first_run(profile)->command;
	print_text("Profiled target:  ", *command ? command : "(unknown)", "");
	bool has_one_process = profile_count(profile, PROFILE_PROCESSES) == 2;
	uint32_t pid = has_one_process ? profile_process(profile, 1)->pid : 0;
	if (pid) {
		printf(" (PID %u", pid);
		if (part)
			print_text(", part ", part, "");
		if (part && profile_count(profile, PROFILE_THREADS) == 2 &&
		    profile_thread(profile, 1)->tid && profile_thread(profile, 1)->tid != pid)
			printf(", thread %u", profile_thread(profile, 1)->tid);
		putchar(')');
	}
	putchar('\n');
}

static void print_events(const struct callgrind_report *report, const char *label,
			 const struct callgrind_events_list *events)
{
	printf("%-*s", LABEL_WIDTH - 1, label);
	for (size_t i = 0; i < events->count; i++)
		printf(" %s", (const char *)report->event_names->pdata[events->indices[i]]);
	putchar('\n');
}

static void print_paths(const char *label, char *const *paths, size_t count)
{
	for (size_t i = 0; i < MAX(count, 1); i++)
		printf("%-*s%s\n", LABEL_WIDTH, i ? "" : label, count ? paths[i] : "");
}

static void print_header(const struct callgrind_report *report)
{
	const struct profile *profile = report->query->profile;
	const char *creator = profile_find_setting(profile, 1, "recorder");
	printf(CALLGRIND_RULE "Profile data file '%s'", report->path);
	if (creator)
		print_text(" (creator: ", creator, ")");
	fputs("\n" CALLGRIND_RULE, stdout);
	print_target(profile, print_descriptions(report));
	print_events(report, "Events recorded:", &report->recorded);
	print_events(report, "Events shown:", &report->shown);
	print_events(report, "Event sort order:", &report->sorted);
	printf("%-*s", LABEL_WIDTH - 1, "Thresholds:");
	for (size_t i = 0; i < report->sorted.count; i++)
		printf(" %.15g", report->thresholds[i]);
	putchar('\n');
	print_paths("Include dirs:", (char **)report->folders->pdata, report->folders->len);
	print_paths("User annotated:", report->named_sources, g_strv_length(report->named_sources));
	printf("Auto-annotation:  %s\n\n", report->annotates_all ? "on" : "off");
}

static bool is_enough(const struct callgrind_report *report, const int64_t *covered)
{
	for (size_t i = 0; i < report->sorted.count; i++) {
		size_t index = report->sorted.indices[i];
		if (percentage(report, covered[index], index) < report->thresholds[i])
			return false;
	}
	return true;
}

/* Inclusive costs overlap, so what a row leaves out of the total stands for their sum. */
static void cover(const struct callgrind_costs *costs, const struct callgrind_row *row,
		  int64_t *covered)
{
	for (size_t i = 0; i < costs->width; i++) {
		if (costs->is_inclusive) {
			covered[i] = costs->totals[i];
			cost_subtract(&covered[i], row->values[i]);
		} else {
			cost_add(&covered[i], row->values[i]);
		}
	}
}

static void print_row(const struct callgrind_report *report, const struct callgrind_row *row)
{
	bool is_tree = report->shows_callers || report->shows_callees;
	if (is_tree)
		putchar('\n');
	if (report->shows_callers)
		callgrind_table_print_calls(report, row->callers, "< ", true);
	callgrind_table_print_values(report, row->values);
	printf(" %s%s", is_tree ? "*  " : "", row->name);
	end_with_object(row->object);
	if (report->shows_callees)
		callgrind_table_print_calls(report, row->callees, ">   ", true);
}

void callgrind_report_functions(struct callgrind_report *report, GHashTable *files)
{
	print_header(report);
	callgrind_table_print_sum(report, report->costs->totals, "PROGRAM TOTALS");
	g_autoptr(GPtrArray) rows =
		callgrind_sorted_values(report->costs->rows, compare_rows, report);
	callgrind_table_start(report);
	for (size_t i = 0; i < rows->len; i++)
		callgrind_table_widen(report, ((struct callgrind_row *)rows->pdata[i])->values);
	print_ruled_heading(report, " file:function");
	int64_t covered[PROFILE_MAX_METRICS] = { 0 };
	for (size_t i = 0; i < rows->len && !is_enough(report, covered); i++) {
		const struct callgrind_row *row = rows->pdata[i];
		print_row(report, row);
		cover(report->costs, row, covered);
		if (!g_str_equal(row->file->path, CALLGRIND_UNKNOWN_FILE))
			g_hash_table_add(files, row->file);
	}
	putchar('\n');
}
