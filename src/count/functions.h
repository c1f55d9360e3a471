/* Tells the translator where a file's functions start and end, and which of them are watched. */
#pragma once

#include "injected/translator/layout.h"
#include "recording/recording.h"

struct watch {
	const char *option; /* for messages */
	const char *glob;
	enum function_flags flag;
	bool has_matched;
};

/* Returns struct function_entry, in order. `watches` holds struct watch. */
GArray *functions_list(struct recording *recording, struct module *module, GArray *watches,
		       bool keeps_stubs, bool needs_roles);

void functions_warn_of_unmatched(struct recording *recording, const char *program,
				 const GArray *watches);
