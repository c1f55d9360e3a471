#include "recording/steps.h"

#include <inttypes.h>

/* The limit is a second, and grows with a run's age from 100 seconds on. */
#define USUAL_LIMIT NS_PER_SECOND
#define HIGHEST_LIMIT (10 * NS_PER_SECOND)
#define STEPS_PER_AGE 100
#define STATED_UNIT_MS 50
/* Steps that are not cheap get this much CPU time, and a part of the program's. */
#define CHEAP_STEP (10 * NS_PER_MS)
#define FREE_CPU_TIME (250 * NS_PER_MS)
#define PROGRAM_CPU_DIVISOR 10

/* What steps may cost. */
struct budget {
	int64_t cpu_divisor; /* they get this part of one CPU */
	int64_t free_bytes;
	int64_t bytes_per_second; /* once those are used up */
};

static const struct budget within_limit = { .cpu_divisor = 100,
					    .free_bytes = 2000000,
					    .bytes_per_second = 4000 };
static const struct budget beyond_limit = { .cpu_divisor = 5,
					    .free_bytes = 16000000,
					    .bytes_per_second = 50000 };

static int64_t pause_for(const struct steps *steps, const struct budget *budget)
{
	int64_t charged = steps->total_bytes > budget->free_bytes ? steps->bytes : 0;
	return MAX(steps->cpu_time * budget->cpu_divisor,
		   charged * (NS_PER_SECOND / budget->bytes_per_second));
}

int64_t steps_pause(const struct steps *steps)
{
	/* The start-up runs much code once, so a young run's cost says little about the next. */
	int64_t limit = steps->last < USUAL_LIMIT
				? steps->last
				: CLAMP(steps->last / STEPS_PER_AGE, USUAL_LIMIT, HIGHEST_LIMIT);
	int64_t wanted = MIN(pause_for(steps, &within_limit), limit);
	int64_t needed = pause_for(steps, &beyond_limit);
	return MAX(MAX(wanted, needed), STEPS_SHORTEST);
}

bool steps_outweigh_program(const struct steps *steps, int64_t now, int64_t programs_cpu_time)
{
	return steps->cpu_time > CHEAP_STEP && now - steps->last < HIGHEST_LIMIT &&
	       steps->costly_time > FREE_CPU_TIME + programs_cpu_time / PROGRAM_CPU_DIVISOR;
}

static void state_length(struct steps *steps, struct recording *recording, int64_t length)
{
	int64_t ms = (length / NS_PER_MS / STATED_UNIT_MS + 1) * STATED_UNIT_MS;
	if (ms <= steps->stated_ms)
		return;
	steps->stated_ms = ms;
	g_autofree char *text = g_strdup_printf("%" PRId64, ms);
	recording_set(recording, STEP_SETTING, text);
}

void steps_end(struct steps *steps, struct recording *recording)
{
	if (steps->last)
		state_length(steps, recording, clock_now() - recording->start - steps->last);
}

void steps_take_if_due(struct steps *steps, struct recording *recording,
		       int64_t (*take)(void *context), void *context)
{
	int64_t now = clock_now() - recording->start;
	int64_t length = now - steps->last;
	if (length < steps_pause(steps))
		return;
	/* A recorder that was kept from running makes a step longer than it planned. */
	state_length(steps, recording, length);
	int64_t cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID);
	steps->bytes = take(context);
	steps->cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_time;
	steps->costly_time += steps->cpu_time > CHEAP_STEP ? steps->cpu_time : 0;
	steps->total_bytes += steps->bytes;
	steps->last = now;
	/* The run may end before the next one. */
	state_length(steps, recording, steps_pause(steps));
}
