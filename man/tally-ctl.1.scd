# SETTINGS AND MARKS

*set* changes the settings at once and in a new file, or else fails and changes nothing. _KEY_*=*
restores a default. SIGTERM and SIGINT end a daemon as *shutdown* does.

A recorder obeys only its own user and root. Under *tally heap*, and in a dynamic command under the
timer capture, a program's own *tally\_mark* waits for the recorder as *mark* does.

# SEE ALSO

*tally-daemon*(1), _machine.md_ and _json.md_ in @DOCS@
