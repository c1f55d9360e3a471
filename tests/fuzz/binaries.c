/* Targets for ELF files, Go's tables in them, and their machine code. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../unit/tools.h"
#include "guessed_frames.h"
#include "profile/machines.h"
#include "query/annotate/loops.h"
#include "runtimes/go_layout.h"
#include "runtimes/image_tables.h"
#include "runtimes/python/image.h"
#include "runtimes/python/versions.h"
#include "symbols/branches.h"
#include "symbols/data_types.h"
#include "symbols/frame_guess.h"
#include "symbols/image_copy.h"
#include "symbols/image_names.h"
#include "symbols/stubs.h"
#include "symbols/symbol_table.h"
#include "symbols/variables.h"
#include "targets.h"

#define PROBES 12
#define AARCH64_COMPILER \
	"clang --target=aarch64-linux-gnu -fuse-ld=lld -mbranch-protection=standard -Wl,-z,max-page-size=4096 "

/* A file that maps itself whole at this address, with its content right after these headers. */
#define WRAPPER_ADDRESS 0x400000
#define CONTENT_ADDRESS (WRAPPER_ADDRESS + sizeof(struct wrapper))
#define SECTION_NAMES "\0.text\0.noptrdata\0.gopclntab"

enum section_name {
	NAME_TEXT = 1,
	NAME_MODULE = NAME_TEXT + sizeof(".text"),
	NAME_GO_TABLE = NAME_MODULE + sizeof(".noptrdata"),
};

struct wrapper {
	Elf64_Ehdr header;
	Elf64_Phdr segment;
	Elf64_Shdr sections[5];
	char names[32];
};

static Elf64_Shdr section_over(enum section_name name, size_t start, size_t end)
{
	return (Elf64_Shdr){ .sh_name = name,
			     .sh_type = SHT_PROGBITS,
			     .sh_addr = CONTENT_ADDRESS + start,
			     .sh_offset = sizeof(struct wrapper) + start,
			     .sh_size = end - start };
}

/* All of `content` is code. In a Go program it is also the runtime's description, then the table.
 */
static GBytes *wrap_in_elf(uint32_t machine, GBytes *content, bool is_go)
{
	size_t size = g_bytes_get_size(content);
	size_t module_size = MIN(size, GO_MODULE_WORDS * sizeof(uint64_t));
	struct wrapper wrapper = {
		.header = { .e_ident = { 0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
			    .e_type = ET_EXEC,
			    .e_machine = machine,
			    .e_entry = CONTENT_ADDRESS,
			    .e_version = EV_CURRENT,
			    .e_phoff = offsetof(struct wrapper, segment),
			    .e_shoff = offsetof(struct wrapper, sections),
			    .e_phentsize = sizeof(Elf64_Phdr),
			    .e_phnum = 1,
			    .e_shentsize = sizeof(Elf64_Shdr),
			    .e_shnum = is_go ? 5 : 3,
			    .e_shstrndx = 1 },
		.segment = { PT_LOAD, PF_R | PF_X, .p_vaddr = WRAPPER_ADDRESS,
			     .p_filesz = sizeof(wrapper) + size },
		.sections = { [1] = { .sh_type = SHT_STRTAB,
				      .sh_offset = offsetof(struct wrapper, names),
				      .sh_size = sizeof(SECTION_NAMES) },
			      section_over(NAME_TEXT, 0, size),
			      section_over(NAME_MODULE, 0, module_size),
			      section_over(NAME_GO_TABLE, module_size, size) },
		.names = SECTION_NAMES,
	};
	GByteArray *file =
		g_byte_array_append(g_byte_array_new(), (void *)&wrapper, sizeof(wrapper));
	g_byte_array_append(file, g_bytes_get_data(content, NULL), size);
	return g_byte_array_free_to_bytes(file);
}

static struct image_file *open_bytes(GBytes *bytes)
{
	return image_file_from_bytes(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes),
				     "/nowhere/input");
}

static struct unwind_rule find_rule(const struct image_file *file, const struct frame_table *table,
				    uint64_t address)
{
	const struct function_table *own = frame_table_own(table);
	struct table_function function;
	if (function_table_find(own, address, &function))
		return own->rule(own, &function, address);
	struct fde fde;
	return frame_table_find(table, address, &fde) ? unwind_rule_at(&fde, address)
						      : frame_guess(file, address, address % 2);
}

/* Does what a recorder does for some addresses, and returns whether any has a rule and a line. */
static bool probe_addresses(struct image_file *file, uint64_t start, uint64_t size)
{
	static const struct debug_search search;
	AUTO(frame_table) table = image_tables_open(file);
	AUTO(image_names) names = image_names_new(file, table, &search, "");
	AUTO(profile) profile = profile_new();
	g_autoptr(GArray) frames = g_array_new(false, false, sizeof(struct source_frame));
	bool is_understood = false;
	for (size_t i = 0; i < PROBES; i++) {
		uint64_t address = start + size / PROBES * i;
		bool has_rule = find_rule(file, table, address).kind == RULE_PLAIN;
		for (enum naming_stage stage = 0; stage < NAMING_STAGE_COUNT; stage++) {
			struct naming naming = image_names_find(names, stage, address, frames);
			g_assert_cmpuint(naming.frame_count, >, 0);
			g_assert_cmpuint(naming.frame_count, <=, PROFILE_MAX_INLINE_DEPTH);
			uint32_t frame = naming_add_to_profile(&naming, frames, 0, profile);
			is_understood |= has_rule && profile_frame(profile, frame)->line;
		}
	}
	return is_understood;
}

static void probe_type(struct data_type type)
{
	g_free(data_type_name(type));
	g_free(data_type_field(type, 0, data_type_size(type)));
}

static void probe_types(struct image_file *file, uint64_t start, uint64_t size)
{
	static const struct debug_search search;
	struct data_types *types = data_types_new(file, &search, "");
	for (size_t i = 0; types && i < PROBES; i++) {
		uint64_t address = start + size / PROBES * i;
		struct local_variable local;
		probe_type(data_types_of_global(types, address));
		probe_type(data_types_of_block(types, address, 64, &(bool){ false }));
		if (data_types_find_local(types, address, 0, 64, 4 * i, &local))
			probe_type(local.type);
	}
	g_clear_pointer(&types, data_types_free);
}

static void probe_variables(struct image_file *file)
{
	static const struct debug_search search;
	struct variables *variables = variables_new(file, &search, "");
	for (size_t i = 0; i < file->segment_count; i++) {
		const struct segment *segment = &file->segments[i];
		g_free(variables_name(variables, segment->address + segment->size / 2, 0));
	}
	variables_free(variables);
}

/* Returns whether it holds no interpreter, or one that can be read. */
static bool probe_python(const struct image_file *file)
{
	AUTO(python_image) image = python_image_new(file);
	if (!image || image->obstacle)
		return !image;
	struct python_runtime runtime = python_image_at(image, WRAPPER_ADDRESS, 0);
	g_assert_cmpuint(runtime.layout.minor, >=, PYTHON_FIRST_MINOR);
	g_assert_cmpuint(runtime.layout.minor, <=, PYTHON_LAST_MINOR);
	return true;
}

static bool run_elf(GBytes *input)
{
	AUTO(image_file) file = open_bytes(input);
	if (!file)
		return false;
	g_autoptr(Elf) elf = image_file_elf(file);
	GElf_Shdr code;
	if (image_file_section(elf, ".plt", &code))
		probe_addresses(file, code.sh_addr, code.sh_size);
	if (!image_file_section(elf, ".text", &code))
		code = (GElf_Shdr){ .sh_addr = file->entry, .sh_size = g_bytes_get_size(input) };
	probe_types(file, code.sh_addr, code.sh_size);
	probe_variables(file);
	bool is_readable = probe_python(file);
	return probe_addresses(file, code.sh_addr, code.sh_size) && is_readable;
}

/* Offsets in the seed of a Go program. */
enum {
	GO_TABLE = GO_MODULE_WORDS * sizeof(uint64_t),
	GO_CODE_SIZE = 48,
	GO_MODULE_FUNCTION_DATA = 38,
};

/* One function of Go 1.20, whose second half is an inlined call. */
struct go_specimen {
	uint64_t module[GO_MODULE_WORDS];
	uint64_t header[9];
	char names[16];
	uint32_t unit_files[2];
	char files[8];
	uint8_t values[24];
	uint32_t functions[4];
	uint32_t record[18];
	uint32_t inline_tree[4];
};

#define GO_OFFSET(member) (offsetof(struct go_specimen, member) - GO_TABLE)

static GBytes *make_go_specimen(void)
{
	struct go_specimen specimen = {
		.module = { CONTENT_ADDRESS + GO_TABLE, [GO_MODULE_FUNCTION_DATA] =
								CONTENT_ADDRESS + GO_TABLE +
								GO_OFFSET(inline_tree) },
		.header = { UINT64_C(0x08010000) << 32 | GO_MAGIC_1_20, 1, 1, CONTENT_ADDRESS,
			    GO_OFFSET(names), GO_OFFSET(unit_files), GO_OFFSET(files),
			    GO_OFFSET(values), GO_OFFSET(functions) },
		.names = "main.f\0main.g",
		.files = "main.go",
		/* Frame sizes from 1, files from 6, lines from 9, inlined calls from 14. */
		.values = { 0, 2, 4, 32, 44, 0, 2, 48, 0, 16, 24, 4, 24, 0, 0, 24, 2, 24, 0 },
		.functions = { 0, GO_OFFSET(record) - GO_OFFSET(functions), GO_CODE_SIZE },
		.record = { [4] = 1, 6, 9, 3, [10] = 4 << 24, [13] = 14 },
		.inline_tree = { 0, sizeof("main.f"), 4 },
	};
	return g_bytes_new(&specimen, sizeof(specimen));
}

static void add_built_seed(GPtrArray *seeds, const char *compiler)
{
	seeds_add_file(seeds, tool_build(compiler, SPECIMEN));
}

static void add_elf_seeds(GPtrArray *seeds)
{
	add_built_seed(seeds, "gcc -g " SPECIMEN_FLAGS);
	add_built_seed(seeds, "gcc -gdwarf-4 -gz -fno-asynchronous-unwind-tables " SPECIMEN_FLAGS);
	add_built_seed(seeds, "clang -g -fuse-ld=lld " SPECIMEN_FLAGS);
	seeds_add_file(seeds, tool_build("gcc -g -DMINOR=9 " SPECIMEN_FLAGS, INTERPRETER_SPECIMEN));
	/* Without a name of its own, it counts as a program that embeds Python. */
	seeds_add_file(
		seeds,
		tool_build(
			"gcc -g -DMINOR=13 -O2 -shared -fPIC -nostdlib -Wl,-z,noseparate-code,-z,norelro",
			INTERPRETER_SPECIMEN));
}

const struct fuzz_target fuzz_elf = { "elf", run_elf, add_elf_seeds };

/* The loader adds the image's place to some of its addresses, so that must not be 0. */
#define LOADED_ADDRESS 0x7000000

/* Returns whether it has a name for its code. */
static bool probe_copy(struct image_file *copy)
{
	bool has_name = false;
	struct symbol_table *symbols = symbol_table_new(copy);
	for (size_t i = 0; i < copy->segment_count; i++) {
		const struct segment *segment = &copy->segments[i];
		if (!segment->executable)
			continue;
		probe_addresses(copy, segment->address, segment->size);
		has_name |= symbol_table_limit(symbols, segment->address, UINT64_MAX) != UINT64_MAX;
	}
	symbol_table_free(symbols);
	return has_name;
}

/* A file stands for the process's memory, so that no input can reach the fuzzer's own. */
static bool run_image_copy(GBytes *input)
{
	size_t size;
	const void *bytes = g_bytes_get_data(input, &size);
	struct image_source memory = { .fd = memfd_create("memory", MFD_CLOEXEC),
				       .start = LOADED_ADDRESS };
	g_assert_cmpint(pwrite(memory.fd, bytes, size, LOADED_ADDRESS), ==, (ssize_t)size);
	struct image_extent extent = image_copy_measure(memory, size / 2);
	g_assert_cmpuint(extent.loaded_size, <=, extent.size);
	AUTO(image_file) whole = image_copy_whole(memory, LOADED_ADDRESS, "/nowhere/whole");
	AUTO(image_file) loaded = image_copy_loaded(memory, 0, "/nowhere/loaded");
	bool is_understood = whole && probe_copy(whole);
	is_understood &= loaded && probe_copy(loaded) && image_copy_is_current(loaded, memory);
	close(memory.fd);
	return is_understood;
}

/* The file is smaller than a page, so its data can also lie where a loader would put it. */
static void add_loaded_seed(GPtrArray *seeds, const char *compiler)
{
	AUTO(image_file) file = image_file_open(tool_build(compiler, SPECIMEN));
	const struct segment *last = &file->segments[file->segment_count - 1];
	size_t size = last->address + last->size;
	uint8_t *memory = g_malloc0(size);
	g_assert_cmpint(pread(file->fd, memory, size, 0), <=, (ssize_t)last->address);
	image_file_read(file, last->address, memory + last->address, last->size);
	g_ptr_array_add(seeds, g_bytes_new_take(memory, size));
}

static void add_image_copy_seeds(GPtrArray *seeds)
{
	add_loaded_seed(seeds, "gcc -s -Wl,--build-id,--hash-style=gnu " SPECIMEN_FLAGS);
	add_loaded_seed(seeds,
			AARCH64_COMPILER "-s -Wl,--no-rosegment,--hash-style=sysv " SPECIMEN_FLAGS);
}

const struct fuzz_target fuzz_image_copy = { "image_copy", run_image_copy, add_image_copy_seeds };

static bool run_go_table(GBytes *input)
{
	g_autoptr(GBytes) wrapped = wrap_in_elf(machine_of_host(), input, true);
	AUTO(image_file) file = open_bytes(wrapped);
	return probe_addresses(file, CONTENT_ADDRESS, GO_CODE_SIZE);
}

static void add_go_table_seeds(GPtrArray *seeds)
{
	g_ptr_array_add(seeds, make_go_specimen());
}

const struct fuzz_target fuzz_go_table = { "go_table", run_go_table, add_go_table_seeds };

static void list_instructions(uint32_t machine, GBytes *code)
{
	const uint8_t *bytes = g_bytes_get_data(code, NULL);
	g_autoptr(GArray) instructions = disassembly_decode(machine, code, CONTENT_ADDRESS);
	g_array_unref(loops_find(instructions));
	size_t offset = 0;
	for (size_t i = 0; i < instructions->len; i++) {
		const struct instruction *next =
			&g_array_index(instructions, struct instruction, i);
		g_assert_cmphex(next->address, ==, CONTENT_ADDRESS + offset);
		g_free(disassembly_format(machine, next, bytes + offset, i % 2, &(uint64_t){ 0 }));
		offset += next->size;
	}
	g_assert_cmpuint(offset, ==, g_bytes_get_size(code));
}

static bool read_as(uint32_t machine, GBytes *code, frame_guesser *guess)
{
	g_assert_true(disassembly_load(machine, NULL));
	list_instructions(machine, code);
	g_autoptr(GBytes) wrapped = wrap_in_elf(machine, code, false);
	AUTO(image_file) file = open_bytes(wrapped);
	uint64_t end = CONTENT_ADDRESS + g_bytes_get_size(code);
	g_array_unref(branches_leaving(file, CONTENT_ADDRESS, CONTENT_ADDRESS, end));
	bool has_rule = false;
	for (size_t i = 0; i < PROBES; i++) {
		uint64_t address = CONTENT_ADDRESS + g_bytes_get_size(code) * i / PROBES;
		struct veneer veneer;
		branches_call_before(file, address);
		g_assert_true(!stubs_find_veneer(file, address, &veneer) ||
			      (veneer.start <= address && address < veneer.end));
		has_rule |= guess(file, CONTENT_ADDRESS, end, address, i % 2);
	}
	return has_rule;
}

static void add_code_seed(GPtrArray *seeds, const char *compiler)
{
	AUTO(image_file) file = image_file_open(tool_build(compiler, SPECIMEN));
	g_autoptr(Elf) elf = image_file_elf(file);
	GElf_Shdr text;
	g_assert_nonnull(image_file_section(elf, ".text", &text));
	g_ptr_array_add(seeds, image_file_read_bytes(file, text.sh_addr, text.sh_size));
}

static bool run_machine_code(GBytes *input)
{
	return read_as(machine_of_host(), input, guess_frame);
}

static void add_machine_code_seeds(GPtrArray *seeds)
{
	add_code_seed(seeds, "gcc " SPECIMEN_FLAGS);
}

const struct fuzz_target fuzz_machine_code = { "machine_code", run_machine_code,
					       add_machine_code_seeds };

static bool run_aarch64_code(GBytes *input)
{
	return read_as(EM_AARCH64, input, aarch64_guess_frame);
}

static void add_aarch64_code_seeds(GPtrArray *seeds)
{
	add_code_seed(seeds, AARCH64_COMPILER SPECIMEN_FLAGS);
	add_code_seed(seeds, AARCH64_COMPILER "-fomit-frame-pointer " SPECIMEN_FLAGS);
}

const struct fuzz_target fuzz_aarch64_code = { "aarch64_code", run_aarch64_code,
					       add_aarch64_code_seeds };
