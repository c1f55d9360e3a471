/* Reads folded stacks: one "root;...;leaf VALUE" a line. */
#include <math.h>

#include "formats/import.h"
#include "formats/importers.h"
#include "text/units.h"

#define DETECTION_LINES 8
#define MAX_VALUE_LENGTH 400 /* printf's %f of any double */
#define NOTABLE_ROUNDING 0.001

/* A frame of the previous line. Neighbours share most of their frames, which saves lookups. */
struct known_frame {
	struct span name;
	uint32_t stack;
};

static bool has_frames(struct span line)
{
	const char *separator = span_find(line, ";");
	return separator && separator + 1 < line.end && separator[1] != ' ';
}

/* A function's name may start with '#' too. */
static bool is_comment(struct span line)
{
	return span_starts(line, "#") &&
	       (!g_ascii_isdigit(line.end[-1]) || (span_starts(line, "# ") && !has_frames(line)));
}

/* NaN if `word` is no number. */
static double approximate_value(struct span word)
{
	uint64_t whole;
	if (span_is_number(word, 10, &whole))
		return (double)whole;
	if (span_length(word) > MAX_VALUE_LENGTH || !import_is_decimal(word))
		return NAN;
	char text[MAX_VALUE_LENGTH + 1];
	*(char *)mempcpy(text, word.start, span_length(word)) = 0;
	return g_ascii_strtod(text, NULL);
}

/* The value in units of 1 / `scale`, rounded. Whole numbers keep all their 63 bits. */
static bool parse_value(struct span word, int64_t scale, int64_t *value)
{
	struct span digits = word;
	bool negative = span_take(&digits, "-");
	uint64_t magnitude;
	if (span_number(&digits, 10, &magnitude)) {
		for (bool more = span_take(&digits, "."); more;)
			more = span_take(&digits, "0");
		if (span_empty(digits))
			return magnitude <= INT64_MAX &&
			       !__builtin_mul_overflow(magnitude, negative ? -scale : scale, value);
	}
	double scaled = round(approximate_value(word) * (double)scale);
	if (!(fabs(scaled) < 0x1p63))
		return false;
	*value = (int64_t)scaled;
	return true;
}

bool folded_detect(GBytes *content)
{
	struct span text = span_of_text(content);
	size_t lines = 0, with_values = 0;
	while (lines < DETECTION_LINES && !span_empty(text)) {
		struct span line = span_trim(span_split(&text, '\n'));
		if (span_empty(line) || is_comment(line))
			continue;
		if (!lines && memchr(line.start, 0, span_length(line)))
			return false;
		/* A line with frames and a bad value is claimed too, for the better message. */
		bool framed = has_frames(line);
		bool has_value = import_is_decimal(span_last_word(&line));
		if (framed && (!lines || has_value))
			return true;
		with_values += has_value && (lines || !span_empty(line));
		lines++;
	}
	return with_values * 2 > lines;
}

/*
 * Costs are whole numbers, so a file with fractions is read in millionths. It is always that unit,
 * so that such files can be merged and compared. Beside a total too large for it, fractions are
 * nothing.
 */
static int64_t choose_scale(struct import *import)
{
	double total = 0, lost = 0;
	bool has_fractions = false;
	for (struct span text = import->rest; !span_empty(text);) {
		struct span line = span_trim(span_split(&text, '\n'));
		if (span_empty(line) || is_comment(line))
			continue;
		double value = fabs(approximate_value(span_last_word(&line)));
		has_fractions |= value != floor(value);
		total += value * UNITS_MILLION;
		lost += fabs(value * UNITS_MILLION - round(value * UNITS_MILLION));
	}
	if (!has_fractions || !(total < 0x1p62))
		return 1;
	if (lost > total * NOTABLE_ROUNDING)
		profile_warn(import->profile,
			     "the values of %s are rounded to millionths, which moves %s of their "
			     "total; write them in a smaller unit",
			     import->name, units_share(lost / total).text);
	return UNITS_MILLION;
}

/* Returns 0 after failing. */
static uint32_t push_frame(struct import *import, uint32_t parent, struct span name)
{
	struct profile *profile = import->profile;
	if (!parent && span_equals(name, PROFILE_CUT_NAME))
		return profile_cut_root(profile, CUT_UNKNOWN);
	uint32_t image = 0;
	if (span_take_last(&name, "_[k]"))
		image = import_image(import, profile_string(profile, "[kernel]"), IMAGE_KERNEL);
	const char *text =
		import_text(import, span_empty(name) ? span_of(PROFILE_UNKNOWN_NAME) : name);
	if (!text)
		return 0;
	text = import_demangled(import, text);
	struct frame frame = { .function = import_function(import, text, image, 0) };
	struct location location = { .image = image, .frame = import_frame(import, frame) };
	return profile_push(profile, parent, import_location(import, location));
}

static bool is_known(const GArray *known, size_t depth, struct span name)
{
	if (depth >= known->len)
		return false;
	struct span old = g_array_index(known, struct known_frame, depth).name;
	return span_length(old) == span_length(name) &&
	       memcmp(old.start, name.start, span_length(name)) == 0;
}

/* Returns 0 after failing. */
static uint32_t read_stack(struct import *import, struct span frames, GArray *known)
{
	if (span_empty(frames))
		return import_unknown_stack(import);
	uint32_t stack = 0;
	for (size_t depth = 0; !span_empty(frames); depth++) {
		struct span name = span_trim(span_split(&frames, ';'));
		if (!is_known(known, depth, name)) {
			if (!import_check_depth(import, depth + 1))
				return 0;
			struct known_frame frame = { name, push_frame(import, stack, name) };
			if (!frame.stack)
				return 0;
			g_array_set_size(known, depth + 1);
			g_array_index(known, struct known_frame, depth) = frame;
		}
		stack = g_array_index(known, struct known_frame, depth).stack;
	}
	return stack;
}

static bool read_line(struct import *import, struct span line, int64_t scale, GArray *known)
{
	struct span word = span_last_word(&line);
	int64_t value;
	if (!parse_value(word, scale, &value))
		return import_expected(import, "a space and a number below 2^63 after the stack",
				       word);
	struct sample sample = { .stack = read_stack(import, line, known) };
	return sample.stack && import_sample(import, &sample, &value);
}

static bool ends_in_two_values(struct span line)
{
	span_last_word(&line);
	return import_is_decimal(span_last_word(&line)) && !span_empty(line);
}

struct profile *folded_import(GBytes *content, const char *name, GError **error)
{
	SCOPED(import) import = import_begin(content, name, "folded", error);
	int64_t scale = choose_scale(&import);
	struct metric samples = { .name = "samples", .unit = "samples", .sampled = 1 };
	struct metric weight = { .name = "weight", .unit = UNITS_MILLIONTHS };
	import_metric(&import, scale == 1 ? samples : weight);
	g_autoptr(GArray) known = g_array_new(false, false, sizeof(struct known_frame));
	size_t lines = 0, pairs = 0;
	for (struct span line; import_next_line(&import, &line);) {
		if (is_comment(span_trim(line)))
			continue;
		if (!read_line(&import, line, scale, known))
			return NULL;
		lines++;
		pairs += ends_in_two_values(line);
	}
	if (lines > 1 && pairs == lines)
		profile_warn(
			import.profile,
			"every line of %s ends in two numbers, and the first was taken for part "
			"of a name; to compare profiles, give each its own file and use tally diff",
			name);
	return import_finish(&import);
}
