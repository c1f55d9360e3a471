/* Reads the text that `perf script` prints: a heading for each sample, then its frames. */
#include "formats/import.h"
#include "formats/importers.h"
#include "formats/perf_script_line.h"

/* No image is this large. perf prints such run-time addresses for samples without a call chain. */
#define MAX_IMAGE_ADDRESS (UINT64_C(1) << 36)

#define HEADER_RULE "# ========"
/* An address ends beyond this column only if a call chain's tab has been turned into spaces. */
#define LAST_ADDRESS_COLUMN 19

/* How samples are told apart, which depends on the fields that were asked for. */
enum layout {
	LAYOUT_HEADINGS,
	LAYOUT_LINES,	   /* each line is a sample, with no time */
	LAYOUT_PARAGRAPHS, /* there are only call chains, with blank lines between them */
};

struct reader {
	struct import import;
	struct table events; /* from an event as perf names it to its metric */
	enum layout layout;
	bool has_tabs; /* they then mark each frame of a call chain */
	bool in_header;
	size_t last_line;
	bool in_sample;
	size_t heading_line;
	struct perf_heading heading;
	GArray *frames; /* of struct perf_frame, from the leaf up */
	int64_t first_time;
	int64_t duration;
	int64_t lost;
	bool any_chain;
	bool any_cut;
};

static void reader_deinit(struct reader *reader)
{
	import_deinit(&reader->import);
	table_deinit(&reader->events);
	g_array_unref(reader->frames);
}

/* Removes and returns the first line that belongs to a sample, with its indentation. */
static struct span take_first_line(struct span *text)
{
	bool in_header = false;
	while (!span_empty(*text)) {
		struct span line = span_split(text, '\n'), trimmed = span_trim(line);
		line.end = trimmed.end;
		in_header ^= span_equals(trimmed, HEADER_RULE);
		if (!span_empty(trimmed) && !(in_header && *line.start == '#') &&
		    !perf_is_aside(line, *text))
			return line;
	}
	return *text;
}

static enum layout find_layout(struct span text)
{
	struct span line = take_first_line(&text);
	line = perf_without_trailers(line);
	struct perf_heading heading;
	struct perf_frame frame;
	struct span words = line;
	if (import_is_decimal(span_last_word(&words)))
		return LAYOUT_HEADINGS;
	words = line;
	if (span_starts(line, "\t") || (span_starts(line, "    ") &&
					span_word(&words).end - line.start > LAST_ADDRESS_COLUMN &&
					!perf_parse_heading(line, &heading)))
		return perf_parse_frame(line, &frame) ? LAYOUT_PARAGRAPHS : LAYOUT_HEADINGS;
	return !perf_parse_heading(line, &heading) && perf_parse_bare_sample(line, &heading)
		       ? LAYOUT_LINES
		       : LAYOUT_HEADINGS;
}

bool perf_script_detect(GBytes *content)
{
	struct span text = span_of_text(content);
	if (span_starts(span_trim(text), HEADER_RULE) && span_find(text, "# captured on"))
		return true;
	if (find_layout(text) != LAYOUT_HEADINGS)
		return true;
	struct span line = span_trim(take_first_line(&text));
	struct perf_heading heading;
	/* A folded stack may hold any words, but it ends in a number. */
	struct span words = line;
	bool ends_in_number = import_is_decimal(span_last_word(&words));
	if (perf_parse_heading(line, &heading))
		return !ends_in_number || (heading.time >= 0 && !span_find(heading.comm, ";"));
	struct span next = span_split(&text, '\n');
	struct perf_frame frame;
	if (heading.tid && perf_parse_frame(span_trim(next), &frame) && !span_empty(frame.image))
		return true;
	/* A sample's call chain may be empty. */
	while (!span_empty(heading.event) && !span_empty(text) && !span_starts(next, "\t"))
		next = span_split(&text, '\n');
	return span_starts(next, "\t") && perf_parse_frame(span_trim(next), &frame);
}

/* Whether every term says how to sample an event, and none which event it is. */
static bool are_sampling_terms(struct span terms)
{
	static const char *const known[] = { "period",	   "freq", "call-graph",
					     "stack-size", "time", "max-stack" };
	while (!span_empty(terms)) {
		struct span term = span_split(&terms, ',');
		struct span key = span_split(&term, '=');
		size_t i = 0;
		while (i < G_N_ELEMENTS(known) && !span_equals(key, known[i]))
			i++;
		if (i == G_N_ELEMENTS(known))
			return false;
	}
	return true;
}

/* "cycles:ppp" and "cycles/period=9/u" are "cycles", but "sched:sched_switch" stays. */
static struct span without_modifiers(struct span event)
{
	struct span rest = event, name = span_split(&rest, '/');
	if (span_find(rest, "/"))
		return are_sampling_terms(span_split(&rest, '/'))
			       ? name
			       : (struct span){ event.start, rest.start };
	const char *end = event.end;
	while (end > event.start && strchr("ukhIGHpPSDWeb", end[-1]))
		end--;
	if (end > event.start + 1 && end[-1] == ':')
		event.end = end - 1;
	return event;
}

static bool add_event_metric(struct import *import, const struct perf_heading *heading,
			     struct import_entry *event)
{
	struct span name = without_modifiers(heading->event);
	bool clock = span_equals(name, "cpu-clock") || span_equals(name, "task-clock");
	bool tracepoint = span_find(name, ":");
	struct metric metric = {
		.name = clock ? "cpu" : import_text(import, name),
		.unit = clock ? "ns" : "events",
		.sampled = !tracepoint,
	};
	if (heading->period < 0 && !tracepoint) {
		metric.name = import_text(import, name);
		metric.unit = "samples";
	}
	/* Two events must not share a metric. */
	if (profile_find_metric(import->profile, metric.name))
		metric.name = event->name;
	import_setting(import, "event", event->name);
	event->id = import_metric(import, metric);
	return event->id;
}

static bool read_values(struct reader *reader, int64_t *values)
{
	struct import *import = &reader->import;
	struct perf_heading *heading = &reader->heading;
	if (span_empty(heading->event) && heading->period >= 0)
		heading->event = span_of("period");
	if (!span_empty(heading->event)) {
		const char *name = import_text(import, heading->event);
		struct import_entry *event = name ? import_map_at(&reader->events, 0, name) : NULL;
		if (!event || (!event->id && !add_event_metric(import, heading, event)))
			return false;
		values[event->id - 1] = heading->period < 0 ? 1 : heading->period;
	}
	uint32_t samples = import_metric(
		import, (struct metric){ .name = "samples", .unit = "samples", .sampled = 1 });
	if (samples)
		values[samples - 1] = 1;
	return samples;
}

static bool is_unknown(struct span name)
{
	return span_empty(name) || span_equals(name, PROFILE_UNKNOWN_NAME);
}

static bool is_kernel(const struct perf_frame *frame)
{
	/* A walk that has gone astray may end in all ones. */
	return span_starts(frame->image, "[kernel") ||
	       (frame->address >= IMPORT_KERNEL_START &&
		!span_equals(frame->image, PROFILE_UNKNOWN_NAME));
}

/* Whether only the C library's or the kernel's start-up code can be missing above this frame. */
static bool is_entry(const struct perf_frame *frame, bool outermost)
{
	static const char *const kernel_entries[] = {
		"ret_from_fork",	"secondary_startup",
		"common_startup",	"start_kernel",
		"start_secondary",	"entry_SYSCALL",
		"__secondary_switched", "__primary_switched",
		"el0t_64_sync",		"el0_sync",
	};
	if (is_kernel(frame)) {
		for (size_t i = 0; outermost && i < G_N_ELEMENTS(kernel_entries); i++) {
			if (span_starts(frame->symbol, kernel_entries[i]))
				return true;
		}
		return false;
	}
	return import_is_entry(import_without_version(frame->symbol), outermost);
}

static bool reaches_entry(const GArray *frames)
{
	for (size_t i = frames->len; i--;) {
		if (is_entry(&g_array_index(frames, struct perf_frame, i), i + 1 == frames->len))
			return true;
	}
	return false;
}

static bool start_location(struct import *import, const struct perf_frame *frame,
			   struct location *location)
{
	*location = (struct location){ 0 };
	bool kernel = is_kernel(frame);
	if (kernel || !is_unknown(frame->image)) {
		const char *path = import_text(
			import, is_unknown(frame->image) ? span_of("[kernel]") : frame->image);
		if (!path)
			return false;
		bool generated = g_str_has_suffix(path, ".map") || g_str_has_prefix(path, "//anon");
		location->image = import_image(import, path,
					       kernel	   ? IMAGE_KERNEL
					       : generated ? IMAGE_ANONYMOUS
							   : IMAGE_USER);
	}
	if (kernel || (location->image && frame->address < MAX_IMAGE_ADDRESS))
		location->address = frame->address;
	return true;
}

/* Makes `frame` the location's innermost. */
static bool add_frame(struct import *import, const struct perf_frame *frame,
		      struct location *location)
{
	struct frame row = { .line = frame->line, .caller = location->frame };
	if (is_unknown(frame->symbol)) {
		uint32_t nameless = profile_add_nameless_frame(import->profile, location->image,
							       location->address);
		row.function = profile_frame(import->profile, nameless)->function;
	} else {
		const char *name = import_text(import, import_without_version(frame->symbol));
		if (!name)
			return false;
		row.function =
			import_function(import, import_demangled(import, name), location->image, 0);
	}
	if (!span_empty(frame->source)) {
		struct source source = { import_text(import, frame->source) };
		if (!source.path)
			return false;
		row.source = profile_add_source(import->profile, source);
	}
	location->frame = import_frame(import, row);
	return true;
}

/* Returns 0 after failing. */
static uint32_t build_stack(struct reader *reader)
{
	struct import *import = &reader->import;
	const GArray *frames = reader->frames;
	if (!frames->len)
		return import_unknown_stack(import);
	uint32_t stack = reaches_entry(frames) ? 0 : profile_cut_root(import->profile, CUT_UNKNOWN);
	reader->any_cut |= stack != 0;
	const struct perf_frame *leaf = (const struct perf_frame *)frames->data;
	for (const struct perf_frame *next = leaf + frames->len; next > leaf;) {
		const struct perf_frame *outer = next - 1;
		struct location location;
		if (!start_location(import, outer, &location))
			return 0;
		do {
			if (!add_frame(import, --next, &location))
				return 0;
		} while (next > leaf && next[-1].inlined && next[-1].address == outer->address &&
			 outer - next + 1 < PROFILE_MAX_INLINE_DEPTH);
		stack = profile_push(import->profile, stack, import_location(import, location));
	}
	return stack;
}

static bool add_sample(struct reader *reader)
{
	struct import *import = &reader->import;
	const struct perf_heading *heading = &reader->heading;
	int64_t values[PROFILE_MAX_METRICS] = { 0 };
	const char *comm = import_text(import, heading->comm);
	if (!comm || !read_values(reader, values))
		return false;
	if (reader->first_time < 0)
		reader->first_time = heading->time;
	struct sample sample = {
		.time = MAX(heading->time - reader->first_time, 0),
		.stack = build_stack(reader),
		.thread = import_thread(import, heading->pid, heading->tid, comm),
		.cpu = heading->cpu,
	};
	reader->duration = MAX(reader->duration, sample.time);
	return sample.stack && import_sample(import, &sample, values);
}

static bool finish_sample(struct reader *reader)
{
	if (!reader->in_sample)
		return true;
	size_t position = reader->import.position;
	reader->import.position = reader->heading_line;
	if (!add_sample(reader))
		return false;
	reader->import.position = position;
	reader->in_sample = false;
	return true;
}

static bool start_sample(struct reader *reader, const struct perf_heading *heading)
{
	if (!finish_sample(reader))
		return false;
	g_array_set_size(reader->frames, 0);
	struct span rest = heading->rest;
	if (span_starts(rest, "PERF_RECORD_") || span_starts(heading->event, "PERF_RECORD_")) {
		uint64_t lost;
		if (span_take(&rest, "PERF_RECORD_LOST lost ") && span_number(&rest, 10, &lost))
			reader->lost += MIN(lost, (uint64_t)(INT64_MAX - reader->lost));
		return true;
	}
	struct span word = span_word(&rest);
	if (span_empty(heading->event) && !span_empty(word) && g_ascii_isdigit(*word.start) &&
	    span_length(word) > 16)
		return import_expected(&reader->import, "a period below 2^63", word);
	reader->heading = *heading;
	reader->heading_line = reader->import.position;
	reader->in_sample = true;
	struct perf_frame frame;
	if (perf_parse_only_frame(heading->rest, &frame))
		g_array_append_val(reader->frames, frame);
	return true;
}

static bool add_chain_frame(struct reader *reader, const struct perf_frame *frame)
{
	if (!reader->in_sample)
		return import_fail(&reader->import, "a frame comes before any sample's first line");
	/* With a call chain, what looked like a frame in the heading was something else. */
	if (!span_empty(reader->heading.rest)) {
		g_array_set_size(reader->frames, 0);
		reader->heading.rest.end = reader->heading.rest.start;
	}
	reader->any_chain = true;
	g_array_append_val(reader->frames, *frame);
	return import_check_depth(&reader->import, reader->frames->len);
}

static bool read_comment(struct import *import, struct span value)
{
	struct span key = span_trim(span_split(&value, ':'));
	bool host = span_equals(key, "# hostname"), command = span_equals(key, "# cmdline");
	const char *setting = span_equals(key, "# os release") ? "kernel"
			      : span_equals(key, "# arch")     ? MACHINE_SETTING
							       : NULL;
	if (!host && !command && !setting)
		return true;
	const char *dashes = span_find(value, " -- ");
	if (command && dashes)
		value.start = dashes + strlen(" -- ");
	const char *text = import_text(import, span_trim(value));
	if (text && host)
		import_run(import)->host = text;
	else if (text && command)
		import_run(import)->command = text;
	else if (text)
		import_setting(import, setting, text);
	return text;
}

/* Without a tab, only its shape tells a frame from the heading of a thread such as "cc1". */
static bool is_untabbed_frame(const struct reader *reader, struct span line)
{
	struct perf_frame frame;
	if (reader->has_tabs || !reader->in_sample || !perf_parse_frame(line, &frame) ||
	    (span_empty(frame.symbol) && span_empty(frame.image)))
		return false;
	struct perf_heading heading;
	const struct perf_heading *last = &reader->heading;
	perf_parse_heading(line, &heading);
	if (heading.time >= 0 || last->time >= 0)
		return heading.time < 0;
	if (!span_empty(heading.event) && !span_empty(last->event) &&
	    span_empty(heading.comm) == span_empty(last->comm))
		return false;
	return reader->import.position == reader->last_line + 1 || !span_empty(frame.image);
}

static bool read_source(struct reader *reader, struct span line)
{
	GArray *frames = reader->frames;
	return frames->len &&
	       perf_parse_source(line, &g_array_index(frames, struct perf_frame, frames->len - 1));
}

static bool read_chain_line(struct reader *reader, struct span line)
{
	struct perf_frame frame;
	if (perf_parse_frame(line, &frame))
		return add_chain_frame(reader, &frame);
	return read_source(reader, line) ||
	       import_expected(&reader->import, "a frame, 'ADDRESS SYMBOL (IMAGE)'",
			       span_trim(line));
}

static bool read_line(struct reader *reader, struct span line)
{
	struct import *import = &reader->import;
	bool is_hashed = *line.start == '#';
	reader->in_header = is_hashed ? reader->in_header ^ span_equals(line, HEADER_RULE)
				      : reader->in_header && !reader->in_sample;
	if ((is_hashed && reader->in_header) || perf_is_aside(line, import->rest))
		return !is_hashed || read_comment(import, line);
	if (*line.start != '\t')
		line = perf_without_trailers(line);
	if (span_empty(line))
		return true;
	struct perf_heading heading;
	if (reader->layout == LAYOUT_LINES && perf_parse_bare_sample(line, &heading))
		return start_sample(reader, &heading);
	if (reader->layout == LAYOUT_PARAGRAPHS &&
	    (!reader->in_sample || import->position > reader->last_line + 1)) {
		perf_parse_heading((struct span){ line.start, line.start }, &heading);
		if (!start_sample(reader, &heading))
			return false;
	}
	if (*line.start == '\t' || is_untabbed_frame(reader, line))
		return read_chain_line(reader, line);
	if (perf_parse_heading(line, &heading) || !span_empty(heading.event))
		return start_sample(reader, &heading);
	if (g_ascii_isspace(*line.start))
		return read_chain_line(reader, line);
	if (span_starts(import->rest, "\t") || heading.tid)
		return start_sample(reader, &heading);
	return (!reader->has_tabs && read_source(reader, line)) ||
	       import_expected(import, "'COMM TID TIME: PERIOD EVENT:'", line);
}

struct profile *perf_script_import(GBytes *content, const char *name, GError **error)
{
	SCOPED(reader)
	reader = {
		.import = import_begin(content, name, "perf script", error),
		.frames = g_array_new(false, false, sizeof(struct perf_frame)),
		.layout = find_layout(span_of_text(content)),
		.has_tabs = span_find(span_of_text(content), "\n\t"),
		.first_time = -1,
	};
	struct import *import = &reader.import;
	import_named_map_init(&reader.events);
	for (struct span line; import_next_line(import, &line);) {
		if (!read_line(&reader, line))
			return NULL;
		reader.last_line = import->position;
	}
	if (!finish_sample(&reader))
		return NULL;

	import_metric(import,
		      (struct metric){ .name = "samples", .unit = "samples", .sampled = 1 });
	import_run(import)->duration = reader.duration;
	import_run(import)->lost_samples = reader.lost;
	if (reader.any_cut)
		import_note(import,
			    reader.any_chain
				    ? "perf's stacks count as cut where they reach no entry point; "
				      "perf record --call-graph dwarf needs no frame pointers"
				    : "perf recorded no callers; add -g to perf record");
	return import_finish(import);
}
