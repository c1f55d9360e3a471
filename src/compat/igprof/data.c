/* The reports for programs: SQL, which igprof-navigator's databases are made from, and JSON. */
#include <inttypes.h>
#include <sqlite3.h>

#include "compat/igprof/report.h"
#include "text/json.h"
#include "text/text.h"

/* No cost can shrink by this much, so it marks one that the baseline lacks. */
#define NEW_PERCENT (-101)

static const struct {
	const char *name;
	const char *columns;
} sql_tables[] = {
	{ "summary", "counter TEXT, total_count INTEGER, total_freq INTEGER, tick_period REAL" },
	{ "files", "id INTEGER PRIMARY KEY, name TEXT" },
	{ "symbols", "id INTEGER PRIMARY KEY, name TEXT, filename_id INTEGER REFERENCES files" },
	{ "mainrows", "id INTEGER PRIMARY KEY, symbol_id INTEGER REFERENCES symbols, "
		      "self_count INTEGER, cumulative_count INTEGER, kids INTEGER, "
		      "self_calls INTEGER, total_calls INTEGER, self_paths INTEGER, "
		      "total_paths INTEGER, pct REAL" },
	{ "children", "self_id INTEGER REFERENCES mainrows, parent_id INTEGER REFERENCES mainrows, "
		      "from_parent_count INTEGER, from_parent_calls INTEGER, "
		      "from_parent_paths INTEGER, pct REAL" },
	{ "parents", "self_id INTEGER REFERENCES mainrows, child_id INTEGER REFERENCES mainrows, "
		     "to_child_count INTEGER, to_child_calls INTEGER, to_child_paths INTEGER, "
		     "pct REAL" },
};

static double percent(const struct igprof_graph *graph, const struct igprof_cost *cost)
{
	double value = igprof_graph_percent(graph, cost);
	return isinf(value) ? NEW_PERCENT : value;
}

static void print_function_figures(const struct igprof_graph *graph,
				   const struct igprof_function *function)
{
	const int64_t figures[] = {
		igprof_net(function->self.values),
		igprof_net(function->total.values),
		igprof_graph_children(graph, function),
		igprof_net(function->self.calls),
		igprof_net(function->total.calls),
		function->paths,
		function->paths,
	};
	for (size_t i = 0; i < G_N_ELEMENTS(figures); i++)
		printf("%" PRId64 ", ", figures[i]);
	printf("%.2f", percent(graph, &function->total));
}

static void print_edge_figures(const struct igprof_graph *graph, const struct igprof_edge *edge,
			       bool caller_first)
{
	uint32_t caller = igprof_function(graph, edge->caller)->rank;
	uint32_t callee = igprof_function(graph, edge->callee)->rank;
	printf("%u, %u, %" PRId64 ", %" PRId64 ", %" PRId64 ", %.2f",
	       caller_first ? caller : callee, caller_first ? callee : caller,
	       igprof_net(edge->cost.values), igprof_net(edge->cost.calls), edge->paths,
	       percent(graph, &edge->cost));
}

/* The file's place in `files`, to which it is added if it is new. */
static uint32_t file_index(GHashTable *indexes, GPtrArray *files, char *file)
{
	if (!g_hash_table_contains(indexes, file)) {
		g_hash_table_insert(indexes, file, GUINT_TO_POINTER(files->len));
		g_ptr_array_add(files, file);
	}
	return GPOINTER_TO_UINT(g_hash_table_lookup(indexes, file));
}

/* The format is SQLite's, where %Q quotes text. */
static void print_statement(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *statement = sqlite3_vmprintf(format, arguments);
	va_end(arguments);
	printf("%s;\n", statement);
	sqlite3_free(statement);
}

static void insert_edges(const struct igprof_graph *graph, const GPtrArray *edges, bool callers)
{
	for (size_t i = 0; i < edges->len; i++) {
		printf("INSERT INTO %s VALUES (", callers ? "parents" : "children");
		print_edge_figures(graph, edges->pdata[i], callers);
		puts(");");
	}
}

void igprof_print_sql(const struct igprof_graph *graph)
{
	print_statement("BEGIN");
	for (size_t i = 0; i < G_N_ELEMENTS(sql_tables); i++) {
		print_statement("DROP TABLE IF EXISTS %s", sql_tables[i].name);
		print_statement("CREATE TABLE %s (%s)", sql_tables[i].name, sql_tables[i].columns);
	}
	const struct igprof_cost *whole = igprof_graph_whole(graph);
	g_autofree char *counter = text_printable(graph->tree->counter);
	print_statement("INSERT INTO summary VALUES (%Q, %lld, %lld, %.9g)", counter,
			(long long)whole->values[IGPROF_CURRENT],
			(long long)whole->calls[IGPROF_CURRENT],
			(double)graph->tree->tick_ns / 1e9);

	g_autoptr(GHashTable) indexes = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GPtrArray) files = g_ptr_array_new();
	for (size_t i = 0; i < graph->ranking->len && !ferror(stdout); i++) {
		const struct igprof_function *function = graph->ranking->pdata[i];
		print_statement("INSERT INTO symbols VALUES (%u, %Q, %u)", function->rank,
				function->label, file_index(indexes, files, function->file) + 1);
		printf("INSERT INTO mainrows VALUES (%u, %u, ", function->rank, function->rank);
		print_function_figures(graph, function);
		puts(");");
		insert_edges(graph, function->callers, true);
		insert_edges(graph, function->callees, false);
	}
	for (uint32_t i = 0; i < files->len; i++)
		print_statement("INSERT INTO files VALUES (%u, %Q)", i + 1, files->pdata[i]);
	print_statement("CREATE INDEX by_self ON mainrows (self_count)");
	print_statement("CREATE INDEX by_total ON mainrows (cumulative_count)");
	print_statement("CREATE INDEX by_parent ON children (parent_id)");
	print_statement("CREATE INDEX by_child ON parents (child_id)");
	print_statement("COMMIT");
}

/* Takes over `value`. */
static void print_member(const char *before, const char *key, json_t *value)
{
	printf("%s\"%s\": ", before, key);
	json_dumpf(value, stdout, JSON_REAL_PRECISION(9));
	json_decref(value);
}

static void print_json_edges(const struct igprof_graph *graph, bool callers)
{
	printf(",\n\"%s\": [", callers ? "callers" : "callees");
	const char *separator = "\n";
	for (size_t i = 0; i < graph->ranking->len; i++) {
		const struct igprof_function *function = graph->ranking->pdata[i];
		const GPtrArray *edges = callers ? function->callers : function->callees;
		for (size_t j = 0; j < edges->len; j++, separator = ",\n") {
			printf("%s[", separator);
			print_edge_figures(graph, edges->pdata[j], !callers);
			putchar(']');
		}
	}
	putchar(']');
}

void igprof_print_json(const struct igprof_graph *graph)
{
	const struct igprof_cost *whole = igprof_graph_whole(graph);
	print_member("{\n", "summary",
		     json_pack("{so sI sI sf}", "counter", json_text(graph->tree->counter),
			       "total_counts", (json_int_t)whole->values[IGPROF_CURRENT],
			       "total_freq", (json_int_t)whole->calls[IGPROF_CURRENT],
			       "tick_period", (double)graph->tree->tick_ns / 1e9));

	g_autoptr(GHashTable) indexes = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GPtrArray) files = g_ptr_array_new();
	g_autoptr(GPtrArray) labels = g_ptr_array_new();
	fputs(",\n\"mainrows\": [", stdout);
	for (size_t i = 0; i < graph->ranking->len; i++) {
		const struct igprof_function *function = graph->ranking->pdata[i];
		g_ptr_array_add(labels, function->label);
		printf("%s\n[%u, %zu, %u, ", i ? "," : "", function->rank, i,
		       file_index(indexes, files, function->file));
		print_function_figures(graph, function);
		putchar(']');
	}
	print_member("],\n", "files", json_text_list(files));
	print_member(",\n", "symbols", json_text_list(labels));
	print_json_edges(graph, true);
	print_json_edges(graph, false);
	puts("\n}");
}
