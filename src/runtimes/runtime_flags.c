#include "runtimes/runtime_flags.h"

#include <stdlib.h>
#include <string.h>

#include "os/embedded_file.h"

extern const char java_agent_object[], java_agent_object_end[];

static gboolean is_asked_for(char **command, const char *variable, const char *pattern)
{
	g_autofree char *words = g_strjoinv(" ", command);
	return g_regex_match_simple(pattern, words, G_REGEX_RAW, 0) ||
	       g_regex_match_simple(pattern, g_getenv(variable) ?: "", G_REGEX_RAW, 0);
}

static gboolean is_called(const char *program, const char *pattern)
{
	g_autofree char *name = g_path_get_basename(program);
	return g_regex_match_simple(pattern, name, G_REGEX_RAW, 0);
}

/* Those after the script are its own. Any option without "=" may have the next word as its value.
 */
static char **copy_node_options(char **command)
{
	g_autoptr(GStrvBuilder) options = g_strv_builder_new();
	g_strv_builder_add(options, *command);
	for (char **word = command + 1; *word && !g_str_equal(*word, "--"); word++) {
		if (**word == '-')
			g_strv_builder_add(options, *word);
		else if (*word[-1] != '-' || strchr(word[-1], '='))
			break;
	}
	return g_strv_builder_end(options);
}

static void choose_for_node(struct runtime_flags *flags, char **command, GStrvBuilder *words)
{
	g_auto(GStrv) options = copy_node_options(command);
	flags->keeps_map = is_asked_for(options, "NODE_OPTIONS", "(^| )--perf[-_]basic[-_]prof");
	g_strv_builder_add_many(words, "--perf-basic-prof", "--interpreted-frames-native-stack",
				NULL);
	/* The first would also leave a log in the working folder; "+" is a file without a name. */
	if (!is_asked_for(options, "NODE_OPTIONS",
			  "(^| )--(perf[-_](basic[-_])?prof|prof( |$)|log)"))
		g_strv_builder_add_many(words, "--no-logfile-per-isolate", "--logfile=+", NULL);
}

static const char *choose(struct runtime_flags *flags, char **command, GStrvBuilder *words)
{
	if (is_called(*command, "^node(js)?\\d*$")) {
		choose_for_node(flags, command, words);
		return "node";
	}
	if (!is_called(*command, "^java$"))
		return NULL;
	g_strv_builder_add(words, "-XX:+PreserveFramePointer");
	flags->keeps_map = is_asked_for(command, "JAVA_TOOL_OPTIONS",
					"DumpPerfMapAtExit|libperf-jvmti|libperfmap");
	if (flags->keeps_map)
		return "java";
	const struct embedded_file agent = { "tally-java", ".so", java_agent_object,
					     java_agent_object_end };
	g_autofree char *path = embedded_file_provide(&agent, NULL);
	g_autofree char *flag = path ? g_strconcat("-agentpath:", path, NULL) : NULL;
	g_strv_builder_add_many(words, flag, NULL);
	return "java";
}

void runtime_flags_init(struct runtime_flags *flags, char **command)
{
	g_autoptr(GStrvBuilder) words = g_strv_builder_new();
	*flags = (struct runtime_flags){ 0 };
	flags->runtime = choose(flags, command, words);
	if (!flags->runtime)
		return;
	g_auto(GStrv) added = g_strv_builder_end(words);
	g_autofree char *list = g_strjoinv(" ", added);
	flags->announcement = g_strdup_printf(
		"running %s with %s, to name its functions; --no-runtime-flags leaves them out",
		flags->runtime, list);
	g_strv_builder_add(words, *command);
	g_strv_builder_addv(words, (const char **)added);
	g_strv_builder_addv(words, (const char **)command + 1);
	flags->command = g_strv_builder_end(words);
}

void runtime_flags_deinit(struct runtime_flags *flags)
{
	g_strfreev(flags->command);
	g_free(flags->announcement);
}
