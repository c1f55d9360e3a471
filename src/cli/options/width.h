/* --width and --full-names: how wide the text of the reading commands is. */
#pragma once

#include "text/terminal.h"

void width_add_options(GOptionContext *options);

/* Standard output, as wide as the options say, or else as its terminal, or else 160 columns. */
struct terminal width_terminal(void);

/* The option that was given, with a space before it, for a command to suggest. */
char *width_repeat(void);
