#include "query/interpreters.h"

#include "profile/samples.h"
#include "symbols/ranges.h"

enum frame_role {
	ROLE_OTHER,
	ROLE_INTERPRETER,
	ROLE_SCRIPT,
	ROLE_WAIT,  /* for the interpreter's lock, which says all about the frames inside it */
	ROLE_START, /* the C library, or the entry of a program */
};

/* What became of a stack. */
struct folded {
	uint32_t shown;
	uint32_t base; /* before any script: what is to stay if one follows */
	bool has_script;
	bool is_closed;
	bool has_other; /* a frame that does more than start a thread */
};

static bool is_libc(const struct image *image)
{
	return g_str_has_prefix(image->name, "libc.") || g_str_has_prefix(image->name, "ld-musl") ||
	       g_str_has_prefix(image->name, "libpthread.");
}

static GHashTable *list_ranges_by_image(const struct profile *profile)
{
	GHashTable *by_image =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	table_for_each(id, &profile->tables[PROFILE_INTERPRETERS]) {
		const struct interpreter *row = profile_interpreter(profile, id);
		GArray *ranges = g_hash_table_lookup(by_image, GUINT_TO_POINTER(row->image));
		if (!ranges)
			g_hash_table_insert(by_image, GUINT_TO_POINTER(row->image),
					    ranges = ranges_new());
		ranges_add(ranges, row->start, row->end, 0);
	}
	g_autoptr(GList) all = g_hash_table_get_values(by_image);
	for (GList *link = all; link; link = link->next)
		ranges_sort(link->data);
	return by_image;
}

static uint8_t *find_roles(const struct profile *profile)
{
	g_autoptr(GHashTable) by_image = list_ranges_by_image(profile);
	uint8_t *roles = g_new0(uint8_t, profile_count(profile, PROFILE_LOCATIONS));
	table_for_each(id, &profile->tables[PROFILE_LOCATIONS]) {
		const struct location *location = profile_location(profile, id);
		uint32_t owner = profile_function_at(profile, id)->image ?: location->image;
		const struct image *image = profile_image(profile, owner);
		const GArray *ranges = g_hash_table_lookup(by_image, GUINT_TO_POINTER(owner));
		if (image->kind == IMAGE_SCRIPT)
			roles[id] = g_str_equal(profile_function_at(profile, id)->name,
						PROFILE_GIL_NAME)
					    ? ROLE_WAIT
					    : ROLE_SCRIPT;
		else if (ranges && ranges_find(ranges, location->address))
			roles[id] = ROLE_INTERPRETER;
		else if (is_libc(image))
			roles[id] = ROLE_START;
	}
	return roles;
}

static struct folded fold_frame(struct profile *profile, struct folded caller, uint32_t location,
				enum frame_role role)
{
	struct folded folded = caller;
	if (caller.is_closed || (caller.has_script && role == ROLE_INTERPRETER))
		return folded;
	if (caller.has_script || role == ROLE_SCRIPT || role == ROLE_WAIT) {
		folded.shown = profile_push(profile, caller.has_script ? caller.shown : caller.base,
					    location);
		folded.has_script = true;
		folded.is_closed = role == ROLE_WAIT;
		return folded;
	}
	folded.shown = profile_push(profile, caller.shown, location);
	if (role == ROLE_OTHER && !caller.has_other)
		folded.base = folded.shown;
	else if (role != ROLE_INTERPRETER && caller.has_other)
		folded.base = profile_push(profile, caller.base, location);
	folded.has_other |= role == ROLE_OTHER;
	return folded;
}

void interpreters_fold(struct profile *profile)
{
	struct table *stacks = &profile->tables[PROFILE_STACKS];
	if (profile_count(profile, PROFILE_INTERPRETERS) == 1)
		return;
	g_autofree uint8_t *roles = find_roles(profile);
	struct table old = *stacks;
	table_init(stacks, old.row_size, old.key_size);
	g_autofree struct folded *folded = g_new0(struct folded, old.count);
	g_autofree uint32_t *new_ids = g_new0(uint32_t, old.count);
	table_for_each(id, &old) {
		const struct stack *stack = table_row(&old, id);
		enum frame_role role = roles[stack->location];
		if (!stack->parent && role == ROLE_OTHER &&
		    !profile_cut_reason(profile, stack->location))
			role = ROLE_START;
		folded[id] = fold_frame(profile, folded[stack->parent], stack->location, role);
		new_ids[id] = folded[id].shown;
	}
	profile_replace_stacks(profile, &old, new_ids);
}
