/* The files of web/, which are part of the program. */
#pragma once

struct web_file {
	const char *name;
	const char *text;
};

/* Ends with a row of zeros. */
extern const struct web_file web_files[];

/* NULL if there is none of that name. */
const char *web_files_find(const char *name);
