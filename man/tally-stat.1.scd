# COUNTS

The default events are *task-clock*, *context-switches*, *cpu-migrations* and *page-faults*. Where
there are counters, *cycles*, *instructions*, *branches* and *branch-misses* are added. Switches and
migrations are right without privilege too. With *--repeat* the spread is the standard deviation, and
a failure ends the series. *--pgrp* means *-p* with the group's members.

By thread, counts are exact if the command runs to its end on a kernel that reports each thread's
final count, as 7.3 does and 6.1 does not. Otherwise a new thread's first moments are missed.

# SEE ALSO

*tally-events*(1), _events.md_ and _json.md_ in @DOCS@
