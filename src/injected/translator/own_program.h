/* Stands in for /proc/self/exe, and knows the names of the process's own files there. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

void own_program_start(int fd);
const char *own_program_path(void);

/* Whether the program's pointer leads to one of that link's names. */
bool own_program_is_link(uint64_t path);

/* The same for /proc/self/mem. */
bool own_program_is_memory(uint64_t path);
