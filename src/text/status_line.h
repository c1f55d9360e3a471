/* One line on a terminal that shows how a recording is going, out of the way of the command. */
#pragma once

#include <stdbool.h>

struct status_line {
	bool is_shared; /* a command writes to the terminal too */
	bool is_shown;
	int reserved_row; /* the row that is kept from scrolling, or 0 */
};

/* Whether stderr is a terminal that can show it. */
bool status_line_is_possible(void);

void status_line_show(struct status_line *line, const char *text);
void status_line_hide(struct status_line *line);
