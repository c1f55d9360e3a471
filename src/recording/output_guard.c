#include "recording/output_guard.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/error.h"
#include "os/private_file.h"
#include "recording/output_place.h"

#define MAX_COPY_SIZE (64 << 20)
/* A program that has just emptied a folder may be about to remove it, and must find it empty. */
#define PATIENCE (250 * NS_PER_MS)

struct output_guard {
	struct output_file *file;
	char *working_folder;
	int copy;	       /* -1 once the file is too large */
	off_t size;	       /* of what we wrote */
	int64_t missing_since; /* 0 while the file is in its place */
};

struct output_guard *output_guard_new(struct output_file *file)
{
	struct output_guard *guard = g_new(struct output_guard, 1);
	*guard = (struct output_guard){ .file = file,
					.working_folder = g_get_current_dir(),
					.copy = memfd_create("tally-profile", MFD_CLOEXEC) };
	output_guard_after_write(guard);
	return guard;
}

void output_guard_free(struct output_guard *guard)
{
	if (guard->copy >= 0)
		close(guard->copy);
	g_free(guard->working_folder);
	g_free(guard);
}

static bool append(int to, int from, off_t start, off_t end)
{
	while (start < end) {
		if (sendfile(to, from, &start, end - start) <= 0)
			return false;
	}
	return true;
}

void output_guard_after_write(struct output_guard *guard)
{
	off_t size = lseek(guard->file->fd, 0, SEEK_CUR);
	if (guard->copy >= 0 &&
	    (size > MAX_COPY_SIZE || !append(guard->copy, guard->file->fd, guard->size, size))) {
		close(guard->copy);
		guard->copy = -1;
	}
	guard->size = size;
}

static bool is_overwritten(const struct output_guard *guard)
{
	struct stat status;
	return !fstat(guard->file->fd, &status) && status.st_size != guard->size;
}

static bool is_in_place(const struct output_file *file)
{
	struct stat ours, there;
	return !fstat(file->fd, &ours) && !stat(file->path, &there) &&
	       ours.st_dev == there.st_dev && ours.st_ino == there.st_ino;
}

static bool put_back(struct output_guard *guard)
{
	struct output_file *file = guard->file;
	int fd = output_file_create_spare(file->path, &file->spare_path);
	if (fd < 0)
		return false;
	private_file_hand_over(fd);
	/* Closing the old file gives up its lock, so that it can be replaced if it is empty. */
	bool is_back = append(fd, guard->copy >= 0 ? guard->copy : file->fd, 0, guard->size) &&
		       dup3(fd, file->fd, O_CLOEXEC) >= 0 &&
		       (output_place_take_if_free(file) || output_place_take_beside(file));
	int cause = errno;
	close(fd);
	if (!is_back)
		unlink(file->spare_path);
	g_clear_pointer(&file->spare_path, g_free);
	errno = cause;
	return is_back;
}

void output_guard_before_write(struct output_guard *guard)
{
	if (guard->copy >= 0 && is_overwritten(guard)) {
		put_back(guard);
	} else if (is_in_place(guard->file)) {
		guard->missing_since = 0;
	} else {
		guard->missing_since = guard->missing_since ?: clock_now();
		if (clock_now() - guard->missing_since >= PATIENCE && put_back(guard))
			guard->missing_since = 0;
	}
}

static bool restore_folders(const struct output_guard *guard)
{
	struct stat status;
	const char *path = guard->file->path;
	if (!g_path_is_absolute(path) && (stat(".", &status) || !status.st_nlink) &&
	    (!private_file_make_folders(guard->working_folder, 0777) ||
	     chdir(guard->working_folder)))
		return false;
	g_autofree char *folder = g_path_get_dirname(path);
	return private_file_make_folders(folder, 0777);
}

bool output_guard_conclude(struct output_guard *guard, GError **error)
{
	const char *path = guard->file->path;
	if (guard->copy < 0 && is_overwritten(guard))
		return error_set(
			error, 0,
			"the command wrote over %s, which was too large to put back; choose another file with -o",
			path);
	if (is_in_place(guard->file) && !is_overwritten(guard))
		return true;
	return (restore_folders(guard) && put_back(guard)) ||
	       error_set(error, errno,
			 "%s was removed, and cannot be put back: %s; choose another file with -o",
			 path, g_strerror(errno));
}
