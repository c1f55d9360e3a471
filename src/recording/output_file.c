#include "recording/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/error.h"
#include "os/private_file.h"
#include "os/replaceable.h"
#include "recording/output_place.h"

int output_file_create_spare(const char *path, char **spare_path)
{
	g_autofree char *folder = g_path_get_dirname(path);
	g_autofree char *spare = g_build_filename(folder, OUTPUT_FILE_SPARE_PREFIX "XXXXXX", NULL);
	int fd = g_mkstemp_full(spare, O_RDWR | O_CLOEXEC, PRIVATE_FILE_MODE);
	if (fd < 0)
		return -1;
	flock(fd, LOCK_EX | LOCK_NB);
	*spare_path = g_steal_pointer(&spare);
	return fd;
}

bool output_file_init_as_own(struct output_file *file, const char *path, GError **error)
{
	*file = (struct output_file){ .fd = -1,
				      .path = g_strdup(path),
				      .is_stream = replaceable_is_stream(path),
				      .created_ns = clock_read(CLOCK_REALTIME) };
	if (!*path || g_str_equal(path, "-"))
		return error_set(
			error, 0,
			"cannot record to standard output, which belongs to the command; name a file with -o");
	if (!output_place_check(path, error))
		return false;
	file->fd = file->is_stream ? open(path, O_WRONLY | O_TRUNC | O_CLOEXEC)
				   : output_file_create_spare(path, &file->spare_path);
	if (file->fd < 0)
		return error_set(error, errno, "cannot write %s: %s; choose another file with -o",
				 path, g_strerror(errno));
	if (file->is_stream)
		private_file_protect(file->fd);
	return true;
}

bool output_file_init(struct output_file *file, const char *path, GError **error)
{
	if (!output_file_init_as_own(file, path, error))
		return false;
	private_file_protect(file->fd);
	return true;
}

bool output_file_publish(struct output_file *file, GError **error)
{
	if (!file->spare_path || output_place_take(file) || output_place_take_beside(file))
		return true;
	error_set(error, errno, "cannot replace %s: %s; recording to %s instead", file->path,
		  g_strerror(errno), file->spare_path);
	g_free(file->path);
	file->path = g_steal_pointer(&file->spare_path);
	return false;
}

void output_file_deinit(struct output_file *file)
{
	if (file->spare_path)
		unlink(file->spare_path);
	if (file->fd >= 0)
		close(file->fd);
	g_free(file->spare_path);
	g_free(file->path);
	g_free(file->job);
	g_free(file->remark);
}
