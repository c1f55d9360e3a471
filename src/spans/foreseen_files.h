/*
 * Guesses which files a command will run code from, so that they can be prepared before their first
 * instruction: the programs that its words name, or the words of the scripts among those, and the
 * libraries that all these need. Whatever this misses is found a moment after it is mapped.
 */
#pragma once

#include <glib.h>

/* Of struct image_file. The command's own program comes first, if it is an ELF file. */
GPtrArray *foreseen_files_list(char **command);
