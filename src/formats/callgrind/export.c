/* Writes Callgrind's format, as one part with all threads added up. */
#include "formats/callgrind/export.h"

#include <inttypes.h>

#include "formats/callgrind/callgrind.h"
#include "formats/exporters.h"
#include "formats/gap_comments.h"
#include "profile/machines.h"
#include "text/text.h"

/* A step beyond this is no shorter or clearer than the position itself. */
#define MAX_STEP 99

struct writer {
	FILE *out;
	const struct profile *profile;
	const struct callgrind_style *style;
	struct callgrind_column *columns;
	size_t column_count;
	bool *named_images, *named_sources, *named_functions;
	bool mixes_machines;
	struct callgrind_site site; /* of the previous line */
	struct callgrind_site base; /* what positions are relative to; zeros if there is nothing */
};

/* A name that looks like an id gets a real one in front, whatever the style. */
static void write_name(struct writer *writer, const char *key, size_t id, bool *named,
		       const char *name, const char *suffix)
{
	if (named[id]) {
		fprintf(writer->out, "%s=(%zu)\n", key, id + 1);
		return;
	}
	g_autofree char *printable = g_strstrip(text_printable(name));
	named[id] = writer->style->compresses_names ||
		    (*printable == '(' && g_ascii_isdigit(printable[1]));
	fprintf(writer->out, "%s=", key);
	if (named[id])
		fprintf(writer->out, "(%zu) ", id + 1);
	fprintf(writer->out, "%s%s\n", *printable ? printable : "???", suffix);
}

static void write_image(struct writer *writer, const char *key, uint32_t function)
{
	uint32_t id = profile_function(writer->profile, function)->image;
	const struct image *image = profile_image(writer->profile, id);
	write_name(writer, key, id, writer->named_images, *image->path ? image->path : image->name,
		   writer->mixes_machines ? machine_suffix(image) : "");
}

static void write_source(struct writer *writer, const char *key, uint32_t id)
{
	write_name(writer, key, id, writer->named_sources,
		   profile_source(writer->profile, id)->path, "");
}

static void write_function(struct writer *writer, const char *key, uint32_t id, bool reentered)
{
	const char *name = id ? profile_function(writer->profile, id)->name : CALLGRIND_ROOT;
	size_t count = profile_count(writer->profile, PROFILE_FUNCTIONS);
	write_name(writer, key, reentered ? count + id : id, writer->named_functions, name,
		   reentered ? "'2" : "");
}

static void write_subposition(struct writer *writer, uint64_t value, uint64_t base, bool is_address)
{
	uint64_t step = value > base ? value - base : base - value;
	if (!writer->style->compresses_positions || !base || step > MAX_STEP)
		fprintf(writer->out, is_address ? "0x%" PRIx64 : "%" PRIu64, value);
	else if (step)
		fprintf(writer->out, "%c%" PRIu64, value > base ? '+' : '-', step);
	else
		fputc('*', writer->out);
}

static void write_position(struct writer *writer, const struct callgrind_site *site)
{
	const struct callgrind_detail *detail = &writer->style->detail;
	if (detail->addresses)
		write_subposition(writer, site->address, writer->base.address, true);
	if (detail->addresses && detail->lines)
		fputc(' ', writer->out);
	if (detail->lines)
		write_subposition(writer, site->line, writer->base.line, false);
}

static int64_t value_in(const struct callgrind_column *column, const int64_t *values)
{
	int64_t value = values ? values[column->metric - 1] : 0;
	return value / column->divisor + (value % column->divisor * 2 >= column->divisor);
}

/* Ends the line, without the zeros at its end. NULL stands for zeros. */
static void write_values(struct writer *writer, const int64_t *values)
{
	size_t count = writer->column_count;
	while (count > 1 && !value_in(&writer->columns[count - 1], values))
		count--;
	for (size_t i = 0; i < count; i++)
		fprintf(writer->out, " %" PRId64, value_in(&writer->columns[i], values));
	fputc('\n', writer->out);
}

static void move_to(struct writer *writer, const struct callgrind_site *site, bool first)
{
	uint32_t home = profile_function(writer->profile, site->function)->source;
	if (first || site->function != writer->site.function) {
		fputc('\n', writer->out);
		write_image(writer, "ob", site->function);
		write_source(writer, "fl", home);
		write_function(writer, "fn", site->function, false);
		writer->site.source = home;
		writer->base = (struct callgrind_site){ 0 };
	}
	if (site->source != writer->site.source)
		write_source(writer, site->source == home ? "fe" : "fi", site->source);
	writer->site = *site;
}

static void write_call(struct writer *writer, const struct callgrind_line *line)
{
	bool recursive = line->kind == CALLGRIND_RECURSIVE_CALL;
	write_image(writer, "cob", line->to.function);
	write_source(writer, "cfi", line->to.source);
	write_function(writer, "cfn", line->to.function, recursive);
	if (recursive || line->count <= 0)
		fprintf(writer->out, CALLGRIND_TRUE_CALL "%" PRId64 "%s", MAX(line->count, 0),
			recursive ? "" : "\n");
	if (recursive)
		write_values(writer, line->values);
	fprintf(writer->out, "calls=%" PRId64 " ", MAX(line->count, 1));
}

static void write_jump(struct writer *writer, const struct callgrind_line *line)
{
	if (line->to.source != line->from.source)
		write_source(writer, "jfi", line->to.source);
	if (line->to.function != line->from.function)
		write_function(writer, "jfn", line->to.function, false);
	if (line->kind == CALLGRIND_JUMP)
		fprintf(writer->out, "jump=%" PRId64 " ", line->count);
	else
		fprintf(writer->out, "jcnd=%" PRId64 "/%" PRId64 " ", line->taken, line->count);
}

static void write_line(struct writer *writer, const struct callgrind_line *line)
{
	if (line->kind == CALLGRIND_CALL || line->kind == CALLGRIND_RECURSIVE_CALL)
		write_call(writer, line);
	else if (line->kind != CALLGRIND_SELF)
		write_jump(writer, line);
	if (line->kind != CALLGRIND_SELF) {
		write_position(writer, &line->to);
		fputc('\n', writer->out);
	}
	write_position(writer, &line->from);
	writer->base = line->from;
	if (line->kind == CALLGRIND_JUMP || line->kind == CALLGRIND_CONDITIONAL_JUMP)
		fputs(" \n", writer->out);
	else
		write_values(writer, line->kind == CALLGRIND_RECURSIVE_CALL ? NULL : line->values);
}

static void add_up(struct writer *writer, const struct table *lines)
{
	for (size_t i = 0; i < writer->column_count; i++)
		writer->columns[i].total = 0;
	table_for_each(id, lines) {
		const struct callgrind_line *line = table_row(lines, id);
		for (size_t i = 0; line->kind == CALLGRIND_SELF && i < writer->column_count; i++)
			cost_add(&writer->columns[i].total,
				 value_in(&writer->columns[i], line->values));
	}
}

static void write_totals(struct writer *writer, const char *key)
{
	fputs(key, writer->out);
	for (size_t i = 0; i < writer->column_count; i++)
		fprintf(writer->out, " %" PRId64, writer->columns[i].total);
	fputc('\n', writer->out);
}

static void write_lines(struct writer writer, const struct table *lines)
{
	const struct profile *profile = writer.profile;
	g_autofree bool *images = g_new0(bool, profile_count(profile, PROFILE_IMAGES));
	g_autofree bool *sources = g_new0(bool, profile_count(profile, PROFILE_SOURCES));
	g_autofree bool *functions =
		g_new0(bool, 2 * (size_t)profile_count(profile, PROFILE_FUNCTIONS));
	writer.named_images = images;
	writer.named_sources = sources;
	writer.named_functions = functions;
	writer.mixes_machines = machines_are_mixed(profile);
	add_up(&writer, lines);
	write_totals(&writer, "summary:");
	table_for_each(id, lines) {
		const struct callgrind_line *line = table_row(lines, id);
		move_to(&writer, &line->from, id == 1);
		write_line(&writer, line);
	}
	write_totals(&writer, "\ntotals:");
}

void callgrind_write_costs(const struct query *query, const struct callgrind_style *style,
			   struct callgrind_column *columns, size_t column_count, FILE *out)
{
	SCOPED(table) lines;
	callgrind_lines_collect(query, style->detail, &lines);
	write_lines((struct writer){ out, query->profile, style, columns,
				     .column_count = column_count },
		    &lines);
}

char *callgrind_event_name(const char *metric, GPtrArray *taken)
{
	GString *name = g_string_new(NULL);
	bool capital = false;
	for (const char *next = g_str_equal(metric, "instructions") ? "Ir" : metric; *next;
	     next++) {
		if (g_ascii_isalnum(*next))
			g_string_append_c(name, capital ? g_ascii_toupper(*next) : *next);
		capital = !g_ascii_isalnum(*next);
	}
	if (!g_ascii_isalpha(*name->str))
		g_string_prepend_c(name, 'E');
	while (g_ptr_array_find_with_equal_func(taken, name->str, g_str_equal, NULL))
		g_string_append_printf(name, "%u", taken->len + 1);
	return g_string_free(name, false);
}

static void write_gaps(struct profile *profile, FILE *out)
{
	g_autoptr(GPtrArray) sentences = gap_comments_sentences(profile);
	for (size_t i = 0; i < sentences->len; i++)
		fprintf(out, "desc: " GAP_SENTENCE_LABEL ": %s\n", (char *)sentences->pdata[i]);
	g_autoptr(GArray) gaps = gaps_list(profile);
	g_autoptr(GPtrArray) lines = gap_comments_encode(profile, gaps);
	for (size_t i = 0; i < lines->len; i++)
		fprintf(out, "%s\n", (char *)lines->pdata[i]);
}

static void write_header(struct writer *writer, const struct query *query)
{
	FILE *out = writer->out;
	g_autofree char *title = export_title(query);
	fprintf(out,
		"# callgrind format\nversion: 1\ncreator: " CALLGRIND_CREATOR "-" TALLY_VERSION
		"\ncmd: %s\n",
		title);
	if (query_call_data(query) != CALLS_AS_ARCS)
		fputs("desc: Calls: derived from stacks, so their counts mean nothing\n", out);
	write_gaps(query->profile, out);
	fprintf(out, "positions: %sline\n", writer->style->detail.addresses ? "instr " : "");

	g_autoptr(GPtrArray) events = g_ptr_array_new_with_free_func(g_free);
	for (size_t i = 0; i < writer->column_count; i++) {
		const struct metric *metric =
			profile_metric(writer->profile, writer->columns[i].metric);
		char *event = callgrind_event_name(metric->name, events);
		g_ptr_array_add(events, event);
		g_autofree char *name = text_printable(metric->name);
		g_autofree char *unit = text_printable(metric->unit);
		fprintf(out, "event: %s : %s (%s%s)\n", event, name, unit,
			metric->sampled ? ", sampled" : "");
	}
	g_ptr_array_add(events, NULL);
	g_autofree char *names = g_strjoinv(" ", (char **)events->pdata);
	fprintf(out, "events: %s\n", names);
}

/* Readers sort by the first event, and would add up a maximum. */
static void choose_metrics(struct writer *writer, const struct query *query)
{
	writer->columns[writer->column_count++] =
		(struct callgrind_column){ query->metric, .divisor = 1 };
	table_for_each(id, &query->profile->tables[PROFILE_METRICS]) {
		if (id != query->metric &&
		    profile_metric(query->profile, id)->rule != METRIC_MAXIMUM)
			writer->columns[writer->column_count++] =
				(struct callgrind_column){ id, .divisor = 1 };
	}
}

bool callgrind_export(struct query *query, FILE *out, GError **error)
{
	if (!export_check_additive(query, "callgrind", error))
		return false;
	struct callgrind_style style = { { true, true, true }, .compresses_names = true };
	SCOPED(table) lines;
	callgrind_lines_collect(query, style.detail, &lines);
	style.detail.addresses = false;
	table_for_each(id, &lines)
		style.detail.addresses |=
			((struct callgrind_line *)table_row(&lines, id))->from.address != 0;
	struct callgrind_column columns[PROFILE_MAX_METRICS];
	struct writer writer = { out, query->profile, &style, .columns = columns };
	choose_metrics(&writer, query);
	write_header(&writer, query);
	write_lines(writer, &lines);
	return true;
}
