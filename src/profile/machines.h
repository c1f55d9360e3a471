/* Kinds of processor, numbered as in ELF headers. A profile may come from any, and hold several. */
#pragma once

#include <elf.h>

#include "profile/profile.h"

/* The one that this Tally was built for. */
uint32_t machine_of_host(void);

/* As `uname -m` prints it. Empty for EM_NONE, and "other" for one that Tally does not know. */
const char *machine_name(uint32_t machine);

/* Whether it has code for both x86-64 and AArch64, so that a name and an address are not enough. */
bool machines_are_mixed(const struct profile *profile);

/* What follows the name of a place in the image then, such as " (aarch64)". Empty if unknown. */
const char *machine_suffix(const struct image *image);

/* A machine's name, or what an import says. Empty if that is unknown, or there were several. */
const char *machine_of_run(const struct profile *profile, uint32_t run);
