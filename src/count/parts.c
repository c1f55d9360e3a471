#include "count/parts.h"

#include "count/status.h"
#include "os/clock.h"

static void hand_over(const struct parts_taker *taker, const struct count_part *part, bool is_empty)
{
	struct recording *recording = part->process->recording;
	struct profile *profile = recording->profile;
	while (!is_empty && !recording_wait_for_names(recording, NS_PER_SECOND))
		continue;
	if (!is_empty)
		profile_name_remaining(profile);
	taker->take(taker->context, part);
	samples_seal(profile);
	g_ptr_array_set_size(profile->sample_blocks, 0);
	profile->tables[PROFILE_ARCS].count = 1;
	profile->tables[PROFILE_ARC_COSTS].count = 1;
	profile->tables[PROFILE_JUMPS].count = 1;
}

static bool is_meant(const struct parts_taker *taker, const struct counted_thread *thread,
		     uint32_t tid)
{
	return !taker->separates_threads || !tid || (thread->tid == tid && thread->area.pool);
}

void parts_dump(const struct parts_taker *taker, struct counted_process *process, uint32_t tid,
		const char *trigger)
{
	struct count_part part = { process, ++process->part_count, .trigger = trigger };
	bool has_costs = false;
	for (size_t i = 0; i < process->threads->len; i++) {
		struct counted_thread *thread = counted_process_thread(process, i);
		if (!is_meant(taker, thread, tid))
			continue;
		bool is_empty = !counted_thread_store(process, thread);
		has_costs |= !is_empty;
		if (taker->separates_threads) {
			part.thread = i + 1;
			hand_over(taker, &part, is_empty);
		}
	}
	if (!taker->separates_threads)
		hand_over(taker, &part, !has_costs);
}

static char *describe_trigger(struct counted_process *process, const struct link_message *message)
{
	uint64_t trace = message->request.words[1];
	if (!count_log_has_trace(process->log, trace))
		return g_strconcat("Client Request", *message->text ? ": " : "", message->text,
				   NULL);
	return g_strconcat(message->request.type == COUNT_MARK_BEFORE ? "--dump-before="
								      : "--dump-after=",
			   status_function_of(process->log, trace), NULL);
}

void parts_answer(const struct parts_taker *taker, struct counted_process *process,
		  const struct link_message *message)
{
	uint32_t tid = message->request.words[2];
	bool is_from_function = message->request.words[1];
	if (is_from_function && !process->is_counting)
		return;
	if (message->request.type != COUNT_ZERO) {
		g_autofree char *trigger = describe_trigger(process, message);
		parts_dump(taker, process, tid, trigger);
		return;
	}
	for (size_t i = 0; i < process->threads->len; i++) {
		if (is_meant(taker, counted_process_thread(process, i), tid))
			counted_thread_zero(process, counted_process_thread(process, i));
	}
}
