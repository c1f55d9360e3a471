#include "render/sharing.h"

#include <inttypes.h>
#include <string.h>

#include "render/origins.h"
#include "text/function_name.h"
#include "text/grid.h"
#include "text/units.h"

#define USUAL_FINDINGS 5
#define USUAL_SIDES 8

static const char *const kind_names[OBJECT_KIND_COUNT] = {
	[OBJECT_UNKNOWN] = "unknown", [OBJECT_GLOBAL] = "global", [OBJECT_BLOCK] = "block",
	[OBJECT_MAPPING] = "mapping", [OBJECT_STACK] = "stack",
};

static void append_place(GString *text, const struct origin_frame *place)
{
	g_autofree char *name = name_shortest(place->name);
	const char *slash = strrchr(place->file, '/');
	g_string_append(text, *name ? name : place->name);
	if (place->line)
		g_string_append_printf(text, " %s:%" PRIu32, slash ? slash + 1 : place->file,
				       place->line);
}

static void append_thread(GString *text, const struct profile *profile, uint32_t id)
{
	const struct thread *thread = profile_thread(profile, id);
	g_string_append_printf(text, "%s %" PRIu32, thread->name ?: "", thread->tid);
}

static void append_allocation(GString *text, const struct sharing_summary *summary, uint32_t object)
{
	g_autoptr(GArray) origins = sharing_summary_origin(summary, object);
	const struct origin *origin = (const struct origin *)origins->data;
	for (size_t i = 0; origins->len && i < MIN(origin->depth, 2); i++) {
		g_string_append(text, i ? " ← " : " allocated in ");
		append_place(text, &origin->frames[i]);
	}
}

static void append_object(GString *text, const struct sharing_summary *summary, uint32_t id)
{
	const struct shared_object *object = profile_shared_object(summary->profile, id);
	const char *name = object->name ?: "";
	if (object->kind == OBJECT_STACK) {
		g_string_append_printf(text, "%s%sstack of thread ", name, *name ? " on the " : "");
		append_thread(text, summary->profile, object->thread);
	} else if (object->kind == OBJECT_BLOCK || object->kind == OBJECT_MAPPING) {
		g_string_append(text, kind_names[object->kind]);
		append_allocation(text, summary, id);
	} else {
		g_string_append_printf(text, "%s %s",
				       object->kind == OBJECT_GLOBAL ? "global" : "memory at",
				       name);
	}
	if (id && object->kind != OBJECT_UNKNOWN)
		g_string_append_printf(text, " (%s%s%s)", object->type, *object->type ? ", " : "",
				       units_value(object->size, "bytes").text);
}

/* With the variable's name before each path, as the source has it. The caller frees it. */
static char *field_of(const struct profile *profile, const struct sharing_side *side)
{
	const struct shared_object *object = profile_shared_object(profile, side->object);
	const char *name = object->kind == OBJECT_UNKNOWN || !object->name ? "" : object->name;
	if (!*side->field)
		return g_strdup(name);
	g_auto(GStrv) paths = g_strsplit(side->field, " to ", 2);
	GString *text = g_string_new(NULL);
	for (size_t i = 0; paths[i]; i++)
		g_string_append_printf(text, "%s%s%s", i ? " to " : "", name,
				       paths[i] + (!*name && *paths[i] == '.'));
	return g_string_free(text, false);
}

static void add_side(struct grid *grid, const struct profile *profile,
		     const struct sharing_side *side, size_t object_number)
{
	g_autoptr(GString) text = g_string_new(NULL);
	grid_add_indented(grid, INK_PLAIN, "  ",
			  side->writes ? units_count(side->writes).text : "");
	grid_add(grid, INK_PLAIN, side->reads ? units_count(side->reads).text : "");
	if (object_number)
		g_string_printf(text, "%zu", object_number);
	grid_add(grid, INK_PLAIN, text->str);
	g_string_printf(text, "%" PRId64 "-%" PRIu64, side->offset,
			(uint64_t)side->offset + side->size - 1);
	grid_add(grid, INK_PLAIN, text->str);
	g_autofree char *field = field_of(profile, side);
	grid_add(grid, INK_PLAIN, field);
	append_thread(g_string_truncate(text, 0), profile, side->thread);
	grid_add(grid, INK_PLAIN, text->str);
	append_place(g_string_truncate(text, 0), &side->place);
	grid_add(grid, INK_PLAIN, text->str);
}

/* The objects of its first sides. */
static GPtrArray *list_objects(const struct sharing_finding *finding, size_t side_count)
{
	GPtrArray *objects = g_ptr_array_new();
	g_ptr_array_add(objects, GUINT_TO_POINTER(finding->object));
	for (size_t i = 0; i < side_count; i++) {
		void *id = GUINT_TO_POINTER(
			g_array_index(finding->sides, struct sharing_side, i).object);
		if (!g_ptr_array_find(objects, id, NULL))
			g_ptr_array_add(objects, id);
	}
	return objects;
}

static void print_objects(const struct sharing_summary *summary,
			  const struct sharing_finding *finding, const GPtrArray *objects,
			  const struct terminal *terminal)
{
	g_autoptr(GString) text = g_string_new(NULL);
	g_string_printf(text, "%s sharing, %s accesses: ", finding->is_true ? "True" : "False",
			units_count(finding->accesses).text);
	if (objects->len > 1) {
		g_string_append(text, "neighbouring objects");
	} else {
		append_object(text, summary, finding->object);
		g_string_append(text, finding->spans_blocks ? ", several side by side" : "");
	}
	terminal_line(terminal, INK_BOLD, text->str);
	for (size_t i = 0; objects->len > 1 && i < objects->len; i++) {
		g_string_printf(text, "  %zu: ", i + 1);
		append_object(text, summary, GPOINTER_TO_UINT(objects->pdata[i]));
		terminal_line(terminal, INK_PLAIN, text->str);
	}
}

static void print_finding(const struct sharing_summary *summary,
			  const struct sharing_finding *finding, const struct terminal *terminal)
{
	size_t count = summary->is_wanted_whole ? finding->sides->len
						: MIN(finding->sides->len, USUAL_SIDES);
	g_autoptr(GPtrArray) objects = list_objects(finding, count);
	print_objects(summary, finding, objects, terminal);
	AUTO(grid) grid = grid_new();
	grid_add_column(grid, "writes", GRID_RIGHT);
	grid_add_column(grid, "reads", GRID_RIGHT);
	grid_add_column(grid, "object", GRID_RIGHT);
	grid_add_column(grid, "bytes", GRID_RIGHT);
	grid_add_column(grid, "field", GRID_NAME);
	grid_add_column(grid, "thread", GRID_LEFT);
	grid_add_column(grid, "code", GRID_NAME);
	for (size_t i = 0; i < count; i++) {
		const struct sharing_side *side =
			&g_array_index(finding->sides, struct sharing_side, i);
		guint index = 0;
		g_ptr_array_find(objects, GUINT_TO_POINTER(side->object), &index);
		add_side(grid, summary->profile, side, objects->len > 1 ? index + 1 : 0);
	}
	g_autofree char *rest =
		g_strdup_printf("  %zu more; --all shows them", finding->sides->len - count);
	if (count < finding->sides->len)
		grid_add_line(grid, INK_DIM, rest);
	grid_print(grid, terminal);
	fputc('\n', terminal->out);
}

static void print_kind(const struct sharing_summary *summary, bool is_true,
		       const struct terminal *terminal)
{
	size_t count = 0;
	for (size_t i = 0; i < summary->findings->len; i++) {
		const struct sharing_finding *finding =
			&g_array_index(summary->findings, struct sharing_finding, i);
		if (finding->is_true == is_true &&
		    (count++ < USUAL_FINDINGS || summary->is_wanted_whole))
			print_finding(summary, finding, terminal);
	}
	if (count > USUAL_FINDINGS && !summary->is_wanted_whole)
		fprintf(terminal->out, "%zu more with %s sharing; --all shows them.\n\n",
			count - USUAL_FINDINGS, is_true ? "true" : "false");
}

void sharing_summary_print(const struct sharing_summary *summary, const struct terminal *terminal)
{
	if (!summary->findings->len)
		fputs(summary->profile->incomplete
			      ? "Sharing is stored when a process ends, and this profile has none yet.\n\n"
			      : "No threads fight over a cache line.\n\n",
		      terminal->out);
	print_kind(summary, false, terminal);
	print_kind(summary, true, terminal);
}

static json_t *thread_json(const struct profile *profile, uint32_t id)
{
	const struct thread *thread = profile_thread(profile, id);
	json_t *json = json_object();
	json_set_integer(json, "pid", profile_process(profile, thread->process)->pid);
	json_set_integer(json, "tid", thread->tid);
	json_set_text(json, "name", thread->name ?: "");
	return json;
}

static void set_if_known(json_t *json, const char *key, const char *text)
{
	if (text && *text)
		json_set_text(json, key, text);
}

static json_t *object_json(const struct sharing_summary *summary, uint32_t id)
{
	const struct shared_object *object = profile_shared_object(summary->profile, id);
	json_t *json = json_object();
	json_set_text(json, "kind", kind_names[object->kind]);
	set_if_known(json, "name", object->name);
	set_if_known(json, "type", object->type);
	json_set_integer(json, "size", object->size);
	set_if_known(json, "image", profile_image(summary->profile, object->image)->name);
	if (object->thread)
		json_object_set_new(json, "thread", thread_json(summary->profile, object->thread));
	g_autoptr(GArray) origins = sharing_summary_origin(summary, id);
	g_autoptr(json_t) list = origins_json(origins);
	if (origins->len)
		json_object_set(json, "allocated",
				json_object_get(json_array_get(list, 0), "frames"));
	return json;
}

static json_t *side_json(const struct profile *profile, const struct sharing_side *side,
			 size_t object_index)
{
	json_t *json = json_object();
	g_autofree char *field = field_of(profile, side);
	json_set_integer(json, "object", (int64_t)object_index);
	json_set_integer(json, "offset", side->offset);
	json_set_integer(json, "size", side->size);
	set_if_known(json, "field", field);
	json_set_integer(json, "reads", side->reads);
	json_set_integer(json, "writes", side->writes);
	json_object_set_new(json, "thread", thread_json(profile, side->thread));
	json_set_text(json, "function", side->place.name);
	json_set_text(json, "image", side->place.image);
	set_if_known(json, "file", side->place.file);
	if (side->place.line)
		json_set_integer(json, "line", side->place.line);
	return json;
}

static json_t *finding_json(const struct sharing_summary *summary,
			    const struct sharing_finding *finding)
{
	g_autoptr(GPtrArray) ids = list_objects(finding, finding->sides->len);
	json_t *json = json_object(), *listed = json_array(), *sides = json_array();
	for (size_t i = 0; i < ids->len; i++)
		json_array_append_new(listed,
				      object_json(summary, GPOINTER_TO_UINT(ids->pdata[i])));
	for (size_t i = 0; i < finding->sides->len; i++) {
		const struct sharing_side *side =
			&g_array_index(finding->sides, struct sharing_side, i);
		guint index = 0;
		g_ptr_array_find(ids, GUINT_TO_POINTER(side->object), &index);
		json_array_append_new(sides, side_json(summary->profile, side, index));
	}
	json_set_text(json, "kind", finding->is_true ? TRUE_SHARING_METRIC : FALSE_SHARING_METRIC);
	json_set_integer(json, "accesses", finding->accesses);
	json_object_set_new(json, "between_blocks", json_boolean(finding->spans_blocks));
	json_object_set_new(json, "objects", listed);
	json_object_set_new(json, "sides", sides);
	return json;
}

json_t *sharing_summary_json(const struct sharing_summary *summary)
{
	json_t *json = json_object(), *findings = json_array();
	for (size_t i = 0; i < summary->findings->len; i++)
		json_array_append_new(
			findings, finding_json(summary, &g_array_index(summary->findings,
								       struct sharing_finding, i)));
	json_set_integer(json, "false_sharing", summary->false_accesses);
	json_set_integer(json, "true_sharing", summary->true_accesses);
	json_object_set_new(json, "findings", findings);
	return json;
}
