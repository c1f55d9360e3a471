#include "injected/translator/sharing_order.h"

#include "injected/shared/lock.h"
#include "injected/translator/memory.h"

#define SET_BITS 14
#define WAYS 4
#define WORD_COUNT (WAYS << SET_BITS)
/* The times of this many lanes lie together, so that few threads touch little memory. */
#define LANES_PER_ROW 4
#define TIMES_SIZE (sizeof(uint64_t) * WORD_COUNT * SHARING_MAX_LANES)
/* Makes the key of a barrier's finished round. No address has this bit. */
#define FINISHED_ROUND (UINT64_C(1) << 62)

struct word_set {
	uint64_t words[WAYS];
	uint32_t rounds[WAYS];
	uint8_t releasers[WAYS];
	bool has_ordered[WAYS];
	uint32_t next_victim;
	uint32_t lock;
};

static struct word_set *sets;
static uint64_t *times;

static uint32_t lanes_lock, barriers_lock;
static uint32_t lane_count;
static uint64_t lane_ends[SHARING_MAX_LANES]; /* 0 while a thread is in it */

void order_start(void)
{
	if (sets) {
		memory_unmap(sets, sizeof(*sets) << SET_BITS);
		memory_unmap(times, TIMES_SIZE);
	}
	sets = memory_map(sizeof(*sets) << SET_BITS);
	times = memory_map(TIMES_SIZE);
	lanes_lock = barriers_lock = UNLOCKED;
	lane_count = 0;
}

uint32_t order_lane_count(void)
{
	return __atomic_load_n(&lane_count, __ATOMIC_ACQUIRE);
}

static uint32_t find_ended_lane(const struct vector_clock *before)
{
	for (uint32_t lane = 0; lane < lane_count; lane++) {
		if (lane_ends[lane] && (!before || lane_ends[lane] <= before->times[lane]))
			return lane;
	}
	return NO_LANE;
}

uint32_t order_take_lane(struct vector_clock *clock, bool *is_exact)
{
	lock_take(&lanes_lock);
	uint32_t lane = find_ended_lane(clock);
	if (lane == NO_LANE && lane_count < SHARING_MAX_LANES) {
		lane = lane_count;
		lane_ends[lane] = 0;
		__atomic_store_n(&lane_count, lane + 1, __ATOMIC_RELEASE);
	}
	*is_exact = lane != NO_LANE;
	if (lane == NO_LANE)
		lane = find_ended_lane(NULL);
	if (lane != NO_LANE) {
		clock->times[lane] = lane_ends[lane];
		lane_ends[lane] = 0;
	}
	lock_release(&lanes_lock);
	return lane;
}

void order_leave_lane(uint32_t lane, uint64_t time)
{
	lock_take(&lanes_lock);
	lane_ends[lane] = time;
	lock_release(&lanes_lock);
}

static struct word_set *set_of(uint64_t word)
{
	return &sets[word * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SET_BITS)];
}

static uint64_t *time_of(const struct word_set *set, int way, uint32_t lane)
{
	size_t row = (size_t)(lane / LANES_PER_ROW) * WORD_COUNT + (set - sets) * WAYS + way;
	return &times[row * LANES_PER_ROW + lane % LANES_PER_ROW];
}

static int find_way(const struct word_set *set, uint64_t word)
{
	for (int way = 0; way < WAYS; way++) {
		if (__atomic_load_n(&set->words[way], __ATOMIC_RELAXED) == word)
			return way;
	}
	return -1;
}

/* With the set's lock. */
static int provide_way(struct word_set *set, uint64_t word)
{
	int way = find_way(set, word);
	if (way >= 0)
		return way;
	for (int tries = 0; tries <= WAYS && (way < 0 || set->has_ordered[way]); tries++)
		way = (int)(set->next_victim++ % WAYS);
	set->words[way] = word;
	set->rounds[way] = 0;
	set->has_ordered[way] = false;
	for (uint32_t lane = order_lane_count(); lane--;)
		*time_of(set, way, lane) = 0;
	return way;
}

void order_release(uint64_t word, const struct vector_clock *clock, uint32_t lane)
{
	struct word_set *set = set_of(word);
	lock_take(&set->lock);
	int way = provide_way(set, word);
	set->releasers[way] = lane;
	for (uint32_t each = order_lane_count(); each--;) {
		if (*time_of(set, way, each) < clock->times[each])
			*time_of(set, way, each) = clock->times[each];
	}
	lock_release(&set->lock);
}

uint32_t order_last_releaser(uint64_t word)
{
	const struct word_set *set = set_of(word);
	int way = find_way(set, word);
	return way < 0 ? NO_LANE : set->releasers[way];
}

static uint64_t gain_from(const struct word_set *set, int way, const struct vector_clock *clock,
			  uint32_t lane)
{
	uint64_t gain = 0;
	for (uint32_t each = order_lane_count(); way >= 0 && each--;) {
		uint64_t time = __atomic_load_n(time_of(set, way, each), __ATOMIC_RELAXED);
		if (each != lane && time > clock->times[each])
			gain += time - clock->times[each];
	}
	return gain;
}

bool order_acquire(uint64_t word, struct vector_clock *clock, uint32_t lane, uint64_t least)
{
	struct word_set *set = set_of(word);
	if (gain_from(set, find_way(set, word), clock, lane) < least)
		return false;
	lock_take(&set->lock);
	int way = find_way(set, word);
	for (uint32_t each = order_lane_count(); way >= 0 && each--;) {
		if (each != lane && clock->times[each] < *time_of(set, way, each))
			clock->times[each] = *time_of(set, way, each);
		set->has_ordered[way] = true;
	}
	lock_release(&set->lock);
	return way >= 0;
}

/* Ends the round if it is `ending`. Returns the one that was open. */
static uint32_t pass_round(uint64_t barrier, uint32_t ending)
{
	struct word_set *set = set_of(barrier);
	lock_take(&set->lock);
	int way = provide_way(set, barrier);
	uint32_t round = set->rounds[way];
	set->rounds[way] += round == ending;
	set->has_ordered[way] = true;
	lock_release(&set->lock);
	return round;
}

uint32_t order_reach_barrier(uint64_t barrier, const struct vector_clock *clock, uint32_t lane)
{
	lock_take(&barriers_lock);
	order_release(barrier, clock, lane);
	uint32_t round = pass_round(barrier, UINT32_MAX);
	lock_release(&barriers_lock);
	return round;
}

bool order_leave_barrier(uint64_t barrier, uint32_t round, struct vector_clock *clock,
			 uint32_t lane)
{
	lock_take(&barriers_lock);
	bool is_first = pass_round(barrier, round) == round;
	bool has_risen = order_acquire(barrier | (is_first ? 0 : FINISHED_ROUND), clock, lane, 1);
	if (is_first)
		order_release(barrier | FINISHED_ROUND, clock, lane);
	lock_release(&barriers_lock);
	return has_risen;
}
