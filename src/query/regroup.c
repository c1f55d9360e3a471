#include "query/regroup.h"

#include <string.h>

#include "profile/samples.h"
#include "query/groups.h"
#include "query/interpreters.h"
#include "query/own_code.h"
#include "query/pattern.h"
#include "text/function_name.h"

/* The longest run of calls whose repetition counts as recursion. */
#define MAX_CYCLE_LENGTH 32

static void join_function(struct profile *profile, uint32_t into, uint32_t id)
{
	struct function *joined = table_row(&profile->tables[PROFILE_FUNCTIONS], into);
	const struct function *function = profile_function(profile, id);
	if (profile_image(profile, joined->image)->name !=
	    profile_image(profile, function->image)->name)
		joined->image = 0;
	if (joined->source != function->source) {
		joined->source = 0;
		joined->line = 0;
	}
}

static void replace_functions(struct profile *profile, const uint32_t *new_ids)
{
	table_for_each(id, &profile->tables[PROFILE_FRAMES]) {
		struct frame *frame = table_row(&profile->tables[PROFILE_FRAMES], id);
		frame->function = new_ids[frame->function];
	}
	table_drop_index(&profile->tables[PROFILE_FRAMES]);
}

void regroup_rename(struct profile *profile, const char *const *names)
{
	struct table *functions = &profile->tables[PROFILE_FUNCTIONS];
	g_autoptr(GHashTable) bearers = g_hash_table_new(NULL, NULL);
	table_for_each(id, functions) {
		if (!names[id])
			continue;
		struct function *function = table_row(functions, id);
		*function = (struct function){ .name = names[id],
					       .image = function->image,
					       .source = function->source,
					       .aliases = function->aliases,
					       .line = function->line,
					       .linkage_name = profile_string(profile, NULL) };
		g_hash_table_insert(bearers, (char *)names[id], table_row(functions, id));
	}
	g_autofree uint32_t *new_ids = g_new0(uint32_t, functions->count);
	table_for_each(id, functions) {
		const struct function *bearer =
			g_hash_table_lookup(bearers, profile_function(profile, id)->name);
		new_ids[id] = bearer ? (uint32_t)(bearer - profile_function(profile, 0)) : id;
		join_function(profile, new_ids[id], id);
	}
	table_drop_index(functions);
	replace_functions(profile, new_ids);
}

/* Unlike a rename, this keeps the namesakes of other images and source files apart. */
static void merge_instances(struct profile *profile)
{
	uint32_t count = profile_count(profile, PROFILE_FUNCTIONS);
	g_autofree uint32_t *new_ids = g_new0(uint32_t, count);
	for (uint32_t id = 1; id < count; id++) {
		struct function function = *profile_function(profile, id);
		g_autofree char *name =
			function.is_nameless ? NULL : name_of_template(function.name);
		function.name = name;
		function.linkage_name = NULL;
		new_ids[id] = name ? profile_add_function(profile, function) : id;
	}
	replace_functions(profile, new_ids);
}

static bool apply_rename(struct profile *profile, const char *rule, GHashTable *used,
			 GError **error)
{
	const char *equals = strrchr(rule, '=');
	if (!equals || equals == rule)
		return error_set(error, 0, "cannot use --rename %s: expected REGEX=TEXT", rule);
	g_autofree char *pattern = g_strndup(rule, equals - rule);
	g_autoptr(GRegex) regex = pattern_compile(pattern, error);
	if (!regex || !g_regex_check_replacement(equals + 1, NULL, error))
		return false;

	g_autofree const char **names =
		g_new0(const char *, profile_count(profile, PROFILE_FUNCTIONS));
	table_for_each(id, &profile->tables[PROFILE_FUNCTIONS]) {
		const struct function *function = profile_function(profile, id);
		if (profile_image(profile, function->image)->kind == IMAGE_CUT)
			continue;
		g_autofree char *name = g_regex_replace(regex, function->name, -1, 0, equals + 1,
							G_REGEX_MATCH_NOTEMPTY, error);
		if (!name)
			return false;
		if (g_str_equal(name, function->name))
			continue;
		names[id] = profile_string(profile, name);
		g_hash_table_add(used, (char *)rule);
	}
	regroup_rename(profile, names);
	return true;
}

struct collapser {
	struct profile *profile;
	struct groups *groups;
	bool recursion;
	bool splits_inlined;	/* not with call arcs, whose stacks must stay one location deep */
	uint32_t *image_frames; /* by image: its one frame, or 0 if it is not collapsed */
	GArray *stack_groups;	/* the function of each new stack's last frame */
};

static void give_images_one_frame(struct collapser *collapser, char *const *globs, GHashTable *used)
{
	struct profile *profile = collapser->profile;
	table_for_each(id, &profile->tables[PROFILE_IMAGES]) {
		for (char *const *glob = globs; glob && *glob; glob++) {
			if (!pattern_globs_match_image((char *[]){ *glob, NULL },
						       profile_image(profile, id)))
				continue;
			collapser->image_frames[id] = profile_add_nameless_frame(profile, id, 0);
			g_hash_table_add(used, *glob);
		}
	}
	table_for_each(id, &profile->tables[PROFILE_LOCATIONS]) {
		struct location *location = table_row(&profile->tables[PROFILE_LOCATIONS], id);
		if (collapser->image_frames[location->image])
			location->frame = collapser->image_frames[location->image];
	}
	table_drop_index(&profile->tables[PROFILE_LOCATIONS]);
}

static size_t longest_cycle(const struct collapser *collapser, uint32_t location)
{
	uint32_t image = profile_location(collapser->profile, location)->image;
	return collapser->recursion ? MAX_CYCLE_LENGTH : collapser->image_frames[image] != 0;
}

/*
 * Pushes a frame, unless the stack would then end in the same calls twice: then the second round
 * is dropped. So the stack keeps its last frame and its set of functions, and no cost moves.
 */
static uint32_t push_collapsed(struct collapser *collapser, uint32_t parent, uint32_t location)
{
	struct profile *profile = collapser->profile;
	size_t limit = longest_cycle(collapser, location);
	uint32_t groups[2 * MAX_CYCLE_LENGTH];
	uint32_t parents[2 * MAX_CYCLE_LENGTH];
	groups[0] = groups_of_frame(collapser->groups, profile_location(profile, location)->frame);
	size_t count = 1;
	for (uint32_t stack = parent; stack && count < 2 * limit; count++) {
		groups[count] = g_array_index(collapser->stack_groups, uint32_t, stack);
		stack = parents[count] = profile_stack(profile, stack)->parent;
	}
	for (size_t length = 1; 2 * length <= count; length++) {
		if (groups[0] == groups[length] &&
		    memcmp(groups, groups + length, length * sizeof(*groups)) == 0) {
			parent = parents[length];
			break;
		}
	}
	uint32_t stack = profile_push(profile, parent, location);
	if (stack == collapser->stack_groups->len)
		g_array_append_val(collapser->stack_groups, groups[0]);
	return stack;
}

/* Compilers inline a function into itself, so to find recursion each inlined call stands alone. */
static uint32_t push_location(struct collapser *collapser, uint32_t stack, uint32_t id)
{
	struct profile *profile = collapser->profile;
	struct location location = *profile_location(profile, id);
	if (!collapser->splits_inlined || !profile_frame(profile, location.frame)->caller)
		return push_collapsed(collapser, stack, id);

	uint32_t chain[PROFILE_MAX_INLINE_DEPTH];
	size_t count = 0;
	for (uint32_t frame = location.frame; frame && count < PROFILE_MAX_INLINE_DEPTH;
	     frame = profile_frame(profile, frame)->caller)
		chain[count++] = frame;
	while (count) {
		struct frame frame = *profile_frame(profile, chain[--count]);
		frame.caller = 0;
		location.frame = profile_add_frame(profile, frame);
		stack = push_collapsed(collapser, stack, profile_add_location(profile, location));
	}
	return stack;
}

static void collapse_stacks(struct collapser *collapser)
{
	struct table *stacks = &collapser->profile->tables[PROFILE_STACKS];
	struct table old = *stacks;
	table_init(stacks, old.row_size, old.key_size);
	g_autofree uint32_t *new_ids = g_new0(uint32_t, old.count);
	table_for_each(id, &old) {
		const struct stack *stack = table_row(&old, id);
		new_ids[id] = push_location(collapser, new_ids[stack->parent], stack->location);
	}
	profile_replace_stacks(collapser->profile, &old, new_ids);
}

static void collapse_arcs(struct collapser *collapser)
{
	struct profile *profile = collapser->profile;
	g_autofree bool *kept = g_new0(bool, profile_count(profile, PROFILE_ARCS));
	table_for_each(id, &profile->tables[PROFILE_ARCS]) {
		const struct arc *arc = profile_arc(profile, id);
		uint32_t frame = profile_location(profile, arc->caller)->frame;
		kept[id] = !longest_cycle(collapser, arc->callee) ||
			   groups_of_frame(collapser->groups, frame) !=
				   groups_outermost(collapser->groups, arc->callee);
	}
	profile_keep_arcs(profile, kept);
}

static bool has_arcs_only_run(const struct profile *profile)
{
	table_for_each(id, &profile->tables[PROFILE_RUNS]) {
		if (profile_run(profile, id)->flags & RUN_ARCS_ONLY)
			return true;
	}
	return false;
}

static void declare(struct profile *profile, char **globs, enum standing standing, GHashTable *used)
{
	for (; globs && *globs; globs++) {
		if (own_code_declare(profile, *globs, standing))
			g_hash_table_add(used, *globs);
	}
}

bool regroup(struct profile *profile, const struct regrouping *regrouping, GHashTable *used,
	     GError **error)
{
	if (!regrouping->keeps_interpreters)
		interpreters_fold(profile);
	if (regrouping->merges_instances)
		merge_instances(profile);
	for (char **rule = regrouping->renames; rule && *rule; rule++) {
		if (!apply_rename(profile, *rule, used, error))
			return false;
	}
	declare(profile, regrouping->libraries, STANDING_LIBRARY, used);
	declare(profile, regrouping->own_code, STANDING_OWN, used);
	if (!regrouping->collapsed_images && !regrouping->collapse_recursion)
		return true;

	AUTO(groups) groups = groups_new(profile, BY_FUNCTION);
	g_autofree uint32_t *image_frames =
		g_new0(uint32_t, profile_count(profile, PROFILE_IMAGES));
	g_autoptr(GArray) stack_groups = g_array_new(false, true, sizeof(uint32_t));
	struct collapser collapser = {
		.profile = profile,
		.groups = groups,
		.recursion = regrouping->collapse_recursion,
		.splits_inlined = regrouping->collapse_recursion && !has_arcs_only_run(profile),
		.image_frames = image_frames,
		.stack_groups = g_array_set_size(stack_groups, 1),
	};
	give_images_one_frame(&collapser, regrouping->collapsed_images, used);
	collapse_stacks(&collapser);
	collapse_arcs(&collapser);
	return true;
}
