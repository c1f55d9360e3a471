/* A profile's text may hold any bytes. These make it fit to show, and keep distinct names apart. */
#pragma once

/* A copy that is valid UTF-8: any other byte becomes \xNN. For formats that escape the rest. */
char *text_valid(const char *text);

/* The same, with control characters as \xNN too. For terminals and formats made of lines. */
char *text_printable(const char *text);
