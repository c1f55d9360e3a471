# FILES

@COMPAT@
	A link for each name. It is not in PATH, so that it hides no real Valgrind unless you ask.

# SEE ALSO

_callgrind.md_, _igprof.md_ and _oprofile.md_ in @DOCS@
