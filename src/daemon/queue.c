#include "daemon/queue.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "formats/folder.h"

static bool make_folder(const struct store *store, const char *folder)
{
	return !mkdirat(store->fd, folder, 0700) || errno == EEXIST;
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
	return folder_list_dated(path);
}

bool queue_remove(const struct store *store, const char *name, bool is_refused, GError **error)
{
	g_autofree char *entry = g_build_filename(QUEUE_WAITING, name, NULL);
	g_autofree char *aside = g_build_filename(QUEUE_REFUSED, name, NULL);
	bool is_removed = is_refused ? make_folder(store, QUEUE_REFUSED) &&
					       !renameat(store->fd, entry, store->fd, aside)
				     : !unlinkat(store->fd, entry, 0);
	return is_removed || errno == ENOENT ||
	       error_set(error, errno, "cannot take %s off the queue: %s", name, g_strerror(errno));
}

static void sweep(const struct store *store, const char *folder)
{
	g_autoptr(GPtrArray) paths = queue_list(store, folder);
	for (size_t i = 0; i < paths->len; i++) {
		const char *path = paths->pdata[i];
		g_autofree char *name = g_path_get_basename(path);
		struct stat status;
		/* In a copy of the folder, the two names may have become two files. */
		if (!faccessat(store->fd, name, F_OK, 0) || lstat(path, &status) ||
		    status.st_nlink > 1 || unlink(path))
			continue;
		g_autofree char *line = g_strdup_printf("%s is gone, and was never pushed", name);
		store_log(store, line);
	}
}

void queue_sweep(const struct store *store)
{
	sweep(store, QUEUE_WAITING);
	sweep(store, QUEUE_REFUSED);
}
