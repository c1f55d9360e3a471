#include "spans/anchors.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/proc_files.h"

#define NOTE_NAME "Tally"
#define NOTE_TYPE 1
/* A new program is about to start writing, and may end soon, so it is looked at often. */
#define YOUTH (100 * NS_PER_MS)

#define PLACE_OF(anchor, member) ((anchor)->address + offsetof(struct tally_anchor_, member))

enum anchor_state {
	ANCHOR_AWAITED, /* its constructor has yet to run */
	ANCHOR_READ,
	ANCHOR_SETTLED, /* there is nothing for us to do */
};

struct anchor {
	uint32_t pid;
	uint32_t process; /* its row */
	uint64_t address;
	int64_t started_at; /* of the process */
	int64_t added_at;
	bool is_older;
	bool was_young; /* when it was last seen */
	enum anchor_state state;
	int memory;  /* or -1 */
	int failure; /* the errno of opening that */
	struct span_log log;
};

struct anchors {
	struct span_log_host *host;
	bool takes_only_volunteers;
	GHashTable *all; /* a set */
	bool is_in_hurry;
};

/* As struct tally_anchor_ starts. */
struct anchor_head {
	uint64_t magic;
	uint64_t chosen;
	uint64_t mode;
	uint64_t shared;
	uint64_t early_calls;
	uint64_t program;
	uint16_t has_agent;
	uint16_t is_lasting;
	uint32_t users;
	uint64_t is_leaving;
};
G_STATIC_ASSERT(sizeof(struct anchor_head) == offsetof(struct tally_anchor_, own));

static uint64_t find_among_notes(Elf *elf, const GElf_Phdr *segment)
{
	Elf_Data *data = elf_getdata_rawchunk(elf, (int64_t)segment->p_offset, segment->p_filesz,
					      segment->p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);
	GElf_Nhdr note;
	size_t name, content;
	for (size_t at = 0; data && (at = gelf_getnote(data, at, &note, &name, &content));) {
		uint64_t distance;
		if (note.n_type != NOTE_TYPE || note.n_descsz != sizeof(distance) ||
		    note.n_namesz != sizeof(NOTE_NAME) ||
		    memcmp((const char *)data->d_buf + name, NOTE_NAME, sizeof(NOTE_NAME)) != 0)
			continue;
		memcpy(&distance, (const char *)data->d_buf + content, sizeof(distance));
		return segment->p_vaddr + content + distance;
	}
	return 0;
}

uint64_t anchors_find_in(const struct image_file *file)
{
	SCOPED(image_file_use) use = image_file_use(file);
	g_autoptr(Elf) elf = file->is_native ? image_file_elf(file) : NULL;
	uint64_t address = 0;
	GElf_Phdr segment;
	for (int i = 0; elf && !address && gelf_getphdr(elf, i, &segment); i++)
		address = segment.p_type == PT_NOTE ? find_among_notes(elf, &segment) : 0;
	return address;
}

static guint hash_anchor(const void *pointer)
{
	const struct anchor *anchor = pointer;
	return anchor->process * 31 + (guint)(anchor->address >> 12);
}

static gboolean is_same_anchor(const void *left_pointer, const void *right_pointer)
{
	const struct anchor *left = left_pointer;
	const struct anchor *right = right_pointer;
	return left->process == right->process && left->address == right->address;
}

static void settle(struct anchor *anchor)
{
	if (anchor->memory >= 0)
		close(anchor->memory);
	anchor->memory = -1;
	anchor->state = ANCHOR_SETTLED;
}

static void free_anchor(void *anchor)
{
	settle(anchor);
	g_free(anchor);
}

struct anchors *anchors_new(struct span_log_host *host, bool takes_only_volunteers)
{
	struct anchors *anchors = g_new(struct anchors, 1);
	*anchors = (struct anchors){
		.host = host,
		.takes_only_volunteers = takes_only_volunteers,
		.all = g_hash_table_new_full(hash_anchor, is_same_anchor, free_anchor, NULL),
	};
	return anchors;
}

void anchors_free(struct anchors *anchors)
{
	g_hash_table_unref(anchors->all);
	g_free(anchors);
}

static void add(struct anchors *anchors, struct anchor anchor)
{
	if (g_hash_table_contains(anchors->all, &anchor))
		return;
	anchor.state = ANCHOR_AWAITED;
	anchor.memory = proc_files_open_memory((pid_t)anchor.pid);
	anchor.failure = anchor.memory < 0 ? errno : 0;
	g_hash_table_add(anchors->all, g_memdup2(&anchor, sizeof(anchor)));
	anchors->is_in_hurry = true;
}

void anchors_add(struct anchors *anchors, const struct live_process *process, uint64_t address,
		 bool is_older)
{
	add(anchors, (struct anchor){ .pid = process->pid,
				      .process = process->row,
				      .address = address,
				      .started_at = process->started_at,
				      .added_at = clock_now(),
				      .is_older = is_older });
}

/* A copy has no order, so the magic, which is written last, is also read beforehand. */
static bool read_head(const struct anchor *anchor, struct anchor_head *head)
{
	return span_log_read(anchor->memory, anchor->address, head, sizeof(head->magic)) &&
	       head->magic == TALLY_MAGIC_ &&
	       span_log_read(anchor->memory, anchor->address, head, sizeof(*head)) &&
	       head->magic == TALLY_MAGIC_;
}

static void adopt(struct anchors *anchors, struct anchor *anchor, const struct anchor_head *head,
		  pid_t reader)
{
	anchor->state = ANCHOR_READ;
	anchor->log = (struct span_log){ .host = anchors->host,
					 .fd = anchor->memory,
					 .base = PLACE_OF(anchor, own),
					 .ring_size = TALLY_OWN_RING_,
					 .pid = anchor->pid,
					 .process = anchor->process,
					 .started_at = anchor->started_at };
	bool is_on = head->mode == TALLY_TO_OWN_ && (reader || !anchor->is_older);
	bool is_early = head->mode == TALLY_OFF_ && head->early_calls <= TALLY_EARLY_CALLS_;
	span_log_adopt(&anchor->log, is_on || is_early);
	span_log_write_word(&anchor->log, PLACE_OF(anchor, mode), TALLY_TO_OWN_);
	struct anchor_head now;
	if (is_on || !read_head(anchor, &now) || now.early_calls <= TALLY_EARLY_CALLS_)
		return;
	/* The early calls ran out just now, so some open spans have missed their ends. */
	if (is_early)
		span_log_adopt(&anchor->log, false);
	if (!anchor->is_older)
		span_batch_gap(anchors->host->batch, anchor->process,
			       "its first spans and marks came before the recorder had found it; "
			       "name the program in the recorded command");
}

static void greet(struct anchors *anchors, struct anchor *anchor, const struct anchor_head *head)
{
	bool is_shared = head->mode == TALLY_TO_SHARED_;
	pid_t reader = span_log_reader_of(anchor->memory,
					  is_shared ? head->shared : PLACE_OF(anchor, own));
	bool is_foreign = reader && reader != getpid();
	bool is_unwanted =
		anchors->takes_only_volunteers && (is_foreign || head->mode != TALLY_TO_OWN_);
	if (is_foreign && !is_unwanted)
		span_batch_gap(anchors->host->batch, anchor->process,
			       "another recorder takes its spans and marks");
	/* Unless it writes to its own log, one that we know of has joined or has left. */
	bool is_wanted = !is_foreign && !is_unwanted && (!reader || head->mode == TALLY_TO_OWN_);
	if (is_wanted && !head->is_lasting)
		span_batch_gap(anchors->host->batch, anchor->process,
			       "a library of it got no memory for its spans and marks; "
			       "name the library in the recorded command");
	if (is_wanted && head->is_lasting)
		adopt(anchors, anchor, head, reader);
	else
		settle(anchor);
}

static const struct process *process_of(const struct anchors *anchors, uint32_t row)
{
	return profile_process(anchors->host->batch->recording->profile, row);
}

static bool is_fork(const struct anchors *anchors, uint32_t row)
{
	const struct process *process = process_of(anchors, row);
	const struct process *parent = process_of(anchors, process->parent);
	return parent->pid != process->pid && parent->name == process->name;
}

static bool has_joined(const struct anchors *anchors, const struct anchor *anchor)
{
	for (uint32_t row = anchor->process; row; row = process_of(anchors, row)->parent) {
		if (g_hash_table_contains(anchors->host->joined,
					  GUINT_TO_POINTER(process_of(anchors, row)->pid)))
			return true;
		if (!is_fork(anchors, row))
			break;
	}
	return false;
}

static bool has_run_another_program(const struct anchors *anchors, const struct anchor *anchor)
{
	uint32_t count = profile_count(anchors->host->batch->recording->profile, PROFILE_PROCESSES);
	for (uint32_t row = anchor->process + 1; row < count; row++) {
		if (process_of(anchors, row)->pid == anchor->pid)
			return true;
	}
	return false;
}

/* For one that has gone without a word, or that we never got to read. */
static void report_unread(struct anchors *anchors, const struct anchor *anchor)
{
	struct span_batch *batch = anchors->host->batch;
	bool was_on_its_way =
		is_fork(anchors, anchor->process) && has_run_another_program(anchors, anchor);
	if (anchor->state == ANCHOR_READ &&
	    (anchor->log.was_used || (anchor->was_young && !was_on_its_way)))
		span_batch_gap(
			batch, anchor->process,
			"its last 10 ms of spans and marks may be missing, as may those that "
			"were open; end it by exit(), or name it in the recorded command");
	if (anchor->state != ANCHOR_AWAITED || anchors->takes_only_volunteers ||
	    has_joined(anchors, anchor) || was_on_its_way)
		return;
	bool is_refused = anchor->failure == EACCES || anchor->failure == EPERM;
	span_batch_gap(batch, anchor->process, "%s; name the program in the recorded command",
		       is_refused ? "this user may not read its spans and marks from its memory"
				  : "it was gone before its spans and marks could be read");
}

static void drain_own_log(struct anchor *anchor, const struct anchor_head *head, bool is_last)
{
	if (!head->is_leaving && !is_last) {
		span_log_drain(&anchor->log);
		return;
	}
	span_log_conclude(&anchor->log);
	/* So that the next recorder does not take what is left for the program's first calls. */
	span_log_write_word(&anchor->log, PLACE_OF(anchor, early_calls), TALLY_EARLY_CALLS_ + 1);
	span_log_write_word(&anchor->log, PLACE_OF(anchor, mode), TALLY_OFF_);
	span_log_write_word(&anchor->log, PLACE_OF(anchor, is_leaving), false);
	settle(anchor);
}

/* Appends to `chosen` if the module uses another's anchor. */
static void visit(struct anchors *anchors, struct anchor *anchor, bool is_last, GArray *chosen)
{
	struct anchor_head head;
	bool is_there = read_head(anchor, &head);
	if (is_there && head.chosen != anchor->address) {
		struct anchor other = *anchor;
		other.address = head.chosen;
		g_array_append_val(chosen, other);
		settle(anchor);
		return;
	}
	if (is_there && anchor->state == ANCHOR_READ &&
	    span_log_reader_of(anchor->memory, anchor->log.base) != getpid()) {
		anchor->state = ANCHOR_AWAITED; /* it was loaded anew */
		is_there = read_head(anchor, &head) && head.chosen == anchor->address;
	}
	if (is_there && anchor->state == ANCHOR_AWAITED)
		greet(anchors, anchor, &head);
	if (is_there && anchor->state == ANCHOR_READ)
		drain_own_log(anchor, &head, is_last);
	bool is_young = !anchor->is_older && clock_now() - anchor->added_at < YOUTH;
	if (is_there) {
		anchor->was_young = is_young;
	} else if (anchor->state == ANCHOR_READ || is_last ||
		   process_of(anchors, anchor->process)->end) {
		report_unread(anchors, anchor);
		settle(anchor);
	}
	anchors->is_in_hurry |= is_young && anchor->memory >= 0;
}

/* Returns whether some have led to others, which are yet to be visited. */
static bool visit_all(struct anchors *anchors, bool is_last)
{
	anchors->is_in_hurry = false;
	g_autoptr(GArray) chosen = g_array_new(false, false, sizeof(struct anchor));
	GHashTableIter iterator;
	g_hash_table_iter_init(&iterator, anchors->all);
	for (void *pointer; g_hash_table_iter_next(&iterator, &pointer, NULL);) {
		struct anchor *anchor = pointer;
		visit(anchors, anchor, is_last, chosen);
		if (anchor->state == ANCHOR_SETTLED)
			g_hash_table_iter_remove(&iterator);
	}
	for (size_t i = 0; !is_last && i < chosen->len; i++)
		add(anchors, g_array_index(chosen, struct anchor, i));
	return chosen->len;
}

void anchors_drain(struct anchors *anchors)
{
	if (visit_all(anchors, false))
		visit_all(anchors, false);
}

bool anchors_are_in_hurry(const struct anchors *anchors)
{
	return anchors->is_in_hurry;
}

void anchors_conclude(struct anchors *anchors)
{
	anchors_drain(anchors);
	visit_all(anchors, true);
}
