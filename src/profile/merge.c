#include "profile/merge.h"

#include <string.h>

#include "profile/samples.h"
#include "profile/schema.h"

/* For a new id: the row belongs to a run that is left out. */
#define LEFT_OUT UINT32_MAX

struct merge {
	struct profile *into;
	struct profile *from;
	const struct merge_rules *rules;
	uint32_t *new_ids[PROFILE_TABLE_COUNT];
};

static bool check_metrics(const struct profile *into, const struct profile *from, GError **error)
{
	size_t count = profile_count(into, PROFILE_METRICS) - 1;
	table_for_each(id, &from->tables[PROFILE_METRICS]) {
		const struct metric *added = profile_metric(from, id);
		uint32_t known_id = profile_find_metric(into, added->name);
		const struct metric *known = profile_metric(into, known_id);
		count += !known_id;
		if (known_id && !g_str_equal(known->unit, added->unit))
			return error_set(
				error, 0,
				"cannot merge the profiles: metric %s is in %s in one and in %s in another",
				added->name, known->unit, added->unit);
		if (known_id && known->rule != added->rule)
			return error_set(
				error, 0,
				"cannot merge the profiles: metric %s combines by different rules",
				added->name);
	}
	if (count > PROFILE_MAX_METRICS)
		return error_set(error, 0, "cannot merge the profiles: they have over %d metrics",
				 PROFILE_MAX_METRICS);
	return true;
}

static bool is_left_out(const struct merge *merge, enum profile_table table, uint32_t id)
{
	if (!merge->rules->left_out)
		return false;
	const struct schema *schema = &schemas[table];
	const void *row = table_row(&merge->from->tables[table], id);
	for (size_t i = 0; i < schema->field_count; i++) {
		const struct field *field = &schema->fields[i];
		if (field->type == FIELD_REFERENCE &&
		    merge->new_ids[field->bound][field_number(field, row)] == LEFT_OUT)
			return true;
	}
	return table == PROFILE_RUNS && merge->rules->left_out[id];
}

static void translate_row(struct merge *merge, const struct schema *schema, void *row)
{
	for (size_t i = 0; i < schema->field_count; i++) {
		const struct field *field = &schema->fields[i];
		if (field->type == FIELD_REFERENCE) {
			const uint32_t *new_ids = merge->new_ids[field->bound];
			field_set_number(field, row, new_ids[field_number(field, row)]);
		} else if (field->type == FIELD_BYTES) {
			profile_keep_bytes(merge->into,
					   g_bytes_ref((GBytes *)field_pointer(field, row)));
		}
	}
}

static void merge_table(struct merge *merge, enum profile_table table)
{
	const struct table *rows = &merge->from->tables[table];
	table_for_each(id, rows) {
		if (is_left_out(merge, table, id)) {
			merge->new_ids[table][id] = LEFT_OUT;
			continue;
		}
		struct any_row row;
		memcpy(&row, table_row(rows, id), rows->row_size);
		translate_row(merge, &schemas[table], &row);
		merge->new_ids[table][id] = merge->rules->place(merge->rules->context, table, &row);
	}
}

static void merge_block(struct merge *merge, struct sample_scan *scan, size_t count)
{
	const int64_t *times = sample_scan_column(scan, SAMPLE_TIME);
	const int64_t *stacks = sample_scan_column(scan, SAMPLE_STACK);
	const int64_t *threads = sample_scan_column(scan, SAMPLE_THREAD);
	const int64_t *cpus = sample_scan_column(scan, SAMPLE_CPU);
	const int64_t *labels = sample_scan_column(scan, SAMPLE_LABELS);
	const struct table *metrics = &merge->from->tables[PROFILE_METRICS];
	const int64_t *columns[1 + PROFILE_MAX_METRICS];
	table_for_each(metric, metrics)
		columns[metric] = sample_scan_values(scan, metric);

	int64_t values[PROFILE_MAX_METRICS] = { 0 };
	for (size_t i = 0; i < count; i++) {
		if (merge->new_ids[PROFILE_THREADS][threads[i]] == LEFT_OUT)
			continue;
		table_for_each(metric, metrics)
			values[merge->new_ids[PROFILE_METRICS][metric] - 1] = columns[metric][i];
		struct sample sample = {
			.time = metric_combine(METRIC_SUM, times[i], merge->rules->shift),
			.stack = merge->new_ids[PROFILE_STACKS][stacks[i]],
			.thread = merge->new_ids[PROFILE_THREADS][threads[i]],
			.cpu = cpus[i],
			.labels = merge->new_ids[PROFILE_LABELS][labels[i]],
		};
		if (merge->rules->earliest)
			sample.time = MAX(sample.time, merge->rules->earliest);
		samples_add(merge->into, &sample, values);
	}
}

bool profile_merge_with(struct profile *into, struct profile *from, const struct merge_rules *rules,
			GError **error)
{
	if (!check_metrics(into, from, error))
		return false;

	struct merge merge = { .into = into, .from = from, .rules = rules };
	for (size_t table = 0; table < PROFILE_TABLE_COUNT; table++)
		merge.new_ids[table] = g_new0(uint32_t, profile_count(from, table));
	for (size_t table = 0; table < PROFILE_TABLE_COUNT; table++)
		merge_table(&merge, table);

	AUTO(sample_scan) scan = sample_scan_new(from);
	for (size_t count; (count = sample_scan_next(scan));)
		merge_block(&merge, scan, count);

	into->incomplete |= from->incomplete;
	into->is_live |= from->is_live;
	for (size_t i = 0; i < from->warnings->len; i++)
		profile_warn(into, "%s", (const char *)from->warnings->pdata[i]);
	for (size_t table = 0; table < PROFILE_TABLE_COUNT; table++)
		g_free(merge.new_ids[table]);
	return true;
}

static uint32_t add_row(void *profile, enum profile_table table, void *row)
{
	return profile_add(profile, table, row);
}

bool profile_merge(struct profile *into, struct profile *from, GError **error)
{
	return profile_merge_with(
		into, from, &(struct merge_rules){ .place = add_row, .context = into }, error);
}

struct profile *profile_without_runs(struct profile *profile, const bool *left_out)
{
	struct profile *copy = profile_new();
	struct merge_rules rules = { .place = add_row, .context = copy, .left_out = left_out };
	profile_merge_with(copy, profile, &rules, NULL);
	return copy;
}
