#include "formats/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "profile/downtime.h"
#include "profile/series.h"
#include "profile/series_files.h"
#include "text/wall_clock.h"

/* A file's time of change comes from a coarser clock than its samples. */
#define CLOCK_SLACK G_TIME_SPAN_SECOND
/* A recorder writes three times a second, unless the machine holds it up. */
#define LONGEST_SILENCE_SECONDS 10

char *folder_name_file(void)
{
	g_autoptr(GDateTime) now = g_date_time_new_now_utc();
	return g_date_time_format(now, "%Y%m%dT%H%M%S.%fZ" FOLDER_SUFFIX);
}

int64_t folder_start_of(const char *path)
{
	g_autofree char *name = g_path_get_basename(path);
	int64_t start = 0;
	if (!g_pattern_match_simple("????????T??????.??????Z" FOLDER_SUFFIX, name))
		return 0;
	name[strlen(name) - strlen(FOLDER_SUFFIX)] = '\0';
	wall_clock_parse(name, &start);
	return start;
}

static int compare_paths(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

GPtrArray *folder_list(const char *folder, GError **error)
{
	DIR *listing = opendir(folder);
	if (!listing) {
		error_set(error, errno, "cannot read %s: %s", folder, g_strerror(errno));
		return NULL;
	}
	GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
	for (const struct dirent *entry; (entry = readdir(listing));) {
		if (*entry->d_name != '.' && entry->d_type != DT_DIR &&
		    g_str_has_suffix(entry->d_name, FOLDER_SUFFIX))
			g_ptr_array_add(paths, g_build_filename(folder, entry->d_name, NULL));
	}
	closedir(listing);
	g_ptr_array_sort(paths, compare_paths);
	return paths;
}

static bool may_reach_into(const char *path, struct load_span span)
{
	int64_t start = folder_start_of(path);
	struct stat status;
	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return errno == EACCES;
	int64_t end = (status.st_mtime + 1) * G_TIME_SPAN_SECOND + CLOCK_SLACK;
	return !start || (end >= span.since && (!span.until || start < span.until));
}

void folder_hold_file(int fd)
{
	fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK });
}

static bool is_locked(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct flock lock = { .l_type = F_RDLCK };
	bool is_held = fd >= 0 && !fcntl(fd, F_OFD_GETLK, &lock) && lock.l_type != F_UNLCK;
	if (fd >= 0)
		close(fd);
	return is_held;
}

/* For recorders that lock only their folder, as operf does. */
static bool seems_in_use(const char *path)
{
	g_autofree char *folder = g_path_get_dirname(path);
	g_autofree char *lock = g_build_filename(folder, FOLDER_LOCK, NULL);
	struct stat status;
	return !stat(path, &status) && status.st_mtime >= time(NULL) - LONGEST_SILENCE_SECONDS &&
	       is_locked(lock);
}

/* The locks are tested first, so a file that is finished meanwhile does not look cut. */
static struct profile *load_dated(const char *path, bool *is_growing, GError **error)
{
	bool is_held = is_locked(path);
	*is_growing = is_held || seems_in_use(path);
	struct profile *profile = load_file_with(path, *is_growing ? LOAD_GROWING : 0, error);
	if (!profile || !series_of(profile))
		return profile;
	if (!profile_find_setting(profile, 1, SERIES_FILE_SETTING)) {
		series_files_declare(profile);
	} else if (*is_growing && !is_held) {
		/* Whoever declares a file also locks it. */
		profile_free(profile);
		*is_growing = false;
		return load_file(path, error);
	}
	return profile;
}

struct profile *folder_load_file(const char *path, GError **error)
{
	return folder_start_of(path) ? load_dated(path, &(bool){ false }, error)
				     : load_file(path, error);
}

struct reading {
	GPtrArray *paths;
	GPtrArray *troubles;
	bool is_growing; /* the file that was loaded last */
};

/* One bad file must not hide a week of good ones. */
static struct profile *load_member(struct reading *reading, size_t index, GError **error)
{
	const char *path = reading->paths->pdata[index];
	g_autoptr(GError) cause = NULL;
	reading->is_growing = false;
	struct profile *profile = folder_start_of(path)
					  ? load_dated(path, &reading->is_growing, &cause)
					  : load_file(path, &cause);
	if (!profile && cause->code == EACCES)
		error_set(error, EACCES, "%s; only root and the user who recorded it may",
			  cause->message);
	else if (!profile && cause->code != ENOENT)
		g_ptr_array_add(reading->troubles, g_strdup(cause->message));
	return profile;
}

/* A file is named some time before its run starts, and files are chosen by their names. */
static int64_t start_of(const char *path, const struct profile *profile)
{
	return folder_start_of(path) ?: profile_first_run(profile)->start_ns / 1000;
}

/* `latest` is the last of the paths, loaded already. */
static struct profile *join_members(struct reading *reading, struct profile *latest,
				    int64_t *left_out_since, GError **error)
{
	const GPtrArray *paths = reading->paths;
	AUTO(profile) last = latest;
	SCOPED(load_sum) sum = { 0 };
	size_t other_count = 0;
	int64_t changed_at = 0;
	bool follows_other = false;
	g_autofree char *wanted = g_strdup(series_of(latest));
	for (size_t i = 0; i < paths->len; i++) {
		g_autoptr(GError) refusal = NULL;
		AUTO(profile)
		next = i + 1 < paths->len ? load_member(reading, i, &refusal)
					  : g_steal_pointer(&last);
		if (refusal) {
			g_propagate_error(error, g_steal_pointer(&refusal));
			return NULL;
		}
		if (!next)
			continue;
		bool is_other = g_strcmp0(series_of(next), wanted);
		changed_at = follows_other ? start_of(paths->pdata[i], next) : changed_at;
		follows_other = is_other;
		if (is_other && !other_count++)
			*left_out_since = start_of(paths->pdata[i], next);
		if (!is_other &&
		    !load_sum_add(&sum, g_steal_pointer(&next), paths->pdata[i], error))
			return NULL;
	}
	g_autofree char *moment = wall_clock_format(changed_at, true);
	if (other_count)
		profile_warn(
			sum.profile,
			"left out %zu earlier file%s with other events or filters; --until '%s' shows the last of those",
			other_count, other_count == 1 ? "" : "s", moment);
	return g_steal_pointer(&sum.profile);
}

/* Makes the downtime that of `span`. At an open end, nothing beyond the files is missing. */
static void fit_downtime(struct profile *joined, struct load_span span, bool is_growing)
{
	int64_t start = profile_first_run(joined)->start_ns / 1000;
	if (span.since) {
		downtime_add(joined, span.since - start, 0);
		downtime_remove(joined, INT64_MIN, span.since - start);
	}
	if (span.until && !is_growing)
		downtime_add(joined, MAX(profile_first_run(joined)->duration, span.since - start),
			     span.until - start);
	if (span.until)
		downtime_remove(joined, span.until - start, INT64_MAX);
}

static struct profile *load_members(struct reading *reading, struct load_span span, int64_t now,
				    GError **error)
{
	GPtrArray *paths = reading->paths;
	struct profile *latest = NULL;
	while (paths->len && !(latest = load_member(reading, paths->len - 1, error))) {
		if (*error)
			return NULL;
		g_ptr_array_remove_index(paths, paths->len - 1);
	}
	bool is_growing = reading->is_growing;
	int64_t left_out_since = 0;
	struct profile *joined =
		latest ? join_members(reading, latest, &left_out_since, error) : NULL;
	if (!joined || !series_of(joined))
		return joined;
	if (span.since || span.until)
		span.until = MIN(span.until ?: now, now);
	if (!span.since && left_out_since < profile_first_run(joined)->start_ns / 1000)
		span.since = left_out_since;
	fit_downtime(joined, span, is_growing);
	return joined;
}

struct profile *folder_load(const char *folder, struct load_span span, GError **error)
{
	/* Before the listing, which lacks any file that begins later. */
	int64_t now = g_get_real_time();
	/* Where operf and opcontrol record, within their --session-dir. */
	g_autofree char *session = g_build_filename(folder, "samples", "current", NULL);
	g_autoptr(GPtrArray) paths =
		folder_list(g_file_test(session, G_FILE_TEST_IS_DIR) ? session : folder, error);
	if (!paths)
		return NULL;
	bool has_any = paths->len;
	for (size_t i = paths->len; i--;) {
		if (!may_reach_into(paths->pdata[i], span))
			g_ptr_array_remove_index(paths, i);
	}
	g_autoptr(GPtrArray) troubles = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GError) cause = NULL;
	struct reading reading = { .paths = paths, .troubles = troubles };
	struct profile *joined = load_members(&reading, span, now, &cause);
	if (cause || (!joined && troubles->len))
		error_set(error, 0, "%s", cause ? cause->message : (char *)troubles->pdata[0]);
	else if (!joined)
		error_set(error, ENODATA, "cannot read %s: the directory holds no profile%s",
			  folder, has_any ? " of that time" : " (*" FOLDER_SUFFIX ")");
	for (size_t i = 0; joined && i < troubles->len; i++) {
		profile_warn(joined, "%s; showing the other files", (char *)troubles->pdata[i]);
		joined->incomplete = true;
	}
	return joined;
}
