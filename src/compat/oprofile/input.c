#include "compat/oprofile/input.h"

#include <errno.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/options/selection.h"
#include "compat/oprofile/events.h"
#include "events/generic.h"
#include "formats/folder.h"
#include "formats/gap_comments.h"
#include "open/late_names.h"
#include "query/interpreters.h"
#include "symbols/kernel_symbols.h"

#define NAMES_ONLY_KERNEL "kallsyms"

struct verdict {
	const char *application;
	const char *image;
	/* not in the key */
	bool is_kept;
};

static const char *archive_of(const struct op_input *input)
{
	const GPtrArray *values = input->specification.values[OP_ARCHIVE];
	return values ? values->pdata[values->len - 1] : NULL;
}

static char *choose_directory(const struct op_input *input)
{
	if (archive_of(input))
		return g_build_filename(archive_of(input), OP_SYSTEM_DIRECTORY, NULL);
	if (input->reading->directory)
		return g_strdup(input->reading->directory);
	return g_file_test(OP_LOCAL_DIRECTORY, G_FILE_TEST_IS_DIR) ? g_strdup(OP_LOCAL_DIRECTORY)
								   : op_session_recall();
}

static bool add_folder(const char *folder, GPtrArray *paths, GError **error)
{
	GPtrArray *members = folder_list(folder, error);
	if (members)
		g_ptr_array_extend_and_steal(paths, members);
	return members;
}

static bool list_files(const struct op_input *input, GPtrArray *paths, GError **error)
{
	const struct op_specification *specification = &input->specification;
	g_autofree char *samples = op_session_path(input->directory, NULL);
	if (g_file_test(input->directory, G_FILE_TEST_IS_REGULAR)) {
		g_ptr_array_add(paths, g_strdup(input->directory));
		return true;
	}
	g_autoptr(GDir) listing = g_dir_open(samples, 0, NULL);
	if (!listing)
		return add_folder(errno == ENOENT ? input->directory : samples, paths, error);
	for (const char *name; (name = g_dir_read_name(listing));) {
		g_autofree char *folder = op_session_path(input->directory, name);
		bool is_named = specification->values[OP_SESSION]
					? op_specification_names(specification, OP_SESSION, name)
					: g_str_equal(name, OP_CURRENT);
		if (is_named && !op_specification_names(specification, OP_SESSION_EXCLUDE, name) &&
		    !add_folder(folder, paths, error))
			return false;
	}
	return true;
}

static bool load_sessions(struct op_input *input, GError **error)
{
	GPtrArray *paths = input->files = g_ptr_array_new_with_free_func(g_free);
	if (!list_files(input, paths, error))
		return false;
	SCOPED(load_sum) sum = { 0 };
	for (size_t i = 0; i < paths->len; i++) {
		g_autoptr(GError) cause = NULL;
		struct profile *next = load_file_with(paths->pdata[i], LOAD_GROWING, &cause);
		if (!next && (paths->len == 1 || cause->code == EACCES))
			return error_set(error, cause->code, "%s", cause->message);
		if (!next)
			cli_say("%s; showing the other files", cause->message);
		else if (!load_sum_add(&sum, next, paths->pdata[i], error))
			return false;
	}
	input->profile = g_steal_pointer(&sum.profile);
	return input->profile ||
	       error_set(
		       error, ENODATA,
		       "no sample files found in %s for %s; operf and opcontrol --start record them",
		       input->directory,
		       input->specification.values[OP_SESSION] ? input->words
							       : "the current session");
}

static void gather_folders(struct op_input *input)
{
	g_autoptr(GHashTable) folders = g_hash_table_new(g_str_hash, g_str_equal);
	g_auto(GStrv) listed = g_strsplit(input->reading->image_paths ?: "", ",", -1);
	const char *root = archive_of(input) ?: input->reading->root;
	for (char **folder = listed; *folder; folder++)
		g_hash_table_add(folders, (char *)profile_string(input->profile, *folder));
	for (uint32_t id = 0; root && id < profile_count(input->profile, PROFILE_IMAGES); id++) {
		g_autofree char *parent =
			id ? g_path_get_dirname(profile_image(input->profile, id)->path)
			   : g_strdup("/usr/lib/debug");
		g_autofree char *folder = g_build_filename(root, parent, NULL);
		g_hash_table_add(folders, (char *)profile_string(input->profile, folder));
	}
	input->search.folders = (char **)g_hash_table_get_keys_as_array(folders, NULL);
}

static int64_t number_setting(const struct profile *profile, uint32_t run, const char *name)
{
	gint64 number = 0;
	g_ascii_string_to_signed(profile_find_setting(profile, run, name) ?: "", 10, 1, INT64_MAX,
				 &number, NULL);
	return number;
}

static struct op_event describe_metric(struct profile *profile, uint32_t run,
				       const struct metric *metric)
{
	g_autofree char *setting = g_strconcat("period of ", metric->name, NULL);
	struct op_event event = { metric->name, number_setting(profile, run, setting) };
	if (!g_str_equal(metric->name, "cpu"))
		return event;
	const char *clock = strstr(profile_find_setting(profile, run, "event") ?: "", "cpu-clock")
				    ?: "cpu-clock";
	g_autofree char *name = g_strndup(clock, strcspn(clock, ", "));
	int64_t frequency = number_setting(profile, run, "frequency");
	return (struct op_event){ profile_string(profile, name), event.count
									 ?: frequency
									    ? 1000000000 / frequency
									    : 0 };
}

static bool is_meant(const struct op_specification *specification, struct op_event event)
{
	g_autofree char *old_name = op_event_name(event.name);
	g_autofree char *unmasked = g_strndup(old_name, strcspn(old_name, ":"));
	return op_specification_allows_number(specification, OP_COUNT, event.count) &&
	       (!specification->values[OP_UNIT_MASK] ||
		op_specification_allows_number(specification, OP_UNIT_MASK,
					       op_event_describe(event.name).mask)) &&
	       (op_specification_allows(specification, OP_EVENT, event.name) ||
		op_specification_names(specification, OP_EVENT, old_name) ||
		op_specification_names(specification, OP_EVENT, unmasked) ||
		op_specification_names(specification, OP_EVENT, generic_translate(old_name)));
}

static void describe_runs(struct op_input *input)
{
	struct profile *profile = input->profile;
	size_t run_count = profile_count(profile, PROFILE_RUNS),
	       metric_count = profile_count(profile, PROFILE_METRICS);
	input->events = g_new0(struct op_event, run_count * metric_count);
	input->setups = g_new0(struct op_setup, run_count);
	for (uint32_t run = 0; run < run_count; run++) {
		input->setups[run] =
			op_setup_parse(profile_find_setting(profile, run, OP_TAG_SETTING));
		table_for_each(id, &profile->tables[PROFILE_METRICS]) {
			const struct metric *metric = profile_metric(profile, id);
			struct op_event event = describe_metric(profile, run, metric);
			if (metric->sampled && (id == 1 || !g_str_equal(metric->name, "samples")) &&
			    is_meant(&input->specification, event))
				input->events[run * metric_count + id] = event;
		}
	}
}

static void name_images(struct op_input *input)
{
	struct profile *profile = input->profile;
	const char *kernel = profile_string(profile, NAMES_ONLY_KERNEL);
	input->image_paths = g_new(const char *, profile_count(profile, PROFILE_IMAGES));
	for (uint32_t id = 0; id < profile_count(profile, PROFILE_IMAGES); id++) {
		const struct image *image = profile_image(profile, id);
		bool is_kernel = g_str_equal(image->name, KERNEL_IMAGE_NAME);
		input->image_paths[id] = *image->path ? image->path
					 : is_kernel  ? profile_string(profile, NAMES_ONLY_KERNEL)
						      : image->name;
		kernel = is_kernel ? input->image_paths[id] : kernel;
	}
	input->applications = g_new(const char *, profile_count(profile, PROFILE_PROCESSES));
	for (uint32_t id = 0; id < profile_count(profile, PROFILE_PROCESSES); id++) {
		const struct process *process = profile_process(profile, id);
		const char *program =
			profile_find_label(profile, process->labels, PROFILE_PROGRAM_LABEL);
		bool is_kernel_thread = profile_find_setting(profile, process->run, "scope") &&
					(!*process->command || *process->command == '[');
		input->applications[id] = program ?: is_kernel_thread ? kernel : process->name;
	}
}

static void say_caveats(struct profile *profile)
{
	cli_say_all("", profile->warnings);
	g_autoptr(GPtrArray) gaps = gap_comments_sentences(profile);
	cli_say_all("", gaps);
}

struct op_input *op_input_new(const struct op_reading *reading, char *const *words, GError **error)
{
	AUTO(op_input) input = g_new0(struct op_input, 1);
	input->reading = reading;
	input->words = g_strjoinv(" ", (char **)words);
	table_init(&input->verdicts, sizeof(struct verdict), offsetof(struct verdict, is_kept));
	if (!op_specification_add(&input->specification, words, error))
		return NULL;
	input->directory = choose_directory(input);
	if (!load_sessions(input, error))
		return NULL;
	input->processor = op_processor_load(input->directory);
	gather_folders(input);
	late_names_apply(input->profile, &input->search);
	/* There is no --native here, so naming an image stands for it. */
	GPtrArray *const *values = input->specification.values;
	if (reading->folds_interpreters && !values[OP_IMAGE] && !values[OP_LIB_IMAGE] &&
	    !values[OP_UNTAGGED])
		interpreters_fold(input->profile);
	describe_runs(input);
	name_images(input);
	say_caveats(input->profile);
	return g_steal_pointer(&input);
}

void op_input_free(struct op_input *input)
{
	op_specification_deinit(&input->specification);
	g_clear_pointer(&input->profile, profile_free);
	g_clear_pointer(&input->files, g_ptr_array_unref);
	table_deinit(&input->verdicts);
	g_free(input->words);
	g_free(input->directory);
	g_free(input->processor);
	g_free(input->search.folders);
	g_free(input->events);
	g_free(input->setups);
	g_free(input->applications);
	g_free(input->image_paths);
	g_free(input);
}

struct image_file *op_input_open_binary(const struct image *image, const char *path)
{
	AUTO(image_file) file = image_file_open(path);
	bool is_same = file && g_str_equal(file->build_id, image->build_id) &&
		       (*image->build_id || file->modified_ns == image->modified_ns);
	return is_same ? g_steal_pointer(&file) : NULL;
}

static bool judge(const struct op_input *input, const char *application, const char *image)
{
	const struct op_specification *words = &input->specification;
	bool is_named = op_specification_names(words, OP_UNTAGGED, image) ||
			op_specification_names(words, OP_IMAGE, image);
	if (op_specification_names(words, OP_IMAGE_EXCLUDE, application) ||
	    op_specification_names(words, OP_IMAGE_EXCLUDE, image) ||
	    op_specification_names(words, OP_LIB_IMAGE_EXCLUDE, image) ||
	    !op_specification_allows(words, OP_LIB_IMAGE, image))
		return false;
	if (input->reading->excludes_dependents && image != application && !is_named)
		return false;
	return is_named || (!words->values[OP_UNTAGGED] && !words->values[OP_IMAGE]) ||
	       op_specification_names(words, OP_UNTAGGED, application) ||
	       op_specification_names(words, OP_IMAGE, application);
}

bool op_input_keeps(struct op_input *input, const struct sample *sample)
{
	const struct profile *profile = input->profile;
	const struct op_specification *words = &input->specification;
	const struct thread *thread = profile_thread(profile, sample->thread);
	uint32_t image =
		profile_function_at(input->profile, profile_stack(profile, sample->stack)->location)
			->image;
	struct verdict verdict = { input->applications[thread->process],
				   .image = input->image_paths[image] };
	uint32_t id = table_find(&input->verdicts, &verdict);
	if (!id) {
		verdict.is_kept = judge(input, verdict.application, verdict.image);
		id = table_append(&input->verdicts, &verdict);
	}
	return ((struct verdict *)table_row(&input->verdicts, id))->is_kept &&
	       op_specification_allows_number(words, OP_TID, thread->tid) &&
	       op_specification_allows_number(words, OP_TGID,
					      profile_process(profile, thread->process)->pid) &&
	       op_specification_allows_number(words, OP_CPU, sample->cpu - 1);
}

bool op_input_refuse_empty(const struct op_input *input, GError **error)
{
	g_autofree char *words =
		g_strconcat(input->reading->excludes_dependents ? "--exclude-dependent " : "",
			    input->words, NULL);
	if (!*g_strchomp(words))
		return error_set(error, ENODATA, "there are no samples to show in %s",
				 input->directory);
	return error_set(error, ENODATA,
			 "no samples in %s match %s; opreport without that shows what there is",
			 input->directory, words);
}
