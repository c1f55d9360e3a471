# NAME

tally - profile the time, memory and exact work of unmodified programs

# SYNOPSIS

*tally* _COMMAND_ [_OPTION_...]

*tally help* [_COMMAND_]

*tally --version*

# DESCRIPTION

Tally needs no rebuild, frame pointers, hardware counters or root. Each privilege only adds detail.
Three recorders write the same kind of file, which all reports read:

*tally record*
	Where does the time go?

*tally heap*
	Who allocates, holds memory at the peak, and leaks?

*tally count*
	Exactly how many instructions and calls?

A profile holds its own names, so it survives a rebuild and a copy to another machine. Every report
says how many stacks were cut and how many samples were lost.

*tally doctor* says what works for you on this machine, and how to unlock the rest.

# GAPS

Every report says what its profile lacks. Tally finds that out from the kernel:

- A descendant that never joined the recording is a gap once it has used 5 ms of CPU time, or has
  been seen three times. To keep orphans in sight, the recorder adopts them.
- Samples are compared with the kernel's account of CPU time. Sampling is random, so a difference is
  a gap from 15% and 20 samples on.
- *heap* compares each process's anonymous memory with the peak that it saw. It allows for twice that
  peak, for scattered small blocks and for 16 MiB more, or with *--sample* for eight times the peak
  and 64 samples more.

# EXIT STATUS

*record*, *heap*, *count* and *stat* exit with the status of the command that they ran, or with
128 + _N_ if signal _N_ ended it. Otherwise:

*0*
	Success.

*1*
	A verdict of *diff* or *compare* failed, or a check that was named to *doctor*.

*2*
	An error.

*3*
	A verdict is inconclusive.

*125*
	A recorder itself failed.

*126*, *127*
	A recorder's command cannot be run, or was not found.

# ENVIRONMENT

*DEBUGINFOD\_URLS*
	Servers that reports ask for debug files which the recording lacked.

*DEBUGINFOD\_TIMEOUT*
	The seconds of silence after which such a server is left out for ten minutes; 10 if unset.

*NO\_COLOR*
	Turns colour off.

*TALLY\_CREDENTIALS*
	For pushing to a store, or reading from one; see *tally-push*(1).

*TALLY\_SEED*
	The seed of *tally count --reproducible*, kept off the command line; see *tally-count*(1).

*XDG\_CACHE\_HOME*
	Where the folder _tally_ is kept, in place of _~/.cache_.

# FILES

_profile.tally_
	The profile that is written and read unless another is named. Only its owner can read it.
	A symbolic link at that path is renamed, and its target left alone. If the command deletes the
	file, or overwrites one of up to 64 MiB, Tally puts it back or else exits with 125.

_profile.tally.old_, _profile.tally.failed_
	The profile before it. That of a failed run does not displace a good one.

_profile.PID.tally_
	The profile of a recorder that found its path in use by another. Tally knows the tasks of
	*make -j*, *ninja*, *xargs -P*, *parallel*, *mpirun* and Slurm by their ancestors.

_~/.cache/tally_
	What is costly to read from debug files and the kernel, up to 256 MiB in 2,000 files. It is safe
	to delete, and a rebuilt program never gets old names. Split DWARF is not kept. The folder must
	be yours and writable only by you, so under *sudo -E* there is no cache.

_$TMPDIR/tally-UID/_, _/tmp/tally-UID/_
	The small files that *heap*, *count*, the timer capture and Java load into a program. They stay
	for descendants that outlive the recorder. Where both places are read-only or *noexec*, the
	files are kept in memory.

@CONFIGURATION@
	The settings of the service; see *tally.conf*(5).

@DOCS@
	The full manual, with a page for each task.

# EXAMPLES

```
tally record -- ./parse input.json
tally report
tally report --callers malloc
tally report --own
tally report --locks
tally report --spans --slowest 1%
tally view
```

# SEE ALSO

*tally.conf*(5), *perf*(1), *valgrind*(1)
