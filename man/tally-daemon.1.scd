# SEE ALSO

*tally.conf*(5), *tally-ctl*(1), *tally-push*(1), @DOCS@/machine.md
