/* The program's own anonymous mappings: counted with --mmap, and searched with --leaks. */
#include <stdarg.h>

#include "injected/agent/ledger.h"
#include "injected/agent/spans.h"

/* Those of the allocator hold the heap, which is counted already. */
static struct thread *enter(const uint64_t *frame)
{
	if (range_holds(next_found()->allocator, frame[1]))
		return NULL;
	return thread_enter_for(AGENT_MMAP | AGENT_LEAKS);
}

/* Returns whether any of the addresses were in a known mapping. */
static bool release(struct thread *thread, const void *start, size_t size)
{
	for (bool has_found = false;; has_found = true) {
		struct agent_span cut;
		int pieces_left;
		process_lock();
		bool is_cut = spans_cut(&process.shared->mappings, (uint64_t)start,
					page_end((uint64_t)start + size), &cut, &pieces_left);
		process_unlock();
		if (!is_cut)
			return has_found;
		ledger_release(thread, RESOURCE_MMAP, cut.row,
			       (struct weight){ (int64_t)(cut.end - cut.start), 1 - pieces_left });
	}
}

static void acquire(struct thread *thread, const void *start, size_t size, const uint64_t *frame)
{
	struct row_key key = { stack_memo_find(thread, frame), ROW_OWN, .resource = RESOURCE_MMAP };
	struct agent_span span = { (uint64_t)start, (uint64_t)start + page_end(size),
				   .row = ledger_find_row(thread, key) };
	if (!span.row)
		return;
	process_lock();
	bool is_listed = spans_add(&process.shared->mappings, span);
	process_unlock();
	if (is_listed)
		ledger_acquire(thread, RESOURCE_MMAP, ledger_row(span.row),
			       (struct weight){ (int64_t)page_end(size), 1 });
	else
		ledger_count_dropped();
}

EXPORT void *mmap(void *wanted, size_t size, int protection, int flags, int fd, off_t offset)
{
	void *start = NEXT(mmap)(wanted, size, protection, flags, fd, offset);
	struct thread *thread = start == MAP_FAILED ? NULL : enter(THIS_FRAME);
	if (thread) {
		release(thread, start, size);
		if (flags & MAP_ANONYMOUS)
			acquire(thread, start, size, THIS_FRAME);
		thread_leave();
	}
	return start;
}

__asm__(".globl mmap64\n.set mmap64, mmap");

/* First, since another thread may get the same addresses as soon as they are free. */
EXPORT int munmap(void *start, size_t size)
{
	struct thread *thread = (uint64_t)start % PAGE_SIZE ? NULL : enter(THIS_FRAME);
	if (thread) {
		release(thread, start, size);
		thread_leave();
	}
	return NEXT(munmap)(start, size);
}

EXPORT void *mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
	va_list rest;
	va_start(rest, flags);
	void *wanted = va_arg(rest, void *);
	va_end(rest);
	void *start = NEXT(mremap)(old, old_size, size, flags, wanted);
	struct thread *thread = start == MAP_FAILED ? NULL : enter(THIS_FRAME);
	if (thread) {
		bool is_known = release(thread, old, old_size);
		release(thread, start, size);
		if (is_known)
			acquire(thread, start, size, THIS_FRAME);
		thread_leave();
	}
	return start;
}
