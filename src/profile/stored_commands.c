/* Finds the command lines in a profile, to mask their secrets or to take their arguments away. */
#include <string.h>

#include "profile/secret_names.h"
#include "profile/secret_text.h"
#include "profile/secrets.h"
#include "text/shell_words.h"

/* Of settings and labels, as other tools write them. pprof's comments are free text. */
static bool names_command(const char *name)
{
	static const char *const names[] = { "cmd",	     "cmdline", "command",
					     "command_line", "args",	"argv",
					     "arguments",    "comment", NULL };
	const char *dot = strrchr(name, '.');
	g_autofree char *last = g_ascii_strdown(dot ? dot + 1 : name, -1);
	return g_strv_contains(names, last);
}

static void replace(struct profile *profile, const char **text, char *replacement)
{
	*text = profile_string(profile, replacement);
	g_free(replacement);
}

static void mask(struct profile *profile, const char **text)
{
	replace(profile, text, secrets_mask(*text));
}

static void mask_named(struct profile *profile, const char *name, const char **value)
{
	if (**value && secret_name_matches(name, strlen(name), *value))
		*value = profile_string(profile, SECRETS_MASK);
	else
		mask(profile, value);
}

#define ROW(type, table, id) ((struct type *)table_row(&profile->tables[table], id))

/* A server may name a span by its request's URL. A function's name is left as it is. */
static void mask_spans(struct profile *profile)
{
	g_autoptr(GHashTable) masked = g_hash_table_new(NULL, NULL);
	table_for_each(id, &profile->tables[PROFILE_SPANS]) {
		const char **name = &ROW(timed_span, PROFILE_SPANS, id)->name;
		if (!strpbrk(*name, "?@"))
			continue;
		if (!g_hash_table_contains(masked, *name)) {
			g_autoptr(GString) text = g_string_new(*name);
			secret_text_mask_urls(text);
			secret_text_mask_values(text);
			g_hash_table_insert(masked, (char *)*name,
					    (char *)profile_string(profile, text->str));
		}
		*name = g_hash_table_lookup(masked, *name);
	}
}

void profile_mask_secrets(struct profile *profile)
{
	table_for_each(id, &profile->tables[PROFILE_RUNS])
		mask(profile, &ROW(run, PROFILE_RUNS, id)->command);
	table_for_each(id, &profile->tables[PROFILE_PROCESSES])
		mask(profile, &ROW(process, PROFILE_PROCESSES, id)->command);
	table_for_each(id, &profile->tables[PROFILE_NOTES])
		mask(profile, &ROW(note, PROFILE_NOTES, id)->text);
	table_for_each(id, &profile->tables[PROFILE_SETTINGS]) {
		struct setting *setting = ROW(setting, PROFILE_SETTINGS, id);
		mask_named(profile, setting->name, &setting->value);
	}
	table_for_each(id, &profile->tables[PROFILE_LABELS]) {
		struct label *label = ROW(label, PROFILE_LABELS, id);
		mask_named(profile, label->name, &label->value);
	}
	table_drop_index(&profile->tables[PROFILE_LABELS]);
	mask_spans(profile);
}

static bool is_assignment(const char *word)
{
	size_t length = strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_");
	return length && word[length] == '=';
}

/* A first word with blanks is a path, or else a title such as "postgres: alice shop". */
static bool is_path(const char *word, GHashTable *process_names)
{
	const char *slash = strrchr(word, '/');
	return slash && !strstr(word, " -") && !strstr(word, " /") &&
	       g_hash_table_contains(process_names, slash + 1) &&
	       memchr(word, '/', strcspn(word, " "));
}

static char *program_of(const char *command, GHashTable *process_names)
{
	g_autoptr(GArray) words = shell_words_split(command);
	for (size_t i = 0; i < words->len; i++) {
		char *word = shell_words_at(words, i)->text;
		if (is_assignment(word))
			continue;
		size_t length = strcspn(word, " \t\n");
		if (word[length] && !is_path(word, process_names))
			word[length - (length && word[length - 1] == ':')] = '\0';
		return *word ? shell_words_quote(word, "*[]~$") : NULL;
	}
	return NULL;
}

bool profile_run_is_described(const struct profile *profile, uint32_t run)
{
	const char *command = profile_run(profile, run)->command;
	if (g_str_has_prefix(command, "pid ")) {
		const char *pids = command + strlen("pid ");
		return !pids[strspn(pids, G_CSET_DIGITS ", \n")];
	}
	return profile_find_setting(profile, run, "scope") == command ||
	       (g_ascii_isdigit(*command) && profile_find_setting(profile, run, "hosts"));
}

static void hide_in_notes(struct profile *profile, const char *command, const char *program)
{
	table_for_each(id, &profile->tables[PROFILE_NOTES]) {
		struct note *note = ROW(note, PROFILE_NOTES, id);
		if (command == program || !strstr(note->text, command))
			continue;
		GString *text = g_string_new(note->text);
		g_string_replace(text, command, program, 0);
		replace(profile, &note->text, g_string_free(text, false));
	}
}

static void hide(struct profile *profile, const char **command, GHashTable *process_names)
{
	const char *whole = *command;
	replace(profile, command, program_of(whole, process_names));
	hide_in_notes(profile, whole, *command);
}

void profile_hide_arguments(struct profile *profile)
{
	profile_mask_secrets(profile);
	g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
	table_for_each(id, &profile->tables[PROFILE_PROCESSES])
		g_hash_table_add(names, (char *)profile_process(profile, id)->name);
	table_for_each(id, &profile->tables[PROFILE_RUNS]) {
		if (!profile_run_is_described(profile, id))
			hide(profile, &ROW(run, PROFILE_RUNS, id)->command, names);
	}
	table_for_each(id, &profile->tables[PROFILE_PROCESSES])
		hide(profile, &ROW(process, PROFILE_PROCESSES, id)->command, names);

	/* Nothing says that these start with a program. */
	const char *hidden = profile_string(profile, SECRETS_MASK);
	table_for_each(id, &profile->tables[PROFILE_SETTINGS]) {
		if (names_command(profile_setting(profile, id)->name))
			ROW(setting, PROFILE_SETTINGS, id)->value = hidden;
	}
	table_for_each(id, &profile->tables[PROFILE_LABELS]) {
		const struct label *label = profile_label(profile, id);
		if (names_command(label->name) && strpbrk(label->value, " \t\n"))
			ROW(label, PROFILE_LABELS, id)->value = hidden;
	}
}
