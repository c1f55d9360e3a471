#include "text/status_line.h"

#include <glib.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
#define MAKE_ROOM_BELOW "\033D\033M" /* down, scrolling if need be, and up again */
#define SCROLL_ROWS_UP_TO "\033[1;%dr"
#define SCROLL_ALL_ROWS "\033[r"
#define GO_TO_ROW "\033[%dH"
#define CLEAR_REST "\033[K"

bool status_line_is_possible(void)
{
	return isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb");
}

/* The screen is another's while we are in the background, or while an editor or a prompt runs. */
static bool is_welcome(const struct status_line *line)
{
	pid_t foreground = tcgetpgrp(STDERR_FILENO);
	struct termios modes;
	return (foreground <= 0 || foreground == getpgrp()) && !tcgetattr(STDERR_FILENO, &modes) &&
	       (!line->is_shared || modes.c_lflag & ICANON);
}

void status_line_show(struct status_line *line, const char *text)
{
	struct winsize size = { 0 };
	ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
	int row = line->is_shared && size.ws_row > 2 ? size.ws_row : 0;
	bool may_show = is_welcome(line);
	if (!may_show || row != line->reserved_row)
		status_line_hide(line);
	if (!may_show)
		return;

	long length = g_utf8_strlen(text, -1);
	g_autofree char *fitted =
		g_utf8_substring(text, 0, size.ws_col ? MIN(length, size.ws_col - 1) : length);
	/* Keeping the last row out of the scrolling region leaves the command's output untouched.
	 */
	if (row)
		fprintf(stderr,
			"%s" SAVE_CURSOR SCROLL_ROWS_UP_TO GO_TO_ROW
			"\r%s" CLEAR_REST RESTORE_CURSOR,
			line->is_shown ? "" : MAKE_ROOM_BELOW, row - 1, row, fitted);
	else
		fprintf(stderr, "\r%s" CLEAR_REST, fitted);
	line->is_shown = true;
	line->reserved_row = row;
}

void status_line_hide(struct status_line *line)
{
	if (line->is_shown && line->reserved_row)
		fprintf(stderr, SAVE_CURSOR SCROLL_ALL_ROWS GO_TO_ROW CLEAR_REST RESTORE_CURSOR,
			line->reserved_row);
	else if (line->is_shown)
		fputs("\r" CLEAR_REST, stderr);
	line->is_shown = false;
}
