/*
 * The functions that ran, in an order for the linker. From the hottest down, each function's
 * cluster goes behind that of its most frequent caller, and the clusters are then sorted by cost
 * for each byte.
 */
#include "formats/compilers/compilers.h"

/* Code that is further apart shares no huge page, nor much of a cache. */
#define MAX_CLUSTER_SIZE (1 << 20)
/* A cluster does not join one that is this many times colder. */
#define MAX_DILUTION 8

struct member {
	const struct executed_function *function;
	struct member *caller; /* the most frequent, or NULL */
	int64_t calls;
	struct member *next;
	struct member *head; /* leads to the first of its cluster, which has the rest of these */
	struct member *tail;
	double cost;
	double size;
};

static struct member *head_of(struct member *member)
{
	while (member->head != member)
		member = member->head = member->head->head;
	return member;
}

static int by_density(const void *left, const void *right)
{
	const struct member *a = *(struct member *const *)left, *b = *(struct member *const *)right;
	return (a->cost / a->size < b->cost / b->size) - (a->cost / a->size > b->cost / b->size);
}

static void find_callers(const struct executed_code *code, struct member *members)
{
	const struct executed_function *first = executed_function_at(code, 0);
	table_for_each(id, &code->transfers) {
		const struct transfer *call = table_row(&code->transfers, id);
		const struct executed_function *from = executed_code_find(code, call->from);
		const struct executed_function *to = executed_code_find(code, call->to);
		if (!call->callee || !from || !to || from == to ||
		    call->count <= members[to - first].calls)
			continue;
		members[to - first].caller = &members[from - first];
		members[to - first].calls = call->count;
	}
}

static void join_caller(struct member *member)
{
	struct member *own = head_of(member),
		      *other = member->caller ? head_of(member->caller) : own;
	double size = own->size + other->size;
	if (own == other || size > MAX_CLUSTER_SIZE ||
	    (own->cost + other->cost) / size * MAX_DILUTION < own->cost / own->size)
		return;
	other->tail->next = own;
	other->tail = own->tail;
	other->cost += own->cost;
	other->size = size;
	own->head = other;
}

bool symbol_order_export(struct query *query, const struct compiler_request *request, FILE *out,
			 GError **error)
{
	AUTO(binaries) binaries = binaries_new(query->profile, request->search, 0);
	AUTO(executed_code) code = compilers_read_one(query, request, binaries, error);
	if (!code)
		return false;
	g_autofree struct member *members = g_new(struct member, code->functions->len);
	g_autoptr(GPtrArray) order = g_ptr_array_new();
	for (size_t i = 0; i < code->functions->len; i++) {
		const struct executed_function *function = executed_function_at(code, i);
		members[i] = (struct member){ .function = function,
					      .head = &members[i],
					      .tail = &members[i],
					      .cost = (double)function->cost,
					      .size = (double)(function->end - function->start) };
		if (function->cost)
			g_ptr_array_add(order, &members[i]);
	}
	find_callers(code, members);
	g_ptr_array_sort(order, by_density);
	for (size_t i = 0; i < order->len; i++)
		join_caller(order->pdata[i]);
	g_ptr_array_sort(order, by_density);

	fputs(SYMBOL_ORDER_HEADING "\n", out);
	g_autoptr(GHashTable) written = g_hash_table_new(g_str_hash, g_str_equal);
	for (size_t i = 0; i < order->len; i++) {
		const struct member *member = order->pdata[i];
		for (member = member->head == member ? member : NULL; member;
		     member = member->next) {
			if (g_hash_table_add(written, member->function->symbol))
				fprintf(out, "%s\n", member->function->symbol);
		}
	}
	return true;
}
