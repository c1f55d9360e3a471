#include "compat/oprofile/tables.h"

#include <stdlib.h>

#include "compat/oprofile/symbol_names.h"
#include "query/pattern.h"
#include "query/scan.h"
#include "text/function_name.h"

/* The samples of one stack in one process and class. */
struct share {
	uint32_t stack;
	uint32_t process;
	uint64_t class;
	/* not in the key */
	int64_t count;
};

struct builder {
	struct op_tables *tables;
	const struct op_request *request;
	struct table classes;
	struct table shares;
	struct op_names *names;
	char **included;
	char **excluded;
	void *blank; /* zeros, as long as any row */
};

static void builder_deinit(struct builder *builder)
{
	table_deinit(&builder->classes);
	table_deinit(&builder->shares);
	g_clear_pointer(&builder->names, op_names_free);
	g_strfreev(builder->included);
	g_strfreev(builder->excluded);
	g_free(builder->blank);
}

static bool parse_merging(const char *list, unsigned *merging, GError **error)
{
	static const char *const words[] = { "cpu", "lib",     "tid",	   "tgid",
					     "all", "library", "unitmask", NULL };
	enum {
		ALL = OP_MERGE_PROCESSES << 1,
		LIBRARY = ALL << 1
	};
	if (!op_parse_words("--merge", list ?: "", words, merging, error))
		return false;
	*merging |= (*merging & ALL ? ALL - 1 : 0) | (*merging & LIBRARY ? OP_MERGE_LIBRARIES : 0) |
		    (*merging & OP_MERGE_PROCESSES ? OP_MERGE_THREADS : 0);
	return true;
}

static void add_sample(struct builder *builder, const struct sample *sample, const int64_t *values)
{
	const struct op_input *input = builder->tables->input;
	const struct thread *thread = profile_thread(input->profile, sample->thread);
	const struct process *process = profile_process(input->profile, thread->process);
	unsigned separation = input->setups[process->run].separation,
		 merging = builder->tables->merging;
	struct op_class class = {
		.tgid = separation & OP_BY_THREAD && !(merging & OP_MERGE_PROCESSES) ? process->pid
										     : 0,
		.tid = separation & OP_BY_THREAD && !(merging & OP_MERGE_THREADS) ? thread->tid : 0,
		.cpu = separation & OP_BY_CPU && !(merging & OP_MERGE_CPUS) ? sample->cpu : 0,
	};
	table_for_each(metric, &input->profile->tables[PROFILE_METRICS]) {
		int64_t value = values[metric - 1];
		class.event = *op_input_event(input, process->run, metric);
		class.metric = metric;
		if (value <= 0 || !class.event.name)
			continue;
		/* When the recorder cannot keep up, one sample stands for several. */
		int64_t period = class.event.count,
			count = period ? value / period + (value % period > period / 2) : 1;
		struct share key = { sample->stack, thread->process,
				     .class = table_intern(&builder->classes, &class) };
		cost_add(&((struct share *)table_row(&builder->shares,
						     table_intern(&builder->shares, &key)))
				  ->count,
			 MAX(count, 1));
	}
}

static void gather_shares(struct builder *builder)
{
	struct op_input *input = builder->tables->input;
	AUTO(query) query = query_new(input->profile, NULL, NULL, NULL);
	AUTO(query_scan) scan = query ? query_scan_new(query) : NULL;
	struct sample sample;
	for (const int64_t *values; scan && (values = query_scan_sample(scan, &sample));) {
		if (op_input_keeps(input, &sample))
			add_sample(builder, &sample, values);
	}
}

#define ORDER(left, right) (((left) > (right)) - ((left) < (right)))

static int compare_classes(const void *one, const void *other)
{
	const struct op_class *left = one, *right = other;
	return ORDER(left->metric, right->metric) ?: g_strcmp0(left->event.name, right->event.name) ?: ORDER(left->event.count, right->event.count) ?: ORDER(left->tgid, right->tgid) ?: ORDER(left->tid, right->tid) ?: ORDER(left->cpu, right->cpu);
}

static void order_classes(struct builder *builder)
{
	struct op_tables *tables = builder->tables;
	tables->classes = g_memdup2(table_row(&builder->classes, 1),
				    tables->class_count * sizeof(struct op_class));
	qsort(tables->classes, tables->class_count, sizeof(struct op_class), compare_classes);
	table_for_each(id, &builder->shares) {
		struct share *share = table_row(&builder->shares, id);
		const struct op_class *class =
			bsearch(table_row(&builder->classes, share->class), tables->classes,
				tables->class_count, sizeof(*class), compare_classes);
		share->class = class - tables->classes;
	}
}

static bool is_listed(char *const *list, const char *name)
{
	g_autofree char *bare = name_without_parameters(name);
	return pattern_globs_match(list, name) || pattern_globs_match(list, bare);
}

static uint32_t intern_row(const struct builder *builder, struct table *table, const void *key)
{
	memcpy(builder->blank, key, table->key_size);
	uint32_t id = table_intern(table, builder->blank);
	memset(builder->blank, 0, table->key_size);
	return id;
}

static uint32_t intern_symbol(struct builder *builder, const char *application, uint32_t pid,
			      uint32_t location)
{
	struct op_tables *tables = builder->tables;
	const struct profile *profile = tables->input->profile;
	const char *image = op_names_image(builder->names, location, pid);
	const char *key[] = { tables->merging & OP_MERGE_LIBRARIES ? image : application, image,
			      op_names_symbol(builder->names, location) };
	uint32_t id = intern_row(builder, &tables->symbols, key);
	struct op_symbol *symbol = op_tables_symbol(tables, id);
	if (!symbol->function)
		symbol->is_chosen =
			(!*builder->included || is_listed(builder->included, symbol->name)) &&
			!(*builder->excluded && is_listed(builder->excluded, symbol->name));
	if (!symbol->function || profile_location(profile, location)->address <
					 profile_location(profile, symbol->location)->address) {
		symbol->function = profile_function_at(tables->input->profile, location);
		symbol->location = location;
	}
	return id;
}

static void add_edges(struct builder *builder, uint32_t visit, const char *application,
		      uint32_t callee)
{
	struct op_tables *tables = builder->tables;
	const struct profile *profile = tables->input->profile;
	const struct share *share = table_row(&builder->shares, visit);
	const struct process *process = profile_process(profile, share->process);
	int64_t depth = tables->input->setups[process->run].depth ?: INT64_MAX;
	const struct stack *stack = profile_stack(profile, share->stack);
	for (; stack->parent && depth; depth--) {
		stack = profile_stack(profile, stack->parent);
		if (profile_cut_reason(profile, stack->location))
			break;
		uint32_t caller =
			intern_symbol(builder, application, process->pid, stack->location);
		struct op_edge *edge =
			table_row(&tables->edges, intern_row(builder, &tables->edges,
							     (uint32_t[]){ caller, callee }));
		cost_add(&edge->counts[share->class], edge->visit == visit ? 0 : share->count);
		edge->visit = visit;
		edge->call_site = stack->location;
		callee = caller;
	}
}

static void add_share(struct builder *builder, uint32_t id)
{
	struct op_tables *tables = builder->tables;
	const struct profile *profile = tables->input->profile;
	const struct share *share = table_row(&builder->shares, id);
	const char *application = g_intern_string(tables->input->applications[share->process]);
	uint32_t leaf = profile_stack(profile, share->stack)->location;
	uint32_t symbol = intern_symbol(builder, application,
					profile_process(profile, share->process)->pid, leaf);
	if (builder->request->with_edges)
		add_edges(builder, id, application, symbol);
	else if (!op_tables_symbol(tables, symbol)->is_chosen)
		return;
	struct op_detail *detail =
		table_row(&tables->details,
			  intern_row(builder, &tables->details, (uint32_t[]){ symbol, leaf }));
	cost_add(&detail->counts[share->class], share->count);
	cost_add(&op_tables_symbol(tables, symbol)->counts[share->class], share->count);
	cost_add(&tables->totals[share->class], share->count);
}

static int compare_details(const void *one, const void *other, void *profile)
{
	const struct op_detail *left = one, *right = other;
	const struct location *a = profile_location(profile, left->location);
	const struct location *b = profile_location(profile, right->location);
	/* One path may stand for several builds, whose addresses are unrelated. */
	return ORDER(left->symbol, right->symbol) ?: ORDER(a->image, b->image) ?: ORDER(a->address, b->address);
}

static void order_details(struct op_tables *tables)
{
	struct table *details = &tables->details;
	table_drop_index(details);
	qsort_r(table_row(details, 1), details->count - 1, details->row_size, compare_details,
		tables->input->profile);
	tables->first_details = g_new(uint32_t, tables->symbols.count + 1);
	for (uint32_t symbol = 0, id = 1; symbol <= tables->symbols.count; symbol++) {
		while (id < details->count &&
		       ((struct op_detail *)table_row(details, id))->symbol < symbol)
			id++;
		tables->first_details[symbol] = id;
	}
}

static void fill_tables(struct builder *builder)
{
	struct op_tables *tables = builder->tables;
	const struct profile *profile = tables->input->profile;
	size_t size = tables->class_count * sizeof(int64_t);
	table_init(&tables->symbols, sizeof(struct op_symbol) + size,
		   offsetof(struct op_symbol, function));
	table_init(&tables->details, sizeof(struct op_detail) + size, sizeof(struct op_detail));
	table_init(&tables->edges, sizeof(struct op_edge) + size,
		   offsetof(struct op_edge, call_site));
	tables->totals = g_malloc0(size);
	builder->blank = g_malloc0(tables->symbols.row_size);
	table_for_each(id, &builder->shares) {
		const struct share *share = table_row(&builder->shares, id);
		op_names_notice(builder->names, profile_stack(profile, share->stack)->location,
				profile_process(profile, share->process)->pid);
	}
	table_for_each(id, &builder->shares)
		add_share(builder, id);
	order_details(tables);
}

static bool build(struct op_tables *tables, const struct op_request *request, GError **error)
{
	SCOPED(builder)
	builder = { tables, request, .included = g_strsplit(request->included ?: "", ",", -1),
		    g_strsplit(request->excluded ?: "", ",", -1) };
	table_init(&builder.classes, sizeof(struct op_class), sizeof(struct op_class));
	table_init(&builder.shares, sizeof(struct share), offsetof(struct share, count));
	builder.names = op_names_new(tables->input, request->demangling, error);
	if (!builder.names)
		return false;
	gather_shares(&builder);
	tables->class_count = builder.classes.count - 1;
	if (!tables->class_count)
		return op_input_refuse_empty(tables->input, error);
	if (tables->class_count > OP_MAX_CLASSES)
		return error_set(
			error, 0,
			"cannot show %zu classes side by side: the limit is %d; use --merge=tgid or --merge=cpu",
			tables->class_count, OP_MAX_CLASSES);
	order_classes(&builder);
	fill_tables(&builder);
	return tables->details.count > 1 ||
	       error_set(
		       error, 0,
		       "no symbol with samples is left by --include-symbols and --exclude-symbols");
}

struct op_tables *op_tables_new(const struct op_reading *reading, const struct op_request *request,
				char *const *words, GError **error)
{
	AUTO(op_tables) tables = g_new0(struct op_tables, 1);
	if (!parse_merging(request->merge, &tables->merging, error))
		return NULL;
	if (reading->excludes_dependents && strstr(request->merge ?: "", "lib")) {
		error_set(error, 0, "--merge=lib does not go with --exclude-dependent");
		return NULL;
	}
	tables->input = op_input_new(reading, words, error);
	if (!tables->input || !build(tables, request, error))
		return NULL;
	tables->binaries = binaries_new(tables->input->profile, &tables->input->search, 0);
	return g_steal_pointer(&tables);
}

void op_tables_free(struct op_tables *tables)
{
	g_clear_pointer(&tables->binaries, binaries_free);
	g_clear_pointer(&tables->input, op_input_free);
	table_deinit(&tables->symbols);
	table_deinit(&tables->details);
	table_deinit(&tables->edges);
	g_free(tables->classes);
	g_free(tables->totals);
	g_free(tables->first_details);
	g_free(tables);
}

uint64_t op_tables_address(const struct op_tables *tables, const struct op_symbol *symbol,
			   GBytes **code)
{
	const struct location *location =
		profile_location(tables->input->profile, symbol->location);
	struct function_code found = { .address = location->address };
	if (!g_str_equal(symbol->name, OP_NO_SYMBOLS))
		binaries_find_code(tables->binaries, location->image, location->address, &found,
				   NULL);
	if (code)
		*code = found.bytes;
	else
		g_clear_pointer(&found.bytes, g_bytes_unref);
	return found.address;
}

int op_tables_compare(const struct op_tables *tables, const int64_t *left, const int64_t *right)
{
	int order = 0;
	for (size_t i = 0; !order && i < tables->class_count; i++)
		order = ORDER(right[i], left[i]);
	return order;
}

void op_tables_add(const struct op_tables *tables, int64_t *sums, const int64_t *counts)
{
	for (size_t i = 0; i < tables->class_count; i++)
		cost_add(&sums[i], counts[i]);
}

bool op_tables_reach(const struct op_tables *tables, const int64_t *counts, double share)
{
	for (size_t i = 0; i < tables->class_count; i++) {
		if (tables->totals[i] && (double)counts[i] >= share * (double)tables->totals[i])
			return true;
	}
	return false;
}
