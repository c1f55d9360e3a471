#include "fleet/row_binary.h"

#include <string.h>

#include "profile/column.h"

void row_put_u8(GByteArray *out, uint8_t value)
{
	g_byte_array_append(out, &value, sizeof(value));
}

void row_put_u32(GByteArray *out, uint32_t value)
{
	value = GUINT32_TO_LE(value);
	g_byte_array_append(out, (uint8_t *)&value, sizeof(value));
}

void row_put_u64(GByteArray *out, uint64_t value)
{
	value = GUINT64_TO_LE(value);
	g_byte_array_append(out, (uint8_t *)&value, sizeof(value));
}

void row_put_length(GByteArray *out, size_t length)
{
	column_put_varint(out, length);
}

void row_put_text(GByteArray *out, const char *text)
{
	row_put_length(out, strlen(text));
	g_byte_array_append(out, (const uint8_t *)text, strlen(text));
}

void row_put_texts(GByteArray *out, const char *const *first, size_t count, size_t stride)
{
	row_put_length(out, count);
	for (size_t i = 0; i < count; i++)
		row_put_text(out, G_STRUCT_MEMBER(const char *, first, i *stride));
}

void row_put_u32s(GByteArray *out, const uint32_t *first, size_t count, size_t stride)
{
	row_put_length(out, count);
	for (size_t i = 0; i < count; i++)
		row_put_u32(out, G_STRUCT_MEMBER(uint32_t, first, i * stride));
}

void row_put_labels(GByteArray *out, const struct profile *profile, uint32_t labels)
{
	g_autoptr(GArray) list = g_array_sized_new(false, false, sizeof(struct label), 1);
	for (; labels; labels = profile_label(profile, labels)->next)
		g_array_append_vals(list, profile_label(profile, labels), 1);
	const struct label *first = (struct label *)list->data;
	row_put_texts(out, &first->name, list->len, sizeof(*first));
	row_put_texts(out, &first->value, list->len, sizeof(*first));
}

size_t row_take_length(struct cursor *row, size_t item_size)
{
	uint64_t length = cursor_uleb(row);
	if (length <= cursor_left(row) / item_size)
		return length;
	cursor_fail(row);
	return 0;
}

const char *row_take_text(struct cursor *row, struct profile *profile)
{
	size_t length = row_take_length(row, 1);
	g_autofree char *text = g_strndup((const char *)cursor_bytes(row, length), length);
	return profile_string(profile, text);
}

static GPtrArray *take_texts(struct cursor *row, struct profile *profile, size_t count)
{
	GPtrArray *texts = g_ptr_array_new();
	while (count--)
		g_ptr_array_add(texts, (char *)row_take_text(row, profile));
	return texts;
}

GPtrArray *row_take_texts(struct cursor *row, struct profile *profile)
{
	return take_texts(row, profile, row_take_length(row, 1));
}

static void expect_length(struct cursor *row, size_t count)
{
	if (cursor_uleb(row) != count)
		cursor_fail(row);
}

GPtrArray *row_take_texts_for(struct cursor *row, struct profile *profile, size_t count)
{
	expect_length(row, count);
	return take_texts(row, profile, count);
}

struct cursor row_take_numbers_for(struct cursor *row, size_t item_size, size_t count)
{
	expect_length(row, count);
	return cursor_take(row, count * item_size);
}

uint32_t row_take_labels(struct cursor *row, struct profile *profile)
{
	g_autoptr(GPtrArray) names = row_take_texts(row, profile);
	g_autoptr(GPtrArray) values = row_take_texts_for(row, profile, names->len);
	uint32_t set = 0;
	for (size_t i = names->len; i--;)
		set = profile_add_label(
			profile, (struct label){ names->pdata[i], values->pdata[i], set, 0 });
	return set;
}
