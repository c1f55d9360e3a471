#include "formats/callgrind/callees.h"

#define AMBIGUOUS UINT32_MAX

void callgrind_callees_note(GArray *mentions, uint32_t function, enum callgrind_mention mention)
{
	if (function >= mentions->len)
		g_array_set_size(mentions, function + 1);
	g_array_index(mentions, uint8_t, function) |= mention;
}

/* The function that is meant by `id`, which has no body; 0 if none is. */
static uint32_t find_meant(const struct profile *profile, GHashTable *bodies, uint32_t id,
			   enum callgrind_mention mention)
{
	const struct function *called = profile_function(profile, id);
	uint32_t meant = GPOINTER_TO_UINT(g_hash_table_lookup(bodies, called->name));
	if (!meant || meant == AMBIGUOUS)
		return 0;
	const struct function *body = profile_function(profile, meant);
	bool differs = ((mention & MENTION_SOURCE) && body->source != called->source) ||
		       ((mention & MENTION_IMAGE) && body->image != called->image);
	return differs ? 0 : meant;
}

static void redirect(struct import *import, struct arc *arc, uint32_t meant)
{
	struct profile *profile = import->profile;
	struct location location = *profile_location(profile, arc->callee);
	struct function *function = table_row(&profile->tables[PROFILE_FUNCTIONS], meant);
	struct frame frame = { .function = meant,
			       .source = function->source,
			       .line = profile_frame(profile, location.frame)->line };
	function->line = function->line ?: frame.line;
	location.image = function->image;
	location.frame = import_frame(import, frame);
	arc->callee = table_append(&profile->tables[PROFILE_LOCATIONS], &location);
	if (profile_outermost_function(profile, profile_location(profile, arc->caller)) == meant)
		arc->flags |= ARC_RECURSIVE;
}

void callgrind_callees_resolve(struct import *import, GArray *mentions)
{
	struct profile *profile = import->profile;
	g_array_set_size(mentions, profile_count(profile, PROFILE_FUNCTIONS));
	const uint8_t *said = (const uint8_t *)mentions->data;
	g_autoptr(GHashTable) bodies = g_hash_table_new(NULL, NULL);
	table_for_each(id, &profile->tables[PROFILE_FUNCTIONS]) {
		void *name = (void *)profile_function(profile, id)->name;
		uint32_t meant = g_hash_table_contains(bodies, name) ? AMBIGUOUS : id;
		if (said[id] & MENTION_BODY)
			g_hash_table_insert(bodies, name, GUINT_TO_POINTER(meant));
	}
	table_for_each(id, &profile->tables[PROFILE_ARCS]) {
		struct arc *arc = table_row(&profile->tables[PROFILE_ARCS], id);
		uint32_t called =
			profile_outermost_function(profile, profile_location(profile, arc->callee));
		if (said[called] & MENTION_BODY)
			continue;
		uint32_t meant = find_meant(profile, bodies, called, said[called]);
		if (meant)
			redirect(import, arc, meant);
	}
}
