/* CSV output, from the same rows as JSON, so that the two formats cannot disagree. */
#pragma once

#include "text/json.h"

/* `columns` names members of the rows, and ends in NULL. */
void csv_print_heading(FILE *out, char *const *columns);
void csv_print_row(FILE *out, char *const *columns, const json_t *row);
