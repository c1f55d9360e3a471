#include "recording/tasks.h"

#include <string.h>

#include "os/clock.h"
#include "os/proc_files.h"
#include "profile/secrets.h"
#include "recording/moved_code.h"
#include "runtimes/jit_files.h"
#include "text/shell_words.h"

#define MAPS_REREAD_INTERVAL (100 * NS_PER_MS)
#define MAX_COMMAND_SIZE 4096
#define COMMAND_START_SIZE 1024
#define MAX_QUOTED_SIZE (128 << 10)
/* Watching titles takes a hundredth of the time, unless the recorder was held up meanwhile. */
#define COMMANDS_PAUSE_FACTOR 100
#define MAX_COMMANDS_PAUSE (100 * NS_PER_MS)
#define EARLY_MAPPINGS 8
#define KERNEL_NAME_LENGTH 15
#define FIRST_STAND_IN 0x40000000 /* above every pid */

struct python_listener {
	python_watcher *watcher;
	void *context;
};

struct tasks {
	struct profile *profile;
	uint32_t run;
	int64_t start;
	struct modules *modules;
	struct jit_settings jit;
	struct tasks_watcher watcher; /* may be all NULL */
	GArray *python_listeners;
	void (*foresee_python)(void *context, const struct map_event *event); /* or NULL */
	void *foreseer;
	GHashTable *with_python; /* a set of processes */
	bool awaits_entry;
	int64_t commands_due;
	GHashTable *processes; /* by pid */
	GHashTable *threads;   /* by tid */
};

static void free_process(void *pointer)
{
	struct live_process *process = pointer;
	g_clear_pointer(&process->jit, jit_code_free);
	g_clear_pointer(&process->python, live_python_free);
	address_space_deinit(&process->space);
	g_free(process->name);
	g_free(process->program);
	command_watch_deinit(&process->command);
	g_free(process);
}

static void free_thread(void *thread)
{
	g_free(((struct live_thread *)thread)->name);
	g_free(thread);
}

struct tasks *tasks_new(struct profile *profile, uint32_t run, int64_t start,
			struct modules *modules)
{
	struct tasks *tasks = g_new(struct tasks, 1);
	*tasks = (struct tasks){
		.profile = profile,
		.run = run,
		.start = start,
		.modules = modules,
		.python_listeners = g_array_new(false, false, sizeof(struct python_listener)),
		.with_python = g_hash_table_new(NULL, NULL),
		.processes = g_hash_table_new_full(NULL, NULL, NULL, free_process),
		.threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread),
	};
	return tasks;
}

void tasks_set_start(struct tasks *tasks, int64_t start)
{
	tasks->start = start;
}

void tasks_free(struct tasks *tasks)
{
	g_hash_table_unref(tasks->threads);
	g_hash_table_unref(tasks->processes);
	g_array_unref(tasks->python_listeners);
	g_hash_table_unref(tasks->with_python);
	g_free(tasks);
}

static uint32_t anonymous_image(void *context)
{
	struct modules *modules = ((struct tasks *)context)->modules;
	modules_load(modules, modules_anonymous(modules));
	return modules_anonymous(modules)->image;
}

static const struct image_file *find_library(void *context, uint32_t pid, const char *suffix,
					     uint64_t *bias)
{
	struct tasks *tasks = context;
	const struct live_process *process =
		g_hash_table_lookup(tasks->processes, GUINT_TO_POINTER(pid));
	for (size_t i = 0; process && i < process->space.mappings->len; i++) {
		const struct mapping *mapping =
			&g_array_index(process->space.mappings, struct mapping, i);
		if (!g_str_has_suffix(mapping->module->path, suffix))
			continue;
		modules_load(tasks->modules, mapping->module);
		const struct image_file *file = mapping->module->file;
		if (!file)
			continue;
		*bias = mapping_bias(mapping);
		return file;
	}
	return NULL;
}

void tasks_follow_jit(struct tasks *tasks, struct jit_settings settings)
{
	settings.profile = tasks->profile;
	settings.host = (struct jit_host){ .anonymous_image = anonymous_image,
					   .find_library = find_library,
					   .context = tasks };
	tasks->jit = settings;
}

static void conclude_jit(void *pid, void *process, void *unused)
{
	g_clear_pointer(&((struct live_process *)process)->jit, jit_code_free);
}

void tasks_conclude_jit(struct tasks *tasks)
{
	g_hash_table_foreach(tasks->processes, conclude_jit, NULL);
}

static void start_jit(struct tasks *tasks, struct live_process *process, struct jit_code *parent)
{
	process->jit =
		jit_code_new(&tasks->jit, process->pid, process->name, process->started_at, parent);
}

void tasks_watch(struct tasks *tasks, struct tasks_watcher watcher)
{
	tasks->watcher = watcher;
}

void tasks_watch_pythons(struct tasks *tasks, python_watcher *watcher, void *context)
{
	g_array_append_vals(tasks->python_listeners, &(struct python_listener){ watcher, context },
			    1);
}

void tasks_foresee_pythons(struct tasks *tasks,
			   void (*foresee)(void *context, const struct map_event *event),
			   void *context)
{
	tasks->foresee_python = foresee;
	tasks->foreseer = context;
}

static void tell_of_python(struct tasks *tasks, struct live_process *process, bool has_come)
{
	for (size_t i = 0; process->python && i < tasks->python_listeners->len; i++) {
		const struct python_listener *watch =
			&g_array_index(tasks->python_listeners, struct python_listener, i);
		watch->watcher(watch->context, process, has_come);
	}
}

/* Takes over `python`, which may be NULL. */
static void set_python(struct tasks *tasks, struct live_process *process,
		       struct live_python *python)
{
	tell_of_python(tasks, process, false);
	g_clear_pointer(&process->python, live_python_free);
	process->python = python;
	if (python)
		g_hash_table_add(tasks->with_python, process);
	else
		g_hash_table_remove(tasks->with_python, process);
	if (python && process->row && process->thread_count > 1)
		python_names_expect_thread(python);
	tell_of_python(tasks, process, true);
}

static void look_for_python(struct tasks *tasks, struct live_process *process,
			    const struct mapping *mapping)
{
	struct live_python *python = tasks->python_listeners->len ? live_python_new(mapping) : NULL;
	if (python && process->python &&
	    process->python->runtime.address == python->runtime.address)
		live_python_free(python);
	else if (python)
		set_python(tasks, process, python);
}

static int64_t run_time(const struct tasks *tasks, int64_t time)
{
	return MAX(time - tasks->start, 0) / NS_PER_US;
}

static struct live_process *find_process(struct tasks *tasks, uint32_t pid)
{
	return g_hash_table_lookup(tasks->processes, GUINT_TO_POINTER(pid));
}

void tasks_prepare_jit(struct tasks *tasks, struct live_process *process, uint32_t forked_from)
{
	const struct live_process *origin = find_process(tasks, forked_from);
	struct jit_code *parent = origin ? origin->jit : NULL;
	if (process->jit || (!parent && !jit_settings_owns_map(&tasks->jit, process->name)))
		return;
	start_jit(tasks, process, parent);
	jit_code_locate(process->jit);
}

struct live_thread *tasks_find(struct tasks *tasks, uint32_t tid)
{
	return g_hash_table_lookup(tasks->threads, GUINT_TO_POINTER(tid));
}

size_t tasks_process_count(const struct tasks *tasks)
{
	return g_hash_table_size(tasks->processes);
}

GList *tasks_list_threads(const struct tasks *tasks)
{
	return g_hash_table_get_keys(tasks->threads);
}

GList *tasks_list_processes(const struct tasks *tasks)
{
	return g_hash_table_get_values(tasks->processes);
}

static struct process *change_process(struct tasks *tasks, const struct live_process *process)
{
	return profile_change(tasks->profile, PROFILE_PROCESSES, process->row);
}

static void store_command(struct tasks *tasks, const struct live_process *process)
{
	change_process(tasks, process)->command =
		profile_string(tasks->profile, process->command.chosen);
}

void tasks_exit(struct tasks *tasks, uint32_t tid, int64_t time)
{
	struct live_thread *thread = tasks_find(tasks, tid);
	if (!thread)
		return;
	int64_t end = MAX(run_time(tasks, time), 1);
	if (thread->row)
		((struct thread *)profile_change(tasks->profile, PROFILE_THREADS, thread->row))
			->end = end;
	struct live_process *process = thread->process;
	g_hash_table_remove(tasks->threads, GUINT_TO_POINTER(tid));
	if (--process->thread_count)
		return;
	set_python(tasks, process, NULL);
	if (process->row)
		change_process(tasks, process)->end = end;
	g_hash_table_remove(tasks->processes, GUINT_TO_POINTER(process->pid));
}

static void end_process(struct tasks *tasks, uint32_t pid, int64_t time)
{
	tasks_exit(tasks, pid, time);
	const struct live_process *process = find_process(tasks, pid);
	g_autoptr(GList) tids = process ? g_hash_table_get_keys(tasks->threads) : NULL;
	for (GList *link = tids; link && find_process(tasks, pid); link = link->next) {
		if (tasks_find(tasks, GPOINTER_TO_UINT(link->data))->process == process)
			tasks_exit(tasks, GPOINTER_TO_UINT(link->data), time);
	}
}

void tasks_await_entry(struct tasks *tasks)
{
	tasks->awaits_entry = true;
}

bool tasks_is_awaiting_entry(const struct tasks *tasks)
{
	return tasks->awaits_entry;
}

static void add_label(struct tasks *tasks, const struct live_process *process, const char *name,
		      const char *value)
{
	if (!value || !process->row)
		return;
	uint32_t labels = profile_add_label(
		tasks->profile,
		(struct label){ name, value,
				.next = profile_process(tasks->profile, process->row)->labels });
	change_process(tasks, process)->labels = labels;
}

static void enter_process(struct tasks *tasks, struct live_process *process)
{
	struct process row = { process->name,
			       process->command.chosen,
			       run_time(tasks, process->started_at),
			       .pid = process->pid < FIRST_STAND_IN ? process->pid : 0,
			       tasks->run,
			       process->parent_row };
	process->row = profile_add_process(tasks->profile, row);
	add_label(tasks, process, PROFILE_PROGRAM_LABEL, process->program);
	g_autofree char *cgroup = tasks->awaits_entry ? proc_files_cgroup(process->pid) : NULL;
	add_label(tasks, process, "cgroup", cgroup);
}

void tasks_enter(struct tasks *tasks, struct live_thread *thread)
{
	if (thread->row)
		return;
	if (!thread->process->row)
		enter_process(tasks, thread->process);
	struct thread row = { thread->name, run_time(tasks, thread->started_at),
			      .tid = thread->tid < FIRST_STAND_IN ? thread->tid : 0,
			      thread->process->row };
	thread->row = profile_add_thread(tasks->profile, row);
	const struct live_process *process = thread->process;
	if (process->python && (thread->tid != process->pid || process->thread_count > 1))
		python_names_expect_thread(process->python);
}

/* `origin` is what it was forked from, or NULL. */
static struct live_process *start_process(struct tasks *tasks, uint32_t pid, const char *name,
					  const struct live_process *origin, int64_t time)
{
	const struct live_process *parent = origin ?: find_process(tasks, pid);
	struct live_process *process = g_new(struct live_process, 1);
	*process = (struct live_process){
		pid, .parent_row = parent ? parent->row ?: parent->parent_row : 0,
		g_strdup(name ?: ""), origin ? g_strdup(origin->program) : NULL, .started_at = time
	};
	if (origin)
		command_watch_inherit(&process->command, &origin->command);
	address_space_init(&process->space, origin ? &origin->space : NULL);
	if (origin && origin->jit)
		start_jit(tasks, process, origin->jit);
	end_process(tasks, pid, time);
	g_hash_table_insert(tasks->processes, GUINT_TO_POINTER(pid), process);
	return process;
}

static struct live_thread *start_thread(struct tasks *tasks, struct live_process *process,
					uint32_t tid, const char *name, int64_t time)
{
	struct live_thread *thread = g_new(struct live_thread, 1);
	*thread = (struct live_thread){
		.process = process, .tid = tid, .started_at = time, .name = g_strdup(name)
	};
	process->thread_count++;
	tasks_exit(tasks, tid, time);
	g_hash_table_insert(tasks->threads, GUINT_TO_POINTER(tid), thread);
	if (!tasks->awaits_entry)
		tasks_enter(tasks, thread);
	return thread;
}

struct live_thread *tasks_get_stand_in(struct tasks *tasks, const char *name)
{
	uint32_t id = FIRST_STAND_IN + g_quark_from_string(name);
	return tasks_find(tasks, id)
		       ?: start_thread(tasks, start_process(tasks, id, name, NULL, 0), id, name, 0);
}

struct live_thread *tasks_get(struct tasks *tasks, uint32_t pid, uint32_t tid, int64_t time)
{
	struct live_thread *thread = tasks_find(tasks, tid);
	if (thread && thread->process->pid == pid)
		return thread;
	struct live_process *process = find_process(tasks, pid);
	if (!process) {
		g_autofree char *name = proc_files_name(pid);
		process = start_process(tasks, pid, name, NULL, 0);
		process->program = proc_files_program(pid);
		tasks_reread_maps(tasks, process);
	}
	g_autofree char *name = proc_files_name(tid);
	return start_thread(tasks, process, tid, name, time);
}

void tasks_fork(struct tasks *tasks, uint32_t parent_tid, uint32_t pid, uint32_t tid, int64_t time)
{
	const struct live_thread *parent = tasks_find(tasks, parent_tid);
	if (!parent) {
		tasks_get(tasks, pid, tid, time);
		return;
	}
	struct live_process *process = parent->process;
	if (process->pid != pid)
		process = start_process(tasks, pid, process->name, process, time);
	const struct live_python *inherited = parent->process->python;
	bool is_watched = tasks->watcher.map && process != parent->process;
	start_thread(tasks, process, tid, parent->name, time);
	for (size_t i = 0; is_watched && i < process->space.mappings->len; i++)
		tasks->watcher.map(tasks->watcher.context, process,
				   &g_array_index(process->space.mappings, struct mapping, i));
	if (inherited && !process->python)
		set_python(tasks, process, live_python_fork(inherited));
}

void tasks_exec(struct tasks *tasks, uint32_t pid, const char *name, int64_t time)
{
	struct live_process *earlier = find_process(tasks, pid);
	if (earlier && command_watch_take_back(&earlier->command, time))
		store_command(tasks, earlier);
	start_thread(tasks, start_process(tasks, pid, name, NULL, time), pid, name, time);
}

void tasks_rename(struct tasks *tasks, uint32_t tid, const char *name)
{
	struct live_thread *thread = tasks_find(tasks, tid);
	if (!thread)
		return;
	g_free(thread->name);
	thread->name = g_strdup(name);
	if (thread->row)
		python_names_offer_kernels(thread->process->python, tasks->profile, thread->row,
					   name);
}

/* `found` has a table of names for each of some processes. */
static void offer_python_names(struct tasks *tasks, GHashTable *found)
{
	g_autoptr(GList) threads = g_hash_table_get_values(tasks->threads);
	for (GList *link = threads; link; link = link->next) {
		struct live_thread *thread = link->data;
		struct live_process *process = thread->process;
		GHashTable *names = thread->row ? g_hash_table_lookup(found, process) : NULL;
		if (!names)
			continue;
		if (!thread->inner_tid)
			thread->inner_tid =
				process->python->names.first_tid == process->pid
					? thread->tid
					: (uint32_t)proc_files_identity((pid_t)thread->tid)
						  .inner_pid;
		const char *name = g_hash_table_lookup(names, GUINT_TO_POINTER(thread->inner_tid));
		if (name)
			python_names_offer(process->python, tasks->profile, thread->row, name);
	}
}

bool tasks_name_python_threads(struct tasks *tasks, bool is_last)
{
	enum python_names_occasion occasion = is_last		    ? PYTHON_NAMES_NOW
					      : tasks->awaits_entry ? PYTHON_NAMES_IF_SAMPLED
								    : PYTHON_NAMES_IF_DUE;
	g_autoptr(GHashTable) found =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
	g_autoptr(GList) processes = g_hash_table_get_keys(tasks->with_python);
	bool are_changing = false;
	for (GList *link = processes; link; link = link->next) {
		struct live_process *process = link->data;
		GHashTable *names = python_names_search(process->python, process->pid, occasion);
		if (names)
			g_hash_table_insert(found, process, names);
		are_changing |= python_names_are_changing(process->python);
	}
	if (g_hash_table_size(found))
		offer_python_names(tasks, found);
	return are_changing;
}

/* The first file that a process maps is its program, whose name the kernel cuts short. */
static void note_program(struct tasks *tasks, struct live_process *process, const char *path)
{
	if (!process->program && *path == '/') {
		process->program = g_strdup(path);
		add_label(tasks, process, PROFILE_PROGRAM_LABEL, path);
	}
	g_autofree char *name = g_path_get_basename(path);
	if (strlen(process->name) != KERNEL_NAME_LENGTH || !g_str_has_prefix(name, process->name))
		return;
	g_free(process->name);
	process->name = g_steal_pointer(&name);
	if (process->row)
		change_process(tasks, process)->name =
			profile_string(tasks->profile, process->name);
}

static void look_at_command(struct tasks *tasks, struct live_process *process)
{
	if (command_watch_look(&process->command, process->pid, process->name))
		store_command(tasks, process);
}

/* A process that has gone cannot be asked, but its program cannot have been unloaded either. */
static void restore_by_history(const struct live_process *process, const struct mapping *covered,
			       struct map_event *event)
{
	g_autofree char *program = proc_files_program(process->pid);
	if (!g_strcmp0(program, process->program) || !moved_code_has_huge_pages(event) ||
	    g_strcmp0(covered->module->path, process->program))
		return;
	event->offset = covered->offset + event->start - covered->start;
	event->device = covered->module->device;
	event->inode = covered->module->inode;
	event->path = process->program;
}

static void restore_moved_code(struct live_process *process, struct map_event *event,
			       GStringChunk *paths)
{
	const struct mapping *covered =
		address_space_find_file(&process->space, event->start, event->end);
	/* Where each mapping is heard of, moved code takes the place of its file. */
	unsigned unlimited = 0;
	if (event->time && (!covered || covered->module->inode == event->inode))
		return;
	if (!moved_code_is_worth_a_look(event,
					event->time ? &unlimited : &process->small_look_count))
		return;
	uint64_t inode = event->inode;
	if (!moved_code_restore(event, paths) && covered)
		restore_by_history(process, covered, event);
	/* The file was mapped at some earlier time. */
	if (event->inode != inode)
		event->time = 0;
}

void tasks_map(struct tasks *tasks, const struct map_event *reported)
{
	struct live_process *process = find_process(tasks, reported->pid);
	if (!process)
		return;
	g_autoptr(GStringChunk) paths = g_string_chunk_new(256);
	struct map_event restored = *reported, *event = &restored;
	restore_moved_code(process, event, paths);
	if (!process->space.mappings->len) {
		note_program(tasks, process, event->path);
		modules_hold_root(tasks->modules, process->pid);
	}
	/* A short process is gone by its first sample. Its arguments are there after a few
	 * mappings. */
	if (process->row && !process->command.chosen &&
	    process->space.mappings->len < EARLY_MAPPINGS)
		look_at_command(tasks, process);
	struct module *module = modules_get(tasks->modules, event);
	bool is_generated = (module->is_anonymous && !g_str_has_prefix(event->path, "[v")) ||
			    jit_files_is_dump(event->path);
	if (is_generated && tasks->jit.profile && !process->jit)
		start_jit(tasks, process, NULL);
	if (is_generated && process->jit)
		jit_code_note_mapping(process->jit, event);
	uint64_t offset =
		module == modules_anonymous(tasks->modules) ? event->start : event->offset;
	struct mapping mapping = { event->start, event->end, offset, module };
	address_space_add(&process->space, mapping);
	if (tasks->watcher.map)
		tasks->watcher.map(tasks->watcher.context, process, &mapping);
	if (tasks->foresee_python && module_is_unread_python(module))
		tasks->foresee_python(tasks->foreseer, event);
	look_for_python(tasks, process, &mapping);
}

static void add_listed_mapping(void *tasks, const struct map_event *event)
{
	/* The list is from now, while the events may lag: it only fills gaps. */
	if (!address_space_find(&find_process(tasks, event->pid)->space, event->start))
		tasks_map(tasks, event);
}

bool tasks_reread_maps(struct tasks *tasks, struct live_process *process)
{
	int64_t now = clock_now();
	if (process->maps_read_at && now - process->maps_read_at < MAPS_REREAD_INTERVAL)
		return false;
	process->maps_read_at = now;
	return mapped_file_list(process->pid, add_listed_mapping, tasks);
}

static void forget_maps(void *pid, void *pointer, void *unused)
{
	struct live_process *process = pointer;
	address_space_clear(&process->space);
	process->maps_read_at = 0;
}

void tasks_forget_maps(struct tasks *tasks)
{
	g_hash_table_foreach(tasks->processes, forget_maps, NULL);
}

char *tasks_quote_command(char *const *words)
{
	g_autoptr(GString) whole = g_string_new(NULL);
	for (; *words && whole->len < MAX_QUOTED_SIZE; words++) {
		g_autofree char *word = shell_words_quote(*words, "");
		g_string_append_printf(whole, "%s%s", whole->len ? " " : "", word);
	}
	/* Masking comes first: a URL that is cut before its @ no longer shows a password as one. */
	g_autofree char *masked = secrets_mask(whole->str);
	size_t length = strlen(masked);
	if (*words)
		return g_strdup_printf("%.*s...", MAX_COMMAND_SIZE, masked);
	if (length <= MAX_COMMAND_SIZE)
		return g_steal_pointer(&masked);
	/* A compiler's source file comes after its folders and macros. */
	const char *end = strchr(masked + length - (MAX_COMMAND_SIZE - COMMAND_START_SIZE), ' ');
	return g_strdup_printf("%.*s...%s", end ? COMMAND_START_SIZE : MAX_COMMAND_SIZE, masked,
			       end ?: "");
}

void tasks_read_command(struct tasks *tasks, struct live_process *process)
{
	if (process->command.was_sampled)
		return;
	process->command.was_sampled = true;
	if (!process->command.chosen)
		look_at_command(tasks, process);
}

void tasks_offer_command(struct tasks *tasks, struct live_process *process, const char *bytes,
			 size_t size)
{
	/* Without its last zero, it is only the start of a title. */
	bool is_wanted =
		!process->command.chosen && process->pid < FIRST_STAND_IN && !bytes[size - 1];
	g_auto(GStrv) words = is_wanted ? proc_files_split_command(bytes, size) : NULL;
	if (!words)
		return;
	/* It is from the sample's moment, so no exec takes it back. */
	process->command.chosen = tasks_quote_command(words);
	store_command(tasks, process);
}

void tasks_watch_commands(struct tasks *tasks)
{
	int64_t now = clock_now();
	if (now < tasks->commands_due)
		return;
	GHashTableIter iterator;
	g_hash_table_iter_init(&iterator, tasks->processes);
	for (void *value; g_hash_table_iter_next(&iterator, NULL, &value);) {
		struct live_process *process = value;
		if (process->row && process->pid < FIRST_STAND_IN &&
		    command_watch_is_due(&process->command, (pid_t)process->pid, now))
			look_at_command(tasks, process);
	}
	tasks->commands_due =
		now + MIN((clock_now() - now) * COMMANDS_PAUSE_FACTOR, MAX_COMMANDS_PAUSE);
}
