# SETTINGS

Once *--frequency* is given, it also holds for tracepoints and software events such as *page-faults*,
which are otherwise all taken. An event's own period comes first.

*--rotate* is at least 1s. A new file also begins at a quarter of *--max-age* or *--max-size*, and when
its tables reach 16 MiB, which bounds the daemon's memory. A config file may have 1 MiB.

After *kill -9* the files hold all but the last second. On a full disk the daemon says so once, keeps
what it has, and tries again every 3 s. Time that no readable file covers is a gap of the kind
*downtime*. With *--since* or *--until*, so is the part of the range before the first file and after
the last. The file that is being written is no gap.

# FILES

The folder holds these. The daemon leaves all other files alone: it does not start if one is named
_control_, and keeps no log if one is named _daemon.log_.

_20260301T143000.000000Z.tally_
	A profile that stands alone, named for its start in UTC. Only such files are ever deleted.

_saved/NAME/_
	What *tally ctl save* moved there. That and *tally ctl reset* also work without a daemon.

_queue/_, _refused/_
	Hard links to the files that wait to be pushed, and to those that the store will not take. The
	limits on age and size delete these too, and _queue/dropped_ then names them.

_daemon.log_, _daemon.log.old_
	Requests, deletions and trouble, in 1 MiB each.

_panel.conf_
	The last daemon's settings, with which *tally view --control* starts the next.

_control_, _lock_
	The socket, and the lock that keeps a second daemon out. Only root and the daemon's own user
	are obeyed.

# SEE ALSO

*tally.conf*(5), *tally-ctl*(1), *tally-push*(1), @DOCS@/machine.md
