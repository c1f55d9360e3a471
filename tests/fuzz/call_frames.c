/* The target for call-frame information, and for unwinding by it. */
#include <string.h>

#include "../unit/tools.h"
#include "symbols/image_file.h"
#include "targets.h"
#include "unwind/rule.h"

#define MAX_ENTRIES 16
#define STEPS_PER_ENTRY 4
#define STACK_ADDRESS 0x7000
#define STACK_WORDS 64

/* The input starts with this, and goes on with .eh_frame_hdr and then the entries. */
struct frames_layout {
	uint32_t header_address;
	uint32_t entries_address;
	uint16_t header_size;
	uint16_t is_debug_frame;
};

/* Returns whether the frame has a caller. */
static bool unwind_at(const struct fde *fde, uint64_t pc)
{
	/* Words that point into the stack let expressions go on after a load. */
	uint64_t stack[STACK_WORDS];
	for (size_t i = 0; i < STACK_WORDS; i++)
		stack[i] = STACK_ADDRESS + (i + 3) % STACK_WORDS * WORD_SIZE;
	struct memory_view memory = { STACK_ADDRESS, sizeof(stack), (const uint8_t *)stack, NULL };
	struct registers full = { .known = REGISTERS_ALL };
	memcpy(full.value, stack + STACK_WORDS / 4, sizeof(full.value));
	struct registers quick = full;

	struct unwind_rule rule = unwind_rule_at(fde, pc);
	bool has_quick_caller = unwind_step(&rule, &quick, &memory) == UNWIND_OK;
	bool has_caller = unwind_step_full(fde, pc, &full, &memory) == UNWIND_OK;
	/* A compact rule is only a short form of its row. */
	if (rule.kind == RULE_PLAIN && has_quick_caller && has_caller) {
		g_assert_cmphex(quick.value[REGISTER_PC], ==, full.value[REGISTER_PC]);
		g_assert_cmphex(quick.value[REGISTER_SP], ==, full.value[REGISTER_SP]);
	}
	return has_caller;
}

static bool run_call_frames(GBytes *input)
{
	struct cursor cursor = cursor_over(g_bytes_get_data(input, NULL), g_bytes_get_size(input));
	struct frames_layout layout;
	layout.header_address = cursor_u32(&cursor);
	layout.entries_address = cursor_u32(&cursor);
	layout.header_size = cursor_u16(&cursor);
	layout.is_debug_frame = cursor_u16(&cursor);
	const uint8_t *header_bytes = cursor_bytes(&cursor, layout.header_size);
	if (cursor.failed)
		return false;
	g_autofree uint8_t *header_copy = g_memdup2(header_bytes, layout.header_size);
	struct cfi_section header = { header_copy, layout.header_size, layout.header_address,
				      false };
	struct cfi_section entries = { cursor.at, cursor_left(&cursor), layout.entries_address,
				       layout.is_debug_frame & 1 };
	struct cfi_index index;
	bool has_index = cfi_index_open(&header, &index);

	bool has_caller = false;
	struct fde fde, found;
	uint64_t next = 0, offset;
	for (int i = 0; i < MAX_ENTRIES && cfi_next_fde(&entries, &next, &offset, &fde); i++) {
		for (int step = 0; step < STEPS_PER_ENTRY; step++)
			has_caller |= unwind_at(&fde, fde.end - 1 -
							      (fde.end - 1 - fde.start) /
								      (STEPS_PER_ENTRY - 1) * step);
		if (has_index && cfi_index_find(&index, &entries, fde.start, &found))
			g_assert_true(found.start <= fde.start && fde.start < found.end);
	}
	return has_caller;
}

static void append_section(GByteArray *seed, Elf_Scn *section)
{
	const Elf_Data *data = elf_rawdata(section, NULL);
	if (data)
		g_byte_array_append(seed, data->d_buf, data->d_size);
}

static void add_seed(GPtrArray *seeds, const char *compiler, bool is_debug_frame)
{
	AUTO(image_file) file = image_file_open(tool_build(compiler, SPECIMEN));
	g_autoptr(Elf) elf = image_file_elf(file);
	GElf_Shdr header = { 0 }, entries;
	Elf_Scn *header_section =
		is_debug_frame ? NULL : image_file_section(elf, ".eh_frame_hdr", &header);
	Elf_Scn *entries_section =
		image_file_section(elf, is_debug_frame ? ".debug_frame" : ".eh_frame", &entries);
	struct frames_layout layout = { header.sh_addr, entries.sh_addr, header.sh_size,
					is_debug_frame };
	GByteArray *seed = g_byte_array_append(g_byte_array_new(), (void *)&layout, sizeof(layout));
	append_section(seed, header_section);
	append_section(seed, entries_section);
	seeds_add_array(seeds, seed);
}

static void add_call_frames_seeds(GPtrArray *seeds)
{
	add_seed(seeds, "gcc " SPECIMEN_FLAGS, false);
	add_seed(seeds, "gcc -g -fno-asynchronous-unwind-tables " SPECIMEN_FLAGS, true);
}

const struct fuzz_target fuzz_call_frames = { "call_frames", run_call_frames,
					      add_call_frames_seeds };
