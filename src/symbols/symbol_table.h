/* The function symbols of one ELF file, by address. Once built, any thread may search it. */
#pragma once

#include "symbols/image_file.h"

struct symbol {
	const char *name;		  /* as in the file */
	const struct symbol_table *table; /* that holds it */
	uint64_t start;
	uint64_t end;
	bool is_sized;	 /* if not, it is a label that may reach as far as `end` */
	bool is_made_up; /* see vdso_functions.h; a debug file knows better */
};

struct symbol_table;

/* Never fails: a file that is malformed or has changed gives an empty table. */
struct symbol_table *symbol_table_new(const struct image_file *file);
void symbol_table_free(struct symbol_table *table);

/* Of several names for one function, finds the one that programs call it by. */
bool symbol_table_find(const struct symbol_table *table, uint64_t address, struct symbol *symbol);

struct symbol_name {
	const char *text; /* as in the file */
	bool is_weak;
	bool is_obsolete; /* kept only for programs that were linked long ago */
};

/* Gives the names of a function that has several, for `index` from 0 until it fails. */
bool symbol_table_name_at(const struct symbol_table *table, uint64_t start, size_t index,
			  struct symbol_name *name);

/* demangle(), which also knows which of the file's symbols are Ada's. */
char *symbol_table_demangle(const struct symbol_table *table, const char *symbol);

typedef void symbol_visitor(void *context, const char *name, const GElf_Sym *symbol,
			    bool is_dynamic);

/* Visits every symbol of a file as it stands, without building a table. */
void symbol_table_visit(const struct image_file *file, symbol_visitor *visit, void *context);

/* Appends where each symbol starts, to ranges of ranges.h. */
void symbol_table_list(const struct symbol_table *table, GArray *ranges);

/* Where the first symbol after `address` starts, if that is before `end`. */
uint64_t symbol_table_limit(const struct symbol_table *table, uint64_t address, uint64_t end);
