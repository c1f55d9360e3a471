#include "formats/perf_script_line.h"

#include "profile/samples.h"

/* A comm has at most 15 bytes, so the fields end within this many words. */
#define MAX_HEADING_WORDS 16
#define MAX_COMM_BYTES 15
#define ADDRESS_WIDTH 16

static bool parse_time(struct span word, int64_t *microseconds)
{
	uint64_t seconds, fraction;
	if (!span_take_last(&word, ":") || !span_number(&word, 10, &seconds) ||
	    seconds >= INT64_MAX / G_USEC_PER_SEC || !span_take(&word, ".") ||
	    !span_is_number(word, 10, &fraction))
		return false;
	for (size_t digits = span_length(word); digits != 6; digits += digits < 6 ? 1 : -1)
		fraction = digits < 6 ? fraction * 10 : fraction / 10;
	*microseconds = seconds * G_USEC_PER_SEC + fraction;
	return true;
}

static bool parse_period(struct span word, int64_t *period)
{
	uint64_t number;
	if (!span_is_number(word, 10, &number) || number > INT64_MAX)
		return false;
	*period = number;
	return true;
}

static bool parse_cpu(struct span word, uint32_t *cpu)
{
	uint64_t number = SAMPLE_MAX_CPUS;
	if (!span_take(&word, "[") || !span_take_last(&word, "]") ||
	    !(span_equals(word, "-01") || span_is_number(word, 10, &number)))
		return false;
	*cpu = number < SAMPLE_MAX_CPUS ? number + 1 : SAMPLE_NO_CPU;
	return true;
}

static bool take_id(struct span *word, uint64_t *id)
{
	*id = 0;
	return span_take(word, "-1") || (span_number(word, 10, id) && *id <= UINT32_MAX);
}

static bool parse_ids(struct span word, struct perf_heading *heading)
{
	uint64_t pid, tid;
	if (!take_id(&word, &pid))
		return false;
	tid = pid;
	if ((span_take(&word, "/") && !take_id(&word, &tid)) || !span_empty(word))
		return false;
	heading->pid = pid;
	heading->tid = tid;
	return true;
}

/* The comm may hold spaces and digits, so the fields after it are taken from the right. */
static bool parse_task(struct span text, struct perf_heading *heading)
{
	bool found = false;
	struct span before = text;
	if (parse_cpu(span_last_word(&before), &heading->cpu)) {
		text = before;
		found = true;
	}
	before = text;
	if (parse_ids(span_last_word(&before), heading)) {
		text = before;
		found = true;
	}
	heading->comm = span_trim(text);
	return found;
}

static bool is_event(struct span word)
{
	return span_length(word) > 1 && word.end[-1] == ':';
}

static void parse_after_time(struct span text, struct perf_heading *heading)
{
	struct span after = text;
	struct span word = span_word(&after);
	struct span after_next = after;
	struct span next = span_word(&after_next);
	uint64_t address;
	/* With no event after it, a number is the period only if it is not the frame's address. */
	if ((span_empty(next) || is_event(next) || span_is_number(next, 16, &address)) &&
	    parse_period(word, &heading->period)) {
		text = after;
		word = next;
		after = after_next;
	}
	if (is_event(word)) {
		heading->event = (struct span){ word.start, word.end - 1 };
		text = after;
	}
	heading->rest = span_trim(text);
}

/* Without a time between them, a lone number before the event is the thread, not the period. */
static bool parse_before_event(struct span text, struct perf_heading *heading)
{
	struct span before = text;
	int64_t period;
	if (parse_period(span_last_word(&before), &period) && parse_task(before, heading)) {
		heading->period = period;
		return true;
	}
	return parse_task(text, heading);
}

/* Where the last address starts that fills its column and has a symbol after it; or NULL. */
static const char *find_address(struct span line)
{
	const char *found = NULL, *column = line.start;
	for (struct span rest = line; !span_empty(rest);) {
		struct span word = span_word(&rest);
		uint64_t number;
		if (word.end - column >= ADDRESS_WIDTH && !span_empty(rest) &&
		    span_is_number(word, 16, &number))
			found = word.start;
		column = word.end;
	}
	return found;
}

bool perf_parse_bare_sample(struct span line, struct perf_heading *heading)
{
	const char *address = find_address(line);
	if (!address)
		return false;
	perf_parse_heading((struct span){ line.start, address }, heading);
	heading->rest = (struct span){ address, line.end };
	return true;
}

bool perf_parse_heading(struct span line, struct perf_heading *heading)
{
	struct span none = { line.end, line.end };
	*heading = (struct perf_heading){ .event = none, .rest = none, .time = -1, .period = -1 };
	struct span text = line, event = none;
	for (int i = 0; i < MAX_HEADING_WORDS && !span_empty(text); i++) {
		struct span word = span_word(&text);
		if (parse_time(word, &heading->time)) {
			parse_task((struct span){ line.start, word.start }, heading);
			parse_after_time(text, heading);
			return true;
		}
		if (i && span_empty(event) && is_event(word))
			event = word;
	}
	if (!span_empty(event) &&
	    parse_before_event((struct span){ line.start, event.start }, heading)) {
		heading->event = (struct span){ event.start, event.end - 1 };
		heading->rest = span_trim((struct span){ event.end, line.end });
		return true;
	}
	struct span before = line, last = span_last_word(&before);
	if (is_event(last))
		heading->event = (struct span){ last.start, last.end - 1 };
	parse_before_event(is_event(last) ? before : line, heading);
	return false;
}

bool perf_is_aside(struct span line, struct span following)
{
	struct span code = line;
	bool has_bar = span_take(&code, "|");
	if (!has_bar && !span_starts(line, "#") && !span_starts(line, "PERF_RECORD_"))
		return false;
	struct perf_heading heading;
	bool is_sure = perf_parse_heading(perf_without_trailers(line), &heading);
	if (span_length(heading.comm) > MAX_COMM_BYTES || span_find(heading.comm, " : "))
		return true;
	if (heading.time >= 0)
		return false;
	uint64_t number;
	if (has_bar && span_is_number(span_word(&code), 10, &number))
		return true;
	if (is_sure)
		return !g_ascii_isalpha(*heading.event.start);
	return !(heading.tid || !span_empty(heading.event)) || !span_starts(following, "\t") ||
	       span_starts(line, "PERF_RECORD_");
}

/* Removes the last "(...)" if a space precedes it, which tells it from a C++ parameter list. */
static bool take_image(struct span *text, struct span *image)
{
	if (span_empty(*text) || text->end[-1] != ')')
		return false;
	size_t depth = 0;
	for (const char *at = text->end; at-- > text->start;) {
		depth += (*at == ')') - (*at == '(');
		if (depth)
			continue;
		if (at > text->start && at[-1] != ' ')
			return false;
		*image = (struct span){ at + 1, text->end - 1 };
		*text = span_trim((struct span){ text->start, at });
		return true;
	}
	return false;
}

static void drop_offset(struct span *symbol)
{
	const char *plus = memrchr(symbol->start, '+', span_length(*symbol));
	struct span offset = { plus, symbol->end };
	uint64_t number;
	if (plus && span_take(&offset, "+0x") && span_is_number(offset, 16, &number))
		symbol->end = plus;
}

struct span perf_without_trailers(struct span line)
{
	static const char *const trailers[] = { " ABI:", " insn: ", " ilen: " };
	for (size_t i = 0; i < G_N_ELEMENTS(trailers); i++)
		line.end = span_find(line, trailers[i]) ?: line.end;
	return line;
}

bool perf_parse_only_frame(struct span rest, struct perf_frame *frame)
{
	/* The address of the data, with its own symbol, may come first. */
	return perf_parse_frame(rest, frame) &&
	       perf_parse_frame((struct span){ find_address(rest) ?: rest.start, rest.end }, frame);
}

bool perf_parse_frame(struct span line, struct perf_frame *frame)
{
	struct span none = { line.end, line.end };
	*frame = (struct perf_frame){ .image = none, .source = none };
	if (!span_is_number(span_word(&line), 16, &frame->address))
		return false;
	if (take_image(&line, &frame->image) && span_equals(frame->image, "inlined")) {
		frame->inlined = true;
		frame->image = none;
	}
	span_take_last(&frame->image, " (deleted)");
	drop_offset(&line);
	frame->symbol = line;
	return true;
}

bool perf_parse_source(struct span line, struct perf_frame *frame)
{
	line = span_trim(line);
	bool inlined = span_take_last(&line, " (inlined)");
	const char *colon = memrchr(line.start, ':', span_length(line));
	uint64_t number;
	if (colon && span_is_number((struct span){ colon + 1, line.end }, 10, &number)) {
		if (number && number <= UINT32_MAX) {
			frame->source = (struct span){ line.start, colon };
			frame->line = number;
		}
	} else if (!span_take_last(&line, "]") && !span_starts(line, "??")) {
		return false;
	}
	frame->inlined |= inlined;
	return true;
}
