#include "formats/load.h"

#include <errno.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/folder.h"
#include "formats/import.h"
#include "formats/importers.h"
#include "formats/lookalikes.h"
#include "formats/perf_data.h"
#include "formats/repeated_runs.h"
#include "formats/unpack.h"
#include "os/pages.h"
#include "profile/merge.h"
#include "profile/reader.h"
#include "profile/series.h"
#include "profile/zeroings.h"

/* The first that claims a file reads it, so formats with a sure signature come first. */
static const struct importer importers[] = {
	{ "tally", profile_has_magic, profile_read },
	{ "pprof", pprof_detect, pprof_import },
	{ "gperftools", gperftools_detect, gperftools_import },
	{ "igprof", igprof_detect, igprof_import },
	{ "callgrind", callgrind_detect, callgrind_import },
	{ "perf script", perf_script_detect, perf_script_import },
	{ "folded", folded_detect, folded_import },
};

#define READ_SIZE (1 << 20)

static bool read_error(const char *name, GError **error)
{
	return error_set(error, errno, "cannot read %s: %s%s", name, g_strerror(errno),
			 errno == ENOENT ? "; name a profile, or make one with tally record" : "");
}

static bool read_all(int fd, const char *name, GString *content, GError **error)
{
	struct stat status;
	if (fstat(fd, &status) != 0)
		return read_error(name, error);
	if (S_ISCHR(status.st_mode))
		return error_set(error, 0,
				 "cannot read %s: it is a terminal or device, not a profile", name);
	if ((size_t)status.st_size <= LOAD_MAX_SIZE) {
		g_string_set_size(content, status.st_size + READ_SIZE);
		g_string_truncate(content, 0);
		pages_use_huge(content->str, status.st_size);
	}
	for (ssize_t count = 1; count;) {
		size_t size = content->len;
		if (MAX(size, (size_t)status.st_size) > LOAD_MAX_SIZE)
			return error_set(error, 0,
					 "cannot read %s: it is over the limit of %zu GiB", name,
					 LOAD_MAX_SIZE >> 30);
		g_string_set_size(content, size + READ_SIZE);
		count = read(fd, content->str + size, READ_SIZE);
		if (count < 0 && errno != EINTR)
			return read_error(name, error);
		g_string_truncate(content, size + MAX(count, 0));
	}
	return true;
}

/* A recorder locks its file until it has written the end, and the lock dies with it. */
static bool is_being_recorded(int fd)
{
	struct stat status;
	if (fstat(fd, &status) || !S_ISREG(status.st_mode))
		return false;
	if (flock(fd, LOCK_SH | LOCK_NB))
		return errno == EWOULDBLOCK;
	flock(fd, LOCK_UN);
	return false;
}

struct input {
	const char *name;
	const char *plain_path; /* where another program finds the same content, or NULL */
	bool is_cut_short;
};

static GBytes *read_content(const char *path, struct input *input, enum load_flags *flags,
			    GError **error)
{
	const char *name = input->name;
	int fd = g_str_equal(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0) {
		read_error(name, error);
		return NULL;
	}
	/* Before reading, so that a file that is finished meanwhile does not look cut. */
	*flags |= is_being_recorded(fd) ? LOAD_LIVE : 0;
	GString *text = g_string_new(NULL);
	bool complete = read_all(fd, name, text, error);
	close(fd);
	g_autoptr(GBytes) stored = g_string_free_to_bytes(text);
	GBytes *content =
		complete ? unpack(stored, name, LOAD_MAX_SIZE, &input->is_cut_short, error) : NULL;
	/* Names such as /dev/stdin mean something else in another process. */
	if (content == stored && !g_str_equal(path, "-") && !g_str_has_prefix(path, "/dev/") &&
	    !g_str_has_prefix(path, "/proc/") && g_file_test(path, G_FILE_TEST_IS_REGULAR))
		input->plain_path = path;
	return content;
}

static struct profile *import_through_perf(GBytes *content, const struct input *input,
					   GError **error)
{
	struct perf_run run;
	if (!perf_run_start(&run, content, input->plain_path, input->name, error))
		return NULL;
	GString *output = g_string_new(NULL);
	bool is_read = read_all(run.output, input->name, output, error);
	g_autoptr(GBytes) text = g_string_free_to_bytes(output);
	g_autofree char *remarks = perf_run_finish(&run, is_read ? error : NULL);
	struct profile *profile =
		is_read && remarks ? perf_script_import(text, input->name, error) : NULL;
	if (profile && *remarks)
		profile_warn(profile, "perf says of %s: %s", input->name, remarks);
	return profile;
}

static struct profile *import(GBytes *content, const struct input *input, enum load_flags flags,
			      GError **error)
{
	const char *name = input->name;
	if (perf_data_detect(content))
		return import_through_perf(content, input, error);
	if ((flags & LOAD_MANGLED) && igprof_detect(content))
		return igprof_import_mangled(content, name, error);
	if ((flags & LOAD_VERBATIM) && callgrind_detect(content))
		return callgrind_import_verbatim(content, name, error);
	if ((flags & (LOAD_GROWING | LOAD_LIVE)) && profile_has_magic(content))
		return profile_read_as(content, name,
				       flags & LOAD_GROWING ? END_NOT_NEEDED : END_TO_COME, error);
	const char *explanation = g_bytes_get_size(content) ? NULL : "it is empty";
	if (!explanation && !profile_has_magic(content))
		explanation = lookalike_explain(content);
	if (explanation) {
		error_set(error, 0, "cannot read %s: %s", name, explanation);
		return NULL;
	}
	g_autoptr(GString) formats = g_string_new(NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(importers); i++) {
		if (importers[i].detect(content))
			return importers[i].read(content, name, error);
		g_string_append_printf(formats, "%s%s", i ? ", " : "", importers[i].format);
	}
	error_set(error, 0, "cannot read %s: it is not a profile in a format that Tally knows (%s)",
		  name, formats->str);
	return NULL;
}

static const char *name_of(const char *path)
{
	return g_str_equal(path, "-") ? "standard input" : path;
}

/* Other tools' files have no ids, so that of a run follows from the content, in a UUID's form. */
static void identify_runs(struct profile *profile, GBytes *content)
{
	size_t size;
	const void *bytes = g_bytes_get_data(content, &size);
	uint32_t crc = libdeflate_crc32(0, bytes, size), adler = libdeflate_adler32(1, bytes, size);
	table_for_each(row, &profile->tables[PROFILE_RUNS]) {
		g_autofree char *id =
			g_strdup_printf("%08x-%04x-%04x-%04x-%012zx", crc, adler >> 16,
					adler & 0xffff, row & 0xffff, size);
		((struct run *)table_row(&profile->tables[PROFILE_RUNS], row))->id =
			profile_string(profile, id);
	}
}

struct profile *load_file_with(const char *path, enum load_flags flags, GError **error)
{
	const char *name = name_of(path);
	struct input input = { .name = name };
	g_autoptr(GBytes) content = read_content(path, &input, &flags, error);
	struct profile *profile = content ? import(content, &input, flags, error) : NULL;
	bool cut_short = input.is_cut_short;
	if (!profile) {
		if (content && cut_short)
			g_prefix_error(error, "the compressed data is cut short: ");
		return NULL;
	}
	if (!profile_has_magic(content))
		identify_runs(profile, content);
	zeroings_apply(profile);
	profile_name_remaining(profile);
	profile->incomplete |= cut_short;
	if (cut_short)
		profile_warn(profile,
			     "the compressed data of %s is cut short; showing what is there", name);
	return profile;
}

struct profile *load_file(const char *path, GError **error)
{
	return load_file_with(path, 0, error);
}

static const char *default_metric(const struct profile *profile)
{
	return profile_metric(profile, profile_count(profile, PROFILE_METRICS) > 1)->name;
}

static bool remove_repeats(struct load_sum *sum, struct load_sum *next, GError **error)
{
	struct listed_profile earlier = { .profile = sum->profile, .runs = sum->runs };
	struct listed_profile later = { .profile = next->profile, .runs = next->runs };
	bool is_done = repeated_runs_remove(&earlier, &later, error);
	if (earlier.profile != sum->profile)
		g_clear_pointer(&sum->series, series_free);
	sum->profile = earlier.profile;
	next->profile = later.profile;
	return is_done;
}

static bool combine(struct load_sum *sum, struct load_sum *next, GError **error)
{
	if (!sum->profile) {
		struct load_sum empty = *sum;
		*sum = *next;
		*next = empty;
		g_clear_pointer(&sum->series, series_free);
		return true;
	}
	if (!next->profile)
		return true;
	if (!series_continues(sum->profile, next->profile)) {
		run_list_append(sum->runs, next->runs, profile_count(sum->profile, PROFILE_RUNS));
		return profile_merge(sum->profile, next->profile, error);
	}
	run_list_append(sum->runs, next->runs, 1);
	sum->series = sum->series ?: series_new(sum->profile);
	return series_add(sum->series, next->profile, error);
}

bool load_sum_add(struct load_sum *sum, struct profile *next, const char *name, GError **error)
{
	SCOPED(load_sum) added = { .profile = next, .runs = run_list_new(next, name) };
	return (!sum->profile || remove_repeats(sum, &added, error)) && combine(sum, &added, error);
}

bool load_sum_add_operand(struct load_sum *sum, struct profile *next, const char *name,
			  GError **error)
{
	const char *metric = sum->profile ? default_metric(sum->profile) : "";
	if (*metric && !profile_find_metric(next, metric))
		profile_warn(sum->profile, "%s has no metric %s, and adds only to others; see -m",
			     name, metric);
	return load_sum_add(sum, next, name, error);
}

void load_sum_deinit(struct load_sum *sum)
{
	g_clear_pointer(&sum->series, series_free);
	g_clear_pointer(&sum->runs, run_list_free);
	g_clear_pointer(&sum->profile, profile_free);
}

/* With --separate-threads, Callgrind leaves NAME empty and writes NAME-01, or NAME.1-01 for a dump.
 */
static bool is_empty_base(const char *path, char *const *paths)
{
	struct stat status;
	if (stat(path, &status) || !S_ISREG(status.st_mode) || status.st_size)
		return false;
	for (; *paths; paths++) {
		if (g_str_has_prefix(*paths, path) &&
		    g_regex_match_simple("^(\\.[0-9]+)?-[0-9]{2,}$", *paths + strlen(path),
					 G_REGEX_RAW, 0))
			return true;
	}
	return false;
}

static struct profile *load_all(char *const *paths, enum load_flags flags, struct load_span span,
				GError **error)
{
	SCOPED(load_sum) sum = { 0 };
	for (char *const *path = paths; *path; path++) {
		if (is_empty_base(*path, paths))
			continue;
		struct profile *next = g_file_test(*path, G_FILE_TEST_IS_DIR)
					       ? folder_load(*path, span, error)
					       : load_file_with(*path, flags, error);
		if (!next || !load_sum_add_operand(&sum, next, name_of(*path), error))
			return NULL;
	}
	return g_steal_pointer(&sum.profile);
}

struct profile *load_files_with(char *const *paths, enum load_flags flags, GError **error)
{
	return load_all(paths, flags, (struct load_span){ 0 }, error);
}

struct profile *load_files_within(char *const *paths, struct load_span span, GError **error)
{
	return load_all(paths, 0, span, error);
}

struct profile *load_files(char *const *paths, GError **error)
{
	return load_files_with(paths, 0, error);
}
