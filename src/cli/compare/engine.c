#include "cli/compare/engine.h"

#include "count/metrics.h"
#include "count/processor.h"
#include "formats/callgrind/events.h"
#include "heap/metrics.h"
#include "os/advice.h"
#include "recording/cpu_samples.h"

static const struct {
	const char *name;
	void (*list_metrics)(GArray *list);
} kinds[COMPARE_KINDS] = {
	[COMPARE_COUNT] = { "count", count_metrics_list },
	[COMPARE_RECORD] = { "record", cpu_samples_list_metrics },
	[COMPARE_HEAP] = { "heap", heap_metrics_list },
};

void compare_engine_deinit(struct compare_engine *engine)
{
	g_free(engine->seed);
	count_arguments_deinit(&engine->count_arguments);
	record_arguments_deinit(&engine->record_arguments);
	for (size_t kind = 0; kind < COMPARE_KINDS; kind++)
		g_free(engine->entries[kind]);
}

void compare_engine_add_options(struct compare_engine *engine, GOptionContext *parser)
{
	const GOptionEntry entries[] = {
		{ "no-reproducible", 0, 0, G_OPTION_ARG_NONE, &engine->is_free_running,
		  "Count with the real processor and real randomness", NULL },
		{ "seed", 0, 0, G_OPTION_ARG_FILENAME, &engine->seed,
		  "Derive all runs' random bytes from this (a fresh seed for each pair)", "TEXT" },
		RECORDER_WAIT_OPTION(&engine->shared),
		G_OPTION_ENTRY_NULL
	};
	engine->entries[COMPARE_COUNT] = count_arguments_describe(&engine->count_arguments);
	engine->entries[COMPARE_RECORD] = record_arguments_describe(&engine->record_arguments);
	g_option_context_add_main_entries(parser, entries, NULL);
	g_option_context_add_main_entries(parser, engine->entries[COMPARE_COUNT], NULL);
	g_option_context_add_main_entries(parser, engine->entries[COMPARE_RECORD], NULL);
}

/* `name` is NULL for the first one of all. */
static bool find_metric(const char *name, enum compare_engine_kind *kind,
			struct engine_metric *found, GError **error)
{
	g_autoptr(GString) known = g_string_new(NULL);
	for (*kind = 0; *kind < COMPARE_KINDS; ++*kind) {
		g_autoptr(GArray) list = g_array_new(false, false, sizeof(*found));
		kinds[*kind].list_metrics(list);
		for (size_t i = 0; i < list->len; i++) {
			*found = g_array_index(list, struct engine_metric, i);
			if (!name || g_str_equal(found->metric.name, callgrind_events_metric(name)))
				return true;
			g_string_append_printf(known, " %s", found->metric.name);
		}
	}
	return error_set(error, 0, "cannot use -m %s: the metrics are%s", name, known->str);
}

static bool is_given(const GOptionEntry *entry)
{
	return entry->arg == G_OPTION_ARG_NONE ? *(gboolean *)entry->arg_data
					       : *(void **)entry->arg_data != NULL;
}

static bool refuse_other_options(const struct compare_engine *engine, const char *metric,
				 GError **error)
{
	for (enum compare_engine_kind kind = 0; kind < COMPARE_KINDS; kind++) {
		const GOptionEntry *entry = kind == engine->kind ? NULL : engine->entries[kind];
		for (; entry && entry->long_name; entry++) {
			if (is_given(entry))
				return error_set(
					error, 0,
					"cannot use --%s: it is an option of tally %s, and %s is measured by tally %s; see -m",
					entry->long_name, kinds[kind].name, metric,
					kinds[engine->kind].name);
		}
	}
	return true;
}

static bool check_seed(const struct compare_engine *engine, GError **error)
{
	if (engine->seed && !engine->takes_seed)
		return error_set(
			error, 0,
			"cannot use --seed: only the metrics of tally count, without --no-reproducible, fix random bytes");
	return !engine->seed || *engine->seed ||
	       error_set(error, 0, "cannot use --seed: it is empty");
}

static bool fill_in_count(struct compare_engine *engine, const struct filter *filter,
			  unsigned needs, GError **error)
{
	engine->count_arguments.reproducible = engine->takes_seed;
	if (!count_arguments_understand(&engine->count_arguments, &engine->count, error))
		return false;
	count_metrics_enable(&engine->count.settings, needs);
	/* From call arcs alone, what lies under a function is only an estimate. */
	engine->count.by_context |= filter->focus || filter->exclude;
	return true;
}

bool compare_engine_choose(struct compare_engine *engine, const struct selection *selection,
			   GError **error)
{
	struct engine_metric chosen = { 0 };
	if (!find_metric(selection->metric, &engine->kind, &chosen, error))
		return false;
	if (engine->kind == COMPARE_COUNT && !count_processor_check(NULL))
		return error_set(
			error, 0,
			"cannot compare %s on this machine: " ADVICE_NO_COUNTING
			"; use -m cpu for time, or -m alloc-bytes or -m peak-bytes for memory",
			chosen.metric.name);
	engine->is_noisy = !chosen.is_exact;
	engine->takes_seed = engine->kind == COMPARE_COUNT && !engine->is_free_running;
	engine->shared.debug_folders = selection->debug.folders;
	if (!check_seed(engine, error) || !refuse_other_options(engine, chosen.metric.name, error))
		return false;
	if (engine->kind == COMPARE_COUNT)
		return fill_in_count(engine, &selection->filter, chosen.needs, error);
	if (engine->kind == COMPARE_RECORD)
		return record_arguments_understand(&engine->record_arguments, &engine->record,
						   error);
	engine->heap.settings.features = chosen.needs;
	return true;
}

int compare_engine_run(const struct compare_engine *engine, char **command, const char *path,
		       const char *fresh_seed)
{
	struct recorder_options shared = engine->shared;
	shared.output = (char *)path;
	const char *seed = engine->takes_seed ? engine->seed ?: fresh_seed : NULL;
	if (engine->kind == COMPARE_COUNT)
		return cli_count_run(&shared, engine->count, seed, command);
	if (engine->kind == COMPARE_HEAP)
		return cli_heap_run(&shared, engine->heap, command);
	struct record_request request = { .options = engine->record, .command = command };
	g_autoptr(GArray) events = request.options.events = event_specs_new();
	return cli_record_run(&shared, request);
}
