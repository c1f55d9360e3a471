/*
 * The vDSO has symbols only for what it exports. Its other functions are named after the exported
 * ones that reach them: a body that one merely jumps to has its very name, and a helper is
 * "clock_gettime/gettimeofday.inner".
 */
#pragma once

#include "symbols/symbol_table.h"

typedef void vdso_function_visitor(void *context, const char *name, uint64_t start, uint64_t end);

/* `exports` are the file's own symbols. The visitor may add to them. */
void vdso_functions_visit(const struct image_file *file, const struct symbol_table *exports,
			  vdso_function_visitor *visit, void *context);
