/* Go before 1.18 has no table that we read, so runtime.goexit is known by its code. */
#pragma once

#include "symbols/image_file.h"

/* Whether this is the return address that Go plants at the bottom of every goroutine's stack. */
bool go_exit_is_at(const struct image_file *file, uint64_t address);
