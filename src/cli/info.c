/* tally info: describes a profile. */
#include "render/info.h"

#include "cli/cli.h"
#include "cli/options/selection.h"
#include "cli/options/width.h"
#include "fleet/address.h"

#define DEFAULT_ROWS 20

int cli_info(int argc, char **argv)
{
	g_autofree char *format = NULL;
	gboolean all = false;
	const GOptionEntry entries[] = {
		{ "format", 0, 0, G_OPTION_ARG_FILENAME, &format, "text (the default) or json",
		  "FORMAT" },
		{ "all", 0, 0, G_OPTION_ARG_NONE, &all,
		  "List every process, image, mark and series", NULL },
		{ 0 },
	};
	g_autoptr(GOptionContext) options = cli_options_new(
		"[FILE...]",
		"Describes a profile: how it was made, and its metrics, processes, images, marks and\n"
		"time series. FILE is " CLI_DEFAULT_FILE
		" unless given. For a store it lists the labels.",
		"Examples:\n  tally info\n  tally info --format json run.tally\n"
		"  tally info --since 1h clickhouse+http://db\n",
		entries);
	SCOPED(selection) selection = { 0 };
	selection_add_store_options(&selection, options);
	width_add_options(options);
	g_autoptr(GError) error = NULL;
	if (!cli_options_parse(options, &argc, &argv, &error))
		return cli_fail(error);
	int json = cli_parse_choice("--format", format, (const char *[]){ "text", "json", NULL },
				    &error);
	if (json < 0)
		return cli_fail(error);
	if ((selection.since || selection.until) && !(argc && address_is_url(argv[0]))) {
		cli_say("info describes a file as a whole; --since and --until are for a store's URL");
		return CLI_ERROR;
	}
	selection_set_suggestions(&selection, argv);
	char **paths = argc ? argv : (char *[]){ CLI_DEFAULT_FILE, NULL };
	AUTO(profile) profile = selection_read(&selection, paths, NULL, &error);
	if (!profile)
		return cli_fail(error);

	g_autoptr(json_t) info = info_describe(profile);
	cli_say_all("warning: ", profile->warnings);
	struct terminal terminal = width_terminal();
	if (json) {
		json_dumpf(info, stdout, JSON_INDENT(2));
		putchar('\n');
	} else {
		info_print(info, all ? 0 : DEFAULT_ROWS, &terminal);
	}
	return cli_finish_output(CLI_SUCCESS);
}
