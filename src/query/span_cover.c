#include "query/span_cover.h"

#include "profile/bisect.h"

/* From `time` up to the next step of its track, a moment counts `count` times. */
struct step {
	int64_t time;
	int64_t count;
	uint64_t time_before; /* counted up to here; only differences matter, so it may wrap */
};

struct track {
	uint32_t run;
	uint32_t tid;
	/* not in the key */
	struct step *steps;
	size_t step_count;
	int64_t open_end; /* that of its last unfinished span, or 0 */
};

struct span_cover {
	struct table *tracks;
	uint32_t *thread_tracks;
	struct step *steps;
};

static struct track key_of(const struct profile *profile, uint32_t id)
{
	const struct thread *thread = profile_thread(profile, id);
	return (struct track){ .run = profile_process(profile, thread->process)->run,
			       .tid = thread->tid };
}

static int compare_steps(const void *left, const void *right)
{
	const struct step *a = left, *b = right;
	return (a->time > b->time) - (a->time < b->time);
}

/* The spans that hold a moment. */
struct holders {
	int64_t count;
	int64_t unsampled;
	int64_t weights;
};

/* A span of weight 1 was sure to be recorded, so its time stands for no other. */
static int64_t count_of(struct holders holders, enum span_counting counting)
{
	if (!holders.count || counting == SPANS_COUNT_EACH)
		return holders.weights;
	return counting == SPANS_COUNT_ONCE || holders.unsampled ? 1
								 : holders.weights / holders.count;
}

/* Until now, each step held the change that one end of one span makes. */
static void add_up_steps(struct track *track, enum span_counting counting)
{
	qsort(track->steps, track->step_count, sizeof(struct step), compare_steps);
	struct step last = { 0 };
	struct holders holders = { 0 };
	size_t kept = 0;
	for (size_t i = 0; i < track->step_count; i++) {
		int64_t time = track->steps[i].time;
		int64_t change = track->steps[i].count, direction = change > 0 ? 1 : -1;
		holders.count += direction;
		holders.unsampled += change == direction ? direction : 0;
		holders.weights += change;
		if (i + 1 < track->step_count && track->steps[i + 1].time == time)
			continue;
		int64_t count = count_of(holders, counting);
		if (count == last.count)
			continue;
		last.time_before += (uint64_t)(time - last.time) * (uint64_t)last.count;
		last.time = time;
		last.count = count;
		track->steps[kept++] = last;
	}
	track->step_count = kept;
}

/* Gives each track its room among the steps. */
static void lay_out_tracks(struct span_cover *cover, const struct profile *profile,
			   const GArray *ids)
{
	for (size_t i = 0; i < ids->len; i++) {
		uint32_t id = g_array_index(ids, uint32_t, i);
		struct track key = key_of(profile, profile_timed_span(profile, id)->thread);
		struct track *track = table_row(cover->tracks, table_intern(cover->tracks, &key));
		track->step_count += 2;
	}
	size_t used = 0;
	table_for_each(id, cover->tracks) {
		struct track *track = table_row(cover->tracks, id);
		track->steps = cover->steps + used;
		used += track->step_count;
		track->step_count = 0;
	}
	/* This also completes the index, so that scans in several threads only read it. */
	for (uint32_t id = 0; id < profile_count(profile, PROFILE_THREADS); id++) {
		struct track key = key_of(profile, id);
		cover->thread_tracks[id] = table_find(cover->tracks, &key);
	}
}

struct span_cover *span_cover_new(const struct profile *profile, const GArray *ids,
				  enum span_counting counting)
{
	struct span_cover *cover = g_new(struct span_cover, 1);
	cover->tracks = g_new(struct table, 1);
	table_init(cover->tracks, sizeof(struct track), offsetof(struct track, steps));
	cover->thread_tracks = g_new(uint32_t, profile_count(profile, PROFILE_THREADS));
	cover->steps = g_new(struct step, 2 * (size_t)ids->len);
	lay_out_tracks(cover, profile, ids);
	for (size_t i = 0; i < ids->len; i++) {
		const struct timed_span *span =
			profile_timed_span(profile, g_array_index(ids, uint32_t, i));
		struct track *track = table_row(cover->tracks, cover->thread_tracks[span->thread]);
		track->steps[track->step_count++] =
			(struct step){ .time = span->start_ns, .count = span->weight };
		track->steps[track->step_count++] =
			(struct step){ .time = span->start_ns + span->duration_ns,
				       .count = -(int64_t)span->weight };
		if (span->flags & SPAN_UNFINISHED)
			track->open_end = MAX(track->open_end, span->start_ns + span->duration_ns);
	}
	table_for_each(id, cover->tracks)
		add_up_steps(table_row(cover->tracks, id), counting);
	return cover;
}

void span_cover_free(struct span_cover *cover)
{
	table_deinit(cover->tracks);
	g_free(cover->tracks);
	g_free(cover->thread_tracks);
	g_free(cover->steps);
	g_free(cover);
}

uint32_t span_cover_track(const struct span_cover *cover, uint32_t thread)
{
	return cover->thread_tracks[thread];
}

uint32_t span_cover_find_track(const struct span_cover *cover, uint32_t run, uint32_t tid)
{
	return table_find(cover->tracks, &(struct track){ .run = run, .tid = tid });
}

/* The last step that is not after `time`. */
static struct step step_at(const struct span_cover *cover, uint32_t id, int64_t time)
{
	const struct track *track = table_row(cover->tracks, id);
	size_t passed = BISECT(i, track->step_count, track->steps[i].time <= time);
	return passed ? track->steps[passed - 1] : (struct step){ .time = time };
}

int64_t span_cover_count_at(const struct span_cover *cover, uint32_t track, int64_t time)
{
	return step_at(cover, track, time).count;
}

static uint64_t time_before(const struct span_cover *cover, uint32_t track, int64_t time)
{
	struct step step = step_at(cover, track, time);
	return step.time_before + ((uint64_t)time - (uint64_t)step.time) * (uint64_t)step.count;
}

int64_t span_cover_time(const struct span_cover *cover, uint32_t track, int64_t start, int64_t end)
{
	return (int64_t)(time_before(cover, track, end) - time_before(cover, track, start));
}

int64_t span_cover_last_moment(const struct span_cover *cover, uint32_t track, int64_t time)
{
	struct step step = step_at(cover, track, time);
	return step.count ? time : step.time;
}

bool span_cover_is_open_at(const struct span_cover *cover, uint32_t track, int64_t time)
{
	return time && ((const struct track *)table_row(cover->tracks, track))->open_end == time;
}
