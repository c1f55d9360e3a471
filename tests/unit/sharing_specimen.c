#include "sharing_specimen.h"

#include <string.h>
#include <sys/mman.h>

#include "count/metrics.h"
#include "count/sharing.h"
#include "os/clock.h"

/* Above every pid, so that no process is looked at. */
#define NO_PROCESS 0x3fffffff
#define INSTRUCTIONS SHARING_THREADS

static uint32_t counter_of(unsigned instruction)
{
	return AREA_FIRST_COUNTER + instruction * SHARING_COUNTER_SIZE;
}

uint32_t sharing_specimen_site(unsigned instruction, unsigned size, bool writes)
{
	return sharing_site(counter_of(instruction), size) | (writes ? SHARING_SITE_WRITES : 0);
}

static void log_code(struct known_log *log)
{
	struct {
		struct count_trace_record trace;
		struct count_instruction instructions[INSTRUCTIONS];
		_Alignas(uint64_t) struct count_counter_record counters[INSTRUCTIONS];
	} records = { .trace = { .offset = 0x10, .count = INSTRUCTIONS } };
	records.trace.record =
		(struct log_record){ COUNT_RECORD_TRACE, offsetof(typeof(records), counters) };
	for (unsigned i = 0; i < INSTRUCTIONS; i++) {
		records.instructions[i].length = 1;
		records.counters[i] =
			(struct count_counter_record){ .record = { COUNT_RECORD_COUNTER,
								   sizeof(records.counters[i]) },
						       .place = counter_of(i),
						       .trace = 1,
						       .kind = COUNTER_EVENTS,
						       .executed = i + 1 };
	}
	memcpy(log->shared->records, &records, sizeof(records));
	log->shared->size = sizeof(records);
}

static void join(struct sharing_specimen *specimen, struct pool *pool, unsigned thread)
{
	uint32_t tid = NO_PROCESS + thread;
	struct pool_part area;
	g_assert_true(pool_take(pool, 0, AREA_SIZE, false, &area));
	counted_process_add_thread(specimen->process, thread + 1, tid, area);
	struct link_message message = { .request = { .type = COUNT_SHARING,
						     .words = { [1] = SHARING_JOIN, tid } },
					.pool = pool };
	sharing_answer(specimen->process, NULL, &message);
	specimen->numbers[thread] = message.reply.words[0];
	specimen->memories[thread] =
		pool_part_map(&(struct pool_part){ .pool = pool, .place = message.reply.place });
	g_assert_nonnull(specimen->memories[thread]);
}

void sharing_specimen_init(struct sharing_specimen *specimen)
{
	*specimen = (struct sharing_specimen){
		.settings.finds_sharing = true,
		.recording = recording_new("count", "", "/dev/null", NULL, NULL),
	};
	count_metrics_add(&specimen->settings, specimen->recording);
	specimen->costs = costs_new(specimen->recording, &specimen->settings, false);
	pools_init(&specimen->pools);
	struct pool *pool = pools_add(&specimen->pools);
	struct known_log *log = count_log_new(specimen->recording, &specimen->settings, NULL);
	struct pool_part part;
	g_assert_true(pool_take(pool, 0, COUNT_LOG_SIZE, false, &part));
	g_assert_true(count_log_share(log, 1, part));
	log_code(log);
	specimen->process = counted_process_new(specimen->costs, log, NO_PROCESS, 0, true);
	count_log_free(log);
	for (unsigned thread = 0; thread < SHARING_THREADS; thread++)
		join(specimen, pool, thread);
}

void sharing_specimen_deinit(struct sharing_specimen *specimen)
{
	for (unsigned thread = 0; thread < SHARING_THREADS; thread++)
		munmap(specimen->memories[thread], sizeof(struct sharing_memory));
	counted_process_free(specimen->process);
	costs_free(specimen->costs);
	pools_deinit(&specimen->pools);
	g_assert_true(recording_finish(specimen->recording, NULL));
	recording_free(specimen->recording);
}

void sharing_specimen_send(struct sharing_memory *memory, enum sharing_record type,
			   const void *content, size_t size)
{
	memory->outbox[memory->outbox_used] = type;
	memcpy(&memory->outbox[memory->outbox_used + 1], content, size);
	memory->outbox_used += 1 + size / sizeof(uint64_t);
}

void sharing_specimen_ask(struct sharing_specimen *specimen, unsigned thread,
			  enum sharing_request request)
{
	struct link_message message = { .request.type = COUNT_SHARING };
	message.request.words[1] = specimen->numbers[thread] * SHARING_REQUESTS + request;
	sharing_answer(specimen->process, NULL, &message);
}

static int64_t total_of(struct profile *profile, const char *metric)
{
	return samples_total(profile, profile_find_metric(profile, metric));
}

struct sharing_verdict sharing_specimen_finish(struct sharing_specimen *specimen)
{
	sharing_finish(specimen->process);
	while (!recording_wait_for_names(specimen->recording, NS_PER_SECOND))
		continue;
	recording_gather(specimen->recording);
	struct profile *profile = specimen->recording->profile;
	struct sharing_verdict verdict = { .has_gap = profile_count(profile, PROFILE_GAPS) > 1 };
	table_for_each(id, &profile->tables[PROFILE_CONTENTIONS]) {
		const struct contention *side = profile_contention(profile, id);
		g_assert_cmpint(side->accesses, >, 0);
		g_assert_cmpint(side->offset, >=, 0);
		g_assert_cmpint(side->size, >, 0);
		g_assert_cmpint(side->size, <=, INT64_MAX - side->offset);
		g_assert_cmpint(profile_shared_object(profile, side->object)->size, >, 0);
		*(side->flags & CONTENTION_IS_TRUE ? &verdict.true_accesses
						   : &verdict.false_accesses) += side->accesses;
	}
	g_assert_cmpint(total_of(profile, FALSE_SHARING_METRIC), ==, verdict.false_accesses);
	g_assert_cmpint(total_of(profile, TRUE_SHARING_METRIC), ==, verdict.true_accesses);
	return verdict;
}
