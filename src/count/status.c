#include "count/status.h"

#include "count/reading.h"
#include "text/text.h"
#include "text/units.h"

#define MAX_SHOWN_FRAMES 64

const char *status_function_of(struct known_log *log, uint32_t trace)
{
	struct profile *profile = log->recording->profile;
	uint32_t location = count_log_location(log, trace, 0);
	namer_wait_for_symbols(log->recording->namer);
	uint32_t function =
		profile_outermost_function(profile, profile_location(profile, location));
	return function ? profile_function(profile, function)->name : PROFILE_UNKNOWN_NAME;
}

static void add_frame(GString *text, struct known_log *log, uint32_t trace, int64_t cost)
{
	g_autofree char *name = text_printable(status_function_of(log, trace));
	g_string_append_printf(text, "\n    %18s  %s", units_count(cost).text, name);
}

static int64_t cost_so_far(const struct area *header, const struct frame_state *frame)
{
	return frame->arc & ARC_IS_BARE ? 0 : (int64_t)((uint64_t)header->total - frame->total);
}

/* Each call with what it has cost so far, from the innermost. */
static void add_backtrace(GString *text, struct known_log *log, const struct counted_thread *thread)
{
	struct area header = readings_header(&thread->area);
	g_autoptr(GArray) frames = readings_frames(&thread->area, &header);
	count_log_read(log);
	if (!frames->len)
		g_string_append(text, "\n    collection is off");
	for (size_t i = frames->len; i-- > 1;) {
		const struct frame_state *frame = &g_array_index(frames, struct frame_state, i);
		const struct known_counter *arc = count_log_counter_at(log, frame->arc);
		if (!arc || arc->kind != COUNTER_ARC)
			continue;
		if (frames->len - i > MAX_SHOWN_FRAMES) {
			g_string_append_printf(text, "\n    and %zu more", i);
			return;
		}
		add_frame(text, log, arc->target, cost_so_far(&header, frame));
		if (i == 1)
			add_frame(text, log, arc->trace, cost_so_far(&header, frame - 1));
	}
}

void status_describe(GString *text, struct counted_process *process, bool with_backtraces)
{
	const struct profile *profile = process->recording->profile;
	g_autofree char *command = text_printable(profile_process(profile, process->row)->command);
	g_string_append_printf(text, "%sprocess %d · counting is %s · %s instructions · %s",
			       text->len ? "\n" : "", process->pid,
			       process->is_counting ? "on" : "off",
			       units_count(counted_process_total(process)).text, command);
	for (size_t i = 0; i < process->threads->len; i++) {
		const struct counted_thread *thread =
			&g_array_index(process->threads, struct counted_thread, i);
		if (!thread->area.pool)
			continue;
		g_string_append_printf(text, "\n  thread %u · %s instructions since the last mark",
				       profile_thread(profile, thread->row)->tid,
				       units_count(counted_thread_total(process, thread)).text);
		if (with_backtraces)
			add_backtrace(text, process->log, thread);
	}
}

static void read_values(const struct known_log *log, const GArray *readings, uint32_t instructions,
			uint32_t events, int64_t *values)
{
	int64_t costs[COUNT_MAX_METRICS] = { readings_at(readings, instructions) };
	for (size_t slot = 0; slot < log->event_slots; slot++)
		costs[1 + slot] = readings_at(readings, events + slot * sizeof(int64_t));
	count_metrics_convert(log->settings, costs, values);
}

static uint32_t location_of_call(const struct known_log *log, const struct known_counter *call)
{
	return count_log_location(log, call->trace, call->executed - 1);
}

static bool is_same_call(const struct known_log *log, const struct known_counter *arc,
			 const struct known_counter *other)
{
	return location_of_call(log, other) == location_of_call(log, arc) &&
	       count_log_location(log, other->target, 0) == count_log_location(log, arc->target, 0);
}

/* Of the runs that a reading stands for, those that have passed through the call without a frame.
 */
static void add_inlined_calls(const struct known_log *log, const struct known_counter *arc,
			      const struct known_counter *counter, int64_t runs, int64_t *part)
{
	for (int i = 0; counter && i <= PATH_MAX_PIECES;
	     i++, counter = count_log_parent(log, counter)) {
		if (counter->kind != COUNTER_INLINED || !is_same_call(log, arc, counter))
			continue;
		cost_add(&part[0], runs);
		cost_add(&part[1], (int64_t)((uint64_t)runs * counter->callee_length));
	}
}

/* A call has counters in each trace and hot path that holds it. Adds up the part at `place`. */
static void sum_arc_part(struct known_log *log, const GArray *readings, uint32_t place,
			 int64_t part[1 + COUNT_MAX_METRICS])
{
	const struct known_counter *arc = count_log_counter_at(log, place);
	uint32_t size = arc_part_size(log->event_slots);
	uint32_t which = (place - arc->place) / size;
	for (size_t i = 0; i < readings->len; i++) {
		struct reading reading = g_array_index(readings, struct reading, i);
		const struct known_counter *counter = count_log_counter_at(log, reading.place);
		if (!counter)
			continue;
		uint32_t offset = reading.place - counter->place;
		bool is_arc = counter->kind == COUNTER_ARC;
		if (is_arc && offset / size == which && is_same_call(log, arc, counter))
			cost_add(&part[offset % size / sizeof(*part)], reading.value);
		if (!which &&
		    (!is_arc || (counter->flags & COUNTER_COUNTS_RUNS && !(offset % size))))
			add_inlined_calls(log, arc, counter, reading.value, part);
	}
}

GArray *status_calls(const struct counted_process *process, const struct counted_thread *thread,
		     size_t limit, int64_t totals[COUNT_MAX_METRICS])
{
	struct known_log *log = process->log;
	struct area header = readings_header(&thread->area);
	g_autoptr(GArray) frames = readings_frames(&thread->area, &header);
	g_autoptr(GArray) readings = counted_thread_readings(process, thread);
	count_log_read(log);
	read_values(log, readings, AREA_TOTAL_PLACE, offsetof(struct area, events), totals);
	GArray *calls = g_array_new(false, false, sizeof(struct status_call));
	for (size_t i = frames->len; i-- > 1 && calls->len < limit;) {
		uint32_t place = g_array_index(frames, struct frame_state, i).arc;
		const struct known_counter *arc = count_log_counter_at(log, place);
		if (!arc || arc->kind != COUNTER_ARC)
			continue;
		int64_t part[1 + COUNT_MAX_METRICS] = { 0 };
		sum_arc_part(log, readings, place, part);
		struct status_call call = { status_function_of(log, arc->target),
					    .calls = part[0] };
		count_metrics_convert(log->settings, part + 1, call.values);
		g_array_append_val(calls, call);
		if (i == 1)
			g_array_append_vals(calls,
					    &(struct status_call){ .function = status_function_of(
									   log, arc->trace) },
					    1);
	}
	return calls;
}
