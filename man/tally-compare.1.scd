# COMMANDS

A command of only words, quotes and _NAME_=_VALUE_ prefixes runs without a shell. Otherwise both run
with *bash -o pipefail -c*, and the shell's work is in both totals. A crash anywhere in a pipe or a
list is then an error, unless you write *|| true*. A writer that SIGPIPE ends is not, unless the
command also has *&&*. An ordinary failure of _a_ in _a_*;* _b_ is not noticed, so prefer *&&*. With
*--shell*, or without bash, only the shell's own status counts.

Standard output is discarded, and the last 64 KiB of standard error are shown after a failure.
Standard input is _/dev/null_, unless Tally's own is a file or *--input* names one. Profiles are
written under *TMPDIR* and removed. Ctrl-C, SIGTERM and SIGHUP reach every process of the current
run, and those that still run a second later are killed.

Filters name a program as the new side does, and marks do not work with times. A count keeps no
stacks unless *--stacks*, *--focus* or *--exclude* asks for them.

# COUNTS

The commands run in pairs. If each side repeats its count, the result is exact. That takes 2 pairs
if the sides are within 0.1%, and 5 if they differ. Runs count as equal within 0.01%.

If only the first run differs, as when it fills a cache on disk, the first pair is left out. If later
runs differ too, the count is treated as a time is. What happens in none of the runs cannot show, so
give a program with a rare slow path *--runs 50*. Use *--runs 1* for a command that can run only once.

The two runs of a pair get the same random bytes, so that luck favours neither. Each pair has a fresh
seed of 256 bits, which is never stored or shown. With *--seed*, anyone who knows the text can work
out the keys that the programs make.

# TIMES

After one unmeasured run of each, the commands take turns in the order old, new, new, old, so that
drift favours neither. The result is the mean difference within the pairs, with a 99.9% interval
from Student's t. There are 8 pairs at first, and at most 256. With at most six looks at the
interval, normal noise gives a wrong fail in under 0.3% of comparisons.

For *cpu* the total is the kernel's own account, which includes time in the kernel for any user and
about 1 ms for starting. The rows come from samples, so they do not add up to it exactly. The total
comes from the samples under a filter, and if they always show more than the kernel's account.

# VERDICTS

Without *--fail-over*, the verdict is *worse* or *better* if a count moved by more than 0.1% or a time
by more than 1%. Otherwise it is *same*, or *inconclusive* if the interval reaches beyond 3%.

It is an error if a command fails, if a count has no instructions at all, or if the filters leave
nothing on either side.

Gaps are judged as by *tally-diff*(1). A process that an unmeasured run left behind is a gap too,
since it may do the work of later runs, as a build server does.

# SEE ALSO

*tally-diff*(1), *tally-count*(1), _ci.md_ and _json.md_ in @DOCS@
