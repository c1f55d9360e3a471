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

/* The places must not go down. */
static void append(GArray *readings, uint32_t place, int64_t value)
{
	if (readings->len && reading_at(readings, readings->len - 1)->place == place) {
		value = metric_combine(METRIC_SUM, value,
				       reading_at(readings, readings->len - 1)->value);
		g_array_set_size(readings, readings->len - 1);
	}
	if (value)
		g_array_append_vals(readings, &(struct reading){ place, value }, 1);
}

void readings_add(GArray **sum, const GArray *other, int sign)
{
	if (!other->len)
		return;
	g_autoptr(GArray) first = *sum;
	*sum = g_array_sized_new(false, false, sizeof(struct reading), MAX(first->len, other->len));
	for (size_t i = 0, j = 0; i < first->len || j < other->len;) {
		bool takes_first = j == other->len ||
				   (i < first->len &&
				    reading_at(first, i)->place <= reading_at(other, j)->place);
		const struct reading *next =
			takes_first ? reading_at(first, i++) : reading_at(other, j++);
		append(*sum, next->place,
		       (int64_t)((uint64_t)next->value * (uint64_t)(takes_first ? 1 : sign)));
	}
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

struct area readings_header(int fd)
{
	struct area header = { 0 };
	return pread(fd, &header, sizeof(header), 0) == sizeof(header) ? header
								       : (struct area){ 0 };
}

GArray *readings_frames(int fd, const struct area *header)
{
	uint64_t count =
		((uintptr_t)header->top - (uintptr_t)header->root + sizeof(struct frame_state)) /
		sizeof(struct frame_state);
	GArray *frames = g_array_new(false, false, sizeof(struct frame_state));
	g_array_set_size(frames, header->root && count <= AREA_MAX_FRAMES + 2 ? count : 0);
	ssize_t size =
		pread(fd, frames->data, frames->len * sizeof(struct frame_state), AREA_FRAMES);
	return g_array_set_size(frames, MAX(size, 0) / sizeof(struct frame_state));
}

static void read_counters(GArray *readings, int fd, off_t start, off_t end)
{
	int64_t words[WORDS_PER_READ];
	for (ssize_t size;
	     start < end &&
	     (size = pread(fd, words, MIN((off_t)sizeof(words), end - start), start)) > 0;
	     start += size) {
		for (size_t i = 0; i < size / sizeof(*words); i++) {
			if (words[i])
				append(readings, start + i * sizeof(*words), words[i]);
		}
	}
}

static void add_unbooked(GArray *unbooked, uint64_t place, int64_t total, int64_t since)
{
	cost_subtract(&total, since);
	if (total && place >= AREA_FIRST_COUNTER && place < AREA_FRAMES)
		g_array_append_vals(unbooked, &(struct reading){ place, total }, 1);
}

static void add_unbooked_events(GArray *unbooked, int fd, const struct area *header,
				const GArray *frames, unsigned event_slots)
{
	g_autofree struct frame_events *since = g_new0(struct frame_events, frames->len);
	if (pread(fd, since, frames->len * sizeof(*since), AREA_FRAME_EVENTS) < 0)
		return;
	for (size_t slot = 0; slot < event_slots; slot++) {
		add_unbooked(unbooked, header->context + (1 + slot) * sizeof(int64_t),
			     header->events[slot], header->context_events[slot]);
		for (size_t i = 0; i < frames->len; i++)
			add_unbooked(unbooked,
				     g_array_index(frames, struct frame_state, i).arc +
					     arc_part_size(slot),
				     header->events[slot], since[i].events[slot]);
	}
}

GArray *readings_of_area(int fd, unsigned event_slots)
{
	GArray *readings = readings_new();
	struct area header = readings_header(fd);
	g_autoptr(GArray) frames = readings_frames(fd, &header);
	g_autoptr(GArray) unbooked = readings_new();
	if (event_slots)
		add_unbooked_events(unbooked, fd, &header, frames, event_slots);
	append(readings, AREA_TOTAL_PLACE, header.total);
	for (size_t slot = 0; slot < event_slots; slot++)
		append(readings, offsetof(struct area, events) + slot * sizeof(int64_t),
		       header.events[slot]);
	/* A thread has touched only the pages of the code that it ran. */
	for (off_t start = AREA_FIRST_COUNTER, end;
	     (start = lseek(fd, start, SEEK_DATA)) >= 0 && start < AREA_FRAMES; start = end) {
		end = MIN(lseek(fd, start, SEEK_HOLE), AREA_FRAMES);
		read_counters(readings, fd, start, end);
	}

	add_unbooked(unbooked, header.context, header.total, header.context_since);
	for (size_t i = 0; i < frames->len; i++) {
		const struct frame_state *frame = &g_array_index(frames, struct frame_state, i);
		add_unbooked(unbooked, frame->arc + sizeof(int64_t), header.total, frame->total);
	}
	g_array_sort(unbooked, by_place);
	readings_add(&readings, unbooked, 1);
	return readings;
}
