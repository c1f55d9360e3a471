# METRICS

*alloc-bytes*, *alloc-count*
	All that was requested. *realloc* counts as a free and an allocation of the full new size. A
	forked child counts only its own allocations.

*live-bytes*, *live-count*
	What was not freed at the end, or at a mark.

*peak-bytes*
	What each stack held at its process's peak. It is exact with one thread, and otherwise right to
	64 KiB for each thread. Processes peak at different moments.

*largest-bytes*, *temporary-count*, *slack-bytes*
	The largest request; allocations that their thread freed before it made another; and what the
	allocator added to the requests, by *malloc\_usable\_size*.

*untouched-bytes*, *touched-bytes*, *peak-untouched-bytes*
	Of *live-bytes*, the pages in blocks of 256 KiB or more that are neither in memory nor in swap;
	the rest; and the first again for the blocks that were live at the peak. With transparent huge
	pages, one write touches 2 MiB.

*pinned-bytes*
	The free part of each page, shared equally among the live blocks on it. Not with *--sample*.

*leaked-bytes*, *leaked-count*, *reachable-bytes*
	With *--leaks*. Blocks that only other leaked blocks point to are leaked too.

*mmap-bytes*, *mmap-count*, *mmap-live-bytes*, *mmap-peak-bytes*, *mmap-untouched-bytes*
	With *--mmap*: anonymous *mmap*, *mremap*, *sbrk* and *brk*, except those of the allocator and
	of thread stacks. A process with unseen memory gets them without the option, though under
	*--sample* a few small mappings can then be missing. If their peak is over ten times the heap's,
	the report leads with them.

*fd-opened*, *fd-open*
	With *--fds*: files, streams, directories, pipes, sockets, duplicates, descriptors received
	over a socket, and the *eventfd* kind.

*pool-bytes*, *pool-count*, *pool-live-bytes*, *pool-live-count*, *pool-peak-bytes*
	The blocks that a program reports through _tally.h_.

*cpu*, *samples*
	With *--with-cpu*, from the timer capture. Tally's own time is left out.

Every sample has the label *size*, its class of request sizes. The series *heap* and *rss* give the
timeline, and *rss* leaves out Tally's own tables. A recorder that is killed loses its last step and
at most 0.7 s more, and the program runs on.

# THE SUMMARY

A report without *-m*, *--by*, *--tree* or *--callers* opens with a summary. Each part lists up to
three places, each with up to three frames of your own code. Wrappers such as *xmalloc* are left out.
Peaks of different processes are listed apart and never added up. The timeline is that of the whole
process with the highest peak, whatever the filters.

The parts of resident memory and Tally's own tables add up to the kernel's figure. As there, a shared
page counts in each process, and swap does not count. "From before" has the pages of a forked or
attached process that may hold blocks which Tally never saw. With *--sample*, the allocator's three
parts are estimates.

Resident memory is read at each mark and at the end. It is also read when it has changed by 3% and
1 MiB, which takes at most 4% of the time. The summary shows the last reading, or a mark's with
*--at*. If an earlier one was a third higher, that follows as "Earlier".

# LEAKS

The search follows every aligned word that points into a block. It starts from global and
thread-local variables, registers, the live part of each stack, the program's own anonymous mappings
and the data in its *epoll* sets. A stale pointer can hide a leak, so new blocks under 128 KiB are
cleared in this mode.

All threads are stopped while the process's written pages are copied. If the copy would take over a
quarter of the available memory, they wait for the whole search.

A process is searched in *exit*, *\_exit* and *quick\_exit*. One that a signal ends is searched first, and then ends with the same status and core. There
is a gap instead after SIGKILL, after a fault whose signal is blocked, and under a seccomp filter that
forbids *rt\_sigaction* or *tgkill*. In an attached process, a stack overflow and a handler with
*SA\_RESETHAND* leave that gap too.

In a forked or attached process only the newer blocks are judged, and nearly all anonymous memory
counts as a start. With an allocator other than glibc's, an older block that was freed can hide a
leak. A gap then gives the bytes that may be affected.

# RUNNING PROCESSES

*-p* attaches to each process and its descendants, on x86-64 only.
All figures are growth since then, and freeing an
older block changes nothing. If the recorder is killed, the process runs on, and the next
*tally heap -p* cleans up. *--fds* and *--with-cpu* cannot be used with *-p*.

Attaching needs the right to trace the process, and starting a static or musl program needs
*ptrace*(2). Where that is refused, one line gives the cause and the remedy.

# ALLOCATORS

Tally knows *malloc*, *calloc*, *realloc*, *reallocarray*, *posix\_memalign*, *memalign*,
*aligned\_alloc*, *valloc*, *pvalloc* and every *operator new*, whoever defines them. It also knows
jemalloc's *mallocx* family with any prefix, the *mi\_*, *tc\_*, *PyMem\_* and *PyObject\_* families,
and *\_\_rust\_alloc* with its kin. Where one calls another, only the outermost counts. Libraries
that are opened with *RTLD\_DEEPBIND* or *dlmopen* are covered.

*--allocator* names the functions of another, joined by commas. One that cannot be found or hooked
is a gap, and hooking needs the right to write to _/proc/PID/mem_. Each is written as:

	\[_ROLE_*=*]_FUNCTION_[*:*_POSITION_...]

_ROLE_
	*malloc* (size), *free* (block), *realloc* (block, size) or *calloc* (count, size). Without
	roles, the functions are taken in this order. All but *free* must return the block.

_FUNCTION_
	A name such as *Pool::get*, an address in the program such as *0x401136*, or one in a library
	such as *libpool.so+0x1a0*.

_POSITION_
	Which arguments hold those values, from 1 to 6, if they are not the first. A method's *this* is
	argument 1. For *arena\_get(arena, size)*, write *arena\_get:2*.

An allocation under generated code gets the name that the runtime's map had at that moment. New code
at the same address counts for the old name until the runtime has written the new one, and for up to
10 ms more.

# SANDBOXES

This holds for the timer capture too. If the program's seccomp filter forbids a call that Tally
needs, the profile has a gap:

*futex*, *mmap*, *munmap*
	Recording of that process stops.

*mremap*
	Its forks and later programs are not recorded.

*timer\_create*
	The timer capture does not sample its new threads and forks.

*rt\_sigreturn*
	The timer capture stops sampling that process.

Without *process\_vm\_readv*, the agent checks Python's list of threads before it reads it. An
interpreter or thread that is freed in between can then crash the program.

Tally may not see a filter that is installed with inline assembly until the next fork, thread or
program. From then on it makes only the calls of the C library's allocator and threads, and the timer
does not sample. *-p* reads a process's filters first, which takes root, and does not attach if one
forbids a call that the agent needs.

A program that can see neither Tally's folder in *TMPDIR* nor _/proc_ is not recorded, since the
loader needs a path. *mlockall* does not lock Tally's tables.

# SEE ALSO

*tally-report*(1), *tally-ctl*(1), _heap.md_, _sandboxes.md_ and _limits.md_ in @DOCS@
