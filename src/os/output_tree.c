#include "os/output_tree.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

bool output_tree_init(struct output_tree *tree, const char *path, GError **error)
{
	*tree = (struct output_tree){ path,
				      g_mkdir_with_parents(path, 0777)
					      ? -1
					      : open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) };
	return tree->fd >= 0 ||
	       error_set(error, errno, "cannot write to %s: %s", path, g_strerror(errno));
}

void output_tree_deinit(struct output_tree *tree)
{
	if (tree->fd >= 0)
		close(tree->fd);
}

static char *confine(const char *path)
{
	g_autofree char *canonical = g_canonicalize_filename(path, "/");
	return g_strdup(g_path_skip_root(canonical));
}

static bool fail(const struct output_tree *tree, const char *path, GError **error)
{
	int cause = errno;
	g_autofree char *shown = g_build_filename(tree->path, path, NULL);
	return error_set(error, cause, "cannot write %s: %s", shown,
			 cause == ENOTDIR ? "a file or symbolic link is in the way"
					  : g_strerror(cause));
}

/* Follows no symbolic link, and replaces rather than rewrites a file, which may be a hard link. */
static int create_below(int root, const char *path)
{
	g_auto(GStrv) parts = g_strsplit(path, "/", -1);
	int fd = fcntl(root, F_DUPFD_CLOEXEC, 0);
	for (char **part = parts; fd >= 0 && *part; part++) {
		int flags = part[1] ? O_PATH | O_DIRECTORY : O_WRONLY | O_CREAT | O_EXCL;
		bool is_ready = part[1] ? mkdirat(fd, *part, 0777) == 0 || errno == EEXIST
					: unlinkat(fd, *part, 0) == 0 || errno == ENOENT;
		int next = is_ready ? openat(fd, *part, flags | O_NOFOLLOW | O_CLOEXEC, 0666) : -1;
		int cause = errno;
		close(fd);
		errno = cause;
		fd = next;
	}
	return fd;
}

FILE *output_tree_create(const struct output_tree *tree, const char *path, GError **error)
{
	g_autofree char *relative = confine(path);
	int fd = create_below(tree->fd, relative);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "w");
	if (!file)
		fail(tree, path, error);
	return file;
}

bool output_tree_close(const struct output_tree *tree, const char *path, FILE *file, GError **error)
{
	bool has_failed = ferror(file);
	return (!fclose(file) && !has_failed) || fail(tree, path, error);
}

bool output_tree_spares(const struct output_tree *tree, const char *path, const char *original,
			GError **error)
{
	g_autofree char *relative = confine(path);
	struct stat there, kept;
	return fstatat(tree->fd, relative, &there, 0) || stat(original, &kept) ||
	       there.st_dev != kept.st_dev || there.st_ino != kept.st_ino ||
	       error_set(error, 0, "cannot write to %s: the copy of %s would replace the original",
			 tree->path, original);
}
