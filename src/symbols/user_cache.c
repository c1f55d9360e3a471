#include "symbols/user_cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <unistd.h>

#include "os/advice.h"
#include "os/error.h"
#include "symbols/image_file.h"

#define MAX_TOTAL_SIZE (256 << 20)
#define MAX_ENTRY_COUNT 2000
/* On a disk that is nearly full, the profile needs the room. */
#define MIN_FREE_SPACE (64 << 20)
#define NAME_LENGTH 64
/* An entry's time of modification tells of its last use, to within this many seconds. */
#define USE_PRECISION 3600

static bool is_frozen;

struct descriptor {
	int fd;
};

static void descriptor_deinit(struct descriptor *descriptor)
{
	if (descriptor->fd >= 0)
		close(descriptor->fd);
}

static bool is_private(const struct stat *status)
{
	return status->st_uid == geteuid() && !(status->st_mode & (S_IWGRP | S_IWOTH));
}

/* In a sticky folder such as /tmp, others can add names but cannot replace root's. */
static bool is_safe_for_root(int parent, const char *name)
{
	struct stat folder, entry;
	return !fstat(parent, &folder) &&
	       (is_private(&folder) || (!folder.st_uid && folder.st_mode & S_ISVTX)) &&
	       (fstatat(parent, name, &entry, AT_SYMLINK_NOFOLLOW) || !entry.st_uid);
}

/* A program with file capabilities gets no variables, since its user could forge entries. */
static char *folder_path(void)
{
	const char *base = secure_getenv("XDG_CACHE_HOME"), *home = secure_getenv("HOME");
	if (base && *base == '/')
		return g_build_filename(base, "tally", NULL);
	return home && *home == '/' ? g_build_filename(home, ".cache", "tally", NULL) : NULL;
}

enum if_missing {
	MISSING_FAILS,
	MISSING_IS_MADE,
	MISSING_GIVES_PARENT, /* the folder in which it would be made */
};

static int refuse_folder(const char *path, const char *reason, GError **error)
{
	error_set(error, 0, "cannot use %s: %s; " ADVICE_CACHE_FOLDER, path, reason);
	return -1;
}

/* Goes step by step, so that what was checked is what is used. A missing home is not made. */
static int open_folder(enum if_missing if_missing, GError **error)
{
	g_autofree char *path = folder_path();
	if (!path && getauxval(AT_SECURE)) {
		error_set(error, EPERM, ADVICE_NO_CACHE);
		return -1;
	}
	if (!path)
		return refuse_folder("~/.cache", "HOME is not set", error);
	g_auto(GStrv) names = g_strsplit(path, "/", -1);
	SCOPED(descriptor) folder = { open("/", O_PATH | O_CLOEXEC) };
	for (char **name = names; *name; name++) {
		if (!**name)
			continue;
		if (!geteuid() && !is_safe_for_root(folder.fd, *name))
			return refuse_folder(path, "another user could change a folder on the way",
					     error);
		bool may_be_made = g_strv_length(name) <= 2;
		if (may_be_made && if_missing == MISSING_IS_MADE)
			mkdirat(folder.fd, *name, 0700);
		SCOPED(descriptor) parent = folder;
		folder.fd = openat(parent.fd, *name, O_PATH | O_DIRECTORY | O_CLOEXEC);
		if (folder.fd >= 0)
			continue;
		if (errno == ENOENT && may_be_made && if_missing == MISSING_GIVES_PARENT)
			return fcntl(parent.fd, F_DUPFD_CLOEXEC, 0);
		return refuse_folder(path, g_strerror(errno), error);
	}
	struct stat status;
	if (fstat(folder.fd, &status) || !is_private(&status))
		return refuse_folder(path, "it is another user's, or others may write to it",
				     error);
	int fd = openat(folder.fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return fd >= 0 ? fd : refuse_folder(path, g_strerror(errno), error);
}

static void *read_own_build_id(void *unused)
{
	AUTO(image_file) program = image_file_open("/proc/self/exe");
	return program && *program->build_id ? g_strdup(program->build_id) : NULL;
}

/* Another build may work out other answers, or store them in another way. */
static char *entry_name(const char *key)
{
	static GOnce once = G_ONCE_INIT;
	const char *build_id = g_once(&once, read_own_build_id, NULL);
	if (!build_id || !key)
		return NULL;
	g_autofree char *whole = g_strconcat(build_id, " ", key, NULL);
	return g_compute_checksum_for_string(G_CHECKSUM_SHA256, whole, -1);
}

char *user_cache_key_for_boot(const char *subject)
{
	g_autofree char *boot = NULL;
	g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot, NULL, NULL);
	return boot && *boot ? g_strconcat(subject, " ", boot, NULL) : NULL;
}

/* It covers the name, so that one entry cannot pass for another. */
static uint32_t checksum_of(const char *name, const void *bytes, size_t size)
{
	uint32_t of_name = libdeflate_crc32(0, name, NAME_LENGTH);
	return size ? libdeflate_crc32(of_name, bytes, size) : of_name;
}

GBytes *user_cache_read(const char *key)
{
	SCOPED(descriptor) folder = { open_folder(MISSING_FAILS, NULL) };
	g_autofree char *name = folder.fd >= 0 ? entry_name(key) : NULL;
	if (!name)
		return NULL;
	SCOPED(descriptor)
	entry = { openat(folder.fd, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK) };
	struct stat status;
	uint32_t checksum;
	if (fstat(entry.fd, &status) || !S_ISREG(status.st_mode) || !is_private(&status) ||
	    status.st_size - sizeof(checksum) > USER_CACHE_MAX_ENTRY_SIZE)
		return NULL;
	size_t size = status.st_size - sizeof(checksum);
	g_autofree void *bytes = g_try_malloc(size);
	const struct iovec parts[] = { { bytes, size }, { &checksum, sizeof(checksum) } };
	if (readv(entry.fd, parts, G_N_ELEMENTS(parts)) != status.st_size ||
	    checksum != checksum_of(name, bytes, size))
		return NULL;
	if (!is_frozen && time(NULL) - status.st_mtime > USE_PRECISION)
		futimens(entry.fd, NULL);
	return g_bytes_new_take(g_steal_pointer(&bytes), size);
}

struct listed_entry {
	time_t last_use;
	off_t size;
	char name[NAME_MAX + 1];
};

static int compare_newest_first(const void *left, const void *right)
{
	const struct listed_entry *a = left, *b = right;
	return (a->last_use < b->last_use) - (a->last_use > b->last_use);
}

/* What a killed writer left has an entry's name and a suffix, and goes the same way. */
static void trim(int folder)
{
	DIR *listing = fdopendir(openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
	if (!listing)
		return;
	g_autoptr(GArray) entries = g_array_new(false, false, sizeof(struct listed_entry));
	for (const struct dirent *found; (found = readdir(listing));) {
		struct stat status;
		if (strspn(found->d_name, "0123456789abcdef") != NAME_LENGTH ||
		    fstatat(folder, found->d_name, &status, AT_SYMLINK_NOFOLLOW))
			continue;
		struct listed_entry entry = { .last_use = status.st_mtime, .size = status.st_size };
		g_strlcpy(entry.name, found->d_name, sizeof(entry.name));
		g_array_append_val(entries, entry);
	}
	closedir(listing);
	g_array_sort(entries, compare_newest_first);
	off_t kept = 0;
	for (size_t i = 0; i < entries->len; i++) {
		const struct listed_entry *entry = &g_array_index(entries, struct listed_entry, i);
		if (i < MAX_ENTRY_COUNT && entry->size <= MAX_TOTAL_SIZE - kept)
			kept += entry->size;
		else
			unlinkat(folder, entry->name, 0);
	}
}

/* A write beyond "ulimit -f" would raise a signal. */
static bool can_write_in(int folder, GError **error)
{
	struct statvfs space;
	struct rlimit limit;
	if (faccessat(folder, ".", W_OK, 0) || fstatvfs(folder, &space))
		return error_set(error, errno, "%s; " ADVICE_CACHE_FOLDER, g_strerror(errno));
	if (space.f_bavail * space.f_frsize < MIN_FREE_SPACE)
		return error_set(error, ENOSPC,
				 "its disk has less than %d MiB free; " ADVICE_CACHE_FOLDER
				 " on another",
				 MIN_FREE_SPACE >> 20);
	return (!getrlimit(RLIMIT_FSIZE, &limit) &&
		limit.rlim_cur >= USER_CACHE_MAX_ENTRY_SIZE + sizeof(uint32_t)) ||
	       error_set(error, EFBIG, "files are limited in size; " ADVICE_FILE_SIZE);
}

bool user_cache_is_writable(void)
{
	SCOPED(descriptor) folder = { is_frozen ? -1 : open_folder(MISSING_IS_MADE, NULL) };
	return folder.fd >= 0 && can_write_in(folder.fd, NULL);
}

void user_cache_freeze(void)
{
	is_frozen = true;
}

char *user_cache_locate(GError **error)
{
	SCOPED(descriptor) folder = { open_folder(MISSING_GIVES_PARENT, error) };
	if (folder.fd < 0)
		return NULL;
	g_autofree char *path = folder_path();
	if (can_write_in(folder.fd, error))
		return g_steal_pointer(&path);
	g_prefix_error(error, "cannot write to %s: ", path);
	return NULL;
}

void user_cache_write(const char *key, GBytes *content)
{
	size_t size;
	const void *bytes = g_bytes_get_data(content, &size);
	SCOPED(descriptor) folder = { is_frozen ? -1 : open_folder(MISSING_IS_MADE, NULL) };
	g_autofree char *name = entry_name(key);
	if (!name || size > USER_CACHE_MAX_ENTRY_SIZE || folder.fd < 0 ||
	    !can_write_in(folder.fd, NULL))
		return;
	g_autofree char *draft = g_strdup_printf("%s.%08x", name, g_random_int());
	SCOPED(descriptor)
	entry = { openat(folder.fd, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) };
	if (entry.fd < 0)
		return;
	uint32_t checksum = checksum_of(name, bytes, size);
	const struct iovec parts[] = { { (void *)bytes, size }, { &checksum, sizeof(checksum) } };
	if (writev(entry.fd, parts, G_N_ELEMENTS(parts)) != (ssize_t)(size + sizeof(checksum)) ||
	    renameat(folder.fd, draft, folder.fd, name))
		unlinkat(folder.fd, draft, 0);
	trim(folder.fd);
}
