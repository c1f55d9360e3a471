/* ophelp: tally events, in OProfile's layouts. */
#include <inttypes.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/options/selection.h"
#include "compat/compat.h"
#include "compat/oprofile/events.h"
#include "compat/oprofile/session.h"
#include "compat/oprofile/xml.h"
#include "events/generic.h"
#include "events/model_events.h"
#include "events/pmu.h"
#include "os/cleanup.h"

struct ophelp {
	bool shows_type, shows_default, checks, shows_mask, ignores_count, as_xml;
	int64_t depth;
};

static const char *processor_type(void)
{
	return pmu_has_core() ? model_events_model() ?: "generic" : "timer";
}

static const struct unit_mask *mask_at(const struct catalog_entry *entry, size_t index)
{
	return entry->unit_masks && index < entry->unit_masks->len
		       ? &g_array_index(entry->unit_masks, struct unit_mask, index)
		       : NULL;
}

static uint64_t default_mask(const struct catalog_entry *entry)
{
	for (size_t i = 0; mask_at(entry, i); i++) {
		if (mask_at(entry, i)->is_default)
			return mask_at(entry, i)->value;
	}
	return 0;
}

static uint64_t code_of(const struct catalog_entry *entry)
{
	g_autoptr(GArray) specs = event_specs_new();
	g_autofree char *name =
		g_strconcat(entry->name, mask_at(entry, 0) ? ":" : NULL,
			    mask_at(entry, 0) ? mask_at(entry, 0)->name : NULL, NULL);
	uint64_t config = event_specs_parse(specs, name, NULL)
				  ? *event_specs_at(specs, 0)->encoding.config
				  : 0;
	return entry->kind == EVENT_KIND_MODEL ? config & 0xff : config;
}

static void print_entry(const struct catalog_entry *entry, uint64_t least)
{
	printf("%s: (counter: all)\n\t%s (min count: %" PRIu64 ")\n",
	       generic_translate_back(entry->name), entry->description, least);
	if (mask_at(entry, 0))
		printf("\tUnit masks (default 0x%" PRIx64 ")\n\t----------\n", default_mask(entry));
	for (size_t i = 0; mask_at(entry, i); i++)
		printf("\t0x%02" PRIx64 ": (name=%s) %s\n", mask_at(entry, i)->value,
		       mask_at(entry, i)->name, mask_at(entry, i)->description);
}

static void print_xml_entry(const struct catalog_entry *entry, uint64_t least)
{
	fputs("<event", stdout);
	op_xml_attribute(stdout, "event_name", generic_translate_back(entry->name));
	op_xml_attribute(stdout, "desc", entry->description);
	printf(" counter_mask=\"0\" min_count=\"%" PRIu64 "\">\n", least);
	if (mask_at(entry, 0))
		printf("<unit_masks default=\"%" PRIu64 "\" category=\"bitmask\">\n",
		       default_mask(entry));
	for (size_t i = 0; mask_at(entry, i); i++) {
		printf("<unit_mask mask=\"%" PRIu64 "\"", mask_at(entry, i)->value);
		op_xml_attribute(stdout, "name", mask_at(entry, i)->name);
		op_xml_attribute(stdout, "desc", mask_at(entry, i)->description);
		puts("/>");
	}
	puts(mask_at(entry, 0) ? "</unit_masks>\n</event>" : "</event>");
}

static uint64_t least_count(const struct catalog_entry *entry)
{
	g_autoptr(GArray) specs = event_specs_new();
	const char *like = entry->kind == EVENT_KIND_SOFTWARE || entry->kind == EVENT_KIND_HARDWARE
				   ? entry->name
				   : "cache-misses";
	return entry->kind != EVENT_KIND_TRACEPOINT && event_specs_parse(specs, like, NULL)
		       ? event_least_period(event_specs_at(specs, 0))
		       : 1;
}

static void list_events(const struct catalog *catalog, bool as_xml)
{
	if (as_xml) {
		fputs("<?xml version=\"1.0\" ?>\n<help_events>\n<header", stdout);
		op_xml_attribute(stdout, "title", processor_type());
		puts(" doc=\"tally events\" schemaversion=\"2.0\"/>");
	} else {
		printf("oprofile: available events for CPU type \"%s\"\n\ntally events also lists the kernel's tracepoints, and what works for you.\n\n",
		       processor_type());
	}
	for (size_t i = 0; i < catalog->entries->len; i++) {
		const struct catalog_entry *entry =
			&g_array_index(catalog->entries, struct catalog_entry, i);
		if (entry->kind == EVENT_KIND_SOFTWARE ||
		    (pmu_has_core() && entry->kind <= EVENT_KIND_MODEL))
			(as_xml ? print_xml_entry : print_entry)(entry, least_count(entry));
	}
	if (as_xml)
		puts("</help_events>");
}

static int check_events(const struct ophelp *help, GPtrArray *lists)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(GArray) specs = event_specs_new();
	g_autofree char *events = op_events_parse(
		lists, help->ignores_count ? EVENT_FOR_COUNTING : EVENT_FOR_SAMPLING, specs,
		&error);
	for (size_t i = 0; !error && i < specs->len; i++) {
		struct event_spec *spec = event_specs_at(specs, i);
		if (!event_negotiate(spec,
				     help->ignores_count ? EVENT_FOR_COUNTING : EVENT_FOR_SAMPLING,
				     &error) ||
		    !event_check_period(spec, &error))
			g_prefix_error(&error, "cannot use %s: ", spec->name);
	}
	for (size_t i = 0; !error && i < specs->len; i++)
		printf("%zu%c", i, i + 1 < specs->len ? ' ' : '\n');
	return error ? cli_fail(error) : CLI_SUCCESS;
}

static void print_default(void)
{
	g_autoptr(GArray) specs = event_specs_new();
	g_autofree char *events = op_events_translate("default", EVENT_FOR_SAMPLING, NULL);
	event_specs_parse(specs, events, NULL);
	const struct event_spec *spec = event_specs_at(specs, 0);
	g_autofree char *event =
		op_event_format(spec->name, spec->period ?: OP_CLOCK_COUNT, true, true);
	puts(event);
}

static int consult_catalog(const struct ophelp *help, const GPtrArray *names)
{
	SCOPED(catalog) catalog;
	catalog_init(&catalog);
	if (names->len > 1 || (help->shows_mask && !names->len)) {
		cli_say("ophelp takes one event's name here");
		return CLI_ERROR;
	}
	const struct catalog_entry *entry =
		names->len ? op_event_find(&catalog, *names->pdata) : NULL;
	if (names->len && !entry) {
		cli_say("there is no event %s; ophelp lists them", (const char *)*names->pdata);
		return CLI_ERROR;
	}
	if (entry)
		printf("%" PRIu64 "\n", (help->shows_mask ? default_mask : code_of)(entry));
	else
		list_events(&catalog, help->as_xml);
	return CLI_SUCCESS;
}

int compat_ophelp(int argc, char **argv)
{
	struct ophelp help = { 0 };
	g_autoptr(GPtrArray) names = g_ptr_array_new();
	const struct flag flags[] = {
		{ "-r", "--get-cpu-type", FLAG_SWITCH, &help.shows_type, NULL,
		  "Print the processor's type, or timer without counters" },
		{ "-d", "--get-default-event", FLAG_SWITCH, &help.shows_default, NULL,
		  "Print the default event" },
		{ "-e", "--check-events", FLAG_SWITCH, &help.checks, NULL,
		  "Check that the EVENTs can be sampled" },
		{ "-i", "--ignore-count", FLAG_SWITCH, &help.ignores_count, NULL,
		  "With -e: that they can be counted; they have no COUNT" },
		{ NULL, "--callgraph", FLAG_NUMBER, &help.depth, "N",
		  "The least counts allow for whole stacks anyway" },
		{ "-u", "--unit-mask", FLAG_SWITCH, &help.shows_mask, NULL,
		  "Print the default unit mask of EVENT, and not its code" },
		{ "-X", "--xml", FLAG_SWITCH, &help.as_xml, NULL, "List the events as XML" },
		{ "-c", "--cpu-type", FLAG_REFUSED,
		  .help = "LIBPFM_FORCE_PMU=skl tally events --all lists another processor's" },
		{ "-E", "--extra-mask", FLAG_REFUSED,
		  .help = "tally events --encode EVENT prints all its bits" },
		{ 0 }
	};
	int status = op_parse_flags("[OPTION...] [EVENT...]", flags, false, argv, names);
	if (status >= 0)
		return status;
	g_ptr_array_set_size(names, (int)names->len - 1);
	status = CLI_SUCCESS;
	if (help.shows_type)
		puts(processor_type());
	else if (help.shows_default)
		print_default();
	else
		status = help.checks ? check_events(&help, names) : consult_catalog(&help, names);
	return cli_finish_output(status);
}
