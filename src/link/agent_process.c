#include "link/agent_process.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/proc_files.h"

#define ROWS_VARIABLE "TALLY_TABLE_ROWS"
#define MIN_ROWS 64
#define MAX_RENAMED_AGE 4096 /* in threads; older ones get their names by being looked up */
#define LOG_BYTES_PER_ROW 64
#define LOG_BYTES_BESIDE_ROWS (16 << 10)
/* The tables take at most this part of a limit on the address space. */
#define ADDRESS_SPACE_SHARE 16

struct known_file {
	struct module *module;
	uint32_t role;
};

struct known_site {
	uint64_t offset;
	uint32_t file;
	uint32_t location; /* 0 in the agent */
	bool is_return;
	bool is_method; /* `offset` is its address */
};

struct known_node {
	uint32_t parent;
	uint32_t site : 31;
	uint32_t has_generated_code : 1; /* here or in a caller */
	uint32_t stack : 31;		 /* 0 until it is asked for */
	uint32_t is_cut : 1;
};

struct known_thread {
	uint32_t row;
	uint32_t tid;
	bool has_gone;
	bool is_unlogged;
};

#define ELEMENT(array, type, number) (&g_array_index(array, struct type, number))

static GArray *numbered_from(size_t first, size_t element_size)
{
	return g_array_set_size(g_array_new(false, true, element_size), first);
}

uint32_t agent_process_choose_rows(pid_t pid)
{
	/* Our own limit on the size of files holds for shared memory too, where forks add up. */
	struct rlimit file_size, address_space = { RLIM_INFINITY, RLIM_INFINITY };
	getrlimit(RLIMIT_FSIZE, &file_size);
	prlimit(pid, RLIMIT_AS, NULL, &address_space);
	uint64_t room = MIN(address_space.rlim_cur, file_size.rlim_cur) / ADDRESS_SPACE_SHARE;
	uint64_t rows = g_ascii_strtoull(g_getenv(ROWS_VARIABLE) ?: "", NULL, 10) ?: AGENT_MAX_ROWS;
	rows = MIN(rows, room / (sizeof(struct agent_row) + LOG_BYTES_PER_ROW));
	return CLAMP(rows, MIN_ROWS, AGENT_MAX_ROWS);
}

static uint32_t log_capacity_for(uint32_t rows)
{
	return rows * LOG_BYTES_PER_ROW + LOG_BYTES_BESIDE_ROWS;
}

size_t agent_process_memory_size(uint32_t rows)
{
	return sizeof(struct agent_memory) + rows * sizeof(struct agent_row) +
	       log_capacity_for(rows);
}

struct agent_process *agent_process_new(struct recording *recording, pid_t pid,
					const struct agent_settings *settings, uint32_t rows,
					struct pool_part part)
{
	uint32_t log_capacity = log_capacity_for(rows);
	struct agent_memory *memory = pool_part_map(&part);
	if (!memory) {
		pool_part_release(&part, true);
		return NULL;
	}
	memory->settings = *settings;
	memory->row_capacity = rows;
	memory->log_capacity = log_capacity;

	struct agent_process *process = g_new(struct agent_process, 1);
	*process = (struct agent_process){
		.recording = recording,
		.pid = pid,
		.inner_pid = pid,
		.sample_bytes = settings->sample_bytes,
		.memory = memory,
		.part = part,
		.early_names = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.row_capacity = rows,
		.log.place = agent_log(memory, rows, log_capacity),
		.files = numbered_from(1, sizeof(struct known_file)),
		.sites = numbered_from(1, sizeof(struct known_site)),
		.nodes = numbered_from(ROOT_COUNT, sizeof(struct known_node)),
		.threads = numbered_from(1, sizeof(struct known_thread)),
		.thread_rows = numbered_from(1, sizeof(uint32_t)),
		.rows = numbered_from(1, sizeof(struct agent_row_record)),
		.block_tables = numbered_from(0, sizeof(struct agent_block_table_record)),
	};
	agent_python_init(&process->python);
	generated_sites_init(&process->generated, recording->tasks, pid, &memory->name_file);
	ELEMENT(process->files, known_file, 0)->module = modules_anonymous(recording->modules);
	for (size_t root = 0; root < ROOT_COUNT; root++)
		ELEMENT(process->nodes, known_node, root)->is_cut = root != ROOT_ENTRY;
	return process;
}

void agent_process_free(struct agent_process *process)
{
	for (size_t i = 1; i < process->files->len; i++)
		ELEMENT(process->files, known_file, i)->module->mapping_count--;
	GArray *arrays[] = { process->files,	   process->sites,	 process->nodes,
			     process->threads,	   process->thread_rows, process->rows,
			     process->block_tables };
	for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
		g_array_unref(arrays[i]);
	g_hash_table_unref(process->early_names);
	g_clear_pointer(&process->tick_windows, g_hash_table_unref);
	agent_python_deinit(&process->python);
	generated_sites_deinit(&process->generated);
	munmap(process->memory, process->part.place.size);
	pool_part_release(&process->part, !process->has_ended);
	g_free(process);
}

/* The memory that it shares with us is sparse, and has data only where it was touched. */
int64_t agent_process_count_own_bytes(const struct agent_process *process)
{
	const struct pool_part *part = &process->part;
	uint64_t bytes = MIN(process->memory->hash_table_bytes, INT32_MAX);
	for (uint64_t at = 0; (at = pool_part_seek(part, at, SEEK_DATA)) < part->place.size;) {
		uint64_t end = MAX(pool_part_seek(part, at, SEEK_HOLE), at + 1);
		bytes += end - at;
		at = end;
	}
	return (int64_t)bytes;
}

uint32_t agent_process_add_file(struct agent_process *process, struct module *module,
				enum agent_file_role role)
{
	for (size_t i = 1; i < process->files->len; i++) {
		if (ELEMENT(process->files, known_file, i)->module == module) {
			module->mapping_count--;
			return i;
		}
	}
	g_array_append_vals(process->files, &(struct known_file){ module, role }, 1);
	return process->files->len - 1;
}

static const struct site *describe_site(struct agent_process *process,
					const struct known_site *site)
{
	struct mapping whole_file = {
		.module = ELEMENT(process->files, known_file, site->file)->module
	};
	return sites_get(process->recording->sites, &whole_file, site->offset, site->is_return);
}

struct agent_rule agent_process_rule(struct agent_process *process, uint64_t number)
{
	if (!number || number >= process->sites->len)
		return (struct agent_rule){ 0 };
	const struct known_site *known = ELEMENT(process->sites, known_site, number);
	if (!known->file)
		return generated_sites_rule(&process->generated, known->offset, known->is_return);
	const struct site *site = describe_site(process, known);
	return (struct agent_rule){ .rule = site->rule, .frame_flags = site->flags };
}

/* 0 if it has no name. */
static uint32_t locate_generated(struct agent_process *process, const struct known_site *site,
				 int64_t time)
{
	return site->is_method
		       ? generated_sites_locate_method(&process->generated, site->offset, time)
		       : generated_sites_locate(&process->generated, site->offset, site->is_return,
						time);
}

/* It counts as in the interpreter's file. */
static bool add_python_site(struct agent_process *process, const struct agent_site_record *record)
{
	struct known_site site = { 0 };
	if (!process->python.live ||
	    !agent_python_locate(&process->python, process->recording, record, &site.location))
		return false;
	process->python.live->module->mapping_count++;
	site.file = agent_process_add_file(process, process->python.live->module, FILE_ORDINARY);
	g_array_append_val(process->sites, site);
	return true;
}

static bool add_site(struct agent_process *process, const struct agent_site_record *record)
{
	if (record->file == SITE_OF_PYTHON)
		return add_python_site(process, record);
	struct known_site site = { .offset = record->offset,
				   .is_return = record->is_return,
				   .is_method = record->file == SITE_OF_METHOD };
	site.file = site.is_method ? 0 : record->file;
	if (site.file >= process->files->len)
		return false;
	if (!site.file)
		site.location = locate_generated(process, &site, clock_now());
	if (!site.file && !site.is_method)
		generated_sites_watch(&process->generated, site.offset);
	if (!site.location && ELEMENT(process->files, known_file, site.file)->role != FILE_AGENT)
		site.location = describe_site(process, &site)->location;
	g_array_append_val(process->sites, site);
	return true;
}

static bool add_node(struct agent_process *process, const struct agent_node_record *record)
{
	if (record->parent >= process->nodes->len || record->site >= process->sites->len)
		return false;
	const struct known_node *parent = ELEMENT(process->nodes, known_node, record->parent);
	struct known_node node = {
		.parent = record->parent,
		.site = record->site,
		.has_generated_code = parent->has_generated_code ||
				      !ELEMENT(process->sites, known_site, record->site)->file,
		.is_cut = parent->is_cut,
	};
	g_array_append_val(process->nodes, node);
	return true;
}

/* The last with this id. NULL unless it is among the latest. */
static struct known_thread *find_known(const struct agent_process *process, uint32_t inner_tid)
{
	size_t oldest = process->threads->len - MIN(process->threads->len - 1, MAX_RENAMED_AGE);
	for (size_t i = process->threads->len; i-- > oldest;) {
		struct known_thread *thread = ELEMENT(process->threads, known_thread, i);
		if (thread->tid == inner_tid)
			return thread;
	}
	return NULL;
}

/* `row` is 0 unless the thread has one already. */
static struct known_thread *add_known(struct agent_process *process, uint32_t inner_tid,
				      const char *name, uint32_t row)
{
	struct recording *recording = process->recording;
	const struct live_thread *first = tasks_find(recording->tasks, process->pid);
	if (!row && !process->find_thread && inner_tid == (uint32_t)process->inner_pid && first &&
	    first->process->row == process->row)
		row = first->row;
	if (!row)
		row = profile_add_thread(
			recording->profile,
			(struct thread){
				*name ? name
				      : profile_process(recording->profile, process->row)->name,
				recording_time(recording, clock_now()), .tid = inner_tid,
				.process = process->row });
	g_array_append_vals(process->threads,
			    &(struct known_thread){ .row = row, .tid = inner_tid }, 1);
	if (process->python.live && inner_tid != (uint32_t)process->inner_pid)
		python_names_expect_thread(process->python.live);
	return ELEMENT(process->threads, known_thread, process->threads->len - 1);
}

/* A thread inherits its name, and the kernel is asked for it later. */
static bool add_thread(struct agent_process *process, const struct agent_thread_record *record)
{
	g_autofree char *name = NULL;
	if (!g_hash_table_steal_extended(process->early_names, GUINT_TO_POINTER(record->tid), NULL,
					 (void **)&name))
		name = g_strndup(record->name, sizeof(record->name));
	if (record->same_as >= process->thread_rows->len)
		return false;
	uint32_t row = agent_process_thread(process, record->same_as);
	if (!row && process->find_thread)
		row = process->find_thread(process->engine_state, process, record->tid);
	struct known_thread *thread =
		process->has_unlogged_threads ? find_known(process, record->tid) : NULL;
	if (row || !thread || !thread->is_unlogged)
		thread = add_known(process, record->tid, name, row);
	thread->is_unlogged = false;
	g_array_append_val(process->thread_rows, thread->row);
	return true;
}

/* A sampler that lends us its threads hears of their names from the kernel. */
static bool has_threads_named_elsewhere(const struct agent_process *process)
{
	return process->find_thread;
}

static bool rename_thread(struct agent_process *process, const struct agent_thread_record *record)
{
	if (has_threads_named_elsewhere(process))
		return true;
	g_autofree char *name = g_strndup(record->name, sizeof(record->name));
	const struct known_thread *thread = find_known(process, record->tid);
	if (thread)
		python_names_offer_kernels(process->python.live, process->recording->profile,
					   thread->row, name);
	else
		g_hash_table_insert(process->early_names, GUINT_TO_POINTER(record->tid),
				    g_steal_pointer(&name));
	return true;
}

static bool add_row(struct agent_process *process, const struct agent_row_record *record)
{
	bool has_subject =
		record->role == ROW_OWN
			? record->subject < process->nodes->len
			: record->subject && record->subject < process->rows->len &&
				  ELEMENT(process->rows, agent_row_record, record->subject)->role ==
					  ROW_OWN;
	if (!has_subject || record->resource >= RESOURCE_COUNT ||
	    record->size_class >= AGENT_SIZE_CLASSES || process->rows->len >= process->row_capacity)
		return false;
	g_array_append_vals(process->rows, record, 1);
	return true;
}

static bool take_record(void *context, const struct log_record *record)
{
	struct agent_process *process = context;
	switch (record->type) {
	case RECORD_SITE:
		return add_site(process, (const struct agent_site_record *)record);
	case RECORD_NODE:
		return add_node(process, (const struct agent_node_record *)record);
	case RECORD_THREAD:
		return add_thread(process, (const struct agent_thread_record *)record);
	case RECORD_THREAD_NAME:
		return rename_thread(process, (const struct agent_thread_record *)record);
	case RECORD_ROW:
		return add_row(process, (const struct agent_row_record *)record);
	case RECORD_BYTES:
		return agent_python_add_bytes(&process->python,
					      (const struct agent_bytes_record *)record);
	case RECORD_PYTHON_CODE:
		return agent_python_add_code(&process->python, process->recording,
					     (const struct agent_python_code_record *)record);
	case RECORD_BLOCK_TABLE:
		return g_array_append_vals(process->block_tables, record, 1);
	default:
		return false;
	}
}

uint32_t agent_process_gap(const struct agent_process *process, enum gap_kind kind,
			   const char *reason)
{
	struct recording *recording = process->recording;
	return recording_warn_of_gap(
		recording,
		(struct gap){ .kind = kind,
			      .process = process->row,
			      .subject = profile_process(recording->profile, process->row)->name,
			      .reason = reason });
}

void agent_process_read_log(struct agent_process *process)
{
	if (!process->agent.end && __atomic_load_n(&process->memory->has_started, __ATOMIC_ACQUIRE))
		process->agent = process->memory->agent;
	if (!log_reader_read(&process->log, take_record, process))
		agent_process_gap(process, GAP_PARTLY_RECORDED, "it wrote over Tally's tables");
	generated_sites_catch_up(&process->generated);
}

uint32_t agent_process_thread(const struct agent_process *process, uint32_t number)
{
	return number < process->thread_rows->len
		       ? g_array_index(process->thread_rows, uint32_t, number)
		       : 0;
}

uint32_t agent_process_get_thread(struct agent_process *process, uint32_t tid)
{
	agent_process_read_log(process);
	uint32_t inner_tid = process->inner_pid == process->pid
				     ? tid
				     : (uint32_t)proc_files_identity((pid_t)tid).inner_pid;
	struct known_thread *thread = find_known(process, inner_tid);
	if (thread)
		return thread->row;
	g_autofree char *name = proc_files_name(tid);
	thread = add_known(process, inner_tid, name ?: "", 0);
	thread->is_unlogged = process->has_unlogged_threads = true;
	return thread->row;
}

void agent_process_update_names(struct agent_process *process)
{
	if (has_threads_named_elsewhere(process))
		return;
	struct profile *profile = process->recording->profile;
	for (size_t i = 1; i < process->threads->len; i++) {
		struct known_thread *thread = ELEMENT(process->threads, known_thread, i);
		if (!thread->tid || thread->has_gone || process->inner_pid != process->pid)
			continue;
		g_autofree char *file = g_strdup_printf("task/%u/comm", thread->tid);
		g_autofree char *name = proc_files_read(process->pid, file, NULL);
		if (!name)
			thread->has_gone = true;
		else
			python_names_offer_kernels(process->python.live, profile, thread->row,
						   g_strchomp(name));
	}
}

void agent_process_name_python_threads(struct agent_process *process,
				       enum python_names_occasion occasion)
{
	struct live_python *python = process->python.live;
	if (!python || process->has_ended || has_threads_named_elsewhere(process))
		return;
	g_autoptr(GHashTable) names = python_names_search(python, process->pid, occasion);
	/* An id may have been used before. Of its threads, only the last can still be there. */
	for (size_t i = process->threads->len; names && g_hash_table_size(names) && --i;) {
		const struct known_thread *thread = ELEMENT(process->threads, known_thread, i);
		const char *name = g_hash_table_lookup(names, GUINT_TO_POINTER(thread->tid));
		if (name)
			python_names_offer(python, process->recording->profile, thread->row, name);
		g_hash_table_remove(names, GUINT_TO_POINTER(thread->tid));
	}
}

static uint32_t root_stack(struct profile *profile, uint32_t root)
{
	static const enum cut_reason reasons[ROOT_COUNT] = {
		[ROOT_NO_UNWIND_INFO] = CUT_NO_UNWIND_INFO,
		[ROOT_BAD_UNWIND_INFO] = CUT_BAD_UNWIND_INFO,
		[ROOT_TABLE_FULL] = CUT_TABLE_FULL,
		[ROOT_PYTHON_TOO_DEEP] = CUT_PYTHON_TOO_DEEP,
	};
	return root == ROOT_ENTRY ? 0 : profile_cut_root(profile, reasons[root]);
}

uint32_t agent_process_stack(struct agent_process *process, uint32_t node, bool *is_cut)
{
	struct profile *profile = process->recording->profile;
	struct known_node *nodes = ELEMENT(process->nodes, known_node, 0);
	node = node < process->nodes->len ? node : ROOT_BAD_UNWIND_INFO;
	*is_cut = nodes[node].is_cut;
	if (nodes[node].stack)
		return nodes[node].stack;

	g_autoptr(GArray) path = g_array_sized_new(false, false, sizeof(uint32_t), 16);
	for (; node >= ROOT_COUNT && !nodes[node].stack; node = nodes[node].parent)
		g_array_append_val(path, node);
	uint32_t stack = nodes[node].stack ?: root_stack(profile, node);
	for (size_t i = path->len; i--;) {
		struct known_node *callee = &nodes[g_array_index(path, uint32_t, i)];
		uint32_t location = ELEMENT(process->sites, known_site, callee->site)->location;
		if (location)
			stack = profile_push(profile, stack, location);
		callee->stack = stack;
	}
	*is_cut |= !stack;
	return stack ?: profile_cut_root(profile, CUT_UNKNOWN);
}

static const struct known_site *site_of(const struct agent_process *process, uint32_t node)
{
	return ELEMENT(process->sites, known_site, ELEMENT(process->nodes, known_node, node)->site);
}

uint32_t agent_process_stack_at(struct agent_process *process, uint32_t node, int64_t time,
				bool *is_cut)
{
	const struct known_node *nodes = ELEMENT(process->nodes, known_node, 0);
	if (node >= process->nodes->len || !nodes[node].has_generated_code)
		return agent_process_stack(process, node, is_cut);
	g_autoptr(GArray) path = g_array_sized_new(false, false, sizeof(uint32_t), 64);
	for (; nodes[node].has_generated_code; node = nodes[node].parent)
		g_array_append_val(path, node);
	uint32_t stack = agent_process_stack(process, node, is_cut);
	for (size_t i = path->len; i--;) {
		const struct known_site *site = site_of(process, g_array_index(path, uint32_t, i));
		uint32_t location = site->file ? 0 : locate_generated(process, site, time);
		location = location ?: site->location;
		if (location)
			stack = profile_push(process->recording->profile, stack, location);
	}
	return stack;
}

static bool is_operator_new(const struct profile *profile, uint32_t location)
{
	uint32_t function =
		profile_outermost_function(profile, profile_location(profile, location));
	return function &&
	       g_str_has_prefix(profile_function(profile, function)->name, "operator new");
}

uint32_t agent_process_caller(const struct agent_process *process, uint32_t node)
{
	for (; node >= ROOT_COUNT; node = ELEMENT(process->nodes, known_node, node)->parent) {
		uint32_t location = site_of(process, node)->location;
		if (location && !is_operator_new(process->recording->profile, location))
			break;
	}
	return node;
}

bool agent_process_is_in_loader(const struct agent_process *process, uint32_t node)
{
	return ELEMENT(process->files, known_file, site_of(process, node)->file)->role ==
	       FILE_LOADER;
}

const struct agent_row_record *agent_process_origin(const struct agent_process *process,
						    uint32_t number)
{
	const struct agent_row_record *row = ELEMENT(process->rows, agent_row_record, number);
	return row->role == ROW_OWN ? row : ELEMENT(process->rows, agent_row_record, row->subject);
}
