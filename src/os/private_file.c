#include "os/private_file.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool read_id(const char *variable, guint64 *id)
{
	return g_ascii_string_to_unsigned(g_getenv(variable) ?: "", 10, 0, G_MAXUINT32 - 1, id,
					  NULL);
}

void private_file_hand_over(int fd)
{
	guint64 user, group;
	struct stat status;
	if (getuid() || geteuid() || !read_id("SUDO_UID", &user) || fstat(fd, &status) ||
	    status.st_uid)
		return;
	/* On a file system without owners it stays root's, which loses nothing. */
	if (fchown(fd, user, read_id("SUDO_GID", &group) ? group : (gid_t)-1))
		return;
}

void private_file_protect(int fd)
{
	struct stat status;
	if (fstat(fd, &status) || !S_ISREG(status.st_mode) || status.st_nlink > 1)
		return;
	fchmod(fd, PRIVATE_FILE_MODE);
	private_file_hand_over(fd);
}

int private_file_open(const char *path, int flags)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | flags, PRIVATE_FILE_MODE);
	/* What a link leads to is not ours to give away. */
	if (fd >= 0 && !g_file_test(path, G_FILE_TEST_IS_SYMLINK))
		private_file_protect(fd);
	return fd;
}

bool private_file_make_folders(const char *path, mode_t mode)
{
	if (g_file_test(path, G_FILE_TEST_IS_DIR))
		return true;
	g_autofree char *parent = g_path_get_dirname(path);
	if (!g_str_equal(parent, path) && !private_file_make_folders(parent, mode))
		return false;
	if (mkdir(path, mode)) {
		errno = errno == EEXIST ? ENOTDIR : errno;
		/* Somebody else may just have made it. */
		return errno == ENOTDIR && g_file_test(path, G_FILE_TEST_IS_DIR);
	}
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (fd >= 0) {
		private_file_hand_over(fd);
		close(fd);
	}
	return true;
}
