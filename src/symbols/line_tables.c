#include "symbols/line_tables.h"

#include <dwarf.h>
#include <glib.h>

#include "profile/bisect.h"

/*
 * libdw keeps some 40 bytes for each row that it has read, until its handle is closed. So after
 * this many rows we go on with a handle of our own, and replace that as often.
 */
#define ROWS_PER_HANDLE (1 << 19)
#define NO_FILE UINT32_MAX

/* It holds up to the next row's address. */
struct line_row {
	uint64_t address;
	uint32_t file;
	uint32_t line;
};

struct source_file {
	const char *path; /* as the unit has it */
	const char *tidy_path;
};

struct line_table {
	struct line_row *rows;
	size_t row_count;
	struct source_file *files;
	size_t file_count;
};

struct line_tables {
	Dwarf *dwarf;
	Dwarf *shared;
	Dwarf *own_handle;
	size_t rows_in_handle;
	GHashTable *by_unit;
	GHashTable *by_offset; /* partial units share the table of a whole one */
	GPtrArray *all;
	GStringChunk *paths;
};

static void free_table(void *pointer)
{
	struct line_table *table = pointer;
	g_free(table->rows);
	g_free(table->files);
	g_free(table);
}

struct line_tables *line_tables_new(Dwarf *dwarf, Dwarf *shared)
{
	struct line_tables *tables = g_new(struct line_tables, 1);
	*tables = (struct line_tables){ .dwarf = dwarf,
					.shared = shared,
					.by_unit = g_hash_table_new(NULL, NULL),
					.by_offset = g_hash_table_new(NULL, NULL),
					.all = g_ptr_array_new_with_free_func(free_table),
					.paths = g_string_chunk_new(1 << 14) };
	return tables;
}

void line_tables_free(struct line_tables *tables)
{
	dwarf_end(tables->own_handle);
	g_hash_table_unref(tables->by_unit);
	g_hash_table_unref(tables->by_offset);
	g_ptr_array_unref(tables->all);
	g_string_chunk_free(tables->paths);
	g_free(tables);
}

/* Returns a new table without rows. */
static struct line_table *copy_files(struct line_tables *tables, Dwarf_Die *unit)
{
	struct line_table *table = g_new0(struct line_table, 1);
	g_ptr_array_add(tables->all, table);
	Dwarf_Files *files;
	size_t count;
	if (dwarf_getsrcfiles(unit, &files, &count))
		return table;
	table->files = g_new0(struct source_file, count);
	table->file_count = count;
	for (size_t i = 0; i < count; i++) {
		const char *path = dwarf_filesrc(files, i, NULL, NULL);
		if (path)
			table->files[i].path = g_string_chunk_insert_const(tables->paths, path);
	}
	return table;
}

static struct line_row convert_row(Dwarf_Line *from)
{
	Dwarf_Addr address = 0;
	bool is_end = false;
	int line = 0;
	Dwarf_Files *files;
	size_t file;
	dwarf_lineaddr(from, &address);
	dwarf_lineendsequence(from, &is_end);
	if (is_end)
		return (struct line_row){ address, NO_FILE, 0 };
	dwarf_lineno(from, &line);
	return (struct line_row){ address, dwarf_line_file(from, &files, &file) ? NO_FILE : file,
				  MAX(line, 0) };
}

/* The last row for an address counts, and most rows differ only in what we do not use. */
static void copy_rows(struct line_tables *tables, Dwarf_Die *unit, struct line_table *table)
{
	Dwarf_Lines *lines;
	size_t count;
	if (dwarf_getsrclines(unit, &lines, &count))
		return;
	tables->rows_in_handle += count;
	struct line_row *rows = g_new(struct line_row, count);
	size_t kept = 0;
	for (size_t i = 0; i < count; i++) {
		struct line_row row = convert_row(dwarf_onesrcline(lines, i));
		kept -= kept && rows[kept - 1].address == row.address;
		if (!kept || rows[kept - 1].file != row.file || rows[kept - 1].line != row.line)
			rows[kept++] = row;
	}
	table->rows = g_renew(struct line_row, rows, kept);
	table->row_count = kept;
}

static struct line_table *read_table(struct line_tables *tables, Dwarf_Die *unit)
{
	if (tables->rows_in_handle > ROWS_PER_HANDLE) {
		dwarf_end(tables->own_handle);
		tables->own_handle =
			dwarf_begin_elf(dwarf_getelf(tables->dwarf), DWARF_C_READ, NULL);
		if (tables->own_handle && tables->shared)
			dwarf_setalt(tables->own_handle, tables->shared);
		tables->rows_in_handle = 0;
	}
	Dwarf_Die twin;
	if (tables->own_handle && dwarf_offdie(tables->own_handle, dwarf_dieoffset(unit), &twin) &&
	    twin.addr == unit->addr)
		unit = &twin;
	struct line_table *table = copy_files(tables, unit);
	copy_rows(tables, unit, table);
	return table;
}

/* Units in a shared or a .dwo file are asked only for their files. */
static struct line_table *find_table(struct line_tables *tables, Dwarf_Die *unit)
{
	Dwarf_Attribute attribute;
	Dwarf_Word offset;
	if (dwarf_cu_getdwarf(unit->cu) != tables->dwarf ||
	    dwarf_formudata(dwarf_attr(unit, DW_AT_stmt_list, &attribute), &offset))
		return copy_files(tables, unit);
	struct line_table *table = g_hash_table_lookup(tables->by_offset, GSIZE_TO_POINTER(offset));
	if (!table) {
		table = read_table(tables, unit);
		g_hash_table_insert(tables->by_offset, GSIZE_TO_POINTER(offset), table);
	}
	return table;
}

static struct line_table *table_of(struct line_tables *tables, Dwarf_Die *unit)
{
	struct line_table *table = g_hash_table_lookup(tables->by_unit, unit->cu);
	if (!table) {
		table = find_table(tables, unit);
		g_hash_table_insert(tables->by_unit, unit->cu, table);
	}
	return table;
}

/* One spelling for each file, however a unit reached it. Distributions' paths stay relative. */
static const char *tidy_path(struct line_tables *tables, Dwarf_Die *unit, const char *path)
{
	Dwarf_Attribute attribute;
	const char *folder =
		dwarf_formstring(dwarf_attr_integrate(unit, DW_AT_comp_dir, &attribute)) ?: "";
	bool is_whole = *path == '/' || g_str_has_prefix(path, folder);
	g_autofree char *joined = g_build_filename(is_whole ? "" : folder, path, NULL);
	g_autofree char *canonical = g_canonicalize_filename(joined, "/");
	return g_string_chunk_insert_const(tables->paths, canonical + (*joined != '/'));
}

const char *line_tables_file(struct line_tables *tables, Dwarf_Die *unit, uint64_t number)
{
	const struct line_table *table = table_of(tables, unit);
	if (number >= table->file_count)
		return NULL;
	struct source_file *file = &table->files[number];
	if (file->path && !file->tidy_path)
		file->tidy_path = tidy_path(tables, unit, file->path);
	return file->tidy_path;
}

const char *line_tables_find(struct line_tables *tables, Dwarf_Die *unit, uint64_t address,
			     uint32_t *line, uint64_t *same_until)
{
	const struct line_table *table = table_of(tables, unit);
	size_t passed = BISECT(i, table->row_count, table->rows[i].address <= address);
	if (passed < table->row_count)
		*same_until = MIN(*same_until, table->rows[passed].address);
	*line = passed ? table->rows[passed - 1].line : 0;
	return passed ? line_tables_file(tables, unit, table->rows[passed - 1].file) : NULL;
}
