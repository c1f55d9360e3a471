/* What OProfile's text layouts have in common. */
#pragma once

#include <stdio.h>

#include "compat/oprofile/tables.h"
#include "text/units.h"

/* Seven wide. */
struct number_text op_text_percent(int64_t count, int64_t total);

/* The processor, the events and what each class is, with `margin` before each line. */
void op_text_preamble(FILE *out, const struct op_tables *tables, const char *margin,
		      bool with_classes);

/* "tid:12", or "EVENT:COUNT" where nothing is kept apart. */
char *op_text_class_name(const struct op_tables *tables, size_t index);

/* Whether the class is the first of its event. */
bool op_text_starts_event(const struct op_tables *tables, size_t index);

/* Prints text from a profile, padded to `width`; what is longer gets one space. 0 is no padding. */
void op_text_cell(FILE *out, const char *text, int width);

const char *op_text_path(const char *path, bool is_long);
