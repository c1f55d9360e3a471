/* tally push: sends profiles to a store that holds those of many machines. */
#include "cli/cli.h"
#include "cli/options/selection.h"
#include "fleet/address.h"
#include "fleet/destination.h"
#include "fleet/labels.h"
#include "formats/folder.h"

#define DEFAULT_TRIES 5
#define LONGEST_DELAY (30 * G_TIME_SPAN_SECOND)

static const char summary[] =
	"Sends profiles to ClickHouse or Pyroscope. FILE is " CLI_DEFAULT_FILE
	" unless given, and may be a\n"
	"folder. Costs are labelled with their host, service and cgroup. URL is one of:\n\n"
	"  clickhouse+http[s]://HOST[:PORT][,HOST[:PORT]...][/DATABASE][?cluster=NAME]\n"
	"  pyroscope+http[s]://HOST[:PORT][/PATH][?tenant=ID]\n\n"
	"Credentials are USER:PASSWORD or a token, in TALLY_CREDENTIALS or in the file that the URL's\n"
	"parameter credentials-file names. Its parameter ca-file names a private authority.";

static const char examples[] =
	"Examples:\n"
	"  tally push --to clickhouse+http://db --label version=1.5 run.tally\n"
	"  tally report --since 1h --label service=nginx clickhouse+http://db\n"
	"  tally diff --old-label version=1.4 --new-label version=1.5 clickhouse+http://db\n";

struct pusher {
	struct destination *destination;
	struct parcel_options options;
	size_t tries;
	size_t pushed;
	size_t unchanged;
	size_t refused;
};

static bool add_files(GPtrArray *paths, const char *operand, GError **error)
{
	if (address_is_url(operand))
		return error_set(error, 0, "push takes files, and one URL after --to");
	if (!g_file_test(operand, G_FILE_TEST_IS_DIR)) {
		g_ptr_array_add(paths, g_strdup(operand));
		return true;
	}
	GPtrArray *members = folder_list(operand, error);
	if (!members)
		return false;
	bool has_any = members->len;
	g_ptr_array_extend_and_steal(paths, members);
	return has_any ||
	       error_set(error, 0, "cannot push %s: the directory holds no profile (*%s)", operand,
			 FOLDER_SUFFIX);
}

/* The count of tries starts anew whenever the store has taken a part. */
static bool send_with_retries(struct pusher *pusher, struct parcel *parcel, GError **error)
{
	for (unsigned failures = 1;; failures++) {
		size_t sent = parcel->sent;
		if (destination_send(pusher->destination, parcel, error))
			return true;
		failures = parcel->sent > sent ? 1 : failures;
		if ((*error)->code != FAILURE_PASSING || failures >= pusher->tries)
			return false;
		g_clear_error(error);
		g_usleep(destination_back_off(pusher->destination, failures, LONGEST_DELAY));
	}
}

/* Returns whether there is hope for the `later` files. */
static bool push_file(struct pusher *pusher, const char *path, size_t later)
{
	g_autoptr(GError) error = NULL;
	AUTO(parcel) parcel = parcel_new(pusher->destination, path, &pusher->options, &error);
	if (!parcel) {
		pusher->refused++;
		cli_fail(error);
		return true;
	}
	bool is_sent = send_with_retries(pusher, parcel, &error);
	cli_say_all("warning: ", parcel->profile->warnings);
	if (is_sent) {
		++*(parcel->sent ? &pusher->pushed : &pusher->unchanged);
		return true;
	}
	pusher->refused++;
	bool has_hope = failure_blames_file(error) || error->code == FAILURE_UNEXPLAINED;
	g_autoptr(GString) line = g_string_new(path);
	if (later && !has_hope)
		g_string_append_printf(line, " and %zu more", later);
	g_string_append_printf(line, ": %s", error->message);
	if (error->code == FAILURE_PASSING && pusher->tries > 1)
		g_string_append_printf(line, "; gave up after %zu tries", pusher->tries);
	cli_say("cannot push %s", line->str);
	return has_hope;
}

static int push_files(struct pusher *pusher, const GPtrArray *paths)
{
	for (size_t i = 0;
	     i < paths->len && push_file(pusher, paths->pdata[i], paths->len - i - 1);)
		i++;
	g_autofree char *rest =
		pusher->unchanged ? g_strdup_printf("; %zu had nothing new", pusher->unchanged)
				  : NULL;
	if (pusher->pushed || pusher->unchanged)
		cli_say("pushed %zu file%s to %s%s", pusher->pushed, pusher->pushed == 1 ? "" : "s",
			destination_name(pusher->destination), rest ?: "");
	return pusher->refused ? CLI_ERROR : CLI_SUCCESS;
}

static int create_tables(struct destination *destination)
{
	g_autoptr(GError) error = NULL;
	if (!destination_create_tables(destination, &error)) {
		g_prefix_error(&error, "cannot create the tables: ");
		return cli_fail(error);
	}
	cli_say("the tables are ready in %s", destination_name(destination));
	return CLI_SUCCESS;
}

int cli_push(int argc, char **argv)
{
	g_autofree char *url = NULL, *tries = NULL;
	g_auto(GStrv) labels = NULL;
	gboolean creates = false, with_arguments = false;
	const GOptionEntry entries[] = {
		{ "to", 0, 0, G_OPTION_ARG_FILENAME, &url, "The store", "URL" },
		{ "label", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &labels,
		  "Add or replace a label; may be repeated", "KEY=VALUE" },
		{ "with-arguments", 0, 0, G_OPTION_ARG_NONE, &with_arguments,
		  "Send commands with their arguments, not their programs alone", NULL },
		{ "tries", 0, 0, G_OPTION_ARG_FILENAME, &tries,
		  "Give up on a store that is down or busy after N tries (5)", "N" },
		{ "create-tables", 0, 0, G_OPTION_ARG_NONE, &creates,
		  "Make ClickHouse's tables on each server of the URL; needs no FILE", NULL },
		G_OPTION_ENTRY_NULL
	};
	g_autoptr(GOptionContext) parser =
		cli_options_new("--to URL [FILE...]", summary, examples, entries);
	g_autoptr(GError) error = NULL;
	struct pusher pusher = { .tries = DEFAULT_TRIES };
	if (!cli_options_parse(parser, &argc, &argv, &error) || !labels_check(labels, &error) ||
	    !cli_parse_count("--tries", tries, &pusher.tries, &error))
		return cli_fail(error);
	if (!url) {
		cli_say("push needs --to URL, since there is no default store; see tally push --help");
		return CLI_ERROR;
	}
	AUTO(destination) destination = destination_new(url, NULL, &error);
	g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
	for (int i = 0; !error && i < argc; i++)
		add_files(paths, argv[i], &error);
	if (error)
		return cli_fail(error);
	if (creates && create_tables(destination) != CLI_SUCCESS)
		return CLI_ERROR;
	if (!argc && !creates)
		g_ptr_array_add(paths, g_strdup(CLI_DEFAULT_FILE));
	pusher.destination = destination;
	pusher.options =
		(struct parcel_options){ .labels = labels, .with_arguments = with_arguments };
	return push_files(&pusher, paths);
}
