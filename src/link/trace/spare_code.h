/* Room for a few instructions, in the padding between the end of an image's code and of its page.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/*
 * Finds `size` zeros, so what is written there stays taken until it is cleared. Unless `near` is 0,
 * they are within CODE_REACH of that. 0 if there are none.
 */
uint64_t spare_code_find(pid_t pid, size_t size, uint64_t near);

bool spare_code_is_near(uint64_t place, uint64_t near);
