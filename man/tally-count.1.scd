# COUNTING RULES

- An instruction counts when it completes. One that faults does not, and a restarted system call
  counts once.
- A REP-prefixed instruction counts once for each iteration, and once more for the final test.
- A PLT stub's instructions count for the call that passes through it.
- A jump to the start of another function is a call, which returns with its caller.
- A signal handler and a coroutine are roots. Their cost is no part of what they interrupted or what
  resumed them. A goroutine keeps its open calls when Go moves it.
- A recursive call goes back to the place in the stack where its function already runs, so *a;b;a;c*
  becomes *a;c*.

Address randomisation is switched off where that is allowed. A _GLOB_ matches a function's demangled
name, with or without its parameters, or its symbol. *--toggle-collect* acts at the outermost entry
and exit, and implies *--collect-atstart=no*. *RUNNING\_ON\_VALGRIND* is 1.

Code runs faster while it is not counted, unless what it does can affect later counts. That is so
with *--branches*, *--sharing*, *--serial-threads* and *--reproducible*, and with *--cache* while only
collection is off.

Lines, instructions and inlined calls are exact in the sum of all calls of their function. In one of
several stacks, or under a *--focus* that keeps only some, they share its exact cost as they do in
all its calls. The report then says "lines estimated" or "inlined calls estimated", and its JSON has
*estimated* set.

Generated code has the name that its address had when it first ran, or else is one function,
*[anonymous]*. If its map appears only later, self costs get their names but totals and stacks are
merged, and a gap says so.

# DIFFERENCES FROM CALLGRIND

- The program sees the real processor, without transactions, shadow stacks and extensions that Zydis
  4.0 does not know. The vDSO is used and counted. *--reproducible* makes the C library pick the same
  code as under Callgrind.
- Recursive calls and clones such as *f.cold* are part of their function. Inlined calls are functions
  of their own.
- A loop whose head is a function's first instruction is a jump, and not recursion. A tail call to a
  function without a symbol is a call. A call of the next instruction is neither.
- Iterations of a REP-prefixed instruction are not listed as jumps.
- Instructions before a fault are counted, if the program handles the signal.
- Each coroutine has its own stack of calls.
- *.init*, *.fini* and the stubs of *.plt.got* are in their image.
- Zeroing and dumping act on the whole process. Switching instrumentation keeps the open calls.
- *exec* is always followed. A child of *fork* starts at 0, inside its parent's open calls.
- Each thread and each child has its own caches and predictors, which start cold.
- A load whose result is unused is still a read.

# CACHES AND BRANCHES

A cache's line size and its number of sets must be powers of two. A line has 16 to 4096 bytes, a set
up to 4096 ways, and a cache up to 65,536 lines, or 16 million for the last level. Caches with
8 ways and lines of 64 bytes are simulated fastest.

Caches are indexed by virtual address and replace the least recently used line. Writes allocate, and
only a first-level miss reaches the last level. An access across two lines counts as one access and
at most one miss. An instruction that changes memory in place is one write, and with *lock* also one
read. Prefetches are not accesses, and one thread's write evicts nothing from another's cache.
Starting or stopping the count empties the caches, and toggling collection does not. Without
*--reproducible*, a large block that *realloc* moves misses again.

A conditional branch is predicted by one of 16,384 two-bit counters, chosen by the last 7 outcomes
and the low 7 bits of its address. An indirect one is predicted to go where the last with the same
low 9 bits went. Returns are not modelled.

# REPRODUCIBLE COUNTS

*--reproducible* fixes these:

- CPUID, *xgetbv* and *AT\_HWCAP* show a Haswell. *--cpu-model x86-64-v2* leaves out AVX, for older
  hosts.
- Tally places the stack, the heap, the libraries and each environment variable itself.
- *AT\_RANDOM*, *getrandom*, _/dev/urandom_, _/dev/random_, *rdrand* and *rdseed* give a fixed stream
  for each thread and child.
- *rdtsc*, *rdtscp* and *rdpid* give the thread's instructions so far, on core 0. The vDSO is hidden.

These can still vary:

- Whatever the program reads: the time, process ids, _/proc_ and _/sys_, the order of a directory,
  resource limits, and the number of CPUs, which *taskset*(1) fixes.
- The names and number of variables, which *getenv* walks, and the length of the arguments and of the program's path. A
  variable's length matters for a program that copies them all, as shells and Python do.
- The size of a signal's frame, and the last bits of *rcpps* and *rsqrtps*.
- The addresses of *MAP\_32BIT*, *MAP\_HUGETLB*, *MAP\_GROWSDOWN* and *shmat*, and any beyond 250 GiB.
- Threads, without *--serial-threads*. With it, timeouts and the moments at which other processes
  answer still vary, and the order is less strict where _/proc_ is not mounted.

Under *--serial-threads* a turn ends after 50,000 straight runs of code, or at a system call that may
wait. Each turn costs a few microseconds.

A seed is any text, and the random numbers are ChaCha20 under its SHA-256. So they are as hard to
guess as the seed is, but two runs with one seed make the same keys. Another seed shows how much a
count owes to the layout of a hash table. Other users can read *--seed* on the command line for a
moment, so pass a secret one in *TALLY\_SEED*.

# SHARING

These make one thread wait for another: starting and joining, barriers, semaphores, OpenMP's regions,
reading from a pipe, socket or eventfd that the other wrote to, and testing a variable that the other
has set. These do not: locks, atomic counters, sleeping, calls of the C library, and a variable that
is set in a busy loop.

A freed block does not conflict with the one that takes its place. Accesses in the C library and in
OpenMP's runtime count a sixteenth towards the threshold of 256. Two places on a line that are both
truly shared, like the parts of a mutex, count as true sharing only. A string instruction counts once
for each line.

A block is named by where it was allocated, and gets its type from the pointer that receives it.
Blocks of one size from the same calls are one object. "Several side by side" means that a line holds
more than one of them. Threads are compared when their process ends, so both metrics have that time,
and neither has a total in callers.

Nothing is followed until a process starts its second thread. Then a thread takes up to 4 MiB, and a
block 96 bytes and a quarter of its size, up to 2 KiB. A thread's table holds 32,768 sums. Once
131,072 have lost their place, it keeps only those with at least 64 accesses.

# ENVIRONMENT

*TALLY\_SEED*
	The seed under *--reproducible*, where other users cannot read it. The command does not see it.
	Without a secret seed, anybody can predict the random numbers of such a run.

# SEE ALSO

*tally-report*(1), *tally-compare*(1), _count.md_, _simulation.md_, _sharing.md_ and _limits.md_ in @DOCS@
