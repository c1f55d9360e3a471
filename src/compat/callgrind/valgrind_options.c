#include "compat/callgrind/valgrind_options.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/options/selection.h"
#include "compat/compat.h"
#include "count/processor.h"
#include "os/clock.h"

#define TOOL "callgrind"
#define SETTINGS_FILE ".valgrindrc"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define AT(member) offsetof(struct valgrind_options, member)

enum option_kind {
	ANSWER,	  /* yes or no, for the bool at `detail` */
	NEGATION, /* the same, for one that means the opposite */
	TEXT,
	WATCH,	  /* `detail` has the flag */
	GEOMETRY, /* and here the level */
	SYSTEM_TIME,
	SCHEDULING,
	DESCRIPTOR,
	IDLE,	 /* any value gives what Tally does anyway */
	DEFAULT, /* only the value that is shown is supported */
};

/* Those without a text are left out of --help. */
static const struct option {
	const char *name;
	enum option_kind kind;
	size_t detail;
	const char *value;
	const char *help;
} known_options[] = {
	{ "--callgrind-out-file", TEXT, AT(output), "callgrind.out.%p",
	  "The file; %p is the pid, %q{NAME} a variable" },
	{ "--dump-instr", ANSWER, AT(style.detail.addresses), "no", "Give costs by address" },
	{ "--dump-line", ANSWER, AT(style.detail.lines), "yes", "Give costs by source line" },
	{ "--collect-jumps", ANSWER, AT(style.detail.jumps), "no", "Write the jumps" },
	{ "--compress-strings", ANSWER, AT(style.compresses_names), "yes", "Write each name once" },
	{ "--compress-pos", ANSWER, AT(style.compresses_positions), "yes",
	  "Write positions as differences" },
	{ "--combine-dumps", ANSWER, AT(combines_dumps), "no", "Put all parts in one file" },
	{ "--separate-threads", ANSWER, AT(separates_threads), "no",
	  "Write a file for each thread" },
	{ "--instr-atstart", ANSWER, AT(count.counts_at_start), "yes",
	  "Count from the start of the process" },
	{ "--collect-atstart", ANSWER, AT(count.collects_at_start), "yes",
	  "Collect from the start of each thread" },
	{ "--toggle-collect", WATCH, FUNCTION_TOGGLES, "GLOB",
	  "Toggle collection on entering and leaving these functions" },
	{ "--dump-before", WATCH, FUNCTION_MARK_BEFORE, "GLOB", "Dump on entering them" },
	{ "--dump-after", WATCH, FUNCTION_MARK_AFTER, "GLOB", "Dump on leaving them" },
	{ "--zero-before", WATCH, FUNCTION_ZERO_BEFORE, "GLOB",
	  "Zero the counts on entering them" },
	{ "--skip-plt", NEGATION, AT(count.keeps_stubs), "yes",
	  "Count the stubs of the PLT for their callers" },
	{ "--cache-sim", ANSWER, AT(count.settings.simulates_caches), "no", "Simulate caches" },
	{ "--simulate-cache", ANSWER, AT(count.settings.simulates_caches), .value = "no" },
	{ "--I1", GEOMETRY, CACHE_I1, "32768,8,64",
	  "Size, ways and line size of the instruction cache" },
	{ "--D1", GEOMETRY, CACHE_D1, "32768,8,64", "The same for data" },
	{ "--LL", GEOMETRY, CACHE_LL, "8388608,16,64", "The same for the last level" },
	{ "--L2", GEOMETRY, CACHE_LL, .value = "8388608,16,64" },
	{ "--branch-sim", ANSWER, AT(count.settings.simulates_branches), "no",
	  "Simulate branch prediction" },
	{ "--collect-systime", SYSTEM_TIME, 0, "no",
	  "Count and time system calls: yes, msec, usec or nsec" },
	{ "--trace-children", ANSWER, AT(follows_exec), "no", "Follow exec" },
	{ "--trace-children-skip", TEXT, AT(skipped_programs), "GLOB,...",
	  "But not of these programs" },
	{ "--trace-children-skip-by-arg", TEXT, AT(skipped_arguments), "GLOB,...",
	  "Nor with one of these arguments" },
	{ "--child-silent-after-fork", ANSWER, AT(silences_children), "no",
	  "Log nothing for children" },
	{ "--fair-sched", SCHEDULING, 0, "no",
	  "With yes or try, threads take turns in a fixed order" },
	{ "--log-file", TEXT, AT(log_file), "FILE", "Log to this file; takes %p and %q{NAME}" },
	{ "--log-fd", DESCRIPTOR, 0, "2", "Log to this descriptor" },
	{ "--read-inline-info", IDLE, .value = "yes" },
	{ "--error-exitcode", IDLE, .value = "0" },
	{ "--num-callers", IDLE, .value = "12" },
	{ "--smc-check", IDLE, .value = "all" },
	{ "--vgdb", IDLE, .value = "no" },
	{ "--demangle", DEFAULT, .value = "yes" },
	{ "--separate-recs", DEFAULT, .value = "2" },
	{ "--separate-callers", DEFAULT, .value = "0" },
	{ "--skip-direct-rec", DEFAULT, .value = "yes" },
	{ "--dump-every-bb", DEFAULT, .value = "0" },
	{ "--collect-bus", DEFAULT, .value = "no" },
	{ "--simulate-wb", DEFAULT, .value = "no" },
	{ "--simulate-hwpref", DEFAULT, .value = "no" },
	{ "--cacheuse", DEFAULT, .value = "no" },
	{ 0 },
};

static void print_help(void)
{
	puts("Usage:\n  valgrind --tool=" TOOL " [OPTION...] [--] PROGRAM [ARGUMENT...]\n\n"
	     "Tally's stand-in for Callgrind.\n\nOptions, with their defaults:");
	for (const struct option *option = known_options; option->name; option++) {
		g_autofree char *both = g_strconcat(option->name, "=", option->value, NULL);
		if (option->help)
			printf("  %-40s %s\n", both, option->help);
	}
	printf("  %-40s %s\n", "-q, --quiet", "Log only warnings");
}

static bool set_system_time(struct valgrind_options *options, const struct option *option,
			    const char *value, GError **error)
{
	static const char *const names[] = { "no", "yes", "msec", "usec", "nsec", NULL };
	static const int64_t units[] = { 0, NS_PER_MS, NS_PER_MS, NS_PER_US, 1 };
	int choice = cli_parse_choice(option->name, value, names, error);
	options->count.settings.times_system_calls = choice > 0;
	options->time_unit = units[MAX(choice, 0)];
	return choice >= 0;
}

static bool set_log_fd(struct valgrind_options *options, const char *value, GError **error)
{
	gint64 fd = -1;
	g_ascii_string_to_signed(value, 10, 0, INT_MAX, &fd, NULL);
	options->log_fd = (int)fd;
	options->log_file = NULL;
	return fcntl(options->log_fd, F_GETFD) >= 0 ||
	       error_set(error, 0, "cannot use --log-fd=%s: it is no open descriptor", value);
}

static bool set_option(struct valgrind_options *options, const struct option *option,
		       const char *value, GError **error)
{
	static const char *const answers[] = { "no", "yes", NULL };
	static const char *const schedules[] = { "no", "yes", "try", NULL };
	struct count_options *count = &options->count;
	int choice = 0;
	switch (option->kind) {
	case ANSWER:
	case NEGATION:
		choice = cli_parse_choice(option->name, value, answers, error);
		G_STRUCT_MEMBER(bool, options, option->detail) = choice == (option->kind == ANSWER);
		break;
	case TEXT:
		G_STRUCT_MEMBER(const char *, options, option->detail) = value;
		break;
	case WATCH:
		g_array_append_vals(count->watches,
				    &(struct watch){ option->name, value, .flag = option->detail },
				    1);
		count->collects_at_start &= option->detail != FUNCTION_TOGGLES;
		break;
	case GEOMETRY:
		count->settings.simulates_caches = true;
		return count_settings_parse_cache(&count->settings, option->detail, value, error);
	case SYSTEM_TIME:
		return set_system_time(options, option, value, error);
	case SCHEDULING:
		choice = cli_parse_choice(option->name, value, schedules, error);
		count->settings.orders_threads = choice > 0;
		break;
	case DESCRIPTOR:
		return set_log_fd(options, value, error);
	case DEFAULT:
		return g_str_equal(value, option->value) ||
		       error_set(error, 0, "%s=%s is not supported; only %s=%s is", option->name,
				 value, option->name, option->value);
	case IDLE:
		break;
	}
	return choice >= 0;
}

/* An option can be meant for one tool, as in --memcheck:leak-check=yes. */
static bool take_option(struct valgrind_options *options, const char *word, GError **error)
{
	static const char *const accepted[] = { "-v", "--verbose", "-q", "--quiet", NULL };
	if (g_strv_contains(accepted, word)) {
		options->is_quiet = strchr(word, 'q');
		return true;
	}
	size_t length = strcspn(word, "=");
	const char *colon = memchr(word, ':', length);
	if (g_str_has_prefix(word, "--tool=") || (colon && !g_str_has_prefix(word, "--" TOOL ":")))
		return true;
	const char *start = colon ? colon + 1 : word;
	g_autofree char *name =
		g_strdup_printf("%s%.*s", colon ? "--" : "", (int)(word + length - start), start);
	const struct option *option = known_options;
	while (option->name && !g_str_equal(option->name, name))
		option++;
	if (!option->name)
		return error_set(error, 0,
				 "%s is not supported; valgrind --help lists the options that are",
				 name);
	if (!word[length])
		return error_set(error, 0, "%s needs a value, as in %s=%s", name, name,
				 option->value);
	return set_option(options, option, word + length + 1, error);
}

static void add_words(GPtrArray *words, const char *text)
{
	g_auto(GStrv) pieces = g_strsplit_set(text, " \t\r\n", -1);
	for (char **piece = pieces; *piece; piece++) {
		if (**piece == '-')
			g_ptr_array_add(words, g_strdup(*piece));
	}
}

/* A file that others can write would let them choose what we overwrite. */
static void add_words_of_file(GPtrArray *words, const char *folder)
{
	g_autofree char *path = g_build_filename(folder, SETTINGS_FILE, NULL);
	g_autofree char *text = NULL;
	struct stat status;
	if (stat(path, &status) || !S_ISREG(status.st_mode) || status.st_uid != geteuid() ||
	    status.st_mode & S_IWOTH || !g_file_get_contents(path, &text, NULL, NULL))
		return;
	g_auto(GStrv) lines = g_strsplit(
		text + (g_str_has_prefix(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0),
		"\n", -1);
	for (char **line = lines; *line; line++) {
		if (*g_strchug(*line) != '#')
			add_words(words, *line);
	}
}

static bool check_tool(const GPtrArray *words, GError **error)
{
	const char *tool = NULL;
	for (size_t i = 0; i < words->len; i++) {
		if (g_str_has_prefix(words->pdata[i], "--tool="))
			tool = (const char *)words->pdata[i] + strlen("--tool=");
	}
	return !g_strcmp0(tool, TOOL) ||
	       error_set(error, 0,
			 "--tool=%s%s is not supported; Tally stands in for --tool=" TOOL
			 " alone, and tally heap finds leaks",
			 tool ?: "memcheck", tool ? "" : ", the default,");
}

static bool check(struct valgrind_options *options, GError **error)
{
	/* Callgrind's format needs some position. */
	options->style.detail.lines |= !options->style.detail.addresses;
	options->count.program = options->command[0];
	g_autofree char *output = valgrind_expand_name(options->output, 0, error);
	g_autofree char *log =
		output ? valgrind_expand_name(options->log_file ?: "log", 0, error) : NULL;
	return log &&
	       (options->count.program ||
		error_set(error, 0, "no program to run; use valgrind --tool=" TOOL " PROGRAM"));
}

enum flags_result valgrind_options_parse(struct valgrind_options *options, char **arguments,
					 GError **error)
{
	*options = (struct valgrind_options){
		{ .counts_at_start = true,
		  .collects_at_start = true,
		  g_array_new(false, false, sizeof(struct watch)),
		  count_settings_default() },
		{ { .lines = true }, true, true },
		.output = "callgrind.out.%p",
		.log_fd = STDERR_FILENO,
		.words = g_ptr_array_new_with_free_func(g_free),
	};
	options->count.settings.cpu_level = count_processor_level();
	add_words_of_file(options->words, g_get_home_dir());
	add_words(options->words, g_getenv("VALGRIND_OPTS") ?: "");
	add_words_of_file(options->words, ".");
	for (; *arguments && **arguments == '-' && !g_str_equal(*arguments, "--"); arguments++) {
		if (g_str_equal(*arguments, "--version"))
			puts("valgrind-" COMPAT_VALGRIND_VERSION);
		else if (g_str_equal(*arguments, "--help") || g_str_equal(*arguments, "-h"))
			print_help();
		else {
			g_ptr_array_add(options->words, g_strdup(*arguments));
			continue;
		}
		return FLAGS_HELPED;
	}
	options->command = arguments + !g_strcmp0(*arguments, "--");
	bool is_sound = check_tool(options->words, error);
	for (size_t i = 0; is_sound && i < options->words->len; i++)
		is_sound = take_option(options, options->words->pdata[i], error);
	return is_sound && check(options, error) ? FLAGS_PARSED : FLAGS_FAILED;
}

void valgrind_options_deinit(struct valgrind_options *options)
{
	g_array_unref(options->count.watches);
	g_ptr_array_unref(options->words);
}

char *valgrind_expand_name(const char *pattern, pid_t pid, GError **error)
{
	g_autoptr(GString) name = g_string_new(NULL);
	for (const char *at = pattern; *at; at++) {
		const char *end = g_str_has_prefix(at, "%q{") ? strchr(at, '}') : NULL;
		g_autofree char *variable = end ? g_strndup(at + 3, end - at - 3) : NULL;
		if (*at != '%' || *++at == '%') {
			g_string_append_c(name, *at);
		} else if (*at == 'p') {
			g_string_append_printf(name, "%d", pid);
		} else if (variable && g_getenv(variable)) {
			g_string_append(name, g_getenv(variable));
			at = end;
		} else {
			error_set(error, 0, "cannot make a file's name of %s: %s%s", pattern,
				  variable ?: "",
				  variable ? " is not set" : "after % comes p, q{NAME} or %");
			return NULL;
		}
	}
	return g_string_free(g_steal_pointer(&name), false);
}
