# LISTINGS

By default there are up to 10 functions, and those whose source exists come first. Any option that
chooses functions lifts that default. An inlined function has a listing of its own.

The cheapest rows are folded as long as they add up to no more than 2% of the function's cost. A
callee is shown from 1% of its total. A figure that starts with a "less or equal" sign is an upper
bound, because call arcs cannot tell which recursive calls came back to that line. With estimated
stacks there are no totals.

# ASSEMBLY

A listing covers a function's machine code with all that was inlined into it. Each column of brackets
is one depth of loops, up to 6. The code comes from the first of these that has it:

. The profile, which keeps the hottest functions. Without the binary, only instructions that have a
  cost have a known line.
. The binary at its recorded path, if it has the recorded build id or modification time. Most
  imported formats have neither. The binary must then be no newer than the profile, and nine in ten
  of a function's addresses must fall on its instructions. Callgrind needs *--dump-instr=yes*, and
  with *--collect-jumps=yes* a branch says how often it was taken.
. A copy with the same build id in a *--debug-dir*.

# SOURCE

Tally tries each *--path-map*, then each *--source-dir* with ever shorter endings of the path, and
then the path itself. Distributions' paths are relative, and *.=*_NEW_ maps those. The file must lie
below the current folder or one that these options name, after symbolic links are resolved.
*--source-dir /* lifts that limit. The folder of Python's standard library also serves its frozen
modules.

*--output-dir* writes _DIR/PATH.annotated_, and never anything outside _DIR_.

# SEE ALSO

*tally-report*(1), _annotate.md_ in @DOCS@
