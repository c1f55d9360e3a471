/*
 * Which kernel addresses a profile may hold. The kernel's own code is stored at the addresses of
 * vmlinux, with the random offset taken out. Modules, BPF programs and trampolines do not move with
 * that offset, so taking it out of theirs would reveal it: they are stored as 0, with their names.
 */
#pragma once

#include "profile/profile.h"

/* Whether an address lies in the kernel's half of memory, and is not the same on every machine. */
bool kernel_address_is_secret(uint64_t address);

/* What may be stored for an address in the running kernel. */
uint64_t kernel_address_to_store(uint64_t address, uint64_t slide);

/*
 * Removes kernel addresses from locations and from names such as "[kernel]+0xffffffff9a000010".
 * With `spares_recorded`, those of the kernel's own code that Tally recorded stay.
 */
void kernel_addresses_hide(struct profile *profile, bool spares_recorded);
