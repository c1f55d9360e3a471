/*
 * Reads the format of Callgrind and Cachegrind. It has costs by position and call arcs but no
 * stacks, so the run is RUN_ARCS_ONLY. All parts of a file are added up.
 */
#include <inttypes.h>

#include "formats/callgrind/callees.h"
#include "formats/callgrind/callgrind.h"
#include "formats/callgrind/events.h"
#include "formats/callgrind/names.h"
#include "formats/gap_comments.h"
#include "formats/importers.h"

/* The lines of a large file are a little longer than this, on average. */
#define SHORT_LINE_BYTES 8

/* Lines of early writers: Calltree's header, and what Xdebug 2 puts before each run. */
#define OLD_TIME_RANGE "timeframe (BB):"
#define APPENDED_RUN "==== NEW PROFILING FILE"

enum position_kind {
	ADDRESS,
	BLOCK,
	LINE,
	POSITION_KIND_COUNT
};

struct place {
	uint32_t image;
	uint32_t source;
	const char *function;
	bool reentered; /* an inner activation of a recursive function */
};

/* Where the next call or jump goes, as far as that differs from where it starts. */
struct target {
	struct place place;
	bool has_image;
	bool has_source;
};

struct position {
	uint64_t of[POSITION_KIND_COUNT];
};

/*
 * Nearly every line of a large file is a new location, and an index of them all would take half the
 * time of reading it. So only recent ones are remembered: a location with two rows does no harm.
 */
#define RECENT_LOCATIONS 4096

struct recent_location {
	uint64_t address;
	uint32_t frame;
	uint32_t id;
	uint32_t stack; /* or 0 until it is needed */
};

/* These only save lookups. */
#define RECENT_FRAMES 256

struct recent_frame {
	uint32_t function;
	uint32_t source;
	uint32_t line;
	uint32_t id;
};

struct reader {
	struct import import;
	struct callgrind_events events;
	struct table names[NAME_KIND_COUNT];
	enum position_kind position_kinds[POSITION_KIND_COUNT];
	size_t position_count;

	struct place place;
	uint32_t inlined_source; /* the file of the lines being read */
	bool source_is_kept;	 /* for the next fn=, though it came from fi= or fe= */
	uint32_t function;	 /* of `place`, or 0 until it is needed */
	struct position position;
	struct target call;
	struct target jump;
	struct span true_call; /* see CALLGRIND_TRUE_CALL */
	GArray *mentions;      /* see callees.h */
	struct recent_location *recent;
	struct recent_frame recent_frames[RECENT_FRAMES];

	uint32_t pid, tid;
	uint32_t thread;  /* or 0 until it is needed */
	bool is_verbatim; /* see LOAD_VERBATIM */
	bool has_creator;
	bool wants_totals; /* the writer ends each part with totals: */
	bool part_has_costs;
	int64_t part_sums[PROFILE_MAX_METRICS];
	int64_t arc_magnitudes[PROFILE_MAX_METRICS];
	int64_t count_magnitude;
	int64_t values[PROFILE_MAX_METRICS];
};

static void reader_deinit(struct reader *reader)
{
	import_deinit(&reader->import);
	callgrind_events_deinit(&reader->events);
	for (size_t kind = 0; kind < NAME_KIND_COUNT; kind++)
		table_deinit(&reader->names[kind]);
	g_array_unref(reader->mentions);
	g_free(reader->recent);
}

bool callgrind_detect(GBytes *content)
{
	static const char *const openings[] = {
		"version:", "creator:", "events:",  "event:",	    "positions:", "cmd:",
		"pid:",	    "desc:",	"part:",    "thread:",	    "fl=",	  "fn=",
		"ob=",	    "fi=",	"summary:", OLD_TIME_RANGE, APPENDED_RUN,
	};
	struct span text = span_of_text(content);
	if (span_starts(span_trim(text), "# callgrind format"))
		return true;
	struct span line = span_first_line(&text);
	for (size_t i = 0; i < G_N_ELEMENTS(openings); i++) {
		/* "thread::run;work 12" and "thread:7;work 12" are folded stacks. */
		if (span_take(&line, openings[i]))
			return span_starts(line, " ") ||
			       !(span_starts(line, ":") || span_find(line, ";"));
	}
	return false;
}

static inline bool read_subposition(struct span *text, uint64_t *value)
{
	uint64_t step;
	span_skip_space(text);
	if (span_take(text, "+")) {
		if (!callgrind_number(text, &step))
			return false;
		*value += step;
	} else if (span_take(text, "-")) {
		if (!callgrind_number(text, &step))
			return false;
		*value -= step;
	} else if (!span_take(text, "*") && !callgrind_number(text, value)) {
		return false;
	}
	if (span_empty(*text) || g_ascii_isspace(*text->start))
		return true;
	/* Older files have ranges, FIRST-LAST, FIRST:LAST or FIRST+LENGTH. The first place counts.
	 */
	if (!(span_take(text, "-") || span_take(text, ":") || span_take(text, "+")) ||
	    !callgrind_number(text, &step))
		return false;
	return span_empty(*text) || g_ascii_isspace(*text->start);
}

/* Relative parts count from what `position` holds. */
static bool read_position(struct reader *reader, struct span *text, struct position *position)
{
	for (size_t i = 0; i < reader->position_count; i++) {
		struct span here = *text;
		if (!read_subposition(text, &position->of[reader->position_kinds[i]]))
			return import_expected(&reader->import, "a position", span_word(&here));
	}
	return true;
}

/* Some writers use -1 for a line that they do not know. */
static uint32_t line_of(const struct position *position)
{
	return position->of[LINE] <= INT32_MAX ? position->of[LINE] : 0;
}

static uint32_t current_function(struct reader *reader)
{
	const struct place *place = &reader->place;
	if (!reader->function) {
		reader->function = import_function(&reader->import, place->function, place->image,
						   place->source);
		callgrind_callees_note(reader->mentions, reader->function, MENTION_BODY);
	}
	return reader->function;
}

/* Field by field, since memcmp() on a struct that was just filled stalls on its stores. */
static uint32_t find_frame(struct reader *reader, uint32_t function, uint32_t source, uint32_t line)
{
	struct recent_frame *recent = &reader->recent_frames[(line + 61 * source) % RECENT_FRAMES];
	if (recent->function != function || recent->source != source || recent->line != line) {
		struct frame frame = { .function = function, .source = source, .line = line };
		*recent = (struct recent_frame){ function, source, line,
						 import_frame(&reader->import, frame) };
	}
	return recent->id;
}

static struct recent_location *locate(struct reader *reader, uint32_t function, uint32_t source,
				      const struct position *position)
{
	uint32_t frame = find_frame(reader, function, source, line_of(position));
	uint64_t address = position->of[ADDRESS];
	struct recent_location *recent = &reader->recent[(address + frame) % RECENT_LOCATIONS];
	if (recent->address != address || recent->frame != frame) {
		struct profile *profile = reader->import.profile;
		struct location location = { address, profile_function(profile, function)->image,
					     frame };
		*recent = (struct recent_location){
			address, frame,
			table_append(&profile->tables[PROFILE_LOCATIONS], &location), 0
		};
	}
	return recent;
}

static struct recent_location *current_location(struct reader *reader)
{
	return locate(reader, current_function(reader), reader->inlined_source, &reader->position);
}

static uint32_t current_thread(struct reader *reader)
{
	if (reader->thread)
		return reader->thread;
	struct import *import = &reader->import;
	struct span command = span_of(profile_run(import->profile, import->run)->command);
	struct span program = span_word(&command);
	const char *slash = memrchr(program.start, '/', span_length(program));
	program.start = slash ? slash + 1 : program.start;
	reader->thread =
		import_thread(import, reader->pid, reader->tid, import_text(import, program));
	return reader->thread;
}

static uint32_t current_stack(struct reader *reader)
{
	struct recent_location *here = current_location(reader);
	if (!here->stack)
		here->stack = table_append(&reader->import.profile->tables[PROFILE_STACKS],
					   &(struct stack){ .location = here->id });
	return here->stack;
}

/* Reads a cost line into the reader's position and values. */
static bool read_costs(struct reader *reader, struct span line)
{
	if (!read_position(reader, &line, &reader->position) ||
	    !callgrind_events_read(&reader->events, &reader->import, line, reader->values))
		return false;
	reader->part_has_costs = true;
	/* Callgrind itself means a fi= that has costs for those alone. */
	reader->source_is_kept &= !reader->wants_totals;
	return reader->place.function ||
	       import_fail(&reader->import,
			   "costs come before any fn= line has named their function");
}

static bool read_self_cost(struct reader *reader, struct span line)
{
	if (!read_costs(reader, line))
		return false;
	bool any = false;
	table_for_each(metric, &reader->import.profile->tables[PROFILE_METRICS]) {
		int64_t value = reader->values[metric - 1], *sum = &reader->part_sums[metric - 1];
		*sum = metric_combine(METRIC_SUM, *sum, value);
		any |= value != 0;
	}
	if (!any)
		return true;
	struct sample sample = {
		.stack = current_stack(reader),
		.thread = current_thread(reader),
	};
	return import_sample(&reader->import, &sample, reader->values);
}

static bool read_count(struct reader *reader, struct span *text, int64_t *count)
{
	span_skip_space(text);
	struct span here = *text;
	uint64_t number;
	if (!callgrind_number(text, &number) || number > INT64_MAX)
		return import_expected(&reader->import, "a count below 2^63", span_word(&here));
	*count = number;
	return import_add_magnitude(&reader->count_magnitude, *count) ||
	       import_fail(&reader->import, "the counts add up to more than the limit of %" PRId64,
			   INT64_MAX);
}

/* The line after calls=, jump= or jcnd= tells where they start. */
static bool next_cost_line(struct reader *reader, const char *after, struct span *line)
{
	do {
		if (!import_next_line(&reader->import, line))
			return import_fail(&reader->import,
					   "the file ends after %s, so it was probably cut short",
					   after);
	} while (*line->start == '#');
	return true;
}

/* Reads the target's position from `text`, and the cost line that follows. */
static bool read_transfer(struct reader *reader, const char *keyword, struct span text,
			  const struct target *target, uint32_t *from, uint32_t *to)
{
	struct position position = reader->position;
	if (span_empty(text))
		position = (struct position){ 0 };
	else if (!read_position(reader, &text, &position))
		return false;
	struct span line;
	if (!next_cost_line(reader, keyword, &line) || !read_costs(reader, line))
		return false;
	*from = current_location(reader)->id;

	const struct place *place = &target->place;
	uint32_t source = target->has_source ? place->source : reader->inlined_source;
	uint32_t image = target->has_image ? place->image : reader->place.image;
	uint32_t function =
		place->function ? import_function(&reader->import, place->function, image, source)
				: current_function(reader);
	callgrind_callees_note(reader->mentions, function,
			       (target->has_source ? MENTION_SOURCE : 0) |
				       (target->has_image ? MENTION_IMAGE : 0));
	*to = locate(reader, function, source, &position)->id;
	return true;
}

static bool add_arc_costs(struct reader *reader, uint32_t arc)
{
	struct profile *profile = reader->import.profile;
	table_for_each(metric, &profile->tables[PROFILE_METRICS]) {
		struct arc_cost cost = { arc, metric, reader->values[metric - 1] };
		if (!import_add_magnitude(&reader->arc_magnitudes[metric - 1], cost.value))
			return import_fail_overflow(&reader->import, metric);
		if (cost.value)
			table_append(&profile->tables[PROFILE_ARC_COSTS], &cost);
	}
	return true;
}

static bool apply_true_call(struct reader *reader, struct arc *arc)
{
	struct span text = reader->true_call;
	reader->true_call = (struct span){ 0 };
	if (span_empty(text))
		return true;
	return read_count(reader, &text, &arc->calls) &&
	       (span_empty(text) ||
		callgrind_events_read(&reader->events, &reader->import, text, reader->values));
}

static bool read_call(struct reader *reader, struct span text)
{
	struct profile *profile = reader->import.profile;
	if (!reader->call.place.function)
		return import_fail(&reader->import, "calls= comes before any cfn= line");
	struct arc arc = { .thread = current_thread(reader) };
	if (!read_count(reader, &text, &arc.calls) ||
	    !read_transfer(reader, "calls=", text, &reader->call, &arc.caller, &arc.callee) ||
	    !apply_true_call(reader, &arc))
		return false;

	const struct frame *entry =
		profile_frame(profile, profile_location(profile, arc.callee)->frame);
	struct function *callee = table_row(&profile->tables[PROFILE_FUNCTIONS], entry->function);
	if (!callee->line)
		callee->line = entry->line;
	if (reader->call.place.reentered || entry->function == reader->function)
		arc.flags = ARC_RECURSIVE;
	reader->call.has_image = reader->call.has_source = false;
	if (reader->events.from_tally && g_str_equal(reader->place.function, CALLGRIND_ROOT))
		return true;
	return add_arc_costs(reader, table_append(&profile->tables[PROFILE_ARCS], &arc));
}

static bool read_jump(struct reader *reader, struct span text, bool conditional)
{
	struct jump jump = { .thread = current_thread(reader), .conditional = conditional };
	if (!read_count(reader, &text, &jump.taken))
		return false;
	jump.executed = jump.taken;
	/* Callgrind writes TAKEN/EXECUTED, but its manual says EXECUTED TAKEN. */
	if (conditional &&
	    !read_count(reader, &text, span_take(&text, "/") ? &jump.executed : &jump.taken))
		return false;
	if (!read_transfer(reader, "a jump", text, &reader->jump, &jump.from, &jump.to))
		return false;
	table_append(&reader->import.profile->tables[PROFILE_JUMPS], &jump);
	reader->jump = (struct target){ 0 };
	return true;
}

static bool read_target_name(struct reader *reader, enum name_kind kind, struct span text,
			     struct target *target)
{
	struct import_entry name;
	bool is_kept = kind == NAME_FUNCTION && reader->is_verbatim && !reader->events.from_tally;
	if (!callgrind_read_name(&reader->import, &reader->names[kind],
				 is_kept ? NAME_VERBATIM_FUNCTION : kind, text, &name))
		return false;
	if (kind == NAME_OBJECT) {
		target->place.image = name.id;
		target->has_image = true;
	} else if (kind == NAME_SOURCE) {
		target->place.source = name.id;
		target->has_source = true;
	} else {
		target->place.function = name.name;
		target->place.reentered = name.id;
	}
	return true;
}

static bool read_place_name(struct reader *reader, enum name_kind kind, struct span text)
{
	struct target target = { .place = reader->place };
	if (reader->source_is_kept)
		target.place.source = reader->inlined_source;
	if (!read_target_name(reader, kind, text, &target))
		return false;
	reader->place = target.place;
	reader->inlined_source = reader->place.source;
	reader->function = 0;
	return true;
}

static bool read_inlined_source(struct reader *reader, struct span text)
{
	struct import_entry name;
	if (!callgrind_read_name(&reader->import, &reader->names[NAME_SOURCE], NAME_SOURCE, text,
				 &name))
		return false;
	reader->inlined_source = name.id;
	reader->source_is_kept = true;
	return true;
}

static bool read_position_kinds(struct reader *reader, struct span text)
{
	struct span all = text;
	reader->position = (struct position){ 0 };
	reader->position_count = 0;
	do {
		struct span word = span_word(&text);
		bool address = span_equals(word, "instr") || span_equals(word, "addr");
		bool line = span_equals(word, "line");
		if (reader->position_count == POSITION_KIND_COUNT ||
		    !(address || line || span_equals(word, "bb")))
			return import_expected(&reader->import, "'instr', 'line' or both", all);
		reader->position_kinds[reader->position_count++] = address ? ADDRESS
								   : line  ? LINE
									   : BLOCK;
	} while (!span_empty(text));
	return true;
}

static void start_part(struct reader *reader)
{
	memset(reader->part_sums, 0, sizeof(reader->part_sums));
	reader->part_has_costs = false;
}

static bool check_totals(struct reader *reader, struct span text)
{
	struct import *import = &reader->import;
	if (!callgrind_events_read(&reader->events, import, text, reader->values))
		return false;
	table_for_each(metric, &import->profile->tables[PROFILE_METRICS]) {
		int64_t stated = reader->values[metric - 1], sum = reader->part_sums[metric - 1];
		if (stated == sum || import->profile->warnings->len)
			continue;
		profile_warn(import->profile,
			     "%s: line %zu gives a total of %" PRId64
			     " %s, but the costs add up to %" PRId64 "; the file may be damaged",
			     import->name, import->position, stated,
			     profile_metric(import->profile, metric)->name, sum);
	}
	start_part(reader);
	return true;
}

static bool read_id(struct reader *reader, struct span text, uint32_t *id)
{
	uint64_t number;
	if (!span_is_number(text, 10, &number) || number > UINT32_MAX)
		return import_expected(&reader->import, "an id below 2^32", text);
	*id = number;
	reader->thread = 0;
	return true;
}

static bool read_description(struct reader *reader, struct span key, struct span value)
{
	struct import *import = &reader->import;
	if (span_equals(key, "creator")) {
		reader->has_creator = true;
		reader->events.from_tally = span_starts(value, CALLGRIND_CREATOR);
		reader->wants_totals =
			reader->events.from_tally || span_starts(value, "callgrind-");
		key = span_of("recorder");
	} else if (span_equals(key, "desc")) {
		key = span_trim(span_split(&value, ':'));
		if (reader->events.from_tally && span_equals(key, GAP_SENTENCE_LABEL))
			return true;
	}
	const char *name = import_text(import, key);
	const char *text = name ? import_text(import, span_trim(value)) : NULL;
	if (text && span_equals(key, "cmd"))
		import_run(import)->command = text;
	else if (text && (reader->is_verbatim || !span_equals(key, "Timerange")))
		import_setting(import, name, text);
	return text;
}

static bool read_header(struct reader *reader, struct span key, struct span value)
{
	if (span_equals(key, "events")) {
		callgrind_events_name(&reader->events, &reader->import, value);
		start_part(reader);
		return true;
	}
	if (span_equals(key, "event"))
		return callgrind_events_define(&reader->events, &reader->import, value);
	if (span_equals(key, "positions"))
		return read_position_kinds(reader, value);
	if (reader->is_verbatim && span_equals(key, "part"))
		return read_description(reader, key, value);
	if (span_equals(key, "pid"))
		return read_id(reader, value, &reader->pid);
	if (span_equals(key, "thread"))
		return read_id(reader, value, &reader->tid);
	/* Only Cachegrind's summary, which ends a file that has no creator, is a sum of the costs.
	 */
	if (span_equals(key, "totals") ||
	    (span_equals(key, "summary") && !reader->has_creator && reader->part_has_costs &&
	     span_empty(span_trim(reader->import.rest))))
		return check_totals(reader, value);
	if (span_equals(key, "version"))
		return span_starts(value, "0") || span_equals(span_split(&value, '.'), "1") ||
		       import_fail(&reader->import, "only version 1 of the format is known");
	if (span_equals(key, "creator") || span_equals(key, "cmd") || span_equals(key, "desc"))
		return read_description(reader, key, value);
	return true;
}

/* Levels of recursion and basic blocks add nothing to the costs that follow them. */
static bool is_redundant(struct span line)
{
	return span_starts(line, "rec=") || span_starts(line, "bb=") || span_starts(line, "ln=") ||
	       span_starts(line, OLD_TIME_RANGE) || span_starts(line, APPENDED_RUN);
}

static bool read_line(struct reader *reader, struct span line)
{
	char first = *line.start;
	if (g_ascii_isdigit(first) || first == '+' || first == '-' || first == '*')
		return read_self_cost(reader, line);
	if (span_take(&line, "calls=") || span_take(&line, "rcalls="))
		return read_call(reader, line);
	if (span_take(&line, "cfn="))
		return read_target_name(reader, NAME_FUNCTION, line, &reader->call);
	if (span_take(&line, "cfi=") || span_take(&line, "cfl="))
		return read_target_name(reader, NAME_SOURCE, line, &reader->call);
	if (span_take(&line, "cob="))
		return read_target_name(reader, NAME_OBJECT, line, &reader->call);
	if (span_take(&line, "jcnd="))
		return read_jump(reader, line, true);
	if (span_take(&line, "jump="))
		return read_jump(reader, line, false);
	if (span_take(&line, "jfi="))
		return read_target_name(reader, NAME_SOURCE, line, &reader->jump);
	if (span_take(&line, "jfn="))
		return read_target_name(reader, NAME_FUNCTION, line, &reader->jump);
	if (span_take(&line, "fi=") || span_take(&line, "fe="))
		return read_inlined_source(reader, line);
	if (span_take(&line, "fn="))
		return read_place_name(reader, NAME_FUNCTION, line);
	if (span_take(&line, "fl="))
		return read_place_name(reader, NAME_SOURCE, line);
	if (span_take(&line, "ob="))
		return read_place_name(reader, NAME_OBJECT, line);
	if (reader->events.from_tally && span_starts(line, CALLGRIND_TRUE_CALL))
		reader->true_call =
			(struct span){ line.start + strlen(CALLGRIND_TRUE_CALL), line.end };
	if (reader->events.from_tally && span_take(&line, GAP_COMMENT))
		gap_comments_restore(&reader->import, line);
	/* This names the function's caller, and matters only since it may define an id. */
	if (span_take(&line, "frfn="))
		return read_target_name(reader, NAME_FUNCTION, line, &(struct target){ 0 });
	if (first == '#' || is_redundant(line))
		return true;

	struct span key = { line.start, line.start };
	while (key.end < line.end && g_ascii_isalnum(*key.end))
		key.end++;
	struct span value = { key.end, line.end };
	if (!span_take(&value, ":"))
		return import_expected(&reader->import,
				       "costs, 'fn=NAME' or the like, or 'key: value'", line);
	return read_header(reader, key, span_trim(value));
}

static struct profile *read_file(GBytes *content, const char *name, bool is_verbatim,
				 GError **error)
{
	SCOPED(reader)
	reader = {
		.import = import_begin(content, name, "callgrind", error),
		.position_kinds = { LINE },
		.position_count = 1,
		.is_verbatim = is_verbatim,
		.mentions = g_array_new(false, true, sizeof(uint8_t)),
		.recent = g_new0(struct recent_location, RECENT_LOCATIONS),
	};
	struct import *import = &reader.import;
	callgrind_events_init(&reader.events);
	for (size_t kind = 0; kind < NAME_KIND_COUNT; kind++)
		import_map_init(&reader.names[kind]);
	import_run(import)->flags |= RUN_ARCS_ONLY;
	size_t lines = g_bytes_get_size(content) / SHORT_LINE_BYTES;
	import_reserve(import, PROFILE_LOCATIONS, lines);
	import_reserve(import, PROFILE_STACKS, lines);

	for (struct span line; import_next_line(import, &line);) {
		span_skip_space(&line);
		if (!read_line(&reader, line))
			return NULL;
	}
	if (!callgrind_events_resolve(&reader.events, import))
		return NULL;
	callgrind_callees_resolve(import, reader.mentions);
	import->profile->incomplete = reader.wants_totals && reader.part_has_costs;
	if (import->profile->incomplete)
		profile_warn(import->profile,
			     "%s ends without its totals: line, so it was probably cut short",
			     name);
	return import_finish(import);
}

struct profile *callgrind_import(GBytes *content, const char *name, GError **error)
{
	return read_file(content, name, false, error);
}

struct profile *callgrind_import_verbatim(GBytes *content, const char *name, GError **error)
{
	return read_file(content, name, true, error);
}
