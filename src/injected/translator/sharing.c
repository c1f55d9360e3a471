#include "injected/translator/sharing.h"

#include <sched.h>
#include <sys/mman.h>

#include "injected/translator/frames.h"
#include "injected/translator/recorder.h"

#define WORDS_OF(type) (sizeof(type) / sizeof(uint64_t))
/* A word that is set within this many accesses after a test of it is taken, like a job. */
#define TAKING_SPAN 64
/* A site that reports this often in one segment is in a loop, however long that is. */
#define LOOP_REPORTS 256
/* It then adds to its sums by itself for this many accesses. It must come back to see a switch. */
#define LOOP_SPAN (1 << 16)
/* After so many sums have lost their place, only those of lines that are used often are kept. */
#define MAX_EVICTIONS (1 << 17)
#define FREQUENT_ACCESSES 64
#define SKIPS_PER_SUM 61
#define TOLD_CALLERS 16
#define USUAL_STACK_SIZE (8 << 20)

_Static_assert(SHARING_TABLE_SIZE <= UINT16_MAX + 1, "a place fits the list of those in use");

static uint64_t ask(const struct sharing *sharing, enum sharing_request request,
		    struct link_place *place)
{
	return recorder_ask(COUNT_SHARING, sharing->number * SHARING_REQUESTS + request, NULL,
			    place);
}

/* Where the content goes. The recorder sees it after send(). */
static uint64_t *begin_record(struct sharing *sharing, enum sharing_record type, size_t words)
{
	struct sharing_memory *memory = sharing->memory;
	if (unlikely(memory->outbox_used + 1 + words > SHARING_OUTBOX_WORDS)) {
		if (sharing->number)
			ask(sharing, SHARING_FLUSH, NULL);
		memory->outbox_used = 0;
	}
	memory->outbox[memory->outbox_used] = type;
	return &memory->outbox[memory->outbox_used + 1];
}

static void send(struct sharing_memory *memory, size_t words)
{
	__atomic_store_n(&memory->outbox_used, memory->outbox_used + 1 + words, __ATOMIC_RELEASE);
}

static uint64_t *busy_time_of(struct sharing *sharing, uint32_t site)
{
	return &sharing->sites_busy_until[sharing_site_index(site)];
}

static uint16_t *reports_of(struct sharing *sharing, uint32_t site)
{
	return &sharing->sites_reports[sharing_site_index(site)];
}

static void send_sum(struct sharing *sharing, struct access_sum *sum)
{
	struct sharing_memory *memory = sharing->memory;
	uint64_t *content = begin_record(sharing, SHARING_SUM, WORDS_OF(*sum) + 1);
	*(struct access_sum *)content = *sum;
	content[WORDS_OF(*sum)] = memory->blocks[sum - memory->table];
	sum->site = 0;
	send(memory, WORDS_OF(*sum) + 1);
}

static bool is_new(struct sharing *sharing, uint64_t hash)
{
	uint64_t *told = &sharing->told[hash / 2 % TOLD_THINGS];
	bool was_told = *told == hash;
	*told = hash;
	return !was_told;
}

static void tell_frames(struct sharing *sharing)
{
	uint64_t callers[TOLD_CALLERS], sps[TOLD_CALLERS] = { 0 };
	frames_list_callers(sharing->thread, callers, sps, TOLD_CALLERS);
	for (size_t i = 0; i + 1 < TOLD_CALLERS && sps[i + 1]; i++) {
		struct open_frame frame = { .returns_to = callers[i],
					    .sp = sps[i] + sizeof(uint64_t),
					    .cfa = sps[i + 1] + sizeof(uint64_t) };
		if (!is_new(sharing, frame.returns_to * 2 + frame.sp * 31))
			continue;
		*(struct open_frame *)begin_record(sharing, SHARING_FRAME, WORDS_OF(frame)) = frame;
		send(sharing->memory, WORDS_OF(frame));
	}
}

void sharing_cut(struct sharing *sharing)
{
	for (struct recent_test *test = sharing->tests; test < sharing->tests + RECENT_TESTS;
	     test++)
		test->sum = NULL;
	for (size_t i = 0; i < sharing->used_count; i++) {
		struct access_sum *sum = &sharing->memory->table[sharing->used[i]];
		if (*busy_time_of(sharing, sum->site) < sum->busy_until)
			*busy_time_of(sharing, sum->site) = sum->busy_until;
		*reports_of(sharing, sum->site) = 0;
		sharing->sites_loop_until[sharing_site_index(sum->site)] = 0;
		send_sum(sharing, sum);
	}
	sharing->used_count = 0;
	if (sharing->thread)
		tell_frames(sharing);

	struct segment_description *segment = &sharing->segment;
	segment->lane_count = order_lane_count();
	size_t words = WORDS_OF(*segment) + segment->lane_count;
	uint64_t *content = begin_record(sharing, SHARING_SEGMENT, words);
	*(struct segment_description *)content = *segment;
	for (size_t lane = 0; lane < segment->lane_count; lane++)
		content[WORDS_OF(*segment) + lane] = sharing->clock.times[lane];
	send(sharing->memory, words);
}

static bool is_counted(const struct thread_state *thread)
{
	return thread->is_collecting && !recorder.log->is_stopped;
}

static inline bool has_switched(const struct thread_state *thread)
{
	const struct segment_description *segment = &thread->sharing->segment;
	return segment->is_counted != is_counted(thread) ||
	       segment->zero_count != recorder.log->zero_count;
}

void sharing_resume(struct thread_state *thread)
{
	if (likely(!has_switched(thread)))
		return;
	thread->sharing->segment.is_counted = is_counted(thread);
	thread->sharing->segment.zero_count = recorder.log->zero_count;
	sharing_cut(thread->sharing);
}

void sharing_release(struct sharing *sharing, uint64_t word, uint64_t now)
{
	if (!sharing->has_company)
		return;
	sharing->clock.times[sharing->segment.lane] = now;
	order_release(word, &sharing->clock, sharing->segment.lane);
	sharing_cut(sharing);
}

void sharing_acquire(struct sharing *sharing, uint64_t word)
{
	if (sharing->has_company && order_acquire(word, &sharing->clock, sharing->segment.lane, 1))
		sharing_cut(sharing);
}

static void test_word(struct sharing *sharing, uint64_t word, uint64_t now)
{
	uint32_t releaser = order_last_releaser(word);
	if (releaser == NO_LANE)
		return;
	if (releaser != sharing->segment.lane)
		sharing->last_met_other = now;
	if (!order_acquire(word, &sharing->clock, sharing->segment.lane, SHARING_BUSY_SPAN))
		return;
	sharing->last_acquired = now;
	sharing_cut(sharing);
}

/* Translated code does not report a test that it repeats, so a wait's end shows only afterwards. */
static void repeat_tests(struct sharing *sharing, uint64_t now)
{
	for (struct recent_test *test = sharing->tests; test < sharing->tests + RECENT_TESTS;
	     test++) {
		if (test->sum)
			test->busy_until = test->sum->busy_until;
		if (test->busy_until > now + SHARING_BUSY_SPAN - TAKING_SPAN && test->only_tests)
			test_word(sharing, test->address, now);
	}
}

static bool takes_word(const struct sharing *sharing, uint64_t word, uint64_t now)
{
	bool was_tested = false;
	for (const struct recent_test *test = sharing->tests; test < sharing->tests + RECENT_TESTS;
	     test++) {
		if (test->busy_until <= now + SHARING_BUSY_SPAN - TAKING_SPAN)
			continue;
		/* The last at a barrier takes nothing. */
		if (!test->only_tests)
			return false;
		was_tested |= test->address == word;
	}
	return was_tested && sharing->last_met_other + TAKING_SPAN > now &&
	       order_last_releaser(word) != sharing->segment.lane;
}

/* Who takes a job from a queue does not put its earlier jobs before the next one's. */
static void set_word(struct sharing *sharing, uint64_t word, uint64_t now)
{
	uint32_t lane = sharing->segment.lane;
	bool takes = takes_word(sharing, word, now);
	sharing->clock.times[lane] = takes ? 0 : now;
	order_release(word, &sharing->clock, takes ? order_last_releaser(word) : lane);
}

static uint64_t tell_block(struct sharing *sharing, uint64_t address)
{
	const struct block_description *block = blocks_find(address);
	uint64_t id = block ? block->id : 0;
	if (id && is_new(sharing, id)) {
		*(struct block_description *)begin_record(sharing, SHARING_BLOCK,
							  WORDS_OF(*block)) = *block;
		send(sharing->memory, WORDS_OF(*block));
	}
	return id;
}

static struct access_sum *place_of(struct sharing *sharing, uint64_t address, uint32_t site)
{
	return &sharing->memory->table[(address / SHARING_LINE_SIZE + sharing_site_offset(site)) %
				       SHARING_TABLE_SIZE];
}

static struct access_sum *provide_sum(struct sharing *sharing, uint64_t address, uint32_t site)
{
	struct access_sum *sum = place_of(sharing, address, site);
	size_t place = sum - sharing->memory->table;
	uint64_t line = address & -SHARING_LINE_SIZE;
	uint64_t block = tell_block(sharing, address);
	if (sum->site == site && sum->line == line && sum->count < INT32_MAX &&
	    sharing->memory->blocks[place] == block)
		return sum;
	if (!sum->site)
		sharing->used[sharing->used_count++] = place;
	else if (++sharing->evictions <= MAX_EVICTIONS || sum->count >= FREQUENT_ACCESSES)
		send_sum(sharing, sum);
	else
		sharing->memory->losses |= SHARING_LACKS_RARE;
	for (struct recent_test *test = sharing->tests; test < sharing->tests + RECENT_TESTS;
	     test++)
		test->sum = test->sum == sum ? NULL : test->sum;
	sharing->memory->blocks[place] = block;
	*sum = (struct access_sum){ .line = line, .site = site };
	return sum;
}

static void add_access(struct access_sum *sum, uint64_t address, uint64_t now)
{
	sum->starts |= UINT64_C(1) << address % SHARING_LINE_SIZE;
	sum->busy_until = now + SHARING_BUSY_SPAN;
	sum->count++;
}

static __attribute__((noinline)) void add_to_new_sum(struct sharing *sharing, uint64_t address,
						     uint32_t site, uint64_t now)
{
	add_access(provide_sum(sharing, address, site), address, now);
}

/* Most reports are these, so they ask nothing about order. `sum` is what has the place now. */
static void take_from_loop(struct sharing *sharing, struct access_sum *sum, uint64_t address,
			   uint32_t site, uint64_t now)
{
	sharing->sites_loop_until[sharing_site_index(site)] = now + LOOP_SPAN;
	if (sum->site == site && address - sum->line < SHARING_LINE_SIZE && sum->count < INT32_MAX)
		add_access(sum, address, now);
	else if (sharing->evictions <= MAX_EVICTIONS || ++sharing->skips % SKIPS_PER_SUM == 0)
		add_to_new_sum(sharing, address, site, now);
	else
		sharing->memory->losses |= SHARING_LACKS_RARE;
}

/* Apart, so that the reports from loops save no registers. */
static __attribute__((noinline)) void take_with_order(struct thread_state *thread, uint64_t address,
						      uint32_t site, unsigned roles, uint64_t now)
{
	sharing_resume(thread);
	struct sharing *sharing = thread->sharing;
	struct access_sum *sum = place_of(sharing, address, site);
	uint16_t *reports = reports_of(sharing, site);
	*reports += *reports < LOOP_REPORTS;

	uint64_t *busy_until = busy_time_of(sharing, site);
	bool is_busy =
		*busy_until > now && *busy_until - SHARING_BUSY_SPAN >= sharing->last_acquired;
	*busy_until = now + SHARING_BUSY_SPAN;
	if (!is_busy)
		repeat_tests(sharing, now);
	bool tests = roles & (ROLE_TESTS | ROLE_COUNTS_DOWN) && (!is_busy || !sum->site);
	/* Of two that count down at once, each then finds the other, whichever is last. */
	if (roles & ROLE_SETS && roles & ROLE_COUNTS_DOWN && !is_busy)
		set_word(sharing, address, now);
	if (tests)
		test_word(sharing, address, now);
	if (roles == ROLE_SETS && !is_busy)
		set_word(sharing, address, now);

	sum = provide_sum(sharing, address, site);
	add_access(sum, address, now);
	if (tests)
		sharing->tests[sharing->test_count++ % RECENT_TESTS] =
			(struct recent_test){ .address = address,
					      .busy_until = sum->busy_until,
					      .sum = sum,
					      .only_tests = roles == ROLE_TESTS };
}

void sharing_take_access(struct thread_state *thread, uint64_t address, uint32_t site,
			 unsigned roles, uint64_t now)
{
	struct sharing *sharing = thread->sharing;
	/* Translated code has already counted the access that fills a sum. */
	struct access_sum *sum = place_of(sharing, address, site);
	if (unlikely(sum->count > INT32_MAX))
		sum->count--;
	if (*reports_of(sharing, site) == LOOP_REPORTS && sum->site && !has_switched(thread))
		take_from_loop(sharing, sum, address, site, now);
	else
		take_with_order(thread, address, site, roles, now);
}

void sharing_take_sweep(struct sharing *sharing, uint64_t address, uint64_t count, uint32_t site,
			uint64_t *clock)
{
	repeat_tests(sharing, *clock);
	unsigned size = sharing_site_size(site);
	for (uint64_t end = address + count * size; address < end;) {
		struct access_sum *sum = provide_sum(sharing, address, site);
		uint64_t stop =
			end - sum->line < SHARING_LINE_SIZE ? end : sum->line + SHARING_LINE_SIZE;
		uint64_t elements = (stop - address + size - 1) / size;
		uint64_t starts = UINT64_MAX / ((UINT64_C(1) << size) - 1);
		sum->starts |= starts << (address - sum->line) &
			       UINT64_MAX >> (sum->line + SHARING_LINE_SIZE - stop);
		/* The processor moves a whole line at once. */
		sum->count++;
		sum->busy_until = ++*clock + SHARING_BUSY_SPAN;
		address += elements * size;
	}
}

void sharing_add_block(struct sharing *sharing, struct block_description *block)
{
	if (!blocks_add(&sharing->spares, block))
		sharing->memory->losses |= SHARING_LACKS_BLOCKS;
	if (!sharing->has_company || !block->id)
		return;
	struct block_reuses *reuses =
		&sharing->memory->reuses[block->id / 2 % SHARING_RECENT_BLOCKS];
	if (reuses->id == block->id) {
		reuses->count++;
		return;
	}
	if (reuses->count) {
		*(struct block_reuses *)begin_record(sharing, SHARING_REUSES, WORDS_OF(*reuses)) =
			*reuses;
		send(sharing->memory, WORDS_OF(*reuses));
	}
	*reuses = (struct block_reuses){ .id = block->id };
}

/* A new thread's is the mapping that it starts in, which may have been another's before. */
static void add_stack(struct sharing *sharing, uint64_t sp, bool is_first)
{
	const struct block_description *around = blocks_find(sp - 1);
	struct block_description stack = { .start = page_end(sp) - USUAL_STACK_SIZE,
					   .size = USUAL_STACK_SIZE,
					   .kind = BLOCK_OF_STACK,
					   .tid = sharing->tid };
	if (around) {
		stack.start = around->start;
		stack.size = around->size;
	}
	if (around ? around->kind != BLOCK_OF_HEAP : is_first)
		sharing_add_block(sharing, &stack);
}

static void join_recorder(struct sharing *sharing)
{
	struct link_place place;
	uint64_t number = ask(sharing, SHARING_JOIN, &place);
	if (place.size == SHARING_STATE_PLACE && member_map(place, (uint64_t)sharing->memory))
		sharing->number = number;
	else
		recorder_note_uncounted();
	system_call(madvise, sharing->memory, SHARING_STATE_PLACE, MADV_DONTFORK);
}

struct sharing *sharing_start(struct thread_state *thread, struct area *area, char *memory)
{
	struct sharing *sharing = (struct sharing *)(memory + SHARING_STATE_PLACE);
	sharing->memory = (struct sharing_memory *)memory;
	sharing->call_sp = UINT64_MAX;
	sharing->tid = system_call(gettid, 0);
	for (size_t i = 0; i < SHARING_LINE_SIZE; i++)
		sharing->bits[i] = UINT64_C(1) << i;
	/* A child of vfork(), or another process in our memory, is not followed. */
	struct sharing_origin *origin = thread->sharing_origin;
	sharing->segment.lane = NO_LANE;
	if (!origin && thread->shares_memory)
		return sharing;
	if (origin) {
		sharing->clock = origin->clock;
		sharing->tid_word = origin->tid_word;
		memory_unmap(origin, sizeof(*origin));
		thread->sharing_origin = NULL;
	} else {
		order_start();
		blocks_start();
	}
	join_recorder(sharing);
	bool is_exact;
	uint32_t lane = sharing->segment.lane = order_take_lane(&sharing->clock, &is_exact);
	sharing->memory->losses |= is_exact ? 0 : SHARING_LACKS_LANES;
	add_stack(sharing, thread->registers[RSP], !origin);
	if (lane == NO_LANE)
		return sharing;
	area->clock = sharing->clock.times[lane] + 1;
	sharing->is_on = sharing->has_company = origin;
	sharing_cut(sharing);
	sharing->thread = thread;
	return sharing;
}

void sharing_prepare_child(struct thread_state *parent, struct thread_state *child,
			   const long arguments[6])
{
	struct sharing *sharing = parent->sharing;
	if (!sharing || (arguments[0] & (CLONE_THREAD | CLONE_VFORK)) != CLONE_THREAD)
		return;
	if (sharing->segment.lane != NO_LANE) {
		repeat_tests(sharing, parent->area->clock);
		sharing->clock.times[sharing->segment.lane] = parent->area->clock;
		sharing->is_on = sharing->has_company = true;
		sharing_cut(sharing);
	}
	child->sharing_origin = memory_map(sizeof(*child->sharing_origin));
	child->sharing_origin->clock = sharing->clock;
	child->sharing_origin->tid_word = arguments[0] & CLONE_CHILD_CLEARTID ? arguments[3] : 0;
}

void sharing_end(struct thread_state *thread)
{
	struct sharing *sharing = thread->sharing;
	if (!sharing)
		return;
	/* A pthread_t is the thread pointer. Without symbols, a join shows as a test of the id. */
	sharing_release(sharing, thread->area->fs_base, thread->area->clock);
	if (sharing->tid_word)
		sharing_release(sharing, sharing->tid_word, thread->area->clock);
	if (sharing->segment.lane != NO_LANE)
		order_leave_lane(sharing->segment.lane, thread->area->clock);
	blocks_return_spares(&sharing->spares);
	if (sharing->number)
		ask(sharing, SHARING_LEAVE, NULL);
}
