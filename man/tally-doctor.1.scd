# HOW IT CHECKS

A check runs the real command on a small program that comes with Tally, and passes if the profile
shows what that program did. The cause under a failed check is that command's own message.

No other process is sampled or traced. For *machine*, the events are opened on every CPU and closed
before any sample is taken. For *debuginfod*, no server is contacted.

A fix is only printed, and never run. "On the host" means outside this container or sandbox; the
options shown for *docker run* also suit *podman run*. A fix removes the first obstacle, so run the
check again afterwards.

A program of your own may still be refused for reasons of its own, such as being setuid.

# JSON

*rows* has an object for each check, with *name*, *purpose*, *works* and *detail*. *fix* is the
command or null, and *fix\_is\_for\_host* tells where to run it. *is\_impossible* is true if no
command could help, as for hardware counters in a virtual machine without them.

# FILES

_$TMPDIR/tally-UID-trial-\*_
	Holds the small program and Tally's agents during the checks, and is then removed.

# SEE ALSO

*tally-events*(1), @DOCS@/permissions.md
