#include "translator/chance.h"

#include <sys/stat.h>
#include <sys/uio.h>

#include "translator/recorder.h"
#include "translator/thread.h"

#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)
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

struct chance chance_for_child(struct thread_state *parent)
{
	struct chance *own = &parent->chance;
	return (struct chance){ scramble(own->lineage - ++own->children * GOLDEN_RATIO),
				.first_stamp = chance_stamp(parent) };
}

uint64_t chance_draw(struct thread_state *thread)
{
	return scramble(thread->chance.lineage + ++thread->chance.draws * GOLDEN_RATIO);
}

uint64_t chance_stamp(struct thread_state *thread)
{
	uint64_t stamp = thread->chance.first_stamp + thread->area->total +
			 (thread->other_area ? thread->other_area->total : 0);
	if (!recorder.settings.orders_threads)
		return stamp;
	if (stamp > last_stamp)
		return last_stamp = stamp;
	thread->chance.first_stamp += ++last_stamp - stamp;
	return last_stamp;
}

static void fill(struct thread_state *thread, char *bytes, size_t size)
{
	for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
		uint64_t word = chance_draw(thread);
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

void chance_replace_bytes(struct thread_state *thread, long number, const long arguments[6],
			  long result)
{
	if (!recorder.settings.fixes_chance || result <= 0)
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
