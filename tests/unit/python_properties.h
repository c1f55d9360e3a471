/* What must hold for any input to the readers of Python. Each aborts if it does not. */
#pragma once

#include "python_specimen.h"

/* Returns whether the table has a line. */
bool python_check_lines(unsigned minor, int32_t first_line, const uint8_t *table, size_t size);

/* Reads a stack, its code and the threads' names. Returns whether it found some of each. */
bool python_check_memory(unsigned kind, GByteArray *bytes);

/* Each byte is a native or a Python frame. Returns whether the two kinds got mixed. */
bool python_check_merge(unsigned kind, bool are_whole, const uint8_t *frames, size_t count);

/* Folds a profile. No cost may be lost, or move to another thread or script. */
void python_check_fold(struct profile *profile);
