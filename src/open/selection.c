#include "open/selection.h"

#include "fleet/address.h"
#include "fleet/division.h"
#include "fleet/fetch.h"
#include "formats/load.h"
#include "open/late_names.h"
#include "query/groups.h"
#include "query/interpreters.h"
#include "query/pattern.h"
#include "text/quantity.h"
#include "text/wall_clock.h"

void selection_deinit(struct selection *selection)
{
	struct filter *filter = &selection->filter;
	char **lists[] = {
		selection->pids,   selection->tids, selection->cpus, filter->processes,
		filter->threads,   filter->images,  filter->focus,   filter->exclude,
		selection->labels, filter->spans,
	};
	for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
		g_strfreev(lists[i]);
	g_strfreev(selection->regrouping.renames);
	g_strfreev(selection->regrouping.collapsed_images);
	g_strfreev(selection->regrouping.libraries);
	g_strfreev(selection->regrouping.own_code);
	g_strfreev(selection->debug.folders);
	g_free(selection->metric);
	g_free(selection->since);
	g_free(selection->until);
	g_free(selection->at);
	g_free(selection->slowest);
	g_clear_pointer(&filter->pids, g_array_unref);
	g_clear_pointer(&filter->tids, g_array_unref);
	g_clear_pointer(&filter->cpus, g_array_unref);
	g_clear_pointer(&selection->profiles, g_ptr_array_unref);
	g_clear_pointer(&selection->settled, g_hash_table_unref);
}

static bool parse_ranges(const char *option, char **lists, GArray **ranges, GError **error)
{
	if (!lists || *ranges)
		return true;
	g_autofree char *joined = g_strjoinv(",", lists);
	*ranges = quantity_parse_ranges(joined, UINT32_MAX);
	return *ranges ||
	       error_set(error, 0, "cannot use %s %s: expected numbers such as 3 or 0,4-7", option,
			 joined);
}

static struct moment parse_moment(const char *text)
{
	struct moment moment = { .text = text };
	moment.is_time = text && quantity_parse_duration(text, &moment.time);
	return moment;
}

static bool parse_slowest(const char *text, struct slowest *slowest, GError **error)
{
	*slowest = (struct slowest){ .text = text };
	if (!text || g_ascii_string_to_signed(text, 10, 1, INT64_MAX, &slowest->count, NULL))
		return true;
	char *end;
	slowest->share = g_ascii_strtod(text, &end) / 100;
	return (g_str_equal(end, "%") && slowest->share > 0 && slowest->share <= 1) ||
	       error_set(
		       error, 0,
		       "cannot use --slowest %s: expected a share of the calls such as 1%%, or their number such as 10",
		       text);
}

static bool has_url(char *const *paths)
{
	while (*paths && !address_is_url(*paths))
		paths++;
	return *paths;
}

bool selection_refuse_store(char *const *paths, const char *option, GError **error)
{
	return !has_url(paths) ||
	       error_set(
		       error, 0,
		       "cannot use %s with a store, which keeps no addresses, ids, command lines, CPUs, spans or marks; read a host's own file for that",
		       option);
}

bool selection_group(struct selection *selection, char *const *paths, const char *text,
		     const char *const *choices, GError **error)
{
	enum grouping by = grouping_parse(text, choices);
	selection->row_label = by == BY_LABEL ? text : NULL;
	selection->row_choices = choices;
	g_autofree char *option = g_strconcat("--by ", text, NULL);
	return (by != BY_ADDRESS && by != BY_CPU && by != BY_COMMAND) ||
	       selection_refuse_store(paths, option, error);
}

static struct profile *read_store(const struct selection *selection, const char *url,
				  char *const *labels, GError **error)
{
	struct load_span span = { 0 };
	if (!fetch_parse_time(selection->since, &span.since, error) ||
	    !fetch_parse_time(selection->until, &span.until, error))
		return NULL;
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	g_strv_builder_addv(builder, (const char **)selection->labels ?: (const char *[]){ NULL });
	g_strv_builder_addv(builder, (const char **)labels ?: (const char *[]){ NULL });
	g_auto(GStrv) all_labels = g_strv_builder_end(builder);
	return fetch_profile(url, span, all_labels, selection->row_label, error);
}

/* Once they are merged, no filter could tell the file's costs from the store's. */
static struct profile *read_beside_store(const struct selection *selection, char *path,
					 GError **error)
{
	if (!selection->since && !selection->until && !selection->labels)
		return load_files((char *[]){ path, NULL }, error);
	error_set(
		error, 0,
		"cannot apply --since, --until or --label to both a store and %s; put them in the URL, as in ?since=1h",
		path);
	return NULL;
}

static struct profile *read_with_stores(struct selection *selection, char *const *paths,
					char *const *labels, GError **error)
{
	const char *lacking = selection->pids		? "--pid"
			      : selection->tids		? "--tid"
			      : selection->cpus		? "--cpu"
			      : selection->at		? "--at"
			      : selection->slowest	? "--slowest"
			      : selection->filter.spans ? "--span"
							: NULL;
	if (lacking && !selection_refuse_store(paths, lacking, error))
		return NULL;
	if (selection->regrouping.keeps_interpreters) {
		error_set(
			error, 0,
			"cannot use --native with a store, which gets Python's stacks without the interpreter's frames; read a host's own file for that");
		return NULL;
	}
	selection->filter.since = selection->filter.until = (struct moment){ 0 };
	SCOPED(load_sum) sum = { 0 };
	for (; *paths; paths++) {
		struct profile *next = address_is_url(*paths)
					       ? read_store(selection, *paths, labels, error)
					       : read_beside_store(selection, *paths, error);
		if (!next || !load_sum_add_operand(&sum, next, *paths, error))
			return NULL;
	}
	return g_steal_pointer(&sum.profile);
}

struct profile *selection_read(struct selection *selection, char *const *paths, char *const *labels,
			       GError **error)
{
	if (has_url(paths))
		return read_with_stores(selection, paths, labels, error);
	if (labels || selection->labels) {
		error_set(error, 0, "cannot choose by label in %s: only a store's URL has labels",
			  paths[0]);
		return NULL;
	}
	const struct filter *filter = &selection->filter;
	struct load_span span = { 0 };
	if (filter->since.text)
		wall_clock_parse(filter->since.text, &span.since);
	if (filter->until.text)
		wall_clock_parse(filter->until.text, &span.until);
	return load_files_within(paths, span, error);
}

static void check_patterns(struct profile *profile, const char *option, char *const *patterns)
{
	for (; patterns && *patterns; patterns++) {
		g_autofree bool *functions = pattern_match_functions(profile, *patterns, NULL);
		if (functions && interpreters_hide_all(profile, functions))
			profile_warn(
				profile,
				"%s %s matches only frames of Python's interpreter; add --native to see them",
				option, *patterns);
	}
}

/* Filters see the folded stacks, which the user may not expect. */
static void check_filter(struct profile *profile, const struct filter *filter)
{
	check_patterns(profile, "--focus", filter->focus);
	check_patterns(profile, "--exclude", filter->exclude);
	if (pattern_globs_match(filter->images, PROFILE_PYTHON_NAME))
		return;
	table_for_each(id, &profile->tables[PROFILE_INTERPRETERS]) {
		const struct image *image =
			profile_image(profile, profile_interpreter(profile, id)->image);
		if (pattern_globs_match_image(filter->images, image)) {
			profile_warn(
				profile,
				"the costs of Python's interpreter in %s count for " PROFILE_PYTHON_NAME
				"; add --native to see them there",
				image->name);
			return;
		}
	}
}

static bool divide(const struct selection *selection, struct profile *profile, GError **error)
{
	/* The second side of a comparison may lack a label that the first has. */
	if (!selection->row_label || division_apply(profile, selection->row_label) ||
	    selection->profiles->len > 1)
		return true;
	g_autofree char *others = g_strjoinv(", ", (char **)selection->row_choices);
	g_autofree char *keys = division_list_keys(profile);
	return error_set(error, 0, "cannot use --by %s: expected one of %s%s%s",
			 selection->row_label, others, *keys ? ", or of the labels " : "", keys);
}

struct profile *selection_load(struct selection *selection, char *const *paths, char *const *labels,
			       GError **error)
{
	struct filter *filter = &selection->filter;
	filter->since = parse_moment(selection->since);
	filter->until = parse_moment(selection->at ? selection->at : selection->until);
	filter->ignores_span_weights = selection->is_read_again;
	filter->until.inclusive = selection->at != NULL;
	if (selection->at && selection->until) {
		error_set(error, 0, "cannot use both --at and --until: each ends the time range");
		return NULL;
	}
	if (!parse_slowest(selection->slowest, &filter->slowest, error) ||
	    !parse_ranges("--pid", selection->pids, &filter->pids, error) ||
	    !parse_ranges("--tid", selection->tids, &filter->tids, error) ||
	    !parse_ranges("--cpu", selection->cpus, &filter->cpus, error))
		return NULL;

	for (char **folder = selection->debug.folders; folder && *folder; folder++) {
		if (!g_file_test(*folder, G_FILE_TEST_IS_DIR)) {
			error_set(error, 0, "cannot use --debug-dir %s: no such directory",
				  *folder);
			return NULL;
		}
	}
	struct profile *profile = selection_read(selection, paths, labels, error);
	if (!profile)
		return NULL;
	if (!selection->profiles) {
		selection->profiles = g_ptr_array_new_with_free_func((GDestroyNotify)profile_free);
		selection->settled = g_hash_table_new(NULL, NULL);
	}
	g_ptr_array_add(selection->profiles, profile);
	if (!divide(selection, profile, error))
		return NULL;
	selection->debug.ask_servers = true;
	late_names_apply(profile, &selection->debug);
	struct regrouping regrouping = selection->regrouping;
	/* Folding moves costs between images, so a choice of images must see it done. */
	regrouping.keeps_interpreters |= selection->is_read_again && !filter->images;
	if (!regroup(profile, &regrouping, selection->settled, error))
		return NULL;
	if (profile->is_folded)
		check_filter(profile, filter);
	return profile;
}

struct profile *selection_load_afresh(struct selection *selection, char *const *paths,
				      char *const *labels, GError **error)
{
	g_clear_pointer(&selection->profiles, g_ptr_array_unref);
	g_clear_pointer(&selection->settled, g_hash_table_unref);
	if (!selection_load(selection, paths, labels, error))
		return NULL;
	return g_ptr_array_steal_index(selection->profiles, 0);
}
