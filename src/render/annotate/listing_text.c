/* Prints a listing for people: costs in the margin, then a line number or address, then the code.
 */
#include <inttypes.h>
#include <string.h>

#include "query/summary.h"
#include "render/annotate/listing.h"
#include "text/text.h"
#include "text/units.h"

#define SEPARATOR " · "
#define MIN_COST_WIDTH 6
#define MIN_NAME_WIDTH 24
/* What a line needs beside a name: for a title's figures, and for a margin and a count of calls. */
#define BESIDE_TITLE 64
#define BESIDE_NAME 60
#define COMMENT_COLUMN 34
/* A listing of more rows than this opens with the places of its hottest. */
#define LONG_LISTING 60
#define HOTTEST_COUNT 4
/* Of the subject's own cost, so that its hot spots stand out even if it is a small part. */
#define HOT_SHARE 0.2
#define WARM_SHARE 0.05

struct printer {
	const struct listing *listing;
	const struct terminal *terminal;
	struct short_names *names; /* of the functions that rows refer to */
	bool has_totals;
	size_t cost_width;
	size_t label_width;
	size_t owed; /* spaces that are written only if something follows them */
	size_t column;
};

struct cell {
	char text[40];
};

static struct cell cost_cell(const struct printer *printer, int64_t cost, bool is_bound)
{
	struct cell cell = { "" };
	char number[32];
	if (cost)
		snprintf(cell.text, sizeof(cell.text), "%s%s", is_bound ? "≤" : "",
			 listing_cost_text(printer->listing->lister, cost, number));
	return cell;
}

static struct cell label_cell(const struct listing_row *row)
{
	struct cell cell = { "" };
	if (row->kind == LISTING_INSTRUCTION && row->address)
		snprintf(cell.text, sizeof(cell.text), "%" PRIx64, row->address);
	else if (row->kind == LISTING_LINE && row->line)
		snprintf(cell.text, sizeof(cell.text), "%u", row->line);
	else if (row->kind == LISTING_FOLD)
		strcpy(cell.text, "⋮");
	return cell;
}

static void put(struct printer *printer, enum ink ink, const char *text)
{
	if (!text || !*text)
		return;
	size_t room = terminal_room(printer->terminal, printer->column + printer->owed);
	if (!room)
		return;
	g_autofree char *whole = text_printable(text);
	g_autofree char *printable = terminal_cut_end(whole, room);
	fprintf(printer->terminal->out, "%*s", (int)printer->owed, "");
	terminal_write(printer->terminal, ink, printable);
	printer->column += printer->owed + terminal_width_of(printable);
	printer->owed = 0;
}

static void put_right(struct printer *printer, enum ink ink, const char *text, size_t width)
{
	printer->owed += 2 + width - MIN(width, terminal_width_of(text));
	put(printer, ink, text);
}

static void end_line(struct printer *printer)
{
	fputc('\n', printer->terminal->out);
	printer->owed = printer->column = 0;
}

static size_t name_width(const struct terminal *terminal, size_t beside)
{
	return MAX(terminal_room(terminal, beside), MIN(terminal->width, MIN_NAME_WIDTH));
}

/* Goes on in the next line unless `text` fits in this one. */
static void make_room(struct printer *printer, const char *text)
{
	if (terminal_width_of(text) <=
	    terminal_room(printer->terminal, printer->column + printer->owed))
		return;
	end_line(printer);
	printer->owed = MIN(terminal_room(printer->terminal, terminal_width_of(text)), BESIDE_NAME);
}

static void put_name(struct printer *printer, enum ink ink, const char *before, const char *name,
		     const char *after)
{
	const char *fitted =
		short_names_get(printer->names, name, name_width(printer->terminal, BESIDE_NAME));
	g_autofree char *text = g_strconcat(before, fitted, after, NULL);
	make_room(printer, text);
	put(printer, ink, text);
}

/* Ends the line with prose, which wraps. */
static void put_last(struct printer *printer, enum ink ink, const char *text)
{
	terminal_line_from(printer->terminal, printer->column, ink, text);
	printer->owed = printer->column = 0;
}

static void append_cost(const struct printer *printer, GString *out, const char *what, int64_t cost)
{
	const struct lister *lister = printer->listing->lister;
	const struct query *query = lister->annotation->query;
	const char *unit = profile_metric(query->profile, query->metric)->unit;
	g_string_append_printf(out, SEPARATOR "%s %s", what, units_value(cost, unit).text);
	if (lister->whole)
		g_string_append_printf(out, " (%s)",
				       units_share(share_of(cost, lister->whole)).text);
}

static void print_title(struct printer *printer, struct short_names *titles)
{
	const struct subject *subject = printer->listing->subject;
	g_autofree char *image = text_printable(subject->image_name);
	g_autoptr(GString) facts = g_string_new(NULL);
	if (*image)
		g_string_append_printf(facts, SEPARATOR "%s", image);
	append_cost(printer, facts, "self", subject->self);
	if (printer->has_totals && printer->listing->lister->annotation->kind != SUBJECT_FILE)
		append_cost(printer, facts, "total", subject->total);
	put(printer, INK_BOLD,
	    titles ? short_names_get(titles, subject->name,
				     name_width(printer->terminal, BESIDE_TITLE))
		   : subject->name);
	put_last(printer, INK_BOLD, facts->str);
}

static int compare_self_costs(const void *left, const void *right)
{
	int64_t a = cost_size((*(const struct listing_row *const *)left)->cost.self);
	int64_t b = cost_size((*(const struct listing_row *const *)right)->cost.self);
	return (a < b) - (a > b);
}

static void print_hottest(struct printer *printer)
{
	GArray *rows = printer->listing->rows;
	g_autoptr(GPtrArray) costly = g_ptr_array_new();
	for (size_t i = 0; rows->len > LONG_LISTING && i < rows->len; i++) {
		struct listing_row *row = &g_array_index(rows, struct listing_row, i);
		if (row->cost.self && (row->line || row->address))
			g_ptr_array_add(costly, row);
	}
	g_ptr_array_sort(costly, compare_self_costs);
	for (size_t i = 0; i < MIN(costly->len, HOTTEST_COUNT); i++) {
		const struct listing_row *row = costly->pdata[i];
		g_autofree char *text = g_strdup_printf(
			"%s %s (%s)", i ? "," : "  hottest at", label_cell(row).text,
			cost_cell(printer, row->cost.self, false).text);
		put(printer, INK_DIM, text);
	}
	if (costly->len)
		end_line(printer);
}

static void put_margin(struct printer *printer, enum ink ink, const char *self, const char *total,
		       const char *label)
{
	put_right(printer, ink, self, printer->cost_width);
	if (printer->has_totals)
		put_right(printer, ink == INK_DIM ? INK_DIM : INK_PLAIN, total,
			  printer->cost_width);
	put_right(printer, INK_DIM, label, printer->label_width);
	printer->owed += 2;
}

static void put_loop_marks(struct printer *printer, const struct listing_row *row)
{
	if (!row->loop_marks || !*row->loop_marks)
		return;
	g_autoptr(GString) marks = g_string_new(row->loop_marks);
	if (row->kind == LISTING_CALL) {
		g_string_replace(marks, "┌", "│", 0);
		g_string_replace(marks, "└", " ", 0);
	}
	put(printer, INK_DIM, marks->str);
	printer->owed++;
}

static void put_call(struct printer *printer, const struct listing_row *row)
{
	const struct place_call *call = row->call;
	g_autofree char *facts = NULL;
	if (call->calls)
		facts = g_strdup_printf(" (%s call%s)", units_count(call->calls).text,
					call->calls == 1 ? "" : "s");
	else if (call->is_inlined)
		facts = g_strdup(" (inlined)");
	put_name(printer, INK_DIM, "→ ", row->text, facts);
}

static void put_origin(struct printer *printer, const struct listing_row *row)
{
	const char *slash = strrchr(row->file, '/');
	g_autofree char *place = g_strdup_printf("%s:%u", slash ? slash + 1 : row->file, row->line);
	put(printer, INK_GREEN, place);
	printer->owed += 2;
	put(printer, INK_GREEN, row->text);
	if (!row->comment)
		return;
	printer->owed = 2;
	put_name(printer, INK_DIM, "inlined from ", row->comment, NULL);
}

static enum ink heat_ink(const struct printer *printer, const struct listing_row *row)
{
	double share = ABS(share_of(row->cost.self, printer->listing->subject->self));
	if (row->kind == LISTING_FOLD || row->kind == LISTING_CALL)
		return INK_DIM;
	return share >= HOT_SHARE ? INK_RED : share >= WARM_SHARE ? INK_YELLOW : INK_PLAIN;
}

static void print_row(struct printer *printer, const struct listing_row *row, size_t indent)
{
	enum ink ink = heat_ink(printer, row);
	put_margin(printer, ink, cost_cell(printer, row->cost.self, false).text,
		   cost_cell(printer, row->cost.total, row->cost.is_bound).text,
		   label_cell(row).text);
	put_loop_marks(printer, row);
	printer->owed += indent;
	size_t start = printer->column + printer->owed;
	if (row->kind == LISTING_CALL) {
		put_call(printer, row);
	} else if (row->kind == LISTING_ORIGIN) {
		put_origin(printer, row);
	} else {
		put(printer, ink, row->text);
		if (row->target)
			put_name(printer, ink, " <", row->target, ">");
		size_t used = printer->column + printer->owed - start;
		if (row->text)
			printer->owed += 2 + COMMENT_COLUMN - MIN(used, COMMENT_COLUMN);
		put(printer, INK_DIM, row->comment);
	}
	end_line(printer);
}

static const char *label_heading(const struct printer *printer)
{
	return printer->listing->has_instructions ? "address" : "line";
}

/* `row` is a LISTING_FILE, or NULL. */
static void print_columns(struct printer *printer, const struct listing_row *row)
{
	put_margin(printer, INK_DIM, "self", "total", label_heading(printer));
	g_autofree char *path = text_printable(row && row->text ? row->text : "");
	g_autofree char *fitted = terminal_cut_middle(
		path, terminal_room(printer->terminal, printer->column + printer->owed));
	put(printer, INK_DIM, fitted);
	g_autofree char *remark =
		row && row->comment ? g_strdup_printf(" (%s)", row->comment) : g_strdup("");
	g_autofree char *printable = text_printable(remark);
	make_room(printer, printable);
	put(printer, INK_YELLOW, printable);
	end_line(printer);
}

static void measure_columns(struct printer *printer)
{
	const GArray *rows = printer->listing->rows;
	printer->cost_width = MIN_COST_WIDTH;
	printer->label_width = strlen(label_heading(printer));
	for (size_t i = 0; i < rows->len; i++) {
		const struct listing_row *row = &g_array_index(rows, struct listing_row, i);
		size_t self = terminal_width_of(cost_cell(printer, row->cost.self, false).text);
		size_t total = terminal_width_of(
			cost_cell(printer, row->cost.total, row->cost.is_bound).text);
		size_t label = terminal_width_of(label_cell(row).text);
		printer->cost_width = MAX(printer->cost_width, MAX(self, total));
		printer->label_width = MAX(printer->label_width, label);
	}
}

static struct short_names *gather_names(const struct listing *listing,
					const struct terminal *terminal)
{
	struct short_names *names = short_names_new(NAMES_AS_FIT);
	for (size_t i = 0; i < listing->rows->len; i++) {
		const struct listing_row *row =
			&g_array_index(listing->rows, struct listing_row, i);
		const char *name = row->kind == LISTING_CALL	 ? row->text
				   : row->kind == LISTING_ORIGIN ? row->comment
								 : row->target;
		if (name)
			short_names_add(names, name, name_width(terminal, BESIDE_NAME));
	}
	return names;
}

struct short_names *listing_titles(const struct lister *lister, const struct terminal *terminal)
{
	struct short_names *titles = short_names_new(NAMES_AS_FIT);
	for (size_t i = 0; i < lister->annotation->subjects->len; i++)
		short_names_add(titles, annotation_subject(lister->annotation, i)->name,
				name_width(terminal, BESIDE_TITLE));
	return titles;
}

void listing_print(const struct listing *listing, struct short_names *titles,
		   const struct terminal *terminal)
{
	AUTO(short_names) names = gather_names(listing, terminal);
	struct printer printer = { listing, terminal, names,
				   .has_totals =
					   !listing->lister->annotation->query->lacks_call_sites };
	measure_columns(&printer);
	print_title(&printer, titles);
	print_hottest(&printer);
	bool has_columns = false;
	size_t indent = 0;
	for (size_t i = 0; i < listing->rows->len; i++) {
		const struct listing_row *row =
			&g_array_index(listing->rows, struct listing_row, i);
		if (row->kind == LISTING_NOTE) {
			put(&printer, INK_PLAIN, "  ");
			put_last(&printer, INK_YELLOW, row->text);
			continue;
		}
		if (row->kind == LISTING_FILE || !has_columns)
			print_columns(&printer, row->kind == LISTING_FILE ? row : NULL);
		has_columns = true;
		if (row->kind == LISTING_LINE)
			indent = row->text ? strspn(row->text, " ") + 2 : 0;
		else if (row->kind == LISTING_INSTRUCTION)
			indent = 4;
		if (row->kind != LISTING_FILE)
			print_row(&printer, row,
				  row->kind == LISTING_CALL	     ? indent
				  : row->kind == LISTING_INSTRUCTION ? 2
								     : 0);
	}
}
