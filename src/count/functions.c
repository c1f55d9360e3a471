#include "count/functions.h"

#include <string.h>

#include "count/function_roles.h"
#include "symbols/demangle.h"
#include "symbols/ranges.h"
#include "symbols/symbol_table.h"
#include "text/function_name.h"

#define USUAL_STUB_SIZE 16

struct found {
	struct function_entry entry; /* in addresses, at first */
	const char *symbol;	     /* or NULL */
};

static void add(GArray *found, uint64_t start, uint64_t end, const char *symbol, uint32_t flags)
{
	g_array_append_vals(found, &(struct found){ { start, end, .flags = flags }, symbol }, 1);
}

static struct found *found_at(const GArray *found, size_t index)
{
	return &g_array_index(found, struct found, index);
}

static void add_stub_sections(GArray *found, GArray *stubs, const struct image_file *file,
			      bool keeps_stubs)
{
	static const char *const names[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	g_autoptr(Elf) elf = image_file_elf(file);
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		GElf_Shdr header;
		if (!image_file_section(elf, names[i], &header))
			continue;
		uint64_t size = keeps_stubs ? header.sh_entsize ?: USUAL_STUB_SIZE : header.sh_size;
		for (uint64_t at = 0; at < header.sh_size; at += size)
			add(found, header.sh_addr + at,
			    header.sh_addr + MIN(at + size, header.sh_size), NULL,
			    keeps_stubs ? 0 : FUNCTION_IS_STUB);
		ranges_add(stubs, header.sh_addr, header.sh_addr + header.sh_size, 0);
	}
	ranges_sort(stubs);
}

/* The cold part of a function is entered with that function's frame already there. */
static bool starts_with_frame(const struct fde *fde)
{
	struct unwind_rule rule = unwind_rule_at(fde, fde->start);
	return rule.kind == RULE_PLAIN &&
	       (rule.cfa_register != REGISTER_SP || rule.cfa_offset != WORD_SIZE);
}

static uint32_t role_in_go(const char *name)
{
	if (g_str_equal(name, "runtime.mcall"))
		return FUNCTION_STOPS_GOROUTINE;
	if (g_str_equal(name, "runtime.morestack"))
		return FUNCTION_STOPS_GOROUTINE | FUNCTION_GROWS_STACK;
	if (g_str_equal(name, "gogo"))
		return FUNCTION_RESUMES_GOROUTINE;
	return g_str_equal(name, "runtime.sigpanic0") ? FUNCTION_STARTS_PANIC : 0;
}

/* The same bounds as the names have: Go's, else a sized symbol, else an FDE, else a label. */
static void add_function_at(GArray *found, const struct module *module,
			    const struct symbol_table *symbols, uint64_t start)
{
	struct table_function in_go;
	if (function_table_find(frame_table_own(module->frame_table), start, &in_go)) {
		if (in_go.start == start)
			add(found, start, in_go.end, in_go.name, role_in_go(in_go.name));
		return;
	}
	struct symbol symbol = { 0 };
	struct fde fde;
	bool has_symbol = symbol_table_find(symbols, start, &symbol);
	const char *name = has_symbol && symbol.start == start ? symbol.name : NULL;
	if (!symbol.is_sized && frame_table_find(module->frame_table, start, &fde) &&
	    (fde.start == start || name))
		add(found, start, fde.end, name,
		    !name && starts_with_frame(&fde) ? FUNCTION_HAS_NO_ENTRY : 0);
	else if (name)
		add(found, start, symbol.end, name, 0);
}

static int by_start(const void *left, const void *right)
{
	uint64_t a = ((const struct found *)left)->entry.start;
	uint64_t b = ((const struct found *)right)->entry.start;
	return (a > b) - (a < b);
}

static GArray *find_all(const struct module *module, const struct symbol_table *symbols,
			bool keeps_stubs)
{
	GArray *found = g_array_new(false, false, sizeof(struct found));
	g_autoptr(GArray) stubs = ranges_new();
	g_autoptr(GArray) starts = ranges_new();
	add_stub_sections(found, stubs, module->file, keeps_stubs);
	symbol_table_list(symbols, starts);
	frame_table_list(module->frame_table, starts);
	ranges_sort(starts);
	for (size_t i = 0; i < starts->len; i++) {
		uint64_t start = ranges_at(starts, i)->start;
		if ((!i || start != ranges_at(starts, i - 1)->start) && !ranges_find(stubs, start))
			add_function_at(found, module, symbols, start);
	}
	g_array_sort(found, by_start);
	return found;
}

static GHashTable *index_by_symbol(const GArray *found)
{
	GHashTable *by_symbol = g_hash_table_new(g_str_hash, g_str_equal);
	for (size_t i = 0; i < found->len; i++) {
		if (found_at(found, i)->symbol)
			g_hash_table_insert(by_symbol, (void *)found_at(found, i)->symbol,
					    GSIZE_TO_POINTER(i + 1));
	}
	return by_symbol;
}

static void join_cold_parts(GArray *found)
{
	g_autoptr(GHashTable) by_symbol = NULL; /* a stripped file needs none */
	for (size_t i = 0; i < found->len; i++) {
		struct found *part = found_at(found, i);
		part->entry.whole = i;
		const char *suffix = part->symbol ? strstr(part->symbol, NAME_COLD_SUFFIX) : NULL;
		if (!suffix)
			continue;
		by_symbol = by_symbol ?: index_by_symbol(found);
		g_autofree char *name = g_strndup(part->symbol, suffix - part->symbol);
		size_t whole = GPOINTER_TO_SIZE(g_hash_table_lookup(by_symbol, name));
		part->entry.whole = whole ? whole - 1 : i;
	}
}

static uint32_t match_watches(GArray *watches, const struct symbol_table *symbols,
			      const char *symbol)
{
	g_autofree char *name = symbol_table_demangle(symbols, symbol);
	g_autofree char *bare = g_strndup(name, strcspn(name, "("));
	uint32_t flags = 0;
	for (size_t i = 0; i < watches->len; i++) {
		struct watch *watch = &g_array_index(watches, struct watch, i);
		if (g_pattern_match_simple(watch->glob, name) ||
		    g_pattern_match_simple(watch->glob, bare) || g_str_equal(watch->glob, symbol)) {
			flags |= watch->flag;
			watch->has_matched = true;
		}
	}
	return flags;
}

GArray *functions_list(struct recording *recording, struct module *module, GArray *watches,
		       bool keeps_stubs, bool needs_roles)
{
	GArray *entries = g_array_new(false, false, sizeof(struct function_entry));
	modules_load(recording->modules, module);
	if (!module->file)
		return entries;
	SCOPED(image_file_use) use = image_file_use(module->file);
	/* A watched function may be named only in a separate debug file. */
	AUTO(image_file)
	debug_file = watches->len ? debug_file_find(&recording->search, "", module->file) : NULL;
	struct symbol_table *symbols = symbol_table_new(debug_file ?: module->file);
	g_autoptr(GArray) found = find_all(module, symbols, keeps_stubs);
	join_cold_parts(found);
	for (size_t i = 0; i < found->len; i++) {
		struct function_entry entry = found_at(found, i)->entry;
		const struct segment *segment = image_file_segment(module->file, entry.start);
		uint64_t shift = segment ? segment->offset - segment->address : 0;
		entry.start += shift;
		entry.end += shift;
		if (watches->len && found_at(found, i)->symbol)
			entry.flags |= match_watches(watches, symbols, found_at(found, i)->symbol);
		struct symbol_name alias;
		for (size_t n = 0;
		     watches->len && symbol_table_name_at(symbols, entry.start - shift, n, &alias);
		     n++)
			entry.flags |= match_watches(watches, symbols, alias.text);
		if (needs_roles)
			entry.flags |= function_roles_of(found_at(found, i)->symbol, module->path);
		for (size_t n = 0; needs_roles && !(entry.flags >> FUNCTION_ROLE_SHIFT) &&
				   symbol_table_name_at(symbols, entry.start - shift, n, &alias);
		     n++)
			entry.flags |= function_roles_of(alias.text, module->path);
		g_array_append_val(entries, entry);
	}
	symbol_table_free(symbols);
	return entries;
}

void functions_warn_of_unmatched(struct recording *recording, const char *program,
				 const GArray *watches)
{
	g_autofree char *name = g_path_get_basename(program);
	for (size_t i = 0; i < watches->len; i++) {
		const struct watch *watch = &g_array_index(watches, struct watch, i);
		if (watch->has_matched)
			continue;
		g_autofree char *reason = g_strdup_printf(
			"%s %s matched no function; one that was inlined everywhere has no entry",
			watch->option, watch->glob);
		/* A mark that is missing changes no count. */
		if (watch->flag & (FUNCTION_MARK_BEFORE | FUNCTION_MARK_AFTER))
			recording_warn(recording, "%s.", reason);
		else
			recording_warn_of_gap(recording, (struct gap){ .kind = GAP_PARTLY_RECORDED,
								       .subject = name,
								       .reason = reason });
	}
}
