#include "spans/span_log.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "os/clock.h"

#define RECORDS_AT_ONCE 512
#define MAX_WEIGHT_LOG2 31
/* For a writer that has reserved a record. It may have been killed there. */
#define WRITER_PATIENCE (500 * NS_PER_MS)
#define SWEEP_INTERVAL (250 * NS_PER_MS)
/* A program may come upon our pid when another process has it, which has no such descriptor. */
#define UNUSUAL_FD 937

#define PLACE_OF(log, member) ((log)->base + offsetof(struct tally_log_, member))

struct counts {
	uint64_t magic;
	uint64_t recorder;
	uint64_t tail;
	uint64_t is_stopped;
	uint64_t wants_fewer;
	uint64_t unused[3];
	uint64_t head;
	uint64_t dropped;
	uint64_t unplaced;
};
G_STATIC_ASSERT(offsetof(struct counts, unplaced) == offsetof(struct tally_log_, unplaced));

bool span_log_read(int fd, uint64_t address, void *bytes, size_t size)
{
	bool is_whole = pread(fd, bytes, size, (off_t)address) == (ssize_t)size;
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return is_whole;
}

static bool write_at(const struct span_log *log, uint64_t address, const void *bytes, size_t size)
{
	__atomic_thread_fence(__ATOMIC_RELEASE);
	return pwrite(log->fd, bytes, size, (off_t)address) == (ssize_t)size;
}

bool span_log_write_word(const struct span_log *log, uint64_t address, uint64_t value)
{
	return write_at(log, address, &value, sizeof(value));
}

bool span_log_create(struct span_log *log, struct span_log_host *host)
{
	int fd = memfd_create("tally-spans", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	int moved = fcntl(fd, F_DUPFD_CLOEXEC, UNUSUAL_FD);
	if (moved >= 0)
		close(fd);
	*log = (struct span_log){ .host = host,
				  .fd = moved >= 0 ? moved : fd,
				  .ring_size = TALLY_SHARED_RING_ };
	off_t size = sizeof(struct tally_log_) + TALLY_SHARED_RING_ * sizeof(struct tally_record_);
	/* If one process could shrink the file, the others would get SIGBUS. */
	return !ftruncate(log->fd, size) &&
	       !fcntl(log->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) &&
	       span_log_write_word(log, PLACE_OF(log, recorder), (uint64_t)getpid()) &&
	       span_log_write_word(log, PLACE_OF(log, magic), TALLY_MAGIC_);
}

void span_log_warm(const struct span_log *log)
{
	static const struct tally_record_ blank[RECORDS_AT_ONCE];
	off_t place = sizeof(struct tally_log_);
	for (size_t i = 0; i < log->ring_size / RECORDS_AT_ONCE; i++)
		place += MAX(pwrite(log->fd, blank, sizeof(blank), place), 0);
}

void span_log_adopt(struct span_log *log, bool is_continuous)
{
	struct counts counts;
	if (!span_log_read(log->fd, log->base, &counts, sizeof(counts)))
		return;
	if (counts.recorder || !is_continuous) {
		log->dropped_before = counts.dropped;
		log->unplaced_before = counts.unplaced;
	}
	if (!is_continuous) {
		g_autofree uint64_t *no_keys = g_new0(uint64_t, TALLY_SLOTS_);
		if (!write_at(log, PLACE_OF(log, keys), no_keys, TALLY_SLOTS_ * sizeof(*no_keys)))
			return;
		span_log_write_word(log, PLACE_OF(log, tail), counts.head);
	}
	span_log_write_word(log, PLACE_OF(log, recorder), (uint64_t)getpid());
	span_log_write_word(log, PLACE_OF(log, is_stopped), false);
}

pid_t span_log_reader_of(int fd, uint64_t base)
{
	struct counts counts;
	if (!span_log_read(fd, base, &counts, sizeof(counts)))
		return 0;
	pid_t pid = (pid_t)counts.recorder;
	bool is_alive = pid > 0 && (!kill(pid, 0) || errno == EPERM);
	return pid == getpid() || (is_alive && !counts.is_stopped) ? pid : 0;
}

/* A name that filled its room may have been cut within a character. */
static const char *tidy_name(char name[TALLY_NAME_SIZE_])
{
	name[TALLY_NAME_SIZE_ - 1] = '\0';
	const char *end;
	if (strlen(name) == TALLY_NAME_SIZE_ - 1 && !g_utf8_validate(name, -1, &end) &&
	    g_utf8_get_char_validated(end, -1) == (gunichar)-2)
		name[end - name] = '\0';
	return name;
}

static void take_record(struct span_log *log, struct tally_record_ *record)
{
	struct span_batch *batch = log->host->batch;
	int64_t start = tick_clock_time(&log->host->clock, record->start);
	if (start < log->started_at)
		return;
	uint32_t tid = thread_index_translate(&batch->threads, log->pid, record->tid);
	if (record->kind == TALLY_KIND_JOIN_) {
		g_hash_table_add(log->host->joined, GUINT_TO_POINTER(tid));
		return;
	}
	log->was_used = true;
	if (record->kind == TALLY_KIND_MARK_) {
		span_batch_add_mark(batch, tidy_name(record->name), log->pid, tid, start);
		return;
	}
	struct raw_span span = {
		.name = span_batch_name(batch, tidy_name(record->name)),
		.start = start,
		.duration = tick_clock_duration(&log->host->clock, record->start, record->end),
		.pid = log->pid,
		.tid = tid,
		.weight = 1u << MIN(record->weight_log2, MAX_WEIGHT_LOG2),
	};
	span_batch_add(batch, span);
}

static bool gives_up_on(struct span_log *log, uint64_t position)
{
	if (log->stalled_position != position || !log->stalled_at) {
		log->stalled_position = position;
		log->stalled_at = clock_now();
	}
	if (clock_now() - log->stalled_at < WRITER_PATIENCE)
		return false;
	span_batch_gap(log->host->batch, log->process,
		       "a thread was stopped or killed while it ended a span or set a mark");
	return true;
}

/* Returns how many it has dealt with. A copy has no order, so the numbers are read beforehand. */
static size_t take_records(struct span_log *log, uint64_t tail, size_t count, bool is_last)
{
	struct tally_record_ records[RECORDS_AT_ONCE];
	bool is_whole[RECORDS_AT_ONCE];
	uint64_t address =
		log->base + sizeof(struct tally_log_) + tail % log->ring_size * sizeof(*records);
	if (!span_log_read(log->fd, address, records, count * sizeof(*records)))
		return 0;
	for (size_t i = 0; i < count; i++)
		is_whole[i] = records[i].number == tail + i + 1;
	if (!span_log_read(log->fd, address, records, count * sizeof(*records)))
		return 0;
	for (size_t i = 0; i < count; i++) {
		if (is_whole[i])
			take_record(log, &records[i]);
		else if (!is_last && !gives_up_on(log, tail + i))
			return i;
	}
	return count;
}

static void report_losses(struct span_log *log, const struct counts *counts)
{
	if (counts->dropped != log->dropped_before)
		span_batch_gap(log->host->batch, log->process,
			       "some spans or marks were lost because the recorder fell behind");
	if (counts->unplaced != log->unplaced_before)
		span_batch_gap(log->host->batch, log->process,
			       "some spans were lost because too many were open at once; "
			       "does each tally_span_begin have its tally_span_end?");
	log->dropped_before = counts->dropped;
	log->unplaced_before = counts->unplaced;
}

static void drain_ring(struct span_log *log, bool is_last)
{
	struct counts counts;
	if (!span_log_read(log->fd, log->base, &counts, sizeof(counts)))
		return;
	report_losses(log, &counts);
	uint64_t left = MIN(counts.head - counts.tail, log->ring_size);
	if (left)
		tick_clock_update(&log->host->clock);
	for (uint64_t tail = counts.tail; left;) {
		size_t count =
			MIN(MIN(left, RECORDS_AT_ONCE), log->ring_size - tail % log->ring_size);
		size_t taken = take_records(log, tail, count, is_last);
		tail += taken;
		if (taken)
			span_log_write_word(log, PLACE_OF(log, tail), tail);
		left = taken < count ? 0 : left - count;
	}
	if (counts.wants_fewer != log->host->batch->is_flooded)
		span_log_write_word(log, PLACE_OF(log, wants_fewer), !counts.wants_fewer);
}

/* If nobody will end the span in a slot, takes it as unfinished and frees the slot. */
static void sweep_slot(struct span_log *log, size_t index, uint64_t key, bool is_last)
{
	struct span_batch *batch = log->host->batch;
	struct tally_slot_ slot;
	uint64_t place = PLACE_OF(log, slots) + index * sizeof(slot);
	/* The name is whole once there is a start. */
	uint64_t start_before;
	if (!span_log_read(log->fd, place, &start_before, sizeof(start_before)) || !start_before ||
	    !span_log_read(log->fd, place, &slot, sizeof(slot)) || slot.start != start_before)
		return;
	int64_t start = tick_clock_time(&log->host->clock, slot.start);
	if (start < log->started_at)
		return;
	log->was_used = true;
	uint32_t tid = thread_index_translate(&batch->threads, log->pid,
					      key & ((1u << TALLY_TID_BITS_) - 1));
	uint32_t row = thread_index_find(&batch->threads, log->pid, tid, start);
	int64_t end = row ? thread_index_end_of(&batch->threads, row) : 0;
	/* An end before the start is that of an earlier thread with the same id. */
	end = end + NS_PER_US < start ? 0 : end;
	/* The thread may have ended the span just before it went. */
	uint64_t start_now;
	if ((!end && !is_last) || !span_log_read(log->fd, place, &start_now, sizeof(start_now)) ||
	    start_now != slot.start)
		return;
	span_batch_add(batch, (struct raw_span){
				      .name = span_batch_name(batch, tidy_name(slot.name)),
				      .start = start,
				      .duration = MAX((end ?: clock_now()) - start, 0),
				      .pid = log->pid,
				      .tid = tid,
				      .weight = 1,
				      .flags = SPAN_UNFINISHED,
			      });
	if (!is_last && span_log_write_word(log, place, 0))
		span_log_write_word(log, PLACE_OF(log, keys) + index * sizeof(key), 0);
}

static void sweep_slots(struct span_log *log, bool is_last)
{
	log->swept_at = clock_now();
	g_autofree uint64_t *keys = g_new(uint64_t, TALLY_SLOTS_);
	if (!span_log_read(log->fd, PLACE_OF(log, keys), keys, TALLY_SLOTS_ * sizeof(*keys)))
		return;
	tick_clock_update(&log->host->clock);
	for (size_t i = 0; i < TALLY_SLOTS_; i++) {
		if (keys[i])
			sweep_slot(log, i, keys[i], is_last);
	}
}

void span_log_drain(struct span_log *log)
{
	drain_ring(log, false);
	if (clock_now() - log->swept_at >= SWEEP_INTERVAL)
		sweep_slots(log, false);
}

void span_log_conclude(struct span_log *log)
{
	span_log_write_word(log, PLACE_OF(log, is_stopped), true);
	drain_ring(log, true);
	sweep_slots(log, true);
	if (log->was_used && !tick_clock_is_trusted())
		recording_note(
			log->host->batch->recording,
			"The kernel does not trust this machine's time-stamp counter, so the times from tally.h may be off.");
}
