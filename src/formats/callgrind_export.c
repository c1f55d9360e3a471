/* Writes Callgrind's format, as one part with all threads added up. */
#include <inttypes.h>

#include "formats/callgrind.h"
#include "formats/callgrind_lines.h"
#include "formats/exporters.h"
#include "profile/text.h"

struct writer {
	FILE *out;
	const struct profile *profile;
	uint32_t metrics[PROFILE_MAX_METRICS]; /* in the order of the columns */
	size_t metric_count;
	bool addressed;
	bool *named_images, *named_sources, *named_functions;
	struct callgrind_site site; /* of the previous line */
};

/* The id comes first even for a name that is used once, since a name may start with '('. */
static void write_name(struct writer *writer, const char *key, size_t id, bool *named,
		       const char *name, const char *suffix)
{
	fprintf(writer->out, "%s=(%zu)", key, id + 1);
	if (!named[id]) {
		g_autofree char *printable = text_printable(name);
		fprintf(writer->out, " %s%s", *g_strstrip(printable) ? printable : "???", suffix);
		named[id] = true;
	}
	fputc('\n', writer->out);
}

static void write_image(struct writer *writer, const char *key, uint32_t function)
{
	uint32_t id = profile_function(writer->profile, function)->image;
	const struct image *image = profile_image(writer->profile, id);
	write_name(writer, key, id, writer->named_images, *image->path ? image->path : image->name,
		   "");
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

static void write_position(struct writer *writer, const struct callgrind_site *site)
{
	if (writer->addressed)
		fprintf(writer->out, "0x%" PRIx64 " ", site->address);
	fprintf(writer->out, "%" PRIu64, site->line);
}

/* Ends the line. NULL stands for zeros. */
static void write_values(struct writer *writer, const int64_t *values)
{
	for (size_t i = 0; i < writer->metric_count; i++)
		fprintf(writer->out, " %" PRId64, values ? values[writer->metrics[i] - 1] : 0);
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
	if (line->kind == CALLGRIND_JUMP || line->kind == CALLGRIND_CONDITIONAL_JUMP)
		fputs(" \n", writer->out);
	else
		write_values(writer, line->kind == CALLGRIND_RECURSIVE_CALL ? NULL : line->values);
}

/* An event's name is a letter and then letters or digits, and differs from the `taken` ones. */
static char *event_name(const char *metric, GPtrArray *taken)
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
	fprintf(out, "positions: %sline\n", writer->addressed ? "instr " : "");

	g_autoptr(GPtrArray) events = g_ptr_array_new_with_free_func(g_free);
	for (size_t i = 0; i < writer->metric_count; i++) {
		const struct metric *metric = profile_metric(writer->profile, writer->metrics[i]);
		char *event = event_name(metric->name, events);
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
	writer->metrics[writer->metric_count++] = query->metric;
	table_for_each(id, &query->profile->tables[PROFILE_METRICS]) {
		if (id != query->metric &&
		    profile_metric(query->profile, id)->rule != METRIC_MAXIMUM)
			writer->metrics[writer->metric_count++] = id;
	}
}

bool callgrind_export(struct query *query, FILE *out, GError **error)
{
	if (!export_check_additive(query, "callgrind", error))
		return false;
	const struct profile *profile = query->profile;
	SCOPED(table) lines;
	callgrind_lines_collect(query, &lines);
	g_autofree bool *images = g_new0(bool, profile_count(profile, PROFILE_IMAGES));
	g_autofree bool *sources = g_new0(bool, profile_count(profile, PROFILE_SOURCES));
	g_autofree bool *functions =
		g_new0(bool, 2 * (size_t)profile_count(profile, PROFILE_FUNCTIONS));
	struct writer writer = {
		.out = out,
		.profile = profile,
		.named_images = images,
		.named_sources = sources,
		.named_functions = functions,
	};
	choose_metrics(&writer, query);

	int64_t totals[PROFILE_MAX_METRICS] = { 0 };
	table_for_each(id, &lines) {
		const struct callgrind_line *line = table_row(&lines, id);
		writer.addressed |= line->from.address != 0;
		for (size_t i = 0; line->kind == CALLGRIND_SELF && i < writer.metric_count; i++) {
			size_t column = writer.metrics[i] - 1;
			totals[column] =
				metric_combine(METRIC_SUM, totals[column], line->values[column]);
		}
	}
	write_header(&writer, query);
	fputs("summary:", out);
	write_values(&writer, totals);
	table_for_each(id, &lines) {
		const struct callgrind_line *line = table_row(&lines, id);
		move_to(&writer, &line->from, id == 1);
		write_line(&writer, line);
	}
	fputs("\ntotals:", out);
	write_values(&writer, totals);
	return true;
}
