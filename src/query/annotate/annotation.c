#include "query/annotate/annotation.h"

#include <string.h>

#include "query/annotate/sourced.h"
#include "query/names.h"
#include "query/pattern.h"
#include "query/summary.h"
#include "text/suggestion.h"

/* A subject is minor below both this share of the whole and this share of the costliest. */
#define MINOR_SHARE 0.01
#define MINOR_SHARE_OF_COSTLIEST 0.1

/* One frame of a location that has a cost. */
struct spot {
	uint32_t location;
	uint32_t frame;
	uint32_t function; /* a group, as are the next two */
	uint32_t inlined;  /* the function inlined at this frame, or 0 */
	uint32_t subject;  /* 0 if the frame belongs to none */
};

struct choice {
	struct annotation *annotation;
	const struct annotation_request *request;
	struct groups *groups; /* of the subjects */
	GHashTable *file_groups;
	GArray *spots;
};

/* Without "./" and "//". A ".." stays, since it may follow a symbolic link. */
static char *tidy_path(const char *path)
{
	GString *tidy = g_string_new(*path == '/' ? "/" : "");
	g_auto(GStrv) parts = g_strsplit(path, "/", -1);
	for (char **part = parts; *part; part++) {
		if (!**part || g_str_equal(*part, "."))
			continue;
		if (tidy->len && tidy->str[tidy->len - 1] != '/')
			g_string_append_c(tidy, '/');
		g_string_append(tidy, *part);
	}
	return g_string_free(tidy, false);
}

static const char *path_of(const struct annotation *annotation, uint32_t source)
{
	struct profile *profile = annotation->query->profile;
	if (!annotation->paths[source]) {
		g_autofree char *tidy = tidy_path(profile_source(profile, source)->path);
		annotation->paths[source] = profile_string(profile, tidy);
	}
	return annotation->paths[source];
}

const char *annotation_file_of(const struct annotation *annotation, const struct frame *frame)
{
	const struct function *function =
		profile_function(annotation->query->profile, frame->function);
	return path_of(annotation, !frame->line ? 0 : frame->source ?: function->source);
}

static const struct frame *frame_of(const struct choice *choice, const struct spot *spot)
{
	return profile_frame(choice->annotation->query->profile, spot->frame);
}

/* Reports have a group for a file in each image. Here the first stands for all. */
static uint32_t group_of_file(struct choice *choice, const struct spot *spot)
{
	const char *file = annotation_file_of(choice->annotation, frame_of(choice, spot));
	uint32_t group = GPOINTER_TO_UINT(g_hash_table_lookup(choice->file_groups, file));
	if (!group && *file) {
		group = groups_of_frame(choice->groups, spot->frame);
		g_hash_table_insert(choice->file_groups, (void *)file, GUINT_TO_POINTER(group));
	}
	return group;
}

static void add_spots(struct choice *choice, uint32_t location)
{
	struct annotation *annotation = choice->annotation;
	const struct profile *profile = annotation->query->profile;
	uint32_t chain[PROFILE_MAX_INLINE_DEPTH];
	size_t count = groups_of_location(annotation->functions, location, chain);
	struct spot spot = { location, .frame = profile_location(profile, location)->frame };
	for (size_t i = 0; i < count; i++) {
		spot.function = chain[i];
		spot.inlined = i ? chain[i - 1] : 0;
		if (annotation->kind == SUBJECT_FILE)
			spot.subject = group_of_file(choice, &spot);
		else
			spot.subject = chain[annotation->kind == SUBJECT_CODE ? count - 1 : i];
		g_array_append_val(choice->spots, spot);
		spot.frame = profile_frame(profile, spot.frame)->caller;
	}
}

static bool *pick_functions(const struct choice *choice, GError **error)
{
	const struct groups *functions = choice->annotation->functions;
	g_autofree bool *picked = g_new0(bool, functions->table.count);
	for (char **name = choice->request->functions; name && *name; name++) {
		g_autofree bool *found = names_find(functions, *name, error);
		if (!found)
			return NULL;
		table_for_each(id, &functions->table)
			picked[id] |= found[id];
	}
	const struct group *only = choice->request->function;
	table_for_each(id, &functions->table)
		picked[id] |= only ? !groups_compare(groups_get(functions, id), only)
				   : !choice->request->functions;
	return g_steal_pointer(&picked);
}

/* Which subjects have code that the request asks for, by group. */
static bool *pick_subjects(const struct choice *choice, GError **error)
{
	const struct annotation_request *request = choice->request;
	g_autofree bool *functions = pick_functions(choice, error);
	if (!functions)
		return NULL;
	g_auto(GStrv) globs = g_strdupv(request->files);
	for (char **glob = globs; glob && *glob; glob++) {
		g_autofree char *typed = *glob;
		*glob = tidy_path(typed);
	}
	bool *picked = g_new0(bool, choice->groups->table.count);
	for (size_t i = 0; i < choice->spots->len; i++) {
		const struct spot *spot = &g_array_index(choice->spots, struct spot, i);
		if (picked[spot->subject] || !functions[spot->function])
			continue;
		const char *file = annotation_file_of(choice->annotation, frame_of(choice, spot));
		picked[spot->subject] =
			spot->subject && (!globs || pattern_globs_match_path(globs, file));
	}
	return picked;
}

static GArray *measure_subjects(const struct choice *choice, const bool *picked)
{
	bool is_code = choice->annotation->kind == SUBJECT_CODE;
	g_autoptr(GArray) links = g_array_new(false, false, sizeof(struct place_link));
	for (size_t i = 0; i < choice->spots->len; i++) {
		const struct spot *spot = &g_array_index(choice->spots, struct spot, i);
		struct place_link link = { spot->location, spot->subject,
					   is_code ? spot->subject : spot->function,
					   spot->inlined };
		if (picked[spot->subject] && !(is_code && spot->inlined))
			g_array_append_val(links, link);
	}
	uint32_t count = choice->groups->table.count;
	AUTO(place_costs) costs = places_measure(choice->annotation->places, links, count);
	GArray *rows = g_array_new(false, false, sizeof(struct cost_row));
	for (uint32_t group = 1; group < count; group++) {
		const struct place_cost *cost = &costs->of[group];
		struct cost_row row = { group, .self = cost->self, .total = cost->total };
		if (picked[group])
			g_array_append_val(rows, row);
	}
	return rows;
}

static size_t limit_rows(const struct choice *choice, GArray *rows, struct row_limits limits)
{
	double costliest = 0;
	for (size_t i = 0; i < rows->len; i++) {
		const struct cost_row *row = &g_array_index(rows, struct cost_row, i);
		int64_t cost = limits.order == ORDER_TOTAL ? row->total : row->self;
		costliest = MAX(costliest, ABS(share_of(cost, limits.whole)));
	}
	if (choice->request->drops_minor)
		limits.min_share = MIN(MINOR_SHARE, costliest * MINOR_SHARE_OF_COSTLIEST);
	return rows_limit_list(rows, choice->groups, &limits);
}

/* The subjects that have their source, best first. Their self costs are as in sourced.h. */
static GArray *choose_sourced(const struct choice *choice)
{
	const struct annotation_request *request = choice->request;
	const struct query *query = choice->annotation->query;
	g_autofree uint32_t *of_locations =
		g_new0(uint32_t, profile_count(query->profile, PROFILE_LOCATIONS));
	for (size_t i = 0; i < choice->spots->len; i++) {
		const struct spot *spot = &g_array_index(choice->spots, struct spot, i);
		const char *file = annotation_file_of(choice->annotation, frame_of(choice, spot));
		if (!of_locations[spot->location] && *file &&
		    request->has_source(request->context, file))
			of_locations[spot->location] = spot->subject;
	}
	g_autofree int64_t *costs = g_new0(int64_t, choice->groups->table.count);
	sourced_charge(query, of_locations, costs);
	GArray *rows = g_array_new(false, false, sizeof(struct cost_row));
	table_for_each(group, &choice->groups->table) {
		if (costs[group])
			g_array_append_vals(
				rows, &(struct cost_row){ .group = group, .self = costs[group] },
				1);
	}
	limit_rows(choice, rows, request->limits);
	return rows;
}

static size_t limit_subjects(const struct choice *choice, GArray *rows)
{
	const struct annotation_request *request = choice->request;
	if (!request->drops_minor || !request->has_source || request->kind == SUBJECT_CODE ||
	    request->limits.order != ORDER_SELF || choice->annotation->query->kept_images)
		return limit_rows(choice, rows, request->limits);
	size_t count = rows->len;
	g_autoptr(GArray) first = choose_sourced(choice);
	g_autoptr(GArray) all = g_array_copy(rows);
	limit_rows(choice, rows, request->limits);
	for (size_t i = first->len; i--;) {
		uint32_t group = g_array_index(first, struct cost_row, i).group;
		for (size_t at = rows->len; at--;) {
			if (g_array_index(rows, struct cost_row, at).group == group)
				g_array_remove_index(rows, at);
		}
		for (size_t at = 0; at < all->len; at++) {
			if (g_array_index(all, struct cost_row, at).group == group)
				g_array_prepend_val(rows, g_array_index(all, struct cost_row, at));
		}
	}
	g_array_set_size(rows, MIN(rows->len, request->limits.max_count ?: SIZE_MAX));
	return count - rows->len;
}

static void describe_subject(const struct choice *choice, struct subject *subject,
			     const struct spot *spot)
{
	const struct annotation *annotation = choice->annotation;
	const struct frame *frame = frame_of(choice, spot);
	if (annotation->kind == SUBJECT_FILE) {
		subject->name = subject->file = annotation_file_of(annotation, frame);
		subject->image_name = "";
	} else if (spot->function == subject->group) {
		const struct function *function =
			profile_function(annotation->query->profile, frame->function);
		subject->file = path_of(annotation, function->source);
		subject->line = function->line;
		subject->is_script =
			profile_image(annotation->query->profile, function->image)->kind ==
			IMAGE_SCRIPT;
	}
}

static uint32_t intern_line(struct annotation *annotation, const struct spot *spot,
			    uint32_t subject)
{
	const struct profile *profile = annotation->query->profile;
	const struct frame *frame = profile_frame(profile, spot->frame);
	struct annotated_line key = {
		.file = annotation_file_of(annotation, frame),
		.subject = subject,
		.image = profile_location(profile, spot->location)->image,
		.place = annotation->lines.count,
	};
	key.line = *key.file ? frame->line : 0;
	struct annotated_line *line =
		table_row(&annotation->lines, table_intern(&annotation->lines, &key));
	if (profile_image(profile, key.image)->modified_ns <
	    profile_image(profile, line->image)->modified_ns)
		line->image = key.image;
	return line->place;
}

static int compare_lines(const void *left, const void *right)
{
	const struct annotated_line *a = left;
	const struct annotated_line *b = right;
	if (a->subject != b->subject)
		return a->subject < b->subject ? -1 : 1;
	if (a->file != b->file)
		return strcmp(a->file, b->file);
	return (a->line > b->line) - (a->line < b->line);
}

static void measure_lines(struct annotation *annotation, const GArray *links)
{
	struct table *lines = &annotation->lines;
	annotation->line_costs = places_measure(annotation->places, links, lines->count);
	table_drop_index(lines);
	qsort(table_row(lines, 1), lines->count - 1, lines->row_size, compare_lines);
	table_for_each(id, lines) {
		struct annotated_line *line = table_row(lines, id);
		struct subject *subject = annotation_subject(annotation, line->subject);
		line->cost = &annotation->line_costs->of[line->place];
		if (!subject->line_count++)
			subject->lines = line;
	}
}

static void add_subjects(const struct choice *choice, const GArray *rows)
{
	struct annotation *annotation = choice->annotation;
	g_autofree uint32_t *numbers = g_new0(uint32_t, choice->groups->table.count);
	for (size_t i = 0; i < rows->len; i++) {
		const struct cost_row *row = &g_array_index(rows, struct cost_row, i);
		const struct group *group = groups_get(choice->groups, row->group);
		struct subject subject = {
			group->name,
			group->image,
			group->file,
			.group = row->group,
			.self = row->self,
			.total = row->total,
			.locations = g_array_new(false, false, sizeof(uint32_t)),
		};
		g_array_append_val(annotation->subjects, subject);
		numbers[row->group] = i + 1;
	}

	g_autoptr(GArray) links = g_array_new(false, false, sizeof(struct place_link));
	for (size_t i = 0; i < choice->spots->len; i++) {
		const struct spot *spot = &g_array_index(choice->spots, struct spot, i);
		if (!numbers[spot->subject])
			continue;
		uint32_t index = numbers[spot->subject] - 1;
		struct subject *subject = annotation_subject(annotation, index);
		describe_subject(choice, subject, spot);
		if (annotation->kind != SUBJECT_CODE || subject->is_script) {
			struct place_link link = { spot->location,
						   intern_line(annotation, spot, index),
						   spot->function, spot->inlined };
			g_array_append_val(links, link);
		} else if (!spot->inlined) {
			g_array_append_val(subject->locations, spot->location);
		}
	}
	measure_lines(annotation, links);
}

static bool explain_empty_choice(const struct annotation_request *request, GError **error)
{
	g_autofree char *names = g_strjoinv(" or ", request->files ?: request->functions);
	if (!request->files)
		return error_set(error, 0, "no function named %s has any %s", names,
				 request->kind == SUBJECT_FILE ? "source lines" : "cost");
	return error_set(error, 0, "no source file named %s has any cost%s; %s lists those that do",
			 names, request->functions ? " in the chosen functions" : "",
			 suggestion("report --by file --all"));
}

static bool choose(struct choice *choice, GError **error)
{
	struct annotation *annotation = choice->annotation;
	table_for_each(id, &annotation->query->profile->tables[PROFILE_LOCATIONS]) {
		if (places_location_has_cost(annotation->places, id))
			add_spots(choice, id);
	}
	g_autofree bool *picked = pick_subjects(choice, error);
	if (!picked)
		return false;
	g_autoptr(GArray) rows = measure_subjects(choice, picked);
	if (!rows->len && (choice->request->files || choice->request->functions))
		return explain_empty_choice(choice->request, error);
	annotation->hidden = limit_subjects(choice, rows);
	add_subjects(choice, rows);
	return true;
}

void annotation_prepare(struct query *query)
{
	rows_prepare(query, VIEW_FLAT, BY_ADDRESS);
}

struct annotation *annotation_new(struct query *query, const struct annotation_request *request,
				  GError **error)
{
	AUTO(annotation) annotation = g_new0(struct annotation, 1);
	annotation->query = query;
	annotation->kind = request->kind;
	annotation->functions = groups_new(query->profile, BY_FUNCTION);
	annotation->places = places_new(query, annotation->functions);
	annotation->subjects = g_array_new(false, false, sizeof(struct subject));
	annotation->paths = g_new0(const char *, profile_count(query->profile, PROFILE_SOURCES));
	table_init(&annotation->lines, sizeof(struct annotated_line),
		   offsetof(struct annotated_line, image));

	AUTO(groups) files = groups_new(query->profile, BY_FILE);
	g_autoptr(GHashTable) file_groups = g_hash_table_new(NULL, NULL);
	g_autoptr(GArray) spots = g_array_new(false, false, sizeof(struct spot));
	struct groups *groups = request->kind == SUBJECT_FILE ? files : annotation->functions;
	struct choice choice = { annotation, request, groups, file_groups, spots };
	return choose(&choice, error) ? g_steal_pointer(&annotation) : NULL;
}

void annotation_free(struct annotation *annotation)
{
	for (size_t i = 0; i < annotation->subjects->len; i++)
		g_array_unref(annotation_subject(annotation, i)->locations);
	g_array_unref(annotation->subjects);
	g_clear_pointer(&annotation->line_costs, place_costs_free);
	table_deinit(&annotation->lines);
	places_free(annotation->places);
	groups_free(annotation->functions);
	g_free(annotation->paths);
	g_free(annotation);
}
