/* Puts gaps into words, for all outputs. */
#include <inttypes.h>

#include "profile/gaps.h"
#include "profile/samples.h"
#include "text/units.h"
#include "text/wall_clock.h"

#define MAX_SENTENCES_OF_A_KIND 8

/* Gaps that share a sentence. */
struct group {
	struct gap first;
	int64_t count;
	int64_t size; /* of all */
};

/* For these kinds the size is a number that names something, and does not add up. */
static bool is_told_apart_by_size(enum gap_kind kind)
{
	return kind == GAP_COMMAND_FAILED || kind == GAP_COMMAND_KILLED || kind == GAP_DURATION;
}

static int64_t size_of(const struct gap *gap)
{
	int64_t span = gap->end;
	cost_subtract(&span, gap->start);
	return gap->kind == GAP_DOWNTIME ? span : gap->size;
}

static GArray *group_gaps(const GArray *gaps)
{
	GArray *groups = g_array_new(false, true, sizeof(struct group));
	g_autoptr(GHashTable) places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	for (size_t i = 0; i < gaps->len; i++) {
		const struct gap *gap = gaps_at(gaps, i);
		char *key = g_strdup_printf("%u %" PRId64 " %s\n%s", gap->kind,
					    is_told_apart_by_size(gap->kind) ? gap->size : 0,
					    gap->subject, gap->reason);
		size_t place = GPOINTER_TO_SIZE(g_hash_table_lookup(places, key));
		if (!place)
			place = g_array_append_vals(groups, &(struct group){ .first = *gap }, 1)
					->len;
		g_hash_table_insert(places, key, GSIZE_TO_POINTER(place));
		struct group *group = &g_array_index(groups, struct group, place - 1);
		group->count++;
		cost_add(&group->size, size_of(gap));
	}
	return groups;
}

/* "gzip", or "gzip (3 processes)". */
static void put_program(GString *text, const struct group *group)
{
	g_string_append(text, *group->first.subject ? group->first.subject : "A process");
	if (group->count > 1)
		g_string_append_printf(text, " (%s processes)", units_count(group->count).text);
}

static void put_downtime(GString *text, const struct profile *profile, const struct group *group)
{
	int64_t ns = CLAMP(group->size, 0, INT64_MAX / 1000) * 1000;
	int64_t start = profile_run(profile, group->first.run)->start_ns / 1000;
	cost_add(&start, group->first.start);
	g_autofree char *moment = wall_clock_format(start, false);
	g_string_append_printf(text, "Nothing was recorded for %s", units_value(ns, "ns").text);
	if (group->count > 1)
		g_string_append_printf(text, " in %s stretches, the first",
				       units_count(group->count).text);
	g_string_append_printf(text, " from %s", moment);
}

static void put_lost(GString *text, struct profile *profile, int64_t lost)
{
	uint32_t counter = profile_find_metric(profile, "samples");
	if (profile_find_metric(profile, "alloc-bytes")) {
		g_string_append_printf(
			text, "%s allocations or samples were dropped, and are in no total",
			units_count(lost).text);
		return;
	}
	g_string_append_printf(text, "%s samples", units_count(lost).text);
	double taken = counter ? (double)samples_total(profile, counter) : 0;
	if (counter && taken >= 0 && lost > 0)
		g_string_append_printf(text, " (%s)",
				       units_share((double)lost / (taken + (double)lost)).text);
	g_string_append(text,
			" were lost because the recorder fell behind; record with a lower -F");
}

static void put_unsampled(GString *text, const struct profile *profile, const struct group *group)
{
	const char *name = group->first.subject;
	const char *unit = profile_metric(profile, profile_find_metric(profile, name))->unit;
	bool is_cpu = g_str_equal(name, "cpu");
	g_string_append_printf(text, "%s of the %s is in no sample",
			       group->size ? units_value(group->size, is_cpu ? "ns" : unit).text
					   : "Part",
			       is_cpu  ? "CPU time"
			       : *name ? name
				       : "cost");
}

static void put_about_program(GString *text, const struct group *group)
{
	enum gap_kind kind = group->first.kind;
	if (kind == GAP_NO_LEAK_SEARCH && group->size)
		g_string_append_printf(text, "There may be leaks among %s of reachable blocks in ",
				       units_value(group->size, "bytes").text);
	else if (kind == GAP_NO_LEAK_SEARCH)
		g_string_append(text, "There was no search for leaks in ");
	put_program(text, group);
	if (kind == GAP_UNRECORDED_PROCESS && group->size)
		g_string_append_printf(text, ", which used at least %s of CPU time,",
				       units_value(group->size, "ns").text);
	if (kind == GAP_UNRECORDED_PROCESS)
		g_string_append(text, " is not recorded");
	else if (kind == GAP_PARTLY_RECORDED)
		g_string_append(text, " is not fully recorded");
	else if (kind == GAP_OUTLIVED_RECORDING)
		g_string_append(
			text, " still ran when the recording ended; --wait would record the rest");
	else if (kind == GAP_UNSEEN_MEMORY)
		g_string_append_printf(text, " has %s%s more memory than Tally saw it allocate",
				       group->size ? "about " : "",
				       group->size ? units_value(group->size, "bytes").text
						   : "far");
}

static void put_statement(GString *text, struct profile *profile, const struct group *group)
{
	const struct gap *gap = &group->first;
	switch (gap->kind) {
	case GAP_OTHER:
		g_string_append_printf(text, "Something%s%s is missing that a later Tally can name",
				       *gap->subject ? " about " : "", gap->subject);
		break;
	case GAP_COMMAND_FAILED:
		g_string_append_printf(text, "The command failed with status %" PRId64, gap->size);
		break;
	case GAP_COMMAND_KILLED:
		g_string_append_printf(text, "The command was ended by signal %" PRId64 " (%s)",
				       gap->size, g_strsignal((int)gap->size));
		break;
	case GAP_FILE_CUT:
		g_string_append(
			text,
			"The profile is unfinished, cut short or damaged, so its costs are too low");
		break;
	case GAP_LIVE:
		g_string_append(
			text,
			"The profile is live: it is still being recorded, and these are the costs so far");
		break;
	case GAP_DURATION:
		g_string_append_printf(
			text, "--duration ended the recording after %s, and the program ran on",
			units_value(gap->size, "ns").text);
		break;
	case GAP_LOST_SAMPLES:
		put_lost(text, profile, group->size);
		break;
	case GAP_UNSAMPLED:
		put_unsampled(text, profile, group);
		break;
	case GAP_DOWNTIME:
		put_downtime(text, profile, group);
		break;
	case GAP_FILTERED:
		g_string_append_printf(text, "This is only a part, exported with %s", gap->subject);
		break;
	default:
		put_about_program(text, group);
		break;
	}
	if (is_told_apart_by_size(gap->kind) && group->count > 1)
		g_string_append_printf(text, ", in %s runs", units_count(group->count).text);
}

static void clear_sentence(void *sentence)
{
	g_free(((struct gap_sentence *)sentence)->text);
}

static void add_sentence(GArray *sentences, enum gap_kind kind, char *text)
{
	g_array_append_vals(sentences, &(struct gap_sentence){ .kind = kind, .text = text }, 1);
}

GArray *gaps_describe(struct profile *profile, const GArray *gaps)
{
	GArray *sentences = g_array_new(false, false, sizeof(struct gap_sentence));
	g_array_set_clear_func(sentences, clear_sentence);
	g_autoptr(GArray) groups = group_gaps(gaps);
	int64_t counts[GAP_KIND_COUNT] = { 0 };
	for (size_t i = 0; i < groups->len; i++) {
		const struct group *group = &g_array_index(groups, struct group, i);
		if (++counts[group->first.kind] > MAX_SENTENCES_OF_A_KIND)
			continue;
		GString *text = g_string_new(NULL);
		put_statement(text, profile, group);
		g_string_append_printf(text, "%s%s.", *group->first.reason ? ": " : "",
				       group->first.reason);
		add_sentence(sentences, group->first.kind, g_string_free(text, false));
	}
	for (size_t kind = 0; kind < GAP_KIND_COUNT; kind++) {
		if (counts[kind] > MAX_SENTENCES_OF_A_KIND)
			add_sentence(
				sentences, kind,
				g_strdup_printf(
					"There are %s more gaps of the kind %s.",
					units_count(counts[kind] - MAX_SENTENCES_OF_A_KIND).text,
					gap_kind_name(kind)));
	}
	return sentences;
}
