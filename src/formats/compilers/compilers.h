/* Writes a count as input for a compiler, a linker or BOLT. See docs/faster-binaries.md. */
#pragma once

#include <stdio.h>

#include "formats/compilers/executed_code.h"

#define SYMBOL_ORDER_HEADING "# Symbols in order, from Tally"

struct compiler_request {
	char **images; /* globs; NULL for the user's own */
	const struct debug_search *search;
};

/* What is amiss but not fatal is added to the profile's warnings. */
typedef bool compiler_writer(struct query *query, const struct compiler_request *request, FILE *out,
			     GError **error);

compiler_writer llvm_profile_export, bolt_export, symbol_order_export;

/* For those. Sets the query's metric, and lists the ids of the chosen images, costliest first. */
GArray *compilers_choose_images(struct query *query, const struct compiler_request *request,
				GError **error);

/* The costliest of them, with a warning if there are others. */
struct executed_code *compilers_read_one(struct query *query,
					 const struct compiler_request *request,
					 struct binaries *binaries, GError **error);
