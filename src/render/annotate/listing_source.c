/* Fills a listing with source lines. */
#include <string.h>

#include "render/annotate/listing.h"

/* A subject's lines in one file. */
struct section {
	const struct annotated_line *lines;
	const struct annotated_line *end;
	struct source_file *file;
	const struct annotated_line *next; /* the first that is neither shown nor folded yet */
	uint32_t last_shown;
};

static int64_t pass_lines(const struct listing *listing, struct section *section, uint64_t before)
{
	enum metric_rule rule = query_rule(listing->lister->annotation->query);
	int64_t self = 0;
	for (; section->next < section->end && section->next->line < before; section->next++)
		self = metric_combine(rule, self, section->next->cost->self);
	return self;
}

static void add_line(struct listing *listing, struct section *section, uint32_t line)
{
	g_autofree char *text = source_file_line(section->file, line);
	struct listing_row row = {
		LISTING_LINE,
		.text = text ? listing_text(listing, "%s", text) : NULL,
		.file = section->lines->file,
		.line = line,
	};
	if (section->next < section->end && section->next->line == line)
		row.cost = *section->next++->cost;
	listing_add(listing, row);
	listing_add_calls(listing, &row.cost);
	section->last_shown = line;
}

/* Shows lines `first` to `last`, and folds what lies between them and those shown before. */
static void add_window(struct listing *listing, struct section *section, uint32_t first,
		       uint32_t last)
{
	if (last <= section->last_shown)
		return;
	bool has_text = first <= source_file_line_count(section->file);
	if (first <= section->last_shown ||
	    (has_text && section->last_shown && first - section->last_shown <= 2))
		first = section->last_shown + 1;
	const struct annotated_line *skipped = section->next;
	int64_t self = pass_lines(listing, section, first);
	if (has_text && section->last_shown)
		listing_add_fold(listing, first - section->last_shown - 1, "line", self);
	else
		listing_add_fold(listing, section->next - skipped, "cold line", self);
	for (uint64_t line = first; line <= last; line++)
		add_line(listing, section, line);
}

/* In most languages, a brace in the first column ends a function. */
static bool ends_function(const struct source_file *file, uint32_t line)
{
	return file->content[g_array_index(file->line_starts, uint32_t, line - 1)] == '}';
}

static bool is_blank(const struct source_file *file, uint32_t line)
{
	g_autofree char *text = source_file_line(file, line);
	return !*text;
}

static size_t indentation_of(const struct source_file *file, uint32_t line)
{
	g_autofree char *text = source_file_line(file, line);
	return text && *text ? strspn(text, " ") : SIZE_MAX;
}

/* A Python function reaches from its first line for as long as the lines are indented further. */
static bool leaves_subject(const struct subject *subject, const struct source_file *file,
			   uint32_t from, uint32_t to)
{
	if (!subject->is_script)
		return ends_function(file, MIN(from, to));
	if (g_str_equal(subject->name, "<module>") || !subject->line ||
	    subject->line > source_file_line_count(file))
		return false;
	if (to < from)
		return from == subject->line;
	return indentation_of(file, to) <= indentation_of(file, subject->line);
}

static void add_hot_line(struct listing *listing, struct section *section, uint32_t line)
{
	const struct lister *lister = listing->lister;
	const struct source_file *file = section->file;
	uint32_t count = source_file_line_count(file);
	size_t context = line > count || lister->extent == EXTENT_DATA ? 0 : lister->context;
	uint32_t first = line;
	uint32_t last = line;
	while (first > 1 && line - first < context &&
	       !leaves_subject(listing->subject, file, first, first - 1))
		first--;
	while (first < line && is_blank(file, first))
		first++;
	while (last < count && last - line < context &&
	       !leaves_subject(listing->subject, file, last, last + 1))
		last++;
	while (listing->subject->is_script && last > line && is_blank(file, last))
		last--;
	if (lister->extent == EXTENT_UNFOLDED && section->last_shown && line <= count)
		first = section->last_shown;
	add_window(listing, section, first, last);
}

static void open_section(struct listing *listing, struct section *section)
{
	for (const struct annotated_line *line = section->end; line-- > section->lines;)
		section->file = listing_open_source(listing, line->file, line->image, line->line);
	const struct source_file *file = section->file;
	listing_add(listing,
		    (struct listing_row){
			    LISTING_FILE,
			    .text = listing_text(listing, "%s", file->path ?: section->lines->file),
			    .comment = file->is_suspect ? "may have changed" : NULL,
		    });
	if (file->trouble)
		listing_add_note(listing, file->trouble);
}

static void add_section(struct listing *listing, struct section *section, const struct heat *heat)
{
	const struct lister *lister = listing->lister;
	const struct subject *subject = listing->subject;
	open_section(listing, section);
	uint32_t count = source_file_line_count(section->file);
	if (lister->annotation->kind == SUBJECT_FILE && lister->extent == EXTENT_UNFOLDED)
		add_window(listing, section, 1, count);
	if (section->lines->file == subject->file && subject->line && subject->line <= count &&
	    subject->line < section->lines->line && lister->extent != EXTENT_DATA)
		add_window(listing, section, subject->line, subject->line);
	for (const struct annotated_line *line = section->lines; line < section->end; line++) {
		if (listing_is_hot(heat, line->cost))
			add_hot_line(listing, section, line->line);
	}
	if (section->end - section->next == 1 && section->next->line - section->last_shown <= 2)
		add_window(listing, section, section->next->line, section->next->line);
	size_t left = section->end - section->next;
	listing_add_fold(listing, left, "cold line", pass_lines(listing, section, UINT64_MAX));
}

static const char *why_no_lines(struct listing *listing, uint32_t id)
{
	const struct lister *lister = listing->lister;
	const struct image *image = profile_image(lister->annotation->query->profile, id);
	if (g_str_equal(listing->subject->name, PROFILE_GIL_NAME))
		return "No source lines: it is the wait for Python's global lock.";
	if (g_str_equal(listing->subject->name, PROFILE_INTERPRETER_NAME))
		return "No source lines: it is Python's own work, as at its start and end. --native shows its functions.";
	if (image->kind == IMAGE_KERNEL)
		return "No source lines: it is in the kernel.";
	if (image->kind != IMAGE_USER || !image->modified_ns)
		return "No source lines: the profile has none for it.";
	if (!g_hash_table_add(lister->explained, (void *)image->name) &&
	    lister->extent != EXTENT_DATA)
		return "No source lines.";
	if (lister->is_called_by_script && lister->is_called_by_script[id])
		return listing_text(
			listing,
			"No source lines: %s has none. --sort total shows the Python lines that call it.",
			image->name);
	return listing_text(
		listing,
		"No source lines: %s lacks debug information. Build with -g, or use --debug-dir or --asm.",
		image->name);
}

static void add_lineless(struct listing *listing, const struct annotated_line *line)
{
	if (listing->subject->line_count == 1) {
		listing_add_note(listing, why_no_lines(listing, line->image));
		return;
	}
	listing_add(listing, (struct listing_row){ LISTING_LINE, *line->cost,
						   .comment = "code that has no line" });
	listing_add_calls(listing, line->cost);
}

static struct section section_at(const struct subject *subject, const struct annotated_line *first)
{
	struct section section = { first, first, .next = first };
	while (section.end < subject->lines + subject->line_count &&
	       section.end->file == first->file)
		section.end++;
	return section;
}

static bool has_hot_line(const struct section *section, const struct heat *heat)
{
	for (const struct annotated_line *line = section->lines; line < section->end; line++) {
		if (listing_is_hot(heat, line->cost))
			return true;
	}
	return false;
}

/* The file that defines the subject comes first, then those that it includes or inlines. */
void listing_add_source(struct listing *listing)
{
	const struct subject *subject = listing->subject;
	g_autoptr(GPtrArray) costs = g_ptr_array_new();
	for (size_t i = 0; i < subject->line_count; i++)
		g_ptr_array_add(costs, (void *)subject->lines[i].cost);
	struct heat heat = listing_heat(listing, costs);

	size_t cold_files = 0;
	int64_t cold_self = 0;
	for (int is_home = 1; is_home >= 0; is_home--) {
		for (size_t i = 0; i < subject->line_count;) {
			struct section section = section_at(subject, &subject->lines[i]);
			i += section.end - section.lines;
			if (!*section.lines->file ||
			    (section.lines->file == subject->file) != is_home)
				continue;
			if (is_home || has_hot_line(&section, &heat)) {
				add_section(listing, &section, &heat);
				continue;
			}
			cold_files++;
			cold_self = metric_combine(query_rule(listing->lister->annotation->query),
						   cold_self,
						   pass_lines(listing, &section, UINT64_MAX));
		}
	}
	listing_add_fold(listing, cold_files, "cold file", cold_self);
	if (subject->line_count && !*subject->lines->file)
		add_lineless(listing, subject->lines);
}
