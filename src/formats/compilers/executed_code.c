#include "formats/compilers/executed_code.h"

#include "query/scan.h"
#include "symbols/ranges.h"
#include "symbols/symbol_table.h"

struct reader {
	struct executed_code *code;
	const struct query *query;
	const struct image *image;
};

static void take_symbol(void *functions, const char *name, const GElf_Sym *symbol, bool is_dynamic)
{
	/* These formats part their fields by spaces. */
	if (is_dynamic || GELF_ST_TYPE(symbol->st_info) != STT_FUNC ||
	    symbol->st_shndx == SHN_UNDEF || !symbol->st_size ||
	    symbol->st_size > BINARIES_MAX_FUNCTION_SIZE || !*name || strpbrk(name, " \t\r\n"))
		return;
	struct executed_function function = { .symbol = g_strdup(name),
					      .start = symbol->st_value,
					      .end = symbol->st_value + symbol->st_size,
					      .local_number =
						      GELF_ST_BIND(symbol->st_info) == STB_LOCAL };
	g_array_append_val((GArray *)functions, function);
}

static int by_address(const void *left, const void *right)
{
	const struct executed_function *a = left, *b = right;
	return (a->start > b->start) - (a->start < b->start)
		       ?: (int)b->local_number - (int)a->local_number;
}

/* Of several symbols at one address, the last is found, and that is a global one if any is. */
static void read_symbols(struct executed_code *code)
{
	symbol_table_visit(code->file, take_symbol, code->functions);
	g_array_sort(code->functions, by_address);
	g_autoptr(GHashTable) counts = g_hash_table_new(g_str_hash, g_str_equal);
	for (size_t i = 0; i < code->functions->len; i++) {
		struct executed_function *function = executed_function_at(code, i);
		if (function->local_number) {
			function->local_number +=
				GPOINTER_TO_UINT(g_hash_table_lookup(counts, function->symbol));
			g_hash_table_insert(counts, function->symbol,
					    GUINT_TO_POINTER(function->local_number));
		}
		ranges_add(code->ranges, function->start, function->end, i);
	}
}

struct executed_function *executed_code_find(const struct executed_code *code, uint64_t address)
{
	const struct range *range = ranges_find(code->ranges, address);
	return range ? executed_function_at(code, range->value) : NULL;
}

/* Decodes its function when that is first met. Returns the instruction's index, or -1. */
static gssize locate(const struct executed_code *code, uint64_t address,
		     struct executed_function **found)
{
	struct executed_function *function = *found = executed_code_find(code, address);
	if (!function)
		return -1;
	if (!function->instructions) {
		g_autoptr(GBytes) bytes = image_file_read_bytes(code->file, function->start,
								function->end - function->start);
		function->instructions =
			disassembly_decode(code->file->machine, bytes, function->start);
		function->runs = g_new0(int64_t, function->instructions->len + 1);
		function->taken = g_new0(int64_t, function->instructions->len + 1);
	}
	return disassembly_find(function->instructions, address);
}

static uint64_t address_of(const struct reader *reader, uint32_t id)
{
	const struct profile *profile = reader->query->profile;
	const struct location *location = profile_location(profile, id);
	const struct image *image = profile_image(profile, location->image);
	bool is_same = image == reader->image ||
		       (*image->build_id && image->build_id == reader->image->build_id);
	return is_same ? location->address : 0;
}

static void read_costs(const struct reader *reader)
{
	const struct profile *profile = reader->query->profile;
	g_autofree int64_t *costs = query_costs(reader->query, reader->query->metric, SAMPLE_STACK);
	table_for_each(id, &profile->tables[PROFILE_STACKS]) {
		uint64_t address = address_of(reader, profile_stack(profile, id)->location);
		struct executed_function *function;
		gssize index =
			costs[id] > 0 && address ? locate(reader->code, address, &function) : -1;
		if (index < 0)
			continue;
		cost_add(&function->runs[index], costs[id]);
		cost_add(&function->cost, costs[id]);
	}
}

static void add_transfer(const struct reader *reader, uint32_t from, uint32_t to, int64_t count,
			 bool is_call)
{
	struct transfer key = { .from = address_of(reader, from), .to = address_of(reader, to) };
	if (count <= 0 || (!key.from && !key.to))
		return;
	const struct executed_function *target = executed_code_find(reader->code, key.to);
	const struct function *named = profile_function_at(reader->query->profile, to);
	/* The first call through a stub is listed twice: once for the loader's work. */
	if (g_str_has_prefix(named->name, "_dl_runtime_resolve"))
		return;
	if (is_call && target)
		key.callee = target->symbol;
	else if (is_call && !named->is_nameless)
		key.callee = *named->linkage_name ? named->linkage_name : named->name;
	struct table *transfers = &reader->code->transfers;
	struct transfer *transfer = table_row(transfers, table_intern(transfers, &key));
	cost_add(&transfer->count, count);
}

static void read_transfers(const struct reader *reader)
{
	const struct profile *profile = reader->query->profile;
	table_for_each(id, &profile->tables[PROFILE_ARCS]) {
		const struct arc *arc = profile_arc(profile, id);
		add_transfer(reader, arc->caller, arc->callee, arc->calls, true);
	}
	table_for_each(id, &profile->tables[PROFILE_JUMPS]) {
		const struct jump *jump = profile_jump(profile, id);
		add_transfer(reader, jump->from, jump->to, jump->taken, false);
	}
}

int64_t executed_falling_through(const struct executed_function *function, size_t index)
{
	enum instruction_flow flow = executed_instruction(function, index)->flow;
	if (flow == FLOW_JUMP || flow == FLOW_STOP)
		return 0;
	return flow == FLOW_BRANCH ? MAX(function->runs[index] - function->taken[index], 0)
				   : function->runs[index];
}

/* Where an instruction's cost is not its number of runs, that follows from what leads to it. */
static void correct_runs(struct executed_function *function, const int64_t *arrivals)
{
	for (size_t i = 0; i < function->instructions->len; i++) {
		const struct instruction *instruction = executed_instruction(function, i);
		int64_t reached = arrivals[i];
		cost_add(&reached, i ? executed_falling_through(function, i - 1) : 0);
		if (instruction->flow == FLOW_CALL || instruction->flow == FLOW_JUMP)
			function->runs[i] = MIN(function->runs[i], function->taken[i] ?: INT64_MAX);
		else if (reached &&
			 (instruction->repeats || (instruction->flow == FLOW_BRANCH &&
						   (instruction->target < function->start ||
						    instruction->target >= function->end))))
			function->runs[i] = MIN(function->runs[i], reached);
	}
	/* A thread's first function and a signal's handler are entered by no call. */
	function->entries = function->entries ?: function->runs[0];
}

static void apply_transfers(struct executed_code *code)
{
	g_autoptr(GHashTable) arrivals = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	table_for_each(id, &code->transfers) {
		const struct transfer *transfer = table_row(&code->transfers, id);
		struct executed_function *function;
		gssize index = locate(code, transfer->from, &function);
		if (index >= 0)
			cost_add(&function->taken[index], transfer->count);
		index = locate(code, transfer->to, &function);
		if (index < 0)
			continue;
		if (!g_hash_table_contains(arrivals, function))
			g_hash_table_insert(arrivals, function,
					    g_new0(int64_t, function->instructions->len));
		cost_add((int64_t *)g_hash_table_lookup(arrivals, function) + index,
			 transfer->count);
		if (transfer->callee && !index)
			cost_add(&function->entries, transfer->count);
	}
	for (size_t i = 0; i < code->functions->len; i++) {
		struct executed_function *function = executed_function_at(code, i);
		g_autofree int64_t *none =
			function->instructions ? g_new0(int64_t, function->instructions->len + 1)
					       : NULL;
		if (none)
			correct_runs(function, g_hash_table_lookup(arrivals, function) ?: none);
	}
}

static void clear_function(void *pointer)
{
	struct executed_function *function = pointer;
	g_free(function->symbol);
	g_clear_pointer(&function->instructions, g_array_unref);
	g_free(function->runs);
	g_free(function->taken);
}

struct executed_code *executed_code_new(const struct query *query, struct binaries *binaries,
					uint32_t image, GError **error)
{
	const struct image_file *file = binaries_file(binaries, image, error);
	if (!file)
		return NULL;
	AUTO(executed_code) code = g_new(struct executed_code, 1);
	*code = (struct executed_code){ .file = file,
					.functions = g_array_new(false, false,
								 sizeof(struct executed_function)),
					.ranges = ranges_new() };
	g_array_set_clear_func(code->functions, clear_function);
	table_init(&code->transfers, sizeof(struct transfer), offsetof(struct transfer, count));
	read_symbols(code);
	if (!code->functions->len) {
		error_set(error, 0, "%s has no symbols; count a build that is not stripped",
			  file->path);
		return NULL;
	}
	const struct reader reader = { .code = code,
				       .query = query,
				       .image = profile_image(query->profile, image) };
	read_costs(&reader);
	read_transfers(&reader);
	apply_transfers(code);
	return g_steal_pointer(&code);
}

void executed_code_free(struct executed_code *code)
{
	g_array_unref(code->functions);
	g_array_unref(code->ranges);
	table_deinit(&code->transfers);
	g_free(code);
}
