#include "record/image_filter.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "os/proc_files.h"
#include "record/sideband.h"

struct chosen_image {
	char *glob;
	dev_t device;
	ino_t inode; /* 0 unless it names a file */
};

struct image_filter {
	struct capture_bpf *capture;
	GArray *images;
	GHashTable *pids;
};

static void clear_image(void *image)
{
	g_free(((struct chosen_image *)image)->glob);
}

/* Only a path must be that of a file. */
static bool find_image(const char *text, char **found, struct stat *status, GError **error)
{
	*found = strpbrk(text, "*?") ? NULL : g_find_program_in_path(text) ?: g_strdup(text);
	*status = (struct stat){ 0 };
	return !*found || (!stat(*found, status) && S_ISREG(status->st_mode)) ||
	       !strchr(text, '/') ||
	       error_set(error, ENOENT,
			 "there is no image %s; give the path of a program or library, or a glob",
			 text);
}

bool image_filter_check(char *const *images, GError **error)
{
	for (; *images; images++) {
		g_autofree char *found = NULL;
		if (!find_image(*images, &found, &(struct stat){ 0 }, error))
			return false;
	}
	return true;
}

static bool add_image(struct image_filter *filter, const char *text, GError **error)
{
	g_autofree char *found = NULL;
	struct stat status;
	if (!find_image(text, &found, &status, error))
		return false;
	bool is_file = S_ISREG(status.st_mode);
	if (is_file)
		capture_bpf_choose_program(filter->capture, &status);
	struct chosen_image image = { is_file && strchr(text, '/') ? realpath(found, NULL)
								   : g_strdup(text),
				      status.st_dev, status.st_ino };
	g_array_append_val(filter->images, image);
	return true;
}

struct image_filter *image_filter_new(char *const *images, struct capture_bpf *capture,
				      GError **error)
{
	struct image_filter *filter = g_new(struct image_filter, 1);
	*filter = (struct image_filter){ capture,
					 g_array_new(false, false, sizeof(struct chosen_image)),
					 g_hash_table_new(NULL, NULL) };
	g_array_set_clear_func(filter->images, clear_image);
	for (; *images; images++) {
		if (!add_image(filter, *images, error)) {
			image_filter_free(filter);
			return NULL;
		}
	}
	return filter;
}

void image_filter_free(struct image_filter *filter)
{
	g_array_unref(filter->images);
	g_hash_table_unref(filter->pids);
	g_free(filter);
}

bool image_filter_has(const struct image_filter *filter, uint32_t pid)
{
	return g_hash_table_contains(filter->pids, GUINT_TO_POINTER(pid));
}

static void choose(struct image_filter *filter, uint32_t pid, bool is_chosen)
{
	if (is_chosen ? g_hash_table_add(filter->pids, GUINT_TO_POINTER(pid))
		      : g_hash_table_remove(filter->pids, GUINT_TO_POINTER(pid)))
		capture_bpf_choose_process(filter->capture, pid, is_chosen);
}

static void take_mapping(void *context, const struct map_event *event)
{
	struct image_filter *filter = context;
	const char *slash = strrchr(event->path, '/');
	for (size_t i = 0; slash && i < filter->images->len; i++) {
		const struct chosen_image *image =
			&g_array_index(filter->images, struct chosen_image, i);
		if ((image->inode && image->inode == event->inode &&
		     image->device == event->device) ||
		    g_pattern_match_simple(image->glob, event->path) ||
		    g_pattern_match_simple(image->glob, slash + 1))
			choose(filter, event->pid, true);
	}
}

void image_filter_scan(struct image_filter *filter)
{
	g_autoptr(GArray) pids = proc_files_list(0);
	for (size_t i = 0; i < pids->len; i++)
		mapped_file_list(g_array_index(pids, pid_t, i), take_mapping, filter);
}

/* The main thread need not be the last. */
static bool ends_process(struct tasks *tasks, struct life life)
{
	const struct live_thread *thread = tasks_find(tasks, life.tid);
	bool is_main = life.pid == life.tid;
	/* Of a process that was there before us, not all threads are known. */
	return thread ? thread->process->thread_count == 1 &&
				(is_main || thread->process->started_at)
		      : is_main;
}

void image_filter_apply(struct image_filter *filter, struct tasks *tasks,
			const struct perf_event_header *record)
{
	struct life life = sideband_parse_life(record);
	if (record->type == PERF_RECORD_MMAP2)
		sideband_parse_mapping(record, 0, take_mapping, filter);
	else if (record->type == PERF_RECORD_FORK && life.pid != life.parent_pid)
		choose(filter, life.pid, image_filter_has(filter, life.parent_pid));
	else if ((record->type == PERF_RECORD_EXIT && ends_process(tasks, life)) ||
		 (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC))
		choose(filter, life.pid, false);
}
