# ENVIRONMENT

*LIBPFM\_FORCE\_PMU*
	Shows the events of another model of processor, such as *skl*.

# SEE ALSO

*tally-record*(1), *tally-stat*(1), _events.md_ in @DOCS@
