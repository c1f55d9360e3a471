# MATCHING

The metric, filters and regrouping apply to both sides, and each side finds a mark in its own file.
Metrics that differ in name, unit or rule are refused. So are counts of *samples* that were taken at
different rates; compare *cpu* instead.

Images are paired by name, then by build id, then as versions of one library, and last as the program
that was run. Functions are paired by name, image and source path. For those left over the match
loosens step by step while it stays unique, down to the name without a compiler's suffix. Commands
are paired whatever their temporary files are called.

Code without symbols is known by its address, which means nothing in another build. So all the
nameless code of a rebuilt image is one row, _IMAGE_*+0x\**.

# NOISE

Counts of samples are taken as Poisson, and the margin is three times the square root of both sides'
samples together. Imported folded stacks are taken to be samples.

Times and cycles get a further allowance of 10% of the smaller side. It is 50% if builds and arguments
are the same and the functions' shares moved by under 10% in all, because runs of one build differ by
that much on a busy machine. A profile with Python code never gets 50%, since its script may have been
edited. To find your own figure for *--jitter*, record one build several times.

For the total, the two margins combine as the root of their squares. For a row they are added, which
is wider, so that a long table has few false alarms.

# GAPS

A gap on the new side blocks a pass, and one on the old side blocks a fail. These are the exceptions:

- A failed command on the old side blocks a pass too.
- Lost samples, and time that is in no sample, block only a verdict that their amount could change.
  That includes an ordinary user's time in the kernel.
- A missing search for leaks blocks only verdicts on leaks, and unseen memory only those on the heap.
- *--duration* and a filter on export block nothing if both sides have them. A daemon's downtime
  blocks nothing with *--scale*.
- For a level such as *live-bytes*, a cut recording may have missed frees, so it blocks both verdicts.
- A gap in a process or a time that the filters leave out does not count.

A note in a profile of Tally 0.1.0 counts as a gap. It is an error if the filters leave nothing on
either side, or if only the new profile is empty and no gap says why.

# SEE ALSO

*tally-compare*(1), *tally-report*(1), _diff.md_ and _json.md_ in @DOCS@
