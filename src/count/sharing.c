#include "count/sharing.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "count/contentions.h"
#include "count/shared_lines.h"

#define WORDS_OF(type) (sizeof(type) / sizeof(uint64_t))
/* No program has memory from here on, so an offset or a size below it fits the profile. */
#define ADDRESS_END (UINT64_C(1) << 62)

/* A thread that has joined. */
struct sender {
	struct pool_part part;
	struct sharing_memory *memory;
	uint32_t row;
	struct segment_description segment;
	uint64_t clock[SHARING_MAX_LANES];
	uint32_t held_segment; /* 0 until it has a sum */
};

struct process_sharing {
	struct counted_process *process;
	GHashTable *senders; /* by number */
	uint64_t last_number;
	struct shared_lines *lines;
	struct contentions *contentions;
	uint32_t zero_count;
	uint64_t losses;
};

static void report_loss(const struct process_sharing *sharing, const char *reason)
{
	struct counted_process *process = sharing->process;
	recording_warn_of_gap(
		process->recording,
		(struct gap){
			.kind = GAP_PARTLY_RECORDED,
			.process = process->row,
			.subject = profile_process(process->recording->profile, process->row)->name,
			.reason = reason });
}

enum recorder_losses {
	SHARING_LACKS_ROOM = SHARING_LACKS_RARE << 1,
	SHARING_LACKS_TIME = SHARING_LACKS_RARE << 2,
	SHARING_IS_DAMAGED = SHARING_LACKS_RARE << 3,
};

static void note_losses(struct process_sharing *sharing, uint64_t losses)
{
	static const char *const reasons[] = {
		"it had over 256 threads at once, so the sharing of the others is missing",
		"it had over 4 million blocks at once, so sharing may be wrong for the others",
		"a thread went through over 130,000 cache lines, so from then on --sharing kept only those that it used often",
		"its accesses filled the 512 MiB that --sharing keeps, so threads were compared stretch by stretch and some sharing may be missing; count a shorter run",
		"a cache line was used in too many ways to compare them all, so its sharing is too low",
		"it wrote over Tally's tables",
	};
	for (size_t i = 0; i < G_N_ELEMENTS(reasons); i++) {
		if (losses & ~sharing->losses & 1 << i)
			report_loss(sharing, reasons[i]);
	}
	sharing->losses |= losses;
}

static void clear_lines(struct process_sharing *sharing)
{
	shared_lines_clear(sharing->lines);
	GHashTableIter senders;
	g_hash_table_iter_init(&senders, sharing->senders);
	for (void *sender; g_hash_table_iter_next(&senders, NULL, &sender);)
		((struct sender *)sender)->held_segment = 0;
}

static void compare_threads(struct process_sharing *sharing)
{
	count_log_read(sharing->process->log);
	if (!shared_lines_compare(sharing->lines, contentions_take, sharing->contentions))
		note_losses(sharing, SHARING_LACKS_TIME);
}

static void follow_zeroing(struct process_sharing *sharing)
{
	uint32_t zero_count = sharing->process->log->shared->zero_count;
	if (sharing->zero_count == zero_count)
		return;
	sharing->zero_count = zero_count;
	clear_lines(sharing);
	contentions_clear(sharing->contentions);
}

static void take_sum(struct process_sharing *sharing, struct sender *sender, struct access_sum sum,
		     uint64_t block)
{
	const struct segment_description *segment = &sender->segment;
	if (!sum.site || !segment->is_counted || segment->zero_count != sharing->zero_count)
		return;
	/* That is no damage: an access by a wild pointer is summed before it faults. */
	if (sum.line >= ADDRESS_END)
		return;
	if (!sender->held_segment)
		sender->held_segment =
			shared_lines_add_segment(sharing->lines, sender->row, segment->lane,
						 sender->clock, segment->lane_count);
	shared_lines_add_sum(sharing->lines, sender->held_segment, &sum, block);
}

static size_t take_segment(struct sender *sender, const uint64_t *content, size_t room)
{
	struct segment_description segment = *(const struct segment_description *)content;
	if (segment.lane_count > MIN(SHARING_MAX_LANES, room - WORDS_OF(segment)))
		return 0;
	segment.is_counted = segment.is_counted && segment.lane < SHARING_MAX_LANES;
	sender->segment = segment;
	sender->held_segment = 0;
	memcpy(sender->clock, content + WORDS_OF(segment), segment.lane_count * sizeof(uint64_t));
	return WORDS_OF(segment) + segment.lane_count;
}

static size_t take_block(struct process_sharing *sharing, struct block_description block)
{
	if (block.start >= ADDRESS_END || block.size >= ADDRESS_END)
		return 0;
	shared_lines_add_block(sharing->lines, &block);
	return WORDS_OF(block);
}

/* Returns the words of its content, or 0 if it is damaged. */
static size_t take_record(struct process_sharing *sharing, struct sender *sender, uint64_t type,
			  const uint64_t *content, size_t room)
{
	static const size_t sizes[] = {
		[SHARING_SUM] = WORDS_OF(struct access_sum) + 1,
		[SHARING_BLOCK] = WORDS_OF(struct block_description),
		[SHARING_SEGMENT] = WORDS_OF(struct segment_description),
		[SHARING_REUSES] = WORDS_OF(struct block_reuses),
		[SHARING_FRAME] = WORDS_OF(struct open_frame),
	};
	if (type >= G_N_ELEMENTS(sizes) || sizes[type] > room)
		return 0;
	if (type == SHARING_SEGMENT)
		return take_segment(sender, content, room);
	if (type == SHARING_BLOCK)
		return take_block(sharing, *(const struct block_description *)content);
	if (type == SHARING_SUM)
		take_sum(sharing, sender, *(const struct access_sum *)content,
			 content[WORDS_OF(struct access_sum)]);
	else if (type == SHARING_REUSES)
		shared_lines_add_reuses(sharing->lines, content[0], content[1]);
	else if (type == SHARING_FRAME)
		contentions_add_frame(sharing->contentions, *(const struct open_frame *)content);
	return sizes[type];
}

static void read_outbox(struct process_sharing *sharing, struct sender *sender)
{
	struct sharing_memory *memory = sender->memory;
	size_t used = __atomic_load_n(&memory->outbox_used, __ATOMIC_ACQUIRE);
	used = MIN(used, SHARING_OUTBOX_WORDS);
	for (size_t at = 0, size; at < used; at += 1 + size) {
		size = take_record(sharing, sender, memory->outbox[at], &memory->outbox[at + 1],
				   used - at - 1);
		if (!size) {
			note_losses(sharing, SHARING_IS_DAMAGED);
			break;
		}
	}
	/* A process that dies just after this must not have it read again. */
	memory->outbox_used = 0;
	note_losses(sharing, memory->losses & (SHARING_LACKS_LANES | SHARING_LACKS_BLOCKS |
					       SHARING_LACKS_RARE));
}

static void read_reuses(struct process_sharing *sharing, const struct sender *sender)
{
	for (size_t i = 0; i < SHARING_RECENT_BLOCKS; i++) {
		struct block_reuses reuses = sender->memory->reuses[i];
		if (reuses.count)
			shared_lines_add_reuses(sharing->lines, reuses.id, reuses.count);
	}
}

/* A look at a page that the thread has never used would allocate it. */
static void read_table(struct process_sharing *sharing, struct sender *sender)
{
	_Static_assert(offsetof(struct sharing_memory, table) == 0, "an offset gives an index");
	const struct sharing_memory *memory = sender->memory;
	for (uint64_t start, end = 0;
	     (start = pool_part_seek(&sender->part, end, SEEK_DATA)) < sizeof(memory->table);) {
		end = MIN(pool_part_seek(&sender->part, start, SEEK_HOLE), sizeof(memory->table));
		for (size_t i = start / sizeof(*memory->table); i < end / sizeof(*memory->table);
		     i++)
			take_sum(sharing, sender, memory->table[i], memory->blocks[i]);
	}
}

static void release_sender(struct sender *sender, bool may_be_used)
{
	munmap(sender->memory, sender->part.place.size);
	pool_part_release(&sender->part, may_be_used);
}

static struct process_sharing *provide_sharing(struct counted_process *process)
{
	if (process->sharing)
		return process->sharing;
	process->sharing = g_new(struct process_sharing, 1);
	*process->sharing = (struct process_sharing){
		.process = process,
		.senders = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.lines = shared_lines_new(),
		.contentions = contentions_new(process),
	};
	return process->sharing;
}

static void admit(struct process_sharing *sharing, struct link *link, struct link_message *message)
{
	const GArray *threads = sharing->process->threads;
	const struct counted_thread *thread = NULL;
	for (size_t i = threads->len; i-- && !thread;) {
		if (counted_process_thread(sharing->process, i)->tid == message->request.words[2])
			thread = counted_process_thread(sharing->process, i);
	}
	struct sender sender = { .row = thread ? thread->row : 0 };
	if (!thread || !link_provide(link, message, sizeof(struct sharing_memory), &sender.part))
		return;
	if (!(sender.memory = pool_part_map(&sender.part))) {
		pool_part_release(&sender.part, false);
		message->reply.place.size = 0;
		return;
	}
	contentions_add_thread(sharing->contentions, thread->tid, thread->row);
	message->reply.words[0] = ++sharing->last_number;
	g_hash_table_insert(sharing->senders, GSIZE_TO_POINTER(sharing->last_number),
			    g_memdup2(&sender, sizeof(sender)));
}

void sharing_answer(struct counted_process *process, struct link *link,
		    struct link_message *message)
{
	if (!process->log->settings->finds_sharing)
		return;
	struct process_sharing *sharing = provide_sharing(process);
	enum sharing_request request = message->request.words[1] % SHARING_REQUESTS;
	void *number = GSIZE_TO_POINTER(message->request.words[1] / SHARING_REQUESTS);
	struct sender *sender = g_hash_table_lookup(sharing->senders, number);
	if (request == SHARING_JOIN)
		admit(sharing, link, message);
	if (request == SHARING_JOIN || !sender)
		return;
	follow_zeroing(sharing);
	read_outbox(sharing, sender);
	if (request == SHARING_LEAVE) {
		read_reuses(sharing, sender);
		release_sender(sender, false);
		g_hash_table_remove(sharing->senders, number);
	}
	if (shared_lines_is_full(sharing->lines)) {
		note_losses(sharing, SHARING_LACKS_ROOM);
		compare_threads(sharing);
		clear_lines(sharing);
	}
}

void sharing_finish(struct counted_process *process)
{
	struct process_sharing *sharing = g_steal_pointer(&process->sharing);
	if (!sharing)
		return;
	follow_zeroing(sharing);
	GHashTableIter senders;
	g_hash_table_iter_init(&senders, sharing->senders);
	for (void *each; g_hash_table_iter_next(&senders, NULL, &each);) {
		struct sender *sender = each;
		/* One thread alone has nothing to tell. */
		if (sharing->last_number > 1) {
			read_outbox(sharing, sender);
			read_reuses(sharing, sender);
			read_table(sharing, sender);
		}
		release_sender(sender, process->may_still_run);
	}
	compare_threads(sharing);
	contentions_store(sharing->contentions);
	contentions_free(sharing->contentions);
	shared_lines_free(sharing->lines);
	g_hash_table_unref(sharing->senders);
	g_free(sharing);
}
