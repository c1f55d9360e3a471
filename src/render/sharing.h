/* Prints the summary of query/sharing_summary.h. */
#pragma once

#include "query/sharing_summary.h"
#include "text/json.h"
#include "text/terminal.h"

void sharing_summary_print(const struct sharing_summary *summary, const struct terminal *terminal);

json_t *sharing_summary_json(const struct sharing_summary *summary);
