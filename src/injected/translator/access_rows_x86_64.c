#include "injected/translator/access_rows.h"

#include "injected/translator/code_cache.h"
#include "injected/translator/recorder.h"

#define MIN_ROW_LENGTH 3
#define PUSH_REGISTER 0x50
#define POP_REGISTER 0x58
#define REX_OF_R8_TO_R15 0x41

/* An instruction's only access, if that is at a fixed distance from `base`; or NULL. */
static const struct access *access_from(const struct draft *draft, size_t index, unsigned base)
{
	const struct effects *effects = &draft->effects[index];
	const struct access *access = effects->accesses;
	bool is_simple = effects->access_count == 1 && !effects->accesses_in_fs &&
			 !effects->plt_stub && !draft->instructions[index].has_short_addresses;
	return is_simple && base != NO_REGISTER && access->base == base &&
			       access->index == NO_REGISTER && !effects->lanes.count
		       ? access
		       : NULL;
}

/* Adds what an instruction does to `base`. Fails if that is not known, or it may not go on. */
static bool follow_base(const struct draft *draft, size_t index, unsigned base, int64_t *moved)
{
	const struct instruction *instruction = &draft->instructions[index];
	if (instruction->kind != PLAIN)
		return false;
	if (!(draft->effects[index].registers_written & 1 << base))
		return true;
	const uint8_t *bytes = draft->bytes + instruction->start;
	bool is_extended = instruction->length == 2 && *bytes == REX_OF_R8_TO_R15;
	uint8_t opcode = bytes[is_extended];
	bool pushes = opcode - opcode % 8 == PUSH_REGISTER;
	bool pops = opcode - opcode % 8 == POP_REGISTER && (is_extended || opcode % 8 != RSP);
	*moved += pushes ? -8 : 8;
	return base == RSP && (pushes || pops);
}

static uint64_t last_line_of(const struct draft *draft, size_t index)
{
	const struct instruction *instruction = &draft->instructions[index];
	return (draft->pc + instruction->start + instruction->length - 1) /
	       recorder.settings.caches[CACHE_I1].line_size;
}

/* Whether an access goes on from the row's last at both its ends, and keeps it within a line. */
static bool continues_row(const struct access_row *row, int64_t offset, unsigned size)
{
	const struct row_member *first = row->members, *last = &row->members[row->count - 1];
	int64_t end = offset + size, last_end = last->offset + last->size;
	int64_t line_size = recorder.settings.caches[CACHE_D1].line_size;
	if (offset > last->offset)
		return last->offset >= 0 && end >= last_end && end <= line_size;
	return offset < last->offset && last->offset <= 0 && end <= last_end &&
	       first->size - offset <= line_size;
}

void access_row_plan(struct access_row *row, const struct draft *draft, size_t start, size_t end)
{
	const struct access *first =
		access_from(draft, start, draft->effects[start].accesses->base);
	const struct cache_geometry *cache = &recorder.settings.caches[CACHE_D1];
	/* The cache must have room for both of a row's lines. */
	if (!first || cache->size == cache->line_size)
		return;
	row->members[0] = (struct row_member){ .size = first->size };
	row->count = row->passed = 1;
	int64_t moved = 0;
	for (size_t i = start + 1; i < end && row->count < MAX_ROW_LENGTH &&
				   last_line_of(draft, i) == last_line_of(draft, start) &&
				   follow_base(draft, i - 1, first->base, &moved);
	     i++) {
		if (!draft->effects[i].access_count)
			continue;
		const struct access *access = access_from(draft, i, first->base);
		int64_t offset = access ? moved + access->displacement - first->displacement : 0;
		if (!access || !continues_row(row, offset, access->size))
			break;
		row->members[row->count++] = (struct row_member){ .offset = (int32_t)offset,
								  .size = access->size,
								  .is_write = access->is_write };
	}
	if (row->count < MIN_ROW_LENGTH)
		row->count = 0;
}
