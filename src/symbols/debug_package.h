/*
 * Split DWARF that is packed into a .dwp file. Debian 12's libdw knows only loose .dwo files, so a
 * unit's parts are cut out of the package, and libdw is led to a .dwo file in memory made of them.
 */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/image_file.h"

struct debug_package;

/* NULL if `file` is no package. It need not stay open. */
struct debug_package *debug_package_new(const struct image_file *file);
void debug_package_free(struct debug_package *package);

/* If the package has the entries of `skeleton`, makes dwarf_cu_info() give those. */
void debug_package_link(const struct debug_package *package, Dwarf_Die *skeleton);
