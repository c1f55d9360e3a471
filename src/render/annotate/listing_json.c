/* A listing for programs. */
#include <inttypes.h>

#include "render/annotate/listing.h"

static json_t *append_object(json_t *parent, const char *list)
{
	if (!json_object_get(parent, list))
		json_object_set_new(parent, list, json_array());
	json_t *object = json_object();
	json_array_append_new(json_object_get(parent, list), object);
	return object;
}

static void set_total(const struct listing *listing, json_t *object, int64_t total, bool is_bound)
{
	bool is_known = !listing->lister->annotation->query->lacks_call_sites;
	json_object_set_new(object, "total", is_known ? json_integer(total) : json_null());
	if (is_bound)
		json_object_set_new(object, "upper_bound", json_true());
}

static void describe_call(const struct listing *listing, json_t *object,
			  const struct listing_row *row)
{
	json_set_text(object, "name", row->text);
	set_total(listing, object, row->cost.total, row->cost.is_bound);
	if (row->call->calls)
		json_set_integer(object, "calls", row->call->calls);
	if (row->call->is_inlined)
		json_object_set_new(object, "inlined", json_true());
}

static void describe_place(const struct listing *listing, json_t *object,
			   const struct listing_row *row)
{
	if (row->kind == LISTING_INSTRUCTION)
		json_object_set_new(object, "address", json_sprintf("0x%" PRIx64, row->address));
	if (row->line) {
		json_set_text(object, "file", row->file);
		json_set_integer(object, "line", row->line);
	}
	json_set_integer(object, "self", row->cost.self);
	set_total(listing, object, row->cost.total, row->cost.is_bound);
	if (row->text)
		json_set_text(object, "text", row->text);
	if (row->target)
		json_set_text(object, "target", row->target);
	if (row->loop_depth)
		json_set_integer(object, "loop_depth", row->loop_depth);
	if (row->site && row->site->taken)
		json_set_integer(object, "taken", row->site->taken);
}

json_t *listing_json(const struct listing *listing)
{
	const struct subject *subject = listing->subject;
	const char *list = listing->has_instructions ? "instructions" : "lines";
	json_t *object = json_object();
	json_set_text(object, "name", subject->name);
	json_set_text(object, "image", subject->image_name);
	json_set_integer(object, "self", subject->self);
	if (listing->lister->annotation->kind != SUBJECT_FILE)
		set_total(listing, object, subject->total, false);
	json_object_set_new(object, "notes", json_array());
	json_object_set_new(object, list, json_array());

	json_t *place = NULL;
	for (size_t i = 0; i < listing->rows->len; i++) {
		const struct listing_row *row =
			&g_array_index(listing->rows, struct listing_row, i);
		if (row->kind == LISTING_NOTE) {
			json_array_append_new(json_object_get(object, "notes"),
					      json_text(row->text));
		} else if (row->kind == LISTING_LINE || row->kind == LISTING_INSTRUCTION) {
			place = append_object(object, list);
			describe_place(listing, place, row);
		} else if (row->kind == LISTING_CALL) {
			describe_call(listing, append_object(place, "callees"), row);
		}
	}
	return object;
}
