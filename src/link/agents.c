#include "link/agents.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "link/attachment.h"
#include "link/execs.h"
#include "link/injection.h"
#include "os/clock.h"
#include "os/embedded_file.h"
#include "os/proc_files.h"
#include "os/proc_status.h"
#include "recording/census.h"

#define START_TIME (100 * NS_PER_MS) /* for an agent to map its tables */
#define MAX_REQUESTS_AT_ONCE 256

extern const char agent_object[], agent_object_end[];

static bool needs_allocator(const struct agents *agents)
{
	return agents->settings.features & AGENT_HEAP;
}

static void set_variables(struct agents *agents, const char *agent_path)
{
	/* Ours comes first, so that a preloaded allocator lies behind it. */
	const char *preloaded = g_getenv("LD_PRELOAD") ?: "";
	agents->variables = g_new0(char *, 3);
	agents->variables[0] =
		g_strconcat("LD_PRELOAD=", agent_path, *preloaded ? ":" : "", preloaded, NULL);
	g_autofree char *heritage = link_describe(&agents->link);
	agents->variables[1] = g_strconcat(AGENT_VARIABLE "=", heritage, NULL);
}

bool agents_are_inherited(void)
{
	return g_getenv(AGENT_VARIABLE);
}

struct agents *agents_new(struct recording *recording, const struct agent_settings *settings,
			  const struct agents_listener *listener)
{
	struct agents *agents = g_new(struct agents, 1);
	*agents = (struct agents){
		.recording = recording,
		.settings = *settings,
		.listener = *listener,
		.processes = g_ptr_array_new_with_free_func((GDestroyNotify)agent_process_free),
		.awaited_execs = execs_new_list(),
		.attached = g_array_new(false, false, sizeof(pid_t)),
		.verdicts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
	};
	recording_follow_jit(recording);
	agents->settings.signal_frame_size = sysconf(_SC_MINSIGSTKSZ);
	return agents;
}

bool agents_start(struct agents *agents, const struct agents_targets *targets, GError **error)
{
	agents->named_functions = targets->named_functions ? g_array_ref(targets->named_functions)
							   : allocators_new_list();
	patch_plans_init(&agents->plans, agents->recording, &agents->settings,
			 agents->named_functions);
	const struct embedded_file agent = { AGENT_FILE_NAME, ".so", agent_object,
					     agent_object_end };
	if (!link_init(&agents->link, agents->recording, agent, error))
		return false;
	if (!targets->program)
		return attachment_begin(agents, targets->pids, targets->with_descendants, error);
	if (agents_are_inherited())
		return error_set(
			error, 0,
			"cannot load the agent into %s: another recorder's is already preloaded",
			targets->program);
	if (!execs_expect_command(agents, targets->program, targets->child, error) ||
	    !(agents->path = embedded_file_provide(&agent, error)))
		return false;
	set_variables(agents, agents->path);
	return true;
}

void agents_free(struct agents *agents)
{
	g_ptr_array_unref(agents->awaited_execs);
	/* After a failed start, or without a stop, some are still attached. */
	for (size_t i = 0; agents->listener.update_tasks && i < agents->processes->len; i++)
		g_array_append_val(agents->attached,
				   ((struct agent_process *)agents->processes->pdata[i])->pid);
	if (agents->attached->len) {
		link_hang_up(&agents->link);
		attachment_end(agents);
	}
	g_array_unref(agents->attached);
	patch_plans_deinit(&agents->plans);
	g_clear_pointer(&agents->named_functions, g_array_unref);
	g_free(agents->path);
	g_ptr_array_unref(agents->processes);
	g_hash_table_unref(agents->verdicts);
	g_strfreev(agents->variables);
	link_deinit(&agents->link);
	g_free(agents);
}

static bool is_cut_off_while_starting(const struct agents *agents,
				      const struct agent_process *process)
{
	struct proc_status status;
	return agents->link.mailbox.is_closed && clock_now() - process->admitted_at < START_TIME &&
	       proc_status_read(process->pid, &status) && !status.is_ending;
}

static void finish(struct agents *agents, struct agent_process *process)
{
	agent_process_read_log(process);
	agent_process_name_python_threads(process, PYTHON_NAMES_NOW);
	agents->listener.finish(agents->listener.context, process);
	agent_python_conclude(&process->python, process->memory, agents->recording, process->row);
	if (process->memory->threads_without_timer)
		agent_process_gap(
			process, GAP_PARTLY_RECORDED,
			"some threads got no timer and were not sampled, for ulimit -i or a seccomp filter");
	if (process->memory->is_stopped_by_filter)
		agent_process_gap(
			process, GAP_PARTLY_RECORDED,
			"its seccomp filter forbids even futex, mmap or munmap, so from there on neither it nor its children were recorded");
	if (!process->memory->has_started && !link_awaits_join(&agents->link, process->pid) &&
	    !is_cut_off_while_starting(agents, process))
		agent_process_gap(
			process, GAP_UNRECORDED_PROCESS,
			"it could not map Tally's tables, as under a tight ulimit -v or a seccomp filter that forbids mremap");
	int64_t dropped = (int64_t)MIN(process->memory->dropped, INT64_MAX);
	cost_add(&recording_change_run(agents->recording)->lost_samples, dropped);
	if (dropped && needs_allocator(agents))
		agent_process_gap(
			process, GAP_PARTLY_RECORDED,
			"the agent's tables were full, so some allocations were dropped, and count as lost");
	if (process->has_ended && !agents->listener.update_tasks)
		tasks_exit(agents->recording->tasks, process->pid, clock_now());
	process->memory->is_stopped = true;
	link_forget_process(&agents->link, process->pid);
	g_ptr_array_remove_fast(agents->processes, process);
}

void agents_finish(struct agents *agents, struct agent_process *process)
{
	process->has_ended = true;
	finish(agents, process);
}

static void prepare_jit(struct agents *agents, pid_t pid, bool has_run_before, pid_t forked_from)
{
	struct live_process *live = tasks_find(agents->recording->tasks, pid)->process;
	/* Its map may be as old as it is. */
	if (has_run_before)
		live->started_at = 0;
	tasks_prepare_jit(agents->recording->tasks, live, forked_from);
}

/* 0 if the engine knows no such process. A tracer that may be a process must do no other work. */
static uint32_t find_shared_row(struct agents *agents, pid_t pid, bool is_in_tracer)
{
	if (!is_in_tracer)
		agents->listener.update_tasks(agents->listener.context);
	const struct live_thread *first = tasks_find(agents->recording->tasks, pid);
	return first ? first->process->row : 0;
}

struct agent_process *agents_admit(struct agents *agents, struct link_message *message,
				   const struct admission *admission)
{
	pid_t pid = message->pid;
	struct agent_process *before_exec = link_find_process(&agents->link, pid);
	const struct agent_process *origin =
		before_exec ?: link_find_process(&agents->link, proc_files_parent(pid));
	uint32_t parent = origin ? origin->row : 0;
	if (before_exec)
		agents_finish(agents, before_exec);
	agents->joined_count++;
	uint32_t shared_row = 0;
	if (agents->listener.update_tasks &&
	    !(shared_row = find_shared_row(agents, pid, admission && !admission->is_at_exec)))
		return NULL;
	struct census *census = shared_row ? NULL : agents->recording->census;
	const struct agents_observer *observer = agents->listener.observer;
	if (observer && !observer->wants(observer->context, pid)) {
		census_enroll(census, pid, 0);
		return NULL;
	}

	uint32_t rows = agent_process_choose_rows(pid);
	struct pool_part part;
	struct agent_process *process =
		link_provide(&agents->link, message, agent_process_memory_size(rows), &part)
			? agent_process_new(agents->recording, pid, &agents->settings, rows, part)
			: NULL;
	if (!process) {
		message->reply.place.size = 0;
		g_autofree char *reason =
			g_strconcat("there is no room for its tables: ", g_strerror(errno), NULL);
		g_autofree char *name = proc_files_name(pid);
		execs_warn_of_program(agents, GAP_UNRECORDED_PROCESS, name, reason);
		return NULL;
	}
	process->row = shared_row ?: link_enter_process(agents->recording, pid, parent);
	process->admitted_at = clock_now();
	process->is_mapped = message->pool->mailbox;
	bool is_fork = census ? census_is_fork(census, pid) : !admission;
	process->inherited_bytes = is_fork ? proc_files_memory(pid).data : 0;
	if (is_fork && origin)
		process->hidden_allocator = origin->hidden_allocator;
	if (admission) {
		process->agent = admission->agent;
		process->inherited_bytes = admission->inherited_bytes;
		process->hidden_allocator = admission->hidden_allocator;
	}
	if (!shared_row)
		prepare_jit(agents, pid, admission && !agents->path && !before_exec,
			    is_fork && origin && !before_exec ? origin->pid : 0);
	if (!census && agents->settings.features & AGENT_TIMER)
		process->first_cpu_time = process->last_cpu_time =
			MAX(proc_status_cpu_time(pid), 1);
	process->inner_pid = message->request.inner_pid;
	link_watch_process(&agents->link, message, process);
	struct code_list *code = link_find_code(&agents->link, pid);
	code_list_hold_all(code);
	for (size_t i = 0; i < code->mappings->len; i++)
		agent_python_consider(&process->python, process->memory, code,
				      &g_array_index(code->mappings, struct proc_mapping, i));
	/* Threads from before attaching are logged only once they do something. */
	struct proc_status status;
	if (process->python.live && proc_status_read(pid, &status) && status.thread_count > 1)
		python_names_expect_thread(process->python.live);
	g_ptr_array_add(agents->processes, process);
	if (agents->listener.begin)
		agents->listener.begin(agents->listener.context, process);
	return process;
}

static struct unwind_tables find_tables(struct modules *modules, struct module *module,
					uint64_t address, uint64_t offset)
{
	modules_load(modules, module);
	const struct image_file *file = module->file;
	if (!file)
		return (struct unwind_tables){ 0 };
	uint64_t bias = address - image_file_address_of(file, offset);
	const struct segment *around =
		file->eh_frame_header.size ? image_file_segment(file, file->eh_frame_header.address)
					   : NULL;
	if (around)
		return (struct unwind_tables){ .start = file->eh_frame_header.address + bias,
					       .end = around->address + around->size + bias,
					       .is_indexed = true };
	SCOPED(image_file_use) use = image_file_use(file);
	g_autoptr(Elf) elf = image_file_elf(file);
	GElf_Shdr header;
	if (!image_file_section(elf, ".eh_frame", &header) || !header.sh_addr)
		return (struct unwind_tables){ 0 };
	return (struct unwind_tables){ .start = header.sh_addr + bias,
				       .end = header.sh_addr + header.sh_size + bias };
}

static void give_mapping(struct agents *agents, struct agent_process *process,
			 struct link_message *message)
{
	const uint64_t *asked = message->request.words;
	struct code_list *code = link_find_code(&agents->link, process->pid);
	const struct proc_mapping *mapping = code_list_find(code, asked[0], asked[1]);
	if (!mapping && !code->is_certain)
		code_list_report_unknown(code, process->row);
	if (!mapping || (asked[2] != FILE_AGENT &&
			 code_list_want_window(code, mapping, &message->reply.window)))
		return;
	agent_python_consider(&process->python, process->memory, code, mapping);
	struct module *module = code_list_hold_module(code, mapping);
	if (asked[2] != FILE_AGENT && (!module || module->is_anonymous)) {
		if (module)
			g_steal_pointer(&module)->mapping_count--;
		generated_sites_note_mapping(&process->generated);
	}
	uint64_t *words = message->reply.words;
	words[MAPPING_START] = mapping->start;
	words[MAPPING_END] = mapping->end;
	words[MAPPING_OFFSET] = mapping->offset;
	if (module && process->is_mapped) {
		struct unwind_tables tables =
			find_tables(agents->recording->modules, module, asked[0],
				    asked[0] - mapping->start + mapping->offset);
		words[MAPPING_TABLES_START] = tables.start;
		words[MAPPING_TABLES_END] = tables.end;
		words[MAPPING_FLAGS] = tables.is_indexed ? MAPPING_HAS_INDEXED_TABLES : 0;
	} else if (!module && asked[2] == FILE_AGENT) {
		module = modules_anonymous(agents->recording->modules);
		module->mapping_count++;
	}
	if (module && asked[2] != FILE_AGENT)
		modules_load(agents->recording->modules, module);
	if (module && module->coroutine_start.end)
		words[MAPPING_FLAGS] |= MAPPING_STARTS_COROUTINES;
	words[MAPPING_FILE] = module ? agent_process_add_file(process, module, asked[2]) : 0;
}

static void give_rule(struct agent_process *process, struct link_message *message)
{
	struct agent_rule rule = agent_process_rule(process, message->request.words[0]);
	memcpy(message->reply.words, &rule, sizeof(rule));
}

static void answer(struct agents *agents, struct link_message *message)
{
	uint32_t type = message->request.type;
	if (type == REQUEST_EXEC)
		execs_judge(agents, message);
	struct agent_process *process = link_find_process(&agents->link, message->pid);
	if (!process)
		return;
	agent_process_read_log(process);
	if (type == REQUEST_FILTERS)
		message->reply.filter_count =
			proc_files_identity(process->inner_pid == process->pid
						    ? (pid_t)message->request.words[0]
						    : process->pid)
				.filter_count;
	else if (type == REQUEST_MAPPING)
		give_mapping(agents, process, message);
	else if (type == REQUEST_RULE)
		give_rule(process, message);
	else if (type == REQUEST_REPLACED)
		generated_sites_take_replaced(&process->generated, &message->reply);
	else if (type == REQUEST_METHOD)
		message->reply.words[0] = generated_sites_locate_method(
			&process->generated, message->request.words[0], clock_now());
	else if (type == REQUEST_PATCHES)
		injection_serve_patches(agents, process, message);
	if (type >= REQUEST_EXEC)
		agent_process_update_names(process);
	if (type >= REQUEST_UNTOUCHED)
		agents->listener.serve(agents->listener.context, process, message);
	if (type == REQUEST_MARK || type == REQUEST_DUMP)
		recording_mark(agents->recording, message->text, process->row);
	const struct agents_observer *observer = agents->listener.observer;
	if (type == REQUEST_DUMP && observer)
		observer->dump(observer->context, process, message->text);
}

void agents_serve(struct agents *agents)
{
	struct epoll_event events[64];
	for (int i = epoll_wait(agents->link.events, events, G_N_ELEMENTS(events), 0); i-- > 0;) {
		struct agent_process *process = events[i].data.ptr;
		if (process)
			agents_finish(agents, process);
	}
	struct link_message message;
	for (int i = 0; i < MAX_REQUESTS_AT_ONCE && link_receive(&agents->link, &message); i++) {
		if (message.request.type == LINK_JOIN)
			agents_admit(agents, &message, NULL);
		else
			answer(agents, &message);
		link_reply(&agents->link, &message);
	}
	execs_serve(agents);
}

bool agents_name_python_threads(struct agents *agents)
{
	bool has_python = false;
	for (size_t i = 0; i < agents->processes->len; i++) {
		struct agent_process *process = agents->processes->pdata[i];
		if (!process->python.live)
			continue;
		has_python = true;
		agent_process_read_log(process);
		agent_process_name_python_threads(process, PYTHON_NAMES_IF_DUE);
	}
	return has_python;
}

static void report_missing_functions(struct agents *agents)
{
	for (size_t i = 0; i < agents->named_functions->len; i++) {
		const struct named_function *function =
			&g_array_index(agents->named_functions, struct named_function, i);
		g_autofree char *reason = g_strdup_printf(
			"none of its programs or libraries has the function %s that --allocator names; it may be inlined or stripped",
			function->name);
		if (!function->is_found)
			execs_warn_of_program(agents, GAP_PARTLY_RECORDED, "The command", reason);
	}
}

void agents_stop(struct agents *agents)
{
	agents_serve(agents);
	if (agents->attached->len || agents->listener.update_tasks)
		attachment_check(agents);
	g_ptr_array_set_size(agents->awaited_execs, 0);
	link_hang_up(&agents->link);
	while (agents->processes->len)
		finish(agents, agents->processes->pdata[0]);
	attachment_end(agents);
	tasks_conclude_jit(agents->recording->tasks);
	report_missing_functions(agents);
	if (!agents->joined_count && !agents->listener.update_tasks)
		execs_warn_of_program(agents, GAP_UNRECORDED_PROCESS, "The command",
				      "it never loaded the agent, or could not reach the recorder");
}
