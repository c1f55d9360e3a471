#include "heap/block_reader.h"

#include <string.h>

#include "heap/memory_copy.h"

#define WORDS_PER_SLICE (TARGET_SLICE_SIZE / sizeof(union agent_block))
#define SLICES_PER_PIECE (BLOCK_TABLE_ENTRIES / WORDS_PER_SLICE)
#define SLICES_PER_READ 16
/* Pieces for the same addresses differ in the remainder of their blocks' addresses. */
#define MAX_PLANES (1 << BLOCK_STRIDE_BITS)
#define MAX_SIZE ((UINT64_C(1) << LIVE_BLOCK_SIZE_BITS) - 1)
#define DENSE_REACH (UINT64_C(2) << BLOCK_TABLE_REACH_BITS)
#define MIXED_WINDOW (DENSE_REACH / SLICES_PER_PIECE * SLICES_PER_READ)
#define MAX_ADDRESS (UINT64_C(1) << 56)

struct piece {
	struct agent_block_table_record record;
	bool is_touched[SLICES_PER_PIECE];
};

struct visit {
	struct block_reader *reader;
	struct target_range range;
	enum block_choice choice;
	block_visitor *visit;
	void *context;
	const struct piece *planes; /* the pieces for the addresses that are being read */
	size_t plane_count;
	uint32_t checked_row; /* the last that was found to exist */
	union agent_block words[MAX_PLANES][SLICES_PER_READ][WORDS_PER_SLICE];
	struct live_block blocks[MAX_PLANES * WORDS_PER_SLICE];
};

static uint64_t base_of(const struct piece *piece)
{
	return piece->record.first_block & -(uint64_t)MAX_PLANES;
}

/* The addresses that one slice of the piece stands for. */
static uint64_t slice_reach(const struct piece *piece)
{
	return WORDS_PER_SLICE << BLOCK_STRIDE_BITS << (piece->record.is_dense != 0);
}

static void list_pages(struct block_reader *reader, struct piece *piece)
{
	uint64_t address = piece->record.address;
	uint64_t states[SLICES_PER_PIECE];
	size_t in_page = TARGET_PAGE_SIZE / TARGET_SLICE_SIZE;
	size_t count = SLICES_PER_PIECE / in_page;
	if (target_memory_page_states(reader->memory, address, states, count) < count) {
		reader->has_failed = true;
		return;
	}
	struct memory_copy *copy = reader->memory->copy;
	g_autoptr(GArray) used = target_ranges_new();
	for (size_t i = 0; i < SLICES_PER_PIECE; i++) {
		uint64_t start = base_of(piece) + i * slice_reach(piece);
		uint64_t state = states[i / in_page];
		/* Blocks that came after a copy are in none of its roots. */
		piece->is_touched[i] =
			copy ? memory_copy_slice(copy, address + i * TARGET_SLICE_SIZE) != NULL
			     : (state & PAGES_TOUCHED) != 0;
		/* Freeing an unknown block only reads its word. */
		if (state & (PAGES_EXCLUSIVE | PAGES_SWAPPED))
			target_ranges_append(
				used, (struct target_range){ start, start + slice_reach(piece) });
	}
	g_array_append_vals(reader->used, used->data, used->len);
}

/* A dense piece comes before the others for its addresses. */
static int by_first_block(const void *left_pointer, const void *right_pointer)
{
	const struct agent_block_table_record *left = left_pointer;
	const struct agent_block_table_record *right = right_pointer;
	if (left->first_block / DENSE_REACH == right->first_block / DENSE_REACH &&
	    left->is_dense != right->is_dense)
		return left->is_dense ? -1 : 1;
	return (left->first_block > right->first_block) - (left->first_block < right->first_block);
}

void block_reader_init(struct block_reader *reader, const struct agent_process *process,
		       struct target_memory *memory)
{
	*reader = (struct block_reader){ .process = process,
					 .memory = memory,
					 .pieces = g_array_new(false, false, sizeof(struct piece)),
					 .used = target_ranges_new() };
	g_autoptr(GArray) records = g_array_copy(process->block_tables);
	g_array_sort(records, by_first_block);
	for (size_t i = 0; i < records->len; i++) {
		struct piece piece = { .record = g_array_index(
					       records, struct agent_block_table_record, i) };
		if (piece.record.first_block >= MAX_ADDRESS)
			break;
		list_pages(reader, &piece);
		g_array_append_val(reader->pieces, piece);
		*(piece.record.is_dense ? &reader->has_glibcs : &reader->has_others) = true;
	}
	target_ranges_merge(reader->used);
}

void block_reader_deinit(struct block_reader *reader)
{
	g_array_unref(reader->pieces);
	g_array_unref(reader->used);
}

/* Only touched pages, since reading one makes it so. */
static void read_slices(struct visit *visit, size_t plane, size_t first, size_t end)
{
	const struct piece *piece = &visit->planes[plane];
	for (size_t slice = first; slice < end; slice++) {
		size_t start = slice;
		while (slice < end && piece->is_touched[slice])
			slice++;
		void *words = visit->words[plane][start - first];
		size_t size = (slice - start) * TARGET_SLICE_SIZE;
		if (size && !target_memory_read(visit->reader->memory,
						piece->record.address + start * TARGET_SLICE_SIZE,
						words, size)) {
			memset(words, 0, size);
			visit->reader->has_failed = true;
		}
	}
}

static inline bool is_wanted(struct visit *visit, uint64_t start, uint32_t row)
{
	if (start < visit->range.start || start >= visit->range.end)
		return false;
	if (!row)
		return visit->choice == BLOCKS_LIVE_AND_FREED;
	if (row != visit->checked_row && !block_row_is_own(visit->reader->process, row))
		return false;
	visit->checked_row = row;
	return true;
}

/* Returns how many blocks the slice has in all planes. `slot` is its place in visit->words. */
static size_t decode_slice(struct visit *visit, size_t slice, size_t slot)
{
	struct {
		const union agent_block *words;
		uint64_t first_block;
	} planes[MAX_PLANES];
	size_t plane_count = 0;
	for (size_t i = 0; i < visit->plane_count; i++) {
		planes[plane_count].words = visit->words[i][slot];
		planes[plane_count].first_block =
			visit->planes[i].record.first_block + slice * slice_reach(visit->planes);
		plane_count += visit->planes[i].is_touched[slice];
	}
	bool is_dense = visit->planes->record.is_dense;
	size_t count = 0;
	for (size_t i = 0; plane_count && i < WORDS_PER_SLICE; i++) {
		/* Most words are empty. */
		while (plane_count == 1 && i < WORDS_PER_SLICE - 1 && !planes[0].words[i].word)
			i++;
		for (size_t j = 0; j < plane_count; j++) {
			union agent_block entry = planes[j].words[i];
			uint64_t stride = is_dense ? 2 * i + entry.is_upper : i;
			struct live_block block = { .start = planes[j].first_block +
							     (stride << BLOCK_STRIDE_BITS),
						    .size = MIN(entry.size, MAX_SIZE),
						    .is_glibcs = is_dense,
						    .row = entry.row };
			if (entry.word && is_wanted(visit, block.start, entry.row))
				visit->blocks[count++] = block;
		}
	}
	return count;
}

static bool visit_planes(struct visit *visit)
{
	uint64_t base = base_of(visit->planes);
	uint64_t reach = slice_reach(visit->planes);
	size_t end = MIN((visit->range.end - base - 1) / reach + 1, SLICES_PER_PIECE);
	for (size_t first = (MAX(visit->range.start, base) - base) / reach; first < end;
	     first += SLICES_PER_READ) {
		size_t count = MIN(end - first, SLICES_PER_READ);
		for (size_t plane = 0; plane < visit->plane_count; plane++)
			read_slices(visit, plane, first, first + count);
		for (size_t slot = 0; slot < count; slot++) {
			size_t found = decode_slice(visit, first + slot, slot);
			if (found && !visit->visit(visit->context, visit->blocks, found))
				return false;
		}
	}
	return true;
}

/* The pieces are all for addresses within the reach of one dense piece. */
static bool visit_pieces(struct visit *visit, const struct piece *piece, const struct piece *end)
{
	for (; piece < end; piece += visit->plane_count) {
		size_t count = 1;
		while (piece + count < end && count < MAX_PLANES &&
		       base_of(piece + count) == base_of(piece) &&
		       piece[count].record.is_dense == piece->record.is_dense)
			count++;
		visit->planes = piece;
		visit->plane_count = count;
		if (base_of(piece) < visit->range.end && !visit_planes(visit))
			return false;
	}
	return true;
}

bool block_list_append(void *list, const struct live_block *blocks, size_t count)
{
	return g_array_append_vals(list, blocks, count);
}

static int by_start(const void *left_pointer, const void *right_pointer)
{
	const struct live_block *left = left_pointer;
	const struct live_block *right = right_pointer;
	return (left->start > right->start) - (left->start < right->start);
}

/* An allocator that passes on glibc's blocks, as Python's does large ones, has its own among them.
 */
static bool visit_mixed_pieces(struct visit *visit, const struct piece *first,
			       const struct piece *end)
{
	const struct target_range range = visit->range;
	block_visitor *visitor = visit->visit;
	void *context = visit->context;
	g_autoptr(GArray) blocks = g_array_new(false, false, sizeof(struct live_block));
	visit->visit = block_list_append;
	visit->context = blocks;
	bool goes_on = true;
	for (uint64_t at = MAX(base_of(first), range.start & -MIXED_WINDOW);
	     goes_on && at < MIN(base_of(first) + DENSE_REACH, range.end); at += MIXED_WINDOW) {
		visit->range = (struct target_range){ MAX(at, range.start),
						      MIN(at + MIXED_WINDOW, range.end) };
		visit_pieces(visit, first, end);
		g_array_sort(blocks, by_start);
		goes_on = !blocks->len ||
			  visitor(context, (const struct live_block *)blocks->data, blocks->len);
		g_array_set_size(blocks, 0);
	}
	visit->range = range;
	visit->visit = visitor;
	visit->context = context;
	return goes_on;
}

bool block_reader_visit(struct block_reader *reader, struct target_range range,
			enum block_choice choice, block_visitor *visitor, void *context)
{
	/* Not cleared: it is large, and little of it is used. */
	g_autofree struct visit *visit = g_new(struct visit, 1);
	visit->reader = reader;
	visit->range = range;
	visit->choice = choice;
	visit->visit = visitor;
	visit->context = context;
	visit->checked_row = 0;
	const struct piece *pieces = (const struct piece *)reader->pieces->data;
	for (size_t i = 0, end; i < reader->pieces->len && base_of(&pieces[i]) < range.end;
	     i = end) {
		for (end = i + 1;
		     end < reader->pieces->len &&
		     base_of(&pieces[end]) / DENSE_REACH == base_of(&pieces[i]) / DENSE_REACH;)
			end++;
		bool is_mixed = pieces[i].record.is_dense && !pieces[end - 1].record.is_dense;
		if (!(is_mixed ? visit_mixed_pieces : visit_pieces)(visit, pieces + i,
								    pieces + end))
			return false;
	}
	return true;
}
