/*
 * Which kernel addresses a profile may hold. The kernel's own code is stored at the addresses of
 * vmlinux, with the random offset taken out. Modules, BPF programs and trampolines do not move with
 * that offset, so taking it out of theirs would reveal it: they are stored as 0, with their names.
 *
 * Where an AArch64 kernel was linked depends on its version and configuration, and only its vmlinux
 * tells. Without one, its text is stored as if it began at KERNEL_LINKED_TEXT_START.
 */
#pragma once

#include "profile/profile.h"
#include "symbols/image_file.h"

/* Whether an address lies in the kernel's half of memory, and is not the same on every machine. */
bool kernel_address_is_secret(uint64_t address);

/* Where the text begins in a vmlinux, which may be NULL. */
uint64_t kernel_linked_text_start(const struct image_file *vmlinux);

/* What may be stored for an address in the running kernel. `slide` is kernel_find_slide()'s. */
uint64_t kernel_address_to_store(uint64_t address, uint64_t slide, uint64_t text_start);

/*
 * Removes kernel addresses from locations and from names such as "[kernel]+0xffffffff9a000010".
 * With `spares_recorded`, those of the kernel's own code that Tally recorded stay.
 */
void kernel_addresses_hide(struct profile *profile, bool spares_recorded);
