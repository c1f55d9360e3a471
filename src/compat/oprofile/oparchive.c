/* oparchive: copies the chosen samples, with their binaries and debug files, to read elsewhere. */
#include <errno.h>
#include <sys/sendfile.h>

#include "cli/cli.h"
#include "cli/options/selection.h"
#include "compat/compat.h"
#include "compat/oprofile/text.h"
#include "formats/folder.h"
#include "os/output_tree.h"
#include "os/private_file.h"
#include "profile/prune.h"
#include "profile/secrets.h"
#include "profile/writer.h"
#include "query/excerpt.h"
#include "query/scan.h"
#include "symbols/kernel_addresses.h"

#define SAMPLES_PATH OP_SYSTEM_DIRECTORY "/samples/" OP_CURRENT "/archive" FOLDER_SUFFIX

struct archive {
	struct op_input *input;
	const struct output_tree *tree; /* NULL to list the files only */
	bool *has_samples;		/* by image */
	bool is_partial;		/* the specification leaves samples out */
};

static bool keep_chosen_samples(struct archive *archive, GError **error)
{
	struct profile *profile = archive->input->profile;
	AUTO(query) query = query_new(profile, NULL, NULL, error);
	if (!query)
		return false;
	AUTO(query_scan) scan = query_scan_new(query);
	size_t old_blocks = profile->sample_blocks->len, kept = 0;
	struct sample sample;
	for (const int64_t *values; (values = query_scan_sample(scan, &sample));) {
		uint32_t run =
			profile_process(profile, profile_thread(profile, sample.thread)->process)
				->run;
		bool is_meant = false;
		table_for_each(metric, &profile->tables[PROFILE_METRICS])
			is_meant |= values[metric - 1] &&
				    op_input_event(archive->input, run, metric)->name;
		bool is_kept = is_meant && op_input_keeps(archive->input, &sample);
		archive->is_partial |= is_meant && !is_kept;
		if (!is_kept)
			continue;
		samples_add(profile, &sample, values);
		archive->has_samples[profile_location(profile, profile_stack(profile, sample.stack)
								       ->location)
					     ->image] = true;
		kept++;
	}
	g_ptr_array_remove_range(profile->sample_blocks, 0, old_blocks);
	return kept || op_input_refuse_empty(archive->input, error);
}

static bool copy_file(const struct archive *archive, const struct image_file *file,
		      const char *path, GError **error)
{
	if (!archive->tree) {
		op_text_cell(stdout, file->path, 0);
		return putchar('\n');
	}
	FILE *out = output_tree_spares(archive->tree, path, file->path, error)
			    ? output_tree_create(archive->tree, path, error)
			    : NULL;
	if (!out)
		return false;
	off_t offset = 0;
	while (offset < file->status.st_size &&
	       sendfile(fileno(out), file->fd, &offset, file->status.st_size - offset) > 0)
		continue;
	int cause = errno;
	futimens(fileno(out), (struct timespec[]){ file->status.st_atim, file->status.st_mtim });
	fchmod(fileno(out), file->status.st_mode & 0755);
	return output_tree_close(archive->tree, path, out, error) &&
	       (offset == file->status.st_size ||
		error_set(error, cause, "cannot copy %s: %s", file->path, g_strerror(cause)));
}

static struct image_file *find_binary(const struct op_input *input, const struct image *image)
{
	g_autofree char *name = g_path_get_basename(image->path);
	struct image_file *file = op_input_open_binary(image, image->path);
	for (char **folder = input->search.folders; !file && *folder; folder++) {
		g_autofree char *path = g_build_filename(*folder, name, NULL);
		file = op_input_open_binary(image, path);
	}
	return file;
}

static bool copy_image(const struct archive *archive, const struct image *image, GError **error)
{
	AUTO(image_file) file = find_binary(archive->input, image);
	if (!file) {
		cli_say("left out %s, which has gone or changed; its names and hot code are in the samples",
			image->path);
		return true;
	}
	AUTO(image_file) debug = debug_file_find(&archive->input->search, "", file);
	g_autofree char *by_id = *file->build_id
					 ? g_strdup_printf("/usr/lib/debug/.build-id/%.2s/%s.debug",
							   file->build_id, file->build_id + 2)
					 : NULL;
	return copy_file(archive, file, image->path, error) &&
	       (!debug || copy_file(archive, debug, by_id ?: debug->path, error));
}

static bool check_unused(const struct archive *archive, GError **error)
{
	g_autofree char *folder = g_build_filename(archive->tree->path, OP_SYSTEM_DIRECTORY,
						   "samples", OP_CURRENT, NULL);
	g_autoptr(GPtrArray) present = folder_list(folder, NULL);
	if (present && present->len)
		return error_set(error, EEXIST,
				 "%s holds samples already; choose another --output-directory",
				 folder);
	return true;
}

static bool write_samples(const struct archive *archive, GError **error)
{
	const char *note = OP_SYSTEM_DIRECTORY "/" OP_PROCESSOR_FILE;
	if (archive->is_partial) {
		excerpt_add_gaps(archive->input->profile, "a profile specification");
		profile_prune(archive->input->profile, false);
	}
	FILE *out = output_tree_create(archive->tree, SAMPLES_PATH, error);
	if (!out)
		return false;
	private_file_protect(fileno(out));
	profile_mask_secrets(archive->input->profile);
	kernel_addresses_hide(archive->input->profile, true);
	AUTO(profile_writer)
	writer = profile_writer_new(archive->input->profile, fileno(out), "the archive");
	bool is_written = profile_writer_finish(writer, error);
	if (!output_tree_close(archive->tree, SAMPLES_PATH, out, is_written ? error : NULL) ||
	    !is_written)
		return false;
	out = output_tree_create(archive->tree, note, error);
	if (out)
		fputs(archive->input->processor, out);
	return out && output_tree_close(archive->tree, note, out, error);
}

static bool write_archive(struct op_input *input, const char *folder, GError **error)
{
	g_autofree bool *has_samples = g_new0(bool, profile_count(input->profile, PROFILE_IMAGES));
	SCOPED(output_tree) tree = { .fd = -1 };
	struct archive archive = { .input = input,
				   .tree = folder ? &tree : NULL,
				   .has_samples = has_samples };
	if (!keep_chosen_samples(&archive, error) ||
	    (folder && (!output_tree_init(&tree, folder, error) || !check_unused(&archive, error))))
		return false;
	for (size_t i = 0; !folder && i < input->files->len; i++) {
		op_text_cell(stdout, input->files->pdata[i], 0);
		putchar('\n');
	}
	table_for_each(id, &input->profile->tables[PROFILE_IMAGES]) {
		const struct image *image = profile_image(input->profile, id);
		if (has_samples[id] && *image->path == '/' && !copy_image(&archive, image, error))
			return false;
	}
	/* Last, since it gives the images new ids. */
	return !folder || write_samples(&archive, error);
}

int compat_oparchive(int argc, char **argv)
{
	struct op_reading reading = { 0 };
	const char *folder = NULL;
	bool only_lists = false;
	g_autoptr(GPtrArray) words = g_ptr_array_new();
	const struct flag flags[] = { { "-o", "--output-directory", FLAG_TEXT, &folder, "DIR",
					"Write the archive here; archive:DIR reads it" },
				      { "-l", "--list-files", FLAG_SWITCH, &only_lists, NULL,
					"Only list the files that it would be made of" },
				      OP_READING_FLAGS(reading),
				      { 0 } };
	int status = op_parse_flags("(-o DIR | -l) [OPTION...] [SPECIFICATION...]", flags, false,
				    argv, words);
	if (status >= 0)
		return status;
	if (!folder && !only_lists) {
		cli_say("oparchive needs --output-directory or --list-files");
		return CLI_ERROR;
	}
	g_autoptr(GError) error = NULL;
	AUTO(op_input) input = op_input_new(&reading, (char **)words->pdata, &error);
	return input && write_archive(input, only_lists ? NULL : folder, &error)
		       ? cli_finish_output(CLI_SUCCESS)
		       : cli_fail(error);
}
