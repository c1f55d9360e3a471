#include "symbols/stubs.h"

#include <string.h>

#include "symbols/ranges.h"
#include "unwind/cursor.h"

/* Stubs are 8 or 16 bytes long. */
#define STUB_ALIGNMENT 8
#define STUB_MAX_SIZE 16

struct stubs {
	GArray *stubs;
	GArray *ranges; /* whose values index `stubs` */
	GStringChunk *names;
};

static bool skip_if(struct cursor *code, const char *bytes)
{
	size_t size = strlen(bytes);
	return cursor_left(code) >= size && !memcmp(code->at, bytes, size) &&
	       cursor_bytes(code, size);
}

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define MOVE_TO_R11D "\x41\xbb"
#define BOUND_PREFIX "\xf2"
#define JUMP_THROUGH_MEMORY "\xff\x25"

/* Reads the displacement that ends an instruction; `start` is the byte at `address`. */
static uint64_t relative_target(struct cursor *code, const uint8_t *start, uint64_t address)
{
	int32_t displacement = (int32_t)cursor_u32(code);
	return code->failed ? 0 : address + (code->at - start) + displacement;
}

/* The slot of the global offset table that this code jumps through, or 0. */
static uint64_t slot_of_stub(struct cursor code, uint64_t address)
{
	const uint8_t *start = code.at;
	skip_if(&code, ENDBR64);
	if (skip_if(&code, MOVE_TO_R11D))
		cursor_u32(&code);
	skip_if(&code, BOUND_PREFIX);
	return skip_if(&code, JUMP_THROUGH_MEMORY) ? relative_target(&code, start, address) : 0;
}

/* Adds a range for each stub of a section to `slots`, with its slot as the value. */
static void find_stubs(Elf *elf, const char *section_name, GArray *slots)
{
	GElf_Shdr header;
	Elf_Data *data = elf_getdata(image_file_section(elf, section_name, &header), NULL);
	for (size_t offset = 0; data && data->d_buf && offset < data->d_size;
	     offset += STUB_ALIGNMENT) {
		size_t size = MIN(data->d_size - offset, STUB_MAX_SIZE);
		uint64_t address = header.sh_addr + offset;
		uint64_t slot =
			slot_of_stub(cursor_over((uint8_t *)data->d_buf + offset, size), address);
		if (slot)
			ranges_add(slots, address, address + size, slot);
	}
}

static void add_relocated_stubs(struct stubs *stubs, Elf *elf, const char *section_name,
				GHashTable *by_slot)
{
	GElf_Shdr header;
	Elf_Scn *section = image_file_section(elf, section_name, &header);
	if (!section || !g_hash_table_size(by_slot))
		return;
	Elf_Scn *symbol_section = elf_getscn(elf, header.sh_link);
	GElf_Shdr symbol_header = { 0 };
	gelf_getshdr(symbol_section, &symbol_header);
	Elf_Data *relocations = elf_getdata(section, NULL);

	GElf_Rela relocation;
	for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
		const struct range *range;
		if (GELF_R_TYPE(relocation.r_info) == R_X86_64_RELATIVE ||
		    !g_hash_table_steal_extended(by_slot, &relocation.r_offset, NULL,
						 (void **)&range))
			continue;
		struct stub stub = { range->start, range->end, NULL, relocation.r_addend };
		GElf_Sym symbol;
		int number = (int)GELF_R_SYM(relocation.r_info);
		if (number && gelf_getsym(elf_getdata(symbol_section, NULL), number, &symbol)) {
			const char *name = elf_strptr(elf, symbol_header.sh_link, symbol.st_name);
			stub.symbol = name ? g_string_chunk_insert(stubs->names, name) : NULL;
		}
		ranges_add(stubs->ranges, stub.start, stub.end, stubs->stubs->len);
		g_array_append_val(stubs->stubs, stub);
	}
}

struct stubs *stubs_new(const struct image_file *file)
{
	struct stubs *stubs = g_new0(struct stubs, 1);
	stubs->stubs = g_array_new(false, false, sizeof(struct stub));
	stubs->ranges = ranges_new();
	stubs->names = g_string_chunk_new(4096);

	g_autoptr(Elf) elf = image_file_elf(file);
	g_autoptr(GArray) slots = ranges_new();
	static const char *const sections[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	for (size_t i = 0; i < G_N_ELEMENTS(sections); i++)
		find_stubs(elf, sections[i], slots);
	g_autoptr(GHashTable) by_slot = g_hash_table_new(g_int64_hash, g_int64_equal);
	for (size_t i = 0; i < slots->len; i++) {
		struct range *range = ranges_at(slots, i);
		if (i + 1 < slots->len && range[1].start > range->start)
			range->end = MIN(range->end, range[1].start);
		g_hash_table_insert(by_slot, &range->value, range);
	}
	add_relocated_stubs(stubs, elf, ".rela.plt", by_slot);
	add_relocated_stubs(stubs, elf, ".rela.dyn", by_slot);

	if (!image_file_is_intact(file))
		g_array_set_size(stubs->ranges, 0);
	ranges_sort(stubs->ranges);
	return stubs;
}

void stubs_free(struct stubs *stubs)
{
	g_array_unref(stubs->stubs);
	g_array_unref(stubs->ranges);
	g_string_chunk_free(stubs->names);
	g_free(stubs);
}

const struct stub *stubs_find(const struct stubs *stubs, uint64_t address)
{
	const struct range *range = ranges_find(stubs->ranges, address);
	return range ? &g_array_index(stubs->stubs, struct stub, range->value) : NULL;
}
