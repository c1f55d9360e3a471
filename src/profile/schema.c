#include "profile/schema.h"

#include <string.h>

/* clang-format off */
#define U32(row, member) { FIELD_U32, offsetof(struct row, member), 0 }
#define ENUM(row, member, count) { FIELD_ENUM, offsetof(struct row, member), count }
#define N64(row, member) { FIELD_64, offsetof(struct row, member), 0 }
#define REF(row, member, table) { FIELD_REFERENCE, offsetof(struct row, member), PROFILE_##table }
#define TEXT(row, member) { FIELD_TEXT, offsetof(struct row, member), 0 }
#define BYTES(row, member) { FIELD_BYTES, offsetof(struct row, member), 0 }

#define ROW(row, ...)								\
	.row_size = sizeof(struct row),						\
	.field_count = sizeof((struct field[]){ __VA_ARGS__ }) / sizeof(struct field),	\
	.fields = { __VA_ARGS__ }
#define WHOLE_KEY(row) .key_size = sizeof(struct row)
#define KEY_BEFORE(row, member) .key_size = offsetof(struct row, member)

/* A new field goes at the end of its row's list: older files then read it as zero or empty. */
const struct schema schemas[PROFILE_TABLE_COUNT] = {
	[PROFILE_RUNS] = { .changeable = true,
		ROW(run, TEXT(run, id), TEXT(run, engine), TEXT(run, command), TEXT(run, host),
		    N64(run, start_ns), N64(run, duration), N64(run, lost_samples),
		    N64(run, unsampled_ns), U32(run, exit_status), U32(run, flags),
		    U32(run, traits)) },
	[PROFILE_SETTINGS] = { .optional = true,
		ROW(setting, REF(setting, run, RUNS), TEXT(setting, name), TEXT(setting, value)) },
	[PROFILE_NOTES] = {
		ROW(note, REF(note, run, RUNS), TEXT(note, text)) },
	[PROFILE_METRICS] = { KEY_BEFORE(metric, unit),
		ROW(metric, TEXT(metric, name), TEXT(metric, unit),
		    ENUM(metric, rule, METRIC_RULE_COUNT), U32(metric, sampled)) },
	[PROFILE_LABELS] = { WHOLE_KEY(label),
		ROW(label, TEXT(label, name), TEXT(label, value), REF(label, next, LABELS)) },
	[PROFILE_PROCESSES] = { .changeable = true,
		ROW(process, REF(process, run, RUNS), U32(process, pid),
		    REF(process, parent, PROCESSES), TEXT(process, name), TEXT(process, command),
		    N64(process, start), N64(process, end), REF(process, labels, LABELS)) },
	[PROFILE_THREADS] = { .changeable = true,
		ROW(thread, REF(thread, process, PROCESSES), U32(thread, tid), TEXT(thread, name),
		    N64(thread, start), N64(thread, end)) },
	[PROFILE_IMAGES] = { WHOLE_KEY(image),
		ROW(image, TEXT(image, name), TEXT(image, path), TEXT(image, build_id),
		    N64(image, modified_ns), ENUM(image, kind, IMAGE_KIND_COUNT),
		    U32(image, machine)) },
	[PROFILE_SOURCES] = { WHOLE_KEY(source),
		ROW(source, TEXT(source, path)) },
	[PROFILE_FUNCTIONS] = { KEY_BEFORE(function, line),
		ROW(function, TEXT(function, name), REF(function, image, IMAGES),
		    REF(function, source, SOURCES), U32(function, line), U32(function, is_nameless),
		    N64(function, nameless_start), TEXT(function, linkage_name),
		    TEXT(function, aliases)) },
	[PROFILE_FRAMES] = { WHOLE_KEY(frame),
		ROW(frame, REF(frame, function, FUNCTIONS), REF(frame, source, SOURCES),
		    U32(frame, line), REF(frame, caller, FRAMES)) },
	[PROFILE_LOCATIONS] = { WHOLE_KEY(location), .changeable = true,
		ROW(location, REF(location, image, IMAGES), N64(location, address),
		    REF(location, frame, FRAMES)) },
	[PROFILE_STACKS] = { WHOLE_KEY(stack),
		ROW(stack, REF(stack, parent, STACKS), REF(stack, location, LOCATIONS)) },
	[PROFILE_ARCS] = {
		ROW(arc, REF(arc, caller, LOCATIONS), REF(arc, callee, LOCATIONS),
		    REF(arc, thread, THREADS), U32(arc, flags), N64(arc, time), N64(arc, calls)) },
	[PROFILE_ARC_COSTS] = {
		ROW(arc_cost, REF(arc_cost, arc, ARCS), REF(arc_cost, metric, METRICS),
		    N64(arc_cost, value)) },
	[PROFILE_JUMPS] = { .optional = true,
		ROW(jump, REF(jump, from, LOCATIONS), REF(jump, to, LOCATIONS),
		    REF(jump, thread, THREADS), U32(jump, conditional), N64(jump, time),
		    N64(jump, executed), N64(jump, taken)) },
	[PROFILE_MARKS] = { .optional = true,
		ROW(mark, REF(mark, process, PROCESSES), TEXT(mark, name), N64(mark, time)) },
	[PROFILE_POINTS] = { .optional = true,
		ROW(point, REF(point, process, PROCESSES), TEXT(point, series), N64(point, time),
		    N64(point, value)) },
	[PROFILE_CODE] = { .optional = true, KEY_BEFORE(code, bytes),
		ROW(code, REF(code, image, IMAGES), REF(code, function, FUNCTIONS),
		    N64(code, address), BYTES(code, bytes)) },
	[PROFILE_CONTEXT_COSTS] = { .optional = true,
		ROW(context_cost, REF(context_cost, stack, STACKS), REF(context_cost, thread, THREADS),
		    REF(context_cost, metric, METRICS), N64(context_cost, time),
		    N64(context_cost, value)) },
	[PROFILE_GAPS] = { .optional = true, .changeable = true,
		ROW(gap, REF(gap, run, RUNS), REF(gap, process, PROCESSES),
		    ENUM(gap, kind, GAP_KIND_COUNT), TEXT(gap, subject), TEXT(gap, reason),
		    N64(gap, start), N64(gap, end), N64(gap, size)) },
	[PROFILE_ZEROINGS] = {
		ROW(zeroing, REF(zeroing, process, PROCESSES), N64(zeroing, start),
		    N64(zeroing, end)) },
	[PROFILE_INTERPRETERS] = { .optional = true, WHOLE_KEY(interpreter),
		ROW(interpreter, REF(interpreter, image, IMAGES), N64(interpreter, start),
		    N64(interpreter, end)) },
	[PROFILE_SPANS] = { .optional = true,
		ROW(timed_span, REF(timed_span, thread, THREADS), TEXT(timed_span, name),
		    N64(timed_span, start_ns), N64(timed_span, duration_ns),
		    U32(timed_span, weight), U32(timed_span, flags)) },
	[PROFILE_SHARED_OBJECTS] = { .optional = true, WHOLE_KEY(shared_object),
		ROW(shared_object, ENUM(shared_object, kind, OBJECT_KIND_COUNT),
		    TEXT(shared_object, name), TEXT(shared_object, type), N64(shared_object, size),
		    REF(shared_object, image, IMAGES), REF(shared_object, stack, STACKS),
		    REF(shared_object, thread, THREADS)) },
	[PROFILE_CONTENTIONS] = { .optional = true,
		ROW(contention, REF(contention, first_object, SHARED_OBJECTS),
		    REF(contention, object, SHARED_OBJECTS), REF(contention, stack, STACKS),
		    REF(contention, thread, THREADS), U32(contention, flags), N64(contention, time),
		    N64(contention, offset), N64(contention, size), TEXT(contention, field),
		    N64(contention, accesses)) },
};
/* clang-format on */

int64_t field_number(const struct field *field, const void *row)
{
	if (field->type == FIELD_64) {
		int64_t wide;
		memcpy(&wide, field_in(field, row), sizeof(wide));
		return wide;
	}
	uint32_t narrow;
	memcpy(&narrow, field_in(field, row), sizeof(narrow));
	return narrow;
}

void field_set_number(const struct field *field, void *row, int64_t value)
{
	uint32_t narrow = value;
	if (field->type == FIELD_64)
		memcpy(field_in(field, row), &value, sizeof(value));
	else
		memcpy(field_in(field, row), &narrow, sizeof(narrow));
}

const void *field_pointer(const struct field *field, const void *row)
{
	const void *value;
	memcpy(&value, field_in(field, row), sizeof(value));
	return value;
}

void field_set_pointer(const struct field *field, void *row, const void *value)
{
	memcpy(field_in(field, row), &value, sizeof(value));
}
