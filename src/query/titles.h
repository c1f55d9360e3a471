/*
 * What a process is called: its command line, or the title that it wrote over that. A compiler's
 * command has hundreds of characters, and its middle matters most, so titles are shortened by
 * words.
 */
#pragma once

#include "profile/profile.h"

/* For a place whose width is not known. */
#define TITLE_USUAL_WIDTH 100

/* The whole title, or else the process's name. The text is the profile's. */
const char *title_of_process(struct profile *profile, uint32_t id);

/*
 * Each of `count` titles in about `width` characters, with the words that tell it from the others.
 * Free the list with g_strfreev().
 */
char **titles_shorten(const char *const *titles, size_t count, size_t width);

/* What stays the same from run to run: the title without the names of temporary files. */
char *title_without_temporaries(const char *title);

/* What stays the same in another folder and with other options: program and source files. */
char *title_gist(const char *title);
