/* tally doctor: tries what Tally can do here, and says what would unlock the rest. */
#include <pwd.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/doctor/checks.h"
#include "cli/doctor/remedy.h"
#include "cli/options/selection.h"
#include "text/json.h"
#include "text/status_line.h"
#include "text/terminal.h"

#define NAME_WIDTH 15
#define TEXT_COLUMN (2 + NAME_WIDTH + 5)

static const char introduction[] =
	"Says what works for you on this machine, and which command would unlock each thing that\n"
	"does not. It runs the real commands on a small program of its own, and changes nothing.\n"
	"Without a CHECK it makes all of them.";

static const char examples[] =
	"Exit status: 1 if a CHECK that was named does not work, and otherwise 0.\n\n"
	"Examples:\n"
	"  tally doctor\n"
	"  tally doctor wall attach\n"
	"  tally doctor --format json\n";

static char *build_summary(void)
{
	GString *summary = g_string_new(introduction);
	g_string_append(summary, "\n\nChecks:");
	for (const struct check *check = checks; check->name; check++)
		g_string_append_printf(summary, "\n  %-*s%s", NAME_WIDTH, check->name,
				       check->purpose);
	return g_string_free(summary, false);
}

static bool know_names(char **names, GError **error)
{
	for (; *names; names++) {
		const struct check *check = checks;
		while (check->name && !g_str_equal(check->name, *names))
			check++;
		if (!check->name)
			return error_set(error, 0,
					 "there is no check %s; tally doctor --help lists them",
					 *names);
	}
	return true;
}

static void clear_answer(void *answer)
{
	g_free(((struct answer *)answer)->detail);
}

/* Gives struct answer. */
static GArray *run_checks(char **names, GError **error)
{
	SCOPED(trials) trials;
	if (!trials_init(&trials, error))
		return NULL;
	GArray *answers = g_array_new(false, false, sizeof(struct answer));
	g_array_set_clear_func(answers, clear_answer);
	struct status_line line = { 0 };
	for (const struct check *check = checks; check->name && !trials_are_interrupted(&trials);
	     check++) {
		if (*names && !g_strv_contains((const char *const *)names, check->name))
			continue;
		g_autofree char *status = g_strconcat("tally: trying ", check->name, NULL);
		if (status_line_is_possible())
			status_line_show(&line, status);
		struct answer answer = check_run(check, &trials);
		g_array_append_val(answers, answer);
	}
	status_line_hide(&line);
	return answers;
}

static struct remedy remedy_of(const struct answer *answer)
{
	return answer->works ? (struct remedy){ 0 }
			     : remedy_for(answer->detail, answer->check->usage);
}

static json_t *describe_setting(void)
{
	struct utsname system;
	uname(&system);
	const struct passwd *user = getpwuid(geteuid());
	g_autofree char *name = user ? g_strdup(user->pw_name) : g_strdup_printf("%u", geteuid());
	return json_pack("{sssososo}", "version", TALLY_VERSION, "kernel",
			 json_text(system.release), "machine", json_text(system.machine), "user",
			 json_text(name));
}

static json_t *describe_answer(const void *answers, size_t index)
{
	const struct answer *answer = &g_array_index((const GArray *)answers, struct answer, index);
	SCOPED(remedy) remedy = remedy_of(answer);
	return json_pack("{sssssbso?so?sbsb}", "name", answer->check->name, "purpose",
			 answer->check->purpose, "works", answer->works, "detail",
			 answer->detail ? json_text(answer->detail) : NULL, "fix",
			 remedy.command ? json_text(remedy.command) : NULL, "fix_is_for_host",
			 remedy.is_for_host, "is_impossible", remedy.is_impossible);
}

static void print_below(const struct terminal *terminal, enum ink ink, const char *text)
{
	fprintf(terminal->out, "%*s", TEXT_COLUMN, "");
	terminal_line_from(terminal, TEXT_COLUMN, ink, text);
}

static void print_answer(const struct terminal *terminal, const struct answer *answer)
{
	fprintf(terminal->out, "  %-*s", NAME_WIDTH, answer->check->name);
	terminal_write(terminal, answer->works ? INK_GREEN : INK_RED,
		       answer->works ? "yes  " : "no   ");
	terminal_line_from(terminal, TEXT_COLUMN, INK_PLAIN, answer->check->purpose);
	if (answer->detail)
		print_below(terminal, INK_DIM, answer->detail);
	SCOPED(remedy) remedy = remedy_of(answer);
	if (remedy.is_impossible)
		print_below(terminal, INK_PLAIN, "No command can unlock this.");
	if (!remedy.command)
		return;
	/* It is never wrapped, so that it can be pasted. */
	fprintf(terminal->out, "%*s%s", TEXT_COLUMN, "",
		remedy.is_for_host ? "Fix, on the host: " : "Fix: ");
	terminal_write(terminal, INK_BOLD, remedy.command);
	fputc('\n', terminal->out);
}

static void print_text(const json_t *setting, const GArray *answers, size_t working)
{
	struct terminal terminal = terminal_for(stdout);
	g_autofree char *headline = g_strdup_printf(
		"tally %s · Linux %s %s · user %s · %zu of %u checks pass", TALLY_VERSION,
		json_get_text(setting, "kernel"), json_get_text(setting, "machine"),
		json_get_text(setting, "user"), working, answers->len);
	terminal_line(&terminal, INK_BOLD, headline);
	putchar('\n');
	for (size_t i = 0; i < answers->len; i++)
		print_answer(&terminal, &g_array_index(answers, struct answer, i));
}

int cli_doctor(int argc, char **argv)
{
	static const char *const formats[] = { "text", "json", NULL };
	g_autofree char *format = NULL;
	const GOptionEntry entries[] = { { "format", 0, 0, G_OPTION_ARG_FILENAME, &format,
					   "text (the default) or json", "FORMAT" },
					 G_OPTION_ENTRY_NULL };
	g_autofree char *summary = build_summary();
	g_autoptr(GOptionContext) parser =
		cli_options_new("[CHECK...]", summary, examples, entries);
	g_autoptr(GError) error = NULL;
	int as_json = cli_options_parse(parser, &argc, &argv, &error) && know_names(argv, &error)
			      ? cli_parse_choice("--format", format, formats, &error)
			      : -1;
	g_autoptr(GArray) answers = as_json < 0 ? NULL : run_checks(argv, &error);
	if (!answers)
		return cli_fail(error);

	size_t working = 0;
	for (size_t i = 0; i < answers->len; i++)
		working += g_array_index(answers, struct answer, i).works;
	g_autoptr(json_t) setting = describe_setting();
	if (as_json)
		json_print_rows(stdout, setting, answers->len, describe_answer, answers);
	else
		print_text(setting, answers, working);
	return cli_finish_output(argc && working < answers->len ? CLI_FAILED_VERDICT : CLI_SUCCESS);
}
