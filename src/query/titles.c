#include "query/titles.h"

#include <string.h>

#include "text/shell_words.h"

#define OMISSION "…"
#define MIN_WIDTH 16

/* The order in which words get room. */
enum rank {
	RANK_PROGRAM,
	RANK_SUBJECT, /* a source file, or else the output */
	RANK_OWN,     /* some other title of the program lacks it */
	RANK_OPERAND,
	RANK_OPTION,
	RANK_TEMPORARY,
};

struct word {
	char *text;
	enum rank rank;
	size_t sharers; /* the titles of its program that have it */
	size_t place;
	bool is_kept;
};

const char *title_of_process(struct profile *profile, uint32_t id)
{
	const struct process *process = profile_process(profile, id);
	g_autoptr(GArray) words = shell_words_split(process->command);
	size_t count = words->len;
	/* A title is padded to the length of the arguments, and that padding may have been cut. */
	if (count > 1 && !*shell_words_at(words, count - 2)->text &&
	    g_str_equal(shell_words_at(words, count - 1)->text, "..."))
		count--;
	while (count && !*g_strchomp(shell_words_at(words, count - 1)->text))
		count--;
	if (!count)
		return process->name;
	if (count == 1)
		return profile_string(profile, shell_words_at(words, 0)->text);
	if (count == words->len)
		return process->command;
	g_autofree char *title = g_strndup(process->command, shell_words_at(words, count - 1)->end);
	return profile_string(profile, title);
}

static const char *last_part(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash && slash[1] ? slash + 1 : path;
}

/* As GCC, Clang, rustc, Go and mktemp name them. */
static GRegex *temporary_pattern(void)
{
	static GRegex *pattern;
	if (g_once_init_enter(&pattern))
		g_once_init_leave(
			&pattern,
			g_regex_new("(?<=/cc)[A-Za-z0-9]{6}(?=\\.(s|o|res|le|ld|ltrans\\S*)\\b)|"
				    "(?<=-)[0-9a-f]{6}(?=\\.[os]\\b)|(?<=/go-build)[0-9]+|"
				    "(?<=/rustc)[A-Za-z0-9]{6}(?=/)|(?<=/tmp\\.)[A-Za-z0-9]{10}",
				    G_REGEX_RAW, 0, NULL));
	return pattern;
}

char *title_without_temporaries(const char *title)
{
	return g_regex_replace_literal(temporary_pattern(), title, -1, 0, "*", 0, NULL);
}

static bool is_source(const char *word, const char *previous)
{
	static const char *const suffixes[] = { "c",   "cc",  "cpp", "cxx",  "c++",   "C",  "cppm",
						"cu",  "m",   "mm",  "s",    "S",     "f",  "f90",
						"F90", "adb", "d",   "go",   "swift", "rs", "zig",
						"hs",  "ml",  "kt",  "java", NULL };
	static const char *const naming_others[] = { "-o",
						     "-MD",
						     "-MMD",
						     "-MF",
						     "-dumpbase",
						     "-dumpbase-ext",
						     "-dependency-file",
						     "-main-file-name",
						     NULL };
	const char *dot = strrchr(word, '.');
	return *word != '-' && dot && g_strv_contains(suffixes, dot + 1) &&
	       !g_strv_contains(naming_others, previous);
}

static void clear_word(void *word)
{
	g_free(((struct word *)word)->text);
}

static struct word *word_at(const GArray *words, size_t index)
{
	return &g_array_index(words, struct word, index);
}

/* At every blank, since the script of `sh -c` has the words that matter. */
static GArray *split(const char *title)
{
	GArray *words = g_array_new(false, false, sizeof(struct word));
	g_array_set_clear_func(words, clear_word);
	g_auto(GStrv) parts = g_strsplit_set(title, " \t\n", -1);
	const char *previous = "";
	size_t output = 0;
	bool has_source = false;
	for (char **part = parts; *part; part++) {
		if (!**part)
			continue;
		struct word word = { .text = g_strdup(words->len ? *part : last_part(*part)),
				     .place = words->len };
		g_strchomp(g_strdelimit(*part, "';", ' '));
		word.rank = !words->len						 ? RANK_PROGRAM
			    : g_regex_match(temporary_pattern(), *part, 0, NULL) ? RANK_TEMPORARY
			    : is_source(*part, previous)			 ? RANK_SUBJECT
			    : **part == '-'					 ? RANK_OPTION
										 : RANK_OPERAND;
		has_source |= word.rank == RANK_SUBJECT;
		if (word.rank == RANK_OPERAND && g_str_equal(previous, "-o"))
			output = words->len;
		g_array_append_val(words, word);
		previous = *part;
	}
	if (output && !has_source)
		word_at(words, output)->rank = RANK_SUBJECT;
	return words;
}

char *title_gist(const char *title)
{
	g_autoptr(GArray) words = split(title);
	g_autoptr(GString) gist = g_string_new(NULL);
	for (size_t i = 1; i < words->len; i++) {
		if (word_at(words, i)->rank == RANK_SUBJECT)
			g_string_append_printf(gist, " %s", last_part(word_at(words, i)->text));
	}
	return gist->len ? g_strconcat(word_at(words, 0)->text, gist->str, NULL) : g_strdup(title);
}

/* How many of `titles` have each of their words, counted for each program apart. */
static void count_sharers(GArray *const *titles, size_t count)
{
	struct use {
		size_t sharers;
		const GArray *last_title;
	};
	g_autoptr(GHashTable) uses = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	for (int pass = 0; pass < 2; pass++) {
		for (GArray *const *title = titles; title < titles + count; title++) {
			for (size_t i = 0; i < (*title)->len; i++) {
				struct word *word = word_at(*title, i), *program = word - i;
				g_autofree char *key =
					g_strconcat(program->text, " ", word->text, NULL);
				struct use *use = g_hash_table_lookup(uses, key);
				if (!use)
					g_hash_table_insert(uses, g_steal_pointer(&key),
							    use = g_new0(struct use, 1));
				use->sharers += !pass && use->last_title != *title;
				use->last_title = *title;
				word->sharers = use->sharers;
				if (pass && word->sharers < program->sharers &&
				    (word->rank == RANK_OPERAND || word->rank == RANK_OPTION))
					word->rank = RANK_OWN;
			}
		}
	}
}

static int compare_worth(const void *left, const void *right)
{
	const struct word *a = left, *b = right;
	if (a->rank != b->rank)
		return a->rank < b->rank ? -1 : 1;
	if (a->sharers != b->sharers)
		return a->sharers < b->sharers ? -1 : 1;
	return (a->place > b->place) - (a->place < b->place);
}

static int compare_places(const void *left, const void *right)
{
	const struct word *a = left, *b = right;
	return (a->place > b->place) - (a->place < b->place);
}

/* The end of a path tells most. */
static void keep_end(struct word *word, size_t width)
{
	const char *end = word->text + strlen(word->text) - (width - 1);
	while ((*end & 0xc0) == 0x80)
		end++;
	char *text = g_strconcat(OMISSION, end, NULL);
	g_free(word->text);
	word->text = text;
}

static char *join(GArray *words, enum rank last_rank, size_t width)
{
	/* Each word may bring a blank and an omission. */
	const size_t joint = 3;
	g_array_sort(words, compare_worth);
	size_t room = MAX(width, MIN_WIDTH);
	for (size_t i = 0; i < words->len; i++) {
		struct word *word = word_at(words, i);
		/* The best word of each of the first ranks is cut to fit, but leaves room for more.
		 */
		bool is_needed = word->rank <= RANK_OWN && (!i || word[-1].rank != word->rank);
		size_t most = room - MIN(room, joint);
		if (!i || (is_needed && word->rank == RANK_OWN && strlen(word->text) > most))
			most = room / 2;
		if (strlen(word->text) > most && is_needed && most >= MIN_WIDTH / 2)
			keep_end(word, most - strlen(OMISSION) + 1);
		word->is_kept = word->rank <= last_rank && strlen(word->text) <= most;
		room -= word->is_kept ? strlen(word->text) + joint : 0;
	}
	g_array_sort(words, compare_places);
	GString *text = g_string_new(NULL);
	for (size_t i = 0; i < words->len; i++) {
		const struct word *word = word_at(words, i);
		if (word->is_kept || !i || word[-1].is_kept)
			g_string_append_printf(text, "%s%s", i ? " " : "",
					       word->is_kept ? word->text : OMISSION);
	}
	return g_string_free(text, false);
}

static bool has_subject(const GArray *words)
{
	for (size_t i = 0; i < words->len; i++) {
		if (word_at(words, i)->rank == RANK_SUBJECT)
			return true;
	}
	return false;
}

/* Titles that are all different. One with a subject gets other words only to tell it apart. */
static GPtrArray *shorten_distinct(const GPtrArray *titles, size_t width)
{
	g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
	for (size_t i = 0; i < titles->len; i++)
		g_ptr_array_add(words, split(titles->pdata[i]));
	count_sharers((GArray **)words->pdata, words->len);

	GPtrArray *results = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GHashTable) is_shared =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	for (size_t i = 0; i < titles->len; i++) {
		enum rank last_rank = has_subject(words->pdata[i]) ? RANK_SUBJECT : RANK_OPTION;
		char *text = strlen(titles->pdata[i]) <= width
				     ? g_strdup(titles->pdata[i])
				     : join(words->pdata[i], last_rank, width);
		g_hash_table_insert(is_shared, g_strdup(text),
				    GINT_TO_POINTER(g_hash_table_contains(is_shared, text)));
		g_ptr_array_add(results, text);
	}
	for (size_t i = 0; i < titles->len; i++) {
		if (!g_hash_table_lookup(is_shared, results->pdata[i]))
			continue;
		g_free(results->pdata[i]);
		results->pdata[i] = join(words->pdata[i], RANK_OWN, width);
	}
	return results;
}

char **titles_shorten(const char *const *titles, size_t count, size_t width)
{
	g_autoptr(GPtrArray) distinct = g_ptr_array_new();
	g_autoptr(GHashTable) places = g_hash_table_new(g_str_hash, g_str_equal);
	for (size_t i = 0; i < count; i++) {
		if (g_hash_table_contains(places, titles[i]))
			continue;
		g_hash_table_insert(places, (char *)titles[i], GUINT_TO_POINTER(distinct->len));
		g_ptr_array_add(distinct, (char *)titles[i]);
	}
	g_autoptr(GPtrArray) shortened = shorten_distinct(distinct, width);
	char **results = g_new0(char *, count + 1);
	for (size_t i = 0; i < count; i++)
		results[i] = g_strdup(
			shortened->pdata[GPOINTER_TO_UINT(g_hash_table_lookup(places, titles[i]))]);
	return results;
}
