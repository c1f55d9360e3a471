/* tally events: lists the events, and what this user can do with each here. */
#include <inttypes.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/options/selection.h"
#include "events/catalog.h"
#include "events/model_events.h"
#include "events/tracepoints.h"
#include "events/trial.h"
#include "text/grid.h"
#include "text/json.h"

static const char summary[] =
	"Lists the events for tally record and tally stat, and whether each works here for you.\n"
	"With WORDs it lists all that have them in their name, description or unit masks.";

static const char examples[] = "Examples:\n"
			       "  tally events\n"
			       "  tally events cache miss\n"
			       "  tally events sched:\n"
			       "  tally events --encode L2_RQSTS:MISS:u\n";

static const char *const kind_names[] = { "software", "hardware", "cache",
					  "model",    "unit",	  "tracepoint" };

static bool mentions(const struct catalog_entry *entry, const char *word)
{
	bool is_found = strcasestr(entry->name, word) || strcasestr(entry->alias ?: "", word) ||
			strcasestr(entry->description, word) ||
			g_str_equal(kind_names[entry->kind], word);
	for (size_t i = 0; entry->unit_masks && i < entry->unit_masks->len; i++)
		is_found |= strcasestr(g_array_index(entry->unit_masks, struct unit_mask, i).name,
				       word) != NULL;
	return is_found;
}

static json_t *describe_entry(const void *entries, size_t index)
{
	const struct catalog_entry *entry = ((const GPtrArray *)entries)->pdata[index];
	json_t *object = json_object(), *masks = json_array();
	json_set_text(object, "name", entry->name);
	json_set_text(object, "kind", kind_names[entry->kind]);
	json_set_text(object, "works", trial_of_entry(entry));
	json_set_text(object, "description", entry->description);
	if (entry->alias)
		json_set_text(object, "alias", entry->alias);
	for (size_t i = 0; entry->unit_masks && i < entry->unit_masks->len; i++) {
		const struct unit_mask *mask =
			&g_array_index(entry->unit_masks, struct unit_mask, i);
		json_array_append_new(masks, json_pack("{sosIsbso}", "name", json_text(mask->name),
						       "value", (json_int_t)mask->value, "default",
						       mask->is_default, "description",
						       json_text(mask->description)));
	}
	json_object_set_new(object, "unit_masks", masks);
	return object;
}

static void add_entry(struct grid *grid, const struct catalog_entry *entry)
{
	const char *works = trial_of_entry(entry);
	g_autofree char *description = g_strconcat(
		entry->description, entry->alias ? "; also " : NULL, entry->alias, NULL);
	enum ink ink = g_str_has_prefix(works, "n") ? INK_DIM : INK_PLAIN;
	grid_add(grid, ink, entry->name);
	grid_add(grid, INK_DIM, kind_names[entry->kind]);
	grid_add(grid, ink, works);
	grid_add(grid, ink, description);
	for (size_t i = 0; entry->unit_masks && i < entry->unit_masks->len; i++) {
		const struct unit_mask *mask =
			&g_array_index(entry->unit_masks, struct unit_mask, i);
		g_autofree char *value = g_strdup_printf("0x%02" PRIx64, mask->value);
		grid_add_indented(grid, ink, "  :", mask->name);
		grid_add(grid, INK_DIM, value);
		grid_add(grid, INK_DIM, mask->is_default ? "the default" : "");
		grid_add(grid, ink, mask->description);
	}
}

static void print_text(const GPtrArray *entries, size_t hidden)
{
	struct terminal terminal = terminal_for(stdout);
	AUTO(grid) grid = grid_new();
	grid_add_column(grid, "event", GRID_LEFT);
	grid_add_column(grid, "kind", GRID_LEFT);
	grid_add_column(grid, "works", GRID_LEFT);
	grid_add_column(grid, "description", GRID_NAME);
	for (size_t i = 0; i < entries->len; i++)
		add_entry(grid, entries->pdata[i]);
	grid_print(grid, &terminal);
	if (hidden)
		printf("\n%zu more are tracepoints or events of this processor (%s).\nNext: tally events WORD, or tally events --all\n",
		       hidden, model_events_model() ?: "unknown to libpfm4");
	if (hidden && tracepoints_obstacle())
		printf("No tracepoints are listed: %s.\n", tracepoints_obstacle());
}

static int list_events(char **words, bool shows_all, bool as_json)
{
	SCOPED(catalog) catalog;
	catalog_init(&catalog);
	g_autoptr(GPtrArray) entries = g_ptr_array_new();
	for (size_t i = 0; i < catalog.entries->len; i++) {
		struct catalog_entry *entry =
			&g_array_index(catalog.entries, struct catalog_entry, i);
		bool is_shown =
			shows_all || as_json || *words ||
			(entry->kind != EVENT_KIND_MODEL && entry->kind != EVENT_KIND_TRACEPOINT);
		for (char **word = words; *word; word++)
			is_shown &= mentions(entry, *word);
		if (is_shown)
			g_ptr_array_add(entries, entry);
	}
	if (as_json) {
		g_autoptr(json_t) head = json_pack("{ss?}", "model", model_events_model());
		json_print_rows(stdout, head, entries->len, describe_entry, entries);
	} else if (entries->len) {
		print_text(entries, *words ? 0 : catalog.entries->len - entries->len);
	} else {
		g_autofree char *nearest = catalog_suggest(*words);
		cli_say("no event has all of those words%s%s",
			*nearest ? "; the nearest names are " : "", nearest);
		return CLI_ERROR;
	}
	return cli_finish_output(CLI_SUCCESS);
}

static int encode_events(char **names)
{
	g_autoptr(GArray) specs = event_specs_new();
	g_autoptr(GError) error = NULL;
	for (; *names; names++) {
		if (!event_specs_parse(specs, *names, &error))
			return cli_fail(error);
	}
	for (size_t i = 0; i < specs->len; i++) {
		const struct event_spec *spec = event_specs_at(specs, i);
		const uint64_t *config = spec->encoding.config;
		printf("type=%u config=0x%" PRIx64 " config1=0x%" PRIx64 " config2=0x%" PRIx64
		       " user=%d kernel=%d precision=%u\n",
		       spec->encoding.type, config[0], config[1], config[2], spec->in_user,
		       spec->in_kernel, spec->precision);
	}
	return cli_finish_output(CLI_SUCCESS);
}

int cli_events(int argc, char **argv)
{
	static const char *const formats[] = { "text", "json", NULL };
	gboolean all = false, encode = false;
	g_autofree char *format = NULL;
	const GOptionEntry entries[] = {
		{ "all", 0, 0, G_OPTION_ARG_NONE, &all,
		  "List the processor's own events and the tracepoints too, as JSON does", NULL },
		{ "encode", 0, 0, G_OPTION_ARG_NONE, &encode,
		  "Take each WORD as an event, and print the kernel's numbers for it", NULL },
		{ "format", 0, 0, G_OPTION_ARG_FILENAME, &format, "text (the default) or json",
		  "FORMAT" },
		G_OPTION_ENTRY_NULL
	};
	g_autoptr(GOptionContext) parser = cli_options_new("[WORD...]", summary, examples, entries);
	g_autoptr(GError) error = NULL;
	int choice = cli_options_parse(parser, &argc, &argv, &error)
			     ? cli_parse_choice("--format", format, formats, &error)
			     : -1;
	if (choice < 0)
		return cli_fail(error);
	return encode ? encode_events(argv) : list_events(argv, all, choice);
}
