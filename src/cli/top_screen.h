/* The terminal side of `tally top`: what is shown of a query, and what the keys do. */
#pragma once

#include "query/rows.h"

struct top_screen;

/* Takes over the terminal until it is freed. */
struct top_screen *top_screen_new(GError **error);
void top_screen_free(struct top_screen *screen);
AUTO_DEFINE(top_screen)

/* Takes a copy of what it shows. `window` is the time that the query covers, in nanoseconds. */
void top_screen_show(struct top_screen *screen, struct query *query, int64_t window);

enum top_wish {
	TOP_NOTHING,
	TOP_OTHER_VIEW, /* call top_screen_show() again */
	TOP_QUIT,
};

/* Acts on the keys that were typed, and on a change of size. Never waits. */
enum top_wish top_screen_take_keys(struct top_screen *screen);

bool top_screen_is_paused(const struct top_screen *screen);
