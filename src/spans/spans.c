#include "spans/spans.h"

#include <unistd.h>

#include "os/clock.h"
#include "spans/anchors.h"
#include "spans/foreseen_files.h"
#include "spans/probes.h"

/* Where the engine does not follow mappings, they are listed for this share of the time. */
#define MIN_LISTING_INTERVAL (100 * NS_PER_MS)
#define LISTING_TIME_DIVISOR 200

/* What a module holds for us. */
struct module_facts {
	uint64_t anchor;     /* or 0 */
	struct segment code; /* its first executable segment */
};

struct spans {
	struct recording *recording;
	struct spans_options options;
	struct span_batch batch;
	struct span_log_host host;
	struct span_log shared; /* its fd is -1 if there is none */
	char *variable;
	struct anchors *anchors;
	struct probes *probes; /* NULL without --span */
	GHashTable *facts;     /* by a module's id; NULL for one that holds nothing */
	bool has_begun;
	bool lists_mappings;
	uint32_t first_unlisted; /* a row of the processes */
	int64_t next_listing;
};

static const struct module_facts *facts_of(struct spans *spans, const struct module *module)
{
	void *known;
	if (g_hash_table_lookup_extended(spans->facts, GUINT_TO_POINTER(module->id), NULL, &known))
		return known;
	AUTO(image_file) file = module->is_anonymous ? NULL : module_open_file(module);
	struct module_facts facts = { .anchor = file ? anchors_find_in(file) : 0 };
	for (size_t i = 0; file && !facts.code.executable && i < file->segment_count; i++)
		facts.code = file->segments[i];
	known = facts.anchor ? g_memdup2(&facts, sizeof(facts)) : NULL;
	g_hash_table_insert(spans->facts, GUINT_TO_POINTER(module->id), known);
	return known;
}

static void take_mapping(void *context, struct live_process *process, const struct mapping *mapping)
{
	struct spans *spans = context;
	if (spans->options.is_machine && !spans->variable)
		return;
	if (spans->probes)
		probes_add_module(spans->probes, (pid_t)process->pid, mapping->module);
	const struct module_facts *facts = facts_of(spans, mapping->module);
	if (!facts || mapping->offset > facts->code.offset ||
	    facts->code.offset - mapping->offset >= mapping->end - mapping->start)
		return;
	uint64_t bias = mapping->start + facts->code.offset - mapping->offset - facts->code.address;
	struct live_thread *first = tasks_find(spans->recording->tasks, process->pid);
	if (first)
		tasks_enter(spans->recording->tasks, first);
	anchors_add(spans->anchors, process, facts->anchor + bias, !spans->has_begun);
}

static void take_listed_mapping(void *context, const struct map_event *event)
{
	struct spans *spans = context;
	const struct live_thread *first = tasks_find(spans->recording->tasks, event->pid);
	struct mapping mapping = { .start = event->start,
				   .end = event->end,
				   .offset = event->offset,
				   .module = modules_get(spans->recording->modules, event) };
	if (first)
		take_mapping(spans, first->process, &mapping);
}

/* New processes come at once, and the others in their turn. */
static void list_mappings(struct spans *spans)
{
	int64_t now = clock_now();
	uint32_t count = profile_count(spans->recording->profile, PROFILE_PROCESSES);
	bool is_due = now >= spans->next_listing;
	if (!spans->lists_mappings || (!is_due && spans->first_unlisted == count))
		return;
	g_autoptr(GList) processes = tasks_list_processes(spans->recording->tasks);
	for (GList *link = processes; link; link = link->next) {
		const struct live_process *process = link->data;
		if (is_due || process->row >= spans->first_unlisted)
			mapped_file_list(process->pid, take_listed_mapping, spans);
	}
	spans->first_unlisted = count;
	if (is_due)
		spans->next_listing =
			now + MAX((clock_now() - now) * LISTING_TIME_DIVISOR, MIN_LISTING_INTERVAL);
}

struct spans *spans_new(struct recording *recording, struct spans_options options, GError **error)
{
	struct spans *spans = g_new(struct spans, 1);
	*spans = (struct spans){
		.recording = recording,
		.options = options,
		.host = { .batch = &spans->batch, .joined = g_hash_table_new(NULL, NULL) },
		.shared.fd = -1,
		.anchors = anchors_new(&spans->host, options.is_machine),
		.facts = g_hash_table_new_full(NULL, NULL, NULL, g_free),
	};
	span_batch_init(&spans->batch, recording);
	tick_clock_init(&spans->host.clock);
	if (options.functions &&
	    !(spans->probes = probes_new(&spans->batch, options.functions, error))) {
		spans_free(spans);
		return NULL;
	}
	tasks_watch(recording->tasks,
		    (struct tasks_watcher){ .context = spans, .map = take_mapping });
	return spans;
}

void spans_free(struct spans *spans)
{
	g_clear_pointer(&spans->probes, probes_free);
	anchors_free(spans->anchors);
	if (spans->shared.fd >= 0)
		close(spans->shared.fd);
	g_free(spans->variable);
	g_hash_table_unref(spans->facts);
	g_hash_table_unref(spans->host.joined);
	span_batch_deinit(&spans->batch);
	g_free(spans);
}

/* NULL if the command is a script. */
static const struct image_file *program_of(const struct spans *spans, const GPtrArray *foreseen)
{
	g_autofree char *path = g_find_program_in_path(spans->options.command[0]);
	const struct image_file *first = foreseen->len ? foreseen->pdata[0] : NULL;
	struct stat status;
	return first && path && !stat(path, &status) && status.st_ino == first->status.st_ino
		       ? first
		       : NULL;
}

/* A static command may open the shared log, since it inherits no filter that we have not passed. */
static pid_t static_command(const struct spans *spans, const GPtrArray *foreseen)
{
	const struct image_file *program = program_of(spans, foreseen);
	return program && !program->has_interpreter && anchors_find_in(program)
		       ? spans->options.child
		       : 0;
}

/* Programs that do not use tally.h get no variable, unless the engine gives them some anyway. */
static void offer_shared_log(struct spans *spans, const GPtrArray *foreseen, bool has_variables)
{
	bool is_used = false;
	for (size_t i = 0; !is_used && i < foreseen->len; i++)
		is_used = anchors_find_in(foreseen->pdata[i]);
	if ((!is_used && !has_variables) || !span_log_create(&spans->shared, &spans->host))
		return;
	if (is_used)
		span_log_warm(&spans->shared);
	spans->variable =
		g_strdup_printf(TALLY_VARIABLE_ "=%d:/proc/%d/fd/%d",
				static_command(spans, foreseen), getpid(), spans->shared.fd);
}

bool spans_prepare(struct spans *spans, const struct engine *engine, GError **error)
{
	spans->lists_mappings = engine->may_miss_targets;
	if (!spans->options.command) {
		list_mappings(spans);
		anchors_drain(spans->anchors);
		return !spans->probes || probes_start(spans->probes, false, error);
	}
	g_autoptr(GPtrArray) foreseen = foreseen_files_list(spans->options.command);
	offer_shared_log(spans, foreseen, engine->variables);
	if (!spans->probes)
		return true;
	probes_foresee(spans->probes, spans->options.child, foreseen);
	return probes_start(spans->probes, !program_of(spans, foreseen), error);
}

const char *spans_begin(struct spans *spans)
{
	spans->has_begun = true;
	return spans->variable;
}

void spans_drain(struct spans *spans)
{
	if (spans->variable)
		span_log_drain(&spans->shared);
	list_mappings(spans);
	anchors_drain(spans->anchors);
	if (spans->probes)
		probes_drain(spans->probes);
	span_batch_flush(&spans->batch, false);
}

bool spans_are_in_hurry(const struct spans *spans)
{
	return anchors_are_in_hurry(spans->anchors);
}

void spans_conclude(struct spans *spans)
{
	if (spans->variable)
		span_log_conclude(&spans->shared);
	anchors_conclude(spans->anchors);
	if (spans->probes)
		probes_conclude(spans->probes);
	span_batch_flush(&spans->batch, true);
}
