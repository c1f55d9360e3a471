/* Kinds of processor, numbered as in ELF headers. A profile may come from any, and hold several. */
#pragma once

#include <elf.h>

#include "profile/profile.h"

/* The one that this Tally was built for. */
uint32_t machine_of_host(void);

/* As `uname -m` prints it. Empty for EM_NONE, and "other" for one that Tally does not know. */
const char *machine_name(uint32_t machine);

/* Such a name, or what an import says. Empty if that is unknown, or there were several. */
const char *machine_of_run(const struct profile *profile, uint32_t run);
