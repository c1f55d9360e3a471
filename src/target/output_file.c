#include "target/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "profile/error.h"

bool output_file_init(struct output_file *file, const char *path, GError **error)
{
	*file = (struct output_file){ .fd = -1, .path = g_strdup(path) };
	if (!*path || g_str_equal(path, "-"))
		return error_set(
			error, 0,
			"cannot record to standard output, which belongs to the command; name a file with -o");

	struct stat status;
	if (!stat(path, &status) && !S_ISREG(status.st_mode)) {
		file->fd = open(path, O_WRONLY | O_CLOEXEC);
	} else {
		g_autofree char *folder = g_path_get_dirname(path);
		g_autofree char *spare =
			g_build_filename(folder, OUTPUT_FILE_SPARE_PREFIX "XXXXXX", NULL);
		file->fd = g_mkstemp_full(spare, O_WRONLY | O_CLOEXEC, 0666);
		if (file->fd >= 0)
			file->spare_path = g_steal_pointer(&spare);
	}
	return file->fd >= 0 ||
	       error_set(error, errno, "cannot write %s: %s; choose another file with -o", path,
			 g_strerror(errno));
}

bool output_file_publish(struct output_file *file, GError **error)
{
	if (!file->spare_path)
		return true;
	g_autofree char *old = g_strconcat(file->path, ".old", NULL);
	if ((rename(file->path, old) && errno != ENOENT) || rename(file->spare_path, file->path)) {
		error_set(error, errno, "cannot replace %s: %s; recording to %s instead",
			  file->path, g_strerror(errno), file->spare_path);
		g_free(file->path);
		file->path = g_steal_pointer(&file->spare_path);
		return false;
	}
	g_clear_pointer(&file->spare_path, g_free);
	return true;
}

void output_file_deinit(struct output_file *file)
{
	if (file->spare_path)
		unlink(file->spare_path);
	if (file->fd >= 0)
		close(file->fd);
	g_free(file->spare_path);
	g_free(file->path);
}
