#include "spans/probe_plan.h"

#include <string.h>

#include "os/clock.h"
#include "spans/inlined_calls.h"
#include "symbols/ranges.h"
#include "text/function_name.h"

#define MAX_SUSPECTS 16
#define DWARF_TIME (500 * NS_PER_MS)

struct wanted_function {
	struct function_pattern pattern;
	bool is_found;
	bool is_chosen_at_load; /* there is an indirect function of that name */
	bool is_inlined;	/* in some place at least */
	bool is_undecodable;
};

struct candidate {
	size_t wanted;
	enum function_match match;
	uint64_t start;
	char *name; /* of its spans */
};

struct survey {
	struct probe_planner *planner;
	struct probed_code code; /* is read once it is needed */
	struct image_file *file;
	GArray *candidates;
	struct probe_plan plan;
	bool has_all_symbols;
	bool is_of_debug_file;
};

static struct wanted_function *wanted_at(const struct probe_planner *planner, size_t index)
{
	return &g_array_index(planner->wanted, struct wanted_function, index);
}

static void clear_wanted(void *wanted)
{
	function_pattern_deinit(&((struct wanted_function *)wanted)->pattern);
}

void probe_planner_init(struct probe_planner *planner, char **functions,
			const struct debug_search *search)
{
	*planner = (struct probe_planner){
		.wanted = g_array_new(false, true, sizeof(struct wanted_function)),
		.names = g_ptr_array_new_with_free_func(g_free),
		.suspects = g_ptr_array_new_with_free_func((GDestroyNotify)image_file_free),
		.search.folders = search->folders,
	};
	g_array_set_clear_func(planner->wanted, clear_wanted);
	g_array_set_size(planner->wanted, g_strv_length(functions));
	for (size_t i = 0; functions[i]; i++)
		function_pattern_init(&wanted_at(planner, i)->pattern, functions[i]);
}

void probe_planner_deinit(struct probe_planner *planner)
{
	g_array_unref(planner->wanted);
	g_ptr_array_unref(planner->names);
	g_ptr_array_unref(planner->suspects);
}

static const struct probed_code *code_of(struct survey *survey)
{
	if (!survey->code.file)
		probed_code_init(&survey->code, survey->file);
	return &survey->code;
}

static bool brings_more_code(const char *name)
{
	static const char *const starts[] = { "dlopen",	     "dlmopen",		 "execv",
					      "execl",	     "fexecve",		 "popen",
					      "posix_spawn", "syscall.forkExec", "syscall.Exec" };
	for (size_t i = 0; i < G_N_ELEMENTS(starts); i++) {
		if (g_str_has_prefix(name, starts[i]))
			return true;
	}
	return g_str_equal(name, "system") || g_str_has_prefix(name, "system@");
}

static unsigned role_in_unwinding(const char *name)
{
	static const char *const jumps[] = { "longjmp", "_longjmp", "siglongjmp", "__longjmp_chk",
					     NULL };
	return g_str_equal(name, "__cxa_begin_catch") ? PROBE_CATCH
	       : g_strv_contains(jumps, name)	      ? PROBE_LONGJMP
						      : 0;
}

/* A debug file has the C library's private functions too, which few mean. */
static void consider(struct survey *survey, const char *symbol, uint64_t start, bool is_indirect)
{
	for (size_t i = 0; i < survey->planner->wanted->len; i++) {
		struct wanted_function *wanted = wanted_at(survey->planner, i);
		if (survey->is_of_debug_file && (wanted->is_found || wanted->is_chosen_at_load))
			continue;
		enum function_match match = function_match(&wanted->pattern, symbol);
		const char *cold = match ? strstr(symbol, NAME_COLD_SUFFIX) : NULL;
		wanted->is_chosen_at_load |= match && is_indirect;
		if (!match || is_indirect || (cold && name_is_clone_suffix(cold)))
			continue;
		struct candidate candidate = { i, match, start,
					       match == MATCH_EXACT
						       ? g_strdup(wanted->pattern.typed)
						       : function_match_name(symbol) };
		g_array_append_val(survey->candidates, candidate);
	}
}

static void visit_symbol(void *context, const char *name, const GElf_Sym *symbol, bool is_dynamic)
{
	struct survey *survey = context;
	int type = GELF_ST_TYPE(symbol->st_info);
	bool is_defined = symbol->st_shndx != SHN_UNDEF;
	survey->has_all_symbols |= !is_dynamic;
	if ((!is_defined || !survey->file->soname) && brings_more_code(name))
		survey->planner->expects_more_code = true;
	if (!is_defined || (type != STT_FUNC && type != STT_GNU_IFUNC))
		return;
	if (role_in_unwinding(name) && !survey->is_of_debug_file)
		probe_points_of_entry(code_of(survey), symbol->st_value, role_in_unwinding(name),
				      survey->plan.points);
	consider(survey, name, symbol->st_value, type == STT_GNU_IFUNC);
}

/* A stripped Go program still has its table of functions. */
static void search_elsewhere(struct survey *survey)
{
	const struct function_table *table =
		survey->file->soname ? NULL : frame_table_own(code_of(survey)->frames);
	g_autoptr(GArray) functions = ranges_new();
	if (table)
		table->list(table, functions);
	struct table_function function;
	for (size_t i = 0; i < functions->len; i++) {
		if (!function_table_find(table, ranges_at(functions, i)->start, &function))
			continue;
		survey->planner->expects_more_code |= brings_more_code(function.name);
		consider(survey, function.name, function.start, false);
	}
	AUTO(image_file)
	debug = table ? NULL
		      : debug_file_find(&survey->planner->search, "", survey->file)
				?: debug_file_embedded(survey->file);
	survey->is_of_debug_file = true;
	if (debug)
		symbol_table_visit(debug, visit_symbol, survey);
}

static struct candidate *candidate_at(const struct survey *survey, size_t index)
{
	return &g_array_index(survey->candidates, struct candidate, index);
}

static void clear_candidate(void *candidate)
{
	g_free(((struct candidate *)candidate)->name);
}

static void drop_loose_beside_exact(struct survey *survey)
{
	g_autofree bool *has_exact = g_new0(bool, survey->planner->wanted->len);
	for (size_t i = 0; i < survey->candidates->len; i++)
		has_exact[candidate_at(survey, i)->wanted] |=
			candidate_at(survey, i)->match == MATCH_EXACT;
	for (size_t i = survey->candidates->len; i--;) {
		if (has_exact[candidate_at(survey, i)->wanted] &&
		    candidate_at(survey, i)->match != MATCH_EXACT)
			g_array_remove_index(survey->candidates, i);
	}
}

/* Takes the first candidate, and all others of its name. */
static void plan_function(struct survey *survey)
{
	struct probe_planner *planner = survey->planner;
	g_autofree char *name = g_strdup(candidate_at(survey, 0)->name);
	struct wanted_function *wanted = wanted_at(planner, candidate_at(survey, 0)->wanted);
	g_autoptr(GArray) starts = g_array_new(false, false, sizeof(uint64_t));
	for (size_t i = survey->candidates->len; i--;) {
		if (!g_str_equal(candidate_at(survey, i)->name, name))
			continue;
		wanted_at(planner, candidate_at(survey, i)->wanted)->is_found = true;
		g_array_append_val(starts, candidate_at(survey, i)->start);
		g_array_remove_index(survey->candidates, i);
	}
	guint number = planner->names->len;
	if (!g_ptr_array_find_with_equal_func(planner->names, name, g_str_equal, &number))
		g_ptr_array_add(planner->names, g_strdup(name));
	wanted->is_undecodable |=
		number >= PROBE_MAX_FUNCTIONS ||
		!probe_points_of_function(code_of(survey), starts, number, survey->plan.points);
	survey->plan.has_function = true;
}

struct probe_plan probe_planner_plan(struct probe_planner *planner, struct image_file *file)
{
	g_autoptr(GArray) candidates = g_array_new(false, false, sizeof(struct candidate));
	g_array_set_clear_func(candidates, clear_candidate);
	struct survey survey = {
		.planner = planner,
		.file = file,
		.candidates = candidates,
		.plan.points = g_array_new(false, false, sizeof(struct probe_point)),
	};
	if (!file->is_native)
		return survey.plan;
	symbol_table_visit(file, visit_symbol, &survey);
	if (!survey.has_all_symbols)
		search_elsewhere(&survey);
	drop_loose_beside_exact(&survey);
	while (candidates->len)
		plan_function(&survey);
	probed_code_deinit(&survey.code);
	if (survey.plan.has_function ||
	    (!file->soname && survey.has_all_symbols && planner->suspects->len < MAX_SUSPECTS))
		g_ptr_array_insert(planner->suspects, survey.plan.has_function ? 0 : -1,
				   image_file_ref(file));
	return survey.plan;
}

static void look_for_inlined(const struct probe_planner *planner, struct wanted_function *wanted)
{
	int64_t deadline = clock_now() + DWARF_TIME;
	for (size_t i = 0; i < planner->suspects->len && !wanted->is_inlined; i++)
		wanted->is_inlined = inlined_calls_exist(planner->suspects->pdata[i],
							 &wanted->pattern, deadline);
}

static char *explain_absence(const struct wanted_function *function)
{
	const char *name = function->pattern.typed;
	if (function->is_inlined)
		return g_strdup_printf(
			"%s is inlined everywhere, so there are no calls to time; make it noinline, or use tally_span_begin of tally.h",
			name);
	if (function->is_chosen_at_load)
		return g_strdup_printf(
			"%s is only the name for one of several variants; give --span the one that tally report shows",
			name);
	return g_strdup_printf(
		"the function %s was not found in any program or library; it may be misspelt, inlined or stripped",
		name);
}

bool probe_planner_check(struct probe_planner *planner, GPtrArray *warnings, GError **error)
{
	for (size_t i = 0; i < planner->wanted->len; i++) {
		struct wanted_function *wanted = wanted_at(planner, i);
		if (wanted->is_found)
			continue;
		look_for_inlined(planner, wanted);
		g_autofree char *reason = explain_absence(wanted);
		if (wanted->is_inlined || wanted->is_chosen_at_load || !planner->expects_more_code)
			return error_set(error, 0, "cannot use --span: %s", reason);
		g_ptr_array_add(
			warnings,
			g_strdup_printf(
				"--span has not found %s yet, and will look in each program and library that comes",
				wanted->pattern.typed));
	}
	return true;
}

GPtrArray *probe_planner_list_shortfalls(struct probe_planner *planner)
{
	GPtrArray *reasons = g_ptr_array_new_with_free_func(g_free);
	for (size_t i = 0; i < planner->wanted->len; i++) {
		struct wanted_function *wanted = wanted_at(planner, i);
		const char *name = wanted->pattern.typed;
		look_for_inlined(planner, wanted);
		if (!wanted->is_found || wanted->is_chosen_at_load)
			g_ptr_array_add(reasons, explain_absence(wanted));
		else if (wanted->is_undecodable)
			g_ptr_array_add(
				reasons,
				g_strdup_printf("--span could not make out all the code of %s",
						name));
		else if (wanted->is_inlined)
			g_ptr_array_add(
				reasons,
				g_strdup_printf(
					"%s is inlined in some places, and --span cannot time those calls",
					name));
	}
	return reasons;
}
