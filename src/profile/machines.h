/* Kinds of processor, numbered as in ELF headers. A profile may come from any, and hold several. */
#pragma once

#include <elf.h>
#include <stdint.h>

/* The one that this Tally was built for. */
uint32_t machine_of_host(void);

/* As `uname -m` prints it. Empty for EM_NONE, and "other" for one that Tally does not know. */
const char *machine_name(uint32_t machine);

/* EM_NONE if the name is not known. */
uint32_t machine_from_name(const char *name);
