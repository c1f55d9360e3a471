#include "daemon/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "daemon/log.h"
#include "daemon/queue.h"
#include "formats/folder.h"
#include "os/clock.h"
#include "recording/output_file.h"

pid_t store_find_owner(int folder)
{
	int fd = openat(folder, FOLDER_LOCK, O_RDONLY | STORE_OPEN_FLAGS);
	struct flock lock = { .l_type = F_WRLCK };
	bool is_held = fd >= 0 && !fcntl(fd, F_GETLK, &lock) && lock.l_type != F_UNLCK;
	if (fd >= 0)
		close(fd);
	return is_held ? lock.l_pid : -1;
}

/* Those of a daemon that was killed as it began a file. */
static void remove_unpublished_files(const struct store *store)
{
	g_autoptr(GDir) listing = g_dir_open(store->path, 0, NULL);
	for (const char *name; listing && (name = g_dir_read_name(listing));) {
		struct stat status;
		if (g_str_has_prefix(name, OUTPUT_FILE_SPARE_PREFIX) &&
		    !fstatat(store->fd, name, &status, AT_SYMLINK_NOFOLLOW) &&
		    status.st_mode == (S_IFREG | STORE_UNPUBLISHED_MODE))
			unlinkat(store->fd, name, 0);
	}
}

bool store_init(struct store *store, const char *path, GError **error)
{
	*store = (struct store){ .path = g_strdup(path), .fd = -1, .lock = -1 };
	if (g_mkdir_with_parents(path, 0700) ||
	    (store->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 ||
	    (store->lock =
		     openat(store->fd, FOLDER_LOCK, O_RDWR | O_CREAT | STORE_OPEN_FLAGS, 0600)) < 0)
		return error_set(error, errno, "cannot use the folder %s: %s", path,
				 g_strerror(errno));
	/* The kernel drops this kind of lock with its process, and tells who has it. */
	if (fcntl(store->lock, F_SETLK, &(struct flock){ .l_type = F_WRLCK }))
		return error_set(
			error, EBUSY,
			"another daemon, process %d, is already running on %s; use tally ctl, or choose another folder",
			store_find_owner(store->fd), path);
	remove_unpublished_files(store);
	return true;
}

void store_deinit(struct store *store)
{
	if (store->path && store->lock >= 0)
		close(store->lock);
	if (store->path && store->fd >= 0)
		close(store->fd);
	g_clear_pointer(&store->path, g_free);
}

GPtrArray *store_list(const char *folder)
{
	GPtrArray *paths = folder_list(folder, NULL) ?: g_ptr_array_new();
	for (size_t i = paths->len; i--;) {
		struct stat status;
		if (!folder_start_of(paths->pdata[i]) || lstat(paths->pdata[i], &status) ||
		    !S_ISREG(status.st_mode))
			g_ptr_array_remove_index(paths, i);
	}
	return paths;
}

static const char *name_of(const char *path)
{
	return strrchr(path, '/') + 1;
}

struct store_usage store_measure(const struct store *store)
{
	g_autoptr(GPtrArray) paths = store_list(store->path);
	struct store_usage usage = { 0 };
	for (size_t i = 0; i < paths->len; i++) {
		struct stat status;
		if (fstatat(store->fd, name_of(paths->pdata[i]), &status, 0))
			continue;
		usage.file_count++;
		usage.size += status.st_size;
	}
	return usage;
}

void store_prune(const struct store *store, int64_t max_age, int64_t max_size,
		 const char *open_name)
{
	g_autoptr(GPtrArray) paths = store_list(store->path);
	bool has_kept = false;
	int64_t total = 0, now = clock_read(CLOCK_REALTIME);
	for (size_t i = paths->len; i--;) {
		const char *name = name_of(paths->pdata[i]);
		struct stat status;
		if (fstatat(store->fd, name, &status, 0))
			continue;
		total += status.st_size;
		bool is_spared = open_name ? strcmp(name, open_name) >= 0 : false;
		bool is_too_old = max_age && now - clock_ns_of(status.st_mtim) > max_age;
		bool is_too_much = max_size && total > max_size && has_kept;
		if (is_spared || (!is_too_old && !is_too_much) || unlinkat(store->fd, name, 0)) {
			has_kept = true;
			continue;
		}
		g_autofree char *line = g_strdup_printf("deleted %s, for %s", name,
							is_too_old ? "max-age" : "max-size");
		log_line(store, line);
	}
	queue_sweep(store);
}

static bool make_target(const char *target, GError **error)
{
	g_autofree char *parent = g_path_get_dirname(target);
	return (!g_mkdir_with_parents(parent, 0700) && !mkdir(target, 0700)) ||
	       error_set(error, errno, "cannot save to %s: %s", target,
			 errno == EEXIST ? "it exists already; choose another name"
					 : g_strerror(errno));
}

char *store_clear(const struct store *store, const char *open_name, const char *target,
		  GError **error)
{
	g_autoptr(GPtrArray) paths = store_list(store->path);
	for (size_t i = paths->len; open_name && i--;) {
		if (g_str_equal(name_of(paths->pdata[i]), open_name))
			g_ptr_array_remove_index(paths, i);
	}
	if (target && !paths->len) {
		error_set(error, ENODATA, "there is nothing to save in %s", store->path);
		return NULL;
	}
	if (target && !make_target(target, error))
		return NULL;
	for (size_t i = 0; i < paths->len; i++) {
		const char *path = paths->pdata[i];
		g_autofree char *moved =
			target ? g_build_filename(target, name_of(path), NULL) : NULL;
		if (moved ? rename(path, moved) : unlink(path)) {
			error_set(error, errno, "cannot %s %s: %s", target ? "move" : "delete",
				  path, g_strerror(errno));
			return NULL;
		}
	}
	size_t unpushed = target ? 0 : queue_reset(store);
	GString *line = g_string_new(target ? "moved" : "deleted");
	g_string_append_printf(line, " %u file%s%s%s", paths->len, paths->len == 1 ? "" : "s",
			       target ? " to " : "", target ?: "");
	if (unpushed)
		g_string_append_printf(line, ", %zu of them never pushed", unpushed);
	return g_string_free(line, false);
}
