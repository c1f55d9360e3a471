# FILES THAT ARE READ

A _FILE_ can be a profile, another tool's file, a daemon's folder or a store's URL. A damaged file is
read as far as possible, with a warning. A file that is still being recorded is read up to the
present, but a copy of one counts as cut.

A run counts once however often it is named, and of two copies the fuller one counts. Exports of
different times or threads of one run add up, and those that overlap in part are refused. A run that
was exported to another tool's format counts as another run.

A profile that has call arcs and no stacks has exact self costs and calls. Its totals are exact too,
unless the report says that recursion makes them upper bounds. For trees, *--focus*, *--exclude* and
*--image*, each function's cost is shared among its callers in the proportions of their arcs.

# ROWS

A function is its name, image and source file, and an inlined call is a frame like any other. With
*--by process*, each *exec* starts a new row. Every grouping works with *--tree*, and those by code
work with *--callers*. There, a caller's row has the function's cost when called from there.

A process has one command for its whole life. If it changes its title, that is the title under which
it used the most CPU time. The middle of a command of over 4,096 bytes is left out, and a process
that lives for a millisecond may go by its name alone.

*--min-share* applies to a row's total in a tree or when sorted by total, and otherwise to its self
cost. Growth is sorted by size, whatever its sign, and has no shares where gains and losses cancel.
A flame graph draws them apart. For a maximum such as *largest-bytes*, a box is as wide as the sum of
its stacks' largest values.

# YOUR OWN CODE

Code is yours unless its image or source is installed (_/usr/lib_, _/usr/include_, _site-packages_,
_node\_modules_, _.cargo/registry_ and the like), or it belongs to the kernel, a runtime or a standard
library. Code without debug information is not yours if *main* has some. If that leaves nothing, all
but the kernel and the standard libraries is yours. *--library* and then *--own-code* overrule this.

Filters still see whole stacks, so *--own --focus malloc* shows which of your functions spend time in
*malloc*. A stack without any of your code counts for *[no own code]*.

# TIMES AND MARKS

_WHEN_ and _MARK_ are each a mark's name or number, or a time since the start such as *250ms* or
*2m*. A bare number is seconds only for *--since* and *--until* in a profile without marks.

A time on the clock is *14:30:15.250*, *'2026-03-01 14:30:15'*, ISO 8601 with a zone, or seconds since
1970 as in *@1767000000.25*. Without a zone it is local, and without a date it is the nearest to the
run. Marks and such times cannot be used in merged files. For a daemon's folder or a store, *10m* is
ten minutes ago, *14:30* is the latest such time, and a date alone or *now* works too.

*--until* _X_ and *--since* _X_ always split a run in two. What happens at that very moment belongs
to the first part if _X_ is a mark, and to the second if it is a time. *--at* always includes it.

*tally info* shows each metric's rule. A *sum* gives the cost in the range, and a *maximum* the largest
value in it. A *level* gives the level at the end, or with *--since* the growth. A *peak* is always
read at each process's peak. A wait counts for its part within the range, except in *longest-wait*
and for waits from an imported file or a store.

# STEPS

*heap* and *count* store their counters in steps, and a range gets whole steps. The report says how
long a step is if the range cuts one, and *tally info* shows a bound as *step-ms*. A mark ends the
step, though one that a counted program sets does so only for its own process.

A step lasts 250 ms while that takes under 1% of a CPU and 4 KB of the file a second. Otherwise it
grows to 1 s, or in a long run to a hundredth of its age and at most 10 s. It is longer still if
steps would take a fifth of a CPU or 50 KB a second. On a busy machine a step of *count* can last
10 s.

# REGROUPING

The order is *--native*, *--no-templates*, *--rename*, *--collapse-image*, *--collapse-recursion*, and
then the filters. So a filter that names a function of Python's interpreter needs *--native*.

*--no-templates* merges overloads too. In *--rename* the last *=* divides the rule, *\\1* is a group,
and rules chain. *--collapse-recursion* drops immediate repeats of a cycle of up to 32 calls. A rule
that matches nothing gets a warning.

# WAITS AND LOCKS

The kind of a wait follows from its system call. Many locks are built of conditions, semaphores or
*epoll*, as in Java, Python and PostgreSQL. Such a wait counts as a lock if the function that waits
is named like one, so this needs symbols.

A lock goes by its variable or its address, or else by the function that takes it. Filters choose
among the waits, and their holders are shown whatever their thread. A holder that ends in a tail call
of the unlock is no longer on the stack, so its caller is charged.

"Threads running at once" compares the CPU time in each slice of ten sampling periods with the
slice's length. So threads that take turns count as one, and so can short bursts that overlap.

# SPANS

The median and the 99th percentile are durations of real calls. The columns *CPU* and *wait* come
from samples, and are blank for a call shorter than two periods. *--since* and *--until* take a call's
times as they are printed, and with *--spans* keep each call that reaches into the range.

*--slowest* ranks calls against others of their name, after the other filters. With *--spans*, each
figure is a mean for one call, paths with under 2% of the extra time are left out, and at most 20
names are compared. The report warns if the slow calls have too few samples.

A sampled span counts by the number of calls that it stands for. The costs inside it are scaled up
only if one name is chosen. An unfinished call is ranked by its time so far, and is in no percentile.
A call that ended on another thread keeps all that its first thread did meanwhile.

# TEXT

A name that is too long first loses its return type, then its template arguments and parameters, and
last its outer scopes. Rows that would then look alike get the words in which they differ, or a
number. A shortened name can be given to *--callers* and *--zoom*. Control characters and bytes that
are not UTF-8 appear as *\\x*_NN_. The metric *Ir* means *instructions*.

# DEBUG FILES THAT COME LATER

*report*, *annotate*, *diff* and *export* look for each image that has a build id and no lines. They
try the binary itself, _.build-id/_ in each *--debug-dir* and in _/usr/lib/debug_, any file directly in
a *--debug-dir*, the servers in *DEBUGINFOD\_URLS*, and *.gnu\_debuglink*. A file counts only if it has
the recorded build id. A recorded name never changes, and neither does the profile's file.

A pprof file has offsets in place of addresses. It gets names only if the binary is at hand and was
laid out as GNU ld does it.

# SEE ALSO

_reports.md_, _json.md_ and _troubleshooting.md_ in @DOCS@
