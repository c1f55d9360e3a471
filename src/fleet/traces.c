#include "fleet/traces.h"

#include "fleet/row_binary.h"

struct flat_frame {
	const char *function;
	const char *function_file;
	const char *file;
	uint32_t function_line;
	uint32_t line;
};

uint64_t hash_bytes(const void *bytes, size_t size)
{
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
	uint8_t digest[32];
	g_checksum_update(checksum, bytes, (gssize)size);
	g_checksum_get_digest(checksum, digest, &(gsize){ sizeof(digest) });
	struct cursor start = cursor_over(digest, sizeof(digest));
	return cursor_u64(&start);
}

/* The finalizer of SplitMix64: a bijection in which each bit of the input moves all others. */
static uint64_t scramble(uint64_t word)
{
	word = (word ^ word >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	word = (word ^ word >> 27) * UINT64_C(0x94d049bb133111eb);
	return word ^ word >> 31;
}

uint64_t hash_join(uint64_t left, uint64_t right)
{
	return scramble(scramble(left + UINT64_C(0x9e3779b97f4a7c15)) ^ right);
}

static void put_frames(GByteArray *out, const struct profile *profile, uint32_t innermost)
{
	g_autoptr(GArray) frames = g_array_sized_new(false, false, sizeof(struct flat_frame), 1);
	for (uint32_t id = innermost; id && frames->len < PROFILE_MAX_INLINE_DEPTH;) {
		const struct frame *frame = profile_frame(profile, id);
		const struct function *function = profile_function(profile, frame->function);
		struct flat_frame flat = { function->name,
					   profile_source(profile, function->source)->path,
					   profile_source(profile, frame->source)->path,
					   function->line, frame->line };
		g_array_append_val(frames, flat);
		id = frame->caller;
	}
	const struct flat_frame *first = (struct flat_frame *)frames->data;
	row_put_texts(out, &first->function, frames->len, sizeof(*first));
	row_put_texts(out, &first->file, frames->len, sizeof(*first));
	row_put_u32s(out, &first->line, frames->len, sizeof(*first));
	row_put_texts(out, &first->function_file, frames->len, sizeof(*first));
	row_put_u32s(out, &first->function_line, frames->len, sizeof(*first));
}

void location_put(GByteArray *out, const struct profile *profile, uint32_t location)
{
	const struct location *row = profile_location(profile, location);
	const struct image *image = profile_image(profile, profile_owner_of(profile, row));
	row_put_text(out, image->name);
	row_put_text(out, image->path);
	row_put_text(out, image->build_id);
	row_put_u8(out, image->kind);
	row_put_u8(out, profile_cut_reason(profile, location));
	put_frames(out, profile, row->frame);
}

static uint32_t add_source(struct profile *profile, const char *path)
{
	return *path ? profile_add_source(profile, (struct source){ path }) : 0;
}

/* Frames are stored from the innermost out, and each refers to the next. */
static uint32_t take_frames(struct cursor *row, struct profile *profile, uint32_t image)
{
	g_autoptr(GPtrArray) names = row_take_texts(row, profile);
	size_t count = names->len;
	g_autoptr(GPtrArray) files = row_take_texts_for(row, profile, count);
	struct cursor lines = row_take_numbers_for(row, sizeof(uint32_t), count);
	g_autoptr(GPtrArray) function_files = row_take_texts_for(row, profile, count);
	struct cursor function_lines = row_take_numbers_for(row, sizeof(uint32_t), count);
	if (count > PROFILE_MAX_INLINE_DEPTH)
		cursor_fail(row);
	if (row->failed)
		return 0;
	struct frame frames[PROFILE_MAX_INLINE_DEPTH];
	for (size_t i = 0; i < count; i++) {
		struct function function = { .name = names->pdata[i],
					     .image = image,
					     .source =
						     add_source(profile, function_files->pdata[i]),
					     .line = cursor_u32(&function_lines) };
		frames[i].function = profile_add_function(profile, function);
		frames[i].source = add_source(profile, files->pdata[i]);
		frames[i].line = cursor_u32(&lines);
	}
	uint32_t caller = 0;
	while (count--) {
		frames[count].caller = caller;
		caller = profile_add_frame(profile, frames[count]);
	}
	return caller;
}

uint32_t location_take(struct cursor *row, struct profile *profile)
{
	struct image image = { 0 };
	image.name = row_take_text(row, profile);
	image.path = row_take_text(row, profile);
	image.build_id = row_take_text(row, profile);
	image.kind = cursor_u8(row);
	uint8_t cut = cursor_u8(row);
	if (image.kind >= IMAGE_KIND_COUNT)
		cursor_fail(row);
	if (row->failed)
		return 0;
	struct location location = { cut, .image = profile_add_image(profile, image) };
	location.frame = take_frames(row, profile, location.image);
	return profile_add_location(profile, location);
}

void trace_put(GByteArray *out, const struct trace *trace, const struct profile *profile,
	       const struct hashes *hashes)
{
	row_put_u64(out, trace->hash);
	row_put_u8(out, trace->kind);
	row_put_u8(out, trace->run_flags);
	row_put_text(out, trace->process);
	row_put_text(out, trace->thread);
	row_put_labels(out, profile, trace->labels);

	size_t depth = 0;
	for (uint32_t id = trace->stack; id; id = profile_stack(profile, id)->parent)
		depth++;
	row_put_length(out, depth);
	g_byte_array_set_size(out, out->len + depth * sizeof(uint64_t));
	uint8_t *at = out->data + out->len;
	for (uint32_t id = trace->stack; id; id = profile_stack(profile, id)->parent) {
		uint64_t hash = hashes->locations[profile_stack(profile, id)->location];
		at -= sizeof(hash);
		memcpy(at, &(uint64_t){ GUINT64_TO_LE(hash) }, sizeof(hash));
	}
}

struct cursor trace_take(struct cursor *row, struct profile *profile, struct trace *trace)
{
	*trace = (struct trace){ .hash = cursor_u64(row) };
	trace->kind = cursor_u8(row);
	trace->run_flags = cursor_u8(row);
	trace->process = row_take_text(row, profile);
	trace->thread = row_take_text(row, profile);
	trace->labels = row_take_labels(row, profile);
	size_t depth = row_take_length(row, sizeof(uint64_t));
	bool is_arc = trace->kind == TRACE_ARC || trace->kind == TRACE_RECURSIVE_ARC;
	if (trace->kind >= TRACE_KIND_COUNT || (trace->run_flags & ~TRACE_RUN_FLAGS) ||
	    (is_arc && depth != 2))
		cursor_fail(row);
	return cursor_take(row, depth * sizeof(uint64_t));
}

void hashes_init(struct hashes *hashes, const struct profile *profile)
{
	hashes->locations = g_new0(uint64_t, profile_count(profile, PROFILE_LOCATIONS));
	hashes->stacks = g_new0(uint64_t, profile_count(profile, PROFILE_STACKS));
	hashes->labels = g_new0(uint64_t, profile_count(profile, PROFILE_LABELS));
	g_autoptr(GByteArray) row = g_byte_array_new();
	table_for_each(id, &profile->tables[PROFILE_LOCATIONS]) {
		location_put(g_byte_array_set_size(row, 0), profile, id);
		hashes->locations[id] = hash_bytes(row->data, row->len);
	}
	table_for_each(id, &profile->tables[PROFILE_STACKS]) {
		const struct stack *stack = profile_stack(profile, id);
		hashes->stacks[id] = hash_join(hashes->stacks[stack->parent],
					       hashes->locations[stack->location]);
	}
	table_for_each(id, &profile->tables[PROFILE_LABELS]) {
		const struct label *label = profile_label(profile, id);
		hashes->labels[id] =
			hash_join(hashes->labels[label->next],
				  hash_join(hash_text(label->name), hash_text(label->value)));
	}
}

void hashes_deinit(struct hashes *hashes)
{
	g_clear_pointer(&hashes->locations, g_free);
	g_clear_pointer(&hashes->stacks, g_free);
	g_clear_pointer(&hashes->labels, g_free);
}
