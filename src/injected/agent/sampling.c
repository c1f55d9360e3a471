#include "injected/agent/sampling.h"

#include "injected/agent/block_filter.h"

#define LN_2 0.6931471805599453

uint8_t block_filter[BLOCK_FILTER_SIZE];

/* SplitMix64. */
double sampling_draw(struct thread *thread)
{
	uint64_t bits = thread->random_state += UINT64_C(0x9e3779b97f4a7c15);
	bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
	return ((double)((bits ^ bits >> 31) >> 12) + 0.5) * 0x1p-52;
}

/* Loading libm into the program would change it, so these two are series, good to 1e-7. */
static double negative_logarithm(double fraction)
{
	int halvings = 0;
	for (; fraction < 0.5; halvings++)
		fraction *= 2;
	double ratio = (1 - fraction) / (1 + fraction);
	double sum = 0;
	for (int power = 15; power > 0; power -= 2)
		sum = sum * ratio * ratio + 1.0 / power;
	return halvings * LN_2 + 2 * ratio * sum;
}

/* 1 - exp(-x) */
static double chance_of_a_hit(double expected_hits)
{
	if (expected_hits > 20)
		return 1;
	double part = expected_hits / 1024;
	double chance = part * (1 - part / 2 * (1 - part / 3 * (1 - part / 4)));
	for (int i = 0; i < 10; i++)
		chance *= 2 - chance;
	return chance;
}

/* A block of no bytes has the chance of a block of one. */
static double chance_for(uint64_t size)
{
	return chance_of_a_hit((double)(size ?: 1) / (double)process.settings.sample_bytes);
}

static uint64_t draw_distance(struct thread *thread)
{
	if (!process.settings.sample_bytes)
		return 0;
	return 1 + (uint64_t)(negative_logarithm(sampling_draw(thread)) *
			      (double)process.settings.sample_bytes);
}

void sampling_start(struct thread *thread)
{
	thread->random_state = system_now() ^ (uint64_t)thread->tid << 40;
	local.bytes_to_skip = places.allocator_is_patched ? UINT64_MAX : draw_distance(thread);
	local.direct_bytes_to_skip = draw_distance(thread);
}

union agent_block sampling_pick(struct thread *thread, union agent_block block,
				uint64_t *bytes_to_skip)
{
	double count = 1 / chance_for(block.size);
	block.is_upper = sampling_draw(thread) < count - (double)(int64_t)count;
	*bytes_to_skip = draw_distance(thread);
	return block;
}

struct weight sampling_weigh(union agent_block block)
{
	double count = 1 / chance_for(block.size);
	return (struct weight){ (int64_t)(count * (double)block.size + 0.5),
				(int64_t)count + block.is_upper };
}
