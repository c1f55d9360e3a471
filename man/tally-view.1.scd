# ACCESS

The server listens only on 127.0.0.1. Its address, which is printed on standard output, holds a
random token. Whoever has that address can read the profile and its source files, and with
*--control* steer the daemon.

The browser is started with another address that works only once, because other users can read its
command line. Requests with a foreign *Host* or *Origin* are refused, and names are always inserted
as text. The server's routes are no interface for programs; use *tally report --format json*.

# THE PAGE

The timeline has lanes for the 200 busiest threads. For *heap* and *count*, ticks show when the
counters were read, and a range widens to them. A span is red if it is among the slowest 1% of its
name and took over twice the median. Where many begin together, only the longest is drawn until you
zoom in. The graph of calls leaves out those below 1%, and the lists below it are complete.

A difference needs two files, and no pipe. Its timeline shows the new file. A chosen thread is
compared with the old one of the same name and program.

After each live update the page waits four times as long as that took, so *--since 10m* keeps a large
folder quick. The server remembers four paused tabs, for five minutes each. A daemon that the control
panel starts outlives the viewer.

# ENVIRONMENT

*BROWSER*
	The command that opens the page. Without it, *xdg-open* is used on a desktop, but not
	under *sudo*.

# SEE ALSO

*tally-export*(1), *tally-report*(1), @DOCS@/viewer.md
