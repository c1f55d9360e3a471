#include "text/short_names.h"

#include <string.h>

#include "text/function_name.h"
#include "text/name_syntax.h"
#include "text/terminal.h"
#include "text/text.h"

#define MAX_HINTS 3
#define MAX_HINT_WIDTH 24
#define MAX_WIDTH_KEPT_FROM_HINTS 24
/* With less room than this, a name's start says more than its two ends. */
#define MIN_WIDTH_FOR_BOTH_ENDS 16
#define DELIMITERS ",<>()"

/* The longest end of the name that starts at a scope and fits, or else its last scope. */
static const char *drop_scopes(const char *name, size_t width)
{
	SCOPED(name_syntax) syntax = name_syntax_parse(name);
	const char *kept = name;
	for (size_t at = 0; at < syntax.end; at = name_syntax_skip(&syntax, at)) {
		if (name[at] != ':' || name[at + 1] != ':')
			continue;
		const char *rest = name + at + strlen("::");
		/* These say nothing without their parent. */
		if (strncmp(rest, "operator()", strlen("operator()")) == 0 || *rest == '{')
			continue;
		kept = rest;
		if (terminal_width_of(kept) < width)
			break;
	}
	return kept;
}

char *short_name(const char *name, size_t width)
{
	static const struct name_style styles[] = {
		{ .argument_depth = SIZE_MAX, .has_parameters = true },
		{ .argument_depth = 2, .has_parameters = true, .marks_omissions = true },
		{ .argument_depth = 1, .has_parameters = true, .marks_omissions = true },
		{ .argument_depth = 2, .marks_omissions = true },
		{ .argument_depth = 1, .marks_omissions = true },
		{ .has_parameters = true, .marks_omissions = true },
		{ .marks_omissions = true },
		{ 0 },
	};
	if (terminal_width_of(name) <= width)
		return g_strdup(name);
	SCOPED(name_syntax) whole = name_syntax_parse(name);
	g_autofree char *shorter = name_write(&whole, styles[0]);
	g_autofree char *tidy = name_tidy(name);
	SCOPED(name_syntax) syntax = name_syntax_parse(tidy);
	for (size_t i = 0; i < G_N_ELEMENTS(styles) && terminal_width_of(shorter) > width; i++) {
		g_free(shorter);
		shorter = name_write(&syntax, styles[i]);
	}
	if (terminal_width_of(shorter) <= width)
		return g_steal_pointer(&shorter);
	const char *end = drop_scopes(shorter, width);
	if (terminal_width_of(end) < width)
		return g_strconcat("…", end, NULL);
	return width < MIN_WIDTH_FOR_BOTH_ENDS ? terminal_cut_end(end, width)
					       : terminal_cut_middle(end, width);
}

size_t short_name_least_width(const char *name)
{
	g_autofree char *printable = text_printable(name);
	g_autofree char *brief = name_brief(printable);
	const char *end = drop_scopes(brief, 0);
	return terminal_width_of(end) + (end != brief);
}

struct entry {
	char *name; /* printable */
	size_t width;
	/* not in the key */
	char *text;
	char *tidy;  /* NULL until it is compared */
	char *hints; /* or NULL */
};

struct short_names {
	enum name_length length;
	GPtrArray *entries;
	GHashTable *index;
	bool is_settled;
};

static guint hash_entry(const void *key)
{
	const struct entry *entry = key;
	return g_str_hash(entry->name) + entry->width;
}

static gboolean entries_equal(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;
	return a->width == b->width && g_str_equal(a->name, b->name);
}

static void free_entry(void *data)
{
	struct entry *entry = data;
	g_free(entry->name);
	g_free(entry->text);
	g_free(entry->tidy);
	g_free(entry->hints);
	g_free(entry);
}

struct short_names *short_names_new(enum name_length length)
{
	struct short_names *names = g_new0(struct short_names, 1);
	names->length = length;
	names->entries = g_ptr_array_new_with_free_func(free_entry);
	names->index = g_hash_table_new(hash_entry, entries_equal);
	return names;
}

void short_names_free(struct short_names *names)
{
	g_hash_table_unref(names->index);
	g_ptr_array_unref(names->entries);
	g_free(names);
}

static char *fit(const struct short_names *names, const char *name, size_t width)
{
	g_autofree char *brief = names->length == NAMES_BRIEF ? name_brief(name) : NULL;
	return short_name(brief ?: name, width);
}

static struct entry *find_entry(const struct short_names *names, char *printable, size_t width)
{
	return g_hash_table_lookup(names->index,
				   &(struct entry){ .name = printable, .width = width });
}

void short_names_add(struct short_names *names, const char *name, size_t width)
{
	g_autofree char *printable = text_printable(name);
	if (find_entry(names, printable, width))
		return;
	struct entry *entry = g_new0(struct entry, 1);
	entry->text = fit(names, printable, width);
	entry->name = g_steal_pointer(&printable);
	entry->width = width;
	g_ptr_array_add(names->entries, entry);
	g_hash_table_add(names->index, entry);
}

/* Lists of entries that have one text though not one name, in the order of their adding. */
static GPtrArray *find_lookalikes(const struct short_names *names)
{
	g_autoptr(GHashTable) by_text = g_hash_table_new_full(g_str_hash, g_str_equal, NULL,
							      (GDestroyNotify)g_ptr_array_unref);
	g_autoptr(GHashTable) found = g_hash_table_new(NULL, NULL);
	GPtrArray *lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
	for (size_t i = 0; i < names->entries->len; i++) {
		struct entry *entry = names->entries->pdata[i];
		GPtrArray *list = g_hash_table_lookup(by_text, entry->text);
		if (!list)
			g_hash_table_insert(by_text, entry->text, list = g_ptr_array_new());
		g_ptr_array_add(list, entry);
		const struct entry *first = list->pdata[0];
		if (!g_str_equal(first->name, entry->name) && g_hash_table_add(found, list))
			g_ptr_array_add(lists, g_ptr_array_ref(list));
	}
	return lists;
}

/* The words around `offset`, without their scopes. */
static char *words_at(const char *name, size_t offset)
{
	const char *start = name + offset;
	while (start > name && name_is_word_character(start[-1]))
		start--;
	/* The "&" of "int&" needs its type. */
	if (!name_is_word_character(*start) && *start != '{') {
		while (start > name && strchr(" &*#", start[-1]))
			start--;
		while (start > name && (name_is_word_character(start[-1]) || start[-1] == '{'))
			start--;
	}
	if (start > name && start[-1] == '#')
		return words_at(name, start - 1 - name);
	start += strspn(start, DELIMITERS " ");
	g_autofree char *words = g_strndup(start, strcspn(start, DELIMITERS));
	const char *last = g_str_has_prefix(words, "std::") ? g_strrstr(words, "::") + 2 : words;
	return terminal_cut_end(g_strchomp((char *)last), MAX_HINT_WIDTH);
}

static void set_text(const struct short_names *names, struct entry *entry, const char *suffix)
{
	size_t room = entry->width - MIN(entry->width, terminal_width_of(suffix));
	g_autofree char *start = fit(names, entry->name, room);
	g_free(entry->text);
	entry->text = g_strconcat(start, suffix, NULL);
}

/* Hints must not take the place of the function's own name. */
static bool has_room(const struct entry *entry, const char *suffix)
{
	size_t kept = MIN(short_name_least_width(entry->name), MAX_WIDTH_KEPT_FROM_HINTS);
	return kept + terminal_width_of(suffix) <= entry->width;
}

static size_t find_difference(const GPtrArray *list)
{
	size_t shared = SIZE_MAX;
	for (size_t i = 0; i < list->len; i++) {
		struct entry *entry = list->pdata[i];
		entry->tidy = entry->tidy ?: name_tidy(entry->name);
		const char *first = ((struct entry *)list->pdata[0])->tidy;
		size_t same = 0;
		while (same < shared && first[same] && first[same] == entry->tidy[same])
			same++;
		shared = same;
	}
	return shared;
}

static void add_hints(const struct short_names *names, const GPtrArray *list)
{
	size_t offset = find_difference(list);
	for (size_t i = 0; i < list->len; i++) {
		struct entry *entry = list->pdata[i];
		g_autofree char *words = words_at(entry->tidy, offset);
		if (!*words || (entry->hints && g_str_has_suffix(entry->hints, words)))
			continue;
		g_autofree char *hints = entry->hints ? g_strconcat(entry->hints, ", ", words, NULL)
						      : g_strdup(words);
		g_autofree char *suffix = g_strdup_printf(" ‹%s›", hints);
		if (!has_room(entry, suffix))
			continue;
		set_text(names, entry, suffix);
		g_free(entry->hints);
		entry->hints = g_steal_pointer(&hints);
	}
}

/* Each name gets one number for all its rows, and no text that is in use. */
static void add_numbers(const struct short_names *names, const GPtrArray *list, GHashTable *bearers)
{
	g_autoptr(GHashTable) numbers = g_hash_table_new(g_str_hash, g_str_equal);
	unsigned last = 0;
	for (size_t i = 0; i < list->len; i++) {
		struct entry *entry = list->pdata[i];
		unsigned number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, entry->name));
		for (number = number ?: ++last;; number = ++last) {
			g_autofree char *tag = g_strdup_printf(" #%u", number);
			g_autofree char *both = g_strdup_printf(" ‹%s›%s", entry->hints ?: "", tag);
			set_text(names, entry, entry->hints && has_room(entry, both) ? both : tag);
			const char *bearer = g_hash_table_lookup(bearers, entry->text);
			if (!bearer || g_str_equal(bearer, entry->name))
				break;
		}
		g_hash_table_insert(numbers, entry->name, GUINT_TO_POINTER(number));
		g_hash_table_insert(bearers, g_strdup(entry->text), entry->name);
	}
}

static void settle(struct short_names *names)
{
	names->is_settled = true;
	g_autoptr(GPtrArray) lists = find_lookalikes(names);
	for (size_t round = 0; round < MAX_HINTS && lists->len; round++) {
		for (size_t i = 0; i < lists->len; i++)
			add_hints(names, lists->pdata[i]);
		g_ptr_array_unref(lists);
		lists = find_lookalikes(names);
	}
	g_autoptr(GHashTable) bearers =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	for (size_t i = 0; lists->len && i < names->entries->len; i++) {
		struct entry *entry = names->entries->pdata[i];
		g_hash_table_insert(bearers, g_strdup(entry->text), entry->name);
	}
	for (size_t i = 0; i < lists->len; i++)
		add_numbers(names, lists->pdata[i], bearers);
}

const char *short_names_get(struct short_names *names, const char *name, size_t width)
{
	if (!names->is_settled)
		settle(names);
	g_autofree char *printable = text_printable(name);
	return find_entry(names, printable, width)->text;
}
