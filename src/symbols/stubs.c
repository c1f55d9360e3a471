#include "symbols/stubs.h"

#include <string.h>

#include "symbols/instruction_set.h"
#include "symbols/ranges.h"

#define STUB_ALIGNMENT 8

struct stubs {
	const struct instruction_set *set;
	GArray *stubs;
	GArray *ranges; /* whose values index `stubs` */
	GStringChunk *names;
};

/* Adds a range for each stub of a section to `slots`, with its slot as the value. */
static void find_stubs(const struct stubs *stubs, Elf *elf, const char *section_name, GArray *slots)
{
	GElf_Shdr header;
	Elf_Data *data = elf_getdata(image_file_section(elf, section_name, &header), NULL);
	for (size_t offset = 0; data && data->d_buf && offset < data->d_size;
	     offset += STUB_ALIGNMENT) {
		struct cursor code =
			cursor_over((uint8_t *)data->d_buf + offset,
				    MIN(data->d_size - offset, INSTRUCTION_SET_MAX_STUB_SIZE));
		uint64_t address = header.sh_addr + offset;
		size_t size;
		struct branch jump = stubs->set->read_stub(code, address, &size);
		if (jump.kind == BRANCH_THROUGH_SLOT)
			ranges_add(slots, address, address + size, jump.address);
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
		if (GELF_R_TYPE(relocation.r_info) == stubs->set->relative_relocation ||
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
	stubs->set = instruction_set_of(file);
	stubs->stubs = g_array_new(false, false, sizeof(struct stub));
	stubs->ranges = ranges_new();
	stubs->names = g_string_chunk_new(4096);

	g_autoptr(Elf) elf = image_file_elf(file);
	g_autoptr(GArray) slots = ranges_new();
	static const char *const sections[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	for (size_t i = 0; stubs->set && i < G_N_ELEMENTS(sections); i++)
		find_stubs(stubs, elf, sections[i], slots);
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

bool stubs_find_veneer(const struct image_file *file, uint64_t address, struct veneer *veneer)
{
	const struct instruction_set *set = instruction_set_of(file);
	size_t step = set ? set->veneer_alignment : 0;
	if (!step)
		return false;
	uint64_t last = address - address % step;
	for (size_t count = INSTRUCTION_SET_MAX_STUB_SIZE / step; count--;) {
		size_t back = count * step;
		size_t size;
		struct branch jump = branches_of_stub(file, last - back, &size);
		if (jump.kind != BRANCH_DIRECT || size <= back)
			continue;
		*veneer = (struct veneer){ .start = last - back,
					   .end = last - back + size,
					   .destination = jump.address };
		return true;
	}
	return false;
}

char *stubs_target_of_veneer(const char *symbol)
{
	/* GNU ld's, lld's and mold's */
	static const struct {
		const char *prefix, *suffix;
	} spellings[] = {
		{ "__", "_bti_veneer" },
		{ "__", "_veneer" },
		{ "__AArch64ADRPThunk_", "" },
		{ "__AArch64AbsLongThunk_", "" },
		{ "__AArch64AbsXOLongThunk_", "" },
		{ "__AArch64BTIThunk_", "" },
		{ "", "$thunk" },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
		size_t before = strlen(spellings[i].prefix);
		size_t around = before + strlen(spellings[i].suffix);
		if (g_str_has_prefix(symbol, spellings[i].prefix) && strlen(symbol) > around &&
		    g_str_has_suffix(symbol, spellings[i].suffix))
			return g_strndup(symbol + before, strlen(symbol) - around);
	}
	return NULL;
}
