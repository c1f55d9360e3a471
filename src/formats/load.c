#include "formats/load.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "formats/importers.h"
#include "formats/lookalikes.h"
#include "profile/merge.h"
#include "profile/reader.h"

/* The first that claims a file reads it, so formats with a sure signature come first. */
static const struct importer importers[] = {
	{ "tally", profile_has_magic, profile_read },
	{ "pprof", pprof_detect, pprof_import },
	{ "igprof", igprof_detect, igprof_import },
	{ "callgrind", callgrind_detect, callgrind_import },
	{ "perf script", perf_script_detect, perf_script_import },
	{ "folded", folded_detect, folded_import },
};

#define READ_SIZE (1 << 20)

struct input {
	const char *name;
	gzFile file; /* passes on unchanged what is not gzip */
	GString *content;
	uint64_t stored_size;
	bool cut_short;
};

static void input_deinit(struct input *input)
{
	if (input->file)
		gzclose(input->file);
	if (input->content)
		g_string_free(input->content, true);
}

static bool open_input(struct input *input, const char *path, GError **error)
{
	bool standard = g_str_equal(path, "-");
	input->name = standard ? "standard input" : path;
	int fd = standard ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return error_set(
			error, errno, "cannot read %s: %s%s", input->name, g_strerror(errno),
			errno == ENOENT ? "; name a profile, or make one with tally record" : "");
	struct stat status = { 0 };
	bool device = fstat(fd, &status) == 0 && S_ISCHR(status.st_mode);
	if (device) {
		close(fd);
		return error_set(error, 0,
				 "cannot read %s: it is a terminal or device, not a profile",
				 input->name);
	}
	input->file = gzdopen(fd, "rb");
	input->stored_size = status.st_size;
	input->content = g_string_new(NULL);
	return true;
}

/* The size of a pipe's content is not known beforehand, so a pipe gets a fixed allowance. */
static uint64_t size_limit(const struct input *input)
{
	if (gzdirect(input->file))
		return LOAD_MAX_SIZE;
	if (!input->stored_size)
		return LOAD_GZIP_PIPE_SIZE;
	return CLAMP(input->stored_size * LOAD_GZIP_MAX_RATIO, LOAD_GZIP_FREE_SIZE, LOAD_MAX_SIZE);
}

static bool read_input(struct input *input, GError **error)
{
	GString *content = input->content;
	for (int count = 1; count > 0;) {
		size_t size = content->len;
		if (size > size_limit(input))
			return error_set(
				error, 0, "cannot read %s: it %s the limit of %d MiB%s",
				input->name, gzdirect(input->file) ? "is over" : "expands past",
				(int)(size_limit(input) >> 20),
				gzdirect(input->file) ? "" : "; if you trust it, gunzip it first");
		g_string_set_size(content, size + READ_SIZE);
		count = gzread(input->file, content->str + size, READ_SIZE);
		g_string_truncate(content, size + MAX(count, 0));
	}
	int cause = errno;
	int status;
	gzerror(input->file, &status);
	input->cut_short = status == Z_BUF_ERROR;
	if (status == Z_ERRNO)
		return error_set(error, cause, "cannot read %s: %s", input->name,
				 g_strerror(cause));
	if (status != Z_OK && !(input->cut_short && content->len))
		return error_set(error, 0, "cannot read %s: its gzip data is damaged", input->name);
	if (!content->len)
		return error_set(error, 0, "cannot read %s: it is empty", input->name);
	return true;
}

static struct profile *import(GBytes *content, const char *name, GError **error)
{
	const char *explanation = lookalike_explain(content);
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

struct profile *load_file(const char *path, GError **error)
{
	SCOPED(input) input = { 0 };
	if (!open_input(&input, path, error) || !read_input(&input, error))
		return NULL;
	g_autoptr(GBytes) content = g_string_free_to_bytes(g_steal_pointer(&input.content));
	struct profile *profile = import(content, input.name, error);
	if (!profile)
		return NULL;
	profile_name_remaining(profile);
	profile->incomplete |= input.cut_short;
	if (input.cut_short)
		profile_warn(profile, "the gzip data of %s is cut short; showing what is there",
			     input.name);
	return profile;
}

static const char *default_metric(const struct profile *profile)
{
	return profile_metric(profile, profile_count(profile, PROFILE_METRICS) > 1)->name;
}

struct profile *load_files(char *const *paths, GError **error)
{
	AUTO(profile) merged = load_file(paths[0], error);
	for (size_t i = 1; merged && paths[i]; i++) {
		AUTO(profile) next = load_file(paths[i], error);
		if (!next || !profile_merge(merged, next, error))
			return NULL;
		const char *metric = default_metric(merged);
		if (*metric && !profile_find_metric(next, metric))
			profile_warn(merged, "%s has no metric %s, and adds only to others; see -m",
				     paths[i], metric);
	}
	return g_steal_pointer(&merged);
}
