#include "query/interpreters.h"

#include <string.h>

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
	uint32_t base;	/* what is to stay if a script follows */
	bool is_inside; /* of the interpreter, whose further frames are dropped */
	bool is_closed;
	bool has_other; /* a frame that does more than start a thread */
};

struct folder {
	struct profile *profile;
	uint8_t *roles;	   /* by location */
	uint32_t stand_in; /* the location for the interpreter's work outside any script */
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

static uint32_t owner_of(const struct profile *profile, uint32_t location)
{
	return profile_function_at(profile, location)->image
		       ?: profile_location(profile, location)->image;
}

static bool is_script(const struct profile *profile, uint32_t location)
{
	return profile_image(profile, owner_of(profile, location))->kind == IMAGE_SCRIPT;
}

bool interpreters_have_scripts(const struct profile *profile)
{
	table_for_each(id, &profile->tables[PROFILE_IMAGES]) {
		if (profile_image(profile, id)->kind == IMAGE_SCRIPT)
			return true;
	}
	return false;
}

bool *interpreters_find_scripted(const struct profile *profile)
{
	bool *is_scripted = g_new0(bool, profile_count(profile, PROFILE_STACKS));
	table_for_each(id, &profile->tables[PROFILE_STACKS]) {
		const struct stack *stack = profile_stack(profile, id);
		is_scripted[id] = is_scripted[stack->parent] || is_script(profile, stack->location);
	}
	return is_scripted;
}

/* Where no script was read, as of an unknown version, the native frames are all that there is. */
static void forget_unread(const struct profile *profile, GHashTable *by_image)
{
	g_autofree bool *is_read = g_new0(bool, profile_count(profile, PROFILE_IMAGES));
	g_autofree uint32_t *nearest = g_new0(uint32_t, profile_count(profile, PROFILE_STACKS));
	table_for_each(id, &profile->tables[PROFILE_STACKS]) {
		const struct stack *stack = profile_stack(profile, id);
		uint32_t owner = owner_of(profile, stack->location);
		nearest[id] = g_hash_table_contains(by_image, GUINT_TO_POINTER(owner))
				      ? owner
				      : nearest[stack->parent];
		is_read[nearest[id]] |= is_script(profile, stack->location);
	}
	table_for_each(id, &profile->tables[PROFILE_IMAGES]) {
		if (!is_read[id] && profile_image(profile, id)->kind == IMAGE_USER)
			g_hash_table_remove(by_image, GUINT_TO_POINTER(id));
	}
}

static uint8_t *find_roles(const struct profile *profile)
{
	g_autoptr(GHashTable) by_image = list_ranges_by_image(profile);
	forget_unread(profile, by_image);
	uint8_t *roles = g_new0(uint8_t, profile_count(profile, PROFILE_LOCATIONS));
	table_for_each(id, &profile->tables[PROFILE_LOCATIONS]) {
		uint32_t owner = owner_of(profile, id);
		const GArray *ranges = g_hash_table_lookup(by_image, GUINT_TO_POINTER(owner));
		if (is_script(profile, id))
			roles[id] = g_str_equal(profile_function_at(profile, id)->name,
						PROFILE_GIL_NAME)
					    ? ROLE_WAIT
					    : ROLE_SCRIPT;
		else if (ranges && ranges_find(ranges, profile_location(profile, id)->address))
			roles[id] = ROLE_INTERPRETER;
		else if (is_libc(profile_image(profile, owner)))
			roles[id] = ROLE_START;
	}
	return roles;
}

static uint32_t add_stand_in(struct profile *profile)
{
	uint32_t image = profile_add_image(
		profile, (struct image){ PROFILE_PYTHON_NAME, .kind = IMAGE_SCRIPT });
	uint32_t function = profile_add_function(
		profile, (struct function){ PROFILE_INTERPRETER_NAME, .image = image });
	uint32_t frame = profile_add_frame(profile, (struct frame){ .function = function });
	return profile_add_location(profile, (struct location){ .image = image, .frame = frame });
}

static struct folded fold_frame(const struct folder *folder, struct folded caller,
				uint32_t location, enum frame_role role)
{
	struct folded folded = caller;
	if (caller.is_closed || (role == ROLE_INTERPRETER && caller.is_inside && caller.has_other))
		return folded;
	if (role == ROLE_INTERPRETER) {
		folded.shown = profile_push(folder->profile, caller.base, folder->stand_in);
		folded.is_inside = true;
		return folded;
	}
	bool is_scripts = role == ROLE_SCRIPT || role == ROLE_WAIT;
	folded.shown =
		profile_push(folder->profile, is_scripts ? caller.base : caller.shown, location);
	folded.is_inside |= is_scripts;
	folded.is_closed = role == ROLE_WAIT;
	folded.has_other |= role != ROLE_START;
	if (folded.has_other)
		folded.base = folded.shown;
	return folded;
}

/* A root stays what it is: a program's entry, or with call arcs a whole stack. */
static enum frame_role role_of(const struct folder *folder, struct stack stack)
{
	enum frame_role role = folder->roles[stack.location];
	bool is_entry = !stack.parent && (role == ROLE_OTHER || role == ROLE_INTERPRETER) &&
			!profile_cut_reason(folder->profile, stack.location);
	return is_entry ? ROLE_START : role;
}

/* Adds the folded form of each of `stacks` to the profile, and returns their ids. */
static uint32_t *fold_stacks(const struct folder *folder, const struct table *stacks)
{
	uint32_t count = stacks->count;
	g_autofree struct folded *folded = g_new0(struct folded, count);
	uint32_t *new_ids = g_new0(uint32_t, count);
	for (uint32_t id = 1; id < count; id++) {
		struct stack stack = *(const struct stack *)table_row(stacks, id);
		folded[id] = fold_frame(folder, folded[stack.parent], stack.location,
					role_of(folder, stack));
		new_ids[id] = folded[id].shown;
	}
	return new_ids;
}

static bool can_fold(const struct profile *profile)
{
	return profile_count(profile, PROFILE_INTERPRETERS) > 1 &&
	       interpreters_have_scripts(profile);
}

static void fold(struct profile *profile, bool keeps_stacks)
{
	if (!can_fold(profile))
		return;
	uint32_t stand_in = add_stand_in(profile);
	g_autofree uint8_t *roles = find_roles(profile);
	const struct folder folder = { .profile = profile, .roles = roles, .stand_in = stand_in };
	struct table *stacks = &profile->tables[PROFILE_STACKS];
	struct table old = *stacks;
	if (!keeps_stacks)
		table_init(stacks, old.row_size, old.key_size);
	g_autofree uint32_t *new_ids = fold_stacks(&folder, keeps_stacks ? stacks : &old);
	if (keeps_stacks)
		samples_replace_ids(profile, SAMPLE_STACK, new_ids);
	else
		profile_replace_stacks(profile, &old, new_ids);
	profile->is_folded = true;
}

void interpreters_fold(struct profile *profile)
{
	fold(profile, false);
}

void interpreters_fold_samples(struct profile *profile)
{
	fold(profile, true);
}

bool interpreters_hide_all(const struct profile *profile, const bool *is_chosen)
{
	table_for_each(id, &profile->tables[PROFILE_STACKS]) {
		uint32_t frame =
			profile_location(profile, profile_stack(profile, id)->location)->frame;
		for (; frame; frame = profile_frame(profile, frame)->caller) {
			if (is_chosen[profile_frame(profile, frame)->function])
				return false;
		}
	}
	return memchr(is_chosen, true, profile_count(profile, PROFILE_FUNCTIONS));
}
