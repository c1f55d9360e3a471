# WRITING

*-o* replaces only a file of the same format, or an earlier export that Tally cannot read, such as an
SVG. It keeps no _FILE.old_. Binary formats are never written to a terminal. A filtered export has a
gap that names the filters but not their values. It keeps the spans that pass them, each with its
whole duration. Python's interpreter is folded away unless you give *--native*, except in *tally*.

A profile with call arcs and no stacks is exported exactly as *callgrind*, *sqlite* or *tally*, and
otherwise with estimated stacks. *speedscope*, *firefox* and *svg* draw costs as widths, so they
refuse a maximum or a negative cost.

*pprof*
	Has lines, inlined calls, build ids, and labels such as *pid*, *tid* and *thread\_name*, but no
	times. Gaps are comments, which Tally reads back. pprof's totals for a maximum mean nothing.

*callgrind*
	Gives the same self and inclusive costs as *tally report*. For that, a recursive call goes to
	*f'2* and has its cost in a comment, and a function that is both a root and a callee is called
	from *[root]*. Calls that come from stacks have a count of 1. Threads are added up, maximums are
	left out, and *alloc-bytes* becomes *allocBytes*.

*speedscope*, *firefox*
	Have each thread's samples in order of time. For a level, a profile without times, or over a
	million samples, each stack appears once instead. The Firefox file has version 55 of the
	processed format, with marks and the 100,000 longest spans.

*svg*
	Draws at most 30,000 frames and 2,000 rows. Click to zoom, and press */* to search.

*html*
	Filters by time, span, thread and function by itself. *--source* adds the hot parts of the 100
	functions with the most self cost, and the source of the 100 with the highest total. Assembly,
	and the source of a count, keep the costs of the whole export. The heap's curve and peak of each
	process that stays are whole.

*igprof*
	Has all threads and processes in one tree, with the chosen metric's counter first. Any other
	time becomes *PERF\_TICKS*. Inlined calls count for the function that holds them. Names are
	mangled where Tally knows how, and otherwise have *%28* and *%29* for parentheses.

*llvm-profile*, *bolt*, *symbol-order*
	Read the binary that ran, or a copy in a *--debug-dir*. The first covers all your own programs
	and libraries. The others cover the costliest, or the one that *--image* names. Filters of
	stacks do not apply, and the BOLT file has no mispredictions.

# READING

All commands read these. Text may have CRLF, a byte-order mark and any encoding, and mangled names are
demangled. A malformed file is refused with the place and the cause.

*callgrind*
	*Ir* becomes *instructions*, and other events keep their names, derived ones such as
	*event: Cycles = Ir + 10 \* D1mr* too. Symbol versions are dropped. Parts are
	added up, and *f'2* is merged into *f*. The total is the sum of the costs, since the line
	*summary:* can be wrong; Tally warns if *totals:* disagrees or is missing. *fi=* or *fe=* before
	*fn=* names the function's file. A call without *cfi=* or *cob=* stays in the caller's file and
	image, unless the only such function is elsewhere. *rcalls=* is a call.

*pprof*
	Each sample type becomes a metric, with times in nanoseconds. The labels *pid*, *tid* and
	*thread\_name* name the thread. *drop\_frames* is not applied.

*folded*
	A line is _root_*;*...*;*_leaf VALUE_, and the metric is *samples*. A frame that ends in *\_[k]* is
	the kernel's, and a stack that starts with *[truncated]* is cut. If any value has a fraction,
	the metric is *weight*, which JSON and CSV give in *millionths*, up to a total of 4.6 trillion.
	The two columns of a differential flame graph are not read.

*perf script*
	The fields must include *ip* and *sym*. Without *+pid* each thread appears as a process.
	*cpu-clock* and *task-clock* become *cpu*. A stack counts as complete only if it reaches *main*
	or a thread's start, so a recording without call chains shows nearly all stacks as cut.

*gperftools*
	The file has only addresses, so names come from the binaries at their paths. One that is missing
	or was rebuilt gets a warning. The file has no build ids, so a change that moves no call goes
	unnoticed.

*igprof*
	A dump names only exported functions. A counter that _igprof.md_ does not list becomes the
	metrics _NAME_ and _NAME_*-count*. IgProf's own 1,048,544-byte blocks are dropped.

# LIMITS ON READING

A file may unpack to 16 GiB, through 2 layers of compression. It may expand to 256 MiB, or to 200
times what has been read of it, and xz or zstd data may ask for 1 GiB of memory.

It may have 256 metrics, each with a total below 2^63. A stack may have a million frames, an address
1,024 inlined calls, a name 1 MiB, and a pprof file's call tree 100 million frames.

# SEE ALSO

*tally-report*(1), _formats.md_, _files.md_ and _sql.md_ in @DOCS@
