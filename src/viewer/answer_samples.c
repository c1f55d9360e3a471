/*
 * All samples with their stacks, from which an exported page works out the answers for its own
 * filters. The JSON lists the columns that follow it, each a run of signed varints. web/samples.js
 * says what they hold.
 */
#include "query/estimate.h"
#include "query/own_stacks.h"
#include "query/scan.h"
#include "query/wait_range.h"
#include "viewer/answers.h"
#include "viewer/varint.h"

/* A frame on a path from the root, with its group in each table. */
struct node {
	uint32_t parent;
	uint32_t function;
	uint32_t file;
	uint32_t image;
	uint64_t line;
};

struct column {
	char *name;
	FILE *out;
	char *bytes;
	size_t size;
	size_t count;
	int64_t last; /* the number before */
};

static struct column *add_column(GPtrArray *columns, const char *name, uint32_t metric)
{
	struct column *column = g_new0(struct column, 1);
	column->name = metric ? g_strdup_printf("%s %u", name, metric - 1) : g_strdup(name);
	column->out = open_memstream(&column->bytes, &column->size);
	g_ptr_array_add(columns, column);
	return column;
}

static void free_column(void *data)
{
	struct column *column = data;
	fclose(column->out);
	free(column->bytes);
	g_free(column->name);
	g_free(column);
}

static void put(struct column *column, int64_t number)
{
	varint_print_signed(number, column->out);
	column->count++;
}

/* For numbers that mostly grow. */
static void put_step(struct column *column, int64_t number)
{
	put(column, (int64_t)((uint64_t)number - (uint64_t)column->last));
	column->last = number;
}

static json_t *list_rows(const struct groups *groups)
{
	json_t *rows = json_array();
	for (uint32_t id = 0; id < groups->table.count; id++) {
		const struct group *group = groups_get(groups, id);
		struct owner_numbers numbers = report_owner_numbers(groups, id);
		json_array_append_new(
			rows, json_pack("{sososo*so*}", "name", json_text(group->name), "image",
					json_text(group->image), "pid",
					numbers.pid < 0 ? NULL : json_integer(numbers.pid), "tid",
					numbers.tid < 0 ? NULL : json_integer(numbers.tid)));
	}
	return rows;
}

static void put_nodes(const struct table *nodes, GPtrArray *columns)
{
	struct column *parent = add_column(columns, "parent", 0);
	struct column *function = add_column(columns, "function", 0);
	struct column *file = add_column(columns, "file", 0);
	struct column *line = add_column(columns, "line", 0);
	struct column *image = add_column(columns, "image", 0);
	for (uint32_t id = 0; id < nodes->count; id++) {
		const struct node *node = table_row(nodes, id);
		put(parent, id - node->parent);
		put(function, node->function);
		put(file, node->file);
		put(line, (int64_t)node->line);
		put(image, node->image);
	}
}

/* Returns the last node of each stack, by id. */
static uint32_t *add_nodes(struct groups *functions, json_t *rows, GPtrArray *columns)
{
	struct profile *profile = functions->profile;
	AUTO(groups) files = groups_new(profile, BY_FILE);
	AUTO(groups) images = groups_new(profile, BY_IMAGE);
	SCOPED(table) nodes;
	table_init(&nodes, sizeof(struct node), sizeof(struct node));
	uint32_t *leaves = g_new0(uint32_t, profile_count(profile, PROFILE_STACKS));
	table_for_each(id, &profile->tables[PROFILE_STACKS]) {
		const struct stack *stack = profile_stack(profile, id);
		uint32_t frames[PROFILE_MAX_INLINE_DEPTH];
		frames[0] = profile_location(profile, stack->location)->frame;
		size_t count = 1;
		for (; count < PROFILE_MAX_INLINE_DEPTH &&
		       profile_frame(profile, frames[count - 1])->caller;
		     count++)
			frames[count] = profile_frame(profile, frames[count - 1])->caller;
		leaves[id] = leaves[stack->parent];
		while (count--) {
			const struct node node = {
				.parent = leaves[id],
				.function = groups_of_frame(functions, frames[count]),
				.file = groups_of_frame(files, frames[count]),
				.image = groups_outermost(images, stack->location),
				.line = profile_frame(profile, frames[count])->line,
			};
			leaves[id] = table_intern(&nodes, &node);
		}
	}
	leaves[0] = table_intern(
		&nodes,
		&(struct node){ .function = GROUP_CUT, .file = GROUP_CUT, .image = GROUP_CUT });
	put_nodes(&nodes, columns);
	json_object_set_new(rows, "file", list_rows(files));
	json_object_set_new(rows, "image", list_rows(images));
	return leaves;
}

static void add_stacks(struct groups *functions, json_t *rows, GPtrArray *columns)
{
	struct profile *profile = functions->profile;
	own_stacks_update(profile);
	g_autofree uint32_t *leaves = add_nodes(functions, rows, columns);
	g_autofree uint32_t *groups = g_new0(uint32_t, profile_count(profile, PROFILE_FUNCTIONS));
	table_for_each(id, &profile->tables[PROFILE_FRAMES])
		groups[profile_frame(profile, id)->function] = groups_of_frame(functions, id);
	groups[0] = 0;
	struct column *leaf = add_column(columns, "leaf", 0);
	struct column *own_leaf = add_column(columns, "own leaf", 0);
	struct column *via = add_column(columns, "via", 0);
	for (uint32_t id = 0; id < profile_count(profile, PROFILE_STACKS); id++) {
		put_step(leaf, leaves[id]);
		put_step(own_leaf, leaves[own_stacks_get(profile, id)->stack]);
		put(via, groups[own_stacks_get(profile, id)->via]);
	}
}

static void add_threads(struct profile *profile, json_t *rows, GPtrArray *columns)
{
	for (enum grouping by = 0; grouping_names[by]; by++) {
		if (!grouping_is_by_owner(by) || !answers_can_carry(by))
			continue;
		AUTO(groups) owners = groups_new(profile, by);
		struct column *column = add_column(columns, grouping_names[by], 0);
		for (uint32_t id = 0; id < profile_count(profile, PROFILE_THREADS); id++)
			put(column, groups_of_owner(owners, id));
		json_object_set_new(rows, grouping_names[by], list_rows(owners));
	}
}

static void add_samples(const struct query *query, GPtrArray *columns)
{
	const struct table *metrics = &query->profile->tables[PROFILE_METRICS];
	struct column *stack = add_column(columns, "stack of sample", 0);
	struct column *thread = add_column(columns, "thread of sample", 0);
	struct column *time = add_column(columns, "time", 0);
	struct column *drawn = add_column(columns, "drawn", 0);
	struct column *waiter = add_column(columns, "waiter", 0);
	struct column *values[PROFILE_MAX_METRICS + 1], *leads[PROFILE_MAX_METRICS + 1];
	table_for_each(metric, metrics) {
		values[metric] = add_column(columns, "value", metric);
		leads[metric] = add_column(columns, "lead", metric);
	}
	AUTO(wait_range) waits = wait_range_of_all(query);
	AUTO(sample_scan) scan = sample_scan_new(query->profile);
	for (size_t count; (count = sample_scan_next(scan));) {
		wait_range_load(waits, scan, count);
		const int64_t *stacks = sample_scan_column(scan, SAMPLE_STACK);
		const int64_t *threads = sample_scan_column(scan, SAMPLE_THREAD);
		const int64_t *times = sample_scan_column(scan, SAMPLE_TIME);
		for (size_t i = 0; i < count; i++) {
			put(stack, stacks[i]);
			put(thread, threads[i]);
			put_step(time, times[i]);
			put(drawn, wait_range_drawn_length(waits, i));
			put(waiter, wait_range_waiter(waits, i));
		}
		table_for_each(metric, metrics) {
			const int64_t *costs = sample_scan_values(scan, metric);
			for (size_t i = 0; i < count; i++) {
				put(values[metric], costs[i]);
				put(leads[metric], wait_range_lead(waits, i, metric));
			}
		}
	}
}

bool answer_samples(struct question *question, FILE *out, GError **error)
{
	struct query *query = question_query(question, SIDE_ALL, VIEW_TREE, BY_FUNCTION, error);
	if (!query)
		return false;
	bool has_lines = query_call_data(query) == CALLS_AS_STACKS && !query->lacks_call_sites;
	estimate_stacks(query, ESTIMATE_ALL_METRICS | ESTIMATE_KEEP_TIMES);
	g_autoptr(GPtrArray) columns = g_ptr_array_new_with_free_func(free_column);
	AUTO(groups) functions = groups_new(query->profile, BY_FUNCTION);
	json_t *rows = json_object(), *layout = json_array();
	add_stacks(functions, rows, columns);
	add_threads(query->profile, rows, columns);
	add_samples(query, columns);
	for (size_t i = 0; i < columns->len; i++) {
		struct column *column = columns->pdata[i];
		fflush(column->out);
		json_array_append_new(layout,
				      json_pack("[sII]", column->name, (json_int_t)column->count,
						(json_int_t)column->size));
	}
	g_autoptr(json_t) head =
		json_pack("{sososossso}", "functions", answers_functions(functions, NULL), "rows",
			  rows, "columns", layout, "caveat", query->estimated ? ESTIMATE_NOTE : "",
			  "origin", json_integer(question_origin(query->profile)));
	json_object_set_new(head, "has_lines", json_boolean(has_lines));
	answers_print(head, out);
	putc('\0', out);
	for (size_t i = 0; i < columns->len; i++) {
		const struct column *column = columns->pdata[i];
		fwrite(column->bytes, 1, column->size, out);
	}
	return true;
}
