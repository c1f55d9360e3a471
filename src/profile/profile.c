#include "profile/profile.h"

#include <inttypes.h>
#include <string.h>

#include "profile/samples.h"
#include "profile/schema.h"

/* Makes a row's text the profile's own, and missing text or bytes empty. */
static void adopt_pointers(struct profile *profile, const struct schema *schema, void *row)
{
	for (size_t i = 0; i < schema->field_count; i++) {
		const struct field *field = &schema->fields[i];
		if (field->type == FIELD_TEXT)
			field_set_pointer(field, row,
					  profile_string(profile, field_pointer(field, row)));
		else if (field->type == FIELD_BYTES && !field_pointer(field, row))
			field_set_pointer(field, row,
					  profile_keep_bytes(profile, g_bytes_new(NULL, 0)));
	}
}

struct profile *profile_new(void)
{
	struct profile *profile = g_new0(struct profile, 1);
	profile->strings = g_string_chunk_new(1 << 16);
	profile->string_set = g_hash_table_new(g_str_hash, g_str_equal);
	profile->kept_bytes = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
	profile->sample_blocks = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
	profile->warnings = g_ptr_array_new_with_free_func(g_free);
	for (size_t table = 0; table < PROFILE_TABLE_COUNT; table++) {
		const struct schema *schema = &schemas[table];
		table_init(&profile->tables[table], schema->row_size, schema->key_size);
		adopt_pointers(profile, schema, table_row(&profile->tables[table], 0));
		profile->changed[table] = g_array_new(false, false, sizeof(uint32_t));
	}
	return profile;
}

void profile_free(struct profile *profile)
{
	g_clear_pointer(&profile->own_stacks, g_array_unref);
	for (size_t table = 0; table < PROFILE_TABLE_COUNT; table++) {
		table_deinit(&profile->tables[table]);
		g_array_unref(profile->changed[table]);
	}
	g_clear_pointer(&profile->open_block, sample_buffer_free);
	g_ptr_array_unref(profile->sample_blocks);
	g_ptr_array_unref(profile->warnings);
	g_ptr_array_unref(profile->kept_bytes);
	g_hash_table_unref(profile->string_set);
	g_string_chunk_free(profile->strings);
	g_free(profile);
}

const char *profile_string(struct profile *profile, const char *text)
{
	text = text ?: "";
	char *copy = g_hash_table_lookup(profile->string_set, text);
	if (!copy) {
		copy = g_string_chunk_insert(profile->strings, text);
		g_hash_table_add(profile->string_set, copy);
		profile->string_bytes += strlen(copy) + 1;
	}
	return copy;
}

GBytes *profile_keep_bytes(struct profile *profile, GBytes *bytes)
{
	g_ptr_array_add(profile->kept_bytes, bytes);
	return bytes;
}

uint32_t profile_add(struct profile *profile, enum profile_table table, const void *row)
{
	const struct schema *schema = &schemas[table];
	struct any_row copy;
	memcpy(&copy, row, schema->row_size);
	adopt_pointers(profile, schema, &copy);
	if (schema->key_size)
		return table_intern(&profile->tables[table], &copy);
	return table_append(&profile->tables[table], &copy);
}

void *profile_change(struct profile *profile, enum profile_table table, uint32_t id)
{
	g_assert(schemas[table].changeable && id && id < profile_count(profile, table));
	g_array_append_val(profile->changed[table], id);
	table_drop_index(&profile->tables[table]);
	return table_row(&profile->tables[table], id);
}

static uint32_t add_plain_frame(struct profile *profile, struct function function)
{
	struct frame frame = { .function = profile_add_function(profile, function) };
	return profile_add_frame(profile, frame);
}

uint32_t profile_cut_location(struct profile *profile, enum cut_reason reason)
{
	uint32_t image = profile_add_image(profile, (struct image){ .kind = IMAGE_CUT });
	struct location location = {
		.address = reason,
		.image = image,
		.frame = add_plain_frame(
			profile, (struct function){ .name = PROFILE_CUT_NAME, .image = image }),
	};
	return profile_add_location(profile, location);
}

uint32_t profile_cut_root(struct profile *profile, enum cut_reason reason)
{
	return profile_push(profile, 0, profile_cut_location(profile, reason));
}

enum cut_reason profile_cut_reason(const struct profile *profile, uint32_t location)
{
	const struct location *row = profile_location(profile, location);
	if (profile_image(profile, row->image)->kind != IMAGE_CUT)
		return CUT_NONE;
	bool known = row->address > CUT_NONE && row->address < CUT_REASON_COUNT;
	return known ? (enum cut_reason)row->address : CUT_UNKNOWN;
}

uint32_t profile_find_metric(const struct profile *profile, const char *name)
{
	table_for_each(id, &profile->tables[PROFILE_METRICS]) {
		if (g_str_equal(profile_metric(profile, id)->name, name))
			return id;
	}
	return 0;
}

const char *profile_find_setting(const struct profile *profile, uint32_t run, const char *name)
{
	for (uint32_t id = profile_count(profile, PROFILE_SETTINGS) - 1; id; id--) {
		const struct setting *setting = profile_setting(profile, id);
		if (setting->run == run && g_str_equal(setting->name, name))
			return setting->value;
	}
	return NULL;
}

uint32_t profile_add_nameless_frame(struct profile *profile, uint32_t image, uint64_t address)
{
	const char *image_name = profile_image(profile, image)->name;
	if (!*image_name)
		image_name = PROFILE_UNKNOWN_NAME;
	g_autofree char *name = address ? g_strdup_printf("%s" PROFILE_NAMELESS_JOINT "%" PRIx64,
							  image_name, address)
					: g_strdup(image_name);
	return add_plain_frame(profile, (struct function){ .name = name,
							   .image = image,
							   .is_nameless = true,
							   .nameless_start = address });
}

bool profile_has_trait(const struct profile *profile, enum run_traits trait)
{
	table_for_each(id, &profile->tables[PROFILE_RUNS]) {
		if (profile_run(profile, id)->traits & trait)
			return true;
	}
	return false;
}

void profile_name_remaining(struct profile *profile)
{
	table_for_each(id, &profile->tables[PROFILE_LOCATIONS]) {
		const struct location *location = profile_location(profile, id);
		if (profile_frame(profile, location->frame)->function)
			continue;
		uint32_t frame =
			profile_add_nameless_frame(profile, location->image, location->address);
		((struct location *)profile_change(profile, PROFILE_LOCATIONS, id))->frame = frame;
	}
}

uint32_t profile_outermost_function(const struct profile *profile, const struct location *location)
{
	const struct frame *frame = profile_frame(profile, location->frame);
	while (frame->caller)
		frame = profile_frame(profile, frame->caller);
	return frame->function;
}

uint32_t profile_owner_of(const struct profile *profile, const struct location *location)
{
	uint32_t named =
		profile_function(profile, profile_frame(profile, location->frame)->function)->image;
	return profile_image(profile, location->image)->kind == IMAGE_KERNEL &&
			       profile_image(profile, named)->kind == IMAGE_KERNEL
		       ? named
		       : location->image;
}

void profile_keep_arcs(struct profile *profile, const bool *kept)
{
	struct table *arcs = &profile->tables[PROFILE_ARCS];
	g_autofree uint32_t *new_ids = g_new0(uint32_t, arcs->count);
	uint32_t count = 1;
	table_for_each(id, arcs) {
		const struct arc *arc = table_row(arcs, id);
		if (!kept[id])
			continue;
		new_ids[id] = count;
		memmove(table_row(arcs, count++), arc, sizeof(*arc));
	}
	arcs->count = count;

	struct table *costs = &profile->tables[PROFILE_ARC_COSTS];
	count = 1;
	table_for_each(id, costs) {
		struct arc_cost *cost = table_row(costs, id);
		cost->arc = new_ids[cost->arc];
		if (cost->arc)
			memmove(table_row(costs, count++), cost, sizeof(*cost));
	}
	costs->count = count;
}

void profile_warn(struct profile *profile, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_ptr_array_add(profile->warnings, g_strdup_vprintf(format, arguments));
	va_end(arguments);
}

const char *profile_find_label(const struct profile *profile, uint32_t labels, const char *name)
{
	while (labels && !g_str_equal(profile_label(profile, labels)->name, name))
		labels = profile_label(profile, labels)->next;
	return labels ? profile_label(profile, labels)->value : NULL;
}
