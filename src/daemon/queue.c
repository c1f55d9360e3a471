#include "daemon/queue.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "daemon/log.h"
#include "formats/folder.h"

/* A line for each file. All are equally long, so the size gives their number. */
#define DROPPED_LIST QUEUE_WAITING "/dropped"
#define DROPPED_LINE_LENGTH sizeof("20260301T143000.000000Z" FOLDER_SUFFIX)

/* Behind a symbolic link, the files would be someone else's. */
static bool is_folder(const char *path)
{
	struct stat status;
	return !lstat(path, &status) && S_ISDIR(status.st_mode);
}

static bool make_folder(const struct store *store, const char *folder)
{
	g_autofree char *path = g_build_filename(store->path, folder, NULL);
	return !mkdir(path, 0700) || (errno == EEXIST && is_folder(path));
}

static void note_dropped(const struct store *store, const char *name)
{
	int fd = openat(store->fd, DROPPED_LIST, O_WRONLY | O_APPEND | O_CREAT | STORE_OPEN_FLAGS,
			0600);
	if (fd < 0)
		return;
	dprintf(fd, "%s\n", name);
	close(fd);
}

size_t queue_count_dropped(const struct store *store)
{
	struct stat status;
	return fstatat(store->fd, DROPPED_LIST, &status, AT_SYMLINK_NOFOLLOW)
		       ? 0
		       : status.st_size / DROPPED_LINE_LENGTH;
}

bool queue_add(const struct store *store, const char *name, GError **error)
{
	g_autofree char *entry = g_build_filename(QUEUE_WAITING, name, NULL);
	return (make_folder(store, QUEUE_WAITING) &&
		!linkat(store->fd, name, store->fd, entry, 0)) ||
	       error_set(error, errno, "cannot make the hard link %s/%s: %s", store->path, entry,
			 g_strerror(errno));
}

GPtrArray *queue_list(const struct store *store, const char *folder)
{
	g_autofree char *path = g_build_filename(store->path, folder, NULL);
	return is_folder(path) ? store_list(path) : g_ptr_array_new();
}

bool queue_remove(const struct store *store, const char *name, bool is_refused, GError **error)
{
	g_autofree char *entry = g_build_filename(QUEUE_WAITING, name, NULL);
	g_autofree char *aside = g_build_filename(QUEUE_REFUSED, name, NULL);
	/* Unlike a rename, this replaces nothing. */
	bool may_go = !is_refused ||
		      (make_folder(store, QUEUE_REFUSED) &&
		       (!linkat(store->fd, entry, store->fd, aside, 0) || errno == EEXIST));
	return (may_go && !unlinkat(store->fd, entry, 0)) || errno == ENOENT ||
	       error_set(error, errno, "cannot take %s off the queue: %s", name, g_strerror(errno));
}

static size_t sweep(const struct store *store, const char *folder, bool is_noted)
{
	g_autoptr(GPtrArray) paths = queue_list(store, folder);
	size_t count = 0;
	for (size_t i = 0; i < paths->len; i++) {
		const char *path = paths->pdata[i];
		g_autofree char *name = g_path_get_basename(path);
		struct stat status;
		/* In a copy of the folder, the two names may have become two files. */
		if (!faccessat(store->fd, name, F_OK, 0) || lstat(path, &status) ||
		    status.st_nlink > 1 || unlink(path))
			continue;
		/* Only now, since on a full disk this takes the room that the file had. */
		if (is_noted && make_folder(store, QUEUE_WAITING))
			note_dropped(store, name);
		g_autofree char *line = g_strdup_printf("%s is gone, and was never pushed", name);
		log_line(store, line);
		count++;
	}
	return count;
}

void queue_sweep(const struct store *store)
{
	sweep(store, QUEUE_WAITING, true);
	sweep(store, QUEUE_REFUSED, true);
}

size_t queue_reset(const struct store *store)
{
	g_autofree char *waiting = g_build_filename(store->path, QUEUE_WAITING, NULL);
	g_autofree char *list = g_build_filename(store->path, DROPPED_LIST, NULL);
	if (is_folder(waiting))
		unlink(list);
	return sweep(store, QUEUE_WAITING, false) + sweep(store, QUEUE_REFUSED, false);
}
