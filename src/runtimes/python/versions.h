/* The layouts of the versions of CPython that can be read. */
#pragma once

#include "injected/python/layout.h"

#define PYTHON_FIRST_MINOR 9
#define PYTHON_LAST_MINOR 15
/* From this version on, _PyRuntime starts with a table of offsets for debuggers. */
#define PYTHON_FIRST_MINOR_WITH_TABLE 13
#define PYTHON_TABLE_SIZE 1024

/* The version that the start of _PyRuntime states, or 0. */
unsigned python_table_minor(const uint8_t table[PYTHON_TABLE_SIZE]);

/* Fails for a version that is not known, or a table that makes no sense. */
bool python_layout_of(unsigned minor, const uint8_t table[PYTHON_TABLE_SIZE],
		      struct python_layout *layout);
