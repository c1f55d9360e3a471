#include "count/reading.h"

#include <unistd.h>

#include "profile/profile.h"

#define WORDS_PER_READ 8192

static struct reading *reading_at(const GArray *readings, size_t index)
{
	return &g_array_index(readings, struct reading, index);
}

GArray *readings_new(void)
{
	return g_array_new(false, false, sizeof(struct reading));
}

/* Stores a reading after the first `count`, whose places are no higher. Returns the new count. */
static inline size_t put(struct reading *readings, size_t count, uint32_t place, int64_t value)
{
	if (count && readings[count - 1].place == place)
		cost_add(&value, readings[--count].value);
	readings[count].place = place;
	readings[count].value = value;
	return count + (value != 0);
}

static void append(GArray *readings, uint32_t place, int64_t value)
{
	if (value)
		g_array_append_vals(readings, &(struct reading){ place, value }, 1);
}

static int64_t times_sign(int64_t value, int sign)
{
	return (int64_t)((uint64_t)value * (uint64_t)sign);
}

/* Adds what has a place in `sum` already, and returns the rest. */
static GArray *add_to_known_places(GArray *sum, const GArray *other, int sign)
{
	GArray *rest = g_array_set_size(readings_new(), other->len);
	size_t count = 0, rest_count = 0, i = 0;
	for (size_t j = 0; j < other->len; j++) {
		uint32_t place = reading_at(other, j)->place;
		int64_t value = times_sign(reading_at(other, j)->value, sign);
		while (i < sum->len && reading_at(sum, i)->place <= place)
			*reading_at(sum, count++) = *reading_at(sum, i++);
		if (count && reading_at(sum, count - 1)->place == place)
			count = put(reading_at(sum, 0), count, place, value);
		else
			rest_count = put(reading_at(rest, 0), rest_count, place, value);
	}
	if (count < i)
		g_array_remove_range(sum, count, i - count);
	return g_array_set_size(rest, rest_count);
}

/* There can be millions, and fresh pages cost more than the adding, so it is done in place. */
void readings_add(GArray **sum, const GArray *other, int sign)
{
	if (!other->len)
		return;
	GArray *rest = add_to_known_places(*sum, other, sign);
	GArray *longer = rest->len > (*sum)->len ? rest : *sum;
	g_autoptr(GArray) shorter = longer == rest ? *sum : rest;
	size_t i = longer->len;
	*sum = g_array_set_size(longer, longer->len + shorter->len);
	for (size_t j = shorter->len; j--;) {
		for (; i && reading_at(longer, i - 1)->place > reading_at(shorter, j)->place; i--)
			*reading_at(longer, i + j) = *reading_at(longer, i - 1);
		*reading_at(longer, i + j) = *reading_at(shorter, j);
	}
}

void readings_negate(GArray *readings)
{
	for (size_t i = 0; i < readings->len; i++)
		reading_at(readings, i)->value = times_sign(reading_at(readings, i)->value, -1);
}

int64_t readings_total(const GArray *readings)
{
	return readings->len && reading_at(readings, 0)->place == AREA_TOTAL_PLACE
		       ? reading_at(readings, 0)->value
		       : 0;
}

static int by_place(const void *left, const void *right)
{
	uint32_t a = ((const struct reading *)left)->place;
	uint32_t b = ((const struct reading *)right)->place;
	return (a > b) - (a < b);
}

int64_t readings_at(const GArray *readings, uint32_t place)
{
	guint index;
	return g_array_binary_search((GArray *)readings, &(struct reading){ .place = place },
				     by_place, &index)
		       ? reading_at(readings, index)->value
		       : 0;
}

struct area readings_header(const struct pool_part *area)
{
	struct area header = { 0 };
	return pool_part_read(area, &header, sizeof(header), 0) == sizeof(header)
		       ? header
		       : (struct area){ 0 };
}

GArray *readings_frames(const struct pool_part *area, const struct area *header)
{
	uint64_t count =
		((uintptr_t)header->top - (uintptr_t)header->root + sizeof(struct frame_state)) /
		sizeof(struct frame_state);
	GArray *frames = g_array_new(false, false, sizeof(struct frame_state));
	g_array_set_size(
		frames,
		header->root && !header->hides_frames && count <= AREA_MAX_FRAMES + 2 ? count : 0);
	ssize_t size = pool_part_read(area, frames->data, frames->len * sizeof(struct frame_state),
				      AREA_FRAMES);
	return g_array_set_size(frames, MAX(size, 0) / sizeof(struct frame_state));
}

static void read_counters(GArray *readings, const struct pool_part *area, off_t start, off_t end)
{
	int64_t words[WORDS_PER_READ];
	for (ssize_t size;
	     start < end &&
	     (size = pool_part_read(area, words, MIN((off_t)sizeof(words), end - start), start)) >
		     0;
	     start += size) {
		size_t count = readings->len;
		g_array_set_size(readings, count + size / sizeof(*words));
		for (size_t i = 0; i < size / sizeof(*words); i++) {
			*reading_at(readings, count) =
				(struct reading){ start + i * sizeof(*words), words[i] };
			count += words[i] != 0;
		}
		g_array_set_size(readings, count);
	}
}

/* What a thread has under way, and has not yet added to its counters. */
struct open_costs {
	struct area header;
	GArray *frames;
	struct frame_events *events; /* of each frame, if there are any */
};

static void open_costs_deinit(struct open_costs *open)
{
	g_array_unref(open->frames);
	g_free(open->events);
}

static struct open_costs read_open_costs(const struct pool_part *area, unsigned event_slots)
{
	struct open_costs open = { .header = readings_header(area) };
	open.frames = readings_frames(area, &open.header);
	if (event_slots) {
		open.events = g_new0(struct frame_events, open.frames->len);
		if (pool_part_read(area, open.events, open.frames->len * sizeof(*open.events),
				   AREA_FRAME_EVENTS) < 0)
			g_array_set_size(open.frames, 0);
	}
	return open;
}

static const struct frame_state *frame_at(const struct open_costs *open, size_t index)
{
	return &g_array_index(open->frames, struct frame_state, index);
}

/* How many frames, from the outermost, were open all the time between two looks. */
static size_t count_lasting(const struct open_costs *before, const struct open_costs *after)
{
	size_t count = 0;
	while (count < MIN(before->frames->len, after->frames->len) &&
	       frame_at(before, count)->arc == frame_at(after, count)->arc &&
	       frame_at(before, count)->total == frame_at(after, count)->total &&
	       frame_at(before, count)->total <= before->header.total)
		count++;
	return count;
}

static bool is_counter(uint64_t place)
{
	return place >= AREA_FIRST_COUNTER && place < AREA_FRAMES;
}

static void add_difference(GArray *changes, uint64_t place, int64_t total, int64_t since)
{
	cost_subtract(&total, since);
	if (total && is_counter(place))
		g_array_append_vals(changes, &(struct reading){ place, total }, 1);
}

/* A cost is a word of instructions at `place`, and then one for each slot of events. */
static void add_uncharged(GArray *changes, uint64_t place, const struct area *header,
			  int64_t total_since, const int64_t *events_since, unsigned event_slots)
{
	add_difference(changes, place, header->total, total_since);
	for (size_t slot = 0; slot < event_slots; slot++)
		add_difference(changes, place + (1 + slot) * sizeof(int64_t), header->events[slot],
			       events_since[slot]);
}

static void read_cost_again(GArray *changes, const GArray *readings, const struct pool_part *area,
			    uint64_t place, unsigned event_slots)
{
	int64_t words[1 + EVENT_COUNT];
	ssize_t size = is_counter(place)
			       ? pool_part_read(area, words, (1 + event_slots) * sizeof(*words),
						(off_t)place)
			       : 0;
	for (size_t i = 0; i < MAX(size, 0) / sizeof(*words); i++, place += sizeof(*words))
		add_difference(changes, place, words[i], readings_at(readings, place));
}

/*
 * A call that returned while the counters were read may or may not be in them, with a cost that can
 * be most of the run's. Its counter certainly has it now, so that is read again. So for a context.
 */
static void add_open_costs(GArray **readings, const struct pool_part *area,
			   const struct open_costs *before, unsigned event_slots)
{
	SCOPED(open_costs) after = read_open_costs(area, 0);
	const struct area *header = &before->header;
	g_autoptr(GArray) changes = readings_new();
	g_autoptr(GHashTable) read_again = g_hash_table_new(NULL, NULL);
	size_t lasting = count_lasting(before, &after);
	for (size_t i = 0; i < before->frames->len; i++) {
		uint64_t place = frame_at(before, i)->arc + offsetof(struct arc_part, cost);
		if (frame_at(before, i)->arc & ARC_IS_BARE)
			continue;
		if (i < lasting)
			add_uncharged(changes, place, header, frame_at(before, i)->total,
				      event_slots ? before->events[i].events : NULL, event_slots);
		else if (g_hash_table_add(read_again, GSIZE_TO_POINTER(place)))
			read_cost_again(changes, *readings, area, place, event_slots);
	}
	if (header->context == after.header.context &&
	    header->context_since == after.header.context_since)
		add_uncharged(changes, header->context, header, header->context_since,
			      header->context_events, event_slots);
	else
		read_cost_again(changes, *readings, area, header->context, event_slots);
	g_array_sort(changes, by_place);
	readings_add(readings, changes, 1);
}

GArray *readings_of_area(const struct pool_part *area, unsigned event_slots)
{
	GArray *readings = readings_new();
	SCOPED(open_costs) open = read_open_costs(area, event_slots);
	append(readings, AREA_TOTAL_PLACE, open.header.total);
	for (size_t slot = 0; slot < event_slots; slot++)
		append(readings, offsetof(struct area, events) + slot * sizeof(int64_t),
		       open.header.events[slot]);
	/* A thread has touched only the pages of the code that it ran. */
	for (off_t start = AREA_FIRST_COUNTER, end;
	     (start = (off_t)pool_part_seek(area, start, SEEK_DATA)) < AREA_BARE_COUNTERS;
	     start = end) {
		end = MIN((off_t)pool_part_seek(area, start, SEEK_HOLE), AREA_BARE_COUNTERS);
		read_counters(readings, area, start, end);
	}
	add_open_costs(&readings, area, &open, event_slots);
	return readings;
}
