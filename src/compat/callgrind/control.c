/* `callgrind_control`: finds the user's runs of our `valgrind`, and sends them one request. */
#include <stdio.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/options/selection.h"
#include "compat/callgrind/valgrind_requests.h"
#include "compat/compat.h"
#include "os/control.h"
#include "text/text.h"

#define CONTROL_ERROR 1

static const char usage[] =
	"Usage:\n  callgrind_control [OPTION...] [PID|PROGRAM...]\n\n"
	"Looks at and steers your runs of Tally's valgrind; all of them unless some are named.\n"
	"With no option it lists them.\n\nOptions:\n"
	"  -s, --stat           Show the threads and the events\n"
	"  -b, --back           Show each thread's calls\n"
	"  -e [EVENT,...]       Show each thread's counts, and with -b those of its calls\n"
	"  -d, --dump[=LABEL]   Write a dump\n"
	"  -z, --zero           Zero the counts\n"
	"  -i, --instr=on|off   Switch counting on or off\n"
	"  -k, --kill           Kill the process; what it has counted is written";

struct request {
	const char *verb;
	const char *detail;
	GPtrArray *names;
};

struct known_run {
	pid_t recorder;
	long pid;
	char *command;
};

static bool set_verb(struct request *request, const char *verb, const char *detail, GError **error)
{
	g_autofree char *pair = g_strconcat(request->verb ?: "", "+", verb, NULL);
	bool is_both =
		g_str_equal(pair, "counters+backtrace") || g_str_equal(pair, "backtrace+counters");
	if (request->verb && !is_both)
		return error_set(error, 0,
				 "only -e and -b go together; give one request at a time");
	request->verb = is_both ? "both" : verb;
	request->detail = detail ?: request->detail;
	return true;
}

static bool is_either(const char *word, const char *one, const char *other)
{
	return !g_strcmp0(word, one) || !g_strcmp0(word, other);
}

/* As opposed to the name of a program. */
static bool names_events(const char *word)
{
	return word && g_regex_match_simple("^(Ir|[IDB][1Lcirw]\\w{0,2}|sys\\w*(Count|Time))(,|$)",
					    word, 0, 0);
}

static bool take_word(struct request *request, char ***next, GError **error)
{
	char *word = *(*next)++;
	if (*word != '-') {
		g_ptr_array_add(request->names, word);
		return true;
	}
	char *value = word;
	strsep(&value, "=");
	if (is_either(word, "-i", "--instr")) {
		value = value ?: **next ? *(*next)++ : NULL;
		return is_either(value, "on", "off")
			       ? set_verb(request, value, NULL, error)
			       : error_set(error, 0, "%s needs on or off", word);
	}
	if (g_str_equal(word, "-e"))
		return set_verb(request, "counters", names_events(**next) ? *(*next)++ : value,
				error);
	static const char *const others[][3] = { { "-s", "--stat", "status" },
						 { "-b", "--back", "backtrace" },
						 { "-d", "--dump", "dump" },
						 { "-z", "--zero", "zero" },
						 { "-k", "--kill", "kill" } };
	for (size_t i = 0; i < G_N_ELEMENTS(others); i++) {
		if (is_either(word, others[i][0], others[i][1]))
			return set_verb(request, others[i][2], value, error);
	}
	return error_set(error, 0,
			 "%s is not supported; callgrind_control --help lists the options that are",
			 word);
}

static GArray *find_runs(const char *kind, GStringChunk *commands)
{
	GArray *runs = g_array_new(false, false, sizeof(struct known_run));
	g_autoptr(GArray) recorders = control_find(kind);
	for (size_t i = 0; i < recorders->len; i++) {
		struct known_run run = { .recorder = g_array_index(recorders, pid_t, i) };
		g_autofree char *list = control_ask(kind, run.recorder, "list", "", NULL);
		g_auto(GStrv) lines = g_strsplit(list ?: "", "\n", -1);
		for (char **line = lines; *line && **line; line++) {
			run.pid = strtol(*line, &run.command, 10);
			run.command = g_string_chunk_insert(commands, g_strchug(run.command));
			g_array_append_val(runs, run);
		}
	}
	return runs;
}

static bool is_called(const struct known_run *run, const char *name)
{
	g_autofree char *pid = g_strdup_printf("%ld", run->pid);
	g_autofree char *program = g_strndup(run->command, strcspn(run->command, " "));
	g_autofree char *base = g_path_get_basename(program);
	return g_str_equal(name, pid) || is_either(name, program, base);
}

static bool choose_runs(GArray *runs, const GPtrArray *names, GError **error)
{
	g_autofree bool *was_found = g_new0(bool, names->len);
	for (size_t i = runs->len; names->len && i--;) {
		bool is_wanted = false;
		for (size_t j = 0; j < names->len; j++) {
			if (is_called(&g_array_index(runs, struct known_run, i), names->pdata[j]))
				is_wanted = was_found[j] = true;
		}
		if (!is_wanted)
			g_array_remove_index(runs, i);
	}
	for (size_t j = 0; j < names->len; j++) {
		if (!was_found[j])
			return error_set(
				error, 0,
				"%s is none of your runs of Tally's valgrind; callgrind_control lists them",
				(const char *)names->pdata[j]);
	}
	return true;
}

static void print_lines(const char *text)
{
	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
	for (char **line = lines; *line; line++) {
		g_autofree char *printable = text_printable(*line);
		puts(printable);
	}
}

static bool send_request(const struct request *request, GError **error)
{
	g_autofree char *kind = g_strdup_printf(VALGRIND_CONTROL_KIND, geteuid());
	g_autoptr(GStringChunk) commands = g_string_chunk_new(1024);
	g_autoptr(GArray) runs = find_runs(kind, commands);
	if (!choose_runs(runs, request->names, error))
		return false;
	if (!runs->len)
		puts("No active callgrind runs detected.");
	for (size_t i = 0; i < runs->len; i++) {
		const struct known_run *run = &g_array_index(runs, struct known_run, i);
		g_autofree char *title = g_strdup_printf("PID %ld: %s", run->pid, run->command);
		g_autofree char *argument =
			g_strdup_printf("%ld %s", run->pid, request->detail ?: "");
		g_autofree char *reply = request->verb ? control_ask(kind, run->recorder,
								     request->verb, argument, error)
						       : g_strdup("");
		if (!reply)
			return false;
		print_lines(title);
		print_lines(reply);
	}
	return true;
}

int compat_callgrind_control(int argc, char **argv)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new();
	g_autoptr(GError) error = NULL;
	struct request request = { .names = names };
	for (char **next = argv + 1; *next && !error;) {
		if (is_either(*next, "-h", "--help") || g_str_equal(*next, "--version")) {
			puts(g_str_equal(*next, "--version")
				     ? "callgrind_control-" COMPAT_VALGRIND_VERSION
				     : usage);
			return CLI_SUCCESS;
		}
		take_word(&request, &next, &error);
	}
	if (!error && send_request(&request, &error))
		return cli_finish_output(CLI_SUCCESS);
	cli_fail(error);
	return CONTROL_ERROR;
}
