/*
 * LLVM's sample profile as text. A function is "SYMBOL:TOTAL:ENTRIES", and then a line for each
 * place: " OFFSET[.DISCRIMINATOR]: COUNT [CALLEE:CALLS]...", where the offset counts from the
 * function's first line. An inlined call is " OFFSET[.DISCRIMINATOR]: SYMBOL:TOTAL", with its own
 * places one space further in.
 */
#include <inttypes.h>

#include "formats/compilers/compilers.h"
#include "symbols/debug_info.h"

#define MAX_OFFSET 0xffff

enum node_kind {
	NODE_PLACE,
	NODE_CALLEE, /* of a place */
	NODE_FUNCTION,
};

/* Children come after their parents. */
struct node {
	const char *symbol; /* interned; NULL for a place */
	uint32_t parent;
	uint32_t offset;
	uint32_t discriminator;
	uint32_t kind;
	/* not in the key */
	int64_t count; /* of a function, its total */
	int64_t entries;
	int64_t in_copy; /* of a place: its count in the copy of the code that is being read */
};

struct builder {
	struct table nodes;
	GArray *frames;
	GArray *touched; /* the places of that copy */
};

static struct node *node_at(const struct builder *builder, uint32_t id)
{
	return table_row(&builder->nodes, id);
}

/* LLVM packs several numbers into a discriminator, each in 1, 7 or 14 bits. */
static uint32_t take_number(uint32_t *packed)
{
	uint32_t bits = *packed;
	*packed >>= bits & 1 ? 1 : bits & 0x40 ? 14 : 7;
	if (bits & 1)
		return 0;
	return bits & 0x40 ? (bits >> 2 & 0xfe0) | (bits >> 1 & 0x1f) : bits >> 1 & 0x1f;
}

static const char *symbol_of(const struct source_frame *frame)
{
	const char *symbol = frame->symbol ?: frame->function;
	return symbol && !strpbrk(symbol, " \t\r\n") ? g_intern_string(symbol) : NULL;
}

/* Returns 0 if the debug information does not tell. `copies` is how often a loop was unrolled. */
static uint32_t find_place(struct builder *builder, struct debug_info *info, uint64_t address,
			   uint32_t *function, uint32_t *copies)
{
	g_array_set_size(builder->frames, 0);
	debug_info_find_discriminated(info, address, builder->frames);
	struct node key = { 0 };
	for (size_t i = 0; i < builder->frames->len; i++) {
		const struct source_frame *frame =
			&g_array_index(builder->frames, struct source_frame, i);
		key.symbol = symbol_of(frame);
		key.kind = NODE_FUNCTION;
		if (!key.symbol || !frame->definition_line)
			return 0;
		uint32_t parent = table_intern(&builder->nodes, &key);
		*function = i ? *function : parent;
		uint32_t packed = frame->discriminator;
		key = (struct node){ .parent = parent,
				     .offset = (frame->line - frame->definition_line) & MAX_OFFSET,
				     .discriminator = take_number(&packed) };
		*copies = take_number(&packed) ?: 1;
	}
	return key.parent ? table_intern(&builder->nodes, &key) : 0;
}

/* A place ran as often as its busiest instruction. Clones of a function, and its builds, add up. */
static bool add_function(struct builder *builder, struct debug_info *info,
			 const struct executed_function *function)
{
	uint32_t root = 0, first_root = 0;
	g_array_set_size(builder->touched, 0);
	for (size_t i = 0; i < function->instructions->len; i++) {
		uint32_t copies,
			id = find_place(builder, info, executed_instruction(function, i)->address,
					&root, &copies);
		if (!id || executed_instruction(function, i)->flow == FLOW_PADDING)
			continue;
		first_root = first_root ?: root;
		struct node *place = node_at(builder, id);
		place->in_copy = MAX(place->in_copy, cost_multiply(function->runs[i], copies));
		g_array_append_val(builder->touched, id);
	}
	for (size_t i = 0; i < builder->touched->len; i++) {
		struct node *place = node_at(builder, g_array_index(builder->touched, uint32_t, i));
		cost_add(&place->count, place->in_copy);
		place->in_copy = 0;
	}
	if (first_root && !strstr(function->symbol, ".cold"))
		cost_add(&node_at(builder, first_root)->entries, function->entries);
	return first_root;
}

static void add_calls(struct builder *builder, struct debug_info *info,
		      const struct executed_code *code)
{
	table_for_each(id, &code->transfers) {
		const struct transfer *call = table_row(&code->transfers, id);
		uint32_t root, copies;
		uint32_t place = call->callee && call->from
					 ? find_place(builder, info, call->from, &root, &copies)
					 : 0;
		if (!place || strpbrk(call->callee, " \t\r\n"))
			continue;
		/* The compiler knows a clone by the name of its original. */
		g_autofree char *symbol =
			g_strndup(call->callee, strcspn(call->callee + 1, ".") + 1);
		struct node key = { .symbol = g_intern_string(symbol),
				    .parent = place,
				    .kind = NODE_CALLEE };
		cost_add(&node_at(builder, table_intern(&builder->nodes, &key))->count,
			 call->count);
	}
}

static bool add_image(struct builder *builder, const struct executed_code *code,
		      const struct debug_search *search, GError **error)
{
	AUTO(image_file) own = image_file_ref((struct image_file *)code->file);
	struct debug_info *info = debug_info_new(own, search, "");
	AUTO(image_file) separate = info ? NULL : debug_file_find(search, "", own);
	info = separate ? debug_info_new(separate, search, "") : info;
	bool has_any = false;
	for (size_t i = 0; info && i < code->functions->len; i++) {
		if (executed_function_at(code, i)->cost)
			has_any |= add_function(builder, info, executed_function_at(code, i));
	}
	if (has_any)
		add_calls(builder, info, code);
	g_clear_pointer(&info, debug_info_free);
	return has_any ||
	       error_set(
		       error, 0,
		       "%s does not say at which line each function starts; build it with -gline-tables-only -fdebug-info-for-profiling, or with -g, and count again",
		       code->file->path);
}

static int compare_nodes(const void *left, const void *right, void *builder)
{
	const struct node *a = node_at(builder, *(const uint32_t *)left),
			  *b = node_at(builder, *(const uint32_t *)right);
	const int64_t keys[][2] = { { a->parent, b->parent },
				    { a->kind, b->kind },
				    { a->offset, b->offset },
				    { a->discriminator, b->discriminator },
				    { b->count, a->count } };
	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
		if (keys[i][0] != keys[i][1])
			return keys[i][0] < keys[i][1] ? -1 : 1;
	}
	return g_strcmp0(a->symbol, b->symbol);
}

struct printer {
	const struct builder *builder;
	const uint32_t *sorted;	  /* ends in 0 */
	const uint32_t *children; /* by node: where its children start in that */
	FILE *out;
};

static void print_children(const struct printer *printer, uint32_t parent, int depth)
{
	for (const uint32_t *id = printer->sorted + printer->children[parent];
	     *id && node_at(printer->builder, *id)->parent == parent; id++) {
		const struct node *node = node_at(printer->builder, *id);
		if (node->kind == NODE_CALLEE) {
			fprintf(printer->out, " %s:%" PRId64, node->symbol, node->count);
			continue;
		}
		if (parent)
			fprintf(printer->out, "%*s%u%s%.0u: ", depth, "", node->offset,
				node->discriminator ? "." : "", node->discriminator);
		if (node->kind == NODE_PLACE)
			fprintf(printer->out, "%" PRId64, node->count);
		else if (parent)
			fprintf(printer->out, "%s:%" PRId64 "\n", node->symbol, node->count);
		else
			fprintf(printer->out, "%s:%" PRId64 ":%" PRId64 "\n", node->symbol,
				node->count, node->entries);
		print_children(printer, *id, depth + 1);
		if (node->kind == NODE_PLACE)
			fputc('\n', printer->out);
	}
}

static void print_nodes(struct builder *builder, FILE *out)
{
	g_autoptr(GArray) sorted = g_array_new(true, false, sizeof(uint32_t));
	for (uint32_t id = builder->nodes.count; --id;) {
		const struct node *node = node_at(builder, id);
		if (node->kind != NODE_CALLEE && node->parent)
			cost_add(&node_at(builder, node->parent)->count, node->count);
		g_array_append_val(sorted, id);
	}
	g_array_sort_with_data(sorted, compare_nodes, builder);
	g_autofree uint32_t *children = g_new0(uint32_t, builder->nodes.count);
	for (uint32_t at = sorted->len; at--;)
		children[node_at(builder, g_array_index(sorted, uint32_t, at))->parent] = at;
	print_children(&(struct printer){ .builder = builder,
					  .sorted = (const uint32_t *)sorted->data,
					  .children = children,
					  .out = out },
		       0, 0);
}

static void builder_deinit(struct builder *builder)
{
	table_deinit(&builder->nodes);
	g_array_unref(builder->frames);
	g_array_unref(builder->touched);
}

/* One file serves a program and its libraries, so only the costliest must be usable. */
bool llvm_profile_export(struct query *query, const struct compiler_request *request, FILE *out,
			 GError **error)
{
	g_autoptr(GArray) images = compilers_choose_images(query, request, error);
	if (!images)
		return false;
	AUTO(binaries) binaries = binaries_new(query->profile, request->search, 0);
	SCOPED(builder)
	builder = { .frames = g_array_new(false, false, sizeof(struct source_frame)),
		    .touched = g_array_new(false, false, sizeof(uint32_t)) };
	table_init(&builder.nodes, sizeof(struct node), offsetof(struct node, count));
	for (size_t i = 0; i < images->len; i++) {
		g_autoptr(GError) trouble = NULL;
		GError **reason = i ? &trouble : error;
		AUTO(executed_code)
		code = executed_code_new(query, binaries, g_array_index(images, uint32_t, i),
					 reason);
		if (code && add_image(&builder, code, request->search, reason))
			continue;
		if (!i)
			return false;
		profile_warn(query->profile, "%s", trouble->message);
	}
	print_nodes(&builder, out);
	return true;
}
