/* What must hold for any name, for the unit test and the fuzzer. Each aborts if it does not. */
#pragma once

#include <stddef.h>

void name_check(const char *name);

/* `names` ends in NULL. */
void names_check_apart(char *const *names, size_t width);
