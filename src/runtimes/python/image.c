#include "runtimes/python/image.h"

#include <string.h>

#include "runtimes/python/machine_code.h"
#include "runtimes/python/versions.h"
#include "symbols/ranges.h"
#include "symbols/symbol_table.h"

#define MIN_FILE_SIZE (1 << 20)
#define MAX_SEARCHED_SIZE (256 << 20)
/* The name of a version's compiled files, as in "cpython-311". */
#define CACHE_TAG "cpython-3"
#define MAX_TABLE_DISTANCE 256

struct symbols {
	struct python_range runtime;
	struct python_range evaluator;
	struct python_range frees[2];
	bool is_ancient;
	bool has_main;
	GArray *globals; /* ranges of functions, whose value says whether they are Python's */
};

bool python_image_may_be(const struct stat *status)
{
	return status->st_size >= MIN_FILE_SIZE;
}

static const Elf_Data *section_data(Elf *elf, const char *name)
{
	GElf_Shdr header;
	Elf_Scn *section = image_file_section(elf, name, &header);
	const Elf_Data *data =
		section && header.sh_size <= MAX_SEARCHED_SIZE ? elf_rawdata(section, NULL) : NULL;
	return data && data->d_buf ? data : NULL;
}

static bool mentions(Elf *elf, const char *section, const char *text)
{
	const Elf_Data *data = section_data(elf, section);
	return data && memmem(data->d_buf, data->d_size, text, strlen(text) + 1);
}

static void take_symbol(void *context, const char *name, const GElf_Sym *symbol, bool is_dynamic)
{
	struct symbols *found = context;
	if (symbol->st_shndx == SHN_UNDEF)
		return;
	struct python_range range = { symbol->st_value, symbol->st_value + symbol->st_size };
	bool is_pythons = g_str_has_prefix(name + (*name == '_'), "Py");
	if (GELF_ST_TYPE(symbol->st_info) == STT_FUNC && !g_str_has_prefix(name, "PyInit_") &&
	    (is_pythons || GELF_ST_BIND(symbol->st_info) != STB_LOCAL))
		ranges_add(found->globals, range.start, range.end, is_pythons);
	if (!is_pythons)
		return;
	if (g_str_equal(name, "_PyRuntime"))
		found->runtime = range;
	else if (g_str_equal(name, "_PyEval_EvalFrameDefault"))
		found->evaluator = range;
	else if (g_str_equal(name, "PyMem_Free"))
		found->frees[0] = range;
	else if (g_str_equal(name, "PyObject_Free"))
		found->frees[1] = range;
	found->is_ancient |= g_str_equal(name, "PyEval_EvalFrameEx");
	found->has_main |= g_str_equal(name, "Py_BytesMain");
}

/* 0 if it is not found. */
static unsigned find_minor(Elf *elf)
{
	const Elf_Data *data = section_data(elf, ".rodata");
	if (!data)
		return 0;
	const char *end = (const char *)data->d_buf + data->d_size;
	for (const char *at = data->d_buf;
	     (at = memmem(at, end - at, CACHE_TAG, strlen(CACHE_TAG)));) {
		unsigned minor = 0;
		for (at += strlen(CACHE_TAG); at < end && g_ascii_isdigit(*at) && minor < 100; at++)
			minor = minor * 10 + (*at - '0');
		if (minor && at < end && !*at)
			return minor;
	}
	return 0;
}

/*
 * All of Python's global functions have its prefix, and a linker keeps the code of each source file
 * together. So what lies between two of them is Python's too.
 */
static void find_own_code(struct python_image *image, const struct image_file *file,
			  const struct symbols *found)
{
	image->own_code = ranges_new();
	if (found->has_main || file->soname || !found->evaluator.start) {
		ranges_add(image->own_code, 0, UINT64_MAX, 0);
		return;
	}
	ranges_sort(found->globals);
	for (size_t i = 0; i < found->globals->len; i++) {
		const struct range *function = ranges_at(found->globals, i);
		if (function->value && i && function[-1].value)
			ranges_at(image->own_code, image->own_code->len - 1)->end = function->end;
		else if (function->value)
			ranges_add(image->own_code, function->start, function->end, 0);
	}
}

static void find_allocators(struct python_runtime *runtime, const struct image_file *file,
			    const struct symbols *found)
{
	uint64_t *tables = runtime->allocators;
	for (size_t i = 0; i < G_N_ELEMENTS(found->frees); i++)
		tables[i] = python_find_allocator(
			file, found->frees[i], runtime->layout.minor >= 12 ? runtime->address : 0);
	uint64_t distance = MAX(tables[0], tables[1]) - MIN(tables[0], tables[1]);
	if (!distance || distance > MAX_TABLE_DISTANCE)
		tables[0] = tables[1] = 0;
}

/* Returns the obstacle, or NULL. */
static char *describe(struct python_runtime *runtime, const struct image_file *file, Elf *elf,
		      const struct symbols *found)
{
	uint8_t table[PYTHON_TABLE_SIZE] = { 0 };
	image_file_read(file, runtime->address, table, sizeof(table));
	unsigned minor = python_table_minor(table) ?: find_minor(elf);
	if (!runtime->address || !python_layout_of(minor, table, &runtime->layout)) {
		g_autofree char *version =
			minor ? g_strdup_printf("this build of Python 3.%u", minor)
			      : g_strdup("this version of Python");
		return g_strdup_printf(
			"Tally cannot read %s, so its stacks have only native frames; it knows the releases 3.%d to 3.%d",
			version, PYTHON_FIRST_MINOR, PYTHON_LAST_MINOR);
	}
	runtime->evaluator[0] = found->evaluator;
	if (!runtime->layout.frame_owner && !found->evaluator.start)
		return g_strdup(
			"it holds a Python before 3.11 without any symbols, so its stacks have only native frames; do not strip it");
	if (!runtime->layout.frame_owner)
		runtime->evaluator[1] = python_find_cold_part(file, found->evaluator);
	find_allocators(runtime, file, found);
	return NULL;
}

bool python_image_is_likely(const struct image_file *file)
{
	if (!file->is_native)
		return false;
	SCOPED(image_file_use) use = image_file_use(file);
	g_autoptr(Elf) elf = image_file_elf(file);
	GElf_Shdr header;
	return image_file_section(elf, ".PyRuntime", &header) ||
	       mentions(elf, ".dynstr", "PyEval_EvalFrameEx");
}

struct python_image *python_image_new(const struct image_file *file)
{
	if (!python_image_is_likely(file))
		return NULL;
	SCOPED(image_file_use) use = image_file_use(file);
	g_autoptr(Elf) elf = image_file_elf(file);
	GElf_Shdr header;
	bool has_section = image_file_section(elf, ".PyRuntime", &header);
	g_autoptr(GArray) globals = ranges_new();
	struct symbols found = { .globals = globals };
	symbol_table_visit(file, take_symbol, &found);
	if (!has_section && !found.is_ancient)
		return NULL;

	AUTO(python_image) image = g_new0(struct python_image, 1);
	image->runtime.address = found.runtime.start ?: has_section ? header.sh_addr : 0;
	image->obstacle = describe(&image->runtime, file, elf, &found);
	find_own_code(image, file, &found);
	for (size_t i = file->segment_count; i--;) {
		if (file->segments[i].executable)
			image->code = file->segments[i];
	}
	return image_file_is_intact(file) ? g_steal_pointer(&image) : NULL;
}

void python_image_free(struct python_image *image)
{
	g_free(image->obstacle);
	g_array_unref(image->own_code);
	g_free(image);
}

struct python_runtime python_image_at(const struct python_image *image, uint64_t address,
				      uint64_t offset)
{
	uint64_t bias = address - offset + image->code.offset - image->code.address;
	struct python_runtime runtime = image->runtime;
	runtime.address += bias;
	runtime.code.start = image->code.address + bias;
	runtime.code.end = runtime.code.start + image->code.size;
	for (size_t i = 0; i < PYTHON_EVALUATOR_PARTS; i++) {
		runtime.evaluator[i].start += bias;
		runtime.evaluator[i].end += bias;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(runtime.allocators); i++)
		runtime.allocators[i] += runtime.allocators[i] ? bias : 0;
	return runtime;
}
