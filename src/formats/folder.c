#include "formats/folder.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>

#include "profile/series.h"
#include "profile/wall_clock.h"

/* A file's time of change comes from a coarser clock than its samples. */
#define CLOCK_SLACK G_TIME_SPAN_SECOND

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

struct profile *folder_load_file(const char *path, GError **error)
{
	return load_file_with(path, folder_start_of(path) ? LOAD_GROWING : 0, error);
}

/* One bad file must not hide a week of good ones. */
static struct profile *load_member(const char *path, GPtrArray *troubles, GError **error)
{
	g_autoptr(GError) cause = NULL;
	struct profile *profile = folder_load_file(path, &cause);
	if (!profile && cause->code == EACCES)
		error_set(error, EACCES, "%s; only root and the user who recorded it may",
			  cause->message);
	else if (!profile && cause->code != ENOENT)
		g_ptr_array_add(troubles, g_strdup(cause->message));
	return profile;
}

/* A file is named some time before its run starts, and files are chosen by their names. */
static int64_t start_of(const char *path, const struct profile *profile)
{
	return folder_start_of(path) ?: profile_first_run(profile)->start_ns / 1000;
}

/* `latest` is the last of `paths`, loaded already. */
static struct profile *join_members(GPtrArray *paths, struct profile *latest, GPtrArray *troubles,
				    GError **error)
{
	AUTO(profile) last = latest;
	SCOPED(load_sum) sum = { 0 };
	size_t other_count = 0;
	int64_t changed_at = 0;
	bool follows_other = false;
	g_autofree char *wanted = g_strdup(series_of(latest));
	for (size_t i = 0; i < paths->len; i++) {
		g_autoptr(GError) refusal = NULL;
		AUTO(profile)
		next = i + 1 < paths->len ? load_member(paths->pdata[i], troubles, &refusal)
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
		other_count += is_other;
		if (!is_other && !load_sum_add(&sum, g_steal_pointer(&next), error))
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

struct profile *folder_load(const char *folder, struct load_span span, GError **error)
{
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
	g_autoptr(GError) refusal = NULL;
	struct profile *latest = NULL;
	while (!refusal && paths->len &&
	       !(latest = load_member(paths->pdata[paths->len - 1], troubles, &refusal)))
		g_ptr_array_remove_index(paths, paths->len - 1);
	if (refusal || (!latest && troubles->len))
		error_set(error, 0, "%s", refusal ? refusal->message : (char *)troubles->pdata[0]);
	else if (!latest)
		error_set(error, ENODATA, "cannot read %s: the directory holds no profile%s",
			  folder, has_any ? " of that time" : " (*" FOLDER_SUFFIX ")");
	struct profile *joined = latest ? join_members(paths, latest, troubles, error) : NULL;
	for (size_t i = 0; joined && i < troubles->len; i++) {
		profile_warn(joined, "%s; showing the other files", (char *)troubles->pdata[i]);
		joined->incomplete = true;
	}
	return joined;
}
