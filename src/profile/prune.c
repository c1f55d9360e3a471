/*
 * Mark and sweep. A row refers only to tables above its own and to earlier rows of its own, so one
 * pass from the last row to the first finds all that is in use. The schema tells which fields are
 * references, so a new table is pruned rightly without a change here, and is kept whole.
 */
#include "profile/prune.h"

#include <string.h>

#include "profile/samples.h"
#include "profile/schema.h"

struct pruner {
	struct profile *profile;
	uint32_t *ids[PROFILE_TABLE_COUNT]; /* first 1 for a row in use, then its new id */
};

static const struct {
	enum sample_column column;
	enum profile_table table;
} sample_references[] = {
	{ SAMPLE_STACK, PROFILE_STACKS },
	{ SAMPLE_THREAD, PROFILE_THREADS },
	{ SAMPLE_LABELS, PROFILE_LABELS },
};

static bool is_kept_whole(enum profile_table table, bool keeps_idle_tasks)
{
	switch (table) {
	case PROFILE_PROCESSES:
	case PROFILE_THREADS:
		return keeps_idle_tasks;
	case PROFILE_LABELS:
	case PROFILE_IMAGES:
	case PROFILE_SOURCES:
	case PROFILE_FUNCTIONS:
	case PROFILE_FRAMES:
	case PROFILE_LOCATIONS:
	case PROFILE_STACKS:
	case PROFILE_MARKS:
	case PROFILE_POINTS:
	case PROFILE_CODE:
	case PROFILE_INTERPRETERS:
	case PROFILE_SHARED_OBJECTS:
		return false;
	default:
		return true;
	}
}

static void mark_samples(struct pruner *pruner)
{
	AUTO(sample_scan) scan = sample_scan_new(pruner->profile);
	for (size_t count; (count = sample_scan_next(scan));) {
		for (size_t i = 0; i < G_N_ELEMENTS(sample_references); i++) {
			const int64_t *ids = sample_scan_column(scan, sample_references[i].column);
			for (size_t row = 0; row < count; row++)
				pruner->ids[sample_references[i].table][ids[row]] = 1;
		}
	}
}

static void mark_references(struct pruner *pruner, enum profile_table table, uint32_t id)
{
	const struct schema *schema = &schemas[table];
	const void *row = table_row(&pruner->profile->tables[table], id);
	pruner->ids[table][id] = 1;
	for (const struct field *field = schema->fields;
	     field < schema->fields + schema->field_count; field++) {
		bool is_parent = table == PROFILE_PROCESSES && field->bound == table;
		if (field->type == FIELD_REFERENCE && !is_parent)
			pruner->ids[field->bound][field_number(field, row)] = 1;
	}
}

static void mark_attachments(struct pruner *pruner)
{
	const struct profile *profile = pruner->profile;
	uint32_t *processes = pruner->ids[PROFILE_PROCESSES];
	processes[0] = 1;
	table_for_each(id, &profile->tables[PROFILE_MARKS])
		pruner->ids[PROFILE_MARKS][id] = processes[profile_mark(profile, id)->process];
	table_for_each(id, &profile->tables[PROFILE_POINTS])
		pruner->ids[PROFILE_POINTS][id] = processes[profile_point(profile, id)->process];
	table_for_each(id, &profile->tables[PROFILE_INTERPRETERS])
		pruner->ids[PROFILE_INTERPRETERS][id] =
			pruner->ids[PROFILE_IMAGES][profile_interpreter(profile, id)->image];

	/* Renaming joins functions, and leaves the code with one that no frame has any more. */
	g_autoptr(GHashTable) by_name = g_hash_table_new(NULL, NULL);
	table_for_each(id, &profile->tables[PROFILE_FUNCTIONS]) {
		if (pruner->ids[PROFILE_FUNCTIONS][id])
			g_hash_table_insert(by_name, (char *)profile_function(profile, id)->name,
					    GUINT_TO_POINTER(id));
	}
	table_for_each(id, &profile->tables[PROFILE_CODE]) {
		struct code *code = table_row(&profile->tables[PROFILE_CODE], id);
		if (!pruner->ids[PROFILE_FUNCTIONS][code->function])
			code->function = GPOINTER_TO_UINT(g_hash_table_lookup(
				by_name, profile_function(profile, code->function)->name));
		pruner->ids[PROFILE_CODE][id] =
			code->function && pruner->ids[PROFILE_IMAGES][code->image];
	}
}

static void skip_removed_parents(struct pruner *pruner)
{
	struct table *processes = &pruner->profile->tables[PROFILE_PROCESSES];
	table_for_each(id, processes) {
		struct process *process = table_row(processes, id);
		if (!pruner->ids[PROFILE_PROCESSES][process->parent])
			process->parent = profile_process(pruner->profile, process->parent)->parent;
	}
}

static void assign_ids(struct pruner *pruner, enum profile_table table)
{
	uint32_t *ids = pruner->ids[table];
	uint32_t count = 0;
	ids[0] = 0;
	table_for_each(id, &pruner->profile->tables[table])
		ids[id] = ids[id] ? ++count : 0;
}

/* Comes before the tables shrink, since a scan checks ids against them. */
static void rewrite_samples(struct pruner *pruner)
{
	for (size_t i = 0; i < G_N_ELEMENTS(sample_references); i++)
		samples_replace_ids(pruner->profile, sample_references[i].column,
				    pruner->ids[sample_references[i].table]);
}

static void sweep(struct pruner *pruner, enum profile_table table)
{
	const struct schema *schema = &schemas[table];
	struct table *rows = &pruner->profile->tables[table];
	uint32_t last = 0;
	table_for_each(id, rows) {
		if (!pruner->ids[table][id])
			continue;
		void *row = memmove(table_row(rows, ++last), table_row(rows, id), rows->row_size);
		for (const struct field *field = schema->fields;
		     field < schema->fields + schema->field_count; field++) {
			if (field->type == FIELD_REFERENCE)
				field_set_number(
					field, row,
					pruner->ids[field->bound][field_number(field, row)]);
		}
	}
	rows->count = last + 1;
	table_drop_index(rows);
	g_array_set_size(pruner->profile->changed[table], 0);
}

void profile_prune(struct profile *profile, bool keeps_idle_tasks)
{
	struct pruner pruner = { .profile = profile };
	for (size_t table = 0; table < PROFILE_TABLE_COUNT; table++)
		pruner.ids[table] = g_new0(uint32_t, profile_count(profile, table));
	mark_samples(&pruner);
	for (size_t table = PROFILE_TABLE_COUNT; table--;) {
		bool is_whole = is_kept_whole(table, keeps_idle_tasks);
		for (uint32_t id = profile_count(profile, table); --id;) {
			if (is_whole || pruner.ids[table][id])
				mark_references(&pruner, table, id);
		}
	}
	mark_attachments(&pruner);
	skip_removed_parents(&pruner);

	for (size_t table = 0; table < PROFILE_TABLE_COUNT; table++)
		assign_ids(&pruner, table);
	rewrite_samples(&pruner);
	for (size_t table = 0; table < PROFILE_TABLE_COUNT; table++)
		sweep(&pruner, table);
	for (size_t table = 0; table < PROFILE_TABLE_COUNT; table++)
		g_free(pruner.ids[table]);
}

void profile_keep_rows(struct profile *profile, enum profile_table table,
		       bool (*is_kept)(const void *context, const void *row), const void *context)
{
	struct table *rows = &profile->tables[table];
	uint32_t count = 1;
	table_for_each(id, rows) {
		if (is_kept(context, table_row(rows, id)))
			memmove(table_row(rows, count++), table_row(rows, id), rows->row_size);
	}
	rows->count = count;
}
