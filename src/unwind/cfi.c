#include "unwind/cfi.h"

#include <dwarf.h>

#define LENGTH_IS_64_BIT UINT32_MAX
#define INDEX_ENTRY_SIZE 8

struct entry {
	struct cursor body;
	uint64_t end;
	uint64_t cie_offset;
	bool is_cie;
};

static uint64_t read_pointer_value(struct cursor *cursor, uint8_t format)
{
	switch (format) {
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_u64(cursor);
	case DW_EH_PE_uleb128:
		return cursor_uleb(cursor);
	case DW_EH_PE_sleb128:
		return cursor_sleb(cursor);
	case DW_EH_PE_udata2:
		return cursor_u16(cursor);
	case DW_EH_PE_sdata2:
		return (int16_t)cursor_u16(cursor);
	case DW_EH_PE_udata4:
		return cursor_u32(cursor);
	case DW_EH_PE_sdata4:
		return (int32_t)cursor_u32(cursor);
	default:
		cursor_fail(cursor);
		return 0;
	}
}

uint64_t cfi_read_pointer(const struct cfi_section *section, struct cursor *cursor,
			  uint8_t encoding)
{
	uint64_t position = section->address + (uint64_t)(cursor->at - section->bytes);
	uint64_t value = read_pointer_value(cursor, encoding & 0x0f);
	switch (encoding & 0x70) {
	case DW_EH_PE_absptr:
		return value;
	case DW_EH_PE_pcrel:
		return value + position;
	case DW_EH_PE_datarel:
		return value + section->address;
	default:
		cursor_fail(cursor);
		return 0;
	}
}

static bool read_entry(const struct cfi_section *section, uint64_t offset, struct entry *entry)
{
	struct cursor cursor = cursor_over(section->bytes, section->size);
	cursor_bytes(&cursor, offset);
	uint64_t length = cursor_u32(&cursor);
	bool wide = length == LENGTH_IS_64_BIT;
	if (wide)
		length = cursor_u64(&cursor);
	uint64_t id_offset = section->size - cursor_left(&cursor);
	entry->body = cursor_take(&cursor, length);
	entry->end = id_offset + length;

	if (section->is_debug_frame) {
		entry->cie_offset = wide ? cursor_u64(&entry->body) : cursor_u32(&entry->body);
		entry->is_cie = entry->cie_offset == (wide ? UINT64_MAX : UINT32_MAX);
	} else {
		uint32_t distance = cursor_u32(&entry->body);
		entry->cie_offset = id_offset - distance;
		entry->is_cie = distance == 0;
	}
	return !entry->body.failed;
}

static bool parse_augmentation(const char *letters, struct cursor data, struct fde *fde)
{
	for (; *letters; letters++) {
		fde->has_personality |= *letters == 'P';
		if (*letters == 'R')
			fde->pointer_encoding = cursor_u8(&data);
		else if (*letters == 'S')
			fde->is_signal_frame = true;
		else if (*letters == 'L')
			cursor_u8(&data);
		else if (*letters == 'P')
			read_pointer_value(&data, cursor_u8(&data) & 0x0f);
		else if (*letters != 'B' && *letters != 'G') /* AArch64's second key, and tags */
			break;
	}
	return !data.failed;
}

static bool parse_cie(const struct cfi_section *section, uint64_t offset, struct fde *fde,
		      bool *augmented)
{
	struct entry cie;
	if (!read_entry(section, offset, &cie) || !cie.is_cie)
		return false;
	struct cursor *body = &cie.body;
	uint8_t version = cursor_u8(body);
	const char *augmentation = cursor_string(body);
	if (version >= 4)
		cursor_u16(body); /* the sizes of an address and a segment selector */
	fde->code_alignment = cursor_uleb(body);
	fde->data_alignment = cursor_sleb(body);
	fde->return_register = version == 1 ? cursor_u8(body) : cursor_uleb(body);

	*augmented = augmentation[0] == 'z';
	struct cursor data = cursor_take(body, *augmented ? cursor_uleb(body) : 0);
	if (!parse_augmentation(augmentation + *augmented, data, fde))
		return false;
	fde->initial_program = *body;
	return !body->failed;
}

bool cfi_parse_fde(const struct cfi_section *section, uint64_t offset, struct fde *fde)
{
	*fde = (struct fde){ .section = section, .pointer_encoding = DW_EH_PE_absptr };
	struct entry entry;
	bool augmented;
	if (!read_entry(section, offset, &entry) || entry.is_cie ||
	    !parse_cie(section, entry.cie_offset, fde, &augmented))
		return false;

	fde->start = cfi_read_pointer(section, &entry.body, fde->pointer_encoding);
	fde->end = fde->start + read_pointer_value(&entry.body, fde->pointer_encoding & 0x0f);
	if (augmented)
		cursor_bytes(&entry.body, cursor_uleb(&entry.body));
	fde->program = entry.body;
	return !entry.body.failed && fde->start < fde->end;
}

bool cfi_next_fde(const struct cfi_section *section, uint64_t *next, uint64_t *offset,
		  struct fde *fde)
{
	for (struct entry entry; read_entry(section, *next, &entry);) {
		*offset = *next;
		*next = entry.end;
		if (cfi_parse_fde(section, *offset, fde))
			return true;
	}
	return false;
}

bool cfi_index_open(const struct cfi_section *header, struct cfi_index *index)
{
	*index = (struct cfi_index){ .base = header->address };
	struct cursor cursor = cursor_over(header->bytes, header->size);
	if (cursor_u8(&cursor) != 1)
		return false;
	uint8_t pointer_encoding = cursor_u8(&cursor);
	uint8_t count_encoding = cursor_u8(&cursor);
	uint8_t table_encoding = cursor_u8(&cursor);
	index->eh_frame_address = cfi_read_pointer(header, &cursor, pointer_encoding);
	uint64_t count = cfi_read_pointer(header, &cursor, count_encoding);
	if (cursor.failed || table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
	    count > cursor_left(&cursor) / INDEX_ENTRY_SIZE)
		return false;
	index->entries = cursor.at;
	index->count = count;
	return count > 0;
}

/* An entry has two fields: the start of a function, and the address of its FDE. */
static uint64_t index_field(const struct cfi_index *index, uint64_t position, unsigned field)
{
	int32_t distance;
	__builtin_memcpy(&distance,
			 index->entries + position * INDEX_ENTRY_SIZE + field * sizeof(distance),
			 sizeof(distance));
	return index->base + (uint64_t)(int64_t)distance;
}

bool cfi_index_find(const struct cfi_index *index, const struct cfi_section *eh_frame, uint64_t pc,
		    struct fde *fde)
{
	uint64_t low = 0;
	for (uint64_t high = index->count; low < high;) {
		uint64_t middle = low + (high - low) / 2;
		if (index_field(index, middle, 0) <= pc)
			low = middle + 1;
		else
			high = middle;
	}
	return low &&
	       cfi_parse_fde(eh_frame, index_field(index, low - 1, 1) - eh_frame->address, fde) &&
	       fde->start <= pc && pc < fde->end;
}
