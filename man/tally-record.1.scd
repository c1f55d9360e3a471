# RUNNING PROCESSES

*-p* takes each process with its descendants, both those that exist and those that start later. With
*--no-children* it leaves out those that exist. A descendant that you may not profile is a gap, and
no error.

# PYTHON

The functions and lines of CPython 3.9 to 3.15 are recorded among the native frames, with no flag.
Reports fold the interpreter's own frames into them, unless they are given *--native*. See
_python.md_ in @DOCS@.

The *perf* capture hands each Python process over to the agent of the *timer* capture, which takes
*ptrace*(2). Where that is forbidden, or with other events than *cpu-clock*, stacks are only native.

# RESIDENT MEMORY

The profile has the RSS of each process over time. *tally report --by process --sort rss-growth* lists
the process that grew most first.

# PERMISSIONS

The first capture that is allowed is used. If that is not *bpf*, one line says why.

*bpf*
	Needs Linux 5.15 with BTF, and root or CAP\_BPF and CAP\_PERFMON. Stacks are whole, and include
	the kernel.

*perf*
	Needs *kernel.perf\_event\_paranoid* of 2 or less. Stacks are cut at 64 KiB.

*timer*
	Needs *ptrace*(2) to attach, and for a static or musl command. It samples at most at the
	kernel's tick rate.

# SEE ALSO

*tally-report*(1), *tally-events*(1), _recording.md_ and _permissions.md_ in @DOCS@
