/* Reads folded stacks: one "root;...;leaf VALUE" a line. */
#include "formats/import.h"
#include "formats/importers.h"

#define DETECTION_LINES 8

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

static bool parse_value(struct span word, int64_t *value)
{
	bool negative = span_take(&word, "-");
	uint64_t magnitude;
	if (!span_number(&word, 10, &magnitude) || magnitude > INT64_MAX)
		return false;
	if (span_take(&word, ".")) {
		while (span_take(&word, "0"))
			continue;
	}
	*value = negative ? -(int64_t)magnitude : (int64_t)magnitude;
	return span_empty(word);
}

bool folded_detect(GBytes *content)
{
	struct span text = span_of_text(content);
	for (int i = 0; i < DETECTION_LINES; i++) {
		struct span line = span_first_line(&text);
		if (memchr(line.start, 0, span_length(line)))
			return false;
		/* A line with frames and a bad value is claimed too, for the better message. */
		bool framed = has_frames(line);
		int64_t value;
		bool has_value = parse_value(span_last_word(&line), &value);
		if (i == 0 ? framed || (has_value && !span_empty(line)) : framed && has_value)
			return true;
	}
	return false;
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

static bool read_line(struct import *import, struct span line, GArray *known)
{
	struct span word = span_last_word(&line);
	int64_t value;
	if (!parse_value(word, &value))
		return import_expected(
			import, "a space and a whole number below 2^63 after the stack", word);
	struct sample sample = { .stack = read_stack(import, line, known) };
	return sample.stack && import_sample(import, &sample, &value);
}

static bool ends_in_two_values(struct span line)
{
	int64_t value;
	span_last_word(&line);
	return parse_value(span_last_word(&line), &value) && !span_empty(line);
}

struct profile *folded_import(GBytes *content, const char *name, GError **error)
{
	SCOPED(import) import = import_begin(content, name, "folded", error);
	import_metric(&import,
		      (struct metric){ .name = "samples", .unit = "samples", .sampled = 1 });
	g_autoptr(GArray) known = g_array_new(false, false, sizeof(struct known_frame));
	size_t lines = 0, pairs = 0;
	for (struct span line; import_next_line(&import, &line);) {
		if (is_comment(span_trim(line)))
			continue;
		if (!read_line(&import, line, known))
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
