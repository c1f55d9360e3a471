#include "injected/translator/random.h"

#include <sys/stat.h>
#include <sys/uio.h>

#include "injected/translator/recorder.h"
#include "injected/translator/thread.h"

#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)
#define DRAWS_PER_BLOCK (CHACHA20_BLOCK_WORDS / 2)
#define BLOCK_OF_FIRST_BYTES UINT64_MAX /* which no draw reaches */
#define RANDOM_DEVICE (1 << 8 | 8)
#define URANDOM_DEVICE (1 << 8 | 9)

/* Where threads take turns, the counter never goes back for any of them. */
static uint64_t last_stamp;

/* The output function of SplitMix64. */
static uint64_t scramble(uint64_t word)
{
	word = (word ^ word >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	word = (word ^ word >> 27) * UINT64_C(0x94d049bb133111eb);
	return word ^ word >> 31;
}

static uint64_t next_lineage(const struct random_stream *parent)
{
	return scramble(parent->lineage - (parent->children + 1) * GOLDEN_RATIO);
}

struct random_stream random_for_child(struct thread_state *parent)
{
	struct random_stream child = { .lineage = next_lineage(&parent->random),
				       .first_stamp = random_stamp(parent) };
	parent->random.children++;
	return child;
}

uint64_t random_for_exec(const struct thread_state *thread)
{
	/*
	 * The next program draws from the start of its stream, and must not repeat our keys. But a
	 * wrapper such as env, whose only draw is malloc's, should make no difference.
	 */
	const struct random_stream *own = &thread->random;
	bool is_wrapper = own->draws <= 1 && !own->children;
	return recorder.settings.has_seed && !is_wrapper ? next_lineage(own) : own->lineage;
}

void random_first_bytes(uint64_t lineage, uint8_t bytes[AT_RANDOM_SIZE])
{
	uint32_t block[CHACHA20_BLOCK_WORDS] = { 0x915ea73b, 0x6df628c4, 0x47d91f82, 0x19e57cb3 };
	if (recorder.settings.has_seed)
		chacha20_block(recorder.settings.seed_key, BLOCK_OF_FIRST_BYTES, lineage, block);
	memcpy(bytes, block, AT_RANDOM_SIZE);
}

uint64_t random_draw(struct thread_state *thread)
{
	struct random_stream *own = &thread->random;
	uint64_t index = own->draws++;
	if (!recorder.settings.has_seed)
		return scramble(own->lineage + own->draws * GOLDEN_RATIO);
	if (index % DRAWS_PER_BLOCK == 0)
		chacha20_block(recorder.settings.seed_key, index / DRAWS_PER_BLOCK, own->lineage,
			       own->block);
	const uint32_t *halves = &own->block[index % DRAWS_PER_BLOCK * 2];
	return (uint64_t)halves[1] << 32 | halves[0];
}

uint64_t random_stamp(struct thread_state *thread)
{
	uint64_t stamp = thread->random.first_stamp + thread->area->total +
			 (thread->other_area ? thread->other_area->total : 0);
	if (!recorder.settings.orders_threads)
		return stamp;
	if (stamp > last_stamp)
		return last_stamp = stamp;
	thread->random.first_stamp += ++last_stamp - stamp;
	return last_stamp;
}

static void fill(struct thread_state *thread, char *bytes, size_t size)
{
	for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
		uint64_t word = random_draw(thread);
		memcpy(bytes + at, &word, size - at < sizeof(word) ? size - at : sizeof(word));
	}
}

static bool is_random_device(long fd)
{
	struct stat status = { 0 };
	system_call(fstat, fd, &status);
	return S_ISCHR(status.st_mode) &&
	       (status.st_rdev == RANDOM_DEVICE || status.st_rdev == URANDOM_DEVICE);
}

void random_replace_bytes(struct thread_state *thread, long number, const long arguments[6],
			  long result)
{
	if (!recorder.settings.fixes_randomness || result <= 0)
		return;
	if (number == SYS_getrandom)
		fill(thread, (char *)arguments[0], result);
	if ((number == SYS_read || number == SYS_pread64) && is_random_device(arguments[0]))
		fill(thread, (char *)arguments[1], result);
	if ((number != SYS_readv && number != SYS_preadv && number != SYS_preadv2) ||
	    !is_random_device(arguments[0]))
		return;
	size_t left = result;
	for (const struct iovec *piece = (const struct iovec *)arguments[1]; left; piece++) {
		size_t size = piece->iov_len < left ? piece->iov_len : left;
		fill(thread, piece->iov_base, size);
		left -= size;
	}
}
