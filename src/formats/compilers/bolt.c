/*
 * BOLT's fdata has a line for each edge: for both ends 1, a symbol and an offset, or else
 * "0 [unknown] 0"; then the mispredictions and the count. Falling through into a block is an edge
 * too.
 */
#include <inttypes.h>

#include "formats/compilers/compilers.h"

static void print_end(const struct executed_code *code, uint64_t address, FILE *out)
{
	const struct executed_function *function = executed_code_find(code, address);
	if (!function)
		fputs("0 [unknown] 0 ", out);
	else if (function->local_number)
		fprintf(out, "1 %s/%u %" PRIx64 " ", function->symbol, function->local_number,
			address - function->start);
	else
		fprintf(out, "1 %s %" PRIx64 " ", function->symbol, address - function->start);
}

static void print_edge(const struct executed_code *code, uint64_t from, uint64_t to, int64_t count,
		       FILE *out)
{
	if (count <= 0 || (!executed_code_find(code, from) && !executed_code_find(code, to)))
		return;
	print_end(code, from, out);
	print_end(code, to, out);
	fprintf(out, "0 %" PRId64 "\n", count);
}

static void mark_start(const struct executed_function *function, bool *starts, uint64_t address)
{
	gssize index = disassembly_find(function->instructions, address);
	if (index >= 0)
		starts[index] = true;
}

/* `targets` has the addresses that indirect jumps, and those from other functions, went to. */
static void print_fall_throughs(const struct executed_code *code,
				const struct executed_function *function, GHashTable *targets,
				FILE *out)
{
	size_t count = function->instructions->len;
	g_autofree bool *starts = g_new0(bool, count + 1);
	for (size_t i = 0; i < count; i++) {
		const struct instruction *instruction = executed_instruction(function, i);
		starts[i] |= g_hash_table_contains(targets, GSIZE_TO_POINTER(instruction->address));
		if (instruction->flow == FLOW_BRANCH || instruction->flow == FLOW_JUMP)
			mark_start(function, starts, instruction->target);
	}
	/* BOLT drops padding, so an edge leads from the instruction before that to the one after.
	 */
	for (size_t i = 0, next; i < count; i = next) {
		const struct instruction *last = executed_instruction(function, i);
		next = i + 1;
		while (next < count && !starts[next] &&
		       executed_instruction(function, next)->flow == FLOW_PADDING)
			next++;
		if (next < count && (starts[next] || last->flow == FLOW_BRANCH))
			print_edge(code, last->address,
				   executed_instruction(function, next)->address,
				   executed_falling_through(function, i), out);
	}
}

static bool has_relocations(const struct image_file *file)
{
	g_autoptr(Elf) elf = image_file_elf(file);
	GElf_Shdr header;
	return image_file_section(elf, ".rela.text", &header);
}

bool bolt_export(struct query *query, const struct compiler_request *request, FILE *out,
		 GError **error)
{
	AUTO(binaries) binaries = binaries_new(query->profile, request->search, 0);
	AUTO(executed_code) code = compilers_read_one(query, request, binaries, error);
	if (!code)
		return false;
	if (!has_relocations(code->file))
		profile_warn(
			query->profile,
			"%s has no relocations, so BOLT cannot move its functions; link it with -Wl,--emit-relocs and count again",
			code->file->path);
	g_autoptr(GHashTable) targets = g_hash_table_new(NULL, NULL);
	table_for_each(id, &code->transfers) {
		const struct transfer *transfer = table_row(&code->transfers, id);
		print_edge(code, transfer->from, transfer->to, transfer->count, out);
		g_hash_table_add(targets, GSIZE_TO_POINTER(transfer->to));
	}
	for (size_t i = 0; i < code->functions->len; i++) {
		if (executed_function_at(code, i)->instructions)
			print_fall_throughs(code, executed_function_at(code, i), targets, out);
	}
	return true;
}
