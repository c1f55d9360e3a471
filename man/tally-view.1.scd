# ACCESS

The server listens only on 127.0.0.1. Its address, which is printed on standard output, holds a
random token. Whoever has that address can read the profile and its source files, and with
*--control* steer the daemon.

# ENVIRONMENT

*BROWSER*
	The command that opens the page. Without it, *xdg-open* is used on a desktop, but not
	under *sudo*.

# SEE ALSO

*tally-export*(1), *tally-report*(1), @DOCS@/viewer.md
