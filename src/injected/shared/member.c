#include "injected/shared/member.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "injected/shared/clock.h"
#include "injected/shared/datagram.h"
#include "injected/shared/heritage.h"
#include "injected/shared/own_memory.h"
#include "injected/shared/proc_text.h"
#include "injected/shared/system.h"

struct link_member member;

static struct link_request request_for(const struct question *question)
{
	return (struct link_request){ .type = question->type,
				      .member = heritage.link.member,
				      .inner_pid = (int32_t)system_call(getpid, 0),
				      .pool = member.pool,
				      .anchor_offset = member.anchor_offset,
				      .words = { question->words[0], question->words[1],
						 question->words[2] } };
}

bool member_ask(const struct question *question, struct link_reply *reply)
{
	struct link_reply unwanted;
	reply = reply ?: &unwanted;
	int64_t before = clock_own();
	if (!member.mailbox || !mailbox_ask(member.mailbox, request_for(question), question, reply))
		return false;
	clock_compare(before, reply->time, clock_own());
	return true;
}

static bool ask_by_datagram(const struct question *question, struct link_reply *reply,
			    int fds[LINK_FD_COUNT])
{
	struct link_request request = request_for(question);
	int64_t before = clock_own();
	if (!datagram_is_allowed() || !datagram_ask(&request, reply, fds))
		return false;
	clock_compare(before, reply->time, clock_own());
	return true;
}

static bool take_mailbox(void *page)
{
	return (member.mailbox = own_memory_grow(page, sizeof(*member.mailbox), 0));
}

/* Another process may have the recorder's pid in this namespace, so the file is looked at first. */
static int open_recorders_fd(int number)
{
	char path[PROC_TEXT_PATH_SIZE];
	struct stat status = { 0 };
	proc_text_path(path, heritage.link.recorder_pid, "fd/", number);
	system_call(newfstatat, AT_FDCWD, path, &status, 0);
	if (!S_ISREG(status.st_mode) ||
	    (!member.mailbox && status.st_ino != heritage.link.mailbox_inode))
		return -1;
	return (int)system_call(openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC);
}

static void *join_through_kept_fds(const struct question *question, struct link_reply *reply)
{
	member.pool = heritage.link.kept_pool;
	if (!take_mailbox(own_memory_map_page(heritage_kept_fd(LINK_FD_MAILBOX), 0)) ||
	    !member_ask(question, reply))
		return NULL;
	return own_memory_map_page(heritage_kept_fd(LINK_FD_POOL), reply->place.offset);
}

/* `fd` is closed. If it is missing, as with only one to spare, the recorder's own stands in. */
static void *map_and_close(int fd, int recorders_fd, uint64_t offset)
{
	fd = fd >= 0 ? fd : open_recorders_fd(recorders_fd);
	void *page = own_memory_map_page(fd, offset);
	system_call(close, fd);
	return page;
}

/*
 * A program that we were not in may have confined this one. Then it gets the files from /proc,
 * with the calls that the loader has just made.
 */
static void *join_afresh(const struct question *question, struct link_reply *reply)
{
	heritage.link.member = 0;
	int64_t filter_count = proc_text_number(proc_text_status(0, "Seccomp_filters:")) -
			       heritage.link.foreign_filter_count;
	int fds[LINK_FD_COUNT] = { -1, -1, -1 };
	bool is_answered = filter_count <= filters.count && ask_by_datagram(question, reply, fds);
	take_mailbox(map_and_close(fds[LINK_FD_MAILBOX], heritage.link.recorders_mailbox_fd, 0));
	void *page = NULL;
	if (member.mailbox && (is_answered || member_ask(question, reply)) && reply->place.size)
		page = map_and_close(fds[LINK_FD_POOL], reply->recorders_pool_fd,
				     reply->place.offset);
	else if (fds[LINK_FD_POOL] >= 0)
		system_call(close, fds[LINK_FD_POOL]);
	filters_check_count(filter_count);
	return page;
}

static void *reach(struct link_place place)
{
	return member.anchor && place.size && place.offset > member.anchor_offset
		       ? own_memory_reach(member.anchor, place.offset - member.anchor_offset)
		       : NULL;
}

/* Returns the first page of the reply's place. */
static void *ask_to_join(uint64_t word, struct link_reply *reply)
{
	struct question question = { .type = LINK_JOIN,
				     .words = { member.mailbox ? LINK_AFTER_FORK : LINK_AFTER_EXEC,
						word } };
	if (member.mailbox)
		return member_ask(&question, reply) ? reach(reply->place) : NULL;
	if (heritage_kept_fd(LINK_FD_MAILBOX) >= 0 && heritage_kept_fd(LINK_FD_POOL) >= 0)
		return join_through_kept_fds(&question, reply);
	heritage_close_fds();
	return join_afresh(&question, reply);
}

void *member_join(uint64_t word, struct link_reply *reply)
{
	*reply = (struct link_reply){ 0 };
	void *page = member_can_go_on() ? ask_to_join(word, reply) : NULL;
	if (page && !reply->place.size) {
		system_call(munmap, page, PAGE_SIZE);
		return NULL;
	}
	char *memory = own_memory_grow(page, reply->place.size + PAGE_SIZE, 0);
	if (!memory)
		return NULL;
	system_call(madvise, memory, reply->place.size, MADV_DONTFORK);
	if (member.anchor)
		system_call(munmap, member.anchor, PAGE_SIZE);
	member.anchor = memory + reply->place.size;
	member.anchor_offset = reply->place.offset + reply->place.size;
	heritage.link.member = reply->member;
	member.pool = reply->pool;
	filters_check_count((int64_t)reply->filter_count - heritage.link.foreign_filter_count);
	return memory;
}

/* From Linux 5.13 on, a page of a private mapping can be duplicated, and the copy grown. */
static void show_file(uint64_t address, struct link_window wanted, struct link_reply *reply)
{
	long page = system_call(mremap, wanted.page, PAGE_SIZE, PAGE_SIZE,
				MREMAP_MAYMOVE | MREMAP_DONTUNMAP);
	if (page < 0)
		return;
	long start = system_call(mremap, page, PAGE_SIZE, wanted.size, MREMAP_MAYMOVE);
	if (start >= 0)
		member_ask(&(struct question){ .type = LINK_WINDOW,
					       .words = { address, start, start + wanted.size },
					       .may_take_long = true },
			   reply);
	system_call(munmap, start < 0 ? page : start, start < 0 ? PAGE_SIZE : wanted.size);
}

bool member_ask_for_mapping(const struct question *question, uint64_t address,
			    struct link_reply *reply)
{
	if (!member_ask(question, reply))
		return false;
	if (!reply->window.page)
		return true;
	show_file(address, reply->window, reply);
	return member_ask(question, reply);
}

void *member_map(struct link_place place, uint64_t address)
{
	return own_memory_grow(reach(place), place.size, address);
}

bool member_is_heard(void)
{
	return member.mailbox && !mailbox_is_deaf(member.mailbox);
}

bool member_is_stalled(void)
{
	return member.mailbox && mailbox_is_stalled(member.mailbox);
}

bool member_can_go_on(void)
{
	return system_may_call(futex, &member.anchor, FUTEX_WAIT, 1, &member.anchor) &&
	       system_may_call(futex, &member.anchor, FUTEX_WAKE, 1) &&
	       system_may_call(mmap, 0, PAGE_SIZE, PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS, -1) &&
	       system_may_call(munmap, &member.anchor, PAGE_SIZE);
}

bool member_can_pass_on(void)
{
	return member_can_go_on() &&
	       system_may_call(mmap, 0, PAGE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, 3) &&
	       system_may_call(mremap, &member.anchor, PAGE_SIZE, 2 * PAGE_SIZE, MREMAP_MAYMOVE);
}

bool member_keep_descriptors(void)
{
	if (!member.anchor || !*heritage.keys.socket || member_is_stalled() ||
	    heritage_kept_fd(LINK_FD_MAILBOX) >= 0)
		return false;
	struct link_reply reply;
	int fds[LINK_FD_COUNT];
	if (!ask_by_datagram(&(struct question){ .type = LINK_DESCRIPTORS }, &reply, fds))
		return false;
	heritage_keep_fds(fds);
	heritage.link.kept_pool = reply.pool;
	return true;
}

static long lock_present_memory(int flags)
{
	struct link_range ranges[LINK_MAX_TEXT / sizeof(struct link_range)];
	struct question question = { .type = LINK_PROGRAMS_MEMORY, .reply_text = ranges };
	struct link_reply reply;
	while (member_ask(&question, &reply) && reply.words[0] <= LENGTH_OF(ranges)) {
		if (!reply.words[0])
			return question.words[0] ? 0 : -ENOSYS;
		for (size_t i = 0; i < reply.words[0]; i++) {
			uint64_t size = ranges[i].end - ranges[i].start;
			/* Only this first call tells a limit from pages that cannot be filled. */
			long failure = system_call(mlock2, ranges[i].start, size, MLOCK_ONFAULT);
			if (failure)
				return failure;
			if (!(flags & MCL_ONFAULT))
				system_call(mlock2, ranges[i].start, size, 0);
			question.words[0] = ranges[i].end;
		}
	}
	return -ENOSYS;
}

long member_lock_programs_memory(int flags)
{
	if (!member.anchor)
		return system_call_for_program(mlockall, flags);
	if (flags & MCL_FUTURE)
		own_memory_expect_locking();
	if (!(flags & MCL_CURRENT) || flags & ~(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT) ||
	    !system_may_call(mlock2, &member.anchor, PAGE_SIZE))
		return system_call_for_program(mlockall,
					       flags | (flags & MCL_CURRENT ? MCL_ONFAULT : 0));
	long failure = lock_present_memory(flags);
	/* Without a list of the program's mappings all are locked, but only as they are touched. */
	if (failure == -ENOSYS)
		return system_call_for_program(mlockall, flags | MCL_ONFAULT);
	if (failure)
		system_call(munlockall, 0);
	return failure || !(flags & MCL_FUTURE)
		       ? failure
		       : system_call_for_program(mlockall, flags & ~MCL_CURRENT);
}
