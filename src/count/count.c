#include "count/count.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "count/bare_threads.h"
#include "count/generated_code.h"
#include "count/launcher.h"
#include "count/metrics.h"
#include "count/processor.h"
#include "count/sharing.h"
#include "count/status.h"
#include "os/clock.h"
#include "os/own_process.h"
#include "os/proc_files.h"
#include "recording/steps.h"
#include "text/units.h"

#define MAX_REQUESTS_AT_ONCE 256
#define FILE_BYTES_PER_ROW 2
/* For a forked child to join, or for an exec to fail. */
#define PATIENCE NS_PER_SECOND
/* For debug information, before a step is written with the names of symbols alone. */
#define NAMES_PATIENCE (50 * NS_PER_MS)
#define SHORT_COUNT (100 * NS_PER_MS)
#define CPU_TIMES_INTERVAL (50 * NS_PER_MS)

/* A child that is about to be forked. */
struct ticket {
	struct known_log *log;
	uint32_t parent;
	bool is_counting;
};

struct count {
	struct engine engine; /* comes first */
	struct recording *recording;
	struct count_options options;
	struct link link;
	struct costs *costs;
	struct steps steps;
	GPtrArray *processes;
	GHashTable *tickets;   /* by number */
	GHashTable *functions; /* from a module's id to the GArray of its entries */
	uint64_t last_number;  /* of logs, tickets and threads */
	int64_t finished_total;
	int64_t programs_cpu_time;
	int64_t cpu_times_due;
	int64_t patient_until;
	bool omits_sharing;
	bool is_long;
};

#define for_each_process(process, count)                                  \
	for (struct counted_process * process,                            \
	     **at = (struct counted_process **)(count)->processes->pdata; \
	     at &&                                                        \
	     at < (struct counted_process **)(count)->processes->pdata +  \
			     (count)->processes->len &&                   \
	     (process = *at);                                             \
	     at++)

static void free_ticket(void *ticket)
{
	count_log_free(((struct ticket *)ticket)->log);
	g_free(ticket);
}

enum ending {
	STILL_RUNS,
	IS_ENDING,
	HAS_ENDED,
};

static void finish(struct count *count, struct counted_process *process, enum ending ending)
{
	process->may_still_run = ending != HAS_ENDED;
	sharing_finish(process);
	counted_process_set_counting(process, false);
	const struct parts_taker *taker = count->options.taker;
	if (!taker)
		counted_process_store(process);
	else if (!process->is_replaced)
		parts_dump(taker, process, 0, NULL);
	cost_add(&count->finished_total, process->stored_total);
	counted_process_check(process);
	if (generated_code_is_named_late(process->log))
		counted_process_report_loss(
			process,
			"it named its generated code only after running some of it, so the totals and stacks of those functions are merged");
	if (taker && count->processes->len == 1 && !process->is_replaced)
		functions_warn_of_unmatched(count->recording, count->options.program,
					    count->options.watches);
	if (taker)
		taker->end(taker->context, process);
	if (ending != STILL_RUNS)
		tasks_exit(count->recording->tasks, process->pid, clock_now());
	link_forget_process(&count->link, process->pid);
	g_ptr_array_remove(count->processes, process);
}

static struct counted_process *add_process(struct count *count, struct link_message *message,
					   const struct ticket *origin)
{
	struct counted_process *process = counted_process_new(
		count->costs, origin->log, message->pid, origin->parent, origin->is_counting);
	link_watch_process(&count->link, message, process);
	g_ptr_array_add(count->processes, process);
	const struct parts_taker *taker = count->options.taker;
	process->reuses_threads = taker;
	if (taker)
		taker->begin(taker->context, process);
	return process;
}

static void admit(struct count *count, struct link_message *message)
{
	pid_t pid = message->pid;
	uint64_t ticket_number = message->request.words[1];
	struct counted_process *before = link_find_process(&count->link, pid);
	const struct ticket *ticket =
		g_hash_table_lookup(count->tickets, GSIZE_TO_POINTER(ticket_number));
	if (ticket_number && !ticket)
		return;
	struct ticket origin = { ticket ? count_log_ref(ticket->log)
					: count_log_new(count->recording, &count->options.settings,
							NULL),
				 before ? before->row : 0, count->options.counts_at_start };
	if (ticket)
		origin = *ticket;
	g_hash_table_remove(count->tickets, GSIZE_TO_POINTER(ticket_number));
	if (before) {
		before->is_replaced |= !ticket;
		finish(count, before, HAS_ENDED);
	}
	struct pool_part part;
	if (!link_provide(&count->link, message, COUNT_LOG_SIZE, &part) ||
	    !count_log_share(origin.log, ++count->last_number, part)) {
		message->reply.place.size = 0;
		g_autofree char *reason = g_strdup_printf("there is no room for its counters (%s)",
							  g_strerror(errno));
		g_autofree char *name = proc_files_name(pid);
		recording_warn_of_gap(count->recording,
				      (struct gap){ .kind = GAP_UNRECORDED_PROCESS,
						    .process = origin.parent,
						    .subject = name,
						    .reason = reason });
	} else {
		origin.log->owner = pid;
		origin.log->shared->keeps_contexts = count->options.by_context;
		origin.log->shared->names_generated_code = !count->options.taker;
		origin.log->shared->collects_at_start = count->options.collects_at_start;
		origin.log->shared->is_stopped = !origin.is_counting;
		origin.log->shared->may_run_bare = !origin.is_counting;
		add_process(count, message, &origin);
		if (ticket_number)
			generated_code_inherit(origin.log, origin.parent);
		message->reply.words[0] = origin.log->id;
	}
	count_log_free(origin.log);
}

/* Forks share the mapping of a list, so it stays in the pool for as long as that lasts. */
static void give_functions(struct count *count, struct module *module, struct link_message *message)
{
	GArray *entries = g_hash_table_lookup(count->functions, GUINT_TO_POINTER(module->id));
	if (!entries) {
		entries = functions_list(count->recording, module, count->options.watches,
					 count->options.keeps_stubs,
					 count->options.settings.finds_sharing);
		g_hash_table_insert(count->functions, GUINT_TO_POINTER(module->id), entries);
	}
	size_t size = entries->len * sizeof(struct function_entry);
	struct pool_part part;
	if (!size || !link_provide(&count->link, message, size, &part))
		return;
	if (pool_part_write(&part, entries->data, size, 0))
		message->reply.words[COUNT_MAPPING_FUNCTIONS] = entries->len;
	pool_part_release(&part, true);
}

static void give_mapping(struct count *count, struct counted_process *process,
			 struct link_message *message)
{
	struct code_list *code = link_find_code(&count->link, process->pid);
	const struct proc_mapping *mapping =
		code_list_find(code, message->request.words[1], message->request.words[2]);
	uint64_t *words = message->reply.words;
	if (!mapping && !code->is_certain) {
		words[COUNT_MAPPING_START] = message->request.words[1] & -LINK_PAGE_SIZE;
		words[COUNT_MAPPING_END] = words[COUNT_MAPPING_START] + LINK_PAGE_SIZE;
		words[COUNT_MAPPING_MAY_CHANGE] = true;
		code_list_report_unknown(code, process->row);
	}
	if (!mapping || code_list_want_window(code, mapping, &message->reply.window))
		return;
	words[COUNT_MAPPING_START] = mapping->start;
	words[COUNT_MAPPING_END] = mapping->end;
	words[COUNT_MAPPING_OFFSET] = mapping->offset;
	words[COUNT_MAPPING_MAY_CHANGE] = mapping->protection & PROT_WRITE || mapping->is_shared;
	struct module *module = code_list_hold_module(code, mapping);
	if (module && mapping->is_shared && !module_is_elf(module))
		g_steal_pointer(&module)->mapping_count--;
	if (!module)
		return;
	size_t known_count = process->log->modules->len;
	words[COUNT_MAPPING_FILE] = count_log_add_file(process->log, module);
	if (count->options.settings.finds_sharing)
		g_array_append_vals(process->log->mappings,
				    &(struct mapping){ .start = mapping->start,
						       .end = mapping->end,
						       .offset = mapping->offset,
						       .module = module },
				    1);
	if (process->log->modules->len > known_count)
		give_functions(count, module, message);
}

static void start_thread(struct count *count, struct counted_process *process,
			 struct link_message *message)
{
	struct pool_part area;
	if (link_provide(&count->link, message, area_size_for(process->log->event_slots), &area))
		counted_process_add_thread(process, message->reply.words[0] = ++count->last_number,
					   message->request.words[1], area);
	if (process->threads->len > 1 && !count->options.taker)
		count->omits_sharing =
			count_settings_note_threads(&count->options.settings, count->recording);
}

static void mark(struct counted_process *process, enum count_request_type type, uint64_t trace,
		 const char *text)
{
	counted_process_store(process);
	g_autofree char *name =
		type == COUNT_MARK || !count_log_has_trace(process->log, trace)
			? g_strdup(text)
			: g_strconcat(type == COUNT_MARK_BEFORE ? "before " : "after ",
				      status_function_of(process->log, trace), NULL);
	recording_mark(process->recording, name, process->row);
}

/* A child of vfork() comes as a thread of its parent's log, though it is a process. */
static struct counted_process *process_asking(struct count *count, struct link_message *message)
{
	const struct link_request *request = &message->request;
	struct counted_process *known = link_find_process(&count->link, message->pid);
	if (known || request->type != COUNT_THREAD_START)
		return known;
	for_each_process(parent, count) {
		if (parent->log->id == request->words[0])
			return add_process(
				count, message,
				&(struct ticket){ parent->log, parent->row, parent->is_counting });
	}
	return NULL;
}

/* Returns false for a request that means the same as without a taker. */
static bool answer_for_taker(struct count *count, struct counted_process *process,
			     struct link_message *message)
{
	const struct parts_taker *taker = count->options.taker;
	uint64_t word = message->request.words[1];
	switch (message->request.type) {
	case COUNT_EXEC:
		message->reply.words[0] = taker->judge_exec(taker->context, word, message->text);
		process->is_replaced = message->reply.words[0] == EXEC_LEAVE;
		count->patient_until = clock_now() + PATIENCE;
		return true;
	case COUNT_EXEC_FAILED:
		process->is_replaced = false;
		return true;
	case COUNT_EXIT:
		if (word || counted_process_living_threads(process) == 1)
			finish(count, process, IS_ENDING);
		return true;
	case COUNT_ZERO ... COUNT_MARK_AFTER:
		parts_answer(taker, process, message);
		return true;
	default:
		count->patient_until = clock_now() + PATIENCE;
		return false;
	}
}

static void answer(struct count *count, struct counted_process *process,
		   struct link_message *message)
{
	uint64_t word = message->request.words[1];
	counted_process_read_log(process);
	if (count->options.taker && answer_for_taker(count, process, message))
		return;
	switch (message->request.type) {
	case COUNT_FORK: {
		struct ticket ticket = { count_log_new(count->recording, &count->options.settings,
						       process->log),
					 process->row, process->is_counting };
		message->reply.words[0] = ++count->last_number;
		g_hash_table_insert(count->tickets, GSIZE_TO_POINTER(message->reply.words[0]),
				    g_memdup2(&ticket, sizeof(ticket)));
		break;
	}
	case COUNT_THREAD_START:
		start_thread(count, process, message);
		break;
	case COUNT_THREAD_END:
		counted_process_end_thread(process, word, message->text);
		break;
	case COUNT_MAPPING:
		give_mapping(count, process, message);
		break;
	case COUNT_NAME_CODE:
		message->reply.words[0] = generated_code_function_at(process->log, word);
		break;
	case COUNT_SHARING:
		sharing_answer(process, &count->link, message);
		break;
	case COUNT_START:
	case COUNT_STOP:
		counted_process_set_counting(process, message->request.type == COUNT_START);
		break;
	case COUNT_ZERO:
		counted_process_zero(process);
		break;
	default:
		mark(process, message->request.type, word, message->text);
	}
}

/* `process` is NULL for one that has not joined. */
static void take_trouble(struct count *count, const struct counted_process *process,
			 struct link_message *message)
{
	char *reason = message->text;
	const char *program = strsep(&reason, "/");
	enum trouble trouble = message->request.words[1];
	if (!reason)
		return;
	if (trouble == TROUBLE_REMARK)
		recording_warn(count->recording, "%s: %s.", program, reason);
	else
		recording_warn_of_gap(count->recording,
				      (struct gap){
					      .kind = trouble == TROUBLE_UNCOUNTED
							      ? GAP_UNRECORDED_PROCESS
							      : GAP_PARTLY_RECORDED,
					      .process = process ? process->row : 0,
					      .subject = program,
					      .reason = reason,
				      });
}

static bool serve_request(struct count *count)
{
	struct link_message message;
	if (!link_receive(&count->link, &message))
		return false;
	struct counted_process *process = process_asking(count, &message);
	if (message.request.type == LINK_JOIN)
		admit(count, &message);
	else if (message.request.type == COUNT_TROUBLE)
		take_trouble(count, process, &message);
	else if (process)
		answer(count, process, &message);
	link_reply(&count->link, &message);
	return true;
}

static int64_t take_step(void *context)
{
	struct count *count = context;
	struct recording *recording = count->recording;
	int64_t rows = costs_row_count(count->costs);
	for_each_process(process, count) {
		counted_process_step(process);
		counted_process_check(process);
	}
	/* A file that ends here must have names. The next write reports a failure. */
	if (!recording_wait_for_names(recording, NAMES_PATIENCE))
		namer_wait_for_symbols(recording->namer);
	recording_flush_all(recording, NULL);
	return (costs_row_count(count->costs) - rows) * FILE_BYTES_PER_ROW;
}

static void serve(struct count *count)
{
	for (int i = 0; i < MAX_REQUESTS_AT_ONCE && serve_request(count); i++)
		continue;
	struct epoll_event events[64];
	for (int i = epoll_wait(count->link.events, events, G_N_ELEMENTS(events), 0); i-- > 0;) {
		if (events[i].data.ptr)
			finish(count, events[i].data.ptr, HAS_ENDED);
	}
}

static void step_if_due(struct count *count)
{
	int64_t age = clock_now() - count->recording->start;
	if (age >= count->cpu_times_due) {
		count->cpu_times_due = age + CPU_TIMES_INTERVAL;
		for_each_process(process, count)
			count->programs_cpu_time += counted_process_new_cpu_time(process);
	}
	if (!steps_outweigh_program(&count->steps, age, count->programs_cpu_time))
		steps_take_if_due(&count->steps, count->recording, take_step, count);
}

static void drain(struct engine *engine)
{
	struct count *count = (struct count *)engine;
	/* Until then the tables are small, and fresh pages would be much of the cost. */
	if (!count->is_long && clock_now() - count->recording->start > SHORT_COUNT) {
		count->is_long = true;
		own_process_return_freed_memory();
	}
	serve(count);
	for_each_process(process, count)
		bare_threads_update(process);
	if (link_is_sweep_due(&count->link)) {
		for_each_process(process, count)
			counted_process_read_log(process);
	}
	if (!count->options.taker)
		step_if_due(count);
}

static void catch_up(struct engine *engine)
{
	for_each_process(process, (struct count *)engine)
		counted_process_store(process);
}

static bool has_targets(struct engine *engine)
{
	struct count *count = (struct count *)engine;
	for_each_process(process, count) {
		if (!process->is_replaced)
			return true;
	}
	return (count->processes->len || g_hash_table_size(count->tickets)) &&
	       clock_now() < count->patient_until;
}

const GPtrArray *count_processes(const struct engine *engine)
{
	return ((const struct count *)engine)->processes;
}

void count_kill(const struct engine *engine, pid_t pid)
{
	link_kill_process(&((const struct count *)engine)->link, pid);
}

static void stop(struct engine *engine)
{
	struct count *count = (struct count *)engine;
	serve(count);
	link_hang_up(&count->link);
	if (!count->options.taker)
		steps_end(&count->steps, count->recording);
	while (count->processes->len)
		finish(count, count->processes->pdata[0], STILL_RUNS);
	tasks_conclude_jit(count->recording->tasks);
	functions_warn_of_unmatched(count->recording, count->options.program,
				    count->options.watches);
}

static char *describe(struct engine *engine)
{
	struct count *count = (struct count *)engine;
	int64_t total = count->finished_total;
	for_each_process(process, count)
		cost_add(&total, counted_process_total(process));
	return g_strdup_printf(
		"%s instruction%s%s", units_count(total).text, total == 1 ? "" : "s",
		count->omits_sharing ? " · --cache does not model what --sharing finds" : "");
}

static char *obey(struct engine *engine, const char *verb, GError **error)
{
	static const char *const verbs[] = { "status", "counters", "backtrace", "start",
					     "stop",   "zero",	   NULL };
	if (!g_strv_contains(verbs, verb)) {
		error_set(
			error, 0,
			"there is no request %s; use status, counters, backtrace, start, stop, zero or mark",
			verb);
		return NULL;
	}
	GString *text = g_string_new(NULL);
	for_each_process(process, (struct count *)engine) {
		if (g_str_equal(verb, "start") || g_str_equal(verb, "stop"))
			counted_process_set_counting(process, g_str_equal(verb, "start"));
		else if (g_str_equal(verb, "zero"))
			counted_process_zero(process);
		counted_process_read_log(process);
		status_describe(text, process, g_str_equal(verb, "backtrace"));
	}
	return g_string_free(text, false);
}

static void free_count(struct engine *engine)
{
	struct count *count = (struct count *)engine;
	g_ptr_array_unref(count->processes);
	g_hash_table_unref(count->tickets);
	g_hash_table_unref(count->functions);
	costs_free(count->costs);
	link_deinit(&count->link);
	g_strfreev(engine->variables);
	g_free(engine->launcher);
	g_free(count);
}

struct engine *count_new(struct recording *recording, const struct count_options *options,
			 GError **error)
{
	struct count *count = g_new0(struct count, 1);
	AUTO(engine) engine = &count->engine;
	*engine = (struct engine){ .may_miss_targets = true,
				   .drain = drain,
				   .catch_up = catch_up,
				   .has_targets = has_targets,
				   .stop = stop,
				   .describe = describe,
				   .obey = obey,
				   .free = free_count };
	recording_change_run(recording)->traits |= RUN_HAS_STEPS | RUN_HAS_LOCAL_MARKS;
	count->recording = recording;
	count->options = *options;
	recording->forgets_written_calls = !options->taker;
	count->options.settings.reports_ends = options->taker;
	count->costs = costs_new(recording, &count->options.settings, options->by_context);
	count->processes = g_ptr_array_new_with_free_func((GDestroyNotify)counted_process_free);
	count->tickets = g_hash_table_new_full(NULL, NULL, NULL, free_ticket);
	count->functions = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	if (!count_settings_check(&options->settings, error) ||
	    !link_init(&count->link, recording, count_processor_translator(), error) ||
	    !launcher_prepare(engine, &count->link, options->program, error))
		return NULL;
	engine->fd = count->link.events;
	if (!options->taker)
		recording_follow_jit(recording);
	count_metrics_add(&options->settings, recording);
	count_settings_describe(&options->settings, recording);
	recording_change_run(recording)->flags |=
		RUN_ARCS_ONLY | (options->by_context ? RUN_HAS_CONTEXTS : 0);
	return g_steal_pointer(&engine);
}
