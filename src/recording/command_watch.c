#include "recording/command_watch.h"

#include <string.h>
#include <time.h>

#include "os/clock.h"
#include "os/proc_files.h"
#include "recording/tasks.h"

#define FIRST_PAUSE (4 * NS_PER_MS)
#define MAX_PAUSE (250 * NS_PER_MS)
/* An agent tells of an exec only once the new program has started. */
#define EXEC_LATENESS (50 * NS_PER_MS)

void command_watch_inherit(struct command_watch *child, const struct command_watch *parent)
{
	child->chosen = g_strdup(parent->chosen);
	child->executable = g_strdup(parent->executable);
}

void command_watch_deinit(struct command_watch *watch)
{
	g_free(watch->chosen);
	g_free(watch->replaced);
	g_free(watch->executable);
	for (size_t i = 0; i < COMMAND_WATCH_TITLES; i++)
		g_free(watch->titles[i].text);
}

bool command_watch_is_due(struct command_watch *watch, pid_t pid, int64_t now)
{
	if (now < watch->due)
		return false;
	watch->pause = CLAMP(watch->pause + watch->pause / 4, FIRST_PAUSE, MAX_PAUSE);
	watch->due = now + watch->pause;
	clockid_t clock;
	struct timespec used;
	int64_t cpu_time = clock_getcpuclockid(pid, &clock) || clock_gettime(clock, &used)
				   ? 0
				   : clock_ns_of(used);
	if (cpu_time <= watch->cpu_time)
		return false;
	/* What it used before we came says nothing of its present title. */
	watch->unclaimed_time = watch->cpu_time ? cpu_time - watch->cpu_time : 0;
	watch->cpu_time = cpu_time;
	return true;
}

/* A new title takes the place of the one with the least time. Returns the one with the most. */
static const char *count_title(struct command_watch *watch, const char *text)
{
	struct seen_title *titles = watch->titles, *place = NULL, *least = titles;
	for (struct seen_title *title = titles; title < titles + COMMAND_WATCH_TITLES; title++) {
		place = g_strcmp0(title->text, text) ? place : title;
		least = least->text && title->cpu_time <= least->cpu_time ? title : least;
	}
	if (!place) {
		place = least;
		g_free(place->text);
		*place = (struct seen_title){ .text = g_strdup(text) };
	}
	place->cpu_time += watch->unclaimed_time;
	for (struct seen_title *title = titles; title < titles + COMMAND_WATCH_TITLES; title++)
		place = title->cpu_time > place->cpu_time ? title : place;
	return place->text;
}

static bool choose(struct command_watch *watch, const char *command, bool is_title)
{
	const char *choice = is_title		     ? count_title(watch, command)
			     : watch->titles[0].text ? watch->chosen
						     : command;
	watch->unclaimed_time = 0;
	if (!g_strcmp0(choice, watch->chosen))
		return false;
	g_free(watch->replaced);
	watch->replaced = watch->chosen;
	watch->chosen = g_strdup(choice);
	watch->chosen_at = clock_now();
	return true;
}

/* By now the process may have moved on to another. Its first word often saves asking the kernel. */
static bool is_same_program(const struct command_watch *watch, uint32_t pid, const char *known,
			    const char *first_word)
{
	const char *slash = strrchr(first_word, '/');
	if (g_str_equal(known, slash ? slash + 1 : first_word))
		return true;
	g_autofree char *name = proc_files_name(pid);
	if (name && g_str_has_prefix(known, name))
		return true;
	/* One that sets its title often renames itself too. */
	g_autofree char *program = proc_files_program(pid);
	return program && !g_strcmp0(program, watch->executable);
}

bool command_watch_look(struct command_watch *watch, uint32_t pid, const char *name)
{
	g_auto(GStrv) words = proc_files_command(pid);
	if (!words || !is_same_program(watch, pid, name, *words))
		return false;
	if (!watch->executable)
		watch->executable = proc_files_program(pid);
	/*
	 * A title is one word. Any after it are what it left of the arguments, where a secret may
	 * have lost the option that shows it to be one.
	 */
	const char *known = watch->chosen;
	g_autofree char *command = tasks_quote_command(known ? (char *[]){ *words, NULL } : words);
	if (known && words[1] && g_str_has_prefix(known, command) && known[strlen(command)] == ' ')
		return false;
	bool is_title = (known || !words[1]) && strchr(*words, ' ');
	return choose(watch, command, is_title);
}

bool command_watch_take_back(struct command_watch *watch, int64_t exec_time)
{
	if (!watch->chosen_at ||
	    watch->chosen_at < exec_time - (watch->replaced ? EXEC_LATENESS : 0))
		return false;
	g_free(watch->chosen);
	watch->chosen = g_steal_pointer(&watch->replaced);
	return true;
}
