#include "runtimes/hotspot.h"

#include <string.h>

#include "os/proc_files.h"

#define MAX_ENTRIES 8192
#define MAX_NAME_SIZE 2048

enum fact {
	METHOD_BODY,
	BODY_CONSTANTS,
	BODY_NAME_INDEX,
	CONSTANTS_CLASS,
	CLASS_NAME,
	SYMBOL_LENGTH,
	SYMBOL_TEXT,
	CONSTANTS_SIZE, /* the entries follow the structure */
	FACT_COUNT
};

static const char *const fact_names[FACT_COUNT][2] = {
	{ "Method", "_constMethod" },
	{ "ConstMethod", "_constants" },
	{ "ConstMethod", "_name_index" },
	{ "ConstantPool", "_pool_holder" },
	{ "Klass", "_name" },
	{ "Symbol", "_length" },
	{ "Symbol", "_body" },
	{ "ConstantPool", "" },
};

struct hotspot {
	uint64_t facts[FACT_COUNT];
	unsigned known; /* a bit for each */
};

struct library {
	Elf *elf;
	uint64_t bias;
	uint32_t tid;
};

static uint64_t read_number(uint32_t tid, uint64_t address, size_t size)
{
	uint64_t number = 0;
	return proc_files_read_memory(tid, address, &number, size) ? number : 0;
}

static uint64_t read_word(uint32_t tid, uint64_t address)
{
	return read_number(tid, address, sizeof(uint64_t));
}

static uint64_t read_variable(const struct library *library, const char *table, const char *suffix)
{
	g_autofree char *name = g_strconcat("gHotSpotVM", table, suffix, NULL);
	GElf_Shdr header;
	Elf_Data *symbols = elf_getdata(image_file_section(library->elf, ".dynsym", &header), NULL);
	GElf_Sym symbol;
	for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
		if (!g_strcmp0(name, elf_strptr(library->elf, header.sh_link, symbol.st_name)))
			return read_word(library->tid, library->bias + symbol.st_value);
	}
	return 0;
}

/* Each entry has the name of a type, perhaps that of a field, and a number. */
static void read_table(struct hotspot *hotspot, const struct library *library, const char *table,
		       bool has_fields)
{
	uint64_t entry = read_variable(library, table, "s"),
		 stride = read_variable(library, table, "EntryArrayStride");
	uint64_t type_at = read_variable(library, table, "EntryTypeNameOffset");
	uint64_t field_at = read_variable(library, table, "EntryFieldNameOffset");
	uint64_t number_at =
		read_variable(library, table, has_fields ? "EntryOffsetOffset" : "EntrySizeOffset");
	for (int i = 0; i < MAX_ENTRIES; i++, entry += stride) {
		char type[32] = "", field[32] = "";
		if (!proc_files_read_memory(library->tid, read_word(library->tid, entry + type_at),
					    type, sizeof(type) - 1))
			return;
		if (has_fields)
			proc_files_read_memory(library->tid,
					       read_word(library->tid, entry + field_at), field,
					       sizeof(field) - 1);
		for (size_t fact = 0; fact < FACT_COUNT; fact++) {
			if (!g_str_equal(type, fact_names[fact][0]) ||
			    !g_str_equal(field, fact_names[fact][1]))
				continue;
			hotspot->facts[fact] = read_word(library->tid, entry + number_at);
			hotspot->known |= 1 << fact;
		}
	}
}

struct hotspot *hotspot_new(const struct image_file *file, uint64_t bias, uint32_t tid)
{
	struct hotspot *hotspot = g_new0(struct hotspot, 1);
	if (!file)
		return hotspot;
	SCOPED(image_file_use) use = image_file_use(file);
	g_autoptr(Elf) elf = image_file_elf(file);
	struct library library = { elf, bias, tid };
	read_table(hotspot, &library, "Struct", true);
	read_table(hotspot, &library, "Type", false);
	return hotspot;
}

static char *read_symbol(const struct hotspot *hotspot, uint32_t tid, uint64_t symbol)
{
	size_t length = read_number(tid, symbol + hotspot->facts[SYMBOL_LENGTH], sizeof(uint16_t));
	g_autofree char *text = g_malloc0(length + 1);
	bool is_sound =
		length && length < MAX_NAME_SIZE &&
		proc_files_read_memory(tid, symbol + hotspot->facts[SYMBOL_TEXT], text, length) &&
		g_utf8_validate(text, (ssize_t)length, NULL);
	return is_sound ? g_steal_pointer(&text) : NULL;
}

char *hotspot_name_method(const struct hotspot *hotspot, uint32_t tid, uint64_t method)
{
	const uint64_t *facts = hotspot->facts;
	if (hotspot->known != (1 << FACT_COUNT) - 1)
		return NULL;
	uint64_t body = read_word(tid, method + facts[METHOD_BODY]);
	uint64_t constants = read_word(tid, body + facts[BODY_CONSTANTS]);
	uint64_t index = read_number(tid, body + facts[BODY_NAME_INDEX], sizeof(uint16_t));
	uint64_t holder = read_word(tid, constants + facts[CONSTANTS_CLASS]);
	g_autofree char *class =
		read_symbol(hotspot, tid, read_word(tid, holder + facts[CLASS_NAME]));
	g_autofree char *name = read_symbol(
		hotspot, tid,
		read_word(tid, constants + facts[CONSTANTS_SIZE] + index * sizeof(uint64_t)));
	return class && name ? g_strconcat(g_strdelimit(class, "/", '.'), ".", name, NULL) : NULL;
}
