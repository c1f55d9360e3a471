#include "os/replaceable.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Enough for all pages of an SQLite export's schema. */
#define HEAD_SIZE (256 << 10)

static GBytes *read_head(const char *path)
{
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return NULL;
	g_autofree char *head = g_malloc0(HEAD_SIZE + 1);
	ssize_t size = read(fd, head, HEAD_SIZE);
	int cause = errno;
	close(fd);
	errno = cause;
	return size < 0 ? NULL : g_bytes_new_take(g_steal_pointer(&head), size);
}

bool replaceable_check(const char *path, const struct replaceable *rule, GError **error)
{
	struct stat status;
	if (stat(path, &status) || !S_ISREG(status.st_mode) || !status.st_size)
		return true;
	g_autoptr(GBytes) head = read_head(path);
	if (!head)
		return errno == ENOENT ||
		       error_set(
			       error, errno,
			       "cannot replace %s, which cannot be read: %s; remove it, or choose another file with %s",
			       path, g_strerror(errno), rule->option);
	return rule->test(head, rule->context) ||
	       error_set(
		       error, EEXIST,
		       "cannot replace %s: it is not %s; remove it, or choose another file with %s",
		       path, rule->kind, rule->option);
}

FILE *replaceable_open(const char *path, const struct replaceable *rule, GError **error)
{
	bool is_stream = replaceable_is_stream(path);
	if (!is_stream && !replaceable_check(path, rule, error))
		return NULL;
	FILE *file = fopen(path, is_stream ? "ae" : "we");
	if (!file)
		error_set(error, errno, "cannot write %s: %s", path, g_strerror(errno));
	return file;
}

/* A full disk may have left less than the whole magic number. */

bool replaceable_is_stream(const char *path)
{
	struct stat status;
	if (stat(path, &status))
		return false;
	g_autofree char *folder = g_path_get_dirname(path);
	g_autofree char *real = realpath(folder, NULL);
	return !S_ISREG(status.st_mode) ||
	       (real && (g_str_equal(real, "/dev") || g_str_has_prefix(real, "/proc/")));
}
