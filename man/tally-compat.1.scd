# CALLGRIND

Under *valgrind* the program has the command's pid, signals and exit status. It sees the fixed
processor and addresses of *tally count --reproducible*, but real random numbers. Options also come
from _~/.valgrindrc_, *VALGRIND\_OPTS* and _./.valgrindrc_. Dumps add *.*_N_ to the file's name, and
threads *-*_NN_. With *--separate-threads*, a thread dumps and zeroes only its own counts.

*-v*, *--read-inline-info*, *--error-exitcode*, *--num-callers*, *--smc-check* and *--vgdb* are accepted.
These are accepted only with Callgrind's default value: *--separate-recs*, *--separate-callers*,
*--skip-direct-rec*, *--dump-every-bb*, *--collect-bus*, *--simulate-wb*, *--simulate-hwpref*,
*--cacheuse* and *--demangle*. Any other option or tool is refused with status 1.

A file has mode 0600 and no *Timerange*, and its *summary:* equals its *totals:*. It is complete when
the program has ended, or a moment after SIGKILL. A process's last file ends with its gaps, as
comments that Tally reads.

*callgrind\_control* reaches only your own runs of the stand-in, and answers even while the program is
blocked. A backtrace shows the innermost 100 calls. Without a file, *callgrind\_annotate* reads the
first _callgrind.out\*_ that is not empty, then _cachegrind.out\*_, then _profile.tally_.

# IGPROF

*igprof* exits with the program's status, or 125 for a failure of its own. It samples every 5 ms, and
*-pr* interrupts sleeping calls as IgProf's does. Without *-o*, each process gets _igprof.PID.gz_ with
*-z*, and otherwise _igprof.PROGRAM.PID.TIME.gz_. *igprof\_dump\_now*(_name_) is found with *dlsym*, and
writes to a file or to *|*_COMMAND_, only for processes of the recorder's own user. *-pk*, *-pd*, *-ei*,
*-eu*, *-fp*, *-fpi*, *-fpf*, *-finst*, *-np* and *-j* are refused.

*igprof-analyse* exits with 2 after an error. *-r MEM\_LIVE\_PEAK* means *-r MEM\_LIVE --value peak*.
*-mr* renames by the first rule that changes the mangled name, the demangled name or the path. A frame
without a name is *@{*_file_*+*_offset_*}*, in decimal, and the inner calls of a recursion are *f'2*,
*f'3* and so on. A dump has no build ids, so *-g* takes no names from a file in which over a tenth of
the return addresses follow no call. *--tree* goes down to 0.1% and 2,000 levels. *-f*, *-F*, *-lf*,
*-C*, *--callgrind*, *-o*, *--order*, *--dump-allocations*, *--show-pages*, *--show-page-ranges* and
*--show-locality-metrics* are refused.

*--sqlite* prints these tables, for *igprof-navigator*:

*summary*
	counter, total\_count, total\_freq, tick\_period

*files*, *symbols*
	id, name; a symbol also has filename\_id

*mainrows*
	id (the rank), symbol\_id, self\_count, cumulative\_count, kids, self\_calls, total\_calls,
	self\_paths, total\_paths, pct

*children*
	self\_id, parent\_id, from\_parent\_count, from\_parent\_calls, from\_parent\_paths, pct

*parents*
	self\_id, child\_id, to\_child\_count, to\_child\_calls, to\_child\_paths, pct

*--json* has *summary*, the lists of names *files* and *symbols*, and three lists of rows. A row of
*mainrows* is the rank, an index into *symbols*, one into *files*, and the columns above from
self\_count on. A row of *callers* or *callees* is two ranks, and the value, calls, paths and
percentage between them. In both formats a percentage of -101 stands for *new*.

# OPROFILE

An event is OProfile's or Tally's, as in *page-faults:1*. The default is *cycles* with a count of
3,000,000. A count that would swamp the machine is refused.

*operf* uses the folder _./oprofile\_data_. *opcontrol* uses _/var/lib/oprofile_, or the last
*--session-dir*, which it keeps in _~/.oprofile/tally-session-dir_. The readers try both, and also take
a profile or a daemon's folder. The folder holds _samples/current_, _samples/previous_,
_samples/previous.failed_ and _samples/NAME_, the settings in _daemonrc_, and the first line of each
report in _processor_.

*opcontrol --stop*, *--dump* and *--reset* succeed without a daemon. Reports have at most 1,024 groups
of columns, and print gaps on standard error. The kernel's image is *kallsyms*, and code without
symbols is one row, *(no symbols)*. Python's interpreter is folded into *[python]*, unless you name an
image or ask for addresses. *--objdump-params* takes only *-Mintel* and *-Matt*.

These are refused: *--verbose*; opcontrol's *--kernel-range*, *--buffer-watershed*, *--cpu-buffer-size*
and its options for Xen and s390; and ophelp's *--cpu-type* and *--extra-mask*.

These commands have no stand-in:

*opimport*
	Not needed, since a profile is the same on every machine.

*op-check-perfevents*, *op\_help*
	Use *tally events*.

*opjitconv*, *-agentlib:jvmti\_oprofile*
	Tally reads perf maps and jitdump files.

*op\_start*
	Use *tally daemon*. *--ctr0-event* and *--ctr0-count* become *-e* _EVENT_*@*_COUNT_, and
	*--pgrp-filter* becomes *--pgrp*. For *--pid-filter*, use *tally record -p*.

*oprofpp*
	Use *tally report*, and for *--list-symbol* use *tally annotate --asm --function*.

*op\_to\_source*
	Use *tally annotate*. *--assembly* and *--source-with-assembly* become *--asm*,
	*--sort-by-counter* becomes *-m*, *--with-more-than-samples* becomes *--min-share*, and
	*--until-more-than-samples* becomes *--cumulative*.

*oprof\_start*
	Use *tally view --control*.

# FILES

@COMPAT@
	A link for each name. It is not in PATH, so that it hides no real Valgrind unless you ask.

# SEE ALSO

*tally-count*(1), _callgrind.md_, _igprof.md_ and _oprofile.md_ in @DOCS@
