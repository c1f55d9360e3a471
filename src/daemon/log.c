#include "daemon/log.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "text/text.h"
#include "text/wall_clock.h"

#define OLD_NAME LOG_NAME ".old"
#define MAX_SIZE (1 << 20)
#define LINE_START "^\\d{4}-\\d\\d-\\d\\d \\d\\d:\\d\\d:\\d\\d\\.\\d{3} "

/* A log is known by how it starts. A new one stays empty on a full disk. */
static bool is_free_or_log(const struct store *store, const char *name)
{
	int fd = openat(store->fd, name, O_RDONLY | STORE_OPEN_FLAGS);
	if (fd < 0)
		return errno == ENOENT;
	char start[32] = "";
	ssize_t size = pread(fd, start, sizeof(start) - 1, 0);
	close(fd);
	return size > 0 ? g_regex_match_simple(LINE_START, start, G_REGEX_RAW, 0)
			: !size && g_str_equal(name, LOG_NAME);
}

bool log_is_usable(const struct store *store)
{
	return is_free_or_log(store, LOG_NAME);
}

static void rotate_if_full(const struct store *store)
{
	struct stat status;
	if (fstatat(store->fd, LOG_NAME, &status, 0) || status.st_size <= MAX_SIZE)
		return;
	if (is_free_or_log(store, OLD_NAME))
		renameat(store->fd, LOG_NAME, store->fd, OLD_NAME);
	else
		unlinkat(store->fd, LOG_NAME, 0);
}

void log_line(const struct store *store, const char *line)
{
	if (!log_is_usable(store))
		return;
	rotate_if_full(store);
	int fd =
		openat(store->fd, LOG_NAME, O_WRONLY | O_APPEND | O_CREAT | STORE_OPEN_FLAGS, 0600);
	if (fd < 0)
		return;
	g_autofree char *now = wall_clock_format(g_get_real_time(), true);
	g_autofree char *printable = text_printable(line);
	dprintf(fd, "%s %s\n", now, printable);
	close(fd);
}
