#include "symbols/frame_spans.h"

#include <string.h>

#include "symbols/ranges.h"
#include "unwind/cursor.h"

#define SPANS_PER_BLOCK 32
#define MAX_FRAMES 1024

/* A text is stored as its offset, and offset 0 stands for none. */
enum field {
	FUNCTION,
	SYMBOL,
	SOURCE,
	DEFINITION_SOURCE,
	LINE,
	DEFINITION_LINE,
	FIELD_COUNT
};

struct stored_frame {
	uint32_t fields[FIELD_COUNT];
};

struct header {
	uint64_t block_count;
	uint64_t blocks_size;
	uint64_t text_size;
};

/* It starts as a copy of what is stored. */
struct writer {
	GArray *index;
	GString *blocks;
	GString *text;
	GHashTable *offsets; /* of added text, by its address */
	GArray *previous;    /* the stored_frames of the last span */
	size_t room;	     /* for further spans in the last block */
};

/* Stands at the span that was found last, since a count asks for one address after the other. */
struct reader {
	const struct range *block;
	struct cursor rest;
	size_t spans_left;
	uint64_t start;
	uint64_t end;
	GArray *frames; /* of stored_frames */
};

struct frame_spans {
	GBytes *stored;
	GArray *index; /* ranges whose values are offsets in `blocks` */
	struct cursor blocks;
	struct cursor text; /* ends in a NUL */
	struct reader reader;
	struct writer *writer; /* NULL until a span is added */
};

struct frame_spans *frame_spans_new(GBytes *stored)
{
	struct frame_spans *spans = g_new0(struct frame_spans, 1);
	spans->index = ranges_new();
	spans->reader.frames = g_array_new(false, true, sizeof(struct stored_frame));
	if (!stored)
		return spans;
	struct cursor cursor =
		cursor_over(g_bytes_get_data(stored, NULL), g_bytes_get_size(stored));
	struct header header;
	header.block_count = cursor_u64(&cursor);
	header.blocks_size = cursor_u64(&cursor);
	header.text_size = cursor_u64(&cursor);
	const void *index = cursor_bytes(&cursor, header.block_count * sizeof(struct range));
	struct cursor blocks = cursor_take(&cursor, header.blocks_size);
	struct cursor text = cursor_take(&cursor, header.text_size);
	if (cursor.failed || header.block_count > header.blocks_size || !header.text_size ||
	    text.end[-1])
		return spans;
	spans->stored = g_bytes_ref(stored);
	spans->blocks = blocks;
	spans->text = text;
	g_array_append_vals(spans->index, index, header.block_count);
	return spans;
}

static void free_writer(struct writer *writer)
{
	g_array_unref(writer->index);
	g_string_free(writer->blocks, true);
	g_string_free(writer->text, true);
	g_hash_table_unref(writer->offsets);
	g_array_unref(writer->previous);
	g_free(writer);
}

void frame_spans_free(struct frame_spans *spans)
{
	g_clear_pointer(&spans->writer, free_writer);
	g_bytes_unref(spans->stored);
	g_array_unref(spans->index);
	g_array_unref(spans->reader.frames);
	g_free(spans);
}

static bool read_span(struct reader *reader)
{
	struct cursor *rest = &reader->rest;
	reader->start = reader->end;
	reader->end += cursor_uleb(rest);
	uint64_t count = cursor_uleb(rest);
	uint64_t kept = cursor_uleb(rest);
	if (count > MAX_FRAMES || !reader->spans_left--)
		return false;
	if (count != reader->frames->len)
		g_array_set_size(reader->frames, count);
	for (size_t i = kept; i < count; i++) {
		struct stored_frame *frame = &g_array_index(reader->frames, struct stored_frame, i);
		for (unsigned changes = cursor_u8(rest) % (1 << FIELD_COUNT); changes;
		     changes &= changes - 1)
			frame->fields[__builtin_ctz(changes)] = cursor_uleb(rest);
	}
	return !rest->failed;
}

static bool seek(struct frame_spans *spans, uint64_t address)
{
	struct reader *reader = &spans->reader;
	if (!reader->block || address < reader->start || address >= reader->block->end) {
		reader->block = ranges_find(spans->index, address);
		if (!reader->block)
			return false;
		reader->rest = spans->blocks;
		cursor_bytes(&reader->rest, reader->block->value);
		reader->spans_left = SPANS_PER_BLOCK;
		reader->end = reader->block->start;
		g_array_set_size(reader->frames, 0);
	}
	while (reader->end <= address) {
		if (!read_span(reader)) {
			reader->block = NULL;
			return false;
		}
	}
	return true;
}

static const char *text_at(const struct frame_spans *spans, uint32_t offset)
{
	return offset && offset < cursor_left(&spans->text) ? (const char *)spans->text.at + offset
							    : NULL;
}

static void append_frame(const struct frame_spans *spans, const struct stored_frame *stored,
			 GArray *frames)
{
	struct source_frame frame = {
		.function = text_at(spans, stored->fields[FUNCTION]),
		.symbol = text_at(spans, stored->fields[SYMBOL]),
		.source = text_at(spans, stored->fields[SOURCE]),
		.definition_source = text_at(spans, stored->fields[DEFINITION_SOURCE]),
		.line = stored->fields[LINE],
		.definition_line = stored->fields[DEFINITION_LINE],
	};
	g_array_append_val(frames, frame);
}

uint64_t frame_spans_find(struct frame_spans *spans, uint64_t address, GArray *frames)
{
	if (!seek(spans, address))
		return 0;
	const GArray *found = spans->reader.frames;
	for (size_t i = 0; i < found->len; i++)
		append_frame(spans, &g_array_index(found, struct stored_frame, i), frames);
	return spans->reader.end;
}

bool frame_spans_are_complete(const struct frame_spans *spans)
{
	uint64_t end = 0;
	for (size_t i = 0; i < spans->index->len && ranges_at(spans->index, i)->start <= end; i++)
		end = MAX(end, ranges_at(spans->index, i)->end);
	return end == UINT64_MAX;
}

static GString *copy_of(struct cursor part)
{
	return g_string_new_len((const char *)part.at, (gssize)cursor_left(&part));
}

static struct writer *writer_new(const struct frame_spans *spans)
{
	struct writer *writer = g_new(struct writer, 1);
	*writer = (struct writer){
		.index = g_array_copy(spans->index),
		.blocks = copy_of(spans->blocks),
		.text = g_string_append_c(copy_of(spans->text), '\0'),
		.offsets = g_hash_table_new(NULL, NULL),
		.previous = g_array_new(false, true, sizeof(struct stored_frame)),
	};
	return writer;
}

void frame_spans_start_over(struct frame_spans *spans)
{
	g_clear_pointer(&spans->writer, free_writer);
	AUTO(frame_spans) none = frame_spans_new(NULL);
	spans->writer = writer_new(none);
}

static uint32_t add_text(struct writer *writer, const char *text)
{
	if (!text)
		return 0;
	uint32_t offset = GPOINTER_TO_UINT(g_hash_table_lookup(writer->offsets, text));
	if (!offset) {
		offset = writer->text->len;
		g_string_append_len(writer->text, text, (gssize)strlen(text) + 1);
		g_hash_table_insert(writer->offsets, (void *)text, GUINT_TO_POINTER(offset));
	}
	return offset;
}

static struct stored_frame store_frame(struct writer *writer, const struct source_frame *frame)
{
	struct stored_frame stored = {
		.fields = { [LINE] = frame->line, [DEFINITION_LINE] = frame->definition_line }
	};
	stored.fields[FUNCTION] = add_text(writer, frame->function);
	stored.fields[SYMBOL] = add_text(writer, frame->symbol);
	stored.fields[SOURCE] = add_text(writer, frame->source);
	stored.fields[DEFINITION_SOURCE] = add_text(writer, frame->definition_source);
	return stored;
}

static void put_uleb(GString *out, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		g_string_append_c(out, (char)(value | 0x80));
	g_string_append_c(out, (char)value);
}

static void put_changes(GString *out, const struct stored_frame *from,
			const struct stored_frame *to)
{
	unsigned changes = 0;
	for (size_t field = 0; field < FIELD_COUNT; field++)
		changes |= (from->fields[field] != to->fields[field]) << field;
	g_string_append_c(out, (char)changes);
	for (; changes; changes &= changes - 1)
		put_uleb(out, to->fields[__builtin_ctz(changes)]);
}

static void extend_index(struct writer *writer, uint64_t start, uint64_t end)
{
	struct range *last = writer->room ? ranges_at(writer->index, writer->index->len - 1) : NULL;
	if (last && last->end == start) {
		last->end = end;
	} else {
		ranges_add(writer->index, start, end, writer->blocks->len);
		g_array_set_size(writer->previous, 0);
		writer->room = SPANS_PER_BLOCK;
	}
	writer->room--;
}

void frame_spans_add(struct frame_spans *spans, uint64_t start, uint64_t end, const GArray *frames)
{
	if (frames->len > MAX_FRAMES)
		return;
	struct writer *writer = spans->writer = spans->writer ?: writer_new(spans);
	extend_index(writer, start, end);
	struct stored_frame now[MAX_FRAMES];
	for (size_t i = 0; i < frames->len; i++)
		now[i] = store_frame(writer, &g_array_index(frames, struct source_frame, i));

	size_t comparable = MIN(frames->len, writer->previous->len), kept = 0;
	g_array_set_size(writer->previous, frames->len);
	struct stored_frame *before = (struct stored_frame *)writer->previous->data;
	while (kept < comparable && !memcmp(&before[kept], &now[kept], sizeof(*now)))
		kept++;
	put_uleb(writer->blocks, end - start);
	put_uleb(writer->blocks, frames->len);
	put_uleb(writer->blocks, kept);
	for (size_t i = kept; i < frames->len; i++) {
		put_changes(writer->blocks, &before[i], &now[i]);
		before[i] = now[i];
	}
}

/* Blocks agree where they overlap, but a search finds a block only if few others lie inside it. */
static void drop_covered_blocks(GArray *index)
{
	ranges_sort(index);
	size_t kept = 0;
	for (size_t i = 0; i < index->len; i++) {
		if (!kept || ranges_at(index, i)->end > ranges_at(index, kept - 1)->end)
			*ranges_at(index, kept++) = *ranges_at(index, i);
	}
	g_array_set_size(index, kept);
}

GBytes *frame_spans_encode(struct frame_spans *spans)
{
	struct writer *writer = g_steal_pointer(&spans->writer);
	if (!writer)
		return NULL;
	drop_covered_blocks(writer->index);
	struct header header = { .block_count = writer->index->len,
				 .blocks_size = writer->blocks->len,
				 .text_size = writer->text->len };
	GString *out = g_string_new_len((const char *)&header, sizeof(header));
	g_string_append_len(out, writer->index->data,
			    (gssize)(header.block_count * sizeof(struct range)));
	g_string_append_len(out, writer->blocks->str, (gssize)header.blocks_size);
	g_string_append_len(out, writer->text->str, (gssize)header.text_size);
	free_writer(writer);
	return g_string_free_to_bytes(out);
}
