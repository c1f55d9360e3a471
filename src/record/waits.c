#include "record/waits.h"

#include "profile/waits.h"

enum {
	WAIT,
	WALL,
	BLOCKED,
	RUNNABLE,
	LONGEST,
	CAUSED
};

static const struct metric metrics[] = {
	[WAIT] = { .name = "wait", .unit = "ns", .sampled = 1 },
	[WALL] = { .name = "wall", .unit = "ns", .sampled = 1 },
	[BLOCKED] = { .name = "blocked", .unit = "ns", .sampled = 1 },
	[RUNNABLE] = { .name = "runnable", .unit = "ns", .sampled = 1 },
	[LONGEST] = { .name = WAIT_LONGEST_METRIC, .unit = "ns", .rule = METRIC_MAXIMUM },
	[CAUSED] = { .name = WAIT_CAUSED_METRIC, .unit = "ns", .sampled = 1 },
};

void waits_add_metrics(struct recording *recording, bool with_causes)
{
	for (size_t i = 0; i <= (with_causes ? CAUSED : LONGEST); i++)
		recording_add_metric(recording, metrics[i]);
	recording->wall_metric = profile_find_metric(recording->profile, metrics[WALL].name);
}

static int64_t *own_values(const struct recording *recording, int64_t *values)
{
	return &values[recording->wall_metric - 1 - WALL];
}

void waits_add_sample(struct recording *recording, const struct sample *sample, struct wait wait)
{
	int64_t values[RECORDING_MAX_METRICS] = { 0 };
	int64_t *own = own_values(recording, values);
	own[WAIT] = own[WALL] = wait.blocked + wait.runnable;
	own[BLOCKED] = wait.blocked;
	own[RUNNABLE] = wait.runnable;
	own[LONGEST] = wait.length;
	recording_add_sample(recording, sample, values);
}

void waits_add_cause(struct recording *recording, const struct sample *sample, int64_t blocked)
{
	int64_t values[RECORDING_MAX_METRICS] = { 0 };
	own_values(recording, values)[CAUSED] = blocked;
	recording_add_sample(recording, sample, values);
}

uint32_t waits_location(struct recording *recording, const char *name)
{
	struct profile *profile = recording->profile;
	uint32_t image = profile_add_image(
		profile, (struct image){ .name = "[scheduler]", .kind = IMAGE_ANONYMOUS });
	uint32_t function =
		profile_add_function(profile, (struct function){ .name = name, .image = image });
	uint32_t frame = profile_add_frame(profile, (struct frame){ .function = function });
	return profile_add_location(profile, (struct location){ .image = image, .frame = frame });
}

uint32_t waits_push_cpu_frame(struct recording *recording, uint32_t stack)
{
	return profile_push(recording->profile, stack, waits_location(recording, WAIT_CPU_NAME));
}
