#include "symbols/vdso_functions.h"

#include <string.h>

#include "symbols/branches.h"
#include "symbols/frame_table.h"
#include "symbols/ranges.h"

#define MAX_EXPORTS 64
#define MAX_JUMP_SIZE 9 /* with a landing pad before it */

struct survey {
	const struct image_file *file;
	const struct symbol_table *exports;
	GArray *exported;  /* ranges */
	GArray *described; /* the same for the FDEs */
	GArray *inner;	   /* the same, and each value has a bit for each export that reaches it */
};

/* Assembly may have no FDE, and then reaches up to whatever comes next. */
static struct range bounds_around(const struct survey *survey, uint64_t address)
{
	const struct range *described = ranges_find(survey->described, address);
	if (described)
		return (struct range){ .start = described->start, .end = described->end };
	const struct segment *segment = image_file_segment(survey->file, address);
	uint64_t end = segment ? segment->address + segment->size : address;
	size_t next = ranges_count_up_to(survey->described, address);
	if (next < survey->described->len)
		end = MIN(end, ranges_at(survey->described, next)->start);
	return (struct range){ .start = address,
			       .end = symbol_table_limit(survey->exports, address, end) };
}

/* Returns whether that is news. */
static bool note_reached(struct survey *survey, struct range function, uint64_t bit)
{
	struct range *known = (struct range *)ranges_find(survey->inner, function.start);
	if (!known) {
		ranges_add(survey->inner, function.start, function.end, bit);
		ranges_sort(survey->inner);
		return true;
	}
	bool is_new = !(known->value & bit);
	known->value |= bit;
	return is_new;
}

static void follow_export(struct survey *survey, size_t index)
{
	g_autoptr(GArray) pending = ranges_new();
	g_array_append_vals(pending, ranges_at(survey->exported, index), 1);
	for (size_t i = 0; i < pending->len; i++) {
		struct range from = *ranges_at(pending, i);
		g_autoptr(GArray) targets = branches_direct(survey->file, from.start, from.end);
		for (size_t n = 0; n < targets->len; n++) {
			uint64_t target = g_array_index(targets, uint64_t, n);
			struct range function = bounds_around(survey, target);
			if (!ranges_find(survey->exported, target) &&
			    function.start < function.end &&
			    note_reached(survey, function, UINT64_C(1) << index))
				g_array_append_val(pending, function);
		}
	}
}

static int compare_texts(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

static bool is_jump_to(const struct survey *survey, const struct symbol *symbol, uint64_t target)
{
	if (symbol->end - symbol->start > MAX_JUMP_SIZE)
		return false;
	g_autoptr(GArray) exits =
		branches_leaving(survey->file, symbol->start, symbol->start, symbol->end);
	return exits->len == 1 && g_array_index(exits, struct branch, 0).address == target;
}

static char *name_inner(const struct survey *survey, const struct range *function)
{
	g_autoptr(GPtrArray) callers = g_ptr_array_new();
	for (size_t i = 0; i < survey->exported->len; i++) {
		struct symbol symbol;
		if (!(function->value >> i & 1) ||
		    !symbol_table_find(survey->exports, ranges_at(survey->exported, i)->start,
				       &symbol))
			continue;
		if (is_jump_to(survey, &symbol, function->start))
			return g_strdup(symbol.name);
		g_ptr_array_add(callers, (char *)symbol.name);
	}
	g_ptr_array_sort(callers, compare_texts);
	g_ptr_array_add(callers, NULL);
	g_autofree char *joined = g_strjoinv("/", (char **)callers->pdata);
	return g_strconcat(joined, ".inner", NULL);
}

void vdso_functions_visit(const struct image_file *file, const struct symbol_table *exports,
			  vdso_function_visitor *visit, void *context)
{
	g_autoptr(GArray) exported = ranges_new();
	g_autoptr(GArray) described = ranges_new();
	g_autoptr(GArray) inner = ranges_new();
	AUTO(frame_table) frames = frame_table_new(file, NULL);
	frame_table_list(frames, described);
	symbol_table_list(exports, exported);
	ranges_sort(described);
	ranges_sort(exported);
	g_array_set_size(exported, MIN(exported->len, MAX_EXPORTS));
	struct survey survey = { .file = file,
				 .exports = exports,
				 .exported = exported,
				 .described = described,
				 .inner = inner };
	for (size_t i = 0; i < exported->len; i++)
		follow_export(&survey, i);
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
	for (size_t i = 0; i < inner->len; i++)
		g_ptr_array_add(names, name_inner(&survey, ranges_at(inner, i)));
	for (size_t i = 0; i < inner->len; i++)
		visit(context, names->pdata[i], ranges_at(inner, i)->start,
		      ranges_at(inner, i)->end);
}
