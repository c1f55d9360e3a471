/* Has Node and Java name the code that they generate. */
#pragma once

#include <glib.h>

struct runtime_flags {
	char **command;	     /* with the flags; NULL if none are needed */
	char *announcement;  /* for the user */
	const char *runtime; /* how the names of its programs start */
	gboolean keeps_map;  /* the user has asked for it too */
};

/* The flags come before the user's own, which can thus override them. */
void runtime_flags_init(struct runtime_flags *flags, char **command);
void runtime_flags_deinit(struct runtime_flags *flags);
