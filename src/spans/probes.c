#include "spans/probes.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/proc_files.h"
#include "spans/probe_plan.h"
#include "spans/probe_program.h"

#define TIDYING_INTERVAL (250 * NS_PER_MS)

struct probed_file {
	struct image_file *file;
	struct probe_plan plan;
	uint8_t number;
	enum probe_scope scope; /* PROBE_ALWAYS until it is chosen */
	GArray *descriptors;	/* of the probes for all processes */
};

struct target {
	pid_t pid;
	GPtrArray *files;    /* that it maps, or will */
	GHashTable *planted; /* a set of those files, and of the names of return addresses */
	GArray *descriptors;
};

struct probes {
	struct span_batch *batch;
	struct probe_planner planner;
	struct probe_program program;
	GPtrArray *files;	   /* that have probes, by their number */
	GHashTable *known;	   /* by a file's identity; NULL for one without probes */
	GHashTable *targets;	   /* by pid */
	struct probed_code caller; /* see code_of() */
	bool has_started;
	int64_t tidied_at;
};

static char *identify(const struct stat *status)
{
	return g_strdup_printf("%ju %ju %" G_GINT64_FORMAT, (uintmax_t)status->st_dev,
			       (uintmax_t)status->st_ino, clock_ns_of(status->st_mtim));
}

static void plant(struct probes *probes, const struct image_file *file, const GArray *points,
		  pid_t pid, GArray *descriptors)
{
	if (!uprobes_plant(&probes->program.uprobes, file->fd, points, pid, descriptors) &&
	    errno != ESRCH)
		span_batch_gap(probes->batch, 0,
			       "the kernel refused the probes for --span in %s (%s)", file->path,
			       g_strerror(errno));
}

static void plant_file(struct probes *probes, struct probed_file *file, pid_t pid,
		       GArray *descriptors)
{
	for (size_t i = 0; i < file->plan.points->len; i++) {
		struct probe_point *point =
			&g_array_index(file->plan.points, struct probe_point, i);
		point->cookie.file = file->number;
		point->cookie.scope = pid ? PROBE_BY_PROCESS : PROBE_EVERYWHERE;
	}
	plant(probes, file->file, file->plan.points, pid, descriptors);
}

static void set_scope(struct probes *probes, struct probed_file *file, enum probe_scope scope)
{
	file->scope = scope;
	probes->program.state->scopes[file->number] = scope;
}

struct file_search {
	const struct image_file *file;
	bool is_mapped;
};

/* An overlay's mappings may name another device than its files do. */
static void compare_mapping(void *context, const struct map_event *event)
{
	struct file_search *search = context;
	search->is_mapped |= event->inode == search->file->status.st_ino;
}

static bool has_outsiders(const struct probes *probes, const struct probed_file *file)
{
	struct file_search search = { .file = file->file };
	g_autoptr(GArray) pids = proc_files_list(0);
	for (size_t i = 0; !search.is_mapped && i < pids->len; i++) {
		pid_t pid = g_array_index(pids, pid_t, i);
		if (!g_hash_table_contains(probes->targets, GINT_TO_POINTER(pid)))
			mapped_file_list(pid, compare_mapping, &search);
	}
	return search.is_mapped;
}

static void report_late(struct probes *probes, const struct probed_file *file)
{
	if (probes->has_started && file->plan.has_function)
		span_batch_gap(
			probes->batch, 0,
			"--span may have missed the first milliseconds after a process got %s",
			file->file->path);
}

static void choose_scope(struct probes *probes, struct probed_file *file)
{
	bool is_private = file->plan.has_function && !has_outsiders(probes, file);
	set_scope(probes, file, is_private ? PROBE_EVERYWHERE : PROBE_BY_PROCESS);
	if (!is_private)
		return;
	plant_file(probes, file, 0, file->descriptors);
	report_late(probes, file);
}

/* Returns whether it lacked them, even if it has gone by now. */
static bool plant_for(struct probes *probes, struct target *target, struct probed_file *file)
{
	bool is_new = g_hash_table_add(target->planted, g_strdup_printf("%u", file->number));
	if (is_new)
		plant_file(probes, file, target->pid, target->descriptors);
	return is_new;
}

static void serve(struct probes *probes, struct target *target)
{
	bool has_function = false;
	for (size_t i = 0; i < target->files->len; i++)
		has_function |= ((struct probed_file *)target->files->pdata[i])->plan.has_function;
	for (size_t i = 0; has_function && i < target->files->len; i++) {
		struct probed_file *file = target->files->pdata[i];
		if (!file->scope)
			choose_scope(probes, file);
		if (file->scope == PROBE_BY_PROCESS && plant_for(probes, target, file))
			report_late(probes, file);
	}
}

static void narrow(struct probes *probes, struct probed_file *file)
{
	g_autoptr(GList) targets = g_hash_table_get_values(probes->targets);
	for (GList *link = targets; link; link = link->next) {
		struct target *target = link->data;
		if (g_ptr_array_find(target->files, file, NULL))
			plant_for(probes, target, file);
	}
	set_scope(probes, file, PROBE_BY_PROCESS);
	uprobes_remove(&probes->program.uprobes, file->descriptors);
}

static struct target *get_target(struct probes *probes, pid_t pid, bool is_waiting)
{
	struct target *target = g_hash_table_lookup(probes->targets, GINT_TO_POINTER(pid));
	if (target)
		return target;
	target = g_new(struct target, 1);
	*target = (struct target){
		.pid = pid,
		.files = g_ptr_array_new(),
		.planted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.descriptors = g_array_new(false, false, sizeof(int)),
	};
	g_hash_table_insert(probes->targets, GINT_TO_POINTER(pid), target);
	probe_program_add_target(&probes->program, pid, is_waiting);
	return target;
}

static struct probed_file *plan_file(struct probes *probes, struct image_file *image)
{
	struct probe_plan plan = probe_planner_plan(&probes->planner, image);
	if (plan.points->len && probes->files->len == PROBE_MAX_FILES)
		span_batch_gap(probes->batch, 0, "--span covers only its first %d files",
			       PROBE_MAX_FILES);
	if (!plan.points->len || probes->files->len == PROBE_MAX_FILES) {
		g_array_unref(plan.points);
		return NULL;
	}
	struct probed_file *file = g_new(struct probed_file, 1);
	*file = (struct probed_file){ .file = image_file_ref(image),
				      .plan = plan,
				      .number = probes->files->len,
				      .descriptors = g_array_new(false, false, sizeof(int)) };
	g_ptr_array_add(probes->files, file);
	return file;
}

/* `fd` is the very file, and not a copy, since probes go by the inode. */
static void add_file(struct probes *probes, struct target *target, int fd,
		     const struct stat *status, const char *path)
{
	g_autofree char *identity = identify(status);
	void *file = NULL;
	if (!g_hash_table_lookup_extended(probes->known, identity, NULL, &file)) {
		AUTO(image_file) image = image_file_new(fcntl(fd, F_DUPFD_CLOEXEC, 0), path);
		file = image ? plan_file(probes, image) : NULL;
		g_hash_table_insert(probes->known, g_steal_pointer(&identity), file);
	}
	if (!file || g_ptr_array_find(target->files, file, NULL))
		return;
	g_ptr_array_add(target->files, file);
	if (probes->has_started)
		serve(probes, target);
}

void probes_foresee(struct probes *probes, pid_t child, const GPtrArray *files)
{
	struct target *target = get_target(probes, child, true);
	for (size_t i = 0; i < files->len; i++) {
		const struct image_file *file = files->pdata[i];
		add_file(probes, target, file->fd, &file->status, file->path);
	}
}

void probes_add_module(struct probes *probes, pid_t pid, const struct module *module)
{
	struct target *target = get_target(probes, pid, false);
	if (module->fd >= 0)
		add_file(probes, target, module->fd, &module->status, module->path);
	else if (module->parked)
		span_batch_gap(
			probes->batch, 0,
			"--span had no descriptors left for some libraries; raise ulimit -n");
}

struct return_search {
	struct probes *probes;
	uint64_t address;
	uint16_t function;
};

/* Most return addresses are in the same file as the last one. */
static const struct probed_code *code_of(struct probes *probes, const char *identity,
					 struct image_file *image)
{
	g_autofree char *last = probes->caller.file ? identify(&probes->caller.file->status) : NULL;
	if (g_strcmp0(last, identity)) {
		probed_code_deinit(&probes->caller);
		probed_code_init(&probes->caller, image);
	}
	return &probes->caller;
}

static bool is_planned(const struct probed_file *file, const struct probe_point *wanted)
{
	for (size_t i = 0; file && i < file->plan.points->len; i++) {
		const struct probe_point *point =
			&g_array_index(file->plan.points, struct probe_point, i);
		if (point->offset == wanted->offset &&
		    point->cookie.function == wanted->cookie.function &&
		    point->cookie.roles & PROBE_RETURNED)
			return true;
	}
	return false;
}

static void probe_return_in(void *context, const struct map_event *event)
{
	const struct return_search *search = context;
	struct probes *probes = search->probes;
	struct stat status;
	if (search->address < event->start || search->address >= event->end)
		return;
	int fd = mapped_file_open(event, NULL, &status);
	AUTO(image_file) image = fd < 0 ? NULL : image_file_new(fd, event->path);
	if (!image)
		return;
	uint64_t offset = search->address - event->start + event->offset;
	g_autofree char *identity = identify(&status);
	struct target *target = get_target(probes, (pid_t)event->pid, false);
	if (!g_hash_table_add(target->planted, g_strdup_printf("%s %" G_GUINT64_FORMAT " %u",
							       identity, offset, search->function)))
		return;
	const struct probed_code *code = code_of(probes, identity, image);
	g_autoptr(GArray) points = g_array_new(false, false, sizeof(struct probe_point));
	if (probe_points_of_return_address(code, image_file_address_of(image, offset),
					   search->function, points) &&
	    !is_planned(g_hash_table_lookup(probes->known, identity),
			&g_array_index(points, struct probe_point, 0)))
		plant(probes, image, points, target->pid, target->descriptors);
}

static void probe_return(void *probes, pid_t pid, uint64_t address, uint16_t function)
{
	struct return_search search = { .probes = probes,
					.address = address,
					.function = function };
	mapped_file_list(pid, probe_return_in, &search);
}

struct probes *probes_new(struct span_batch *batch, char **functions, GError **error)
{
	struct probes *probes = g_new(struct probes, 1);
	*probes = (struct probes){
		.batch = batch,
		.files = g_ptr_array_new(),
		.known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.targets = g_hash_table_new(NULL, NULL),
	};
	probe_planner_init(&probes->planner, functions, &batch->recording->search);
	probes->program = (struct probe_program){ .batch = batch,
						  .names = probes->planner.names,
						  .probe_return = probe_return,
						  .context = probes };
	g_autoptr(GError) cause = NULL;
	if (probe_program_load(&probes->program, &cause))
		return probes;
	probes_free(probes);
	error_set(
		error, cause->code,
		"cannot use probes for --span: %s; any user can time calls with tally_span_begin and tally_span_end of tally.h",
		cause->message);
	return NULL;
}

static gboolean drop_target(void *pid, void *pointer, void *context)
{
	struct target *target = pointer;
	uprobes_remove(&((struct probes *)context)->program.uprobes, target->descriptors);
	g_array_unref(target->descriptors);
	g_hash_table_unref(target->planted);
	g_ptr_array_unref(target->files);
	g_free(target);
	return true;
}

static gboolean drop_target_if_gone(void *pid, void *target, void *probes)
{
	return kill(GPOINTER_TO_INT(pid), 0) && errno == ESRCH && drop_target(pid, target, probes);
}

static void remove_all(struct probes *probes)
{
	g_hash_table_foreach_remove(probes->targets, drop_target, probes);
	for (size_t i = 0; i < probes->files->len; i++)
		uprobes_remove(&probes->program.uprobes,
			       ((struct probed_file *)probes->files->pdata[i])->descriptors);
}

void probes_free(struct probes *probes)
{
	remove_all(probes);
	for (size_t i = 0; i < probes->files->len; i++) {
		struct probed_file *file = probes->files->pdata[i];
		image_file_free(file->file);
		g_array_unref(file->plan.points);
		g_array_unref(file->descriptors);
		g_free(file);
	}
	probe_program_deinit(&probes->program);
	probed_code_deinit(&probes->caller);
	probe_planner_deinit(&probes->planner);
	g_ptr_array_unref(probes->files);
	g_hash_table_unref(probes->known);
	g_hash_table_unref(probes->targets);
	g_free(probes);
}

bool probes_start(struct probes *probes, bool expects_more_code, GError **error)
{
	probes->planner.expects_more_code |= expects_more_code;
	if (!probe_planner_check(&probes->planner, probes->batch->recording->warnings, error))
		return false;
	g_autoptr(GList) targets = g_hash_table_get_values(probes->targets);
	for (GList *link = targets; link; link = link->next)
		serve(probes, link->data);
	probes->has_started = true;
	return true;
}

void probes_drain(struct probes *probes)
{
	probe_program_drain(&probes->program);
	for (size_t i = 0; i < probes->files->len; i++) {
		struct probed_file *file = probes->files->pdata[i];
		if (file->scope == PROBE_EVERYWHERE && probes->program.state->has_outsiders[i])
			narrow(probes, file);
		/* In a file that is overwritten, our places would be any bytes at all. */
		if (file->descriptors->len && !image_file_is_intact(file->file))
			uprobes_remove(&probes->program.uprobes, file->descriptors);
	}
	if (clock_now() - probes->tidied_at < TIDYING_INTERVAL)
		return;
	probes->tidied_at = clock_now();
	g_hash_table_foreach_remove(probes->targets, drop_target_if_gone, probes);
}

void probes_conclude(struct probes *probes)
{
	probe_program_conclude(&probes->program);
	remove_all(probes);
	g_autoptr(GPtrArray) reasons = probe_planner_list_shortfalls(&probes->planner);
	for (size_t i = 0; i < reasons->len; i++)
		recording_warn_of_gap(probes->batch->recording,
				      (struct gap){ .kind = GAP_PARTLY_RECORDED,
						    .subject = "The command",
						    .reason = reasons->pdata[i] });
}
