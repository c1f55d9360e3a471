# SIGNALS AND THE TERMINAL

The command keeps its input, output and limits, and Tally writes only to standard error. On a
terminal it keeps a status line on the last row, except while the command has the terminal in raw
mode or the job is in the background.

Ctrl-C and Ctrl-Z reach the command as they would without Tally. Any other signal that is sent to
Tally reaches the command once and in order, after about 20 ms. It is not sent again if the command
got it too, as from *pkill -f* or a signal for the whole process group. To tell these cases apart,
Tally keeps two idle processes named *signal-witness*. SIGKILL and SIGSTOP cannot be passed on, and
a signal that names both Tally and the command arrives twice.

When the command ends, its descendants get about 50 ms to end too. If large debug files are still
being read then, Ctrl-C skips the rest, which costs lines, inlined calls and some names.

# RUNNING PROCESSES

*-p* takes each process with its descendants, both those that exist and those that start later.
Recording ends with the last of them. It is an error if you may not profile a process that you name,
but such a descendant is only a gap. Tally never records itself.

The kernel samples a process without stopping it. The *timer* capture stops it briefly to put an
agent in, and again to take that out. If the recorder is killed, the process runs on, and the next
one that attaches cleans up.

Process ids in the profile are those of Tally's PID namespace. Tally holds on to a container's root,
and with it its mounts, until 5 s after the last new program there.

# A WHOLE MACHINE

Each of *--cgroup*, *--pgrp*, *--cpu* and *--image* implies *-a*, and a sample must pass all of them.
A command only sets how long the recording lasts.

*--cgroup* takes a cgroup of version 2, by its folder or by its path in _/proc/PID/cgroup_.
*--image* takes a path, a name or a glob. A program that is given by its path is sampled from its
first instruction, and anything else from a moment after it is loaded. *--cpu* cannot be used with
*--wall* or tracepoints. *--pgrp*, *--image* and *--wall* need the *bpf* capture; without it, *--pgrp*
alone means *-p* with the group's members.

The process *[interrupts]* has the interrupts on idle CPUs, and *[exiting]* the last moments of
threads that have lost their ids. A kernel module is an image such as *[xfs]*. The file of
*--vmlinux* must have the running kernel's build id. *--buffer-size* takes 1M to 1G.

# EVENTS

Clocks and hardware events are sampled *-F* times a second, which may be at most
*kernel.perf\_event\_max\_sample\_rate*. Tracepoints and other software events are all taken, except
that the *perf* capture takes every 47th page fault. *cpu-clock* becomes the metric *cpu*, which is
the default if it was recorded. Otherwise the first event is, and *samples* counts its samples.
Without privilege the kernel's share is left out, and the report says so.

A period is refused if it could exceed the kernel's rate at 5 billion cycles, instructions or
branches a second, or 50 million of any other hardware event. When software events come faster than
the recorder reads them, the *bpf* capture takes one in k with weight k, and the *perf* capture
reports a loss.

Events that take turns on the counters are scaled up by the share of time that each had one. At the
end each event's samples are compared with its counter, and a difference of over 15% is a gap. On a
hybrid processor a generic event is opened on each kind of core, and is one metric.

The kernel lowers *kernel.perf_event_max_sample_rate* for the whole machine when a counter's
interrupts take long, and never raises it. So the *bpf* capture keeps them to about 20 microseconds
on average, by taking one sample in k with weight k where stacks are deep. That leaves a limit of
about 8,000 samples a second or more. The *perf* capture never copies more than 64 KiB. If the kernel
throttles an event, the profile has a gap. Arm's counters accept *p* and are no more precise for it.

# WAITS

Under the *bpf* capture, a wait of a sampling period or more is recorded exactly. A thread's shorter
waits are added up, and the one that fills a period gets the sample. The period grows where that
would make over twice *-F* samples a second for each CPU.

A *caused-wait* goes to the thread that ends a wait, at the moment when it wakes the other. It is not
charged for the time in which it was itself waiting in the same way. A wait that is still under way
at the end has no cause. These frames stand for other causes:

*[timer]*, *[disk]*, *[network]*, *[interrupt]*
	An interrupt, or a kernel thread that does such work.

*[process* _NAME_*]*, *[kernel thread* _NAME_*]*
	A thread outside the recording, whose stack is not read. Like those above, it is a thread of
	the process *[outside]*.

*[exit]*
	The end of a thread or process.

# WAITS WITHOUT ROOT

Under the *perf* and *timer* captures, the recorder looks at blocked threads through _/proc_, at
random intervals. It sends no signal and stops nothing, but needs the right to trace. It looks about
*-F* times a second, within 100 to 2,000, and less often where that would take over a tenth of a CPU,
which begins at about ten busy threads.

Under *perf*, a wait that several looks find is exact. Under *timer*, each of its ends is right to
one interval, and a thread that lives for less may be missed. Waiting threads there share 10,000
looks a second. Waits of under 0.1 ms can lose a fifth of their share to the thread's longer ones.
A stack is cut where its frame pointer, which _/proc_ does not give, cannot be found for certain
within 4 MiB. Some time has a frame in place of a stack:

*[waiting for a CPU]*
	Time in which the thread was ready to run. A preemption gets the stack of the nearest sample.

*[brief waits]*
	Waits that fell between the looks.

*[waiting]*
	Waits whose stacks could not be read, or that passed while the recorder was held up.

*[waiting for Tally]*
	Waits for the recorder, as when an agent starts.

*[in the kernel]*
	CPU time that this user may not sample.

The profile has a gap if switches come faster than *perf* reads them, or if under *timer* a process
ends over 40 ms after the last look.

# SPANS

Tally looks for _tally.h_ in the programs that the command line and its scripts name, and in their
libraries. If it is there, and always under the *timer* capture, the command gets the variable
*TALLY\_SPANS*. A program then writes to a shared file, and loses nothing even if it is killed. A
static program does so only if it is the command itself.

Any other program, such as one that you attach to, keeps its spans in its own memory. Tally reads
them every 10 ms, which needs the right to trace. The first 1,024 calls are kept until Tally has
found the program. *exit*() and *dlclose*() wait for Tally to read the rest, for at most about 0.1 s.
A program that ends in another way loses its last 10 ms, which is a gap.

Signal handlers may use spans. A forked child starts with none open, and one that is open when its
thread or the recording ends is kept as unfinished.

The first 200,000 spans are all kept, and then 10,000 a second. The most common durations are
thinned first, so counts stay exact and percentiles have no bias. The header also samples by itself
if its buffer is half full or spans come at over 500,000 a second. That buffer holds 65,536 spans,
or 8,192 in a program's own memory. Counts are then estimates, as a rule within 1%.

*--span* needs Linux 5.15 with BTF, and works with every capture. A name matches all overloads,
instances and clones. If no function has exactly that name, *lookup* also matches
*app::Cache::lookup*, and *handle* matches Go's *main.handle*. Each level of a recursion is a span. A
call that an exception or *longjmp* leaves ends at the *catch* or the jump. Part of the probe's cost
is in the span's duration. Another process that starts the same file during the recording is slowed
for some milliseconds, and is not recorded.

# PYTHON

The *perf* capture hands each Python process over to the agent of the *timer* capture, which takes
*ptrace*(2). Its time in the kernel then counts, without kernel frames. On a busy machine a process
can run its first imports before that, and those samples have only native frames. All stacks stay
native where tracing is forbidden, if the process has another recorder's agent, with events other
than *cpu-clock*, and on a whole machine.

The first thread is called *MainThread* once the process has had a second. What the interpreter does
outside any Python code is the frame *[interpreter]*. Code from *exec* or *-c* has the file
*<string>*.

# GENERATED CODE

Tally gives *java* the flags *-XX:+PreserveFramePointer* and *-agentpath:* with a small agent, which
names compiled, inlined and interpreted methods. It gives *node* the flags *--perf-basic-prof* and
*--interpreted-frames-native-stack*, and two that keep its log out of your folder. Some of Node's own
functions show as *Builtins\_InterpreterEntryTrampoline* while they are interpreted. Tally removes the
maps that these flags cause, but none that you asked for yourself, as with *--prof* or
*-XX:+DumpPerfMapAtExit*.

A perf map or jitdump file must be a plain file of the process's own user, and a map that is older
than the process is ignored. A forked child has its parent's names. A process can have 4 million
names, with 256 MiB of text and 64 KiB in a line. Jitdump's source lines are not read.

With jitdump, a sample gets the name that its address had at that moment. If the runtime writes
late, as Node's *--perf-prof* does, a change can be misplaced by 10 ms or by 3% of the time since the
first sample. A map has no times, so a line holds from when Tally finds it, within about 10 ms. A map
that is written only at the exit gives each address its last name.

# NAMES

For an image without DWARF, Tally takes the first of these whose build id or checksum matches:

. _.build-id/ab/cdef....debug_ in each *--debug-dir*, and in the process's and its own _/usr/lib/debug_.
. Any file directly in a *--debug-dir*.
. The file that *.gnu\_debuglink* names: beside the image, in _.debug/_ there, or in the folders above.
. The symbols in *.gnu\_debugdata*.

With *-gsplit-dwarf*, inlined calls come from the _.dwo_ files, or from _PROGRAM.dwp_ beside the
program or in a *--debug-dir*.

The suffixes *.cold*, *.part.0*, *.constprop.0*, *.isra.0* and *@*_VERSION_ are dropped. Where gcc has
split a function, a stack shows it twice in a row, and its total counts once. A helper in the vDSO
is named after its users, as in *clock\_gettime/gettimeofday.inner*. Functions that a linker merged
with *--icf* are found by any of their names. A symbol such as *foo\_\_bar* counts as Ada only if
GNAT built a unit *foo* into the file.

A binary may be deleted, replaced or rebuilt during the run. One that is overwritten in place within
about 10 ms of its first sample can lose its names, but never gets those of the new file. A
malformed binary costs only its own names.

Code keeps its names when it is moved onto huge pages, or mapped from a memfd or from an archive
such as an uncompressed zip. An image in an archive may have up to 1 GiB, is shown as
_app.zip@0x4000_, and cannot be probed by *--span*. Without root, a deleted library of up to 256 MiB
is read from the process's memory, on Linux 5.13 and later. The *perf* capture then gets only its
exported names, unless there is a debug file.

# RESIDENT MEMORY

A process's RSS is read every 10 ms at first, and once a second after about a minute. The readings
take at most 0.5% of a CPU. On a whole machine they take at most 0.05%, are at least a second apart,
and cover only processes that have a sample. A short process may have none. A peak between readings
counts if it is the highest in the process's life. The file keeps a reading if it differs by 1% from
the one before, and at most about 1,400 in a day.

# PERMISSIONS

The first capture that is allowed is used. If that is not *bpf*, one line says why.

*bpf*
	Needs Linux 5.15 with BTF, and root or CAP\_BPF and CAP\_PERFMON. Stacks are whole up to 8 MiB,
	and include the kernel.

*perf*
	Needs *kernel.perf\_event\_paranoid* of 2 or less, or above that CAP\_SYS\_ADMIN. It samples the
	kernel for root, or at a level of 1 or less. Stacks are cut at 65,528 bytes, and at the first
	page that is not in memory. Without root its buffer holds about 60 samples for each CPU.

*timer*
	Needs *ptrace*(2) to attach, and for a static or musl command. It samples at most at the
	kernel's tick rate. It misses time in which a program blocks all signals past the C library,
	and unwinds very deep stacks only now and then.

# ENVIRONMENT

*TALLY\_UNWINDERS*
	The number of threads that unwind samples, in place of one for every 8 CPUs.

# SEE ALSO

*tally-report*(1), *tally-events*(1), _recording.md_, _permissions.md_ and _limits.md_ in @DOCS@
