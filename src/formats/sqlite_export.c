/* Writes an SQLite database with the schema of sqlite_schema.sql. It is built in memory. */
#include <formats/assets.h>
#include <sqlite3.h>

#include "formats/exporters.h"
#include "profile/gaps.h"
#include "profile/machines.h"
#include "query/estimate.h"
#include "query/rows.h"
#include "query/scan.h"
#include "text/text.h"

struct writer {
	sqlite3 *database;
	GHashTable *inserts; /* a prepared statement for each table's name */
	char *failure;	     /* the first; nothing is done after it */
};

static void writer_deinit(struct writer *writer)
{
	g_hash_table_unref(writer->inserts);
	sqlite3_close(writer->database);
	g_free(writer->failure);
}

static void finalize(void *statement)
{
	sqlite3_finalize(statement);
}

static void check(struct writer *writer, int status)
{
	if (status != SQLITE_OK && status != SQLITE_DONE && !writer->failure)
		writer->failure = g_strdup(sqlite3_errmsg(writer->database));
}

static sqlite3_stmt *insert_statement(struct writer *writer, const char *table, size_t columns)
{
	sqlite3_stmt *statement = g_hash_table_lookup(writer->inserts, table);
	if (statement)
		return statement;
	g_autoptr(GString) sql = g_string_new(NULL);
	g_string_printf(sql, "INSERT INTO %s VALUES (?", table);
	for (size_t i = 1; i < columns; i++)
		g_string_append(sql, ", ?");
	g_string_append_c(sql, ')');
	check(writer, sqlite3_prepare_v2(writer->database, sql->str, -1, &statement, NULL));
	g_hash_table_insert(writer->inserts, (void *)table, statement);
	return statement;
}

/* Text if `text` is set. Empty text and absent numbers are NULL. */
struct cell {
	const char *text;
	int64_t number;
	bool absent;
};

/* clang-format off */
#define TEXT(value) { .text = (value), .absent = !*(value) }
#define NUMBER(value) { .number = (value) }
#define NONZERO(value) { .number = (value), .absent = !(value) }
/* clang-format on */
#define INSERT(writer, table, ...)                            \
	insert(writer, table, (struct cell[]){ __VA_ARGS__ }, \
	       sizeof((struct cell[]){ __VA_ARGS__ }) / sizeof(struct cell))

static void insert(struct writer *writer, const char *table, const struct cell *cells, size_t count)
{
	sqlite3_stmt *statement = insert_statement(writer, table, count);
	if (writer->failure)
		return;
	for (size_t i = 0; i < count; i++) {
		if (cells[i].absent)
			sqlite3_bind_null(statement, i + 1);
		else if (cells[i].text)
			sqlite3_bind_text(statement, i + 1, text_valid(cells[i].text), -1, g_free);
		else
			sqlite3_bind_int64(statement, i + 1, cells[i].number);
	}
	check(writer, sqlite3_step(statement));
	sqlite3_reset(statement);
}

static void insert_runs(struct writer *writer, const struct profile *profile)
{
	static const char *const rules[METRIC_RULE_COUNT] = { "sum", "maximum", "level", "peak" };
	table_for_each(id, &profile->tables[PROFILE_RUNS]) {
		const struct run *row = profile_run(profile, id);
		INSERT(writer, "runs", NUMBER(id), TEXT(row->engine), TEXT(row->command),
		       TEXT(row->host), NONZERO(row->start_ns), NONZERO(row->duration),
		       NUMBER(row->lost_samples),
		       { .number = row->exit_status,
			 .absent = !(row->flags & RUN_HAS_EXIT_STATUS) },
		       NUMBER((row->flags & RUN_ARCS_ONLY) != 0));
	}
	table_for_each(id, &profile->tables[PROFILE_SETTINGS]) {
		const struct setting *row = profile_setting(profile, id);
		INSERT(writer, "settings", NUMBER(id), NONZERO(row->run), TEXT(row->name),
		       TEXT(row->value));
	}
	table_for_each(id, &profile->tables[PROFILE_NOTES]) {
		const struct note *row = profile_note(profile, id);
		INSERT(writer, "notes", NUMBER(id), NONZERO(row->run), TEXT(row->text));
	}
	table_for_each(id, &profile->tables[PROFILE_METRICS]) {
		const struct metric *row = profile_metric(profile, id);
		INSERT(writer, "metrics", NUMBER(id), TEXT(row->name), TEXT(row->unit),
		       TEXT(rules[row->rule]), NUMBER(row->sampled));
	}
}

static void insert_gaps(struct writer *writer, struct profile *profile)
{
	g_autoptr(GArray) gaps = gaps_list(profile);
	g_autoptr(GArray) alone = g_array_new(false, false, sizeof(struct gap));
	g_array_set_size(alone, 1);
	for (size_t i = 0; i < gaps->len; i++) {
		const struct gap *row = gaps_at(gaps, i);
		*gaps_at(alone, 0) = *row;
		g_autoptr(GArray) sentences = gaps_describe(profile, alone);
		INSERT(writer, "gaps", NUMBER((int64_t)i + 1), NONZERO(row->run),
		       NONZERO(row->process), TEXT(gap_kind_name(row->kind)),
		       TEXT(gap_sentences_at(sentences, 0)->text), TEXT(row->subject),
		       NUMBER(row->start), NONZERO(row->end), NONZERO(row->size));
	}
}

static void insert_tasks(struct writer *writer, const struct profile *profile)
{
	table_for_each(id, &profile->tables[PROFILE_LABELS]) {
		const struct label *row = profile_label(profile, id);
		INSERT(writer, "labels", NUMBER(id), TEXT(row->name), TEXT(row->value),
		       NONZERO(row->next));
	}
	table_for_each(id, &profile->tables[PROFILE_PROCESSES]) {
		const struct process *row = profile_process(profile, id);
		INSERT(writer, "processes", NUMBER(id), NONZERO(row->run), NUMBER(row->pid),
		       NONZERO(row->parent), TEXT(row->name), TEXT(row->command),
		       NONZERO(row->labels));
	}
	table_for_each(id, &profile->tables[PROFILE_THREADS]) {
		const struct thread *row = profile_thread(profile, id);
		INSERT(writer, "threads", NUMBER(id), NONZERO(row->process), NUMBER(row->tid),
		       TEXT(row->name));
	}
	table_for_each(id, &profile->tables[PROFILE_MARKS]) {
		const struct mark *row = profile_mark(profile, id);
		INSERT(writer, "marks", NUMBER(id), NONZERO(row->process), TEXT(row->name),
		       NUMBER(row->time));
	}
	table_for_each(id, &profile->tables[PROFILE_SPANS]) {
		const struct timed_span *row = profile_timed_span(profile, id);
		INSERT(writer, "spans", NUMBER(id), NONZERO(row->thread), TEXT(row->name),
		       NUMBER(row->start_ns), NUMBER(row->duration_ns), NUMBER(row->weight),
		       NUMBER(!!(row->flags & SPAN_UNFINISHED)),
		       NUMBER(!!(row->flags & SPAN_MIGRATED)));
	}
	table_for_each(id, &profile->tables[PROFILE_POINTS]) {
		const struct point *row = profile_point(profile, id);
		INSERT(writer, "points", NUMBER(id), NONZERO(row->process), TEXT(row->series),
		       NUMBER(row->time), NUMBER(row->value));
	}
}

static void insert_code(struct writer *writer, const struct profile *profile)
{
	static const char *const kinds[IMAGE_KIND_COUNT] = { "user", "kernel", "anonymous", "cut",
							     "script" };
	table_for_each(id, &profile->tables[PROFILE_IMAGES]) {
		const struct image *row = profile_image(profile, id);
		INSERT(writer, "images", NUMBER(id), TEXT(row->name), TEXT(row->path),
		       TEXT(row->build_id), TEXT(kinds[row->kind]),
		       TEXT(machine_name(row->machine)));
	}
	table_for_each(id, &profile->tables[PROFILE_FUNCTIONS]) {
		const struct function *row = profile_function(profile, id);
		INSERT(writer, "functions", NUMBER(id), TEXT(row->name), NONZERO(row->image),
		       TEXT(profile_source(profile, row->source)->path), NONZERO(row->line));
	}
	table_for_each(id, &profile->tables[PROFILE_FRAMES]) {
		const struct frame *row = profile_frame(profile, id);
		INSERT(writer, "frames", NUMBER(id), NONZERO(row->function),
		       TEXT(profile_source(profile, row->source)->path), NONZERO(row->line),
		       NONZERO(row->caller));
	}
	table_for_each(id, &profile->tables[PROFILE_LOCATIONS]) {
		const struct location *row = profile_location(profile, id);
		INSERT(writer, "locations", NUMBER(id), NONZERO(row->image), NONZERO(row->address),
		       NONZERO(row->frame));
	}
	table_for_each(id, &profile->tables[PROFILE_STACKS]) {
		const struct stack *row = profile_stack(profile, id);
		INSERT(writer, "stacks", NUMBER(id), NONZERO(row->parent), NONZERO(row->location));
	}
}

static void insert_arcs(struct writer *writer, const struct profile *profile)
{
	table_for_each(id, &profile->tables[PROFILE_ARCS]) {
		const struct arc *row = profile_arc(profile, id);
		INSERT(writer, "arcs", NUMBER(id), NONZERO(row->caller), NONZERO(row->callee),
		       NONZERO(row->thread), NUMBER(row->calls),
		       NUMBER((row->flags & ARC_RECURSIVE) != 0));
	}
	table_for_each(id, &profile->tables[PROFILE_ARC_COSTS]) {
		const struct arc_cost *row = profile_arc_cost(profile, id);
		INSERT(writer, "arc_costs", NONZERO(row->arc), NONZERO(row->metric),
		       NUMBER(row->value));
	}
	table_for_each(id, &profile->tables[PROFILE_JUMPS]) {
		const struct jump *row = profile_jump(profile, id);
		INSERT(writer, "jumps", NUMBER(id), NONZERO(row->from), NONZERO(row->to),
		       NONZERO(row->thread), NUMBER(row->conditional), NUMBER(row->executed),
		       NUMBER(row->taken));
	}
	table_for_each(id, &profile->tables[PROFILE_CONTEXT_COSTS]) {
		const struct context_cost *row = profile_context_cost(profile, id);
		INSERT(writer, "context_costs", NONZERO(row->stack), NONZERO(row->thread),
		       NONZERO(row->metric), NUMBER(row->time), NUMBER(row->value));
	}
}

static void insert_samples(struct writer *writer, const struct query *query)
{
	AUTO(query_scan) scan = query_scan_new(query);
	struct sample sample;
	const int64_t *values;
	for (int64_t id = 1; !writer->failure && (values = query_scan_sample(scan, &sample));
	     id++) {
		INSERT(writer, "samples", NUMBER(id), NUMBER(sample.time), NONZERO(sample.thread),
		       { .number = sample.cpu - 1, .absent = sample.cpu == SAMPLE_NO_CPU },
		       NONZERO(sample.stack), NONZERO(sample.labels));
		table_for_each(metric, &query->profile->tables[PROFILE_METRICS]) {
			if (values[metric - 1])
				INSERT(writer, "sample_values", NUMBER(id), NUMBER(metric),
				       NUMBER(values[metric - 1]));
		}
	}
}

static bool insert_function_costs(struct writer *writer, struct query *query, GError **error)
{
	if (query_call_data(query) == CALLS_MIXED)
		estimate_stacks(query, ESTIMATE_ALL_METRICS);
	struct query each = *query;
	table_for_each(metric, &query->profile->tables[PROFILE_METRICS]) {
		each.metric = metric;
		AUTO(rows) rows = rows_flat(&each, BY_FUNCTION, error);
		if (!rows)
			return false;
		for (size_t i = 0; i < rows->list->len; i++) {
			const struct cost_row *row = rows_get(rows, i);
			const struct group *group = groups_get(rows->groups, row->group);
			INSERT(writer, "function_costs",
			       TEXT(profile_metric(query->profile, metric)->name),
			       TEXT(group->name), TEXT(group->image), TEXT(group->file),
			       NUMBER(row->self), NUMBER(row->total),
			       { .number = row->calls, .absent = !rows->has_calls });
		}
	}
	return true;
}

static void execute(struct writer *writer, const char *sql)
{
	check(writer, sqlite3_exec(writer->database, sql, NULL, NULL, NULL));
}

bool sqlite_export(struct query *query, FILE *out, GError **error)
{
	SCOPED(writer) writer = { .inserts = g_hash_table_new_full(NULL, NULL, NULL, finalize) };
	check(&writer, sqlite3_open(":memory:", &writer.database));
	execute(&writer, "PRAGMA journal_mode = OFF; BEGIN;" SQLITE_SCHEMA_SQL);
	insert_runs(&writer, query->profile);
	insert_tasks(&writer, query->profile);
	insert_gaps(&writer, query->profile);
	insert_code(&writer, query->profile);
	insert_arcs(&writer, query->profile);
	insert_samples(&writer, query);
	/* Last, since it may replace call arcs with estimated stacks. */
	if (!insert_function_costs(&writer, query, error))
		return false;
	execute(&writer, "COMMIT");
	if (writer.failure)
		return error_set(error, 0, "cannot build the database: %s", writer.failure);

	sqlite3_int64 size;
	void *bytes = sqlite3_serialize(writer.database, "main", &size, 0);
	if (!bytes)
		return error_set(
			error, 0,
			"the database is over the limit of 2 GiB; narrow it with a filter");
	fwrite(bytes, 1, size, out);
	sqlite3_free(bytes);
	return true;
}
