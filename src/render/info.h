/* Describes a profile: its runs, metrics, processes, images and marks. */
#pragma once

#include "profile/profile.h"
#include "text/json.h"
#include "text/terminal.h"

json_t *info_describe(struct profile *profile);

/* Prints that description for people. Lists end after `max_rows`, unless that is 0. */
void info_print(const json_t *info, size_t max_rows, const struct terminal *terminal);
