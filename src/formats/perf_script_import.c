/* Reads the text that `perf script` prints: a heading for each sample, then its frames. */
#include "formats/import.h"
#include "formats/importers.h"
#include "formats/perf_script_line.h"

/* No image is this large. perf prints such run-time addresses for samples without a call chain. */
#define MAX_IMAGE_ADDRESS (UINT64_C(1) << 36)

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

static enum layout find_layout(struct span text)
{
	const char *start = text.start;
	struct span line = span_first_line(&text);
	while (line.start > start && line.start[-1] != '\n')
		line.start--;
	line = perf_without_trailers(line);
	struct perf_heading heading;
	struct perf_frame frame;
	struct span words = line;
	uint64_t number;
	if (span_is_number(span_last_word(&words), 10, &number))
		return LAYOUT_HEADINGS;
	if (span_starts(line, "\t"))
		return perf_parse_frame(line, &frame) ? LAYOUT_PARAGRAPHS : LAYOUT_HEADINGS;
	return !perf_parse_heading(line, &heading) && perf_parse_bare_sample(line, &heading)
		       ? LAYOUT_LINES
		       : LAYOUT_HEADINGS;
}

bool perf_script_detect(GBytes *content)
{
	struct span text = span_of_text(content);
	if (span_starts(span_trim(text), "# ========") && span_find(text, "# captured on"))
		return true;
	if (find_layout(text) != LAYOUT_HEADINGS)
		return true;
	struct span line = span_first_line(&text);
	struct perf_heading heading;
	/* A folded stack may hold any words, but it ends in a number. */
	struct span words = line;
	uint64_t number;
	bool ends_in_number = span_is_number(span_last_word(&words), 10, &number);
	if (perf_parse_heading(line, &heading))
		return !ends_in_number || (heading.time >= 0 && !span_find(heading.comm, ";"));
	struct span next = span_split(&text, '\n');
	/* A sample's call chain may be empty. */
	while (!span_empty(heading.event) && !span_empty(text) && !span_starts(next, "\t"))
		next = span_split(&text, '\n');
	struct perf_frame frame;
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
	static const char *const user_entries[] = {
		"_start",
		"__libc_start_main",
		"__libc_start_main_impl",
		"__libc_start_call_main",
		"main",
		"start_thread",
		"clone",
		"clone3",
		"__clone",
		"__clone3",
		"__GI___clone",
		"__GI___clone3",
		"_dl_start_user",
		"_dl_start",
		"runtime.goexit",
		"runtime.goexit.abi0",
		"runtime.main",
		"runtime.mstart",
		"runtime.mstart.abi0",
		"runtime.rt0_go",
		"runtime.rt0_go.abi0",
	};
	static const char *const kernel_entries[] = {
		"ret_from_fork",	"secondary_startup",  "common_startup",
		"start_kernel",		"start_secondary",    "entry_SYSCALL",
		"__secondary_switched", "__primary_switched",
	};
	if (is_kernel(frame)) {
		for (size_t i = 0; outermost && i < G_N_ELEMENTS(kernel_entries); i++) {
			if (span_starts(frame->symbol, kernel_entries[i]))
				return true;
		}
		return false;
	}
	struct span symbol = import_without_version(frame->symbol);
	for (size_t i = 0; i < G_N_ELEMENTS(user_entries); i++) {
		/* A thread that is being made has clone() at its leaf. */
		if (span_equals(symbol, user_entries[i]))
			return outermost || !strstr(user_entries[i], "clone");
	}
	return false;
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
	if (!host && !command && !span_equals(key, "# os release"))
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
		import_setting(import, "kernel", text);
	return text;
}

static bool read_line(struct reader *reader, struct span line)
{
	/* A thread's name may start as a comment does. */
	struct perf_heading heading;
	if (*line.start == '#' &&
	    (span_starts(line, "# ") ||
	     !perf_parse_heading(perf_without_trailers(line), &heading) || heading.time < 0))
		return read_comment(&reader->import, line);
	if (*line.start != '\t')
		line = perf_without_trailers(line);
	/* A bar starts a line of source code. */
	if (span_empty(line) || span_starts(line, "|") || span_starts(line, "PERF_RECORD_"))
		return true;
	bool indented = g_ascii_isspace(*line.start);
	if (reader->layout == LAYOUT_LINES && perf_parse_bare_sample(line, &heading))
		return start_sample(reader, &heading);
	if (reader->layout == LAYOUT_PARAGRAPHS &&
	    (!reader->in_sample || reader->import.position > reader->last_line + 1)) {
		perf_parse_heading((struct span){ line.start, line.start }, &heading);
		if (!start_sample(reader, &heading))
			return false;
	}
	if (*line.start != '\t' && perf_parse_heading(line, &heading))
		return start_sample(reader, &heading);
	if (*line.start != '\t' && !span_empty(heading.event))
		return start_sample(reader, &heading);
	if (!indented) {
		struct span next = reader->import.rest;
		if (span_starts(next, "\t") || heading.tid)
			return start_sample(reader, &heading);
		return import_expected(&reader->import, "'COMM TID TIME: PERIOD EVENT:'", line);
	}
	struct perf_frame frame;
	if (perf_parse_frame(line, &frame))
		return add_chain_frame(reader, &frame);
	GArray *frames = reader->frames;
	if (frames->len &&
	    perf_parse_source(line, &g_array_index(frames, struct perf_frame, frames->len - 1)))
		return true;
	return import_expected(&reader->import, "a frame, 'ADDRESS SYMBOL (IMAGE)'",
			       span_trim(line));
}

struct profile *perf_script_import(GBytes *content, const char *name, GError **error)
{
	SCOPED(reader)
	reader = {
		.import = import_begin(content, name, "perf script", error),
		.frames = g_array_new(false, false, sizeof(struct perf_frame)),
		.layout = find_layout(span_of_text(content)),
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
