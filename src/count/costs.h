/* Works out, from how often each exit was taken, what every instruction, call and jump cost. */
#pragma once

#include "count/book.h"

struct costs;
struct costs *costs_new(struct recording *recording, const struct count_settings *settings,
			bool by_context);
void costs_free(struct costs *costs);

/* Enters a thread's readings into the profile. `thread` is its row. */
void costs_add(struct costs *costs, struct known_book *book, const GArray *readings,
	       uint32_t thread);
