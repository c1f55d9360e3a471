# EXIT STATUS

*0*
	The store has every file.

*2*
	It lacks some. No file is changed, and ClickHouse counts none twice, so the command can be
	repeated.

# ENVIRONMENT

*TALLY\_CREDENTIALS*
	_USER_:_PASSWORD_ or a bearer token, unless the URL names a *credentials-file*.

*http\_proxy*, *https\_proxy*, *no\_proxy*
	As for *curl*(1).

# URL PARAMETERS

The database is *tally*. The port is 8123 for ClickHouse and 4040 for Pyroscope, or 8443 and 443 with
TLS. Of several hosts one is used, and the next after a failure. A URL with a password in it is
refused, credentials appear in no message, and no redirect is followed.

*credentials-file*=_FILE_
	Holds the credentials, in one line. It is read anew after each failure.

*ca-file*=_FILE_
	The certificate of a private authority. TLS is always verified.

*timeout*=_TIME_
	How long a whole reply may take (30s; for reading, 10m).

*cluster*=_NAME_
	The ClickHouse cluster to create the tables for. One with replicas is refused.

*label*, *since*, *until*
	For reading: as the options, but for this URL alone.

*tenant*=_ID_
	Pyroscope's tenant, sent as *X-Scope-OrgID*.

*max-age*=_TIME_
	The age of the oldest profile that Pyroscope takes (1h), or 0 for no limit.

# LABELS

A key is up to 64 letters, digits and underscores, and a value up to 1,024 bytes. _KEY_*=* removes a
label. An import's *host* is the one that pushes it. A daemon writes its labels into each file, so a
file that waits through a release keeps the old version.

A recording's *arch* is *x86\_64* or *aarch64*. One that was made by 0.1.0 has no such label.

# FAILURES

No connection, silence, a broken reply, 408, 429 and 5xx are passing failures. *push* gives up after
*--tries*, and the daemon goes on trying, up to a minute apart. The delay starts at half a second and
doubles, and *Retry-After* lengthens it.

Wrong credentials, a bad certificate, a redirect, 404 and missing tables stop *push* at once. The
daemon keeps its files until the setup is mended.

A file is skipped, and the daemon moves it to _refused/_, if it is unreadable or over a limit, or after
Pyroscope's *invalid\_argument* or any other 4xx of ClickHouse. After any other 4xx of Pyroscope, the
daemon keeps the file. To send refused files, or those from before *--to* was set, push their folder.

# CLICKHOUSE

Of several copies of a run, the store counts the fullest. Exports whose times do not overlap both
count, and so does the same file with other labels. A run that was exported to another tool's format
counts beside its original. These could count twice unnoticed, and are refused:

- a sum that was exported from a store;
- a narrowed export of an import;
- an export of a daemon's files that have different labels, or one that Tally 0.1.0 made. Push the
  folder instead.

The store keeps functions, lines, call arcs, and the names of processes and threads. It has no frames
of Python's interpreter, so *--native* is refused. Reports list the 200 most common gaps of each
kind. Downtime is the time between two files of a host, so it includes files that still wait, but
not the time before the first or after the last. A profile that arrives during a read may be in its
costs and not yet in its count of profiles.

A store of Tally 0.1.0 can be read as it is, and the next push adds the table *gaps*; see the
changelog. To add the gaps of a file that the store has already, push it again.

# PYROSCOPE

Tally posts gzipped pprof to */ingest*, with *name*, *from* and *until*, and keeps within the server's
default limits. It sends a profile of over 4 MiB or 16,000 stacks in parts of at most 2 MiB, keeps the
innermost 999 frames of a stack, and cuts names at 65,535 bytes. A tenant may by default have 4 MiB a
second and 5,000 series, so raise both for a fleet. A daemon refuses a *--rotate* of over 59 minutes.

A run with gaps has the label *tally\_gaps*. Each event is a profile type of its own. Heap metrics get
Pyroscope's names, such as *alloc\_space* and *inuse\_space*. Peaks and maximums are left out, since it
adds up all that it gets. In a label's value, percent signs, commas, braces, control characters and
spaces at the ends become *%*_XX_. A lost reply or a restart can send costs twice.

# SEE ALSO

*tally-daemon*(1), *tally-report*(1), *tally-diff*(1), @DOCS@/fleet.md
