/* Decodes the tables that lead from a place in bytecode to its line. They may hold any bytes. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct python_line {
	uint32_t end;  /* of its bytecode, which starts where that of the one before ends */
	uint32_t line; /* 0 if it has none */
};

/* Returns struct python_line, for Python 3.minor. */
GArray *python_lines_decode(unsigned minor, int32_t first_line, const uint8_t *table, size_t size);

/* 0 if there is none. */
uint32_t python_lines_find(const GArray *lines, uint32_t offset);
