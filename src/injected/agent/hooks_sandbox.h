#pragma once

#include <stdbool.h>

/* If the system call adds a seccomp filter, makes it as syscall() would and returns true. */
bool hooks_sandbox_add_filter(long number, const long arguments[6], long *result);
