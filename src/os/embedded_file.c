#include "os/embedded_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <zlib.h>

#include "os/error.h"

static char *scratch_name;

static size_t size_of(const struct embedded_file *file)
{
	return file->end - file->start;
}

/* Others may read it, since the program may change its user, but only we may write there. */
static bool prepare_folder(const char *folder)
{
	mkdir(folder, 0700);
	struct stat status;
	struct statvfs system;
	return !strpbrk(folder, " :$") && !lstat(folder, &status) && S_ISDIR(status.st_mode) &&
	       status.st_uid == geteuid() && !chmod(folder, 0755) && !statvfs(folder, &system) &&
	       !(system.f_flag & ST_NOEXEC);
}

static bool holds(const char *path, const struct embedded_file *file)
{
	g_autofree char *content = NULL;
	size_t size = 0;
	return g_file_get_contents(path, &content, &size, NULL) && size == size_of(file) &&
	       !memcmp(content, file->start, size);
}

static char *folder_in(const char *parent)
{
	g_autofree char *absolute = g_canonicalize_filename(parent, NULL);
	return g_strdup_printf("%s/tally-%u%s", absolute, geteuid(), scratch_name ?: "");
}

static char *provide_in(const char *parent, const struct embedded_file *file)
{
	g_autofree char *folder = folder_in(parent);
	g_autofree char *path =
		g_strdup_printf("%s/%s-%08lx%s", folder, file->name,
				crc32(0, (const Bytef *)file->start, size_of(file)), file->suffix);
	if (!prepare_folder(folder))
		return NULL;
	bool is_there = holds(path, file) ||
			g_file_set_contents_full(path, file->start, (gssize)size_of(file),
						 G_FILE_SET_CONTENTS_CONSISTENT, 0755, NULL);
	return is_there && !chmod(path, 0755) ? g_steal_pointer(&path) : NULL;
}

int embedded_file_seal(const struct embedded_file *file)
{
	int fd = memfd_create(file->name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (fd < 0 ||
	    (write(fd, file->start, size_of(file)) == (ssize_t)size_of(file) &&
	     !fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE | F_SEAL_SEAL)))
		return fd;
	close(fd);
	return -1;
}

/* For a read-only container. This one lasts only as long as we do. */
static char *provide_in_memory(const struct embedded_file *file, GError **error)
{
	int fd = embedded_file_seal(file);
	if (fd >= 0)
		return g_strdup_printf("/proc/%d/fd/%d", getpid(), fd);
	error_set(error, errno, "cannot store %s: %s; set TMPDIR to a folder that you can write to",
		  file->name, g_strerror(errno));
	return NULL;
}

char *embedded_file_provide(const struct embedded_file *file, GError **error)
{
	return provide_in(g_get_tmp_dir(), file) ?: provide_in("/tmp", file) ?: provide_in_memory(file, error);
}

void embedded_file_use_scratch_folder(void)
{
	scratch_name = g_strdup_printf("-trial-%08x%08x", g_random_int(), g_random_int());
}

static void remove_folder_in(const char *parent)
{
	g_autofree char *folder = folder_in(parent);
	int fd = open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	DIR *listing = fd < 0 ? NULL : fdopendir(fd);
	if (!listing)
		return;
	for (const struct dirent *entry; (entry = readdir(listing));)
		unlinkat(fd, entry->d_name, 0);
	closedir(listing);
	rmdir(folder);
}

void embedded_file_remove_scratch_folder(void)
{
	if (!scratch_name)
		return;
	remove_folder_in(g_get_tmp_dir());
	remove_folder_in("/tmp");
	g_clear_pointer(&scratch_name, g_free);
}
