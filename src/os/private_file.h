/* Profiles are for their owner alone, and under sudo that is the user who called it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define PRIVATE_FILE_MODE 0600

/* Under sudo, gives a file or folder of root's to the caller. Otherwise does nothing. */
void private_file_hand_over(int fd);

/* Narrows the mode of a regular file that has one name, and hands it over. */
void private_file_protect(int fd);

/* Opens a profile for writing, with O_TRUNC or O_APPEND in `flags`, and protects it. */
int private_file_open(const char *path, int flags);

/* As `mkdir -p`. Those that it makes are handed over. */
bool private_file_make_folders(const char *path, mode_t mode);
