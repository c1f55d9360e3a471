/*
 * Recorders agree without waiting for each other. Each holds a lock on its own file while it lives.
 * To replace a file a recorder must get that file's lock, and then see that it is still the one at
 * the path; to take a free name it renames in a way that fails if the name is taken. Whoever loses
 * either race goes beside. A file gets its second name before it loses the first, so the path never
 * leads nowhere, whenever the recorder is killed.
 */
#include "recording/output_place.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/parallel_job.h"
#include "os/private_file.h"
#include "os/replaceable.h"
#include "profile/chunk.h"
#include "profile/reader.h"

#define SUFFIX ".tally"
#define MAX_ATTEMPTS 1000
/* Within this a launcher starts its next task, and a person does not type the next command. */
#define MOMENT (200 * NS_PER_MS)

static const struct replaceable only_profiles = { .test = output_place_is_profile,
						  .kind = "a Tally profile",
						  .option = "-o" };

/* A file that is in the way. */
struct occupant {
	int fd;
	struct stat status;
	struct profile *runs; /* NULL if it is no profile that can be read */
};

static void occupant_deinit(struct occupant *occupant)
{
	g_clear_pointer(&occupant->runs, profile_free);
	if (occupant->fd >= 0)
		close(occupant->fd);
}

static struct occupant occupant_open(const char *path, int access)
{
	struct occupant occupant = { .fd = -1 };
	if (!stat(path, &occupant.status) && S_ISREG(occupant.status.st_mode))
		occupant.fd = open(path, access | O_NONBLOCK | O_CLOEXEC);
	if (occupant.fd >= 0)
		fstat(occupant.fd, &occupant.status);
	return occupant;
}

static bool has_succeeded(struct occupant *occupant)
{
	occupant->runs = occupant->runs ?: profile_read_runs(occupant->fd);
	if (!occupant->runs || occupant->runs->incomplete)
		return false;
	table_for_each(id, &occupant->runs->tables[PROFILE_RUNS]) {
		if (profile_run(occupant->runs, id)->exit_status)
			return false;
	}
	return true;
}

bool output_place_holds_good_profile(const char *path)
{
	SCOPED(occupant) occupant = occupant_open(path, O_RDONLY);
	return has_succeeded(&occupant);
}

static char *choose_earlier_name(const char *path, struct occupant *occupant)
{
	g_autofree char *old_path = g_strconcat(path, ".old", NULL);
	if (has_succeeded(occupant) || !output_place_holds_good_profile(old_path))
		return g_steal_pointer(&old_path);
	return g_strconcat(path, ".failed", NULL);
}

static bool check_earlier_name(const char *name, GError **error)
{
	struct stat status;
	if (!lstat(name, &status) && !S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode))
		return error_set(
			error, EEXIST,
			"cannot replace %s: it is not a Tally profile; remove it, or choose another file with -o",
			name);
	return replaceable_check(name, &only_profiles, error);
}

bool output_place_check(const char *path, GError **error)
{
	if (!replaceable_check(path, &only_profiles, error))
		return false;
	SCOPED(occupant) occupant = occupant_open(path, O_RDONLY);
	if (occupant.fd < 0 || !occupant.status.st_size)
		return true;
	g_autofree char *earlier = choose_earlier_name(path, &occupant);
	return check_earlier_name(earlier, error);
}

/* NFS has links but no such rename, and FAT the reverse. */
static bool rename_if_free(const char *from, const char *to)
{
	if (!renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE))
		return true;
	if (errno == EEXIST || link(from, to))
		return false;
	unlink(from);
	return true;
}

static bool settle(struct output_file *file, bool has_moved)
{
	if (has_moved)
		g_clear_pointer(&file->spare_path, g_free);
	return has_moved;
}

static int64_t modified_ns(const struct stat *status)
{
	return MIN(status->st_mtim.tv_sec, INT64_MAX / NS_PER_SECOND - 1) * NS_PER_SECOND +
	       status->st_mtim.tv_nsec;
}

static bool is_locked(int fd, int kind)
{
	return flock(fd, kind | LOCK_NB) && errno == EWOULDBLOCK;
}

static size_t stem_length(const char *path)
{
	return strlen(path) - (g_str_has_suffix(path, SUFFIX) ? strlen(SUFFIX) : 0);
}

static bool is_name_beside(const char *name, const char *base)
{
	size_t stem = stem_length(base);
	if (strncmp(name, base, stem) || name[stem] != '.')
		return false;
	size_t digits = strspn(name + stem + 1, G_CSET_DIGITS "-");
	return digits && g_str_equal(name + stem + 1 + digits, base + stem);
}

/* Recorders that went beside, and are at work or just were, show a launcher of any kind. */
static bool has_active_neighbours(const struct output_file *file)
{
	g_autofree char *folder = g_path_get_dirname(file->path);
	g_autofree char *base = g_path_get_basename(file->path);
	g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
	for (const char *name; listing && (name = g_dir_read_name(listing));) {
		if (!is_name_beside(name, base))
			continue;
		g_autofree char *path = g_build_filename(folder, name, NULL);
		SCOPED(occupant) other = occupant_open(path, O_RDONLY);
		int64_t modified = modified_ns(&other.status);
		bool is_recent = modified > file->created_ns - MOMENT &&
				 modified <= clock_read(CLOCK_REALTIME);
		if (other.fd < 0 || (!is_recent && !is_locked(other.fd, LOCK_SH)))
			continue;
		/* The user may have chosen a name of that form, as in `-o run.1.tally`. */
		other.runs = profile_read_runs(other.fd);
		if (other.runs && profile_find_setting(other.runs, 1, OUTPUT_PLACE_SHARED_SETTING))
			return true;
	}
	return false;
}

/* A clock that runs ahead, as a file server's may, must not make every file look new. */
static bool is_of_same_job(const struct output_file *file, struct occupant *occupant)
{
	int64_t modified = modified_ns(&occupant->status);
	if (modified > file->created_ns && modified <= clock_read(CLOCK_REALTIME))
		return true;
	occupant->runs = profile_read_runs(occupant->fd);
	const char *job = occupant->runs
				  ? profile_find_setting(occupant->runs, 1, PARALLEL_JOB_SETTING)
				  : NULL;
	/* Within one task, recordings follow each other on purpose. */
	if (job && !g_strcmp0(job, file->job))
		return false;
	return parallel_job_are_siblings(file->job, job) || has_active_neighbours(file);
}

/* Opens and locks what is at `path`; its descriptor is -1 if it is not ours to move. */
static struct occupant claim(const char *path)
{
	/* NFS locks only a file that is open for writing. */
	struct occupant occupant = occupant_open(path, access(path, W_OK) ? O_RDONLY : O_RDWR);
	struct stat now;
	if (occupant.fd >= 0 &&
	    (is_locked(occupant.fd, LOCK_EX) || stat(path, &now) ||
	     now.st_dev != occupant.status.st_dev || now.st_ino != occupant.status.st_ino)) {
		close(occupant.fd);
		occupant.fd = -1;
	}
	occupant.status = occupant.fd >= 0 ? now : occupant.status;
	return occupant;
}

static bool rotate(struct output_file *file, struct occupant *occupant)
{
	g_autofree char *earlier = choose_earlier_name(file->path, occupant);
	if (!replaceable_check(file->path, &only_profiles, NULL) ||
	    !check_earlier_name(earlier, NULL))
		return false;
	/* In a folder such as /tmp, only its owner may move a file. */
	g_autofree char *folder = g_path_get_dirname(file->path);
	struct stat status;
	if (geteuid() && occupant->status.st_uid != geteuid() && !stat(folder, &status) &&
	    (status.st_mode & S_ISVTX) && status.st_uid != geteuid())
		return false;
	if (!g_file_test(file->path, G_FILE_TEST_IS_SYMLINK))
		private_file_protect(occupant->fd);
	unlink(earlier);
	bool has_moved = !link(file->path, earlier)
				 ? !rename(file->spare_path, file->path)
				 : !rename(file->path, earlier) &&
					   rename_if_free(file->spare_path, file->path);
	if (has_moved && g_str_has_suffix(earlier, ".failed"))
		file->remark = g_strdup_printf(
			"the profile of the failed run is now %s; %s.old is still the last good one",
			earlier, file->path);
	return has_moved;
}

static bool take(struct output_file *file, bool may_rotate)
{
	if (rename_if_free(file->spare_path, file->path))
		return settle(file, true);
	SCOPED(occupant) occupant = claim(file->path);
	bool is_dangling = g_file_test(file->path, G_FILE_TEST_IS_SYMLINK) &&
			   !g_file_test(file->path, G_FILE_TEST_EXISTS);
	if (is_dangling || (occupant.fd >= 0 && !occupant.status.st_size))
		return settle(file, !rename(file->spare_path, file->path));
	return settle(file, may_rotate && occupant.fd >= 0 && !is_of_same_job(file, &occupant) &&
				    rotate(file, &occupant));
}

bool output_place_take(struct output_file *file)
{
	return take(file, true);
}

bool output_place_take_if_free(struct output_file *file)
{
	return take(file, false);
}

bool output_place_take_beside(struct output_file *file)
{
	int stem = (int)stem_length(file->path);
	/* Another host or container may have the same pid. */
	for (int attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
		g_autofree char *again = attempt > 1 ? g_strdup_printf("-%d", attempt) : NULL;
		g_autofree char *name = g_strdup_printf("%.*s.%d%s%s", stem, file->path, getpid(),
							again ?: "", file->path + stem);
		if (settle(file, rename_if_free(file->spare_path, name))) {
			g_free(file->remark);
			file->remark = g_strdup_printf("%s is taken, so this profile is %s",
						       file->path, name);
			g_free(file->path);
			file->path = g_steal_pointer(&name);
			file->is_beside = true;
			return true;
		}
		if (errno != EEXIST)
			break;
	}
	return false;
}

bool output_place_is_profile(GBytes *head, const void *unused)
{
	size_t size;
	const void *bytes = g_bytes_get_data(head, &size);
	return !size || !memcmp(bytes, FILE_MAGIC, MIN(size, FILE_MAGIC_SIZE));
}

bool output_place_is_no_profile(GBytes *head, const void *unused)
{
	return !output_place_is_profile(head, NULL);
}
